// The row of pictures. Thumbnails are made one at a time, and only those in view.

import { Channel } from "./api.js";
import { $, clamp, make, same } from "./dom.js";
import { editOf, isEdited, isUnsaved, quick, versionOf } from "./edits.js";
import { currentPicture, onChange, select, state } from "./state.js";

const THUMBNAIL = { width: 216, height: 136 };
// A change to an edit cancels a thumbnail for this long, so that it takes no time from a slider.
const REST_MS = 700;
const NAME_TAIL = 8;

const strip = $("filmstrip");
const channel = new Channel("thumbnails");
const cells = new Map();
let listed, followed, timer, fetching, lastEdit;
let lastChange = 0;
/** The far end of the run that Shift has marked from the current picture. */
let runEnd = null;

const watcher = new IntersectionObserver(
  (sightings) => {
    for (const { target, isIntersecting } of sightings) {
      const cell = cells.get(target.dataset.key);
      if (cell) cell.inView = isIntersecting;
    }
    fetchNext();
  },
  { root: strip, rootMargin: "0px 240px" },
);

const signature = (edit, version) => JSON.stringify([edit, version]);

function makeCell(picture) {
  const canvas = make("canvas", { width: 0, height: 0 });
  const name = make("p");
  const element = make("div", { role: "option" }, canvas, name);
  element.dataset.key = picture.key;
  element.onclick = (event) => choose(picture.key, event);
  watcher.observe(element);
  return { element, canvas, name, picture };
}

function label({ element, name, picture }) {
  element.title = [picture, ...picture.frames].map((each) => each.name).join("\n");
  if (element.ariaLabel === picture.name) return;
  element.ariaLabel = picture.name;
  // A long name gives way in the middle, since frame numbers come at the end.
  const letters = [...picture.name];
  const halves = [letters.slice(0, -NAME_TAIL), letters.slice(-NAME_TAIL)];
  name.replaceChildren(...halves.map((half) => make("span", {}, half.join(""))));
}

function badge(cell, failed) {
  const { frames } = cell.picture;
  if (failed) cell.element.dataset.badge = "!";
  else if (frames.length) cell.element.dataset.badge = `×${frames.length}`;
  else delete cell.element.dataset.badge;
}

function list() {
  const keys = new Set(state.pictures.map(({ key }) => key));
  for (const [key, { element }] of cells) {
    if (keys.has(key)) continue;
    watcher.unobserve(element);
    element.remove();
    cells.delete(key);
  }
  state.pictures.forEach((picture, index) => {
    if (!cells.has(picture.key)) {
      cells.set(picture.key, makeCell(picture));
      badge(cells.get(picture.key), false);
    }
    const { element } = Object.assign(cells.get(picture.key), { picture });
    label(cells.get(picture.key));
    if (strip.children[index] !== element) strip.insertBefore(element, strip.children[index]);
  });
}

function update() {
  // Browsing changes no edit, and so lets the next thumbnails be made.
  const edit = editOf();
  if (lastEdit && edit.picture === lastEdit.picture && !same(edit, lastEdit)) {
    lastChange = performance.now();
    if (fetching === "wanted") {
      fetching = "cancelled";
      channel.cancel();
    }
  }
  lastEdit = edit;
  if (listed !== state.pictures) list();
  listed = state.pictures;
  for (const [key, cell] of cells) {
    const marks = [key === state.current, state.marked.has(key), isEdited(key), isUnsaved(cell.picture)];
    if (cell.marks?.every((mark, index) => mark === marks[index])) continue;
    cell.marks = marks;
    [cell.element.ariaCurrent, cell.element.ariaSelected] = marks;
    cell.element.classList.toggle("edited", marks[2]);
    cell.element.classList.toggle("unsaved", marks[3]);
  }
  const current = cells.get(state.current)?.element;
  if (current && current !== followed) {
    current.tabIndex = 0;
    if (strip.contains(document.activeElement)) current.focus();
    followed?.removeAttribute("tabindex");
    current.scrollIntoView({ block: "nearest", inline: "nearest" });
    followed = current;
  }
  const place = state.pictures.indexOf(currentPicture());
  $("count").textContent = `${place + 1} of ${state.pictures.length}`;
  fetchNext();
}

/** Take a thumbnail from a picture that is already rendered. */
export async function showThumbnail({ edit, version }, image) {
  const cell = cells.get(edit.picture);
  if (!cell) return;
  cell.made = signature(edit, version);
  badge(cell, false);
  const scale = Math.min(THUMBNAIL.width / image.width, THUMBNAIL.height / image.height, 1);
  const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const small = { resizeWidth: width, resizeHeight: height, resizeQuality: "medium" };
  const bitmap = await createImageBitmap(image, small);
  Object.assign(cell.canvas, { width, height }).getContext("2d").drawImage(bitmap, 0, 0);
}

async function fetchNext() {
  clearTimeout(timer);
  if (fetching) return;
  // Those after the current picture come first, since that is where the user goes next.
  const place = Math.max(state.pictures.indexOf(currentPicture()), 0);
  const cell = [...state.pictures.slice(place), ...state.pictures.slice(0, place).reverse()]
    .map(({ key }) => cells.get(key))
    .find(({ inView, made, picture } = {}) =>
      inView && picture.key !== state.current && made !== signature(editOf(picture.key), versionOf(picture)));
  if (!cell) return;
  const rest = lastChange + REST_MS - performance.now();
  if (rest > 0 || document.querySelector(".side[aria-busy=true]")) {
    timer = setTimeout(fetchNext, Math.max(rest, 100));
    return;
  }
  const [edit, version] = [editOf(cell.picture.key), versionOf(cell.picture)];
  fetching = "wanted";
  const view = { ...THUMBNAIL, edit: { ...edit, settings: quick(edit.settings) }, thumbnail: true };
  try {
    const frame = await channel.frame(view);
    if (frame) await showThumbnail({ edit, version }, frame.image);
  } catch {
    cell.made = signature(edit, version);
    badge(cell, true);
  }
  fetching = null;
  fetchNext();
}

/** Marking leaves the current picture on the stage, so that Apply copies from what is seen. */
function choose(key, { shiftKey, ctrlKey, metaKey }) {
  const keys = state.pictures.map((picture) => picture.key);
  const runTo = (end) => {
    const ends = [keys.indexOf(state.current), keys.indexOf(end)];
    return keys.slice(Math.min(...ends), Math.max(...ends) + 1);
  };
  const earlierRun = new Set(state.marked.has(runEnd) ? runTo(runEnd) : []);
  runEnd = shiftKey ? key : null;
  if (shiftKey) {
    select(state.current, [...[...state.marked].filter((each) => !earlierRun.has(each)), ...runTo(key)]);
    cells.get(key).element.scrollIntoView({ block: "nearest", inline: "nearest" });
  } else if (ctrlKey || metaKey) {
    const marked = new Set(state.marked);
    if (!marked.delete(key)) marked.add(key);
    select(marked.has(state.current) ? state.current : ([...marked][0] ?? key), marked);
  } else select(key);
}

/** Go that many pictures along. With Shift, mark them instead. */
export function step(distance, { shiftKey }) {
  const from = shiftKey && state.marked.has(runEnd) ? runEnd : state.current;
  const place = state.pictures.findIndex(({ key }) => key === from);
  const next = state.pictures[clamp(place + distance, 0, state.pictures.length - 1)];
  choose(next.key, { shiftKey });
}

strip.onwheel = (event) => {
  if (event.ctrlKey || event.deltaX) return;
  event.preventDefault();
  strip.scrollLeft += event.deltaY;
};
onChange(update);
