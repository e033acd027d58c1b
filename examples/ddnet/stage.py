"""The processes of a run: client -> link -> proxy -> DDNet server, with ingest and the dashboard."""

import json
import os
import random
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

SERVER, PROXY, INGEST = "127.0.0.1:8303", "127.0.0.1:8400", "127.0.0.1:7500"
FIRST_LINK_PORT = 9000
DASHBOARD_PORT = 7301
FRAME_RATE = 240
SERVER_SETTINGS = [
    "sv_register 0",
    "sv_map dm1",
    "sv_sixup 0",
    "sv_max_clients_per_ip 64",
    "sv_connlimit 100",
]
CLIENT_SETTINGS = [
    # With the welcome dialog, the client does not ask for news.
    "cl_show_welcome 1",
    "cl_download_skins 0",
    "cl_download_community_skins 0",
    'cl_menu_map ""',
    "cl_save_settings 0",
    "snd_enable 0",
    "gfx_fullscreen 0",
    "gfx_screen_width 160",
    "gfx_screen_height 120",
    # It draws once a second, but reads keys and the network at the full rate.
    "gfx_refresh_rate 1",
    f"cl_refresh_rate {FRAME_RATE}",
    f"cl_refresh_rate_inactive {FRAME_RATE}",
]
# Left, right and jump.
KEYS = ["a", "d", "space"]
KEY_CHANGES_PER_SECOND = 5


@dataclass
class Played:
    """One trace, and the player of each arm who played behind it."""

    trace: Path
    began_ms: float
    players: dict[str, str]


@dataclass
class Client:
    """A real client: the pipe that takes its console commands, and the window that takes keys."""

    pipe: int
    window: str


