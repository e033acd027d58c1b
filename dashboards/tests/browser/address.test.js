// An address names what it shows, and the Experiment page agrees with `slackline report`.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { SLACKLINE, Stack } from "../stack.js";
import { csv, drawn, launch, tab, visit } from "./browser.js";

const [STEADY, ERRATIC] = ["slackline-with-the-forecast-steady", "slackline-with-the-forecast-erratic"];
const STEERING = `
[[experiment]]
name = "steering"
control = "ours"
price = 800
extrapolation_price = 100
cohort = [{ name = "console", platform = "console" }, { name = "pc", platform = "pc" }]
arm = [
    { name = "ours", policy = "game" },
    { name = "${STEADY}", policy = "forecast" },
    { name = "${ERRATIC}", policy = "acf" },
]`;
const TRIAL = `
[[experiment]]
name = "trial"
arm = [{ name = "short", policy = "fixed:window=100" }, { name = "long", policy = "fixed:window=1000" }]`;

const stack = new Stack();
/** The hour that the people's play begins in, in seconds since 1970. */
const HOUR = (Math.floor(Date.now() / 3_600_000) - 3) * 3600;
const minute = (n) => new Date((HOUR + 60 * n) * 1000).toISOString().replace(".000", "");
const asked = (page) => Object.fromEntries(new URL(page.url()).searchParams);
let browser, address;

function file(text) {
  const path = join(stack.folder, "experiments.toml");
  writeFileSync(path, text);
  return path;
}

const simulate = (text) => ["simulate", file(text), "--players", "24", "--seconds", "6"];

async function pick(page, name, value) {
  await page.selectOption(`#filters [name=${name}]`, value);
  await drawn(page);
}

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
  stack.run("experiment", "apply", file(STEERING));
  // 600 people play at minutes 50, 60 and 70. Two of them are on both platforms, and the last is a cheat.
  stack.sql(`
    SELECT ensure_partitions('windows', now() - interval '5 hours', now());
    INSERT INTO windows (time, server, session, sequence, player, experiment, phase, arm, policy, cohort, platform, build,
                         flagged, played_us, commands, extrapolated, predicted, buffering_us)
    SELECT to_timestamp(${HOUR} + 3000 + 600 * row), 'eu-1', seat, row, pseudonym('p' || who), 'steering', 1,
           (ARRAY['ours', '${STEADY}', '${ERRATIC}'])[who % 3 + 1], (ARRAY['game', 'forecast', 'acf'])[who % 3 + 1],
           platform, platform, '2.1.0-rc1', who = 599, 1e7, 625, luck % 5, luck % 3,
           625 * (1000 * row + CASE who % 3 WHEN 0 THEN 60000 + 20 * luck WHEN 1 THEN 50000 + 20 * luck ELSE 1000 * luck END)
    FROM generate_series(0, 601) seat, generate_series(0, 2) row,
         LATERAL (SELECT seat % 600 AS who, hashint4(seat) & 127 AS luck,
                         CASE WHEN seat / 3 % 2 = 0 AND seat < 600 THEN 'pc' ELSE 'console' END AS platform) p`);
  stack.run(...simulate(TRIAL));
});
after(() => Promise.all([browser?.close(), stack.close()]));

test("the page's figures are those of `slackline report`", async (t) => {
  const page = await tab(t, browser, address);
  const text = (value) => String(value ?? "");
  const ranged = ["--since", minute(56), "--until", minute(80), "--platform", "PC"];
  for (const [query, flags] of [
    ["experiment=steering", ["steering"]],
    [`experiment=steering&from=${minute(56)}&to=${minute(80)}&platform=PC`, ["steering", ...ranged]],
    ["experiment=trial", ["trial"]],
  ]) {
    const report = JSON.parse(stack.run("report", ...flags, "--format", "json"));
    await visit(page, `/experiment?${query}`);
    const verdicts = await page.locator(".verdict > p:first-of-type").allTextContents();
    assert.deepEqual(
      verdicts,
      report.cohorts.map(({ verdict }) => verdict.reason),
    );
    const costs = report.cohorts.flatMap(({ cohort, arms }) =>
      arms.map(({ arm, metrics }) => ({ cohort, arm, ...metrics.find(({ metric }) => metric === "cost") })),
    );
    for (const [id, printed, keys] of [
      ["intervals", costs, ["cohort", "arm", "value", "difference", "ci_low", "ci_high", "lift", "p_holm"]],
      ["starved-by-platform", report.platforms, ["platform", "arm", "players", "starved_share"]],
      ["cost-by-platform", report.platforms, ["platform", "arm", "commands", "cost_ms"]],
    ]) {
      const cells = (rows) => rows.map((row) => keys.map((key) => text(row[key])));
      assert.ok(printed.length >= 2, `${query} ${id}`);
      assert.deepEqual(cells(await csv(page, id)), cells(printed), `${query} ${id}`);
    }
  }
});

