"""An outer fold under other labels. What its fit learnt without the labels is not learnt again."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_regressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from widemargin.scoring.metrics import ClassScorer, is_stock
from widemargin.scoring.responses import Responses
from widemargin.selection.choices import is_table_model
from widemargin.selection.outer_fold import OuterFold
from widemargin.selection.relabelling import SharedKernel, can_share
from widemargin.solvers.driver import Run

# Tags alone do not tell: `SelectKBest` uses labels that it does not require.
_LABEL_FREE = tuple(
    f"sklearn.{name}."
    for name in ("preprocessing", "impute", "decomposition", "feature_extraction")
)


class PermutedFold:
    """`model` is the fold's fit to the true labels.

    Attributes
    ----------
    failure : why some labelling had no score, such as a class that training lacked; or None.
    """

    def __init__(self, fold: OuterFold, metric: Any, model: Any = None) -> None:
        self._fold, self._metric, self._standardises = fold, metric, False
        self.failure: ValueError | None = None
        self._known: dict[bytes, float] = {}
        self._counts_suffice = metric is None or isinstance(metric, str | ClassScorer)
        # A user's scorer may look into the whole model, and routing may keep weights from a part.
        is_routed = bool(fold.metadata) and get_config()["enable_metadata_routing"]
        self._shares = model is not None and is_stock(metric) and not is_routed
        while self._shares and model is not None:
            model = self._pass_through(model)

    def scores(self, labellings: Iterable[np.ndarray]) -> Iterator[float]:
        labellings = iter(labellings)
        shares = self._shares and can_share(self._fold)
        with Run(self._fold.estimator.n_jobs) if shares else nullcontext() as run:
            kernel = SharedKernel.of(self._fold, run) if run else None
            while some := list(islice(labellings, kernel.at_once if kernel else 1)):
                yield from self._scores(some, kernel)

    def _pass_through(self, model: Any) -> Any:
        """Put the rows through the model's first part if that ignores labels, and give the rest."""
        fold, rest = self._fold, self._fold.estimator
        if is_table_model(model):
            first, model = model, model.estimator_
            rest = clone(model) if rest.estimator is None else rest.estimator
            self._standardises = is_regressor(model)
            self._metric = self._metric or ("r2" if self._standardises else "accuracy")
        elif type(model) is Pipeline and len(model) == 1:
            first, model, rest = None, model[0], rest[0]
        elif type(model) is Pipeline and _ignores_labels(model[0]):
            first, model, rest = model[0], model[1:], rest[1:]
        else:
            return None
        if hasattr(first, "transform"):
            parts: Any = (first.transform(X) for X in (fold.X_train, fold.X_test))
            fold = replace(fold, X_train=next(parts), X_test=next(parts))
        self._fold = replace(fold, estimator=rest)
        return model

    def _scores(self, labellings: list[np.ndarray], kernel: SharedKernel | None) -> list[float]:
        try:
            if kernel is None:
                return list(map(self._refitted_score, labellings))
            found = kernel.responses(list(map(self._target, labellings)))
            return list(map(self._score, found, labellings))
        except ValueError as error:
            self.failure = error
        if len(labellings) == 1:
            return [np.nan]
        return [score for y in labellings for score in self._scores([y], kernel)]

    def _refitted_score(self, y: np.ndarray) -> float:
        model = self._fold.fit(self._target(y), must_weigh=False)
        if self._metric is None or not is_stock(self._metric):
            responses = None if hasattr(model, "score") else self._fold.responses(model)
            return self._fold.score(self._metric, model, responses, y)
        return self._score(self._fold.responses(model), y)

    def _scaling(self, y: np.ndarray) -> tuple[float, float]:
        """That of a `TableModel`'s target."""
        amounts = y[self._fold.train].astype(float)
        return float(amounts.mean()), float(amounts.std()) or 1.0

    def _target(self, y: np.ndarray) -> np.ndarray:
        if not self._standardises:
            return y
        mean, scale = self._scaling(y)
        return (y.astype(float) - mean) / scale

    def _score(self, responses: Any, y: np.ndarray) -> float:
        if self._standardises:
            mean, scale = self._scaling(y)
            responses = Responses(responses.predictions * scale + mean)
        if getattr(self._metric, "name", self._metric) == "roc_auc":
            test = self._fold.test
            if (area := _roc_area(responses, y[test], self._fold.weights(test))) is not None:
                return area
        elif self._counts_suffice and responses.classes_ is not None:
            try:
                return self._score_by_counts(replace(responses, scores=None, probabilities=None), y)
            except ValueError:  # the scorer asks for more than predictions
                self._counts_suffice = False
        return self._fold.score(self._metric, None, responses, y)

    def _score_by_counts(self, responses: Responses, y: np.ndarray) -> float:
        """A scorer's checks cost more than a solve, and confusion matrices recur."""
        fold, classes = self._fold, np.asarray(responses.classes_)
        truth = y[fold.test]
        places = classes.searchsorted(truth).clip(max=len(classes) - 1)
        if (classes[places] != truth).any():  # training lacked a class
            return fold.score(self._metric, None, responses, y)
        cells = places * len(classes) + classes.searchsorted(responses.predictions)
        key = (
            np.bincount(cells, fold.weights(fold.test)).tobytes() + repr(classes.tolist()).encode()
        )
        if key not in self._known:
            self._known[key] = fold.score(self._metric, None, responses, y)
        return self._known[key]


def _roc_area(responses: Responses, y: np.ndarray, weights: np.ndarray | None) -> float | None:
    """The share of pairs in order, without a scorer's checks. None except for two classes."""
    classes, scores = responses.classes_, responses.scores
    if classes is None or len(classes) != 2 or scores is None or scores.ndim != 1:
        return None
    ranks = np.unique(scores, return_inverse=True)[1]
    weights = np.ones(len(y)) if weights is None else weights
    low, high = (np.bincount(ranks, weights * (y == label)) for label in classes)
    if not (low.any() and high.any() and ((y == classes[0]) | (y == classes[1])).all()):
        return None
    return float((high * (low.cumsum() - low / 2)).sum() / (low.sum() * high.sum()))


def _ignores_labels(step: Any) -> bool:
    if step is None or isinstance(step, str) or type(step) is VarianceThreshold:
        return True
    return type(step).__module__.startswith(_LABEL_FREE) and not get_tags(step).target_tags.required
