// Numbers and times as people read them. All times are UTC.

/** @typedef {(value: number) => string} Format */

/** @type {Map<number, Intl.NumberFormat>} */
const formats = new Map();

/**
 * @param {number} value
 * @param {number} digits
 */
function fixed(value, digits) {
  let format = formats.get(digits);
  if (!format) {
    format = new Intl.NumberFormat("en-US", {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      signDisplay: "negative",
    });
    formats.set(digits, format);
  }
  return format.format(value).replace("-", "−");
}

/** @type {Format} */
export const count = (value) => fixed(value, 0);

/** @type {Format} */
export const decimal = (value) => fixed(value, Math.abs(value) < 100 ? 1 : 0);

/** @type {Format} */
export const ms = (value) => `${decimal(value)} ms`;

/** @type {Format} */
export const percent = (share) =>
  share > 0 && share < 0.00005 ? "<0.01%" : `${fixed(share * 100, Math.abs(share) < 0.1 ? 2 : 1)}%`;

/** @type {Format} */
export const pValue = (p) => (p < 0.001 ? "< 0.001" : fixed(p, 3));

/** @type {Format} */
export function duration(seconds) {
  if (seconds < 120) return `${fixed(seconds, seconds < 10 && seconds % 1 ? 1 : 0)} s`;
  if (seconds < 5400) return `${count(seconds / 60)} min`;
  return seconds < 172800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });
const plain = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6, signDisplay: "negative" });

/** @type {Format} */
export const tick = (value) => (Math.abs(value) >= 100000 ? compact : plain).format(value).replace("-", "−");

const rounded = new Intl.NumberFormat("en-US", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
  signDisplay: "negative",
});

/**
 * The formats of a metric's values and differences. Shares differ by percentage points.
 * @type {(scale?: string) => {value: Format, difference: Format}}
 */
export function inScale(scale) {
  if (scale === "share") return { value: percent, difference: (share) => percent(share).replace("%", " pt") };
  /** @type {Format} */
  const number = (value) => rounded.format(value).replace("-", "−") + (scale === "seconds" ? " s" : "");
  return scale === "ms" ? { value: ms, difference: ms } : { value: number, difference: number };
}

/** Seconds since 1970, as `2026-03-01T12:00:00Z`. @type {Format} */
export const iso = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");

/** @type {Format} */
export const time = (seconds) => iso(Math.floor(seconds)).replace("T", " ").replace("Z", "");

/** @param {{from: number, to: number}} range */
export function period({ from, to }) {
  const [start, end] = [from, to].map((at) => (from % 60 || to % 60 ? time(at) : time(at).slice(0, -3)));
  return `${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end} UTC`;
}

/**
 * @param {number} value
 * @param {string} noun
 */
export const several = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @typedef {{label: string, format: Format, tick: Format}} Axis */

/** @type {(label: string) => Axis} */
export const msAxis = (label) => ({ label: `${label} (ms)`, format: ms, tick });

/** @type {(label: string) => Axis} */
export const shareAxis = (label) => ({
  label: `${label} (%)`,
  format: percent,
  tick: (share) => tick(share * 100),
});

/** @type {(label: string) => Axis} */
export const countAxis = (label) => ({
  label,
  format: (value) => (value % 1 ? decimal(value) : count(value)),
  tick,
});

/** The API's messages are clauses. @param {string} text */
export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** What starving costs. @type {(priced: Record<string, number>) => string} */
export const prices = ({ price, extrapolation_price }) =>
  extrapolation_price < price
    ? `1% predicted costs ${ms(price / 100)}, and 1% extrapolated ${ms(extrapolation_price / 100)}`
    : `1% starved costs ${ms(price / 100)}`;