test("the verdict, the tables and the worst players cover one range", async (t) => {
  const page = await tab(t, browser, address);
  const range = `from=${minute(56)}&to=${minute(80)}`;
  const ends = new RegExp(`${minute(56).slice(11, 16)} to .*${minute(80).slice(11, 16)} UTC`);
  await visit(page, `/experiment?experiment=steering&${range}`);
  for (const scope of await page.locator(".section p").allTextContents()) assert.match(scope, ends);
  await visit(page, `/latency?${range}`);
  assert.match(await page.textContent("#worst header"), ends);
  assert.equal((await csv(page, "worst"))[0].played_s, "20");
});

test("a link names its experiment and phase, and shows the same after another run", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=trial");
  assert.deepEqual(asked(page), { experiment: "trial", phase: "1", range: "all", metric: "cost" });
  const [shared, arms] = [page.url(), await page.textContent("#arms")];
  const run = stack.start(SLACKLINE, [
    ...simulate(TRIAL.replace("=100", "=200")),
    "--database-url",
    stack.url,
  ]);
  await run.ended;
  await visit(page, shared);
  assert.equal(await page.textContent("#arms"), arms);

  const [printed] = run.output.match(/(?<=http:\/\/127.0.0.1:7300)\S+/);
  await visit(page, printed);
  assert.match(await page.textContent("#arms"), /window=200/);
  assert.match(await page.textContent("[name=phase] :checked"), /^2: simulated, from \d{4}-/);
});

test("the phase, the range and the prices follow from Experiment to Latency", async (t) => {
  const page = await tab(t, browser, address);
  const onToLatency = async (from) => {
    await visit(page, from);
    await page.getByRole("link", { name: "Latency" }).click();
    await page.waitForSelector("#worst");
  };
  await onToLatency("/experiment?experiment=trial");
  assert.deepEqual(asked(page), { experiment: "trial", phase: "2", range: "all" });
  assert.equal(await page.inputValue("[name=phase]"), "2");
  const commands = stack.sql("SELECT to_char(sum(commands), 'FM999,999') FROM windows WHERE phase = 2");
  assert.match(await page.textContent("#tile-mean"), new RegExp(`over ${commands} commands`));

  await onToLatency("/experiment?experiment=steering&range=24h");
  const [worst] = await csv(page, "worst");
  const cost =
    stack.sql(`SELECT (sum(buffering_us) / 1000 + 100 * sum(extrapolated) + 800 * sum(predicted)) / sum(commands)
                          FROM windows WHERE player = '${worst.player}'`);
  assert.ok(Math.abs(worst.cost_ms - cost) < 1e-9, `${worst.cost_ms} is not ${cost}`);
});

test("letter case is ignored", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/latency?range=all&platform=PC&build=2.1.0-RC1&experiment=Steering");
  assert.match(await page.textContent("#tile-mean"), /over 562,500 commands/);
  const shown = ["platform", "build", "experiment"].map((name) => page.inputValue(`[name=${name}]`));
  assert.deepEqual(await Promise.all(shown), ["pc", "2.1.0-rc1", "steering"]);
});

test("a metric, an experiment or a phase that does not exist is said not to", async (t) => {
  const page = await tab(t, browser, address, { expected: /status of 404/ });
  for (const [view, words] of [
    ["/experiment?metric=bogus", /no such metric: "bogus".*buffering/i],
    ["/experiment?experiment=nope", /no such experiment: "nope".*steering/i],
    ["/latency?experiment=nope", /no such experiment/i],
    ["/experiment?experiment=trial&phase=9", /no such phase: 9.*1, 2/i],
  ]) {
    await page.goto(view);
    await page.waitForSelector("main[aria-busy=false]", { state: "attached" });
    assert.match(await page.textContent("body"), words);
    assert.equal(await page.locator(".figure").count(), 0, view);
  }
});

test("people come before a simulation, which Source finds", async (t) => {
  const page = await tab(t, browser, address);
  for (const view of ["/fleet?range=24h", "/latency?range=24h", "/experiment"]) {
    await visit(page, view);
    assert.doesNotMatch(await page.textContent("#status"), /simulated/, view);
  }
  assert.equal(asked(page).experiment, "steering");
  assert.equal(await page.textContent("#arms [data-key=mispredicted_share]"), "0.00%");
  await pick(page, "source", "simulated");
  assert.equal(asked(page).experiment, "trial");
  assert.equal(await page.textContent("#arms [data-key=mispredicted_share]"), "–");
});

