// A table of rows: shown on its own, and behind every chart as its text and CSV.

import { html } from "./dom.js";
import { count, iso, ms, percent, time } from "./format.js";

/** @typedef {Record<string, any>} Row */
/**
 * @typedef {object} Column
 * @property {string} key the row's field, and the CSV's header
 * @property {string} label
 * @property {import("./format.js").Format} [format] makes it a column of numbers
 * @property {(row: Row) => import("./dom.js").Child} [cell]
 * @property {(value: any) => string} [csv]
 * @property {boolean} [prose] long text, which wraps
 */
/** @typedef {{columns: Column[], rows: Row[]}} Table */

export const MOST_ROWS_SHOWN = 500;

/** @type {(key: string, label: string) => Column} */
export const timeColumn = (key, label) => ({
  key,
  label: `${label} (UTC)`,
  cell: (row) => (row[key] == null ? "–" : time(row[key])),
  csv: iso,
});

/** The measures that the API names alike everywhere. */
export const COLUMNS = {
  commands: { key: "commands", label: "Commands", format: count },
  starved: { key: "starved_share", label: "Starved", format: percent },
  extrapolated: { key: "extrapolated_share", label: "Extrapolated", format: percent },
  predicted: { key: "predicted_share", label: "Predicted", format: percent },
  buffering: { key: "buffering_ms", label: "Buffering", format: ms },
  cost: { key: "cost_ms", label: "Cost", format: ms },
  dilation: { key: "dilation", label: "Dilation", format: percent },
  /** @type {Column} */
  policy: {
    key: "policy",
    label: "Policy",
    cell: ({ policy }) =>
      html(
        "span",
        {},
        html("code", { title: policy }, policy),
        policy === "game" && " (the game's own controller)",
      ),
  },
};

/**
 * @param {Column} column
 * @param {Row} row
 */
function content({ key, format, cell }, row) {
  if (cell) return cell(row);
  if (row[key] == null || row[key] === "") return "–";
  return format ? format(row[key]) : String(row[key]);
}

/**
 * @param {Table} table
 * @param {string} label
 */
export function drawTable({ columns, rows }, label) {
  /** @param {Column} column */
  const kind = (column) => (column.format ? "number" : column.prose ? "prose" : null);
  const head = html(
    "tr",
    {},
    columns.map((column) => html("th", { class: kind(column), scope: "col" }, column.label)),
  );
  const body = rows.slice(0, MOST_ROWS_SHOWN).map((row) =>
    html(
      "tr",
      {},
      columns.map((column) =>
        html("td", { class: kind(column), "data-key": column.key }, content(column, row)),
      ),
    ),
  );
  return html(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": label, "data-focus": `table ${label}` },
    html("table", { class: "data" }, html("thead", {}, head), html("tbody", {}, body)),
    rows.length > MOST_ROWS_SHOWN &&
      html(
        "p",
        { class: "muted" },
        `The first ${MOST_ROWS_SHOWN} rows are shown; the CSV has ${count(rows.length)}.`,
      ),
  );
}

/**
 * @param {Table} table
 * @param {boolean} simulated marks every row, so that the mark survives the download
 * @returns {unknown[][]}
 */
export function csvRows({ columns, rows }, simulated) {
  const header = columns.map(({ key }) => key);
  const body = rows.map((row) =>
    columns.map(({ key, csv }) => (csv && row[key] != null ? csv(row[key]) : row[key])),
  );
  return simulated
    ? [[...header, "includes_simulated"], ...body.map((row) => [...row, true])]
    : [header, ...body];
}
