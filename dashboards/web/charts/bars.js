// Labelled rows with a bar or an interval each. They are plain elements, so they read as text too.

import { named } from "../colours.js";
import { html, styled } from "../dom.js";

/** @typedef {import("../colours.js").Look} Look */
/** @typedef {import("../format.js").Format} Format */

/** An interval this many times as wide as the median one runs off the scale. */
const WIDE = 5;

/**
 * @template {{group?: string, look: Look}} T
 * @param {T[]} items
 * @param {(item: T) => [marks: HTMLElement[], value: import("../dom.js").Child[]]} draw
 */
function grouped(items, draw) {
  return items.flatMap((item, i) => {
    const [marks, value] = draw(item);
    return [
      item.group !== undefined && item.group !== items[i - 1]?.group && html("h3", {}, item.group),
      named(item.look),
      styled(html("div", { class: "track" }, marks), { "--colour": item.look.colour }),
      html("span", { class: "value" }, value),
    ];
  });
}

/** @type {(kind: string, styles: Record<string, string>) => HTMLElement} */
const mark = (kind, styles) => styled(html("div", { class: kind }), styles);

/** @type {(part: (length: number) => string, dot: number, from: number, length: number) => HTMLElement[]} */
const interval = (part, dot, from, length) => [
  mark("span", { left: part(from), width: part(length) }),
  mark("dot", { left: part(dot) }),
];

/**
 * Bars from zero, on one scale for all groups.
 * @param {{group?: string, look: Look, value: number | null, expected?: number | null}[]} items
 * @param {Format} format
 */
export function drawBars(items, format) {
  const most = Math.max(...items.flatMap(({ value, expected }) => [value ?? 0, expected ?? 0])) || 1;
  /** @type {(value: number) => string} */
  const part = (value) => `${(100 * value) / most}%`;
  return html(
    "div",
    { class: "rows" },
    grouped(items, ({ value, expected }) => {
      if (value == null) return [[], ["no data"]];
      const marks = [mark("bar", { width: part(value) })];
      if (expected != null) marks.push(mark("expected", { left: part(expected) }));
      return [marks, [format(value)]];
    }),
  );
}

/** @typedef {{value: number, low: number, high: number}} Estimate */

/**
 * The ends of a scale around zero. A wide interval would squeeze the others into dots, so it gets
 * room only for its estimate, and only if it is clear of zero.
 * @param {Estimate[]} estimates
 */
function scaleOf(estimates) {
  const widths = estimates.map(({ low, high }) => high - low).sort((a, b) => a - b);
  const widest = WIDE * widths[Math.floor((widths.length - 1) / 2)] || Infinity;
  const ends = estimates.flatMap(({ value, low, high }) =>
    high - low <= widest ? [low, high] : low > 0 || high < 0 ? [value] : [],
  );
  const reach = Math.max(0, ...ends.map(Math.abs)) || 1;
  return [Math.min(-reach / 5, ...ends), Math.max(reach / 5, ...ends)];
}

/** An arrowhead where an interval runs off the scale. @param {"left" | "right"} side */
const runsOff = (side) =>
  mark("off", {
    inset: "2px auto",
    [side]: "-5px",
    border: "6px solid transparent",
    [`border-${side}`]: "0",
    [`border-${side === "left" ? "right" : "left"}-color`]: "var(--colour)",
  });

/**
 * Estimates with their intervals, around a line at zero.
 * @param {{group?: string, look: Look, value: number | null, low: number | null, high: number | null, baseline?: string | false}[]} items
 *   the one with a `baseline` is what the others are compared with, and shows that text
 * @param {Format} format
 * @param {string} [better] `higher`, or by default `lower`
 */
export function drawIntervals(items, format, better) {
  const [left, right] = better === "higher" ? ["worse", "better"] : ["better", "worse"];
  const [least, most] = scaleOf(
    items.flatMap(({ value, low, high }) =>
      value == null || low == null || high == null ? [] : { value, low, high },
    ),
  );
  /** @type {(length: number) => string} */
  const part = (length) => `${(100 * length) / (most - least)}%`;
  /** @type {Format} */
  const signed = (value) => (value > 0 ? "+" : "") + format(value);
  const rows = grouped(items, ({ value, low, high, baseline }) => {
    const zero = mark("zero", { left: part(-least) });
    if (baseline) return [[zero, mark("dot", { left: part(-least) })], [html("small", {}, baseline)]];
    if (value == null || low == null || high == null) return [[zero], [html("small", {}, "too little data")]];
    const [from, to] = [Math.max(low, least), Math.min(high, most)];
    const [span, dot] = interval(part, value - least, from - least, to - from);
    const marks = [zero, span];
    if (value >= least && value <= most) marks.push(dot);
    if (low < least) marks.push(runsOff("left"));
    if (high > most) marks.push(runsOff("right"));
    return [marks, [signed(value), " ", html("small", {}, `(${signed(low)} to ${signed(high)})`)]];
  });
  return html(
    "div",
    { class: "rows" },
    rows,
    styled(html("div", { class: "ends" }, html("span", {}, `← ${left}`), html("span", {}, `${right} →`)), {
      gap: "12px",
    }),
  );
}

/**
 * Means between their least and greatest values, on one scale that includes zero.
 * @param {{group?: string, look: Look, value: number | null, low: number, high: number, note?: string | false}[]} items
 * @param {Format} format
 */
export function drawRanges(items, format) {
  const ends = [0, ...items.flatMap(({ low, high }) => [low ?? 0, high ?? 0])];
  const [least, span] = [Math.min(...ends), Math.max(...ends) - Math.min(...ends) || 1];
  /** @type {(length: number) => string} */
  const part = (length) => `${(100 * length) / span}%`;
  const rows = grouped(items, ({ value, low, high, note }) => {
    const after = note ? [" ", html("small", {}, note)] : [];
    if (value == null) return [[], ["no data", ...after]];
    return [
      [mark("zero", { left: part(-least) }), ...interval(part, value - least, low - least, high - low)],
      [format(value), ...after],
    ];
  });
  return html("div", { class: "rows" }, rows);
}