test("a cohort is hidden under another platform's filter, and a player in two counts once", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=steering");
  assert.deepEqual(await page.locator(".verdict h2 .badge").allTextContents(), ["Ship", "Ship"]);
  assert.equal(await page.textContent("#tile-units .figure"), "599");
  await pick(page, "platform", "console");
  assert.deepEqual(await page.locator(".verdict h2").allTextContents(), ["Cohort: consoleShip"]);
  assert.match(await page.textContent(".section p"), /only platform console/);
});

test("arms can be told apart, with the game's own controller, both prices, and one wide interval", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=steering&platform=pc");
  assert.match(await page.textContent("#arms tr:has([title=ours])"), /the game's own controller/);
  assert.match(await page.textContent("#cost-by-platform"), /predicted costs 8.0 ms.*extrapolated 1.0 ms/);
  assert.match(await page.textContent("#intervals .rows"), /ours.*the control: \d+.\d ms/);
  assert.equal(await page.locator("#intervals .off").count(), 1);
  const isCut = (names) => names.some((name) => name.scrollWidth > name.clientWidth);
  assert.equal(await page.locator("#intervals .name > :last-child").evaluateAll(isCut), false);
  const labels = await page.locator("#trade-off .label").allTextContents();
  assert.equal(new Set(labels).size, 3, labels.join());
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.click("#intervals button:text-is('CSV')"),
  ]);
  assert.match(
    download.suggestedFilename(),
    /^slackline-intervals_experiment-steering_platform-pc_phase-1.*metric-cost.csv$/,
  );
});

test("From and To keep what was typed, whole, and swallow no click", async (t) => {
  const page = await tab(t, browser, address, { expected: /status of 400/ });
  const typed = (n) => minute(n).replace("T", " ").replace("Z", "");
  const fields = () => Promise.all(["from", "to"].map((name) => page.inputValue(`[name=${name}]`)));
  await page.goto(`/latency?from=${minute(80)}&to=${minute(56)}`);
  await page.getByText("swap them").waitFor();
  assert.deepEqual(await fields(), [typed(80), typed(56)]);
  assert.ok(await page.locator("[name=from]").evaluate((it) => it.scrollWidth <= it.clientWidth));
  await page.fill("[name=from]", typed(40).slice(0, -3));
  await page.keyboard.press("Enter");
  await drawn(page);
  assert.match(await page.textContent("#tile-mean"), /over 376,250 commands/);
  await page.fill("[name=from]", typed(45));
  await page.getByRole("link", { name: "Experiment" }).click();
  assert.equal(await page.textContent("h1"), "Experiment");
});

test("a running experiment of which nothing is heard says so", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=steering");
  const end = minute(71).slice(11, 16);
  assert.match(
    await page.textContent("main"),
    new RegExp(`nothing has been heard of it for \\d h.*${end} UTC`),
  );
  assert.match(await page.textContent(".section p"), new RegExp(`up to .* ${end}`));
});

test("a pause, the kill switch and a promotion show at the next load", async (t) => {
  const page = await tab(t, browser, address);
  const view = "/experiment?experiment=steering&phase=1&range=all";
  const verdictsAfter = async (...change) => {
    stack.run("experiment", ...change);
    await visit(page, view);
    return page.textContent("#verdicts");
  };
  await visit(page, view);
  assert.match(await verdictsAfter("pause", "steering"), /The experiment is paused/);
  assert.match(await page.textContent("main .notice"), /paused/);
  stack.run("experiment", "resume", "steering");
  assert.match(await verdictsAfter("kill"), /The kill switch is on/);
  stack.run("experiment", "kill", "--off");
  assert.match(await verdictsAfter("promote", "steering", STEADY), /Promoted/);
  assert.match(await page.textContent("main .notice"), /has ended/);
});

test("Source = live finds the newest phase with people", async (t) => {
  stack.run("experiment", "apply", file(STEERING.replace('"acf"', '"psd"')));
  stack.sql(`INSERT INTO windows (time, server, session, player, experiment, phase, arm, cohort, simulated, played_us, commands)
             SELECT now(), 'bots', 1, 'bot', 'steering', max(phase), 'ours', 'pc', true, 1e7, 625
             FROM experiment_phases WHERE experiment = 'steering'`);
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=steering");
  assert.match(await page.textContent("[name=phase] :checked"), /^2: .*bots/);
  await pick(page, "source", "live");
  assert.equal(asked(page).phase, "1");
  assert.equal(await page.textContent("#tile-units .figure"), "599");
});
