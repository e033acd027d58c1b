// Chromium, with a tab that fails its test on any console error or outside request.

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { ROOT } from "../stack.js";

/** Every script in web/pages, so that a new page is checked too. */
export const PAGES = readdirSync(join(ROOT, "dashboards/web/pages")).map((file) => file.replace(".js", ""));

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "install chromium, or set CHROMIUM to a browser's path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** `expected` matches the console errors that the test provokes. */
export async function tab(test, browser, baseURL, { expected, ...options } = {}) {
  const page = await browser.newPage({ baseURL, viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(60_000);
  const errors = [];
  page.on(
    "console",
    (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()),
  );
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on(
    "request",
    (request) => request.url().includes(baseURL) || errors.push(`asked for ${request.url()}`),
  );
  test.after(async () => {
    await page.close();
    assert.deepEqual(
      errors.filter((error) => !expected?.test(error)),
      [],
    );
  });
  return page;
}

export async function drawn(page) {
  await page.waitForSelector("main[aria-busy=false]", { state: "attached" });
  // Charts draw once they know their width.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  assert.equal(await page.textContent("#problem"), "");
}

/** Opens a page, and stops it from redrawing under the test. */
export async function visit(page, address) {
  await page.goto(address);
  await drawn(page);
  const pause = page.getByText("Pause updates");
  if (await pause.count()) await pause.click();
}

/** Downloads a card's CSV, as rows of cells. */
export async function csv(page, id) {
  // Chromium drops a page's downloads past ten a second.
  await page.waitForTimeout(120);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.click(`#${id} button:text-is("CSV")`),
  ]);
  const text = readFileSync(await download.path(), "utf8").slice(1);
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r\n)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end !== ",") rows.push([]);
  }
  return rows.slice(1, -1).map((cells) => Object.fromEntries(rows[0].map((name, i) => [name, cells[i]])));
}
