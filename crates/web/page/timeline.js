// A run to step through, with a row for each lane and its loop marked.

import { button, html } from "./dom.js";

/** @param {Timeline} run */
export function timelinePicture({ steps, loopStart, goesRound, position, describe, point }) {
  const lanes = [...new Set(steps.map((step) => step.lane))];
  const last = steps.length - 1;
  const timeline = html("div", "timeline");
  /** @template {HTMLElement} E @param {E} element @param {string} area */
  const place = (element, area) => {
    element.style.gridArea = area;
    return timeline.appendChild(element);
  };
  for (const [lane, name] of lanes.length > 1 ? lanes.entries() : []) {
    place(html("div", "track"), `${lane + 2} / 2 / span 1 / ${last + 3}`);
    place(html("span", "lane", name), `${lane + 2} / 1`);
  }
  if (loopStart <= last) {
    const area = `1 / ${loopStart + 2} / ${lanes.length + 2} / ${last + 3}`;
    place(html("div", "loop", html("span", "", "↻ for ever")), area);
  }
  const boxes = steps.map(({ label, lane, fails }, index) => {
    const box = button(fails ? "turn fails" : "turn", label, () => go(index));
    // Tab stops at the current box only, and the arrows move from it.
    box.tabIndex = -1;
    return place(box, `${lanes.indexOf(lane) + 2} / ${index + 2}`);
  });
  const [where, facts] = [html("span", "position"), html("dl", "facts")];
  let current = 0;
  const following = () => (current === last && goesRound ? loopStart : current + 1);
  const back = button("", "← Back", () => go(current - 1));
  const next = button("", "Next →", () => go(following()));
  timeline.addEventListener("keydown", (event) => {
    const index = { ArrowLeft: current - 1, ArrowRight: following(), Home: 0, End: last }[event.key];
    if (index === undefined || !boxes[index]) return;
    event.preventDefault();
    boxes[index].focus();
    go(index);
  });

  /** @param {number} index */
  function show(index) {
    boxes[current].classList.remove("current");
    boxes[current].tabIndex = -1;
    boxes[index].classList.add("current");
    boxes[index].tabIndex = 0;
    current = index;
    where.textContent = `${position(index)}${index >= loopStart ? ", in the loop" : ""}`;
    back.disabled = index === 0;
    next.disabled = following() > last;
    facts.replaceChildren(...describe(index));
  }

  /** @param {number} index */
  function go(index) {
    show(index);
    timeline.scrollLeft = boxes[index].offsetLeft - timeline.clientWidth / 2;
    point(index);
  }

  show(0);
  return html("figure", "timeline-picture", timeline, html("div", "stepper", back, next, where), facts);
}
