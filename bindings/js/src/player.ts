// The server's half of one connection.

import type { Clock, Command, Native, Packet, Send } from "./native.js";

const SOURCES = ["player", "repeated", "idle"] as const;

/** One quantum to simulate. For a missing command, `held` is the last one's, and later empty. */
export interface Step extends Required<Command> {
  /** The number that the client gave its command. */
  number: number;
  source: (typeof SOURCES)[number];
}

export interface PlayerStatus {
  /** What steers the client's command clock. */
  policy: string;
  /** The player's arm in each experiment that they are in. */
  arms: Record<string, string>;
  /** The offset that the client is asked to take; null until it plays. It includes the gap between the
   * two clocks' zeros, so only its changes mean something. */
  targetMs: number | null;
  /** Buffered minus missing input on the last tick; null likewise. */
  signalMs: number | null;
  /** Whether the client was caught with a fast clock or a false offset. */
  flagged: boolean;
}

/** A connected player, from {@link Server.join}. */
export class Player {
  /** What the last tick gave: simulate them in order. There is none while a late command is waited for. */
  steps: Step[] = [];
  /** How many late commands the server is waiting for. Extrapolate the player that far for others to see. */
  pending = 0;
  private hasLeft = false;
  private hasThrown = false;

  /** @internal */
  constructor(
    private readonly native: Native,
    private readonly clock: Clock,
    private readonly session: number,
    private readonly send: Send,
    private readonly owner: { onLeave(): void; warn(warning: string): void },
  ) {}

  /**
   * Takes a packet from the client, as soon as it arrives: holding it until a tick adds lag.
   * Returns why it was refused, if it was. That is the client's doing, so carry on.
   */
  receive(packet: Packet): string | undefined {
    if (this.hasLeft) return "the player has left";
    return this.native.receive("server_receive", [this.session, this.clock()], packet);
  }

  status(): PlayerStatus {
    return JSON.parse(this.native.text("server_status", [this.session]));
  }

  /** Ends the session, and hands over its last row. A second call does nothing. */
  leave(): void {
    if (this.hasLeft) return;
    this.hasLeft = true;
    this.steps = [];
    this.native.call("server_leave", [this.session, this.clock()]);
    this.owner.onLeave();
  }

  /**
   * Takes the tick's steps and sends its packets. `server_poll` in `../native` gives the format.
   * @internal
   */
  poll(): void {
    const output = this.native.call("server_poll", [this.session]);
    const view = new DataView(output.buffer);
    let at = 1;
    const part = (): Uint8Array<ArrayBuffer> => output.slice(at + 2, (at += 2 + view.getUint16(at, true)));
    this.pending = output[0];
    this.steps = [];
    while (at < output.length && !this.hasLeft) {
      const source = SOURCES.at(output[at++]);
      if (source)
        this.steps.push({ number: new Float64Array(part().buffer)[0], held: part(), once: part(), source });
      else this.deliver(part());
    }
  }

  /** A transport that throws for one player, as a closed data channel does, must not cost all their tick. */
  private deliver(packet: Uint8Array<ArrayBuffer>): void {
    try {
      this.send(packet);
    } catch (error) {
      if (!this.hasThrown) this.owner.warn(`a player's send threw, so its packets are lost: ${error}`);
      this.hasThrown = true;
    }
  }
}
