// node same-targets.js TRACE
// Gives the WebAssembly server the packets in a trace of the C++ example, and fails unless it answers
// every tick with the same target and ack. The packets are written and read as docs/protocol.md says.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { Server } from "slackline/server";

const zigzag = (value) => (value < 0 ? -2 * value - 1 : 2 * value);
const uint = (value) => (value < 128 ? [value] : [128 + (value % 128), ...uint(Math.floor(value / 128))]);

function ints(bytes) {
  const numbers = [];
  let [value, scale] = [0, 1];
  for (const byte of bytes) {
    [value, scale] = [value + (byte & 127) * scale, scale * 128];
    if (byte >= 128) continue;
    numbers.push(value % 2 ? -(value + 1) / 2 : value / 2);
    [value, scale] = [0, 1];
  }
  return numbers;
}

function commands([epoch, sent, sequence, offset, first, ...madeWith]) {
  const header = [epoch, 0, sequence, zigzag(sent), zigzag(offset), 0, 0, 0, 0, 0, zigzag(first)];
  // Each has its flags, no bytes that are held, and its offset.
  const each = madeWith.map((it, nth) => [1 << 6, 0, ...uint(zigzag(it - (madeWith[nth - 1] ?? offset)))]);
  return [1, 2, ...header.flatMap(uint), madeWith.length, ...each.flat()];
}

const players = new Map();
const equal = new Map();
let nowUs, rates, answer;

function take(packet) {
  if (packet[1] === 4) answer = [ints(packet.subarray(2))[1], 0];
  if (packet[1] === 5) answer = ints(packet.subarray(3)).slice(2, 4);
}

for (const [index, line] of readFileSync(process.argv[2], "utf8").trim().split(/\r?\n/).entries()) {
  const [kind, ...words] = line.split(" ");
  const [id, time, ...fields] = words.map(Number);
  const { server, player, policy } = players.get(id) ?? {};
  nowUs = time;
  if (kind === "timing") {
    rates = { quantumMs: id / 1000, tickMs: time / 1000 };
  } else if (kind === "policy") {
    const policy = words[2];
    const server = await Server.start({
      name: "same",
      ...rates,
      defaultPolicy: policy,
      clock: () => nowUs / 1000,
    });
    players.set(id, { server, player: server.join({ id: `${id}` }, take), policy });
  } else if (kind === "probe") {
    player.receive(Uint8Array.from([1, 1, ...[fields[0], 0, zigzag(fields[1])].flatMap(uint)]));
  } else if (kind === "commands") {
    player.receive(Uint8Array.from(commands(fields)));
  } else {
    answer = [];
    const steps = Array.from(server.ticks(), () => player.steps.length).reduce((sum, it) => sum + it, 0);
    assert.deepEqual([steps, ...answer], fields, `line ${index + 1}, ${policy}: ${[steps, ...answer]}`);
    equal.set(policy, (equal.get(policy) ?? 0) + Number(answer.length > 0));
  }
}
for (const policy of [...equal.keys()].sort()) {
  console.log(`${`${equal.get(policy)}`.padStart(7)} targets equal under ${policy}`);
}
