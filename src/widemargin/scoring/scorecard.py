"""`scorecard`: a model's scores, each beside that of a model that knows nothing."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.metrics import average_precision_score, roc_auc_score

from widemargin.arrays import ColumnLike
from widemargin.errors import listing, warn
from widemargin.inspection.wrappers import unwrap
from widemargin.scoring.interval import interval
from widemargin.scoring.metrics import OF_ONE_CLASS, apply_scorer, positive_class, single_metric
from widemargin.scoring.responses import Responses
from widemargin.validation import check_weights, group_numbers, warn_if_misaligned

OUTLIER, INLIER = -1, 1
OF_EACH_CLASS: tuple[str, ...] = ("precision", "recall", "f1", "roc_auc", "average_precision")
SHARES = (
    "accuracy",
    "balanced_accuracy",
    "top_k_accuracy",
    "jaccard",
    *OF_EACH_CLASS,
)  # and their averages

_UNEVEN = 2  # times the rarest class's weight, from which accuracy flatters

Figures = dict[str, Any]


def scorecard(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: str | None = None,
    positive: Any = None,
    sample_weight: ColumnLike = None,
    groups: ColumnLike = None,
) -> Figures:
    """Score a fitted model on rows that it has not seen, against a model that knows nothing.

    Each score comes with its baseline: what a constant answer or a guess would get. One score, the
    headline, also has a 95% confidence interval. That reflects the luck of these rows, and not that
    of the training rows. `widemargin train --json` gives the same figures.

    Parameters
    ----------
    model : estimator
        A fitted classifier, regressor or outlier detector.
    X : array-like, sparse matrix or table
        The test rows, as `predict` takes them.
    y : array-like of shape (rows,)
        Their true labels or targets. A label that the model does not know counts as an error.
    scoring : str or None, default=None
        The name of one of scikit-learn's scorers, for the headline. None is R² for a regressor, and
        otherwise accuracy; or balanced accuracy, if one class has at least twice the rows of
        another.
    positive : label or None, default=None
        The class that precision, recall and the like look at. None is the model's `positive_`, or
        else the rarer of two. For an outlier detector it is the label of the outliers, and None is
        -1 if the labels are 1 and -1.
    sample_weight : array-like of shape (rows,), default=None
        How much each row counts. None counts all alike.
    groups : array-like of shape (rows,), default=None
        The group of each row, such as its patient. For the interval, a group counts as one piece of
        evidence.

    Returns
    -------
    dict
        With these keys, where they apply:

        - "headline": a dict of its "name", its "score", the "low" and "high" ends of the interval,
          its "baseline", and "beats_baseline", which says whether the low end is above that. The
          ends are None where the rows are too few. Rows of a single class get no headline.
        - "r2", "rmse" and "mae": a regressor's scores.
        - "accuracy" and "balanced_accuracy"; and "correct", the number of right predictions.
        - "positive", and that class's "precision", "recall", "f1", "roc_auc" and
          "average_precision". Without a positive class, the last two are means over the classes.
        - "baseline": a dict with the baseline of each of those scores.
        - "classes": a dict for each class, with its "label", "rows", scores and "baseline".
        - "labelled": the number of rows; and "weighted", if they have weights.

    Warns
    -----
    UserWarning
        Unless the headline score is clearly above its baseline.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from widemargin import SVC, TableModel, scorecard
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = TableModel(SVC()).fit(X[::2], y[::2])
    >>> headline = scorecard(model, X[1::2], y[1::2])["headline"]
    >>> headline["name"], round(headline["baseline"], 2), headline["beats_baseline"]
    ('accuracy', 0.61, True)
    >>> 0.9 < headline["low"] < headline["score"] < headline["high"]
    True
    """
    if not isinstance(scoring, str | None):
        raise ValueError(f"The 'scoring' parameter must be the name of a scorer. Got {scoring!r}.")
    single_metric(scoring)
    warn_if_misaligned(X, y=y, sample_weight=sample_weight, groups=groups)
    responses, y = class_responses(model, X), np.ravel(y)
    if len(y) != len(responses.predictions):
        raise ValueError(f"X has {len(responses.predictions)} rows, but y has {len(y)}.")
    positive = getattr(model, "positive_", None) if positive is None else positive
    if is_outlier_detector(model):
        y, positive = outlier_signs(y, positive), OUTLIER
    if (classes := responses.classes_) is not None:
        places = {label: place for place, label in enumerate(classes.tolist())}
        if places.keys().isdisjoint(y.tolist()):
            raise ValueError(f"y has none of the model's classes, {listing(places)}.")
        if unknown := set(y.tolist()) - places.keys():
            warn(f"The labels {listing(unknown)} are unknown to the model: they count as errors.")
        y = np.array([places.get(label, -1) for label in y.tolist()])
    weights = None if sample_weight is None else check_weights(sample_weight, len(y))
    figures = Evidence(responses, y, weights, groups, positive).figures(scoring)
    warn_unless_better(figures, "On these rows")
    return figures


def class_responses(model: Any, X: Any) -> Responses:
    """With a score for each class, or none. An outlier detector's classes are -1 and 1."""
    return by_class(Responses.of(model, X), model)


