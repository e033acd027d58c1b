"""A report on exported files equals the command's on the database that they came from."""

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
    assert whole["cheats"] and whole["outliers"]
    metrics = whole["cohorts"][1]["arms"][0]["metrics"]
    means = {it["metric"]: it["value"] for it in metrics if it["statistic"] == "mean"}
    assert all(means[name] for name in ["Spend", "won", "rating"])
    # One player in 13 ends in silence, and every session began before the experiment.
    assert 0 < means["silent_ends"] < 0.3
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


def test_rows_that_were_exported_twice_count_once(fleet, tmp_path):
    for name, flags in {
        "late": ["--since", iso(fleet.began + 5000)],
        "pacing": ["--experiment", "pacing", "--until", iso(fleet.began + 9000)],
        "outcomes": ["--table", "outcomes"],
    }.items():
        run("export", tmp_path / f"{name}.parquet", *flags, "--database-url", fleet.url)
    twice = slackline.report([fleet.exports, tmp_path], "windows")
    assert twice.to_dict() == slackline.report(fleet.exports, "windows").to_dict()


def test_exports_of_an_older_version_are_read(fleet, tmp_path):
    rows = pd.read_parquet(fleet.exports / "hours")
    rows.drop(columns=["sessions", "silent_ends", "rows_lost"]).to_parquet(tmp_path / "old.parquet")
    old = slackline.report([tmp_path, *fleet.exports.glob("*.parquet")], "windows").readings
    new = slackline.report(fleet.exports, "windows").readings
    for metric in ("cost", "sessions"):
        first, second = ([it for it in each if it["metric"] == metric] for each in (old, new))
        assert first == second != []


@pytest.mark.parametrize("table", ["experiment_windows", "shadow_scores", "player_totals"])
def test_another_table_is_refused(fleet, tmp_path, table):
    run("export", tmp_path / "other.parquet", "--table", table, "--database-url", fleet.url)
    with pytest.raises(slackline.InputError, match="other.parquet: .*player_windows"):
        slackline.report([fleet.exports, tmp_path], "windows")


def test_without_its_other_tables_a_report_asks_and_ships_nothing(fleet, tmp_path):
    # A plain winner: the long window's rows, with a tenth of their starving.
    rows = pd.read_parquet(fleet.exports / "hours").query("experiment == 'windows'")
    rows.loc[rows["arm"] == "long", ["extrapolated", "predicted", "buffering_us"]] //= 10
    rows.to_parquet(tmp_path / "rows.parquet")

    def verdict(*more, **options):
        with pytest.warns(slackline.InputWarning) as caught:
            found = slackline.report([tmp_path, *more], "windows", phase=1, **options).verdicts[
                "rest"
            ]
        return found["decision"], found["reason"], [str(it.message).split()[-1] for it in caught]

    decision, reason, lacking = verdict()
    assert (decision, lacking) == ("undecided", ["phases`", "exposures`"]) and "control" in reason
    decision, reason, _ = verdict(control="short")
    assert decision == "undecided" and "exposures" in reason
    exposures = pd.read_parquet(fleet.exports / "exposures.parquet")
    exposures[exposures["player"].isin(rows["player"])].to_parquet(tmp_path / "exposures.parquet")
    assert verdict(control="short")[0] == "ship"
    with pytest.raises(slackline.InputError, match="--table outcomes"):
        slackline.report([tmp_path, fleet.exports / "phases.parquet"], "windows")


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
