"""Finds the files of `slackline export`, and cuts them into pieces that one task can hold."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._columns import is_frame, parquet_file
from ._errors import InputError
from ._sources import existing, is_path

Kind = Literal["player_windows", "exposures", "outcomes", "phases"]

# A task holds this many rows at once, or one row group if that is larger.
PIECE_ROWS = 150_000
ENROLLMENT = ["experiment", "phase", "arm", "cohort", "forced", "by_match"]
ATTRIBUTES = ["platform", "region", "connection", "build"]
SUMS = _native.summed_columns()
# Sums that are worked out from other columns, or that older exports lack.
OPTIONAL_SUMS = ["windows", "sessions", "flagged_windows", "silent_ends", "rows_lost"]
_SUBJECT = ["time", "server", "session", "sequence", "player", "match_id", "policy", "simulated"]
_EXPOSURES = [*_SUBJECT, *ENROLLMENT, *ATTRIBUTES]
_COUNTS = [name for name in SUMS if name not in OPTIONAL_SUMS]
# What tells a row from all others.
KEYS: dict[Kind, list[str]] = {
    "player_windows": ["time", "player", "server", "session", "sequence"],
    "exposures": ["time", "player", "server", "session", "experiment"],
    "outcomes": ["player", "name", "match_id", "key", "repeat"],
}
COLUMNS: dict[Kind, list[str]] = {
    "player_windows": [*_EXPOSURES, "other_enrollments", *_COUNTS, "flagged"],
    "exposures": _EXPOSURES,
    "outcomes": [*KEYS["outcomes"], "time", "value", "experiment", "phase", "stored_at"],
    "phases": ["experiment", "phase", "state", "definition"],
}
# A column that tells a table from those after it. Other tables have an exposure's columns too.
_MARKS: dict[Kind, str] = {
    "phases": "definition",
    "outcomes": "repeat",
    "player_windows": "commands",
}


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file."""

    path: str
    kind: Kind
    groups: tuple[int, ...]


@dataclass(frozen=True)
class Contents:
    """What one file holds: pieces, or else phases."""

    kind: Kind
    pieces: list[Piece]
    phases: list[dict[str, Any]]
    # The time up to which it is complete, and a fingerprint of the key of its pseudonyms. A file
    # that another tool has rewritten may have neither.
    until_us: int | None
    key: bytes | None


def files(exports: Any) -> list[str]:
    """The files that are named, and the Parquet files in and below the folders, each once."""
    if is_frame(exports):
        raise TypeError("a report reads files; give the path of the export, not a data frame")
    paths: Iterable[Any] = [exports] if is_path(exports) else exports
    found: dict[str, str] = {}
    for path in (Path(existing(path)) for path in paths):
        inside = [path]
        if path.is_dir():
            inside = sorted(file for file in path.rglob("*") if _is_export(file, path))
            if not inside:
                raise InputError(f"{path}: the folder holds no .parquet file")
        for file in inside:
            found.setdefault(os.path.realpath(file), str(file))
    if not found:
        raise InputError("there are no exports")
    return list(found.values())


def _is_export(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return file.suffix.lower() in (".parquet", ".pq") and not is_hidden and file.is_file()


def contents(path: str) -> Contents:
    with parquet_file(path) as file:
        names, notes = set(file.schema_arrow.names), file.metadata.metadata or {}
        kind: Kind = next((it for it, mark in _MARKS.items() if mark in names), "exposures")
        if missing := [name for name in COLUMNS[kind] if name not in names]:
            raise InputError(
                f"{path}: there is no column {missing[0]!r}; a report reads what `slackline "
                "export` writes for the tables player_windows, exposures, outcomes and phases"
            )
        until = notes.get(b"slackline.until_us", b"")
        until_us, key = int(until) if until.isdigit() else None, notes.get(b"slackline.key")
        if kind == "phases":
            return Contents(kind, [], file.read(COLUMNS[kind]).to_pylist(), until_us, key)
        sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
    pieces: list[list[int]] = []
    held = PIECE_ROWS
    for group, rows in enumerate(sizes):
        if rows == 0:
            continue
        if held + rows > PIECE_ROWS:
            pieces.append([])
            held = 0
        pieces[-1].append(group)
        held += rows
    return Contents(kind, [Piece(path, kind, tuple(it)) for it in pieces], [], until_us, key)
