// A person at the controls. The page sends keys and draws pictures; the game runs in the dashboard.

import { explain, request } from "../api.js";
import { card, cardHeader, nothing, notice } from "../card.js";
import { button, fill, html, onWidth } from "../dom.js";
import { count, duration, sentence } from "../format.js";
import { COLUMNS } from "../table.js";
import { failure } from "./failure.js";
import { watchKeys } from "./keys.js";
import { following, screens } from "./screens.js";
import { choice, linkFields, over, policyField, settingField, setup } from "./setup.js";

/** @typedef {import("./screens.js").Picture} Picture */
/**
 * @typedef {object} Game
 * @property {string} game its name
 * @property {string[]} sides
 * @property {import("./screens.js").Course} course
 * @property {number} frames_a_second
 * @property {number} most_frames in one request
 */

/** @type {Record<string, string>} */
const HELP = {
  arena: "Arrows or WASD move, Space fires, E dashes, C crouches and X lies down. Your aim follows the bot",
  sailing: "Left and right steer; up lets the sail out and down hauls it in. Make for the buoy",
  "jet-car": "Left and right steer; up is thrust and down is the brake. Obstacles appear late",
};
/** Enough for a hit marker to last. */
const PICTURES_KEPT = 30;
/** How far the player may stray from the middle of the view, in its own radii. */
const SLACK = 10;

/** Only the button starts a game, so that a link or a reload takes no place. */
let asked = false;

/** @type {(route: string, query: import("../api.js").Query) => Promise<any>} */
const post = (route, query) =>
  request(`lab/${route}`, query, { method: "POST", keepalive: route === "leave" });

/**
 * @param {import("../table.js").Row[]} rows
 * @param {string} [chosen]
 */
function reveal(rows, chosen) {
  const [picked, other] = [true, false].map((own) => rows.find(({ side }) => (side === chosen) === own));
  const columns = [
    { key: "side", label: "Side" },
    COLUMNS.policy,
    { key: "played_s", label: "Played", format: duration },
    COLUMNS.buffering,
    COLUMNS.starved,
    { key: "corrections", label: "Frames corrected", format: count },
  ];
  return [
    picked &&
      notice("good", `You chose ${chosen}, which was ${picked.policy}. ${other?.side} was ${other?.policy}.`),
    card({ id: "lab-reveal", title: "Your game", note: "How your own commands fared" }, { columns, rows }),
  ];
}

