"""Writes dashboards/*.json, or with --check fails if they are out of date."""

import argparse
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from from_postgres import experiment, latency
from from_prometheus import fleet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for make in [fleet, latency, experiment]:
        path = Path(__file__).parent / "dashboards" / f"{make.__name__}.json"
        text = JSONEncoder(sort_keys=True, indent=2).encode(make().build()) + "\n"
        if not check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date; run {__file__}")


if __name__ == "__main__":
    main()
