"""The folds of the command line's cross-validations, drawn without scikit-learn."""

import numpy as np

DEFAULT_FOLDS = 5


def draw_folds(
    n_rows: int, n_folds: int, labels: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out rows of each fold: shuffled with seed 0, stratified by `labels`.

    They are those of scikit-learn's splitters, which LIBSVM's programs do not wait to import.
    """
    check_enough_rows(n_rows, n_folds)
    random, fold_of = np.random.RandomState(0), np.empty(n_rows, int)
    dealt = np.arange(n_rows) % n_folds  # like cards, so that each run of them is shared evenly
    strata = [] if labels is None else _rows_by_class(labels)
    if max(map(len, strata), default=0) < n_folds:
        fold_of[random.permutation(n_rows)] = np.sort(dealt)
    else:
        hands = np.split(dealt, np.cumsum(list(map(len, strata[:-1])), dtype=int))
        for rows, hand in zip(strata, hands, strict=True):
            fold_of[rows] = random.permutation(np.sort(hand))
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]


def check_enough_rows(n_rows: int, n_folds: int) -> None:
    if n_folds > n_rows:
        raise ValueError(f"{n_folds} folds need at least {n_folds} rows, and there are {n_rows}.")


def _rows_by_class(labels: np.ndarray) -> list[np.ndarray]:
    """In the order in which the classes first appear."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    groups = np.split(codes.argsort(kind="stable"), counts.cumsum()[:-1])
    return sorted(groups, key=lambda rows: rows[0])
