// The Node server against a real ingest service and a real Postgres.

import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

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
  const { produced, waiting, dropped } = await game.server.stop(0);
  assert.ok(dropped > 0 && produced === waiting + dropped);
  assert.ok(game.warnings.some((it) => /spool is full/.test(it)));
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
  await cutOff.server.stop(0);

  const empty = await fleet.replace();
  t.after(() => empty.close());
  const orphan = await start();
  await until("the warning", () => orphan.warnings.some((it) => /empty or another one/.test(it)));
  assert.equal(orphan.player.status().policy, "acf");
  await orphan.server.stop();
});
