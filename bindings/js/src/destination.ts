// Keeps rows that wait from going to another database than the one that they were made for.

import { readFile } from "node:fs/promises";

import { save } from "./files.js";
import type { Ingest } from "./ingest.js";
import { SlacklineError } from "./native.js";

const TIMEOUT_MS = 3000;

interface Destination {
  url: string;
  /** The database's id, which stays the same when it moves or is restored. */
  database: string | null;
}

/** Notes the destination in the file at `path`. Throws if the folder `hasRows` for another. */
export async function claim(path: string, ingest: Ingest, hasRows: boolean): Promise<void> {
  const earlier: Destination | undefined = await readFile(path, "utf8")
    .then(JSON.parse)
    .catch(() => {});
  const database = await ingest.request("/v1/rows", TIMEOUT_MS, { method: "POST", body: "" }).then(
    ({ response }) => response.headers.get("slackline-database"),
    () => null,
  );
  const isSame = database && earlier?.database ? database === earlier.database : ingest.url === earlier?.url;
  if (hasRows && earlier && !isSame) {
    throw new SlacklineError(
      `the data folder holds rows for the database that was behind ${earlier.url}; use another ` +
        `folder, or delete ${path} to send them all the same`,
    );
  }
  const now: Destination = { url: ingest.url, database: database ?? (isSame ? earlier!.database : null) };
  // A full disk must not keep a game from starting. The spool warns of it.
  await save(path, JSON.stringify(now)).catch(() => {});
}
