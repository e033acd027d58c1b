// An experiment's arms side by side: by platform, over time, and against each other.

import { card, grid } from "../card.js";
import { drawBars } from "../charts/bars.js";
import { overTime } from "../charts/lines.js";
import { drawPoints } from "../charts/points.js";
import { html } from "../dom.js";
import { count, ms, msAxis, percent, prices, shareAxis } from "../format.js";
import { COLUMNS } from "../table.js";
import { armColumn } from "./report.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../format.js").Axis} Axis */
/** @typedef {(arm: string) => import("../colours.js").Look} Looks */
/** @typedef {{id: string, title: string, key: string, axis: Axis, note: string}} Measure */

const STARVED = {
  id: "starved",
  title: "Starved commands",
  key: "starved_share",
  axis: shareAxis("Starved"),
  note: "Input that had not arrived when it was due: extrapolated or predicted",
};
const EXTRAPOLATION = {
  id: "extrapolation",
  title: "Extrapolation",
  key: "extrapolated_share",
  axis: shareAxis("Extrapolated"),
  note: "The first 48 ms or so of starving, when the server carries on with the player's last input. The rest is predicted",
};
const BUFFERING = {
  id: "buffering",
  title: "Buffering",
  key: "buffering_ms",
  axis: msAxis("Buffering"),
  note: "How long input waited on the server, on average",
};
const PLATFORM = { key: "platform", label: "Platform" };

/** @type {(rows: Row[], looks: Looks, measure: Measure) => HTMLElement} */
const sideBySide = (rows, looks, { id, title, key, axis, note }) =>
  card(
    { id: `${id}-by-platform`, title: `${title} by platform`, note },
    {
      columns: [
        PLATFORM,
        armColumn(looks),
        { key, label: title, format: axis.format },
        { key: "players", label: "Players", format: count },
        COLUMNS.commands,
      ],
      rows,
      chart: () =>
        drawBars(
          rows.map((row) => ({ group: row.platform || "unknown", look: looks(row.arm), value: row[key] })),
          axis.format,
        ),
    },
  );

/** @type {(data: Row, looks: Looks, measure: Measure) => HTMLElement} */
function armsOverTime({ range, arms, series }, looks, { id, title, key, axis }) {
  /** @type {(row: Row) => Row[]} */
  const own = ({ arm }) => series.filter((/** @type {Row} */ row) => row.arm === arm);
  const lines = arms.map((/** @type {Row} */ row) => ({ ...looks(row.arm), key, rows: own(row) }));
  return card({ id: `${id}-over-time`, title: `${title} over time` }, overTime(range, axis, lines));
}

/** What an arm with a fixed window sets besides its length, such as `margin=16`. @type {(row: Row) => string} */
const otherSettings = ({ policy }) =>
  policy
    .split(/[:,;] ?/)
    .filter((/** @type {string} */ part) => !/^(fixed$|window=)/.test(part))
    .sort()
    .join(",");

/**
 * Lines through the arms that differ only in the length of a fixed window, on each platform.
 * @type {(all: Row[], looks: Looks, measure: Measure) => HTMLElement | false}
 */
function againstWindow(all, looks, { id, title, key, axis }) {
  const rows = all
    .filter((row) => row.window_ms > 0 && row[key] != null)
    .sort((a, b) => a.window_ms - b.window_ms);
  if (new Set(rows.map((row) => row.window_ms)).size < 2) return false;
  const differ = new Set(rows.map(otherSettings)).size > 1;
  /** @type {(row: Row) => string} */
  const lineOf = (row) =>
    [row.platform || "unknown", differ && otherSettings(row)].filter(Boolean).join(", ");
  const groups = [...new Set(rows.map(lineOf))].sort().map((label, i) => ({
    label,
    // Colour means arm on this page, so lines differ in shade and dash.
    colour: ["var(--text)", "var(--muted)", "var(--edge)"][Math.floor(i / 2) % 3],
    dashed: i % 2 === 1,
    joined: true,
    points: rows
      .filter((row) => lineOf(row) === label)
      .map((row) => ({
        x: row.window_ms,
        y: row[key],
        name: `${row.arm} on ${row.platform || "unknown"}`,
        colour: looks(row.arm).colour,
      })),
  }));
  return card(
    {
      id: `${id}-by-window`,
      title: `${title} against window length`,
      note: "The arms with a fixed window: a line for each platform, margin and goal",
    },
    {
      columns: [
        PLATFORM,
        armColumn(looks),
        COLUMNS.policy,
        { key: "window_ms", label: "Window", format: ms },
        { key, label: title, format: axis.format },
      ],
      rows,
      chart: () => drawPoints({ x: msAxis("Window length"), y: axis, groups, logX: true }),
    },
  );
}

