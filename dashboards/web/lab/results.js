// What `slackline lab --store` kept.

import { Refusal, request } from "../api.js";
import { card, grid, nothing, section, tiles } from "../card.js";
import { drawAxes, linear } from "../charts/axes.js";
import { drawRanges } from "../charts/bars.js";
import { look } from "../colours.js";
import { field, fill, html, onWidth, select, styled, svg } from "../dom.js";
import { change, link } from "../filters.js";
import { count, countAxis, tick, time } from "../format.js";
import { COLUMNS, timeColumn } from "../table.js";
import { formatOf, inUnit, MISSED, misses } from "./measures.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../format.js").Format} Format */

const MOST_COMPARED = 10;
const HEIGHT = 250;

/** @type {Format} */
const rough = (value) => tick(Number(value.toPrecision(3)));

/** @type {(settings: Row) => string} */
const linkOf = ({ trace, up_ms, down_ms, burst_ms }) =>
  [`${up_ms}/${down_ms} ms`, trace, burst_ms && `${burst_ms} ms bursts`].filter(Boolean).join(" + ");

/** @type {import("../table.js").Column[]} */
const STATISTICS = [
  inUnit("mean", "Mean"),
  MISSED,
  inUnit("min", "Minimum"),
  inUnit("max", "Maximum"),
  { key: "variance", label: "Variance", format: rough },
  { key: "count", label: "Samples", format: count },
];

/**
 * @param {Row[]} bins
 * @param {Row} measure
 */
function drawBins(bins, { name, unit }) {
  const edges = [...bins.map(({ from }) => from), bins[bins.length - 1].to];
  const span = edges[bins.length] - edges[0] || 1;
  const xScale = { ticks: edges, at: (/** @type {number} */ value) => (value - edges[0]) / span };
  const axes = {
    x: countAxis(name),
    y: countAxis("Samples"),
    xScale,
    yScale: linear(bins.map((bin) => bin.count)),
  };
  const holder = styled(html("div"), { height: `${HEIGHT}px` });
  onWidth(holder, (width) => {
    const { plot, px, py, bottom } = drawAxes({ width, height: HEIGHT, ...axes });
    for (const { from, to, count: samples } of bins) {
      const box = {
        x: px(from),
        y: py(samples),
        width: Math.max(1, px(to) - px(from) - 1),
        height: bottom - py(samples),
      };
      const title = `${[from, to].map(formatOf(unit)).join(" to ")}: ${samples}`;
      plot.append(svg("rect", { class: "bin", ...box }, svg("title", {}, title)));
    }
    fill(holder, plot);
  });
  return holder;
}

/**
 * @param {Row} result
 * @param {Row} measure
 */
function distribution(result, measure) {
  const { from, width, counts = [] } = measure.histogram ?? {};
  const format = formatOf(measure.unit);
  /** @type {Row[]} */
  const rows = counts.map((/** @type {number} */ samples, /** @type {number} */ i) => ({
    from: from + i * width,
    to: from + (i + 1) * width,
    count: samples,
  }));
  const columns = [
    { key: "from", label: "From", format },
    { key: "to", label: "To", format },
    { key: "count", label: "Samples", format: count },
  ];
  const over = measure.missed > 0 ? `: ${misses(measure)}, and not drawn` : ", over all its repeats";
  return card(
    { id: "lab-histogram", title: "Distribution", note: `Result ${result.id}${over}` },
    { columns, rows, chart: () => drawBins(rows, measure) },
  );
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string[]} values
 * @param {string} chosen
 * @param {Record<string, null>} [resets]
 */
function picker(name, label, values, chosen, resets) {
  const list = select(
    { name, "data-focus": name },
    values.map((value) => [value, value]),
    chosen,
  );
  list.addEventListener("change", () => change({ [name]: list.value, ...resets }));
  return field(label, list, true);
}

/**
 * @param {URLSearchParams} query
 * @returns {Promise<import("../pages.js").View>}
 */
