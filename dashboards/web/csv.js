// CSV as RFC 4180 has it, safe to open in a spreadsheet.

/** File systems take 255, and the browser may add to a name. */
const MAX_NAME_BYTES = 200;

/**
 * `name` and what the address says, such as `slackline-intervals_experiment-windows_phase-2_metric-cost`.
 * @param {string} name
 */
function fileName(name) {
  // A player's real id must not travel on in a file's name.
  const asked = [...new URLSearchParams(location.search)].filter(([key, value]) => value && key !== "player");
  const parts = asked.map((pair) => pair.join("-").replace(/[^\p{L}\p{N}._]+/gu, "-"));
  const bytes = new TextEncoder().encode([name, ...parts].join("_"));
  // A stream's decoder leaves out a letter that is cut in two.
  return `${new TextDecoder().decode(bytes.subarray(0, MAX_NAME_BYTES), { stream: true })}.csv`;
}

/** @param {unknown} value */
function cell(value) {
  if (value == null) return "";
  if (typeof value !== "string") return String(value);
  // A spreadsheet runs a cell that starts like a formula, also behind blanks; a quote makes it text.
  const text = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value) ? `'${value}` : value;
  // Semicolons and tabs separate cells in some locales.
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * Hands the rows to the browser as a file.
 * @param {string} name
 * @param {unknown[][]} rows the header first
 */
export function downloadCsv(name, rows) {
  const text = rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  const link = document.createElement("a");
  // Without the byte-order mark, Excel misreads names outside ASCII.
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv;charset=utf-8" }));
  link.download = fileName(name);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
