// What each side of the stage asks the server to show.

import { make, picked } from "./dom.js";
import { forOperator, versionOf } from "./edits.js";
import { choices, DEFAULTS, modelOf, settingsWhere, state } from "./state.js";

// Both sides of a wipe show the same part of the same light.
const SHARED = settingsWhere(({ group, reading }) => reading || group === "geometry" || group === "merging");
const VISIBLE_OUTPUT = ["format", "gamut", "background"];
const WIDE_GAMUT = make("canvas").getContext("2d", { colorSpace: "display-p3" }).getContextAttributes().colorSpace === "display-p3";

export function labelOf({ operator, view, model }) {
  return (choices.views[view] ?? view ?? choices.operators[operator].title) + (modelOf(model) ? ` · ${modelOf(model).name}` : "");
}

/** The other side of the wipe, for the chosen entry of its menu. */
export function rivalOf(subject, { value: against, text: label }) {
  const { picture, settings } = subject.edit;
  const view = against in choices.views ? against : null;
  if (view || against in choices.operators) {
    return { ...subject, edit: { picture, settings: { ...settings, ...forOperator(view ? "view" : against, settings), view } } };
  }
  const edit = { picture, settings: { ...DEFAULTS, ...picked(settings, SHARED) } };
  return { ...subject, edit, label, plain: against === "plain" };
}

export function subjectWith(picture, settings) {
  const output = { ...picked(state.output, VISIBLE_OUTPUT), ...(!WIDE_GAMUT && { gamut: choices.output.gamut }) };
  return { edit: { picture: picture.key, settings }, output, version: versionOf(picture) };
}
