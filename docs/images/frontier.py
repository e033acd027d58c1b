"""Draws frontier.svg from a sweep's results.csv and a cross-validation's JSON.

python3 frontier.py RESULTS.csv VALIDATION.json > frontier.svg
"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import mean

Row = Mapping[str, str]
Point = tuple[float, float]

BUFFERING_MS = (10, 45)
STARVED_PERCENT = (0, 10)
WINDOWS = {"fixed", "crossings", "acf", "psd"}


def frontier(rows: Iterable[Row]) -> list[Point]:
    """The policies that no other beats on both axes, with kinds of link weighed equally."""
    runs: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        runs[row["policy"]][row["kind"]].append(row)

    def average(policy: str, field: str) -> float:
        return mean(mean(float(row[field]) for row in kind) for kind in runs[policy].values())

    points = [(average(one, "buffering_ms"), 100 * average(one, "starved_share")) for one in runs]
    best: list[Point] = []
    for point in sorted(points):
        if not best or point[1] < best[-1][1]:
            best.append(point)
    return [(x, y) for x, y in best if x <= BUFFERING_MS[1] and y <= STARVED_PERCENT[1]]


def place(buffering: float, starved: float) -> Point:
    across = (buffering - BUFFERING_MS[0]) / (BUFFERING_MS[1] - BUFFERING_MS[0])
    return round(64 + 556 * across, 1), round(290 - 270 * starved / STARVED_PERCENT[1], 1)


def text(x: float, y: float, words: str, anchor: str = "middle", fill: str = "#444") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def axes() -> Iterable[str]:
    for percent in range(0, STARVED_PERCENT[1] + 1, 2):
        x, y = place(BUFFERING_MS[0], percent)
        yield f'<path d="M{x} {y}H620" stroke="#e4e4e4"/>' + text(
            x - 8, y + 4, f"{percent}%", "end"
        )
    for ms in range(BUFFERING_MS[0], BUFFERING_MS[1] + 1, 5):
        yield text(place(ms, 0)[0], 308, str(ms))
    yield text(342, 330, "mean buffering, ms")
    yield f'<g transform="rotate(-90)">{text(-155, 18, "starved commands")}</g>'


def main(results: str, validation: str) -> None:
    rivals = list(csv.DictReader(Path(results).read_text().splitlines()))
    others = [row for row in rivals if row["family"] not in {*WINDOWS, "forecast"}]
    lines = [
        (
            "forecast, on traces it was not trained on",
            "#0072b2",
            json.loads(Path(validation).read_text()),
        ),
        ("the best of all windows", "#d55e00", [row for row in rivals if row["family"] in WINDOWS]),
        ("the best of all other rivals", "#777", others),
    ]
    print('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 340" width="640"')
    print('font-family="sans-serif" font-size="13"><rect width="640" height="340" fill="#fff"/>')
    print(*axes(), sep="\n")
    for index, (name, colour, rows) in enumerate(lines):
        points = [place(*point) for point in frontier(rows)]
        path = " ".join(f"{x},{y}" for x, y in points)
        print(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        print(*(f'<circle cx="{x}" cy="{y}" r="2.5" fill="{colour}"/>' for x, y in points))
        print(text(612, 42 + 20 * index, name, "end", colour))
    print("</svg>")


if __name__ == "__main__":
    main(*sys.argv[1:])
