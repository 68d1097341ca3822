// The picture of a net's run: its steps on a timeline, with the marking after each.

import { fact } from "./dom.js";
import { timelinePicture } from "./timeline.js";

/** The start comes before the steps, as index 0. @param {Replay} replay @param {number} index */
function describeFiring({ start, steps }, index) {
  const marking = new Map([
    ...start,
    ...steps.slice(0, Math.max(0, index - 1)).flatMap((step) => step.after),
  ]);
  const changes = [];
  for (const [place, tokens] of steps[index - 1]?.after ?? []) {
    const before = marking.get(place) ?? "0";
    if (before !== tokens) changes.push(`${place}: ${before} → ${tokens}`);
    marking.set(place, tokens);
  }
  const marked = [...marking].filter(([, tokens]) => tokens !== "0");
  return [
    ...(index > 0 ? [...fact("fires", steps[index - 1].rules), ...fact("changes", changes)] : []),
    ...fact(
      "marking",
      marked.map(([place, tokens]) => `${place} = ${tokens}`),
    ),
  ];
}

/** @param {Finding} finding @param {Replay} replay @param {Host} host */
export function netPicture(finding, replay, host) {
  const { steps, loop } = replay;
  const labels = ["start", ...steps.map((step) => step.label)];
  return timelinePicture({
    steps: labels.map((label, index) => ({ label, lane: "", fails: !loop && index === steps.length })),
    loopStart: labels.length - loop,
    // The markings are those of the first round only.
    goesRound: false,
    position: (index) => (index === 0 ? "at the start" : `move ${index} of ${steps.length}`),
    describe: (index) => describeFiring(replay, index),
    point: (index) => host.point(finding.file, steps[index - 1]?.lines ?? [], false),
  });
}
