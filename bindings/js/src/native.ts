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
const modules = new Map<string, Promise<WebAssembly.Module>>();

async function compile(url: URL): Promise<WebAssembly.Module> {
  // Node cannot fetch a file. Bundlers leave this way of importing alone.
  if (url.protocol === "file:") {
    return WebAssembly.compile(await process.getBuiltinModule("node:fs/promises").readFile(url));
  }
  const response = await fetch(url);
  if (!response.ok) throw new SlacklineError(`${url} gave status ${response.status}; serve that file too`);
  return WebAssembly.compile(await response.arrayBuffer());
}

export class Native {
  private constructor(private readonly exports: Exports & WebAssembly.Exports) {}

  /** A new instance, whose memory the garbage collector frees. Each file is compiled once. */
  static async load(url: URL): Promise<Native> {
    const module = modules.get(url.href) ?? compile(url);
    modules.set(url.href, module);
    module.catch(() => modules.delete(url.href));
    const { exports } = await WebAssembly.instantiate(await module);
    return new Native(exports as Exports & WebAssembly.Exports);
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
        'a packet must be a Uint8Array or an ArrayBuffer; set a WebSocket\'s binaryType to "arraybuffer"',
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
