import { Refusal, request } from "../api.js";
import { badge, card, cardHeader, grid, notice, tiles } from "../card.js";
import { overTime } from "../charts/lines.js";
import { armLook, look, named } from "../colours.js";
import { field, form, html, input } from "../dom.js";
import { go, link } from "../filters.js";
import { count, countAxis, duration, ms, msAxis, percent, sentence, several, shareAxis } from "../format.js";
import { CAUSES } from "../parts/causes.js";
import { noRows } from "../parts/empty.js";
import { worstPlayers } from "../parts/players.js";
import { recordedLists, recordingSwitch } from "../parts/recorded.js";
import { recordedSession, sessionId } from "../parts/recording.js";
import { storyCards, summary } from "../parts/story.js";
import { COLUMNS, MOST_ROWS_SHOWN, timeColumn } from "../table.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../api.js").Options} Options */

/** @type {Record<string, string>} */
const REASONS = {
  unthrottled: "no throttle",
  "least-delay": "the least delay seen",
  "fixed-window": "the extreme of a fixed window",
  period: "the extreme over one period of the signal",
  "frame-beat": "the extreme over the beat of frames and ticks",
  "no-period": "no period found, so the fallback window",
  smoothed: "a moving average of the need",
  quantile: "a quantile of recent needs",
  priced: "the least cost over recent needs",
  forecast: "a forecast of the need",
  "expert-margin": "the forecast, with a margin learned for this player",
  "expert-trend": "the delay's trend, which beat the forecast for this player",
  "expert-window": "the extreme of a window, which beat the forecast for this player",
  "expert-crossings": "the extreme over a period from zero crossings, which beat the forecast",
  "expert-acf": "the extreme over a period from the autocorrelation, which beat the forecast",
  "expert-psd": "the extreme over a period from the spectrum, which beat the forecast",
  "expert-constant": "a constant offset, which beat the forecast for this player",
  fallback: "no usable forecast, so a plain rule",
};

/** Who a starved command can be blamed on: the end of its field's name, and its look. */
const BLAMES = /** @type {const} */ ([
  ["network", CAUSES.link],
  ["client", CAUSES.frames],
  ["server", CAUSES.server],
]);

/** @param {string | null} player */
const search = (player) =>
  form(
    { class: "controls", role: "search" },
    (values) => go(link("player", { player: String(values.get("player")).trim() })),
    field("Player id or pseudonym", input("player", { value: player }), true),
    html("button", { class: "primary", "data-focus": "look up" }, "Look up"),
  );

/** @param {Row} data */
function headline({ total, window_count, interrupted }) {
  // Packets are known to be lost only once a later one arrives.
  const isLossKnown =
    total.loss_share != null && interrupted.every((/** @type {Row} */ { cause }) => cause !== "silence");
  // Nothing is blamed for a game's own client, so its 0 is no measurement.
  const isBlameKnown = !total.starved || BLAMES.some(([id]) => total[`blamed_${id}`] > 0);
  return tiles([
    {
      id: "played",
      label: "Played",
      value: total.played_s,
      format: duration,
      detail: several(window_count, "window"),
    },
    {
      id: "buffering",
      label: "Mean buffering",
      value: total.buffering_ms,
      format: ms,
      detail: `over ${several(Math.round(total.commands), "command")}`,
    },
    {
      id: "starved",
      label: "Starved commands",
      value: total.starved_share,
      format: percent,
      detail: isLossKnown ? `${percent(total.loss_share)} of packets lost` : "",
    },
    ...BLAMES.map(([id, { label }]) => ({
      id,
      label: `Blame: ${label.toLowerCase()}`,
      value: isBlameKnown ? total[`blamed_${id}`] : null,
      format: count,
      detail: isBlameKnown ? `of ${several(Math.round(total.starved), "starved command")}` : "not measured",
    })),
  ]);
}

/**
 * @param {Row} data
 * @param {Options} options
 */
