// The menus and boxes that say how the text is checked.

import { byId } from "./dom.js";

export const menu = (/** @type {string} */ id) => byId(id, HTMLSelectElement);
export const field = (/** @type {string} */ id) => byId(id, HTMLInputElement);

/** What an example is about, where that is not the default. @type {Record<string, Partial<Settings>>} */
const EXAMPLE_SETTINGS = {
  "async/Doorway.scala": { check: "fair-termination" },
  "async/DoorwayFixed.scala": { check: "fair-termination" },
  "async/countdown.c": { check: "fair-termination" },
  "async/countdown_fixed.c": { check: "fair-termination" },
  "prob/frames.c": { entry: "sum_fields", ranges: "size=12", lengths: "frame=size" },
  "prob/Landing.scala": { entry: "onThePad" },
};

export const pathOf = (/** @type {Example} */ { command, name }) => `${command}/${name}`;

/** @param {Example} example @returns {Settings} */
export function settingsOf(example) {
  // An example's comment names the assumptions that it needs.
  const assumed = /--assume (\S+)/.exec(example.text)?.[1] ?? "";
  return {
    example: pathOf(example),
    analysis: example.analysis,
    language: example.language,
    termination: assumed.includes("termination"),
    shared: assumed.includes("shared-lazy-vals"),
    check: "safety",
    entry: "",
    unroll: "",
    ranges: "",
    lengths: "",
    ...EXAMPLE_SETTINGS[pathOf(example)],
  };
}

/** @returns {Settings} */
export function readSettings() {
  return {
    example: menu("examples").value,
    analysis: menu("analysis").value,
    language: menu("language").value,
    termination: field("termination").checked,
    shared: field("shared").checked,
    check: menu("check").value,
    entry: menu("entry").value,
    unroll: field("unroll").value,
    ranges: field("ranges").value,
    lengths: field("lengths").value,
  };
}

/** @param {string[]} entries @param {string | null} chosen */
export function offerEntries(entries, chosen) {
  menu("entry").replaceChildren(...entries.map((name) => new Option(name, name, false, name === chosen)));
}

/** Also hides those of the other analyses. @param {Settings} settings */
export function showSettings({ example, analysis, language, termination, shared, check, entry, ...texts }) {
  menu("examples").value = example;
  menu("analysis").value = analysis;
  menu("language").value = language;
  field("termination").checked = termination;
  field("shared").checked = shared;
  menu("check").value = check;
  offerEntries(entry ? [entry] : [], entry);
  for (const id of /** @type {const} */ (["unroll", "ranges", "lengths"])) field(id).value = texts[id] ?? "";
  for (const setting of document.querySelectorAll("[data-for]")) {
    const lists = (/** @type {string} */ name, /** @type {string} */ word) =>
      setting.getAttribute(name)?.split(" ").includes(word) ?? true;
    setting.toggleAttribute("hidden", !lists("data-for", analysis) || !lists("data-in", language));
  }
}
