// The pages that `--report` writes.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertInert,
  countOf,
  HOSTILE_RULES,
  MARKUP,
  openReport,
  page,
  saved,
  shoot,
  textOf,
} from "./harness.js";

test("markup in names and comments stays text in a report", async () => {
  const path = saved("<img src=x onerror=marked=1>.opt", HOSTILE_RULES);
  await openReport("peephole", path);
  assert.deepEqual([await textOf("h2"), await textOf(".card.refuted b")], [path, MARKUP]);
  assert.ok((await textOf(".listing")).includes(`; ${MARKUP}`));
  await assertInert();
});

for (const [command, shows] of [
  ["bounds examples/bounds/MergeSort.scala", ".cost-picture"],
  ["run examples/bounds/InsertionSort.scala --call sort(List(2,1))", ".call-picture"],
  ["peephole examples/peephole/before.ll examples/peephole/after.ll", ".side:last-child .code"],
  ["async examples/async/Crawler.scala --check all", ".loop"],
  ["net examples/net/queue.pnml --check bounded", ".loop"],
  ["prob examples/prob/Checkout.scala --entry anyOrder", ".paving-picture"],
  ["count examples/count/change.latte", ".count-picture"],
]) {
  test(`the report of quod ${command}`, async () => {
    await openReport(...command.split(" "));
    assert.ok((await countOf(shows)) > 0);
    assert.equal(await countOf(".card.error"), 0);
    await shoot(`report-${command.split(" ")[0]}`);
  });
}

test("a net's run shows its markings, and the options that made it", async () => {
  const net = saved(
    "big.spec",
    "vars a b c\nrules\na >= 1 -> a' = a - 1, c' = c + b + 1, b' = 0;\ninit a = 1, b = 9007199254740993, c = 0\ntarget a >= 2\n",
  );
  await openReport("net", net, "--target", "c >= 1");
  assert.ok((await textOf("#command")).includes("--target 'c >= 1'"));
  assert.match(await textOf(".facts"), /^marking\s+a = 1\s+b = 9007199254740993$/);
  await page.getByText("Next →").click();
  assert.match(await textOf(".facts"), /b: 9007199254740993 → 0.*marking\s+c = 9007199254740994$/s);
  assert.match(await textOf(".pointed"), /^3/);
  assert.ok(await page.getByText("Next →").isDisabled());
});

test("run and count show the figures of the command line", async () => {
  await openReport("run", "examples/bounds/InsertionSort.scala", "--call", "sort(List(2,1))");
  assert.match(await textOf(".tiles"), /^27\s+steps\s+3\s+alloc/);
  const ticks = 'import quod.lang._\nobject T { def f(): Unit = tick(BigInt("9007199254740993")) }';
  await openReport("run", saved("T.scala", ticks), "--call", "f()");
  assert.match(await textOf(".tiles"), /9007199254740993\s+ticks/);
  await openReport("count", "examples/count/change.latte");
  assert.equal(await textOf(".count-picture b"), "13333398333445333413833354500001");
  assert.equal(await textOf(".count-picture span"), "13");
});

test("a failing line in another file is named with it, and leads to it", async () => {
  const helper = saved("B.scala", "object B {\n\n  def g(ok: Boolean): Unit = assert(ok)\n}\n");
  const main = saved("A.scala", "import quod.random._\nobject A { def f(): Unit = B.g(flip(0.5)) }\n");
  await openReport("prob", main, helper, "--entry", "f");
  await page.getByRole("button", { name: "B.scala:3" }).click();
  assert.match(await textOf(".pointed"), /assert\(ok\)/);
});

test("a paving opens on inputs that matter", async () => {
  const text = "import quod.random._\nobject A { def f(a: Int, b: Int, c: Int): Unit = assert(c > 0) }";
  await openReport("prob", saved("Third.scala", text), "--entry", "f");
  assert.equal(await page.locator(".axes select").last().inputValue(), "c");
});

test("an error at the end of a file has its mark", async () => {
  await openReport("bounds", saved("Open.scala", "object A {\r\n  def f(): BigInt =\r\n\r\n"));
  assert.equal(await countOf(".margin.mark-error"), 1);
});

test("a chance that is only bracketed is shown by its ends", async () => {
  const text =
    "import quod.random._\nobject A { def f(): Unit = {\nif (flip(0.5)) assert(false)\nvar i = BigInt(0)\nwhile (i >= 0) i += 1\n} }";
  await openReport("prob", saved("Endless.scala", text), "--entry", "f", "--timeout", "1");
  assert.match(await textOf(".outcomes-picture"), /failure between 0\.5 and 1\s/);
});
