import { request } from "../api.js";
import { badge, card, grid, notice, section, tiles } from "../card.js";
import { overTime } from "../charts/lines.js";
import { look } from "../colours.js";
import { html } from "../dom.js";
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

// The level at which prometheus/alerts.yml fires.
const STARVED_SHARE = 0.05;
const LIMIT = `${STARVED_SHARE * 100}%`;

/** @type {(players: Row) => boolean} */
const starves = ({ starved_share }) => starved_share > STARVED_SHARE;

/** @type {(group: Row) => string} */
function describe({ platform, connection, region, build, starved_share, players }) {
  const name = [platform, connection, region, build].filter(Boolean).join(" · ") || "one with no labels";
  return `${name}, at ${percent(starved_share)} among ${several(players, "player")}`;
}

/** @type {(data: Row) => [import("../card.js").Tone, string]} */
function verdict({ recent: { total, groups, range, min_players, is_past }, now }) {
  const when = `from ${period(range)}`;
  if (!total.commands) {
    const unheard = now.lost > 0 && !is_past;
    return [undefined, unheard ? `No player was heard ${when}.` : `Nobody played ${when}.`];
  }
  /** @type {Row[]} */
  const starving = groups.filter(starves);
  const hurt = starving.filter(({ players }) => players >= min_players);
  if (hurt.length > 0) {
    const where = `in ${several(hurt.length, "group")} of players ${when}`;
    return ["bad", `Over ${LIMIT} of commands starved ${where}. The worst is ${describe(hurt[0])}.`];
  }
  if (starves(total) && total.players >= min_players) {
    const among = several(total.players, "player");
    return ["bad", `${percent(total.starved_share)} of commands starved among ${among} ${when}.`];
  }
  const calm = `No group of ${min_players} or more players had over ${LIMIT} of its commands starved ${when}.`;
  if (starving.length > 0) return [undefined, `${calm} A smaller one did: ${describe(starving[0])}.`];
  // Green says that all is well now, which takes players and every server's word.
  const { is_late, is_behind } = now.reporting;
  const isWell = !is_past && now.players > 0 && !(now.lost > 0 || is_late || is_behind);
  return [isWell ? "good" : undefined, calm];
}

/** @param {Row} data */
function answer(data) {
  const { total, dropped_most } = data.health;
  const [tone, text] = verdict(data);
  if (!dropped_most) return [notice(tone, text)];
  const dropped = `${several(total.rows_dropped, "row")} dropped, most on ${dropped_most}`;
  return [
    notice("bad", `${dropped}, so these figures miss some play.`),
    notice(tone === "good" ? undefined : tone, text),
  ];
}

/** @param {Row} data */
function headline({ recent: { total, range, min_players, is_past }, health: { total: sums }, now }) {
  const lately = `in the last ${duration(range.to - range.from)}${is_past ? " shown" : ""}`;
  const { servers, connections, lateness_p99_ms, is_late, lag_s, is_behind, rows_waiting } = now.reporting;
  /** @type {(isBad: boolean) => import("../card.js").Tone} */
  const badIf = (isBad) => (isBad ? "bad" : undefined);
  return tiles([
    {
      id: "players",
      label: "Players now",
      value: now.players > 0 || servers > 0 ? now.players : null,
      format: count,
      detail:
        servers > 0
          ? `of ${several(connections, "connection")} to ${several(servers, "server")}`
          : "no server is reporting",
    },
    {
      id: "starved",
      label: "Starved commands",
      value: total.starved_share,
      format: percent,
      detail: lately,
      tone: badIf(starves(total) && total.players >= min_players),
    },
    { id: "buffering", label: "Mean buffering", value: total.buffering_ms, format: ms, detail: lately },
    {
      id: "lateness",
      label: "Tick lateness now, p99",
      value: lateness_p99_ms,
      format: ms,
      detail: "on the worst server",
      tone: badIf(is_late),
    },
    {
      id: "lag",
      label: "Pipeline lag now",
      value: lag_s,
      format: duration,
      detail: rows_waiting == null ? "" : `${several(rows_waiting, "row")} waiting`,
      tone: badIf(is_behind),
    },
    {
      id: "dropped",
      label: "Rows dropped",
      value: sums.rows_dropped,
      format: count,
      detail: sums.hitches == null ? "" : `server hitches: ${count(sums.hitches)}`,
      tone: badIf(sums.rows_dropped > 0),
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
      {
        id: "groups",
        title: "Who starves most",
        note: `Groups of ${recent.min_players} or more players first; ${period(recent.range)}`,
        short: true,
      },
      {
        columns: [
          { key: "platform", label: "Platform" },
          { key: "connection", label: "Connection" },
          { key: "players", label: "Players", format: count },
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
function pipeline({ range, series: rows }) {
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
  );
}

/** @param {Row} server */
function stateBadge({ state, is_lost, is_late, is_behind }) {
  if (state === "stopped") return badge("Stopped");
  if (state === "silent") return badge("Silent", is_lost ? "bad" : undefined);
  if (is_behind) return badge("Rows late", "bad");
  return is_late ? badge("Ticks late", "bad") : badge("Reporting", "good");
}

/** @param {Row} now */
function serverTable({ servers }) {
  return card(
    {
      id: "servers",
      title: "Servers now",
      note: `The last report of ${several(servers.length, "server")}, those in trouble first`,
    },
    {
      columns: [
        { key: "state", label: "State", cell: stateBadge },
        {
          key: "server",
          label: "Server",
          cell: ({ server }) => html("span", { class: "name" }, html("span", {}, server)),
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
  );
}

/** No filter applies to servers, so they are marked as simulated apart from the players. @param {Row} data */
function serversAndPipeline({ health, now }) {
  const simulated = health.simulated || now.simulated;
  const scope = `Whole servers${simulated ? ", including those with only bots" : ""}, whatever the filters on players`;
  return html(
    "div",
    { class: "stack", "data-simulated": simulated },
    section("Servers and pipeline", `${scope}; ${period(health.range)}`),
    serverTable(now),
    health.series.length > 0 && pipeline(health),
  );
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Fleet",
  question: "Is anyone being hurt now?",
  range: "1h",
  async draw({ query, options }) {
    const data = await request("fleet", query);
    const { range, health, now } = data;
    if (data.series.length + health.series.length === 0) {
      const empty = noRows(await options, now.lost > 0 ? "Nothing was heard in this time." : undefined);
      return { range, content: [empty, now.servers.length > 0 && serversAndPipeline(data)] };
    }
    return {
      range,
      simulated: data.simulated,
      content: [
        html("div", { id: "answer", class: "stack" }, answer(data)),
        headline(data),
        play(data),
        serversAndPipeline(data),
      ],
    };
  },
};
