"""Running the tasks of a search in this process."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

from widemargin.native.threads import thread_count
from widemargin.selection.bench import Bench
from widemargin.selection.path import Cell, Task, walk
from widemargin.solvers.driver import Run
from widemargin.svm.kernel_choice import is_function

# Kernel values in all problems of a cell. Above, one task keeps all threads busy; and a task that
# runs beside others can be stopped only between rounds, which must stay short.
SMALL_CELL = 1e9


def map_here(
    bench: Bench, tasks: list[Task], on_cell: Callable[[Cell], None]
) -> Iterator[list[Cell]]:
    """Small tasks run side by side, and large ones in turn. The cells are the same either way."""
    n_threads = thread_count(bench.study.model.n_jobs)
    n_workers = min(n_threads, len(tasks), bench.most_tasks_at_once) if _is_small(bench) else 1
    stopped = threading.Event()

    def run_one(task: Task) -> list[Cell]:
        seconds_left = bench.deadline - time.time()
        if seconds_left <= 0 and task is not tasks[0]:
            return []
        with _StoppableRun(n_threads // n_workers, seconds_left, stopped) as run:
            return walk(bench, task, run, on_cell)

    if n_workers <= 1:
        yield from map(run_one, tasks)
        return
    pool = ThreadPoolExecutor(n_workers, "widemargin")
    try:
        running = {pool.submit(run_one, task) for task in tasks}
        while running:  # Windows cannot interrupt an endless wait
            done, running = wait(running, 0.1, FIRST_EXCEPTION)
            yield from (future.result() for future in done)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _is_small(bench: Bench) -> bool:
    """A user's own function need not be safe on threads, nor brief."""
    study = bench.study
    entries = len(bench.folds) * max(2, study.n_classes) * len(study.training.rows) ** 2
    functions = [*bench.metrics.values(), study.model.kernel]
    refits = getattr(study.model, "probability", False)
    return entries <= SMALL_CELL and not refits and not any(map(is_function, functions))


class _StoppableRun(Run):
    def __init__(self, n_jobs: int, max_time: float, stopped: threading.Event) -> None:
        super().__init__(n_jobs, max_time)
        self._stopped = stopped

    def report(self, measure: str, remaining: float, tol: float) -> None:
        if self._stopped.is_set():
            raise CancelledError
