// Which colour a series has, and the light and dark themes.

import { html, styled } from "./dom.js";

/** @typedef {{label: string, colour: string, dashed?: boolean, joined?: boolean}} Look `joined` draws a line for a swatch */

const COLOURS = 8;

/**
 * The look of the `index`th series. When the colours run out they come round again, dashed.
 * @param {string} label
 * @param {number} index
 * @returns {Look}
 */
export function look(label, index) {
  return { label, colour: `var(--series-${index % COLOURS})`, dashed: Math.floor(index / COLOURS) % 2 === 1 };
}

/**
 * An arm's look follows its place in its experiment, which no filter or page changes.
 * @param {import("./api.js").Options} options
 * @param {string} experiment
 * @param {string} arm
 * @returns {Look}
 */
export function armLook(options, experiment, arm) {
  const index = options.experiments.find(({ name }) => name === experiment)?.arms.indexOf(arm) ?? -1;
  return index < 0 ? { label: arm, colour: "var(--muted)" } : look(arm, index);
}

/**
 * A name behind its colour.
 * @param {Look} look
 */
export function named({ label, colour, dashed, joined }) {
  const kind = ["swatch", dashed && "dashed", joined && "line"].filter(Boolean).join(" ");
  const swatch = styled(html("span", { class: kind }), { "--colour": colour });
  return html("span", { class: "name", title: label }, swatch, html("span", {}, label));
}

/**
 * A CSS colour as a canvas needs it, in the present theme.
 * @param {string} colour
 */
export function resolve(colour) {
  const probe = document.body.appendChild(styled(html("span"), { color: colour }));
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

/**
 * Follows the system's theme until the button overrides it.
 * @param {HTMLElement} toggle
 * @param {() => void} changed
 */
export function followTheme(toggle, changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const other = () => ((localStorage.getItem("theme") ?? systemTheme()) === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.dataset.theme = other() === "dark" ? "light" : "dark";
    toggle.textContent = other() === "dark" ? "Dark theme" : "Light theme";
  };
  toggle.addEventListener("click", () => {
    if (other() === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other());
    apply();
    changed();
  });
  system.addEventListener("change", () => (apply(), changed()));
  apply();
}
