"""Can two classes be separated at all?"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.errors import NotSeparableError
from widemargin.kernels import Linear
from widemargin.svm.classifiers import SVC
from widemargin.validation import as_rows


@dataclass(frozen=True)
class Separability:
    """The answer of `separability`, with its evidence. As a condition, it is true if separable.

    Attributes
    ----------
    separable : bool or None
        Whether the kernel separates the classes. None if the fit ended without deciding.
    model : SVC or None
        If they are separable, a fitted model whose `decision_function` has the right sign on every
        row.
    rows : ndarray of shape (conflicting rows,) or None
        If they are not, the positions in X of rows that no boundary classifies all correctly.
    weights : ndarray of shape (rows,) or None
        If they are not, a weight for each row of X, which is 0 outside `rows`. They sum to 1 in
        each class, and give both classes the same mean in the kernel's feature space.
    point : ndarray of shape (features,) or None
        That common mean, for the linear kernel only.

    Examples
    --------
    >>> from widemargin import separability
    >>> answer = separability([[0], [1], [2]], ["a", "b", "a"])
    >>> answer.separable, answer.rows.tolist()
    (False, [0, 1, 2])
    >>> answer.weights.round(2), answer.point.round(2)
    (array([0.5, 1. , 0.5]), array([1.]))
    """

    separable: bool | None
    model: SVC | None = None
    rows: np.ndarray | None = None
    weights: np.ndarray | None = None
    point: np.ndarray | None = None

    def __bool__(self) -> bool:
        return self.separable is True


def separability(X: Any, y: Any, kernel: Any = "linear", **arguments: Any) -> Separability:
    """Whether a kernel can separate two classes without any error, with evidence either way.

    It fits an `SVC` with a hard margin, `C=float("inf")`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, features)
        The rows, as `SVC` takes them.
    y : array-like of shape (rows,)
        Their labels, of exactly two classes.
    kernel : str or Kernel or callable, default="linear"
        Any kernel that `SVC` takes. The default asks whether a hyperplane separates the classes.
    **arguments : dict
        Further arguments of `SVC` other than `C`, such as `gamma` or `max_time`.

    Returns
    -------
    Separability
        Its `separable` is True, with a separating `model`; False, with the `rows` that conflict; or
        None, if the fit ended without deciding.

    Examples
    --------
    No line separates the classes of exclusive or, but the RBF kernel does:

    >>> from widemargin import separability
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> separability(X, y).separable
    False
    >>> separability(X, y, kernel="rbf").separable
    True
    """
    classes, codes = np.unique(np.ravel(y), return_inverse=True)
    if len(classes) != 2:
        raise ValueError(f"separability needs two classes; y has {len(classes)}.")
    model = SVC(C=float("inf"), kernel=kernel, **arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice on fitting is beside the question
            model.fit(X, y)
    except NotSeparableError as error:
        weights = np.zeros(len(codes))
        weights[error.rows] = error.weights
        is_linear = kernel == "linear" or isinstance(kernel, Linear)
        point = as_rows(X).T @ (weights * codes) if is_linear else None
        return Separability(False, rows=np.array(error.rows), weights=weights, point=point)
    if (model.decision_function(X) * (2 * codes - 1) > 0).all():
        return Separability(True, model)
    return Separability(None)
