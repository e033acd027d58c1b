"""The tasks of a report: what Postgres' roll-ups do, on one piece of an export at a time.

Every sum is of integers, so it is the same in whatever order the pieces are merged.
"""

import functools
import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from . import _native
from ._columns import parquet_file
from ._errors import InputError
from ._exports import COLUMNS, ENROLLMENT, Piece

SUMS = _native.summed_columns()
_LABELS = ["unit", "player", "arm", "cohort", "platform"]
_HOUR_US = 3_600_000_000
_EARLIER_HOURS = 336
# What tells a row from all others.
_KEYS = {
    "player_windows": ["time", "player", "server", "session", "sequence"],
    "exposures": ["time", "player", "server", "session", "experiment"],
}
_TYPES = {
    **dict.fromkeys(["time", "session", "sequence", "phase", *SUMS], pa.int64()),
    **dict.fromkeys(["simulated", "forced", "by_match"], pa.bool_()),
}


@dataclass(frozen=True)
class Survey:
    """What a first look at a piece finds."""

    extents: list[dict[str, Any]]
    first_us: int
    last_us: int
    # The key of its earliest row, which no other piece may hold.
    sample: dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    """The rows to sum. `equal` has the value that each of some columns must have."""

    experiment: str
    phase: int
    equal: dict[str, Any]
    since_us: int | None
    until_us: int | None
    began_us: int | None


@dataclass(frozen=True)
class Sums:
    # Of each player in each unit, arm, cohort and platform.
    players: Any
    # Of each player's play before the experiment.
    earlier: Any
    # Who has any window in the phase. Only their earlier play counts, also in others' matches.
    active: Any


def _read(piece: Piece, with_sums: bool) -> Any:
    names = [name for name in COLUMNS[piece.kind] if with_sums or name not in SUMS]
    with parquet_file(piece.path) as file:
        rows = file.read_row_groups(piece.groups, names, use_threads=False)
        columns = {name: rows[name] for name in names}
        columns["time"] = rows["time"].cast(pa.timestamp("us", "UTC"))
        # A player in no experiment has no arm and no cohort.
        may_lack = ("experiment", "arm", "cohort", "other_enrollments")
        if lacking := [it for it in names if rows[it].null_count and it not in may_lack]:
            raise InputError(f"{piece.path}: column {lacking[0]!r} has empty cells")
        return pa.table({k: it.cast(_TYPES.get(k, pa.string())) for k, it in columns.items()})


def _all(tests: list[Any]) -> Any:
    return functools.reduce(operator.and_, tests)


def _enrolled(rows: Any, piece: Piece) -> Any:
    """A row for each of a row's enrollments. Those after the first are in one column, as JSON."""
    if "other_enrollments" not in rows.column_names:
        return rows
    first = rows.filter(pc.field("experiment") != "")
    more = rows.filter(pc.field("other_enrollments").is_valid())
    texts = more["other_enrollments"].combine_chunks().dictionary_encode()
    enrollment = pa.struct([rows.schema.field(name) for name in ENROLLMENT])
    try:
        lists = [json.loads(text) for text in texts.dictionary.to_pylist()]
        others = pa.array(lists, pa.list_(enrollment)).take(texts.indices)
    except (ValueError, TypeError) as cause:
        raise InputError(f"{piece.path}: other_enrollments cannot be read ({cause})") from None
    more, others = more.take(pc.list_parent_indices(others)), others.flatten()
    for name in ENROLLMENT:
        more = more.set_column(more.column_names.index(name), name, others.field(name))
    both = pa.concat_tables([first, more])
    for name in ("arm", "cohort"):
        both = both.set_column(both.column_names.index(name), name, both[name].fill_null(""))
    return both


def _grouped(rows: Any, keys: list[str], **how: tuple[str, str]) -> Any:
    """`how` has each new column's source and function."""
    groups = rows.group_by(keys, use_threads=False).aggregate(list(how.values()))
    made = {name: groups["_".join(source)] for name, source in how.items()}
    return pa.table({name: groups[name] for name in keys} | made)


def _summed(rows: Any, keys: list[str]) -> Any:
    return _grouped(rows, keys, **{name: (name, "sum") for name in SUMS})


def _extents(rows: Any, first: str, last: str) -> list[dict[str, Any]]:
    extents: list[dict[str, Any]] = _grouped(
        rows,
        ["experiment", "phase", "simulated", "arm"],
        by_match=("by_match", "any"),
        policy=("policy", "max"),
        first_us=(first, "min"),
        last_us=(last, "max"),
    ).to_pylist()
    return extents


