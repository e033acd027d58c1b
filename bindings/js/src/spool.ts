// Keeps batches of records in files, and deletes each once the ingest service has confirmed it.

import { randomUUID } from "node:crypto";
import { mkdir, readFile, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";

import { claim } from "./destination.js";
import { save } from "./files.js";
import { type Ingest, NOT_INGEST } from "./ingest.js";
import { SlacklineError } from "./native.js";
import type { Counts, IngestOptions } from "./options.js";

interface Batch {
  /** `TIME-UUID-RECORDS-ROWS.jsonl.gz`. Rows are the records that {@link Counts} counts. */
  name: string;
  records: number;
  rows: number;
  bytes: number;
  /** Held in memory only if the file could not be written. */
  body?: Uint8Array<ArrayBuffer>;
}

interface Receipt {
  stored: number;
  duplicates: number;
  refused: number;
  refused_windows: number;
  refusals: { reason: string }[];
}

const NAME = /^\d+-[\da-f-]{36}-(\d+)-(\d+)\.jsonl\.gz$/;
/** Packed, this many stay well under the 1 MB that proxies often allow. */
const MAX_BATCH_RECORDS = 1000;
/** The spool's limit while files cannot be written. */
const MAX_MEMORY_BYTES = 64 << 20;
const TIMEOUT_MS = 60_000;
const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [100, 5000];

export class Spool {
  private readonly queue: Batch[] = [];
  private readonly rows = { produced: 0, stored: 0, dropped: 0 };
  private bytes = 0;
  private writing = Promise.resolve();
  private sending?: Promise<void>;
  private readonly stopping = new AbortController();
  /** The warnings that have been given since all was last well. */
  private readonly troubles = new Set<string>();

  private constructor(
    private readonly ingest: Ingest,
    private readonly folder: string,
    private readonly maxBytes: number,
    private readonly warn: (warning: string) => void,
  ) {}

  /** Starts to deliver what an earlier run left. */
  static async open(ingest: Ingest, options: IngestOptions, warn: (warning: string) => void): Promise<Spool> {
    const { dataFolder, spoolBytes = 2 ** 30 } = options;
    if (!dataFolder)
      throw new SlacklineError("ingest.dataFolder is missing; name a folder in which rows can wait");
    if (!(spoolBytes >= 1024))
      throw new SlacklineError(`ingest.spoolBytes is ${spoolBytes}; expected 1024 or more`);
    const spool = new Spool(ingest, join(dataFolder, "batches"), spoolBytes, warn);
    await mkdir(spool.folder, { recursive: true, mode: 0o700 }).catch((error: Error) => {
      throw new SlacklineError(`ingest.dataFolder cannot be used: ${error.message}`);
    });
    for (const name of (await readdir(spool.folder)).sort()) {
      const [, records, rows] = NAME.exec(name)?.map(Number) ?? [];
      const file = await stat(join(spool.folder, name)).catch(() => {});
      if (!records || !file) continue;
      spool.rows.produced += rows;
      spool.push({ name, records, rows, bytes: file.size });
    }
    await claim(join(spool.folder, "destination"), ingest, spool.queue.length > 0);
    spool.wake();
    return spool;
  }

  counts(): Counts {
    const { produced, stored, dropped } = this.rows;
    return { produced, stored, waiting: produced - stored - dropped, dropped };
  }

  /** Returns at once. Packing and writing happen on Node's worker threads. */
  add(lines: string[]): void {
    for (let at = 0; at < lines.length; at += MAX_BATCH_RECORDS) {
      const part = lines.slice(at, at + MAX_BATCH_RECORDS);
      const rows = part.filter((line) => line.startsWith('{"window"')).length;
      this.rows.produced += rows;
      this.writing = this.writing.then(() => this.write(part, rows));
    }
  }

  /** Delivers for up to `patienceMs`. What is left then stays on disk. */
  async finish(patienceMs: number): Promise<void> {
    await this.writing;
    const timer = setTimeout(() => this.stopping.abort(), patienceMs);
    await this.sending;
    clearTimeout(timer);
    for (const batch of this.queue) this.rows.dropped += batch.body ? batch.rows : 0;
  }

  private async write(lines: string[], rows: number): Promise<void> {
    const body = await promisify(gzip)(`${lines.join("\n")}\n`);
    const name = `${Date.now()}-${randomUUID()}-${lines.length}-${rows}.jsonl.gz`;
    const batch: Batch = { name, records: lines.length, rows, bytes: body.length };
    let fits = this.bytes + batch.bytes <= this.maxBytes;
    try {
      if (fits) await save(join(this.folder, name), body);
    } catch (error) {
      this.warnOnce(`rows wait in memory: ${this.folder} gives ${(error as NodeJS.ErrnoException).code}`);
      batch.body = body;
      fits = this.bytes + batch.bytes <= MAX_MEMORY_BYTES;
    }
    if (fits) {
      this.push(batch);
      this.wake();
    } else {
      this.rows.dropped += rows;
      this.warnOnce("the spool is full, so new rows are dropped");
    }
  }

  private push(batch: Batch): void {
    this.queue.push(batch);
    this.bytes += batch.bytes;
  }

  private wake(): void {
    if (this.queue.length > 0) this.sending ??= this.sendAll();
  }

  private async sendAll(): Promise<void> {
    const { signal } = this.stopping;
    for (let retryMs = FIRST_RETRY_MS; this.queue.length > 0 && !signal.aborted;) {
      try {
        await this.send(this.queue[0]);
        this.bytes -= this.queue.splice(0, 1)[0].bytes;
        retryMs = FIRST_RETRY_MS;
      } catch (error) {
        if (signal.aborted) break;
        this.warnOnce(`rows wait in the spool: ${(error as Error).message}`);
        // To the back, so that the others pass a batch that is always refused.
        this.queue.push(...this.queue.splice(0, 1));
        // Random, so that a fleet does not come back in step.
        await sleep(retryMs * (0.5 + Math.random() / 2), null, { signal }).catch(() => {});
        retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
      }
    }
    this.sending = undefined;
  }

  private async send(batch: Batch): Promise<void> {
    const path = join(this.folder, batch.name);
    const body = batch.body ?? (await this.read(batch));
    if (!body) return;
    const { json } = await this.ingest.request("/v1/rows", TIMEOUT_MS, {
      method: "POST",
      headers: { "content-encoding": "gzip", "slackline-unknown-keys": "ignore" },
      body,
      signal: this.stopping.signal,
    });
    const receipt = json as Receipt;
    if (receipt?.stored + receipt?.duplicates + receipt?.refused !== batch.records)
      throw new Error(NOT_INGEST);
    // A file that stays is only sent again after a restart, which does no harm.
    await rm(path).catch(() => {});
    this.rows.stored += batch.rows - receipt.refused_windows;
    this.rows.dropped += receipt.refused_windows;
    if (receipt.refused > 0) this.warnOnce(`records were refused: ${receipt.refusals[0].reason}`);
    else if (!batch.body && this.troubles.size > 0) {
      this.troubles.clear();
      this.warn("rows are being stored again");
    }
  }

  /** The batch's file. If that is gone or damaged, this counts its rows and returns nothing. */
  private async read({ name, rows }: Batch): Promise<Uint8Array<ArrayBuffer> | undefined> {
    const path = join(this.folder, name);
    try {
      const body = await readFile(path);
      await promisify(gunzip)(body);
      return body;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === "ENOENT") {
        // A server that shares the folder has delivered it, as when two overlap in a restart.
        this.rows.stored += rows;
      } else if (code?.startsWith("Z_")) {
        await rm(path, { force: true });
        this.rows.dropped += rows;
        this.warn(`${path} was damaged, and ${rows} rows are lost`);
      } else {
        throw error;
      }
      return undefined;
    }
  }

  private warnOnce(warning: string): void {
    if (!this.troubles.has(warning)) this.warn(warning);
    this.troubles.add(warning);
  }
}
