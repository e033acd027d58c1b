// The filters live in the URL, so that any view can be shared, bookmarked and gone back to.

import { button, field, fill, input, select, styled } from "./dom.js";
import { iso } from "./format.js";

/** @type {[string, string][]} */
const RANGES = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
];
const ATTRIBUTES = /** @type {const} */ (["platform", "region", "connection", "build"]);
/** The filters that follow the reader from page to page. */
const SHARED = ["range", "from", "to", "experiment", "phase", ...ATTRIBUTES, "source"];
/** The filters that single pages add. */
const OWN = ["metric", "before_build", "before_from", "before_to"];

/** @typedef {Record<string, string | null>} Changes an empty value removes the filter */

export const current = () => new URLSearchParams(location.search);

/**
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {Changes} changes
 */
function address(path, query, changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) query.set(key, value);
    else query.delete(key);
  }
  return query.size ? `${path}?${query}` : path;
}

/**
 * The address of a page under the present filters.
 * @param {string} page
 * @param {Changes} [changes]
 */
export function link(page, changes = {}) {
  return address(
    `/${page}`,
    new URLSearchParams([...current()].filter(([key]) => SHARED.includes(key))),
    changes,
  );
}

/** Draws the present page again. */
export const redraw = () => dispatchEvent(new PopStateEvent("popstate"));

/** @param {string} to */
export function go(to) {
  history.pushState(null, "", to);
  redraw();
}

/** @type {(changes: Changes) => void} */
export const change = (changes) => go(address(location.pathname, current(), changes));

/**
 * Names in the address what a page chose for itself, so that a link to it shows the same tomorrow.
 * It neither redraws nor adds to the history.
 * @param {Changes} changes
 */
export function pin(changes) {
  const pinned = address(location.pathname, current(), changes);
  history.replaceState(null, "", pinned + location.hash);
}

/** The filters in force, as names and values. */
const filtersSet = () => [...current()].filter(([key, value]) => value && [...SHARED, ...OWN].includes(key));

/** The platform, region, connection and build that are asked for, such as "platform pc, region eu". */
export const narrowedTo = () =>
  ATTRIBUTES.flatMap((key) => (current().get(key) ? `${key} ${current().get(key)}` : [])).join(", ");

/** @type {(from: number, to: number) => void} */
export const zoomTo = (from, to) =>
  change({ range: null, from: iso(Math.floor(from)), to: iso(Math.ceil(to)) });

/**
 * @param {string} key
 * @param {string} label
 * @param {[string, string][]} choices
 * @param {string} [fallback] what applies when the URL says nothing
 * @param {(value: string) => Changes} [also] what else a choice changes
 */
export function picker(key, label, choices, fallback = "", also = () => ({})) {
  const asked = current().get(key) || fallback;
  const values = choices.map(([value]) => value);
  const alike = values.find((value) => value.toLowerCase() === asked.trim().toLowerCase());
  const chosen = values.includes(asked) ? asked : (alike ?? asked);
  // A shared link may name a value that has no rows any more; it must still show what it filters by.
  if (!values.includes(chosen)) choices = [...choices, [chosen, chosen]];
  const control = select(
    { name: key, class: chosen === fallback ? null : "set", "data-focus": key },
    choices,
    chosen,
  );
  control.addEventListener("change", () => change({ [key]: control.value, ...also(control.value) }));
  return field(label, control, key === "experiment" || key === "phase");
}

/**
 * The two ends of a period, as the address has them. They are text, since the browser's own field
 * follows the reader's locale and not the pages' 24-hour UTC. Neither applies until both are done.
 * @param {Record<string, string>} labels by the key of each end
 * @param {number[]} [usual] the times that apply when the address names none
 */
export function periodFields(labels, usual = []) {
  const ends = Object.keys(labels).map((key, i) => {
    const value = current().get(key) || (i in usual ? iso(usual[i]) : "");
    return input(key, { value: value.replace("T", " ").replace(/Z$/, ""), placeholder: "YYYY-MM-DD HH:MM" });
  });
  const apply = () =>
    change(Object.fromEntries(ends.map(({ name, value }) => [name, value.trim().replace(" ", "T")])));
  for (const end of ends) end.addEventListener("keydown", ({ key }) => key === "Enter" && apply());
  return [
    ...ends.map((end) => styled(field(labels[end.name], end, true), { "min-width": "196px" })),
    button("Apply", { "data-focus": `apply ${ends[0].name}` }, apply),
  ];
}

/**
 * @param {string} fallback
 * @param {import("./api.js").Range | undefined} shown
 */
function timeFields(fallback, shown) {
  const query = current();
  const custom = query.has("from") || query.has("to");
  const chosen = custom ? "custom" : query.get("range")?.toLowerCase() || fallback;
  /** @type {[string, string][]} */
  const unlisted = custom || RANGES.some(([value]) => value === chosen) ? [] : [[chosen, `Last ${chosen}`]];
  const range = select(
    { name: "range", "data-focus": "range" },
    [...RANGES, ...unlisted, ["custom", "Custom…"]],
    chosen,
  );
  range.addEventListener("change", () => {
    const now = Date.now() / 1000;
    if (range.value === "custom") zoomTo(shown?.from ?? now - 3600, shown?.to ?? now);
    else change({ range: range.value, from: null, to: null });
  });
  return [field("Time", range), ...(custom ? periodFields({ from: "From (UTC)", to: "To (UTC)" }) : [])];
}

/**
 * @param {HTMLElement} form
 * @param {import("./api.js").Options} options
 * @param {string} range what applies when the URL names no time
 * @param {import("./pages.js").View} view its own picker of a phase or a source replaces the usual one
 */
export function drawFilters(form, options, range, { range: shown, chosen = {}, filters: own = [] }) {
  const query = current();
  /** @type {(values: string[], none?: string | false) => [string, string][]} */
  const among = (values, none = "All") =>
    (none ? ["", ...values] : values).map((value) => [value, value || String(none)]);
  /** @type {(key: string) => boolean} */
  const lacks = (key) => !own.some((element) => element.querySelector(`[name=${key}]`));
  const names = options.experiments.map(({ name }) => name);
  const phase = query.get("experiment") && query.get("phase");
  const set = filtersSet();
  const reset = () => change(Object.fromEntries(set.map(([key]) => [key, null])));
  fill(
    form,
    timeFields(range, shown),
    picker("experiment", "Experiment", among(names, !chosen.experiment && "All"), chosen.experiment, () => ({
      phase: null,
      metric: null,
    })),
    phase && lacks("phase") ? picker("phase", "Phase", among([phase])) : null,
    own,
    ATTRIBUTES.map((key) => picker(key, key[0].toUpperCase() + key.slice(1), among(options[key]))),
    (options.source.length > 1 || query.has("source")) &&
      lacks("source") &&
      picker("source", "Source", among(options.source, "People first")),
    set.length > 0 && button("Reset", { "data-focus": "reset" }, reset),
  );
}
