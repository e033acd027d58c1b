// The controls for the earlier side of a comparison. The usual filters choose the later one.

import { field, html, select } from "../dom.js";
import { change, current, periodFields, picker } from "../filters.js";
import { iso } from "../format.js";

const DAY = 86400;

/**
 * Offers periods as long as `after`.
 * @param {import("../api.js").Range} after
 */
function timePicker({ from, to }) {
  const query = current();
  const control = select({ name: "before", "data-focus": "before" }, [
    ["", query.has("before_build") ? "The same" : "Just before"],
    [`${DAY}`, "A day earlier"],
    [`${7 * DAY}`, "A week earlier"],
    [`${to - from}`, "Custom…"],
  ]);
  if (query.has("before_from")) control.selectedIndex = control.length - 1;
  control.addEventListener("change", () => {
    const back = Number(control.value);
    if (!back) return change({ before_from: null, before_to: null });
    // Both periods are fixed, or one would move on without the other.
    const fixed = { range: null, from: iso(from), to: iso(to) };
    change({ ...fixed, before_from: iso(from - back), before_to: iso(to - back) });
  });
  return field("Compare with time", control);
}

/**
 * @param {import("../api.js").Options} options
 * @param {import("../api.js").Range} [after]
 */
export function beforeControls(options, after) {
  /** @type {[string, string][]} */
  const builds = ["", ...options.build].map((build) => [build, build || "The same"]);
  return html(
    "div",
    { class: "controls" },
    picker("before_build", "Compare with build", builds),
    after && timePicker(after),
    current().has("before_from") && periodFields({ before_from: "From (UTC)", before_to: "To (UTC)" }),
  );
}
