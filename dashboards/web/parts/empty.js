// What a page says when it has no rows.

import { nothing } from "../card.js";
import { button, html } from "../dom.js";
import { change, current } from "../filters.js";

/**
 * @param {import("../api.js").Options} options
 * @param {string} [why]
 */
export function noRows(options, why = "Nobody played in this time under these filters.") {
  if (options.source.length === 0) {
    return nothing(
      "No data yet",
      "Rows arrive a few seconds after the first player joins. To see some now, run ",
      html("code", {}, "slackline demo"),
      ".",
    );
  }
  const widen = button("Show all time", { "data-focus": "all time" }, () =>
    change({ range: "all", from: null, to: null }),
  );
  const mayHideBots = options.source.length > 1 && !current().get("source");
  const bots = mayHideBots && " Where there are people, bots and simulations are shown only under Source.";
  return nothing("No data", why, bots, current().get("range") !== "all" && widen);
}
