// The stage: the picture, what it is compared with, and zooming and panning them together.

import { call } from "./api.js";
import { Camera } from "./camera.js";
import { placeCrop } from "./crop.js";
import { $, clamp, counted, offer, picked, same } from "./dom.js";
import { editOf, isSlow, isUnsaved, quick, settingsOf } from "./edits.js";
import { showThumbnail } from "./filmstrip.js";
import { change, changeAll } from "./history.js";
import { drawHistogram } from "./levels.js";
import { complain } from "./messages.js";
import { Side } from "./side.js";
import { announce, choices, currentPicture, onChange, state } from "./state.js";
import { labelOf, rivalOf, subjectWith } from "./subjects.js";

const CLICK_SLACK = 4;
const PAN_STEP = 80;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const stage = $("stage");
const camera = new Camera(stage);
let wanted = null;
let shown = null;
let wipe = 0.5;
/** Slow work that was cancelled. A quick picture stands in for it. */
let postponed = null;

const isOn = (id) => $(id).ariaPressed === "true";

const after = new Side($("after"), camera, {
  painted(frame, subject, whole) {
    const { picture, settings } = subject.edit;
    shown = { ...frame, picture, cropped: settings.crop !== null };
    if (whole) drawHistogram(frame.image);
    if (whole && !frame.draft && same(subject.edit, editOf(picture))) showThumbnail(subject, frame.image);
    $("problem").hidden = true;
    $("after-label").textContent = labelOf(settings);
    const automatic = { edit: { picture, ...picked(settings, ["white_balance", "tint"]) }, values: frame.automatic, raw: frame.raw };
    if (same(automatic, state.automatic)) showRival();
    else announce({ automatic });
  },
  // Whatever becomes of a view, the edit stays as the user left it.
  failed(error, { edit: { picture, settings } }) {
    if (!error && isSlow(settings)) {
      postponed = { picture, operator: settings.operator };
      return showCurrent();
    }
    $("problem-text").textContent = error?.message ?? "Cancelled.";
    $("problem").hidden = false;
    if (/--(layer|colorspace)/.test(error?.message)) $("input").open = true;
  },
});

const before = new Side($("before"), camera, {
  painted(frame, subject) {
    $("before-label").textContent = subject.label ?? labelOf(subject.edit.settings);
  },
  failed(error) {
    if (error && $("problem").hidden) complain(error);
    toggleCompare();
  },
});

function subjectOf(picture) {
  const own = settingsOf();
  if (postponed?.picture !== picture.key || postponed.operator !== own.operator || !isSlow(own)) postponed = null;
  const settings = { ...(postponed ? quick(own) : own), ...(state.tool === "crop" && { crop: null }) };
  return subjectWith(picture, settings);
}

function showCurrent() {
  const picture = currentPicture();
  const subject = picture ? subjectOf(picture) : null;
  if (!same(subject, wanted)) $("problem").hidden = true;
  wanted = subject;
  $("postponed").hidden = !(picture && postponed);
  if (!$("postponed").hidden) {
    $("postponed-text").textContent = `${labelOf(settingsOf())} was cancelled. This is a quick stand-in, and not what would be exported.`;
  }
  if (state.tool === "crop") camera.zoom = 0;
  after.show(subject);
  showRival();
}

const isComparing = () => isOn("compare") && state.tool !== "crop";

/** It waits for the picture itself, which also reports a file that cannot be read. */
function showRival() {
  const ready = wanted && wanted.edit.picture === shown?.picture;
  before.show(ready && isComparing() ? rivalOf(wanted, $("against").selectedOptions[0]) : null);
  arrange();
}

function describe(picture, frame) {
  const facts = [];
  if (frame) facts.push(frame.size.join(" × "));
  if (frame?.panorama) facts.push("360° panorama");
  if (picture?.frames.length) facts.push(`merged from ${counted(picture.frames.length, "frame")}`);
  $("name").textContent = picture?.name ?? "Tonewright";
  $("facts").textContent = facts.join(" · ");
  $("unsaved").hidden = !(picture && isUnsaved(picture));
  document.title = picture ? `${picture.name} – Tonewright` : "Tonewright";
}

/** The part of the stage that the picture covers, in CSS pixels. */
const pictureArea = () => camera.place(shown.size, camera.visibleBox(shown.size));

function arrange() {
  const ready = shown !== null && shown.picture === state.current;
  describe(currentPicture(), ready && shown);
  stage.dataset.tool = state.tool ?? "";
  placeCrop(ready && state.tool === "crop" && !shown.cropped && shown.size, ready && camera.place(shown.size));
  stage.classList.toggle("zoomed", camera.zoom > 0);
  for (const button of $("zoom").children) button.ariaPressed = +button.dataset.zoom === camera.zoom;
  $("before").hidden = $("wipe").hidden = !(ready && isComparing());
  if ($("wipe").hidden) return;
  const { left, top, width, height } = pictureArea();
  const x = Math.round(left + wipe * width);
  Object.assign($("wipe").style, { left: `${x}px`, top: `${top}px`, height: `${height}px` });
  $("before").style.clipPath = `inset(0 calc(100% - ${x}px) 0 0)`;
  $("wipe-handle").ariaValueNow = Math.round(100 * wipe);
}

