// The example's client. Binary messages are Slackline's, and text messages are the game's snapshots.

import { Client } from "slackline/client";

import { LEFT, RIGHT, move } from "./rules.js";

/** @typedef {import("./rules.js").Body} Body */
/** @typedef {{ tick: number, you: number, stepped: number, policy: string, bodies: Record<number, Body> }} Snapshot */

const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));
const canvas = /** @type {CanvasRenderingContext2D} */ (document.querySelector("canvas")?.getContext("2d"));

let [keys, jump] = [0, 0];
/** @type {Record<string, number>} */
const KEYS = { ArrowLeft: LEFT, ArrowRight: RIGHT };
addEventListener("keydown", ({ key, repeat }) => {
  keys |= KEYS[key];
  if (key === " " && !repeat) jump = 1;
});
addEventListener("keyup", ({ key }) => (keys &= ~KEYS[key]));
// A window without the focus is not told when a key comes up.
addEventListener("blur", () => (keys = 0));

/** A tap waits here for the next command, so it is sent once at any frame rate. */
function readControls() {
  const command = { held: Uint8Array.of(keys), once: Uint8Array.of(jump) };
  jump = 0;
  return command;
}

const client = await Client.create((packet) => socket.readyState === WebSocket.OPEN && socket.send(packet));
/** @type {WebSocket} */
const socket = new WebSocket(`${location.origin.replace("http", "ws")}/play${location.search}`);
socket.binaryType = "arraybuffer";

/** @type {Snapshot[]} The last second's, oldest first. */
let snapshots = [];
/** @type {import("slackline/client").Advance["commands"]} Those that the server has not yet run. */
let predicted = [];
let deadline = 0;

socket.onmessage = ({ data }) => {
  if (typeof data !== "string") return client.receive(data);
  const snapshot = JSON.parse(data);
  snapshots = [...snapshots.slice(-60), snapshot];
  predicted = predicted.filter(({ number }) => number > snapshot.stepped).slice(-255);
  client.snapshot(snapshot.tick);
};
socket.onclose = () => (status.textContent = "Disconnected; reload to play again");

// A hidden tab gets no frames.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return;
  clearTimeout(deadline);
  client.pause();
});

function advance() {
  const { commands, jumped, untilDeadline } = client.advance(readControls);
  predicted = jumped ? commands : [...predicted, ...commands];
  clearTimeout(deadline);
  if (untilDeadline !== undefined) deadline = window.setTimeout(advance, Math.ceil(untilDeadline));
}

/** @param {Snapshot} newest */
function draw(newest) {
  const tick = client.world() ?? newest.tick;
  const before = snapshots.findLast((it) => it.tick <= tick) ?? snapshots[0];
  const after = snapshots.find((it) => it.tick > tick) ?? newest;
  const share = after === before ? 0 : (tick - before.tick) / (after.tick - before.tick);
  canvas.clearRect(0, 0, 640, 200);
  canvas.fillStyle = "gray";
  for (const [id, to] of Object.entries(after.bodies)) {
    const { x, y } = before.bodies[+id] ?? to;
    if (+id !== newest.you) canvas.fillRect(x + (to.x - x) * share, 180 - y - (to.y - y) * share, 20, 20);
  }
  const own = predicted.reduce((body, { command }) => move(body, command), newest.bodies[newest.you]);
  canvas.fillStyle = "royalblue";
  canvas.fillRect(own.x, 180 - own.y, 20, 20);
  status.textContent = `Playing under ${newest.policy}. The server has you at ${newest.bodies[newest.you].x}.`;
}

requestAnimationFrame(function frame() {
  if (socket.readyState > WebSocket.OPEN) return;
  advance();
  const newest = snapshots.at(-1);
  if (newest) draw(newest);
  requestAnimationFrame(frame);
});
