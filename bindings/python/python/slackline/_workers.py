"""Where tasks run: in this process, or on Ray, which schedules them and repeats those it loses.

A task is a pure function of its arguments and of files, so neither the place nor the order nor a
repeat can change a result.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from ._errors import InputError, need, refusals

T = TypeVar("T")
Calls = Iterable[tuple[Any, ...]]

# How often Ray may repeat a task whose worker or node has died.
_RETRIES = 10
# Tasks that are queued beyond a few for each core. An autoscaler adds nodes for those that wait.
_BACKLOG = 256
# How many results one task merges.
_FAN_IN = 8


def within(folder: str) -> contextlib.AbstractContextManager[None]:
    """Makes relative paths, also those of models in policies, mean what they did to the caller."""
    is_elsewhere = os.path.isdir(folder) and folder != os.getcwd()
    return contextlib.chdir(folder) if is_elsewhere else contextlib.nullcontext()


class Local:
    """Runs tasks one after another."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def share(self, value: object) -> Any:
        """Stands for `value` as an argument, and is sent to each node once."""
        return value

    def each(self, task: Callable[..., T], calls: Calls) -> Iterator[tuple[int, T]]:
        """Each call's number and its result, in any order."""
        return enumerate(itertools.starmap(task, calls))

    def merged(
        self,
        task: Callable[..., T],
        calls: Calls,
        merge: Callable[..., T],
        done: Callable[[], object],
    ) -> T:
        """The results of at least one call, merged in any order. `done` hears of each."""
        levels = _Levels()
        for _, result in self.each(task, calls):
            level = 0
            while group := levels.add(level, result):
                level, result = level + 1, merge(*group)
            done()
        return merge(*levels.rest())


class _Levels:
    """Results that wait to be merged with others of their size, so that none is merged often."""

    def __init__(self) -> None:
        self._waiting: dict[int, list[Any]] = {}

    def add(self, level: int, result: Any) -> list[Any] | None:
        """A full group to merge, if `result` completes one."""
        self._waiting.setdefault(level, []).append(result)
        return self._waiting.pop(level) if len(self._waiting[level]) == _FAN_IN else None

    def rest(self) -> list[Any]:
        return [result for group in self._waiting.values() for result in group]


def _attempt(folder: str, task: Callable[..., T], *arguments: Any) -> tuple[T | None, Any]:
    """A result, and apart from it any refusal, which the driver can fetch without the result."""
    try:
        with within(folder), refusals():
            return task(*arguments), None
    except (InputError, OSError) as refusal:
        return None, refusal


class Cluster(Local):
    """Runs tasks on Ray. Leaving the `with` block cancels those that are left."""

    def __init__(self) -> None:
        self._ray = need("ray", "ray")
        if not self._ray.is_initialized():
            self._ray.init()
        self._remote = self._ray.remote(num_returns=2, max_retries=_RETRIES)(_attempt)
        # From each unfinished task's refusal to its label and its result.
        self._running: dict[Any, tuple[int, Any]] = {}

    def __exit__(self, *_: object) -> None:
        for refusal in self._running:
            self._ray.cancel(refusal)

    def share(self, value: object) -> Any:
        return self._ray.put(value)

    def _start(self, label: int, task: Callable[..., object], arguments: Iterable[Any]) -> None:
        remote = self._remote.options(name=f"slackline.{task.__name__.lstrip('_')}")
        result, refusal = remote.remote(os.getcwd(), task, *arguments)
        self._running[refusal] = label, result

    def _finished(
        self, task: Callable[..., object], calls: Iterable[tuple[int, tuple[Any, ...]]]
    ) -> Iterator[tuple[int, Any]]:
        """Each finished task's label and a reference to its result, also of tasks started
        meanwhile. Only so many calls are started ahead, so that results cannot pile up."""
        waiting = iter(calls)
        while True:
            ahead = _BACKLOG + 4 * int(self._ray.cluster_resources().get("CPU", 0))
            for label, arguments in itertools.islice(waiting, max(0, ahead - len(self._running))):
                self._start(label, task, arguments)
            if not self._running:
                return
            [ready], _ = self._ray.wait(list(self._running))
            if refusal := self._ray.get(ready):
                raise refusal
            yield self._running.pop(ready)

    def each(self, task: Callable[..., T], calls: Calls) -> Iterator[tuple[int, T]]:
        for number, result in self._finished(task, enumerate(calls)):
            yield number, self._ray.get(result)

    def merged(
        self,
        task: Callable[..., T],
        calls: Calls,
        merge: Callable[..., T],
        done: Callable[[], object],
    ) -> T:
        levels = _Levels()
        for level, result in self._finished(task, ((0, call) for call in calls)):
            if group := levels.add(level, result):
                self._start(level + 1, merge, group)
            if level == 0:
                done()
        [(_, whole)] = self.each(merge, [tuple(levels.rest())])
        return whole
