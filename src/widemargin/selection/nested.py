"""`nested_cv`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import get_tags, indexable

from widemargin.arguments import Seed, check_number
from widemargin.arrays import is_sparse, length_of
from widemargin.errors import listing
from widemargin.scoring.metrics import RANKINGS, metrics_of, scorers_positive
from widemargin.scoring.responses import Responses
from widemargin.selection.choices import chosen_parameters, frequencies, selection_of
from widemargin.selection.folds import splits
from widemargin.selection.outer_fold import OuterFold
from widemargin.selection.permutations import PermutationTest, Splits, checked_shuffles
from widemargin.selection.results import TIE
from widemargin.solvers.progress import ProgressBar
from widemargin.validation import check_weights, random_state_of, warn_if_misaligned


@dataclass(frozen=True, eq=False)
class NestedScore:
    """What `nested_cv` found. Print it for a summary in one line.

    Attributes
    ----------
    scores : ndarray of shape (folds,)
        The score on each outer fold, by the first metric.
    mean : float
        The mean of `scores`.
    std : float
        Their standard deviation. The folds share training rows, so it is no standard error.
    metrics : dict of ndarray of shape (folds,)
        The scores by each metric, under its name. That is "score" if it has none.
    best_params : list of dict
        What each fold's model chose: a search's `best_params_`, and the "threshold" of a
        `Thresholded`. The dict is empty where nothing is tuned.
    selected : list of ndarray, or None
        For each fold, the names of the features kept, or without names their positions. None if
        nothing selects features.
    feature_frequency : ndarray of shape (features,) or None
        For each feature, the share of the folds that kept it. None if nothing selects features, or
        if they have no names and their number differs between folds.
    feature_names : ndarray of shape (features,) or None
        The names that go with `feature_frequency`, where the features have names.
    predictions : ndarray of shape (rows,) or None
        For each row of X, in order, the prediction of the first fold that held it out. None if some
        row is never held out.
    decision_scores : ndarray of shape (rows,) or (rows, scores), or None
        The same for `decision_function`. It is also None if the model has none, or if some fold's
        model lacks a class.
    probabilities : ndarray of shape (rows, classes) or None
        The same for `predict_proba`.
    permutation_scores : ndarray of shape (permutations,) or None
        `mean` under each permutation of the labels, or None without any.
    p_value : float or None
        (1 + the permutations that scored no worse) / (1 + their number), or None without any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, nested_cv
    >>> X, y = load_iris(return_X_y=True)
    >>> result = nested_cv(SVC(), X, y, cv=3, scoring=["accuracy", "f1_macro"], permutations=19)
    >>> result.scores.shape, result.predictions.shape, list(result.metrics)
    ((3,), (150,), ['accuracy', 'f1_macro'])
    >>> result.p_value
    0.05
    """

    # Files and pickles hold these fields, so a new one needs a default.
    scores: np.ndarray
    best_params: list[dict[str, Any]]
    feature_frequency: np.ndarray | None = field(repr=False)
    feature_names: np.ndarray | None = field(repr=False)
    metrics: dict[str, np.ndarray] | None = field(default=None, repr=False)
    selected: list[np.ndarray] | None = field(default=None, repr=False)
    predictions: np.ndarray | None = field(default=None, repr=False)
    decision_scores: np.ndarray | None = field(default=None, repr=False)
    probabilities: np.ndarray | None = field(default=None, repr=False)
    permutation_scores: np.ndarray | None = field(default=None, repr=False)

    @property
    def mean(self) -> float:
        """The mean of `scores`."""
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The standard deviation of `scores`."""
        return float(self.scores.std())

    @property
    def p_value(self) -> float | None:
        """(1 + the permutations that scored no worse) / (1 + their number), or None without any."""
        if self.permutation_scores is None:
            return None
        is_worse = self.permutation_scores < self.mean - TIE * abs(self.mean)
        return (1 + int(np.count_nonzero(~is_worse))) / (1 + len(is_worse))

    def __str__(self) -> str:
        test = "" if self.p_value is None else f", p = {self.p_value:.2g}"
        return f"{self.mean:.4g} ± {self.std:.2g} over {len(self.scores)} folds{test}"


