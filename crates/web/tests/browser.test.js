// Drives the playground and the reports in headless Chromium. `cargo xtask test` runs it, with the binary in QUOD
// and the browser in QUOD_CHROMIUM. If QUOD_SCREENSHOTS names a folder, each scene is saved there.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { QUOD, QUOD_CHROMIUM, QUOD_SCREENSHOTS } = process.env;
const CHECKOUT = fileURLToPath(new URL("../../..", import.meta.url));
const MARKUP = `</script><script>marked=1</script><img src=x onerror='marked=1'>"&amp;`;

const server = spawn(QUOD, ["serve", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => server.kill());
const address = /http:\S+/.exec(await once(server.stdout, "data"))[0];
const folder = mkdtempSync(join(tmpdir(), "quod-"));
const browser = await chromium.launch({ executablePath: QUOD_CHROMIUM });
const page = await browser.newPage({ viewport: { width: 1280, height: 780 } });
page.setDefaultTimeout(60_000);

const complaints = [];
page.on("pageerror", (error) => complaints.push(error.stack));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
await page.route(
  (url) => url.protocol !== "file:" && !url.href.startsWith(address),
  (route) => {
    complaints.push(`asked for ${route.request().url()}`);
    return route.abort();
  },
);
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(async () => {
  await browser.close();
  server.kill();
  rmSync(folder, { recursive: true });
});

const textOf = (selector) => page.locator(selector).first().innerText();
const countOf = (selector) => page.locator(selector).count();
const program = () => page.evaluate(() => ace.edit("editor").getValue());
const settled = () => page.locator("#status", { hasText: /^(?!running|edited)\S/ }).waitFor();
const shoot = (name) => QUOD_SCREENSHOTS && page.screenshot({ path: join(QUOD_SCREENSHOTS, `${name}.png`) });

async function choose(menu, option) {
  await page.selectOption(menu, option);
  await settled();
}

async function enter(analysis, text) {
  await page.selectOption("#analysis", analysis);
  await page.evaluate((text) => ace.edit("editor").setValue(text, -1), text);
}

async function openReport(...args) {
  const path = join(folder, "report.html");
  rmSync(path, { force: true });
  spawnSync(QUOD, [...args, "--report", path], { cwd: CHECKOUT });
  await page.goto(pathToFileURL(path).href);
}

async function assertInert() {
  assert.equal(await page.evaluate(() => globalThis.marked), undefined);
  assert.equal(await countOf("img"), 0);
}

test("bounds: a chart and verdicts in the margin, then the constants are imported", async () => {
  await page.goto(address);
  await settled();
  await page.locator(".ace_gutter-cell.mark-proved").nth(1).waitFor();
  assert.ok((await countOf(".cost-picture circle.cost")) > 6);
  await shoot("bounds");
  await page.click("#import");
  await settled();
  assert.match(await program(), /steps <= \d+ \* sorted\.size \+ \d+/);
  assert.equal(await textOf("#status"), "6 proved");
  assert.ok(await page.isDisabled("#import"));
});

test("an edit clears the verdicts, an error is marked, and a reload keeps the text", async () => {
  await page.click("#editor");
  await page.keyboard.press("Control+End");
  await page.keyboard.type("})");
  await page.locator(".ace_gutter-cell.mark-error").waitFor();
  assert.equal(await countOf(".mark-proved"), 0);
  assert.match(await textOf(".card.error"), /playground\.scala:\d+/);
  await shoot("error");
  await page.reload();
  await settled();
  assert.match(await program(), /}\)$/);
  await page.selectOption("#examples", "bounds/RealTimeQueue.scala");
  assert.ok((await page.isChecked("#termination")) && (await page.isChecked("#shared")));
});

test("peephole: each side has its code and its values", async () => {
  await choose("#examples", "peephole/wrong.opt");
  assert.equal(await textOf("#status"), "3 refuted");
  const [, source, target] = await page.locator(".rewrite-picture").first().locator(".side").allInnerTexts();
  assert.match(source, /%r = sdiv %x, 2\n.*%r = 0x/);
  assert.match(target, /%r = ashr %x, 1\n.*%r = 0x/);
  await shoot("peephole");
  await choose("#examples", "peephole/pairs.ll");
  assert.match(
    await textOf(".card.refuted .side:last-child"),
    /@tgt_zero.*\n\s*ret float %x\nfloat ret = .*\n}/,
  );
  await shoot("llvm");
});

test("async: stepping points at lines, and goes round a lasso's loop", async () => {
  await page.selectOption("#examples", "async/Seats.scala");
  await choose("#check", "safety");
  await page.locator(".turn.fails").click();
  assert.match(await textOf(".facts"), /free = -1/);
  await page.locator("#editor .pointed").first().waitFor();
  await shoot("async");
  await page.selectOption("#examples", "async/Doorway.scala");
  await choose("#check", "fair-termination");
  assert.equal(await countOf(".loop"), 1);
  await page.locator(".turn").last().click();
  const last = await textOf(".position");
  await page.getByText("Next").click();
  assert.notEqual(await textOf(".position"), last);
  assert.match(await textOf(".position"), /in the loop/);
  await shoot("lasso");
});

