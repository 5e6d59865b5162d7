"""`Thresholded`."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import ColumnLike
from widemargin.errors import warn
from widemargin.inspection.wrappers import unwrap
from widemargin.scoring.metrics import (
    apply_scorer,
    ignores_predictions,
    positive_class,
    single_metric,
)
from widemargin.scoring.responses import Responses
from widemargin.selection.metadata import fit_copy
from widemargin.selection.nested import nested_cv
from widemargin.svm.classifiers import SVC
from widemargin.validation import check_labels, check_weights, require_y


def _has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator or SVC()), method)


def _of_estimator(name: str) -> Any:
    return property(lambda self: getattr(self.estimator_, name), doc="That of `estimator_`.")


class Thresholded(ClassifierMixin, BaseEstimator):
    """A classifier of two classes that predicts the positive one from a cut of your choice.

    The cut is on that class's probability, if the estimator gives one, and otherwise on its score,
    signed so that higher means positive. Only `predict` changes: scores and probabilities stay.

    Parameters
    ----------
    estimator : classifier or None
        None is `SVC()`.
    threshold : float or "auto"
        "auto" is the cut that is best for `scoring`, on scores that the folds of `cv` hold out.
    positive : label or None
        None is the rarer class.
    scoring : str or None
        One of scikit-learn's names, such as "f1". None is balanced accuracy.
    cv : int or splitter
        As in `SVCCV`. It must hold out each row once.

    Attributes
    ----------
    estimator_ : the estimator, fitted to all rows.
    threshold_, positive_ : rows at or above the one are predicted as the other.
    """

    def __init__(
        self,
        estimator: Any = None,
        threshold: float | str = "auto",
        *,
        positive: Any = None,
        scoring: str | None = None,
        cv: Any = 5,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.positive = positive
        self.scoring = scoring
        self.cv = cv

    def fit(
        self, X: Any, y: Any, sample_weight: ColumnLike = None, groups: ColumnLike = None
    ) -> Self:
        """Choose the cut, and fit the estimator to all rows. No fold splits one of the `groups`."""
        estimator = SVC() if self.estimator is None else self.estimator
        require_y(self, y)
        classes, codes = check_labels(self, y, np.asarray(y).size)
        y = classes[codes]
        check_threshold(estimator, self.threshold, self.scoring, y)
        positive = positive_class(y, self.positive)
        given = {"sample_weight": sample_weight, "groups": groups}
        metadata: Any = {name: np.asarray(rows) for name, rows in given.items() if rows is not None}
        cut: Any = self.threshold
        if cut == "auto":
            if np.bincount(codes).min() < 2:
                raise ValueError(
                    f"Class {classes[np.bincount(codes).argmin()]} has one row to train on: too "
                    "few to choose a threshold from held-out scores."
                )
            held_out = nested_cv(estimator, X, y, cv=self.cv, **metadata)
            if held_out.decision_scores is None and held_out.probabilities is None:
                raise ValueError("cv must hold out each row once, and train on both classes.")
            said = held_out.probabilities
            said = held_out.decision_scores if said is None else said
            leaning = _leaning(said, classes.tolist().index(positive))
            cut = best_cut(
                leaning, y == positive, check_weights(sample_weight, len(y)), self.scoring
            )
        self.estimator_ = fit_copy(estimator, X, y, metadata)
        self.threshold_, self.positive_ = float(cut), positive
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        estimator, classes = self.estimator_, self.classes_
        place = classes.tolist().index(self.positive_)
        ask = getattr(estimator, "predict_proba", None) or estimator.decision_function
        leaning = _leaning(np.asarray(ask(X)), place)
        return classes[np.where(leaning >= self.threshold_, place, 1 - place)]

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's own scores, which are higher for the second class."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @property
    def agreement_(self) -> float:
        return unwrap(self)[1].agreement_

    classes_, certificate_ = map(_of_estimator, ("classes_", "certificate_"))
    n_features_in_, feature_names_in_ = map(_of_estimator, ("n_features_in_", "feature_names_in_"))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(SVC() if self.estimator is None else self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        return tags

    def _check_loaded(self) -> None:
        check_number("threshold_", self.threshold_)
        if not is_classifier(self.estimator_) or len(self.classes_) != 2:
            raise ValueError("estimator_ is no classifier of two classes")
        if self.positive_ not in self.classes_.tolist():
            raise ValueError("positive_ is none of its classes")


def check_threshold(estimator: Any, threshold: Any, scoring: Any, y: Any) -> None:
    if not is_classifier(estimator):
        raise ValueError(
            f"A threshold is for a classifier, which {type(estimator).__name__} is not."
        )
    if (n_classes := len(np.unique(y))) != 2:
        raise ValueError(
            "Only binary classification is supported. A threshold parts two classes, and there are "
            f"{n_classes}."
        )
    if not isinstance(threshold, str):
        limits = (0, 1) if hasattr(estimator, "predict_proba") else ()
        check_number("threshold" + " (a probability)" * bool(limits), threshold, *limits)
        return
    check_choice("threshold", threshold, ("auto",))
    if not isinstance(scoring, str | None):
        raise ValueError(f"The 'scoring' parameter must be the name of a scorer. Got {scoring!r}.")
    if single_metric(scoring) and ignores_predictions(scoring or ""):
        raise ValueError(
            f"Every threshold has the same {scoring}. To choose one, score by f1, "
            "balanced_accuracy, matthews_corrcoef or another measure of the predictions."
        )


def _leaning(said: Any, place: int) -> np.ndarray:
    """What the cut is on, for the class at this place: from both probabilities, or from a score."""
    if said.ndim == 2:
        return said[:, place]
    return said if place else -said


def best_cut(
    values: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, scoring: str | None
) -> float:
    """Midway between two values. Among equal scores, the cut that flags the fewest rows.

    The usual measures are best at a corner of the ROC curve's convex hull, and isotonic regression
    finds those: a few dozen cuts, however many rows there are.
    """
    values, is_positive, weights = (each[weights > 0] for each in (values, is_positive, weights))
    levels, places = np.unique(values, return_inverse=True)
    totals = np.bincount(places, weights)
    hull = isotonic_regression(np.bincount(places, weights * is_positive) / totals, weights=totals)
    ends = np.concatenate([[levels[0] - 1e-9], levels, [levels[-1] + 1e-9 * (1 + abs(levels[-1]))]])
    cuts = ((ends[:-1] + ends[1:]) / 2)[hull.blocks][::-1]
    truth, own_weights = is_positive.astype(int), None if np.ptp(weights) == 0 else weights
    with warnings.catch_warnings(action="ignore"):  # the first cut flags no row
        said = (Responses((values >= cut).astype(int), classes_=np.arange(2)) for cut in cuts)
        metric = scoring or "balanced_accuracy"
        scores = [apply_scorer(metric, each, None, truth, own_weights) for each in said]
    best = int(np.nanargmax(scores))
    if best in (0, len(cuts) - 1):
        warn(f"The best threshold for {metric} predicts one class for every row.")
    return float(cuts[best])
