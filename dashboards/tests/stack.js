// Real processes for the tests: `slackline`, its private Postgres, Prometheus.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const ROOT = resolve(import.meta.dirname, "../..");
export const SLACKLINE = join(resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target"), "debug/slackline");

// Whoever runs the tests may have these set for their real database.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("SLACKLINE_")),
);

/** Retries `check` until it returns something truthy, and returns that. */
export async function until(what, check) {
  let last;
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(200)) {
    try {
      if ((last = await check())) return last;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`gave up waiting for ${what}; the last result was ${last}`);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Stack {
  folder = mkdtempSync(join(tmpdir(), "slackline-test-"));
  children = [];

  async open() {
    this.url = await this.serving(/postgres\S+/, ["database", "start", "--data", this.folder]);
    this.sql(readFileSync(join(import.meta.dirname, "fleet.sql")));
    return this;
  }

  start(program, args, more = {}) {
    const child = spawn(program, args, { cwd: this.folder, env: { ...env, ...more } });
    child.output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (child.output += text));
    child.ended = once(child, "close");
    this.children.push(child);
    return child;
  }

  /** Starts a command, and waits for the address that it prints. */
  async serving(pattern, args, more) {
    const child = this.start(SLACKLINE, args, more);
    await until(args[0], () => child.exitCode !== null || pattern.test(child.output));
    if (child.exitCode !== null) throw new Error(`${args[0]} ended: ${child.output}`);
    return child.output.match(pattern)[0];
  }

  dashboard(more, url = this.url) {
    return this.serving(/http:\/\/[^/]+/, ["dashboard", "--listen", "0", "--database-url", url], more);
  }

  /** A game server with bots on it. Returns its HTTP address. */
  async game() {
    const address = `127.0.0.1:${await freePort()}`;
    const experiments = join(ROOT, "examples/four-windows.toml");
    const flags = [
      "--http",
      address,
      "--experiments",
      experiments,
      "--row-seconds",
      "1",
      "--database-url",
      this.url,
    ];
    this.start(SLACKLINE, ["serve", ...flags]);
    await until("the game server", async () => (await fetch(`http://${address}/healthz`)).ok);
    this.start(SLACKLINE, ["bots", "--server", `http://${address}`, "--count", "12"]);
    return address;
  }

  run(...args) {
    return execFileSync(SLACKLINE, [...args, "--database-url", this.url], {
      env,
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  sql(input, url = this.url) {
    return execFileSync("psql", ["-XqAt", "-v", "ON_ERROR_STOP=1", url], {
      input,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  async close() {
    for (const child of this.children.reverse()) {
      // A test may have frozen it.
      child.kill("SIGCONT");
      child.kill("SIGINT");
      await child.ended;
    }
    rmSync(this.folder, { recursive: true, force: true });
  }
}
