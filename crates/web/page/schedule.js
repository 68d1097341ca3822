// The picture of a schedule: a timeline to step through, with a lane for each buffer and a lasso's loop marked.

import { button, html } from "./dom.js";

/** @param {string} label @param {string[]} items */
function turnFacts(label, items) {
  const values = items.length > 0 ? items.map((item) => html("code", "", item)) : ["nothing"];
  return [html("dt", "", label), html("dd", "", ...values)];
}

/** @param {Finding} finding @param {Turn[]} turns @param {number} index */
function describeTurn(finding, turns, index) {
  const turn = turns[index];
  /** @type {Map<string, string | undefined>} */
  const written = new Map();
  for (const { global, value } of turns.slice(0, index + 1).flatMap((earlier) => earlier.actions)) {
    if (global) written.set(global, value);
  }
  const failure = index === turns.length - 1 && typeof finding.failure === "object" && finding.failure;
  const actions = turn.actions
    .filter(({ action }) => !action.startsWith("fails"))
    .map(({ action, what }) => `${action} ${what}`);
  const pending = turn.pending.map(({ task, count }) => (count > 1 ? `${count} × ${task}` : task));
  return [
    ...turnFacts(turn.resumed ? "resumes" : "starts", [turn.task]),
    ...turnFacts("does", actions),
    ...turnFacts(
      "set so far",
      [...written].map(([name, value]) => `${name} = ${value}`),
    ),
    ...turnFacts("pending", pending),
    ...(failure
      ? [html("dt", "", "fails"), html("dd", "fails", `${failure.kind}, at line ${failure.line}`)]
      : []),
  ];
}

/** @param {Finding} finding @param {Turn[]} stem @param {Host} host */
export function schedulePicture(finding, stem, host) {
  const turns = stem.concat(finding.loop ?? []);
  const loops = turns.length > stem.length;
  const lanes = [...new Set(turns.map((turn) => turn.buffer))];
  const timeline = html("div", "timeline");
  /** @template {HTMLElement} E @param {E} element @param {string} area */
  const place = (element, area) => {
    element.style.gridArea = area;
    return timeline.appendChild(element);
  };
  for (const [lane, name] of lanes.length > 1 ? lanes.entries() : []) {
    place(html("div", "track"), `${lane + 2} / 2 / span 1 / ${turns.length + 2}`);
    place(html("span", "lane", name), `${lane + 2} / 1`);
  }
  if (loops) {
    const area = `1 / ${stem.length + 2} / ${lanes.length + 2} / ${turns.length + 2}`;
    place(html("div", "loop", html("span", "", "↻ for ever")), area);
  }
  const boxes = turns.map((turn, index) => {
    const fails = index === turns.length - 1 && finding.failure;
    const box = button(fails ? "turn fails" : "turn", turn.task, () => go(index));
    return place(box, `${lanes.indexOf(turn.buffer) + 2} / ${index + 2}`);
  });
  const [position, facts] = [html("span", "position"), html("dl", "facts")];
  const back = button("", "← Back", () => go(current - 1));
  const next = button("", "Next →", () => go(current + 1 < turns.length ? current + 1 : stem.length));
  let current = 0;

  /** @param {number} index */
  function show(index) {
    boxes[current].classList.remove("current");
    boxes[index].classList.add("current");
    current = index;
    position.textContent = `turn ${index + 1} of ${turns.length}${index >= stem.length ? ", in the loop" : ""}`;
    back.disabled = index === 0;
    next.disabled = index === turns.length - 1 && !loops;
    facts.replaceChildren(...describeTurn(finding, turns, index));
  }

  /** @param {number} index */
  function go(index) {
    show(index);
    timeline.scrollLeft = boxes[index].offsetLeft - timeline.clientWidth / 2;
    host.point(finding.file, turns[index].lines.length > 0 ? turns[index].lines : [turns[index].line], false);
  }

  show(0);
  return html("figure", "schedule-picture", timeline, html("div", "stepper", back, next, position), facts);
}
