// An empty private Postgres with an ingest service before it.

import { Stack, freePort } from "../../../dashboards/tests/stack.js";

export const TOKEN = "only-for-these-tests";

export class Fleet extends Stack {
  static async start(port) {
    const fleet = new Fleet();
    fleet.port = port ?? (await freePort());
    fleet.url = await fleet.serving(/postgres\S+/, ["database", "start", "--data", fleet.folder]);
    const flags = ["--listen", `127.0.0.1:${fleet.port}`, "--database-url", fleet.url];
    fleet.ingest = await fleet.serving(/http:\/\/[\d.:]+/, ["ingest", ...flags], {
      SLACKLINE_INGEST_TOKEN: TOKEN,
    });
    fleet.service = fleet.children.at(-1);
    return fleet;
  }

  /** Puts another, empty database behind the same address. */
  async replace() {
    this.service.kill("SIGINT");
    await this.service.ended;
    return Fleet.start(this.port);
  }
}
