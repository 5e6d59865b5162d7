"""Linear fits on Dask collections: Newton's method, over blocks that stay on their workers.

After the loss of a worker the blocks are placed again, and the method goes on from its weights.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.advice import warn_of_one_class
from widemargin.certificate import UNVERIFIED, worst_of
from widemargin.engines.dask.collection import header, parts, row_blocks, width_of
from widemargin.engines.dask.session import Lost, Session, hold
from widemargin.linear.base import _TRIVIAL, Batch, LinearModel
from widemargin.linear.classification import NO_WEIGHT, one_class_remedy
from widemargin.linear.least_squares import Lasso, Ridge
from widemargin.linear.pieces import Piece, Pieces, Posing, Summary
from widemargin.linear.svm import LinearSVC, LinearSVR
from widemargin.linear_decision import binary_problem
from widemargin.solvers.driver import GRACE, Run
from widemargin.solvers.linear.conjugate import ConjugateSteps
from widemargin.solvers.linear.exact import MOST_GRAM_FEATURES
from widemargin.solvers.linear.gap import certify
from widemargin.solvers.linear.gram import GramSteps
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.problem import Outcome
from widemargin.solvers.linear.rows import wrap
from widemargin.solvers.linear.survey import surveyed
from widemargin.validation import check_labels, class_weights

# Beyond this, forming and sending a Gram matrix costs more than conjugate gradients' round trips.
GRAM_FEATURES = 1000


class ClusterBlocks:
    """The solver's `Blocks`. Dask chooses the worker that reads a block, and there it stays."""

    def __init__(self, session: Session, X: Any, y: Any, weights: Any, classify: bool) -> None:
        self.session = session
        finish = partial(hold, session.name, partial(Piece, classify))
        self._tasks = partial(parts, X, y, weights, finish)
        session.surviving(self.place, lambda: None)

    def place(self) -> None:
        session, tasks = self.session, self._tasks()
        session.workers()
        pieces = session.compute(tasks)
        holders = session.client.who_has(pieces)
        recipes: dict[str, list[Any]] = defaultdict(lambda: [Pieces])
        for piece in pieces:
            if not holders.get(piece.key):
                raise Lost
            recipes[holders[piece.key][0]].append(piece)
        session.place({worker: tuple(recipe) for worker, recipe in recipes.items()})
        self.summaries: list[Summary] = [s for some in session.call(Pieces.summaries) for s in some]
        if not self.summaries:
            raise ValueError("X has no rows: every block is empty.")

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        answers = self.session.call(Pieces.map, function, *arguments)
        return [result for results in answers for result in results]

    def common_offsets(self, width: int) -> np.ndarray:
        """Of the columns whose offset dwarfs their spread, within blocks and between them."""
        offsets, first = np.zeros(width), self.summaries[0]
        offsets[first.offset_columns] = first.offsets
        for summary in self.summaries[1:]:
            own = np.zeros(width)
            own[summary.offset_columns] = summary.offsets
            offsets[np.abs(own - offsets) >= 0.01 * np.abs(offsets)] = 0
        return offsets


