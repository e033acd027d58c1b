"""What callers may pass as traces and as options."""

import errno
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _columns, _native
from ._columns import Column, as_array, is_frame, numbers
from ._errors import InputError, refusals, warn

Trace: TypeAlias = str | os.PathLike[str] | ArrayLike | tuple[Any, Any] | Mapping[str, Any]
Traces: TypeAlias = Trace | Iterable[Trace]
Duration: TypeAlias = float | str
Progress: TypeAlias = Callable[[int, int], object]

_MAX_THREADS = 1024
_DELAYS = {"delay", "delay_ms", "rtt", "rtt_ms", "arrival_ms"}


class Options(TypedDict, total=False):
    """The command line's flags for reading captures and for the replay model.

    A duration is milliseconds, or a text with a unit, such as "4s".
    """

    measure: Literal["one-way", "round-trip"]
    time_column: str | int
    delay_column: str | int
    arrival_column: str | int
    sequence_column: str | int
    link_column: str | int
    only: str | int | Sequence[str | int]
    sequence_field: str
    time_field: str
    time_unit: Literal["s", "ms", "us", "ns"]
    delay_unit: Literal["s", "ms", "us", "ns"]
    interval: Duration
    decimal: Literal["point", "comma"]
    price: float
    extrapolation_price: float
    floor: Duration
    fps: float
    frames: str | os.PathLike[str] | ArrayLike
    process: str
    downlink: Trace
    pacing: Literal["frame", "deadline"]
    client: str
    quantum: Duration
    tick: Duration
    slew: float
    start: Duration
    headroom: Duration
    extrapolate: int
    predict_when: Literal["auto", "run", "late"]
    stand_still_after: Duration
    warm_up: Duration
    tail: Duration


@dataclass(frozen=True)
class Loaded:
    """What the native half takes: a file that it reads itself, or columns."""

    place: str
    columns: list[Column] | None
    is_parquet: bool = False


@dataclass(frozen=True)
class Source:
    """A file that has not been opened yet, or columns with a name."""

    place: str
    columns: list[Column] | None = None

    def load(self) -> Loaded:
        # A pipe cannot be looked into and then read again.
        if self.columns is None and os.path.isfile(self.place):
            with open(self.place, "rb") as file:
                if file.read(4) == b"PAR1":
                    return Loaded(self.place, _columns.of_parquet(self.place), is_parquet=True)
        return Loaded(self.place, self.columns)


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def existing(path: Any) -> str:
    name = os.path.expanduser(os.fsdecode(path))
    if not os.path.exists(name):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return name


def _is_column(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return not value or value[0] is None or isinstance(value[0], Number | np.generic)
    return hasattr(value, "__array__") and not is_frame(value) and np.ndim(value) == 1


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(cell, str) for cell in value)


def _is_table(value: Any) -> bool:
    """Whether `value` holds one trace's columns, by name."""
    if isinstance(value, Mapping):
        is_flat = (_is_column(it) or _is_names(it) for it in value.values())
        return not _DELAYS.isdisjoint(value) and all(is_flat)
    return is_frame(value)


def _is_in_memory(value: Any) -> bool:
    """Whether `value` is one trace, as against a path or a collection of traces."""
    if _is_table(value) or _is_column(value):
        return True
    if isinstance(value, list | tuple):
        is_pair = isinstance(value, tuple) and len(value) == 2 and all(map(_is_column, value))
        return is_pair or (_is_column(value[0]) and len(value[0]) == 2)
    return isinstance(value, np.ndarray)


def _delay_name(options: Options) -> str:
    return f"delay_{options.get('delay_unit') or 'ms'}"


def _with_its_times(value: Any, options: Options) -> Any:
    """Makes a column of the times that index a series, or a frame of one column."""
    index = getattr(value, "index", None)
    if getattr(getattr(index, "dtype", None), "kind", "") not in ("m", "M"):
        return value
    frame = value if is_frame(value) else value.to_frame(_delay_name(options))
    return frame.rename_axis(frame.index.name or "time") if len(frame.columns) == 1 else frame


