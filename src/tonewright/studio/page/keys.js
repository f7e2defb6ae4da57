// The keyboard. One table gives both the shortcuts and their help.

import { abandonCrop } from "./crop.js";
import { $, make } from "./dom.js";
import { copyCommand, openExport } from "./export-dialog.js";
import { step } from "./filmstrip.js";
import { redo, undo } from "./history.js";
import { complain, dismiss } from "./messages.js";
import { chooseFiles, merge, remove } from "./opening.js";
import { applyToAll, reset, setUpright } from "./panel.js";
import { announce, select, state, toggleTool } from "./state.js";
import { toggleClipping, toggleCompare, toggleZoom } from "./viewer.js";

const showKeys = () => $("keys-dialog").showModal();
const by = (distance) => (event) => step(distance, event);

function leave() {
  const { classList } = document.body;
  if (state.tool === "crop") abandonCrop();
  else if (state.tool) announce({ tool: null });
  else if (classList.contains("bare") || state.marked.size > 1) {
    classList.remove("bare");
    select(state.current);
  } else dismiss();
}

const SHORTCUTS = [
  ["Previous or next picture. Shift marks them", { ArrowLeft: by(-1), ArrowRight: by(1) }],
  ["The same, while a control has the arrows", { p: by(-1), n: by(1) }],
  ["First or last picture", { Home: by(-Infinity), End: by(Infinity) }],
  ["Zoom to 100% and back. The arrows then pan", { z: () => toggleZoom() }],
  ["Compare", { c: toggleCompare }],
  ["Show clipped areas", { j: toggleClipping }],
  ["Show the picture alone", { f: () => document.body.classList.toggle("bare") }],
  ["Crop. The arrows move the box or a handle; Enter keeps it, and Esc does not", { x: () => toggleTool("crop") }],
  ["Draw a line that should be level or upright", { l: () => toggleTool("level") }],
  ["Set the verticals upright", { u: setUpright }],
  ["Pick a grey spot for white balance", { w: () => toggleTool("grey") }],
  ["Undo or redo", { "Ctrl+z": undo, "Ctrl+y": redo }],
  ["Reset the picture, or those marked", { r: reset }],
  ["Apply its settings to all, or to those marked", { a: applyToAll }],
  ["Merge the marked frames, or find brackets", { m: merge }],
  ["Split a bracket, or close a dropped picture", { Delete: remove }],
  ["Open files", { o: chooseFiles }],
  ["Export", { e: openExport }],
  ["Copy the terminal command", { t: copyCommand }],
  ["Leave a tool, the F view or the marks; cancel work; close messages", { Escape: leave }],
  ["This list", { "?": showKeys }],
];
const ACTIONS = Object.assign({}, ...SHORTCUTS.map(([, keys]) => keys));
const WITHOUT_A_PICTURE = ["o", "?", "Escape", "Ctrl+z", "Ctrl+y"];
const CAPS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  if (!ctrlKey && !metaKey) return name;
  return name === "z" && shiftKey ? "Ctrl+y" : `Ctrl+${name}`;
}

// A control has the arrows only if the keyboard went to it. After a click they go on browsing.
let clicked = null;
addEventListener("pointerdown", ({ target }) => (clicked = target.closest("label")?.control ?? target.closest("input, select")), true);
addEventListener("keydown", (event) => {
  if (event.key === "Tab") clicked = null;
  if (event.target !== clicked || clicked.type === "text" || clicked.closest("dialog")) return;
  if (!/^(Arrow|Home|End|Page|Delete|.$)/.test(event.key) || (clicked.type === "range" && event.key === "0")) return;
  if (event.key === " " || event.altKey) return;
  event.stopPropagation();
  clicked.blur();
  if (event.key.length > 1) event.preventDefault();
  act(event);
}, true);

addEventListener("keydown", (event) => {
  const { target, key, defaultPrevented } = event;
  const taken = target.matches("input[type=text]") || (target.matches("input, select") && /^(Arrow|Home|End|Delete)/.test(key));
  if (defaultPrevented || taken) return;
  if (key === "Enter" && state.tool === "crop" && !target.matches("button:not(#crop-box *), select, summary")) toggleTool("crop");
  else act(event);
});

async function act(event) {
  const name = nameOf(event);
  if (!ACTIONS[name] || event.altKey) return;
  if (document.querySelector("dialog[open]") || !(state.current || WITHOUT_A_PICTURE.includes(name))) return;
  event.preventDefault();
  try {
    await ACTIONS[name](event);
  } catch (error) {
    complain(error);
  }
}

function explain(text, caps) {
  $("keys").append(make("dt", {}, ...caps.map((cap) => make("kbd", {}, cap))), make("dd", {}, text));
}

for (const [text, keys] of SHORTCUTS) {
  explain(text, Object.keys(keys).map((key) => CAPS[key] ?? key.replace(/\b[a-z]$/, (last) => last.toUpperCase())));
}
explain("On a slider reached with Tab: move it, finely with Shift, or reset it", ["←", "→", "0"]);
$("show-keys").onclick = showKeys;
