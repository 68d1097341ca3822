// The playground, as a user drives it. The tests share one page, and run in order.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  address,
  assertInert,
  choose,
  colourAt,
  complaints,
  countOf,
  enter,
  HOSTILE_RULES,
  MARKUP,
  page,
  program,
  serve,
  settled,
  shoot,
  textOf,
} from "./harness.js";

// Ace takes the focus again after a click, and ends a step of undo, in timers. A busy browser runs
// those after later keys.
const timersRun = () => page.evaluate(() => new Promise((resolve) => window.setTimeout(resolve)));
const clickEditor = () => page.click("#editor").then(timersRun);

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
  await clickEditor();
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
  await choose("#examples", "async/Seats.scala");
  assert.equal(await textOf("#status"), "1 refuted");
  await page.locator(".turn.fails").click();
  assert.match(await textOf(".facts"), /free = -1/);
  await page.locator("#editor .pointed").first().waitFor();
  await shoot("async");
  await choose("#examples", "async/Doorway.scala");
  assert.equal(await countOf(".loop"), 1);
  await page.locator(".turn").last().click();
  const last = await textOf(".position");
  await page.getByText("Next →").click();
  assert.notEqual(await textOf(".position"), last);
  assert.match(await textOf(".position"), /in the loop/);
  await shoot("lasso");
});

test("prob: the outcomes, the failing lines, and the paving of the chosen inputs", async () => {
  await choose("#examples", "prob/Checkout.scala");
  assert.match(await textOf(".outcomes-picture"), /failure 0\.5\s+success 0\.5\s+grey 0/);
  assert.match(await textOf(".failures-picture"), /^line 25/);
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
  assert.equal(await textOf(".card b"), "onThePad");
  assert.equal(await countOf(".axes select:first-child option"), 8);
  await shoot("landing");
  await choose("#entry", "insideTheFence");
  assert.equal(await textOf(".card b"), "insideTheFence");
  await choose("#examples", "prob/Router.scala");
  assert.equal(await countOf(".outcomes-picture .bar"), 2);
  await shoot("scheduler");
});

test("Rust and C get bounds and charts, and holes in their comments are filled", async () => {
  await choose("#examples", "bounds/dedup.rs");
  assert.match(await textOf(".card.proved"), /O\(v\.len\(\)\^2\)/);
  assert.ok((await countOf(".cost-picture circle.cost")) > 4);
  assert.ok(await page.isHidden("#termination"));
  await shoot("rust");
  const text = "// quod: steps <= ? * n + ?\nvoid f(unsigned n) { while (n--); }\n";
  await enter("bounds", text, "c");
  await settled();
  await page.click("#import");
  await settled();
  assert.match(await program(), /steps <= 1 \* n \+ 0/);
  await page.keyboard.press("Control+z");
  assert.equal(await program(), text);
});

test("undo takes back a change of example, by key and by button", async () => {
  const text = await program();
  for (const undo of [() => page.keyboard.press("Control+z"), () => page.click("#undo")]) {
    await page.focus("#examples");
    await choose("#examples", "peephole/wrong.opt");
    await undo();
    assert.deepEqual([await program(), await page.inputValue("#language")], [text, "c"]);
    await settled();
  }
});

test("a text under the wrong analysis gets advice, and an error leads to its line", async () => {
  await enter("rules", `${"\n".repeat(200)}pub fn f(n: u8) { for _ in 0..n {} }`);
  await settled();
  await page.click(".card.error .link");
  await page.locator("#editor .pointed").waitFor();
  assert.match(await textOf(".advice"), /looks like Rust/);
  await page.click(".advice button");
  await settled();
  assert.equal(await textOf("#status"), "1 proved");
});

test("each lap of a lasso adds to what is pending, and the arrows work after a click", async () => {
  await enter(
    "async",
    "import quod.tasks._\nobject A { def f(): Unit = { async(f()); async(f()) }; def main(): Unit = async(f()) }",
  );
  await choose("#check", "bounded");
  await page.locator(".turn").last().click();
  const pending = async () => Number(/(\d+) × f/.exec(await textOf(".facts"))[1]);
  const first = await pending();
  await page.getByText("Next →").click();
  await page.keyboard.press("ArrowRight");
  assert.equal(await pending(), first + 2);
  await choose("#check", "safety");
});

const FACTORS = "%x = zext i64 %m to i128\n%y = zext i64 %n to i128\n%p = mul %x, %y";
const HARD = `${FACTORS}\n%r = icmp eq %p, 170141183460469231731687303715884105727\n=>\n%r = false`;
const EASY_THEN_HARD = `Name: easy\n%r = add %x, 0\n=>\n%r = %x\n\nName: hard\n${HARD}\n`;