def _in_memory(name: str, value: Any, options: Options) -> Source:
    value = _with_its_times(value, options)
    if _is_table(value):
        table = _columns.of_frame(value, name)
        if len(table) == 1 and options.get("interval") is None:
            raise InputError(f"{name}: there is one column; add one of times, or pass interval=10")
        return Source(name, table)
    if isinstance(value, tuple) and len(value) == 2 and all(map(_is_column, value)):
        arrays = [as_array(column, name) for column in value]
    else:
        array = as_array(value, name)
        if array.ndim != 1 and array.shape[1:] != (2,):
            shapes = "(n,) for delays, or (n, 2) for times and delays"
            raise InputError(f"{name}: the array's shape is {array.shape}; expected {shapes}")
        arrays = [array] if array.ndim == 1 else [array[:, 0], array[:, 1]]
    *times, delays = arrays
    if not len(delays):
        raise InputError(f"{name}: there are no rows")
    if not times and options.get("interval") is None:
        raise InputError(
            f"{name}: delays alone need the time between packets; pass interval=10, "
            "or give a tuple of two arrays: (time_ms, delay_ms)"
        )
    columns = []
    for time in times:
        if len(time) != len(delays):
            raise InputError(f"{name}: there are {len(time)} times and {len(delays)} delays")
        if not (known := np.isfinite(time)).all():
            problem = "the time is missing; for a lost packet, make only the delay NaN"
            raise InputError(f"{name}: index {known.argmin()}: {problem}")
        columns.append(numbers(f"time_{options.get('time_unit') or 'ms'}", time))
    return Source(name, [*columns, numbers(_delay_name(options), delays)])


def sources(traces: Any, options: Options) -> list[Source]:
    """Files first, each once, and then what is in memory."""
    named: list[tuple[str, Any]]
    if is_path(traces) or _is_in_memory(traces):
        named = [("trace", traces)]
    elif isinstance(traces, Mapping):
        named = [(str(name), value) for name, value in traces.items()]
        if any(is_path(value) for _, value in named):
            raise TypeError("a dict names arrays; files keep their own names, so list them")
    elif isinstance(traces, Iterable):
        named = [(f"trace-{number}", value) for number, value in enumerate(traces, 1)]
    else:
        named = [("trace", traces)]
    if not named:
        raise InputError("there are no traces")
    for _, value in named:
        if not (is_path(value) or _is_in_memory(value)):
            kinds = "a path, an array, a tuple of times and delays, or a data frame"
            other = "another tuple" if isinstance(value, tuple) else type(value).__name__
            raise TypeError(f"a trace is {kinds}, not {other}")
    with refusals():
        files = _native.files([existing(value) for _, value in named if is_path(value)])
    held = [_in_memory(name, value, options) for name, value in named if not is_path(value)]
    return [Source(str(file)) for file in files] + held


def source(trace: Any, options: Options) -> Source:
    found = sources(trace, options)
    if len(found) > 1:
        raise InputError(f"expected one trace, and there are {len(found)}")
    return found[0]


class Setup:
    """Options in a form that can go to another process."""

    def __init__(self, options: Options) -> None:
        known = Options.__annotations__
        if unknown := [key for key in options if key not in known]:
            raise TypeError(f"unknown option {unknown[0]!r}; expected one of {', '.join(known)}")
        given: dict[str, Any] = {key: it for key, it in options.items() if it is not None}
        frames, downlink = given.pop("frames", None), given.pop("downlink", None)
        if isinstance(given.get("only"), list | tuple):
            given["only"] = "\n".join(map(str, given["only"]))
        self._values = {key: str(value) for key, value in given.items()}
        self._downlink = None if downlink is None else source(downlink, options)
        self._frames = None
        if is_path(frames):
            self._frames = Source(existing(frames))
        elif frames is not None:
            if not _is_column(frames):
                raise InputError("frames: expected a file, or one array of frames' lengths in ms")
            self._frames = Source("frames", [numbers("frame_ms", as_array(frames, "frames"))])

    def model(self) -> _native.Model:
        frames, downlink = (it.load() if it else None for it in (self._frames, self._downlink))
        return _native.Model(self._values, frames, downlink)

    @contextmanager
    def working(self) -> Iterator[_native.Model]:
        """The model, with its refusals raised and its warnings given in Python's way."""
        with refusals():
            model = self.model()
            yield model
        warn(model.take_warnings())


def workers(
    threads: int | None = None, progress: Progress | None = None
) -> tuple[int, Progress | None]:
    if threads is not None and not 1 <= operator.index(threads) <= _MAX_THREADS:
        raise InputError(f"threads={threads}: expected 1 to {_MAX_THREADS}")
    return threads or 0, progress


def texts(policy: str | Iterable[str] | None) -> list[str]:
    """One policy or several. None leaves the choice to the native half."""
    if policy is None:
        return []
    found = [policy] if isinstance(policy, str) else list(policy)
    if not found:
        raise InputError("policy: the list is empty; leave it out for the default ones")
    if not all(isinstance(text, str) for text in found):
        raise TypeError('a policy is a text, such as "fixed:window=400,margin=8"')
    return found
