"""sizes.py BINARY [BOTS [SECONDS [EXPERIMENTS]]]: measures what an hour of play takes.

`serve` and `bots` run with their defaults, under an experiment file if one is given. It exits with
1 if the rows of a player-hour take more than 100 kB.
"""

import json
import signal
import sys
import tempfile
from pathlib import Path

from evidence import records
from processes import Fleet, wait_for

LIMIT_KB = 100
TABLES = {
    "rows": ["windows"],
    "players' totals and exposures": ["folded_player_totals", "exposures", "exposed_players"],
}


def number(fleet: Fleet, query: str) -> float:
    return float(fleet.sql(query)[0][0])


def play(fleet: Fleet, count: int, seconds: int) -> float:
    """Returns the bytes of WAL that it took."""
    server = fleet.serve("eu-west-17:7400", "a", f"--database-url {fleet.database}")
    wait_for(fleet.is_ready)
    [[start]] = fleet.sql("SELECT pg_current_wal_lsn()")
    bots = fleet.run("bots", f"bots --server {server.url} --count {count} --seconds {seconds}")
    bots.child.wait()
    server.stop(signal.SIGTERM)
    wait_for(server.has_ended)
    fleet.sql("SELECT fold_totals()")
    return number(fleet, f"SELECT pg_current_wal_lsn() - '{start}'")


def size(fleet: Fleet, table: str) -> float:
    """With its partitions and indexes."""
    return number(
        fleet,
        f"""SELECT sum(pg_total_relation_size(id))
        FROM (SELECT relid FROM pg_partition_tree('{table}') UNION SELECT '{table}') t(id)""",
    )


def print_row_sizes(fleet: Fleet) -> None:
    files = list(fleet.evidence.iterdir())
    rows = [{kind: it} for path in files for kind, it in records(path) if kind == "window"]
    parquet = fleet.folder / "windows.parquet"
    fleet.run("export", f"export {parquet} --database-url {fleet.database}").child.wait()
    for place, total in [
        ("JSON", sum(len(json.dumps(row, separators=(",", ":"))) + 1 for row in rows)),
        ("the spool", sum(path.stat().st_size for path in files)),
        ("Postgres", size(fleet, "windows")),
        ("Parquet", parquet.stat().st_size),
    ]:
        print(f"a row in {place}: {total / len(rows):.0f} bytes")


def measure(fleet: Fleet, count: str = "200", seconds: str = "300", experiments: str = "") -> bool:
    """Prints the sizes, and returns whether the rows are within the limit."""
    fleet.prepare()
    if experiments:
        fleet.operate("apply", experiments).check_returncode()
    wal = play(fleet, int(count), int(seconds))
    hours = number(fleet, "SELECT sum(played_us) / 3.6e9 FROM fleet_by_day")
    rows = number(fleet, "SELECT count(*) FROM player_windows")
    print(f"{count} bots for {seconds} s: {hours:.1f} player-hours of {rows / hours:.0f} rows")
    for name, tables in TABLES.items():
        total = sum(size(fleet, table) for table in tables)
        print(f"a player-hour's {name}: {total / hours / 1e3:.0f} kB")
    print(f"a player-hour's WAL: {wal / hours / 1e3:.0f} kB")
    print_row_sizes(fleet)
    return size(fleet, "windows") / hours <= LIMIT_KB * 1e3


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fleet = Fleet(Path(sys.argv[1]).absolute(), Path(folder), leak=False)
        try:
            is_within = measure(fleet, *sys.argv[2:])
        finally:
            fleet.close()
    sys.exit(not is_within)
