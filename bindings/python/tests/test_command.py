"""Results equal the command line's, to the last bit."""

import csv
import shutil

import pandas as pd
import pytest
import slackline
from conftest import command, link, run, write_trace

GRIDS = ["fixed:window=48..768x2,margin=0,6", "ewma"]
MODEL = {
    "price": 200,
    "extrapolation_price": 30,
    "floor": 12,
    "fps": 144,
    "pacing": "deadline",
    "quantum": 8,
    "tick": 32,
    "slew": 0.05,
    "start": -4,
    "headroom": 10,
    "extrapolate": 1,
    "predict_when": "run",
    "warm_up": "2s",
    "tail": 3000,
    "measure": "round-trip",
    "interval": 12.5,
}


def test_replay_and_its_summary(captures):
    policies = ["acf", "forecast"]
    result = slackline.replay(captures, policies)
    assert len(result) == 24
    assert result == command("replay", captures, policy=policies)
    assert result.summary == command("replay", captures, policy=policies, summary=True)


def test_default_policies_and_hindsight(captures):
    trace = captures / "wifi-0.csv"
    assert slackline.replay(trace, hindsight=True) == command("replay", trace, hindsight=True)


@pytest.mark.parametrize("key", MODEL)
def test_each_option_does_what_its_flag_does(captures, key):
    trace, policy = captures / "cell-9.csv", "fixed:goal=no-prediction"
    if key == "start":
        policy = "none"
    result = slackline.replay(trace, policy, **{key: MODEL[key]})
    assert result == command("replay", trace, policy=policy, **{key: MODEL[key]})
    assert result != slackline.replay(trace, policy)


def test_frames_and_downlink_from_files_and_arrays(captures, tmp_path):
    trace, lengths = captures / "cell-1.csv", [7.0, 31.5, 12.0]
    (tmp_path / "frames.csv").write_text("frame_ms\n" + "\n".join(map(str, lengths)))
    files = {"frames": tmp_path / "frames.csv", "downlink": captures / "cell-3.csv"}
    expected = command("replay", trace, policy="fixed", **files)
    assert slackline.replay(trace, "fixed", **files) == expected
    assert slackline.replay(trace, "fixed", frames=lengths, downlink=link(3)) == expected


@pytest.mark.parametrize(
    "options", [{"as_recorded": True}, {"policy": "acf"}, {"policy": "acf", "fps": 30}]
)
def test_recordings(recordings, options):
    with pytest.warns(slackline.InputWarning, match="too short to score are left out: 1"):
        assert slackline.replay(recordings, **options) == command("replay", recordings, **options)


def test_inspect(captures, recordings):
    paths = [captures / "wifi-0.csv", captures / "cell-1.csv", recordings]
    assert slackline.inspect(paths) == command("inspect", *paths)


def test_parquet_traces(tmp_path):
    time_ms, delay_ms = link(4)
    time = pd.Timestamp("2026-03-01", tz="UTC") + pd.to_timedelta(time_ms, unit="ms")
    frame = pd.DataFrame({"note": "a,b", "time": time, "rtt_ms": (delay_ms + 0.1).astype("f4")})
    frame.to_parquet(path := tmp_path / "link.parquet")
    assert slackline.inspect(path) == command("inspect", path)
    assert slackline.replay(path, "fixed") == command("replay", path, policy="fixed")


def test_files_of_one_name_are_told_apart(captures, tmp_path):
    paths = [captures / "wifi-0.csv", write_trace(tmp_path / "wifi-0.csv", *link(7))] * 2
    assert slackline.replay(paths, "fixed") == command("replay", *paths, policy="fixed")


def test_sweep_and_its_files(captures, tmp_path):
    options = {"policy": GRIDS, "seed": 5, "current": "fixed:window=16", "price": 300}
    result = slackline.sweep(captures, hindsight=False, **options)
    theirs = tmp_path / "theirs"
    assert result.to_dict() == command("sweep", captures, out=theirs, no_hindsight=True, **options)
    assert result.winner["difference_interval_ms"] is not None
    result.save(tmp_path / "ours")
    for name in ("report.html", "results.csv", "experiment.toml"):
        assert (tmp_path / "ours" / name).read_bytes() == (theirs / name).read_bytes()
    written = pd.read_csv(theirs / "results.csv").dropna(axis=1)
    pd.testing.assert_frame_equal(result.to_pandas(), written, check_like=True, rtol=1e-12)


def test_a_sweep_of_one_trace_prints_as_the_command_does(tmp_path):
    trace = write_trace(tmp_path / "link.csv", *link(1, 20))
    printed = run("sweep", trace, "--policy", GRIDS[0], "--out", tmp_path / "out")
    result = slackline.sweep(trace, GRIDS[0])
    assert printed == f"{result}\n\n{result.experiment}"
    assert result.hindsight["cost_ms"] < result.winner["cost_ms"]


def test_timeline_and_plots(captures, tmp_path):
    trace = shutil.copy(captures / "wifi-2.csv", tmp_path)
    rows, drawn, described = (tmp_path / name for name in ("run.csv", "run.svg", "link.svg"))
    run("replay", trace, "--policy=acf", "--timeline", rows, "--plot", drawn)
    run("inspect", trace, "--plot", described)
    offsets = [float(row["offset_ms"]) for row in csv.DictReader(rows.read_text().splitlines())]
    assert slackline.timeline(trace, "acf").to_pandas().offset_ms.tolist() == offsets
    assert slackline.plot(trace, "acf").svg == drawn.read_text()
    assert slackline.plot(trace)._repr_svg_() == described.read_text()
