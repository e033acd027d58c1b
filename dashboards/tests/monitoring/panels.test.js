// Runs every Grafana query as Grafana would send it: SQL as the read-only role, and PromQL on a
// Prometheus that scrapes a live game server with the configuration that we ship.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { freePort, ROOT, Stack, until } from "../stack.js";

const shipped = (path) => join(ROOT, "dashboards", path);
const read = (path) => readFileSync(shipped(path), "utf8");
const boards = readdirSync(shipped("grafana/dashboards")).map((file) =>
  JSON.parse(read(`grafana/dashboards/${file}`)),
);
const EARLIER = new Date((Math.floor(Date.now() / 86400_000) - 2) * 86400_000 + 1800_000);
const stack = new Stack();
let prometheus;

before(async () => {
  await stack.open();
  const config = read("prometheus/prometheus.yml").replace("127.0.0.1:7400", await stack.game());
  writeFileSync(join(stack.folder, "prometheus.yml"), config.replaceAll("15s", "1s"));
  copyFileSync(shipped("prometheus/alerts.yml"), join(stack.folder, "alerts.yml"));
  prometheus = `127.0.0.1:${await freePort()}`;
  stack.start("prometheus", [
    "--config.file=prometheus.yml",
    "--storage.tsdb.path=tsdb",
    `--web.listen-address=${prometheus}`,
  ]);
  stack.run("database", "reader", "grafana");
  await until("rows", () => stack.sql("SELECT count(*) FROM windows") > 40);
  // Two days ago, ten players ran a game's own controller from 00:30 to 00:40.
  stack.sql(`SELECT ensure_partitions('windows', '${EARLIER.toISOString()}', now());
    INSERT INTO windows (time, server, session, player, policy, commands, buffering_us, intervals, signal_kind)
    SELECT '${EARLIER.toISOString()}'::timestamptz + minute * interval '1 min', 's', 1, 'p' || who, 'game', 3000, 9e7, 12, 'steady'
    FROM generate_series(0, 9) minute, generate_series(1, 10) who;
    INSERT INTO outcomes (player, name, time, value, key) SELECT DISTINCT player, 'bought', now(), 2, '' FROM exposed_players`);
});
after(() => stack.close());

async function ask(route, query) {
  const answer = await (
    await fetch(`http://${prometheus}/api/v1/${route}?${new URLSearchParams(query)}`)
  ).json();
  assert.equal(answer.status, "success", answer.error);
  return answer.data;
}

/** Fills in variables and macros as Grafana's Postgres data source does. */
function select(sql, values, from = new Date(Date.now() - 3600_000)) {
  const filled = sql
    .replace(/\$\{(\w+):sqlstring\}/g, (_, name) =>
      values[name].map((value) => `'${value.replaceAll("'", "''")}'`).join(),
    )
    .replace(/\$__timeFilter\((\w+)\)/g, "$1 BETWEEN $__timeFrom() AND $__timeTo()")
    .replaceAll("$__timeFrom()", `'${from.toISOString()}'`)
    .replaceAll("$__timeTo()", `'${new Date().toISOString()}'`)
    .replace(/\$__timeGroupAlias\((\w+), \$step, NULL\)/g, 'floor(extract(epoch from $1)/60)*60 AS "time"');
  return JSON.parse(stack.sql(`SET ROLE grafana; SELECT coalesce(json_agg(q), '[]') FROM (${filled}) q`));
}

/** What each variable starts at: all of a multiple choice, and the first of a single one. */
function defaults(board) {
  const values = {};
  for (const { name, type, query, multi } of board.templating.list) {
    const offered = type === "custom" ? query.split(",") : select(query, values).flatMap(Object.values);
    assert.ok(offered.length > 0, `the variable ${name} offers nothing`);
    values[name] = multi || type === "custom" ? offered : offered.slice(0, 1);
  }
  return values;
}

