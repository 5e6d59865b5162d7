"""Where each row lies with respect to a binary classifier's margin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, column_or_1d

from widemargin.arrays import RowsLike, is_sparse
from widemargin.estimator import model_of
from widemargin.models.kernel import KernelModel
from widemargin.problems.training_set import fingerprint, hash_rows
from widemargin.svm.classification import KernelClassifier
from widemargin.validation import as_rows, refuse_dask, warn_if_misaligned


@dataclass(frozen=True)
class Margins:
    """One entry for each row, with y = +1 for `classes_[1]` and -1 for `classes_[0]`.

    Attributes
    ----------
    functional : y f(x).
    geometric : y f(x) / ‖w‖, the signed distance from the boundary in feature space.
    slack : max(0, 1 - y f(x)).
    role : "outside", "on" (to within the model's tolerance), "inside" or "misclassified".
    multiplier : α, if these are a kernel classifier's training rows; else None.
    residual : α max(0, y f - 1) + (C - α) slack, which complementary slackness makes 0; or None.
    """

    functional: np.ndarray
    geometric: np.ndarray
    slack: np.ndarray
    role: np.ndarray
    multiplier: np.ndarray | None = None
    residual: np.ndarray | None = None


def margins(model: Any, X: Any, y: Any) -> Margins:
    """The margins of labelled rows under a fitted binary classifier, kernel or linear."""
    check_is_fitted(model)
    refuse_dask(X, "margins")
    warn_if_misaligned(X, y=y)
    is_kernel = isinstance(model, KernelClassifier)
    if len(getattr(model, "classes_", ())) != 2 or not (is_kernel or hasattr(model, "coef_")):
        raise ValueError("margins needs a kernel or linear classifier, fitted on two classes.")
    scores, y = model.decision_function(X), column_or_1d(y)
    if len(y) != len(scores):
        raise ValueError(f"X has {len(scores)} rows, but y has {len(y)}.")
    is_second = y == model.classes_[1]
    unknown = y[~is_second & (y != model.classes_[0])]
    if len(unknown):
        raise ValueError(f"y has the label {unknown[0]}, but the classes are {model.classes_}.")

    functional = np.where(is_second, scores, -scores)
    slack = np.maximum(0, 1 - functional)
    band = _tolerance(model, model_of(model).row_bounds) if is_kernel else 1e-3
    cases = [functional <= 0, functional < 1 - band, functional <= 1 + band]
    role = np.select(cases, ["misclassified", "inside", "on"], "outside")
    norm = 1 / model.margin_ if is_kernel else _norm(model.coef_)
    with np.errstate(divide="ignore", invalid="ignore"):
        geometric = np.where(functional == 0, 0.0, functional / norm)
    if not (is_kernel and _are_training_rows(model_of(model), X, is_second)):
        return Margins(functional, geometric, slack, role)
    alpha, bounds = model.multipliers_, model_of(model).row_bounds
    room = np.where(np.isinf(bounds), 0, bounds - alpha)
    residual = alpha * np.maximum(0, functional - 1) + room * slack
    if np.isinf(bounds).any():  # the hard margin has no slack: α |y f - 1| remains
        residual = alpha * np.abs(functional - 1)
    return Margins(functional, geometric, slack, role, alpha, residual)


def _norm(weights: Any) -> float:
    return float(np.linalg.norm(weights.data if is_sparse(weights) else weights))


def _tolerance(model: KernelClassifier, bounds: np.ndarray | None) -> float:
    """How far from 1 the margin of a free support vector may be."""
    scale = 1.0
    if hasattr(model, "nu") and bounds is not None:  # its tolerance applies before scaling
        scale = max(1.0, float(bounds.max()))
    return max(model.tol * scale, 1e-9)


def _are_training_rows(model: KernelModel, X: RowsLike, is_second: np.ndarray) -> bool:
    hashes = np.zeros(0, np.uint64) if model.formula is None else hash_rows(as_rows(X))
    return fingerprint(hashes, is_second.astype(np.intp)) == model.fingerprint
