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

Kind = Literal["player_windows", "exposures"]

# A task holds this many rows at once, or one row group if that is larger.
PIECE_ROWS = 150_000
ENROLLMENT = ["experiment", "phase", "arm", "cohort", "forced", "by_match"]
ATTRIBUTES = ["platform", "region", "connection", "build"]
_SUBJECT = ["time", "server", "session", "sequence", "player", "match_id", "policy", "simulated"]
_EXPOSURES = [*_SUBJECT, *ENROLLMENT, *ATTRIBUTES]
COLUMNS: dict[Kind, list[str]] = {
    "player_windows": [*_EXPOSURES, "other_enrollments", *_native.summed_columns()],
    "exposures": _EXPOSURES,
}
_PHASES = ["experiment", "phase", "state", "definition"]


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file."""

    path: str
    kind: Kind
    groups: tuple[int, ...]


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


def contents(path: str) -> tuple[list[Piece], list[dict[str, Any]]]:
    """A file's pieces, or else the phases that it holds."""
    with parquet_file(path) as file:
        names = set(file.schema_arrow.names)
        if names.issuperset(_PHASES):
            return [], file.read(_PHASES).to_pylist()
        # Other tables have the columns of an exposure too, and sums beside them.
        kind: Kind = "player_windows" if "commands" in names else "exposures"
        if missing := [name for name in COLUMNS[kind] if name not in names]:
            raise InputError(
                f"{path}: there is no column {missing[0]!r}; a report reads what "
                "`slackline export` writes for the tables player_windows, exposures and phases"
            )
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
    return [Piece(path, kind, tuple(groups)) for groups in pieces], []
