"""`report`: an experiment's statistics from exported rows, summed here or on Ray."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from time import time_ns
from typing import TYPE_CHECKING, Any

from . import _exports, _native
from ._errors import InputError, need, refusals, warn
from ._exports import Contents, Kind
from ._results import Table
from ._sources import Progress
from ._workers import Cluster, Local

if TYPE_CHECKING:
    import pandas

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
        exports: Files of `slackline export`, or folders of them, such as archives: player_windows,
            and beside them phases, exposures and any outcomes.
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
    from . import _outcomes, _rows, _sums

    since_us, until_us = _micros("since", since), _micros("until", until)
    if since_us is not None and until_us is not None and since_us >= until_us:
        raise InputError(f"since ({since}) is not before until ({until}); swap them")
    # Rows are stored trimmed and in lower case.
    asked = zip(_exports.ATTRIBUTES, (platform, region, connection, build), strict=True)
    equal: dict[str, Any] = {key: it.strip().lower() for key, it in asked if it is not None}
    paths = _exports.files(exports)
    with Cluster() if ray else Local() as pool:
        files = [file for _, file in sorted(pool.each(_exports.contents, zip(paths)))]
        # Where files differ on a row or a phase, the newer export counts.
        files.sort(key=lambda file: -(file.until_us or 0))
        pieces = [piece for file in files for piece in file.pieces]
        stored = [row for file in files for row in file.phases]
        if not any(piece.kind == "player_windows" for piece in pieces):
            raise InputError("the exports hold no rows of player_windows")
        surveys = [found for _, found in sorted(pool.each(_rows.survey, zip(pieces)))]
        extents = _rows.merge_extents(surveys)
        name = _choose(experiment, extents, stored)
        distinct = {tuple(row.values()): row for row in stored if row["experiment"] == name}
        stored = list(distinct.values())
        question = {"experiment": name, "phase": phase, "simulated": simulated, "control": control}
        question |= {"since_us": since_us, "until_us": until_us, "narrowed": bool(equal)}
        with refusals():
            builder = _native.ReportBuilder(
                json.dumps(question),
                json.dumps(stored),
                json.dumps([extent for extent in extents if extent["experiment"] == name]),
                list({it[1:] for survey in surveys for it in survey.cohorts if it[0] == name}),
                _known_until(files, "player_windows", None),
                sequential,
                confidence,
            )
        phase, equal["simulated"], began_us = builder.scope()
        declared = [_outcomes.Declaration(*it) for it in builder.outcomes()]
        if declared and all(file.kind != "outcomes" for file in files):
            raise InputError(
                f"{name!r} has the outcome {declared[0].name!r}; add the file of "
                "`slackline export outcomes.parquet --table outcomes`"
            )
        warn(_doubts(phase, stored, files))

        tasks = _rows.with_rivals(pieces, surveys)
        played = [task for task in tasks if task[0].kind != "outcomes"]
        valued = [task for task in tasks if task[0].kind == "outcomes" and declared]
        count, total = itertools.count(1), len(played) + len(valued)

        def done() -> None:
            if progress:
                progress(next(count), total)

        whole = _sums.Wanted(name, phase, equal, since_us, until_us, began_us)
        sums = pool.merged(_sums.add_up, ((*it, whole) for it in played), _sums.merge, done)
        units, values = _outcomes.units(sums.members, since_us), _outcomes.merge()
        if valued:
            who = pool.share((sums.members, units))
            calls = ((*it, whole, declared, who) for it in valued)
            values = pool.merged(_outcomes.add_up, calls, _outcomes.merge, done)
        undated_us = dict(sorted(it for survey in surveys for it in survey.undated_us.items()))
        now_us = _known_until(files, "outcomes", until_us)
        outcomes = _outcomes.pairs(values, units, declared, undated_us, now_us)

        # A simulation's players have the same names in every run, and never really return.
        known_us = None if began_us is None else _known_until(files, "player_windows", until_us)
        while span := builder.next_pass():
            # An arm that ran for only a part of the time is compared over that part.
            if span != (since_us, until_us):
                part = replace(whole, since_us=span[0], until_us=span[1])
                again = ((*it, part) for it in played)
                sums = pool.merged(_sums.add_up, again, _sums.merge, lambda: None)
            for players in _sums.players(sums, outcomes, known_us):
                builder.add(players)
    with refusals():
        return Report(*builder.finish(any(file.kind == "exposures" for file in files)))


def _known_until(files: list[Contents], kind: Kind, until_us: int | None) -> int:
    """Up to when the files of one kind are complete, and are asked about."""
    now_us = time_ns() // 1000
    known_us = max((file.until_us or now_us for file in files if file.kind == kind), default=now_us)
    return known_us if until_us is None else min(known_us, until_us)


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


def _doubts(phase: int, stored: list[dict[str, Any]], files: list[Contents]) -> Iterator[str]:
    if all(row["phase"] != phase for row in stored):
        yield (
            f"the exports do not define phase {phase}, so its control and its weights are "
            "unknown; add the file of `slackline export phases.parquet --table phases`"
        )
    if all(file.kind != "exposures" for file in files):
        yield (
            "without exposures, players who left no rows cannot be counted, so no arm is shipped; "
            "add the file of `slackline export exposures.parquet --table exposures`"
        )
    if len({file.key for file in files if file.pieces and file.key}) > 1:
        yield (
            "the exports come from databases with different keys for pseudonyms, so a player who "
            "is in several counts as several; give new databases one key with "
            "`slackline database copy-key`"
        )
