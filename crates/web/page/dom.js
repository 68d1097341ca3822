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

/** A row of a `dl`. @param {string} label @param {string[]} items */
export function fact(label, items) {
  const values = items.length > 0 ? items.map((item) => html("code", "", item)) : ["nothing"];
  return [html("dt", "", label), html("dd", "", ...values)];
}

/** Names a line, with its file unless that is `home`, and leads to it if the page shows that file.
 * @param {{file: string, line: number}} place @param {string} home @param {Host} host */
export function lineLink({ file, line }, home, host) {
  const label = file === home ? `line ${line}` : `${file.split("/").at(-1)}:${line}`;
  if (host.lines(file).length === 0) return html("span", "place", label);
  return button("place link", label, () => host.point(file, [line], true));
}

/** @param {number} value */
export function figure(value, digits = 4) {
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  if (!isPlain) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits)));
}
