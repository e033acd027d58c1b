// What a player's figures leave out: freezes, outages, and how each session ended.

import { card, notice } from "../card.js";
import { button } from "../dom.js";
import { duration, time } from "../format.js";
import { COLUMNS, timeColumn } from "../table.js";
import { sessionId, showSession } from "./recording.js";

/** @typedef {import("../table.js").Row} Row */

/** @type {Record<string, string>} */
const CAUSES = {
  freeze: "Their machine froze",
  outage: "Their link was down",
  server: "The server stalled",
  silence: "Nothing came from them",
};

/** @type {Record<string, string>} */
const ENDINGS = {
  playing: "Not ended yet",
  left: "They left",
  silence: "The link died, or the game crashed",
  "server-stopped": "The server was stopped",
  "server-lost": "The server stopped reporting",
  unknown: "No end was recorded",
};

/** @param {Row} data the answer of /api/player */
export function summary({ interrupted, sessions: [last] }) {
  const sentences = interrupted.map(
    (/** @type {Row} */ { cause, length_s, times }) =>
      `${CAUSES[cause]} for ${duration(length_s)}${times > 1 ? `, over ${times} interruptions` : ""}.`,
  );
  if (["silence", "server-lost"].includes(last?.ending))
    sentences.push(`Their last session here ended at ${time(last.ended)} UTC. ${ENDINGS[last.ending]}.`);
  return sentences.length > 0 && notice("warn", sentences.join(" "));
}

/** @param {Row} data the answer of /api/player */
export function storyCards({ sessions, recordings, interruptions }) {
  const recorded = new Set(recordings.map(sessionId));
  /** @type {(row: Row) => import("../dom.js").Child} */
  const ticks = (row) =>
    recorded.has(sessionId(row))
      ? button("Show", { class: "quiet", "data-focus": `show ${sessionId(row)}` }, () => {
          showSession(sessionId(row));
          document.getElementById("ticks")?.scrollIntoView();
        })
      : "–";
  return [
    card(
      {
        id: "sessions",
        title: "Sessions",
        note: "Each as a whole, the newest first; at most 100",
        wide: true,
        short: true,
      },
      {
        columns: [
          timeColumn("began", "Began"),
          timeColumn("ended", "Ended"),
          { key: "length_s", label: "Length", format: duration },
          { key: "ending", label: "How it ended", cell: (row) => ENDINGS[row.ending] },
          COLUMNS.starved,
          COLUMNS.buffering,
          { key: "server", label: "Server" },
          { key: "session", label: "Recording", cell: ticks },
        ],
        rows: sessions.map((/** @type {Row} */ row) =>
          row.ending === "playing" ? { ...row, ended: null } : row,
        ),
      },
    ),
    interruptions.length > 0 &&
      card(
        {
          id: "interruptions",
          title: "Freezes and outages",
          note: "The newest 500 of half a second or more. A short one may be dated a few seconds late",
          wide: true,
          short: true,
        },
        {
          columns: [
            timeColumn("time", "Began"),
            { key: "length_s", label: "Length", format: duration },
            { key: "cause", label: "What happened", cell: (row) => CAUSES[row.cause] },
            { key: "server", label: "Server" },
          ],
          rows: interruptions,
        },
      ),
  ];
}
