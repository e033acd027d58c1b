// Three views of one game, from above. Lengths come in millimetres, and north is up.

import { look, named } from "../colours.js";
import { fill, html, svg } from "../dom.js";
import { several } from "../format.js";

/** @typedef {[east: number, north: number]} Point */
/** @typedef {{kind: string, at: Point, reach: Point}} Prop */
/**
 * @typedef {object} Figure
 * @property {Point} at
 * @property {number} heading
 * @property {number} pitch
 * @property {number} height
 * @property {number} health
 * @property {number} hits
 * @property {number} score
 * @property {number | null} shot
 * @property {{speed: number, boom: number | null, collisions: number, assisted: boolean, ahead: Prop | null} | null} vehicle
 */
/**
 * @typedef {object} Picture
 * @property {number} ms
 * @property {(Figure | null)[]} figures
 * @property {Figure | null} rival
 * @property {Point} wind
 * @property {number} correction
 */
/** @typedef {{mode: string, radius: number, ground: Prop[], span?: number}} Course `span` widens the view */

/** A view's width in its own units. */
const WIDE = 400;
/** For each mode: a view's height, the millimetres that it spans, and how far ahead of the player it looks. */
const CAMERAS = /** @type {Record<string, {high: number, span: number, ahead: number}>} */ ({
  arena: { high: 300, span: 18_000, ahead: 0 },
  sailing: { high: 300, span: 50_000, ahead: 0 },
  "jet-car": { high: 150, span: 72_000, ahead: 14_000 },
});
/** Outlines of radius 1, pointing east. @type {Record<string, string>} */
const HULLS = {
  sailing: "M1.5 0Q.5 .8 -1.1 .55V-.55Q.5 -.8 1.5 0Z",
  "jet-car": "M1.7 0L.3 .6H-.7L-1.3 1V-1L-.7 -.6H.3Z",
};
const FLASH_MS = 200;
/** The arena seen from the side: its units to a millimetre, and its ground. */
const [SIDE_SCALE, SIDE_GROUND] = [1 / 40, 58];

/** @param {Prop} prop */
function drawProp({ kind, at: [x, y], reach: [east, north] }) {
  return ["wall", "floor"].includes(kind)
    ? svg("rect", { class: kind, x: x - east, y: y - north, width: 2 * east, height: 2 * north })
    : svg("circle", { class: kind, cx: x, cy: y, r: east });
}

/**
 * @param {Course} course
 * @param {Figure} figure
 * @param {string} kind
 */
function drawFigure({ mode, radius }, { at, heading, health, height, vehicle }, kind) {
  const boom = vehicle?.boom;
  return svg(
    "g",
    {
      class: `actor ${kind} ${!vehicle && health === 0 ? "dead" : ""}`,
      "data-east": at[0],
      transform: `translate(${at}) rotate(${heading}) scale(${radius})`,
    },
    vehicle?.assisted && svg("circle", { class: "halo", r: 2.6 }),
    vehicle
      ? svg("path", { d: HULLS[mode] })
      : [
          svg("circle", { r: 1, "fill-opacity": 0.3 + (0.7 * height) / 1800 }),
          svg("path", { d: "M1 0H1.8" }),
        ],
    boom != null &&
      svg("path", { class: "sail", d: "M0 0H1.8", transform: `translate(.4) rotate(${boom - heading})` }),
  );
}

/** @type {(a: Figure, b: Figure) => number} */
const apart = (a, b) => Math.hypot(a.at[0] - b.at[0], a.at[1] - b.at[1]);

/** @type {(figure: Figure, seat: number, other: Figure | null) => SVGElement | false} */
const drawShot = (figure, seat, other) =>
  figure.shot != null &&
  svg("path", {
    class: `shot seat-${seat}`,
    d: `M0 0H${Math.min(figure.shot, other ? apart(figure, other) : Infinity)}`,
    transform: `translate(${figure.at}) rotate(${figure.heading})`,
  });

