// Regressions planted in real servers and bots, and what the Compare and Latency pages make of them.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, SLACKLINE, Stack, until } from "../stack.js";
import { csv, drawn, launch, tab, visit } from "./browser.js";

const stack = new Stack();
let browser, address;

function write(name, text) {
  writeFileSync(join(stack.folder, name), text);
  return join(stack.folder, name);
}

/** A trace of 20 ms, plus a queue that grows to `jitter` ms three times a second. */
function trace(name, jitter) {
  const rows = Array.from({ length: 3000 }, (_, i) => `${i * 10},${20 + (jitter * (i % 33)) / 33}`);
  return write(`wired-${name}.csv`, ["time_ms,delay_ms", ...rows].join("\n"));
}

async function serve(name) {
  const http = `127.0.0.1:${await freePort()}`;
  const flags = ["--name", name, "--http", http, "--data", join(stack.folder, name), "--row-seconds", "1"];
  const child = stack.start(SLACKLINE, ["serve", ...flags, "--database-url", stack.url]);
  await until("the game server", async () => (await fetch(`http://${http}/healthz`)).ok);
  return { child, url: `http://${http}` };
}

function bots({ url }, build, link, fps) {
  const flags = ["--build", build, "--prefix", build, "--traces", link, "--fps", fps, "--count", "2"];
  return stack.start(SLACKLINE, ["bots", "--server", url, ...flags]);
}

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
  const [steady, jittery] = [trace("steady", 0), trace("jittery", 120)];
  const healthy = await serve("healthy");
  const hitching = await serve("hitching");
  const children = [
    bots(healthy, "usual", steady, "60"),
    bots(healthy, "slow", steady, "15"),
    bots(healthy, "jittery", jittery, "60"),
    bots(hitching, "hitching", steady, "60"),
  ];
  await until("12 s of each bot's play", async () => {
    hitching.child.kill("SIGSTOP");
    await sleep(400);
    hitching.child.kill("SIGCONT");
    const enough = "SELECT FROM windows GROUP BY player HAVING sum(played_us) > 12e6";
    return stack.sql(`SELECT count(*) FROM (${enough}) p`) === "8";
  });
  // The rows must not change between a page's answer and the SQL that checks it.
  for (const child of [...children, healthy.child, hitching.child]) {
    child.kill("SIGINT");
    await child.ended;
  }
});
after(() => Promise.all([browser?.close(), stack.close()]));

const mean = (sum, where) =>
  Number(stack.sql(`SELECT sum(${sum})::float8 / sum(commands) FROM player_windows WHERE ${where}`));

test("each planted regression is named, and the parts add up to the change", async (t) => {
  const page = await tab(t, browser, address);
  for (const [build, metric, sum, cause] of [
    ["slow", "buffering", "buffering_us / 1e3", "the client's frames"],
    ["jittery", "buffering", "buffering_us / 1e3", "the link"],
    ["hitching", "starved", "starved", "the server"],
  ]) {
    await visit(page, `/compare?range=1h&before_build=usual&build=${build}`);
    assert.match(
      await page.textContent(`#verdict-${metric}`),
      new RegExp(`rose by .* main cause is ${cause}`),
    );
    const parts = (await csv(page, `why-${metric}`)).map((row) => Number(row.change_ms ?? row.change_share));
    const change = mean(sum, `build = '${build}'`) - mean(sum, "build = 'usual'");
    assert.ok(Math.abs(parts.reduce((a, b) => a + b) - change) < 1e-9, `${parts} do not make ${change}`);
  }
});

test("the address names both sides, and a row narrows them", async (t) => {
  const page = await tab(t, browser, address, { expected: /status of 404/ });
  await visit(page, "/compare?range=1h");
  assert.match(await page.textContent("main"), /Nothing to compare with/);
  await page.selectOption("[name=before_build]", "usual");
  await page.getByText("Choose a second build").waitFor();
  await page.selectOption("[name=build]", "slow");
  await page.click("#whom a:text-is('pc')");
  await page.waitForSelector("#whom:not(:has(a:text-is('console')))");
  const query = () => Object.fromEntries(new URL(page.url()).searchParams);
  assert.deepEqual(query(), { range: "1h", build: "slow", before_build: "usual", platform: "pc" });

  await page.selectOption("[name=before]", "A day earlier");
  await page.getByText("Nothing to compare with").waitFor();
  const { from, to, before_from } = query();
  assert.equal(Date.parse(from) - Date.parse(before_from), 86_400_000);
  await page.fill("[name=before_from]", from);
  await page.fill("[name=before_to]", to);
  await page.press("[name=before_to]", "Enter");
  await page.waitForSelector('#verdict-buffering:has-text("frames")');

  await page.goto("/compare?before_build=nope&build=slow");
  await page.getByText(/no such build/i).waitFor();
});

test("Latency puts the buffering of a build at 15 frames a second down to its frames", async (t) => {
  const page = await tab(t, browser, address);
  await visit(page, "/latency?range=1h&platform=pc");
  const groups = await csv(page, "groups");
  const [usual, slow] = ["usual", "slow"].map((build) => groups.find((row) => row.build === build));
  const rise = (key) => slow[key] - usual[key];
  assert.ok(rise("frames_ms") > 10 && rise("frames_ms") > rise("link_ms"), JSON.stringify(groups));
  assert.doesNotMatch(await page.textContent("#causes"), /Not measured/);
});

test("Latency keeps the experiment's phase and price, and gives old rows no cause", async (t) => {
  const arms = ["w16", "w100"].map(
    (name) => `[[experiment.arm]]\nname = "${name}"\npolicy = "fixed:window=${name.slice(1)}"`,
  );
  const file = ['[[experiment]]\nname = "lengths"\ncontrol = "w16"\nprice = 2000', ...arms].join("\n");
  stack.run("experiment", "apply", write("lengths.toml", file));
  stack.sql(`CALL play(now() - interval '4 hours', now() - interval '235 min', 14, 14);
    INSERT INTO windows (time, server, session, player, simulated, experiment, phase, arm, played_us, commands, buffering_us)
    SELECT min(time), 's', 1, pseudonym('other'), true, 'lengths', 2, 'w16', 1e7, 625, 3e8 FROM windows`);

  const page = await tab(t, browser, address);
  await visit(page, "/experiment?range=6h&experiment=lengths&phase=1");
  await page.getByRole("link", { name: "Latency" }).click();
  await page.waitForSelector("#tile-mean");
  await drawn(page);
  const buffering = `${mean("buffering_us / 1e3", "phase = 1").toFixed(1)} ms`;
  assert.equal(await page.textContent("#tile-mean .figure"), buffering);
  assert.match(
    await page.textContent("#causes header"),
    new RegExp(`Link 0.0 ms.*Not measured ${buffering}`),
  );
  const [worst] = await csv(page, "worst");
  const cost = mean("buffering_us / 1e3 + 2000 * starved", `player = '${worst.player}'`);
  assert.ok(Math.abs(worst.cost_ms - cost) < 1e-6, `${worst.cost_ms} is not ${cost}`);
});
