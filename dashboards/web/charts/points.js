// Points in a plane, alone or joined: the trade-off plot, the frontier, a measure against window length.

import { named } from "../colours.js";
import { fill, html, onWidth, styled, svg } from "../dom.js";
import { drawAxes, linear, logarithmic } from "./axes.js";

/** @typedef {import("../colours.js").Look} Look */
/** @typedef {import("../format.js").Axis} Axis */
/** @typedef {{x: number, y: number, name: string, colour?: string, labelled?: boolean}} Point */
/** @typedef {Look & {points: Point[]}} Group */

const HEIGHT = 270;
const LABEL_LETTERS = 18;

/**
 * `name` in few letters. If another name begins alike, they are taken from where the two part.
 * @param {string} name
 * @param {string[]} names
 */
function shorten(name, names) {
  const letters = [...name];
  if (letters.length <= LABEL_LETTERS) return name;
  /** @type {(other: string[]) => number} */
  const inCommon = (other) => letters.findIndex((letter, i) => letter !== other[i]);
  const shared = Math.max(...names.map((other) => inCommon([...other])));
  const start = shared < LABEL_LETTERS - 1 ? 0 : Math.min(shared - 4, letters.length - LABEL_LETTERS + 1);
  const kept = [...(start > 0 ? "…" : ""), ...letters.slice(start)];
  return (kept.length > LABEL_LETTERS ? [...kept.slice(0, LABEL_LETTERS - 1), "…"] : kept).join("");
}

/**
 * Puts each label on a side of its point where it covers no other; one with no room is left to the legend.
 * @param {{x: number, y: number, name: string}[]} points in pixels
 * @param {{left: number, right: number}} frame
 */
function labels(points, { left, right }) {
  const names = points.map(({ name }) => name);
  const taken = points.map(({ x, y }) => ({ x: x - 5, y, width: 10 }));
  return points.flatMap(({ x, y, name }) => {
    const text = shorten(name, names);
    const width = text.length * 6.6;
    const place = [
      [9, 0],
      [-9 - width, 0],
      [-width / 2, -14],
      [-width / 2, 15],
      [8, -13],
      [8, 13],
    ]
      .map(([dx, dy]) => ({ x: x + dx, y: y + dy, width }))
      .find(
        (box) =>
          box.x >= left &&
          box.x + width <= right + 14 &&
          !taken.some(
            (other) =>
              Math.abs(other.y - box.y) < 12 && other.x < box.x + width && box.x < other.x + other.width,
          ),
      );
    if (!place) return [];
    taken.push(place);
    return [
      svg("text", { class: "label", x: place.x + width / 2, y: place.y + 4, "text-anchor": "middle" }, text),
    ];
  });
}

/**
 * @param {{x: Axis, y: Axis, groups: Group[], logX?: boolean, legend?: Look[]}} spec
 */
export function drawPoints({ x, y, groups, logX, legend = groups }) {
  const all = groups.flatMap(({ points }) => points);
  const xScale = (logX ? logarithmic : linear)(all.map((point) => point.x));
  const yScale = linear(all.map((point) => point.y));
  const holder = styled(html("div"), { height: `${HEIGHT}px` });
  onWidth(holder, (width) => {
    const frame = drawAxes({ width, height: HEIGHT, x, y, xScale, yScale });
    const { plot, px, py } = frame;
    for (const { points, colour, dashed } of groups.filter(({ joined }) => joined)) {
      const path = points.map((point) => `${px(point.x)},${py(point.y)}`).join(" ");
      plot.append(
        styled(
          svg("polyline", {
            points: path,
            fill: "none",
            "stroke-width": 1.75,
            "stroke-dasharray": dashed ? "6 4" : null,
          }),
          { stroke: colour },
        ),
      );
    }
    for (const group of groups) {
      for (const point of group.points) {
        const title = svg("title", {}, `${point.name}: ${x.format(point.x)}, ${y.format(point.y)}`);
        const dot = svg(
          "circle",
          {
            cx: px(point.x),
            cy: py(point.y),
            r: point.labelled || point.colour ? 6 : 4,
            "stroke-width": 1.5,
          },
          title,
        );
        plot.append(styled(dot, { fill: point.colour ?? group.colour, stroke: "var(--card)" }));
      }
    }
    plot.append(
      ...labels(
        all
          .filter(({ labelled }) => labelled)
          .map((point) => ({ x: px(point.x), y: py(point.y), name: point.name })),
        frame,
      ),
    );
    fill(holder, plot);
  });
  return html("div", {}, holder, html("div", { class: "legend" }, legend.map(named)));
}
