// Each picture's settings. A change shows at once, and is sent to the server to be saved.

import { call, serially } from "./api.js";
import { picked, same } from "./dom.js";
import { notify } from "./messages.js";
import { announce, choices, DEFAULTS, modelOf, settingsWhere, state } from "./state.js";

// A slider that is being dragged is saved this often.
const SAVE_MS = 300;
const RETRY_MS = 1000;
const FILES = settingsWhere(({ kind }) => kind === "file");

const settings = new Map();
/** By picture, the changes that the server has not been sent. */
let unsent = new Map();
/** The pictures among those for which sending has failed. */
let undelivered = new Set();
let timer = null;
let saveIsDue = false;

/** Saves and listings take turns, so that a listing never holds less than was saved before it. */
export const queueRequest = serially();

export const settingsOf = (key = state.current) => settings.get(key) ?? DEFAULTS;
export const editOf = (key = state.current) => ({ picture: key, settings: settingsOf(key) });

// Thousands of pictures are asked at every slider move.
const edited = new WeakMap();
export function isEdited(key) {
  const values = settingsOf(key);
  if (!edited.has(values)) edited.set(values, !same(values, DEFAULTS));
  return edited.get(values);
}

/** What changes with the operator: a look suits any, but a model and some options belong to one. */
export function forOperator(operator, { model }) {
  const own = Object.values(choices.operators).flatMap(({ options }) => options);
  return { ...picked(DEFAULTS, own), operator, model: modelOf(model)?.kind === "look" ? model : null };
}

export const isSlow = (values) => choices.operators[values.operator].slow || values.full_size;

/** The nearest settings that render in a moment. */
export function quick(values) {
  const slow = choices.operators[values.operator].slow;
  return { ...values, ...(slow && forOperator(DEFAULTS.operator, values)), full_size: false };
}

/** Changes when a file that the picture is made from does. */
export const versionOf = ({ key, version }) => [version, ...FILES.map((name) => modelOf(settingsOf(key)[name])?.version)].join();

export function put(key, changes, { dragging = false } = {}) {
  settings.set(key, { ...settingsOf(key), ...changes });
  unsent.set(key, { ...unsent.get(key), ...changes });
  if (dragging) timer ??= setTimeout(save, SAVE_MS);
  else if (!saveIsDue) {
    saveIsDue = true;
    queueMicrotask(save);
  }
}

/** Take the saved settings from a listing. What the user has changed since then stays. */
export function adopt(pictures) {
  for (const { key, edit } of pictures) settings.set(key, { ...DEFAULTS, ...edit, ...unsent.get(key) });
}

export function save() {
  clearTimeout(timer);
  [timer, saveIsDue] = [null, false];
  return queueRequest(send);
}

/** Whether the last try to save this picture's edit failed, here or in the server. */
export const isUnsaved = ({ key, unsaved }) => unsaved || undelivered.has(key);

async function send() {
  if (!unsent.size) return;
  const sent = unsent;
  unsent = new Map();
  const request = { changes: Object.fromEntries(sent), folder: state.folder };
  const wasFailing = undelivered.size > 0;
  try {
    const { problems, stamps } = await call("POST", "edits", request, { outliveTab: true });
    undelivered.clear();
    // This tab's own change needs no new listing, unless that has a mark to set or to clear.
    const marks = problems.length || state.pictures.some(({ unsaved }) => unsaved);
    if (state.stamp === stamps[0] && !marks) state.stamp = stamps[1];
    if (problems.length) notify(`Not saved: ${problems.join("\n")}`, { fault: true });
  } catch (error) {
    if (!wasFailing) notify(`Not saved: ${error.message}`, { fault: true });
    undelivered.clear();
    if (error.refused) state.stamp = null;
    else {
      for (const [key, changes] of sent) unsent.set(key, { ...changes, ...unsent.get(key) });
      undelivered = new Set(sent.keys());
      timer ??= setTimeout(save, RETRY_MS);
    }
  }
  if (wasFailing || undelivered.size) announce();
}

for (const end of ["change", "pointerup"]) addEventListener(end, save);
addEventListener("pagehide", send);
