import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { ROOT, SLACKLINE, Stack } from "../stack.js";
import { csv, drawn, launch, tab, visit } from "./browser.js";
import { CASES, CONSTANT, READING } from "./lab-settings.js";

const stack = new Stack();
let browser, address;

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
  writeTrace("link.csv", 3000);
  writeFileSync(file("frames.csv"), "16.7\n24.8\n10.7\n14.467\n".repeat(150));
});
after(() => Promise.all([browser?.close(), stack.close()]));

const file = (name) => join(stack.folder, name);

function writeTrace(name, rows) {
  const row = (_, i) => `${10 * i},${i % 97 ? 5.123 + ((37 * i) % 41) : ""}\n`;
  writeFileSync(file(name), `time_ms,delay_ms\n${Array.from({ length: rows }, row).join("")}`);
}

/** Runs `slackline lab --store` with one policy. Returns what it printed, with the id that it stored. */
function store(command) {
  const words = command.split(" ").map((word) => (word.endsWith(".csv") ? file(word) : word));
  const [printed] = JSON.parse(stack.run("lab", ...words, "--store", "--format", "json"));
  return { ...printed, id: stack.sql("SELECT max(id) FROM lab_results") };
}

/** Stores a changed copy of a result, without its files, as an older version would have. */
const copy = (id, { settings = "settings", measures = "measures", times = 1 } = {}) =>
  stack.sql(`WITH made AS (
    INSERT INTO lab_results (label, test, policy, build, settings, measures)
    SELECT label, test, policy, build, ${settings}, ${measures} FROM lab_results, generate_series(1, ${times})
    WHERE id = ${id} RETURNING id) SELECT max(id) FROM made`);

const figures = (measures) => measures.map(({ name, mean, missed }) => [name, Number(mean), Number(missed)]);
const still = (t, options) => tab(t, browser, address, { reducedMotion: "reduce", ...options });
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Follows an address within the page if one is open, which is quicker than loading it. */
async function go(page, to) {
  if (page.url() === "about:blank") return page.goto(to);
  await page.evaluate(async (to) => (await import("/assets/filters.js")).go(to), to);
}

const open = (page, to) => go(page, to).then(() => drawn(page));

async function watch(page, id) {
  await open(page, `/lab?result=${id}`);
  await page.getByText("Watch this test").click();
  await page.waitForSelector(".setup");
}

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

test("every stored setting and every flag of the setup has a case", () => {
  const [{ settings }] = JSON.parse(stack.run("lab", "input", "--policy", "none", "--format", "json"));
  assert.deepEqual(Object.keys(settings).sort(), [...Object.keys(CASES), ...CONSTANT].sort());
  const help = execFileSync(SLACKLINE, ["lab", "--help"], { encoding: "utf8" });
  const flags = help.match(/^The setup.*?^\S/ms)[0].match(/(?<=^ {6})--[\w-]+/gm);
  const tried = Object.values(CASES).map(([, changes]) => changes.split(" ")[0]);
  assert.deepEqual(new Set(flags), new Set([...tried, ...READING]));
});

test("under each stored setting, a playback measures what the command line did", async (t) => {
  const [page, stored] = [await still(t), {}];
  const once = (command) => (stored[command] ??= store(command));
  for (const [setting, [command, changes]] of Object.entries(CASES)) {
    await t.test(setting, async () => {
      const [usual, { id, settings, measures }] = [once(command), once(`${command} ${changes}`)];
      assert.notEqual(settings[setting], usual.settings[setting]);
      assert.notDeepEqual(figures(measures), figures(usual.measures), "the setting changes nothing here");
      await open(page, `/lab?view=playback&result=${id}`);
      assert.match(await page.textContent("main .notice"), /measures the same/);
      assert.deepEqual(figures(await csv(page, "lab-readings")), figures(measures));

      if (settings.trace || settings.frames) return;
      // The form's fields give the same run without the result.
      const fields = await page.$eval(".setup", (form) => String(new URLSearchParams(new FormData(form))));
      const film = await (await fetch(`${address}/api/lab/film?${fields}`)).json();
      assert.deepEqual(figures(film.measures), figures(measures));
    });
  }
});

