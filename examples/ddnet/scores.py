"""Scores a run by the DDNet server's own time left, beside what replay predicts for it."""

import csv
import random
import sys
from collections import defaultdict
from statistics import fmean, quantiles
from typing import Any

from stage import FRAME_RATE, Played, Stage

PRICE = 500
# A run is cut into this many blocks of time. The intervals come from resampling them, with the same
# blocks for both arms.
BLOCKS = 12
RESAMPLES = 2000

# For each arm, the cost of each input in one block of time.
Block = list[list[float]]


def read_blocks(stage: Stage, played: Played, warm_up: int, seconds: int) -> list[Block]:
    names = list(played.players.values())
    blocks: list[Block] = [[[] for _ in names] for _ in range(BLOCKS)]
    with open(stage.log, newline="") as log:
        for row in csv.DictReader(log):
            slack = float(row["slack_ms"])
            due = (float(row["arrival_ms"]) + slack - played.began_ms) / 1e3 - warm_up
            if row["player"] in names and 0 <= due < seconds:
                costs = blocks[int(due / seconds * BLOCKS)][names.index(row["player"])]
                costs.append(slack if slack >= 0 else PRICE)
    # A block that is empty for both is an outage of the link.
    blocks = [block for block in blocks if any(block)]
    for arm, name in enumerate(names):
        if not blocks or not all(block[arm] for block in blocks):
            sys.exit(f"{name} did not play throughout:\n{stage.output(name)[-2000:]}")
    return blocks


def mean_costs(blocks: list[Block]) -> list[float]:
    return [sum(map(sum, arm)) / sum(map(len, arm)) for arm in zip(*blocks, strict=True)]


def average(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def summary(name: str, samples: list[list[float]], replayed: list[float]) -> dict[str, Any]:
    """`samples` has each arm's cost as measured, and then in each resample."""
    ratios = [costs[1] / costs[0] for costs in samples]
    cuts = quantiles(ratios[1:], n=40)
    return {
        "name": name,
        "cost_ms": samples[0],
        "replayed_cost_ms": replayed,
        "ratio": ratios[0],
        "ratio_interval": [cuts[0], cuts[-1]],
    }


def score(
    stage: Stage, all_played: list[Played], arms: dict[str, str], warm_up: int, seconds: int
) -> dict[str, Any]:
    """Averages within each kind of link, then across kinds, as `slackline replay` does."""
    model = ["--client", "ddnet", "--quantum", 20, "--fps", FRAME_RATE, "--warm-up", f"{warm_up}s"]
    policies = [word for policy in arms.values() for word in ("--policy", policy)]
    dice, traces, kinds = random.Random(1), [], defaultdict(list)
    for played in all_played:
        blocks = read_blocks(stage, played, warm_up, seconds)
        resampled = [dice.choices(blocks, k=len(blocks)) for _ in range(RESAMPLES)]
        samples = [mean_costs(one) for one in [blocks, *resampled]]
        replayed = [run["cost_ms"] for run in stage.ask("replay", played.trace, *model, *policies)]
        inputs = [sum(map(len, arm)) for arm in zip(*blocks, strict=True)]
        traces.append(summary(played.trace.stem, samples, replayed) | {"inputs": inputs})
        kinds[played.trace.stem.split("-")[0]].append([replayed, *samples])

    def mean_of(runs: list[list[list[float]]]) -> list[list[float]]:
        return [average(list(same)) for same in zip(*runs, strict=True)]

    means = {kind: mean_of(runs) for kind, runs in kinds.items()}
    means["all"] = mean_of(list(means.values()))
    summaries = [summary(kind, samples, replayed) for kind, (replayed, *samples) in means.items()]
    return {"arms": list(arms), "traces": traces, "kinds": summaries}


def table(results: dict[str, Any]) -> str:
    first, second = results["arms"]
    lines = [
        f"Cost in ms (buffering + {PRICE} x late share), with replay's prediction in brackets",
        f"{'':36}{first:>16}{second:>16}   ratio (95% interval)",
    ]
    for row in results["traces"] + results["kinds"]:
        pairs = zip(row["cost_ms"], row["replayed_cost_ms"], strict=True)
        costs = "".join(f"{f'{live:.1f} ({replayed:.1f})':>16}" for live, replayed in pairs)
        low, high = row["ratio_interval"]
        lines.append(f"{row['name']:36}{costs}   {row['ratio']:.2f} ({low:.2f} to {high:.2f})")
    return "\n".join(lines)