def nested_cv(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    scoring: Any = None,
    positive: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    permutations: int = 0,
    random_state: Seed = 0,
    verbose: bool = False,
) -> NestedScore:
    """Cross-validate a whole procedure, with its scaling, feature selection and tuning.

    A search's own best score is too high, as it was chosen for being the best. Here each outer fold
    fits a fresh copy of the estimator, and scores it on rows that had no part in any of its
    choices. No model is kept: fit the estimator to all rows for that.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline, such as one that ends in `SVCCV` or `SVMRFE`.
    X : array-like, sparse matrix or table
        Whatever the estimator takes, which may be a dict from names to columns.
    y : array-like of shape (rows,)
        The labels or targets. For an outlier detector, 1 for inliers and -1 for outliers.
    cv : int, splitter or iterable, default=5
        The outer folds: their number, a splitter of scikit-learn's, or pairs of training and test
        indices. A number gives folds that are not shuffled, and are stratified for a classifier.
    scoring : str, callable, list, dict or None, default=None
        The metric for the outer folds: a scorer of scikit-learn's or its name, a list of names, or
        a dict of scorers. None is the estimator's own `score`. It does not change what the
        estimator tunes for.
    positive : label or None, default=None
        The class that a metric such as "f1" or "roc_auc" looks at in the outer folds, against all
        others. None is the label 1 if there is one, and otherwise the rarer of two.
    groups : array-like of shape (rows,), default=None
        The group of each row, such as its patient. The outer folds keep each group whole, and so do
        those inside the estimator.
    sample_weight : array-like of shape (rows,), default=None
        How much each row counts, in the scores and in each step of the estimator that takes
        weights.
    permutations : int, default=0
        How often to redo everything with shuffled labels, for the `p_value` of the first metric.
        Groups whose rows share one label exchange it, and any other group is shuffled within.
    random_state : int, RandomState or None, default=0
        The seed of the permutations. It has no effect on `cv`.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    NestedScore
        With the `scores` of the folds and their `mean`, what each fold chose, and the held-out
        `predictions`.

    See Also
    --------
    scorecard : Scores one fitted model on a test set.

    References
    ----------
    For the permutation test: Ojala and Garriga, "Permutation Tests for Studying Classifier
    Performance", Journal of Machine Learning Research 11, 2010.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from widemargin import SVCCV, nested_cv
    >>> X, y = load_wine(return_X_y=True)
    >>> procedure = make_pipeline(StandardScaler(), SVCCV(Cs=[1, 10], gammas=[0.01, 0.1]))
    >>> result = nested_cv(procedure, X, y, cv=3)
    >>> result.mean > 0.9, sorted(result.best_params[0])
    (True, ['C', 'gamma'])
    """
    check_number("permutations", permutations, 0, whole=True)
    warn_if_misaligned(X, y=y, groups=groups, sample_weight=sample_weight)
    if isinstance(X, Mapping) and not is_sparse(X):
        rows, y, groups = indexable(np.zeros((_length_of_columns(X), 1)), y, groups)
    else:
        rows, y, groups = X, y, groups = indexable(X, y, groups)
    weights = None if sample_weight is None else check_weights(sample_weight, length_of(rows))
    given = {"sample_weight": weights, "groups": groups}
    metadata = {name: np.asarray(values) for name, values in given.items() if values is not None}
    classifying = _classifies(estimator, y)
    draw = partial(_splits, cv, rows, groups, classifying)
    folds, new_fold = draw(y), partial(OuterFold.of, estimator, X, metadata=metadata)
    metrics = _metrics(scoring, y, positive, classifying)
    if is_outlier_detector(estimator) and not classifying:
        _check_only_ranking(metrics, y)
    leading, null = next(iter(metrics.values())), None
    if permutations:
        shuffles = checked_shuffles(y, metadata, classifying)
        seed = int(random_state_of(random_state).randint(2**31 - 1))
        null = PermutationTest(shuffles, permutations, seed, folds, draw if _draws(cv) else None)
    scores, best_params, selections, responses = [], [], [], []
    with ProgressBar("folds", verbose) as bar:
        bar.expect(len(folds) * (1 + permutations))
        for split in folds:
            fold = new_fold(*split)
            model = fold.fit(y)
            responses.append(fold.responses(model))
            scores.append([fold.score(each, model, responses[-1], y) for each in metrics.values()])
            best_params.append(chosen_parameters(model))
            selections.append(selection_of(model))
            bar.advance()
            if null:
                null.add_fold(fold, leading, model, bar)
        null_scores = null.finish(new_fold, leading, bar) if null else None
    table = np.array(scores).T.copy()
    return NestedScore(
        table[0],
        best_params,
        metrics=dict(zip(metrics, table, strict=True)),
        permutation_scores=null_scores,
        **_features(selections),
        **_out_of_fold(responses, folds, length_of(rows)),
    )


