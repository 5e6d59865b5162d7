"""Warnings, for kernel and linear models alike, about a fit that fell short or is of no use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arrays import Matrix
from widemargin.certificate import SHORTFALLS, Certificate
from widemargin.errors import warn, warn_unconverged

FIRST_ROWS = 8, 64


def sole_class(choose: Callable[[slice], np.ndarray], n_rows: int) -> int | None:
    """The class that `choose(rows)` gives every row, or None. A few rows mostly settle it."""
    for count in (*(count for count in FIRST_ROWS if 2 * count < n_rows), n_rows + 1):
        if np.ptp(chosen := choose(slice(0, n_rows, n_rows // count + 1))):
            return None
    return int(chosen[0])


def sole_class_of(classify: Callable[[Matrix], np.ndarray], X: Matrix) -> int | None:
    return sole_class(lambda rows: classify(X[rows]), X.shape[0])


def warn_of_one_class(label: Any, remedy: str) -> None:
    warn(f"The model predicts one class, {label}, for all its training rows. {remedy}")


def typical_deviation(targets: np.ndarray) -> float:
    """The median distance from the median, which no outlier inflates."""
    sample = np.sort(targets[:: len(targets) // 1000 + 1])
    middle = len(sample) // 2
    return float(np.sort(np.abs(sample - sample[middle]))[middle])


def warn_if_flat(
    deviation: float, squared_norm: float, row_variance: float, total_bound: float, cause: str
) -> bool:
    """Warn where the bounds on the multipliers keep a regressor far below its targets' scale.

    The variance of the predictions is at most ‖w‖² times that of the rows in feature space. A weak
    signal can make that small too, but then the multipliers, whose bounds sum to `total_bound`,
    would have had room for more.
    """
    is_flat = squared_norm * row_variance < (0.1 * deviation) ** 2
    if is_held_back := is_flat and 0 < total_bound * row_variance < 10 * deviation:
        warn(
            f"The model is nearly flat: {cause} for a target that varies by about {deviation:.3g}. "
            "Change it, or scale y and the features."
        )
    return bool(is_held_back)


def warn_if_short(certificate: Certificate, model_name: str) -> None:
    if certificate.status not in SHORTFALLS:
        return
    figures = {"KKT violation": certificate.kkt_violation, "gap": certificate.gap}
    known = ", ".join(f"{name} {value:.3g}" for name, value in figures.items() if value is not None)
    known = known and f" ({known})"
    warn_unconverged(f"{model_name} is not certified{known}: {SHORTFALLS[certificate.status]}.")
