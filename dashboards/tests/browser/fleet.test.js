// The Fleet page, and what every page says about silence and about its own age.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { freePort, SLACKLINE, Stack, until } from "../stack.js";
import { csv, drawn, launch, tab, visit } from "./browser.js";

const stack = new Stack();
let browser, address, postgres, dashboard;

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
  [postgres, dashboard] = stack.children;
  stack.sql(`SELECT ensure_partitions(parent, now() - interval '1 day', now() + interval '1 day')
             FROM unnest(ARRAY['windows', 'server_health']) parent`);
});
after(() => Promise.all([browser?.close(), stack.close()]));

const clear = () =>
  stack.sql(`TRUNCATE windows, server_health, pending_time_totals, folded_time_totals,
                      pending_player_totals, folded_player_totals`);
const tone = async (page) => (await page.getAttribute("#answer .notice", "class")).replace(/notice ?/, "");
const column = (page, key) => page.locator(`#servers td[data-key=${key}]`).allTextContents();

/** Each of `players` people plays 10 s up to now, with `starved` of 600 commands starved. */
const play = (players, { platform = "pc", build = "1.0", starved = 0, simulated = false } = {}) =>
  stack.sql(`INSERT INTO windows (time, server, session, player, platform, build, simulated, played_us, commands, extrapolated)
             SELECT now() - interval '10 s', 'eu-1', hashtext('${platform}${build}') + who, 'player-' || who,
                    '${platform}', '${build}', ${simulated}, 1e7, 600, ${starved}
             FROM generate_series(1, ${players}) who`);

/** Its interval of a minute keeps the server reporting for three. */
const report = (server, { lateness = 300, dropped = 0, simulated = false } = {}) =>
  stack.sql(`INSERT INTO server_health VALUES (now() - interval '1 s', '${server}', 6e7, ${simulated}, 12, 1, 3750, 0, 80,
                                               ${lateness}, ${lateness}, 9, 9, 0, ${dropped}, now(), now())`);

test("one player cannot turn the banner red, and five can", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  report("eu-1");
  play(6);
  await visit(page, "/fleet");
  assert.equal(await tone(page), "good");
  play(1, { build: "2.0", starved: 120 });
  await visit(page, "/fleet");
  assert.equal(await tone(page), "");
  assert.match(await page.textContent("#answer"), /pc · 2\.0, at 20\.0% among 1 player\./);
  play(5, { build: "3.0", starved: 60 });
  await visit(page, "/fleet");
  assert.equal(await tone(page), "bad");
  assert.match(await page.textContent("#answer"), /1 group .* pc · 3\.0, at 10\.0% among 5 players/);
});

test("a simulation beside people does not turn the banner red", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  report("eu-1");
  play(6);
  play(20, { platform: "console", starved: 300, simulated: true });
  await visit(page, "/fleet");
  assert.equal(await tone(page), "good");
  await visit(page, "/fleet?source=simulated");
  assert.equal(await tone(page), "bad");
});

test("the Players tile counts each id once, under the filters", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  report("eu-1");
  play(3);
  play(2, { platform: "console" });
  for (const [query, players] of Object.entries({ "": "3", "platform=console": "2", "build=0": "0" })) {
    await visit(page, `/fleet?${query}`);
    assert.equal(await page.textContent("#tile-players .figure"), players, query);
  }
});

test("a player who changes arm is one player in the chart", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  stack.sql(`INSERT INTO windows (time, server, session, sequence, player, experiment, phase, arm, played_us, commands)
             SELECT date_bin('1 min', now(), 'epoch') + (began - 180) * interval '1 s', 'eu-1', 1, began, 'ann',
                    'lengths', 1, CASE WHEN began < 14 THEN 'a' ELSE 'b' END, length * 1e6, length * 60
             FROM unnest(ARRAY[0, 5, 10, 14, 19, 24, 29], ARRAY[5, 5, 4, 5, 5, 5, 1]) r(began, length)`);
  await visit(page, "/fleet?range=5m");
  const counts = (await csv(page, "players")).map((row) => row.players).filter(Boolean);
  assert.deepEqual(counts, Array(6).fill("1"));
});