def fit_on_cluster(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    name, X = type(model).__name__, row_blocks(X)
    if getattr(model, "solver", None) in ("sgd", "svd"):
        raise TypeError(
            f"{name} cannot train on a Dask collection with solver={model.solver!r}: use 'auto'."
        )
    if y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if np.size(getattr(model, "alpha", 0)) > 1:
        raise ValueError(f"On a Dask collection, {name} takes one target and one alpha.")
    with model._fitting(header(X)) as (_, run), Session() as session:
        fit = _Fit(model, width_of(X), run)
        blocks = ClusterBlocks(session, X, y, sample_weight, is_classifier(model))
        fit.solve(blocks)
    return model


class _Fit:
    def __init__(self, model: Any, width: int, run: Run) -> None:
        self.model, self.width, self.run = model, width, run
        self.no_rows = wrap(np.empty((0, width)), model._constant())
        if self._problem(1.0).penalty.l1 and width > MOST_GRAM_FEATURES:
            raise ValueError(
                f"{type(model).__name__} cannot train on a Dask collection with a 1-norm penalty "
                f"and {width:,} features: the limit is {MOST_GRAM_FEATURES:,}. Use penalty='l2'."
            )

    def _problem(self, total_weight: float) -> Any:
        """The model's problem on one row that has all the weight."""
        return self.model._problem(0, self.no_rows, np.ones(1), np.array([total_weight]))

    def solve(self, blocks: ClusterBlocks) -> None:
        model = self.model
        self._weigh(blocks.summaries)
        shifts = model._shifts_freely()
        self.offsets = blocks.common_offsets(self.width) if shifts else np.zeros(self.width)
        count = model._problem_count() if is_classifier(model) else 1
        nothing: Any = None
        batch = Batch(self.no_rows, self.offsets, nothing, nothing, count, nothing)
        weights = LinearModel._starts(model, batch, self.run)[0]
        model._cached_resume = weights, self.offsets, [None] * count
        outcomes = [
            blocks.session.surviving(partial(self._solve_one, blocks, number, row), blocks.place)
            for number, row in enumerate(weights)
        ]
        self._store(weights, outcomes)
        if model.certificate_.converged:
            blocks.session.surviving(partial(self._advise, blocks), blocks.place)

    def _advise(self, blocks: ClusterBlocks) -> None:
        model = self.model
        if is_classifier(model):
            sole, *others = set().union(*blocks.session.call(Pieces.sole_classes, model._classify))
            if sole is not None and not others:
                warn_of_one_class(self.classes[sole], one_class_remedy(model._has_weight))
        elif not model._follows_any_scale():
            spreads = [(part.deviation, part.row_variance) for part in blocks.summaries]
            model._warn_if_flat(*np.median(spreads, axis=0), self.totals.sum())

    def _weigh(self, summaries: list[Summary]) -> None:
        """Find the classes, and the weight and factor of each. A regressor has one class."""
        model, labels = self.model, np.concatenate([summary.labels for summary in summaries])
        self.classes, codes, self.factors = labels[:1], np.zeros(len(labels), int), np.ones(1)
        if is_classifier(model):  # twice, since labels that never repeat would pass for IDs
            self.classes, codes = check_labels(model, np.tile(labels, 2), 2 * len(labels))
        totals = np.concatenate([summary.totals for summary in summaries])
        self.totals = np.bincount(codes[: len(labels)], totals)
        if not self.totals.any():
            raise ValueError("Every sample weight is zero: at least one must be a non-zero number.")
        if is_classifier(model):
            each = np.arange(len(self.classes))
            self.factors = class_weights(model.class_weight, self.classes, each, self.totals)
            model._set_classes(self.classes, model.multi_class)
            model._has_weight = self.totals * self.factors > 0
            if not model._has_weight.any():
                raise ValueError(NO_WEIGHT)

    def _signs(self, number: int) -> np.ndarray:
        """Each class's side in a binary problem, or 0."""
        each = np.arange(len(self.classes))
        chosen, targets = binary_problem(number, each, len(each), self.model._scheme)
        return targets if chosen is None else np.bincount(chosen, targets, len(each))

    def _solve_one(self, blocks: ClusterBlocks, number: int, weights: np.ndarray) -> Outcome:
        model, run, constant = self.model, self.run, self.no_rows.constant
        if number and run.seconds_left < -GRACE:
            return Outcome(UNVERIFIED, 0)
        signs, factors = None, self.factors
        if is_classifier(model):
            signs = self._signs(number)
            factors = factors * np.abs(signs)
            if (score := model._constant_score(signs[factors * self.totals > 0])) is not None:
                weights[:-1], weights[-1] = 0, score / (constant or np.inf)
                return _TRIVIAL
        total = float(factors @ self.totals)
        _, _, (cost,), loss, penalty = self._problem(total)
        costs = factors * (cost / total)
        posing = Posing(self.classes, signs, costs, self.offsets, constant, loss, penalty)
        blocks.session.call(Pieces.pose, posing)

        kind = GramSteps if penalty.l1 or self.width <= GRAM_FEATURES else ConjugateSteps
        steps = kind(blocks, penalty, self.width + 1, run)
        # Ridge's `tol` bounds the error of its weights, which is about the gap's root.
        aim = min(model.tol, max(model.tol**2, 1e-10)) if isinstance(model, Ridge) else model.tol
        with np.errstate(all="ignore"), surveyed(blocks, loss, penalty, weights) as scales:
            judge = partial(certify, blocks, penalty, scales, weights, aim)
            newton = Newton(blocks, loss, penalty, scales, steps, False)
            certificate, iterations = newton.solve(weights, aim, model.max_iter or 1000, run, judge)
        if aim < model.tol and certificate.gap is not None and certificate.gap <= model.tol:
            certificate = dataclasses.replace(certificate, converged=True, status="optimal")
        return Outcome(certificate, iterations)

    def _store(self, weights: np.ndarray, outcomes: list[Outcome]) -> None:
        """In the shapes of a fit on one machine."""
        model = self.model
        for name in ("multipliers_", "_latest", "_tallies", "_cached_resume"):
            vars(model).pop(name, None)
        model.coef_ = weights[:, :-1] + 0.0
        model.intercept_ = self.no_rows.constant * weights[:, -1] - model.coef_ @ self.offsets
        model.certificate_ = worst_of([outcome.certificate for outcome in outcomes])
        model.n_iter_ = max(outcome.iterations for outcome in outcomes)
        if not is_classifier(model):
            model.coef_ = model.coef_[0]
        if isinstance(model, LinearSVC | LinearSVR) and not model.fit_intercept:
            model.intercept_ = 0.0
        if isinstance(model, Ridge | Lasso):
            model._report(outcomes)
            model.intercept_ = model.intercept_[0]
        if isinstance(model, Ridge):
            model.solver_ = "cholesky" if self.width <= GRAM_FEATURES else "iterative"
