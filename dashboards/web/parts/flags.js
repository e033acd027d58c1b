// Fields for the flags of `slackline replay`. The server describes them, and parses what they send.

import { field, html, input } from "../dom.js";

/** @typedef {{flag: string, key: string, help: string, default: string | null}} Flag `key` is its name in an address */

/** The flags that have fields of their own, with their labels and what applies when they are empty. */
export const PRICES = new Map([
  ["price", ["Price of starving (ms)", "500"]],
  ["extrapolation-price", ["If only extrapolated (ms)", "the same"]],
]);

/** The groups that the reader opened; a refresh keeps them so. @type {Set<string>} */
const opened = new Set();

/** @param {URLSearchParams} query */
export const priceFields = (query) =>
  [...PRICES].map(([key, [label, placeholder]]) =>
    field(label, input(key, { value: query.get(key), placeholder, inputmode: "decimal" })),
  );

/**
 * A group of flags, folded away unless one is set or `problem` names one.
 * @param {string} title
 * @param {Flag[]} flags
 * @param {URLSearchParams} query
 * @param {string} [problem]
 */
export function flagFields(title, flags, query, problem = "") {
  const own = flags.filter(({ key }) => !PRICES.has(key));
  const fields = own.flatMap(({ flag, key, help, default: placeholder }) =>
    (query.has(key) ? query.getAll(key) : [null]).map((value) =>
      field(flag, input(key, { value, placeholder, title: help })),
    ),
  );
  const open = opened.has(title) || own.some(({ flag, key }) => query.has(key) || problem.includes(flag));
  const summary = html("summary", { "data-focus": title }, title);
  const details = html("details", { open }, summary, html("div", { class: "controls" }, fields));
  summary.addEventListener("click", () => (details.open ? opened.delete(title) : opened.add(title)));
  return details;
}
