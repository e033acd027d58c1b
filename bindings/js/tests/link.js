// Plays a trace on TCP connections.

import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";

import { ROOT } from "../../../dashboards/tests/stack.js";

/** A reference trace as [time, delay] rows, less the lost. Without those traces, a simulated one. */
export function readTrace(name) {
  const path = join(ROOT, "../shared/traces", name);
  if (!existsSync(join(ROOT, "../shared"))) {
    const rows = Array.from({ length: 12_000 }, (_, nth) => [10 * nth, 20 + Math.abs((nth % 160) - 80)]);
    return { label: "a simulated trace", rows };
  }
  const lines = readFileSync(path, "utf8").trim().split("\n").slice(1);
  return {
    label: name,
    rows: lines.filter((line) => !line.endsWith(",")).map((it) => it.split(",").map(Number)),
  };
}

/** Passes `from` on to `to` in order, each chunk at least `delay()` later. */
function carry(from, to, delay) {
  let previous = Promise.resolve();
  const later = (action) => {
    const due = new Promise((resolve) => setTimeout(resolve, delay()));
    previous = Promise.all([previous, due]).then(action);
  };
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.end()));
  from.on("error", () => {});
}

/** A proxy for `port`. Each connection plays the trace from its start upstream, and has its min delay downstream. */
export async function link(port, rows) {
  const floor = rows.reduce((min, [, delay]) => Math.min(min, delay), Infinity);
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: "127.0.0.1", port, noDelay: true });
    const began = performance.now() - rows[0][0];
    let row = 0;
    carry(server, client, () => floor);
    carry(client, server, () => {
      while (rows[row + 1]?.[0] <= performance.now() - began) row++;
      return rows[row][1];
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return listener;
}
