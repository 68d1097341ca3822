// The playground: sends the editor's text to the server after each pause, and shows what streams back.

import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { marginMarks, resultCards, tally } from "./results.js";

const PAUSE_BEFORE_RUN_MS = 700;
const PAUSE_BEFORE_DRAWING_MS = 100;
const FIRST_EXAMPLE = "bounds/InsertionSort.scala";

const menu = (/** @type {string} */ id) => byId(id, HTMLSelectElement);
const field = (/** @type {string} */ id) => byId(id, HTMLInputElement);
const control = (/** @type {string} */ id) => byId(id, HTMLButtonElement);
const resultsPane = byId("results", HTMLElement);
const editor = new Editor(byId("editor", HTMLElement), edited);

/** @type {AbortController | undefined} */
let running;
/** @type {Map<string, HTMLElement>} */
const drawnFindings = new Map();
let [runTimer, drawTimer] = [0, 0];

/** @param {string} text */
function say(text) {
  byId("status", HTMLElement).textContent = text;
}

/** @param {Finding[]} findings @param {InputError[]} errors */
function showResults(findings, errors) {
  clearTimeout(drawTimer);
  drawTimer = 0;
  const lines = editor.text.split(/\r?\n/);
  const isOurs = (/** @type {string | null} */ file) => file?.startsWith("playground.");
  /** @type {Host} */
  const host = {
    drawn: drawnFindings,
    lines: () => lines,
    point: (file, at) => editor.point(isOurs(file) ? at : []),
  };
  resultsPane.replaceChildren(resultCards(findings, errors, host));
  resultsPane.classList.remove("stale");
  editor.mark(
    marginMarks(
      findings,
      errors.filter((error) => isOurs(error.file)),
    ),
  );
  control("import").disabled = !findings.some(({ verdict, holes }) => verdict === "proved" && holes?.length);
}

/** Closing the request is what stops the server's work. */
function stopRun() {
  clearTimeout(runTimer);
  running?.abort();
  running = undefined;
  document.body.classList.remove("running");
  control("stop").disabled = true;
}

/** No verdict stays beside a text that it is not about. */
function outdate() {
  stopRun();
  clearTimeout(drawTimer);
  drawTimer = 0;
  drawnFindings.clear();
  editor.mark(new Map());
  editor.point([]);
  resultsPane.classList.add("stale");
  control("import").disabled = true;
}

function edited() {
  outdate();
  say("edited");
  runTimer = setTimeout(startRun, PAUSE_BEFORE_RUN_MS);
}

/** @param {boolean} imports @param {AbortSignal} signal @returns {AsyncGenerator<RunEvent>} */
async function* runEvents(imports, signal) {
  const body = JSON.stringify({
    analysis: menu("analysis").value,
    text: editor.text,
    import: imports,
    assume_termination: field("termination").checked,
    shared_lazy_vals: field("shared").checked,
    check: menu("check").value || null,
    entry: menu("entry").value || null,
    unroll: field("unroll").value && field("unroll").validity.valid ? field("unroll").valueAsNumber : null,
  });
  const request = fetch("/run", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body,
    signal,
  });
  const response = await request.catch(() =>
    Promise.reject(new Error("no answer; is `quod serve` still running?")),
  );
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}

/** @param {Answer} answer @param {boolean} imports */
function finishRun(answer, imports) {
  stopRun();
  if (answer.imported !== null) {
    editor.text = answer.imported;
    startRun();
    return;
  }
  if (answer.entries.length > 0) {
    menu("entry").replaceChildren(
      ...answer.entries.map((name) => new Option(name, name, false, name === answer.entry)),
    );
  }
  showResults(answer.findings, answer.errors);
  const remark = answer.cut_short
    ? "stopped at the time limit: "
    : imports
      ? "no whole numbers fit the holes: "
      : "";
  say(remark + tally(answer.findings, answer.errors));
}

async function startRun(imports = false) {
  outdate();
  running = new AbortController();
  const { signal } = running;
  document.body.classList.add("running");
  control("stop").disabled = false;
  say("running");
  /** @type {Finding[]} */
  const found = [];
  let planned = 0;
  try {
    for await (const event of runEvents(imports, signal)) {
      if (signal.aborted) return;
      if (event.done) return finishRun(event.done, imports);
      planned += event.planned ?? 0;
      if (event.found) {
        found.push(event.found);
        drawTimer ||= setTimeout(
          () =>
            showResults(
              found.toSorted((a, b) => a.line - b.line),
              [],
            ),
          PAUSE_BEFORE_DRAWING_MS,
        );
      }
      say(`running: ${event.status ?? `${Math.min(found.length, planned)} of ${planned}`}`);
    }
    throw new Error("the run ended with no answer; see the terminal of `quod serve`");
  } catch (error) {
    if (signal.aborted) return;
    stopRun();
    const message = error instanceof Error ? error.message : String(error);
    showResults([], [{ file: null, line: null, message, text: `error: ${message}` }]);
    say("not run");
  }
}

function analysisChosen() {
  const analysis = menu("analysis").value;
  editor.language = analysis === "rules" || analysis === "llvm" ? "llvm" : "scala";
  for (const setting of document.querySelectorAll("[data-for]")) {
    setting.toggleAttribute("hidden", setting.getAttribute("data-for") !== analysis);
  }
  resultsPane.replaceChildren();
  startRun();
}

/** @param {{analysis: string, text: string}} program */
function load({ analysis, text }) {
  editor.text = text;
  menu("analysis").value = analysis;
  menu("entry").replaceChildren();
  analysisChosen();
}

/** @type {Example[]} */
const examples = await (await fetch("/examples.json")).json();
const pathOf = (/** @type {Example} */ { command, name }) => `${command}/${name}`;
for (const example of examples) {
  byId(`examples-${example.command}`, HTMLOptGroupElement).append(new Option(example.name, pathOf(example)));
}

function exampleChosen() {
  const example = examples.find((any) => pathOf(any) === menu("examples").value) ?? examples[0];
  // An example's comment names the assumptions that it needs.
  const assumed = /--assume (\S+)/.exec(example.text)?.[1] ?? "";
  field("termination").checked = assumed.includes("termination");
  field("shared").checked = assumed.includes("shared-lazy-vals");
  load(example);
}

menu("examples").addEventListener("change", exampleChosen);
menu("analysis").addEventListener("change", analysisChosen);
byId("settings", HTMLElement).addEventListener("change", () => startRun());
control("run").addEventListener("click", () => startRun());
control("import").addEventListener("click", () => startRun(true));
control("stop").addEventListener("click", () => {
  stopRun();
  say("stopped");
});
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) startRun();
});

// A reload keeps the program.
addEventListener("pagehide", () => {
  const draft = { example: menu("examples").value, analysis: menu("analysis").value, text: editor.text };
  sessionStorage.setItem("draft", JSON.stringify(draft));
});
const savedDraft = JSON.parse(sessionStorage.getItem("draft") ?? "null");
menu("examples").value = savedDraft?.example ?? FIRST_EXAMPLE;
if (savedDraft) load(savedDraft);
else exampleChosen();
