// The crop tool: a box over the uncropped picture, which moves without waiting for the server.

import { $, clamp, make } from "./dom.js";
import { settingsOf } from "./edits.js";
import { change } from "./history.js";
import { onChange, state, toggleTool } from "./state.js";

const UNCROPPED = [0, 0, 1, 1];
// As shares of the picture's sides.
const [SMALLEST, NUDGE, SHAPE_SLACK] = [0.02, 0.01, 0.001];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// Which end of each axis a handle moves.
const HANDLES = {
  "Top left": [0, 0], "Top": [null, 0], "Top right": [1, 0], "Right": [1, null],
  "Bottom right": [1, 1], "Bottom": [null, 1], "Bottom left": [0, 1], "Left": [0, null],
};

const [area, box] = [$("crop-area"), $("crop-box")];
let size = [1, 1];
/** While the tool is open on a picture: its `crop` from before. All its changes are one step. */
let session = null;

/** Left, top, right and bottom. A saved crop may also be a shape, such as 4:3. */
function edges() {
  const { crop } = settingsOf();
  if (crop?.includes(":")) return largest(shapeInShares(crop), UNCROPPED);
  return crop?.split(",").map(Number) ?? UNCROPPED;
}

function setEdges(wanted, { dragging = false } = {}) {
  const crop = wanted.map((share) => Number(clamp(share, 0, 1).toFixed(4))).join();
  change({ crop: crop === UNCROPPED.join() ? null : crop }, { gesture: session, dragging });
}

/** Leave the tool, with the crop as it was before. */
export function abandonCrop() {
  const gesture = session;
  state.tool = null;
  change({ crop: gesture.crop }, { gesture });
}

/** The width over the height, both in shares of the picture's; 0 for any shape. */
function shapeInShares(shape) {
  if (shape === "original") return 1;
  const [across, down] = shape.split(":").map(Number);
  return down ? (across / down) * (size[1] / size[0]) : 0;
}

const lockedShape = () => shapeInShares($("crop-shape").value);

function shifted(from, shift) {
  const allowed = shift.map((distance, axis) => clamp(distance, -from[axis], 1 - from[axis + 2]));
  return from.map((share, index) => share + allowed[index % 2]);
}

/** The opposite corner stays. On an axis that the handle leaves alone, the middle does. */
function resized(from, ends, shift) {
  const axes = ends.map((end, axis) => {
    const [low, high] = [from[axis], from[axis + 2]];
    const behind = end === null ? 0.5 : 1 - end;
    const anchor = low + behind * (high - low);
    const room = Math.min(behind ? anchor / behind : 1, behind < 1 ? (1 - anchor) / (1 - behind) : 1);
    return { anchor, behind, room, length: clamp(high - low + (1 - 2 * behind) * shift[axis], SMALLEST, room) };
  });
  const [x, y] = axes;
  const shape = lockedShape();
  if (shape) {
    const across = ends[0] !== null && (ends[1] === null || Math.abs(shift[0]) >= Math.abs(shift[1]) * shape);
    x.length = Math.min(across ? x.length : y.length * shape, x.room, y.room * shape);
    y.length = x.length / shape;
  }
  const starts = axes.map(({ anchor, behind, length }) => anchor - behind * length);
  return [...starts, ...starts.map((start, axis) => start + axes[axis].length)];
}

/** The largest box of this shape, as near as can be to the middle of the box `from`. */
function largest(shape, from) {
  const lengths = [Math.min(shape, 1), Math.min(1 / shape, 1)];
  return shifted([0, 0, ...lengths], lengths.map((length, axis) => (from[axis] + from[axis + 2] - length) / 2));
}

function makeMovable(element, move) {
  let drag = null;
  element.onpointerdown = (event) => {
    event.stopPropagation();
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    drag = { from: edges(), x: event.clientX, y: event.clientY };
  };
  element.onpointermove = ({ clientX, clientY }) => {
    if (!drag) return;
    const shift = [(clientX - drag.x) / area.clientWidth, (clientY - drag.y) / area.clientHeight];
    setEdges(move(drag.from, shift), { dragging: true });
  };
  element.onpointerup = element.onpointercancel = () => (drag = null);
  element.onkeydown = (event) => {
    if (!(event.key in ARROWS) || event.defaultPrevented) return;
    event.preventDefault();
    setEdges(move(edges(), ARROWS[event.key].map((each) => each * NUDGE)), { dragging: event.repeat });
  };
}

/** Lay the tool over a picture of this size, at this place in CSS pixels; with no size, hide it. */
export function placeCrop(pictureSize, place) {
  area.hidden = !pictureSize;
  $("crop-shape").disabled = area.hidden;
  if (area.hidden) return;
  size = pictureSize;
  for (const [name, length] of Object.entries(place)) area.style[name] = `${length}px`;
  const [left, top, right, bottom] = edges();
  // After an Undo, or on another picture, the box may no longer have the menu's shape.
  if (Math.abs(right - left - lockedShape() * (bottom - top)) > SHAPE_SLACK) $("crop-shape").value = "";
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  const kept = (axis, start, end) => Math.round(end * size[axis]) - Math.round(start * size[axis]);
  box.dataset.size = `${kept(0, left, right)} × ${kept(1, top, bottom)}`;
}

for (const [name, ends] of Object.entries(HANDLES)) {
  const handle = make("button", { ariaLabel: `${name} of the crop` });
  [handle.style.left, handle.style.top] = ends.map((end) => `${100 * (end ?? 0.5)}%`);
  handle.style.cursor = `${["n", "s"][ends[1]] ?? ""}${["w", "e"][ends[0]] ?? ""}-resize`;
  makeMovable(handle, (from, shift) => resized(from, ends, shift));
  box.append(handle);
}
makeMovable(box, shifted);
box.ondblclick = $("crop").onclick = () => toggleTool("crop");
$("crop-shape").onchange = () => lockedShape() && setEdges(largest(lockedShape(), edges()));
$("uncrop").onclick = () => setEdges(UNCROPPED);
onChange(() => {
  if (state.tool !== "crop") session = null;
  else if (session?.picture !== state.current) session = { picture: state.current, crop: settingsOf().crop };
  $("crop").ariaPressed = state.tool === "crop";
  $("crop").textContent = state.tool === "crop" ? "Done" : "Crop";
  $("uncrop").disabled = settingsOf().crop === null;
  $("crop-shape").hidden = state.tool !== "crop";
});
