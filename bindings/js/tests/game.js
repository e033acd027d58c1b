// One client and one server in virtual time, 30 ms apart.

import { Client } from "slackline/client";
import { Server } from "slackline/server";

export const STILL = { held: new Uint8Array() };

export class Game {
  now = 0;
  frameMs = 16;
  isHidden = false;
  sample = () => STILL;
  /** Which packets from the client are lost. */
  loses = () => false;
  made = [];
  steps = [];
  jumps = 0;
  warnings = [];
  inFlight = [];

  static async start(options = {}, info = { id: "ann" }) {
    const game = new Game();
    const carry = (to, packet) => game.inFlight.push({ at: game.now + 30, to, packet });
    const onWarning = (warning) => game.warnings.push(warning);
    game.server = await Server.start({ name: "test", clock: () => game.now, onWarning, ...options });
    game.player = game.server.join({ simulated: true, ...info }, (packet) => carry(game.client, packet));
    const send = (packet) => game.loses() || carry(game.player, packet);
    game.client = await Client.create(send, { clock: () => 123_456.789 + game.now });
    return game;
  }

  play(ms) {
    for (const end = this.now + ms; this.now < end;) {
      this.now += 1;
      while (this.inFlight[0]?.at <= this.now) {
        const { to, packet } = this.inFlight.shift();
        const refusal = to.receive(packet);
        if (refusal) this.warnings.push(refusal);
      }
      if (!this.isHidden && this.now % this.frameMs === 0) {
        this.advance = this.client.advance(this.sample);
        this.made.push(...this.advance.commands);
        this.jumps += this.advance.jumped;
      }
      for (const tick of this.server.ticks()) {
        this.tick = tick;
        this.steps.push(...this.player.steps);
      }
    }
  }
}
