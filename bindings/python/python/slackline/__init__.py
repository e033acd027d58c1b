"""Replay, inspect and tune command-clock policies on network traces, and read experiments.

These functions run the code of the `slackline` command, and their results have the fields of its
JSON. `sweep` and `report` also run on a Ray cluster.
"""

import os
from importlib.metadata import version

from ._errors import InputError, InputWarning
from ._report import Report, report
from ._results import Picture, Table
from ._sources import Options
from ._study import Replay, inspect, plot, replay, timeline
from ._sweep import Sweep, sweep

# Here and not on first use, so that it also holds for a cluster that the caller starts.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

__version__: str = version("slackline")
__all__ = [
    "InputError",
    "InputWarning",
    "Options",
    "Picture",
    "Replay",
    "Report",
    "Sweep",
    "Table",
    "inspect",
    "plot",
    "replay",
    "report",
    "sweep",
    "timeline",
]
