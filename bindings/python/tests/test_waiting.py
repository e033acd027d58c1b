"""Long calls leave the interpreter alive. These sweeps would take hours if they were not stopped."""

import multiprocessing
import os
import signal
import threading

import pytest
import slackline
from conftest import link

ENDLESS = {"policy": "psd:margin=0..90+0.01", "hindsight": False, "threads": 1}


def workers():
    return set(os.listdir("/proc/self/task"))


def test_other_threads_run_during_a_sweep_and_ctrl_c_ends_it():
    under_way = threading.Event()
    # This thread needs the GIL to send the signal, while the sweep is under way.
    presser = threading.Thread(
        target=lambda: under_way.wait(60) and os.kill(os.getpid(), signal.SIGINT)
    )
    before, seen = workers(), []

    def progress(done, total):
        seen.append((done, total))
        under_way.set()

    presser.start()
    with pytest.raises(KeyboardInterrupt):
        slackline.sweep({f"a-{at}": link(1, 300) for at in range(40)}, progress=progress, **ENDLESS)
    presser.join()
    assert 0 < seen[-1][0] < seen[-1][1] == 40 * 9002
    for _ in range(600):
        if workers() <= before:
            return
        threading.Event().wait(0.1)
    pytest.fail("the abandoned sweep is still running")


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
