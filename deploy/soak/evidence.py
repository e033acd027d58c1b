"""Compares the database with the spool files that witness.c kept.

The files are decoded here, from the format's description, with none of the pipeline's code or
counters.
"""

import hmac
import json
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from processes import Fleet

HEADER = struct.Struct("<4s6I")
COUNTS = ["played_us", "commands", "extrapolated", "predicted", "buffering_us", "packets"]
TIME = "(extract(epoch FROM time) * 1e6)::bigint"
WHOSE = f"{TIME}, server, session, player"
QUERIES = {
    "window": f"SELECT {WHOSE}, sequence, {', '.join(COUNTS)} FROM windows",
    "exposure": f"SELECT {WHOSE}, experiment, arm FROM exposures",
    "shadow": f"SELECT {WHOSE}, sequence, shadow_policy, commands FROM shadow_scores",
    "recording": f"SELECT {WHOSE}, sequence, packets, ticks FROM recordings",
    "health": f"SELECT {TIME}, server, ticks FROM server_health",
}
Row = tuple[str, ...]
Excuses = dict[str, Counter[Row]]
"""By kind, the rows that were stored after a backup, in a database that its restore replaced."""


class Killed(NamedTuple):
    """A time in which every server knew of the kill switch, in seconds since 1970."""

    during: str
    since: float
    until: float


def records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """A kill can tear a file's last frame, which was then never spooled."""
    rest = path.read_bytes()
    while len(rest) >= HEADER.size:
        magic, version, length, _, _, checksum, _ = HEADER.unpack_from(rest)
        payload, rest = rest[HEADER.size :][:length], rest[HEADER.size + length :]
        if len(payload) < length:
            return
        if (magic, version, checksum) != (b"SLSP", 1, zlib.crc32(payload)):
            raise SystemExit(f"{path} is damaged")
        for line in zstandard.decompress(payload).splitlines():
            yield from json.loads(line).items()


def as_row(kind: str, record: dict[str, Any], key: bytes) -> Row:
    """What QUERIES should find for the record."""
    if kind == "health":
        return tuple(str(record[name]) for name in ["time_us", "server", "ticks"])
    subject = record["subject"]
    player = hmac.digest(key, subject["player"].encode(), "sha256").hex()[:32]
    row = [record["time_us"], subject["server"], subject["session"], player]
    if kind == "exposure":
        row += [record["enrollment"]["experiment"], record["enrollment"]["arm"]]
    elif kind == "window":
        row += [record["sequence"], *(record["counters"][name] for name in COUNTS)]
    elif kind == "shadow":
        row += [record["sequence"], record["shadow_policy"], record["shadow"]["commands"]]
    else:
        row += [record["sequence"], len(record["packets"]), len(record["ticks"])]
    return tuple(map(str, row))


def spooled_records(fleet: Fleet) -> Iterator[tuple[str, dict[str, Any]]]:
    return (found for path in fleet.evidence.iterdir() for found in records(path))


def stored_rows(fleet: Fleet, database: str = "postgres") -> dict[str, Counter[Row]]:
    return {kind: Counter(map(tuple, fleet.sql(sql, database))) for kind, sql in QUERIES.items()}


def check_rows(fleet: Fleet, excuses: Excuses) -> Iterator[str]:
    key = bytes.fromhex(fleet.sql("SELECT encode(key, 'hex') FROM pseudonym_key")[0][0])
    spooled: defaultdict[str, Counter[Row]] = defaultdict(Counter)
    for kind, record in spooled_records(fleet):
        spooled[kind][as_row(kind, record, key)] += 1

    print(f"\n{'':12}  spooled   stored  undone*     lost  doubled or stray")
    for kind, stored in stored_rows(fleet).items():
        missing, extra = spooled[kind] - stored, stored - spooled[kind]
        lost = missing - excuses.get(kind, Counter())
        counts = [rows.total() for rows in [spooled[kind], stored, missing - lost, lost, extra]]
        print(f"{kind:12}" + "".join(f"{count:9}" for count in counts))
        if not spooled[kind]:
            yield f"no {kind} record was spooled, so nothing is shown about them"
        for rows, fate in [(lost, "lost"), (extra, "doubled or stray")]:
            if rows:
                yield f"{rows.total()} {kind} records are {fate}, such as {min(rows)}"
    print("* stored after a backup was taken, and so gone when it was restored")
    if aside := fleet.sql("SELECT DISTINCT reason FROM set_aside"):
        yield f"records were set aside: {aside[0][0]}"


