// The bar that finds and replaces. The browser's own search cannot, as Ace draws only the lines in view.

import { byId } from "./dom.js";

/** @param {import("./editor.js").Editor} editor */
export function connectFindBar(editor) {
  const bar = byId("find", HTMLElement);
  const [wanted, replacement] = ["wanted", "replacement"].map((id) => byId(id, HTMLInputElement));
  /** @param {"here" | "next" | "previous"} where */
  const search = (where) => {
    wanted.classList.toggle("missing", wanted.value !== "" && !editor.find(wanted.value, where));
  };
  const replaceOne = () => {
    if (wanted.value && editor.selected === wanted.value) editor.selected = replacement.value;
    search("next");
  };
  const close = () => {
    bar.hidden = true;
    editor.focus();
  };
  const actions = {
    "find-next": () => search("next"),
    "replace-one": replaceOne,
    "replace-all": () => {
      if (wanted.value) editor.revise(editor.text.split(wanted.value).join(replacement.value));
    },
    "find-close": close,
  };
  for (const [id, act] of Object.entries(actions)) byId(id, HTMLButtonElement).addEventListener("click", act);
  wanted.addEventListener("input", () => search("here"));
  bar.addEventListener("keydown", ({ key, target, shiftKey, ctrlKey, metaKey }) => {
    if (key === "Escape") close();
    if (key !== "Enter" || ctrlKey || metaKey) return;
    if (target === wanted) search(shiftKey ? "previous" : "next");
    if (target === replacement) replaceOne();
  });
  byId("program", HTMLElement).addEventListener("keydown", (event) => {
    if (event.key !== "f" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    bar.hidden = false;
    if (/^.+$/.test(editor.selected)) wanted.value = editor.selected;
    wanted.focus();
    wanted.select();
  });
}
