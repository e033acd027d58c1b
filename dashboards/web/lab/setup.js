// The form that picks a link and a policy, which the address keeps.

import { field, form, html, input, select } from "../dom.js";
import { current, go, redraw } from "../filters.js";
import { POLICIES } from "../parts/runs.js";

const USUAL = { up: "60", down: "60", policy: POLICIES[0] };

/** Gives `query` the values that it lacks. @param {URLSearchParams} query */
export function withUsual(query) {
  for (const [key, value] of Object.entries(USUAL)) if (!query.get(key)) query.set(key, value);
  return query;
}

/**
 * @param {URLSearchParams} query
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, label: string])[]} values
 */
export function choice(query, name, label, values) {
  /** @type {[string, string][]} */
  const choices = values.map((value) => (typeof value === "string" ? [value, value] : value));
  return field(label, select({ name, "data-focus": name }, choices, query.get(name) ?? undefined));
}

/** @type {(query: URLSearchParams, name: string, label: string, placeholder?: string) => HTMLElement} */
export const policyField = (query, name, label, placeholder) =>
  field(label, input(name, { value: query.get(name), list: "policies", placeholder }), true);

/** @type {(query: URLSearchParams, links: string[]) => HTMLElement[]} */
export const linkFields = (query, links) => [
  ...Object.entries({ up: "Uplink (ms)", down: "Downlink (ms)" }).map(([name, label]) =>
    field(label, input(name, { value: query.get(name), inputmode: "decimal" })),
  ),
  choice(query, "link", "Jitter and loss", links),
  choice(query, "help", "Help with lag", [
    ["prediction", "prediction"],
    ["contingency", "contingency too"],
    ["none", "none"],
  ]),
];

/**
 * @param {string} view
 * @param {string} action the button's label
 * @param {HTMLElement[]} fields
 * @param {() => void} [submitted]
 */
export function setup(view, action, fields, submitted) {
  /** @param {FormData} values */
  const submit = (values) => {
    const query = new URLSearchParams({ view });
    for (const [key, value] of values) if (String(value).trim()) query.set(key, String(value).trim());
    submitted?.();
    if (String(query) === String(current())) redraw();
    else go(`/lab?${query}`);
  };
  // Hindsight knows the future, which a live game does not.
  const offered = POLICIES.filter((policy) => policy !== "hindsight").map((value) =>
    html("option", { value }),
  );
  return html(
    "section",
    { class: "card" },
    form(
      { class: "controls setup" },
      submit,
      fields,
      html("button", { class: "primary", "data-focus": "setup" }, action),
      html("datalist", { id: "policies" }, offered),
    ),
  );
}
