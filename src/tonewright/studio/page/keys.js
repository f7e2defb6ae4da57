// The keyboard. One table gives both the shortcuts and their help.

import { $, make } from "./dom.js";
import { copyCommand, openExport } from "./exporting.js";
import { step } from "./filmstrip.js";
import { complain, dismiss } from "./messages.js";
import { chooseFiles, merge, remove } from "./opening.js";
import { applyToAll, reset } from "./panel.js";
import { state, travel } from "./state.js";
import { toggleClipping, toggleCompare, toggleZoom } from "./viewer.js";

const showKeys = () => $("keys-dialog").showModal();
const by = (distance) => (event) => step(distance, event);

const SHORTCUTS = [
  ["Previous or next picture. Shift marks them", { ArrowLeft: by(-1), ArrowRight: by(1) }],
  ["The same, while a control has the arrows", { p: by(-1), n: by(1) }],
  ["First or last picture", { Home: by(-Infinity), End: by(Infinity) }],
  ["Zoom to 100% and back. The arrows then pan", { z: () => toggleZoom() }],
  ["Compare", { c: toggleCompare }],
  ["Show clipped areas", { j: toggleClipping }],
  ["Show the picture alone", { f: () => document.body.classList.toggle("bare") }],
  ["Undo or redo", { "Ctrl+z": () => travel(-1), "Ctrl+y": () => travel(1) }],
  ["Reset the picture", { r: reset }],
  ["Apply its settings to all, or to those marked", { a: applyToAll }],
  ["Merge the marked frames, or find brackets", { m: merge }],
  ["Split a bracket, or close a dropped picture", { Delete: remove }],
  ["Open files", { o: chooseFiles }],
  ["Export", { e: openExport }],
  ["Copy the terminal command", { t: copyCommand }],
  ["Cancel slow work, or close messages", { Escape: dismiss }],
  ["This list", { "?": showKeys }],
];
const ACTIONS = Object.assign({}, ...SHORTCUTS.map(([, keys]) => keys));
const WITHOUT_A_PICTURE = ["o", "?", "Escape"];
const CAPS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  if (!ctrlKey && !metaKey) return name;
  return name === "z" && shiftKey ? "Ctrl+y" : `Ctrl+${name}`;
}

addEventListener("keydown", async (event) => {
  const [name, { target }] = [nameOf(event), event];
  if (!ACTIONS[name] || event.defaultPrevented || event.altKey) return;
  if (document.querySelector("dialog[open]") || !(state.current || WITHOUT_A_PICTURE.includes(name))) return;
  const typing = target.matches("input[type=number]") && name !== "Escape";
  if (typing || (target.matches("input, select") && /^(Arrow|Home|End|Delete)/.test(name))) return;
  event.preventDefault();
  try {
    await ACTIONS[name](event);
  } catch (error) {
    complain(error);
  }
});

function explain(text, caps) {
  $("keys").append(make("dt", {}, ...caps.map((cap) => make("kbd", {}, cap))), make("dd", {}, text));
}

for (const [text, keys] of SHORTCUTS) {
  explain(text, Object.keys(keys).map((key) => CAPS[key] ?? key.replace(/\b[a-z]$/, (last) => last.toUpperCase())));
}
explain("On a slider: move it, finely with Shift, or reset it", ["←", "→", "0"]);
$("show-keys").onclick = showKeys;
