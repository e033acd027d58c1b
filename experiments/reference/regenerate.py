"""Writes seeded data, and what other statistics packages make of it, for the Rust tests.

With --check it writes nothing, and fails if the files in the repository are out of date.
docs/statistics.md says how to install the packages.
"""

import argparse
import json
import math
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tea_tasting as tt
from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import (
    QuantileClusteredStatistic,
    RatioStatistic,
    SampleMeanStatistic,
)
from growthbook.core import gbhash
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests

ROOT = Path(__file__).resolve().parents[2]
VALUES = ROOT / "experiments/reference/values.json"
SESSIONS_CSV = ROOT / "examples/sessions.csv"
SESSIONS_PARQUET = ROOT / "tests/experiments/sessions.parquet"

Json = dict[str, Any]
Floats = NDArray[np.float64]
COLUMNS = ["starved", "commands", "earlier_starved", "earlier_commands"]


def players(rng: np.random.Generator, count: int, effect: float) -> Floats:
    """A row of COLUMNS for each player. Links are skewed, and a third of the players are new."""
    link = np.minimum(rng.lognormal(-4.5, 1.0, count), 0.5)
    commands = np.ceil(rng.lognormal(8.0, 0.8, count)).astype(int)
    earlier = np.ceil(commands * rng.lognormal(0, 0.3, count)) * (rng.random(count) > 1 / 3)
    starved = rng.binomial(commands, link * effect)
    columns = [starved, commands, rng.binomial(earlier.astype(int), link), earlier]
    return np.column_stack(columns).astype(float)


def two_arms(control: Floats, arm: Floats) -> Any:
    both = np.vstack([control, arm])
    variant = [0] * len(control) + [1] * len(arm)
    return pa.table({"variant": variant, **{name: both[:, at] for at, name in enumerate(COLUMNS)}})


def tea(metric: Any, control: Floats, arm: Floats) -> Json:
    result = metric.analyze(two_arms(control, arm), 0, 1, "variant")
    return {
        "difference": result.effect_size,
        "ci_low": result.effect_size_ci_lower,
        "ci_high": result.effect_size_ci_upper,
        "p_value": result.pvalue,
        "lift": result.rel_effect_size,
        "lift_low": result.rel_effect_size_ci_lower,
        "lift_high": result.rel_effect_size_ci_upper,
    }


def interval(difference: float, ends: Any, p_value: float) -> Json:
    return {"difference": difference, "ci_low": ends[0], "ci_high": ends[1], "p_value": p_value}


def welch(control: Floats, arm: Floats, confidence: float = 0.95) -> Json:
    result = stats.ttest_ind(arm, control, equal_var=False)
    ends = result.confidence_interval(confidence)
    return interval(arm.mean() - control.mean(), ends, result.pvalue)


def sequential(control: Floats, arm: Floats, confidence: float) -> Json:
    def mean(values: Floats) -> Any:
        return SampleMeanStatistic(n=len(values), sum=values.sum(), sum_squares=values @ values)

    def ratio(rows: Floats) -> Any:
        return RatioStatistic(
            n=len(rows),
            m_statistic=mean(rows[:, 0]),
            d_statistic=mean(rows[:, 1]),
            m_d_sum_of_products=rows[:, 0] @ rows[:, 1],
        )

    config = SequentialConfig(
        difference_type="absolute", alpha=1 - confidence, sequential_tuning_parameter=1000
    )
    result = SequentialTwoSidedTTest(ratio(control), ratio(arm), config).compute_result()
    return interval(result.expected, result.ci, result.p_value)


def comparison(control: Floats, arm: Floats, confidence: float) -> Json:
    level = {"confidence_level": confidence}
    case = {
        "control": len(control),
        "arm": len(arm),
        "confidence": confidence,
        "mean_scipy": welch(control[:, 0], arm[:, 0], confidence),
        "mean": tea(tt.Mean("starved", **level), control, arm),
        "ratio": tea(tt.RatioOfMeans(*COLUMNS[:2], **level), control, arm),
        "sequential": sequential(control, arm, confidence),
    }
    if min(len(control), len(arm)) >= 50:
        case["cuped"] = tea(tt.RatioOfMeans(*COLUMNS, **level), control, arm)
    return case


