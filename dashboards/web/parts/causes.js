// The causes of buffering and of starving, which have one name and one colour on every page.

import { look } from "../colours.js";

export const CAUSES = {
  link: look("Link", 0),
  frames: look("Client's frames", 1),
  server: look("Server", 3),
  policy: look("Policy's margin", 2),
  mix: look("Who was playing", 4),
  unmeasured: { label: "Not measured", colour: "var(--muted)" },
};
