// An experiment's statistics, as `slackline report` has them.

import { badge, card, grid, notice, section, tiles } from "../card.js";
import { drawBars, drawIntervals } from "../charts/bars.js";
import { named } from "../colours.js";
import { html } from "../dom.js";
import { count, decimal, inScale, percent, prices, pValue, several } from "../format.js";
import { timeColumn } from "../table.js";
import { outcomes } from "./outcomes.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {(arm: string) => import("../colours.js").Look} Looks */

/** @type {Record<string, [string, import("../card.js").Tone]>} */
const DECISIONS = {
  ship: ["Ship", "good"],
  keep_running: ["Keep running", "warn"],
  stop: ["Stop", "bad"],
  undecided: ["Undecided", "warn"],
};
/** @type {Record<string, string>} */
const STATISTICS = { p95: ", 95th percentile player", p99: ", 99th percentile player" };

/** @type {(report: Row) => Row[]} */
const armsOf = ({ cohorts }) =>
  cohorts.flatMap((/** @type {Row} */ { cohort, arms }) =>
    arms.map((/** @type {Row} */ arm) => ({ ...arm, cohort })),
  );
/** @type {(estimate: Row) => string} */
const idOf = ({ metric, statistic }) => (statistic === "mean" ? metric : `${metric}-${statistic}`);
/** @type {(estimate: Row) => string} */
const titleOf = ({ metric, statistic }) => metric.replaceAll("_", " ") + (STATISTICS[statistic] ?? "");
/** @type {(looks: Looks) => import("../table.js").Column} */
export const armColumn = (looks) => ({ key: "arm", label: "Arm", cell: ({ arm }) => named(looks(arm)) });

/**
 * The metrics that have intervals, each as its id and its title.
 * @type {(report: Row) => [string, string][]}
 */
export const metricsOf = (report) =>
  (armsOf(report)[0]?.metrics ?? []).map((/** @type {Row} */ each) => [idOf(each), titleOf(each)]);

/**
 * The checks that come before any comparison.
 * @param {Row} report
 */
function trust(report) {
  const arms = armsOf(report);
  /** @type {(key: string) => number} */
  const total = (key) => arms.reduce((sum, arm) => sum + (arm[key] ?? 0), 0);
  /** @type {Row[]} */
  const checks = report.cohorts.flatMap((/** @type {Row} */ cohort) => cohort.sample_ratio ?? []);
  const failed = checks.some(({ mismatch }) => mismatch);
  const least = checks.length > 0 ? Math.min(...checks.map(({ p_value }) => p_value)) : null;
  return tiles([
    {
      id: "units",
      label: report.unit === "match" ? "Matches" : "Players",
      value: report.units,
      format: count,
      detail: total("units") > report.units ? "some play in several cohorts" : `in phase ${report.phase}`,
    },
    {
      id: "ratio",
      label: "Sample ratio",
      value: least,
      format: () => (failed ? "Mismatch" : "As planned"),
      tone: least == null ? undefined : failed ? "bad" : "good",
      detail: least == null ? "" : `lowest p: ${pValue(least)}`,
    },
    {
      id: "two-arms",
      label: "Seen in two arms",
      value: report.in_two_arms,
      format: count,
      tone: report.in_two_arms > 0 ? "bad" : undefined,
      detail: "should be none",
    },
    {
      id: "without-rows",
      label: "Exposed, with no rows",
      value: total("without_rows"),
      format: count,
      detail: "just joined, or rows lost",
    },
    {
      id: "testers",
      label: "Testers",
      value: report.testers,
      format: count,
      detail: "left out of the analysis",
    },
    {
      id: "cheats",
      label: "Flagged as cheats",
      value: report.cheats,
      format: count,
      detail: "left out of the analysis",
    },
  ]);
}

/** @type {(cohort: Row, looks: Looks, promoted?: string) => HTMLElement} */
function verdict({ cohort, verdict: { decision, arm, reason }, plan, arms }, looks, promoted) {
  const [label, tone] = DECISIONS[decision] ?? [decision, undefined];
  const harms = arms.filter((/** @type {Row} */ each) => each.harm || each.paused);
  return html(
    "section",
    { class: "card verdict" },
    html("h2", {}, html("span", {}, `Cohort: ${cohort}`), badge(label, tone)),
    arm != null && html("strong", {}, named(looks(arm))),
    html("p", {}, reason),
    promoted != null &&
      html("p", {}, named(looks(promoted)), " ", badge("Promoted", "good"), " It is this cohort's default."),
    harms.map((/** @type {Row} */ each) =>
      html(
        "p",
        {},
        named(looks(each.arm)),
        " ",
        badge(each.paused ? "Paused" : "Harmful", "bad"),
        " ",
        each.harm,
      ),
    ),
    arms.flatMap((/** @type {Row} */ each) =>
      each.blockers.map((/** @type {Row} */ { shown, reason }) =>
        html(
          "p",
          { class: "blocker" },
          named(looks(each.arm)),
          " ",
          shown ? badge("Cannot ship", "bad") : badge("Held back", "warn"),
          " ",
          reason,
        ),
      ),
    ),
    decision === "keep_running" &&
      plan?.units_needed > plan?.units &&
      html("progress", { value: plan.units, max: plan.units_needed, "aria-label": "Sample collected" }),
  );
}

