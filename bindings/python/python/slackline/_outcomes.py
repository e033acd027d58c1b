"""Each unit's outcomes from exported values: what the SQL function `unit_outcomes` does."""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ._exports import Piece
from ._rows import grouped, read, within
from ._sums import Wanted

_SECOND_US = 1_000_000
_SUMS = pa.schema(
    {"unit": pa.string(), "place": pa.int64(), "name": pa.string()}
    | {"value": pa.float64(), "happened": pa.bool_()}
)


class Declaration(NamedTuple):
    name: str
    # Of its values: its own, or a ratio's two.
    names: list[str]
    kind: str
    skips: bool
    delay_s: int
    period_s: int | None


def units(members: Any, since_us: int | None) -> Any:
    """Each unit that was still there at `since_us`, and the second of its exposure."""
    how = {
        "first": ("first_us", "min"),
        "last": ("last_us", "max"),
        "by_match": ("by_match", "any"),
    }
    found = grouped(members, ["unit"], **how).filter(within("last", since_us, None))
    seconds = pc.divide(found["first"], _SECOND_US)
    return found.select(["unit", "by_match"]).append_column("exposed_s", seconds)


def add_up(
    piece: Piece, rivals: list[Piece], wanted: Wanted, declared: list[Declaration], who: Any
) -> Any:
    """Sums values by unit, declaration and name. `who` is the members, and their `units`."""
    members, all_units = who
    experiment, is_undated = pc.field("experiment"), pc.field("time").is_null()
    is_own = (experiment == wanted.experiment) & pc.field("phase").isin([0, wanted.phase])
    is_timely = is_undated | within("time", wanted.since_us, wanted.until_us)
    rows = read(piece, rivals).filter(((experiment == "") | is_own) & is_timely)

    # A match gets the values that name it, and those of its players that name no match.
    columns = ["unit", "name", "time", "value"]
    own = rows.join(members, "player", join_type="inner", use_threads=False)
    own = own.filter(~pc.field("by_match") | (pc.field("match_id") == ""))
    named = rows.append_column("unit", rows["match_id"])
    named = named.filter(pc.is_in(named["unit"], all_units.filter(all_units["by_match"])["unit"]))
    rows = pa.concat_tables([own.select(columns), named.select(columns)])
    rows = rows.join(all_units, "unit", join_type="inner", use_threads=False)

    age_s = pc.subtract(pc.divide(rows["time"], _SECOND_US), rows["exposed_s"])
    rows = rows.append_column("age_s", age_s)
    rows = rows.append_column("happened", pc.not_equal(rows["value"], 0))
    parts = []
    for place, it in enumerate(declared):
        end_s = None if it.period_s is None else it.delay_s + it.period_s
        counts = pc.field("name").isin(it.names) & (is_undated | within("age_s", it.delay_s, end_s))
        part = rows.filter(counts)
        parts.append(part.append_column("place", pa.repeat(place, len(part))))
    return merge(*parts)


def merge(*parts: Any) -> Any:
    rows = pa.concat_tables([_SUMS.empty_table(), *(it.select(_SUMS.names) for it in parts)])
    keys = ["unit", "place", "name"]
    return grouped(rows, keys, value=("value", "sum"), happened=("happened", "any"))


def pairs(
    sums: Any, all_units: Any, declared: list[Declaration], undated_us: dict[str, int], now_us: int
) -> Any:
    """Each unit, and its numerator and denominator of each outcome. (0, 0) leaves it out."""
    columns, exposed_s = {"unit": all_units["unit"]}, all_units["exposed_s"]
    for place, it in enumerate(declared):
        own = sums.filter(pc.field("place") == place)
        named = [own.filter(pc.field("name") == name) for name in it.names]
        found = [rows.take(pc.index_in(all_units["unit"], rows["unit"])) for rows in named]
        above = found[0]["happened" if it.kind == "share" else "value"].cast(pa.float64())
        below = found[-1]["value"].fill_null(0.0) if it.kind == "ratio" else 1.0
        # A unit waits for the end of its period, whether it has a value or not. Values with no
        # time are final, so they end the wait of every unit that was exposed before they came.
        wait_s = it.delay_s + (it.period_s or 0)
        latest_s = max(now_us // _SECOND_US - wait_s, undated_us.get(it.names[0], 0) // _SECOND_US)
        counts = pc.or_(pc.less_equal(exposed_s, latest_s), wait_s == 0)
        if it.skips:
            counts = pc.and_(counts, pc.is_in(all_units["unit"], own["unit"]))
        columns[f"numerator {place}"] = pc.if_else(counts, above.fill_null(0.0), 0.0)
        columns[f"denominator {place}"] = pc.if_else(counts, below, 0.0)
    return pa.table(columns)
