// The server's half, for Node.

import { randomBytes } from "node:crypto";

import { Follower } from "./follower.js";
import { Ingest } from "./ingest.js";
import { type Clock, Native, type Send, SlacklineError } from "./native.js";
import type { PlayerInfo, ServerOptions } from "./options.js";
import { Player } from "./player.js";
import { type Counts, Spool } from "./spool.js";

export { type Clock, type Command, MAX_PACKET, type Packet, type Send, SlacklineError } from "./native.js";
export type { GameOptions, IngestOptions, PlayerInfo, ServerOptions } from "./options.js";
export type { Player, PlayerStatus, Step } from "./player.js";
export type { Counts } from "./spool.js";

/** How often finished rows are handed to the spool. */
const REPORT_MS = 1000;

interface Output {
  /** Records, each as a line of JSON. */
  lines: string[];
  warnings: string[];
}

/** Throttles its players' clocks, assigns them to arms, and reports on them. One serves a process. */
export class Server {
  private readonly joined = new Set<Player>();
  private spool?: Spool;
  private follower?: Follower;
  private reportedAt = 0;
  private stopped?: Promise<Counts>;

  private constructor(
    private readonly native: Native,
    private readonly clock: Clock,
    private readonly warn: (warning: string) => void,
  ) {}

  /** With `ingest`, this waits up to three seconds for the experiments, and then takes the last good ones. */
  static async start(options: ServerOptions): Promise<Server> {
    const { ingest, experiments, clock = () => performance.now(), onWarning, ...game } = options;
    const warn = onWarning ?? ((warning: string): void => console.warn(`slackline: ${warning}`));
    const native = await Native.load(new URL("server.wasm", import.meta.url));
    const server = new Server(native, clock, warn);
    native.call("server_start", [clock(), Date.now()], JSON.stringify(game));
    if (experiments !== undefined) server.setExperiments(experiments);
    if (ingest) {
      const service = new Ingest(ingest);
      server.spool = await Spool.open(service, ingest, warn);
      if (experiments === undefined) {
        server.follower = new Follower(native, clock, service, game.name, ingest.dataFolder, warn);
        await server.follower.start();
      }
    }
    return server;
  }

  /** Those who have joined and not left. */
  get players(): ReadonlySet<Player> {
    return this.joined;
  }

  /** Assigns a client that has connected. Ticks call `send` with the packets for it. */
  join({ id, matchId = "", deadlinePacing, ...attributes }: PlayerInfo, send: Send): Player {
    if (this.stopped) throw new SlacklineError("the server has stopped");
    // 53 random bits, which a number holds exactly.
    const session = Number(randomBytes(8).readBigUInt64LE() >> 11n);
    const info = { player: id ?? "", deadline_pacing: deadlinePacing, ...attributes };
    this.native.call("server_join", [session, this.clock()], JSON.stringify([info, matchId]));
    const player: Player = new Player(this.native, this.clock, session, send, () =>
      this.joined.delete(player),
    );
    this.joined.add(player);
    return player;
  }

  /** In how many milliseconds to call {@link ticks} again. */
  untilTick(): number {
    return Math.max(0, this.native.numbers("server_next_tick")[0] - this.clock());
  }

  /**
   * Runs each tick that is due, and yields its number. Simulate every player's `steps` before you
   * take the next. After a stall it yields each missed tick, or only the newest if they span a second.
   */
  *ticks(): Generator<number, void> {
    // A game that cannot keep up must still return to the event loop, where its packets are read.
    const called = this.clock();
    while (!this.stopped && this.native.numbers("server_next_tick")[0] <= called) {
      const [tick] = this.native.numbers("server_tick", [this.clock(), Date.now()]);
      if (tick === undefined) return;
      for (const player of this.joined) player.poll();
      if (called - this.reportedAt >= REPORT_MS) this.report(false);
      yield tick;
    }
  }

  /** Runs this experiment file, on a server that does not follow ingest's. Players move at once. */
  setExperiments(file: string): void {
    if (this.follower) {
      throw new SlacklineError(
        'this server follows ingest; start it with experiments: "" to set them yourself',
      );
    }
    this.native.call("server_set_experiments", [this.clock(), 0], file);
    this.report(false);
  }

  /** Where the players' rows are. */
  counts(): Counts {
    return this.spool?.counts() ?? { produced: 0, stored: 0, waiting: 0, dropped: 0 };
  }

  /**
   * Has every player leave, and delivers the last rows. What is not stored within `patienceMs` waits
   * in the data folder for the next start. Call it on SIGTERM too, or up to a minute of rows is lost.
   */
  stop(patienceMs = 10_000): Promise<Counts> {
    return (this.stopped ??= this.finish(patienceMs));
  }

  private async finish(patienceMs: number): Promise<Counts> {
    for (const player of this.joined) player.leave();
    this.report(false);
    this.report(true);
    await Promise.all([this.follower?.stop(), this.spool?.finish(patienceMs)]);
    return this.counts();
  }

  private report(last: boolean): void {
    this.reportedAt = this.clock();
    const output: Output = JSON.parse(
      this.native.text("server_take", [], JSON.stringify({ rows: this.counts(), last })),
    );
    this.spool?.add(output.lines);
    for (const warning of output.warnings) this.warn(warning);
  }
}
