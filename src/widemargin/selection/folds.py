"""The folds of a cross-validation, which never split a group, and the weight of their test rows."""

import warnings
from numbers import Number
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold, check_cv
from sklearn.utils.multiclass import type_of_target

from widemargin.arguments import ClassWeight, check_number
from widemargin.arrays import length_of
from widemargin.errors import warn
from widemargin.validation import class_weights, group_numbers


def splits(cv: Any, X: Any, y: Any, groups: Any, classifying: bool) -> list[tuple[Any, Any]]:
    """The training and test rows of each fold, for any `cv` that scikit-learn takes."""
    if isinstance(cv, Number | np.bool_):
        check_number("cv", cv, 2, whole=True)
    if groups is not None:
        groups = group_numbers(groups, length_of(X))
        cv = group_splitter(cv, y, classifying)
    splitter = check_cv(cv, y, classifier=classifying)
    with warnings.catch_warnings():
        if classifying and "Stratified" in type(splitter).__name__:
            n_repeats = getattr(splitter, "n_repeats", 1)
            is_named = "KFold" in type(splitter).__name__
            if is_named and _warn_of_small_class(y, splitter.get_n_splits() // n_repeats):
                warnings.filterwarnings("ignore", "The least populated class")
        if isinstance(splitter, StratifiedGroupKFold | GroupKFold) and groups is not None:
            _check_enough_groups(groups.max() + 1, splitter.get_n_splits())
        warnings.filterwarnings("ignore", "The groups parameter is ignored by PredefinedSplit")
        found = list(splitter.split(X, y, groups))
    if not found:
        raise ValueError("cv gave no fold. If it is a generator, an earlier fit has used it up.")
    if groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in found
    ):
        raise ValueError(_leak("cv has a fold that trains and tests on rows of one group"))
    return found


def accuracy_shares(
    tests: list[np.ndarray],
    weights: np.ndarray,
    class_weight: ClassWeight,
    classes: Any,
    codes: np.ndarray,
) -> list[np.ndarray]:
    """What each test row adds to its fold's accuracy, by its own weight and that of its class.

    Under "balanced" that gives the balanced accuracy. A fold that lacks a class, as when one row is
    left out, would cancel the class weights; then all folds are weighed against each other.
    """
    if class_weight is None:
        return [weights[rows] / weights[rows].sum() for rows in tests]
    pooled = np.concatenate(tests)
    factors = class_weights(class_weight, classes, codes[pooled], weights[pooled])
    n_classes = len(np.unique(codes[pooled]))
    if any(len(np.unique(codes[rows])) < n_classes for rows in tests):
        mean_total = weights[pooled] @ factors[codes[pooled]] / len(tests)
        return [weights[rows] * factors[codes[rows]] / mean_total for rows in tests]
    shares = [
        weights[rows]
        * class_weights(class_weight, classes, codes[rows], weights[rows])[codes[rows]]
        for rows in tests
    ]
    return [share / share.sum() for share in shares]


def group_splitter(cv: Any, y: Any, classifying: bool) -> Any:
    """`cv` for rows that come in groups: a number of folds becomes a splitter that heeds them."""
    if cv is None or isinstance(cv, Number):
        stratified = classifying and type_of_target(y) in ("binary", "multiclass")
        return (StratifiedGroupKFold if stratified else GroupKFold)(5 if cv is None else cv)
    is_stock = type(cv).__module__.startswith("sklearn.") and not isinstance(cv, PredefinedSplit)
    if is_stock and not cv.get_metadata_routing().consumes("split", ["groups"]):
        raise ValueError(_leak(f"{type(cv).__name__} ignores them"))
    return cv


def _leak(cause: str) -> str:
    return (
        f"groups are given, but {cause}, so the scores would be too good. Give cv a number of "
        "folds, or a splitter such as StratifiedGroupKFold."
    )


def _check_enough_groups(n_groups: int, n_folds: int) -> None:
    if n_groups < n_folds:
        raise ValueError(
            f"{n_folds} folds need at least {n_folds} groups, and there are {n_groups}. Lower cv; "
            "inside nested_cv, the tuner sees only the groups of one outer fold."
        )


def _warn_of_small_class(y: Any, n_folds: int) -> bool:
    classes, counts = np.unique(y, return_counts=True)
    if counts.min() >= n_folds:
        return False
    message = (
        f"Class {classes[counts.argmin()]} has fewer rows ({counts.min()}) than there are folds "
        f"(n_splits={n_folds}), so some folds cannot test it. Lower cv, or add rows."
    )
    if counts.max() < n_folds:
        raise ValueError(message)
    warn(message)
    return True
