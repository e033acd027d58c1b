// Requests to the dashboard's API.

/** @typedef {{from: number, to: number, step: number}} Range seconds since 1970, in whole steps */
/**
 * @typedef {object} Options what the filters offer
 * @property {{name: string, arms: string[]}[]} experiments those of people first, then the newest
 * @property {string[]} platform
 * @property {string[]} region
 * @property {string[]} connection
 * @property {string[]} build
 * @property {string[]} source
 * @property {boolean} allows_changes
 */
/** @typedef {URLSearchParams | Record<string, string>} Query */

/** An upload takes as long as it takes, so only a request with no body has this limit. */
const TIMEOUT_MS = 120_000;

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
  const signal = init.body ? null : AbortSignal.timeout(TIMEOUT_MS);
  const unanswered = () => {
    throw new Refusal("the dashboard's server does not answer; check that it is running", 0);
  };
  const url = `/api/${route}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { signal, ...init }).catch(unanswered);
  if (response.ok) return response.json().catch(unanswered);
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
