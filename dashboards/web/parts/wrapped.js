// A name in a wide table. It wraps, so that a long one is not cut and leaves room for the figures.

import { html, styled } from "../dom.js";

/** @param {import("../dom.js").Child} name */
export const wrapped = (name) =>
  styled(html("div", {}, name), {
    width: "max-content",
    "max-width": "min(150px, 25vw)",
    "white-space": "normal",
    "overflow-wrap": "anywhere",
  });
