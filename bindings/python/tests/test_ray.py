"""On a cluster of two nodes, results equal those on one machine, also when a node is killed."""

import fcntl
import os
import shutil
import socket
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import slackline
from conftest import TOLD, command, link, run, write_trace
from slackline._workers import Cluster
from test_manual import run_examples

GRID = {"policy": ["fixed:window=48..768x2,margin=0,6", "acf"], "hindsight": False}
PATIENCE_S = 120
SIOCGIFFLAGS = 0x8913


def is_up(interface):
    with socket.socket() as any_socket:
        flags = fcntl.ioctl(any_socket, SIOCGIFFLAGS, struct.pack("16s24x", interface.encode()))
    return struct.unpack_from("H", flags, 16)[0] & 1


@pytest.fixture(scope="module")
def cluster():
    if [name for _, name in socket.if_nameindex() if is_up(name)] != ["lo"]:
        assert "SLACKLINE_OFFLINE" not in os.environ, "tests/offline left a network up"
        pytest.skip("Ray probes outside addresses, so these tests run only under tests/offline")
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    import ray
    import ray.cluster_utils

    # Even small results stay on the node that made them, as large ones do, and so die with it.
    config = {"max_direct_call_object_size": 0}
    config |= {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
    size = {"num_cpus": 1, "object_store_memory": 100 << 20}
    nodes = ray.cluster_utils.Cluster()
    # Ray writes a token into the home folder, and logs into the temporary one.
    home, patch = tempfile.mkdtemp(), pytest.MonkeyPatch()
    patch.setenv("HOME", home)
    patch.setenv("RAY_TMPDIR", home)
    try:
        nodes.add_node(**size, include_dashboard=False, _system_config=config)
        ray.init(address=nodes.address, log_to_driver=False)

        def second():
            """The worker node, which is replaced if it was killed."""
            if not nodes.worker_nodes:
                nodes.add_node(**size)
            [node] = nodes.worker_nodes
            return node

        nodes.second = second
        yield nodes
    finally:
        ray.shutdown()
        nodes.shutdown()
        patch.undo()
        shutil.rmtree(home, ignore_errors=True)


def witnessed(task, diary, worker, kill):
    """`task`, with a diary of where each attempt starts and ends.

    The head waits until the worker has had its turn. To be killed, the worker ends one task, whose
    result it then holds alone, and stays inside its second.
    """

    def attempt(*arguments):
        import ray

        context = ray.get_runtime_context()
        node = "worker" if context.get_node_id() == worker else "head"

        def note(event):
            (diary / f"{event} {node} {context.get_task_id()}").touch()

        def wait_for(pattern):
            deadline = time.monotonic() + PATIENCE_S
            while not any(diary.glob(pattern)):
                assert time.monotonic() < deadline, pattern
                time.sleep(0.02)

        note("started")
        if node == "head":
            wait_for("killed" if kill else "ended worker *")
        result = task(*arguments)
        if kill and node == "worker" and any(diary.glob("ended worker *")):
            note("holding")
            wait_for("never")
        note("ended")
        return result

    return attempt


@contextmanager
def two_nodes(cluster, name, diary, kill):
    """Checks that tasks called `name` ran on both nodes, and that a killed node's ran again."""
    worker, start = cluster.second(), Cluster._start

    def tasks(event):
        return {path.name.split()[-1] for path in diary.glob(f"{event} *")}

    def start_witnessed(self, label, task, arguments):
        is_watched = task.__name__ == name
        task = witnessed(task, diary, worker.node_id, kill) if is_watched else task
        start(self, label, task, arguments)

    def kill_when_holding():
        deadline = time.monotonic() + PATIENCE_S
        while not tasks("holding worker") and time.monotonic() < deadline:
            time.sleep(0.02)
        cluster.remove_node(worker, allow_graceful=False)
        (diary / "killed").touch()

    def refuse(*_, **__):
        raise AssertionError("the driver opened a file")

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as threads:
        patch.setattr(Cluster, "_start", start_witnessed)
        patch.setattr("slackline._sources.Source.load", refuse)
        patch.setattr("pyarrow.parquet.ParquetFile", refuse)
        killer = threads.submit(kill_when_holding if kill else lambda: None)
        yield
        killer.result()
    assert tasks("ended worker") and tasks("ended head")
    in_flight = tasks("started worker") - tasks("ended worker")
    assert bool(in_flight) == kill
    assert in_flight <= tasks("ended head")
    if kill and name == "add_up":
        assert tasks("ended worker") <= tasks("ended head"), "its finished sums died with it"
    TOLD.append(
        f"{name}: {len(tasks('ended head'))} tasks ended on the head and "
        f"{len(tasks('ended worker'))} on the worker; {len(in_flight)} died in flight, and "
        f"{len(tasks('ended worker') & tasks('ended head'))} lost results were made again"
    )


def assert_same(spread, whole):
    assert spread.to_dict() == whole.to_dict()
    assert spread.runs == whole.runs
    assert spread.html() == whole.html()


def test_recordings_arrays_models_and_relative_paths(cluster, recordings, tmp_path, monkeypatch):
    cluster.second()
    monkeypatch.chdir(tmp_path)
    for seed, folder in enumerate(("one", "two")):
        write_trace(Path(folder, "wifi-0.csv"), *link(seed))
    run("train", "one", "--steps=1", "--out=own.model")
    traces = ["one", "two", recordings, link(5)]
    options = {"policy": "forecast:model=own.model,price=300,900", "frames": [9, 20]}
    with pytest.warns(slackline.InputWarning, match="too short") as caught:
        spread, whole = (slackline.sweep(traces, ray=ray, **options) for ray in (True, False))
    assert len(caught) == 2
    assert spread.hindsight and "two/wifi-0.csv" in {run["trace"] for run in spread.runs}
    assert_same(spread, whole)


def test_long_traces_are_dealt_over_several_jobs(cluster):
    traces = {"a-1": tuple(column[::6] for column in link(1, 1800)), "a-2": link(2, 20)}
    options = {"policy": "constant:margin=1..42+1", "hindsight": False, "fps": 4, "quantum": 250}
    options["refine"] = False
    seen = []
    spread = slackline.sweep(traces, ray=True, progress=lambda *it: seen.append(it), **options)
    assert len(seen) == 3 and seen[-1] == (84, 84)
    assert spread.runs == slackline.sweep(traces, **options).runs


def test_the_manuals_example(cluster, captures, fleet, tmp_path, monkeypatch):
    names = run_examples("On Ray", captures, fleet, tmp_path, monkeypatch)
    assert names["best"].winner and names["found"].verdicts


def test_a_lone_trace_is_cut_in_two(cluster):
    spread, whole = (slackline.sweep(link(1, 20), ray=ray, **GRID) for ray in (True, False))
    assert spread.to_dict()["split"] == "time"
    assert_same(spread, whole)


def test_a_workers_refusal_is_an_input_error(cluster, captures, tmp_path):
    folder = shutil.copytree(captures, tmp_path / "captures")
    (folder / "wifi-bad.csv").write_text("time_ms,delay_ms\n0,5\n10,-7\n")
    with pytest.raises(slackline.InputError, match="wifi-bad.csv: line 3") as caught:
        slackline.sweep(folder, ray=True, **GRID)
    assert caught.type is slackline.InputError


@pytest.mark.parametrize("kill", [False, True], ids=["whole", "killed"])
def test_a_sweep_on_two_nodes(cluster, captures, tmp_path, kill):
    with two_nodes(cluster, "_run_job", tmp_path, kill):
        spread = slackline.sweep(captures, ray=True, **GRID)
    assert_same(spread, slackline.sweep(captures, **GRID))
    flags = {"policy": GRID["policy"], "no_hindsight": True, "out": tmp_path / "out"}
    assert spread.to_dict() == command("sweep", captures, **flags)


@pytest.mark.parametrize("kill", [False, True], ids=["whole", "killed"])
def test_a_report_on_two_nodes(cluster, fleet, tmp_path, kill):
    with two_nodes(cluster, "add_up", tmp_path, kill):
        spread = slackline.report(fleet.exports, "windows", ray=True).to_dict()
    assert spread == slackline.report(fleet.exports, "windows").to_dict()
    assert spread == command("report", "windows", database_url=fleet.url)


def test_a_cluster_with_no_cores_yet_sees_enough_tasks_to_grow(monkeypatch):
    ray = MagicMock(**{"cluster_resources.return_value": {}, "wait.side_effect": TimeoutError})
    start = ray.remote.return_value.return_value.options.return_value.remote
    start.side_effect = lambda *_: (object(), object())
    monkeypatch.setattr("slackline._workers.need", lambda *_: ray)
    with pytest.raises(TimeoutError):
        next(Cluster().each(abs, zip(range(10_000))))
    assert 200 < start.call_count < 1_000
