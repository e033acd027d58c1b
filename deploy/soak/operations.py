"""What operators do to a fleet while people play: an upgrade, a restore, and a wrong clock.

Each is done with the kill switch on, which must stay on throughout.
"""

import json
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from functools import partial

from evidence import Excuses, Killed, stored_rows
from processes import PATIENCE_S, Fleet, Process, get

Story = Iterator[float]
HOUR_S, YEAR_S = 3600, 365 * 86400
# Long enough for a server that had lost the kill switch to enrol someone.
WATCH_S = 15


class Operations:
    def __init__(self, fleet: Fleet, failures: list[str]) -> None:
        self.fleet, self.failures = fleet, failures
        self.excuses: Excuses = {}
        self.killed: list[Killed] = []

    def until(self, what: str, holds: Callable[[], bool], patience: float = PATIENCE_S) -> Story:
        end = time.monotonic() + patience
        while not holds():
            if time.monotonic() > end:
                self.failures.append(f"waited {patience} s in vain until {what}")
                return
            yield 0.3

    def kill(self) -> Generator[float, None, float]:
        """Returns the time from which no row may be in an experiment."""
        self.fleet.operate("kill").check_returncode()
        unaware = set(self.fleet.servers)

        def all_know() -> bool:
            for server in list(unaware):
                if json.loads(get(f"{server.url}/experiments") or "{}").get("killed"):
                    unaware.remove(server)
            return not unaware

        yield from self.until("every server had the kill switch", all_know)
        yield 2
        return time.time()

    def revive(self, during: str, since: float) -> Story:
        yield WATCH_S
        self.killed.append(Killed(during, since, time.time()))
        self.fleet.operate("kill", "--off").check_returncode()

    def upgrade(self, binary: str) -> Story:
        """One process at a time, in the changelog's order. The first migrates the database."""
        yield 8
        since = yield from self.kill()
        services = [p for p in self.fleet.all if p.url and p not in self.fleet.servers]
        for process in [*services, *self.fleet.servers]:
            yield from self.replace(process, binary)
        self.fleet.binary = self.fleet.postgres.command[0] = binary
        yield from self.revive("the upgrade", since)

    def replace(self, process: Process, binary: str) -> Story:
        process.stop(signal.SIGTERM)
        yield from self.until(f"{process.name} ended", process.has_ended)
        self.failures += filter(None, [process.complaint()])
        process.command[0] = binary
        process.start()
        yield from self.until(
            f"{process.name} was ready", lambda: bool(get(f"{process.url}/readyz"))
        )

    def restore(self) -> Story:
        """The backup is from before the kill. It is restored beside the database, and takes its name."""
        fleet, dump = self.fleet, str(self.fleet.folder / "backup.dump")
        fleet.operate("kill", "--off").check_returncode()
        yield from self.run(
            "pg_dump", "--format=custom", "--file", dump, "--dbname", fleet.database
        )
        since = yield from self.kill()
        fleet.sql("CREATE DATABASE restored TEMPLATE template0")
        yield from self.run(
            "pg_restore", "--exit-on-error", "--dbname", fleet.url("restored"), dump
        )
        backed_up = stored_rows(fleet, "restored")
        for statement in [
            "ALTER DATABASE postgres ALLOW_CONNECTIONS false",
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres'",
            "ALTER DATABASE postgres RENAME TO replaced",
            "ALTER DATABASE restored RENAME TO postgres",
            "ALTER DATABASE replaced ALLOW_CONNECTIONS true",
        ]:
            fleet.sql(statement, "template1")
        for kind, rows in stored_rows(fleet, "replaced").items():
            self.excuses.setdefault(kind, Counter()).update(rows - backed_up[kind])
        fleet.sql("DROP DATABASE replaced", "template1")
        yield from self.revive("a restore", since)

    def run(self, program: str, *words: str) -> Story:
        child = subprocess.Popen([self.fleet.clock.folder / program, *words])
        yield from self.until(f"{program} ended", lambda: child.poll() is not None)
        if child.returncode != 0:
            raise SystemExit(f"{program} failed")

    def move_clock(self) -> Story:
        """Retention takes a turn under each wrong time, and every job must run again soon after."""
        since = yield from self.kill()
        for seconds in [6 * HOUR_S, 2 * YEAR_S, 0]:
            self.fleet.clock.shift(seconds)
            ran = partial(self.jobs_ran_after, time.time() + seconds)
            yield from self.until(f"the jobs ran with the clock {seconds} s ahead", ran, 45)
        yield from self.revive("a leap of the clock", since)

    def jobs_ran_after(self, moment: float) -> bool:
        [[count]] = self.fleet.sql(
            f"""SELECT count(*) FROM job_health WHERE job IN ('guardrails', 'folding', 'retention')
                AND extract(epoch FROM succeeded_at) - {moment} BETWEEN 0 AND 60"""
        )
        return count == "3"
