import { request } from "../api.js";
import { card, grid, nothing, section } from "../card.js";
import { drawBars } from "../charts/bars.js";
import { overTime } from "../charts/lines.js";
import { drawPoints } from "../charts/points.js";
import { armLook } from "../colours.js";
import { html } from "../dom.js";
import { picker } from "../filters.js";
import { ms, msAxis, percent, period, prices, shareAxis, time } from "../format.js";
import { noRows } from "../parts/empty.js";
import { armColumn, auditTrail, drawReport } from "../parts/report.js";
import { COLUMNS } from "../table.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../format.js").Axis} Axis */
/** @typedef {(arm: string) => import("../colours.js").Look} Looks */
/** @typedef {{id: string, title: string, key: string, axis: Axis}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { id: "extrapolation", title: "Extrapolation", key: "extrapolated_share", axis: shareAxis("Extrapolated") },
  { id: "buffering", title: "Buffering", key: "buffering_ms", axis: msAxis("Buffering") },
];
const PLATFORM = { key: "platform", label: "Platform" };

/** @type {(rows: Row[], looks: Looks, measure: Measure) => HTMLElement} */
const sideBySide = (rows, looks, { id, title, key, axis }) =>
  card(
    { id: `${id}-by-platform`, title: `${title} by platform` },
    {
      columns: [PLATFORM, armColumn(looks), { key, label: title, format: axis.format }, COLUMNS.commands],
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

/**
 * A line for each platform through its arms with a fixed window.
 * @type {(all: Row[], looks: Looks, measure: Measure) => HTMLElement | false}
 */
function againstWindow(all, looks, { id, title, key, axis }) {
  const rows = all
    .filter((row) => row.window_ms > 0 && row[key] != null)
    .sort((a, b) => a.window_ms - b.window_ms);
  if (new Set(rows.map((row) => row.window_ms)).size < 2) return false;
  const groups = [...new Set(rows.map((row) => row.platform))].sort().map((platform, i) => ({
    label: platform || "unknown",
    // Colour means arm on this page, so platforms differ in the shade and dash of their lines.
    colour: ["var(--text)", "var(--muted)", "var(--edge)"][Math.floor(i / 2) % 3],
    dashed: i % 2 === 1,
    joined: true,
    points: rows
      .filter((row) => row.platform === platform)
      .map((row) => ({
        x: row.window_ms,
        y: row[key],
        name: `${row.arm} on ${platform}`,
        colour: looks(row.arm).colour,
      })),
  }));
  return card(
    {
      id: `${id}-by-window`,
      title: `${title} against window length`,
      note: "The arms with a fixed window, per platform",
    },
    {
      columns: [
        PLATFORM,
        armColumn(looks),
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
    { id: "arms", title: "Arms", note: "Testers with a forced arm are left out", wide: true },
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
      note: "Replayed on these players' links, beside the real policy on the same links",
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

/** @type {import("../pages.js").Page} */
export default {
  title: "Experiment",
  question: "Can I trust it, and who wins?",
  range: "all",
  async draw({ query, options: asked }) {
    const options = await asked;
    const experiment = query.get("experiment") || options.experiments[0]?.name;
    if (!experiment) {
      return {
        content: [
          nothing(
            "No data: no experiment yet",
            "Start one with ",
            html("code", {}, "slackline experiment apply FILE"),
            ".",
          ),
        ],
      };
    }
    query.set("experiment", experiment);
    const figures = new URLSearchParams([...query].filter(([key]) => key !== "metric"));
    const [data, { report, range, as_of }] = await Promise.all([
      request("experiment", figures),
      request("report", figures),
    ]);

    /** @type {Looks} */
    const looks = (arm) => armLook(options, experiment, arm);
    const order = options.experiments.find(({ name }) => name === experiment)?.arms ?? [];
    /** @type {(a: Row, b: Row) => number} */
    const inOrder = (a, b) =>
      (a.platform ?? "").localeCompare(b.platform ?? "") || order.indexOf(a.arm) - order.indexOf(b.arm);
    const [arms, platforms] = [data.arms.sort(inOrder), data.platforms.sort(inOrder)];
    const phases = data.phases.map((/** @type {number} */ phase) => [`${phase}`, `${phase}`]);
    const filters =
      phases.length > 1 || query.has("phase") ? [picker("phase", "Phase", phases, `${data.phase}`)] : [];
    const view = { range: data.range, simulated: data.simulated, filters };
    if (arms.length === 0 || !report) {
      const empty = noRows(options, "Nobody played in this experiment in this time under these filters.");
      return { ...view, chosen: { experiment }, content: [empty, auditTrail(data.audit)] };
    }

    const statistics = drawReport(
      report,
      looks,
      query.get("metric"),
      `${range ? period(range) : "The whole phase"}, as of ${time(as_of).slice(11)} UTC`,
    );
    return {
      ...view,
      chosen: { experiment, source: data.simulated ? "simulated" : "live" },
      filters: [...filters, statistics.filter],
      content: [
        ...statistics.content,
        section("Arms side by side"),
        grid(
          MEASURES.map((measure) => sideBySide(platforms, looks, measure)),
          MEASURES.map((measure) => armsOverTime(data, looks, measure)),
          MEASURES.map((measure) => againstWindow(platforms, looks, measure)),
          tradeOff(arms, looks, data),
          shadows(data.shadows),
          armTable(arms, looks),
          auditTrail(data.audit),
        ),
      ],
    };
  },
};
