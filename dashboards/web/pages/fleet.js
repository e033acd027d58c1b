import { request } from "../api.js";
import { badge, card, grid, notice, section, tiles } from "../card.js";
import { overTime } from "../charts/lines.js";
import { look } from "../colours.js";
import {
  count,
  countAxis,
  duration,
  ms,
  msAxis,
  percent,
  period,
  several,
  shareAxis,
  tick,
} from "../format.js";
import { noRows } from "../parts/empty.js";
import { COLUMNS, timeColumn } from "../table.js";

/** @typedef {import("../table.js").Row} Row */

// The levels at which prometheus/alerts.yml fires.
const STARVED_SHARE = 0.05;
const LATENESS_MS = 8;
const LAG_S = 120;

/** @type {(value: number | null, limit: number) => import("../card.js").Tone} */
const over = (value, limit) => (value != null && value > limit ? "bad" : undefined);

/** @param {Row} data */
function answer({ recent, health }) {
  if (!recent.total.commands) return notice(undefined, `Nobody played from ${period(recent.range)}.`);
  /** @type {Row[]} */
  const hurt = recent.groups.filter((/** @type {Row} */ group) => over(group.starved_share, STARVED_SHARE));
  /** @type {(group: Row) => string} */
  const name = ({ platform, connection, region, build }) =>
    [platform, connection, region, build].filter(Boolean).join(" · ");
  const troubles = [
    hurt.length > 0 &&
      `Over ${STARVED_SHARE * 100}% of commands starve in ${several(hurt.length, "group")} of players; ` +
        `the worst is ${name(hurt[0])} at ${percent(hurt[0].starved_share)}.`,
    over(health.now.lateness_p99_ms, LATENESS_MS) &&
      `A server's ticks run ${ms(health.now.lateness_p99_ms)} late.`,
    over(health.now.lag_s, LAG_S) &&
      `Rows arrive ${duration(health.now.lag_s)} late, so these figures are behind.`,
    health.total.rows_dropped > 0 &&
      `${several(health.total.rows_dropped, "row")} dropped, so these figures miss some play.`,
  ].filter(Boolean);
  if (troubles.length > 0) return notice("bad", troubles.join(" "));
  return notice("good", `No group of players has over ${STARVED_SHARE * 100}% of its commands starved.`);
}

/** @param {Row} data */
function headline({ recent: { total, range }, health: { now, total: sums } }) {
  const lately = `in the last ${duration(range.to - range.from)} shown`;
  return tiles([
    {
      id: "players",
      label: "Players",
      value: now.players,
      format: count,
      detail: now.servers > 0 ? `on ${several(now.servers, "server")}` : "no server is reporting",
    },
    {
      id: "starved",
      label: "Starved commands",
      value: total.starved_share,
      format: percent,
      detail: lately,
      tone: over(total.starved_share, STARVED_SHARE),
    },
    { id: "buffering", label: "Mean buffering", value: total.buffering_ms, format: ms, detail: lately },
    {
      id: "lateness",
      label: "Tick lateness, p99",
      value: now.lateness_p99_ms,
      format: ms,
      detail: "on the worst server",
      tone: over(now.lateness_p99_ms, LATENESS_MS),
    },
    {
      id: "lag",
      label: "Pipeline lag",
      value: now.lag_s,
      format: duration,
      detail: now.rows_waiting == null ? "" : `${several(now.rows_waiting, "row")} waiting`,
      tone: over(now.lag_s, LAG_S),
    },
    {
      id: "dropped",
      label: "Rows dropped",
      value: sums.rows_dropped,
      format: count,
      detail: sums.hitches == null ? "" : `server hitches: ${count(sums.hitches)}`,
      tone: over(sums.rows_dropped, 0),
    },
  ]);
}