/** @type {(arms: Row[], looks: Looks, priced: Row) => HTMLElement} */
function tradeOff(arms, looks, priced) {
  const rows = arms.filter(({ commands }) => commands > 0);
  const groups = rows.map((row) => ({
    ...looks(row.arm),
    points: [{ x: row.buffering_ms, y: row.starved_share, name: row.arm, labelled: true }],
  }));
  return card(
    {
      id: "trade-off",
      title: "The trade-off",
      note: `Lower left is better; ${prices(priced)}`,
    },
    {
      columns: [armColumn(looks), COLUMNS.buffering, COLUMNS.starved, COLUMNS.cost],
      rows,
      chart: () => drawPoints({ x: msAxis("Buffering"), y: shareAxis("Starved"), groups }),
    },
  );
}

/** @type {(arms: Row[], looks: Looks) => HTMLElement} */
const armTable = (rows, looks) =>
  card(
    { id: "arms", title: "Arms", wide: true },
    {
      columns: [
        armColumn(looks),
        COLUMNS.policy,
        COLUMNS.commands,
        COLUMNS.extrapolated,
        COLUMNS.predicted,
        { key: "mispredicted_share", label: "Mispredicted", format: percent },
        COLUMNS.buffering,
        COLUMNS.cost,
        COLUMNS.dilation,
        { key: "world_buffering_ms", label: "World buffering", format: ms },
      ],
      rows,
    },
  );

/** @param {Row[]} rows */
const shadows = (rows) =>
  card(
    {
      id: "shadows",
      title: "Shadow policies",
      note: "Replayed on these players' links, beside the real policy on the same links; in whole hours",
      empty: "No policy ran in shadow.",
    },
    {
      columns: [
        {
          key: "shadow_policy",
          label: "Policy",
          cell: (row) => html("code", { title: row.shadow_policy }, row.shadow_policy),
        },
        COLUMNS.starved,
        COLUMNS.buffering,
        COLUMNS.cost,
        { key: "live_cost_ms", label: "Real cost", format: ms },
        COLUMNS.commands,
      ],
      rows,
    },
  );

/**
 * The totals that `slackline report` prints.
 * @type {(report: Row, arms: Row[], looks: Looks) => HTMLElement}
 */
export function byPlatform(report, arms, looks) {
  const cost = {
    id: "cost",
    title: "Cost",
    key: "cost_ms",
    axis: msAxis("Cost"),
    note: `Buffering plus the price of starving: ${prices(report)}`,
  };
  const windows = new Map(arms.map(({ arm, window_ms }) => [arm, window_ms]));
  const rows = report.platforms.map((/** @type {Row} */ row) => ({
    ...row,
    window_ms: windows.get(row.arm),
  }));
  return grid(
    [STARVED, EXTRAPOLATION, BUFFERING, cost].map((measure) => sideBySide(rows, looks, measure)),
    [EXTRAPOLATION, BUFFERING].map((measure) => againstWindow(rows, looks, measure)),
  );
}

/** @type {(data: Row, looks: Looks) => HTMLElement} the first is the answer of /api/experiment */
export const allPlay = (data, looks) =>
  grid(
    [EXTRAPOLATION, BUFFERING].map((measure) => armsOverTime(data, looks, measure)),
    tradeOff(data.arms, looks, data),
    shadows(data.shadows),
    armTable(data.arms, looks),
  );
