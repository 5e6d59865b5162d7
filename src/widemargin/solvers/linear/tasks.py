"""Python functions on a fit's threads. They gain only while in compiled code or in BLAS."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from widemargin.certificate import UNVERIFIED
from widemargin.native.threads import Threads
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear.problem import Outcome

Result = TypeVar("Result")

_ABANDONED = Outcome(UNVERIFIED, 0)


def map_tasks(
    threads: Threads, task: Callable[[int, np.ndarray], Result], count: int, cycles: float
) -> list[Result]:
    """`task(number, tickets)` for each number. Ctrl-C and errors set `tickets[1]` to 0."""
    results: list[Any] = [None] * count
    numbers = itertools.count()

    def loop(tickets: np.ndarray) -> None:
        try:
            with np.errstate(all="ignore"):  # solvers test for overflow themselves
                while (number := next(numbers)) < tickets[1]:
                    results[number] = task(number, tickets)
        except BaseException:
            tickets[1] = 0
            raise

    threads.run(loop, count, cycles)
    return results


def solve_each(
    run: Run, solve: Callable[[int, Run], Outcome], count: int, entries: int
) -> list[Outcome]:
    """`solve(number, run)` for problems of about `entries` entries, side by side if it pays.

    Long after `max_time`, each is left unverified where it stands.
    """

    def attempt(number: int, run: Run) -> Outcome:
        try:
            if number:
                run.check_time()
            with run.watching_time():
                return solve(number, run)
        except OutOfTime:
            return _ABANDONED

    with single_threaded_blas(), np.errstate(all="ignore"):
        # Small problems are mostly Python, which threads only slow.
        if count == 1 or entries < 200_000 or count < run.threads.count:
            return [attempt(number, run) for number in range(count)]
        return map_tasks(
            run.threads, lambda number, tickets: attempt(number, _Lane(run, tickets)), count, np.inf
        )


class _Lane(Run):
    """One thread's part of a run. Its time is up when the run is interrupted."""

    def __init__(self, run: Run, tickets: np.ndarray) -> None:
        super().__init__(n_jobs=1)
        self._run, self._tickets = run, tickets

    @property
    def seconds_left(self) -> float:
        return self._run.seconds_left if self._tickets[1] else 0.0

    def check_time(self) -> None:
        self._run.check_time()

    def report(self, measure: str, remaining: float, tol: float) -> None:
        self._run.report(measure, remaining, tol)


_lock = threading.Lock()
_holders: list[Any] = []
_controller = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS rounds by its thread count, and its threads would fight ours.

    The limit is process-wide, so the first fit to enter sets it and the last to leave lifts it.
    """
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


def _forget_other_threads() -> None:
    """The fits that hold the lock or the limit do not go on in a forked child."""
    global _lock
    _lock = threading.Lock()
    if _holders:
        _holders[0].restore_original_limits()
        _holders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
