import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Stack } from "../stack.js";
import { csv, drawn, launch, tab, visit } from "./browser.js";

const stack = new Stack();
let browser, address;

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
});
after(() => Promise.all([browser?.close(), stack.close()]));

/** How far east each of the three views draws a player. */
const east = (page, seat) =>
  page.locator(`.drawn.seat-${seat}`).evaluateAll((all) => all.map(({ dataset }) => Number(dataset.east)));

async function start(page, query) {
  await visit(page, `/lab?view=play&${query}`);
  await page.getByRole("button", { name: "Start" }).click();
  await page.waitForSelector(".seat:focus .drawn");
}

test("a stored result shows the figures that the command printed, and its label as text", async (t) => {
  const label = `=<b class="made">x</b>`;
  const flags = [
    "--up",
    "30",
    "--down",
    "20",
    "--policy",
    "ewma",
    "--label",
    label,
    "--store",
    "--format",
    "json",
  ];
  const [printed] = JSON.parse(stack.run("lab", "hit-marker", ...flags));
  const page = await tab(t, browser, address);
  await visit(page, "/lab");
  const [row] = await csv(page, "lab-results");
  const [{ mean, count }] = printed.measures;
  assert.deepEqual([row.label, row.link, Number(row.mean)], [`'${label}`, "30/20 ms", mean]);
  assert.ok(Math.abs(parseFloat(await page.textContent("#tile-mean .figure")) - mean) <= 0.5);
  const bins = await csv(page, "lab-histogram");
  assert.equal(
    bins.reduce((sum, bin) => sum + Number(bin.count), 0),
    count,
  );
  assert.ok((await page.textContent("main")).includes(label));
  assert.equal(await page.locator(".made").count(), 0);
  await page.getByText("Watch this test").click();
  await page.waitForSelector("#lab-moments");
  assert.equal(await page.inputValue("[name=up]"), "30");
  assert.match(await page.textContent("#lab-film h2"), /hit-marker/);
});

test("a playback shows three views of one instant, and slows down", async (t) => {
  const page = await tab(t, browser, address, { reducedMotion: "reduce" });
  await page.clock.install();
  await visit(page, "/lab?view=playback&scene=behind-wall&up=100&down=100");
  assert.deepEqual(await page.locator("figcaption").allTextContents(), ["Shooter", "Server", "Victim"]);
  await page.click("#lab-moments tr:has-text('shooter fires') [data-key=shooter_ms] button");
  // The victim runs west at 6 m/s, and each view is at least 100 ms behind the next.
  const [shooter, server, victim] = await east(page, 1);
  assert.ok(shooter - server >= 600 && server - victim >= 600, `${[shooter, server, victim]}`);

  await page.clock.pauseAt(Date.now() + 60_000);
  for (const [speed, expected] of [
    ["Full speed", 800],
    ["1/10", 80],
  ]) {
    await page.getByLabel("Time (ms)").fill("0");
    for (const name of [speed, "Play"]) await page.getByRole("button", { name, exact: true }).click();
    await page.clock.runFor(800);
    const shown = parseFloat(await page.textContent("#lab-clock"));
    assert.ok(Math.abs(shown / expected - 1) < 0.05, `${shown} ms at ${speed}`);
  }
});

test("the vehicles play back on a phone, and a bad link is explained", async (t) => {
  const page = await tab(t, browser, address, {
    viewport: { width: 360, height: 740 },
    expected: /status of 400/,
  });
  for (const scene of ["sailing", "jet-car"]) {
    await visit(page, `/lab?view=playback&scene=${scene}`);
    await page.getByLabel("Time (ms)").fill("100");
    const [before] = await east(page, 0);
    await page.getByLabel("Time (ms)").fill("7000");
    assert.ok((await east(page, 0))[0] > before + 5000, scene);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }
  await page.fill("[name=up]", "9000");
  await page.keyboard.press("Enter");
  await page.waitForSelector(".notice.bad:has-text('from 0 to 500')");
});

test("a key moves the player ahead of the server, and leaving the page ends the game", async (t) => {
  const page = await tab(t, browser, address);
  await start(page, "up=200&down=200");
  await page.keyboard.down("ArrowRight");
  await page.waitForFunction(() => document.querySelector(".drawn.seat-0").dataset.east > 8500);
  const [own, server, bot] = await east(page, 0);
  assert.ok(own > server + 1000 && server > bot + 1000, `${[own, server, bot]}`);
  const left = page.waitForResponse(/lab\/leave/);
  await page.getByRole("link", { name: "Results" }).click();
  assert.equal((await left).status(), 200);
  await drawn(page);
});

test("a blind pick is revealed only after both sides are played and one is chosen", async (t) => {
  const page = await tab(t, browser, address);
  await start(page, "mode=jet-car&link=bursts&policy=none&rival=fixed:window=1s");
  const pick = page.getByRole("button", { name: "B feels better" });
  assert.ok(await pick.isDisabled());
  await page.keyboard.press("2");
  await page.keyboard.down("ArrowUp");
  await page.waitForFunction(() => parseFloat(document.querySelector(".screen text").textContent) > 15);
  assert.doesNotMatch(await page.textContent("#lab-game"), /none|fixed/);
  await pick.click();
  const [, b] = await csv(page, "lab-reveal");
  assert.equal(b.starved_share > 0.5, b.policy === "none");
  assert.ok((await page.textContent("main .notice")).startsWith(`You chose B, which was ${b.policy}.`));
});
