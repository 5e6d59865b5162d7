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
    """A classifier of two classes that predicts the positive one from a threshold of your choice.

    It helps where one class is rare, or one kind of error costs more. The threshold applies to the
    positive class's probability, if the estimator gives one. Otherwise it applies to the score,
    signed so that higher means positive. Only `predict` changes: scores and probabilities stay.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The model, of which a copy is fitted. None is `SVC()`.
    threshold : float or "auto", default="auto"
        Rows at or above it are positive. For a probability it lies from 0 to 1. "auto" chooses the
        best for `scoring`, on the scores that the training rows get in cross-validation.
    positive : label or None, default=None
        The positive class. None is the one with fewer rows; in a tie, the later in sorted order.
    scoring : str or None, default=None
        What "auto" maximises: the name of one of scikit-learn's scorers of predictions, such as
        "f1". None is balanced accuracy. One that no threshold changes, such as "roc_auc", is
        refused.
    cv : int, splitter or iterable, default=5
        The folds for "auto": a number of stratified ones, a splitter of scikit-learn's, or pairs of
        training and test indices. They must hold out each row once.

    Attributes
    ----------
    estimator_ : classifier
        The copy of `estimator`, fitted to all rows.
    threshold_ : float
        The threshold, as given or chosen.
    positive_ : label
        The class that is predicted at or above it.
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    certificate_ : Certificate
        That of `estimator_`, which says whether its solver reached the optimum.
    agreement_ : float
        Only on the result of `compress`: how well it agrees with the exact model.
    n_features_in_ : int
        The number of features in training.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if `estimator_` has them.

    Examples
    --------
    Where a tenth of the rows are positive, a tuned threshold finds more of them:

    >>> from sklearn.datasets import make_classification
    >>> from sklearn.metrics import recall_score
    >>> from widemargin import SVC, Thresholded
    >>> X, y = make_classification(600, weights=[0.9], class_sep=0.7, random_state=0)
    >>> model = Thresholded(SVC()).fit(X[:300], y[:300])
    >>> model.positive_, model.threshold_ < 0
    (1, True)
    >>> plain, tuned = model.estimator_.predict(X[300:]), model.predict(X[300:])
    >>> bool(recall_score(y[300:], tuned) > 2 * recall_score(y[300:], plain))
    True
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
        """Choose the threshold if it is "auto", and fit a copy of the estimator to all rows.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The training rows, as the estimator takes them.
        y : array-like of shape (rows,)
            Their labels, of exactly two classes.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts, in the fits and in `scoring`. None counts all alike.
        groups : array-like of shape (rows,), default=None
            The group of each row, such as its patient. Every fold keeps each group whole.

        Returns
        -------
        Thresholded
            This model, fitted.
        """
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
        """The class of each row, by the threshold.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The rows, as the estimator takes them.

        Returns
        -------
        ndarray of shape (rows,)
            `positive_` for rows at or above `threshold_`, and the other class for the rest.
        """
        check_is_fitted(self)
        estimator, classes = self.estimator_, self.classes_
        place = classes.tolist().index(self.positive_)
        ask = getattr(estimator, "predict_proba", None) or estimator.decision_function
        leaning = _leaning(np.asarray(ask(X)), place)
        return classes[np.where(leaning >= self.threshold_, place, 1 - place)]

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's own scores, which the threshold does not shift.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The rows, as the estimator takes them.

        Returns
        -------
        ndarray of shape (rows,)
            They are higher for `classes_[1]`, whichever class is positive.
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The estimator's own probabilities, if it has them.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The rows, as the estimator takes them.

        Returns
        -------
        ndarray of shape (rows, 2)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @property
    def agreement_(self) -> float:
        """Only on the result of `compress`: how well it agrees with the exact model."""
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
