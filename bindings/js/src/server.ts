// The server's half, for Node.

import { randomBytes } from "node:crypto";

import { Follower } from "./follower.js";
import { Ingest } from "./ingest.js";
import { expectKeys, expectFunctions, type Clock, Native, type Send, SlacklineError } from "./native.js";
import type { Counts, PlayerInfo, ServerOptions } from "./options.js";
import { Player } from "./player.js";
import { WASM } from "./server-wasm.js";
import { Spool } from "./spool.js";

export { type Clock, type Command, MAX_PACKET, type Packet, type Send, SlacklineError } from "./native.js";
export type { Counts, GameOptions, IngestOptions, PlayerInfo, ServerOptions } from "./options.js";
export type { Player, PlayerStatus, Step } from "./player.js";

const load = Native.loader(WASM);
const PLAYER_KEYS = "id matchId platform region connection build simulated deadlinePacing arms".split(" ");
/** How often finished rows are handed to the spool. */
const REPORT_MS = 1000;

interface Output {
  /** Records, each as a line of JSON. */
  lines: string[];
  warnings: string[];
}

/** JSON that the WebAssembly can read. A null is left out, and so gets its default. */
function toJson(fields: object): string {
  return JSON.stringify(fields, (_, value) => {
    // Half of a surrogate pair is no UTF-8.
    if (typeof value === "string") return value.toWellFormed();
    // JSON would make this a null.
    return Number.isNaN(value) ? "NaN" : (value ?? undefined);
  });
}

/** Throttles its players' clocks, assigns them to arms, and reports on them. One serves a process. */
export class Server {
  private readonly joined = new Set<Player>();
  private spool?: Spool;
  private follower?: Follower;
  private reportedAt = 0;
  private reportTimer?: NodeJS.Timeout;
  private stopped?: Promise<Counts>;

  private constructor(
    private readonly native: Native,
    private readonly clock: Clock,
    private readonly warn: (warning: string) => void,
  ) {}

  /** With `ingest`, this waits a few seconds for the experiments, and otherwise takes the last good ones. */
  static async start(options: ServerOptions): Promise<Server> {
    const { ingest, experiments, clock = () => performance.now(), onWarning, ...game } = options;
    expectFunctions({ clock, onWarning });
    const warn = (warning: string): void => {
      try {
        if (onWarning) return onWarning(warning);
      } catch {
        // Most warnings come from background work, where the game could not catch this.
      }
      console.warn(`slackline: ${warning}`);
    };
    const native = await load();
    const server = new Server(native, clock, warn);
    native.call("server_start", [clock(), Date.now()], toJson(game));
    if (experiments !== undefined) server.setExperiments(experiments);
    if (ingest) {
      expectKeys("ingest", ingest, ["url", "token", "dataFolder", "spoolBytes"]);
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
  join(who: PlayerInfo, send: Send): Player {
    expectKeys("a player", who, PLAYER_KEYS);
    expectFunctions({ send: send ?? null });
    const { id, matchId, deadlinePacing, ...attributes } = who;
    if (this.stopped) throw new SlacklineError("the server has stopped");
    // 53 random bits, which a number holds exactly.
    const session = Number(randomBytes(8).readBigUInt64LE() >> 11n);
    const info = { ...attributes, player: id ?? "", deadline_pacing: deadlinePacing };
    const input = toJson({ info, matchId: `${matchId ?? ""}` });
    this.native.call("server_join", [session, this.clock()], input);
    const onLeave = (): void => {
      this.joined.delete(player);
      // A game may stop ticking once it is empty.
      this.reportTimer ??= setTimeout(() => this.report(false), REPORT_MS).unref();
    };
    const player = new Player(this.native, this.clock, session, send, { onLeave, warn: this.warn });
    this.joined.add(player);
    return player;
  }

  /** In how many milliseconds to call {@link ticks} again. */
  untilTick(): number {
    // A loop that is still running after the stop must not spin.
    if (this.stopped) return 1000;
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
  setExperiments(file: string | Uint8Array): void {
    if (this.follower) {
      throw new SlacklineError(
        'this server follows ingest; start it with experiments: "" to set them yourself',
      );
    }
    if (typeof file !== "string" && !(file instanceof Uint8Array)) {
      throw new SlacklineError("experiments must be the text of an experiment file, or its bytes");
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
    // Twice, so that the last health record counts the last rows.
    this.report(false);
    this.report(true);
    await Promise.all([this.follower?.stop(), this.spool?.finish(patienceMs)]);
    return this.counts();
  }

  private report(last: boolean): void {
    this.reportedAt = this.clock();
    clearTimeout(this.reportTimer);
    this.reportTimer = undefined;
    const output: Output = JSON.parse(
      this.native.text("server_take", [], JSON.stringify({ rows: this.counts(), last })),
    );
    this.spool?.add(output.lines);
    for (const warning of output.warnings) this.warn(warning);
  }
}
