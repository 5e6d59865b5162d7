"""What every solver shares: the clock, the threads and the progress bar of one fit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from widemargin.native.numba_internals import seconds_compiling
from widemargin.native.threads import Result, Threads
from widemargin.solvers.progress import ProgressBar, is_followed

GRACE = 0.3  # seconds past `max_time` for verifying the last point


class OutOfTime(Exception):
    """Work was abandoned midway, so that the fit ends soon after its `max_time`."""


class Run:
    """One fit, as a context manager. Leaving it, by Ctrl-C too, ends its threads and its bar.

    Solvers stop by `seconds_left`, and then verify their point. Should that or one step take long,
    `check_time` ends it after a short grace, and `was_cut_short` is true from then on.
    """

    def __init__(
        self, n_jobs: int | None = None, max_time: float | None = None, verbose: bool = False
    ) -> None:
        self.threads = Threads(n_jobs)
        self._deadline = time.monotonic() + (math.inf if max_time is None else max_time)
        self._cutoff = max(self._deadline, time.monotonic()) + GRACE - seconds_compiling()
        self.was_cut_short = False
        self._bar = ProgressBar("fitting", verbose, "") if verbose or is_followed() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.threads.__exit__()
        if self._bar:
            self._bar.close()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check_time(self) -> None:
        """Raise `OutOfTime` once the grace is over, or while Ctrl-C waits for this thread."""
        if time.monotonic() - seconds_compiling() > self._cutoff:
            self.was_cut_short = True
        if self.was_cut_short or self.threads.is_cancelled:
            raise OutOfTime

    @contextmanager
    def watching_time(self, watching: bool = True) -> Iterator[None]:
        """Inside, all long work on the threads checks the time."""
        before = self.threads.watch
        self.threads.watch = self.check_time if watching else lambda: None
        try:
            yield
        finally:
            self.threads.watch = before

    def map(self, task: Callable[[int, "Run"], Result], count: int, width: int) -> list[Result]:
        """`task(number, run)` for each number, `width` side by side on a share of the threads."""
        if width <= 1:
            return [task(number, self) for number in range(count)]

        def in_lane(number: int) -> Result:
            with _Lane(self, self.threads.count // width) as lane:
                return task(number, lane)

        return self.threads.map(in_lane, count, math.inf, width)

    def report(self, measure: str, remaining: float, tol: float) -> None:
        """Show how far `measure`, such as "violation" or "gap", still is from `tol`."""
        if self._bar:
            self._bar.converge(measure, remaining, tol)


class _Lane(Run):
    """What one task of `Run.map` has of the run. Its time is up once the map is cancelled."""

    def __init__(self, run: Run, n_jobs: int) -> None:
        super().__init__(n_jobs)
        if self._bar:  # it reports to the run's
            self._bar.close()
        self._run = run

    @property
    def seconds_left(self) -> float:
        return 0.0 if self._run.threads.is_cancelled else self._run.seconds_left

    def check_time(self) -> None:
        self._run.check_time()

    def report(self, measure: str, remaining: float, tol: float) -> None:
        self._run.report(measure, remaining, tol)
