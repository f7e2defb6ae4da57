// The row of pictures. Thumbnails are made one at a time, and only those in view.

import { Lane } from "./api.js";
import { $, clamp, make } from "./dom.js";
import * as store from "./state.js";

const { state } = store;
const THUMBNAIL = { width: 216, height: 136 };
// Any change cancels a thumbnail for this long, so that it takes no time from a slider.
const REST_MS = 700;
const NAME_TAIL = 8;

const strip = $("filmstrip");
const lane = new Lane("thumbnails");
const cells = new Map();
let listed, followed, timer, fetching;
let lastChange = 0;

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
  const title = [picture.name, ...picture.frames].join("\n");
  // A long name gives way in the middle, since frame numbers come at the end.
  const letters = [...picture.name];
  const halves = [letters.slice(0, -NAME_TAIL), letters.slice(-NAME_TAIL)];
  const name = make("p", {}, ...halves.map((half) => make("span", {}, half.join(""))));
  const element = make("div", { role: "option", title }, canvas, name);
  element.dataset.key = picture.key;
  element.ariaLabel = picture.name;
  element.onclick = (event) => choose(picture.key, event);
  watcher.observe(element);
  return { element, canvas, picture };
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
    if (strip.children[index] !== element) strip.insertBefore(element, strip.children[index]);
  });
}

function update() {
  lastChange = performance.now();
  if (fetching === "wanted") {
    fetching = "cancelled";
    lane.cancel();
  }
  if (listed !== state.pictures) list();
  listed = state.pictures;
  for (const [key, cell] of cells) {
    const marks = [key === state.current, state.marked.has(key), store.isEdited(key)];
    if (cell.marks?.every((mark, index) => mark === marks[index])) continue;
    cell.marks = marks;
    [cell.element.ariaCurrent, cell.element.ariaSelected] = marks;
    cell.element.classList.toggle("edited", marks[2]);
  }
  const current = cells.get(state.current)?.element;
  if (current && current !== followed) {
    current.tabIndex = 0;
    if (strip.contains(document.activeElement)) current.focus();
    followed?.removeAttribute("tabindex");
    current.scrollIntoView({ block: "nearest", inline: "nearest" });
    followed = current;
  }
  const place = state.pictures.indexOf(store.currentPicture());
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
  const cell = state.pictures
    .map(({ key }) => cells.get(key))
    .find(({ inView, made, picture: { key, version } } = {}) =>
      inView && key !== state.current && made !== signature(store.editOf(key), version));
  if (!cell) return;
  const rest = lastChange + REST_MS - performance.now();
  if (rest > 0 || document.querySelector(".side[aria-busy=true]")) {
    timer = setTimeout(fetchNext, Math.max(rest, 100));
    return;
  }
  const { key, version } = cell.picture;
  const edit = store.editOf(key);
  fetching = "wanted";
  const view = { ...THUMBNAIL, edit: quick(edit), thumbnail: true };
  try {
    const frame = await lane.frame(view);
    if (frame) await showThumbnail({ edit, version }, frame.image);
  } catch {
    cell.made = signature(edit, version);
    badge(cell, true);
  }
  fetching = null;
  fetchNext();
}

/** A slow operator is too much to ask for a thumbnail. */
function quick(edit) {
  if (edit.operator !== "diffusion") return { ...edit, full_size: false };
  const { operator, steps, seed } = store.DEFAULTS;
  return { ...edit, operator, steps, seed, model: store.isLook(edit.model) ? edit.model : null };
}

function choose(key, { shiftKey, ctrlKey, metaKey }) {
  const keys = state.pictures.map((picture) => picture.key);
  if (shiftKey) {
    const ends = [keys.indexOf(state.current), keys.indexOf(key)];
    store.select(key, [...state.marked, ...keys.slice(Math.min(...ends), Math.max(...ends))]);
  } else if (ctrlKey || metaKey) {
    const marked = new Set(state.marked);
    if (!marked.delete(key)) marked.add(key);
    store.select(marked.has(state.current) ? state.current : ([...marked][0] ?? key), marked);
  } else store.select(key);
}

/** Go that many pictures along. With Shift, mark those on the way. */
export function step(distance, { shiftKey }) {
  const place = state.pictures.indexOf(store.currentPicture());
  const next = state.pictures[clamp(place + distance, 0, state.pictures.length - 1)];
  choose(next.key, { shiftKey });
}

strip.onwheel = (event) => {
  if (event.ctrlKey || event.deltaX) return;
  event.preventDefault();
  strip.scrollLeft += event.deltaY;
};
store.onChange(update);
