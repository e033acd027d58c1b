import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { ROOT, Stack } from "../stack.js";
import { csv, drawn, launch, PAGES, tab, visit } from "./browser.js";

const BUFFERING = "sum(buffering_us) / 1000.0 / sum(commands)";
const stack = new Stack();
let browser, address;

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  address = await stack.dashboard();
});
after(() => Promise.all([browser?.close(), stack.close()]));

test("with no data, every page says so and shows no figure", async (t) => {
  const page = await tab(t, browser, address);
  for (const name of PAGES) {
    await visit(page, `/${name}`);
    assert.equal(await page.locator("nav [aria-current]").getAttribute("href"), `/${name}`);
    if (await page.locator("#filters *").count())
      assert.match(await page.textContent("main"), /No data/, name);
    assert.equal(await page.locator(".figure, canvas").count(), 0, name);
  }
});

describe("with data", () => {
  let views, player;
  before(() => {
    stack.sql(`CALL play(now() - interval '50 min', now() - interval '30 min', 60, 400);
               CALL play(now() - interval '15 min', now(), 60, 400); SELECT fold_totals()`);
    stack.run("lab", "input", "--up", "20", "--down", "20", "--store");
    player = stack.sql("SELECT player FROM windows ORDER BY time DESC LIMIT 1");
    views = [
      // Nobody played in the hour before, which Compare would otherwise look at.
      ...PAGES.map((name) => (name === "compare" ? "/compare?before_build=1.0&build=1.1" : `/${name}`)),
      `/player?player=${player}`,
      "/replay?link=wifi&policy=acf&policy=none",
      "/lab?view=playback",
    ];
  });

  test("every chart gives its data as CSV, marked as simulated", async (t) => {
    const page = await tab(t, browser, address);
    let charts = 0;
    for (const view of views) {
      await visit(page, view);
      const ids = await page
        .locator(".card:has(canvas, svg, .rows, table)")
        .evaluateAll((cards) => cards.map(({ id }) => id));
      for (const id of ids)
        assert.equal((await csv(page, id))[0].includes_simulated, "true", `${view} ${id}`);
      if (ids.length > 0) assert.match(await page.textContent("#status"), /simulated/);
      charts += ids.length;
    }
    assert.ok(charts >= 35, `only ${charts} charts`);
  });

  test("every page fits a phone, in the dark", async (t) => {
    const page = await tab(t, browser, address, {
      viewport: { width: 360, height: 740 },
      colorScheme: "dark",
    });
    for (const view of views) {
      await visit(page, view);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(15, 19, 24)");
    await page.click("#theme");
    assert.equal(await background(), "rgb(245, 246, 248)");
  });

  test("the figures are those of SQL over the windows", async (t) => {
    const page = await tab(t, browser, address);
    const expected = (where) =>
      `${stack.sql(`SELECT round(${BUFFERING}, 1) FROM player_windows WHERE ${where}`)} ms`;
    await visit(page, "/latency?platform=pc");
    assert.equal(await page.textContent("#tile-mean .figure"), expected("platform = 'pc'"));
    await visit(page, `/player?player=${player}`);
    assert.equal(await page.textContent("#tile-buffering .figure"), expected(`player = '${player}'`));
    await visit(page, "/experiment");
    assert.equal(
      await page.textContent("#arms tr:has([title=w400]) [data-key=buffering_ms] >> nth=0"),
      expected("arm = 'w400'"),
    );
    assert.equal(
      await page.textContent("#tile-units .figure"),
      stack.sql("SELECT count(DISTINCT player) FROM windows"),
    );
    await visit(page, "/fleet");
    const [{ time, buffering_ms }] = await csv(page, "buffering");
    const minute = stack.sql(
      `SELECT ${BUFFERING} FROM player_windows WHERE date_trunc('minute', time) = '${time}'`,
    );
    assert.ok(Math.abs(buffering_ms - minute) < 1e-9, `${buffering_ms} is not ${minute}`);
  });

  test("a gap in the middle is a gap, and a range with no rows is no data", async (t) => {
    // Chromium remarks on this test's own reading of pixels.
    const page = await tab(t, browser, address, { expected: /willReadFrequently/ });
    await visit(page, "/fleet?range=1h");
    const rows = await csv(page, "buffering");
    assert.match(
      rows.map((row) => (row.buffering_ms === "" ? " " : "x")).join(""),
      /^ +x{20,21} {14,15}x{15,16} *$/,
    );
    // The line's blue, in a column of pixels at so many minutes into the hour.
    const inked = (minutes) =>
      page.locator("#buffering .uplot").evaluate((plot, share) => {
        const [canvas, area] = [plot.querySelector("canvas"), plot.querySelector(".u-over")];
        const { data } = canvas
          .getContext("2d")
          .getImageData(area.offsetLeft + area.offsetWidth * share, 0, 1, canvas.height);
        return data.some((red, i) => i % 4 === 0 && data[i + 2] - red > 100);
      }, minutes / 60);
    assert.deepEqual([await inked(20), await inked(37), await inked(52)], [true, false, true]);

    for (const name of ["fleet", "experiment", "latency", "player"]) {
      await visit(page, `/${name}?from=2020-01-01&to=2020-01-02`);
      assert.match(await page.textContent("main"), /No data/);
      assert.equal(await page.locator(".figure, canvas").count(), 0, name);
    }
  });

  test("filters live in the URL and follow from page to page, by keyboard", async (t) => {
    const page = await tab(t, browser, address);
    await visit(page, "/fleet");
    await page.focus("[name=platform]");
    await page.keyboard.press("ArrowDown");
    await drawn(page);
    assert.equal(await page.evaluate(() => document.activeElement.name), "platform");
    await page.getByRole("link", { name: "Latency" }).press("Enter");
    await drawn(page);
    assert.equal(page.url(), `${address}/latency?platform=console`);
    assert.deepEqual([...new Set((await csv(page, "groups")).map((row) => row.platform))], ["console"]);
    await page.locator("#tail .chart").press("Home");
    assert.match(await page.textContent("#tail .tip"), /Median[\d.]+ ms/);
    await page.goBack();
    await page.waitForSelector("h1:text-is('Fleet')");
    assert.equal(await page.inputValue("[name=platform]"), "console");
  });

  test("an arm keeps its colour on every page and under any filter", async (t) => {
    const page = await tab(t, browser, address);
    const arm = stack.sql(`SELECT arm FROM windows WHERE player = '${player}' LIMIT 1`);
    const colours = [];
    for (const view of [
      "/experiment",
      "/experiment?platform=pc&connection=wifi",
      `/player?player=${player}`,
    ]) {
      await visit(page, view);
      const swatches = page.locator(`.name[title="${arm}"] .swatch`);
      assert.ok(await swatches.count(), view);
      colours.push(
        ...(await swatches.evaluateAll((all) =>
          all.map((swatch) => getComputedStyle(swatch).backgroundColor),
        )),
      );
    }
    assert.equal(new Set(colours).size, 1);
  });

  test("the read-only role draws the same cards", async (t) => {
    stack.run("database", "reader", "reader");
    const url = stack.url.replace("user=slackline", "user=reader");
    assert.equal(stack.sql("SELECT current_user", url), "reader");
    const pages = [await tab(t, browser, address), await tab(t, browser, await stack.dashboard({}, url))];
    for (const view of views.filter((view) => !view.startsWith("/replay"))) {
      await Promise.all(pages.map((page) => visit(page, view)));
      const [owner, reader] = await Promise.all(
        pages.map((page) => page.locator(".card:has(canvas, svg, .rows, table) h2").allTextContents()),
      );
      assert.ok(owner.length > 0, view);
      assert.deepEqual(reader, owner, view);
    }
  });

  test("names with HTML, quotes or a leading = stay text, on pages and in CSV", async (t) => {
    const [markup, formula] = [`<b class="made">it's, "x"</b>`, "=1+1"];
    stack.sql(`INSERT INTO windows (time, session, server, player, experiment, phase, arm, cohort, platform, region, policy,
                                    reason, played_us, commands, buffering_us)
               SELECT now() - interval '1 min', n, name, CASE n WHEN 1 THEN pseudonym(name) ELSE name || n END,
                      $$${markup}$$, 1, name, $$${markup}$$, name, name, name, name, 1e7, 625, 1e8
               FROM unnest(ARRAY[$$${markup}$$, '${formula}']) name, generate_series(1, 3) n`);
    const page = await tab(t, browser, address);
    const named = encodeURIComponent(markup);
    for (const view of [
      "/fleet",
      "/latency",
      "/player",
      `/player?player=${named}`,
      `/experiment?experiment=${named}`,
    ]) {
      await visit(page, view);
      for (const toggle of await page.locator("button:text-is('Table')").all()) await toggle.click();
      assert.ok((await page.textContent("main")).includes(markup), view);
      assert.equal(await page.locator(".made").count(), 0, view);
    }
    const arms = (await csv(page, "arms")).map((row) => row.arm);
    assert.deepEqual(arms.sort(), [`'${formula}`, markup]);
    await visit(page, "/player");
    const players = (await csv(page, "worst")).map((row) => row.player);
    assert.ok(players.includes(`'${formula}2`) && players.includes(`${markup}2`));
  });
});

test("the Experiment page shows outcomes, and why an arm that loses players cannot ship", async (t) => {
  const file = join(ROOT, "examples/quitting.toml");
  stack.run("simulate", file, "--players", "300", "--seconds", "15", "--quit-after", "500ms");
  const page = await tab(t, browser, address);
  await visit(page, "/experiment?experiment=quitting");
  assert.match(await page.textContent("#verdicts .blocker"), /tight.*Cannot ship.*play/);
  const rows = await csv(page, "outcomes");
  const retained = rows.find(({ metric, arm }) => metric === "retained" && arm === "tight");
  const stayed = stack.sql(`SELECT avg(value) FROM outcomes JOIN exposed_players e USING (player)
                            WHERE name = 'retained' AND e.arm = 'tight'`);
  assert.ok(Math.abs(retained.value - stayed) < 1e-9, `${retained.value} is not ${stayed}`);
  assert.equal(retained.finding, "worse");
  assert.ok(["hit_rate", "play_time"].every((name) => rows.some(({ metric }) => metric === name)));
  await visit(page, "/experiment?experiment=quitting&metric=retained");
  assert.equal(await page.textContent("#intervals .ends"), "← worsebetter →");
});

test("a background job that has stopped is announced", async (t) => {
  stack.sql(
    `INSERT INTO jobs (name, next_at, overdue_at, problem) VALUES ('archive', now(), now(), 'the disk is full')`,
  );
  t.after(() => stack.sql("DELETE FROM jobs WHERE name = 'archive'"));
  const page = await tab(t, browser, address);
  await page.goto("/latency");
  await page.getByText('"archive" has never run: the disk is full.').waitFor();
});

test("a dropped capture is replayed, and a bad one is explained", async (t) => {
  const page = await tab(t, browser, address, { expected: /status of 400/ });
  await visit(page, "/replay?policy=none&policy=fixed:margin=2");
  const drop = (name, text) =>
    page.setInputFiles("[type=file]", { name, mimeType: "text/csv", buffer: Buffer.from(text) });
  await drop("short.csv", "time_ms,delay_ms\n0,20\n10,20\n");
  await page.waitForSelector(".notice.bad:has-text('too short')");
  await drop(
    "steady.csv",
    `time_ms,delay_ms\n${Array.from({ length: 1500 }, (_, i) => `${i * 10},20\n`).join("")}`,
  );
  await page.waitForSelector("#frontier svg");
  // Unthrottled, a command is 32 ms early, less the mean wait for a frame at 60 Hz.
  const none = (await csv(page, "scores")).find((row) => row.policy === "none");
  assert.ok(Math.abs(none.buffering_ms - 24) < 0.1, none.buffering_ms);
  assert.equal(none.includes_simulated, undefined);
  await page.getByRole("button", { name: "Zoom in" }).click();
  await drawn(page);
  assert.equal(Math.round((await csv(page, "replay-offsets"))[0].time_s), 4);
});

test("with a token, a reader signs in and lands on the page they asked for", async (t) => {
  const token = "0123456789abcdef";
  const page = await tab(t, browser, await stack.dashboard({ SLACKLINE_DASHBOARD_TOKEN: token }), {
    expected: /status of 401/,
  });
  await page.goto("/latency?range=6h");
  await page.fill("[name=token]", token);
  await page.keyboard.press("Enter");
  await drawn(page);
  assert.equal(await page.inputValue("[name=range]"), "6h");
});
