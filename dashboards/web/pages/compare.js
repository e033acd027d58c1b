import { request } from "../api.js";
import { card, grid, nothing, notice, tiles } from "../card.js";
import { drawRanges } from "../charts/bars.js";
import { html } from "../dom.js";
import { current, link } from "../filters.js";
import { duration, inScale, percent, period } from "../format.js";
import { beforeControls } from "../parts/before.js";
import { CAUSES } from "../parts/causes.js";
import { noRows } from "../parts/empty.js";
import { wrapped } from "../parts/wrapped.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {keyof typeof CAUSES} Cause */

/** `unit` ends a CSV's headers. A change below `slight` is given no cause. */
const METRICS = [
  { key: "buffering", label: "Buffering", unit: "ms", slight: 0.5, ...inScale("ms") },
  { key: "starved", label: "Starving", unit: "share", slight: 0.0005, ...inScale("share") },
];
/** @typedef {(typeof METRICS)[number]} Metric */

const ATTRIBUTES = ["platform", "region", "connection"];
/** A few players are not named as the worst hit, and a few without a match bring no warning. */
const MIN_SHARE = 0.05;
/** @type {Record<Cause, string>} */
const BECAUSE = {
  link: "The main cause is the link",
  frames: "The main cause is the client's frames",
  server: "The main cause is the server",
  policy: "The main cause is the policy's margin",
  mix: "The main cause is a change in who was playing",
  unmeasured: "Its cause was not measured",
};
const ALL_CAUSES = /** @type {Cause[]} */ (Object.keys(CAUSES));

/** @type {(metric: Metric) => import("../format.js").Format} */
const signed = (metric) => (value) => {
  // Rounding in the sums would otherwise show a part that is zero as "<0.01 pt".
  const shown = Math.abs(value) < metric.slight / 10 ? 0 : value;
  return (shown > 0 ? "+" : "") + metric.difference(shown);
};

/**
 * The largest part in the direction of the change.
 * @param {Metric} metric
 * @param {Row} row
 */
function mainCause(metric, row) {
  const { change: amount, parts } = row[metric.key];
  if (amount == null || Math.abs(amount) < metric.slight) return undefined;
  return ALL_CAUSES.reduce((main, cause) => (parts[cause] / amount > parts[main] / amount ? cause : main));
}

/**
 * One sentence for each of: how much, why, and for whom.
 * @param {Metric} metric
 * @param {Row} total
 * @param {Row[]} groups
 */
function verdict(metric, total, groups) {
  const [amount, cause] = [total[metric.key].change, mainCause(metric, total)];
  const size = (/** @type {Row} */ row) => row[metric.key].change / amount;
  const [most] = groups
    .filter((row) => Math.min(...row.shares) >= MIN_SHARE && size(row) >= 1.5)
    .sort((a, b) => size(b) - size(a));
  const text = cause
    ? `${metric.label} ${amount > 0 ? "rose" : "fell"} by ${metric.difference(Math.abs(amount))}. ${BECAUSE[cause]}.`
    : `${metric.label} hardly changed.`;
  const whom =
    cause &&
    most &&
    ` It changed most for the ${most.by} ${most.value || "unknown"}: ${signed(metric)(most[metric.key].change)}.`;
  const line = notice(cause && amount > 0 ? "warn" : undefined, text, whom);
  line.id = `verdict-${metric.key}`;
  return line;
}

/** @type {(side: Row) => string} */
const named = ({ build, range }) => (build ? `build ${build}, ` : "") + period(range);

/** @param {Row} data */
function headline(data) {
  return tiles(
    METRICS.flatMap(({ key, label, value }) =>
      ["before", "after"].map((side) => ({
        id: `${key}-${side}`,
        label: `${label} ${side}`,
        value: data.total[key][side],
        format: value,
        detail: key === "buffering" ? named(data[side]) : `in ${duration(data[side].played_s)} of play`,
      })),
    ),
  );
}

/**
 * @param {Metric} metric
 * @param {Row} total
 */
