"""A search's tasks on a Dask cluster, if a client is active.

A task stays whole, since its folds share kernel values and starting points. Only while workers
would otherwise be idle is it cut into runs of folds.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from widemargin.backends.dask.jobs import has_cluster, run_jobs, stop_if_cancelled
from widemargin.backends.dask.session import Session
from widemargin.selection.local import map_here
from widemargin.selection.path import Cell, KernelTask, run_task
from widemargin.selection.workspace import SearchWorkspace


def map_anywhere(
    workspace: SearchWorkspace, tasks: list[KernelTask], on_cell: Callable[[Cell], None]
) -> Iterable[list[Cell]]:
    """The cells of each task, in any order. `on_cell` hears of each as it is done.

    Once the deadline is past, any task but the first may be left out.
    """
    if not (tasks and workspace.study.is_here and has_cluster()):
        return map_here(workspace, tasks, on_cell)
    done = []
    with Session() as session:
        n_folds = len(workspace.folds)
        n_runs = min(n_folds, max(1, len(session.workers()) // len(tasks)))
        runs = [slice(*ends) for ends in pairwise(np.arange(n_runs + 1) * n_folds // n_runs)]
        jobs = [partial(_run_folds, task, folds) for task in tasks for folds in runs]
        found: list[dict[int, list[Cell]]] = [{} for _ in tasks]
        for number, cells in run_jobs(session, workspace, jobs):
            parts = found[number // n_runs]
            parts[number % n_runs] = cells
            if len(parts) == n_runs:  # at the deadline, some runs have fewer cells than others
                in_order = (parts[run] for run in range(n_runs))
                done.append([_joined(same) for same in zip(*in_order, strict=False)])
                for cell in done[-1]:
                    on_cell(cell)
            if done and time.time() >= workspace.deadline:
                break
    return done


def _run_folds(task: KernelTask, folds: slice, workspace: SearchWorkspace) -> list[Cell]:
    if len(workspace.folds[folds]) < len(workspace.folds):
        workspace = replace(workspace, folds=workspace.folds[folds])
    return run_task(workspace, task, stop_if_cancelled)


def _joined(parts: tuple[Cell, ...]) -> Cell:
    counts = [len(part.scores) for part in parts]
    return parts[0]._replace(
        scores=np.concatenate([part.scores for part in parts]),
        status=min((part.status for part in parts), key=lambda status: status == "optimal"),
        fit_time=float(np.average([part.fit_time for part in parts], weights=counts)),
        score_time=float(np.average([part.score_time for part in parts], weights=counts)),
    )
