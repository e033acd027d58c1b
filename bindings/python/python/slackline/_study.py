"""`replay`, `inspect`, and one run as rows or as a plot."""

import csv
import json
from collections.abc import Iterable
from typing import Any, Unpack

from . import _native
from ._errors import InputError, warn
from ._results import Picture, Table
from ._sources import Options, Progress, Setup, Trace, Traces, source, sources, texts, workers

FIGURES = ("starved_share", "buffering_ms", "dilation", "cost_ms", "above_hindsight_ms")
_FACTS = ("file", "kind", "samples", "lost", "min_ms", "p50_ms", "p95_ms", "p99_ms", "max_ms")
_MEASURED = ("measured_buffering_ms", "measured_starved_share")


class Replay(Table):
    """A row for each trace and policy, as `slackline replay --format json` prints them."""

    _main = ("trace", "policy", *FIGURES, "measured_cost_ms")

    summary: Table
    """Each policy's mean over all kinds of link, and over each kind."""


def replay(
    traces: Traces,
    policy: str | Iterable[str] | None = None,
    *,
    hindsight: bool = False,
    as_recorded: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Replay:
    """Replays policies on traces, and gives what each would have cost.

    Args:
        traces: A file or a folder; `(time_ms, delay_ms)` with NaN for a lost packet; an array of
            shape (n, 2); delays alone, with `interval`; a data frame; a list of these; or a dict
            that names those in memory.
        policy: One or several, such as "fixed:window=400,margin=8". By default every window with
            every goal.
        hindsight: Also run the bound on every policy, and give each one's distance to it.
        as_recorded: Replay each recording under the policy that it ran with.
        threads: By default one for each core.
        progress: Called now and then with the number of runs that are done, and of all.
        options: See `Options`.
    """
    if as_recorded and (policy is not None or hindsight):
        raise InputError("as_recorded goes with neither policy nor hindsight")
    policies = None if as_recorded else texts(policy)
    with Setup(options).working() as model:
        loaded = [it.load() for it in sources(traces, options)]
        rows, means = _native.replay(workers(threads, progress), model, loaded, policies, hindsight)
    result = Replay(json.loads(rows))
    result.summary = Table(json.loads(means), ("policy", "kind", "traces", *FIGURES))
    return result


def inspect(
    traces: Traces,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Table:
    """Describes captures: a row of counts, percentiles and the kind of signal for each.

    The rows are those of `slackline inspect --format json`, and the arguments those of `replay`.
    """
    with Setup(options).working() as model:
        loaded = [it.load() for it in sources(traces, options)]
        found = _native.inspect(workers(threads, progress), model, loaded)
    rows = [row for text in found for row in json.loads(text)]
    warn(f"{row['file']}: {warning}" for row in rows for warning in row["warnings"])
    return Table(rows, (*_FACTS, *_MEASURED, "period.length_ms"))


def timeline(trace: Trace, policy: str, **options: Unpack[Options]) -> Table:
    """One run, with a row for each client frame, as `slackline replay --timeline` writes it."""
    with Setup(options).working() as model:
        text = _native.timeline(workers(1), model, source(trace, options).load(), policy)

    def value(name: str, cell: str) -> Any:
        return {"reason": str, "starved": int}.get(name, float)(cell) if cell else None

    rows = csv.DictReader(text.splitlines())
    return Table({name: value(name, cell) for name, cell in row.items()} for row in rows)


def plot(trace: Trace, policy: str | None = None, **options: Unpack[Options]) -> Picture:
    """Draws a run under `policy`; without one, the link's delay, its signal, its ACF and PSD."""
    with Setup(options).working() as model:
        return Picture(_native.plot(workers(), model, source(trace, options).load(), policy))
