// Building the page. Text always goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Fill a menu from [value, label] pairs. An open menu that needs no change is left open. */
export function offer(select, pairs, value = select.value) {
  const present = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(present) !== JSON.stringify(pairs)) {
    select.replaceChildren(...pairs.map(([each, label]) => new Option(label, each)));
  }
  select.value = value;
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const picked = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

/**
 * The number in a text, or NaN. A decimal may have a point or a comma. In a `whole` number those
 * marks, or a space, can only part the thousands.
 */
export function numberIn(text, whole) {
  const plain = text.trim().replace("\u2212", "-");
  if (whole) return /^(\d+|\d{1,3}([.,'\s]\d{3})+)$/.test(plain) ? Number(plain.replace(/\D/g, "")) : NaN;
  return /^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(plain) ? Number(plain.replace(",", ".")) : NaN;
}
