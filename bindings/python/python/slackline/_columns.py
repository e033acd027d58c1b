"""Arrays, data frames and Parquet files, as columns that the native half reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, need

# The limits of the command line's readers.
_MAX_ROWS = 20_000_000
_MAX_UNPACKED_BYTES = 4 << 30


@dataclass(frozen=True)
class Column:
    name: str
    cells: bytes | list[str]
    # How the bytes are read; see `Column` in source.rs.
    code: str = "d"


def as_array(values: Any, place: str) -> NDArray[Any]:
    """`values` as numbers or times. Whatever is masked, `None` or pandas' `NA` becomes NaN."""
    if isinstance(values, np.ma.MaskedArray):
        plain = as_array(values.data, place)
        gap = np.array("NaT", plain.dtype) if plain.dtype.kind in "mM" else np.nan
        return np.where(np.ma.getmaskarray(values), gap, plain)
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = values.to_numpy(dtype="datetime64[ns]")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            is_pandas = hasattr(values, "isna")
            array = values.to_numpy(float, na_value=np.nan) if is_pandas else array.astype(float)
    except (TypeError, ValueError) as cause:
        raise InputError(f"{place}: expected numbers in rows of one length ({cause})") from None
    if array.dtype.kind not in "iufmM":
        raise InputError(f"{place}: expected numbers, and the array holds {array.dtype}")
    return array


def numbers(name: str, array: NDArray[Any]) -> Column:
    if array.dtype.kind in "mM":
        ticks = array.astype(f"{array.dtype.kind}8[ns]").astype(np.int64)
        return Column(name, np.where(np.isnat(array), np.nan, ticks).tobytes(), "m")
    # Ids may have more digits than a double holds.
    if code := {"i": "q", "u": "Q"}.get(array.dtype.kind):
        return Column(name, array.astype(code).tobytes(), code)
    is_single = array.dtype.kind == "f" and array.dtype.itemsize == 4
    return Column(name, array.astype(np.float64).tobytes(), "f" if is_single else "d")


def is_frame(value: object) -> bool:
    """Whether `value` is a table of pandas, polars or pyarrow."""
    return hasattr(value, "columns") and hasattr(value, "shape")


def of_frame(frame: Any, place: str) -> list[Column]:
    """The columns of a data frame or a mapping, and pandas' index if it has a name."""
    if getattr(getattr(frame, "index", None), "name", None) is not None:
        frame = frame if frame.index.name in frame.columns else frame.reset_index()
    names = frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns)
    if len({len(frame[name]) for name in names}) > 1:
        raise InputError(f"{place}: the columns differ in length")
    return [_column(str(name), frame[name]) for name in names]


def _texts(name: str, cells: list[Any]) -> Column:
    def text(cell: Any) -> str:
        if isinstance(cell, bytes):
            return cell.hex()
        is_missing = cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>"))
        # No name, date or number is longer.
        return "" if is_missing else str(cell)[:128]

    return Column(name, [text(cell) for cell in cells])


def _column(name: str, values: Any) -> Column:
    def cells() -> list[Any]:
        return list(np.asarray(values, dtype=object).tolist())

    try:
        array = as_array(values, name)
    except InputError:
        return _texts(name, cells())
    # Names made of digits stay text, since "007" is not "7".
    if len(array) and isinstance(next(iter(np.asarray(values).flat)), str):
        return _texts(name, cells())
    if array.ndim != 1:
        raise InputError(f"column {name!r} is not one column; give each a name of its own")
    return numbers(name, array)


@contextmanager
def parquet_file(path: str) -> Iterator[Any]:
    """Opens a Parquet file, and names it in any error from reading it."""
    arrow, parquet = need("pyarrow", "parquet"), need("pyarrow.parquet", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (arrow.ArrowException, OSError) as cause:
        raise InputError(f"{path}: the Parquet file cannot be read ({cause})") from None


def of_parquet(path: str) -> list[Column]:
    types = need("pyarrow.types", "parquet")
    with parquet_file(path) as file:
        metadata = file.metadata
        groups = (metadata.row_group(at) for at in range(metadata.num_row_groups))
        if metadata.num_rows > _MAX_ROWS:
            raise InputError(f"{path}: there are more than {_MAX_ROWS} rows; split the capture")
        if sum(group.total_byte_size for group in groups) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: the file unpacks to more than 4 GiB; split the capture")
        plain = [field.name for field in file.schema_arrow if not types.is_nested(field.type)]
        return of_frame(file.read(plain, use_threads=False), path)