test("servers in trouble are named under a filter that matches nobody", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  play(6);
  report("eu-1");
  report("na-2", { lateness: 20_000, dropped: 7, simulated: true });
  await visit(page, "/fleet?platform=none&source=live");
  assert.equal(await page.textContent("#alerts"), "Ticks run late on 1 server: na-2 (20.0 ms).");
  assert.match(await page.textContent("#answer"), /7 rows dropped, most on na-2/);
  assert.deepEqual(await column(page, "state"), ["Ticks late", "Reporting"]);
});

test("among many silent servers, the latest is named first", async (t) => {
  const page = await tab(t, browser, address);
  clear();
  stack.sql(`INSERT INTO server_health
             SELECT heard, 'eu-' || n, 5e6, false, 12, 1, 312, 0, 80, 300, 900, 9, 9, 0, 0, heard, heard
             FROM generate_series(1, 7) n, LATERAL (SELECT now() - (10 - n) * interval '5 min') h(heard)`);
  await visit(page, "/latency");
  assert.match(
    await page.textContent("#alerts"),
    /7 servers went silent: eu-7 .* eu-3 \(3\d min\) and 2 more/,
  );
});

describe("with servers behind ingest", () => {
  const token = { SLACKLINE_INGEST_TOKEN: "0123456789abcdef" };
  let ingest, servers;

  /** Stands in for the wait until a silence is noticed. */
  const age = (seconds, where) =>
    stack.sql(`UPDATE server_health SET stored_at = now() - interval '${seconds} s' WHERE ${where}`);

  async function serve(name, url, bots) {
    const http = `127.0.0.1:${await freePort()}`;
    const flags = ["--name", name, "--data", name, "--http", http, "--row-seconds", "1", "--ingest-url", url];
    const server = stack.start(SLACKLINE, ["serve", ...flags], token);
    await until(name, async () => (await fetch(`http://${http}/healthz`)).ok);
    if (bots) stack.start(SLACKLINE, ["bots", "--server", `http://${http}`, "--count", bots]);
    return server;
  }

  before(async () => {
    clear();
    const flags = ["ingest", "--listen", "0", "--database-url", stack.url];
    const url = await stack.serving(/http:\/\/[^/]+/, flags, token);
    ingest = stack.children.at(-1);
    servers = { alive: await serve("alive", url, "2"), killed: await serve("killed", url, "3") };
    servers.closed = await serve("closed", url);
    await until(
      "every server's report",
      () => stack.sql("SELECT count(DISTINCT server) FROM server_health") === "3",
    );
    await until("rows", () => stack.sql("SELECT count(DISTINCT (server, player)) FROM windows") === "5");
  });

  test("a killed server is named on every page, even a paused one; a closed one is not", async (t) => {
    const page = await tab(t, browser, address);
    await page.clock.install();
    await visit(page, "/latency?platform=none");
    assert.doesNotMatch(await page.textContent("#alerts"), /silent/);
    servers.killed.kill("SIGKILL");
    servers.closed.kill("SIGINT");
    await Promise.all([servers.killed.ended, servers.closed.ended]);
    await until("the alert", async () => {
      age(31, "server <> 'alive'");
      await page.clock.fastForward(5000);
      return /^1 server went silent: killed \(/.test(await page.textContent("#alerts"));
    });
    for (const name of ["experiment", "player", "fleet"]) {
      await visit(page, `/${name}?range=all`);
      assert.match(await page.textContent("#alerts"), /^1 server went silent: killed \(/, name);
    }
    assert.notEqual(await tone(page), "good");
    assert.equal(await page.textContent("#tile-players .figure"), "2");
    assert.deepEqual(await column(page, "server"), ["killed", "alive", "closed"]);
    const [killed, , closed] = await column(page, "state");
    assert.deepEqual([killed, closed, (await column(page, "players"))[0]], ["Silent", "Stopped", "–"]);
  });

  test("while servers cannot reach the database nothing is heard, and nobody is Reporting", async (t) => {
    const page = await tab(t, browser, address);
    ingest.kill("SIGKILL");
    await until("the alert", async () => {
      age(360, "true");
      await visit(page, "/fleet?range=all");
      return /^Nothing heard for [67] min\. 2 servers went silent: /.test(await page.textContent("#alerts"));
    });
    assert.deepEqual(await column(page, "state"), ["Silent", "Silent", "Stopped"]);
    assert.equal(await page.textContent("#tile-players .figure"), "No data");
    assert.notEqual(await tone(page), "good");
    await visit(page, "/fleet?platform=none");
    assert.match(await page.textContent("#answer"), /^No player was heard/);
  });

  after(() => stack.children.slice(2).forEach((child) => child.kill("SIGKILL")));
});

describe("a page's own age", () => {
  before(() => {
    clear();
    stack.sql("CALL play(now() - interval '3 min', now(), 8, 8)");
  });

  async function open(t, view, options) {
    const page = await tab(t, browser, address, options);
    await page.clock.install();
    await page.goto(view);
    await drawn(page);
    return page;
  }

  /** Lets `seconds` pass, and waits for the figures to be drawn again. */
  async function refreshed(page, seconds) {
    const old = await page.$("main > *");
    await page.clock.fastForward(seconds * 1000);
    await until("a refresh", () => old.evaluate((element) => !element.isConnected));
  }

  test("updates go on after Enter in a field, and keep what is being typed", async (t) => {
    const page = await open(t, "/player");
    await page.fill("[name=player]", stack.sql("SELECT min(player) FROM windows"));
    await page.keyboard.press("Enter");
    await page.waitForSelector("#who");
    await refreshed(page, 6);
    await page.fill("[name=player]", "ac");
    await page.keyboard.press("ArrowLeft");
    await refreshed(page, 11);
    await page.keyboard.type("b");
    assert.equal(await page.inputValue("[name=player]"), "abc");
  });

  test("updates go on after a tap on a chart, or with the pointer resting on one", async (t) => {
    const page = await open(t, "/fleet", { hasTouch: true });
    for (const action of ["tap", "hover"]) {
      await page[action]("#buffering .u-over");
      await refreshed(page, 11);
    }
  });

  test("a paused page says so, and how old it is", async (t) => {
    const page = await open(t, "/fleet");
    await page.getByText("Pause updates").click();
    assert.match(await page.textContent("#freshness"), /Paused: as of \d\d:\d\d:\d\d/);
    await page.clock.fastForward(180_000);
    await page.waitForSelector("#stale:text-matches('[34] min old: updates are paused')");
    await page.getByText("Resume updates").click();
    await page.waitForSelector("#stale", { state: "hidden" });
  });

  test("a frozen dashboard is noticed, and so is its return", async (t) => {
    const page = await open(t, "/fleet");
    dashboard.kill("SIGSTOP");
    t.after(() => dashboard.kill("SIGCONT"));
    await page.clock.fastForward(25_000);
    await page.waitForSelector("#stale:has-text('no newer ones have come')");
    assert.match(await page.textContent("#freshness"), /Out of date/);
    dashboard.kill("SIGCONT");
    await page.waitForSelector("#freshness:has-text('Updated')");
  });

  test("with text selected, the page says that it waits, and that Postgres has stopped", async (t) => {
    const page = await open(t, "/fleet", { expected: /status of 503/ });
    await page.locator("#tile-buffering").selectText();
    postgres.kill("SIGINT");
    await postgres.ended;
    await page.clock.fastForward(25_000);
    await page.waitForSelector("#stale:has-text('updates wait while text is selected')");
    await page.waitForSelector("#problem:has-text('out of date: the database does not answer; check')");
    assert.ok(await page.isVisible("main[data-stale] #tile-buffering"));
  });
});