/** @type {(report: Row, looks: Looks, id: string) => HTMLElement} */
function intervals(report, looks, id) {
  const rows = armsOf(report).map(({ cohort, arm, metrics }) => ({
    ...metrics.find((/** @type {Row} */ each) => idOf(each) === id),
    ...(arm === report.control && { note: "the control" }),
    cohort,
    arm,
  }));
  const [first] = rows;
  const { value, difference: format } = inScale(first.scale);
  const kind = `${decimal(report.confidence * 100).replace(".0", "")}% ${report.sequential ? "intervals that hold however often you look" : "intervals"}`;
  return card(
    {
      id: "intervals",
      title: `Difference in ${titleOf(first)} from ${report.control}`,
      note:
        kind + (report.cuped ? ", with CUPED" : "") + (first.metric === "cost" ? `; ${prices(report)}` : ""),
    },
    {
      columns: [
        { key: "cohort", label: "Cohort" },
        armColumn(looks),
        { key: "value", label: "Value", format: value },
        { key: "difference", label: "Difference", format },
        { key: "ci_low", label: "From", format },
        { key: "ci_high", label: "To", format },
        { key: "lift", label: "Lift", format: percent },
        { key: "lift_low", label: "Lift from", format: percent },
        { key: "lift_high", label: "Lift to", format: percent },
        { key: "p_holm", label: "p (Holm)", format: pValue },
        { key: "note", label: "Note" },
      ],
      rows,
      chart: () =>
        drawIntervals(
          rows.map((row) => ({
            group: row.cohort,
            look: looks(row.arm),
            value: row.difference,
            low: row.ci_low,
            high: row.ci_high,
            baseline:
              row.arm === report.control &&
              `the control: ${row.value == null ? "no data" : value(row.value)}`,
          })),
          format,
          first.better,
        ),
    },
  );
}

/** @type {(report: Row, looks: Looks) => HTMLElement} */
function sampleRatio(report, looks) {
  const rows = armsOf(report);
  const bars = rows.map((row) => ({
    group: row.cohort,
    look: looks(row.arm),
    value: row.units,
    expected: row.expected_units,
  }));
  return card(
    {
      id: "sample-ratio",
      title: "Sample ratio",
      note: `${report.unit === "match" ? "Matches" : "Players"} in each arm; the mark is what its weight would give`,
    },
    {
      columns: [
        { key: "cohort", label: "Cohort" },
        armColumn(looks),
        { key: "units", label: "Units", format: count },
        { key: "expected_units", label: "Expected", format: decimal },
        { key: "exposed", label: "Exposed", format: count },
        { key: "without_rows", label: "With no rows", format: count },
      ],
      rows,
      chart: () => drawBars(bars, count),
    },
  );
}

/** @type {(report: Row, looks: Looks) => HTMLElement} */
function outliers(report, looks) {
  /** @type {(row: Row) => string} */
  const scale = ({ metric }) =>
    armsOf(report)[0].metrics.find((/** @type {Row} */ each) => each.metric === metric)?.scale;
  return card(
    { id: "outliers", title: "Outliers", note: "Capped, so that no account decides", wide: true },
    {
      columns: [
        { key: "unit", label: report.unit === "match" ? "Match" : "Player" },
        { key: "cohort", label: "Cohort" },
        armColumn(looks),
        { key: "metric", label: "Metric" },
        { key: "value", label: "Value", format: String, cell: (row) => inScale(scale(row)).value(row.value) },
      ],
      rows: report.outliers,
    },
  );
}

/**
 * @param {Row} report
 * @param {Looks} looks
 * @param {object} about
 * @param {string} about.metric the id of the one to show intervals for
 * @param {string} about.scope the time and the players that the report covers
 * @param {Map<string, string>} about.promoted the arm that each cohort was given for good
 */
export function drawReport(report, looks, { metric, scope, promoted }) {
  /** @type {Row[]} */
  const broken = report.cohorts.filter((/** @type {Row} */ cohort) => cohort.sample_ratio?.mismatch);
  /** @type {Row[]} */
  const differing = report.differences.filter((/** @type {Row} */ each) => each.differs || each.reversal);
  return [
    broken.length > 0 &&
      notice(
        "bad",
        `Do not trust these comparisons. In ${several(broken.length, "cohort")} (${broken.map(({ cohort }) => cohort).join(", ")}) the arms' sizes do not match their weights, so players or rows go missing unevenly.`,
      ),
    trust(report),
    section("Verdict", scope),
    html(
      "div",
      { class: "verdicts", id: "verdicts" },
      report.cohorts.map((/** @type {Row} */ cohort) => verdict(cohort, looks, promoted.get(cohort.cohort))),
    ),
    differing.length > 0 &&
      notice("warn", `Across cohorts: ${differing.map(({ summary }) => summary).join(" ")}`),
    grid(
      intervals(report, looks, metric),
      sampleRatio(report, looks),
      outcomes(report, looks),
      report.outliers.length > 0 && outliers(report, looks),
    ),
  ];
}

/** @param {Row[]} entries */
export const auditTrail = (entries) =>
  card(
    {
      id: "audit",
      title: "Audit trail",
      note: "Who changed what, the newest first",
      wide: true,
      empty: "No change to this experiment is on record.",
    },
    {
      columns: [
        timeColumn("time", "Time"),
        { key: "version", label: "Version" },
        { key: "actor", label: "Who" },
        { key: "action", label: "Action" },
        { key: "changes", label: "Changes", prose: true },
        { key: "reason", label: "Why", prose: true },
      ],
      rows: entries.map((entry) => ({
        ...entry,
        time: Date.parse(entry.time) / 1000,
        changes: entry.changes.join("\n"),
      })),
    },
  );
