import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, SLACKLINE, Stack, until } from "../stack.js";
import { csv, launch, tab, visit } from "./browser.js";
import { packets, recordedSession } from "./captures.js";
import { assertScores, commandLine, replayed, replayTests } from "./replays.js";

const TOKEN = "0123456789abcdef";
/** When the stored sessions begin, in seconds: on a whole minute, three hours ago. */
const THEN = Math.floor(Date.now() / 60_000) * 60 - 3 * 3600;
const at = (seconds) => new Date((THEN + seconds) * 1000).toISOString().replace(".000", "");
const REFUSALS = /status of 40[014]/;
const stack = new Stack();
const site = { stack };
/** Resolves once the bots have met their troubles, and their server has stopped. */
let played;
/** Closes the tab that the tests share, and fails on its console errors. */
let closeTab;

const number = (sql) => Number(stack.sql(sql));
const of = (id) => `FROM player_windows WHERE player = pseudonym('${id}')`;
const stored = (id) => ["--player", id, "--database-url", stack.url];

async function open(query, page = site.page) {
  await visit(page, `/player?${query}`);
  return page;
}

/** Recordings under each pacing, one whose policy changes, and one that lasts 80 minutes. */
async function storeSessions() {
  const session = (player, session, pacing, began, ...rest) =>
    recordedSession({ player, server: "eu@1", session, pacing }, (THEN + began) * 1000, ...rest);
  const long = session("marathon", 6, "frame", 0, 4800).filter((_, i) => i < 4 || i >= 2396);
  const records = [
    session("frame", 1, "frame", 0, 12),
    session("deadline", 2, "deadline", 0, 12),
    session("game", 3, "game", 0, 12),
    session("long-session", 4, "frame", 0, 40, (second) => (second < 20 ? "acf" : "ewma")),
    session("long-session", 5, "frame", 600, 8),
    long,
  ];
  const ingest = await stack.serving(/http:\/\/[\d.:]+/, [
    "ingest",
    "--listen",
    "0",
    "--token",
    TOKEN,
    "--database-url",
    stack.url,
  ]);
  const body = records
    .flat()
    .map((record) => `${JSON.stringify(record)}\n`)
    .join("");
  const response = await fetch(`${ingest}/v1/rows`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}` },
    body,
  });
  assert.ok(response.ok, await response.text());
}

/** Real bots: one freezes twice, one loses its link for 2 s, one dies and one leaves. */
async function playTroubles() {
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ["--http", address, "--row-seconds", "1", "--record-player", "frozen-1"];
  const server = stack.start(SLACKLINE, ["serve", ...flags, "--database-url", stack.url]);
  await until("the game server", async () => (await fetch(`http://${address}/healthz`)).ok);
  const link = join(stack.folder, "outage.csv");
  const rows = packets(60).map(({ sent }) => `${sent},${sent % 6000 >= 4000 ? "" : 20}\n`);
  writeFileSync(link, `time_ms,delay_ms\n${rows.join("")}`);
  const bot = (prefix, ...more) =>
    stack.start(SLACKLINE, ["bots", "--server", address, "-n", "1", "--prefix", prefix, ...more]);
  const [frozen, dead, leaver] = ["frozen", "dead", "leaver"].map((name) => bot(name, "--profile", "wired"));
  bot("outage", "--traces", link);
  await until("their rows", () => number("SELECT count(DISTINCT player) FROM windows WHERE simulated") === 4);
  dead.kill("SIGKILL");
  leaver.kill("SIGINT");
  for (const times of [1, 2]) {
    frozen.kill("SIGSTOP");
    // The length of the freeze.
    await sleep(2000);
    frozen.kill("SIGCONT");
    const isBack = `SELECT sum(resyncs) >= ${times} AND (array_agg(away_us ORDER BY time DESC))[1] = 0 ${of("frozen-1")}`;
    await until("the frozen bot", () => stack.sql(isBack) === "t");
  }
  await until("the outage", () => number(`SELECT sum(stood_still) ${of("outage-1")}`) > 0);
  server.kill("SIGINT");
  await server.ended;
}

before(async () => {
  [site.browser] = await Promise.all([launch(), stack.open()]);
  [site.address] = await Promise.all([stack.dashboard({ SLACKLINE_ADMIN_TOKEN: TOKEN }), storeSessions()]);
  played = playTroubles();
  // Its failure belongs to the tests that wait for it.
  played.catch(() => {});
  site.page = await tab({ after: (close) => (closeTab = close) }, site.browser, site.address, {
    expected: REFUSALS,
  });
});
after(async () => {
  await played?.catch(() => {});
  try {
    await closeTab?.();
  } finally {
    await Promise.all([site.browser?.close(), stack.close()]);
  }
});

