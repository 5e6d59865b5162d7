"""One task of a search: one kernel, on every fold, along rising values of C.

A task and its `Bench` pickle, and need nothing else, so any `map` may run them anywhere.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from widemargin.problems.dual import Point, Problem, Solution
from widemargin.problems.warm import started_at
from widemargin.selection.bench import Bench
from widemargin.selection.gram import GramFitting, coefficient_matrix, weighted_sums
from widemargin.selection.scoring import Examiner
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.svm.fitting import Fitting

NEARLY_ALL = 0.95  # a fold that trains on this share of the rows is close to every other

Settings = dict[str, Any]


class Task(NamedTuple):
    kernel_settings: Settings  # gamma and degree, where they are searched
    paths: list[list[Settings]]  # within each, only C differs, and it rises


class Cell(NamedTuple):
    settings: Settings
    scores: np.ndarray  # [fold, metric]
    status: str  # "optimal", or why some fit stopped short
    fit_time: float  # for one fold
    score_time: float


def run_task(bench: Bench, task: Task, on_cell: Callable[[Cell], None] | None = None) -> list[Cell]:
    """The task's cells. Once the time is up, it ends with the cell at hand."""
    with Run(bench.study.model.n_jobs, bench.deadline - time.time()) as run:
        return walk(bench, task, run, on_cell)


def walk(bench: Bench, task: Task, run: Run, on_cell: Callable[[Cell], None] | None) -> list[Cell]:
    """`run_task`, on given threads."""
    fit = bench.fitting(task.kernel_settings, sum(map(len, task.paths)), run)
    examiner, cells = Examiner(bench.study, bench.metrics), []
    for path in task.paths:
        folds = _Folds(bench, fit)
        for settings in path:
            try:
                with run.watching_time():
                    cells.append(_cell(bench, folds, examiner, settings))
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
    problems: list[Problem]
    solutions: list[Solution]
    values: np.ndarray  # [held-out row, problem]


class _Folds:
    """Each starts from its own solution at the last C, or else from the first fold's at this C."""

    def __init__(self, bench: Bench, fit: Fitting | GramFitting) -> None:
        self._study, self._folds, self._fit = bench.study, bench.folds, fit
        self._group_size = bench.folds_at_once
        fewest = min(len(fold.train) for fold in bench.folds)
        are_close = fewest >= NEARLY_ALL * len(bench.study.labels)
        self._keeps_all = len(bench.folds) <= self._group_size and not are_close
        self._kept: dict[int, _Solved] = {}

    def solve(self, settings: Settings) -> Iterator[_Solved]:
        numbers, size = range(len(self._folds)), self._group_size
        if len(self._kept) == len(numbers):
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
        answers = (answer for _, answer in chain.from_iterable(self._fit.solve(unsolved)))
        everything = [known or next(answers) for _, known in by_pair]
        for place, (number, plan) in enumerate(zip(group, plans, strict=True)):
            problems = [replace(problem, known=None) for problem, _ in plan]
            solutions = everything[place :: len(group)]
            if all(known for _, known in plan):
                values = self._kept[number].values
            else:
                values = self._held_out_values(number, problems, solutions)
            yield _Solved(settings["C"], problems, solutions, values)

    def _plan(self, number: int, settings: Settings) -> list[tuple[Problem, Solution | None]]:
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
                self._fit.source.threads.watch()
        if number == 0:
            return [(problem, None) for problem in self._fit.warmed(problems, None, len(problems))]
        return [
            (started_at(problem, solution.point.beta, solution.point), None)
            for problem, solution in zip(problems, self._kept[0].solutions, strict=True)
        ]

    def _held_out_values(
        self, number: int, problems: list[Problem], solutions: list[Solution]
    ) -> np.ndarray:
        study, betas = self._study, [solution.point.beta for solution in solutions]
        coefficients = coefficient_matrix(problems, betas, len(study.training.rows))
        sums = weighted_sums(self._fit.source, coefficients, study.places[self._folds[number].test])
        return sums + [solution.offsets[0] for solution in solutions]


def _at_larger_c(
    last: Problem, solution: Solution, ratio: float
) -> tuple[Problem, Solution | None]:
    """The next problem of a path. Its solution is the last one, if no multiplier was at C."""
    point = beta, residual, error = solution.point
    is_capped = (beta == last.upper) | (beta == last.lower)
    capped = np.abs(beta[is_capped]).sum()
    if 2 * capped > np.abs(beta).sum():  # these will mostly be at the new bound too
        point = Point(ratio * beta, last.target - ratio * (last.target - residual), ratio * error)
    lower, upper = ratio * last.lower, ratio * last.upper
    problem = Problem(last.rows, last.target, lower, upper, point.beta, known=point)
    return problem, solution if not capped and solution.certificate.converged else None


def _cell(bench: Bench, folds: _Folds, examiner: Examiner, settings: Settings) -> Cell:
    scores, status, scoring, started = [], "optimal", 0.0, time.perf_counter()
    for fold, solved in zip(bench.folds, folds.solve(settings), strict=True):
        for solution in solved.solutions:
            if not solution.certificate.converged and status != "max_time":
                status = solution.certificate.status
        before = time.perf_counter()
        scores.append(examiner.score(fold, solved.values, settings))
        scoring += time.perf_counter() - before
    fitting, count = time.perf_counter() - started - scoring, len(bench.folds)
    return Cell(settings, np.array(scores), status, fitting / count, scoring / count)