function windows({ windows: rows, window_count }, options) {
  const note =
    window_count > MOST_ROWS_SHOWN
      ? `The newest ${count(MOST_ROWS_SHOWN)} of ${count(window_count)}`
      : "Newest first";
  return card(
    {
      id: "windows",
      title: "Windows",
      note: `${note}, each with the throttle's last decision in it`,
      wide: true,
    },
    {
      columns: [
        timeColumn("time", "Began"),
        { key: "length_s", label: "Length", format: duration },
        {
          key: "arm",
          label: "Arm",
          cell: (row) => (row.arm ? named(armLook(options, row.experiment, row.arm)) : "–"),
        },
        COLUMNS.starved,
        COLUMNS.buffering,
        ...BLAMES.map(([id, { label }]) => ({
          key: `blamed_${id}`,
          label: `Blame: ${label.toLowerCase()}`,
          format: count,
        })),
        { key: "signal_ms", label: "Signal", format: ms },
        { key: "window_ms", label: "Window", format: ms },
        { key: "correction_ms", label: "Target − offset", format: ms },
        {
          key: "reason",
          label: "Reason",
          cell: ({ reason }) => (Object.hasOwn(REASONS, reason) ? REASONS[reason] : (reason ?? "–")),
        },
        { key: "signal_kind", label: "Kind" },
        COLUMNS.policy,
        { key: "predict_when", label: "Prediction rule" },
        { key: "risk", label: "Risk", format: percent },
        { key: "away_s", label: "Away", format: duration },
        { key: "flagged", label: "Flagged", cell: (row) => (row.flagged ? badge("Flagged", "bad") : "no") },
        { key: "server", label: "Server" },
        { key: "match_id", label: "Match" },
      ],
      rows,
    },
  );
}

/** @param {Row} data */
const history = ({ played: range, series: rows }) => [
  card(
    { id: "starved", title: "Starved commands" },
    overTime(range, shareAxis("Commands"), [
      { ...look("Extrapolated", 0), rows, key: "extrapolated_share" },
      { ...look("Predicted", 5), rows, key: "predicted_share" },
    ]),
  ),
  card(
    { id: "buffering", title: "Buffering" },
    overTime(range, msAxis("Buffering"), [
      { ...look("Buffering", 0), rows, key: "buffering_ms", style: "area" },
    ]),
  ),
  card(
    { id: "blame", title: "Blame", note: "Starved commands in each step, by their cause" },
    overTime(
      range,
      countAxis("Starved commands"),
      BLAMES.map(([id, cause]) => ({ ...cause, rows, key: `blamed_${id}` })),
    ),
  ),
  card(
    { id: "away", title: "Away", note: "Time in which their game was frozen or gone; it holds no commands" },
    overTime(range, shareAxis("Time"), [{ ...look("Away", 3), rows, key: "away_share", style: "area" }]),
  ),
];

/** @type {(query: URLSearchParams, options: Promise<Options>) => Promise<import("../pages.js").View>} */
async function directory(query, options) {
  const [players, lists] = await Promise.all([request("players", query), request("recorded", query)]);
  const hasAny = players.players + lists.recorded.length + lists.listed.count > 0;
  return {
    range: players.range,
    simulated: players.simulated || lists.simulated,
    content: [
      html("section", { class: "card" }, search(null)),
      hasAny ? grid(worstPlayers(players), recordedLists(lists)) : noRows(await options),
    ],
  };
}

/**
 * A name that finds nobody is shown beside the search box, where it can be corrected.
 * @param {unknown} error
 */
function mendable(error) {
  if (error instanceof Refusal && [400, 404].includes(error.status))
    return { problem: sentence(error.message) };
  throw error;
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Player",
  question: "What happened to this player?",
  range: "1h",
  async draw({ query, options: asked }) {
    const player = query.get("player");
    if (!player) return directory(query, asked);
    const [data, options] = await Promise.all([request("player", query).catch(mendable), asked]);
    if (data.problem)
      return { content: [html("section", { class: "card" }, search(player)), notice("bad", data.problem)] };
    const { platform, connection, region, build } = data.windows[0] ?? {};
    const about = [
      player !== data.pseudonym && `Stored as ${data.pseudonym}`,
      platform,
      connection,
      region,
      build,
    ];
    const who = html(
      "section",
      { class: "card", id: "who" },
      cardHeader(player, about.filter(Boolean).join(" · ")),
      search(player),
    );
    const flagged =
      data.flagged > 0 &&
      notice(
        "bad",
        `In ${several(data.flagged, "window")} this client made commands too fast, or misreported its offset.`,
      );
    const figures =
      data.windows.length > 0
        ? [
            flagged,
            summary(data),
            headline(data),
            grid(history(data), storyCards(data), windows(data, options)),
          ]
        : [noRows(options, "This player has no windows in this time under these filters.")];
    const session = query.get("session") || data.recordings.map(sessionId)[0];
    return {
      range: data.range,
      pinned: session && { session },
      simulated: data.simulated,
      content: [
        grid(who, recordingSwitch(data, options.allows_changes)),
        ...figures,
        ...(session ? await recordedSession(data, session, query) : []),
      ],
    };
  },
};
