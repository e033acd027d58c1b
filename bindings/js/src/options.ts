// What a game gives its server, and the counts that it gets back.

import type { Clock } from "./native.js";

/** The game's name and rates. */
export interface GameOptions {
  /** The server's name, unique in the fleet, up to 256 bytes. */
  name: string;
  /** The time between ticks: 16, from 1 to 1,000. */
  tickMs?: number;
  /** How much input one command holds: one tick. */
  quantumMs?: number;
  /** For a rollback engine: each tick gives each player exactly one step, and waits for nobody. */
  oneStepPerTick?: boolean;
  /**
   * If clients run the world clock, the ticks from one snapshot to the next, up to 60. Without it
   * nobody is enrolled in an experiment that sets `world_policy`.
   */
  snapshotTicks?: number;
  /** The policy where the experiments name none: `forecast`. */
  defaultPolicy?: string;
}

/** The way to `slackline ingest`, which takes the rows and gives the experiments. */
export interface IngestOptions {
  /** Its address. `http://` to another host is refused unless `SLACKLINE_ALLOW_CLEARTEXT` is 1. */
  url: string;
  token: string;
  /** Keeps the rows that wait, and the last good experiments. */
  dataFolder: string;
  /** The most bytes of rows that wait there. Past it they are dropped and counted: 1 GiB. */
  spoolBytes?: number;
}

export interface ServerOptions extends GameOptions {
  /** Without it the server opens no socket and keeps no rows. */
  ingest?: IngestOptions;
  /** The contents of an experiment file, to run in place of the ingest service's experiments. */
  experiments?: string | Uint8Array;
  /** Told of a wrong token, an outage, or a mistake in the game's loop: `console.warn`. */
  onWarning?: (warning: string) => void;
  clock?: Clock;
}

/** Who a player is. Experiments form their cohorts from the attributes, which default to `unknown`. */
export interface PlayerInfo {
  /** The id that assignment hashes, up to 256 bytes. The database gets only its pseudonym. */
  id: string;
  /** The match, unique across the fleet, for experiments that are assigned by match. */
  matchId?: string;
  platform?: string;
  region?: string;
  connection?: string;
  build?: string;
  /** For a bot, whose rows are then marked as simulated. */
  simulated?: boolean;
  /** Whether the client follows `untilDeadline`. An arm that sets the pacing wins. */
  deadlinePacing?: boolean;
  /** Arms that a system of your own chose, by experiment. */
  arms?: Record<string, string>;
}

/** Where the players' rows are. `produced` is the sum of the other three. */
export interface Counts {
  /** Made by this server, or found in its data folder at the start. */
  produced: number;
  stored: number;
  waiting: number;
  /** Lost to a full spool, or refused by the database. */
  dropped: number;
}
