// One headless Chromium and one playground for the tests. `cargo xtask test` runs them, with the binary in QUOD and
// the browser in QUOD_CHROMIUM. If QUOD_SCREENSHOTS names a folder, each scene is saved there.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { QUOD, QUOD_CHROMIUM, QUOD_SCREENSHOTS } = process.env;
const CHECKOUT = fileURLToPath(new URL("../../..", import.meta.url));
export const MARKUP = `</script><script>marked=1</script><img src=x onerror='marked=1'>"&amp;`;

export async function serve(env = {}) {
  const options = { stdio: ["ignore", "pipe", "inherit"], env: { ...process.env, ...env } };
  const server = spawn(QUOD, ["serve", "--port", "0"], options);
  process.on("exit", () => server.kill());
  server.unref();
  const address = /http:\S+/.exec(await once(server.stdout, "data"))[0];
  server.stdout.destroy();
  return { server, address };
}

export const { address } = await serve();
const folder = mkdtempSync(join(tmpdir(), "quod-"));
const browser = await chromium.launch({ executablePath: QUOD_CHROMIUM });
export const page = await browser.newPage({ viewport: { width: 1280, height: 780 } });
page.setDefaultTimeout(60_000);

export const complaints = [];
page.on("pageerror", (error) => complaints.push(error.stack));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
await page.route(
  (url) => url.protocol !== "file:" && url.hostname !== "127.0.0.1",
  (route) => {
    complaints.push(`asked for ${route.request().url()}`);
    return route.abort();
  },
);
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const textOf = (selector) => page.locator(selector).first().innerText();
export const countOf = (selector) => page.locator(selector).count();
export const program = () => page.evaluate(() => ace.edit("editor").getValue());
export const settled = () => page.locator("#status", { hasText: /^(?!running|edited)\S/ }).waitFor();
export const shoot = (name) =>
  QUOD_SCREENSHOTS && page.screenshot({ path: join(QUOD_SCREENSHOTS, `${name}.png`) });

export async function choose(menu, option) {
  await page.selectOption(menu, option);
  await settled();
}

export async function enter(analysis, text, language = "scala") {
  await page.selectOption("#analysis", analysis);
  if ((await page.inputValue("#language")) !== language && (await page.isVisible("#language"))) {
    await page.selectOption("#language", language);
  }
  await page.evaluate((text) => ace.edit("editor").setValue(text, -1), text);
}

export async function openReport(...args) {
  const path = join(folder, "report.html");
  rmSync(path, { force: true });
  spawnSync(QUOD, [...args, "--report", path], { cwd: CHECKOUT });
  await page.goto(pathToFileURL(path).href);
}

export async function assertInert() {
  assert.equal(await page.evaluate(() => globalThis.marked), undefined);
  assert.equal(await countOf("img"), 0);
}

export function saved(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

export const colourAt = (x, y) =>
  page
    .locator("canvas")
    .evaluate((canvas, at) => [...canvas.getContext("2d").getImageData(...at, 1, 1).data], [x, y]);

export const HOSTILE_RULES = `; ${MARKUP}\nName: ${MARKUP}\n%r = add %x, 1 ; ${MARKUP}\n=>\n%r = %x\n\nName: bad\n${MARKUP}\n`;
