// The adjustments: a control for every setting that the server declares, and the buttons below.

import { call, Channel } from "./api.js";
import { $, counted, make, picked, same } from "./dom.js";
import { editOf, forOperator, isEdited, settingsOf } from "./edits.js";
import { field, menu, slider } from "./fields.js";
import { canRedo, canUndo, change, changeAll, queueAction, redo, undo } from "./history.js";
import { complain, notify, tracked } from "./messages.js";
import { automaticValues, choices, currentPicture, DEFAULTS, markedPictures, onChange, settingsWhere, state, toggleTool } from "./state.js";

const TONE = ["exposure", "contrast", "highlights", "shadows", "whites", "blacks"].filter((name) => name in DEFAULTS);
const SECTIONS = { controls: "finish", development: "development", geometry: "geometry", merging: "merging" };
const GEOMETRY = settingsWhere(({ group }, name) => group === "geometry" && name !== "lens");
// Equal steps in mireds look equal.
const MIREDS = { place: (kelvin) => -Math.round(1e6 / kelvin), value: (place) => -1e6 / place, step: 1, digits: 0 };

const uprightChannel = new Channel("upright");
let layers = { names: [] };

const setter = (name) => (value, how) => change({ [name]: value }, how);
const filesOf = (...kinds) => state.models.filter(({ kind }) => kinds.includes(kind)).map(({ key, name }) => [key, name]);
const operatorsWith = (name) => Object.keys(choices.operators).filter((each) => choices.operators[each].options.includes(name));

/** The settings whose controls need more than their declarations. Each returns how to show it. */
const SPECIAL = {
  preset(option) {
    for (const [value, title] of [["", "Automatic"], ...option.choices]) {
      const onchange = () => change({ preset: value || null });
      $("presets").append(make("label", {}, make("input", { type: "radio", name: "preset", value, onchange }), title));
    }
    return ({ preset }) => ($("adjustments").elements.preset.value = preset ?? "");
  },
  operator(option) {
    const titles = Object.entries(choices.operators).map(([name, { title }]) => [name, title]);
    const { element, show } = menu("operator", option, (name) => change(forOperator(name, settingsOf())), titles);
    $("method").append(element);
    return ({ operator }) => show(operator);
  },
  // A config has views of its own, so any name can be typed.
  view(option) {
    const { element, show } = field("view", option, setter("view"));
    element.lastChild.setAttribute("list", "views");
    element.lastChild.placeholder = Object.keys(choices.views)[0];
    $("method").append(element, make("datalist", { id: "views" }, ...Object.keys(choices.views).map((name) => new Option(name))));
    return ({ operator, view }) => {
      element.hidden = operator !== "view";
      show(view);
    };
  },
  reference_frame(option) {
    const { element, show } = menu("reference_frame", option, setter("reference_frame"));
    $("merging").append(element);
    return ({ reference_frame }) => {
      const { length } = currentPicture().frames;
      const remark = (rank) => (rank === 1 ? ", the darkest" : rank === length ? ", the brightest" : "");
      const frames = Array.from({ length }, (_, index) => [index + 1, `Frame ${index + 1}${remark(index + 1)}`]);
      show(reference_frame, [[null, "Automatic"], ...frames]);
    };
  },
  // A slider has no place for "as EXIF says".
  stops(option) {
    const { element, show } = field("stops", { ...option, limits: null }, setter("stops"));
    element.lastChild.placeholder = "From EXIF";
    $("merging").append(element);
    return ({ stops }) => show(stops);
  },
  model(option) {
    const { element, show } = menu("model", { ...option, title: "Look" }, setter("model"));
    element.append($("add-look"));
    $("method").append(element);
    return ({ model }) => show(model, [[null, "None"], ...filesOf("look", "model")]);
  },
  layer(option) {
    const { element, show } = menu("layer", option, setter("layer"));
    $("input").append(element);
    return ({ layer }) => {
      listLayers(currentPicture());
      show(layer, [[null, "Automatic"], ...layers.names]);
    };
  },
  // A config names more spaces than any list could, and means nothing without one of them.
  colorspace(option) {
    const { element, show } = field("colorspace", option, (colorspace) => change({ colorspace, ...(!colorspace && { ocio: null }) }));
    element.lastChild.setAttribute("list", "colorspaces");
    element.lastChild.placeholder = "From the file";
    $("input").append(element, make("datalist", { id: "colorspaces" }, ...choices.colorspaces.map((name) => new Option(name))));
    return ({ colorspace }) => show(colorspace);
  },
  ocio(option) {
    const set = (ocio) => change({ ocio, colorspace: settingsOf().colorspace ?? (ocio && "scene_linear") });
    const { element, show } = menu("ocio", option, set);
    $("input").append(element);
    return ({ ocio }) => {
      element.hidden = !ocio && !filesOf("config").length;
      show(ocio, [[null, "Default"], ...filesOf("config")]);
    };
  },
  white_balance(option) {
    const modes = [[option.default, "As shot"], ["auto", "Automatic"]];
    const mode = menu("white_balance", option, (value) => change({ white_balance: value, tint: DEFAULTS.tint }));
    const kelvin = { title: "Temperature", help: "Of the light, in kelvin.", kind: "integer", unit: /k(elvin)?\s*$/i, limits: choices.kelvins, default: null };
    const isCustom = () => modes.every(([value]) => value !== settingsOf().white_balance);
    async function set(value, how = { gesture: {} }) {
      if (value === null) return change(picked(DEFAULTS, isCustom() ? ["white_balance", "tint"] : ["white_balance"]), how);
      if (isCustom()) return change({ white_balance: String(value) }, how);
      // Beside a temperature, the tint is the light's own, and no longer a change to it.
      const edit = editOf();
      const known = same(state.automatic.edit, { picture: edit.picture, ...picked(edit.settings, ["white_balance", "tint"]) });
      change({ white_balance: String(value), ...(known && { tint: automaticValues().light_tint }) }, how);
      if (known) return;
      // The picture is still loading. Its tint follows, unless the user has moved on meanwhile.
      const light = await call("POST", "grey", { edit }).catch(() => null);
      const now = settingsOf(edit.picture);
      if (light && Number(now.white_balance) && now.tint === edit.settings.tint) changeAll({ [edit.picture]: { tint: light.tint } }, how);
    }
    const temperature = slider("temperature", kelvin, set, MIREDS);
    mode.element.append($("grey"));
    $("development").append(mode.element, temperature.element);
    return ({ white_balance }) => {
      mode.show(white_balance, isCustom() ? [...modes, [white_balance, "Custom"]] : modes);
      temperature.show(Number(white_balance) || null, automaticValues().kelvin ?? null);
    };
  },
  lens(option) {
    const { element, show } = field("lens", { ...option, help: "Correct the lens" }, setter("lens"));
    element.title = option.help;
    $("geometry").append(element);
    return ({ lens }) => {
      element.hidden = lens && !state.automatic.raw;
      show(lens);
    };
  },
  crop: () => () => {},
};

