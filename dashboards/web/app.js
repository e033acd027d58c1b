// Draws the page in the address, keeps it fresh, and says so when it is not.

import { alerts } from "./alerts.js";
import { explain, Refusal, request } from "./api.js";
import { badge } from "./card.js";
import { followTheme } from "./colours.js";
import { button, byId, fill, html } from "./dom.js";
import { current, drawFilters, go, link, pin } from "./filters.js";
import { duration, period, time } from "./format.js";
import { PAGES } from "./pages.js";
import { busyWith, keepingPlace } from "./reader.js";

const REFRESH_MS = 5000;
/** Figures that are older than this have missed several refreshes. */
const STALE_MS = 20_000;
/** Longer than the server waits for its database, so that it can say which of the two is down. */
const STATUS_TIMEOUT_MS = 20_000;
/** @type {import("./api.js").Options} */
const NO_OPTIONS = {
  experiments: [],
  platform: [],
  region: [],
  connection: [],
  build: [],
  source: [],
  allows_changes: false,
};

const main = byId("page");
const freshness = html("span", { id: "freshness" });
/** Counts the draws, so that a slow answer cannot replace a newer one. */
let turn = 0;
let paused = false;
let shownAddress = "";
/** When the figures on the page arrived, if it has any that age. @type {number | undefined} */
let drawnAt;
/** @type {import("./alerts.js").Status | undefined} */
let status;

/** @typedef {{nextAt: number, failure?: unknown}} Poll `nextAt` is infinite while a request is out */
/** The status has a poll of its own, which goes on while the figures are paused. @type {Record<"figures" | "status", Poll>} */
const polls = { figures: { nextAt: 0 }, status: { nextAt: 0 } };

const address = () => location.pathname + location.search;
const pageName = () => location.pathname.slice(1) || "fleet";
const isLive = () => Boolean(PAGES[pageName()].range);
const isHeld = () => drawnAt !== undefined && (paused || Boolean(busyWith()));

/** @type {(failure: unknown, ...statuses: number[]) => boolean} */
const refusedWith = (failure, ...statuses) => failure instanceof Refusal && statuses.includes(failure.status);

/** @type {(poll: Poll, failure: unknown) => void} */
function finish(poll, failure) {
  Object.assign(poll, { nextAt: Date.now() + REFRESH_MS, failure });
  if (failure && !(failure instanceof Refusal)) console.error(failure);
  // The session has ended, and the page's own address asks for the token.
  if (refusedWith(failure, 401)) location.reload();
}

/** Leaves an unchanged text alone, so that it stays selected and is read aloud once. @type {(id: string, text: string) => void} */
function say(id, text) {
  const element = byId(id);
  if (element.textContent !== text) fill(element, text);
  element.hidden = !text;
}

function drawFrame() {
  const { title, question } = PAGES[pageName()];
  document.title = `${title} · Slackline`;
  fill(byId("title"), title);
  fill(byId("question"), question);
  fill(
    byId("pages"),
    Object.entries(PAGES).map(([name, page]) =>
      html(
        "a",
        { href: link(name), "aria-current": name === pageName() && "page", "data-focus": `page ${name}` },
        page.title,
      ),
    ),
  );
}

/** @param {import("./pages.js").View} view */
function drawHeading({ range, simulated }) {
  const label = () => (paused ? "Resume updates" : "Pause updates");
  const pause = button(label(), { class: "quiet", "data-focus": "pause" }, (toggle) => {
    paused = !paused;
    fill(toggle, label());
    tick();
  });
  fill(
    byId("status"),
    simulated && badge("Includes simulated data", "warn"),
    range && html("span", {}, period(range)),
    drawnAt !== undefined && [freshness, pause],
  );
}

