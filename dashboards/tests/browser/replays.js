// The tests of the Replay page. They share the processes of player.test.js.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { SLACKLINE } from "../stack.js";
import { csv, drawn, visit } from "./browser.js";
import { CAPTURES, recordedSession, table, trace } from "./captures.js";

const POLICIES = ["fixed:window=400,margin=8", "forecast"];
/** A value for each of the model's flags, none of them the default. */
const MODEL = {
  price: "100",
  "extrapolation-price": "20",
  floor: "5",
  fps: "30",
  pacing: "deadline",
  client: "ddnet",
  quantum: "20",
  tick: "48",
  slew: "2%",
  "predict-when": "late",
  "start-offset": "400",
  headroom: "60",
  extrapolate: "1",
  "stand-still-after": "50",
  "warm-up": "2s",
  tail: "0",
};

/** What `slackline replay` prints, for the parameters of a page. */
export async function commandLine(source, parameters) {
  const flags = parameters.map(([key, value]) => `--${key.replace("start-offset", "start")}=${value}`);
  const { stdout, stderr } = await promisify(execFile)(SLACKLINE, [
    "replay",
    ...source,
    ...flags,
    "--format=json",
  ]);
  return {
    runs: JSON.parse(stdout),
    warnings: [...stderr.matchAll(/^warning: (.*)$/gm)].map(([, text]) => text),
  };
}

/** The page's table of scores must hold exactly these runs. */
export async function assertScores(page, runs) {
  const figures = (run) => [
    run.policy,
    ...["cost_ms", "buffering_ms", "starved_share", "dilation"].map((key) => Number(run[key])),
  ];
  const ranked = runs.toSorted((a, b) => a.cost_ms - b.cost_ms);
  assert.deepEqual((await csv(page, "scores")).map(figures), ranked.map(figures));
}

/** Does something that makes the page replay, and waits for the result. */
export async function replayed(page, action) {
  await page
    .locator("main > *")
    .first()
    .evaluate((old) => old.setAttribute("data-old", ""));
  await action();
  await page.waitForSelector("[data-old]", { state: "detached" });
  await drawn(page);
}

