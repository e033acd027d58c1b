import { explain, remembering, request } from "../api.js";
import { cardHeader, notice, section } from "../card.js";
import { button, field, form, html, input, select } from "../dom.js";
import { change, current, go, redraw } from "../filters.js";
import { count } from "../format.js";
import { flagFields, priceFields, PRICES } from "../parts/flags.js";
import { drawRuns, POLICIES } from "../parts/runs.js";

/** @typedef {import("../table.js").Row} Row */
/**
 * @typedef {object} Outcome
 * @property {string} [problem] in the command line's words, which may begin with a file's name
 * @property {boolean} [simulated]
 * @property {boolean} [isRecording]
 * @property {import("../dom.js").Child[]} [content]
 */

const USUAL_POLICIES = ["fixed:window=400,margin=8", "acf", "forecast", "hindsight"];
/** The parts of the address that are not in the form. */
const VIEW = ["link", "file", "trace", "start", "end"];

const replay = remembering("replay");
/**
 * The capture stays in the browser, and is sent again for each replay.
 * @type {{name: string, dropped: number, bytes?: Blob, problem?: string} | undefined}
 */
let capture;

/**
 * What the form holds, as parameters.
 * @param {FormData} values
 */
const parameters = (values) =>
  [...values]
    .map(([key, value]) => [key === "another" ? "policy" : key, String(value).trim()])
    .filter(([, value]) => value);

/** @param {string[][]} pairs */
function show(pairs) {
  const query = new URLSearchParams(pairs);
  if (String(query) === String(current())) redraw();
  else go(`/replay?${query}`);
}

/**
 * The parameters for a move to another link. Policies and prices stay. Any other setting describes one link, and is
 * forgotten with it, unless it was made for this one.
 * @param {HTMLFormElement} settings
 * @param {"link" | "file"} kind
 * @param {string} name
 */
function movingTo(settings, kind, name) {
  const query = current();
  const isAwaited = kind === "file" && query.get("file") === name && capture?.name !== name;
  const keepsAll = isAwaited || !(query.has("file") || query.has("link"));
  const kept = parameters(new FormData(settings)).filter(
    ([key]) => keepsAll || key === "policy" || PRICES.has(key),
  );
  const view = isAwaited ? [...query].filter(([key]) => VIEW.includes(key)) : [[kind, name]];
  return [...view, ...kept];
}

/**
 * Copies a file, since a browser refuses to send one that has changed since it was picked.
 * @param {File} file
 * @param {number} largest bytes
 */
async function read(file, largest) {
  if (file.size > largest)
    return { problem: `${file.name} is over ${largest >> 20} MiB; gzip it, or use \`slackline replay\`.` };
  return file.arrayBuffer().then(
    (bytes) => ({ bytes: new Blob([bytes]) }),
    () => ({
      problem: `${file.name} cannot be read. If it is a folder, or still growing, drop a copy of one file.`,
    }),
  );
}

/**
 * @param {Row} offered the answer of GET /api/replay
 * @param {URLSearchParams} query
 * @param {HTMLFormElement} settings
 */
function source({ links, largest_upload }, query, settings) {
  /** @param {FileList | null | undefined} files */
  async function take(files) {
    const [file, ...others] = files ?? [];
    if (!file) return;
    const next = movingTo(settings, "file", file.name);
    capture = { name: file.name, dropped: others.length + 1, ...(await read(file, largest_upload)) };
    show(next);
  }
  const picker = html("input", { type: "file", "aria-label": "Capture file", "data-focus": "capture" });
  picker.addEventListener("change", () => take(picker.files));
  const zone = html(
    "label",
    { class: "drop" },
    html(
      "strong",
      {},
      capture?.name === query.get("file") ? capture.name : "Drop a capture here, or choose a file",
    ),
    html(
      "span",
      { class: "muted" },
      "A table, a log of packets or inputs, pcap, ping, irtt, flent, mahimahi or a recording, gzipped or not. It is not stored.",
    ),
    picker,
  );
  zone.addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => (event.preventDefault(), take(event.dataTransfer?.files)));
  const generated = links.map((/** @type {string} */ link) =>
    button(
      link,
      { class: "quiet", "aria-pressed": String(link === query.get("link")), "data-focus": `link ${link}` },
      () => show(movingTo(settings, "link", link)),
    ),
  );
  return [zone, html("p", { class: "muted" }, "Or try a simulated link: ", generated)];
}

/** @type {(name: string, value: string, checked: boolean, label?: string) => HTMLElement} */
const checkbox = (name, value, checked, label = value) =>
  html(
    "label",
    {},
    html("input", { type: "checkbox", name, value, checked, "data-focus": `${name} ${value}` }),
    label,
  );

