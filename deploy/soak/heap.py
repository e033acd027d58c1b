"""Tells a leak from a heap that is settling: plays the same round again and again, and after each
reads the bytes that are allocated and not freed, with nobody playing.

Resident memory also counts what the allocator keeps for later, and that grows for hours.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from memory import measure
from processes import BUSY, HERE, Fleet, Process, wait_for

BOTS = 30
MOST_MIB_AN_HOUR = 2.0


def play_round(fleet: Fleet, number: int) -> None:
    """New players, a changed experiment, and database connections that break."""
    flags = f"--count {BOTS} --fps 30 --prefix round{number} --seconds 3"
    crowds = [fleet.run("bots", f"bots --server {s.url} {flags}") for s in fleet.servers]
    fleet.operate("ramp", "pacing", ["0.9", "0.5"][number % 2]).check_returncode()
    fleet.sql(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = 'slackline' AND pid <> pg_backend_pid()"""
    )
    wait_for(lambda: all(crowd.has_ended() for crowd in crowds))
    time.sleep(2)
    wait_for(lambda: not fleet.waiting_files())


def live_mib(fleet: Fleet, processes: list[Process]) -> list[float]:
    """The least of a few seconds' samples, which leaves out what a request holds for a moment."""
    files = [fleet.folder / f"heap-{process.child.pid}" for process in processes]
    for file in files:
        file.write_text("")
    time.sleep(3)
    return [min(map(int, file.read_text().split())) / 2**20 for file in files]


def check(fleet: Fleet, minutes: float) -> bool:
    fleet.prepare()
    fleet.operate("apply", str(HERE / "soak.toml")).check_returncode()
    # glibc counts what its per-thread caches hold as allocated.
    fleet.witness |= {
        "SOAK_HEAP": str(fleet.folder),
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
    }
    ingest = fleet.ingest("ingest")
    fleet.serve("direct", "a", f"{BUSY} --database-url {fleet.database}")
    fleet.serve("relayed", "b", f"{BUSY} --ingest-url {ingest.url}")
    wait_for(fleet.is_ready)
    processes, began = [*fleet.servers, ingest], time.monotonic()
    hours: list[float] = []
    rounds: list[list[float]] = []
    print("minute  live MiB, resident MiB and open files of", ", ".join(p.name for p in processes))
    while time.monotonic() < began + 60 * minutes:
        play_round(fleet, len(rounds))
        rounds.append(live_mib(fleet, processes))
        hours.append((time.monotonic() - began) / 3600)
        samples = [measure(process.child.pid, 0) for process in processes]
        pairs = zip(rounds[-1], samples, strict=True)
        cells = (f"{live:10.3f}{sample.mib:6.1f}{sample.files:4}" for live, sample in pairs)
        print(f"{60 * hours[-1]:6.1f}", *cells, flush=True)

    # A leak adds to every round. A database connection more or less is a step of up to 120 kB in a
    # few of them, which the median leaves out.
    slopes = [
        statistics.median(
            (rounds[n][index] - rounds[n - 1][index]) / (hours[n] - hours[n - 1])
            for n in range(1, len(rounds))
        )
        for index in range(len(processes))
    ]
    print(f"{len(rounds) * BOTS} connections to each server")
    for process, slope in zip(processes, slopes, strict=True):
        print(f"{process.name}: live heap {slope:+.2f} MiB an hour")
    return max(slopes) < MOST_MIB_AN_HOUR


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a build of slackline, for Linux with glibc")
    parser.add_argument("--minutes", type=float, default=5, help="1 or more; 5 by default")
    parser.add_argument("--sabotage", action="store_true", help="leak, to see the check fail")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fleet = Fleet(args.binary.absolute(), Path(folder), args.sabotage)
        try:
            passed = check(fleet, max(1, args.minutes))
        finally:
            fleet.close()
    print("No leak." if passed else "FAILED: the live heap grows.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
