import { Refusal } from "../api.js";
import { html } from "../dom.js";
import { link } from "../filters.js";
import { failure } from "../lab/failure.js";
import { drawPlay } from "../lab/play.js";
import { drawPlayback } from "../lab/playback.js";
import { drawResults } from "../lab/results.js";

const PARTS = [
  { name: "results", label: "Results", draw: drawResults },
  { name: "playback", label: "Playback", draw: drawPlayback },
  { name: "play", label: "Take the controls", draw: drawPlay },
];

/** @type {import("../pages.js").Page} */
export default {
  title: "Lab",
  question: "What do players feel?",
  async draw({ query }) {
    const view = query.get("view") || (query.has("scene") ? "playback" : "results");
    const part = PARTS.find(({ name }) => name === view);
    if (!part) throw new Refusal(`no such view: ${view}`, 404);
    const tabs = PARTS.map(({ name, label }) =>
      html(
        "a",
        {
          href: link("lab", { view: name }),
          "aria-current": name === part.name && "true",
          "data-focus": name,
        },
        label,
      ),
    );
    // Only stored results need the database, so the tabs must outlast its failure.
    const drawn = await part.draw(query).catch((error) => ({ content: [failure(error)] }));
    return { ...drawn, content: [html("div", { class: "tabs" }, tabs), ...drawn.content] };
  },
};
