"""sizes.py BINARY: measures the bytes that a row takes at each stop, from two minutes of bots."""

import json
import signal
import sys
import tempfile
from pathlib import Path

from evidence import records
from processes import HERE, Fleet, wait_for

BOTS, SECONDS, COPIES = 200, 120, 25


def connections(fleet: Fleet) -> int:
    query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'server'"
    return int(fleet.sql(query)[0][0])


def play(fleet: Fleet) -> None:
    fleet.operate("apply", str(HERE / "../../examples/four-windows.toml")).check_returncode()
    database = f"--database-url {fleet.database}&application_name=server"
    server = fleet.serve("eu-west-17:7400", "a", database)
    wait_for(fleet.is_ready)
    bots = fleet.run("bots", f"bots --server {server.url} --count {BOTS} --seconds {SECONDS}")
    most = 0
    while not wait_for(bots.has_ended, 2):
        most = max(most, connections(fleet))
    server.stop(signal.SIGTERM)
    wait_for(server.has_ended)
    print(f"a server's connections, at most: {most}")


def measure_files(fleet: Fleet) -> None:
    files = list(fleet.evidence.iterdir())
    rows = [{kind: it} for path in files for kind, it in records(path) if kind == "window"]
    parquet = fleet.folder / "windows.parquet"
    fleet.run("export", f"export {parquet} --database-url {fleet.database}").child.wait()
    for place, size in [
        ("JSON", sum(len(json.dumps(row, separators=(",", ":"))) + 1 for row in rows)),
        ("the spool", sum(path.stat().st_size for path in files)),
        ("Parquet", parquet.stat().st_size),
    ]:
        print(f"{place}: {size / len(rows):.0f} bytes for each of {len(rows)} windows")


def measure_tables(fleet: Fleet) -> None:
    """Copies the rows to more players, in order of time and with folds between, as they come."""
    fleet.sql("CREATE TABLE played AS SELECT * FROM windows")
    [[last]] = fleet.sql("SELECT max(sequence) FROM played")
    for sequence in range(int(last) + 1):
        fleet.sql(
            f"""CREATE TEMP TABLE copies AS SELECT played.* FROM played, generate_series(2, {COPIES})
                WHERE sequence = {sequence};
            UPDATE copies SET player = md5(copies.player || n.copy), time = time + n.copy * '1 ms'::interval
                FROM (SELECT ctid AS id, row_number() OVER (PARTITION BY player) AS copy FROM copies) n
                WHERE ctid = id;
            INSERT INTO windows SELECT * FROM copies ORDER BY time"""
        )
        if sequence % 2:
            fleet.sql("SELECT fold_totals()")
    fleet.sql("SELECT fold_totals()")
    print("players:", *fleet.sql("SELECT count(DISTINCT player) FROM windows")[0])
    print_size(fleet, "windows")
    print_size(fleet, "folded_player_totals")
    print("without the old versions that folding leaves for vacuum:")
    fleet.sql("VACUUM FULL folded_player_totals")
    print_size(fleet, "folded_player_totals")


def print_size(fleet: Fleet, table: str) -> None:
    [[rows, heap, indexes]] = fleet.sql(
        f"""SELECT (SELECT count(*) FROM {table}), sum(pg_table_size(id)), sum(pg_indexes_size(id))
        FROM (SELECT relid FROM pg_partition_tree('{table}') UNION SELECT '{table}') t(id)"""
    )
    each = [f"{int(size) / int(rows):.0f}" for size in [heap, indexes]]
    print(f"{table}: {each[0]} bytes, and {each[1]} in indexes, for each of {rows} rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fleet = Fleet(Path(sys.argv[1]).absolute(), Path(folder), leak=False)
        try:
            fleet.prepare()
            for step in [play, measure_files, measure_tables]:
                step(fleet)
        finally:
            fleet.close()
