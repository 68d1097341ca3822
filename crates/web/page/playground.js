// The playground: sends the editor's text to the server after each pause, and shows what streams back.

import { betterSettings, withoutOptions } from "./advice.js";
import { button, byId, html } from "./dom.js";
import { Editor } from "./editor.js";
import { connectFindBar } from "./find.js";
import { marginMarks, resultCards, tally } from "./results.js";
import { field, menu, offerEntries, pathOf, readSettings, settingsOf, showSettings } from "./settings.js";

const PAUSE_BEFORE_RUN_MS = 700;
const PAUSE_BEFORE_DRAWING_MS = 100;
const NO_ANSWER = "no answer came; is `quod serve` still running? Its terminal may say more";
const FIRST_EXAMPLE = "bounds/InsertionSort.scala";

const control = (/** @type {string} */ id) => byId(id, HTMLButtonElement);
const resultsPane = byId("results", HTMLElement);
const editor = new Editor(byId("editor", HTMLElement), edited);
connectFindBar(editor);

/** @type {AbortController | undefined} */
let running;
/** @type {Map<string, HTMLElement>} */
const drawnFindings = new Map();
let [runTimer, drawTimer] = [0, 0];
/** How far the run has come, such as "3 of 7 answered". */
let progress = "";
/** The texts on each side of a change of example, so that undo and redo bring their settings too.
 * @type {Map<string, Settings>} */
const settingsByText = new Map();

/** @param {string} text */
function say(text) {
  byId("status", HTMLElement).textContent = text;
}

/** @param {Finding[]} findings @param {InputError[]} errors */
function showResults(findings, errors) {
  clearTimeout(drawTimer);
  drawTimer = 0;
  const lines = editor.text.split("\n");
  const isOurs = (/** @type {string | null} */ file) => file?.startsWith("playground.");
  /** @type {Host} */
  const host = {
    drawn: drawnFindings,
    lines: (file) => (isOurs(file) ? lines : []),
    point: (file, at) => editor.point(isOurs(file) ? at : []),
  };
  const settings = readSettings();
  const reworded = (/** @type {string} */ text) => withoutOptions(text, settings.analysis);
  const cards = resultCards(
    findings.map((one) => ({
      ...one,
      reason: one.reason && reworded(one.reason),
      details: one.details.map(reworded),
    })),
    errors.map((error) => ({ ...error, text: reworded(error.text) })),
    host,
  );
  const better = errors.length > 0 && betterSettings(editor.text, settings);
  if (better) {
    const change = button("", "Check it as that", () => startAfresh(better.settings));
    cards.prepend(html("p", "card advice", `This looks like ${better.what}. `, change));
  }
  resultsPane.replaceChildren(cards);
  resultsPane.inert = false;
  editor.mark(
    marginMarks(
      findings,
      errors.filter((error) => isOurs(error.file)),
    ),
  );
  control("import").disabled = !findings.some(
    ({ verdict, holes, fillings }) => verdict === "proved" && (holes ?? fillings)?.length,
  );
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
  resultsPane.inert = true;
  control("import").disabled = true;
}

function edited() {
  const known = settingsByText.get(editor.text);
  if (known) adopt(known);
  else menu("examples").value = "";
  outdate();
  say("edited");
  runTimer = setTimeout(startRun, PAUSE_BEFORE_RUN_MS);
}

/** @param {boolean} imports @param {AbortSignal} signal @returns {AsyncGenerator<RunEvent>} */
async function* runEvents(imports, signal) {
  const { analysis, language, termination, shared, check, entry, unroll, ranges, lengths } = readSettings();
  if (analysis === "prob" && !field("unroll").validity.valid) {
    throw new Error(`Unroll takes a whole number from 0 to ${field("unroll").max}`);
  }
  const hasProfile = analysis === "prob" && language !== "scala";
  if (hasProfile && !(field("ranges").validity.valid && field("lengths").validity.valid)) {
    throw new Error("Ranges and Lengths take a list such as n=1..100, k=4");
  }
  const body = JSON.stringify({
    analysis,
    language,
    text: editor.text,
    import: imports,
    assume_termination: termination,
    shared_lazy_vals: shared,
    check: check || null,
    entry: entry || null,
    ...(hasProfile && { ranges, lengths }),
    unroll: analysis === "prob" && unroll ? Number(unroll) : null,
  });
  const lost = () => Promise.reject(new Error(NO_ANSWER));
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("/run", { method: "POST", headers, body, signal }).catch(lost);
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(lost);
  let unfinished = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}

