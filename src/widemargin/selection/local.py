"""Running the tasks of a search in this process."""

import time
from collections.abc import Callable

from widemargin.selection.path import Cell, KernelTask, solve_c_path
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.driver import Run
from widemargin.svm.kernel_choice import is_function

# Kernel values in all problems of a cell. Above, one task keeps all threads busy; and a task that
# runs beside others can be stopped only between rounds, which must stay short.
SMALL_CELL = 1e9


def map_here(
    workspace: SearchWorkspace, tasks: list[KernelTask], on_cell: Callable[[Cell], None]
) -> list[list[Cell]]:
    """Small tasks run side by side, and large ones in turn. The cells are the same either way."""

    def run_one(number: int, run: Run) -> list[Cell]:
        is_late = number and time.time() >= workspace.deadline
        return [] if is_late else solve_c_path(workspace, tasks[number], run, on_cell)

    with Run(workspace.study.model.n_jobs, workspace.deadline - time.time()) as run:
        width = min(run.threads.count, len(tasks), workspace.most_tasks_at_once)
        return run.map(run_one, len(tasks), width if _is_small(workspace) else 1)


def _is_small(workspace: SearchWorkspace) -> bool:
    """A user's own function need not be safe on threads, nor brief; and a device has one queue."""
    study = workspace.study
    entries = len(workspace.folds) * max(2, study.n_classes) * len(study.training.rows) ** 2
    functions = [*workspace.metrics.values(), study.model.kernel]
    refits = getattr(study.model, "probability", False)
    is_safe = study.is_here and not refits and not any(map(is_function, functions))
    return entries <= SMALL_CELL and is_safe