/**
 * Stance and health, which do not show from above.
 * @param {(Figure | null)[]} figures
 */
function fromTheSide(figures) {
  return figures.flatMap((figure, seat) => {
    if (!figure) return [];
    const [x, toward, other] = [seat ? WIDE - 110 : 110, seat ? -1 : 1, figures[1 - seat]];
    const eye = SIDE_GROUND - (figure.height - 100) * SIDE_SCALE;
    // The lower the head, the farther back the feet.
    const feet = x - toward * Math.sqrt(Math.max(0, 1800 ** 2 - figure.height ** 2)) * SIDE_SCALE * 0.8;
    const range = other ? apart(figure, other) : 0;
    const rise = Math.tan((figure.pitch * Math.PI) / 180) * range * SIDE_SCALE;
    const reached = Math.min(1, (figure.shot ?? 0) / (range || 1));
    const bar = { x: seat ? WIDE - 62 : 12, y: 36, height: 6, rx: 3 };
    return svg(
      "g",
      { class: `seat-${seat} ${figure.health ? "" : "dead"}` },
      svg("path", { class: "trunk", d: `M${feet} ${SIDE_GROUND - 4}L${x} ${eye + 4}` }),
      svg("circle", { class: "solid", cx: x, cy: eye + 2, r: 6 }),
      reached > 0 &&
        svg("path", {
          class: "shot",
          d: `M${x} ${eye}l${toward * (WIDE - 220) * reached} ${-rise * reached}`,
        }),
      svg("rect", { class: "wall", ...bar, width: 50 }),
      svg("rect", { class: "solid", ...bar, width: figure.health / 2 }),
      svg(
        "text",
        { x: bar.x + 25, y: 28, "text-anchor": "middle" },
        figure.health ? String(figure.health) : "dead",
      ),
      figure.score > 0 &&
        svg("text", { x: bar.x + 25, y: 57, "text-anchor": "middle" }, several(figure.score, "kill")),
    );
  });
}

/**
 * @param {Picture} picture
 * @param {string} mode
 */
function instruments({ figures, wind: [east, north] }, mode) {
  const lines = figures.map((figure, seat) => {
    if (!figure?.vehicle) return null;
    const { speed, collisions, assisted } = figure.vehicle;
    const text = `${speed.toFixed(1)} m/s · ${mode === "sailing" ? "buoys" : "runs"} ${figure.score} · collisions ${collisions}`;
    return svg(
      "g",
      { class: `seat-${seat}` },
      svg("circle", { class: "solid", cx: 18, cy: 21 + 22 * seat, r: 5 }),
      svg("text", { x: 30, y: 25 + 22 * seat }, text, assisted && " · the server steers"),
    );
  });
  const turn = `translate(${WIDE - 28} 32) rotate(${(-Math.atan2(north, east) * 180) / Math.PI})`;
  const vane = [
    svg("text", { x: WIDE - 50, y: 36, "text-anchor": "end" }, "wind"),
    svg("path", { class: "sail", d: "M-13 0H13M6 -5L13 0L6 5", transform: turn }),
  ];
  return mode === "sailing" ? [...lines, ...vane] : lines;
}

/**
 * What a player's own screen tells them, for a moment.
 * @param {Figure | null | undefined} before
 * @param {Figure | null | undefined} now
 */
function feedback(before, now) {
  if (!before || !now) return "";
  if (now.vehicle) return now.vehicle.collisions !== before.vehicle?.collisions ? "Collision" : "";
  if (now.health < before.health) return now.health ? "Damage" : "Killed";
  return now.hits !== before.hits ? "Hit marker" : "";
}

/**
 * @param {Course} course
 * @param {string} title
 * @param {number} view 0 and 2 are the players', and 1 is the server's
 */