def _length_of_columns(X: Mapping[Any, Any]) -> int:
    lengths = {len(column) for column in X.values()}
    if len(lengths) != 1:
        raise ValueError(f"X needs columns of one length, but has lengths {sorted(lengths)}.")
    return lengths.pop()


def _classifies(estimator: Any, y: Any) -> bool:
    """A `TableModel` without an estimator may do either. Many rare numbers are then amounts."""
    if is_outlier_detector(estimator):
        return set(np.unique(y).tolist()) <= {1, -1}
    may_do_either = is_classifier(estimator) and get_tags(estimator).regressor_tags is not None
    if may_do_either and np.asarray(y).dtype.kind in "iuf":
        counts = np.unique(y, return_counts=True)[1]
        return len(counts) <= 20 or bool(counts.min() >= 5)
    return is_classifier(estimator)


def _splits(cv: Any, X: Any, groups: Any, classifying: bool, y: Any) -> Splits:
    numbers = np.arange(length_of(X))
    found = splits(cv, X, y, groups, classifying)
    return [(numbers[train], numbers[test]) for train, test in found]


def _draws(cv: Any) -> bool:
    """Whether it can give folds for other labels."""
    is_splitter = hasattr(cv, "split") and not isinstance(cv, PredefinedSplit)
    return is_splitter or isinstance(cv, Number | None)


def _metrics(scoring: Any, y: Any, positive: Any, classifying: bool) -> dict[str, Any]:
    """In the order given."""
    if positive is not None and not classifying:
        raise ValueError(f"positive={positive!r} is given, but the estimator is no classifier.")
    positive = scorers_positive(y, positive) if classifying else None
    scoring = [scoring] if isinstance(scoring, str) else scoring
    metrics = metrics_of(scoring, positive)
    return {name: metrics[name] for name in scoring} if type(scoring) in (list, tuple) else metrics


def _check_only_ranking(metrics: dict[str, Any], y: Any) -> None:
    """An outlier detector's predictions would never match other labels, though scores may rank."""
    if not all(callable(each) or each in RANKINGS for each in metrics.values()):
        raise ValueError(
            "An outlier detector needs y of 1 for inliers and -1 for outliers, but y holds "
            f"{listing(np.unique(y).tolist())}."
        )


def _features(selections: list[Any]) -> dict[str, Any]:
    if any(selection is None for selection in selections):
        return {"feature_frequency": None, "feature_names": None}
    frequency, names = frequencies(selections)
    selected = [selection.kept for selection in selections]
    return {"feature_frequency": frequency, "feature_names": names, "selected": selected}


def _out_of_fold(responses: list[Any], folds: Splits, n_rows: int) -> dict[str, Any]:
    tested, firsts = np.unique(np.concatenate([test for _, test in folds]), return_index=True)
    if len(tested) < n_rows or responses[0] is None:
        return {}
    if responses[0].predictions.ndim > 1:  # of several outputs, whose scores have no one layout
        responses = [Responses(each.predictions) for each in responses]
    for name in ("scores", "probabilities"):  # a search may choose a model without them
        if any(getattr(each, name) is None for each in responses):
            responses = [replace(each, **{name: None}) for each in responses]
    joined = Responses.joined(responses).take(firsts)
    return {
        "predictions": joined.predictions,
        "decision_scores": joined.scores,
        "probabilities": joined.probabilities,
    }