def tail(control: Floats, arm: Floats, share: float, match_size: int) -> Json:
    """Woodruff's interval, from NumPy's quantiles and gbstats' variance of a clustered share."""
    z = stats.norm.ppf(0.975)

    def estimate(rows: Floats) -> tuple[float, float]:
        values = rows[:, 0] / rows[:, 1]
        ranks = stats.rankdata(values, method="ordinal")
        below = (ranks <= round(share * len(values))).reshape(-1, match_size).sum(axis=1)
        variance = QuantileClusteredStatistic(
            n=len(values),
            n_star=len(values),
            nu=share,
            quantile_hat=0,
            quantile_lower=0,
            quantile_upper=0,
            main_sum=below.sum(),
            main_sum_squares=below @ below,
            denominator_sum=len(values),
            denominator_sum_squares=len(values) * match_size,
            main_denominator_sum_product=below.sum() * match_size,
            n_clusters=len(below),
        ).get_cluster_variance
        margin = z * math.sqrt(variance)
        low, middle, high = np.quantile(values, [share - margin, share, min(share + margin, 1)])
        return middle, (high - low) / (2 * z)

    (base, base_error), (own, own_error) = estimate(control), estimate(arm)
    difference, error = own - base, math.hypot(base_error, own_error)
    ends = stats.norm.interval(0.95, difference, error)
    expected = interval(difference, ends, 2 * stats.norm.sf(abs(difference) / error))
    return {"share": share, "match_size": match_size, "expected": expected}


def power(control: Floats, effect: float) -> Json:
    """For two equal arms, each with the variance of the control's players."""
    data = two_arms(control, control[:0])
    metric = tt.RatioOfMeans(*COLUMNS[:2], effect_size=effect, use_t=False, n_obs=2 * len(control))
    return {
        "effect": effect,
        "power": metric.solve_power(data, "power")[0].power,
        "units": metric.solve_power(data, "n_obs")[0].n_obs,
    }


def cochran(control: Floats, arm: Floats, cohorts: int) -> Json:
    pairs = list(zip(np.split(control[:, 0], cohorts), np.split(arm[:, 0], cohorts), strict=True))
    effects = np.array([a.mean() - c.mean() for c, a in pairs])
    variances = np.array([stats.sem(a) ** 2 + stats.sem(c) ** 2 for c, a in pairs])
    with np.errstate(invalid="ignore"):
        test = combine_effects(effects, variances).test_homogeneity()
    return {"cohorts": cohorts, "p_value": test.pvalue}


def sample_ratio(units: list[int], weights: list[float]) -> Json:
    p_value = stats.chisquare(units, np.array(weights) * sum(units)).pvalue
    return {"units": units, "weights": weights, "p_value": p_value}


def sessions(rng: np.random.Generator) -> list[Json]:
    """A studio's table: one to four rows for each player, whose ids have leading zeros."""
    rows = []
    for number in range(240):
        arm = ["control", "long", "short"][number % 3]
        link = rng.lognormal(-4.0, 0.6) * {"control": 1.0, "long": 0.6, "short": 1.1}[arm]
        wait = rng.gamma(6, 3) + {"control": 0, "long": 6, "short": -1}[arm]
        for _ in range(rng.integers(1, 5)):
            commands = int(rng.lognormal(8.5, 0.6))
            rows.append(
                {
                    "player": f"{number:04}",
                    "arm": arm,
                    "platform": ["console", "pc"][number % 2],
                    "starved": int(rng.binomial(commands, link)),
                    "commands": commands,
                    "buffering_ms": round(wait * rng.lognormal(0, 0.1), 2),
                }
            )
    return rows