function checkSql(board, { rawSql, format }) {
  const values = defaults(board);
  for (const step of values.step) {
    const rows = select(rawSql, { ...values, step: [step] });
    assert.ok(rows.length > 0, `no rows at a step of ${step}`);
    for (const column of Object.keys(rows[0]))
      assert.ok(
        rows.some((row) => row[column] !== null),
        `${column} is empty`,
      );
    if (format === "time_series") assert.equal(Object.keys(rows[0])[0], "time");
  }
  // With nothing to offer, "All" is no value and a single choice is the empty text.
  const unfilled = board.templating.list.filter(
    ({ type, name }) => type !== "custom" && (name !== "outcome" || rawSql.includes("${outcome")),
  );
  for (const { name, multi } of unfilled)
    assert.deepEqual(select(rawSql, { ...values, step: ["1m"], [name]: multi ? [] : [""] }), [], name);
  if ("experiment" in values)
    assert.deepEqual(select(rawSql, { ...values, step: ["1m"], experiment: [""], phase: ["0"] }), []);
}

async function checkPromql(board, { expr, legendFormat }) {
  const [, metric, label] = board.templating.list[0].query.match(/^label_values\((\w+), (\w+)\)$/);
  const [instance] = await until(label, async () => {
    const values = await ask(`label/${label}/values`, { "match[]": metric });
    return values.length > 0 && values;
  });
  const query = expr.replaceAll("$instance", instance).replaceAll("$__rate_interval", "1m");
  const series = await until(query, async () =>
    (await ask("query", { query })).result.find(({ value }) => Number.isFinite(+value[1])),
  );
  for (const [, name] of legendFormat.matchAll(/\{\{(\w+)\}\}/g))
    assert.ok(name in series.metric, `no label ${name}`);
}

for (const board of boards) {
  for (const { title, datasource, targets } of board.panels.filter(({ type }) => type !== "row")) {
    test(`${board.title}: ${title}`, async () => {
      const provisioned = `uid: ${datasource.uid}\n    type: ${datasource.type}\n`;
      assert.ok(read("grafana/provisioning/datasources/slackline.yml").includes(provisioned));
      assert.ok(targets.length > 0);
      for (const target of targets)
        await (datasource.type === "prometheus" ? checkPromql : checkSql)(board, target);
    });
  }
}

/** The rows of the panel called `title`. */
function panel(title, step, from) {
  const board = boards.findLast(({ panels }) => panels.some((it) => it.title === title));
  const [{ rawSql }] = board.panels.find((it) => it.title === title).targets;
  return select(rawSql, { ...defaults(board), step: [step] }, from);
}

test("the bucket in which a range begins is included, and none before it", () => {
  const commands = (step, from) => panel("For whom", step, from).find((row) => !row.simulated)?.commands;
  const after = (minutes) => new Date(+EARLIER + minutes * 60_000);
  for (const step of ["1m", "1h", "1d"]) assert.equal(commands(step, after(0.5)), 300_000, step);
  assert.equal(commands("1m", after(1)), 270_000);
  assert.equal(commands("1h", after(30)), undefined);
});

test("a game's own controller has a line, and its long rows make shares of at most 1", () => {
  const [{ metric, value }] = panel("Buffering by policy", "1h", EARLIER);
  assert.deepEqual([metric, value], ["game (its own controller)", 30]);
  assert.equal(panel("Kinds of signal", "1h", EARLIER)[0].steady, 1);
});

test("an outcome is summed for each arm's exposed units", () => {
  const total = panel("Outcome: $outcome", "1m").reduce((sum, row) => sum + row.total, 0);
  assert.equal(total, +stack.sql("SELECT sum(value) FROM outcomes WHERE name = 'bought'"));
});

test("every alert evaluates, on metrics that the server really has", async () => {
  const rules = await until("the rules", async () => {
    const all = (await ask("rules")).groups.flatMap((group) => group.rules);
    return all.length > 0 && all.every(({ health }) => health === "ok") && all;
  });
  for (const query of rules.flatMap((rule) => rule.query.match(/slackline_\w+|up\{.*?\}/g))) {
    assert.notEqual((await ask("query", { query })).result.length, 0, query);
  }
});
