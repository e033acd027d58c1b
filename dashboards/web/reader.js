// Keeps a redraw from disturbing the reader.

import { releaseDetached } from "./dom.js";

/** A pointer that rests, a tap or a forgotten focus holds updates no longer than this. */
const HOLD_MS = 10_000;

let pressed = false;
/** @type {{target: EventTarget | null, at: number}} */
let lastInput = { target: null, at: 0 };

for (const type of ["pointerdown", "pointermove", "keydown"])
  addEventListener(type, ({ target }) => (lastInput = { target, at: Date.now() }), true);
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "change", "blur"])
  addEventListener(end, () => (pressed = false));

/** What a redraw would interrupt, as a clause, if anything. */
export function busyWith() {
  if (getSelection()?.type === "Range" && !document.activeElement?.matches("input"))
    return "text is selected";
  const { target, at } = lastInput;
  if (Date.now() - at > HOLD_MS) return undefined;
  const used = target instanceof Element && target.closest("main :is(.chart, input, select)");
  return pressed || used ? "you are using the page" : undefined;
}

/**
 * Runs `redraw`, and puts the focus and the scroll positions back on the new elements.
 * @param {() => void} redraw
 * @param {boolean} [keepTyped] and what was typed but not yet sent, with the caret
 */
export function keepingPlace(redraw, keepTyped = false) {
  /** @type {() => HTMLElement[]} */
  const marked = () =>
    [...document.querySelectorAll("[data-focus]")].filter((element) => element instanceof HTMLElement);
  const inputs = () =>
    (keepTyped ? [...document.querySelectorAll("input")] : []).filter((it) => it.closest("main"));
  const focus = marked().find((element) => element === document.activeElement)?.dataset.focus;
  const scrolled = new Map(
    marked().map((element) => [element.dataset.focus, [element.scrollLeft, element.scrollTop]]),
  );
  const typed = new Map(inputs().map((input) => [input.name, input]));
  redraw();
  for (const input of inputs()) {
    const { value, selectionStart, selectionEnd } = typed.get(input.name) ?? input;
    input.value = value;
    if (selectionStart !== null) input.setSelectionRange(selectionStart, selectionEnd);
  }
  for (const element of marked()) {
    const [left, top] = scrolled.get(element.dataset.focus) ?? [];
    if (left || top) element.scrollTo(left, top);
  }
  marked()
    .find((element) => element.dataset.focus === focus)
    ?.focus({ preventScroll: true });
  releaseDetached();
}
