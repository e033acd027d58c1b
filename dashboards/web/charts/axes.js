// The frame of an SVG plot: scales, ticks and the axes' titles.

import { svg } from "../dom.js";

/** @typedef {import("../format.js").Axis} Axis */
/** @typedef {{ticks: number[], at: (value: number) => number}} Scale `at` runs from 0 to 1 */

const MARGIN = { left: 56, right: 18, top: 12, bottom: 44 };

/**
 * From zero to a round number above the values.
 * @param {number[]} values
 * @returns {Scale}
 */
export function linear(values) {
  const most = Math.max(0, ...values) * 1.04 || 1;
  const power = 10 ** Math.floor(Math.log10(most / 6));
  const step = power * ([1, 2, 5].find((factor) => power * factor * 6 >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => i * step),
    at: (value) => value / (steps * step),
  };
}

/**
 * Logarithmic, with ticks at the values themselves.
 * @param {number[]} values all above zero
 * @returns {Scale}
 */
export function logarithmic(values) {
  const [least, most] = [Math.log(Math.min(...values)) - 0.3, Math.log(Math.max(...values)) + 0.3];
  return {
    ticks: [...new Set(values)].sort((a, b) => a - b),
    at: (value) => (Math.log(value) - least) / (most - least),
  };
}

/**
 * @param {{width: number, height: number, x: Axis, y: Axis, xScale: Scale, yScale: Scale}} frame
 */
export function drawAxes({ width, height, x, y, xScale, yScale }) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  /** @type {(value: number) => number} */
  const px = (value) => left + xScale.at(value) * (right - left);
  /** @type {(value: number) => number} */
  const py = (value) => bottom - yScale.at(value) * (bottom - top);
  let taken = -Infinity;
  const xTicks = xScale.ticks.filter((value) => px(value) - taken >= 38 && (taken = px(value)));
  const plot = svg(
    "svg",
    { class: "plot", width, height, role: "img", "aria-label": `${y.label} against ${x.label}` },
    yScale.ticks.flatMap((value) => [
      svg("line", { class: "rule", x1: left, x2: right, y1: py(value), y2: py(value) }),
      svg("text", { x: left - 8, y: py(value) + 4, "text-anchor": "end" }, y.tick(value)),
    ]),
    xTicks.map((value) =>
      svg("text", { x: px(value), y: bottom + 18, "text-anchor": "middle" }, x.tick(value)),
    ),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, x.label),
    svg(
      "text",
      { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      y.label,
    ),
  );
  return { plot, px, py, left, right, top, bottom };
}
