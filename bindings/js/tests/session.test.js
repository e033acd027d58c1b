import assert from "node:assert/strict";
import { test } from "node:test";

import { Server, SlacklineError } from "slackline/server";

import { Game } from "./game.js";

const file = (policy) => `[[experiment]]
name = "e"
arm = [{ name = "a", policy = "none" }, { name = "b", policy = "${policy}", forced = ["Zoë"] }]`;

test("at any frame rate, and with a fifth of the packets lost, each command runs in its own slot", async () => {
  for (const frameMs of [4, 17, 50]) {
    const game = await Game.start({ defaultPolicy: "constant:margin=150" });
    let sent = 0;
    // The same arrays each time, as a game that makes no garbage has them.
    const [held, once] = [new Uint8Array(32), new Uint8Array(1)];
    const sample = (number) => ({ held: held.fill(number >> 3), once: once.fill(number % 7) });
    Object.assign(game, { frameMs, sample, loses: () => ++sent % 5 === 0 });
    game.play(12_000);
    const made = new Map(game.made.map(({ number, command }) => [number, command]));
    for (const { number, source, ...command } of game.steps.slice(-500)) {
      assert.deepEqual([source, command], ["player", made.get(number)]);
    }
    assert.deepEqual([game.warnings, game.jumps, game.client.quantumMs], [[], 1, 16]);
  }
});

test("in an outage what is held is repeated, what acts once is not, and then the player stands", async () => {
  const game = await Game.start();
  game.sample = () => ({ held: Uint8Array.of(5), once: Uint8Array.of(1) });
  game.play(2000);
  game.loses = () => true;
  game.play(1000);
  const kinds = game.steps.slice(-100).map(({ source, held, once }) => `${source} ${held} ${once}`);
  assert.deepEqual([...new Set(kinds)], ["player 5 1", "repeated 5 ", "idle  "]);
});

test("a pause stops the player at once, and play goes on after it with one jump", async () => {
  const game = await Game.start({ defaultPolicy: "constant:margin=40" });
  game.sample = () => ({ held: Uint8Array.of(1) });
  game.play(2000);
  game.client.pause();
  Object.assign(game, { isHidden: true, steps: [] });
  game.play(60_000);
  assert.ok(game.steps.every(({ source }) => source !== "repeated"));
  Object.assign(game, { isHidden: false, made: [] });
  game.play(1000);
  assert.ok(game.made.length > 50 && game.made.length < 66, `${game.made.length} commands`);
  assert.deepEqual([game.jumps, game.steps.at(-1).source, game.warnings], [2, "player", []]);
});

test("new experiments move a connected player, whose clock slews by the new margin", async () => {
  const game = await Game.start({ experiments: file("constant:margin=20") }, { id: "Zoë" });
  game.play(3000);
  const before = game.player.status();
  assert.deepEqual([before.policy, before.arms], ["constant:margin=20", { e: "b" }]);
  game.server.setExperiments(file("constant:margin=100"));
  game.play(300);
  assert.equal(game.advance.rate, 1.1);
  game.play(3000);
  assert.equal(Math.round(game.player.status().targetMs - before.targetMs), 80);
  assert.equal(game.jumps, 1);
});

test("one step a tick gives exactly one, whatever is lost", async () => {
  const game = await Game.start({ tickMs: 20, oneStepPerTick: true });
  game.loses = () => game.now % 1000 > 800;
  for (let tick = 1; tick <= 500; tick++) {
    game.play(20);
    assert.deepEqual(
      game.player.steps.map(({ number }) => number),
      [tick],
    );
  }
});

test("a pause whose first packet is lost still stops the player", async () => {
  const game = await Game.start();
  game.play(2000);
  let sent = 0;
  Object.assign(game, { isHidden: true, steps: [], loses: () => sent++ === 0 });
  game.client.pause();
  game.play(1000);
  assert.ok(game.steps.filter(({ source }) => source === "repeated").length < 3);
});