def by_class(responses: Responses, model: Any) -> Responses:
    if is_outlier_detector(model):
        return replace(responses, classes_=np.array([OUTLIER, INLIER]))
    is_by_pair = scores_pairs(model, len(getattr(model, "classes_", ())))
    return replace(responses, scores=None) if is_by_pair else responses


def scores_pairs(model: Any, n_classes: int) -> bool:
    return n_classes > 2 and getattr(unwrap(model)[1], "decision_function_shape", None) == "ovo"


def outlier_signs(y: np.ndarray, outlier: Any = None) -> np.ndarray:
    """Labels as an outlier detector predicts them. By default -1 marks outliers, or the rarer."""
    if outlier is None and set(y.tolist()) <= {OUTLIER, INLIER}:
        return y.astype(int)
    if outlier is None and (outlier := positive_class(y)) is None:
        raise ValueError(
            f"Which of the labels {listing(np.unique(y).tolist())} marks an outlier? Give it as "
            "--positive (in Python, positive=)."
        )
    if len(np.unique(y)) > 1:
        positive_class(y, outlier)  # refuses a label that is not there
    return np.where(y == outlier, OUTLIER, INLIER)


def warn_unless_better(figures: Figures, rows: str) -> None:
    if (headline := figures.get("headline")) and not headline["beats_baseline"]:
        verdict = "not clearly" if headline["score"] > headline["baseline"] else "no"
        warn(
            f"{rows}: the model is {verdict} better than one that knows nothing: its "
            f"{headline['name']} is {headline['score']:.3g}, against {headline['baseline']:.3g}."
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a model said of some rows, and the truth: amounts, or places among its classes.

    A place of -1 is a label that the model does not know.
    """

    responses: Responses
    truth: np.ndarray
    sample_weight: np.ndarray | None = None
    groups: Any = None
    positive: Any = None

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.truth)) if self.sample_weight is None else self.sample_weight

    @property
    def labels(self) -> list[Any]:
        """The model's classes; none for a regressor."""
        return [] if self.responses.classes_ is None else self.responses.classes_.tolist()

    @cached_property
    def said(self) -> np.ndarray:
        """The predictions, in the form of `truth`."""
        classes, predictions = self.responses.classes_, self.responses.predictions
        return predictions if classes is None else classes.searchsorted(predictions)

    @cached_property
    def place(self) -> int | None:
        """That of the class that matters."""
        if self.positive is not None:
            return self.labels.index(positive_class(self.responses.classes_, self.positive))
        if len(self.labels) != 2:
            return None
        return int(np.count_nonzero(self.truth == 1) <= np.count_nonzero(self.truth == 0))

    def figures(self, scoring: str | None = None, *, is_held_out: bool = True) -> Figures:
        """Training rows get no headline, nor do those of one class: nothing follows from them."""
        figures: Figures = {"labelled": len(self.truth)}
        figures |= {} if self.sample_weight is None else {"weighted": True}
        found = _plain(self._class_figures() if self.labels else self._regression_figures())
        if not is_held_out or (self.labels and np.count_nonzero(self._tally(self.weights)[0]) < 2):
            return figures | found
        try:
            headline = self._headline(scoring or self.usual_scoring, found)
        except ValueError as error:
            absent = [each["label"] for each in found.get("classes", ()) if not each["rows"]]
            cause = f"They have no {listing(absent, 3)}." if absent else str(error)
            warn(f"These rows cannot be scored by {scoring}. {cause}")
            headline = self._headline(self.usual_scoring, found)
        return figures | ({"headline": headline} if headline else {}) | found

    @property
    def usual_scoring(self) -> str:
        if not self.labels:
            return "r2"
        totals = self._tally(self.weights)[0]
        is_uneven = totals.max() >= _UNEVEN * totals[totals > 0].min()
        return "balanced_accuracy" if is_uneven else "accuracy"

    def _tally(self, weights: np.ndarray) -> np.ndarray:
        """For each class, the weight of its rows, of those called so, and of those both."""
        size, hits = len(self.labels), weights * (self.truth == self.said)
        true = np.bincount(self.truth + 1, weights, size + 1)[1:]
        return np.array([true, *(np.bincount(self.said, each, size) for each in (weights, hits))])

    def _counted(self, weights: np.ndarray) -> Figures:
        """The scores that need only predictions. Those of each class are arrays."""
        if not self.labels:
            errors = self.truth - self.said
            spread = self.truth - np.average(self.truth, weights=weights)
            squared, variance = (np.average(e**2, weights=weights) for e in (errors, spread))
            mae = np.average(np.abs(errors), weights=weights)
            return {
                "r2": 1 - squared / variance if variance else None,
                "rmse": squared**0.5,
                "mae": mae,
            }
        true, called, hits = self._tally(weights)
        recall = _ratio(hits, true)
        return {
            "accuracy": hits.sum() / weights.sum(),
            "balanced_accuracy": recall.sum() / max(1, np.count_nonzero(true)),
            "precision": _ratio(hits, called),
            "recall": recall,
            "f1": _ratio(2 * hits, true + called),
        }

    def _regression_figures(self) -> Figures:
        mean, median = (self._with(guess)._counted(self.weights) for guess in self._guesses())
        return self._counted(self.weights) | {"baseline": mean | {"mae": median["mae"]}}

    def _class_figures(self) -> Figures:
        counted, (true, called, _) = self._counted(self.weights), self._tally(self.weights)
        shares, classes = true / self.weights.sum(), []
        counts = np.bincount(self.truth + 1, minlength=len(self.labels) + 1)[1:]
        for place, label in enumerate(self.labels):
            own = {name: counted[name][place] for name in OF_EACH_CLASS[:3]} | self._ranking(place)
            share, rate = shares[place], called[place] / self.weights.sum()
            # Guessing, at the model's own rate; but for F1 it is best always to name the class.
            chance = dict(
                zip(OF_EACH_CLASS, (share, rate, 2 * share / (1 + share), 0.5, share), strict=True)
            )
            baseline = {name: chance[name] for name in own}
            classes.append({"label": label, "rows": counts[place], **own, "baseline": baseline})
        figures = {
            "correct": np.count_nonzero(self.truth == self.said),
            "accuracy": counted["accuracy"],
            "balanced_accuracy": counted["balanced_accuracy"],
        }
        baseline = {"accuracy": shares.max(), "balanced_accuracy": 1 / np.count_nonzero(true)}
        if self.place is None:
            chosen, names = [each for each in classes if "roc_auc" in each], OF_EACH_CLASS[3:]
        else:
            chosen, names = [classes[self.place]], OF_EACH_CLASS
            figures["positive"] = self.labels[self.place]
        for name in (name for name in names if chosen and name in chosen[0]):
            figures[name] = np.mean([each[name] for each in chosen])
            baseline[name] = np.mean([each["baseline"][name] for each in chosen])
        return figures | {"baseline": baseline, "classes": classes}

    def ranked(self, place: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Which rows are of this class, and each row's score for it. None unless both exist."""
        is_member = self.truth == place
        scores = self.responses.against_rest(self.labels[place]).scores
        has_both = self.weights[is_member].any() and self.weights[~is_member].any()
        return (is_member, scores) if has_both and scores is not None else None

    def _ranking(self, place: int) -> Figures:
        if not (ranked := self.ranked(place)):
            return {}
        return {
            "roc_auc": roc_auc_score(*ranked, sample_weight=self.sample_weight),
            "average_precision": average_precision_score(*ranked, sample_weight=self.sample_weight),
        }

    def _headline(self, name: str, found: Figures) -> Figures | None:
        def measure(is_kept: np.ndarray) -> float:
            if not (weights := self.weights * is_kept).any():
                return np.nan
            if name in found and name in (counted := self._counted(weights)):
                value = counted[name] if np.ndim(counted[name]) == 0 else counted[name][self.place]
                return np.nan if value is None else value
            try:
                return self._by_scorer(name, is_kept)
            except ValueError:  # a class may be gone
                return np.nan

        if name in OF_ONE_CLASS and self.place is not None and self.place not in self.truth:
            raise ValueError("The positive class has no rows.")
        if name in found:
            score, baseline = found[name], found["baseline"][name]
        else:
            every = np.ones(len(self.truth), bool)
            score = self._by_scorer(name, every)
            baseline = max(self._with(guess)._by_scorer(name, every) for guess in self._guesses())
        if score is None or not np.isfinite(score):
            return None
        rows = np.arange(len(self.truth))
        units = rows if self.groups is None else group_numbers(self.groups, len(rows))
        ends = interval(
            measure, units, self._trials(name, units) if name.startswith(SHARES) else None
        )
        low, high = ends or (None, None)
        verdict = {
            "baseline": baseline,
            "beats_baseline": (score if low is None else low) > baseline,
        }
        return _plain({"name": name, "score": score, "low": low, "high": high} | verdict)

    def _trials(self, name: str, units: np.ndarray) -> int:
        """How many independent cases a score rests on: but for accuracy, the rarest class's."""
        if name == "accuracy":
            return int(units.max()) + 1
        return int(
            np.unique(np.unique([self.truth, units], axis=1)[0], return_counts=True)[1].min()
        )

    def _by_scorer(self, name: str, is_kept: np.ndarray) -> float:
        responses, y, positive = self.responses, self.truth, self.place
        if self.labels and not isinstance(self.labels[0], int | float):  # text is slow to compare
            responses = replace(
                responses, predictions=self.said, classes_=np.arange(len(self.labels))
            )
        elif self.labels:  # a scorer of errors needs the numbers themselves
            y = np.array([*self.labels, min(self.labels) - 1])[y]
            positive = None if positive is None else self.labels[positive]
        weights = None if self.sample_weight is None else self.sample_weight[is_kept]
        with warnings.catch_warnings(action="ignore"):  # of classes that are never predicted
            metric = single_metric(name, positive)
            return apply_scorer(metric, responses.take(is_kept), None, y[is_kept], weights)

    def _guesses(self) -> Iterator[Responses]:
        """What models that know nothing say: the mean or the median; or one class, or any."""
        n_rows, (weights, classes) = len(self.truth), (self.weights, self.responses.classes_)
        if classes is None:
            median = np.quantile(self.truth, 0.5, weights=weights, method="inverted_cdf")
            for value in (np.average(self.truth, weights=weights), median):
                yield Responses(np.full(n_rows, value))
            return
        totals = self._tally(weights)[0]
        shares = np.tile(totals / totals.sum(), (n_rows, 1))
        scores = shares[:, 1] if len(classes) == 2 else shares
        commonest = int(totals.argmax())
        for said in (
            np.full(n_rows, commonest),
            np.full(n_rows, commonest if self.place is None else self.place),
            np.random.default_rng(0).permutation(self.said),
        ):
            yield Responses(classes[said], scores, shares, classes)

    def _with(self, responses: Responses) -> "Evidence":
        return replace(self, responses=responses)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)


def _plain(value: Any) -> Any:
    """With Python's numbers in place of NumPy's."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value
