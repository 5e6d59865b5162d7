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
    """What `nested_cv` found. Files and pickles hold these fields, so a new one needs a default.

    Attributes
    ----------
    scores : the score on each outer fold, by the first metric; `mean` and `std` sum them up.
    metrics : the same for each metric by its name, which is "score" if it has none.
    best_params : what each fold's tuner chose, or {} where there is no tuner.
    selected : for each fold, the names of the features kept, or without names their numbers. None
        if nothing selects features.
    feature_frequency : for each feature, the share of the folds that kept it. None if nothing
        selects features, or if the folds' selectors do not see the same ones.
    feature_names : the names of those features, where they have names.
    predictions, decision_scores, probabilities : for each row, in their order, the answer of the
        first fold that held it out. None if some row is never held out. The last two are also None
        if the model has none, or if some fold's model lacks a class.
    permutation_scores : `mean` under each permutation of the labels, or None without any.
    """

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
        return float(self.scores.mean())

    @property
    def std(self) -> float:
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
    """The honest score of an estimator or pipeline that tunes itself or selects features.

    Each outer fold fits a fresh copy, with all its scaling, selecting and tuning, and scores it on
    rows that had no part in any of that.

    Parameters
    ----------
    X : whatever the estimator takes, which may be a mapping from names to columns.
    y : the labels or targets. For an outlier detector, 1 for inliers and -1 for outliers.
    cv, scoring, positive : as in `SVCCV`. They concern the outer folds alone.
    groups, sample_weight : these also go to each step that takes them. Given groups, every level
        of folds keeps them whole.
    permutations : how often to redo everything with shuffled labels, for the `p_value` of the first
        metric. Groups with one label exchange it, and any other group is shuffled within.
    random_state : the seed of the permutations.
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
