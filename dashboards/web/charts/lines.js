// Lines over time, drawn by uPlot. A missing value is a gap, never a zero or a joined line.

import { named, resolve } from "../colours.js";
import { button, fill, html, onWidth, styled } from "../dom.js";
import { zoomTo } from "../filters.js";
import { iso } from "../format.js";
import { timeColumn } from "../table.js";
import uPlot from "../vendor/uplot.js";

/** @typedef {import("../colours.js").Look} Look */
/** @typedef {import("../format.js").Axis} Axis */
/** @typedef {import("../table.js").Row} Row */
/** @typedef {Look & {values: (number | null)[], style?: "area" | "bars" | "thin"}} Line */
/**
 * @typedef {object} Lines
 * @property {number[]} xs
 * @property {Line[]} lines
 * @property {Axis} y
 * @property {Axis} [x] UTC time when absent
 * @property {number} [height]
 * @property {boolean} [legend] even for a single line
 * @property {string} [sync] charts with the same name share one cursor
 * @property {(from: number, to: number) => void} [zoom]
 */

/** The series that the reader switched off; a refresh keeps them so. @type {Set<string>} */
const switchedOff = new Set();

/** A time with its milliseconds, if it has any. @type {import("../format.js").Format} */
export const instant = (seconds) => iso(seconds).replace("T", " ").replace("Z", "");

/**
 * The pixels that a label of time needs: more with seconds, and more again with milliseconds.
 * @param {number} span seconds
 * @param {number} width pixels
 */
const labelWidth = (span, width) => ((span * 80) / width <= 0.5 ? 100 : (span * 56) / width <= 30 ? 80 : 56);

/** @type {uPlot.Axis.DynamicValues} */
const timeTicks = (_plot, splits, _axis, _space, step) =>
  splits.map((at) => {
    const date = new Date(at * 1000).toLocaleDateString("en-GB", {
      day: "numeric",
      month: "short",
      timeZone: "UTC",
    });
    if (step < 1) return new Date(Math.round(at * 1000)).toISOString().slice(11, 23);
    return at % 86400 === 0 ? date : iso(at).slice(11, step < 60 ? 19 : 16);
  });

/**
 * A value between two gaps has no line to lie on, so it gets a dot.
 * @param {Line["values"]} values
 */
const lonely = (values) =>
  values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? [i] : []));

/**
 * @param {Line} line
 * @param {boolean} show
 * @returns {uPlot.Series}
 */
function series({ colour, dashed, style, values }, show) {
  const stroke = resolve(colour);
  if (style === "bars") {
    return {
      show,
      fill: stroke,
      width: 0,
      points: { show: false },
      paths: uPlot.paths.bars?.({ size: [0.9, 24, 1.5] }),
    };
  }
  const dots = lonely(values);
  return {
    show,
    stroke,
    width: style === "thin" ? 1 : 1.75,
    dash: dashed ? [6, 4] : undefined,
    fill: style === "area" ? stroke.replace("rgb", "rgba").replace(")", ", 0.12)") : undefined,
    points: { show: false, size: 5, fill: stroke, filter: () => (dots.length ? dots : null) },
  };
}

/**
 * @param {Lines} spec
 * @returns {uPlot.Axis[]}
 */
function axes({ x, y }) {
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  const common = {
    stroke: resolve("var(--muted)"),
    font,
    labelFont: font,
    labelSize: 18,
    ticks: { show: false },
  };
  /** @type {(axis: Axis) => uPlot.Axis.DynamicValues} */
  const ticks = (axis) => (_plot, splits) => splits.map(axis.tick);
  return [
    {
      ...common,
      label: x?.label ?? "Time (UTC)",
      size: 26,
      space: (_plot, _axis, from, to, width) => (x ? 56 : labelWidth(to - from, width)),
      grid: { show: false },
      values: x ? ticks(x) : timeTicks,
    },
    {
      ...common,
      label: y.label,
      size: 48,
      space: 34,
      grid: { stroke: resolve("var(--line)"), width: 1 },
      values: ticks(y),
    },
  ];
}

/**
 * The arrow keys move the cursor, as the mouse does.
 * @param {KeyboardEvent} event
 * @param {uPlot} plot
 */
function moveCursor(event, plot) {
  const last = plot.data[0].length - 1;
  const at = plot.cursor.idx ?? last + 1;
  const stride = event.shiftKey ? 10 : 1;
  const next = { ArrowLeft: at - stride, ArrowRight: at + stride, Home: 0, End: last }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  plot.setCursor({ left: plot.valToPos(plot.data[0][Math.max(0, Math.min(last, next))], "x"), top: 10 });
}

