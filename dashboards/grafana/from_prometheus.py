"""The dashboard that reads Prometheus, and so still works while the database is down."""

from grafana_foundation_sdk.builders import dashboard

from panels import PROMETHEUS, board, promql_lines, variable

SERVERS = '{instance=~"$instance"}'


def rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(slackline_{metric}{SERVERS}[$__rate_interval]))"


def gauge(metric: str, by: str) -> str:
    return f"sum by ({by}) (slackline_{metric}{SERVERS})"


def per_command(metric: str, by: str, commands: str = "commands_total") -> str:
    """With no commands there is a gap, not a zero."""
    return f"{rate(metric, by)} / ({rate(commands, by)} > 0)"


def p99(histogram: str) -> str:
    return f"histogram_quantile(0.99, {rate(f'{histogram}_bucket', 'instance, le')})"


def fleet() -> dashboard.Dashboard:
    platform, server, arm = "{{platform}}", "{{instance}}", "{{experiment}} {{arm}}"
    arm_starved = per_command("arm_starved_commands_total", "experiment, arm", "arm_commands_total")
    blame = f"{rate('blamed_commands_total', 'blame')} / on () group_left () ({rate('commands_total')} > 0)"
    spool = f"{gauge('pipeline_spool_bytes', 'instance')} / {gauge('pipeline_spool_limit_bytes', 'instance')}"
    flow = {step: rate(f"pipeline_{step}_total") for step in ["produced", "stored", "dropped"]}
    rows = {
        "Players": [
            ("Players", "short", {platform: gauge("players", "platform")}),
            ("Disconnects a second", "short", {"{{reason}}": rate("disconnects_total", "reason")}),
            (
                "Starved commands",
                "percentunit",
                {platform: per_command("starved_commands_total", "platform")},
            ),
            ("Buffering", "s", {platform: per_command("buffering_seconds_total", "platform")}),
            ("Blame for starved commands", "percentunit", {"{{blame}}": blame}),
            ("Starved commands by arm", "percentunit", {arm: arm_starved}),
        ],
        "Ticks": [
            ("Lateness, p99", "s", {server: p99("tick_lateness_seconds")}),
            ("Duration, p99", "s", {server: p99("tick_duration_seconds")}),
            ("Hitches a second", "short", {server: rate("hitches_total", "instance")}),
            (
                "Packets",
                "pps",
                {way: rate(f"packets_{way}_total") for way in ["received", "sent", "refused"]},
            ),
        ],
        "Pipeline": [
            ("Rows a second", "short", flow),
            ("Lag", "s", {server: gauge("pipeline_lag_seconds", "instance")}),
            ("Rows waiting", "short", {server: gauge("pipeline_waiting", "instance")}),
            ("Spool in use", "percentunit", {server: spool}),
        ],
    }
    instances = "label_values(slackline_ticks_total, instance)"
    made = board("Fleet", "fleet")
    made = made.with_variable(
        variable("instance", PROMETHEUS, instances, several=True).all_value(".+")
    )
    for title, panels in rows.items():
        made = made.with_row(dashboard.Row(title))
        for panel in panels:
            made = made.with_panel(promql_lines(*panel))
    return made
