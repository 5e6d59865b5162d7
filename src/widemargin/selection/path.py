"""One task of a search: one kernel, on every fold, along rising values of C.

A task and its `Bench` pickle, and need nothing else, so any `map` may run them anywhere.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from widemargin.engines.cpu.encoding import EXPANSION_LIMIT
from widemargin.engines.cpu.matrix import Product
from widemargin.engines.cpu.source import KernelSource
from widemargin.problems.dual import Point, Problem, Solution
from widemargin.problems.warm import started_at
from widemargin.selection.gram import (
    FROM_PRODUCTS,
    SHIFTABLE,
    GramFitting,
    dot_products,
    kernel_block,
    kernel_matrix,
)
from widemargin.selection.scoring import Examiner
from widemargin.selection.study import Fold, Study
from widemargin.solvers.driver import Run
from widemargin.svm.fitting import Fitting
from widemargin.svm.kernel_choice import fitted_kernel

T = {"gram": 3.0, "scale": 0.5, "anchor": 0}
KEPT_VARIABLES = 500_000  # of all folds together; beyond, only the first fold's are kept
NEARLY_ALL = 0.95  # a fold that trains on this share of the rows is close to every other
BLOCK_ENTRIES = 2**19

Settings = dict[str, Any]


class Task(NamedTuple):
    kernel_settings: Settings  # gamma and degree, where they are searched
    paths: list[list[Settings]]  # each differs only in C, which rises


class Cell(NamedTuple):
    settings: Settings
    scores: np.ndarray  # [fold, metric]
    status: str  # "optimal", or why some fit stopped short
    fit_time: float  # for one fold
    score_time: float


@dataclass
class Bench:
    """What all tasks of a search share."""

    study: Study
    folds: list[Fold]
    metrics: dict[str, Any]
    deadline: float  # by `time.time`, which other machines know too
    _products: np.ndarray | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_products": None}

    def fitting(self, settings: Settings, n_cells: int, run: Run) -> Fitting | GramFitting:
        """From a whole kernel matrix, if that fits and is quicker to read than to recompute."""
        study, training = self.study, self.study.training
        model = clone(study.model).set_params(**settings)
        count, budget = len(training.rows), model.cache_size * 2**20
        matrix_bytes = 8 * count * (count + 16)
        keeps_products = model.kernel in FROM_PRODUCTS and 2 * matrix_bytes <= budget
        if keeps_products and self._products is not None:
            formula = fitted_kernel(model, study.X, training)._formula()
            [factor] = formula.factors
            reach = factor.gamma * self._products.diagonal().max()
            if model.kernel != "rbf" or reach <= EXPANSION_LIMIT:
                gram = kernel_matrix(factor, self._products)
                return GramFitting(model, gram, formula.is_semidefinite, run)
        sharing = len(self.folds) * n_cells
        fit = Fitting(
            model,
            study.X,
            training,
            len(study.labels),
            run,
            segments=study.segments,
            sharing=sharing,
        )
        if fit.formula is None or matrix_bytes > budget or fit.source.exact.cycles < T["gram"]:
            return fit
        if keeps_products and self._products is None:
            centred = model.kernel in SHIFTABLE
            self._products = dot_products(study.X, training.rows, centred, run.threads)
            return self.fitting(settings, n_cells, run)
        gram = kernel_block(fit.source, np.arange(count), np.arange(count))
        return GramFitting(model, gram, fit.rules.convex, run)


def run_task(bench: Bench, task: Task, on_cell: Callable[[Cell], None] | None = None) -> list[Cell]:
    """The task's cells. Once the time is up, it ends with the cell at hand."""
    cells = []
    with Run(bench.study.model.n_jobs, bench.deadline - time.time()) as run:
        fit = bench.fitting(task.kernel_settings, sum(map(len, task.paths)), run)
        for path in task.paths:
            walk = _Walk(bench, fit)
            for settings in path:
                cells.append(walk.step(task.kernel_settings | settings))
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


