#!/usr/bin/env python3
"""Plays DDNet clients, stock and steered side by side, behind replayed traces, and scores them.

Everything runs in a network namespace that has only loopback, since DDNet's client asks outside
hosts for news and server lists. README.md has the method.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import scores
from stage import DASHBOARD_PORT, Stage

HERE = Path(__file__).resolve().parent
SIMULATED_LINKS = ["cellular", "satellite", "wifi", "wired"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("traces", nargs="*", default=SIMULATED_LINKS, help="default: four simulated links")
    add("--seconds", type=int, default=120, help="how long each is scored (default: 120)")
    add("--warm-up", type=int, default=10, help="seconds to join and settle (default: 10)")
    add("--at-once", type=int, default=4, help="traces that play at a time (default: 4)")
    add("--experiment", type=Path, default=HERE / "experiment.toml", help="one with two arms")
    add("--scripted", action="store_true", help="scripted clients, which need no display")
    add("--format", choices=["table", "json"], default="table")
    add("--out", type=Path, help="a new folder that keeps the logs and the database")
    add("--exit", action="store_true", help="end with the scores, and not at Ctrl-C")
    add("--binaries", type=Path, help="a folder with both programs (default: build them)")
    add("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.warm_up) < 2 or not 1 <= arguments.at_once <= 32:
        parser.error("--seconds and --warm-up are at least 2, and --at-once is from 1 to 32")
    if arguments.out and arguments.out.exists() and not arguments.inside:
        parser.error(f"{arguments.out} exists; name a new folder")
    return arguments


def check_programs(scripted: bool) -> None:
    needed = {"DDNet-Server": "ddnet-server", "ip": "iproute2", "socat": "socat"}
    if not scripted:
        needed |= {"DDNet": "ddnet", "Xvfb": "xvfb", "xdotool": "xdotool"}
    missing = [package for program, package in needed.items() if not shutil.which(program)]
    if missing:
        sys.exit(f"programs are missing; on Debian: apt-get install {' '.join(missing)}")


def build() -> Path:
    packages = ["-p", "slackline", "-p", "slackline-ddnet"]
    subprocess.run(["cargo", "build", "--release", *packages], cwd=HERE, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[1] / "target"), "release")


def outside(arguments: argparse.Namespace) -> int:
    """Runs this script again in the namespace, and brings the dashboard's port out of it."""
    check_programs(arguments.scripted)
    binaries = arguments.binaries or build()
    with tempfile.TemporaryDirectory(prefix="slackline-ddnet-") as temporary:
        folder = Path(arguments.out or temporary).resolve()
        folder.mkdir(exist_ok=True, parents=True)
        as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        again = [sys.executable, *sys.argv, "--binaries", binaries.resolve(), "--inside", folder]
        listen = f"TCP-LISTEN:{DASHBOARD_PORT},bind=127.0.0.1,fork,reuseaddr"
        bridge = subprocess.Popen(["socat", listen, f"UNIX:{folder}/dashboard.socket"])
        inner = subprocess.Popen(["unshare", "--net", *as_user, *again], start_new_session=True)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: inner.send_signal(signal.SIGTERM))
        status = inner.wait()
        bridge.terminate()
        return status


def inside(arguments: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    experiment = tomllib.loads(arguments.experiment.read_text())["experiment"][0]
    arms = {arm["name"]: arm["policy"] for arm in experiment["arm"]}
    address = f"http://127.0.0.1:{DASHBOARD_PORT}"
    with Stage(arguments.binaries, arguments.inside, arguments.experiment.resolve()) as stage:
        stage.start(with_display=not arguments.scripted)
        print(f"Dashboard: {address}/experiment?experiment={experiment['name']}", file=sys.stderr)
        numbered, played = enumerate(arguments.traces), []
        while batch := list(itertools.islice(numbered, arguments.at_once)):
            print("Playing", *(Path(trace).name for _, trace in batch), file=sys.stderr)
            # A replay leaves its last second unscored.
            played += stage.play(batch, list(arms), arguments.warm_up + arguments.seconds + 1)
        stage.stop_proxy()

        results = scores.score(stage, played, arms, arguments.warm_up, arguments.seconds)
        if arguments.format == "json":
            results["report"] = stage.ask("report", experiment["name"])
            print(json.dumps(results, indent=2))
        else:
            print(scores.table(results))
        if not arguments.exit:
            print("The dashboard stays up until Ctrl-C.", file=sys.stderr, flush=True)
            sys.stdout.flush()
            while True:
                time.sleep(60)


def main() -> int:
    arguments = parse_arguments()
    # Debian puts games in a folder that root's PATH lacks, and `ip` in one that others' lacks.
    os.environ["PATH"] += ":/usr/games:/usr/sbin"
    if not arguments.inside:
        return outside(arguments)
    with contextlib.suppress(KeyboardInterrupt):
        inside(arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
