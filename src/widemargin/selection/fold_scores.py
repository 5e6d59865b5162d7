"""Scoring a fold from the decision values of its held-out rows, mostly without its model."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import ColumnLike, Matrix, RowsLike, take
from widemargin.models.decision import Decision
from widemargin.scoring.metrics import apply_scorer, is_accuracy, is_stock
from widemargin.selection.study import Fold, Study
from widemargin.svm.base import KernelMachine, fit_from
from widemargin.svm.fitting import Coefficients
from widemargin.svm.kernel_choice import is_precomputed


class FoldAnswers(NamedTuple):
    coefficients: Matrix  # [problem, distinct row]
    values: np.ndarray  # [held-out row, problem]


class FoldScorer:
    """scikit-learn's scorers only ask about the held-out rows, whose answers are known. A user's
    own function may ask anything, so it gets a real estimator, fitted from the fold's solution."""

    def __init__(self, study: Study, metrics: dict[str, Any]) -> None:
        self._study, self._metrics = study, list(metrics.values())
        self._is_accuracy = is_accuracy(metrics)

    def score(
        self,
        fold: Fold,
        answers: FoldAnswers,
        settings: dict[str, Any],
        columns: np.ndarray | None = None,
    ) -> list[float]:
        """Each metric, for the model with these settings that sees only these columns of X."""
        study, decision, weights = self._study, self._study.decision, self._study.weights[fold.test]
        if decision.scheme == "ovr":
            decision = replace(decision, has_weight=study.class_totals(fold.train) > 0)
        if study.n_classes and self._is_accuracy:  # spare the scorer's checks
            chosen = decision.vote(answers.values, study.model.break_ties)
            is_right = chosen == study.labels[fold.test]
            if self._metrics == [None] and study.model.class_weight is not None:
                return [float(fold.shares[is_right].sum())]
            return [float(weights[is_right].sum() / weights.sum())]
        columns = fold.train if is_precomputed(study.model.kernel) else columns
        fitted = functools.cache(partial(self._fit, fold, answers, settings, columns))
        known = _KnownAnswers(study.model, decision, answers.values, fitted)
        data = (
            take(study.X, fold.test, columns),
            study.y[fold.test],
            weights if study.is_weighted else None,
        )
        return [
            apply_scorer(metric, known if is_stock(metric) else fitted(), *data)
            for metric in self._metrics
        ]

    def _fit(
        self,
        fold: Fold,
        answers: FoldAnswers,
        settings: dict[str, Any],
        columns: np.ndarray | None,
    ) -> KernelMachine:
        study, rows = self._study, fold.train
        positions = np.zeros(len(study.training.rows), int)
        groups = None if fold.groups is None else fold.groups[rows]
        positions[study.places[rows]] = np.arange(len(rows))
        start = Coefficients.of(answers.coefficients.T, positions, len(rows))
        model = clone(study.model).set_params(**settings, verbose=False, max_time=None)
        with warnings.catch_warnings(action="ignore"):  # most cells are poor on purpose
            X = take(study.X, rows, columns)
            return fit_from(start, groups, model, X, study.y[rows], study.weights[rows])


@dataclass(frozen=True, eq=False)
class _KnownAnswers:
    """What a scorer of scikit-learn's needs of a fold's model. X is always the held-out rows."""

    model: Any  # unfitted, for its arguments
    decision: Decision
    values: np.ndarray
    fitted: Callable[[], Any]

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    @property
    def classes_(self) -> np.ndarray | None:
        return self.decision.classes

    def predict(self, X: RowsLike) -> np.ndarray:
        if not self.decision.n_classes:
            return self.values[:, 0]
        return self.decision.labels(self.decision.vote(self.values, self.model.break_ties))

    def score(self, X: RowsLike, y: np.ndarray, sample_weight: ColumnLike = None) -> float:
        measure = accuracy_score if self.decision.n_classes else r2_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    @available_if(lambda known: known.decision.n_classes)
    def decision_function(self, X: RowsLike) -> np.ndarray:
        by_pair = self.model.decision_function_shape == "ovo"
        return self.decision.decision_function(self.values, by_pair)

    @available_if(lambda known: hasattr(known.model, "predict_proba"))
    def predict_proba(self, X: RowsLike) -> np.ndarray:
        return self.fitted().predict_proba(X)

    @available_if(lambda known: hasattr(known.model, "predict_proba"))
    def predict_log_proba(self, X: RowsLike) -> np.ndarray:
        return self.fitted().predict_log_proba(X)
