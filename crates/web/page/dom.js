// Builds elements. A string always becomes a text node, so users' text is never read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @template {Element} E @param {E} element @param {Child[]} children */
function filled(element, children) {
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {string} className @param {Child[]} children */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return filled(element, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return filled(element, children);
}

/** @param {string} className @param {Child} label @param {() => void} onClick */
export function button(className, label, onClick) {
  const element = html("button", className, label);
  element.addEventListener("click", onClick);
  return element;
}

/** @template {HTMLElement} E @param {string} id @param {new () => E} type */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @param {[string, string][]} entries Each swatch's class and its label. */
export function legend(entries) {
  const items = entries.map(([kind, label]) => html("span", "", html("i", `swatch ${kind}`), label));
  return html("div", "legend", ...items);
}

/** @param {number} value */
export function figure(value) {
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  if (!isPlain) return value.toExponential(2).replace(/\.?0*e\+?/, "e");
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
}
