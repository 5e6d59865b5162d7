"""The threads of one fit or prediction: for `team`'s task loops, and stoppable by Ctrl-C."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from widemargin.native.team import BOARD, COUNT, PARCEL_WORDS, SIDE, Board, finish, start

Result = TypeVar("Result")

# In processor cycles, roughly. Waking a thread is not worth it below the first. Above the second,
# the caller only waits, since compiled code would keep it from seeing Ctrl-C.
WORTH_SHARING = 1e6
WORTH_WATCHING = 3e8
STARTING, JOINING = 5e4, 5e3  # for each thread that is woken, and each helper that is awake
WORTH_STOPPING = 2e7  # shorter work is finished even when time is up


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None is this process's share of the cores, -1 all, -2 all but one."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in its workers
    cores = _cores(joblib.cpu_count, int(time.monotonic()))
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # outside a task
            return distributed.get_worker().state.nthreads
        if _has_dasks_environment():
            return cores
    return min(cores, max(1, int(share))) if share.isdecimal() else cores


@lru_cache(maxsize=1)
def _cores(count: Callable[[], int], second: int) -> int:
    """Counted once a second, since reading a container's limits costs as much as small work."""
    return count()


def _has_dasks_environment() -> bool:
    """A local cluster leaves the variables that it set for its workers in its client too."""
    wanted = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    return all(os.environ.get(name) == str(value) for name, value in wanted.items() if value)


def _worth_starting(cycles: float) -> int:
    """Threads start in turn, so n of them take n · STARTING + cycles / n."""
    return int(min(cycles / STARTING, 2**40) ** 0.5)


class Threads:
    """The threads of one fit or prediction. None outlives the `with` block, so forking is safe.

    `watch` is called before and during long work, which it may end by raising. `is_cancelled` is
    true while the tasks that have begun are waited for, after that, an error or Ctrl-C.
    """

    _board: Board | None = None

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None
        self._lent: object = None
        self.watch: Callable[[], None] = lambda: None
        self.is_cancelled = False

    @cached_property
    def count(self) -> int:
        return thread_count(self._n_jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._dismiss_helpers()
            self._pool.shutdown()
            self._pool = None
            for thread in threading.enumerate():  # the pool misses one that Ctrl-C caught starting
                if thread.name.startswith(f"widemargin-{id(self)}_") and thread.is_alive():
                    thread.join()

    def run(self, loop: Callable[..., Any], tasks: int, cycles: float, *arguments: Any) -> None:
        """Do `tasks` tasks of a task loop, which together cost about `cycles`."""
        if cycles >= WORTH_STOPPING:
            self.watch()
        if cycles >= WORTH_WATCHING or isinstance(loop, FunctionType):
            self._run_in_pool(loop, tasks, cycles, *arguments)
        else:
            loop(self._tickets(tasks, cycles), *arguments)

    def lead(self, function: Callable[..., Any], tasks: int, cycles: float, *arguments: Any) -> Any:
        """Call a compiled function that runs a few short task loops, on `renewed` tickets."""
        return function(self._tickets(tasks, cycles), *arguments)

    def run_beside(
        self,
        act: Callable[[], None],
        loop: Callable[..., Any],
        tasks: int,
        cycles: float,
        *arguments: Any,
    ) -> None:
        """Give helpers the tasks of a loop, and meanwhile `act`, on what they do not write.

        Any helper that has no such task shares the loops that `act` runs.
        """
        parcel = np.zeros(PARCEL_WORDS, np.int64)
        tickets = self._tickets(tasks + 1, cycles)
        parcel[: len(tickets)], parcel[COUNT] = tickets, tasks
        parcel[BOARD] += SIDE
        loop(parcel, *arguments)
        self._lent = parcel, arguments  # kept, should Ctrl-C skip the `finish`
        try:
            start(parcel)
            act()
        finally:
            finish(parcel)
            self._lent = None

    def _tickets(self, tasks: int, cycles: float) -> np.ndarray:
        """With seats for the helpers that are worth having, of whom it wakes those worth waking."""
        seats = min(tasks, int(cycles / JOINING)) - 1
        is_worth_waking = cycles >= WORTH_SHARING
        if seats <= 0 or not (self._board or (is_worth_waking and self.count > 1)):
            return np.array([0, tasks, 0, 0], np.int64)
        board = self._board or vars(self).setdefault("_board", Board())  # one, for any two callers
        if is_worth_waking:
            n_aside = self._lent is not None
            missing = min(seats + n_aside, self.count - 1) - board.n_helpers
            for _ in range(min(missing, _worth_starting(cycles) - 1)):
                self._submit(board.vacancy())
        return np.array([0, tasks, seats, board.address], np.int64)

    def _submit(self, *call: Any) -> Future[Any]:
        self._pool = self._pool or ThreadPoolExecutor(self.count, f"widemargin-{id(self)}")
        return self._pool.submit(*call)

    def _dismiss_helpers(self) -> None:
        if self._board:
            self._board.dismiss()

    def _run_in_pool(
        self, loop: Callable[..., Any], tasks: int, cycles: float, *arguments: Any
    ) -> None:
        """Each thread calls the loop from Python, which may be the loop's own language."""
        tickets = np.array([0, tasks, 0, 0], np.int64)
        takes_part = cycles < WORTH_WATCHING
        others = 0
        if cycles >= WORTH_SHARING:
            others = min(self.count, tasks, _worth_starting(cycles)) - takes_part
        if others <= 0:
            loop(tickets, *arguments)
            return
        self._dismiss_helpers()
        running = []
        try:
            for _ in range(others):
                running.append(self._submit(loop, tickets, *arguments))
            if takes_part:
                loop(tickets, *arguments)
            while wait(running, timeout=0.1).not_done:  # Windows cannot interrupt an endless wait
                self.watch()
        except BaseException:
            tickets[COUNT], self.is_cancelled = 0, True
            self.__exit__()
            self.is_cancelled = False
            raise
        for future in running:
            future.result()

    def map(
        self, task: Callable[[int], Result], count: int, cycles: float, width: int | None = None
    ) -> list[Result]:
        """`task(number)` for each number below `count`, at most `width` at a time.

        Python functions gain only while they are in compiled code or in BLAS.
        """
        results: list[Any] = [None] * count
        numbers, errors = itertools.count(), []

        def loop(tickets: np.ndarray) -> None:
            try:
                with np.errstate(all="ignore"):  # solvers test for overflow themselves
                    while not self.is_cancelled and (number := next(numbers)) < count:
                        results[number] = task(number)
            except BaseException as error:
                errors.append(error)
                self.is_cancelled = True

        self.run(loop, min(count, width or count), cycles)
        self.is_cancelled = False
        if errors:
            raise errors[0]
        return results
