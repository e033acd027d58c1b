// An experiment's phases: which one is shown, and where it stands now.

import { notice } from "../card.js";
import { html } from "../dom.js";
import { link, picker } from "../filters.js";
import { duration, time } from "../format.js";

/** @typedef {import("../table.js").Row} Row */

/** A calm player's row comes once a minute, so a shorter silence is normal. */
const SILENT_S = 120;

/** @type {Record<string, string>} */
const HALTED = {
  paused: "This experiment is paused, so its players have the default.",
  killed: "The kill switch is on, so this experiment's players have the default.",
  stopped: "This experiment has ended: it was stopped, or promoted in every cohort.",
  replaced: "A later phase has replaced this one.",
};

/** Such as "2: running, bots, from 2026-03-01 12:00". @param {Row} phase */
function label({ phase, state, began, live, simulated }) {
  const players = live ? "people" : simulated ? "bots" : "no rows";
  const facts = [state, state !== "simulated" && players, began && `from ${time(began).slice(0, -3)}`];
  return `${phase}: ${facts.filter(Boolean).join(", ")}`;
}

/** @param {Row} data the answer of /api/experiment */
export const phasePicker = ({ phase, phases }) =>
  picker(
    "phase",
    "Phase",
    phases.map((/** @type {Row} */ each) => [`${each.phase}`, label(each)]),
    `${phase}`,
    // Another phase may have other players and other outcomes.
    () => ({ source: null, metric: null }),
  );

/**
 * Leaves the phase, or the experiment too, if it has none of the players who are picked.
 * @param {Row} data the answer of /api/experiment
 * @param {string[]} sources
 */
export function sourcePicker({ phase, phases }, sources) {
  const shown = phases.find((/** @type {Row} */ each) => each.phase === phase);
  const usual = shown.simulated && !shown.live ? "simulated" : "live";
  return picker(
    "source",
    "Source",
    sources.map((source) => [source, source]),
    usual,
    (source) => ({
      ...(!shown[source] && { phase: null, metric: null }),
      ...(!phases.some((/** @type {Row} */ each) => each[source]) && { experiment: null }),
    }),
  );
}

/**
 * Says so if the phase's figures have stopped moving.
 * @param {Row} data the answer of /api/experiment
 */
export function standing({ phase, phases, last_row, silent_s }) {
  const { state } = phases.find((/** @type {Row} */ each) => each.phase === phase);
  if (state === "running" && silent_s > SILENT_S) {
    return notice(
      "warn",
      `This experiment is set to run, but nothing has been heard of it for ${duration(silent_s)}. `,
      `Its figures end at ${time(last_row).slice(0, -3)} UTC.`,
    );
  }
  const newest = phases.findLast((/** @type {Row} */ each) => each.state && each.state !== "simulated");
  const onward =
    state === "replaced" &&
    newest.phase !== phase &&
    html("a", { href: link("experiment", { phase: `${newest.phase}` }) }, `Show phase ${newest.phase}`);
  return state in HALTED && notice("warn", `${HALTED[state]} `, onward);
}
