import { Refusal, request } from "../api.js";
import { nothing, section } from "../card.js";
import { armLook } from "../colours.js";
import { html } from "../dom.js";
import { narrowedTo, picker } from "../filters.js";
import { period, time } from "../format.js";
import { allPlay, byPlatform } from "../parts/arms.js";
import { noRows } from "../parts/empty.js";
import { phasePicker, sourcePicker, standing } from "../parts/phases.js";
import { auditTrail, drawReport, metricsOf } from "../parts/report.js";

/** @typedef {import("../table.js").Row} Row */

/**
 * The metric to show intervals for, and those to choose from.
 * @param {Row} report
 * @param {Row[]} arms
 * @param {string | null} asked
 */
function chooseMetric(report, arms, asked) {
  const unmeasured = arms.every((arm) => arm.mispredicted_share == null) && report.metric !== "mispredicted";
  const metrics = metricsOf(report).filter(([id]) => !(unmeasured && id.startsWith("mispredicted")));
  const wanted = (asked || report.metric).toLowerCase();
  const [metric] = metrics.find(([id]) => id.toLowerCase() === wanted) ?? [];
  if (metric) return { metric, metrics };
  const means = metrics.map(([id]) => id).filter((id) => !/-p9[59]$/.test(id));
  throw new Refusal(`no such metric: "${asked}"; this phase has ${means.join(", ")}`, 404);
}

/**
 * The time and the players that a report covers.
 * @param {Row} answer of /api/report
 * @param {Row} data the answer of /api/experiment
 */
function scopeOf({ report, range, as_of }, data) {
  const isWidened = range && (range.from < data.range.from || range.to > data.range.to);
  const end = Math.min(as_of, data.last_row ?? as_of);
  return [
    range ? period(range) : `The whole phase, up to ${time(end)} UTC`,
    isWidened && "whole hours, as there are too many rows to cut them",
    report.widened && "and the rest of any hour whose rows have expired",
    narrowedTo() && `only ${narrowedTo()}`,
  ]
    .filter(Boolean)
    .join("; ");
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Experiment",
  question: "Can I trust it, and who wins?",
  range: "all",
  async draw({ query, options: asked }) {
    const options = await asked;
    if (!query.get("experiment") && options.experiments.length === 0) {
      const command = html("code", {}, "slackline experiment apply FILE");
      return { content: [nothing("No data: no experiment yet", "Start one with ", command, ".")] };
    }
    const [data, answer] = await Promise.all([request("experiment", query), request("report", query)]);
    const { experiment, arms } = data;
    const { report } = answer;
    const hasRange = ["range", "from", "to"].some((key) => query.get(key));
    const view = {
      range: data.range,
      simulated: data.simulated,
      chosen: { experiment },
      pinned: { experiment, phase: `${data.phase}`, ...(!hasRange && { range: "all" }) },
      filters: [phasePicker(data)],
    };
    if (options.source.length > 1 || query.has("source"))
      view.filters.push(sourcePicker(data, options.source));
    if (arms.length === 0 || !report?.cohorts.length) {
      const empty = noRows(options, "Nobody played in this phase in this time under these filters.");
      return { ...view, content: [standing(data), empty, auditTrail(data.audit)] };
    }

    /** @type {(arm: string) => import("../colours.js").Look} */
    const looks = (arm) => armLook(options, experiment, arm);
    const order = options.experiments.find(({ name }) => name === experiment)?.arms ?? [];
    arms.sort((/** @type {Row} */ a, /** @type {Row} */ b) => order.indexOf(a.arm) - order.indexOf(b.arm));
    const { metric, metrics } = chooseMetric(report, arms, query.get("metric"));
    const scope = scopeOf(answer, data);
    return {
      ...view,
      pinned: { ...view.pinned, metric },
      filters: [...view.filters, picker("metric", "Metric", metrics, report.metric)],
      content: [
        standing(data),
        ...drawReport(report, looks, {
          metric,
          scope,
          promoted: new Map(Object.entries(data.promoted ?? {})),
        }),
        section("Arms by platform", scope),
        byPlatform(report, arms, looks),
        section("All play", `${period(data.range)}; without testers, and with any players flagged as cheats`),
        allPlay(data, looks),
        auditTrail(data.audit),
      ],
    };
  },
};
