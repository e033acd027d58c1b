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
from typing import Any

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


def check_rows(fleet: Fleet) -> Iterator[str]:
    key = bytes.fromhex(fleet.sql("SELECT encode(key, 'hex') FROM pseudonym_key")[0][0])
    spooled: defaultdict[str, Counter[Row]] = defaultdict(Counter)
    files = list(fleet.evidence.iterdir())
    for kind, record in (found for path in files for found in records(path)):
        spooled[kind][as_row(kind, record, key)] += 1

    print(f"\n{len(files)} spool files\n{'':12}  spooled   stored     lost  doubled or stray")
    for kind, query in QUERIES.items():
        stored = Counter(map(tuple, fleet.sql(query)))
        lost, extra = spooled[kind] - stored, stored - spooled[kind]
        counts = [rows.total() for rows in [spooled[kind], stored, lost, extra]]
        print(f"{kind:12}" + "".join(f"{count:9}" for count in counts))
        if not spooled[kind]:
            yield f"no {kind} record was spooled, so nothing is shown about them"
        for rows, fate in [(lost, "lost"), (extra, "doubled or stray")]:
            if rows:
                yield f"{rows.total()} {kind} records are {fate}, such as {min(rows)}"
    if aside := fleet.sql("SELECT DISTINCT reason FROM set_aside"):
        yield f"records were set aside: {aside[0][0]}"


def check_sessions(fleet: Fleet) -> Iterator[str]:
    """A kill may cut a connection's rows short. A hole in them is a row lost before the spool."""
    [[sessions, holed]] = fleet.sql(
        """SELECT count(*), count(*) FILTER (WHERE holed) FROM (
            SELECT max(sequence) + 1 <> count(DISTINCT sequence) AS holed
            FROM windows GROUP BY server, session, player) s"""
    )
    print(f"\n{sessions} connections, {holed} with a hole in their sequence of rows")
    if int(holed):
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
