// The adjustments: operator, look, sliders, and how the input is read.

import { call } from "./api.js";
import { $, capitalised, clamp, counted, make, offer, operatorName } from "./dom.js";
import { notify } from "./messages.js";
import * as store from "./state.js";

const { state, choices, DEFAULTS } = store;
const TONE = ["exposure", "contrast", "highlights", "shadows"];
const NUDGES = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const form = $("adjustments");
const fields = form.elements;
let layers = { names: [] };

function makeSlider(name) {
  const { low, high, neutral } = choices.controls[name];
  const limits = { min: low, max: high, step: 0.01 };
  const range = make("input", { type: "range", id: name, ...limits });
  const label = make("label", { htmlFor: name, title: "Double-click to reset" }, capitalised(name));
  const number = make("input", { type: "number", ariaLabel: `${capitalised(name)} value`, ...limits });
  // The slider beside it takes the keyboard, with the same precision.
  number.tabIndex = -1;
  const row = make("div", { className: "slider" }, label, number, range);
  const share = (value) => (value - low) / (high - low);
  row.style.setProperty("--neutral", share(neutral));

  const value = () => store.settingsOf().controls[name];
  const set = (wanted, remember) => {
    const rounded = Number.isNaN(wanted) ? value() : Math.round(100 * clamp(wanted, low, high)) / 100;
    store.change({ controls: { ...store.settingsOf().controls, [name]: rounded } }, remember);
  };
  range.oninput = () => set(range.valueAsNumber, false);
  range.onchange = () => set(range.valueAsNumber, true);
  range.onkeydown = (event) => {
    if (event.key === "0") set(neutral, true);
    if (!(event.key in NUDGES) || event.altKey) return;
    event.preventDefault();
    set(value() + NUDGES[event.key] * (event.shiftKey ? 0.01 : 0.05), true);
  };
  range.ondblclick = label.ondblclick = () => set(neutral, true);
  number.onfocus = () => number.select();
  number.onchange = () => {
    set(number.valueAsNumber, true);
    number.value = value().toFixed(2);
  };
  $(TONE.includes(name) ? "tone" : "finish").append(row);

  return () => {
    range.value = value();
    number.value = value().toFixed(2);
    row.style.setProperty("--value", share(value()));
    row.classList.toggle("moved", value() !== neutral);
  };
}

async function listLayers({ key, version, name }) {
  if (layers.key === key && layers.version === version) return;
  const asked = (layers = { key, version, names: [], photograph: !/\.[es]xr$/i.test(name) });
  asked.names = await call("GET", `pictures/${key}/layers`).catch(() => []);
  if (asked === layers) update();
}

/** Those marked, or with only one marked, all. */
const receivers = () => (state.marked.size > 1 ? store.markedPictures() : state.pictures);

function update() {
  const picture = store.currentPicture();
  if (!picture) return;
  const settings = store.settingsOf();
  for (const show of sliders) show();
  fields.operator.value = settings.operator;
  for (const part of form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== settings.operator;
  fields.full_size.checked = settings.full_size;
  for (const name of ["steps", "seed", "colorspace", "panorama"]) fields[name].value = settings[name] ?? "";

  const models = state.models.map(({ key, name }) => [key, name]);
  if (settings.model && !models.some(([key]) => key === settings.model)) models.push([settings.model, "Missing"]);
  offer(fields.model, [["", "None"], ...models], settings.model ?? "");
  listLayers(picture);
  const names = new Set([...layers.names, ...(layers.photograph ? ["base"] : []), settings.layer]);
  const label = (name) => (layers.photograph && name === "base" ? "Without a gain map" : name);
  const named = [...names].filter(Boolean).map((name) => [name, label(name)]);
  offer(fields.layer, [["", "Automatic"], ...named], settings.layer ?? "");

  $("reset").disabled = !store.isEdited(picture.key);
  $("apply-to-all").disabled = state.pictures.length < 2;
  $("apply-to-all").textContent = state.marked.size > 1 ? `Apply to ${state.marked.size}` : "Apply to all";
}

export const reset = () => store.change(DEFAULTS);

export function applyToAll() {
  const pictures = receivers();
  if (pictures.length < 2) return;
  const actions = { Undo: store.spread(pictures) };
  notify(`${counted(pictures.length, "picture")} now have these settings.`, { actions });
}

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target }) => {
  const { name, value } = target;
  if (name === "operator") {
    // A look suits any operator. A model and these options belong to one.
    const { full_size, steps, seed } = DEFAULTS;
    const { model } = store.settingsOf();
    store.change({ operator: value, full_size, steps, seed, model: store.isLook(model) ? model : null });
  } else if (name === "full_size") store.change({ full_size: target.checked });
  else if (name && target.reportValidity()) {
    const parse = name === "panorama" ? JSON.parse : target.type === "number" ? Number : String;
    store.change({ [name]: value === "" ? DEFAULTS[name] : parse(value) });
  }
};

for (const value of choices.operators) {
  const radio = make("input", { type: "radio", name: "operator", value });
  $("operators").append(make("label", {}, radio, operatorName(value)));
}
const sliders = [...new Set([...TONE, ...Object.keys(choices.controls)])].map(makeSlider);
offer(fields.colorspace, [["", "From the file"], ...choices.colorspaces.map((name) => [name, name])]);
$("reset").onclick = reset;
$("apply-to-all").onclick = applyToAll;
store.onChange(update);
