// Requests to the dashboard's API.

/** @typedef {{from: number, to: number, step: number}} Range seconds since 1970, in whole steps */
/**
 * @typedef {object} Options what the filters offer
 * @property {{name: string, arms: string[]}[]} experiments the newest first
 * @property {string[]} platform
 * @property {string[]} region
 * @property {string[]} connection
 * @property {string[]} build
 * @property {string[]} source
 * @property {boolean} allows_changes
 * @property {{job: string, succeeded_at: number | null, problem: string | null}[]} stopped_jobs
 */
/** @typedef {URLSearchParams | Record<string, string>} Query */

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 when there was no answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} route
 * @param {Query} [query]
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
export async function request(route, query = {}, init = {}) {
  const response = await fetch(`/api/${route}?${new URLSearchParams(query)}`, init).catch(() => {
    throw new Refusal("the dashboard's server does not answer", 0);
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(body.error ?? `the server answered ${response.status}`, response.status);
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Asks again only when `version` or the query has changed, for answers that take work to make.
 * @param {string} route
 * @returns {(query: Query, version?: unknown, init?: RequestInit) => Promise<any>}
 */
export function remembering(route) {
  /** @type {{key: string, version: unknown, answer: Promise<any>} | undefined} */
  let last;
  return (query, version, init) => {
    const key = String(new URLSearchParams(query));
    if (last?.key === key && last.version === version) return last.answer;
    // One at a time, since the server runs only a few.
    const answer = Promise.allSettled([last?.answer]).then(() => request(route, query, init));
    const own = (last = { key, version, answer });
    // Bad input stays bad; anything else is worth another try.
    answer.catch((error) => error.status !== 400 && (own.key = ""));
    return answer;
  };
}
