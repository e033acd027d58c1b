// The players who fare worst, each with a link to their page.

import { card } from "../card.js";
import { html } from "../dom.js";
import { link } from "../filters.js";
import { duration, period, prices, several } from "../format.js";
import { COLUMNS, timeColumn } from "../table.js";

/** @type {import("../table.js").Column} */
export const playerColumn = {
  key: "player",
  label: "Player",
  cell: ({ player }) =>
    html(
      "a",
      { href: link("player", { player }), title: player, "data-focus": `player ${player}` },
      html("code", {}, player.slice(0, 12)),
    ),
};

/** @param {import("../table.js").Row} data the answer of /api/players */
export function worstPlayers({ players, worst, range, ...priced }) {
  const note = `By cost (buffering, and ${prices(priced)}), among ${several(players, "player")} with at least 10 s of play from ${period(range)}`;
  return card(
    { id: "worst", title: "Players who fare worst", note, wide: true },
    {
      columns: [
        playerColumn,
        COLUMNS.cost,
        COLUMNS.starved,
        COLUMNS.buffering,
        { key: "platform", label: "Platform" },
        { key: "connection", label: "Connection" },
        timeColumn("last_seen", "Last seen"),
        { key: "played_s", label: "Played", format: duration },
      ],
      rows: worst,
    },
  );
}
