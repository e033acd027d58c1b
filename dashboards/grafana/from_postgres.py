"""The dashboards that read Postgres. Each needs only the read-only role."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import VariableOption

from panels import POSTGRES, board, sql_lines, sql_table, variable

FILTERS = {
    **{
        name: f"coalesce(nullif({name}, ''), 'unknown')"
        for name in ["platform", "region", "connection", "build"]
    },
    "source": "CASE WHEN simulated THEN 'simulated' ELSE 'live' END",
}
# On a new install "All" stands for no value at all, which an array allows and IN does not.
MATCHES = " AND ".join(
    f"{value} = ANY (ARRAY[${{{name}:sqlstring}}]::text[])" for name, value in FILTERS.items()
)
GRAIN = "CASE ${step:sqlstring} WHEN '1m' THEN 'minute' WHEN '1h' THEN 'hour' ELSE 'day' END"
# Calm players' rows come when their minute is over, so until then a minute looks worse than it is.
SETTLED = "bucket < (SELECT settled_until())"
# A bucket is dated by its start, so $__timeFilter would drop the one in which the range begins.
IN_RANGE = (
    "bucket > $__timeFrom()::timestamptz - ${step:sqlstring}::interval AND bucket <= $__timeTo()"
)
TOTALS = f"time_totals WHERE grain = {GRAIN} AND {IN_RANGE} AND {SETTLED} AND {MATCHES}"
FLEET = f"{TOTALS} AND experiment = ''"
# A variable with nothing to offer is '', which as an experiment's name would mean the whole fleet.
EXPERIMENT = "nullif(${experiment:sqlstring}, '')"
PHASE = "nullif(${phase:sqlstring}, '')::integer"
ONE_PHASE = f"experiment = {EXPERIMENT} AND phase = {PHASE} AND NOT forced"
ARMS = f"{TOTALS} AND {ONE_PHASE}"
# NULL leaves a gap at a step with no rows.
TIME = "$__timeGroupAlias(bucket, $step, NULL)"
POLICY = "CASE policy WHEN 'game' THEN 'game (its own controller)' ELSE policy END"


def per_command(value: str) -> str:
    return f"sum({value})::float8 / nullif(sum(commands), 0)"


BUFFERING = f"{per_command('buffering_us')} / 1000"
MEASURES = f"""sum(commands) AS commands, {per_command("extrapolated")} AS extrapolated_share,
    {per_command("predicted")} AS predicted_share, {BUFFERING} AS buffering_ms"""


def over_time(columns: dict[str, str], rows: str = FLEET) -> str:
    selected = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    return f"SELECT {TIME}, {selected} FROM {rows} GROUP BY 1 ORDER BY 1"


def lines_by(label: str, value: str, rows: str) -> str:
    return (
        f"SELECT {TIME}, {label} AS metric, {value} AS value FROM {rows} GROUP BY 1, 2 ORDER BY 1"
    )


def by_arm(value: str) -> str:
    return lines_by("arm", value, ARMS)


def by_policy(value: str) -> str:
    return lines_by(POLICY, value, FLEET)


def outcomes() -> str:
    """Declarations are stored as TOML, which SQL cannot read, so an outcome is read as a mean."""
    declared = "jsonb_build_array(jsonb_build_object('name', ${outcome:sqlstring}, 'kind', 'mean'))"
    own = f"{ONE_PHASE} AND {MATCHES} AND ${{outcome:sqlstring}} <> ''"
    return f"""WITH units AS MATERIALIZED (
            SELECT unit, arm, simulated FROM exposed_players WHERE {own}
            UNION SELECT unit, arm, simulated FROM player_totals WHERE grain = 'all' AND {own})
        SELECT arm, simulated, count(*) AS units, sum(numerators[1]) AS total,
            avg(numerators[1]) AS mean, avg((numerators[1] <> 0)::integer) AS nonzero_share
        FROM units JOIN (
            SELECT * FROM (SELECT DISTINCT simulated FROM units) sources,
                unit_outcomes({declared}, {EXPERIMENT}, {PHASE}, simulated, NULL, NULL)
        ) sums USING (unit, simulated) GROUP BY 1, 2 ORDER BY 2, 1"""


def filtered(made: dashboard.Dashboard) -> dashboard.Dashboard:
    step = dashboard.CustomVariable("step").label("Step").values("1m,1h,1d")
    made = made.with_variable(step.current(VariableOption(text="1m", value="1m")))
    for name, value in FILTERS.items():
        query = f"SELECT DISTINCT {value} FROM time_totals WHERE grain = 'day' AND experiment = ''"
        made = made.with_variable(variable(name, POSTGRES, f"{query} ORDER BY 1", several=True))
    return made


def latency() -> dashboard.Dashboard:
    percentile = "histogram_percentile(histogram_sum(histogram), {})".format
    tail = {"median": percentile(0.5), "p95": percentile(0.95), "p99": percentile(0.99)}
    fates = {fate: per_command(fate) for fate in ["extrapolated", "predicted"]}
    blames = {cause: per_command(f"blamed_{cause}") for cause in ["network", "client", "server"]}
    blames["not measured"] = per_command(
        "extrapolated + predicted - blamed_network - blamed_client - blamed_server"
    )
    parts = {cause: f"buffering_{cause}_us" for cause in ["link", "frames", "margin"]}
    parts["not measured"] = " - ".join(["buffering_us", *parts.values()])
    causes = {cause: f"{per_command(part)} / 1000" for cause, part in parts.items()}
    # These count intervals, of which one row may hold many.
    signals = ["steady", "noisy", "periodic", "spiky", "stepping", "drifting"]
    classified = " + ".join(f"{kind}_windows" for kind in signals)
    kinds = {
        kind: f"sum({kind}_windows)::float8 / nullif(sum({classified}), 0)" for kind in signals
    }
    starved = per_command("extrapolated + predicted")
    groups = f"""SELECT platform, connection, simulated, {MEASURES}, {percentile(0.99)} AS p99_ms
        FROM {FLEET} GROUP BY 1, 2, 3 ORDER BY buffering_ms DESC NULLS LAST"""
    return (
        filtered(board("Latency", "latency"))
        .with_panel(sql_lines("Buffering", "ms", over_time({"mean": BUFFERING, **tail})))
        .with_panel(sql_lines("Starved commands", "percentunit", over_time(fates)))
        .with_panel(sql_lines("Buffering by cause", "ms", over_time(causes)))
        .with_panel(sql_lines("Blame for starved commands", "percentunit", over_time(blames)))
        .with_panel(sql_lines("Buffering by policy", "ms", by_policy(BUFFERING)))
        .with_panel(sql_lines("Starved commands by policy", "percentunit", by_policy(starved)))
        .with_panel(sql_lines("Kinds of signal", "percentunit", over_time(kinds)))
        .with_panel(sql_table("For whom", groups))
    )


def experiment() -> dashboard.Dashboard:
    days = "FROM time_totals WHERE grain = 'day' AND experiment"
    names = f"SELECT experiment {days} <> '' GROUP BY 1 ORDER BY max(bucket) DESC, 1"
    phases = f"SELECT phase::text {days} = {EXPERIMENT} GROUP BY phase ORDER BY max(phase) DESC"
    dilation = "sum(offset_moved_us)::float8 / nullif(sum(played_us), 0)"
    arms = f"""SELECT platform, arm, {POLICY} AS policy, simulated, {MEASURES}
        FROM {ARMS} GROUP BY 1, 2, 3, 4 ORDER BY 1, 2"""
    sizes = f"""SELECT cohort, arm, count(DISTINCT unit) AS units, sum(sessions) AS sessions,
            sum(silent_ends)::float8 / nullif(sum(sessions), 0) AS silent_ends_share FROM player_totals
        WHERE grain = 'all' AND {ONE_PHASE} AND {MATCHES} GROUP BY 1, 2 ORDER BY 1, 2"""
    sent = f"""SELECT DISTINCT name FROM outcomes
        WHERE coalesce(time, stored_at) >= (SELECT min(bucket) {days} = {EXPERIMENT}) ORDER BY 1"""
    outcome = sql_table("Outcome: $outcome", outcomes()).description(
        "Each exposed unit's sum of values since its exposure, in the whole phase. The declared kind, "
        "delay and period are applied only by `slackline report` and `slackline dashboard`."
    )
    made = board("Experiment", "experiment").description(
        "Totals only. Intervals and the verdict are in `slackline report` and `slackline dashboard`."
    )
    made = made.with_variable(variable("experiment", POSTGRES, names, several=False))
    made = made.with_variable(variable("phase", POSTGRES, phases, several=False))
    made = made.with_variable(variable("outcome", POSTGRES, sent, several=False))
    return (
        filtered(made)
        .with_panel(sql_lines("Extrapolation", "percentunit", by_arm(per_command("extrapolated"))))
        .with_panel(sql_lines("Buffering", "ms", by_arm(BUFFERING)))
        .with_panel(sql_lines("Prediction", "percentunit", by_arm(per_command("predicted"))))
        .with_panel(sql_lines("Dilation", "percentunit", by_arm(dilation)))
        .with_panel(sql_table("Arms by platform", arms))
        .with_panel(sql_table("Units in the whole phase", sizes))
        .with_panel(outcome)
    )