function screen(course, title, view) {
  const { high } = CAMERAS[course.mode];
  const span = Math.max(CAMERAS[course.mode].span, course.span ?? 0);
  const [moving, below, flash] = [svg("g"), svg("g"), html("span", { class: "badge bad" })];
  const [floor, ...fixed] = course.ground.map(drawProp);
  const [[east, north], step] = [course.ground[0].reach, course.mode === "arena" ? 2000 : 10_000];
  let lines = "";
  for (let x = -east + (east % step); x <= east; x += step) lines += `M${x} ${-north}V${north}`;
  for (let y = -north + (north % step); y <= north; y += step) lines += `M${-east} ${y}H${east}`;
  const world = svg("g", {}, floor, svg("path", { class: "rule", d: lines }), fixed, moving);
  const element = html(
    "figure",
    { class: `screen ${course.mode}` },
    html("figcaption", {}, view === 1 ? title : named(look(title, view / 2)), flash),
    svg(
      "svg",
      { class: "above", viewBox: `0 0 ${WIDE} ${high}`, role: "img", "aria-label": `${title}, from above` },
      world,
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDE} 64`, role: "img", "aria-label": `${title}, each player's state` },
      below,
    ),
  );
  /**
   * @param {Picture} picture
   * @param {Picture} earlier
   * @param {Picture} truth
   * @param {Point} centre
   */
  const show = (picture, earlier, truth, [x, y]) => {
    const scale = WIDE / span;
    world.setAttribute(
      "transform",
      `translate(${WIDE / 2} ${high / 2}) scale(${scale} ${-scale}) translate(${-x} ${-y})`,
    );
    const { figures, rival } = picture;
    const [own] = figures;
    fill(
      moving,
      figures.map(
        (one, seat) =>
          one?.vehicle?.ahead && svg("g", { class: `seat-${seat}` }, drawProp(one.vehicle.ahead)),
      ),
      own?.vehicle?.ahead?.kind === "buoy" &&
        svg("path", { class: "bearing", d: `M${own.at}L${own.vehicle.ahead.at}` }),
      rival && drawFigure(course, rival, "rival"),
      view !== 1 &&
        truth.figures.map((figure, seat) => figure && drawFigure(course, figure, `ghost seat-${seat}`)),
      figures.map((figure, seat) => figure && drawShot(figure, seat, figures[1 - seat])),
      figures.map((figure, seat) => figure && drawFigure(course, figure, `drawn seat-${seat}`)).reverse(),
    );
    fill(below, course.mode === "arena" ? fromTheSide(figures) : instruments(picture, course.mode));
    flash.textContent = feedback(earlier.figures[view / 2], figures[view / 2]);
    flash.hidden = !flash.textContent;
  };
  return { element, show };
}

/** The last of `pictures` drawn by `ms`. @type {(pictures: Picture[], ms: number) => Picture} */
export const shownAt = (pictures, ms) => pictures.findLast((picture) => picture.ms <= ms) ?? pictures[0];

/** Where to look so as to follow a figure. @type {(course: Course, figure: Figure) => Point} */
export const following = ({ mode }, { at: [x, y] }) =>
  mode === "jet-car" ? [x + CAMERAS[mode].ahead, 0] : [x, y];

/**
 * @param {Course} course
 * @param {string[]} titles
 */
export function screens(course, titles) {
  const all = titles.map((title, view) => screen(course, title, view));
  return {
    element: html(
      "div",
      { class: "screens" },
      all.map(({ element }) => element),
    ),
    /**
     * @param {Picture[][]} views each view's pictures, in order of time
     * @param {number} ms
     * @param {Point} centre
     * @param {boolean} [ghosts] outlines where the server has the players
     */
    show(views, ms, centre, ghosts = true) {
      const truth = { ...shownAt(views[1], ms), ...(ghosts ? {} : { figures: [] }) };
      all.forEach(({ show }, i) =>
        show(shownAt(views[i], ms), shownAt(views[i], ms - FLASH_MS), truth, centre),
      );
    },
  };
}
