"""`sweep`, in this process or on Ray."""

import html
import json
import operator
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from . import _native
from ._errors import InputError, refusals, warn
from ._results import Table, html_table
from ._sources import Options, Progress, Setup, Source, Traces, sources, texts, workers
from ._study import FIGURES
from ._workers import Cluster, within

if TYPE_CHECKING:
    import pandas


class Request(NamedTuple):
    grids: list[str]
    current: str | None
    holdout: float
    seed: int
    hindsight: bool
    refine: bool


class Sweep:
    """A finished sweep. Figures are those on the held-out traces."""

    def __init__(self, sweep: _native.Sweep, model: _native.Model, found: list[Source]) -> None:
        self._sweep, self._model, self._folder = sweep, model, os.getcwd()
        self._plotted = [found[at] for at in sweep.plotted()]
        self._method, self._table, verdict, experiment = sweep.conclusion()
        fields = self.to_dict()
        self.winner: dict[str, Any] = fields["winner"]
        """The cheapest setting on the tuning traces, other than the current policy."""
        self.current: dict[str, Any] | None = fields["current"]
        """The policy that the winner has to beat, if one was named."""
        self.measured: dict[str, Any] | None = fields.get("measured")
        """The winner's gain on what was measured, if the traces are slack logs."""
        self.hindsight: dict[str, Any] | None = fields["hindsight"]
        """The bound on every policy, if it was run."""
        self.families = Table(fields["families"], ("policy", "tuning_cost_ms", *FIGURES))
        """Each family's best setting, in order of cost on the tuning traces."""
        self.verdict: str = verdict
        """Whether the winner beats the current policy, and how sure that is."""
        self.experiment: str = experiment
        """The text of an experiment file that tries the winner on live players."""

    @cached_property
    def runs(self) -> Table:
        """A row for each trace and setting."""
        return Table(json.loads(self._sweep.runs()), ("trace", "part", "policy", *FIGURES))

    def to_dict(self) -> dict[str, Any]:
        """What `slackline sweep --format json` prints."""
        fields: dict[str, Any] = json.loads(self._sweep.json())
        return fields

    def to_pandas(self) -> "pandas.DataFrame":
        """Every run."""
        return self.runs.to_pandas()

    def html(self) -> str:
        """The report as one page. After a sweep on Ray, this reads the two traces that it draws."""
        with refusals(), within(self._folder):
            return self._sweep.html(workers(1), self._model, [it.load() for it in self._plotted])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes report.html, results.csv and experiment.toml, as the command does."""
        out = Path(folder).expanduser()
        out.mkdir(parents=True, exist_ok=True)
        self._sweep.write_csv(out / "results.csv")
        (out / "experiment.toml").write_text(self.experiment, encoding="utf-8")
        (out / "report.html").write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        return f"{self._method}\n\n{_native.grid(self._table, 1)}\n{self.verdict}"

    def _repr_html_(self) -> str:
        method, verdict = html.escape(self._method), html.escape(self.verdict)
        return f"<p>{method}</p>{html_table(self._table, 1)}<p>{verdict}</p>"


def sweep(
    traces: Traces,
    policy: str | Iterable[str] | None = None,
    *,
    current: str | None = None,
    holdout: float = 0.5,
    seed: int = 1,
    hindsight: bool = True,
    refine: bool = True,
    ray: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Finds the best policy for traces: tuned on some of them, and judged on the rest.

    Args:
        traces: As for `replay`.
        policy: One grid or several, such as "fixed:window=48..768x2,margin=0,4,8". By default a
            grid for every family.
        current: The policy that you run now. Without it, a gain is claimed only on slack logs.
        holdout: The share of the traces that is kept out of tuning; 0 uses all for both.
        seed: Decides the split and the resampling.
        hindsight: Whether to run the bound, which takes as long as some fifty settings.
        refine: Whether to search on from each grid's best setting.
        ray: Run on the Ray cluster that this process is connected to, or else on the one that
            `ray.init()` finds or starts. Every node must see the files under the same paths.
        threads: Without Ray; by default one for each core.
        progress: Called now and then with the number of runs that are done, and of all that
            are planned so far.
        options: See `Options`.
    """
    if not 0 <= operator.index(seed) < 1 << 64:
        raise InputError(f"seed={seed}: expected a whole number from 0 to 2**64 - 1")
    request = Request(texts(policy), current, float(holdout), seed, bool(hindsight), bool(refine))
    setup, here = Setup(options), workers(threads, progress)
    with setup.working() as model:
        found = sources(traces, options)
        done = _on_ray(setup, model, found, request, progress) if ray else None
        done = done or _native.sweep(here, model, [it.load() for it in found], request)
    return Sweep(done, model, found)


def _outlines(setup: Setup, source: Source) -> str:
    return _native.outlines(workers(1), setup.model(), source.load())


def _run_job(setup: Setup, source: Source, job: str) -> str:
    return _native.run_job(workers(1), setup.model(), source.load(), job)


def _on_ray(
    setup: Setup,
    model: _native.Model,
    found: list[Source],
    request: Request,
    progress: Progress | None,
) -> _native.Sweep | None:
    """None for a lone trace, which is cut in two and so must be in one place."""
    with Cluster() as cluster:
        shared = cluster.share(setup)
        handles = [it if it.columns is None else cluster.share(it) for it in found]
        # A first look at every file refuses a bad one before hours are spent on the others.
        outlines = dict(cluster.each(_outlines, ((shared, it) for it in handles)))
        places = [(it.place, outlines[at]) for at, it in enumerate(found)]
        earlier = model.take_warnings()
        sweep_jobs = _native.SweepJobs(model, places, request)
        if sweep_jobs.counts()[0] == 1:
            model.take_warnings()
            warn(earlier)
            return None
        warn(earlier + model.take_warnings())
        done, has_round = 0, True
        while has_round:
            _, jobs, runs = sweep_jobs.counts()
            work = ((shared, handles[at], it) for at, it in map(sweep_jobs.job, range(jobs)))
            for job, result in cluster.each(_run_job, work):
                done += sweep_jobs.add(job, result)
                if progress:
                    progress(done, runs)
            has_round = sweep_jobs.next_round()
    return sweep_jobs.finish(workers(1))