describe("the Replay page", () => replayTests(site));

describe("a recorded session", () => {
  const forecast = [["policy", "forecast"]];

  test("replays as on the command line, under each pacing and both prices", async () => {
    const prices = [
      ["price", "200"],
      ["extrapolation-price", "20"],
    ];
    for (const player of ["frame", "deadline", "game"]) {
      const [page, ...expected] = await Promise.all([
        open(`range=all&player=${player}&${new URLSearchParams([...forecast, ...prices])}`),
        commandLine(stored(player), [...forecast, ...prices]),
        commandLine([...stored(player), "--as-recorded"], prices),
      ]);
      await assertScores(
        page,
        expected.flatMap(({ runs }) => runs),
      );
    }
  });

  test("is whole though the range cuts it, and names both of its policies", async () => {
    const page = await open(`player=long-session&from=${at(10)}&to=${at(19)}&policy=forecast`);
    const all = ["forecast", "acf", "ewma"].map((policy) => ["policy", policy]);
    await assertScores(page, (await commandLine([...stored("long-session"), "--until", at(100)], all)).runs);
    await page.getByText(`Recorded under acf, and from ${at(20).slice(11, 19)} UTC under ewma`).waitFor();
    assert.equal(new URL(page.url()).searchParams.get("session"), "4@eu@1");
  });

  test("of over an hour says which part is shown", async () => {
    const page = await open(`player=marathon&from=${at(0)}&to=${at(60)}`);
    await page.getByText(`60 min of a session of 80 min, up to ${at(3600).slice(11, 19)} UTC`).waitFor();
  });

  test("is the one in the address even out of range, or else no such session", async () => {
    const later = `player=long-session&from=${at(590)}&to=${at(700)}`;
    const page = await open(`${later}&session=4@eu@1`);
    const ticks = await csv(page, "tick-signal");
    assert.deepEqual([ticks.length, Date.parse(ticks[1].time)], [2500, THEN * 1000 + 16]);
    await page.locator("#tick-signal .chart").press("Home");
    assert.match(await page.textContent("#tick-signal .tip"), new RegExp(`${at(0).slice(11, 19)} UTC`));
    await visit(page, `/player?${later}&session=99@eu@1`);
    assert.match(await page.textContent("main > .notice.bad"), /No such recorded session/);
    assert.equal(await page.locator("#tick-signal").count(), 0);
  });

  test("keeps the width of its zoom at the end, and never shrinks to a point", async () => {
    const query = "range=all&player=long-session&session=4@eu@1";
    const page = await open(`${query}&start=30&end=38`);
    const later = page.getByRole("button", { name: "Later" });
    await replayed(page, () => later.click());
    const ticks = await csv(page, "tick-signal");
    assert.deepEqual([ticks.length, ticks.at(-1).time_s, await later.isDisabled()], [501, "39.984", true]);
    await visit(page, `/player?${query}&start=50&end=50.001`);
    assert.equal((await csv(page, "tick-signal")).length, 17);
  });
});

