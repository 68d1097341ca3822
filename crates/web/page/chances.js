// The pictures of a probability: how runs end, the lines that fail, and the paving of two inputs.

import { button, figure, html, legend } from "./dom.js";

const PAVING_COLOURS = {
  success: [134, 203, 160],
  either: [245, 214, 96],
  failure: [207, 52, 52],
  grey: [176, 181, 190],
};

/** @param {string} kind @param {number} share */
function barPart(kind, share) {
  const part = html("i", kind);
  part.style.width = `${100 * share}%`;
  part.hidden = share === 0;
  return part;
}

/** @param {Partial<Chance>} chance */
function chanceText({ estimate = 0, exact }) {
  if (figure(estimate) === "1" && exact !== "1") return "nearly 1";
  return `${exact === undefined ? "about " : ""}${figure(estimate)}`;
}

/** One bar for success, failure and grey, or with a scheduler one for each extreme. @param {Finding[]} findings */
export function outcomesPicture(findings) {
  const bar = (/** @type {Finding[]} */ parts) => [
    html("div", "bar", ...parts.map((part) => barPart(part.property.split("-")[0], part.estimate ?? 0))),
    legend(parts.map((part) => [part.property.split("-")[0], `${part.property} ${chanceText(part)}`])),
  ];
  const isScheduled = findings.some((finding) => finding.property === "failure-max");
  return html(
    "figure",
    "outcomes-picture",
    ...(isScheduled ? findings.flatMap((one) => bar([one])) : bar(findings)),
  );
}

/** @param {NonNullable<Finding["failures"]>} failures The likeliest first. @param {Host} host */
export function failuresPicture(failures, host) {
  const most = Math.max(Number.MIN_VALUE, failures[0].estimate);
  const rows = failures.flatMap((failure) => [
    button("link", `line ${failure.line}`, () => host.point(failure.file, [failure.line], true)),
    html("span", "", failure.cause),
    html("div", "bar", barPart("failure", failure.estimate / most)),
    html("span", "", chanceText(failure)),
  ]);
  return html("figure", "failures-picture", ...rows);
}

/** @param {number[]} from @param {number[]} to @param {number} share */
function blend(from, to, share) {
  return from.map((channel, at) => channel + share * (to[at] - channel));
}

/** Any failure at all leaves green, or a rare one would not show. @param {number} failure @param {number} grey */
function cellColour(failure, grey) {
  const colours = PAVING_COLOURS;
  const fails = grey < 1 ? Math.min(1, failure / (1 - grey)) : 0;
  const decided = failure > 0 ? blend(colours.either, colours.failure, fails) : colours.success;
  return blend(decided, colours.grey, grey);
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

/** @param {Paving} paving */
export function pavingPicture(paving) {
  const canvas = html("canvas", "");
  const ends = [html("div", "ends across"), html("div", "ends up")];
  let chosen = [paving.planes[0].x, paving.planes[0].y];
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
      const { low, high } = paving.inputs[index];
      menus[axis].selectedIndex = index;
      ends[axis].replaceChildren(html("span", "", figure(low)), html("span", "", figure(high)));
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
    "From yellow to red, the other inputs make failure more likely. No run lies in a blank area.",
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
