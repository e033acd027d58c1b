// A test's measures, as the results and the playback show them.

import { card, notice } from "../card.js";
import { field, html } from "../dom.js";
import { change, current, link } from "../filters.js";
import { count, decimal, ms, percent } from "../format.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../format.js").Format} Format */

/** @type {Record<string, Format>} */
const UNITS = {
  ms,
  share: percent,
  mm: (value) => `${decimal(value)} mm`,
  per_s: (value) => `${decimal(value)}/s`,
};

/** @type {(unit: string) => Format} */
export const formatOf = (unit) => (Object.hasOwn(UNITS, unit) ? UNITS[unit] : decimal);

/** @type {(measure: Row) => number} */
export const repeatsOf = (measure) => measure.count + measure.missed;

/** @type {(measure: Row) => string | undefined} */
export const misses = (measure) =>
  measure.missed > 0 ? `${count(measure.missed)} of ${count(repeatsOf(measure))} missed` : undefined;

/**
 * A column in each row's own unit.
 * @type {(key: string, label: string, none?: string) => import("../table.js").Column}
 */
export const inUnit = (key, label, none = "–") => ({
  key,
  label,
  format: decimal,
  cell: (row) => (row[key] == null ? none : formatOf(row.unit)(row[key])),
});

/** @type {import("../table.js").Column} */
export const MISSED = { key: "missed", label: "Missed", format: count };

/**
 * What a playback measured, with a way to each of its repeats.
 * @param {{measures: Row[], repeats: number}} film
 */
export function readings({ measures, repeats }) {
  const ran = repeatsOf(measures[0]);
  /** @type {import("../table.js").Column} */
  const worst = {
    key: "worst_repeat",
    label: "Worst",
    cell: ({ worst_repeat: repeat }) =>
      html("a", { href: link("lab", { ...Object.fromEntries(current()), repeat }) }, `repeat ${repeat}`),
  };
  const over = ran < repeats ? `the first ${count(ran)} of ${count(repeats)}` : `all ${count(ran)}`;
  return card(
    { id: "lab-readings", title: "What was measured", note: `In this repeat, and over ${over} repeats` },
    {
      columns: [
        { key: "name", label: "Measure" },
        inUnit("value", "This repeat", "missed"),
        inUnit("mean", "Mean"),
        MISSED,
        worst,
      ],
      rows: measures,
    },
  );
}

/** @param {Row[]} measures */
export function repeatField(measures) {
  const value = current().get("repeat") || "1";
  const control = html("input", {
    type: "number",
    min: 1,
    max: repeatsOf(measures[0]),
    value,
    "data-focus": "repeat",
  });
  control.addEventListener("change", () => control.reportValidity() && change({ repeat: control.value }));
  return field("Repeat", control);
}

/**
 * Says whether a playback is the stored result again.
 * @param {string} id
 * @param {string[]} changed the parameters that are not the result's
 * @param {{measures: Row[], stored: Row[], repeats: number}} film
 */
export function faithfulness(id, changed, { measures, stored, repeats }) {
  const result = html("a", { href: link("lab", { result: id }) }, `result ${id}`);
  if (changed.length > 0)
    return notice("warn", "This is not ", result, `. You changed: ${changed.join(", ")}.`);
  const same = ["This plays ", result, " with its stored settings"];
  if (repeatsOf(measures[0]) < repeats) return notice(undefined, ...same, ".");
  for (const { name, unit, mean, missed } of measures) {
    const then = stored.find((measure) => measure.name === name);
    // Machines may round differently in the last digits.
    if (!then || (Math.abs(then.mean - mean) < 1e-6 && then.missed === missed)) continue;
    const [was, is] = [then, { mean, missed }].map(
      (one) => `${one.mean == null ? "no value" : formatOf(unit)(one.mean)} with ${one.missed} missed`,
    );
    return notice(
      "warn",
      ...same,
      `, but another version measured it: ${name} was ${was}, and is now ${is}.`,
    );
  }
  return notice("good", ...same, ", and measures the same.");
}