def analysis(rows: list[Json]) -> list[Json]:
    def units(arm: str) -> Floats:
        by_player: dict[str, list[list[float]]] = {}
        for row in rows:
            if row["arm"] == arm:
                sums = [row["starved"], row["commands"], row["buffering_ms"], 1]
                by_player.setdefault(row["player"], []).append(sums)
        return np.array([np.sum(own, axis=0) for own in by_player.values()])

    control, ratios, means = units("control"), [], []
    for name in ["long", "short"]:
        arm = units(name)
        ratio = tea(tt.RatioOfMeans(*COLUMNS[:2]), control, arm)
        mean = welch(control[:, 2] / control[:, 3], arm[:, 2] / arm[:, 3])
        ratios.append({"arm": name, "metric": "starved/commands", **ratio})
        means.append({"arm": name, "metric": "buffering_ms", **mean})
    return ratios + means


def values(rng: np.random.Generator, rows: list[Json]) -> Json:
    control, arm = players(rng, 600, 1.0), players(rng, 600, 0.6)
    sizes = [(2, 2, 0.95), (3, 7, 0.95), (25, 12, 0.99), (60, 200, 0.9), (600, 600, 0.95)]
    p_values = [0.04, 0.001, 0.6, 0.011, 0.012, 0.3]
    ids = ["7", "007", "7.0", "76561198000000001", "jos\u00e9", "jose\u0301", "用户", "😀🎮", " a "]
    return {
        "control": control.astype(int).tolist(),
        "arm": arm.astype(int).tolist(),
        "comparisons": [comparison(control[:c], arm[:a], level) for c, a, level in sizes],
        "tails": [tail(control, arm, *case) for case in [(0.95, 1), (0.99, 1), (0.95, 4)]],
        "power": [power(control, effect) for effect in [0.0005, 0.003]],
        "cochran": [cochran(control, arm, cohorts) for cohorts in [2, 5]],
        "sample_ratio": [
            sample_ratio([5040, 4960], [0.5, 0.5]),
            sample_ratio([700, 170, 130], [0.7, 0.2, 0.1]),
            sample_ratio([5200, 4800], [0.5, 0.5]),
        ],
        "holm": {
            "p_values": p_values,
            "corrected": list(multipletests(p_values, method="holm")[1]),
        },
        "sessions": analysis(rows),
        "hashes": [[seed, id_, gbhash(seed, id_, 2)] for seed in ["e", "fenêtres"] for id_ in ids],
    }


def close(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(close(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(close, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9)
    return a == b


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only compare with the files")
    check = parser.parse_args().check

    rng = np.random.default_rng(1)
    rows = sessions(rng)
    reference = values(rng, rows)
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    csv = "".join(",".join(map(str, line)) + "\n" for line in lines)
    exact = [{**row, "buffering_ms": Decimal(str(row["buffering_ms"]))} for row in rows]
    if check:
        fresh = {
            VALUES: close(json.loads(VALUES.read_text()), reference),
            SESSIONS_CSV: SESSIONS_CSV.read_text() == csv,
            SESSIONS_PARQUET: pq.read_table(SESSIONS_PARQUET).to_pylist() == exact,
        }
        stale = [str(path.relative_to(ROOT)) for path, same in fresh.items() if not same]
        sys.exit(f"out of date: {', '.join(stale)}; run without --check" if stale else 0)

    entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in reference.items())
    VALUES.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    SESSIONS_CSV.write_text(csv)
    # The types that data frames and warehouses pick: categories, short integers and decimals.
    category = pa.dictionary(pa.int8(), pa.string())
    types = [pa.string(), category, category, pa.int16(), pa.uint32(), pa.decimal128(9, 2)]
    schema = pa.schema(zip(rows[0], types, strict=True))
    pq.write_table(pa.Table.from_pylist(exact, schema), SESSIONS_PARQUET, row_group_size=250)


if __name__ == "__main__":
    main()
