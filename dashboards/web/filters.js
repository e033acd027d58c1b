// The filters live in the URL, so that any view can be shared, bookmarked and gone back to.

import { button, field, fill, html, select } from "./dom.js";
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
const SHARED = ["range", "from", "to", "experiment", ...ATTRIBUTES, "source"];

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

/** @type {(from: number, to: number) => void} */
export const zoomTo = (from, to) =>
  change({ range: null, from: iso(Math.floor(from)), to: iso(Math.ceil(to)) });

/**
 * @param {string} key
 * @param {string} label
 * @param {[string, string][]} choices
 * @param {string} [fallback] what applies when the URL says nothing
 */
export function picker(key, label, choices, fallback = "") {
  const chosen = current().get(key) || fallback;
  // A shared link may name a value that has no rows any more; it must still show what it filters by.
  if (!choices.some(([value]) => value === chosen)) choices = [...choices, [chosen, chosen]];
  const control = select(
    { name: key, class: chosen === fallback ? null : "set", "data-focus": key },
    choices,
    chosen,
  );
  control.addEventListener("change", () =>
    change({ [key]: control.value, ...(key === "experiment" && { phase: null }) }),
  );
  return field(label, control, key === "experiment");
}

/**
 * @param {string} fallback
 * @param {import("./api.js").Range | undefined} shown
 */
function timeFields(fallback, shown) {
  const query = current();
  const custom = query.has("from") || query.has("to");
  const chosen = custom ? "custom" : query.get("range") || fallback;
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
  /** @type {(key: "from" | "to", label: string) => HTMLElement} */
  const bound = (key, label) => {
    const value = shown && iso(shown[key]).slice(0, 16);
    const input = html("input", { type: "datetime-local", name: key, value, "data-focus": key });
    // `change` fires for every digit typed, so wait until the reader is done.
    const apply = () => input.value && input.value !== value && change({ [key]: `${input.value}:00Z` });
    input.addEventListener("blur", apply);
    input.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && (event.preventDefault(), input.blur()),
    );
    return field(label, input, true);
  };
  return [field("Time", range), custom && bound("from", "From (UTC)"), custom && bound("to", "To (UTC)")];
}

/**
 * @param {HTMLElement} form
 * @param {import("./api.js").Options} options
 * @param {string} range what applies when the URL names no time
 * @param {import("./pages.js").View} view
 */
export function drawFilters(form, options, range, { range: shown, chosen = {}, filters: extra = [] }) {
  /** @type {(key: string, values: string[], usual?: string) => HTMLElement} */
  const among = (key, values, usual) => {
    const choices = usual ? values : ["", ...values];
    return picker(
      key,
      key[0].toUpperCase() + key.slice(1),
      choices.map((value) => [value, value || "All"]),
      usual,
    );
  };
  const set = [...SHARED, "phase", "metric"].filter((key) => current().has(key));
  const reset = () => change(Object.fromEntries(set.map((key) => [key, null])));
  fill(
    form,
    timeFields(range, shown),
    among(
      "experiment",
      options.experiments.map(({ name }) => name),
      chosen.experiment,
    ),
    extra,
    ATTRIBUTES.map((key) => among(key, options[key])),
    (options.source.length > 1 || current().has("source")) && among("source", options.source, chosen.source),
    set.length > 0 && button("Reset", { "data-focus": "reset" }, reset),
  );
}
