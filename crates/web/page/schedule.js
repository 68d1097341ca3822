// The picture of a schedule: its turns on a timeline, with a lane for each buffer.

import { fact, html } from "./dom.js";
import { timelinePicture } from "./timeline.js";

/** @param {Finding} finding @param {Turn[]} turns @param {number} index */
function describeTurn(finding, turns, index) {
  const turn = turns[index];
  /** @type {Map<string, string | undefined>} */
  const written = new Map();
  for (const { global, value } of turns.slice(0, index + 1).flatMap((earlier) => earlier.actions)) {
    if (global) written.set(global, value);
  }
  // The reason names the failing line's file, where `failure` does not.
  const failure = index === turns.length - 1 && finding.failure && finding.reason;
  const actions = turn.actions
    .filter(({ action }) => !action.startsWith("fails"))
    .map(({ action, what }) => `${action} ${what}`);
  const pending = turn.pending.map(({ task, count }) => (count > 1 ? `${count} × ${task}` : task));
  return [
    ...fact(turn.resumed ? "resumes" : "starts", [turn.task]),
    ...fact("does", actions),
    ...fact(
      "set so far",
      [...written].map(([name, value]) => `${name} = ${value}`),
    ),
    ...fact("pending", pending),
    ...(failure ? [html("dt", "", "fails"), html("dd", "fails", failure)] : []),
  ];
}

/** @param {Finding} finding @param {Turn[]} stem @param {Host} host */
export function schedulePicture(finding, stem, host) {
  const turns = stem.concat(finding.loop ?? []);
  const fails = (/** @type {number} */ index) => index === turns.length - 1 && Boolean(finding.failure);
  return timelinePicture({
    steps: turns.map((turn, index) => ({ label: turn.task, lane: turn.buffer, fails: fails(index) })),
    loopStart: stem.length,
    goesRound: turns.length > stem.length,
    position: (index) => `turn ${index + 1} of ${turns.length}`,
    describe: (index) => describeTurn(finding, turns, index),
    point: (index) => host.point(finding.file, turns[index].lines, false),
  });
}
