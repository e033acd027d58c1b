// Calls into one WebAssembly instance. `../native/exchange.rs` is the other side.

/** Thrown for a mistake in the game's own code or settings. The message names the fix. */
export class SlacklineError extends Error {
  override name = "SlacklineError";
}

interface Exports {
  memory: WebAssembly.Memory;
  input(length: number): number;
  output(): number;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export class Native {
  private constructor(private readonly exports: Exports & WebAssembly.Exports) {}

  /**
   * Gives a function that makes instances, whose memory the garbage collector frees. The WebAssembly
   * is `base64` inside a script, since no way of loading a file suits every bundler.
   */
  static loader(base64: string): () => Promise<Native> {
    let module: Promise<WebAssembly.Module> | undefined;
    return async () => {
      module ??= WebAssembly.compile(Uint8Array.from(atob(base64), (it) => it.charCodeAt(0)));
      const { exports } = await WebAssembly.instantiate(await module);
      return new Native(exports as Exports & WebAssembly.Exports);
    };
  }

  /** Calls an export, and returns a copy of its output. */
  call(name: string, numbers: number[] = [], input: Uint8Array | string = ""): Uint8Array<ArrayBuffer> {
    const { memory } = this.exports;
    const bytes = typeof input === "string" ? encoder.encode(input) : input;
    // Any call may grow the memory, which replaces its buffer. Addresses come back signed.
    const inputAt = this.exports.input(bytes.length) >>> 0;
    new Uint8Array(memory.buffer).set(bytes, inputAt);
    const length = (this.exports[name] as (...numbers: number[]) => number)(...numbers);
    const output = new Uint8Array(memory.buffer, this.exports.output() >>> 0, Math.abs(length)).slice();
    if (length < 0) throw new SlacklineError(decoder.decode(output));
    return output;
  }

  text(...call: Parameters<Native["call"]>): string {
    return decoder.decode(this.call(...call));
  }

  numbers(...call: Parameters<Native["call"]>): Float64Array {
    return new Float64Array(this.call(...call).buffer);
  }

  /** Hands over a peer's packet, and returns why it was refused, if it was. */
  receive(name: string, numbers: number[], packet: Packet): string | undefined {
    const bytes = packet instanceof ArrayBuffer ? new Uint8Array(packet) : packet;
    if (!(bytes instanceof Uint8Array)) {
      throw new SlacklineError(
        'a packet must be a Uint8Array or an ArrayBuffer; set a WebSocket\'s binaryType to "arraybuffer", ' +
          "and keep your own text messages apart",
      );
    }
    if (bytes.length > MAX_PACKET) return `the packet has ${bytes.length} bytes; the limit is ${MAX_PACKET}`;
    return this.text(name, numbers, bytes) || undefined;
  }
}

/** The most bytes in a packet, in either direction. */
export const MAX_PACKET = 1200;

/** A packet as a transport delivers it. */
export type Packet = Uint8Array | ArrayBuffer;

/** Sends one packet to the other half, on any transport. It may be lost, late or out of order. */
export type Send = (packet: Uint8Array<ArrayBuffer>) => void;

/** Milliseconds on a monotonic clock. The default is `performance.now()`. */
export type Clock = () => number;

/** One quantum of a player's input. Each part has up to 32 bytes, and zeros mean no input. */
export interface Command {
  /** What lasts, such as keys that are down. The server repeats it in place of a missing command. */
  held: Uint8Array;
  /** What must never be repeated, such as a shot or a jump. */
  once?: Uint8Array;
}

/** Throws unless each of these options is left out or a function. */
export function expectFunctions(options: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && typeof value !== "function")
      throw new SlacklineError(`${name} must be a function`);
  }
}

/** Throws if `object` has a key that is not `known`, so that a misspelt option is not ignored. */
export function expectKeys(name: string, object: object, known: string[]): void {
  const unknown = Object.keys(object).find((key) => !known.includes(key));
  if (unknown) throw new SlacklineError(`${name} has no ${unknown}; expected ${known.join(", ")}`);
}
