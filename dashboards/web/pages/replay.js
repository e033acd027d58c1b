import { explain, remembering, request } from "../api.js";
import { cardHeader, notice, section } from "../card.js";
import { button, field, form, html, input } from "../dom.js";
import { change, current, go, redraw } from "../filters.js";
import { count, sentence } from "../format.js";
import { drawRuns, POLICIES } from "../parts/runs.js";

const USUAL_POLICIES = ["fixed:window=400,margin=8", "acf", "forecast", "hindsight"];
/** What a file may leave open, by the names that the readers' errors use, each with an example. */
const READING = Object.entries({
  measure: "round-trip",
  "time-column": "sent",
  "time-unit": "s",
  "delay-column": "rtt",
  "delay-unit": "ms",
  interval: "10",
  decimal: "comma",
});

const replay = remembering("replay");
/** The capture stays in the browser, and is sent again for each replay. @type {File | undefined} */
let capture;

/** @param {File | undefined} file */
function take(file) {
  if (!file) return;
  capture = file;
  change({ link: null, start: null, end: null });
}

/** @param {string[]} links */
function source(links) {
  const chosen = current().get("link");
  const picker = html("input", { type: "file", "aria-label": "Capture file", "data-focus": "capture" });
  picker.addEventListener("change", () => take(picker.files?.[0]));
  const zone = html(
    "label",
    { class: "drop" },
    html("strong", {}, capture && !chosen ? capture.name : "Drop a capture here, or choose a file"),
    html(
      "span",
      { class: "muted" },
      "ping, irtt, flent, mahimahi, CSV, Parquet or a recording, gzipped or not. It is not stored.",
    ),
    picker,
  );
  zone.addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => (event.preventDefault(), take(event.dataTransfer?.files[0])));
  const generated = links.map((link) =>
    button(
      link,
      { class: "quiet", "aria-pressed": String(link === chosen), "data-focus": `link ${link}` },
      () => change({ link, start: null, end: null }),
    ),
  );
  return [zone, html("p", { class: "muted" }, "Or try a simulated link: ", generated)];
}

/** @param {FormData} values */
function submit(values) {
  const query = new URLSearchParams([...current()].filter(([key]) => ["link", "start", "end"].includes(key)));
  for (const [key, value] of values) {
    if (typeof value === "string" && value.trim())
      query.append(key === "another" ? "policy" : key, value.trim());
  }
  if (String(query) === String(current())) redraw();
  else go(`/replay?${query}`);
}

/**
 * @param {URLSearchParams} query
 * @param {string} help
 * @param {boolean} failed
 */
function settings(query, help, failed) {
  const picked = query.getAll("policy");
  const boxes = [...new Set([...POLICIES, ...picked])].map((value) =>
    html(
      "label",
      {},
      html("input", {
        type: "checkbox",
        name: "policy",
        value,
        checked: picked.includes(value),
        "data-focus": `policy ${value}`,
      }),
      value,
    ),
  );
  const reading = READING.map(([key, example]) =>
    field(`--${key}`, input(key, { value: query.get(key), placeholder: `as in ${example}` })),
  );
  return form(
    { class: "stack" },
    submit,
    html("fieldset", { class: "choices" }, html("legend", {}, "Policies"), boxes),
    html(
      "div",
      { class: "controls" },
      field("Another policy", input("another", { placeholder: "fixed:window=1s,goal=no-prediction" }), true),
      field(
        "Price of starving (ms)",
        input("price", { value: query.get("price"), placeholder: "500", inputmode: "decimal" }),
      ),
      field(
        "If only extrapolated (ms)",
        input("extrapolation-price", {
          value: query.get("extrapolation-price"),
          placeholder: "the same",
          inputmode: "decimal",
        }),
      ),
      html("button", { class: "primary", "data-focus": "replay" }, "Replay"),
    ),
    html(
      "div",
      {},
      html(
        "details",
        { open: failed || READING.some(([key]) => query.has(key)) },
        html("summary", {}, "How to read the file"),
        html("div", { class: "controls" }, reading),
      ),
      html("details", {}, html("summary", {}, "Policies and their keys"), html("pre", { tabindex: 0 }, help)),
    ),
  );
}

/**
 * @param {URLSearchParams} query
 * @param {number} largest bytes
 */
async function results(query, largest) {
  const link = query.get("link");
  const body = link ? undefined : capture;
  if (!link && !body) return {};
  if (body && body.size > largest) {
    return { problem: `${body.name} is over ${largest >> 20} MiB; gzip it, or use \`slackline replay\`.` };
  }
  try {
    const result = await replay(query, body, { method: "POST", body });
    const facts =
      result.facts &&
      `Read as ${result.facts.format}, ${result.facts.measure}: ${count(result.facts.samples)} packets arrived and ${count(result.facts.lost)} were lost`;
    return {
      simulated: result.simulated,
      content: [section(body?.name ?? `A simulated ${link} link`, facts), ...drawRuns(result)],
    };
  } catch (error) {
    return { problem: sentence(explain(error)) };
  }
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Replay",
  question: "What would each policy do on this link?",
  async draw({ query }) {
    if (!query.has("policy")) for (const policy of USUAL_POLICIES) query.append("policy", policy);
    const { help, links, largest_upload } = await request("replay");
    const { problem, simulated, content = [] } = await results(query, largest_upload);
    const inputs = html(
      "div",
      { class: "grid" },
      html("section", { class: "card" }, cardHeader("The link"), source(links)),
      html("section", { class: "card" }, settings(query, help, Boolean(problem && /--[a-z]/.test(problem)))),
    );
    return { simulated, content: [inputs, problem && notice("bad", problem), ...content] };
  },
};