/** Says how old the figures are, and why if they are old. */
function drawAge() {
  const failure = polls.figures.failure ?? (drawnAt !== undefined && polls.status.failure);
  const consequence = drawnAt === undefined ? "Nothing to show" : "These figures are out of date";
  say("problem", failure ? `${consequence}: ${explain(failure)}.` : "");

  const age = Date.now() - (drawnAt ?? Date.now());
  const busy = busyWith();
  const why = paused ? "updates are paused" : busy ? `updates wait while ${busy}` : "no newer ones have come";
  say("stale", age > STALE_MS ? `These figures are ${duration(age / 1000)} old: ${why}.` : "");

  const state = paused ? "Paused" : (failure || age > STALE_MS) && "Out of date";
  main.toggleAttribute("data-stale", Boolean(state) && drawnAt !== undefined);
  if (drawnAt === undefined) return;
  const at = time(drawnAt / 1000).slice(11);
  const silence = status?.reporting === 0 && status.silent_s;
  fill(
    freshness,
    silence ? badge(`No server heard for ${duration(silence)}`) : null,
    state ? badge(`${state}: as of ${at}`, "warn") : `Updated ${at}`,
  );
}

async function askStatus() {
  polls.status.nextAt = Infinity;
  try {
    status = await request("status", {}, { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
    finish(polls.status, undefined);
  } catch (failure) {
    finish(polls.status, failure);
  }
  drawAlerts();
  drawAge();
}

const drawAlerts = () => fill(byId("alerts"), isLive() && status ? alerts(status) : []);

/** @param {boolean} refresh */
async function draw(refresh) {
  const own = ++turn;
  const page = PAGES[pageName()];
  polls.figures.nextAt = Infinity;
  if (!refresh) {
    shownAddress = address();
    keepingPlace(drawFrame);
    drawAlerts();
    main.setAttribute("aria-busy", "true");
  }

  const options = page.range ? request("options") : Promise.resolve(NO_OPTIONS);
  const [drawn, offered] = await Promise.allSettled([
    page.draw({ query: current(), options }),
    options,
    // The first figures wait for the alerts, so that they never show without them.
    page.range && !status && !refresh && askStatus(),
  ]);
  if (own !== turn) return;
  const failure = drawn.status === "rejected" ? drawn.reason : undefined;
  finish(polls.figures, failure);
  // Old figures outlast an outage, but not word that what they show is gone.
  const keepsOld = failure && drawnAt !== undefined && !refusedWith(failure, 400, 404);
  if (refresh && (keepsOld || (!failure && isHeld()))) return drawAge();

  const view = drawn.status === "fulfilled" ? drawn.value : { content: [] };
  const filters = byId("filters");
  drawnAt = page.range && !failure ? Date.now() : undefined;
  keepingPlace(() => {
    if (view.pinned) {
      pin(view.pinned);
      shownAddress = address();
      drawFrame();
    }
    if (!page.range) fill(filters);
    // Replacing a list would close it.
    else if (!refresh || !filters.matches(":focus-within")) {
      drawFilters(filters, offered.status === "fulfilled" ? offered.value : NO_OPTIONS, page.range, view);
    }
    drawHeading(view);
    main.toggleAttribute("data-simulated", Boolean(view.simulated));
    fill(main, view.content).setAttribute("aria-busy", "false");
  }, refresh);
  drawAge();
}

function tick() {
  if (document.hidden || !isLive()) return;
  if (Date.now() >= polls.status.nextAt) askStatus();
  if (Date.now() >= polls.figures.nextAt && !isHeld()) draw(true);
  drawAge();
}

addEventListener("click", (event) => {
  const anchor = event.target instanceof Element && event.target.closest("a");
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (
    !anchor ||
    !plain ||
    anchor.hash ||
    anchor.origin !== location.origin ||
    !Object.hasOwn(PAGES, anchor.pathname.slice(1))
  )
    return;
  event.preventDefault();
  scrollTo(0, 0);
  go(anchor.href);
});
// A jump to an anchor within the page is no new page.
addEventListener("popstate", (event) => (address() !== shownAddress || !event.isTrusted) && draw(false));
document.addEventListener("visibilitychange", tick);
byId("filters").addEventListener("submit", (event) => event.preventDefault());

followTheme(byId("theme"), () => dispatchEvent(new Event("theme")));
draw(false);
setInterval(tick, 1000);
