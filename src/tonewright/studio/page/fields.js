// The control for a setting, built from its declaration.

import { clamp, make, numberIn, offer } from "./dom.js";
import { notify } from "./messages.js";

const NUDGES = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const COARSE_STEPS = 5;

/** The value that a field's text stands for. Throws a line fit to show if there is none. */
export function parse({ title, kind, limits, unit = /$/, default: unset }, text) {
  if (text.trim() === "") return unset;
  if (kind === "text") return text.trim();
  const whole = kind === "integer";
  const value = numberIn(text.replace(unit, ""), whole);
  if (Number.isNaN(value)) throw new Error(`${title}: “${text}” is not a ${whole ? "whole " : ""}number.`);
  // A whole number that is out of range has more likely lost or gained a digit than meant the limit.
  if (whole && limits && value !== clamp(value, ...limits)) throw new Error(`${title} must be from ${limits.join(" to ")}.`);
  return limits ? clamp(value, ...limits) : value;
}

/** A typed value is taken on Enter or on leaving, and Esc drops it. Both keys free the keyboard. */
function textField(option, set, properties) {
  const inputMode = { number: "decimal", integer: "numeric" }[option.kind] ?? "text";
  const input = make("input", { type: "text", inputMode, spellcheck: false, ...properties });
  let shown = "";
  function commit() {
    const typed = input.value;
    input.value = shown;
    try {
      if (typed !== shown) set(parse(option, typed));
    } catch (error) {
      notify(error.message);
    }
  }
  input.onfocus = () => input.select();
  input.onblur = input.onchange = commit;
  input.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    if (event.key === "Escape") input.value = shown;
    input.blur();
  };
  function show(text) {
    if (input.value === shown) input.value = text;
    shown = text;
  }
  return { input, show };
}

/**
 * `set` takes the value, and how the history is to take it. `scale` says where a value lies on the
 * rail. Returns the row, and the function that shows a value and the value at rest.
 */
export function slider(name, option, set, scale = { place: (value) => value, value: (place) => place, step: 0.01, digits: 2 }) {
  const [min, max] = option.limits.map(scale.place);
  const range = make("input", { type: "range", id: name, min, max, step: scale.step });
  const label = make("label", { htmlFor: name, title: `${option.help} Double-click to reset.` }, option.title);
  const rounded = (value) => (value === option.default ? value : Number(clamp(value, ...option.limits).toFixed(scale.digits)));
  // The slider beside it takes the keyboard, with the same precision.
  const number = textField(option, (value) => set(rounded(value)), { ariaLabel: `${option.title} value`, tabIndex: -1 });
  const element = make("div", { className: "slider" }, label, number.input, range);

  let [gesture, clicked, held] = [{}, {}, {}];
  // Both clicks of a double-click move the thumb, and belong to the reset that follows them.
  range.onmousedown = label.onmousedown = ({ detail }) => (gesture = clicked = detail > 1 ? clicked : {});
  range.oninput = () => set(rounded(scale.value(range.valueAsNumber)), { gesture, dragging: true });
  range.onchange = () => (gesture = {});
  range.ondblclick = label.ondblclick = () => {
    set(option.default, { gesture: clicked });
    gesture = {};
  };
  range.onkeydown = (event) => {
    if (event.key === "0") set(option.default);
    if (!(event.key in NUDGES) || event.altKey) return;
    event.preventDefault();
    const place = range.valueAsNumber + NUDGES[event.key] * scale.step * (event.shiftKey ? 1 : COARSE_STEPS);
    if (!event.repeat) held = {};
    set(rounded(scale.value(clamp(place, min, max))), { gesture: held, dragging: event.repeat });
  };

  function show(value, atRest = option.default) {
    const share = (each) => (scale.place(each ?? option.limits[0]) - min) / (max - min);
    const present = typeof value === "number" ? value : atRest;
    range.value = scale.place(present ?? option.limits[0]);
    number.show(typeof value === "string" ? value : (present?.toFixed(scale.digits) ?? ""));
    range.ariaValueText = present?.toFixed(scale.digits) ?? null;
    element.style.setProperty("--neutral", share(atRest));
    element.style.setProperty("--value", share(present));
    element.classList.toggle("moved", value !== option.default);
  }
  return { element, show };
}

const row = (id, { title, help }, input) =>
  make("div", { className: "row", title: help }, make("label", { htmlFor: id }, title), input);

/** `show` takes the value and, to replace the first ones, the [value, label] pairs. */
export function menu(id, option, set, firstPairs = []) {
  let pairs = firstPairs;
  const select = make("select", { id, onchange: () => set(JSON.parse(select.value)) });
  function show(value, newPairs) {
    pairs = Array.isArray(newPairs) ? newPairs : pairs;
    const listed = pairs.some(([each]) => each === value) ? pairs : [...pairs, [value, option.kind === "file" ? "Missing" : value]];
    offer(select, listed.map(([each, label]) => [JSON.stringify(each), label]), JSON.stringify(value));
  }
  return { element: row(id, option, select), show };
}

/** The control that suits any declaration. */
export function field(id, option, set) {
  const unset = option.default === null ? [[null, "Automatic"]] : [];
  if (option.choices) return menu(id, option, set, [...unset, ...option.choices]);
  if (option.kind === "number" && option.limits) return slider(id, option, set);
  if (option.kind === "switch" && unset.length) return menu(id, option, set, [...unset, [true, "Yes"], [false, "No"]]);
  if (option.kind === "switch") {
    const box = make("input", { type: "checkbox", id, onchange: () => set(box.checked) });
    return { element: make("label", { className: "check" }, box, option.help), show: (value) => (box.checked = value) };
  }
  const text = textField(option, set, { id, placeholder: "Default" });
  return { element: row(id, option, text.input), show: (value) => text.show(String(value ?? "")) };
}
