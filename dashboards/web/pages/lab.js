import { html } from "../dom.js";
import { link } from "../filters.js";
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
    const part = PARTS.find(({ name }) => name === query.get("view")) ?? PARTS[0];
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
    const { content, simulated } = await part.draw(query);
    return { simulated, content: [html("div", { class: "tabs" }, tabs), ...content] };
  },
};