test("prob: the outcomes, the failing lines, and the paving of the chosen inputs", async () => {
  await choose("#examples", "prob/Checkout.scala");
  assert.match(await textOf(".outcomes-picture"), /failure 0\.5\s+success 0\.5\s+grey 0/);
  assert.match(await textOf(".failures-picture"), /^line 25/);
  const colourAt = (x, y) =>
    page
      .locator("canvas")
      .evaluate((canvas, at) => [...canvas.getContext("2d").getImageData(...at, 1, 1).data], [x, y]);
  const [red, green, blank] = [
    [207, 52, 52, 255],
    [134, 203, 160, 255],
    [0, 0, 0, 0],
  ];
  assert.deepEqual(
    [await colourAt(64, 5), await colourAt(5, 64), await colourAt(120, 64)],
    [red, green, blank],
  );
  await shoot("prob");
  await page.locator(".axes select").first().selectOption("high");
  assert.deepEqual([await colourAt(5, 64), await colourAt(120, 64)], [blank, red]);
  await choose("#examples", "prob/Landing.scala");
  await choose("#entry", "onThePad");
  assert.equal(await countOf(".axes select:first-child option"), 8);
  await shoot("landing");
  await choose("#examples", "prob/Router.scala");
  assert.equal(await countOf(".outcomes-picture .bar"), 2);
  await shoot("scheduler");
});

test("a verdict shows while the run goes on, and Stop frees its place", async () => {
  const factors = "%x = zext i64 %m to i128\n%y = zext i64 %n to i128\n%p = mul %x, %y";
  const hard = `${factors}\n%r = icmp eq %p, 170141183460469231731687303715884105727\n=>\n%r = false`;
  await enter("rules", `Name: easy\n%r = add %x, 0\n=>\n%r = %x\n\nName: hard\n${hard}\n`);
  for (let round = 0; round < 3; round++) {
    await page.click("#run");
    await page.locator("#results:not(.stale) .card.proved").waitFor();
    await page.locator(".ace_gutter-cell.mark-proved").waitFor();
    await page.click("#stop");
    assert.equal(await textOf("#status"), "stopped");
  }
});

const HOSTILE_RULES = `; ${MARKUP}\nName: ${MARKUP}\n%r = add %x, 1 ; ${MARKUP}\n=>\n%r = %x\n\nName: bad\n${MARKUP}\n`;
const HOSTILE_TASKS = `import quod.tasks._\n// ${MARKUP}\nobject A {
  def \`${MARKUP}\`(): Unit = assert(false)\n  def main(): Unit = async(\`${MARKUP}\`())\n}\n`;

test("markup in names and comments stays text in the playground", async () => {
  await enter("rules", HOSTILE_RULES);
  await settled();
  assert.equal(await textOf(".card.refuted b"), MARKUP);
  assert.ok((await textOf(".side .code")).includes(MARKUP));
  assert.ok((await textOf(".card.error")).includes(MARKUP));
  await page.hover(".ace_gutter-cell.mark-refuted");
  await page.locator(".ace_tooltip", { hasText: MARKUP }).waitFor();
  await assertInert();
  await enter("async", HOSTILE_TASKS);
  await choose("#check", "safety");
  assert.ok((await textOf(".turn.fails")).includes(MARKUP));
  await assertInert();
});

test("markup in names and comments stays text in a report", async () => {
  const path = join(folder, "<img src=x onerror=marked=1>.opt");
  writeFileSync(path, HOSTILE_RULES);
  await openReport("peephole", path);
  assert.deepEqual([await textOf("h2"), await textOf(".card.refuted b")], [path, MARKUP]);
  assert.ok((await textOf(".listing")).includes(`; ${MARKUP}`));
  await assertInert();
});

for (const [command, shows] of [
  ["bounds examples/bounds/MergeSort.scala", ".cost-picture"],
  ["run examples/bounds/InsertionSort.scala --call sort(List(2,1))", ".card.measured"],
  ["peephole examples/peephole/before.ll examples/peephole/after.ll", ".side:last-child .code"],
  ["async examples/async/Crawler.scala --check all", ".loop"],
  ["net examples/net/cache.spec", ".card"],
  ["prob examples/prob/Checkout.scala --entry anyOrder", ".paving-picture"],
  ["count examples/count/change.latte", ".card.measured"],
]) {
  test(`the report of quod ${command}`, async () => {
    await openReport(...command.split(" "));
    assert.ok((await countOf(shows)) > 0);
    assert.equal(await countOf(".card.error"), 0);
    await shoot(`report-${command.split(" ")[0]}`);
  });
}
