// What the server offers, what is open, and which pictures are chosen.

import { call, TOKEN } from "./api.js";

export const choices = await call("GET", "choices");
export const DEFAULTS = Object.freeze(choices.defaults);

/** The names of a picture's settings for which `holds` is true of the declaration. */
export const settingsWhere = (holds) => Object.keys(DEFAULTS).filter((name) => holds(choices.options[name], name));

/** A value that outlives a reload of this tab. `current` gives it when the page closes. */
export function remembered(name, current) {
  const key = `${TOKEN}-${name}`;
  addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify(current())));
  return JSON.parse(sessionStorage.getItem(key));
}

export const state = {
  /** The key of the folder that is listed, and the folders that can be reached from it. */
  folder: null,
  folders: [],
  pictures: [],
  models: [],
  current: undefined,
  /** Pictures chosen together with the current one. */
  marked: new Set(),
  output: choices.output,
  /** What the pointer does on the picture: "crop", "grey", "level", or null to zoom and pan. */
  tool: null,
  /** The `edit` that was last rendered, and the `values` that it has for settings left automatic. */
  automatic: {},
  /** Saved edits that may or may not belong to a picture. */
  doubts: [],
  ...remembered("place", () => ({ folder: state.folder, current: state.current, output: state.output })),
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function announce(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

export const pictureOf = (key) => state.pictures.find((picture) => picture.key === key);
export const currentPicture = () => pictureOf(state.current);
export const markedPictures = () => state.pictures.filter(({ key }) => state.marked.has(key));
export const automaticValues = () => (state.automatic.edit?.picture === state.current && state.automatic.values) || {};
export const modelOf = (key) => state.models.find((model) => model.key === key);
export const select = (key, marked = []) => announce({ current: key, marked: new Set([...marked, key]) });
export const toggleTool = (tool) => announce({ tool: state.tool === tool ? null : tool });