class _Walk:
    """Each fold starts from its own solution at the last C, or from the first fold's at this C."""

    def __init__(self, bench: Bench, fit: Fitting | GramFitting) -> None:
        self._bench, self._study, self._fit = bench, bench.study, fit
        study, folds = bench.study, bench.folds
        variables = len(study.training.rows) * max(2, study.n_classes) // 2 * 2
        self._group_size = max(1, KEPT_VARIABLES // variables)
        are_close = min(len(fold.train) for fold in folds) >= NEARLY_ALL * len(study.labels)
        self._keeps_all = len(folds) <= self._group_size and not are_close and not T["anchor"]
        self._kept: dict[int, _Solved] = {}

    def step(self, settings: Settings) -> Cell:
        bench, started = self._bench, time.perf_counter()
        scores, status, scoring = [], "optimal", 0.0
        for number, solved in self._solve_folds(settings):
            for solution in solved.solutions:
                if not solution.certificate.converged and status != "max_time":
                    status = solution.certificate.status
            before = time.perf_counter()
            examiner = Examiner(self._study, bench.folds[number], bench.metrics)
            scores.append(examiner.score(solved.values, settings))
            scoring += time.perf_counter() - before
        fitting, count = time.perf_counter() - started - scoring, len(bench.folds)
        return Cell(settings, np.array(scores), status, fitting / count, scoring / count)

    def _solve_folds(self, settings: Settings) -> Iterator[tuple[int, _Solved]]:
        numbers = range(len(self._bench.folds))
        if len(self._kept) == len(numbers):
            groups = [numbers]
        else:
            size = self._group_size
            groups = [numbers[:1], *(numbers[at : at + size] for at in numbers[1::size])]
        for group in groups:
            for number, solved in zip(group, self._solve_group(group, settings), strict=True):
                if self._keeps_all or number == 0:
                    self._kept[number] = solved
                yield number, solved

    def _solve_group(self, group: range, settings: Settings) -> Iterator[_Solved]:
        C = settings["C"]
        plans = [self._plan(number, settings) for number in group]
        open_problems = (item for plan in plans for item, known in plan if known is None)
        answers = (answer for _, answer in chain.from_iterable(self._fit.solve(open_problems)))
        for number, plan in zip(group, plans, strict=True):
            problems = [replace(problem, known=None) for problem, _ in plan]
            solutions = [known or next(answers) for _, known in plan]
            if all(known for _, known in plan):
                values = self._kept[number].values
            else:
                rows = self._study.places[self._bench.folds[number].test]
                values = decision_values(self._fit.source, problems, solutions, rows)
            yield _Solved(C, problems, solutions, values)

    def _plan(self, number: int, settings: Settings) -> list[tuple[Problem, Solution | None]]:
        """Each of the fold's problems, with its solution if that is known already."""
        C = settings["C"]
        if last := self._kept.get(number):
            return [
                _at_larger_c(problem, solution, C / last.C)
                for problem, solution in zip(last.problems, last.solutions, strict=True)
            ]
        epsilon = settings.get("epsilon", getattr(self._study.model, "epsilon", 0.0))
        problems = self._study.problems(self._bench.folds[number].train, C, epsilon)
        if number == 0:
            return [(problem, None) for problem in problems]
        return [
            (started_at(problem, solution.point.beta, solution.point), None)
            for problem, solution in zip(problems, self._kept[0].solutions, strict=True)
        ]


def _at_larger_c(last: Problem, solution: Solution, ratio: float) -> tuple[Problem, Any]:
    """The next problem of a path. Its solution is the last one, if no multiplier was at C."""
    point = beta, residual, error = solution.point
    is_capped = (beta != 0) & ((beta == last.upper) | (beta == last.lower))
    capped = np.abs(beta[is_capped]).sum()
    if capped > T["scale"] * np.abs(beta).sum():  # these will mostly be at the new bound too
        point = Point(ratio * beta, last.target - ratio * (last.target - residual), ratio * error)
    lower, upper = ratio * last.lower, ratio * last.upper
    problem = Problem(last.rows, last.target, lower, upper, point.beta, known=point)
    return problem, solution if not capped and solution.certificate.converged else None


def decision_values(
    source: KernelSource, problems: list[Problem], solutions: list[Solution], rows: np.ndarray
) -> np.ndarray:
    """[row, problem], in float64. Each kernel value serves all the problems."""
    masks = [solution.point.beta != 0 for solution in solutions]
    members = np.concatenate([p.rows[mask] for p, mask in zip(problems, masks, strict=True)])
    betas = np.concatenate([s.point.beta[mask] for s, mask in zip(solutions, masks, strict=True)])
    values = np.tile([solution.offsets[0] for solution in solutions], (len(rows), 1))
    if len(problems) == 1:
        product = Product(np.array([[0, len(rows), 0, len(members)]]), rows, members, betas)
        sums = np.zeros((2, len(rows)))
        source.exact.add_product(product, sums)
        return values + sums[0, :, None]
    is_support = np.bincount(members) > 0
    support, columns = np.flatnonzero(is_support), (is_support.cumsum() - 1)[members]
    starts = np.cumsum([0, *map(np.count_nonzero, masks)])
    weights = sp.csr_array((betas, columns, starts), (len(problems), len(support)))
    step = max(64, BLOCK_ENTRIES // max(1, len(support)) // 64 * 64)
    for start in range(0, len(rows) if len(support) else 0, step):
        part = rows[start : start + step]
        values[start : start + step] += (weights @ kernel_block(source, support, part)).T[
            : len(part)
        ]
    return values