test("a send that throws costs nobody a step, and is named once", async () => {
  const game = await Game.start();
  game.server.join({ id: "bo", matchId: 7, region: null }, () => assert.fail("closed"));
  game.play(1600);
  assert.deepEqual([game.tick, game.steps.at(-1).source, game.warnings.length], [100, "player", 1]);
});

test("the slowest tick plays", async () => {
  const game = await Game.start({ tickMs: 1000 });
  game.play(20_000);
  assert.equal(game.steps.at(-1).source, "player");
});

test("a loop that keeps coming late is warned, once", async () => {
  const game = await Game.start();
  for (; game.now < 20_000; game.now += 50) Array.from(game.server.ticks());
  assert.deepEqual(
    game.warnings.map((it) => /ticks ran 8 ms late/.test(it)),
    [true],
  );
});

test("deadline pacing says when the next command is due, and frame pacing does not", async () => {
  for (const deadlinePacing of [true, false]) {
    const game = await Game.start({}, { id: "ann", deadlinePacing });
    game.play(2000);
    assert.equal(game.advance.untilDeadline <= 18, deadlinePacing);
  }
});

test("the world clock draws a little behind the newest snapshot", async () => {
  const game = await Game.start({ snapshotTicks: 1 });
  game.play(160);
  assert.equal(game.client.world(), undefined);
  let drawn;
  for (let frames = 0; frames < 400; frames++) {
    game.play(16);
    game.client.snapshot(game.tick);
    drawn = game.client.world();
  }
  assert.ok(game.tick - drawn >= 0.24 && game.tick - drawn < 1.3, `${drawn} at ${game.tick}`);
});

test("a peer's bad packet is refused with its reason, and play goes on", async () => {
  const game = await Game.start();
  assert.match(game.player.receive(Uint8Array.of(9, 9)), /protocol version 9/);
  assert.match(game.player.receive(new ArrayBuffer(5000)), /5000 bytes/);
  assert.match(game.client.receive(new Uint8Array()), /ends inside/);
  game.play(1000);
  assert.equal(game.steps.at(-1).source, "player");
});

test("the game's own mistakes throw, and name the fix", async () => {
  const ingest = { url: "http://127.0.0.1:9", token: "0123456789abcdef" };
  for (const [options, message] of [
    [{ tickMS: 20 }, /unknown field `tickMS`/],
    [{ tickMs: NaN }, /^tickMs: invalid type/],
    [{ tickMs: 0.016 }, /0.016 ms; expected 1 to 1000/],
    [{ defaultPolicy: "fixed:windw=1" }, /windw/],
    [{ experiments: file("forecast:model=mine.bin") }, /reads no model file/],
    [{ clock: () => NaN }, /clock reads NaN/],
    [{ experiments: {} }, /text of an experiment file/],
    [{ onWarning: "log" }, /onWarning must be a function/],
    [{ ingest: { ...ingest, spoolbytes: 1 } }, /has no spoolbytes/],
    [{ ingest }, /dataFolder is missing/],
    [{ ingest: { ...ingest, token: undefined } }, /16 or more/],
    [{ ingest: { ...ingest, url: "http://ingest.invalid" } }, /in clear/],
  ]) {
    await assert.rejects(Server.start({ name: "test", ...options }), { name: "SlacklineError", message });
  }
  const game = await Game.start();
  assert.throws(() => game.server.join({}, () => {}), /id must have 1 to 256 bytes/);
  assert.throws(() => game.server.join({ userId: "bo" }, () => {}), /has no userId; expected id, matchId/);
  assert.throws(() => game.server.join({ id: "bo" }), /send must be a function/);
  assert.throws(() => game.client.receive(new Blob()), /binaryType/);
  for (const command of [undefined, { held: [1] }, { held: new Uint8Array(33) }]) {
    game.sample = () => command;
    assert.throws(() => game.play(1000), SlacklineError);
  }
});
