// Who is being recorded: a player's switch, and the lists of all.

import { explain, request } from "../api.js";
import { badge, card, cardHeader } from "../card.js";
import { field, fill, form, html, input } from "../dom.js";
import { redraw } from "../filters.js";
import { count, sentence, time } from "../format.js";
import { COLUMNS, timeColumn } from "../table.js";
import { playerColumn } from "./players.js";

/** @typedef {import("../table.js").Row} Row */

/** Why the switch last failed, and for whom; a refresh keeps it. */
let failure = { pseudonym: "", message: "" };

/**
 * What is true of a player's recording, which a server's own flags can start too.
 * @param {Row} state
 * @returns {[label: string, tone: import("../card.js").Tone, note: string]}
 */
function describe({ is_listed, is_arriving, has_played, last_recorded }) {
  const last = last_recorded ? `Last recorded at ${time(last_recorded)} UTC` : "Nothing is recorded yet";
  if (is_listed && !has_played)
    return ["Never seen", "warn", "On the list, but nobody has played under this id"];
  if (is_listed) return ["On", "good", `Keeps every packet and tick whenever they play. ${last}`];
  if (is_arriving) return ["On", "good", `By their server's own --record-player or --record-share. ${last}`];
  return ["Off", undefined, `Would keep every packet and tick from now on. ${last}`];
}

/**
 * @param {Row} player the answer of /api/player
 * @param {boolean} allowed
 */
export function recordingSwitch({ pseudonym, recording }, allowed) {
  if (failure.pseudonym !== pseudonym) failure = { pseudonym, message: "" };
  const outcome = html(
    "p",
    { class: "notice bad", role: "alert", hidden: !failure.message },
    failure.message,
  );
  /** @param {FormData} values */
  async function submit(values) {
    try {
      await request(
        "control/record",
        { reason: "from the Player page" },
        {
          method: "POST",
          headers: {
            "content-type": "application/json",
            authorization: `Bearer ${String(values.get("token")).trim()}`,
          },
          body: JSON.stringify({ player: pseudonym, on: !recording.is_listed }),
        },
      );
      failure = { pseudonym, message: "" };
      redraw();
    } catch (error) {
      failure = { pseudonym, message: sentence(explain(error)) };
      fill(outcome, failure.message).hidden = false;
    }
  }
  const controls = form(
    { class: "controls" },
    submit,
    field("Admin token", input("token", { type: "password", required: true, pattern: "[ -~]+" }), true),
    html("button", { "data-focus": "record" }, recording.is_listed ? "Stop recording" : "Record this player"),
  );
  const [label, tone, note] = describe(recording);
  return html(
    "section",
    { class: "card", id: "recording" },
    cardHeader("Recording", note, badge(label, tone)),
    allowed
      ? [controls, outcome]
      : html(
          "p",
          { class: "muted" },
          "To switch it here, start the dashboard with ",
          html("code", {}, "SLACKLINE_ADMIN_TOKEN"),
          " set.",
        ),
  );
}

/** @param {Row} data the answer of /api/recorded */
export function recordedLists({ recorded, listed }) {
  const shown =
    listed.players.length < listed.count
      ? `; the last ${count(listed.players.length)} of ${count(listed.count)}`
      : "";
  return [
    listed.count > 0 &&
      card(
        {
          id: "listed",
          title: "On the list to be recorded",
          note: `Servers record these whenever they play, whatever the filters here${shown}`,
          wide: true,
          short: true,
        },
        {
          columns: [
            playerColumn,
            {
              key: "has_played",
              label: "Has played",
              cell: (row) => (row.has_played ? "yes" : badge("Never seen", "warn")),
            },
            timeColumn("last_recorded", "Last recorded"),
          ],
          rows: listed.players,
        },
      ),
    card(
      {
        id: "recorded",
        title: "Recorded players",
        note: "These have timelines tick by tick; the newest first",
        wide: true,
        short: true,
        empty: "Nobody was recorded in this time.",
      },
      {
        columns: [
          playerColumn,
          { key: "platform", label: "Platform" },
          { key: "connection", label: "Connection" },
          COLUMNS.policy,
          timeColumn("last_seen", "Last recorded"),
        ],
        rows: recorded,
      },
    ),
  ];
}
