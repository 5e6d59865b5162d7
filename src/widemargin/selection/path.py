"""One task of a search: one kernel, on every fold, along rising values of C.

A task and its `SearchWorkspace` pickle, and need nothing else, so any `map` may run them anywhere.
"""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from widemargin.problems.dual import DualProblem, Point, Solution
from widemargin.scoring.metrics import is_accuracy
from widemargin.selection.fold_scores import FoldAnswers, FoldScorer
from widemargin.selection.gram import coefficient_matrix, support_of
from widemargin.selection.sample import sums_beyond
from widemargin.selection.workspace import KernelSolver, SearchWorkspace
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.kernel.linear_starts import linear_starts
from widemargin.solvers.kernel.starts import at_larger_bounds, started_at

NEARLY_ALL = 0.95  # a fold that trains on this share of the rows is close to every other
ROUNDING = 1e-6  # generous, for a residual that float64 has carried along a path

Settings = dict[str, Any]


class KernelTask(NamedTuple):
    kernel_settings: Settings  # gamma and degree, where they are searched
    paths: list[list[Settings]]  # within each, only C differs, and it rises


class Cell(NamedTuple):
    settings: Settings
    scores: np.ndarray  # [fold, metric]
    status: str  # "optimal", or why some fit stopped short
    fit_time: float  # for one fold
    score_time: float
    n_rows: int = 0  # of the user's, among which the folds found their training rows


def run_task(
    workspace: SearchWorkspace, task: KernelTask, on_cell: Callable[[Cell], None] | None = None
) -> list[Cell]:
    """The task's cells. Once the time is up, it ends with the cell at hand."""
    with Run(workspace.study.model.n_jobs, workspace.deadline - time.time()) as run:
        return solve_c_path(workspace, task, run, on_cell)


def solve_c_path(
    workspace: SearchWorkspace, task: KernelTask, run: Run, on_cell: Callable[[Cell], None] | None
) -> list[Cell]:
    """The task's cells, on the threads of `run`: all folds at each C, before the next C."""
    kernel = workspace.solver(task.kernel_settings, sum(map(len, task.paths)), run)
    scorer, cells = FoldScorer(workspace.study, workspace.metrics), []
    for path in task.paths:
        folds = _Folds(workspace, kernel)
        for settings in path:
            try:
                with run.watching_time():
                    cells.append(_cell(workspace, folds, scorer, settings))
            except OutOfTime:
                return cells
            if on_cell:
                on_cell(cells[-1])
            if run.seconds_left <= 0:
                return cells
    return cells


class _Solved(NamedTuple):
    """The problems of one fold at one C."""

    C: float
    problems: list[DualProblem]
    solutions: list[Solution]
    answers: FoldAnswers
    is_final: bool  # whether they are the solutions at any larger C too


