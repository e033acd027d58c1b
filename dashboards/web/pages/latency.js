import { request } from "../api.js";
import { card, grid, tiles } from "../card.js";
import { drawBars } from "../charts/bars.js";
import { drawHistogram } from "../charts/histogram.js";
import { overTime } from "../charts/lines.js";
import { look } from "../colours.js";
import { count, ms, msAxis, percent, shareAxis } from "../format.js";
import { CAUSES } from "../parts/causes.js";
import { noRows } from "../parts/empty.js";
import { worstPlayers } from "../parts/players.js";
import { wrapped } from "../parts/wrapped.js";
import { COLUMNS } from "../table.js";

/** @typedef {import("../table.js").Row} Row */
/** @typedef {import("../colours.js").Look & {key: string}} Part */

const KINDS = ["steady", "noisy", "periodic", "spiky", "stepping", "drifting"];
const BUFFERING = [
  { ...CAUSES.link, key: "link_ms" },
  { ...CAUSES.frames, key: "frames_ms" },
  { ...CAUSES.policy, key: "margin_ms" },
  { ...CAUSES.unmeasured, key: "unmeasured_ms" },
];
const BLAMES = [
  { ...CAUSES.link, key: "network_share" },
  { ...CAUSES.frames, key: "client_share" },
  { ...CAUSES.server, key: "server_share" },
  { ...CAUSES.unmeasured, key: "unmeasured_share" },
];

/**
 * @param {Row} total
 * @param {Row} players
 */
function headline(total, players) {
  const [, p95, p99] = players.buffering_ms ?? [];
  return tiles([
    {
      id: "mean",
      label: "Mean buffering",
      value: total.buffering_ms,
      format: ms,
      detail: `over ${count(total.commands)} commands`,
    },
    {
      id: "p95",
      label: "Commands: worst 5%",
      value: total.p95_ms,
      format: ms,
      detail: "wait this long or more",
    },
    {
      id: "p99",
      label: "Commands: worst 1%",
      value: total.p99_ms,
      format: ms,
      detail: "wait this long or more",
    },
    {
      id: "player-p95",
      label: "Players: worst 5%",
      value: p95,
      format: ms,
      detail: "average this or more",
    },
    {
      id: "player-p99",
      label: "Players: worst 1%",
      value: p99,
      format: ms,
      detail: "average this or more",
    },
    {
      id: "starved",
      label: "Starved commands",
      value: total.starved_share,
      format: percent,
      detail: `${percent(total.predicted_share)} predicted`,
    },
  ]);
}

/** @param {Row} data */
function distribution({ histogram, total }) {
  const rows = histogram.map((/** @type {Row} */ bin) => ({ ...bin, share: bin.commands / total.commands }));
  const marks = [
    { label: "median", value: total.p50_ms },
    { label: "p95", value: total.p95_ms },
    { label: "p99", value: total.p99_ms },
  ];
  return card(
    {
      id: "distribution",
      title: "Distribution of buffering",
      note: "A starved command counts as 0 ms; the table has the far tail",
    },
    {
      columns: [
        { key: "from_ms", label: "From", format: ms },
        { key: "to_ms", label: "Up to", format: ms },
        COLUMNS.commands,
        { key: "share", label: "Share", format: percent },
      ],
      rows: total.p50_ms == null ? [] : rows,
      chart: () => drawHistogram(rows, marks),
    },
  );
}

/** @param {Row} total */
function kinds(total) {
  const all = KINDS.reduce((sum, kind) => sum + total[`${kind}_windows`], 0);
  const rows = KINDS.map((kind) => ({
    kind,
    windows: total[`${kind}_windows`],
    share: total[`${kind}_windows`] / all,
  }));
  return card(
    {
      id: "kinds",
      title: "Kinds of signal",
      note: "Share of the windows whose signal could be told",
      wide: true,
    },
    {
      columns: [
        { key: "kind", label: "Kind" },
        { key: "windows", label: "Windows", format: count },
        { key: "share", label: "Share", format: percent },
      ],
      rows: all > 0 ? rows : [],
      chart: () =>
        drawBars(
          rows.map(({ kind, share }) => ({ look: look(kind, 0), value: share })),
          percent,
        ),
    },
  );
}

/**
 * The `parts` that have something in them, and all that are measured.
 * @type {(parts: Part[], total: Row) => Part[]}
 */
const present = (parts, total) => parts.filter(({ key }) => !key.startsWith("unmeasured") || total[key] > 0);

/**
 * A measure over time, by cause.
 * @param {{id: string, title: string}} about
 * @param {import("../format.js").Axis} axis
 * @param {Part[]} parts
 * @param {Row} data
 */
function byCause(about, axis, parts, { range, total, series: rows }) {
  const shown = present(parts, total);
  return card(
    { ...about, note: shown.map(({ label, key }) => `${label} ${axis.format(total[key])}`).join(" · ") },
    overTime(
      range,
      axis,
      shown.map((part) => ({ ...part, rows })),
    ),
  );
}

/** @param {Row} data */
function forWhom({ groups, total }) {
  /** @type {(parts: Part[], format: import("../format.js").Format) => import("../table.js").Column[]} */
  const causes = (parts, format) => present(parts, total).map(({ key, label }) => ({ key, label, format }));
  return card(
    {
      id: "groups",
      title: "For whom",
      note: "Buffering and its causes, then starved commands and theirs",
      wide: true,
    },
    {
      columns: [
        { key: "platform", label: "Platform", cell: (row) => wrapped(row.platform || "–") },
        { key: "connection", label: "Connection", cell: (row) => wrapped(row.connection || "–") },
        { key: "build", label: "Build", cell: (row) => wrapped(row.build || "–") },
        COLUMNS.buffering,
        ...causes(BUFFERING, ms),
        COLUMNS.starved,
        ...causes(BLAMES, percent),
        { key: "p95_ms", label: "Worst 5%", format: ms },
        { key: "p99_ms", label: "Worst 1%", format: ms },
        { key: "world_buffering_ms", label: "World buffering", format: ms },
        COLUMNS.commands,
      ],
      rows: groups,
    },
  );
}

/** @type {import("../pages.js").Page} */
export default {
  title: "Latency",
  question: "How much do we add?",
  range: "1h",
  async draw({ query, options }) {
    const [data, players] = await Promise.all([request("latency", query), request("players", query)]);
    const { range, total, series: rows } = data;
    if (!total.commands) return { range, content: [noRows(await options)] };
    const cards = grid(
      distribution(data),
      card(
        {
          id: "tail",
          title: "Buffering over time",
          note: "The median command, and where the worst 5% and 1% begin",
        },
        overTime(range, msAxis("Buffering"), [
          { ...look("Median", 0), rows, key: "p50_ms" },
          { ...look("Worst 5%", 1), rows, key: "p95_ms" },
          { ...look("Worst 1%", 5), rows, key: "p99_ms" },
        ]),
      ),
      byCause({ id: "causes", title: "Buffering by cause" }, msAxis("Buffering"), BUFFERING, data),
      byCause({ id: "blame", title: "Blame for starved commands" }, shareAxis("Commands"), BLAMES, data),
      forWhom(data),
      kinds(total),
      worstPlayers(players),
    );
    return {
      range,
      simulated: data.simulated || players.simulated,
      content: [headline(total, players), cards],
    };
  },
};
