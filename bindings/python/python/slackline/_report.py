"""`report`: an experiment's statistics from exported rows, summed here or on Ray."""

import bisect
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from . import _exports, _native
from ._errors import InputError, need, refusals, warn
from ._exports import Piece
from ._results import Table
from ._sources import Progress, workers
from ._workers import Cluster, Local

if TYPE_CHECKING:
    import pandas

    from ._sums import Survey

_READING = ("cohort", "arm", "metric", "statistic", "value", "difference", "ci_low", "ci_high")
_TOTALS = ("platform", "arm", "players", "starved_share", "buffering_ms", "cost_ms", "dilation")


class Report:
    """One phase of an experiment. It prints as `slackline report` does."""

    def __init__(self, fields: str, text: str) -> None:
        self._fields, self._text = fields, text
        whole = self.to_dict()
        self.verdicts: dict[str, dict[str, Any]] = {
            cohort["cohort"]: cohort["verdict"] for cohort in whole["cohorts"]
        }
        """For each cohort: the decision, the arm that it is about, and the reason."""
        self.platforms = Table(whole["platforms"], _TOTALS)
        """Totals for each platform and arm."""
        readings = (
            {"cohort": cohort["cohort"], "arm": arm["arm"], "units": arm["units"], **reading}
            for cohort in whole["cohorts"]
            for arm in cohort["arms"]
            for reading in arm["metrics"]
        )
        self.readings = Table(readings, (*_READING, "p_holm"))
        """A row for each cohort, arm, metric and statistic, with its distance from the control."""

    def to_dict(self) -> dict[str, Any]:
        """What `slackline report --format json` prints."""
        whole: dict[str, Any] = json.loads(self._fields)
        return whole

    def to_pandas(self) -> "pandas.DataFrame":
        """The readings."""
        return self.readings.to_pandas()

    def __repr__(self) -> str:
        return self._text.rstrip()


def report(
    exports: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    experiment: str | None = None,
    *,
    phase: int | None = None,
    control: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    platform: str | None = None,
    region: str | None = None,
    connection: str | None = None,
    build: str | None = None,
    simulated: bool | None = None,
    sequential: bool = True,
    confidence: float | None = None,
    ray: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Sums exported rows by player, and gives what `slackline report` gives on the same rows.

    Args:
        exports: Files of `slackline export`, or folders of them: player_windows, and beside them
            phases and exposures.
        experiment: Needed if the exports hold several.
        phase: By default the latest that the fleet has rows for, or else the latest.
        control: Another arm to compare with than the experiment's control.
        since: Only windows from this date or time on; in UTC unless it says otherwise.
        until: Only windows from before this.
        platform: Only this platform. `region`, `connection` and `build` work alike.
        simulated: Read the bots of a phase that also has people.
        sequential: Intervals that hold however often you look, or else at one planned look.
        confidence: Their confidence: 0.95 by default.
        ray: As for `sweep`.
        progress: Called with the number of pieces that are summed, and of all.
    """
    need("pyarrow", "parquet")
    from . import _sums

    since_us, until_us = _micros("since", since), _micros("until", until)
    if since_us is not None and until_us is not None and since_us >= until_us:
        raise InputError(f"since ({since}) is not before until ({until}); swap them")
    paths = _exports.files(exports)
    with Cluster() if ray else Local() as pool:
        contents = sorted(pool.each(_exports.contents, zip(paths)))
        pieces = [piece for _, (own, _) in contents for piece in own]
        stored = [row for _, (_, own) in contents for row in own]
        if not any(piece.kind == "player_windows" for piece in pieces):
            raise InputError("the exports hold no rows of player_windows")
        surveys = [found for _, found in sorted(pool.each(_sums.survey, zip(pieces)))]
        extents = _sums.merge_extents(surveys)
        name = _choose(experiment, extents, stored)
        stored = _stored_phases(name, stored)
        question = {"experiment": name, "phase": phase, "simulated": simulated, "control": control}
        with refusals():
            builder = _native.ReportBuilder(
                json.dumps(question | {"since_us": since_us, "until_us": until_us}),
                json.dumps(stored),
                json.dumps([extent for extent in extents if extent["experiment"] == name]),
                sequential,
                confidence,
            )
        phase, simulated, began_us = builder.scope()
        warn(_lacking(phase, stored, pieces))

        # Rows are stored trimmed and in lower case.
        asked = zip(_exports.ATTRIBUTES, (platform, region, connection, build), strict=True)
        equal: dict[str, Any] = {key: it.strip().lower() for key, it in asked if it is not None}
        equal["simulated"] = simulated
        wanted = _sums.Wanted(name, phase, equal, since_us, until_us, began_us)
        calls = ((piece, wanted, samples) for piece, samples in _samples(pieces, surveys))
        count = itertools.count(1)
        sums = pool.merged(
            _sums.add_up,
            calls,
            _sums.merge,
            lambda: progress and progress(next(count), len(pieces)),
        )
    for players in _sums.players(sums):
        builder.add(players)
    with refusals():
        return Report(*builder.finish(workers(1)))


def _micros(name: str, time: date | str | None) -> int | None:
    if time is None:
        return None
    try:
        moment = time if isinstance(time, datetime) else datetime.fromisoformat(str(time))
    except ValueError:
        expected = "a date (2026-03-01) or a time (2026-03-01T18:30:00Z)"
        raise InputError(f"{name}={time!r}: expected {expected}") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


def _choose(asked: str | None, extents: list[dict[str, Any]], stored: list[dict[str, Any]]) -> str:
    names: list[str] = sorted({extent["experiment"] for extent in extents})
    if asked is None and len(names) == 1:
        return names[0]
    if asked is None:
        problem = f"name one of the experiments {names}" if names else "no row is in an experiment"
        raise InputError(problem)
    if asked not in names and all(row["experiment"] != asked for row in stored):
        raise InputError(f"unknown experiment {asked!r}; there are {names}")
    return asked


def _stored_phases(name: str, stored: list[dict[str, Any]]) -> list[dict[str, Any]]:
    phases: dict[int, dict[str, Any]] = {}
    for row in stored:
        if row["experiment"] == name and phases.setdefault(row["phase"], row) != row:
            problem = f"two exports of phases differ on phase {row['phase']} of {name!r}"
            raise InputError(f"{problem}; keep only the newer")
    return list(phases.values())


def _lacking(phase: int, stored: list[dict[str, Any]], pieces: list[Piece]) -> Iterator[str]:
    if all(row["phase"] != phase for row in stored):
        yield (
            f"the exports do not define phase {phase}, so its control is a guess and its weights "
            "are unknown; add the file of `slackline export phases.parquet --table phases`"
        )
    if all(piece.kind != "exposures" for piece in pieces):
        yield (
            "without exposures, players who left no rows go unnoticed; add the file of "
            "`slackline export exposures.parquet --table exposures`"
        )


def _samples(
    pieces: list[Piece], surveys: list["Survey"]
) -> Iterator[tuple[Piece, list[tuple[str, dict[str, Any]]]]]:
    """Each piece, with the earliest row of every other one that begins within its span of time."""
    ordered = sorted(zip(pieces, surveys, strict=True), key=lambda pair: pair[1].first_us)
    starts = [survey.first_us for _, survey in ordered]
    for piece, survey in ordered:
        first = bisect.bisect_left(starts, survey.first_us)
        others = ordered[first : bisect.bisect_right(starts, survey.last_us)]
        alike = (pair for pair in others if pair[0] != piece and pair[0].kind == piece.kind)
        yield piece, [(other.path, its.sample) for other, its in alike]
