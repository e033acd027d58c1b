// What a replay gave: scores, the frontier and timelines.

import { card, grid, notice } from "../card.js";
import { drawBars } from "../charts/bars.js";
import { drawPoints } from "../charts/points.js";
import { overTicks, zoomBar } from "../charts/timeline.js";
import { look, named } from "../colours.js";
import { html } from "../dom.js";
import { countAxis, duration, ms, msAxis, prices, shareAxis, tick } from "../format.js";
import { COLUMNS } from "../table.js";

/** @typedef {import("../table.js").Row} Row */

export const POLICIES = [
  "fixed:window=400,margin=8",
  "crossings",
  "acf",
  "psd",
  "forecast",
  "ewma",
  "none",
  "hindsight",
];

/**
 * @param {Row[]} runs
 * @param {Row[]} fixed
 */
function frontier(runs, fixed) {
  /** @type {(row: Row) => import("../charts/points.js").Point} */
  const point = (row) => ({ x: row.buffering_ms, y: row.starved_share, name: row.policy });
  // The frontier's far ends would squeeze the picked policies into a corner; the table has them.
  /** @type {(row: Row, key: string) => boolean} */
  const within = (row, key) => runs.some((run) => row[key] <= 2 * run[key]);
  const near = fixed.filter((row) => within(row, "buffering_ms") && within(row, "starved_share"));
  const shown = near.length >= 3 ? near : fixed;
  const best = { label: "best fixed windows", colour: "var(--edge)", joined: true, points: shown.map(point) };
  const groups = [best, ...runs.map((run) => ({ ...run.look, points: [{ ...point(run), labelled: true }] }))];
  return card(
    {
      id: "frontier",
      title: "The frontier",
      note: "Lower left is better; below the line beats every fixed window tried",
    },
    {
      columns: [
        COLUMNS.policy,
        { key: "role", label: "Role" },
        COLUMNS.buffering,
        COLUMNS.starved,
        COLUMNS.cost,
      ],
      rows: [
        ...runs.map((row) => ({ ...row, role: "picked" })),
        ...fixed.map((row) => ({ ...row, role: "frontier" })),
      ],
      chart: () => drawPoints({ x: msAxis("Buffering"), y: shareAxis("Starved"), groups }),
    },
  );
}

/** @param {Row[]} runs */
const costs = (runs) =>
  card(
    { id: "costs", title: "Cost", note: "Buffering plus the price of starving; lower is better" },
    {
      columns: [COLUMNS.policy, COLUMNS.cost],
      rows: runs,
      chart: () =>
        drawBars(
          runs.map((run) => ({ look: run.look, value: run.cost_ms })),
          ms,
        ),
    },
  );

/**
 * @param {Row} result the answer of /api/replay
 * @param {string} [prefix]
 */
export function drawRuns(result, prefix = "") {
  const { axis, length_s, floor_ms } = result;
  /** @type {Row[]} */
  const runs = result.runs.map((/** @type {Row} */ run, /** @type {number} */ i) => ({
    ...run,
    look: look(run.was_recorded ? `${run.policy} (recorded)` : run.policy, i),
  }));
  /** @type {(key: string) => Parameters<typeof overTicks>[2]} */
  const lines = (key) =>
    runs.map((run) => ({ ...run.look, key: `${key} ${run.policy}`, values: run.timeline[key] }));
  /** @type {Parameters<typeof overTicks>[2][0]} */
  const delay = {
    label: "delay",
    colour: "var(--edge)",
    key: "delay_ms",
    values: result.delay_ms,
    style: "thin",
  };
  const ranked = runs.toSorted((a, b) => a.cost_ms - b.cost_ms);
  const measured = runs[0].measured_cost_ms;
  const scores = card(
    {
      id: "scores",
      title: "Scores",
      note: `${duration(length_s)} of link with a floor of ${ms(floor_ms)}; ${prices(result)}`,
    },
    {
      columns: [
        { ...COLUMNS.policy, cell: (row) => named(row.look) },
        COLUMNS.cost,
        COLUMNS.dilation,
        COLUMNS.buffering,
        COLUMNS.starved,
        ...(result.extrapolation_price < result.price ? [COLUMNS.extrapolated, COLUMNS.predicted] : []),
      ],
      rows: ranked,
    },
  );
  return [
    ...result.warnings.map((/** @type {string} */ warning) => notice("warn", warning)),
    measured != null &&
      notice(
        undefined,
        `In the log, the game's own controller cost ${ms(measured)} over the time that is scored.`,
      ),
    grid(html("div", { class: "stack" }, scores, costs(ranked)), frontier(runs, result.frontier)),
    zoomBar(axis, length_s, prefix),
    card(
      {
        id: "replay-offsets",
        title: "Offset and delay",
        note: "Where a policy's offset is below the delay, commands starve",
      },
      overTicks(axis, msAxis("Offset"), [delay, ...lines("offset_ms")], { height: 280, prefix }),
    ),
    card(
      {
        id: "replay-starved",
        title: "Starved commands",
        note: `Counted from the left edge; a step is a burst. Scores leave out the first ${tick(result.warm_up_s)} s and the last ${tick(result.tail_s)} s`,
      },
      overTicks(
        axis,
        countAxis("Commands"),
        lines("starved").map((line) => ({ ...line, values: running(line.values) })),
        { prefix },
      ),
    ),
    card(
      { id: "replay-windows", title: "Window length", empty: "None of these policies uses a window." },
      overTicks(axis, msAxis("Window"), lines("window_ms"), { prefix, legend: true }),
    ),
  ];
}

/** @param {(number | null)[]} counts */
function running(counts) {
  let sum = 0;
  return counts.map((value) => (value == null ? null : (sum += value)));
}
