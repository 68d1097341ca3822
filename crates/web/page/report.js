// The report: for each file, its listing with the verdicts in the margin, beside its results.

import { byId, html } from "./dom.js";
import { marginMarks, resultCards, tally } from "./results.js";

/** @type {{arguments: string[], findings: Finding[], errors: InputError[], files: {name: string, text: string}[]}} */
const report = JSON.parse(byId("data", HTMLScriptElement).text);
const fileLines = new Map(report.files.map(({ name, text }) => [name, text.split(/\r?\n/)]));
/** @type {Map<string, HTMLElement>} */
const listings = new Map();

/** @type {Host} */
const reportHost = {
  lines: (file) => fileLines.get(file) ?? [],
  point(file, lines, reveal) {
    for (const row of document.querySelectorAll(".pointed")) row.classList.remove("pointed");
    const listing = listings.get(file);
    const rows = lines.map((line) => listing?.children[line - 1]).filter((row) => row instanceof HTMLElement);
    for (const row of rows) row.classList.add("pointed");
    if (listing && rows[0]) listing.scrollTop = rows[0].offsetTop - listing.clientHeight / 3;
    if (reveal) rows[0]?.scrollIntoView({ block: "nearest" });
  },
};

/** @param {string} file @param {Map<number, Mark>} marks */
function listingOf(file, marks) {
  const listing = html("div", "listing");
  for (const [index, text] of reportHost.lines(file).entries()) {
    const mark = marks.get(index + 1);
    const margin = html("span", mark ? `margin mark-${mark.kind}` : "margin", String(index + 1));
    if (mark) margin.title = mark.text;
    listing.append(html("div", "", margin, html("span", "", text)));
  }
  listings.set(file, listing);
  return listing;
}

byId("tally", HTMLElement).textContent = tally(report.findings, report.errors);
const quoted = (/** @type {string} */ word) =>
  /^[\w./,=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
byId("command", HTMLElement).textContent = ["quod", ...report.arguments.map(quoted)].join(" ");
const citedFiles = [...report.errors, ...report.findings].map((item) => item.file);
for (const file of new Set([...citedFiles, ...fileLines.keys()])) {
  const findings = report.findings.filter((finding) => finding.file === file);
  const errors = report.errors.filter((error) => error.file === file);
  const listing = file && fileLines.has(file) && listingOf(file, marginMarks(findings, errors));
  const cards = resultCards(findings, errors, reportHost);
  document.body.append(html("section", "file", file && html("h2", "", file), listing, cards));
}
