"""Runs a small fleet through an upgrade, kills, a restore and a wrong clock, then checks its memory and every row."""

import argparse
import heapq
import json
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import evidence
from chaos import Chaos
from clock import find_libfaketime, find_postgres
from memory import Watch
from operations import Story
from processes import Fleet, get, wait_for


def play(stories: list[Story], is_over: Callable[[], bool]) -> None:
    due = [(time.monotonic(), number) for number in range(len(stories))]
    while not is_over():
        when, number = heapq.heappop(due)
        time.sleep(max(0, when - time.monotonic()))
        if (rest := next(stories[number], None)) is not None:
            heapq.heappush(due, (time.monotonic() + rest, number))


def settle(fleet: Fleet) -> Iterator[str]:
    """Brings back whatever is down, and then stops the servers in good order."""
    for process in fleet.all:
        if process.expected is not None:
            wait_for(process.has_ended)
        yield from filter(None, [process.complaint()])
        if process.has_ended():
            process.start()
    if not wait_for(lambda: fleet.postgres_is_up() and fleet.is_ready()):
        yield "the fleet did not come back"

    # A share that no story sets, so only a server that still follows can have it.
    fleet.operate("ramp", "pacing", "0.25").check_returncode()

    def follows(url: str) -> bool:
        shown = json.loads(get(f"{url}/experiments") or "{}").get("experiments", [])
        return any(experiment["coverage"] == 0.25 for experiment in shown)

    wait_for(lambda: all(follows(server.url) for server in fleet.servers), 30)
    yield from (f"{s.name} missed the last ramp" for s in fleet.servers if not follows(s.url))

    wait_for(lambda: not fleet.waiting_files(), 60)
    for server in fleet.servers:
        server.stop(signal.SIGTERM)
    wait_for(lambda: all(server.has_ended() for server in fleet.servers))
    yield from filter(None, (server.complaint() for server in fleet.servers))
    if waiting := fleet.waiting_files():
        yield f"{len(waiting)} files were never delivered, such as {waiting[0]}"
    fleet.count_redeliveries()


def double_a_row(fleet: Fleet) -> None:
    """Behind the back of the key and of the roll-ups."""
    fleet.sql(
        """ALTER TABLE windows DROP CONSTRAINT windows_pkey, DISABLE TRIGGER added;
        INSERT INTO windows SELECT * FROM windows LIMIT 1"""
    )


def soak(fleet: Fleet, binary: str, seed: int, minutes: float, sabotage: bool) -> list[str]:
    """Upgrades the fleet first, unless it starts on `binary`."""
    end = time.monotonic() + 60 * minutes
    chaos = Chaos(fleet, seed, lose_a_file=sabotage)
    try:
        fleet.start()
        if fleet.binary != binary:
            play([*chaos.crowd_stories, chaos.upgrade(binary)], lambda: chaos.done["upgrades"] > 0)
        watch = Watch(fleet.steady, fleet.folder / "memory.csv")
        play(
            [*chaos.stories(), watch.story()],
            lambda: time.monotonic() > end and chaos.has_done_all(),
        )
        chaos.send_everyone_home()
        failures = [*chaos.failures, *settle(fleet)]
        if sabotage:
            double_a_row(fleet)
        for kind, count in sorted(chaos.done.items()):
            print(f"{count:6} {kind}")
        print(f"{fleet.redelivered:6} batches came to Postgres a second time")
        failures += watch.check()
        failures += evidence.check_rows(fleet, chaos.operations.excuses)
        failures += evidence.check_killed(fleet, chaos.operations.killed)
        for check in [evidence.check_sessions, evidence.check_totals]:
            failures += check(fleet)
        return failures
    finally:
        chaos.send_everyone_home()
        fleet.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of slackline")
    parser.add_argument("--old", type=Path, help="an earlier build, to start on and upgrade from")
    parser.add_argument("--minutes", type=float, default=20, help="at least; 20 by default")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1 << 32))
    parser.add_argument("--keep", action="store_true", help="keep the files of a run that passes")
    parser.add_argument(
        "--sabotage",
        action="store_true",
        help="leak memory, delete a spool file and double a row, to see the checks fail",
    )
    args = parser.parse_args()
    if not (find_libfaketime() and find_postgres()):
        parser.error(
            "this needs libfaketime and Postgres; on Debian: apt-get install libfaketime postgresql"
        )
    builds = [str(path.absolute()) for path in [args.binary, args.old] if path]
    for program in [*builds, "cc", "psql", "pg_isready", "pgrep"]:
        if not shutil.which(program):
            parser.error(f"cannot run {program}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="slackline-soak-"))
    print(f"Seed {args.seed}, {args.minutes:g} minutes, in {folder}", flush=True)
    # A copy, so that a new build cannot change the fleet part-way.
    binary = Path(shutil.copy(args.binary, folder / "slackline"))
    fleet = Fleet(args.old.absolute() if args.old else binary, folder, args.sabotage)
    failures = soak(fleet, str(binary), args.seed, args.minutes, args.sabotage)
    print("", *(f"FAILED: {failure}" for failure in failures), sep="\n")
    print(f"Seed {args.seed} {'failed' if failures else 'passed'}.")
    if not failures and not args.keep:
        shutil.rmtree(folder)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
