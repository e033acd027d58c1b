"""The kinds of panel that the dashboards are made of."""

from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, LegendPlacement
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DynamicConfigValue,
    FieldColorModeId,
    VariableOption,
    VariableRefresh,
)

# As in provisioning/datasources/slackline.yml.
POSTGRES = DataSourceRef(type_val="grafana-postgresql-datasource", uid="slackline-postgres")
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="slackline-prometheus")

# A table's column has the unit that its name ends in.
UNITS = {".*_share|dilation": "percentunit", ".*_ms": "ms"}


class Sql(Builder[Dataquery]):
    """The SDK has no builder for Postgres queries."""

    def __init__(self, sql: str, shape: str) -> None:
        self.query: dict[str, Any] = {
            "refId": "A",
            "editorMode": "code",
            "rawQuery": True,
            "format": shape,
            "rawSql": " ".join(sql.split()),
        }

    def build(self) -> Dataquery:
        return UnknownDataquery(self.query)


def board(title: str, uid: str) -> dashboard.Dashboard:
    return (
        dashboard.Dashboard(f"Slackline: {title}")
        .uid(f"slackline-{uid}")
        .tags(["slackline"])
        .timezone("utc")
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
    )


def variable(
    name: str, source: DataSourceRef, query: str, several: bool
) -> dashboard.QueryVariable:
    made = dashboard.QueryVariable(name).label(name.title()).datasource(source)
    made = made.query(" ".join(query.split())).refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    if several:
        made = (
            made.multi(True).include_all(True).current(VariableOption(text="All", value="$__all"))
        )
    return made


def lines(title: str, unit: str) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    return (
        timeseries.Panel()
        .title(title)
        .unit(unit)
        .min(0)
        .span(12)
        .height(8)
        .span_nulls(False)
        .no_value("No data")
        .legend(legend.placement(LegendPlacement.BOTTOM))
        # By name, so that an arm has one colour on every panel.
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
    )


def sql_lines(title: str, unit: str, sql: str) -> timeseries.Panel:
    return lines(title, unit).datasource(POSTGRES).with_target(Sql(sql, "time_series"))


def sql_table(title: str, sql: str) -> table.Panel:
    panel = table.Panel().title(title).span(24).height(9)
    for pattern, unit in UNITS.items():
        panel = panel.override_by_regexp(pattern, [DynamicConfigValue(id_val="unit", value=unit)])
    return panel.datasource(POSTGRES).with_target(Sql(sql, "table"))


def promql_lines(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` maps each legend to its expression."""
    panel = lines(title, unit).datasource(PROMETHEUS)
    for letter, (legend, expression) in zip("ABCDEF", queries.items()):
        query = prometheus.Dataquery().ref_id(letter).expr(expression).legend_format(legend)
        panel = panel.with_target(query.range())
    return panel