function moved() {
  after.update();
  before.update();
  arrange();
}

function zoomTo(zoom, point) {
  if (shown?.picture !== state.current || state.tool === "crop") return;
  camera.zoomTo(zoom, shown.size, point);
  moved();
}

function pan(shift) {
  if (!camera.zoom || !shown) return;
  camera.pan(shown.size, shift);
  moved();
}

export function toggleZoom(point) {
  zoomTo(camera.zoom ? 0 : 1, point);
  if (camera.zoom && !point) stage.focus();
}

export function toggleCompare() {
  $("compare").ariaPressed = !isOn("compare");
  showRival();
}

export function toggleClipping() {
  $("clipping").ariaPressed = !isOn("clipping");
  for (const side of [after, before]) side.markClipping(isOn("clipping"));
}

function onStage({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function setWipe(share) {
  wipe = clamp(share, 0, 1);
  arrange();
}

/** A point of the stage as shares of the picture's width and height. */
function inPicture([x, y]) {
  const { left, top, width, height } = camera.place(shown.size);
  return [(x - left) / width, (y - top) / height];
}

function drawLevel(from, [x, y]) {
  const [across, down] = [x - from[0], y - from[1]];
  const line = { left: `${from[0]}px`, top: `${from[1]}px`, width: `${Math.hypot(across, down)}px`, rotate: `${Math.atan2(down, across)}rad` };
  Object.assign($("level-line").style, line);
  $("level-line").hidden = false;
}

/** Turn the picture until the line between two points of the stage is level, or upright. */
async function level(...ends) {
  const [edit, line] = [editOf(), ends.map(inPicture)];
  const straightened = await call("POST", "level", { edit, line });
  state.tool = null;
  changeAll({ [edit.picture]: straightened });
}

/** Make the light at this point of the stage neutral. */
async function pickGrey(spot) {
  const [edit, point] = [editOf(), inPicture(spot)];
  if (point.some((share) => share < 0 || share > 1)) return;
  const balance = await call("POST", "grey", { edit, point });
  state.tool = null;
  changeAll({ [edit.picture]: balance });
}

let drag = null;
stage.onpointerdown = (event) => {
  if (event.button !== 0 || !shown || shown.picture !== state.current) return;
  drag = { wiping: event.target === $("wipe-handle"), first: onStage(event), last: onStage(event), travelled: 0 };
  event.target.setPointerCapture(event.pointerId);
};
stage.onpointermove = (event) => {
  if (!drag) return;
  const point = onStage(event);
  const shift = point.map((at, axis) => at - drag.last[axis]);
  drag.last = point;
  drag.travelled += Math.hypot(...shift);
  if (drag.wiping) setWipe((point[0] - pictureArea().left) / pictureArea().width);
  else if (state.tool === "level") drawLevel(drag.first, point);
  else pan(shift);
};
stage.onpointerup = (event) => {
  const clicked = drag && !drag.wiping && drag.travelled < CLICK_SLACK;
  if (clicked && state.tool === "grey") pickGrey(onStage(event)).catch(complain);
  else if (state.tool === "level") {
    if (drag && !drag.wiping && !clicked) level(drag.first, onStage(event)).catch(complain);
  } else if (clicked) toggleZoom(onStage(event));
  stage.onpointercancel();
};
stage.onpointercancel = () => {
  drag = null;
  $("level-line").hidden = true;
};
stage.onwheel = (event) => {
  if (!camera.zoom || event.ctrlKey) return;
  event.preventDefault();
  pan([-event.deltaX, -event.deltaY]);
};
stage.onkeydown = (event) => {
  const direction = ARROWS[event.key];
  const wiping = event.target === $("wipe-handle");
  if (!direction || event.altKey || !(wiping || camera.zoom)) return;
  event.preventDefault();
  if (wiping) setWipe(wipe + 0.05 * (direction[1] - direction[0]));
  else pan(direction.map((each) => each * PAN_STEP));
};

offer($("against"), [
  ["plain", "Plain exposure"],
  ["defaults", "Default settings"],
  ...Object.entries(choices.operators).flatMap(([name, { title }]) => (name === "view" ? Object.entries(choices.views) : [[name, title]])),
]);
$("against").onchange = () => (isOn("compare") ? showRival() : toggleCompare());
$("compare").onclick = toggleCompare;
$("clipping").onclick = toggleClipping;
$("resume").onclick = () => {
  postponed = null;
  showCurrent();
};
$("keep-quick").onclick = () => change(quick(settingsOf()));
$("retry").onclick = () => {
  $("problem").hidden = true;
  after.retry();
};
for (const button of $("zoom").children) button.onclick = () => zoomTo(+button.dataset.zoom);

const remeasure = () => (camera.measure(), moved());
new ResizeObserver(remeasure).observe(stage);
// Moving to another screen changes the size of a pixel, and not that of the stage.
(function watchDensity() {
  const changed = () => (remeasure(), watchDensity());
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
})();
onChange(() => {
  const empty = state.pictures.length === 0;
  if (document.body.classList.contains("empty") !== empty) {
    document.body.classList.toggle("empty", empty);
    camera.measure();
  }
  showCurrent();
});
