"""Rows seen from a hyperplane."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import as_array, is_sparse
from widemargin.validation import as_rows

MAX_SPARSE_CELLS = 250_000_000


class Projection(NamedTuple):
    """What `project` returns: each row x as `foot + distance * w / ‖w‖`, for the weights w.

    Attributes
    ----------
    distance : ndarray of shape (rows,)
        The signed distance from the hyperplane: the row's score over ‖w‖. It is positive on the
        side of `classes_[1]`.
    foot : ndarray of shape (rows, features)
        The point of the hyperplane that is nearest to the row.

    Examples
    --------
    >>> from widemargin import SVC, project
    >>> model = SVC(kernel="linear").fit([[0, 0], [2, 2]], [0, 1])
    >>> distance, foot = project(model, [[3, 3]])
    >>> distance.round(1), foot.round(1)
    (array([2.8]), array([[1., 1.]]))
    """

    distance: np.ndarray
    foot: np.ndarray


def project(model: Any, X: Any) -> Projection:
    """Each row's signed distance from a linear classifier's boundary, and its nearest point there.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier of two classes, with one row of `coef_` and a
        `decision_function`. It may be one of scikit-learn's.
    X : array-like or sparse matrix of shape (rows, features)
        The rows. The result is dense, so for sparse X, rows times features is limited to 250
        million.

    Returns
    -------
    Projection
        A named tuple of each row's `distance`, which is positive on the side of `classes_[1]`, and
        its `foot`, the nearest point of the boundary.

    See Also
    --------
    margins : Distances in a kernel's feature space.

    Examples
    --------
    >>> from widemargin import SVC, project
    >>> model = SVC(kernel="linear").fit([[0, 0], [4, 0]], [0, 1])  # the boundary is x₀ = 2
    >>> result = project(model, [[5, 1], [1, 3]])
    >>> result.distance.round(1)
    array([ 3., -1.])
    >>> result.foot.round(1)
    array([[2., 1.],
           [2., 3.]])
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
