// The example's server: node server.js [PORT]
// With SLACKLINE_INGEST_URL and SLACKLINE_INGEST_TOKEN it follows the experiments and sends its rows.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { MAX_PACKET, Server } from "slackline/server";
import { WebSocketServer } from "ws";

import { move } from "./rules.js";

const MAX_PLAYERS = 32;
const TIMEOUT_MS = 10_000;
/** A client that has this much waiting for it is sent no more until it has caught up. */
const MAX_BUFFERED_BYTES = 64 << 10;

const { SLACKLINE_INGEST_URL: url, SLACKLINE_INGEST_TOKEN: token = "" } = process.env;
const ingest = url ? { url, token, dataFolder: ".slackline/node-example" } : undefined;
const server = await Server.start({ name: "node-example", snapshotTicks: 1, ingest });

const library = import.meta.resolve("slackline/client");
const files = new Map(
  [
    ["/", "text/html", new URL("index.html", import.meta.url)],
    ["/page.js", "text/javascript", new URL("page.js", import.meta.url)],
    ["/rules.js", "text/javascript", new URL("rules.js", import.meta.url)],
    ["/slackline/client.js", "text/javascript", new URL("client.js", library)],
    ["/slackline/native.js", "text/javascript", new URL("native.js", library)],
    ["/slackline/client-wasm.js", "text/javascript", new URL("client-wasm.js", library)],
  ].map(([path, type, file]) => [path, { type: `${type}`, body: readFileSync(file) }]),
);
const http = createServer((request, response) => {
  const file = files.get(`${request.url}`.split("?")[0]);
  response.writeHead(file ? 200 : 404, { "content-type": file?.type ?? "text/plain" }).end(file?.body);
});

/**
 * @typedef {object} Avatar
 * @property {import("slackline/server").Player} player
 * @property {import("./rules.js").Body} body
 * @property {number} stepped The number of the last step that was simulated.
 * @property {string} policy
 * @property {(message: string) => void} send
 */

/** @type {Map<number, Avatar>} */
const avatars = new Map();
let joins = 0;

const sockets = new WebSocketServer({ server: http, path: "/play", maxPayload: MAX_PACKET });
sockets.on("connection", (socket, request) => {
  socket.on("error", () => socket.terminate());
  if (avatars.size >= MAX_PLAYERS) return socket.close(1013, "the game is full");
  /** @param {Uint8Array | string} message */
  const send = (message) => socket.bufferedAmount < MAX_BUFFERED_BYTES && socket.send(message);
  // A real game takes the id from its own sign-in.
  const query = new URLSearchParams(`${request.url}`.split("?")[1]);
  const id = query.get("player")?.slice(0, 64) || randomUUID();
  const player = server.join({ id, platform: "browser", simulated: query.has("simulated") }, send);
  const key = joins++;
  avatars.set(key, {
    player,
    body: { x: 300, y: 0, rise: 0 },
    stepped: 0,
    policy: player.status().policy,
    send,
  });
  socket.on("message", (packet) => player.receive(/** @type {Buffer} */ (packet)));
  // TCP can take many minutes to notice a dead link. A browser answers pings, also from a hidden tab.
  const timeout = setTimeout(() => socket.terminate(), TIMEOUT_MS);
  const pings = setInterval(() => socket.ping(), TIMEOUT_MS / 5);
  socket.on("pong", () => timeout.refresh());
  socket.on("close", () => {
    clearTimeout(timeout);
    clearInterval(pings);
    player.leave();
    avatars.delete(key);
  });
});

function runTicks() {
  for (const tick of server.ticks()) {
    for (const avatar of avatars.values()) {
      for (const step of avatar.player.steps) {
        avatar.body = move(avatar.body, step);
        avatar.stepped = step.number;
      }
      if (tick % 60 === 0) avatar.policy = avatar.player.status().policy;
    }
    const bodies = Object.fromEntries([...avatars].map(([key, { body }]) => [key, body]));
    for (const [you, { stepped, policy, send }] of avatars) {
      send(JSON.stringify({ tick, you, stepped, policy, bodies }));
    }
  }
  timer = setTimeout(runTicks, Math.ceil(server.untilTick()));
}
let timer = setTimeout(runTicks);

async function stop() {
  clearTimeout(timer);
  http.close().closeAllConnections();
  for (const socket of sockets.clients) socket.terminate();
  console.log("Rows:", JSON.stringify(await server.stop()));
}
process.once("SIGINT", stop).once("SIGTERM", stop);

http.listen(Number(process.argv[2] ?? 8080), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (http.address());
  console.log(`Play at http://127.0.0.1:${port}/`);
});
