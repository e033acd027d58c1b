// A histogram whose bins differ in width, drawn so that area stands for share.

import { fill, html, onWidth, styled, svg } from "../dom.js";
import { ms, msAxis, percent, shareAxis } from "../format.js";
import { drawAxes, linear } from "./axes.js";

const HEIGHT = 250;

/**
 * @param {{from_ms: number, to_ms: number | null, share: number}[]} bins the last may have no end
 * @param {{label: string, value: number}[]} marks from left to right
 */
export function drawHistogram(bins, marks) {
  // A few commands far out would squeeze the rest into a corner; the table has them.
  const reach = 1.5 * Math.max(...marks.map(({ value }) => value));
  const bars = bins
    .filter(({ share, from_ms }) => share > 0 && from_ms <= reach)
    .map((bin) => {
      const end = bin.to_ms ?? bin.from_ms + 32;
      return { ...bin, end, height: bin.share / (end - bin.from_ms) };
    });
  const [xScale, yScale] = [
    linear(bars.map(({ end }) => end)),
    linear(bars.map(({ height }) => height * 1.15)),
  ];
  const holder = styled(html("div"), { height: `${HEIGHT}px` });
  onWidth(holder, (width) => {
    const [x, y] = [msAxis("Buffering"), shareAxis("Commands per ms")];
    const { plot, px, py, top, bottom, right } = drawAxes({ width, height: HEIGHT, x, y, xScale, yScale });
    for (const { from_ms, to_ms, end, share, height } of bars) {
      const title = svg(
        "title",
        {},
        `${ms(from_ms)} ${to_ms == null ? "and more" : `to ${ms(to_ms)}`}: ${percent(share)}`,
      );
      const [left, wide] = [px(from_ms), px(end) - px(from_ms)];
      plot.append(
        svg(
          "rect",
          {
            class: "bin",
            x: left,
            y: py(height),
            width: wide > 4 ? wide - 1 : wide,
            height: bottom - py(height),
          },
          title,
        ),
      );
    }
    const lines = marks.map(({ value }, i) =>
      svg("line", { class: "guide", x1: px(value), x2: px(value), y1: top + 16 * i, y2: bottom }),
    );
    const labels = marks.map(({ label, value }, i) => {
      const flip = px(value) + 110 > right;
      const place = {
        x: px(value) + (flip ? -5 : 5),
        y: top + 16 * i + 11,
        "text-anchor": flip ? "end" : "start",
      };
      return svg("text", { class: "label", ...place }, `${label} ${ms(value)}`);
    });
    plot.append(...lines, ...labels);
    fill(holder, plot);
  });
  return holder;
}
