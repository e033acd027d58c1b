// A player's recordings: the switch, a session tick by tick, and its replay under another policy.

import { explain, remembering, request } from "../api.js";
import { badge, card, cardHeader, notice, section } from "../card.js";
import { overTicks, zoomBar } from "../charts/timeline.js";
import { look } from "../colours.js";
import { field, fill, form, html, input, select } from "../dom.js";
import { change, redraw } from "../filters.js";
import { count, countAxis, iso, msAxis, sentence, several, time } from "../format.js";
import { drawRuns, POLICIES } from "./runs.js";

/** @typedef {import("../table.js").Row} Row */

const [ticks, replay] = [remembering("recording"), remembering("recording/replay")];
const outcome = html("p", { class: "notice bad", role: "alert", hidden: true });

/**
 * @param {Row} player
 * @param {boolean} allowed
 */
export function recordingSwitch({ pseudonym, recording }, allowed) {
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
          body: JSON.stringify({ player: pseudonym, on: !recording }),
        },
      );
      outcome.hidden = true;
      redraw();
    } catch (error) {
      fill(outcome, sentence(explain(error))).hidden = false;
    }
  }
  const controls = form(
    { class: "controls" },
    submit,
    field("Admin token", input("token", { type: "password", required: true, pattern: "[ -~]+" }), true),
    html("button", { "data-focus": "record" }, recording ? "Stop recording" : "Record this player"),
  );
  return html(
    "section",
    { class: "card", id: "recording" },
    cardHeader(
      "Recording",
      "Keeps every packet and tick from now on; servers may also record a sample",
      recording != null && (recording ? badge("On", "good") : badge("Off")),
    ),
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

/** @param {Row} recording */
function timelines({ axis, timeline, began, starved, ticks }) {
  /** @type {(key: string, label: string, colour: number, style?: "bars" | "thin") => Parameters<typeof overTicks>[2][0]} */
  const line = (key, label, colour, style) => ({ ...look(label, colour), key, values: timeline[key], style });
  return [
    zoomBar(axis),
    card(
      { id: "tick-signal", title: "Signal", note: `Buffered minus missing input, from ${time(began)} UTC` },
      overTicks(axis, msAxis("Signal"), [line("signal_ms", "Signal", 0, "thin")]),
    ),
    card(
      { id: "tick-target", title: "Target and offset", note: "Above the lowest offset in this recording" },
      overTicks(axis, msAxis("Offset"), [line("target_ms", "Target", 1), line("offset_ms", "Offset", 0)]),
    ),
    card(
      { id: "tick-window", title: "Window", empty: "This policy uses no window." },
      overTicks(axis, msAxis("Window"), [line("window_ms", "Window", 2)], { height: 140 }),
    ),
    card(
      {
        id: "tick-starved",
        title: "Starved commands",
        note: `${count(starved)} of ${count(ticks)} in this recording`,
      },
      overTicks(axis, countAxis("Commands"), [line("starved", "Starved", 5, "bars")], { height: 140 }),
    ),
  ];
}

/** @param {unknown} error */
const refused = (error) => [notice("bad", sentence(explain(error)))];

/**
 * @param {Row} player the answer of /api/player
 * @param {URLSearchParams} query
 */
export async function recordedSession({ pseudonym, sessions }, query) {
  /** @type {(session: Row) => string} */
  const id = ({ session, server }) => `${session}@${server}`;
  /** @type {Row | undefined} */
  const shown =
    sessions.find((/** @type {Row} */ session) => id(session) === query.get("session")) ?? sessions[0];
  if (!shown) return [];
  const { server, session, from, to, policy } = shown;
  const which = { player: pseudonym, server, session, from: iso(from), to: iso(to) };
  /** @type {(prefix: string) => Record<string, string>} */
  const zoomed = (prefix) => ({
    ...which,
    start: query.get(`${prefix}start`) ?? "",
    end: query.get(`${prefix}end`) ?? "",
  });

  const other = query.get("policy");
  // The policy that really ran goes through the same model, so that the two compare fairly.
  const policies = new Set([policy.includes("model=") ? null : policy, other].filter(Boolean));
  const asked = new URLSearchParams([
    ...Object.entries(zoomed("replay-")),
    ...[...policies].map((name) => ["policy", name]),
  ]);
  const [recorded, replayed] = await Promise.all([
    ticks(zoomed("")).then(timelines, refused),
    other ? replay(asked).then((result) => drawRuns(result, "replay-"), refused) : [],
  ]);

  const choices = sessions.map((/** @type {Row} */ each) => [
    id(each),
    `${time(each.from)}, ${several(each.ticks, "tick")}, on ${each.server}`,
  ]);
  const picker = select({ "data-focus": "session" }, choices, id(shown));
  picker.addEventListener("change", () =>
    change({ session: picker.value, start: null, end: null, "replay-start": null, "replay-end": null }),
  );
  const again = form(
    { class: "controls" },
    (values) => change({ session: id(shown), policy: String(values.get("policy")).trim() }),
    field("Policy", input("policy", { value: other ?? "forecast", list: "policies", required: true }), true),
    html(
      "datalist",
      { id: "policies" },
      POLICIES.map((value) => html("option", { value })),
    ),
    html("button", { class: "primary", "data-focus": "replay" }, "Replay"),
  );
  return [
    section("Tick by tick", `Recorded under ${policy}`),
    html("div", { class: "controls narrow" }, field("Recorded session", picker, true)),
    ...recorded,
    section("Replay this under another policy", "The same delays, losses and frames"),
    html("div", { class: "narrow" }, again),
    ...replayed,
  ];
}
