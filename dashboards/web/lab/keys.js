// The keyboard, while the game has the focus, and buttons in its place for a touch screen.

import { html } from "../dom.js";

/** By place on the keyboard, so that any layout works. @type {Record<string, string>} */
const KEYS = {
  ArrowLeft: "left",
  KeyA: "left",
  ArrowRight: "right",
  KeyD: "right",
  ArrowUp: "up",
  KeyW: "up",
  ArrowDown: "down",
  KeyS: "down",
  Space: "fire",
  KeyE: "dash",
  KeyC: "crouch",
  KeyX: "prone",
};

/** Each button's label, and the key that it stands for. */
const STEERING = { "←": "ArrowLeft", "↑": "ArrowUp", "↓": "ArrowDown", "→": "ArrowRight" };
const ON_FOOT = { Fire: "Space", Dash: "KeyE", Crouch: "KeyC", Prone: "KeyX" };

/**
 * Adds the buttons to `element`. Gives a function that lists what is held, and what was tapped since it
 * was last called.
 * @param {HTMLElement} element
 * @param {boolean} onFoot
 */
export function watchKeys(element, onFoot) {
  /** @type {Set<string>[]} */
  const [held, tapped] = [new Set(), new Set()];
  element.addEventListener("keydown", (event) => {
    if (!(event.code in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    held.add(event.code);
    tapped.add(event.code);
  });
  element.addEventListener("keyup", (event) => held.delete(event.code));
  element.addEventListener("blur", () => held.clear());
  const buttons = Object.entries({ ...STEERING, ...(onFoot && ON_FOOT) }).map(([label, code]) => {
    // Not a <button>, which would take the focus and so pause the game.
    const button = html("span", { role: "button", "aria-label": KEYS[code] }, label);
    button.addEventListener("pointerdown", () => (held.add(code), tapped.add(code)));
    for (const end of ["pointerup", "pointerleave"]) button.addEventListener(end, () => held.delete(code));
    return button;
  });
  element.append(html("div", { class: "pad" }, buttons));
  return () => {
    const names = new Set([...held, ...tapped].map((code) => KEYS[code]));
    tapped.clear();
    return [...names].join();
  };
}
