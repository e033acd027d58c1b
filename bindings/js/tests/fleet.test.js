// The Node server against a real ingest service and a real Postgres.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";

import { until } from "../../../dashboards/tests/stack.js";
import { Fleet, TOKEN } from "./fleet.js";
import { Game } from "./game.js";

const fleet = await Fleet.start();
after(() => fleet.close());

const ingest = (folder, more) => ({
  url: fleet.ingest,
  token: TOKEN,
  dataFolder: join(fleet.folder, folder),
  ...more,
});
const total = (server, sums) => fleet.sql(`SELECT ${sums} FROM player_windows WHERE server = '${server}'`);

const batchesIn = (folder) =>
  readdirSync(join(fleet.folder, folder, "batches"))
    .filter((name) => name.endsWith(".gz"))
    .map((name) => join(fleet.folder, folder, "batches", name));
const rowsOf = (batch) => `${gunzipSync(readFileSync(batch))}`.match(/^{"window"/gm) ?? [];
const rowsIn = (folder) => batchesIn(folder).flatMap(rowsOf);

test("every command is stored once, and a hidden tab that is closed is time away", async () => {
  const game = await Game.start({
    name: "whole",
    ingest: ingest("whole"),
    defaultPolicy: "constant:margin=40",
  });
  game.play(12_000);
  game.client.pause();
  game.isHidden = true;
  game.play(8000);
  const rows = await game.server.stop();
  assert.deepEqual(rows, {
    produced: Number(total("whole", "count(*)")),
    stored: rows.produced,
    waiting: 0,
    dropped: 0,
  });
  const played = game.steps.filter(({ source }) => source === "player").length;
  const sums = "sum(commands) - sum(starved), sum(silent_ends), sum(ends), round(sum(away_us) / 1e6)";
  assert.equal(total("whole", sums), `${played}|0|1|8`);
  assert.equal(
    fleet.sql("SELECT bool_or(last), max(players) FROM server_health WHERE server = 'whole'"),
    "t|1",
  );
  assert.deepEqual(game.warnings, []);
});

test("rows outlast a wrong token and a restart, and go to no other address", async () => {
  const first = await Game.start({
    name: "kept",
    ingest: ingest("kept", { token: "a-token-that-is-wrong" }),
  });
  first.play(6000);
  const { produced, waiting } = await first.server.stop(500);
  assert.ok(waiting > 0 && waiting === produced);
  assert.equal(first.warnings.filter((it) => /rows wait.*refuses the token/.test(it)).length, 1);
  const batches = join(fleet.folder, "kept/batches");
  for (const name of readdirSync(batches)) assert.equal(statSync(join(batches, name)).mode & 0o077, 0);

  const elsewhere = ingest("kept", { url: `${fleet.ingest}/other` });
  await assert.rejects(Game.start({ ingest: elsewhere }), /holds rows for/);
  const second = await Game.start({ ingest: ingest("kept") });
  await second.server.stop();
  assert.equal(total("kept", "count(*)"), `${produced}`);
  assert.deepEqual(readdirSync(batches), ["destination"]);
});

test("a full spool drops rows, and counts them", async () => {
  const full = ingest("full", { token: "a-token-that-is-wrong", spoolBytes: 2000 });
  const game = await Game.start({ ingest: full });
  game.play(130_000);
  const { waiting, dropped } = await game.server.stop(0);
  assert.ok(dropped > 0);
  assert.equal(waiting, rowsIn("full").length);
  assert.ok(game.warnings.some((it) => /spool is full/.test(it)));
});

test("a damaged batch is dropped and counted, and a second server on the folder doubles nothing", async () => {
  const first = await Game.start({
    name: "torn",
    ingest: ingest("torn", { token: "a-token-that-is-wrong" }),
  });
  first.play(130_000);
  const { waiting } = await first.server.stop(0);
  const torn = batchesIn("torn").find((batch) => rowsOf(batch).length === 1);
  writeFileSync(torn, readFileSync(torn).subarray(0, 50));
  const both = await Promise.all([1, 2].map(() => Game.start({ ingest: ingest("torn") })));
  const counts = await Promise.all(both.map(({ server }) => server.stop()));
  assert.ok(counts.every((it) => it.waiting === 0) && counts.some((it) => it.dropped === 1));
  assert.equal(total("torn", "count(*)"), `${waiting - 1}`);
});

test("the last player's row is delivered though the game has stopped ticking", async () => {
  const game = await Game.start({ name: "empty", ingest: ingest("empty") });
  game.play(2000);
  game.player.leave();
  await until("the row", () => total("empty", "sum(ends)") === "1");
  await game.server.stop();
});

test("a server follows the experiments, and keeps them through an outage and a lost database", async (t) => {
  const file = join(fleet.folder, "e.toml");
  writeFileSync(
    file,
    `[[experiment]]\nname = "e"\narm = [{ name = "a" }, { name = "b", policy = "acf", forced = ["bo"] }]`,
  );
  const start = async (more) => {
    const game = await Game.start({ name: "follower", ingest: ingest("follower", more) }, { id: "bo" });
    t.after(() => game.server.stop(0));
    return game;
  };
  const game = await start();
  assert.equal(game.player.status().policy, "forecast");
  fleet.run("experiment", "apply", file);
  await until("the arm", () => game.player.status().policy === "acf");
  await game.server.stop();

  const cutOff = await start({ token: "a-token-that-is-wrong" });
  assert.deepEqual(cutOff.player.status().arms, { e: "b" });
  cutOff.play(1000);
  await cutOff.server.stop(0);

  const empty = await fleet.replace();
  t.after(() => empty.close());
  await assert.rejects(start(), /holds rows for the database that was behind/);
  rmSync(join(fleet.folder, "follower/batches/destination"));
  const orphan = await start();
  await until("the warning", () => orphan.warnings.some((it) => /empty or another one/.test(it)));
  assert.equal(orphan.player.status().policy, "acf");
  await orphan.server.stop();
});
