"""The command line to compare with, and simulated links, recordings and players."""

import json
import os
import random
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
BINARY = os.environ.get("SLACKLINE", ROOT / "target/debug/slackline")
HOUR = 3600
TOLD = []


def pytest_terminal_summary(terminalreporter):
    for line in TOLD:
        terminalreporter.write_line(line)


def run(*words):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command(*words, **options):
    """The JSON of a command, with keyword arguments as its flags."""
    flags = [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
        for key, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return json.loads(run(*words, *flags, "--format=json"))


def link(seed, seconds=12):
    """Times and delays in whole milliseconds, with a slow wave, jitter and loss."""
    rng = np.random.default_rng(seed)
    time_ms = np.arange(0, seconds * 1000, 10.0)
    wave = 8 * (1 + np.sin(time_ms / (60 + 9 * seed)))
    delay_ms = np.round(20 + wave + rng.exponential(2 + seed % 5, len(time_ms)))
    delay_ms[rng.random(len(time_ms)) < 0.02] = np.nan
    return time_ms, delay_ms


def write_trace(path, time_ms, delay_ms):
    rows = "".join(f"{at},{delay}\n" for at, delay in zip(time_ms, delay_ms, strict=True))
    path.parent.mkdir(exist_ok=True)
    path.write_text("time_ms,delay_ms\n" + rows.replace("nan", ""))
    return path


def recording(player, seed, seconds):
    packets = [
        {"sequence": number, "sent_us": int(at * 1000)}
        | ({} if np.isnan(delay) else {"arrival_us": int((at + delay) * 1000)})
        for number, (at, delay) in enumerate(zip(*link(seed, seconds), strict=True))
    ]
    subject = {"server": "one", "session": seed, "player": player, "connection": "wifi"}
    subject["policy"] = f"fixed:window={100 * seed}"
    chunk = {"subject": subject, "sequence": 0, "time_us": 0, "round_trip_us": 40_000}
    return json.dumps({"recording": chunk | {"packets": packets}}) + "\n"


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "captures"
    for seed in range(12):
        write_trace(folder / f"{('wifi', 'cell')[seed % 2]}-{seed}.csv", *link(seed))
    return folder


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """Three sessions in one file, of which the second is too short to score."""
    path = tmp_path_factory.mktemp("recorded") / "sessions.jsonl"
    path.write_text(recording("ann", 1, 12) + recording("bo", 2, 2) + recording("cy", 3, 12))
    return path


EXPERIMENTS = """
[[experiment]]
name = "windows"
control = "short"
price = 300
outcome = [
    { name = "Spend", better = "higher" },
    { name = "won", better = "higher", kind = "share", delay = "1h", period = "4h" },
    { name = "rating", better = "higher", missing = "skip" },
]
cohort = [{ name = "console", platform = "console" }, { name = "rest" }]
arm = [
    { name = "long", policy = "fixed:window=1000" },
    { name = "short", policy = "fixed:window=100" },
]

[[experiment]]
name = "pacing"
unit = "match"
outcome = [{ name = "hit_rate", better = "higher", numerator = "hits", denominator = "shots" }]
arm = [{ name = "control", pacing = "frame" }, { name = "deadline", pacing = "deadline" }]
"""


def players(began):
    """Rows with every case that a report treats apart. `began` is not on the hour."""
    rng = random.Random(1)
    for number in range(400):
        roughness, match = rng.lognormvariate(0, 0.7), number // 4
        for session in range(rng.randint(1, 3)):
            platform = "console" if number % 3 == 0 else rng.choice(["pc", "phone"])
            is_long = (number + (session if number % 50 == 7 else 0)) % 2
            places = [
                {"experiment": "windows", "phase": 1, "arm": ("short", "long")[is_long]}
                | {"cohort": "console" if number % 3 == 0 else "rest", "forced": number % 61 == 0},
                {"experiment": "pacing", "phase": 1, "arm": ("control", "deadline")[match % 2]}
                | {"cohort": "all", "by_match": True},
            ]
            if number % 5 < 2:
                places.reverse()
            if number % 7 == 0:
                # Never stored, and in two phases.
                place = {"experiment": "stray", "phase": 1 + session % 2, "cohort": "all"}
                places.append(place | {"arm": "ab"[number % 2]})
            subject = {
                "server": "one",
                "session": 10 * number + session,
                "player": f"player-{number}",
                "match_id": f"match-{match}",
                "platform": platform,
                "region": rng.choice(["eu", "us"]),
                "simulated": number >= 360,
                "policy": f"fixed:window={1000 if is_long else 100}",
            }
            start = began + (rng.randrange(11 * HOUR) if number > 1 else 0)
            # No period of `won` may end during the tests, between an export and a report.
            if 8.5 * HOUR <= start - began < 10 * HOUR:
                start -= 2 * HOUR
            enrolled = subject | {"enrollments": places}
            for place in places:
                exposure = {"subject": enrolled, "time_us": start * 10**6, "enrollment": place}
                yield {"exposure": exposure}
            times = [] if number % 40 == 9 else [start + 5 * at for at in range(rng.randint(1, 4))]
            # Earlier play: at both edges of the two weeks that count, and within them.
            before = began - rng.choice([600, 2400, 90 * HOUR, 335 * HOUR, 336 * HOUR - 600])
            for sequence, (who, at) in enumerate(
                [(subject, before), *((enrolled, t) for t in times)]
            ):
                starved = min(150, int(rng.expovariate(0.1) * roughness / (1 + is_long)))
                counters = {
                    "played_us": 5_000_000,
                    "commands": 312,
                    "extrapolated": starved,
                    "predicted": starved // 3,
                    "mispredictions": starved // 4,
                    "blamed_network": starved + starved // 3,
                    "buffering_us": int(2e6 * roughness) + rng.randrange(400_000),
                    "offset_moved_us": rng.randrange(90_000),
                    "histogram": [312],
                    "world_us": 5_000_000,
                    "world_frames": 300,
                    "world_buffering_us": rng.randrange(9_000_000),
                    "world_extrapolated_us": rng.randrange(50_000),
                }
                if number == 20:
                    counters["buffering_us"] *= 200
                counters["silent_ends"] = int(number % 13 == 0 and sequence == len(times))
                window = {"subject": who, "sequence": sequence, "time_us": at * 10**6}
                window["flagged"] = number % 70 == 3
                if number % 11 or sequence != 2:
                    yield {"window": window | {"counters": counters}}


def outcomes(began, undated):
    """Values from before, within and after a unit's period. Their sums are exact in any order."""
    rng = random.Random(2)
    for number in range(400):
        for at, name in enumerate(["spend", "spend", "won", "hits", "shots", "shots", "rating"]):
            value = {"player": f"player-{number}", "name": name, "value": rng.randrange(9) / 2}
            value["id"] = str(at)
            if name != "rating" or not undated:
                value["time_us"] = (began + rng.randrange(13 * HOUR)) * 10**6
            if number % 2 and name in ("hits", "shots"):
                value["match_id"] = f"match-{number // 4}"
            if number % 13 == 0:
                value |= {"experiment": "windows", "phase": rng.choice([0, 1, 2])}
            if rng.random() < 0.8:
                yield {"outcome": value}


@contextmanager
def database(home):
    """The URL of a new private database."""
    home.mkdir(exist_ok=True)
    with serving("database", "start", cwd=home, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()


@contextmanager
def serving(*words, **options):
    with subprocess.Popen([BINARY, *words], text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def ingest(url, records):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    token = "a-token-for-the-python-tests"
    body = "\n".join(map(json.dumps, records)).encode()
    headers = {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(f"http://{address}/v1/rows", body, headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving("ingest", "--listen", address, "--token", token, "--database-url", url) as service:
        while service.poll() is None:
            try:
                with direct.open(request) as answer:
                    receipt = json.load(answer)
                assert receipt["stored"] == len(records), receipt
                return
            except urllib.error.URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError):
                    raise
                time.sleep(0.05)
    pytest.fail("the ingest service did not start")


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A real Postgres with players' rows, and its exports: one file for each hour."""
    home = tmp_path_factory.mktemp("fleet")
    began = (int(time.time()) // HOUR - 14) * HOUR + 1200
    with database(home) as url:
        (home / "experiments.toml").write_text(EXPERIMENTS)
        run("experiment", "apply", home / "experiments.toml", "--database-url", url)
        ingest(url, [*players(began), *outcomes(began, undated=True)])
        simulation = home / "simulation.toml"
        simulation.write_text(EXPERIMENTS.split("\n\n")[0])
        run("simulate", simulation, "--players=40", "--seconds=8", "--database-url", url)

        exports = home / "exports"
        (exports / "hours").mkdir(parents=True)
        edges = [0, *(began + hour * HOUR for hour in range(12)), began + 99 * HOUR]
        for at, (since, until) in enumerate(pairwise(edges)):
            span = ["--since", iso(since), "--until", iso(until)]
            run("export", exports / f"hours/{at}.parquet", *span, "--database-url", url)
        for table in ("exposures", "outcomes", "phases"):
            run("export", exports / f"{table}.parquet", "--table", table, "--database-url", url)
        yield SimpleNamespace(url=url, exports=exports, began=began)
