"""Reads one piece of an export, so that a row that is in several files counts once."""

import functools
import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._columns import parquet_file
from ._errors import InputError
from ._exports import COLUMNS, ENROLLMENT, KEYS, OPTIONAL_SUMS, SUMS, Piece

_TIMES = ["time", "stored_at"]
_TYPES = {
    **dict.fromkeys([*_TIMES, "session", "sequence", "phase", "repeat", *SUMS], pa.int64()),
    **dict.fromkeys(["simulated", "forced", "by_match", "flagged"], pa.bool_()),
    "value": pa.float64(),
}


@dataclass(frozen=True)
class Survey:
    """What a first look at a piece finds."""

    extents: list[dict[str, Any]]
    # Experiment, phase, whether simulated, and cohort, of the players who are not testers.
    cohorts: set[tuple[str, int, bool, str]]
    # None if no row has a time.
    span_us: tuple[int, int] | None
    # For each name of outcomes that have no time, when the last was stored.
    undated_us: dict[str, int]


def _read(piece: Piece, names: list[str]) -> Any:
    """Those of the columns that the file has."""
    with parquet_file(piece.path) as file:
        names = [name for name in names if name in file.schema_arrow.names]
        rows = file.read_row_groups(piece.groups, names, use_threads=False)
        columns = {name: rows[name] for name in names}
        columns |= {it: rows[it].cast(pa.timestamp("us", "UTC")) for it in names if it in _TIMES}
        # A player in no experiment has no arm and no cohort.
        may_lack = ["experiment", "arm", "cohort", "other_enrollments"]
        may_lack += ["time"] if piece.kind == "outcomes" else []
        if lacking := [it for it in names if rows[it].null_count and it not in may_lack]:
            raise InputError(f"{piece.path}: column {lacking[0]!r} has empty cells")
        return pa.table({k: it.cast(_TYPES.get(k, pa.string())) for k, it in columns.items()})


def read(piece: Piece, rivals: list[Piece]) -> Any:
    """The piece's rows that none of `rivals` holds. Windows and exposures have all of `SUMS`."""
    rows, keys = _read(piece, COLUMNS[piece.kind] + OPTIONAL_SUMS), KEYS[piece.kind]
    for rival in rivals:
        rows = rows.join(_read(rival, keys), keys, join_type="left anti", use_threads=False)
    if piece.kind == "outcomes":
        return rows
    # A player who was exposed and left no rows counts, with sums of zero.
    sums = dict.fromkeys(SUMS, pa.repeat(0, len(rows)))
    if piece.kind == "player_windows":
        sums["windows"] = pa.repeat(1, len(rows))
        sums["sessions"] = pc.equal(rows["sequence"], 0).cast(pa.int64())
        sums["flagged_windows"] = rows["flagged"].cast(pa.int64())
    return pa.table(sums | {name: rows[name] for name in rows.column_names})


def with_rivals(pieces: list[Piece], surveys: list[Survey]) -> list[tuple[Piece, list[Piece]]]:
    """Each piece, with those of earlier files that may hold some of its rows."""
    first_us, last_us = np.array([it.span_us or (1 << 62, -1 << 62) for it in surveys]).T
    has_undated = np.array([bool(it.undated_us) for it in surveys])
    kinds, starts, tasks = np.array([it.kind for it in pieces]), dict[str, int](), []
    for at, piece in enumerate(pieces):
        meets = (first_us <= last_us[at]) & (last_us >= first_us[at])
        meets = (meets | has_undated & has_undated[at]) & (kinds == piece.kind)
        earlier = np.flatnonzero(meets[: starts.setdefault(piece.path, at)])
        tasks.append((piece, [pieces[it] for it in earlier]))
    return tasks


def within(column: str, since_us: int | None, until_us: int | None) -> Any:
    tests = [pc.field(column).is_valid()]
    tests += [] if since_us is None else [pc.field(column) >= since_us]
    tests += [] if until_us is None else [pc.field(column) < until_us]
    return all_of(tests)


def all_of(tests: list[Any]) -> Any:
    return functools.reduce(operator.and_, tests)


def enrolled(rows: Any, piece: Piece) -> Any:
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


def grouped(rows: Any, keys: list[str], **how: tuple[str, str]) -> Any:
    """`how` has each new column's source and function."""
    groups = rows.group_by(keys, use_threads=False).aggregate(list(how.values()))
    made = {name: groups["_".join(source)] for name, source in how.items()}
    return pa.table({name: groups[name] for name in keys} | made)


def _extents(rows: Any, first: str, last: str) -> list[dict[str, Any]]:
    extents: list[dict[str, Any]] = grouped(
        rows,
        ["experiment", "phase", "simulated", "arm"],
        by_match=("by_match", "any"),
        policy=("policy", "max"),
        first_us=(first, "min"),
        last_us=(last, "max"),
    ).to_pylist()
    return extents


def survey(piece: Piece) -> Survey:
    rows = _read(piece, [name for name in COLUMNS[piece.kind] if name not in SUMS])
    first_us, last_us = pc.min_max(rows["time"]).as_py().values()
    span_us = None if first_us is None else (first_us, last_us)
    if piece.kind == "outcomes":
        undated = grouped(
            rows.filter(pc.field("time").is_null()), ["name"], at=("stored_at", "max")
        )
        return Survey([], set(), span_us, dict(cells(undated, ["name", "at"])))
    if piece.kind == "exposures":
        return Survey([], set(), span_us, {})
    rows, labels = enrolled(rows, piece), ["experiment", "phase", "simulated", "cohort"]
    cohorts = set(cells(grouped(rows.filter(~pc.field("forced")), labels), labels))
    return Survey(_extents(rows, "time", "time"), cohorts, span_us, {})


def merge_extents(surveys: list[Survey]) -> list[dict[str, Any]]:
    extents = [extent for survey in surveys for extent in survey.extents]
    return _extents(pa.Table.from_pylist(extents), "first_us", "last_us") if extents else []


def cells(rows: Any, names: list[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*(rows[name].to_pylist() for name in names), strict=True)
