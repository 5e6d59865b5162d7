"""Metrics, as scikit-learn's `scoring` names them, and applying one to a model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from widemargin.arrays import ColumnLike
from widemargin.errors import listing, warn
from widemargin.scoring.responses import Responses

SINGLE = "score"  # the name of the metric, where there is only one

RANKINGS = ("roc_auc", "average_precision")
OF_ONE_CLASS = (
    *("precision", "recall", "f1", "jaccard", *RANKINGS),
    *("neg_brier_score", "d2_brier_score", "positive_likelihood_ratio"),
    "neg_negative_likelihood_ratio",
)


@dataclass(frozen=True)
class ClassScorer:
    """One of scikit-learn's scorers, for the class `positive` against all others."""

    name: str
    positive: Any

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: ColumnLike = None) -> float:
        said = {"predictions": np.empty(0, object)}
        if not ignores_predictions(self.name):
            said["predictions"] = model.predict(X)
        elif needs_probabilities(self.name) or not hasattr(model, "decision_function"):
            said["probabilities"] = model.predict_proba(X)
        else:
            said["scores"] = model.decision_function(X)
        # An outlier detector has no classes, and scores its inliers higher.
        classes = getattr(model, "classes_", None)
        responses = Responses(**said, classes_=np.array([-1, 1]) if classes is None else classes)
        is_positive = (np.ravel(y) == self.positive).astype(int)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self.name)(
            responses.against_rest(self.positive), X, is_positive, **weights
        )

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class UnscaledScorer:
    """A scorer in the target's own units, for a regressor that was given it standardised."""

    metric: Any
    mean: float
    scale: float

    @classmethod
    def around(cls, scoring: Any, mean: float, scale: float) -> Any:
        """`scoring`, in the same form. A user's function may ask anything, and is left."""
        metrics = {
            name: cls(metric, mean, scale) if metric is not None and is_stock(metric) else metric
            for name, metric in metrics_of(scoring).items()
        }
        return metrics if isinstance(scoring, dict | list | tuple | set) else metrics[SINGLE]

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: ColumnLike = None) -> float:
        said, truth = (np.asarray(each) * self.scale + self.mean for each in (model.predict(X), y))
        truth[np.abs(truth) < 1e-12 * abs(self.mean)] = (
            0  # a count of 0 must not come back negative
        )
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self.metric)(Responses(said), X, truth, **weights)

    def __repr__(self) -> str:
        return str(self.metric)


def positive_class(y: Any, positive: Any = None) -> Any:
    """The class that matters: the one given, or the rarer of two. None where there are more."""
    classes, counts = np.unique(y, return_counts=True)
    labels = classes.tolist()
    if positive is None:
        return labels[int(counts[1] <= counts[0])] if len(labels) == 2 else None
    if np.ndim(positive) or positive not in labels:
        raise ValueError(f"positive={positive!r} is not one of the classes, {listing(labels)}.")
    return labels[labels.index(positive)]


def scorers_positive(y: Any, positive: Any = None) -> Any:
    """The same for `scoring`, where the label 1 is positive by default, as in scikit-learn."""
    return None if positive is None and 1 in np.unique(y).tolist() else positive_class(y, positive)


def metrics_of(scoring: Any, positive: Any = None) -> dict[str, Any]:
    """Each metric by its name in the results: None, the name of a scorer, or a callable.

    Given a `positive` class, the scorers that look at one class look at that.
    """
    if scoring is None or isinstance(scoring, str) or callable(scoring):
        metrics = {SINGLE: scoring}
    elif isinstance(scoring, dict):
        metrics = scoring
    elif isinstance(scoring, list | tuple | set):
        metrics = {name: name for name in sorted(scoring, key=str)}
    else:
        metrics = {}
    if not metrics or not all(isinstance(name, str) for name in metrics):
        raise ValueError(
            "The 'scoring' parameter must be None, a scorer, its name, or a list or dict of "
            f"several. Got {scoring!r} instead."
        )
    for metric in metrics.values():
        get_scorer(metric)
    return {
        name: ClassScorer(metric, positive)
        if positive is not None and isinstance(metric, str) and metric in OF_ONE_CLASS
        else metric
        for name, metric in metrics.items()
    }


def needs_probabilities(name: str) -> bool:
    return "log_loss" in name or "brier" in name or name.startswith("roc_auc_ov")


def ignores_predictions(name: str) -> bool:
    """Whether the scorer of this name looks only at scores or probabilities."""
    return needs_probabilities(name) or name in (*RANKINGS, "top_k_accuracy")


def is_stock(metric: Any) -> bool:
    """Whether it asks a model only about the rows that it is given, as scikit-learn's do."""
    is_theirs = type(metric).__module__.startswith("sklearn.metrics")
    return is_theirs or isinstance(metric, ClassScorer | UnscaledScorer) or not callable(metric)


def is_accuracy(metrics: dict[str, Any]) -> bool:
    """Whether a classifier's votes are all that these need."""
    return list(metrics.values()) in ([None], ["accuracy"])


def single_metric(scoring: Any, positive: Any = None) -> Any:
    if list(metrics_of(scoring)) != [SINGLE]:
        raise ValueError(f"The 'scoring' parameter must be one metric here. Got {scoring!r}.")
    return metrics_of(scoring, positive)[SINGLE]


def apply_scorer(metric: Any, model: Any, X: Any, y: Any, weights: ColumnLike) -> float:
    """One score, which is a number. Whatever else happens is a ValueError that says what."""
    scorer = type(model).score if metric is None else get_scorer(metric)
    name = metric if isinstance(metric, str) else getattr(scorer, "__name__", repr(scorer))
    try:
        value = _weighted(scorer, name, weights, model, X, y)
    except Exception as error:
        hint = ". It needs probability=True." if "predict_proba" in str(error) else ""
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}{hint}"
        raise ValueError(f"The scorer {name} failed: {cause}") from error
    if not isinstance(value, Real) and np.shape(value) == () and hasattr(value, "item"):
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"The scorer {name} must return a number, but returned {value!r}.")
    return float(value)


def _weighted(scorer: Any, name: str, weights: ColumnLike, *arguments: Any) -> Any:
    if weights is not None:
        try:
            return scorer(*arguments, sample_weight=weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        warn(f"The scorer {name} takes no sample_weight, so it ignores it.")
    return scorer(*arguments)
