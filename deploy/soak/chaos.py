"""What happens to the fleet. Each story is a generator that yields the seconds until its next step.

Each has its own random numbers, so a seed fixes what it does, though not the system's timing.
"""

import json
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable

from operations import Operations, Story
from processes import Fleet, Process, wait_for

CROWDS = 6
CHANGES = [
    ("ramp soak 0.3", "ramp soak 1"),
    ("ramp pacing 0.9", "ramp pacing 0.5"),
    ("pause soak", "resume soak"),
    ("pause soak --arm acf", "resume soak --arm acf"),
    ("promote soak forecast --cohort console --force", "demote soak --cohort console"),
    ("kill", "kill --off"),
]


class Chaos:
    def __init__(self, fleet: Fleet, seed: int, lose_a_file: bool) -> None:
        self.fleet, self.seed, self.lose_a_file = fleet, seed, lose_a_file
        self.done: Counter[str] = Counter()
        self.failures: list[str] = []
        self.crowds: list[subprocess.Popen[bytes]] = []
        self.began = time.monotonic()
        self.operations = Operations(fleet, self.failures)
        self.database_is_busy = False
        self.crowd_stories = [self.crowd(n, self.dice(f"crowd {n}")) for n in range(CROWDS)]

    def dice(self, name: str) -> random.Random:
        return random.Random(f"{self.seed} {name}")

    def has_done_all(self) -> bool:
        kinds = ["restores", "leaps of the clock", "SIGKILL to Postgres"]
        return all(self.done[kind] for kind in kinds) and not self.database_is_busy

    def upgrade(self, binary: str) -> Story:
        yield from self.operations.upgrade(binary)
        self.note("upgrades")

    def stories(self) -> list[Story]:
        dice = self.dice
        return [
            *self.crowd_stories,
            *(self.restarts(server, dice(server.name)) for server in self.fleet.mortal_servers),
            self.restarts(self.fleet.mortal_ingest, dice("ingest")),
            self.database(dice("postgres")),
            self.flags(dice("flags")),
        ]

    def note(self, kind: str, detail: str = "") -> None:
        self.done[kind] += 1
        with (self.fleet.folder / "events.log").open("a") as log:
            log.write(f"{time.monotonic() - self.began:7.1f} s  {kind} {detail}\n")

    def crowd(self, number: int, dice: random.Random) -> Story:
        """Bots come and go. Most are new players; some return, to whichever server."""
        for visit in range(1 << 62):
            # Four of the crowds keep to the steady servers, whose memory is judged.
            servers = self.fleet.steady[:2] if number < 4 else self.fleet.mortal_servers
            prefix = f"regular{number}" if dice.random() < 0.3 else f"guest{number}.{visit}"
            seconds = dice.uniform(4, 20)
            line = (
                f"bots --server {dice.choice(servers).url} --count {dice.randint(2, 7)} --fps 30 "
                f"--prefix {prefix} --seed {dice.randrange(1 << 30)} --seconds {seconds:.1f}"
            )
            quiet = subprocess.DEVNULL
            command = [self.fleet.binary, *line.split()]
            bots = subprocess.Popen(command, env=self.fleet.env, stdout=quiet, stderr=quiet)
            self.crowds = [*(crowd for crowd in self.crowds if crowd.poll() is None), bots]
            if dice.random() < 0.1:
                yield seconds / 2
                bots.kill()
                self.note("crowds vanished", prefix)
            else:
                yield seconds + 0.5
                bots.terminate()

    def restarts(self, process: Process, dice: random.Random) -> Story:
        while True:
            yield dice.uniform(10, 80)
            how = dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            await_delivery(process, dice)
            process.stop(how)
            kind = "servers" if process in self.fleet.servers else "ingest"
            self.note(f"{how.name} to {kind}", process.name)
            asked = time.monotonic()
            while not process.has_ended():
                if time.monotonic() > asked + 30:
                    self.failures.append(f"{process.name} took over 30 s to drain")
                    process.stop(signal.SIGKILL)
                yield 0.2
            yield dice.uniform(0, 12)
            self.failures += filter(None, [process.complaint()])
            process.start()

    def database(self, dice: random.Random) -> Story:
        """One thing at a time: each kind soon, and then mostly kills."""
        kinds: dict[str, Callable[[], Story]] = {
            "SIGKILL to Postgres": lambda: self.outage(dice),
            "restores": self.operations.restore,
            "leaps of the clock": self.operations.move_clock,
        }
        first = dice.sample(list(kinds), len(kinds))
        while True:
            yield dice.uniform(10, 20) if first else dice.uniform(15, 100)
            kind = first.pop() if first else dice.choices(list(kinds), [6, 1, 1])[0]
            self.database_is_busy = True
            self.note(kind)
            yield from kinds[kind]()
            self.database_is_busy = False

    def outage(self, dice: random.Random) -> Story:
        await_delivery(self.fleet.steady[0], dice)
        self.fleet.kill_postgres()
        yield dice.uniform(3, 25)
        if self.lose_a_file and (waiting := self.fleet.waiting_files()):
            max(waiting, key=lambda path: path.stat().st_size).unlink()
            self.lose_a_file = False
        self.fleet.postgres.start()
        while not self.fleet.postgres_is_up():
            yield 1

    def flags(self, dice: random.Random) -> Story:
        while True:
            for change in (line for pair in dice.sample(CHANGES, len(CHANGES)) for line in pair):
                yield dice.uniform(2, 14)
                while self.database_is_busy:
                    yield 1
                answer = self.fleet.operate(*change.split(), "--format=json")
                if answer.returncode != 0:
                    self.failures.append(f"experiment {change}: {answer.stderr.strip()}")
                elif json.loads(answer.stdout)["changes"]:
                    self.note("flag changes", change)

    def send_everyone_home(self) -> None:
        for crowd in self.crowds:
            crowd.terminate()
            crowd.wait()


def await_delivery(process: Process, dice: random.Random) -> None:
    """Aims at the few milliseconds in which a batch is on its way, which chance would seldom hit."""
    spool = process.spool
    assert spool
    wait_for(lambda: any(spool.glob("*/*.spool")), patience=1, poll=0.001)
    time.sleep(dice.uniform(0, 0.015))
