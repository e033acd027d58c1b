"""A report on exported files equals the command's on the database that they came from."""

import shutil

import pandas as pd
import pytest
import slackline
from conftest import HOUR, command, iso, run


def both(fleet, name, **options):
    expected = command("report", name, database_url=fleet.url, **options)
    if options.pop("fixed_horizon", False):
        options["sequential"] = False
    assert slackline.report(fleet.exports, name, **options).to_dict() == expected
    return expected


def test_the_whole_experiment_with_every_special_case(fleet):
    whole = both(fleet, "windows")
    assert whole["cuped"] and whole["testers"] and whole["in_two_arms"]
    assert any(arm["without_rows"] for cohort in whole["cohorts"] for arm in cohort["arms"])
    assert (whole["phase"], whole["state"], whole["price"]) == (1, "running", 300)
    printed = run("report", "windows", "--database-url", fleet.url)
    assert f"{slackline.report(fleet.exports, 'windows')}\n" == printed


def test_an_experiment_by_match(fleet):
    assert both(fleet, "pacing")["unit"] == "match"
    both(fleet, "pacing", region="eu", until=iso(fleet.began + 6 * HOUR))


def test_a_simulation(fleet):
    assert both(fleet, "windows", phase=2)["state"] == "simulated"


def test_an_experiment_that_was_never_stored(fleet):
    with pytest.warns(slackline.InputWarning, match="--table phases"):
        assert both(fleet, "stray")["phase"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"platform": " PC", "region": "eu"},
        {"simulated": True},
        {"control": "long", "fixed_horizon": True, "confidence": 0.9},
        {"build": "none-such"},
    ],
)
def test_options(fleet, options):
    both(fleet, "windows", **options)


def test_a_span_of_time(fleet):
    both(fleet, "windows", since=iso(fleet.began + 1000), until=iso(fleet.began + 7 * HOUR))


def test_how_the_rows_are_cut_does_not_matter(fleet, tmp_path, monkeypatch):
    expected = slackline.report(fleet.exports, "windows").to_dict()
    rows = pd.read_parquet(fleet.exports / "hours").sample(frac=1, random_state=1)
    rows.to_parquet(tmp_path / "all.parquet", row_group_size=20, index=False)
    monkeypatch.setattr("slackline._exports.PIECE_ROWS", 40)
    seen = []
    files = [tmp_path, *fleet.exports.glob("*.parquet")]
    result = slackline.report(files, "windows", progress=lambda *counts: seen.append(counts))
    assert result.to_dict() == expected
    assert seen[-1][0] == seen[-1][1] > 64


def test_rows_that_were_exported_twice_are_refused(fleet, tmp_path):
    late = tmp_path / "late.parquet"
    run("export", late, "--since", iso(fleet.began + 5000), "--database-url", fleet.url)
    with pytest.raises(slackline.InputError, match="late.parquet.*count twice"):
        slackline.report([fleet.exports, late], "windows")


@pytest.mark.parametrize("table", ["experiment_windows", "shadow_scores", "player_totals"])
def test_another_table_is_refused(fleet, tmp_path, table):
    run("export", tmp_path / "other.parquet", "--table", table, "--database-url", fleet.url)
    with pytest.raises(slackline.InputError, match="other.parquet: .*player_windows"):
        slackline.report([fleet.exports, tmp_path], "windows")


def test_missing_tables_are_warned_of(fleet, tmp_path):
    shutil.copytree(fleet.exports / "hours", tmp_path / "hours")
    with pytest.warns(slackline.InputWarning) as caught:
        slackline.report(tmp_path, "pacing")
    assert [str(it.message).split()[-1] for it in caught] == ["phases`", "exposures`"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "name one of the experiments .'pacing', 'stray', 'windows'."),
        ({"experiment": "widows"}, "unknown experiment"),
        ({"experiment": "windows", "phase": 9}, "no phase 9"),
        ({"experiment": "windows", "control": "medium"}, "no arm"),
        ({"experiment": "windows", "confidence": 95}, "confidence"),
        ({"since": "yesterday"}, "expected a date"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "swap"),
    ],
)
def test_a_mistake_is_named(fleet, options, text):
    with pytest.raises(slackline.InputError, match=text):
        slackline.report(fleet.exports, **options)
