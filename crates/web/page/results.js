// Findings as cards, one for each function, rule or program, with the picture that their fields allow.

import { failuresPicture, outcomesPicture, pavingPicture } from "./chances.js";
import { costPicture } from "./cost.js";
import { fact, html, lineLink } from "./dom.js";
import { netPicture } from "./net.js";
import { rewritePicture } from "./rewrite.js";
import { schedulePicture } from "./schedule.js";

/** @type {Mark["kind"][]} */
const WORST_FIRST = ["error", "refuted", "unknown", "measured", "proved"];
/** Past this many cards, each is drawn when it is opened. */
const MOST_OPEN_CARDS = 50;
/** A longer schedule is shown as text, which abridges it. */
const MOST_TURNS = 5000;

const NO_PAVING =
  "There is no map of where runs fail. It needs two numeric inputs, as parameters or as draws " +
  "with fixed limits, whose paths can be followed in 10 seconds.";

/** @param {Mark["kind"][]} kinds */
function worstOf(kinds) {
  return WORST_FIRST.find((kind) => kinds.includes(kind)) ?? "proved";
}

/** Of `run`. @param {string} call @param {Record<string, string>} cost */
function callPicture(call, cost) {
  const tile = (/** @type {[string, string]} */ [resource, amount]) =>
    html("div", "tile", html("b", "", amount), resource);
  return html(
    "figure",
    "call-picture",
    html("dl", "facts", ...fact("call", [call])),
    html("div", "tiles", ...Object.entries(cost).map(tile)),
  );
}

/** Of `count`. The groups of digits are only spaced, so a copy is the plain number. @param {Finding} finding */
function countPicture({ exact = "", variables, rows }) {
  const lead = exact.length % 3;
  const groups = [exact.slice(0, lead), ...(exact.slice(lead).match(/.{3}/g) ?? [])].filter(Boolean);
  return html(
    "figure",
    "count-picture",
    html("b", "", ...groups.map((group) => html("span", "", group))),
    html("p", "note", `digits: ${exact.length}, variables: ${variables}, rows: ${rows}`),
  );
}

/** @param {Finding} finding @param {Host} host */
function picturesOf(finding, host) {
  const { measured, sides, trace, failures, paving, replay, call, cost } = finding;
  // A net's trace has no tasks, and is drawn from `replay`.
  const turns = Array.isArray(trace) ? trace.concat(finding.loop ?? []) : [];
  return [
    measured && costPicture(measured.series, finding.property, measured.axis),
    sides && rewritePicture(finding, sides, host),
    turns[0]?.task && turns.length <= MOST_TURNS && schedulePicture(finding, trace ?? [], host),
    failures?.length && failuresPicture(failures, finding.file, host),
    paving && pavingPicture(paving),
    replay && netPicture(finding, replay, host),
    call && cost && callPicture(call, cost),
    finding.property === "points" && finding.exact && countPicture(finding),
  ].filter((picture) => picture instanceof HTMLElement);
}

/** Reasons put code between backticks. @param {string} text */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? html("code", "", part) : part));
}

/** @param {Finding} finding */
function headline({ verdict, summary }) {
  return html("div", "headline", html("span", `verdict ${verdict}`, verdict), html("code", "", summary));
}

/** @param {Finding} finding @param {Host} host */
function findingRow(finding, host) {
  const pictures = picturesOf(finding, host);
  const text = finding.details.length > 0 && html("pre", "", finding.details.join("\n"));
  const isPlain = !text && !finding.reason && pictures.length === 0;
  return html(
    "div",
    isPlain ? "finding plain" : "finding",
    headline(finding),
    finding.reason && html("p", "reason", ...withCode(finding.reason)),
    finding.assumptions.length > 0 && html("p", "note", `assuming ${finding.assumptions.join(", ")}`),
    ...(finding.warnings ?? []).map((warning) => html("p", "warning", `warning: ${warning}`)),
    // What causes an order of growth matters more than its chart.
    finding.order && text,
    ...pictures,
    !finding.order &&
      (text && pictures.length > 0 ? html("details", "", html("summary", "", "Details"), text) : text),
  );
}

/** @param {Finding[]} findings All about one subject. @param {boolean} isOpen @param {Host} host */
function card(findings, isOpen, host) {
  const { file, name } = findings[0];
  const worst = worstOf(findings.map((finding) => finding.verdict));
  const place = lineLink(findings[0], file, host);
  const element = html("details", `card ${worst}`, html("summary", "", html("b", "", name), place));
  const draw = () => {
    const chances = findings.filter((finding) => finding.estimate !== undefined);
    if (chances.length > 0) element.append(outcomesPicture(chances));
    if (chances.length > 0 && !findings.some(({ paving }) => paving))
      element.append(html("p", "note", NO_PAVING));
    for (const finding of findings) {
      const key = JSON.stringify(finding);
      const row = host.drawn?.get(key) ?? findingRow(finding, host);
      host.drawn?.set(key, row);
      element.append(row);
    }
  };
  element.open = isOpen;
  if (isOpen) draw();
  else element.addEventListener("toggle", draw, { once: true });
  return element;
}

/** @param {Finding[]} findings @param {InputError[]} errors @param {Host} host */
export function resultCards(findings, errors, host) {
  /** @type {Map<string, Finding[]>} */
  const subjects = new Map();
  for (const finding of findings.filter(({ folded }) => !folded)) {
    const key = JSON.stringify([finding.file, finding.line, finding.name]);
    subjects.set(key, [...(subjects.get(key) ?? []), finding]);
  }
  const cards = html("div", "cards");
  for (const { file, line, text } of errors) {
    const place = file !== null && line !== null && lineLink({ file, line }, file, host);
    cards.append(html("div", "card error", place, html("pre", "", text)));
  }
  let [opened, openedProofs] = [0, 0];
  for (const group of subjects.values()) {
    const isProof = group.every((finding) => finding.verdict === "proved");
    cards.append(card(group, (isProof ? openedProofs++ : opened++) < MOST_OPEN_CARDS, host));
  }
  const constant = findings.filter(({ folded, property }) => folded && property === "steps");
  if (constant.length > 0)
    cards.append(html("p", "note", `O(1): ${constant.map(({ name }) => name).join(", ")}`));
  return cards;
}

/** The worst verdict at each line, and all that is said of it. @param {Finding[]} findings @param {InputError[]} errors */
export function marginMarks(findings, errors) {
  /** @type {Map<number, Mark>} */
  const marks = new Map();
  /** @param {number} line @param {Mark["kind"]} kind @param {string} text */
  const add = (line, kind, text) => {
    const known = marks.get(line);
    marks.set(
      line,
      known ? { kind: worstOf([known.kind, kind]), text: `${known.text}\n${text}` } : { kind, text },
    );
  };
  for (const { line, verdict, name, summary, assumptions } of findings) {
    const proviso = assumptions.length > 0 ? `, assuming ${assumptions.join(", ")}` : "";
    add(line, verdict, `${name}: ${verdict}, ${summary}${proviso}`);
  }
  for (const { line, message } of errors) if (line) add(line, "error", message);
  return marks;
}

/** @param {Finding[]} findings @param {InputError[]} errors */
export function tally(findings, errors) {
  const counted = findings.filter(({ folded, property }) => !folded || property === "steps");
  const counts = WORST_FIRST.toReversed().map((kind) => {
    const count = kind === "error" ? errors.length : counted.filter(({ verdict }) => verdict === kind).length;
    return count > 0 && `${count} ${kind === "error" && count > 1 ? "errors" : kind}`;
  });
  return counts.filter(Boolean).join(", ") || "nothing to check";
}
