// The client's half, for a browser or for Node.

import { WASM } from "./client-wasm.js";
import {
  expectFunctions,
  type Clock,
  type Command,
  Native,
  type Packet,
  type Send,
  SlacklineError,
} from "./native.js";

export { type Clock, type Command, MAX_PACKET, type Packet, type Send, SlacklineError } from "./native.js";

const load = Native.loader(WASM);
/** The probe that announces a pause may be lost, so the server's next few packets each bring another. */
const PAUSE_REPEATS = 5;
/** For a frame that only probes. */
const noCommand = (): Command => ({ held: new Uint8Array() });

/** What one call of {@link Client.advance} did. */
export interface Advance {
  /** The new commands, oldest first. Predict your own player by one quantum for each. */
  commands: { number: number; command: Command }[];
  /** How fast the command clock runs against the wall clock: 1 on target. */
  rate: number;
  /** Whether the clock was set in one step, at the start or after a pause. Drop what you predicted. */
  jumped: boolean;
  /** If the player's arm paces by deadline: in how many milliseconds to advance again, frame or not. */
  untilDeadline?: number;
}

/** Makes each command just in time for the server, and resends it until it is acked. */
export class Client {
  /** How much input one command holds, once the server has said. */
  quantumMs?: number;
  /** The time between the server's ticks, likewise. */
  tickMs?: number;
  /** While paused: how many more times to tell the server. */
  private noticesLeft?: number;

  private constructor(
    private readonly native: Native,
    private readonly send: Send,
    private readonly clock: Clock,
  ) {}

  /** Make one for each connection. `send` is called only from `advance` and `pause`. */
  static async create(
    send: Send,
    { clock = () => performance.now() }: { clock?: Clock } = {},
  ): Promise<Client> {
    expectFunctions({ send: send ?? null, clock });
    return new Client(await load(), send, clock);
  }

  /** Takes a packet from the server, as soon as it arrives. Returns why it was refused, if it was. */
  receive(packet: Packet): string | undefined {
    if (this.noticesLeft !== undefined) {
      // The packet is dropped, so that the clock does not start during the pause.
      if (this.noticesLeft-- > 0) this.frame(noCommand);
      return undefined;
    }
    return this.native.receive("client_receive", [this.clock()], packet);
  }

  /**
   * Call it on every frame. It calls `sample` for each command that is due, which is none until the
   * clock is synced: read the controls there. Then it sends a packet.
   */
  advance(sample: (number: number) => Command): Advance {
    // What the server measured at the start of the pause is stale by now.
    if (this.noticesLeft !== undefined) this.native.call("client_resync");
    this.noticesLeft = undefined;
    return this.frame(sample);
  }

  private frame(sample: (number: number) => Command): Advance {
    const now = this.clock();
    const [first, count, rate, jumped, deadline, quantum, tick] = this.native.numbers("client_advance", [
      now,
    ]);
    if (quantum) [this.quantumMs, this.tickMs] = [quantum, tick];
    const commands = Array.from({ length: count }, (_, nth) => this.make(first + nth, sample(first + nth)));
    const packet = this.native.call("client_transmit");
    if (packet.length > 0) this.send(packet);
    const advance = { commands, rate, jumped: jumped === 1 };
    return Number.isNaN(deadline)
      ? advance
      : { ...advance, untilDeadline: Math.max(0, deadline - this.clock()) };
  }

  private make(number: number, command: Command): Advance["commands"][0] {
    const { held, once = new Uint8Array() } = command ?? {};
    if (!(held instanceof Uint8Array && once instanceof Uint8Array)) {
      throw new SlacklineError("a command must be { held, once }, each a Uint8Array; once may be left out");
    }
    this.native.call("client_set_command", [number, held.length], Uint8Array.from([...held, ...once]));
    // Copies, since the game may fill the same arrays for its next command.
    return { number, command: { held: Uint8Array.from(held), once: Uint8Array.from(once) } };
  }

  /**
   * Call it when the frames stop, as when the tab is hidden. The server then has the player stand
   * still, and counts them as away and not as late. The next `advance` syncs the clock again.
   */
  pause(): void {
    this.native.call("client_resync");
    this.noticesLeft = PAUSE_REPEATS;
    this.frame(noCommand);
  }

  /** Says that your snapshot of the server's tick with this number has just arrived. */
  snapshot(tick: number): void {
    this.native.call("client_snapshot", [this.clock(), tick]);
  }

  /**
   * The tick at which to draw the other players, with a fraction to interpolate by. Call it once for
   * each frame that you draw. It is undefined until a snapshot has come.
   */
  world(): number | undefined {
    return this.native.numbers("client_world", [this.clock()]).at(0);
  }
}