/**
 * @param {Row} offered the answer of GET /api/replay
 * @param {URLSearchParams} query
 * @param {Outcome} outcome
 */
function settingsForm({ help, flags, refused }, query, { problem, isRecording }) {
  // A policy that was refused goes back to the field, to be corrected.
  const mistyped = refused.map((/** @type {Row} */ { policy }) => policy);
  const picked = query.getAll("policy").filter((policy) => !mistyped.includes(policy));
  // After a refusal there is no list to pick another of the file's links from.
  const view = [...query].filter(([key]) => VIEW.includes(key) && !(problem && key === "trace"));
  const meanings = [...flags.reading, ...flags.model].map((it) => `${it.flag}\n    ${it.help}\n`);
  const asRecorded = query.has("as-recorded");
  return form(
    { class: "stack" },
    (values) => show([...view, ...parameters(values)]),
    html(
      "fieldset",
      { class: "choices" },
      html("legend", {}, "Policies"),
      [...new Set([...POLICIES, ...picked])].map((policy) =>
        checkbox("policy", policy, picked.includes(policy)),
      ),
      (isRecording || asRecorded) && checkbox("as-recorded", "true", asRecorded, "as recorded"),
    ),
    html(
      "div",
      { class: "controls" },
      field(
        "Another policy",
        input("another", { value: mistyped[0], placeholder: "fixed:window=1s,goal=no-prediction" }),
        true,
      ),
      priceFields(query),
      html("button", { class: "primary", "data-focus": "replay" }, "Replay"),
    ),
    html(
      "div",
      {},
      flagFields("How to read the file", flags.reading, query, problem),
      flagFields("The client and the server", flags.model, query, problem),
      html(
        "details",
        {},
        html("summary", {}, "What the flags, policies and clients mean"),
        html("pre", { tabindex: 0 }, `${meanings.join("")}\n${help}`),
      ),
    ),
  );
}

/**
 * The choice among a file's players, hosts, flows or sessions.
 * @param {Row} result the answer of POST /api/replay
 */
function linkPicker({ trace, traces }) {
  const names = [...new Set([...traces.longest, trace])];
  const picker = select(
    { "data-focus": "trace" },
    names.map((name) => [name, name]),
    trace,
  );
  picker.addEventListener("change", () => change({ trace: picker.value, start: null, end: null }));
  const listed =
    names.length < traces.count
      ? `; the longest ${count(names.length)} are listed, and --only picks any`
      : "";
  return html(
    "div",
    { class: "controls narrow" },
    field(`The file holds ${count(traces.count)} links${listed}`, picker, true),
  );
}

/**
 * @param {URLSearchParams} query
 * @returns {Promise<Outcome>}
 */
async function results(query) {
  const [link, name] = [query.get("link"), query.get("file")];
  if (!link && !name) return {};
  const file = link ? undefined : capture;
  if (!link && file?.name !== name)
    return {
      content: [
        notice(undefined, `These settings are for ${name}, which is not stored. Drop it to see its figures.`),
      ],
    };
  if (file?.problem) return { problem: file.problem };
  try {
    const result = await replay(query, file, { method: "POST", body: file?.bytes });
    const reading = `Read as ${result.read_as}. Of ${count(result.packets)} packets, ${count(result.lost)} were lost`;
    return {
      simulated: result.simulated || !file,
      isRecording: result.recorded_policy != null,
      content: [
        file ? section(result.trace, reading) : section(`A simulated ${link} link`),
        file &&
          file.dropped > 1 &&
          notice(
            "warn",
            `Of the ${file.dropped} files that were dropped, only ${name} is replayed. \`slackline replay\` takes several.`,
          ),
        result.traces.count > 1 && linkPicker(result),
        ...drawRuns(result),
      ],
    };
  } catch (error) {
    return { problem: explain(error) };
  }
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Replay",
  question: "What would each policy do on this link?",
  async draw({ query }) {
    if (!query.has("policy")) for (const policy of USUAL_POLICIES) query.append("policy", policy);
    const offered = await request("replay", query);
    const [mistyped] = offered.refused;
    /** @type {Outcome} */
    const outcome = mistyped ? { problem: mistyped.problem } : await results(query);
    const { problem, simulated, content = [] } = outcome;
    const settings = settingsForm(offered, query, outcome);
    const inputs = html(
      "div",
      { class: "grid" },
      html("section", { class: "card" }, cardHeader("The link"), source(offered, query, settings)),
      html("section", { class: "card" }, settings),
    );
    return { simulated, content: [inputs, problem && notice("bad", problem), ...content] };
  },
};