class _Folds:
    """Each starts from its own solution at the last C, or else from the first fold's at this C."""

    def __init__(self, workspace: SearchWorkspace, kernel: KernelSolver) -> None:
        self._study, self._folds = workspace.study, workspace.folds
        self._solver, self._formula, self._reads_matrix = kernel
        self._group_size = workspace.folds_at_once
        fewest = min(len(fold.train) for fold in workspace.folds)
        are_close = fewest >= NEARLY_ALL * len(workspace.study.labels)
        self._keeps_all = len(workspace.folds) <= self._group_size and not are_close
        self._signs_suffice = self._study.n_classes == 2 and is_accuracy(workspace.metrics)
        self._kept: dict[int, _Solved] = {}

    def solve(self, settings: Settings) -> Iterator[_Solved]:
        numbers, size = range(len(self._folds)), self._group_size
        if len(self._kept) == len(numbers):
            if all(solved.is_final for solved in self._kept.values()):
                yield from self._kept.values()
                return
            groups = [numbers]
        else:
            groups = [numbers[:1], *(numbers[first : first + size] for first in numbers[1::size])]
        for group in groups:
            for number, solved in zip(group, self._solve_together(group, settings), strict=True):
                if self._keeps_all or number == 0:
                    self._kept[number] = solved
                yield solved

    def _solve_together(self, group: range, settings: Settings) -> Iterator[_Solved]:
        plans = [self._plan(number, settings) for number in group]
        # The folds of one pair of classes go side by side, as they read the same kernel values.
        by_pair = list(chain.from_iterable(zip(*plans, strict=True)))
        unsolved = (problem for problem, known in by_pair if known is None)
        answers = self._solver.solve(unsolved)
        everything = [known or next(answers) for _, known in by_pair]
        for place, (number, plan) in enumerate(zip(group, plans, strict=True)):
            problems = [problem._replace(known=None) for problem, _ in plan]
            solutions = everything[place :: len(group)]
            if is_final := all(known for _, known in plan):
                found = self._kept[number].answers
            else:
                found = self._answers(number, problems, solutions)
            yield _Solved(settings["C"], problems, solutions, found, is_final)

    def _plan(self, number: int, settings: Settings) -> list[tuple[DualProblem, Solution | None]]:
        """Each of the fold's problems, with its solution if that is known already."""
        C = settings["C"]
        if last := self._kept.get(number):
            return [
                _at_larger_c(problem, solution, C / last.C)
                for problem, solution in zip(last.problems, last.solutions, strict=True)
            ]
        problems = []
        for problem in self._study.problems(self._folds[number].train, C, settings.get("epsilon")):
            problems.append(problem)
            if len(problems) % 1000 == 0:  # with hundreds of classes, even posing takes seconds
                self._solver.run.threads.watch()
        if number == 0:
            study, formula = self._study, None if self._reads_matrix else self._formula
            started = linear_starts(problems, formula, study.X, study.training, self._solver)
            return [(problem, None) for problem in started]
        return [
            (started_at(problem, solution.point.beta, solution.point), None)
            for problem, solution in zip(problems, self._kept[0].solutions, strict=True)
        ]

    def _answers(
        self, number: int, problems: list[DualProblem], solutions: list[Solution]
    ) -> FoldAnswers:
        study, betas = self._study, [solution.point.beta for solution in solutions]
        coefficients = coefficient_matrix(problems, betas, len(study.training.rows))
        test, offsets = self._folds[number].test, [solution.offsets[0] for solution in solutions]
        held_out = study.places[test]
        if self._formula is not None and held_out.min() < 0:
            sums = sums_beyond(study, test, coefficients, self._formula, self._solver)
            return FoldAnswers(coefficients, sums + offsets)
        values, wanted = np.empty((len(test), len(problems))), np.arange(len(test))
        if self._signs_suffice:  # the solver has the held-out rows' residuals, within a bound
            _, residual, error = solutions[0].point
            values[:, 0] = sums = (problems[0].target - residual)[held_out] + offsets[0]
            wanted = (np.abs(sums) <= error[held_out] + ROUNDING).nonzero()[0]
        if len(wanted):
            wanted = wanted[held_out[wanted].argsort()]  # a stored matrix is then read in stretches
            sums = self._solver.operator.weighted_sums(held_out[wanted], *support_of(coefficients))
            values[wanted] = sums + offsets
        return FoldAnswers(coefficients, values)


def _at_larger_c(
    last: DualProblem, solution: Solution, ratio: float
) -> tuple[DualProblem, Solution | None]:
    """The next problem of a path. Its solution is the last one, if no multiplier was at C."""
    *scaled, lower, upper, capped = at_larger_bounds(*solution.point, *last[1:4], float(ratio))
    point = Point(*scaled)
    problem = last._replace(lower=lower, upper=upper, start=point.beta, known=point)
    return problem, solution if not capped and solution.certificate.converged else None


def _cell(
    workspace: SearchWorkspace, folds: _Folds, scorer: FoldScorer, settings: Settings
) -> Cell:
    scores, status, scoring, started = [], "optimal", 0.0, time.perf_counter()
    for fold, solved in zip(workspace.folds, folds.solve(settings), strict=True):
        for solution in solved.solutions:
            if not solution.certificate.converged and status != "max_time":
                status = solution.certificate.status
        before = time.perf_counter()
        scores.append(scorer.score(fold, solved.answers, settings))
        scoring += time.perf_counter() - before
    fitting, count = time.perf_counter() - started - scoring, len(workspace.folds)
    n_rows = len(workspace.study.training.members)
    return Cell(settings, np.array(scores), status, fitting / count, scoring / count, n_rows)
