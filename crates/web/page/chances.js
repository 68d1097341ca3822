// The pictures of a probability: how runs end, the lines that fail, and the paving of two inputs.

import { figure, html, legend, lineLink } from "./dom.js";

const PAVING_COLOURS = {
  success: [134, 203, 160],
  either: [245, 214, 96],
  failure: [207, 52, 52],
  grey: [176, 181, 190],
};
/** Smaller chances lose their digits as floats. */
const LEAST_SHOWN = 1e-300;

/** A chance too small for a float still gets a sliver. @param {string} kind @param {Partial<Chance>} chance */
function barPart(kind, { estimate = 0, exact = "0" }, whole = 1) {
  const part = html("i", kind);
  part.style.width = `${(100 * estimate) / whole}%`;
  part.hidden = estimate === 0 && exact === "0";
  return part;
}

/** Says 0 or 1 only of what is exactly so, and gives a wide interval by its ends. @param {Partial<Chance>} chance */
function chanceText({ estimate = 0, low = 0, high = 1, exact }) {
  if (exact === "0" || exact === "1") return exact;
  if ((exact === undefined ? high : estimate) < LEAST_SHOWN) return "nearly 0";
  const isWide = exact === undefined && high - low > estimate / 10;
  if (isWide) return `between ${figure(low)} and ${figure(high)}`;
  if (figure(estimate) === "1") return "nearly 1";
  return `${exact === undefined ? "about " : ""}${figure(estimate)}`;
}

/** One bar for success, failure and grey, or with a scheduler one for each extreme. @param {Finding[]} findings */
export function outcomesPicture(findings) {
  const bar = (/** @type {Finding[]} */ parts) => [
    html("div", "bar", ...parts.map((part) => barPart(part.property.split("-")[0], part))),
    legend(
      parts.map((part) => [
        part.property.split("-")[0],
        `${part.property} ${chanceText(part.within_bound ?? part)}`,
      ]),
    ),
  ];
  const isScheduled = findings.some((finding) => finding.property === "failure-max");
  return html(
    "figure",
    "outcomes-picture",
    ...(isScheduled ? findings.flatMap((one) => bar([one])) : bar(findings)),
  );
}

/** @param {NonNullable<Finding["failures"]>} failures The likeliest first.
 * @param {string} home @param {Host} host */
export function failuresPicture(failures, home, host) {
  const most = Math.max(Number.MIN_VALUE, failures[0].estimate);
  const rows = failures.flatMap((failure) => [
    lineLink(failure, home, host),
    html("span", "", failure.low === 0 && !failure.example && "perhaps ", failure.cause),
    html("div", "bar", barPart("failure", failure, most)),
    html("span", "", chanceText(failure)),
    // A call with no arguments says nothing without its draws, which are in the details.
    failure.example?.call.endsWith("()") === false && html("code", "example", failure.example.call),
  ]);
  return html("figure", "failures-picture", ...rows);
}

/** @param {number[]} from @param {number[]} to @param {number} share */
function blend(from, to, share) {
  return from.map((channel, at) => channel + share * (to[at] - channel));
}

/** Any failure or grey at all leaves green, or a rare one would not show.
 * @param {number} failure @param {number} grey */
function cellColour(failure, grey) {
  const colours = PAVING_COLOURS;
  const fails = grey < 1 ? Math.min(1, failure / (1 - grey)) : 0;
  const decided = failure > 0 ? blend(colours.either, colours.failure, fails) : colours.success;
  return blend(decided, colours.grey, failure === 0 && grey > 0 ? Math.max(grey, 0.4) : grey);
}

/** @param {HTMLCanvasElement} canvas @param {Paving} paving @param {number} across @param {number} up */
function drawPlane(canvas, { inputs, planes, levels }, across, up) {
  const plane = planes.find(({ x, y }) => x === Math.min(across, up) && y === Math.max(across, up));
  [canvas.width, canvas.height] = [inputs[across].cells, inputs[up].cells];
  const image = new ImageData(canvas.width, canvas.height);
  for (let row = 0; plane && row < canvas.height; row++) {
    for (let column = 0; column < canvas.width; column++) {
      const cell = across < up ? row * canvas.width + column : column * canvas.height + row;
      const [failure, grey] = [plane.failure, plane.grey].map(
        (map) => Number.parseInt(map[cell], 36) / levels,
      );
      if (Number.isNaN(failure)) continue;
      image.data.set(
        [...cellColour(failure, grey), 255],
        4 * ((canvas.height - 1 - row) * canvas.width + column),
      );
    }
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** With enough digits to tell them apart. @param {{low: number, high: number}} range */
function axisEnds({ low, high }) {
  const shared = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / Math.abs(high - low));
  const digits = Math.min(17, 4 + Math.max(0, Math.floor(shared)));
  return [low, high].map((end) =>
    html("span", "", Number.isSafeInteger(end) ? String(end) : figure(end, digits)),
  );
}

/** @param {Paving} paving */
export function pavingPicture(paving) {
  const canvas = html("canvas", "");
  canvas.role = "img";
  canvas.ariaLabel = "where runs fail, by the two chosen inputs";
  const ends = [html("div", "ends across"), html("div", "ends up")];
  // The first pair may have no say in failure, and be one flat colour.
  const variety = (/** @type {{failure: string}} */ { failure }) => new Set(failure.replaceAll(" ", "")).size;
  const first = paving.planes.find((plane) => variety(plane) > 1) ?? paving.planes[0];
  let chosen = [first.x, first.y];
  const menus = chosen.map((_, axis) => {
    const menu = html("select", "", ...paving.inputs.map((input) => new Option(input.name)));
    menu.addEventListener("change", () => {
      chosen =
        menu.selectedIndex === chosen[1 - axis] ? chosen.toReversed() : chosen.with(axis, menu.selectedIndex);
      draw();
    });
    return menu;
  });

  function draw() {
    for (const [axis, index] of chosen.entries()) {
      menus[axis].selectedIndex = index;
      ends[axis].replaceChildren(...axisEnds(paving.inputs[index]));
    }
    drawPlane(canvas, paving, chosen[0], chosen[1]);
  }

  draw();
  const key = legend([
    ["success", "succeeds"],
    ["either", "may fail"],
    ["failure", "fails"],
    ["grey", "undecided"],
  ]);
  const note = html(
    "p",
    "note",
    "From yellow to red, the other inputs make failure more likely. No run lies in a blank area. ",
    "Each cell shows the values at its middle, so a thinner region may not show.",
  );
  const controls = html(
    "div",
    "axes",
    html("label", "", "across", menus[0]),
    html("label", "", "up", menus[1]),
    key,
    note,
  );
  return html("figure", "paving-picture", html("div", "plane", ends[1], canvas, ends[0]), controls);
}
