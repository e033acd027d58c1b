"""Errors and warnings, in the caller's terms."""

import importlib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ._native import Refusal

_FLAG = re.compile(
    r"(?<![\w/\"'-])--(measure|(?:time|delay)-(?:column|unit)|interval|decimal|process"
    r"|(?:sequence|time)-field"
    r"|policy|holdout|as-recorded)\b(?: (?:(\d+|MS)|(one-way|round-trip|point|comma|s|us))\b)?"
)


class InputError(ValueError):
    """A trace, a policy or an option cannot be used. The text names the cause and the fix."""


class InputWarning(UserWarning):
    """Something was assumed about the input, or left out of it."""


def _with_keywords(message: str) -> str:
    """The Rust code names the command line's flags; here they are keyword arguments."""

    def keyword(match: re.Match[str]) -> str:
        flag, number, word = match.groups()
        return flag.replace("-", "_") + (f"={number}" if number else f'="{word}"' if word else "")

    return _FLAG.sub(keyword, message)


@contextmanager
def refusals() -> Iterator[None]:
    """Raises the native half's refusals as `InputError`."""
    try:
        yield
    except Refusal as error:
        raise InputError(_with_keywords(str(error))) from None


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into the package."""
    frame, level = sys._getframe(), 1
    inside = (__package__, "contextlib")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in inside:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(_with_keywords(message), InputWarning, stacklevel=level)


def need(module: str, extra: str) -> Any:
    """An optional dependency, or an error that says how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        name = module.partition(".")[0]
        advice = f"this needs {name}; install it, or slackline's extra [{extra}]"
        raise ModuleNotFoundError(advice, name=name) from error
