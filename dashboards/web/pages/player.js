import { request } from "../api.js";
import { badge, card, cardHeader, grid, notice, tiles } from "../card.js";
import { overTime } from "../charts/lines.js";
import { armLook, look, named } from "../colours.js";
import { field, form, html, input } from "../dom.js";
import { go, link } from "../filters.js";
import { count, duration, ms, msAxis, percent, several, shareAxis } from "../format.js";
import { noRows } from "../parts/empty.js";
import { playerColumn, worstPlayers } from "../parts/players.js";
import { recordedSession, recordingSwitch } from "../parts/recording.js";
import { COLUMNS, timeColumn } from "../table.js";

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

/** @param {string | null} player */
const search = (player) =>
  form(
    { class: "controls", role: "search" },
    (values) => go(link("player", { player: String(values.get("player")).trim() })),
    field("Player id or pseudonym", input("player", { value: player }), true),
    html("button", { class: "primary", "data-focus": "look up" }, "Look up"),
  );

/** @param {Row} total */
function headline(total) {
  const starved = total.blamed_network + total.blamed_client + total.blamed_server;
  /** @type {(id: string, label: string) => import("../card.js").Tile} */
  const blame = (id, label) => ({
    id,
    label,
    value: total[`blamed_${id}`],
    format: count,
    detail: `of ${several(starved, "starved command")}`,
  });
  return tiles([
    {
      id: "played",
      label: "Played",
      value: total.played_s,
      format: duration,
      detail: several(total.windows, "window"),
    },
    {
      id: "buffering",
      label: "Mean buffering",
      value: total.buffering_ms,
      format: ms,
      detail: `over ${several(total.commands, "command")}`,
    },
    {
      id: "starved",
      label: "Starved commands",
      value: total.starved_share,
      format: percent,
      detail: total.loss_share == null ? "" : `${percent(total.loss_share)} of packets lost`,
    },
    blame("network", "Blame: network"),
    blame("client", "Blame: client's frame"),
    blame("server", "Blame: server hitch"),
  ]);
}

/**
 * @param {Row} data
 * @param {Options} options
 */
function windows({ windows: rows, total }, options) {
  const note =
    rows.length < total.windows
      ? `The newest ${count(rows.length)} of ${count(total.windows)}`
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
        {
          key: "arm",
          label: "Arm",
          cell: (row) => (row.arm ? named(armLook(options, row.experiment, row.arm)) : "–"),
        },
        COLUMNS.starved,
        COLUMNS.buffering,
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
];

/** @type {(query: URLSearchParams, options: Promise<Options>) => Promise<import("../pages.js").View>} */
async function directory(query, options) {
  const [players, { recorded, simulated }] = await Promise.all([
    request("players", query),
    request("recorded", query),
  ]);
  const recordings = card(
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
  );
  const lists =
    players.players + recorded.length > 0 ? grid(worstPlayers(players), recordings) : noRows(await options);
  return {
    range: players.range,
    simulated: players.simulated || simulated,
    content: [html("section", { class: "card" }, search(null)), lists],
  };
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Player",
  question: "What happened to this player?",
  range: "1h",
  async draw({ query, options: asked }) {
    const player = query.get("player");
    if (!player) return directory(query, asked);
    const [data, options] = await Promise.all([request("player", query), asked]);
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
      data.total.flagged > 0 &&
      notice(
        "bad",
        `In ${several(data.total.flagged, "window")} this client made commands too fast, or misreported its offset.`,
      );
    const figures =
      data.windows.length > 0
        ? [flagged, headline(data.total), grid(history(data), windows(data, options))]
        : [noRows(options, "This player has no windows in this time under these filters.")];
    return {
      range: data.range,
      simulated: data.simulated,
      content: [
        grid(who, recordingSwitch(data, options.allows_changes)),
        ...figures,
        ...(await recordedSession(data, query)),
      ],
    };
  },
};
