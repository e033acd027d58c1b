// What the arms did to players: the experiment's own outcomes, and the built-in ones.

import { badge, card } from "../card.js";
import { named } from "../colours.js";
import { inScale, percent } from "../format.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {(arm: string) => import("../colours.js").Look} Looks */

/** The metrics of the clocks, which have cards of their own. */
const OF_CLOCKS = /^(cost|starved|mispredicted|predicted|dilation|(world_)?(buffering|extrapolated))$/;

/** Whether the whole interval lies on one side of the control, and which. @type {(row: Row) => string} */
function finding({ ci_low, ci_high, better }) {
  if (ci_low == null || ci_high == null || (ci_low <= 0 && ci_high >= 0)) return "";
  return ci_low > 0 === (better === "higher") ? "better" : "worse";
}

/** @type {(key: string, label: string, kind: "value" | "difference") => import("../table.js").Column} */
const scaled = (key, label, kind) => ({
  key,
  label,
  format: String,
  cell: (row) => (row[key] == null ? "–" : inScale(row.scale)[kind](row[key])),
});

/** @type {(report: Row, looks: Looks) => HTMLElement} */
export function outcomes({ cohorts, control }, looks) {
  const rows = cohorts.flatMap((/** @type {Row} */ { cohort, arms }) => {
    /** @type {Row[]} */
    const readings = arms.flatMap((/** @type {Row} */ { arm, metrics }) =>
      metrics.map((/** @type {Row} */ each) => ({ ...each, cohort, arm, finding: finding(each) })),
    );
    const means = readings.filter((row) => row.statistic === "mean" && !OF_CLOCKS.test(row.metric));
    const measured = new Set(means.filter(({ value }) => value != null).map(({ metric }) => metric));
    // The report lists the experiment's own last, and they matter most.
    return [...measured].reverse().flatMap((name) => means.filter(({ metric }) => metric === name));
  });
  return card(
    {
      id: "outcomes",
      title: "Outcomes",
      note: `Against ${control}. An outcome with no data yet is not listed`,
      wide: true,
      empty: "No outcome has data yet.",
    },
    {
      columns: [
        { key: "cohort", label: "Cohort" },
        { key: "metric", label: "Outcome" },
        { key: "arm", label: "Arm", cell: ({ arm }) => named(looks(arm)) },
        scaled("value", "Value", "value"),
        scaled("difference", "Difference", "difference"),
        scaled("ci_low", "From", "difference"),
        scaled("ci_high", "To", "difference"),
        { key: "lift", label: "Lift", format: percent },
        {
          key: "finding",
          label: "Shown to be",
          cell: ({ finding }) => finding && badge(finding, finding === "better" ? "good" : "bad"),
        },
      ],
      rows,
    },
  );
}
