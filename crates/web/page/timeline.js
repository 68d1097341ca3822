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
  let [current, laps] = [0, 0];
  const following = () => (current === last && goesRound ? loopStart : current + 1);
  const forwards = () => go(following(), laps + Number(following() <= current));
  const backwards = () => (laps > 0 && current === loopStart ? go(last, laps - 1) : go(current - 1, laps));
  const [back, next] = [button("", "← Back", backwards), button("", "Next →", forwards)];
  const picture = html(
    "figure",
    "timeline-picture",
    timeline,
    html("div", "stepper", back, next, where),
    facts,
  );
  picture.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: backwards, ArrowRight: forwards, Home: () => go(0), End: () => go(last) }[
      event.key
    ];
    if (!move) return;
    event.preventDefault();
    move();
    boxes[current].focus();
  });

  /** @param {number} index */
  function show(index) {
    boxes[current].classList.remove("current");
    boxes[current].tabIndex = -1;
    boxes[index].classList.add("current");
    boxes[index].tabIndex = 0;
    current = index;
    where.textContent = `${position(index)}${index >= loopStart ? `, in the loop${laps > 0 ? `, lap ${laps + 1}` : ""}` : ""}`;
    const focused = document.activeElement;
    back.disabled = index === 0 && laps === 0;
    next.disabled = following() > last;
    // A button that is switched off would take the arrow keys with it.
    if ([back, next].some((one) => one === focused && one.disabled)) boxes[index].focus();
    facts.replaceChildren(...describe(index, laps));
  }

  /** @param {number} index */
  function go(index, lap = 0) {
    if (!boxes[index]) return;
    laps = lap;
    show(index);
    timeline.scrollLeft = boxes[index].offsetLeft - timeline.clientWidth / 2;
    point(index);
  }

  show(0);
  return picture;
}
