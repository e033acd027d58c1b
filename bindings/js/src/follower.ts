// Keeps a server on the fleet's newest experiments, or on the last good ones.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { save } from "./files.js";
import { type Ingest, NOT_INGEST } from "./ingest.js";
import type { Clock, Native } from "./native.js";

const ROUTE = "/v1/experiments";
const TIMEOUT_MS = 3000;
/** The mean time between two polls, and the longest that the service can ask for. */
const [INTERVAL_MS, MAX_INTERVAL_MS] = [2000, 30_000];

/** One version of the stored experiments. */
interface Document {
  version: number;
  config: string;
  lineage?: { warning: string | null };
}

/** What is kept across restarts. */
interface State {
  /** The version that is followed. */
  held: Document;
  /** The file that runs. It differs from `held` while the database has lost that version. */
  config: string;
}

export class Follower {
  private state: State;
  private readonly path: string;
  private etag = "";
  private intervalMs = INTERVAL_MS;
  /** The failure that was last logged, for as long as polls fail. */
  private failure = "";
  private readonly stopping = new AbortController();
  private running?: Promise<void>;

  constructor(
    private readonly native: Native,
    private readonly clock: Clock,
    private readonly ingest: Ingest,
    private readonly serverName: string,
    dataFolder: string,
    private readonly warn: (warning: string) => void,
  ) {
    this.path = join(dataFolder, "experiments.node.json");
    this.state = { held: { version: 0, config: "" }, config: "" };
  }

  /** Returns after the first poll, whether or not that worked. */
  async start(): Promise<void> {
    try {
      const saved: State = JSON.parse(await readFile(this.path, "utf8"));
      this.adopt(saved.held, saved.config);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code !== "ENOENT") this.warn(`${this.path} is ignored: ${message}`);
    }
    await this.tryPoll();
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    // Jitter of an eighth either way keeps a fleet's servers from polling in step.
    const wait = (): Promise<boolean> =>
      sleep(this.intervalMs * (0.875 + Math.random() / 4), true, { signal, ref: false }).catch(() => false);
    while (await wait()) await this.tryPoll();
  }

  private async tryPoll(): Promise<void> {
    let failure = "";
    await this.poll().catch((error: Error) => (failure = error.message));
    if (failure === this.failure || this.stopping.signal.aborted) return;
    this.failure = failure;
    const { version } = this.state.held;
    const kept = version > 0 ? `keeping version ${version} of the experiments` : "no stored experiments yet";
    this.warn(failure ? `${kept}: ${failure}` : "the stored experiments can be read again");
  }

  private async poll(): Promise<void> {
    const { held } = this.state;
    const { signal } = this.stopping;
    const query = new URLSearchParams({ server: this.serverName, version: `${held.version}` });
    const headers: HeadersInit = this.etag ? { "if-none-match": this.etag } : {};
    const { response, json } = await this.ingest.request(`${ROUTE}?${query}`, TIMEOUT_MS, {
      headers,
      signal,
    });
    const askedMs = Number(response.headers.get("slackline-next-poll-ms")) || 0;
    this.intervalMs = Math.min(Math.max(askedMs, INTERVAL_MS), MAX_INTERVAL_MS);
    if (response.status === 304) return;

    const offered = document(json);
    const continues = this.native.text("server_continues", [], JSON.stringify([held, offered])) === "true";
    const next = continues ? offered : await this.handBack(offered);
    if (next) this.adopt(next, next.config);
    if (next?.lineage?.warning) this.warn(next.lineage.warning);
    this.etag = response.headers.get("etag") ?? "";
    await save(this.path, JSON.stringify(this.state)).catch((error: Error) =>
      this.warn(`${error.message}; a restart in an outage would lose the experiments`),
    );
  }

  /**
   * Shows the held version to a database that does not have it, as after a restore. Following the
   * `offered` one could undo a kill switch. Returns the version to follow, if the database names one.
   */
  private async handBack(offered: Document): Promise<Document | undefined> {
    const { held } = this.state;
    let next: Document | undefined;
    try {
      const { json } = await this.ingest.request(ROUTE, TIMEOUT_MS, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(held),
        signal: this.stopping.signal,
      });
      if (json !== null) return (next = document(json));
    } finally {
      if (!next) this.adopt(held, this.native.text("server_kept_beside", [], offered.config));
    }
    this.warn(
      `keeping version ${held.version} of the experiments: the database is empty or another one. ` +
        "Restore it, or make any change there, and this server follows it",
    );
    return undefined;
  }

  private adopt(held: Document, config: string): void {
    const warning = this.native.text("server_set_experiments", [this.clock(), 1], config);
    if (warning) this.warn(warning);
    this.state = { held, config };
  }
}

function document(json: unknown): Document {
  if (typeof (json as Document)?.config !== "string") throw new Error(NOT_INGEST);
  return json as Document;
}
