// The stage: the picture, what it is compared with, and zooming and panning them together.

import { Camera } from "./camera.js";
import { $, clamp, counted, offer, operatorName } from "./dom.js";
import { showThumbnail } from "./filmstrip.js";
import { drawHistogram } from "./levels.js";
import { complain } from "./messages.js";
import { Side } from "./side.js";
import * as store from "./state.js";

const { state, choices } = store;
const CLICK_SLACK = 4;
const PAN_STEP = 80;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const stage = $("stage");
const camera = new Camera(stage);
let wanted = null;
let shown = null;
let wipe = 0.5;

const isOn = (id) => $(id).ariaPressed === "true";

const after = new Side($("after"), camera, {
  painted(frame, subject, whole) {
    shown = { ...frame, picture: subject.edit.picture };
    if (whole) {
      drawHistogram(frame.image);
      if (!frame.draft) showThumbnail(subject, frame.image);
    }
    $("problem").hidden = true;
    $("after-label").textContent = labelOf(subject);
    showRival();
  },
  failed(error, earlier) {
    // Go back to what is on the screen, so that the controls never disagree with the picture.
    const { picture, ...settings } = earlier?.edit ?? {};
    if (earlier && JSON.stringify(settings) !== JSON.stringify(store.settingsOf())) {
      if (error) complain(error);
      return store.change(settings);
    }
    $("problem-text").textContent = error?.message ?? "Cancelled.";
    $("problem").hidden = false;
    if (/--(layer|colorspace)/.test(error?.message)) $("input").open = true;
  },
});

const before = new Side($("before"), camera, {
  painted(frame, subject) {
    $("before-label").textContent = subject.label ?? labelOf(subject);
  },
  failed(error) {
    if (error && $("problem").hidden) complain(error);
    toggleCompare();
  },
});

function labelOf({ edit }) {
  const model = state.models.find(({ key }) => key === edit.model);
  return operatorName(edit.operator) + (model ? ` · ${model.name}` : "");
}

/** The other side of the wipe. */
function rivalOf(subject) {
  const { picture, layer, colorspace, panorama, controls, model } = subject.edit;
  const edit = { picture, ...store.DEFAULTS, layer, colorspace, panorama };
  const against = $("against").value;
  const label = $("against").selectedOptions[0].textContent;
  if (!choices.operators.includes(against)) return { ...subject, edit, label, plain: against === "plain" };
  const look = store.isLook(model) ? model : null;
  return { ...subject, edit: { ...edit, operator: against, controls, model: look } };
}

function showCurrent() {
  const picture = store.currentPicture();
  // Of the output's options, only whether its format holds alpha changes the picture.
  const output = { format: state.output.format };
  const subject = picture ? { edit: store.editOf(), output, version: picture.version } : null;
  if (JSON.stringify(subject) !== JSON.stringify(wanted)) $("problem").hidden = true;
  wanted = subject;
  if (picture?.key !== shown?.picture) camera.zoom = 0;
  after.show(subject);
  showRival();
}

/** It waits for the picture itself, which also reports a file that cannot be read. */
function showRival() {
  const ready = wanted && wanted.edit.picture === shown?.picture;
  before.show(ready && isOn("compare") ? rivalOf(wanted) : null);
  arrange();
}

function describe(picture, frame) {
  const facts = [];
  if (frame) facts.push(frame.size.join(" × "));
  if (frame?.panorama) facts.push("360° panorama");
  if (picture?.frames.length) facts.push(`merged from ${counted(picture.frames.length, "frame")}`);
  $("name").textContent = picture?.name ?? "Tonewright";
  $("facts").textContent = facts.join(" · ");
  document.title = picture ? `${picture.name} – Tonewright` : "Tonewright";
}

/** The part of the stage that the picture covers, in CSS pixels. */
const pictureArea = () => camera.place(shown.size, camera.visibleBox(shown.size));

function arrange() {
  const ready = shown !== null && shown.picture === state.current;
  describe(store.currentPicture(), ready && shown);
  stage.classList.toggle("zoomed", camera.zoom > 0);
  for (const button of $("zoom").children) button.ariaPressed = +button.dataset.zoom === camera.zoom;
  $("before").hidden = $("wipe").hidden = !(ready && isOn("compare"));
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
  if (shown?.picture !== state.current) return;
  camera.zoomTo(zoom, shown.size, point);
  moved();
}

function pan(shift) {
  if (!camera.zoom) return;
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

let drag = null;
stage.onpointerdown = (event) => {
  if (event.button !== 0 || !shown) return;
  drag = { wiping: event.target === $("wipe-handle"), last: onStage(event), travelled: 0 };
  event.target.setPointerCapture(event.pointerId);
};
stage.onpointermove = (event) => {
  if (!drag) return;
  const point = onStage(event);
  const shift = point.map((at, axis) => at - drag.last[axis]);
  drag.last = point;
  drag.travelled += Math.hypot(...shift);
  if (drag.wiping) setWipe((point[0] - pictureArea().left) / pictureArea().width);
  else pan(shift);
};
stage.onpointerup = (event) => {
  if (drag && !drag.wiping && drag.travelled < CLICK_SLACK) toggleZoom(onStage(event));
  drag = null;
};
stage.onpointercancel = () => (drag = null);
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
  ...choices.operators.map((name) => [name, operatorName(name)]),
]);
$("against").onchange = () => (isOn("compare") ? showRival() : toggleCompare());
$("compare").onclick = toggleCompare;
$("clipping").onclick = toggleClipping;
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
store.onChange(() => {
  const empty = state.pictures.length === 0;
  if (document.body.classList.contains("empty") !== empty) {
    document.body.classList.toggle("empty", empty);
    camera.measure();
  }
  showCurrent();
});