/** @param site holds `stack`, `address` and `page` once the tests run */
export function replayTests(site) {
  const policies = POLICIES.map((policy) => ["policy", policy]);
  const save = (name, content) => {
    writeFileSync(join(site.stack.folder, name), content);
    return join(site.stack.folder, name);
  };
  const recording = (pacing) =>
    recordedSession({ player: "ann", server: "s", session: 1, pacing }, Date.now(), 8)
      .map((record) => JSON.stringify(record))
      .join("\n");
  const drop = (page, path) => replayed(page, () => page.setInputFiles("[type=file]", path));
  const submit = (page) => replayed(page, () => page.getByRole("button", { name: "Replay" }).click());
  async function open() {
    await visit(site.page, `/replay?${new URLSearchParams(policies)}`);
    return site.page;
  }

  /** Holds the answer that the page draws equal to the command line's, in every field and warning. */
  async function assertSame(name, content, flags = {}) {
    const parameters = [...policies, ...Object.entries(flags)];
    const address = `${site.address}/api/replay?${new URLSearchParams([...parameters, ["file", name]])}`;
    const [page, expected] = await Promise.all([
      fetch(address, { method: "POST", body: content }).then((response) => response.json()),
      commandLine([save(name, content)], parameters),
    ]);
    const about = `${name} ${JSON.stringify(flags)}`;
    assert.equal(page.error, undefined, about);
    for (const run of page.runs) for (const own of ["timeline", "was_recorded"]) delete run[own];
    assert.deepEqual(
      page.runs,
      expected.runs.filter((run) => run.trace === page.trace),
      about,
    );
    assert.deepEqual(page.warnings, expected.warnings, about);
    return page.runs;
  }

  test("every kind of capture scores as on the command line", async () => {
    for (const capture of CAPTURES) await assertSame(...capture);
    for (const pacing of ["frame", "deadline", "game"]) await assertSame("session.jsonl", recording(pacing));
    const parquet = join(site.stack.folder, "rows.parquet");
    site.stack.run("export", parquet, "--player", "long-session");
    const columns = {
      "time-column": "time",
      "delay-column": "commands",
      "delay-unit": "ms",
      measure: "one-way",
    };
    await assertSame("capture.parquet", readFileSync(parquet), {
      ...columns,
      "link-column": "none",
      "sequence-column": "none",
    });
  });

  test("every setting that the page offers scores as on the command line", async () => {
    const { flags } = await (await fetch(`${site.address}/api/replay`)).json();
    const keys = (group) => group.map(({ key }) => key).sort();
    assert.deepEqual(keys(flags.model), Object.keys(MODEL).sort());
    const tried = new Set(CAPTURES.flatMap(([, , own = {}]) => Object.keys(own)));
    assert.deepEqual(
      keys(flags.reading).filter((key) => !tried.has(key)),
      [],
    );

    const usual = await assertSame("trace.csv", trace);
    for (const [key, value] of Object.entries(MODEL)) {
      const runs = await assertSame("trace.csv", trace, { [key]: value });
      // Standing still changes no score: those commands count as predicted either way.
      if (key !== "stand-still-after") assert.notDeepEqual(runs, usual, key);
    }
    await assertSame("trace.csv", trace, { policy: "hindsight" });
    await assertSame("session.jsonl", recording("frame"), { fps: "30" });
    await assertSame("session.jsonl", recording("deadline"), { pacing: "frame" });
  });

  test("a dropped recording plays with its own frames, and the form sends every setting", async () => {
    const [page, path] = [await open(), save("session.jsonl", recording("frame"))];
    await drop(page, path);
    const { runs } = await commandLine([path], policies);
    await assertScores(page, runs);

    await page.getByLabel("as recorded").check();
    await submit(page);
    await assertScores(page, [...runs, ...(await commandLine([path, "--as-recorded"], [])).runs]);

    await page.getByLabel("as recorded").uncheck();
    await page.getByText("The client and the server").click();
    for (const [key, value] of Object.entries(MODEL)) await page.fill(`[name=${key}]`, value);
    await submit(page);
    await assertScores(page, (await commandLine([path], [...policies, ...Object.entries(MODEL)])).runs);
    assert.match(await page.textContent("#scores header"), /predicted costs 1\.0 ms.*extrapolated 0\.2 ms/);
  });

  test("a file's settings are forgotten with it, and the policies and price are kept", async () => {
    const page = await open();
    await page.getByLabel("ewma").check();
    await page.fill("[name=price]", "200");
    await drop(
      page,
      save(
        "untimed.csv",
        table("rtt_ms", (it) => it.delay),
      ),
    );
    await page.fill("[name=interval]", "20");
    await submit(page);
    await page.waitForSelector("#scores");

    // The address names the file that its settings are for.
    await visit(page, page.url());
    await page.getByText("These settings are for untimed.csv").waitFor();
    const path = save("trace.csv", trace);
    await drop(page, path);
    const expected = await commandLine([path], [...policies, ["policy", "ewma"], ["price", "200"]]);
    await assertScores(page, expected.runs);

    appendFileSync(path, "8000,900\n");
    await replayed(page, () => page.getByRole("button", { name: "Zoom in" }).click());
    await assertScores(page, expected.runs);
  });

  test("of two files or two links, the page says which it shows", async () => {
    const page = await open();
    const [name, log] = CAPTURES.find(([name]) => name === "server.csv");
    const dataTransfer = await page.evaluateHandle(
      (files) => {
        const transfer = new DataTransfer();
        for (const [name, text] of files) transfer.items.add(new File([text], name));
        return transfer;
      },
      [
        [name, log],
        ["trace.csv", trace],
      ],
    );
    await replayed(page, () => page.dispatchEvent(".drop", "drop", { dataTransfer }));
    assert.match(await page.textContent("main"), /Of the 2 files that were dropped, only server\.csv/);
    await replayed(page, () => page.getByLabel("The file holds 2 links").selectOption("server.csv#bob"));
    await assertScores(page, (await commandLine([save(name, log), "--only=bob"], policies)).runs);
  });

  test("a mistyped policy goes back to its field, and a slack log shows what the game achieved", async () => {
    const page = await open();
    await page.fill("[name=another]", "acff");
    await submit(page);
    assert.match(await page.textContent("main .notice.bad"), /acff/);
    assert.equal(await page.locator("[type=checkbox][value=acff]").count(), 0);
    assert.equal(await page.inputValue("[name=another]"), "acff");

    await page.fill("[name=another]", "");
    const path = save(...CAPTURES.find(([name]) => name === "slack.csv"));
    await drop(page, path);
    const [{ measured_cost_ms }] = (await commandLine([path], policies)).runs;
    await page
      .getByText(`own controller cost ${measured_cost_ms.toFixed(measured_cost_ms < 100 ? 1 : 0)} ms`)
      .waitFor();
  });
}