function why(metric, total) {
  const { change: amount, parts } = total[metric.key];
  const [key, format] = [`change_${metric.unit}`, signed(metric)];
  const bars = ALL_CAUSES.map((cause) => {
    const value = parts[cause];
    return { look: CAUSES[cause], value, low: Math.min(value, 0), high: Math.max(value, 0) };
  });
  return card(
    {
      id: `why-${metric.key}`,
      title: `Why ${metric.label.toLowerCase()} changed`,
      note: `The parts add up to ${format(amount)}`,
    },
    {
      columns: [
        { key: "cause", label: "Cause" },
        { key, label: "Change", format },
      ],
      rows: bars.map(({ look, value }) => ({ cause: look.label, [key]: value })),
      chart: () => drawRanges(bars, format),
    },
  );
}

/** @param {Row[]} groups */
function forWhom(groups) {
  const sides = Object.fromEntries([...current()].filter(([key]) => key.startsWith("before_")));
  const rows = groups.map((group) => {
    /** @type {Row} */
    const row = { ...group, share_before: group.shares[0], share_after: group.shares[1] };
    for (const metric of METRICS) {
      const cause = mainCause(metric, group);
      row[`${metric.key}_cause`] = cause && CAUSES[cause].label;
      for (const side of ["before", "after", "change"])
        row[`${metric.key}_${side}_${metric.unit}`] = group[metric.key][side];
    }
    return row;
  });
  /** @type {(row: Row) => import("../dom.js").Child} */
  const narrowed = ({ by, value }) =>
    wrapped(
      value
        ? html(
            "a",
            { href: link("compare", { ...sides, [by]: value }), "data-focus": `${by} ${value}` },
            value,
          )
        : "unknown",
    );
  return card(
    {
      id: "whom",
      title: "For whom",
      note: "Each row compares only its own players. No difference is tested for chance",
      wide: true,
    },
    {
      columns: [
        { key: "by", label: "By" },
        { key: "value", label: "Players", cell: narrowed },
        ...METRICS.flatMap((metric) => [
          { key: `${metric.key}_change_${metric.unit}`, label: metric.label, format: signed(metric) },
          { key: `${metric.key}_cause`, label: "Main cause" },
          { key: `${metric.key}_before_${metric.unit}`, label: "Before", format: metric.value },
          { key: `${metric.key}_after_${metric.unit}`, label: "After", format: metric.value },
        ]),
        { key: "share_before", label: "Play before", format: percent },
        { key: "share_after", label: "After", format: percent },
      ],
      rows,
    },
  );
}

/**
 * What limits the comparison.
 * @param {Row} data
 */
function caveats({ before, after, total, unmatched_share }) {
  const overlap = before.range.from < after.range.to && after.range.from < before.range.to;
  return [
    overlap && before.build === after.build && "The two periods overlap, so some play is on both sides.",
    unmatched_share >= MIN_SHARE &&
      `${percent(unmatched_share)} of the play has no like on the other side. Whatever else changed for those players counts as who was playing or, if their policy differs, as the policy's margin.`,
    METRICS.some(({ key, slight }) => Math.abs(total[key].parts.unmeasured) >= slight) &&
      "Causes are not measured in rows from older servers, or for players on a game's own client.",
  ].map((text) => text && notice(undefined, text));
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Compare",
  question: "It got worse: for whom, and why?",
  range: "1h",
  async draw({ query, options }) {
    if (query.get("before_build") && !query.get("build")) {
      const prompt = nothing("Choose a second build", "The Build filter names the one that came after.");
      return { content: [beforeControls(await options), prompt] };
    }
    const data = await request("compare", query);
    const view = { range: data.after.range, simulated: data.simulated };
    const controls = beforeControls(await options, data.after.range);
    const empty = ["after", "before"].find((side) => data.total.buffering[side] == null);
    if (empty === "after") return { ...view, content: [controls, noRows(await options)] };
    if (empty) {
      const advice = `Nobody played under these filters in ${named(data.before)}. Choose another time or build to compare with.`;
      return { ...view, content: [controls, nothing("Nothing to compare with", advice)] };
    }
    /** @type {(row: Row) => number} */
    const share = ({ shares }) => shares[0] + shares[1];
    const groups = ATTRIBUTES.flatMap((by) =>
      /** @type {Row[]} */ (data[by]).map((row) => ({ ...row, by })).sort((a, b) => share(b) - share(a)),
    );
    const content = [
      controls,
      ...METRICS.map((metric) => verdict(metric, data.total, groups)),
      ...caveats(data),
      headline(data),
      grid(
        METRICS.map((metric) => why(metric, data.total)),
        forWhom(groups),
      ),
    ];
    return { ...view, content };
  },
};