def check_killed(fleet: Fleet, spans: list[Killed]) -> Iterator[str]:
    windows = [
        (record["time_us"] / 1e6, bool(record["subject"].get("enrollments")))
        for kind, record in spooled_records(fleet)
        if kind == "window"
    ]
    print()
    for during, since, until in spans:
        inside = [is_enrolled for time, is_enrolled in windows if since <= time < until]
        print(f"killed through {during}: {len(inside)} windows, {sum(inside)} in an experiment")
        if not inside:
            yield f"nobody played during {during}"
        if any(inside):
            yield f"a killed experiment came back during {during}"
    if not any(is_enrolled for _, is_enrolled in windows):
        yield "nobody was ever in an experiment"


def check_sessions(fleet: Fleet) -> Iterator[str]:
    """A kill may cut a connection's rows short. A hole in them is a row lost before the spool."""
    sessions: defaultdict[Row, set[int]] = defaultdict(set)
    for kind, record in spooled_records(fleet):
        if kind == "window":
            whose = tuple(record["subject"][name] for name in ["server", "session", "player"])
            sessions[whose].add(record["sequence"])
    holed = sum(max(numbers) + 1 != len(numbers) for numbers in sessions.values())
    print(f"\n{len(sessions)} connections, {holed} with a hole in their sequence of rows")
    if holed:
        yield f"{holed} connections have a hole in their sequence of rows"

    [[travelled, split]] = fleet.sql(
        """SELECT count(DISTINCT player), count(DISTINCT player) FILTER (WHERE arms > 1) FROM (
            SELECT player, count(DISTINCT arm) AS arms FROM experiment_windows
            GROUP BY experiment, phase, player HAVING count(DISTINCT server) > 1) p"""
    )
    print(f"{travelled} players were enrolled by several servers, {split} in different arms")
    if int(split):
        yield f"servers put {split} players in different arms"


def check_totals(fleet: Fleet) -> Iterator[str]:
    """Every roll-up must equal the sums of the raw rows, group by group."""
    sums = ", ".join(f"sum({name})" for name in COUNTS)
    columns = f"time, player, {', '.join(COUNTS)}"
    raw = f"""(SELECT '' AS experiment, '' AS arm, {columns} FROM windows
        UNION ALL SELECT experiment, arm, {columns} FROM experiment_windows) w"""
    for view, grain, stored_key, raw_key in [
        ("time_totals", "minute", "bucket", "date_trunc('minute', time, 'UTC')"),
        ("time_totals", "hour", "bucket", "date_trunc('hour', time, 'UTC')"),
        ("time_totals", "day", "bucket", "date_trunc('day', time, 'UTC')"),
        ("player_totals", "hour", "(player, bucket)", "(player, date_trunc('hour', time, 'UTC'))"),
        ("player_totals", "all", "player", "player"),
    ]:
        rolled = f"{stored_key}, sum(windows), {sums} FROM {view} WHERE grain = '{grain}'"
        summed = f"{raw_key}, count(*), {sums} FROM {raw}"
        ours, theirs = (
            set(map(tuple, fleet.sql(f"SELECT experiment, arm, {rest} GROUP BY 1, 2, 3")))
            for rest in [rolled, summed]
        )
        wrong = {row[:3] for row in ours ^ theirs}
        print(f"{view} by {grain}: {len(theirs)} groups, {len(wrong)} differ from the raw rows")
        if wrong:
            yield f"{view} by {grain} differs from the raw rows, such as in {min(wrong)}"
