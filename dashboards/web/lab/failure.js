// A request that failed, shown in place so that the tabs and the form stay.

import { Refusal } from "../api.js";
import { notice } from "../card.js";
import { sentence } from "../format.js";

/**
 * A bug, an expired sign-in and an address that names nothing are left to app.js.
 * @param {unknown} error
 */
export function failure(error) {
  if (!(error instanceof Refusal) || [401, 404].includes(error.status)) throw error;
  return notice("bad", sentence(error.message));
}
