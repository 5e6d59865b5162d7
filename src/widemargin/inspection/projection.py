"""Rows seen from a hyperplane."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import as_array, is_sparse
from widemargin.validation import as_rows

MAX_SPARSE_CELLS = 250_000_000


class Projection(NamedTuple):
    """Each row x as `foot + distance * w / ‖w‖`.

    Attributes
    ----------
    distance : ndarray of shape (rows,)
        The signed distance f(x) / ‖w‖, positive on the side of `classes_[1]`.
    foot : ndarray of shape (rows, features)
        The nearest point of the hyperplane.
    """

    distance: np.ndarray
    foot: np.ndarray


def project(model: Any, X: Any) -> Projection:
    """Each row's signed distance from a binary linear model's hyperplane, and its foot on it.

    Parameters
    ----------
    model : estimator
        Fitted, with one row of `coef_` and a `decision_function`; scikit-learn's too.
    X : array or sparse matrix of shape (rows, features)
        The rows. Their feet are dense, so sparse X is limited to 250 million cells.
    """
    check_is_fitted(model)
    name = type(model).__name__
    if not (hasattr(model, "coef_") and hasattr(model, "decision_function")):
        raise TypeError(
            f"project needs a linear classifier, with coef_ and decision_function; this {name} is "
            "not one. For distances in a kernel's feature space, use margins."
        )
    normals = np.atleast_2d(as_array(model.coef_))
    if len(normals) != 1:
        raise ValueError(
            f"project needs a binary model; this {name} has {len(normals)} hyperplanes."
        )
    length = np.hypot.reduce(normals[0], initial=0.0, dtype=np.float64)
    if length == 0:
        raise ValueError(f"This {name} has no hyperplane: all its weights are zero.")

    rows = as_rows(X)
    if is_sparse(rows):
        if rows.shape[0] * rows.shape[1] > MAX_SPARSE_CELLS:
            raise ValueError(
                f"The feet of {rows.shape[0]:,} rows of {rows.shape[1]:,} features are dense, and "
                f"exceed the limit of {MAX_SPARSE_CELLS:,} cells. Project fewer rows at a time."
            )
        X = rows = rows.toarray()
    distance = np.ravel(model.decision_function(X)) / length
    return Projection(distance, rows - np.outer(distance, normals[0] / length))