/** @param {Game} about */
function table({ game, sides, course, frames_a_second, most_frames }) {
  const [holder, problem] = [html("div", { class: "stack" }), html("div", { class: "stack" })];
  const stage = screens(course, ["You", "Server", "Bot"]);
  const area = html(
    "div",
    {
      class: "seat",
      tabindex: 0,
      role: "application",
      "aria-label": `The game. ${HELP[course.mode]}`,
      "data-focus": "game",
    },
    stage.element,
    html("p", { class: "resume" }, "Paused. Click here to play"),
  );
  const [keys, blind, played] = [watchKeys(area, course.mode === "arena"), sides.length > 1, new Set()];
  /** @type {Picture[][]} */
  let views = [[], [], []];
  /** @type {import("./screens.js").Point} */
  let centre = [0, 0];
  let [side, ended, owed, last] = [sides[0], false, 1, performance.now()];
  /** The request under way. @type {Promise<unknown> | undefined} */
  let pending;

  /** @param {Picture[]} pictures */
  const show = (pictures) => {
    views = views.map((kept, view) => [...kept.slice(-PICTURES_KEPT), pictures[view]]);
    const [own] = pictures[0].figures;
    if (own) {
      const slack = own.vehicle ? 0 : SLACK * course.radius;
      const [x, y] = following(course, own).map((at, axis) =>
        Math.min(Math.max(centre[axis], at - slack), at + slack),
      );
      centre = [x, y];
    }
    stage.show(views, pictures[0].ms, centre, false);
  };
  /** @param {unknown} error */
  const complain = (error) => fill(problem, notice("bad", sentence(explain(error))));
  /** @param {number} frames */
  const advance = async (frames) => {
    const own = side;
    try {
      const pictures = await post("play", { game, side, frames: String(frames), keys: keys() });
      if (own === side) show(pictures);
      if (problem.firstChild) fill(problem);
      played.add(own);
      for (const pick of picks) pick.disabled = played.size < sides.length;
    } catch (error) {
      // The game pauses, and a click tries again.
      owed = 0;
      area.blur();
      complain(error);
    }
    pending = undefined;
  };
  /** @param {number} time */
  const frame = (time) => {
    if (ended) return;
    if (document.activeElement === area) owed += ((time - last) * frames_a_second) / 1000;
    [owed, last] = [Math.min(owed, most_frames), time];
    // Taking only whole frames at a display's own rate would make the least jitter skip one.
    const frames = Math.abs(owed - 1) < 0.25 ? (owed = 1) : Math.floor(owed);
    if (frames > 0 && !pending) [owed, pending] = [owed - frames, advance(frames)];
    requestAnimationFrame(frame);
  };
  const leave = () => {
    ended = true;
    removeEventListener("pagehide", abandon);
    return pending ? pending.then(() => post("leave", { game })) : post("leave", { game });
  };
  // A game that cannot be ended now gives up its place once it is idle.
  const abandon = () => void (ended || leave().catch(() => {}));
  /** After a failure the buttons stay, to ask again. @param {string} [chosen] */
  const finish = (chosen) => leave().then((rows) => fill(holder, reveal(rows, chosen)), complain);
  /** @param {string} to */
  const turnTo = (to) => {
    [side, views, owed] = [to, [[], [], []], 1];
    switches.forEach((one, i) => one.setAttribute("aria-pressed", String(sides[i] === to)));
    area.focus();
  };
  const switches = sides.map((name) =>
    button(`Play ${name}`, { "aria-pressed": String(name === side) }, () => turnTo(name)),
  );
  const picks = (blind ? sides : []).map((name) =>
    button(`${name} feels better`, { class: "primary", disabled: true }, () => finish(name)),
  );
  const stop = button(blind ? "Can't tell" : "Finish", {}, () => finish());
  area.addEventListener("keydown", ({ code }) => {
    const to = sides[["Digit1", "Digit2"].indexOf(code)];
    if (to) turnTo(to);
  });
  addEventListener("pagehide", abandon);
  let focused = false;
  onWidth(
    holder,
    () => focused || ((focused = true), area.focus(), holder.scrollIntoView({ block: "nearest" })),
    abandon,
  );
  requestAnimationFrame(frame);

  const advice = html("p", { class: "muted" }, blind && "Keys 1 and 2 switch too. Try both, then choose.");
  return fill(
    holder,
    problem,
    html(
      "section",
      { class: "card", id: "lab-game" },
      cardHeader(blind ? "Which feels better?" : "You against a bot", HELP[course.mode]),
      area,
      html("div", { class: "transport" }, blind && switches, advice, picks, stop),
    ),
  );
}

/**
 * @param {URLSearchParams} query
 * @returns {Promise<import("../pages.js").View>}
 */
export async function drawPlay(query) {
  const starts = asked;
  asked = false;
  /** @type {import("./setup.js").Choices} */
  const choices = await request("lab/choices");
  const values = over(query, choices.base);
  const fields = [
    choice(values, "mode", "Mode", choices.modes),
    ...linkFields(values, choices),
    settingField(values, "seed", choices),
    policyField(values, "policy", "Policy"),
    policyField(values, "rival", "Against, blind", "a second policy, or empty"),
  ];
  const submitted = () => void (asked = true);
  const inputs = setup({ kept: { view: "play" }, base: choices.base, action: "Start", submitted }, fields);
  const advice =
    "Pick a link and a policy, then start. With a second policy you play both, and learn which was which after you choose.";
  if (!starts) return { content: [inputs, nothing("Feel it yourself", advice)] };
  try {
    return { simulated: true, content: [inputs, table(await post("sit", query))] };
  } catch (error) {
    return { content: [inputs, failure(error)] };
  }
}