describe("a player's story", () => {
  test("an outage is drawn when it happened, also in a range inside it", async () => {
    // A calm minute, then a row that stays open through 4 s of play and an outage of 51.2 s.
    stack.sql(`INSERT INTO windows (time, server, session, sequence, player, intervals, played_us, commands,
                                    extrapolated, predicted, stood_still, blamed_network)
               VALUES ('${at(0)}', 's', 1, 0, pseudonym('cut'), 12, 60e6, 3750, 0, 0, 0, 0),
                      ('${at(60)}', 's', 1, 1, pseudonym('cut'), 1, 55.2e6, 3450, 3, 3197, 3169, 3200)`);
    const page = await open("player=cut&range=all");
    await page.getByText("Their link was down for 51 s.").waitFor();
    const steps = await csv(page, "starved");
    const starved = (second) => Number(steps.find(({ time }) => time === at(second)).predicted_share);
    assert.deepEqual(
      [30, 55, 65, 110].map((second) => starved(second).toFixed(2)),
      ["0.00", "0.00", "1.00", "1.00"],
    );
    const blamed = async (id) =>
      (await csv(page, id)).reduce((sum, row) => sum + Number(row.blamed_network), 0);
    assert.deepEqual([Math.round(await blamed("blame")), await blamed("windows")], [3200, 3200]);

    await visit(page, `/player?player=cut&from=${at(80)}&to=${at(100)}`);
    assert.equal(await page.textContent("#tile-starved .figure"), "100.0%");
    assert.equal(await page.textContent("#tile-played .figure"), "20 s");
  });

  test("a server that died is not taken for a player who left, and a list says how much it shows", async () => {
    stack.sql(`INSERT INTO windows (time, server, session, sequence, player, played_us, commands)
               SELECT '${at(0)}'::timestamptz + n * interval '1 s', 'dead', 1, n, pseudonym('orphan'), 1e6, 62
               FROM generate_series(0, 599) n;
               SELECT ensure_partitions('server_health', '${at(0)}', now());
               INSERT INTO server_health VALUES ('${at(600)}', 'dead', 5e6, false, 1, 1, 312, 0, 0, 0, 0, 1, 1, 0, 0, now(), '${at(-5)}')`);
    const page = await open("player=orphan&range=all");
    await page
      .getByText(`ended at ${at(600).slice(0, 19).replace("T", " ")} UTC. The server stopped reporting.`)
      .waitFor();
    assert.match(await page.textContent("#windows header"), /The newest 500 of 600/);
    assert.equal(await page.locator("#windows tbody tr").count(), 500);
  });

  test("real freezes, outages and ends are told apart", async () => {
    await played;
    const page = await open("player=frozen-1");
    const [, seconds] = (await page.textContent("main")).match(/Their machine froze for ([\d.]+) s/);
    const away = number(`SELECT sum(away_us) / 1e6 ${of("frozen-1")}`);
    assert.ok(seconds > 3.5 && Math.abs(seconds - away) < 1.5, `${seconds} s of ${away}`);
    assert.equal((await csv(page, "sessions"))[0].ending, "server-stopped");

    await visit(page, "/player?player=outage-1");
    await page
      .getByText(/Their link was down for/)
      .first()
      .waitFor();
    await visit(page, "/player?player=dead-1");
    await page.getByText(/ended at .* UTC\. The link died/).waitFor();
    assert.doesNotMatch(await page.textContent("#tile-starved"), /packets lost/);
    await visit(page, "/player?player=leaver-1");
    assert.equal(await page.textContent("#sessions td[data-key=ending]"), "They left");
  });
});

describe("finding and recording a player", () => {
  const badge = (page) => page.textContent("#recording .badge");
  const lookUp = (page, name) =>
    replayed(page, async () => {
      await page.fill("[name=player]", name);
      await page.keyboard.press("Enter");
    });

  test("a short pseudonym finds its player, and a mistyped id nobody", async (t) => {
    stack.run("database", "reader", "reader");
    const reader = await stack.dashboard({}, stack.url.replace("user=slackline", "user=reader"));
    const pseudonym = stack.sql("SELECT pseudonym('frame')");
    for (const [page, refusal] of [
      [site.page, /No such player/],
      [await tab(t, site.browser, reader, { expected: REFUSALS }), /cannot look up real ids/],
    ]) {
      await open("range=all&player=fraem", page);
      assert.match(await page.textContent("main > .notice.bad"), refusal);
      assert.equal(await page.locator("#recording").count(), 0);
      await lookUp(page, pseudonym.slice(0, 12));
      assert.match(await page.textContent("#who"), new RegExp(pseudonym));
      assert.equal(await badge(page), "Off");
    }
  });

  test("the badge and the list say who is really recorded", async () => {
    await played;
    const page = await open("player=frozen-1");
    assert.equal(await badge(page), "On");
    await page.fill("[name=token]", "a guess");
    await page.getByRole("button", { name: "Record this player" }).click();
    await page.waitForSelector("#recording [role=alert]:has-text('admin token')");
    await lookUp(page, "leaver-1");
    assert.deepEqual([await badge(page), await page.isHidden("#recording [role=alert]")], ["Off", true]);

    for (const id of ["leaver-1", "laever-1"]) stack.run("experiment", "record", id);
    await lookUp(page, "laever-1");
    assert.equal(await badge(page), "Never seen");
    await visit(page, "/player");
    const listed = (await csv(page, "listed")).map(({ player, has_played }) => `${player}|${has_played}`);
    const expected = stack.sql("VALUES (pseudonym('leaver-1'), 'true'), (pseudonym('laever-1'), 'false')");
    assert.deepEqual(listed.sort(), expected.split("\n").sort());

    stack.run("database", "forget", "leaver-1");
    await lookUp(page, "leaver-1");
    assert.match(await page.textContent("main > .notice.bad"), /No such player/);
  });
});
