// A recorded session tick by tick, and its replay under another policy.

import { explain, remembering } from "../api.js";
import { card, notice, section } from "../card.js";
import { overTicks, zoomBar } from "../charts/timeline.js";
import { look } from "../colours.js";
import { field, form, html, input, select } from "../dom.js";
import { change } from "../filters.js";
import { count, countAxis, msAxis, sentence, several, time } from "../format.js";
import { flagFields, priceFields } from "./flags.js";
import { drawRuns, POLICIES } from "./runs.js";

/** @typedef {import("../table.js").Row} Row */

const [ticks, replay, choices] = [
  remembering("recording"),
  remembering("recording/replay"),
  remembering("replay"),
];

/** A session's name in an address. @type {(session: Row) => string} */
export const sessionId = ({ session, server }) => `${session}@${server}`;

/** @param {string} session */
export const showSession = (session) =>
  change({ session, start: null, end: null, "replay-start": null, "replay-end": null });

/** @param {Row} recording */
function timelines({ axis, timeline, began, starved, ticks, length_s }) {
  /** @type {(key: string, label: string, colour: number, style?: "bars" | "thin") => Parameters<typeof overTicks>[2][0]} */
  const line = (key, label, colour, style) => ({ ...look(label, colour), key, values: timeline[key], style });
  return [
    zoomBar(axis, length_s),
    card(
      { id: "tick-signal", title: "Signal", note: "Buffered minus missing input" },
      overTicks(axis, msAxis("Signal"), [line("signal_ms", "Signal", 0, "thin")], { began }),
    ),
    card(
      { id: "tick-target", title: "Target and offset", note: "Above the lowest offset in this recording" },
      overTicks(axis, msAxis("Offset"), [line("target_ms", "Target", 1), line("offset_ms", "Offset", 0)], {
        began,
      }),
    ),
    card(
      { id: "tick-window", title: "Window", empty: "This policy uses no window." },
      overTicks(axis, msAxis("Window"), [line("window_ms", "Window", 2)], { height: 140, began }),
    ),
    card(
      {
        id: "tick-starved",
        title: "Starved commands",
        note: `${count(starved)} of ${count(ticks)} in this recording`,
      },
      overTicks(axis, countAxis("Commands"), [line("starved", "Starved", 5, "bars")], { height: 140, began }),
    ),
  ];
}

/** @param {Row[]} policies */
const recordedUnder = ([first, ...later]) =>
  `Recorded under ${first.policy}` +
  later.map(({ policy, from }) => `, and from ${time(from).slice(11)} UTC under ${policy}`).join("");

/**
 * @param {Row[]} recordings those in the range
 * @param {string} shown
 */
function sessionPicker(recordings, shown) {
  /** @type {Map<string, string>} */
  const labels = new Map(
    recordings.map((each) => [
      sessionId(each),
      `${time(each.began)}, ${several(each.ticks, "tick")}, on ${each.server}`,
    ]),
  );
  if (!labels.has(shown)) labels.set(shown, `${shown}, not in this range or under these filters`);
  const picker = select({ "data-focus": "session" }, [...labels], shown);
  picker.addEventListener("change", () => showSession(picker.value));
  return html("div", { class: "controls narrow", id: "ticks" }, field("Recorded session", picker, true));
}

/**
 * @param {URLSearchParams} query
 * @param {import("./flags.js").Flag[]} flags
 * @param {string} [problem]
 */
const replayForm = (query, flags, problem) =>
  form(
    { class: "stack" },
    (values) => change(Object.fromEntries([...values].map(([key, value]) => [key, String(value).trim()]))),
    html(
      "div",
      { class: "controls" },
      field(
        "Policy",
        input("policy", { value: query.get("policy") ?? "forecast", list: "policies", required: true }),
        true,
      ),
      html(
        "datalist",
        { id: "policies" },
        POLICIES.map((value) => html("option", { value })),
      ),
      priceFields(query),
      html("button", { class: "primary", "data-focus": "replay" }, "Replay"),
    ),
    flagFields("The client and the server", flags, query, problem),
  );

/** @param {unknown} error */
const refused = (error) => ({ problem: sentence(explain(error)) });

/**
 * @param {Row} player the answer of /api/player
 * @param {string} shown the session, as `sessionId` names it
 * @param {URLSearchParams} query
 */
export async function recordedSession({ pseudonym, recordings }, shown, query) {
  // A server's name may hold an @ too.
  const [session, ...server] = shown.split("@");
  /** @type {(prefix: string) => string[][]} */
  const which = (prefix) =>
    Object.entries({
      player: pseudonym,
      session,
      server: server.join("@"),
      to: query.get("to") ?? "",
      start: query.get(`${prefix}start`) ?? "",
      end: query.get(`${prefix}end`) ?? "",
    });
  // A session that is still being played grows.
  const version = recordings.find((/** @type {Row} */ each) => sessionId(each) === shown)?.ticks;
  const { flags } = await choices({});
  const keys = ["policy", ...flags.model.map((/** @type {Row} */ { key }) => key)];
  const asked = new URLSearchParams([
    ...which("replay-"),
    ...[...query].filter(([key]) => keys.includes(key)),
  ]);
  const [recorded, replayed] = await Promise.all([
    ticks(new URLSearchParams(which("")), version).catch(refused),
    query.get("policy") ? replay(asked, version).catch(refused) : /** @type {Row} */ ({}),
  ]);
  const picker = sessionPicker(recordings, shown);
  if (recorded.problem) return [section("Tick by tick"), picker, notice("bad", recorded.problem)];
  return [
    section("Tick by tick", recordedUnder(recorded.policies)),
    picker,
    recorded.warning && notice("warn", sentence(recorded.warning)),
    ...timelines(recorded),
    section("Replay this under another policy", "The same delays, losses and frames, whatever the range"),
    replayForm(query, flags.model, replayed.problem),
    replayed.problem && notice("bad", replayed.problem),
    ...(replayed.runs ? drawRuns(replayed, "replay-") : []),
  ];
}