class Stage:
    """Starts processes, each with a log in `folder`, and stops them all on leaving a `with`."""

    def __init__(self, binaries: Path, folder: Path, experiment: Path) -> None:
        self.slackline, self.example = binaries / "slackline", binaries / "slackline-ddnet"
        self.folder, self.experiment = folder, experiment
        self.log = folder / "inputs.csv"
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        # Whoever runs this may have such variables set for their real fleet.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SLACKLINE_")}
        self.env["SLACKLINE_INGEST_TOKEN"] = secrets.token_hex(24)
        self.env["XDG_DATA_HOME"] = self.env["HOME"] = str(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.running)):
            self.stop(name)

    def spawn(self, name: str, *command: object) -> None:
        with open(self.folder / f"{name}.log", "wb") as log:
            self.running[name] = subprocess.Popen(
                [*map(str, command)], cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    def stop(self, *names: str) -> None:
        for name in names:
            self.running[name].terminate()
        for process in map(self.running.pop, names):
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()

    def output(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def check_alive(self) -> None:
        for name, process in self.running.items():
            if process.poll() is not None:
                sys.exit(f"{name} has stopped:\n{self.output(name)[-2000:]}")

    def wait_until(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while not is_ready():
            self.check_alive()
            if time.monotonic() > deadline:
                sys.exit(f"{name} is still not ready:\n{self.output(name)[-2000:]}")
            time.sleep(0.005)

    def serve(self, name: str, ready: str, *command: object) -> None:
        """Starts a process, and waits until it has printed `ready`."""
        self.spawn(name, *command)
        self.wait_until(name, lambda: ready in self.output(name))

    def ask(self, *arguments: object) -> Any:
        """The answer of a `slackline` command."""
        command = [*map(str, [self.slackline, *arguments]), "--format", "json"]
        done = subprocess.run(
            command, check=False, cwd=self.folder, env=self.env, capture_output=True
        )
        if done.returncode != 0:
            sys.exit(done.stderr.decode())
        return json.loads(done.stdout)

    def start(self, with_display: bool) -> None:
        self.ask("experiment", "apply", self.experiment)
        self.serve("ingest", "http://", self.slackline, "ingest", "--listen", INGEST)
        self.serve("dashboard", "http://", self.slackline, "dashboard", "--listen", DASHBOARD_PORT)
        to_dashboard = f"TCP:127.0.0.1:{DASHBOARD_PORT}"
        self.spawn("bridge", "socat", "UNIX-LISTEN:dashboard.socket,fork", to_dashboard)
        self.spawn("server", "DDNet-Server", *SERVER_SETTINGS)
        proxy = [self.example, "proxy", "--listen", PROXY, "--server", SERVER, "--simulated"]
        self.serve(
            "proxy", "Listening", *proxy, "--ingest-url", f"http://{INGEST}", "--log", self.log
        )
        if with_display:
            self.serve("display", "\n", "Xvfb", "-displayfd", 1, "-screen", 0, "160x120x24")
            number = next(line for line in self.output("display").split() if line.isdigit())
            self.env |= {"DISPLAY": f":{number}", "SDL_AUDIODRIVER": "dummy"}

    def stop_proxy(self) -> None:
        """It delivers its last rows and ends its log."""
        self.stop("proxy")

    def name_in(self, arm: str, number: int) -> str:
        """A player's name that the experiment's hash puts in `arm`."""
        for name in (f"bot-{number}-{attempt}" for attempt in range(200)):
            enrollments = self.ask("assign", self.experiment, "--player", name)["enrollments"]
            if enrollments and enrollments[0]["arm"] == arm:
                return name
        sys.exit(f"the experiment puts nobody in the arm {arm}")

    def open_client(self, name: str) -> Client:
        pipe = self.folder / f"{name}.fifo"
        self.spawn(name, "DDNet", *CLIENT_SETTINGS, f"player_name {name}", f"cl_input_fifo {pipe}")
        self.wait_until(name, pipe.exists)
        window = self.xdotool("search", "--sync", "--pid", self.running[name].pid).split()[-1]
        return Client(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), window)

    def xdotool(self, *words: object) -> str:
        return subprocess.check_output(["xdotool", *map(str, words)], env=self.env, text=True)

    def play(self, traces: list[tuple[int, str]], arms: list[str], seconds: int) -> list[Played]:
        """Plays one client of each arm behind each trace. They share its link, packet by packet."""
        before = set(self.running)
        players = {number: {arm: self.name_in(arm, number) for arm in arms} for number, _ in traces}
        names = [name for pair in players.values() for name in pair.values()]
        clients = {name: self.open_client(name) for name in names if "display" in self.running}
        played = []
        for number, trace in traces:
            address = f"127.0.0.1:{FIRST_LINK_PORT + number}"
            saved = self.folder / f"{Path(trace).stem}-{number}.csv"
            source = Path(trace).resolve() if Path(trace).exists() else trace
            link = [self.example, "link", source, "--listen", address, "--server", PROXY]
            self.serve(f"link-{number}", "Listening", *link, "--seconds", seconds, "--save", saved)
            played.append(Played(saved, time.time() * 1e3, players[number]))
            for name in players[number].values():
                if clients:
                    os.write(clients[name].pipe, f"connect {address}\n".encode())
                else:
                    self.spawn(name, self.example, "client", address, name)

        dice, held, end = random.Random(1), set[str](), time.monotonic() + seconds
        while time.monotonic() < end:
            key = dice.choice(KEYS)
            held ^= {key}
            press = ["keydown" if key in held else "keyup", "--delay", 0, "--window"]
            if clients:
                self.xdotool(
                    *(word for it in clients.values() for word in [*press, it.window, key])
                )
            self.check_alive()
            time.sleep(dice.expovariate(KEY_CHANGES_PER_SECOND))

        # A client that is told to leave says goodbye, so its session does not end in silence.
        for client in clients.values():
            os.write(client.pipe, b"quit\n")
            os.close(client.pipe)
        time.sleep(1 if clients else 0)
        self.stop(*names)
        time.sleep(0.5)
        self.stop(*(set(self.running) - before))
        return played