export async function drawResults(query) {
  /** @type {{tests: string[], result: Row | null, results: Row[]}} */
  const { tests, result, results: newest } = await request("lab/results", query);
  const { scenes } = await request("lab/choices");
  if (!result) {
    const command = html(
      "code",
      {},
      `slackline lab ${query.get("test") || "input"} --up 50 --down 50 --store`,
    );
    return { content: [nothing("No data", "Store a result with ", command, ", or watch a playback.")] };
  }
  const { test } = result;
  const results = newest.some(({ id }) => id === result.id) ? newest : [...newest, result];
  /** @type {Row[]} */
  const measures = result.measures;
  const asked = query.get("measure");
  const measure = asked ? measures.find(({ name }) => name === asked) : (measures[0] ?? {});
  if (!measure) throw new Refusal(`no such measure: ${asked}`, 404);
  const format = formatOf(measure.unit);
  const policies = [...new Set(results.map(({ policy }) => policy))];
  /** @type {Row[]} */
  const rows = results.map((one) => ({
    ...one.measures.find((/** @type {Row} */ { name }) => name === measure.name),
    ...one,
    link: linkOf(one.settings),
  }));
  const compared = rows.filter(({ id }, index) => index < MOST_COMPARED || id === result.id);
  /** @type {import("../table.js").Column[]} */
  const about = [
    {
      key: "id",
      label: "Result",
      cell: ({ id }) =>
        html("a", { href: link("lab", { test, measure: measure.name, result: id }) }, String(id)),
    },
    { key: "label", label: "Label" },
    COLUMNS.policy,
    { key: "link", label: "Link (up/down)" },
  ];
  const ranges = compared.map((row) => ({
    group: [row.label, row.link].filter(Boolean).join(" · "),
    look: look(row.policy, policies.indexOf(row.policy)),
    value: row.mean,
    low: row.min,
    high: row.max,
    note: misses(row),
  }));
  const watch = scenes.includes(`test:${test}`)
    ? html(
        "a",
        { class: "watch", href: link("lab", { view: "playback", result: result.id }) },
        "Watch this test",
      )
    : html("span", { class: "watch muted" }, "This test has no playback");
  const content = [
    html(
      "div",
      { class: "filters" },
      picker("test", "Test", tests, test, { measure: null, result: null }),
      picker(
        "measure",
        "Measure",
        measures.map(({ name }) => name),
        measure.name,
      ),
      watch,
    ),
    section(
      `Result ${result.id}`,
      [result.label, result.policy, linkOf(result.settings), `${time(result.time)} UTC`]
        .filter(Boolean)
        .join(" · "),
    ),
    tiles([
      {
        id: "mean",
        label: "Mean",
        value: measure.mean,
        format,
        detail: misses(measure),
        tone: measure.missed > 0 ? "warn" : undefined,
      },
      { id: "min", label: "Minimum", value: measure.min, format },
      { id: "max", label: "Maximum", value: measure.max, format },
      {
        id: "variance",
        label: "Variance",
        value: measure.variance,
        format: rough,
      },
      { id: "count", label: "Samples", value: measure.count, format: count },
    ]),
    grid(
      distribution(result, measure),
      card(
        { id: "lab-compared", title: "Side by side", note: "The newest results: mean, minimum and maximum" },
        {
          columns: [...about, ...STATISTICS],
          rows: compared,
          chart: () => drawRanges(ranges, format),
        },
      ),
      card(
        { id: "lab-measures", title: "Every measure", note: `Of result ${result.id}` },
        {
          columns: [{ key: "name", label: "Measure" }, ...STATISTICS],
          rows: measures,
        },
      ),
      card(
        { id: "lab-settings", title: "Settings", note: `Of result ${result.id}` },
        {
          columns: [
            { key: "setting", label: "Setting" },
            { key: "value", label: "Value" },
          ],
          rows: Object.entries({ build: result.build, ...result.settings }).map(([setting, value]) => ({
            setting,
            value,
          })),
        },
      ),
      card(
        { id: "lab-results", title: "Stored results", note: `${measure.name}, the newest first`, wide: true },
        {
          columns: [...about, ...STATISTICS, { key: "build", label: "Build" }, timeColumn("time", "Stored")],
          rows,
        },
      ),
    ),
  ];
  return { simulated: true, content, pinned: { result: String(result.id) } };
}
