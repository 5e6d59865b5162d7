"""`nested_cv`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable

from widemargin.arrays import length_of
from widemargin.selection.folds import splits
from widemargin.selection.metadata import fit_copy
from widemargin.scoring.metrics import apply_scorer, single_metric, take
from widemargin.solvers.progress import ProgressBar
from widemargin.validation import check_weights, warn_if_misaligned


@dataclass(frozen=True, eq=False)
class NestedScore:
    """What `nested_cv` found.

    Attributes
    ----------
    scores : the score on each outer fold; `mean` and `std` sum them up.
    best_params : what each fold's tuner chose, or {} where there is no tuner.
    feature_frequency : for each feature, the share of the folds that kept it. None if nothing
        selects features, or if the folds' selectors do not see the same ones.
    feature_names : the names of those features, where they have names.
    """

    scores: np.ndarray
    best_params: list[dict[str, Any]]
    feature_frequency: np.ndarray | None = field(repr=False)
    feature_names: np.ndarray | None = field(repr=False)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        return float(self.scores.std())

    def __str__(self) -> str:
        return f"{self.mean:.4g} ± {self.std:.2g} over {len(self.scores)} folds"


def nested_cv(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    verbose: bool = False,
) -> NestedScore:
    """The honest score of an estimator or pipeline that tunes itself or selects features.

    Each outer fold fits a fresh copy, with all its scaling, selecting and tuning, and scores it on
    rows that had no part in any of that. `cv` and `scoring` are as in `SVCCV`. `groups` and
    `sample_weight` also go to each step of a pipeline that takes them. Given groups, every level
    of folds keeps them whole.
    """
    metric = single_metric(scoring)
    warn_if_misaligned(X, y=y, groups=groups, sample_weight=sample_weight)
    X, y, groups = indexable(X, y, groups)
    n_rows = length_of(X)
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    given = {"sample_weight": weights, "groups": groups}
    extras = {name: np.asarray(values) for name, values in given.items() if values is not None}
    folds = splits(cv, X, y, groups, _classifies(estimator, y))
    scores, best_params, selections = [], [], []
    with ProgressBar("folds", verbose) as bar:
        bar.expect(len(folds))
        for split in folds:
            train, test = (np.arange(n_rows)[part] for part in split)
            columns = train if get_tags(estimator).input_tags.pairwise else None
            arguments = {name: values[train] for name, values in extras.items()}
            model = fit_copy(estimator, take(X, train, columns), take(y, train), arguments)
            own = None if weights is None else weights[test]
            scores.append(apply_scorer(metric, model, take(X, test, columns), take(y, test), own))
            best_params.append(_best_params(model))
            selections.append(_selection(model))
            bar.advance()
    return NestedScore(np.array(scores), best_params, *_frequencies(selections))


def _classifies(estimator: Any, y: Any) -> bool:
    """A `TableModel` without an estimator may do either. Many rare numbers are then amounts."""
    may_do_either = is_classifier(estimator) and get_tags(estimator).regressor_tags is not None
    if may_do_either and np.asarray(y).dtype.kind in "iuf":
        counts = np.unique(y, return_counts=True)[1]
        return len(counts) <= 20 or bool(counts.min() >= 5)
    return is_classifier(estimator)


def _steps(model: Any) -> list[Any]:
    """A fitted model's parts in the order that data meets them, with a tuner before its choice."""
    if isinstance(model, Pipeline):
        return [part for _, step in model.steps for part in _steps(step)]
    if hasattr(model, "best_estimator_"):
        return [model, *_steps(model.best_estimator_)]
    return [model] if hasattr(model, "fit") else []


def _best_params(model: Any) -> dict[str, Any]:
    chosen = (getattr(step, "best_params_", {}) for step in _steps(model))
    return {name: value for settings in chosen for name, value in settings.items()}


def _selection(model: Any) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Which features pass all selectors, and their names.

    They are counted as they enter the first selector; or, if a later step changes their number,
    as they enter the first selector after it.
    """
    mask = names = mask_names = None
    for step in _steps(model):
        if hasattr(step, "best_estimator_"):
            continue
        names = getattr(step, "feature_names_in_", names)
        if hasattr(step, "get_support"):
            support = np.array(step.get_support())
            if mask is not None and np.count_nonzero(mask) == len(support):
                mask[np.flatnonzero(mask)] = support
            else:
                mask, mask_names = support, names
        can_rename = names is not None and hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if can_rename else None
    return None if mask is None else (mask, mask_names)


def _frequencies(selections: list[Any]) -> tuple[np.ndarray | None, np.ndarray | None]:
    if any(selection is None for selection in selections):
        return None, None
    masks, name_lists = zip(*selections, strict=True)
    if any(names is None for names in name_lists):
        return (np.mean(masks, axis=0) if len(set(map(len, masks))) == 1 else None), None
    counts: dict[str, int] = {}  # by name, since an encoder may give each fold other columns
    for mask, names in selections:
        for name, is_kept in zip(names, mask, strict=True):
            counts[name] = counts.get(name, 0) + int(is_kept)
    return np.array(list(counts.values())) / len(masks), np.array(list(counts), object)