function addControl(name) {
  const option = choices.options[name];
  if (name in SPECIAL) return SPECIAL[name](option);
  const { element, show } = field(name, option, setter(name));
  const operators = operatorsWith(name);
  $(operators.length ? "method" : TONE.includes(name) ? "tone" : (SECTIONS[option.group] ?? "input")).append(element);
  return (settings) => {
    element.hidden = operators.length > 0 && !operators.includes(settings.operator);
    show(settings[name], automaticValues()[name]);
  };
}

async function listLayers({ key, version }) {
  if (layers.key === key && layers.version === version) return;
  const asked = (layers = { key, version, names: [] });
  asked.names = await call("GET", `pictures/${key}/layers`).catch(() => []);
  if (asked === layers) update();
}

function update() {
  $("undo").disabled = !canUndo();
  $("redo").disabled = !canRedo();
  const picture = currentPicture();
  if (!picture) return;
  for (const show of controls) show(settingsOf());
  $("grey").ariaPressed = state.tool === "grey";
  $("level").ariaPressed = state.tool === "level";
  $("merging").hidden = !picture.frames.length;
  $("reset").disabled = ![...state.marked].some(isEdited);
  $("reset").textContent = state.marked.size > 1 ? `Reset ${state.marked.size}` : "Reset";
  $("apply-to-all").disabled = state.pictures.length < 2;
  $("apply-to-all").textContent = state.marked.size > 1 ? `Apply to ${state.marked.size}` : "Apply to all";
}

export const reset = () => changeAll(Object.fromEntries(markedPictures().map(({ key }) => [key, DEFAULTS])));

/** Give each marked picture the frame that `--perspective auto` finds for it. */
export function setUpright() {
  const [pictures, gesture, left] = [markedPictures(), {}, []];
  return queueAction(async () => {
    for (const { key, name } of pictures) {
      const frame = await tracked(uprightChannel, "upright", editOf(key));
      if (!frame) break;
      if (frame.straighten || frame.perspective) changeAll({ [key]: frame }, { gesture });
      else left.push(name);
    }
    if (left.length) notify(`Already upright, or too few lines to tell: ${left.join(", ")}`);
  });
}

/** Give the settings on the stage to the marked pictures; with only one marked, to all. */
export function applyToAll() {
  const [edit, { name }, gesture] = [editOf(), currentPicture(), {}];
  const others = (state.marked.size > 1 ? markedPictures() : state.pictures).filter(({ key }) => key !== edit.picture);
  const pictures = others.map(({ key }) => key);
  if (!pictures.length) return;
  return queueAction(async () => {
    changeAll(await call("POST", "copies", { edit, pictures }), { gesture });
    const frame = picked(edit.settings, GEOMETRY);
    const copyFrame = () => changeAll(Object.fromEntries(pictures.map((key) => [key, frame])), { gesture });
    const framed = pictures.some((key) => GEOMETRY.some((each) => settingsOf(key)[each] !== frame[each]));
    const text = `Gave ${counted(pictures.length, "other picture")} the settings of ${name}${framed ? ", except its frame" : ""}.`;
    notify(text, { actions: framed ? { "Copy the frame too": copyFrame } : {} });
  });
}

const controls = [...new Set(["preset", "operator", "view", "model", ...TONE, "deghost_strength", "reference_frame", ...Object.keys(DEFAULTS)])].map(addControl);
$("adjustments").onsubmit = (event) => event.preventDefault();
$("input").ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
$("grey").onclick = () => toggleTool("grey");
$("level").onclick = () => toggleTool("level");
$("upright").onclick = () => setUpright().catch(complain);
$("reset").onclick = reset;
$("apply-to-all").onclick = () => applyToAll()?.catch(complain);
$("undo").onclick = () => undo().catch(complain);
$("redo").onclick = () => redo().catch(complain);
onChange(update);
