"""Data as a notebook holds it, mistakes as people make them, and results as they show."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import slackline
from conftest import command, link, write_trace

TIME, DELAY = link(3)
LOST = np.isnan(DELAY)
FRAME = pd.DataFrame({"time_ms": TIME, "delay_ms": DELAY})
STAMPS = pd.Timestamp("2026-03-01", tz="Asia/Tokyo") + pd.to_timedelta(TIME, unit="ms")
SHAPES = {
    "arrays": ((TIME, DELAY), {}),
    "lists with None": ((TIME.tolist(), np.where(LOST, None, DELAY).tolist()), {}),
    "a range": ((range(0, 12_000, 10), DELAY), {}),
    "small types": ((TIME.astype("u2"), DELAY.astype("f2")), {}),
    "big-endian": ((TIME.astype(">i4"), DELAY.astype(">f4")), {}),
    "long doubles": ((TIME.astype(np.longdouble), DELAY), {}),
    "strided": ((np.repeat(TIME, 3)[::3], DELAY[::-1].copy()[::-1]), {}),
    "out of order": ((TIME[::-1], DELAY[::-1]), {}),
    "masked": ((TIME, np.ma.array(np.nan_to_num(DELAY).astype("i1"), mask=LOST)), {}),
    "two columns": (np.array([TIME, DELAY]).T, {}),
    "a list of rows": (list(zip(TIME, DELAY, strict=True)), {}),
    "delays alone": (DELAY, {"interval": 10}),
    "other units": ((TIME / 1e3, DELAY * 1e3), {"time_unit": "s", "delay_unit": "us"}),
    "dates": ((pd.Series(STAMPS), pd.to_timedelta(DELAY, unit="ms")), {}),
    "nullable series": ((FRAME.time_ms, FRAME.delay_ms.astype("Int64")), {}),
    "a frame": (FRAME.assign(host="a,b", fine=True), {}),
    "a frame with an index": (FRAME.set_index("time_ms"), {}),
    "a series on dates": (pd.Series(DELAY, index=STAMPS), {}),
    "a frame on dates": (FRAME[["delay_ms"]].set_index(STAMPS), {}),
    "a frame on dates, with times": (FRAME.set_index(STAMPS), {}),
    "a frame of one column": (FRAME[["delay_ms"]], {"interval": 10}),
    "named columns": (
        FRAME.set_axis(["a_ms", "b_ms"], axis=1),
        {"time_column": "a_ms", "delay_column": "b_ms", "measure": "one-way"},
    ),
    "an arrow table": (pa.Table.from_pandas(FRAME), {}),
    "a dict of columns": ({"time_ms": TIME, "delay_ms": DELAY}, {}),
}


@pytest.fixture(scope="module")
def from_a_file(tmp_path_factory):
    path = write_trace(tmp_path_factory.mktemp("file") / "trace", TIME, DELAY)
    return command("replay", path, policy="fixed")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_one_trace_replays_as_its_file_does(shape, from_a_file):
    trace, options = SHAPES[shape]
    assert slackline.replay(trace, "fixed", **options) == from_a_file


def test_inspect_counts_as_numpy_does():
    [row] = slackline.inspect((TIME, DELAY))
    assert (row["lost"], row["max_ms"]) == (LOST.sum(), np.nanmax(DELAY))
    assert row["p95_ms"] == np.nanquantile(DELAY, 0.95, method="inverted_cdf")


def test_several_traces_have_names_and_kinds(captures):
    named = slackline.replay({"wifi-a": link(1), "cell-b": FRAME}, "none")
    assert [(row["trace"], row["kind"]) for row in named] == [
        ("wifi-a", "wifi"),
        ("cell-b", "cell"),
    ]
    mixed = slackline.replay([str(captures / "wifi-0.csv"), link(1), FRAME], "none")
    assert [row["trace"] for row in mixed] == ["wifi-0.csv", "trace-2", "trace-3"]
    assert len(slackline.replay(captures.glob("cell-*"), "none")) == 6


REFUSED = slackline.InputError


@pytest.mark.parametrize(
    ("trace", "options", "error", "text"),
    [
        ("nowhere.csv", {}, FileNotFoundError, "nowhere.csv"),
        (7, {}, TypeError, "not int"),
        (None, {}, TypeError, "not NoneType"),
        ([], {}, REFUSED, "no rows"),
        (DELAY, {}, REFUSED, "pass interval=10"),
        ([TIME, DELAY], {}, REFUSED, "a tuple of two arrays"),
        (np.zeros((3, 9)), {}, REFUSED, r"shape is \(3, 9\)"),
        ((TIME, DELAY[1:]), {}, REFUSED, "1200 times and 1199 delays"),
        ((DELAY, TIME), {}, REFUSED, f"index {LOST.argmax()}: the time is missing"),
        (([0, 10, 20], [5, 5, -7]), {}, REFUSED, "index 2: .* negative"),
        (([0, 10], [5, np.inf]), {}, REFUSED, "index 1"),
        ((TIME, DELAY.astype(complex)), {}, REFUSED, "holds complex"),
        ((TIME, DELAY * np.nan), {}, REFUSED, "were lost"),
        ((TIME[:99], DELAY[:99]), {}, REFUSED, "too short"),
        ((TIME / 1e3, DELAY), {}, REFUSED, 'time_unit="s"'),
        ((TIME, DELAY + 20_000), {"floor": 20_000}, REFUSED, "no command was scored"),
        (FRAME[["delay_ms"]], {}, REFUSED, "one column"),
        (FRAME.set_axis(["time_ms", "lag_ms"], axis=1), {}, REFUSED, 'pass measure="one-way" or'),
        (FRAME, {"policy": "fixed:windw=3"}, REFUSED, "windw"),
        (FRAME, {"policy": []}, REFUSED, "empty"),
        (FRAME, {"prize": 3}, TypeError, "prize.*price"),
        (FRAME, {"quantum": "soon"}, REFUSED, "quantum=soon"),
        (FRAME, {"slew": 3}, REFUSED, "slew is 3"),
        (FRAME, {"threads": 0}, REFUSED, "threads"),
        (FRAME, {"as_recorded": True}, REFUSED, "as_recorded takes recordings"),
    ],
)
def test_a_mistake_is_named(trace, options, error, text):
    with pytest.raises(error, match=text):
        slackline.replay(trace, **options)


def test_a_damaged_parquet_file_is_named(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(FRAME.to_parquet()[:-30])
    with pytest.raises(REFUSED, match="cut.parquet: the Parquet file cannot be read"):
        slackline.inspect(tmp_path)


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(slackline.InputWarning, match="too coarse") as caught:
        slackline.replay(DELAY, "none", interval=100)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("factor", "unit"), [(1e-3, "s"), (1e3, "us")])
def test_delays_in_another_unit_are_doubted(factor, unit):
    with pytest.warns(slackline.InputWarning, match=f'delay_unit="{unit}"'):
        slackline.inspect((TIME, DELAY * factor))


def test_a_picture_is_not_saved_under_another_formats_name(tmp_path):
    with pytest.raises(REFUSED, match="SVG"):
        slackline.plot(FRAME).save(tmp_path / "link.png")


def test_a_report_takes_no_data_frame():
    with pytest.raises(TypeError, match="path of the export"):
        slackline.report(FRAME)


def test_results_show_and_convert():
    result = slackline.replay({f"<b>-{at}": FRAME for at in range(70)}, "none")
    lines = repr(result).splitlines()
    assert lines[0].split()[:3] == ["trace", "policy", "starved_share"]
    assert len(lines) == 62 and "(10 more)" in lines
    assert f"{result[0]['cost_ms']:.1f}" in lines[1]
    assert "&lt;b&gt;-0" in result._repr_html_() and "<b>" not in result._repr_html_()
    pd.testing.assert_frame_equal(result.to_pandas(), pd.DataFrame(result))
    assert pickle.loads(pickle.dumps(result)).summary == result.summary


def test_a_server_log_in_memory_gives_a_link_for_each_player() -> None:
    numbers = np.delete(np.arange(100), 7)
    first = 76_561_198_000_000_001
    for players in ([first, first + 1], ["007", "7"]):
        log = {
            "player": [player for player in players for _ in numbers],
            "sequence": np.tile(numbers, 2).astype(np.uint8),
            "send_ms": np.tile(numbers * 10, 2),
            "arrival_ms": np.tile(numbers * 10 + 9_000, 2).astype("timedelta64[ms]"),
        }
        found = slackline.inspect(log, floor=5)
        assert [(row["link"], row["lost"], row["min_ms"]) for row in found] == [
            (str(player), 1, 5.0) for player in players
        ]
        (picked,) = slackline.inspect(log, floor=5, only=players[1:])
        assert picked["link"] == str(players[1])


def test_a_frame_of_slack_is_measured_and_swept() -> None:
    tick = np.arange(0, 2_000, 2)
    slack = np.where(tick % 200 == 0, -5, 40)
    log = pd.DataFrame(
        {"player": "ann", "tick": tick, "arrival_ms": tick * 20 - slack, "slack_ms": slack}
    )
    [row] = slackline.inspect(log)
    assert (row["measured_buffering_ms"], row["measured_starved_share"]) == (39.6, 0.01)
    with pytest.warns(Warning, match="the game's own steering"):
        found = slackline.sweep(log, "fixed:margin=4", refine=False, hindsight=False)
    assert found.measured is not None
    assert found.measured["measured_buffering_ms"] == pytest.approx(39.6)
    with pytest.raises(slackline.InputError, match="ms apart"):
        slackline.inspect(log, quantum=16)