test("a shot that missed for a stored setting misses in the film, until the setting is changed", async (t) => {
  const page = await still(t);
  await watch(page, store("drop-shot --policy fixed --up 100 --down 100 --no-stance-rewind").id);
  assert.doesNotMatch(await page.textContent("#lab-moments"), /is hit/);
  await page.getByText("More settings").click();
  await page.selectOption("[name=stance_rewind]", "on");
  await press(page, "Run");
  await page.waitForSelector("#lab-moments:has-text('is hit')");
  assert.match(await page.textContent("main .notice"), /This is not result \d+. You changed: stance_rewind/);
});

test("a result plays with its model, and says so where it cannot be played", async (t) => {
  const page = await still(t, { expected: /status of 400/ });
  const said = async (id) => (
    await open(page, `/lab?view=playback&result=${id}`),
    page.textContent("main .notice")
  );
  copyFileSync(join(ROOT, "throttle/src/forecast/model.bin"), file("mine.model"));
  const modelled = store(`damage --policy forecast:model=${file("mine.model")}`).id;
  rmSync(file("mine.model"));
  assert.match(await said(modelled), /measures the same/);
  assert.match(await said(copy(modelled)), /mine.model": the result was stored without this file/);

  writeTrace("long.csv", 100_001);
  const long = store("damage --policy none --trace long.csv").id;
  assert.match(await said(long), /long.csv": .* over 100000 rows, so it cannot be played/);
  assert.match(await said(copy(long)), /cannot be played/);

  const plain = store("damage --policy none").id;
  assert.match(await said(copy(plain)), /measures the same/);
  const measures = "jsonb_set(measures, '{0,mean}', '1')";
  assert.match(await said(copy(plain, { measures })), /another version measured it: total_ms was 1.0 ms/);
  assert.match(
    await said(copy(plain, { settings: `settings || '{"wind": 3}'` })),
    /cannot play the result.*wind/,
  );
});

test("an address names its result, however old, and what does not exist is no such thing", async (t) => {
  const page = await still(t, { expected: /status of 404/ });
  const { id } = store("trade --policy none");
  await visit(page, "/lab");
  const shared = page.url();
  copy(id, { times: 200 });
  for (const link of [shared, `/lab?test=trade&result=${id}`]) {
    await open(page, link);
    assert.equal(await page.textContent(".section h2"), `Result ${id}`);
  }
  for (const [query, what] of [
    ["result=999", "result"],
    ["result=one", "result"],
    [`result=${id}&test=damage`, "result"],
    ["view=playback&result=999", "result"],
    [`view=playback&result=${id}&repeat=51`, "repeat"],
    ["test=chess", "test"],
    ["measure=fun", "measure"],
    ["view=sky", "view"],
  ]) {
    await go(page, `/lab?${query}`);
    await page.waitForSelector("main[aria-busy=false]", { state: "attached" });
    assert.match(await page.textContent("#problem"), new RegExp(`no such ${what}`, "i"));
    assert.equal(await page.locator("#tile-mean, #lab-film").count(), 0);
  }
});

test("misses stand beside the mean, and a missed repeat can be watched", async (t) => {
  const page = await still(t);
  const { id, measures } = store("damage --policy none --burst 80");
  const [{ missed }] = measures;
  assert.ok(missed > 0 && missed < 50, `${missed}`);
  await visit(page, `/lab?result=${id}`);
  for (const part of ["#tile-mean", "#lab-compared .rows", "#lab-histogram header"]) {
    assert.match(await page.textContent(part), new RegExp(`${missed} of 50 missed`));
  }
  assert.doesNotMatch(await page.textContent("#lab-histogram"), /all its repeats/);
  await watch(page, id);
  await page.getByRole("link", { name: /^repeat/ }).click();
  await page.waitForSelector("#lab-readings [data-key=value]:text-is('missed')");
  assert.doesNotMatch(await page.textContent("#lab-moments"), /is hit/);
});

test("a film includes the event that its test measures, on every screen", async (t) => {
  const page = await still(t);
  for (const [name, hit, event, flash] of [
    ["hit-marker", "The victim is hit", "The shooter gets a hit marker", /Hit marker/],
    ["time-to-kill", "The victim dies", "The attacker scores a kill", /1 kill/],
  ]) {
    await open(page, `/lab?view=playback&scene=test:${name}&up=100&down=100`);
    assert.doesNotMatch(await page.textContent(`#lab-moments tr:has-text('${hit}')`), /not shown/);
    await page.locator(`#lab-moments tr:has-text('${event}') button`).first().click();
    assert.match(await page.locator(".screen").first().textContent(), flash);
  }
});

test("Run and Start keep the seed", async (t) => {
  const page = await still(t);
  for (const [view, action] of Object.entries({ playback: "Run", play: "Start" })) {
    await open(page, `/lab?view=${view}&link=wifi&seed=7`);
    await page.fill("[name=up]", "25");
    const asked = page.waitForRequest(/lab\/(film|sit)\?.*up=25/);
    await press(page, action);
    assert.match((await asked).url(), /seed=7/);
  }
});

test("windows of different margins each have a line", async (t) => {
  const arms = [400, 1000].flatMap((window) =>
    [0, 16].map(
      (margin) =>
        `[[experiment.arm]]\nname = "w${window}m${margin}"\npolicy = "fixed:window=${window},margin=${margin}"\n`,
    ),
  );
  writeFileSync(file("margins.toml"), `[[experiment]]\nname = "margins"\n${arms.join("")}`);
  stack.run("simulate", file("margins.toml"), "--players", "80", "--seconds", "10", "--profile", "wired");
  const page = await still(t);
  await visit(page, "/experiment?experiment=margins&platform=pc");
  const lines = await page.$$eval("#buffering-by-window polyline", (all) =>
    all.map((it) => it.points.length),
  );
  assert.deepEqual(lines, [2, 2]);
  assert.match(await page.textContent("#buffering-by-window .legend"), /margin=0.*margin=16/);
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
  await page.waitForSelector(".notice.bad:has-text('0 to 1000')");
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

test("a blind pick outlasts a failed request, while playing and while choosing", async (t) => {
  const page = await tab(t, browser, address, { expected: /ERR_FAILED/ });
  await start(page, "policy=none&rival=forecast");
  await page.route("**/lab/play?*", (route) => route.abort(), { times: 1 });
  await page.waitForSelector("main .notice.bad");
  await press(page, "Play B");
  await page.waitForSelector("main .notice.bad", { state: "detached" });
  // The game ends, and the answer is lost.
  await page.route("**/lab/leave?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press(page, "A feels better");
  await page.waitForSelector("main .notice.bad");
  await press(page, "A feels better");
  await page.getByText("You chose A, which was").waitFor();
});

test("a blind pick refuses one policy on both sides, however it is written", async (t) => {
  const page = await tab(t, browser, address, { expected: /status of 400/ });
  await visit(page, "/lab?view=play&policy=fixed:window=1s&rival=Fixed:margin=0,window=1000");
  await press(page, "Start");
  await page.getByText("Both sides have the same policy").waitFor();
});

test("a phone plays with buttons on the screen", async (t) => {
  const phone = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
  const page = await tab(t, browser, address, phone);
  await start(page, "up=0&down=0");
  const [before] = await east(page, 0);
  await page.getByRole("button", { name: "right" }).tap();
  await page.waitForFunction(
    (x) => document.querySelector(".seat:focus .drawn.seat-0").dataset.east > x,
    before,
  );
});

// Last, since it closes the database.
test("without a database, the tabs stay and a playback runs", async (t) => {
  const page = await still(t, { expected: /status of 503/ });
  const name = stack.sql("SELECT current_database()");
  stack.sql(`\\connect template1
    ALTER DATABASE "${name}" ALLOW_CONNECTIONS false;
    SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '${name}'`);
  await page.goto("/lab");
  await page.waitForSelector("main .notice.bad");
  await page.getByRole("link", { name: "Playback" }).click();
  await page.waitForSelector("#lab-film");
});
