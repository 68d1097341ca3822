// The picture of a bound: measured cost against it, over the size of the input.

import { figure, html, legend, svg } from "./dom.js";

/** Round numbers from 0 to at least `most`. @param {number} most */
function ticksUpTo(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / 4)));
  const step = power * ([1, 2, 5].find((factor) => 4 * factor * power >= most) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, index) => index * step);
}

/** @param {CostPoint[]} points @param {string} resource */
export function costPicture(points, resource, axis = "size of the input") {
  // A bound too large for a float arrives as null, which would be drawn as 0.
  const series = points.filter((point) => Number.isFinite(point.bound));
  if (series.length === 0) return undefined;
  const [left, right, top, bottom] = [56, 540, 10, 150];
  const sizes = ticksUpTo(Math.max(...series.map((point) => point.size)));
  const costs = ticksUpTo(Math.max(...series.map((point) => Math.max(point.bound, point.cost))));
  const x = (/** @type {number} */ size) => left + ((right - left) * size) / Math.max(...sizes);
  const y = (/** @type {number} */ cost) => bottom - ((bottom - top) * cost) / Math.max(...costs);
  const tip = (/** @type {CostPoint} */ { size, cost, bound }) =>
    svg("title", {}, `size ${size}: measured ${cost}, bound ${bound}`);
  const chart = svg(
    "svg",
    {
      viewBox: "0 0 560 186",
      role: "img",
      "aria-label": `measured ${resource} and the bound, by ${axis}`,
    },
    ...costs.flatMap((cost) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(cost), y2: y(cost) }),
      svg("text", { x: left - 8, y: y(cost) + 4, "text-anchor": "end" }, figure(cost)),
    ]),
    ...sizes.map((size) =>
      svg("text", { x: x(size), y: bottom + 16, "text-anchor": "middle" }, figure(size)),
    ),
    svg("text", { x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, axis),
    svg("polyline", { class: "bound", points: series.map((at) => `${x(at.size)},${y(at.bound)}`).join(" ") }),
    ...series.map((at) => svg("circle", { class: "bound", cx: x(at.size), cy: y(at.bound), r: 1.5 })),
    ...series.map((at) => svg("circle", { class: "cost", cx: x(at.size), cy: y(at.cost), r: 3.5 }, tip(at))),
  );
  const key = legend([
    ["bound", "proved bound"],
    ["cost", `measured ${resource}`],
  ]);
  return html("figure", "cost-picture", key, chart);
}