test("a verdict shows while the run goes on, and Stop frees its place", async () => {
  await enter("rules", EASY_THEN_HARD);
  for (let round = 0; round < 3; round++) {
    await page.click("#run");
    await page.locator("#results:not([inert]) .card.proved").waitFor();
    await page.locator(".ace_gutter-cell.mark-proved").waitFor();
    await page.click("#stop");
    assert.equal(await textOf("#status"), "stopped: 1 of 2 answered");
  }
});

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

const keys = async (...presses) => {
  for (const press of presses) await page.keyboard.press(press).then(timersRun);
};
const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.className);

test("each mended example is proved, whatever the last one's settings", async () => {
  const names = await page.locator("#examples-async option", { hasText: "Fixed.scala" }).allTextContents();
  assert.ok(names.length >= 6);
  for (const name of names) {
    await choose("#examples", `async/${name}`);
    assert.equal(await textOf("#status"), "1 proved", name);
    await page.selectOption("#check", "all");
  }
});

test("an example opens at its top, and undo and reload bring a text's settings back", async () => {
  await choose("#examples", "bounds/RealTimeQueue.scala");
  await page.hover(".ace_gutter-cell.mark-proved");
  await page.locator(".ace_tooltip", { hasText: "assuming shared-lazy-vals" }).waitFor();
  await clickEditor();
  await keys("Control+End");
  await page.keyboard.type("// mine");
  await timersRun();
  assert.equal(await page.inputValue("#examples"), "");
  await choose("#examples", "peephole/pairs.ll");
  assert.equal(await page.evaluate(() => ace.edit("editor").session.getScrollTop()), 0);
  await clickEditor();
  await keys("Control+z");
  await settled();
  assert.equal(await textOf("#status"), "23 proved");
  await page.reload();
  await settled();
  assert.equal(await textOf("#status"), "23 proved");
  await clickEditor();
  await keys("Control+z");
  assert.match(await program(), /\/\/ mine$/);
});

const COUNTDOWN = (factor, rest) =>
  `import quod.lang._\nobject A {\n\t/* é😀? */ def f(n: BigInt): BigInt = { require(n >= 0); if (n == 0) n else f(n - 1) }` +
  ` /* 😀\u2028 */ ensuring (_ => steps <= ${factor} * n + ${rest})\n}\n`;

test("import fills only the holes and keeps the cursor, whatever the line ends and characters", async () => {
  for (const lineEnd of ["\r\n", "\r"]) {
    await enter("bounds", "");
    await enter("bounds", `\ufeff// note\n${COUNTDOWN("?", "?")}`.replaceAll("\n", lineEnd));
    await settled();
    await page.evaluate(() => ace.edit("editor").gotoLine(4));
    await page.click("#import");
    await settled();
    assert.equal(await program(), `// note\n${COUNTDOWN(4, 2)}`);
    assert.equal(await page.evaluate(() => ace.edit("editor").getCursorPosition().row), 3);
  }
});

test("an edit during an import is kept, and its old results cannot be used", async () => {
  await enter("bounds", COUNTDOWN("?", "?"));
  await settled();
  const wasInert = await page.evaluate(() => {
    document.getElementById("import").click();
    ace.edit("editor").insert("// later\n");
    return document.getElementById("results").inert;
  });
  await settled();
  assert.ok(wasInert);
  assert.equal(await program(), `// later\n${COUNTDOWN("?", "?")}`);
});

test("a bound too large for a float is not drawn below the cost", async () => {
  await enter("bounds", COUNTDOWN(4, `BigInt("1${"0".repeat(400)}")`));
  await settled();
  assert.deepEqual([await textOf("#status"), await countOf(".cost-picture")], ["3 proved", 0]);
});

test("the keyboard finds, replaces, leaves the editor and steps through a schedule", async () => {
  await choose("#examples", "async/Seats.scala");
  const before = await program();
  await clickEditor();
  await keys("Control+l", "F1", "Control+Home", "Control+f");
  await page.keyboard.type("book");
  await keys("Enter", "Tab", "Tab");
  await page.keyboard.type("$&");
  await keys("Enter");
  assert.equal(
    await program(),
    before.replace("async(book", () => "async($&"),
  );
  await shoot("find");
  await keys("Tab", "Tab", "Enter", "Escape");
  assert.equal(await program(), before.split("book").join("$&"));
  await keys("Control+z", "Control+z");
  assert.equal(await program(), before);
  await settled();
  await keys("Escape", "Shift+Tab");
  assert.equal(await focused(), "run");
  await keys("Tab", "Escape", "Tab", "Tab", "Tab", "End");
  assert.equal(await focused(), "turn fails current");
  assert.equal(await program(), before);
});

const RANDOM = (body) =>
  `import quod.lang._\nimport quod.random._\nobject A { def f(): Unit = {\n${body}\n} }`;

