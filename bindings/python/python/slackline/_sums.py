"""The tasks that sum play: what Postgres' roll-ups do, on one piece of an export at a time.

Every sum is of integers, so it is the same in whatever order the pieces are merged.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from . import _native
from ._exports import SUMS, Piece
from ._rows import all_of, cells, enrolled, grouped, read, within

_LABELS = ["unit", "player", "arm", "cohort", "platform"]
_HOUR_US = 3_600_000_000
_DAY_US = 24 * _HOUR_US
_EARLIER_HOURS = 336
_SUMMED = {name: (name, "sum") for name in SUMS}
_SPANNED = {"first_us": ("first_us", "min"), "last_us": ("last_us", "max")}


@dataclass(frozen=True)
class Wanted:
    """The rows to sum. `equal` has the value that each of some columns must have."""

    experiment: str
    phase: int
    equal: dict[str, Any]
    since_us: int | None
    until_us: int | None
    began_us: int | None


@dataclass(frozen=True)
class Sums:
    # Of each player in each unit, arm, cohort and platform. `first_us` is from the whole phase;
    # `is_seen` says whether they have a row or an exposure in the wanted times.
    players: Any
    # Of each player's play before the experiment.
    earlier: Any
    # Who has any window in the phase. Only their earlier play counts, also in others' matches.
    active: Any
    # Each unit's players, on any platform and at any time, with their first and last times.
    members: Any
    # Each player's first and last play of each UTC day, in the experiment or not.
    days: Any


def earlier_span(began_us: int | None) -> tuple[int, int]:
    """The whole hours within the two weeks before `began_us`."""
    if began_us is None:
        return 0, 0
    return (-(-began_us // _HOUR_US) - _EARLIER_HOURS) * _HOUR_US, began_us // _HOUR_US * _HOUR_US


def add_up(piece: Piece, rivals: list[Piece], wanted: Wanted) -> Sums:
    rows = read(piece, rivals)
    rows = rows.append_column("first_us", rows["time"]).append_column("last_us", rows["time"])
    is_alike, is_played = (
        pc.field("simulated") == wanted.equal["simulated"],
        pc.field("windows") > 0,
    )
    earlier = rows.filter(within("time", *earlier_span(wanted.began_us)) & is_alike)
    later = rows.filter(within("time", wanted.began_us, None) & is_alike & is_played)
    later = later.append_column("day", pc.divide(later["time"], _DAY_US))

    phase = (pc.field("experiment") == wanted.experiment) & (pc.field("phase") == wanted.phase)
    rows = enrolled(rows, piece).filter(phase)
    rows = rows.append_column(
        "unit", pc.if_else(rows["by_match"], rows["match_id"], rows["player"])
    )
    own = rows.filter(all_of([pc.field(name) == value for name, value in wanted.equal.items()]))
    is_wanted = within("time", wanted.since_us, wanted.until_us)
    inside, outside = own.filter(is_wanted), own.filter(~is_wanted)

    def part(rows: Any, is_seen: bool) -> Any:
        columns = {name: rows[name] for name in [*_LABELS, "forced", "first_us"]}
        columns |= {name: pc.multiply(rows[name], int(is_seen)) for name in SUMS}
        columns["last_us"] = pc.if_else(pc.greater(columns["windows"], 0), rows["time"], None)
        return pa.table(columns | {"is_seen": pa.repeat(is_seen, len(rows))})

    players = pa.concat_tables([part(inside, True), part(outside, False)])
    return merge(Sums(players, earlier, rows.filter(is_played), rows.filter(is_alike), later))


def merge(*parts: Sums) -> Sums:
    def merged(field: str, keys: list[str], **how: tuple[str, str]) -> Any:
        return grouped(pa.concat_tables(getattr(part, field) for part in parts), keys, **how)

    return Sums(
        merged("players", [*_LABELS, "forced"], **_SUMMED, **_SPANNED, is_seen=("is_seen", "any")),
        merged("earlier", ["player"], **_SUMMED),
        merged("active", ["player"]),
        merged("members", ["unit", "player"], **_SPANNED, by_match=("by_match", "any")),
        merged("days", ["player", "day"], **_SPANNED),
    )


def _returned(players: Any, days: Any, known_until_us: int | None) -> Any:
    """Whether each played 24 to 48 hours after their exposure; null until that is over."""
    if known_until_us is None:
        return pa.nulls(len(players), pa.bool_())
    numbers, exposed = pa.array(range(len(players)), pa.int64()), players["first_us"]
    since, until = pc.add(exposed, _DAY_US), pc.add(exposed, 2 * _DAY_US)
    asked = pa.table({"at": numbers, "player": players["player"], "since": since, "until": until})
    # A day's play spans under 24 hours, so if it meets these 24, one of its ends is within them.
    meets = (pc.field("last_us") >= pc.field("since")) & (pc.field("first_us") < pc.field("until"))
    back = asked.join(days, "player", join_type="inner").filter(meets)
    return pc.if_else(pc.less_equal(until, known_until_us), pc.is_in(numbers, back["at"]), None)


def players(
    sums: Sums, outcomes: Any, known_until_us: int | None
) -> Iterator[list["_native._PlayerTotals"]]:
    """The players as the native half takes them, some at a time.

    `outcomes` has a column `unit`, and then each outcome's numerator and denominator. Whether a
    player returned is told only from play before `known_until_us`.
    """
    order = ["unit", "cohort", "player", "arm", "platform", "forced"]
    seen = sums.players.filter(pc.field("is_seen")).sort_by([(it, "ascending") for it in order])
    seen = seen.append_column("until_us", pc.coalesce(seen["last_us"], seen["first_us"]))
    seen = seen.append_column("returned", _returned(seen, sums.days, known_until_us))

    def beside(rows: Any, key: str) -> Any:
        found = rows.take(pc.index_in(seen[key], rows[key])).drop_columns(key)
        return pa.table({name: found[name].fill_null(0) for name in found.column_names})

    earlier = sums.earlier.filter(pc.is_in(sums.earlier["player"], sums.active["player"]))
    tables = [seen.select(SUMS), beside(earlier, "player"), beside(outcomes, "unit")]
    step = 50_000
    for first in range(0, len(seen), step):
        now = seen.slice(first, step)
        numbers = (
            cells(it.slice(first, step), it.column_names) if it.num_columns else [()] * len(now)
            for it in tables
        )
        yield list(
            zip(
                cells(now, _LABELS),
                now["forced"].to_pylist(),
                cells(now, ["first_us", "until_us"]),
                now["returned"].to_pylist(),
                zip(*numbers, strict=True),
                strict=True,
            )
        )
