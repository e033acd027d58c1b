"""Long calls leave the interpreter alive. A test that hangs here meets pytest's time limit."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
import slackline
from conftest import link

ENDLESS = {"policy": "psd:margin=0..90+0.01", "hindsight": False, "threads": 1, "fps": 1000}


def sweepers():
    """The clock ticks of processor time that each of the package's threads has used."""
    ticks = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            fields = (thread / "stat").read_text().split()
            ticks += [int(fields[13])] if fields[1] == "(slackline)" else []
    return ticks


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def test_other_threads_run_during_a_sweep_and_ctrl_c_ends_it():
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def press():
        wait_until(lambda: max(sweepers(), default=0) > 50)
        os.kill(os.getpid(), signal.SIGINT)

    wait_until(lambda: not sweepers())
    # It needs the GIL to send the signal, while the sweep is under way.
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        slackline.sweep([link(1, 300), link(2, 300)], **ENDLESS)
    wait_until(lambda: not sweepers())


def test_progress_ends_at_the_total(captures):
    seen = []
    slackline.replay(captures, ["none", "fixed"], progress=lambda *counts: seen.append(counts))
    assert seen[-1] == (24, 24)


def test_an_exception_from_progress_comes_out_as_it_is(captures):
    def refuse(done, total):
        raise ValueError("--policy is mine")

    with pytest.raises(ValueError, match="--policy is mine") as caught:
        slackline.replay(captures, "none", progress=refuse)
    assert caught.type is ValueError


def test_a_forked_child_can_replay_after_its_parent_has(captures):
    expected = slackline.replay(captures, "fixed")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(slackline.replay, (captures, "fixed")).get(60) == expected