/** @param {Lines} spec */
export function drawLines(spec) {
  const { xs, lines, x, y, height = 220, sync, zoom } = spec;
  /** @param {Line} line */
  const key = (line) => `${y.label}: ${line.label}`;
  const tip = html("div", { class: "tip", hidden: true, "aria-live": "polite" });
  const label = `Chart of ${y.label}. The arrow keys read its values.`;
  const frame = styled(
    html(
      "div",
      { class: "chart", tabindex: 0, role: "group", "aria-label": label, "data-focus": label },
      tip,
    ),
    {
      height: `${height}px`,
    },
  );
  /** @type {uPlot | undefined} */
  let plot;

  /** @param {uPlot} at */
  const showTip = ({ cursor: { idx, left = -1 }, over }) => {
    tip.hidden = idx == null || left < 0 || !frame.matches(":hover, :focus");
    if (idx == null || tip.hidden) return;
    const entries = lines
      .filter((line) => !switchedOff.has(key(line)))
      .map((line) => {
        const value = line.values[idx];
        return html("div", {}, named(line), html("b", {}, value == null ? "no data" : y.format(value)));
      });
    fill(tip, html("p", { class: "muted" }, x ? x.format(xs[idx]) : `${instant(xs[idx])} UTC`), entries);
    const cursor = over.offsetLeft + left;
    tip.style.left = `${Math.max(0, cursor + 14 + tip.offsetWidth > frame.clientWidth ? cursor - 14 - tip.offsetWidth : cursor + 14)}px`;
  };

  /** @type {(width: number) => uPlot.Options} */
  const options = (width) => ({
    width,
    height,
    // Half of the last label hangs over the right edge.
    padding: [10, !x && labelWidth(xs[xs.length - 1] - xs[0], width) > 80 ? 44 : 32, 0, 0],
    legend: { show: false },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: {
      y: false,
      points: { size: 7 },
      drag: { x: Boolean(zoom), setScale: false, dist: 8 },
      sync: sync
        ? { key: sync, filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } }
        : undefined,
    },
    scales: {
      x: { time: !x },
      y: { range: (_plot, least, most) => [Math.min(0, (least ?? 0) * 1.08), most > 0 ? most * 1.08 : 1] },
    },
    axes: axes(spec),
    series: [{}, ...lines.map((line) => series(line, !switchedOff.has(key(line))))],
    hooks: {
      setCursor: [showTip],
      setSelect: [
        (at) =>
          at.select.width > 0 &&
          zoom?.(at.posToVal(at.select.left, "x"), at.posToVal(at.select.left + at.select.width, "x")),
      ],
    },
  });
  const draw = () => {
    plot?.destroy();
    plot = new uPlot(options(frame.clientWidth), [xs, ...lines.map(({ values }) => values)], frame);
  };
  addEventListener("theme", draw);
  onWidth(frame, draw, () => (removeEventListener("theme", draw), plot?.destroy()));
  frame.addEventListener("keydown", (event) => plot && moveCursor(event, plot));
  frame.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));

  const legend = lines.map((line, index) =>
    button(
      named(line),
      { "aria-pressed": String(!switchedOff.has(key(line))), "data-focus": key(line) },
      (entry) => {
        const show = switchedOff.delete(key(line));
        if (!show) switchedOff.add(key(line));
        entry.setAttribute("aria-pressed", String(show));
        plot?.setSeries(index + 1, { show });
      },
    ),
  );
  return html(
    "div",
    {},
    frame,
    (lines.length > 1 || spec.legend) && html("div", { class: "legend" }, legend),
  );
}

/**
 * Series over the page's time range. The API sends only the steps that have rows.
 * @param {import("../api.js").Range} range
 * @param {Axis} y
 * @param {(Look & {rows: Row[], key: string, style?: Line["style"]})[]} sources
 * @returns {import("../card.js").Figure}
 */
export function overTime({ from, to, step }, y, sources) {
  const xs = Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => from + i * step);
  const lines = sources.map((source) => {
    const known = new Map(source.rows.map((row) => [row.time, row[source.key]]));
    return { ...source, values: xs.map((at) => known.get(at) ?? null) };
  });
  const keys = [...new Set(lines.map(({ key }) => key))];
  const any = lines.some(({ values }) => values.some((value) => value != null));
  // Several measures lie side by side; one measure of several series gets a row for each.
  const tall = keys.length < lines.length;
  /** @type {import("../table.js").Column[]} */
  const columns = tall
    ? [
        { key: "series", label: "Series" },
        { key: keys[0], label: y.label, format: y.format },
      ]
    : lines.map(({ key, label }) => ({ key, label, format: y.format }));
  /** @type {(at: number, i: number) => Row[]} */
  const rowsAt = (at, i) =>
    tall
      ? lines.map(({ label, key, values }) => ({ time: at, series: label, [key]: values[i] }))
      : [{ time: at, ...Object.fromEntries(lines.map(({ key, values }) => [key, values[i]])) }];
  return {
    columns: [timeColumn("time", "Time"), ...columns],
    rows: any ? xs.flatMap(rowsAt) : [],
    chart: () => drawLines({ xs, lines, y, sync: "time", zoom: zoomTo }),
  };
}
