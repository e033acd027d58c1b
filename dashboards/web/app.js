// Draws the page in the address, and keeps it fresh.

import { explain, Refusal, request } from "./api.js";
import { badge, notice } from "./card.js";
import { followTheme } from "./colours.js";
import { button, byId, fill, html, releaseDetached } from "./dom.js";
import { current, drawFilters, go, link } from "./filters.js";
import { period, time } from "./format.js";
import { PAGES } from "./pages.js";

const REFRESH_MS = 5000;
/** @type {import("./api.js").Options} */
const NO_OPTIONS = {
  experiments: [],
  platform: [],
  region: [],
  connection: [],
  build: [],
  source: [],
  allows_changes: false,
  stopped_jobs: [],
};

const main = byId("page");
/** Counts the draws, so that a slow answer cannot replace a newer one. */
let turn = 0;
let timer = 0;
let paused = false;
let pressed = false;
let shownAddress = "";

const address = () => location.pathname + location.search;

/** Whether a redraw would take something from under the reader's hands. */
function inUse() {
  const reading = main.querySelector(".chart .tip:not([hidden])") || !getSelection()?.isCollapsed;
  return pressed || reading || document.querySelector("main :is(input, select):focus");
}

/**
 * Runs `redraw`, and puts the focus and the scroll positions back on the new elements.
 * @param {() => void} redraw
 * @param {boolean} [keepTyped] and what was typed but not yet sent
 */
function keepingPlace(redraw, keepTyped = false) {
  /** @type {() => HTMLElement[]} */
  const marked = () =>
    [...document.querySelectorAll("[data-focus]")].filter((element) => element instanceof HTMLElement);
  const focus = marked().find((element) => element === document.activeElement)?.dataset.focus;
  const scrolled = new Map(
    marked().map((element) => [element.dataset.focus, [element.scrollLeft, element.scrollTop]]),
  );
  const typed = new Map([...main.querySelectorAll("input")].map(({ name, value }) => [name, value]));
  redraw();
  for (const input of keepTyped ? main.querySelectorAll("input") : [])
    input.value = typed.get(input.name) ?? input.value;
  for (const element of marked()) {
    const [left, top] = scrolled.get(element.dataset.focus) ?? [];
    if (left || top) element.scrollTo(left, top);
  }
  marked()
    .find((element) => element.dataset.focus === focus)
    ?.focus({ preventScroll: true });
  releaseDetached();
}

/** @param {string} name */
function drawFrame(name) {
  const { title, question } = PAGES[name];
  document.title = `${title} · Slackline`;
  fill(byId("title"), title);
  fill(byId("question"), question);
  fill(
    byId("pages"),
    Object.entries(PAGES).map(([other, page]) =>
      html(
        "a",
        { href: link(other), "aria-current": other === name && "page", "data-focus": `page ${other}` },
        page.title,
      ),
    ),
  );
}

/** @param {import("./pages.js").View} view */
function drawStatus({ range, simulated }) {
  const label = () => (paused ? "Resume updates" : "Pause updates");
  const pause = button(label(), { class: "quiet", "data-focus": "pause" }, (toggle) => {
    paused = !paused;
    fill(toggle, label());
  });
  fill(
    byId("status"),
    simulated && badge("Includes simulated data", "warn"),
    range && [html("span", {}, period(range)), pause],
  );
}

/** @param {import("./api.js").Options} options */
const warnings = ({ stopped_jobs }) =>
  stopped_jobs.map(({ job, succeeded_at, problem }) =>
    notice(
      "bad",
      `The background job "${job}" has ${succeeded_at ? `not run since ${time(succeeded_at)} UTC` : "never run"}`,
      problem ? `: ${problem}.` : ".",
    ),
  );

/** @param {boolean} refresh */
async function draw(refresh) {
  const own = ++turn;
  const name = location.pathname.slice(1) || "fleet";
  const page = PAGES[name];
  clearTimeout(timer);
  if (!refresh) {
    shownAddress = address();
    keepingPlace(() => drawFrame(name));
    main.setAttribute("aria-busy", "true");
  }

  const options = page.range ? request("options") : Promise.resolve(NO_OPTIONS);
  const [drawn, offered] = await Promise.allSettled([page.draw({ query: current(), options }), options]);
  if (own !== turn) return;
  if (page.range) timer = setTimeout(update, REFRESH_MS);
  if (refresh && (paused || inUse())) return;

  const failure = drawn.status === "rejected" ? drawn.reason : undefined;
  // The sign-in has expired, and the page's own address asks for the token.
  if (failure instanceof Refusal && failure.status === 401) return location.reload();
  if (failure && !(failure instanceof Refusal)) console.error(failure);
  const stale = failure && refresh && main.firstChild;
  fill(
    byId("problem"),
    failure && `${stale ? "These figures are out of date" : "Nothing to show"}: ${explain(failure)}.`,
  ).hidden = !failure;
  if (stale) return;

  const view = drawn.status === "fulfilled" ? drawn.value : { content: [] };
  const filters = byId("filters");
  const known = offered.status === "fulfilled" ? offered.value : NO_OPTIONS;
  keepingPlace(() => {
    if (!page.range) fill(filters);
    // Replacing a list would close it.
    else if (!refresh || !filters.matches(":focus-within")) {
      drawFilters(filters, known, page.range, view);
    }
    drawStatus(view);
    main.toggleAttribute("data-simulated", Boolean(view.simulated));
    fill(main, warnings(known), view.content).setAttribute("aria-busy", "false");
  }, refresh);
}

function update() {
  if (paused || document.hidden || inUse()) timer = setTimeout(update, 1000);
  else draw(true);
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
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "change", "blur"])
  addEventListener(end, () => (pressed = false));
byId("filters").addEventListener("submit", (event) => event.preventDefault());

followTheme(byId("theme"), () => dispatchEvent(new Event("theme")));
draw(false);
