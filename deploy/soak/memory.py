"""Watches the processes that live through the whole soak."""

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from processes import Process

MOST_GROWTH = 1.05
# One large batch can move a small process's heap by more than that share.
NOISE_MIB = 1.0
MOST_NEW_FILES = 8


class Sample(NamedTuple):
    minute: float
    mib: float
    """Resident or swapped, less the program's code, which the kernel pages in and out at will."""
    files: int


class Watch:
    def __init__(self, processes: list[Process], table: Path) -> None:
        self.samples: dict[Process, list[Sample]] = {process: [] for process in processes}
        self.table = table

    def story(self) -> Iterator[float]:
        began = time.monotonic()
        self.table.write_text("process,minute,mib,files\n")
        while True:
            for process, samples in self.samples.items():
                if not process.has_ended():
                    samples.append(measure(process.child.pid, (time.monotonic() - began) / 60))
                    with self.table.open("a") as table:
                        table.write("{},{:.2f},{:.2f},{}\n".format(process.name, *samples[-1]))
            yield 2

    def check(self) -> Iterator[str]:
        """Early is the second quarter of the run, and late the last. The first is for warming up."""
        print(f"\n{'':16}early MiB  late MiB  late/early  MiB an hour  open files")
        for process, samples in self.samples.items():
            quarter = len(samples) // 4
            warm = samples[quarter:]
            early, late = (
                statistics.median(sample.mib for sample in part)
                for part in [warm[:quarter], warm[-quarter:]]
            )
            before, after = (
                statistics.median_low(sample.files for sample in part)
                for part in [warm[:quarter], warm[-quarter:]]
            )
            fit = statistics.linear_regression([s.minute for s in warm], [s.mib for s in warm])
            print(
                f"{process.name:16}{early:9.1f}{late:10.1f}{late / early:12.3f}"
                f"{60 * fit.slope:+13.1f}  {before} to {after}"
            )
            if late > max(early * MOST_GROWTH, early + NOISE_MIB):
                yield f"the memory of {process.name} grew {late / early:.2f} times"
            if after - before > MOST_NEW_FILES:
                yield f"{process.name} went from {before} open files to {after}"


def measure(pid: int, minute: float) -> Sample:
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    kib = sum(int(words[1]) for words in lines if words[0] in ("RssAnon:", "VmSwap:"))
    return Sample(minute, kib / 1024, len(os.listdir(f"/proc/{pid}/fd")))
