// The pages, in the order of the menu. Each is served at the name of its file in pages/.

import compare from "./pages/compare.js";
import experiment from "./pages/experiment.js";
import fleet from "./pages/fleet.js";
import lab from "./pages/lab.js";
import latency from "./pages/latency.js";
import player from "./pages/player.js";
import replay from "./pages/replay.js";

/** @type {Record<string, Page>} */
export const PAGES = { fleet, experiment, latency, compare, player, replay, lab };

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string} question what the page answers
 * @property {string} [range] its time filter when the URL has none. Without one, the page has no
 *   filters, does not refresh, and is drawn without asking the database
 * @property {(context: Context) => Promise<View>} draw
 */
/**
 * @typedef {object} Context
 * @property {URLSearchParams} query
 * @property {Promise<import("./api.js").Options>} options
 */
/**
 * @typedef {object} View
 * @property {import("./dom.js").Child[]} content
 * @property {import("./api.js").Range} [range] the time that the figures cover
 * @property {boolean} [simulated] whether any of them come from simulated players
 * @property {{experiment?: string, source?: string}} [chosen] for a page that never shows all at once
 * @property {import("./filters.js").Changes} [pinned] what the page chose, to be named in the address
 * @property {HTMLElement[]} [filters] the page's own
 */
