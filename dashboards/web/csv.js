// CSV as RFC 4180 has it, safe to open in a spreadsheet.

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
  link.download = `${name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
