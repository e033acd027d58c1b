// Series tick by tick, for a replay or a recording.

import { button, html } from "../dom.js";
import { change, current } from "../filters.js";
import { count, tick } from "../format.js";
import { drawLines, instant } from "./lines.js";

/** @typedef {{start_us: number, step_us: number, points: number, ticks_per_point: number}} TickAxis */

/** @type {import("../format.js").Axis} */
const SECONDS = { label: "Time (s)", format: (seconds) => `${seconds.toFixed(3)} s`, tick };

/** @type {import("../table.js").Column} */
const UTC = {
  key: "time",
  label: "Time (UTC)",
  cell: (row) => instant(row.time),
  csv: (seconds) => new Date(seconds * 1000).toISOString(),
};

/** @type {(prefix: string) => (start: number, end: number) => void} */
const zoom = (prefix) => (start, end) =>
  change({
    [`${prefix}start`]: Math.max(0, start).toFixed(3),
    [`${prefix}end`]: Math.max(0, end).toFixed(3),
  });

/**
 * @param {TickAxis} axis
 * @param {import("../format.js").Axis} y
 * @param {(import("./lines.js").Line & {key: string})[]} lines `key` names the CSV's column
 * @param {{height?: number, prefix?: string, legend?: boolean, began?: number}} [options] `prefix` tells a
 *   page's timelines apart in the URL. With `began`, in seconds since 1970, the axis is in UTC
 * @returns {import("../card.js").Figure}
 */
export function overTicks(
  { start_us, step_us, points },
  y,
  lines,
  { height = 190, prefix = "", legend, began } = {},
) {
  const xs = Array.from({ length: points }, (_, i) => (start_us + i * step_us) / 1e6);
  const origin = began ?? 0;
  const shown = lines.filter(({ values }) => values.some((value) => value != null));
  return {
    columns: [
      ...(began ? [UTC] : []),
      { key: "time_s", label: "Time", format: SECONDS.format },
      ...shown.map(({ key, label }) => ({ key, label, format: y.format })),
    ],
    rows:
      shown.length === 0
        ? []
        : xs.map((time_s, i) => ({
            time: origin + time_s,
            time_s,
            ...Object.fromEntries(shown.map(({ key, values }) => [key, values[i]])),
          })),
    chart: () =>
      drawLines({
        xs: xs.map((seconds) => origin + seconds),
        lines: shown,
        x: began ? undefined : SECONDS,
        y,
        height,
        legend,
        sync: `${prefix}ticks`,
        zoom: (from, to) => zoom(prefix)(from - origin, to - origin),
      }),
  };
}

/**
 * Says how fine the timelines are, and moves through them without a mouse.
 * @param {TickAxis} axis
 * @param {number} whole the run's length in seconds
 * @param {string} [prefix]
 */
export function zoomBar({ start_us, step_us, points, ticks_per_point }, whole, prefix = "") {
  const [start, end] = [start_us / 1e6, (start_us + points * step_us) / 1e6];
  // A zoom includes the tick at its end.
  const length = end - start - step_us / ticks_per_point / 1e6;
  const zoomed = current().has(`${prefix}start`);
  /** @type {(label: string, disabled: boolean, action: () => void) => HTMLElement} */
  const control = (label, disabled, action) =>
    button(label, { class: "quiet", disabled, "data-focus": prefix + label }, action);
  /** @type {(from: number, share: number) => () => void} */
  const show = (from, share) => () => zoom(prefix)(Math.max(0, from), Math.max(0, from) + length * share);
  return html(
    "div",
    { class: "zoom" },
    html(
      "p",
      { class: "muted" },
      ticks_per_point === 1
        ? "Every tick is shown."
        : `A point is the worst of ${count(ticks_per_point)} ticks.`,
      " Drag across a chart to zoom in.",
    ),
    control("Zoom in", points < 32, show(start + length / 4, 0.5)),
    control("Earlier", start === 0, show(start - length / 2, 1)),
    control("Later", end > whole, show(start + length / 2, 1)),
    control("Show all", !zoomed, () => change({ [`${prefix}start`]: null, [`${prefix}end`]: null })),
  );
}
