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
    """An answer with its evidence.

    Attributes
    ----------
    separable : True or False; None if it is undecided within the limits.
    model : if separable, an `SVC` whose `decision_function` has the right sign on every row.
    rows : if not, rows that conflict.
    weights : if not, one for each row of X, non-zero on `rows`. They sum to 1 in each class, and
        give both classes the same mean in feature space.
    point : that common mean, for the linear kernel.
    """

    separable: bool | None
    model: SVC | None = None
    rows: np.ndarray | None = None
    weights: np.ndarray | None = None
    point: np.ndarray | None = None

    def __bool__(self) -> bool:
        return self.separable is True


def separability(X: Any, y: Any, kernel: Any = "linear", **arguments: Any) -> Separability:
    """Whether a kernel separates two classes. `arguments`, such as `max_time`, go to `SVC`."""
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
