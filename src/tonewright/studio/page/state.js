// What is open, which picture is current, and each picture's settings with their history.

import { call } from "./api.js";

export const choices = await call("GET", "choices");

export const DEFAULTS = Object.freeze({
  operator: choices.operators[0],
  model: null,
  controls: Object.fromEntries(
    Object.entries(choices.controls).map(([name, { neutral }]) => [name, neutral]),
  ),
  panorama: null,
  full_size: false,
  layer: null,
  colorspace: null,
  steps: null,
  seed: 0,
});

// The tab's storage outlives a reload.
const stored = JSON.parse(sessionStorage.getItem("studio")) ?? {};
const edits = stored.edits ?? {};
const histories = new Map();
const listeners = [];
let listing = Promise.resolve();

export const state = {
  folder: null,
  linksLeftOut: 0,
  pictures: [],
  models: [],
  current: stored.current,
  /** Pictures chosen together with the current one. */
  marked: new Set(),
  output: stored.output ?? choices.output,
};

addEventListener("pagehide", () => {
  const { current, output } = state;
  sessionStorage.setItem("studio", JSON.stringify({ edits, current, output }));
});

export const onChange = (listener) => listeners.push(listener);
const announce = () => listeners.forEach((listener) => listener());

export const currentPicture = () => state.pictures.find(({ key }) => key === state.current);
export const markedPictures = () => state.pictures.filter(({ key }) => state.marked.has(key));
export const settingsOf = (key = state.current) => edits[key] ?? DEFAULTS;
export const editOf = (key = state.current) => ({ picture: key, ...settingsOf(key) });
export const isLook = (model) => state.models.some(({ key, look }) => key === model && look);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// Thousands of pictures can share one set of settings, and each is asked at every slider move.
const neutral = new WeakMap();
export function isEdited(key) {
  const settings = settingsOf(key);
  if (!neutral.has(settings)) neutral.set(settings, same(settings, DEFAULTS));
  return !neutral.get(settings);
}

/** List the pictures again, and go to `wanted` if it is among them. */
export async function refresh(wanted) {
  // In turn, so that an older list cannot arrive last.
  listing = listing.catch(() => {}).then(() => call("GET", "library"));
  const contents = await listing;
  const place = state.pictures.indexOf(currentPicture());
  Object.assign(state, contents);
  const keys = state.pictures.map(({ key }) => key);
  if (keys.includes(wanted)) select(wanted);
  else if (keys.includes(state.current)) select(state.current, state.marked);
  else select(keys[Math.max(Math.min(place, keys.length - 1), 0)]);
}

export function select(key, marked = []) {
  state.current = key;
  state.marked = new Set([...marked, key]);
  announce();
}

export function setOutput(output) {
  state.output = output;
  announce();
}

function historyOf(key) {
  if (!histories.has(key)) histories.set(key, { steps: [settingsOf(key)], at: 0 });
  return histories.get(key);
}

function put(key, settings, remember) {
  const history = historyOf(key);
  edits[key] = settings;
  if (remember && !same(settings, history.steps[history.at])) {
    history.steps.splice(++history.at, Infinity, settings);
  }
}

/** Change the current picture. A slider in mid-drag is not yet a step to `remember`. */
export function change(changes, remember = true) {
  put(state.current, { ...settingsOf(), ...changes }, remember);
  announce();
}

/** Undo with -1, and redo with 1. */
export function travel(direction) {
  const history = historyOf(state.current);
  if (!history.steps[history.at + direction]) return;
  history.at += direction;
  edits[state.current] = history.steps[history.at];
  announce();
}

/** Give the pictures the current one's settings. Returns the function that takes that back. */
export function spread(pictures) {
  const [settings, before] = [settingsOf(), pictures.map(({ key }) => [key, settingsOf(key)])];
  for (const { key } of pictures) put(key, settings, true);
  announce();
  return () => {
    for (const [key, earlier] of before) put(key, earlier, true);
    announce();
  };
}