/** @param {Row} data */
function play({ range, series: rows, recent }) {
  return grid(
    card(
      { id: "starved", title: "Starved commands", note: "Input that had not arrived when it was due" },
      overTime(range, shareAxis("Commands"), [
        { ...look("Extrapolated", 0), rows, key: "extrapolated_share" },
        { ...look("Predicted", 5), rows, key: "predicted_share" },
      ]),
    ),
    card(
      { id: "buffering", title: "Buffering", note: "How long input waited on the server, on average" },
      overTime(range, msAxis("Buffering"), [
        { ...look("Buffering", 0), rows, key: "buffering_ms", style: "area" },
      ]),
    ),
    card(
      { id: "players", title: "Players", note: "Connected, on average, under these filters" },
      overTime(range, countAxis("Players"), [{ ...look("Players", 0), rows, key: "players", style: "area" }]),
    ),
    card(
      { id: "groups", title: "Who starves most", note: period(recent.range), short: true },
      {
        columns: [
          { key: "platform", label: "Platform" },
          { key: "connection", label: "Connection" },
          COLUMNS.starved,
          COLUMNS.buffering,
          { key: "region", label: "Region" },
          { key: "build", label: "Build" },
        ],
        rows: recent.groups,
      },
    ),
  );
}

/** @param {Row} health */
function servers({ range, series: rows, servers }) {
  return grid(
    card(
      {
        id: "lateness",
        title: "Tick health",
        note: "How long after its deadline a tick began, on the worst server",
      },
      overTime(range, msAxis("Lateness"), [
        { ...look("99th percentile", 0), rows, key: "lateness_p99_ms" },
        { ...look("Worst tick", 5), rows, key: "lateness_max_ms", style: "thin" },
      ]),
    ),
    card(
      {
        id: "hitches",
        title: "Server hitches",
        note: `Ticks late enough to be blamed on the server, per ${duration(range.step)}`,
      },
      overTime(range, countAxis("Hitches"), [{ ...look("Hitches", 5), rows, key: "hitches", style: "bars" }]),
    ),
    card(
      { id: "lag", title: "Pipeline lag", note: "From a server's report to its arrival in the database" },
      overTime(range, { label: "Lag (s)", format: duration, tick }, [
        { ...look("Lag", 0), rows, key: "lag_s", style: "area" },
      ]),
    ),
    card(
      {
        id: "backlog",
        title: "Rows waiting and dropped",
        note: "Waiting rows are safe on a server's disk; dropped ones are gone",
      },
      overTime(range, countAxis("Rows"), [
        { ...look("Waiting", 0), rows, key: "rows_waiting" },
        { ...look("Dropped", 5), rows, key: "rows_dropped", style: "bars" },
      ]),
    ),
    card(
      { id: "servers", title: "Servers", note: "Each one's last report", wide: true },
      {
        columns: [
          { key: "server", label: "Server" },
          {
            key: "reporting",
            label: "State",
            cell: (row) => (row.reporting ? badge("Reporting", "good") : badge("Silent")),
          },
          timeColumn("last_report", "Last report"),
          { key: "players", label: "Players", format: count },
          { key: "matches", label: "Matches", format: count },
          { key: "lateness_p99_ms", label: "Lateness, p99", format: ms },
          { key: "rows_produced", label: "Rows produced", format: count },
          { key: "rows_stored", label: "Stored", format: count },
          { key: "rows_waiting", label: "Waiting", format: count },
          { key: "rows_dropped", label: "Dropped", format: count },
        ],
        rows: servers,
      },
    ),
  );
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Fleet",
  question: "Is anyone being hurt now?",
  range: "1h",
  async draw({ query, options }) {
    const data = await request("fleet", query);
    const { range, health } = data;
    if (data.series.length + health.series.length === 0) return { range, content: [noRows(await options)] };
    const scope = `Whole servers, whatever the filters on players; ${period(health.range)}`;
    return {
      range,
      simulated: data.simulated || health.simulated,
      content: [
        answer(data),
        headline(data),
        play(data),
        section("Servers and pipeline", scope),
        servers(health),
      ],
    };
  },
};
