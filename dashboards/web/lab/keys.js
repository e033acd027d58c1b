// The keyboard, while the game has the focus.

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

/**
 * Gives a function that lists what is held, and what was tapped since it was last called.
 * @param {HTMLElement} element
 */
export function watchKeys(element) {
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
  return () => {
    const names = new Set([...held, ...tapped].map((code) => KEYS[code]));
    tapped.clear();
    return [...names].join();
  };
}
