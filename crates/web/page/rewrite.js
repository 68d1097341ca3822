// The picture of a rewrite: source and target side by side, with the counterexample's values.

import { html } from "./dom.js";

/** @param {Binding} binding @param {Binding[]} opposite */
function bindingValue(binding, opposite) {
  const twin = opposite.find((other) => other.name === binding.name);
  const differs = twin ? twin.value !== binding.value : binding.value === "undefined behaviour";
  const text = `${binding.type} ${binding.name} = ${binding.value}`.trim();
  return html("div", differs ? "value differs" : "value", text);
}

/** @param {string} title @param {string[]} lines @param {Binding[]} own @param {Binding[]} opposite */
function rewriteSide(title, lines, own, opposite) {
  const unplaced = new Set(own);
  const side = html("div", "side", html("h4", "", title));
  for (const line of lines) {
    side.append(html("div", "code", line));
    // With several returns, the values do not say which was taken.
    const isOnlyReturn = /^\s*ret\b/.test(line) && lines.filter((any) => /^\s*ret\b/.test(any)).length === 1;
    const name = isOnlyReturn ? "ret" : /^\s*(%\S+?)\s*=/.exec(line)?.[1];
    const binding = own.find((any) => any.name === name);
    if (binding && unplaced.delete(binding)) side.append(bindingValue(binding, opposite));
  }
  for (const binding of unplaced) side.append(bindingValue(binding, opposite));
  return side;
}

/** @param {Finding} finding @param {{source: Excerpt, target: Excerpt}} sides @param {Host} host */
export function rewritePicture(finding, sides, host) {
  const { inputs = [], source = [], target = [] } = finding.counterexample ?? {};
  const lines = (/** @type {Excerpt} */ { file, first, last }) =>
    host
      .lines(file)
      .slice(first - 1, last)
      .filter((line) => line.trim());
  return html(
    "figure",
    "rewrite-picture",
    inputs.length > 0 &&
      html("div", "side inputs", html("h4", "", "inputs"), ...inputs.map((input) => bindingValue(input, []))),
    rewriteSide("source", lines(sides.source), source, target),
    rewriteSide("target", lines(sides.target), target, source),
  );
}