/** @param {Answer} answer @param {boolean} imports */
function finishRun(answer, imports) {
  stopRun();
  if (answer.imported !== null) {
    editor.revise(answer.imported);
    editor.focus();
    startRun();
    return;
  }
  // A text with errors lists no entries, and the choice should outlast a slip in typing.
  if (answer.entries.length > 0 || answer.errors.length === 0) offerEntries(answer.entries, answer.entry);
  showResults(answer.findings, answer.errors);
  const isLate = answer.cut_short || answer.findings.some(({ reason }) => reason?.includes("time limit"));
  const remark = imports && !isLate ? "no whole numbers fit the holes: " : "";
  say(
    (answer.cut_short || (imports && isLate) ? "stopped at the time limit: " : remark) +
      tally(answer.findings, answer.errors),
  );
}

async function startRun(imports = false) {
  outdate();
  if (settingsByText.has(editor.text)) settingsByText.set(editor.text, readSettings());
  progress = "";
  running = new AbortController();
  const { signal } = running;
  document.body.classList.add("running");
  control("stop").disabled = false;
  say("running");
  /** @type {Finding[]} */
  const found = [];
  const inOrder = () => found.toSorted((a, b) => a.line - b.line);
  let planned = 0;
  try {
    for await (const event of runEvents(imports, signal)) {
      if (signal.aborted) return;
      if (event.done) return finishRun(event.done, imports);
      planned += event.planned ?? 0;
      if (event.found) {
        found.push(event.found);
        drawTimer ||= setTimeout(() => showResults(inOrder(), []), PAUSE_BEFORE_DRAWING_MS);
      }
      if (planned > 0) progress = `${Math.min(found.length, planned)} of ${planned} answered`;
      say(`running: ${[progress, event.status].filter(Boolean).join(" · ")}`);
    }
    throw new Error(NO_ANSWER);
  } catch (error) {
    if (signal.aborted) return;
    stopRun();
    const message = error instanceof Error ? error.message : String(error);
    showResults(inOrder(), [{ file: null, line: null, message, text: `error: ${message}` }]);
    say(found.length > 0 ? `cut off: ${progress}` : "not run");
  }
}

/** @param {Settings} settings */
function adopt(settings) {
  showSettings(settings);
  const language = /** @type {"scala" | "rust" | "c"} */ (settings.language);
  editor.language = settings.analysis === "rules" || settings.analysis === "llvm" ? "llvm" : language;
}

/** @param {Settings} settings */
function startAfresh(settings) {
  adopt(settings);
  resultsPane.replaceChildren();
  startRun();
}

/** @param {string} text @param {Settings} settings */
function load(text, settings) {
  settingsByText.set(text, settings);
  editor.open(text);
  startAfresh(settings);
}

/** @type {Example[]} */
const examples = await (await fetch("/examples.json")).json();
for (const example of examples) {
  byId(`examples-${example.command}`, HTMLOptGroupElement).append(new Option(example.name, pathOf(example)));
}

/** @param {string} path */
function loadExample(path) {
  const example = examples.find((any) => pathOf(any) === path) ?? examples[0];
  load(example.text, settingsOf(example));
}

menu("examples").addEventListener("change", () => {
  const { text } = editor;
  // The menu already names the next example.
  if (text) settingsByText.set(text, { ...readSettings(), example: settingsByText.get(text)?.example ?? "" });
  loadExample(menu("examples").value);
});
for (const id of ["analysis", "language"])
  menu(id).addEventListener("change", () => startAfresh(readSettings()));
control("undo").addEventListener("click", () => editor.undo());
byId("settings", HTMLElement).addEventListener("change", () => startRun());
control("run").addEventListener("click", () => startRun());
control("import").addEventListener("click", () => startRun(true));
control("stop").addEventListener("click", () => {
  stopRun();
  say(progress ? `stopped: ${progress}` : "stopped");
});
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  if (event.key === "Enter") startRun();
  // A menu keeps the focus, so that its arrow keys go on working.
  if (
    event.key.toLowerCase() === "z" &&
    !(event.target instanceof HTMLElement && event.target.matches("textarea, input:not([type=checkbox])"))
  ) {
    event.preventDefault();
    if (event.shiftKey) editor.redo();
    else editor.undo();
  }
});

// A reload keeps the program and its settings.
addEventListener("pagehide", () => {
  sessionStorage.setItem("program", JSON.stringify({ text: editor.text, settings: readSettings() }));
});
const savedProgram = JSON.parse(sessionStorage.getItem("program") ?? "null");
if (savedProgram) load(savedProgram.text, savedProgram.settings);
else loadExample(FIRST_EXAMPLE);
