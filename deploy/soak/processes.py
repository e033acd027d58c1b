"""The fleet under test: Postgres, two ingest services and five game servers, all on loopback."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from clock import Clock

HERE = Path(__file__).parent
PATIENCE_S = 120
# Ten times the usual rows for each player, and records of every kind.
BUSY = (
    "--row-seconds 0.5 --flush-interval 500 --drain-seconds 5 "
    "--record-share 0.1 --shadow forecast --shadow-share 0.1"
)
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(holds: Callable[[], bool], patience: float = PATIENCE_S, poll: float = 0.1) -> bool:
    end = time.monotonic() + patience
    while not holds():
        if time.monotonic() > end:
            return False
        time.sleep(poll)
    return True


def get(url: str) -> str | None:
    """The body of a 200, or None."""
    try:
        with DIRECT.open(url, timeout=5) as answer:
            return str(answer.read().decode())
    except OSError:
        return None


def free_port() -> int:
    """One below the range that outgoing connections use, so that it stays free during a restart."""
    while True:
        port = 20_000 + secrets.randbelow(10_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Process:
    """A command that can be stopped and started again, and that logs to NAME.log."""

    def __init__(self, folder: Path, name: str, command: list[str], env: dict[str, str]) -> None:
        self.name, self.command, self.env = name, command, env
        self.log = folder / f"{name}.log"
        self.url = ""
        self.spool: Path | None = None
        """Where the rows that pass through it wait."""
        self.start()

    def start(self) -> None:
        self.expected: int | None = None
        with self.log.open("a") as log:
            self.child = subprocess.Popen(
                self.command, env=self.env, stdout=log, stderr=log, start_new_session=True
            )

    def stop(self, how: signal.Signals) -> None:
        self.expected = -how if how == signal.SIGKILL else 0
        self.child.send_signal(how)

    def has_ended(self) -> bool:
        return self.child.poll() is not None

    def complaint(self) -> str | None:
        if self.child.poll() in (None, self.expected):
            return None
        return f"{self.name} ended with status {self.child.returncode}; see {self.log}"


class Fleet:
    def __init__(self, binary: Path, folder: Path, leak: bool) -> None:
        self.binary, self.folder = str(binary), folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SLACKLINE_")}
        self.env |= {"SLACKLINE_INGEST_TOKEN": secrets.token_hex(16), "no_proxy": "127.0.0.1"}
        self.evidence = folder / "evidence"
        self.all: list[Process] = []
        self.servers: list[Process] = []
        self.redelivered = 0
        self.clock = Clock()
        self.env["SLACKLINE_POSTGRES_BIN"] = str(self.clock.folder)
        self.witness = {
            "LD_PRELOAD": str(folder / "witness.so"),
            "SOAK_EVIDENCE": str(self.evidence),
        }
        self.witness |= {"SOAK_LEAK": "1"} if leak else {}

    def prepare(self) -> None:
        self.evidence.mkdir()
        witness = ["-shared", "-fPIC", "-O1", "-Wall", "-Werror", HERE / "witness.c", "-ldl"]
        subprocess.run(["cc", *map(str, witness), "-o", self.folder / "witness.so"], check=True)
        self.postgres = self.run("postgres", f"database start --data {self.folder}")
        if not wait_for(lambda: "Ctrl-C" in self.postgres.log.read_text()):
            raise SystemExit(f"Postgres did not start: {self.postgres.log.read_text()}")
        self.database = next(w for w in self.postgres.log.read_text().split() if "postgres:" in w)

    def start(self) -> None:
        self.prepare()
        self.operate("apply", str(HERE / "soak.toml")).check_returncode()
        steady, mortal = self.ingest("ingest-steady"), self.ingest("ingest-mortal")
        direct = f"{BUSY} --database-url {self.database}"
        # Each steady process has a mortal one on its other side. Two servers share a spool.
        self.steady = [
            self.serve("direct-steady", "a", direct),
            relayed := self.serve("relayed-steady", "b", f"{BUSY} --ingest-url {mortal.url}"),
            steady,
        ]
        mortal.spool = relayed.spool
        self.mortal_ingest = mortal
        self.mortal_servers = [
            self.serve("direct-mortal-1", "c", direct),
            self.serve("direct-mortal-2", "c", direct),
            self.serve("relayed-mortal", "d", f"{BUSY} --ingest-url {steady.url}"),
        ]
        if not wait_for(self.is_ready):
            raise SystemExit(f"the servers did not start; see their logs in {self.folder}")

    def run(self, name: str, line: str, env: dict[str, str] | None = None) -> Process:
        process = Process(self.folder, name, [self.binary, *line.split()], self.env | (env or {}))
        self.all.append(process)
        return process

    def ingest(self, name: str) -> Process:
        address = f"127.0.0.1:{free_port()}"
        line = f"ingest --listen {address} --database-url {self.database}"
        service = self.run(name, line, self.witness)
        service.url = f"http://{address}"
        return service

    def serve(self, name: str, data: str, flags: str) -> Process:
        port = free_port()
        server = self.run(
            name,
            f"serve --name {name} --http {port} --data {self.folder / data} {flags}",
            self.witness,
        )
        server.url, server.spool = f"http://127.0.0.1:{port}", self.folder / data / "spool"
        self.servers.append(server)
        return server

    def is_ready(self) -> bool:
        return all(get(f"{server.url}/readyz") is not None for server in self.servers)

    def operate(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [self.binary, "experiment", *words, "--database-url", self.database]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=False)

    def url(self, database: str) -> str:
        return self.database.replace("///postgres?", f"///{database}?")

    def sql(self, query: str, database: str = "postgres") -> list[list[str]]:
        command = ["psql", "-XAtq", "-F\t", "-vON_ERROR_STOP=1", self.url(database), "-c", query]
        answer = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        return [line.split("\t") for line in answer.stdout.splitlines()]

    def kill_postgres(self) -> None:
        """SIGKILL to every process of the cluster, so that the next start is a crash recovery."""
        pid_file = self.folder / "postgres/cluster/postmaster.pid"
        postmaster = int(pid_file.read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        # First, or Postgres would be started again at once.
        self.postgres.stop(signal.SIGKILL)
        children = subprocess.run(
            ["pgrep", "-P", str(postmaster)], capture_output=True, check=False
        ).stdout
        for pid in [*map(int, children.split()), postmaster]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.clock.clean_up_after(postmaster)
        self.count_redeliveries()

    def count_redeliveries(self) -> None:
        """Postgres logs each batch that meets rows it has. The log begins anew at each start."""
        self.redelivered += (self.folder / "postgres/log").read_text().count("duplicate key")

    def postgres_is_up(self) -> bool:
        return (
            subprocess.run(["pg_isready", "-q", "-d", self.database], check=False).returncode == 0
        )

    def waiting_files(self) -> list[Path]:
        return sorted(self.folder.glob("?/spool/*/*.spool"))

    def close(self) -> None:
        for process in reversed(self.all):
            process.child.terminate()
            if not wait_for(process.has_ended, 20):
                process.child.kill()
        self.clock.close()
