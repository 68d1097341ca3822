// The picture of a schedule: its turns on a timeline, with a lane for each buffer.

import { fact, html } from "./dom.js";
import { timelinePicture } from "./timeline.js";

/** What is pending after a turn, when each earlier lap of the loop has added what the first did.
 * @param {Turn[]} turns @param {number} loopStart @param {number} index @param {number} laps */
function pendingAfter(turns, loopStart, index, laps) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  const add = (/** @type {Turn | undefined} */ turn, /** @type {number} */ times) => {
    for (const { task, count } of turn?.pending ?? [])
      counts.set(task, (counts.get(task) ?? 0) + count * times);
  };
  add(turns[index], 1);
  add(turns.at(-1), laps);
  add(turns[loopStart - 1], -laps);
  return [...counts]
    .filter(([, count]) => count > 0)
    .map(([task, count]) => (count > 1 ? `${count} × ${task}` : task));
}

/** @param {Finding} finding @param {Turn[]} turns @param {number} index @param {string[]} pending */
function describeTurn(finding, turns, index, pending) {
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
  return [
    ...fact(turn.resumed ? "resumes" : "starts", [turn.task]),
    ...(turn.cause ? fact("because", [turn.cause]) : []),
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
    describe: (index, laps) =>
      describeTurn(finding, turns, index, pendingAfter(turns, stem.length, index, laps)),
    point: (index) => host.point(finding.file, turns[index].lines, false),
  });
}
