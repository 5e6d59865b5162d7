"""The folds of every cross-validation that the command line runs."""

import warnings

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

DEFAULT_FOLDS = 5


def draw_folds(
    n_rows: int, n_folds: int, labels: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out rows of each fold: shuffled with seed 0, stratified by `labels`."""
    if n_folds > n_rows:
        raise ValueError(f"{n_folds} folds need at least {n_folds} rows, and there are {n_rows}.")
    strata = np.arange(n_rows) if labels is None else np.unique(labels, return_inverse=True)[1]
    splitter = StratifiedKFold if np.bincount(strata).max() >= n_folds else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter(n_folds, shuffle=True, random_state=0).split(strata, strata))