test("prob: a tiny chance is not 0, a narrow axis has two ends, and a bad Unroll is refused", async () => {
  await enter("prob", RANDOM("var i = 0\nwhile (i < 1200 && flip(0.5)) i += 1\nassert(i < 1200)"));
  await settled();
  assert.match(await textOf(".outcomes-picture"), /failure nearly 0\s+success nearly 1\s+grey 0/);
  assert.ok(await page.isVisible(".outcomes-picture .bar .failure"));
  const draws = "val x = uniformInt(1000000, 1000010)\nval y = uniform(1000.25, 1000.375)";
  await enter("prob", RANDOM(`${draws}\nassert(x < 1000005 || y < 1000.3)`));
  await settled();
  assert.deepEqual(await page.locator(".ends span").allInnerTexts(), [
    "1000.25",
    "1000.375",
    "1000000",
    "1000010",
  ]);
  await page.fill("#unroll", "2.5");
  await page.click("#run");
  await settled();
  assert.match(await textOf(".card.error"), /Unroll takes a whole number/);
  await page.fill("#unroll", "");
});

test("prob and async take C, and prob takes Rust", async () => {
  await choose("#examples", "prob/frames.c");
  assert.match(await textOf("#results"), /sum_fields\(frame = \{.*size = 12\)/);
  await page.fill("#lengths", "");
  await page.press("#lengths", "Control+Enter");
  await settled();
  assert.match(await textOf(".card.error"), /“Lengths”/);
  assert.deepEqual(await page.locator("#entry option").allTextContents(), ["sum_fields", "fahrenheit"]);
  await choose("#examples", "prob/labels.rs");
  assert.match(await textOf("#results"), /= 1024\/9765625/);
  await shoot("prob-rust");
  await choose("#examples", "async/greeter.c");
  await page.locator(".turn.fails").click();
  assert.match(await textOf(".facts"), /a write is cancelled/);
  assert.match(await textOf("dd.fails"), /closed twice/);
  await shoot("async-c");
  await choose("#examples", "async/greeter_fixed.c");
  assert.equal(await textOf("#status"), "1 proved");
});

test("a long program's entries are listed, with their objects where two share a name", async () => {
  const many = Array.from({ length: 30_000 }, (_, index) => `def f${index}(): Unit = ()\n`).join("");
  await enter("prob", `object A {\n${many}}\nobject B { def f0(): Unit = assert(false) }`);
  await settled();
  assert.deepEqual([await page.inputValue("#entry"), await countOf("#entry option")], ["B.f0", 30_001]);
  assert.match(await textOf(".outcomes-picture"), /failure 1\s/);
});

test("a failing line of the library is not taken for one of the program", async () => {
  const head = (test) => `val l: List[BigInt] = if (${test}) Nil else List(1)\nassert(l.head == 1)`;
  await enter("prob", RANDOM(head("flip(0.5)")));
  await settled();
  assert.match(await textOf(".failures-picture span.place"), /^<library>:\d+$/);
  await enter("async", RANDOM(head("nondet()")).replace("def f", "def main"));
  await choose("#check", "safety");
  assert.match(await textOf("dd.fails"), /<library>:\d+$/);
});

test("a narrow, dark window has no sideways scrolling and no white panel", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.emulateMedia({ colorScheme: "dark" });
  for (const example of ["prob/Checkout.scala", "peephole/pairs.ll", "bounds/InsertionSort.scala"]) {
    await choose("#examples", example);
    const overflows = await page.$$eval("html, #results, .card", (all) =>
      all.some((one) => one.scrollWidth > one.clientWidth),
    );
    assert.ok(!overflows, example);
  }
  const grounds = await page.$$eval("header, #editor, .card", (all) =>
    all.map((one) => getComputedStyle(one).backgroundColor),
  );
  assert.deepEqual([...new Set(grounds)], ["rgb(29, 35, 44)"]);
  await shoot("narrow");
  await page.setViewportSize({ width: 1280, height: 780 });
  await page.emulateMedia({ colorScheme: "light" });
});

test("a missing solver is named, and the analyses that need none still work", async () => {
  await page.goto((await serve({ QUOD_Z3: "no-such-z3" })).address);
  await settled();
  assert.match(await textOf(".card.error"), /no-such-z3/);
  await choose("#examples", "async/Search.scala");
  assert.equal(await textOf("#status"), "1 refuted");
});

test("a killed server is named, and the verdicts so far stay", async () => {
  const doomed = await serve();
  await page.goto(doomed.address);
  await enter("rules", EASY_THEN_HARD);
  await page.locator("#results:not([inert]) .card.proved", { hasText: "easy" }).waitFor();
  doomed.server.kill("SIGKILL");
  await settled();
  assert.deepEqual([await textOf("#status"), await countOf(".card.proved")], ["cut off: 1 of 2 answered", 1]);
  assert.match(await textOf(".card.error"), /is `quod serve` still running/);
  await page.goto("about:blank");
  assert.deepEqual(
    complaints.splice(0).filter((complaint) => !complaint.includes("net::ERR_")),
    [],
  );
});
