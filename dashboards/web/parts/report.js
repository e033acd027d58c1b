// An experiment's statistics, as `slackline report` has them.

import { badge, card, grid, notice, section, tiles } from "../card.js";
import { drawBars, drawIntervals } from "../charts/bars.js";
import { named } from "../colours.js";
import { html } from "../dom.js";
import { picker } from "../filters.js";
import { count, decimal, inScale, percent, pValue, several } from "../format.js";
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
      value: total("units"),
      format: count,
      detail: [report.state, `phase ${report.phase}`].filter(Boolean).join(", "),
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

/** @type {(cohort: Row, looks: Looks) => HTMLElement} */
function verdict({ cohort, verdict: { decision, arm, reason }, plan, arms }, looks) {
  const [label, tone] = DECISIONS[decision] ?? [decision, undefined];
  const harms = arms.filter((/** @type {Row} */ each) => each.harm || each.paused);
  return html(
    "section",
    { class: "card verdict" },
    html("h2", {}, html("span", {}, `Cohort: ${cohort}`), badge(label, tone)),
    arm != null && html("strong", {}, named(looks(arm))),
    html("p", {}, reason),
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
  const rows = armsOf(report).flatMap(({ cohort, arm, metrics }) =>
    arm === report.control
      ? []
      : [{ ...metrics.find((/** @type {Row} */ each) => idOf(each) === id), cohort, arm }],
  );
  const title = rows.find(({ metric }) => metric);
  const { value, difference: format } = inScale(title?.scale);
  const kind = `${decimal(report.confidence * 100).replace(".0", "")}% ${report.sequential ? "intervals that hold however often you look" : "intervals"}`;
  return card(
    {
      id: "intervals",
      title: `Difference in ${title ? titleOf(title) : id} from ${report.control}`,
      note: kind + (report.cuped ? ", with CUPED" : ""),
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
        { key: "lift_low", label: "From", format: percent },
        { key: "lift_high", label: "To", format: percent },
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
          })),
          format,
          title?.better,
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
 * @param {string | null} metric the one to show intervals for, if not the experiment's own
 * @param {string} scope the time that the report covers
 */
export function drawReport(report, looks, metric, scope) {
  /** @type {Row[]} */
  const broken = report.cohorts.filter((/** @type {Row} */ cohort) => cohort.sample_ratio?.mismatch);
  /** @type {Row[]} */
  const differing = report.differences.filter((/** @type {Row} */ each) => each.differs || each.reversal);
  /** @type {Map<string, string>} */
  const metrics = new Map(
    armsOf(report).flatMap((arm) =>
      arm.metrics.map((/** @type {Row} */ each) => [idOf(each), titleOf(each)]),
    ),
  );
  return {
    filter: picker("metric", "Metric", [...metrics], report.metric),
    content: [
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
        report.cohorts.map((/** @type {Row} */ cohort) => verdict(cohort, looks)),
      ),
      differing.length > 0 &&
        notice("warn", `Across cohorts: ${differing.map(({ summary }) => summary).join(" ")}`),
      grid(
        intervals(report, looks, metric || report.metric),
        sampleRatio(report, looks),
        outcomes(report, looks),
        report.outliers.length > 0 && outliers(report, looks),
      ),
    ],
  };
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
