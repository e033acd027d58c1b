"""Results that print well, in a terminal and in a notebook."""

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from . import _native
from ._errors import InputError, need

if TYPE_CHECKING:
    import pandas

_MOST_SHOWN = 60


def html_table(rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first row is the header, and the first `labels` columns are set to the left."""

    def line(cells: Sequence[str], tag: str) -> str:
        return "".join(
            f'<{tag} style="text-align:{"left" if at < labels else "right"}">'
            f"{html.escape(cell)}</{tag}>"
            for at, cell in enumerate(cells)
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows[1:])
    return f"<table><thead><tr>{line(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner}": it for inner, it in value.items()})
        else:
            flat[key] = value
    return flat


def _cell(name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if name.endswith("_share") or name == "dilation":
        return f"{value:.2%}"
    return f"{value:.1f}" if name.endswith("_ms") and abs(value) >= 1 else f"{value:.4g}"


class Table(list[dict[str, Any]]):
    """A list of dicts, one for each row. It prints its main columns; the rows hold them all."""

    _main: ClassVar[Sequence[str]] = ()

    def __init__(self, rows: Iterable[dict[str, Any]] = (), shown: Sequence[str] = ()) -> None:
        super().__init__(rows)
        self._shown = shown or self._main

    def to_pandas(self) -> "pandas.DataFrame":
        """Every row and column. A nested field becomes a column such as `period.length_ms`."""
        frame: pandas.DataFrame = need("pandas", "pandas").DataFrame(map(_flat, self))
        return frame

    def _grid(self) -> tuple[list[list[str]], int]:
        half = _MOST_SHOWN // 2
        is_cut = len(self) > _MOST_SHOWN
        rows = [_flat(row) for row in (self[:half] + self[-half:] if is_cut else self)]
        names = self._shown or list(rows[0])
        names = [name for name in names if any(row.get(name) is not None for row in rows)]
        cells = [[_cell(name, row.get(name)) for name in names] for row in rows]
        if is_cut:
            cells.insert(half, [f"({len(self) - _MOST_SHOWN} more)"] + [""] * (len(names) - 1))
        are_labels = [isinstance(rows[0].get(name), str) for name in names]
        return [names, *cells], [*are_labels, False].index(False)

    def __repr__(self) -> str:
        return _native.grid(*self._grid()).rstrip() if self else "(no rows)"

    def _repr_html_(self) -> str | None:
        return html_table(*self._grid()) if self else None


class Picture:
    """An SVG picture, which a notebook shows."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the SVG to a file."""
        if Path(path).suffix.lower() not in ("", ".svg"):
            raise InputError(f"{path}: the picture is SVG; end its name in .svg")
        Path(path).write_text(self.svg, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Picture: {len(self.svg):,} characters of SVG>"

    def _repr_svg_(self) -> str:
        return self.svg
