// The fleet's trouble, which tops every page of its data whatever the filters.

import { notice } from "./card.js";
import { count, duration, ms, several, time } from "./format.js";

/** @typedef {{count: number, worst: {server: string, value: number}[]}} Trouble */
/**
 * @typedef {object} Status the answer of /api/status
 * @property {number} reporting how many servers are reporting
 * @property {number | null} silent_s since any server was heard; null if none ever was
 * @property {{lost?: Trouble, late?: Trouble, behind?: Trouble}} troubles
 * @property {{job: string, succeeded_at: number | null, problem: string | null}[]} stopped_jobs
 */

/** @type {(trouble: Trouble, format: import("./format.js").Format) => string} */
function named({ count: all, worst }, format) {
  const names = worst.map(({ server, value }) => `${server} (${format(value)})`).join(", ");
  return all > worst.length ? `${names} and ${count(all - worst.length)} more` : names;
}

/** @param {Status} status */
export function alerts({ reporting, silent_s, troubles: { lost, late, behind }, stopped_jobs }) {
  const silence = reporting === 0 && silent_s !== null ? `Nothing heard for ${duration(silent_s)}. ` : "";
  const messages = [
    lost &&
      `${silence}${several(lost.count, "server")} went silent: ${named(lost, duration)}. ` +
        "A silent server has died or cannot reach the database, so these figures miss its players.",
    behind &&
      `Rows arrive late from ${several(behind.count, "server")}, so these figures are behind: ` +
        `${named(behind, duration)}.`,
    late && `Ticks run late on ${several(late.count, "server")}: ${named(late, ms)}.`,
    ...stopped_jobs.map(
      ({ job, succeeded_at, problem }) =>
        `The background job "${job}" has ${succeeded_at ? `not run since ${time(succeeded_at)} UTC` : "never run"}` +
        (problem ? `: ${problem}.` : "."),
    ),
  ];
  return messages.map((message) => message && notice("bad", message));
}
