// The pieces that pages are made of.

import { downloadCsv } from "./csv.js";
import { button, html } from "./dom.js";
import { csvRows, drawTable } from "./table.js";

/** @typedef {"good" | "warn" | "bad" | undefined} Tone */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./table.js").Table & {chart?: () => HTMLElement}} Figure rows, and perhaps a picture of them */

/** The charts that the reader turned into tables; a refresh keeps them so. @type {Set<string>} */
const asTable = new Set();

/**
 * @param {string} title
 * @param {Child} [note]
 * @param {...Child} actions
 */
export function cardHeader(title, note, ...actions) {
  return html(
    "header",
    {},
    html("div", {}, html("h2", {}, title), note ? html("p", {}, note) : null),
    actions,
  );
}

/**
 * A figure with its title, its rows as a table, and its CSV.
 * @param {{id: string, title: string, note?: string, wide?: boolean, short?: boolean, empty?: string}} about
 * @param {Figure} figure
 */
export function card({ id, title, note, wide, short, empty }, figure) {
  const section = html("section", {
    class: ["card", wide && "wide", short && "short"].filter(Boolean).join(" "),
    id,
    "aria-label": title,
  });
  if (figure.rows.length === 0) {
    section.append(cardHeader(title, note), html("div", { class: "empty" }, empty ?? "No data"));
    return section;
  }
  const chart = figure.chart?.();
  const table = html("div");
  const show = () => {
    table.hidden = Boolean(chart) && !asTable.has(id);
    if (chart) chart.hidden = !table.hidden;
    if (!table.hidden && !table.firstChild) table.append(drawTable(figure, title));
    toggle.setAttribute("aria-pressed", String(!table.hidden));
  };
  const toggle = button(
    "Table",
    { class: "quiet", "aria-label": `Table of ${title}`, "data-focus": `${id} table` },
    () => {
      if (!asTable.delete(id)) asTable.add(id);
      show();
    },
  );
  const csv = button(
    "CSV",
    { class: "quiet", "aria-label": `CSV of ${title}`, "data-focus": `${id} csv` },
    () => downloadCsv(`slackline-${id}`, csvRows(figure, section.closest("[data-simulated]") !== null)),
  );
  show();
  section.append(cardHeader(title, note, chart && toggle, csv), ...(chart ? [chart] : []), table);
  return section;
}

/** @typedef {{id: string, label: string, value: number | null | undefined, format: import("./format.js").Format, detail?: string, tone?: Tone}} Tile */

/** @param {Tile[]} list */
export function tiles(list) {
  return html(
    "dl",
    { class: "tiles" },
    list.map(({ id, label, value, format, detail, tone }) =>
      html(
        "div",
        { class: `tile ${tone ?? ""}`, id: `tile-${id}` },
        html("dt", {}, label),
        value == null
          ? html("dd", { class: "figure none" }, "No data")
          : html("dd", { class: "figure" }, format(value)),
        detail ? html("dd", { class: "detail" }, detail) : null,
      ),
    ),
  );
}

/** @type {(...cards: (Child | Child[])[]) => HTMLElement} */
export const grid = (...cards) => html("div", { class: "grid" }, ...cards);

/** @type {(title: string, note?: string) => HTMLElement} */
export const section = (title, note) =>
  html("div", { class: "section" }, html("h2", {}, title), note && html("p", { class: "muted" }, note));

/** @type {(text: string, tone?: Tone) => HTMLElement} */
export const badge = (text, tone) => html("span", { class: `badge ${tone ?? ""}` }, text);

/** @type {(tone: Tone, ...text: Child[]) => HTMLElement} */
export const notice = (tone, ...text) => html("p", { class: `notice ${tone ?? ""}` }, text);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const nothing = (title, ...advice) =>
  html(
    "div",
    { class: "card" },
    html("div", { class: "empty" }, html("strong", {}, title), html("p", {}, advice)),
  );