def survey(piece: Piece) -> Survey:
    rows = _read(piece, with_sums=False)
    first_us, last_us = pc.min_max(rows["time"]).as_py().values()
    earliest = rows.slice(pc.index(rows["time"], first_us).as_py(), 1)
    is_played = piece.kind == "player_windows"
    extents = _extents(_enrolled(rows, piece), "time", "time") if is_played else []
    return Survey(extents, first_us, last_us, earliest.select(_KEYS[piece.kind]).to_pylist()[0])


def merge_extents(surveys: list[Survey]) -> list[dict[str, Any]]:
    extents = [extent for survey in surveys for extent in survey.extents]
    return _extents(pa.Table.from_pylist(extents), "first_us", "last_us") if extents else []


def earlier_span(began_us: int | None) -> tuple[int, int]:
    """The whole hours within the two weeks before `began_us`."""
    if began_us is None:
        return 0, 0
    return (-(-began_us // _HOUR_US) - _EARLIER_HOURS) * _HOUR_US, began_us // _HOUR_US * _HOUR_US


def _refuse_overlap(rows: Any, piece: Piece, samples: list[tuple[str, dict[str, Any]]]) -> None:
    times = pa.array([key["time"] for _, key in samples], pa.int64())
    then = rows.filter(pc.field("time").isin(times)).select(_KEYS[piece.kind])
    held = {tuple(key.values()) for key in then.to_pylist()}
    for path, key in samples:
        if tuple(key.values()) in held:
            one, other = sorted([piece.path, path])
            raise InputError(
                f"{one} and {other} hold some of the same rows, which would count twice; "
                "export spans of time that do not overlap"
            )


def add_up(piece: Piece, wanted: Wanted, samples: list[tuple[str, dict[str, Any]]]) -> Sums:
    """`samples` has the file and the key of rows that other pieces hold."""
    rows = _read(piece, with_sums=True)
    _refuse_overlap(rows, piece, samples)
    if piece.kind == "exposures":
        # A player who was exposed and left no rows counts, with sums of zero.
        for name in SUMS:
            rows = rows.append_column(name, pa.repeat(0, len(rows)))
    time = pc.field("time")
    start, end = earlier_span(wanted.began_us)
    is_alike = pc.field("simulated") == wanted.equal["simulated"]
    earlier = rows.filter((time >= start) & (time < end) & is_alike)

    phase = (pc.field("experiment") == wanted.experiment) & (pc.field("phase") == wanted.phase)
    enrolled = _enrolled(rows, piece).filter(phase)
    active = enrolled if piece.kind == "player_windows" else enrolled.slice(0, 0)
    tests = [pc.field(name) == value for name, value in wanted.equal.items()]
    tests += [] if wanted.since_us is None else [time >= wanted.since_us]
    tests += [] if wanted.until_us is None else [time < wanted.until_us]
    own = enrolled.filter(_all(tests))
    own = own.append_column("unit", pc.if_else(own["by_match"], own["match_id"], own["player"]))
    return merge(Sums(own, earlier, active))


def merge(*parts: Sums) -> Sums:
    return Sums(
        _summed(pa.concat_tables(part.players for part in parts), [*_LABELS, "forced"]),
        _summed(pa.concat_tables(part.earlier for part in parts), ["player"]),
        _grouped(pa.concat_tables(part.active for part in parts), ["player"]),
    )


def players(sums: Sums) -> Iterator[list["_native._PlayerTotals"]]:
    """The players as the native half takes them, some at a time."""

    def cells(rows: Any, names: list[str]) -> Iterator[tuple[Any, ...]]:
        return zip(*(rows[name].to_pylist() for name in names), strict=True)

    earlier = sums.earlier.filter(pc.is_in(sums.earlier["player"], sums.active["player"]))
    earlier = earlier.take(pc.index_in(sums.players["player"], earlier["player"]))
    earlier = pa.table({name: earlier[name].fill_null(0) for name in SUMS})
    step = 50_000
    for first in range(0, len(sums.players), step):
        now, before = sums.players.slice(first, step), earlier.slice(first, step)
        forced = now["forced"].to_pylist()
        yield list(
            zip(cells(now, _LABELS), forced, cells(now, SUMS), cells(before, SUMS), strict=True)
        )
