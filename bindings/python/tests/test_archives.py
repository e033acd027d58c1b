"""One report over several databases' archives equals the command's over the same rows in one."""

import copy
import time
from contextlib import ExitStack

import pyarrow.parquet as pq
import pytest
import slackline
from conftest import EXPERIMENTS, HOUR, command, database, ingest, outcomes, players, run


def records(began):
    """The usual rows. Some players of the arm `short` come back the next day, to no experiment,
    and `deadline` runs for only four hours."""
    for record in players(began):
        [(kind, row)] = record.items()
        places, number = row["subject"].get("enrollments", []), row["subject"]["session"] // 10
        is_late = row["time_us"] > (began + 4 * HOUR) * 10**6
        if is_late and any(place["arm"] == "deadline" for place in places):
            continue
        yield record
        if kind == "window" and row["sequence"] == 1 and number % 6 == 0:
            again = copy.deepcopy(row) | {"time_us": row["time_us"] + 30 * HOUR * 10**6}
            again["subject"] |= {"enrollments": [], "server": "two"}
            yield {"window": again}
    yield from outcomes(began, undated=False)


def test_two_archives_that_share_their_players(fleet, tmp_path):
    rows = list(records((int(time.time()) // HOUR - 40 * 24) * HOUR + 1200))
    (tmp_path / "experiments.toml").write_text(EXPERIMENTS)
    with ExitStack() as stack:
        whole, *halves = (stack.enter_context(database(tmp_path / it)) for it in "abc")
        for url in halves:
            run("database", "copy-key", whole, "--database-url", url)
        # A session stays with one database, and a player does not.
        sides = [[], []]
        for at, record in enumerate(rows):
            [row] = record.values()
            sides[row.get("subject", {}).get("session", at) % 2].append(record)
        for url, own in zip([whole, *halves], [rows, *sides], strict=True):
            run("database", "retention", "--windows=90", "--database-url", url)
            run("experiment", "apply", tmp_path / "experiments.toml", "--database-url", url)
            ingest(url, own)
        archive = tmp_path / "archive"
        for url in halves:
            keep = ["--windows=20", "--archive", archive, "--apply"]
            run("database", "retention", *keep, "--database-url", url)
            assert command("database", "status", database_url=url)["first"] is None
        expected = {it: command("report", it, database_url=whole) for it in ("windows", "pacing")}
        with pytest.raises(AssertionError, match="already holds players"):
            run("database", "copy-key", fleet.url, "--database-url", halves[0])

    assert {it: slackline.report(archive, it).to_dict() for it in expected} == expected
    readings = expected["windows"]["cohorts"][0]["arms"][1]["metrics"]
    assert any(it["metric"] == "next_day_return" and it["value"] for it in readings)
    assert expected["pacing"]["cohorts"][0]["arms"][1]["compared_over"]

    other = pq.read_table(max((archive / "exposures").iterdir(), key=lambda it: it.stat().st_size))
    pq.write_table(other.replace_schema_metadata({"slackline.key": "1"}), archive / "x.parquet")
    with pytest.warns(slackline.InputWarning, match="different keys"):
        slackline.report(archive, "windows")
