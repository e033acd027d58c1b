// A scripted run, played back at any speed.

import { remembering, request } from "../api.js";
import { card, cardHeader, notice } from "../card.js";
import { downloadCsv } from "../csv.js";
import { button, fill, html } from "../dom.js";
import { count, ms } from "../format.js";
import { failure } from "./failure.js";
import { faithfulness, readings, repeatField } from "./measures.js";
import { following, screens, shownAt } from "./screens.js";
import { choice, linkFields, moreSettings, over, policyField, setup } from "./setup.js";

/** @typedef {import("./screens.js").Picture} Picture */
/**
 * @typedef {object} Film
 * @property {string} story
 * @property {string[]} roles
 * @property {import("./screens.js").Course} course
 * @property {number} length_ms
 * @property {boolean} is_cut
 * @property {Picture[][]} views
 * @property {{what: string, ms: (number | null)[]}[]} moments
 * @property {import("../table.js").Row[]} measures none in a scene
 * @property {import("../table.js").Row[]} stored the measures of the result in the address
 * @property {number} repeats
 */

const SPEEDS = [1, 4, 10, 30];
const FRAME_MS = 1000 / 60;
/** How long the last picture stays before the film starts again. */
const HOLD_MS = 1000;

const shoot = remembering("lab/film");
/** How many times slower than life; kept from film to film. */
let slower = 4;

/**
 * In the arena the camera stands still, far enough back to see where the players spend their time.
 * @param {Film} film
 */
function camera({ course, views: [, server] }) {
  const [[west, east], [south, north]] = [0, 1].map((axis) => {
    const all = server.flatMap(({ figures }) => figures.flatMap((figure) => figure?.at[axis] ?? []));
    all.sort((a, b) => a - b);
    return [0.05, 0.95].map((share) => all[Math.floor(share * all.length)]);
  });
  /** @type {(now: number) => import("./screens.js").Point} */
  const centre = (now) => {
    const [figure] = shownAt(server, now).figures;
    return figure?.vehicle ? following(course, figure) : [(west + east) / 2, (south + north) / 2];
  };
  return { centre, span: course.mode === "arena" ? 1.3 * Math.max(east - west, 1.33 * (north - south)) : 0 };
}

/** @type {(film: Film, titles: string[]) => unknown[][]} */
const csvOf = ({ views, roles }, titles) => [
  [
    "view",
    "time_ms",
    "player",
    "east_mm",
    "north_mm",
    "heading",
    "height_mm",
    "health",
    "includes_simulated",
  ],
  ...views.flatMap((pictures, view) =>
    pictures.flatMap(({ ms: at, figures }) =>
      figures.flatMap((one, seat) =>
        one ? [[titles[view], at, roles[seat], ...one.at, one.heading, one.height, one.health, true]] : [],
      ),
    ),
  ),
];

/** @param {Film} film */
function projector(film) {
  const titles = [film.roles[0], "server", film.roles[1]].map(
    (role) => role[0].toUpperCase() + role.slice(1),
  );
  const isTest = film.measures.length > 0;
  const { centre, span } = camera(film);
  const stage = screens({ ...film.course, span }, titles);
  const slider = html("input", {
    type: "range",
    max: Math.ceil(film.length_ms),
    "aria-label": "Time (ms)",
  });
  const clock = html("output", { id: "lab-clock", "aria-live": "off" });
  let [now, request] = [0, 0];

  /** @param {number} time */
  const show = (time) => {
    now = Math.min(Math.max(time, 0), film.length_ms);
    stage.show(film.views, now, centre(now));
    slider.value = String(now);
    fill(clock, `${count(now)} ms`);
  };
  /** @param {boolean} on */
  const run = (on) => {
    cancelAnimationFrame(request);
    fill(toggle, on ? "Pause" : "Play");
    /** @type {number | undefined} */
    let last;
    let reel = now;
    /** @param {number} time */
    const frame = (time) => {
      if (last !== undefined && !clock.isConnected) return;
      reel = (reel + Math.min(time - (last ?? time), 250) / slower) % (film.length_ms + HOLD_MS / slower);
      show(reel);
      [last, request] = [time, requestAnimationFrame(frame)];
    };
    request = on ? requestAnimationFrame(frame) : 0;
  };
  /** @param {number} time */
  const stopAt = (time) => (run(false), show(time));
  const toggle = button("", { class: "toggle" }, () => run(!request));
  slider.addEventListener("input", () => stopAt(slider.valueAsNumber));
  const speeds = SPEEDS.map((by) =>
    button(
      by === 1 ? "Full speed" : `1/${by}`,
      { class: "quiet", "aria-pressed": String(by === slower) },
      (own) => {
        slower = by;
        for (const other of speeds) other.setAttribute("aria-pressed", String(other === own));
      },
    ),
  );
  const steps = [-1, 1].map((by) =>
    button(by < 0 ? "‹ Frame" : "Frame ›", { class: "quiet" }, () => stopAt(now + by * FRAME_MS)),
  );
  show(0);
  run(!matchMedia("(prefers-reduced-motion)").matches);

  const csv = button("CSV", { class: "quiet", "aria-label": "CSV of the playback" }, () =>
    downloadCsv("slackline-lab-film", csvOf(film, titles)),
  );
  /** @type {import("../table.js").Column[]} */
  const columns = titles.map((label, view) => {
    const key = `${label.toLowerCase()}_ms`;
    return {
      key,
      label,
      format: ms,
      cell: ({ ms: times }) =>
        times[view] == null
          ? "not shown"
          : button(`${count(times[view])} ms`, { class: "quiet jump" }, () => stopAt(times[view])),
    };
  });
  const rows = film.moments.map((moment) => ({
    ...moment,
    ...Object.fromEntries(columns.map(({ key }, view) => [key, moment.ms[view]])),
  }));
  return [
    html(
      "section",
      { class: "card", id: "lab-film" },
      cardHeader(
        film.story,
        "One instant in three views. An outline is where the server has that player",
        csv,
      ),
      stage.element,
      html(
        "div",
        { class: "transport" },
        toggle,
        steps,
        slider,
        clock,
        speeds,
        isTest && repeatField(film.measures),
      ),
      film.is_cut && notice("warn", "The playback ends early, at its limit of 10,000 frames."),
    ),
    isTest && readings(film),
    card(
      { id: "lab-moments", title: "Who sees what, when", note: "Choose a time to go there" },
      { columns: [{ key: "what", label: "Moment" }, ...columns], rows },
    ),
  ];
}

/**
 * @param {URLSearchParams} query
 * @returns {Promise<import("../pages.js").View>}
 */
export async function drawPlayback(query) {
  const result = query.get("result");
  /** @type {import("./setup.js").Values} */
  const kept = { view: "playback", ...(result && { result }) };
  /** @type {import("./setup.js").Choices} */
  const choices = await request("lab/choices", kept);
  /** @type {import("./setup.js").Values} */
  const base = { ...choices.base, link: "steady", help: "prediction" };
  const values = over(query, base);
  const inputs = setup({ kept, base, action: "Run", more: moreSettings(values, choices) }, [
    choice(values, "scene", "Scene", choices.scenes),
    ...linkFields(values, choices),
    policyField(values, "policy", "Policy"),
  ]);
  try {
    const film = await shoot(query);
    const changed = Object.keys(base).filter((name) => values[name] !== base[name]);
    return {
      simulated: true,
      content: [inputs, result ? faithfulness(result, changed, film) : null, ...projector(film)],
    };
  } catch (error) {
    return { content: [inputs, failure(error)] };
  }
}
