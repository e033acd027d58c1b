// Chromium plays the example through a trace, against the Node server, in an experiment.
// EXAMPLE may name the example's server.js in an installed package.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../../../dashboards/tests/stack.js";
import { Browser } from "./chromium.js";
import { Fleet, TOKEN } from "./fleet.js";
import { link, readTrace } from "./link.js";

const EXAMPLE = process.env.EXAMPLE ?? join(import.meta.dirname, "../example/server.js");
const EXPERIMENT = `[[experiment]]
name = "browser"
arm = [{ name = "free", policy = "none" }, { name = "throttled", policy = "forecast" }]`;

test("a browser is throttled, copes with a hidden tab, and is in its arm's results", async (t) => {
  const fleet = await Fleet.start();
  t.after(() => fleet.close());
  const file = join(fleet.folder, "browser.toml");
  writeFileSync(file, EXPERIMENT);
  fleet.run("experiment", "apply", file);
  const variables = { SLACKLINE_INGEST_URL: fleet.ingest, SLACKLINE_INGEST_TOKEN: TOKEN };
  const server = fleet.start(process.execPath, [EXAMPLE, "0"], variables);
  const [, port] = await until("the example's server", () => server.output.match(/127.0.0.1:(\d+)/));
  const trace = readTrace("wired-cable-bloated.csv");
  const listener = await link(Number(port), trace.rows);
  t.after(() => listener.close());

  const play = async (player, policy) => {
    const browser = await Browser.start(fleet, player);
    const tab = await browser.open(`http://127.0.0.1:${listener.address().port}/?player=${player}&simulated`);
    await tab.shows(`Playing under ${policy}`);
    return { browser, tab };
  };
  // These two ids hash to different arms.
  const [, { browser, tab }] = await Promise.all([play("ann", "none"), play("di", "forecast")]);
  const runTo = async (key, place) => {
    await tab.call("Input.dispatchKeyEvent", { type: "keyDown", key });
    await tab.shows(`The server has you at ${place}.`);
    await tab.call("Input.dispatchKeyEvent", { type: "keyUp", key });
  };
  await runTo("ArrowRight", 620);
  await sleep(8000);

  await browser.open("about:blank");
  await until("a hidden tab", () => tab.read("document.hidden"));
  await sleep(3500);
  await tab.call("Page.bringToFront");
  await runTo("ArrowLeft", 0);

  server.kill("SIGTERM");
  await server.ended;
  assert.match(server.output, /"produced":([1-9]\d*),"stored":\1,"waiting":0,"dropped":0/);
  assert.deepEqual(browser.errors, []);

  const report = JSON.parse(fleet.run("report", "browser", "--format", "json"));
  assert.deepEqual(
    report.cohorts[0].arms.map(({ arm, units }) => [arm, units]),
    [
      ["free", 1],
      ["throttled", 1],
    ],
  );
  const [free, throttled] = JSON.parse(
    fleet.sql(`SELECT json_agg(arms ORDER BY arm) FROM (
      SELECT arm, sum(starved) / sum(commands)::float AS starved, sum(offset_moved_us) / 1e3 AS moved_ms,
        sum(away_us) / 1e6 AS away_s, sum(silent_ends) AS silent_ends
      FROM player_windows GROUP BY arm) arms`),
  );
  t.diagnostic(`on ${trace.label}: ${JSON.stringify([free, throttled])}`);
  assert.ok(free.moved_ms === 0 && throttled.moved_ms > 50, "only the throttled clock moves");
  assert.ok(throttled.starved < free.starved / 2, "throttling halves the late commands");
  assert.ok(throttled.away_s >= 3 && throttled.silent_ends === 0, "the hidden time is time away");
});
