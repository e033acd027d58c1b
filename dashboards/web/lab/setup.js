// The form that picks a link and a policy, which the address keeps.

import { field, form, html, input, select } from "../dom.js";
import { current, go, redraw } from "../filters.js";
import { POLICIES } from "../parts/runs.js";

/** @typedef {Record<string, string>} Values by parameter */
/**
 * @typedef {object} Choices
 * @property {string[]} scenes
 * @property {string[]} modes
 * @property {string[]} links
 * @property {Values} usual the defaults
 * @property {Values} base the values of the result in the address, or else the defaults
 * @property {{trace: string | null, frames: string | null}} files the names of that result's captures
 */

/** @type {Values} */
const LABELS = {
  up: "Uplink (ms)",
  down: "Downlink (ms)",
  burst: "Bursts every (ms)",
  opponent_ping: "Opponent's ping (ms)",
  tick_rate: "Ticks a second",
  snapshot_rate: "Snapshots a second",
  max_rewind: "Rewind up to (ms)",
  stance_rewind: "Stance rewind",
  extrapolation: "Extrapolation",
  world_policy: "World clock's policy",
  pacing: "Commands sent on",
  fps: "Frames a second",
  frame_pacing: "Frame pacing",
  head_lead_left: "Head lead, left (ms)",
  head_lead_right: "Head lead, right (ms)",
  seed: "Seed",
  repeats: "Repeats",
};
/** The parameters that every form shows. */
const MAIN = ["scene", "up", "down", "policy"];

/** What the address says, over what applies otherwise. @type {(query: URLSearchParams, base: Values) => Values} */
export const over = (query, base) => ({
  ...base,
  ...Object.fromEntries([...query].filter(([, value]) => value)),
});

/**
 * @param {Values} values
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, label: string])[]} offered
 */
export function choice(values, name, label, offered) {
  /** @type {[string, string][]} */
  const choices = offered.map((value) => (typeof value === "string" ? [value, value] : value));
  return field(label, select({ name, "data-focus": name }, choices, values[name]));
}

/** @type {(values: Values, name: string, label: string, placeholder?: string) => HTMLElement} */
export const policyField = (values, name, label, placeholder) =>
  field(label, input(name, { value: values[name], list: "policies", placeholder }), true);

/**
 * @param {Values} values
 * @param {string} name
 * @param {Choices} choices
 */
export function settingField(values, name, { usual, files }) {
  const label = LABELS[name] ?? name;
  if (["true", "false"].includes(usual[name])) {
    return choice(values, name, label, [
      ["true", "on"],
      ["false", "off"],
    ]);
  }
  if (name === "pacing") return choice(values, name, label, ["frame", "deadline"]);
  if (name === "world_policy") return policyField(values, name, label);
  // A phone's pad for decimals has no minus sign.
  const inputmode = name.startsWith("head_lead") ? "text" : "decimal";
  const placeholder = name === "fps" && files.frames;
  return field(label, input(name, { value: values[name], inputmode, placeholder }));
}

/** @type {(values: Values, choices: Choices) => HTMLElement[]} */
export const linkFields = (values, choices) => [
  ...["up", "down"].map((name) => settingField(values, name, choices)),
  choice(
    values,
    "link",
    "Jitter and loss",
    choices.links.map((kind) => [kind, (kind === "steady" && choices.files.trace) || kind]),
  ),
  choice(values, "help", "Help with lag", [
    ["prediction", "prediction"],
    ["contingency", "contingency too"],
    ["none", "none"],
  ]),
];

/**
 * The other settings of `slackline lab`, folded under a line that names those that are not the default.
 * @param {Values} values
 * @param {Choices} choices
 */
export function moreSettings(values, choices) {
  const all = new Set([...Object.keys(LABELS), ...Object.keys(choices.usual)]);
  const names = [...all].filter((name) => !MAIN.includes(name));
  const unusual = names
    .filter((name) => values[name] !== choices.usual[name])
    .map((name) => `${name}=${values[name] || choices.files.frames}`);
  return html(
    "details",
    {},
    html("summary", { "data-focus": "more" }, ["More settings", ...unusual].join(" · ")),
    html(
      "div",
      { class: "controls" },
      names.map((name) => settingField(values, name, choices)),
    ),
  );
}

/**
 * @param {object} about
 * @param {Values} about.kept what the address keeps besides the fields
 * @param {Values} about.base what it need not say
 * @param {string} about.action the button's label
 * @param {HTMLElement} [about.more] what follows the button
 * @param {() => void} [about.submitted]
 * @param {HTMLElement[]} fields
 */
export function setup({ kept, base, action, more, submitted }, fields) {
  /** @param {FormData} values */
  const submit = (values) => {
    const query = new URLSearchParams(kept);
    for (const [key, entered] of values) {
      const value = String(entered).trim();
      if (value && (MAIN.includes(key) || value !== base[key])) query.set(key, value);
    }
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
      more,
      html("datalist", { id: "policies" }, offered),
    ),
  );
}
