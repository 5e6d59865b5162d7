"""The discriminants' criteria, as functions of the augmented weight vector."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import as_array, is_sparse
from widemargin.validation import as_rows, check_labels

MAX_HESSIAN_WIDTH = 10_000


class Criterion:
    """A criterion J(a) over labelled rows, with its gradient and Hessian.

    The vector a = (w, b) has the intercept last. f = w·x + b, and y is +1 for the later of the two
    sorted labels and -1 for the other.

    Parameters
    ----------
    name : {"perceptron", "quadratic", "squared_error"}
        Σ -y·f or ½ Σ f² over the rows with y·f <= 0; or ½ Σ (f - y)² over all rows.
    X : array or sparse matrix of shape (rows, features)
        The rows.
    y : array of shape (rows,)
        Labels of two classes.
    margin : float
        For the first two: count the rows with y·f <= margin, by their distance from it.
    """

    def __init__(self, name: str, X: Any, y: Any, *, margin: float = 0.0) -> None:
        check_choice("name", name, ("perceptron", "quadratic", "squared_error"))
        check_number("margin", margin, 0)
        X = as_rows(X)
        classes, codes = check_labels(self, y, X.shape[0])
        if len(classes) != 2:
            raise ValueError(f"A criterion needs two classes, but y has {len(classes)}.")
        ones = np.ones((len(codes), 1))
        augmented = sp.hstack([X, ones], format="csr") if is_sparse(X) else np.hstack([X, ones])
        self.name = name
        self._signed_rows = sp.diags_array(2.0 * codes - 1) @ augmented
        self._margin = 1.0 if name == "squared_error" else margin

    def __call__(self, a: Any) -> float:
        """J(a)."""
        shortfalls = self._shortfalls(a)[0]
        return float(shortfalls.sum() if self.name == "perceptron" else shortfalls @ shortfalls / 2)

    def gradient(self, a: Any) -> np.ndarray:
        """The gradient of J at a. A row on the boundary counts as misclassified."""
        shortfalls, counted = self._shortfalls(a)
        return -(self._signed_rows.T @ (counted if self.name == "perceptron" else shortfalls))

    def hessian(self, a: Any) -> np.ndarray:
        """The Hessian of J at a. That of the perceptron criterion is zero."""
        if (width := self._signed_rows.shape[1]) > MAX_HESSIAN_WIDTH:
            raise ValueError(
                f"A Hessian is limited to {MAX_HESSIAN_WIDTH:,} weights: got {width:,}."
            )
        rows = self._signed_rows[self._shortfalls(a)[1] & (self.name != "perceptron")]
        return as_array(rows.T @ rows)

    def errors(self, a: Any) -> int:
        """The number of rows with y·f <= 0: the zero-one loss."""
        return int(np.count_nonzero(self._achieved(a) <= 0))

    def _achieved(self, a: Any) -> np.ndarray:
        a, width = np.asarray(a, dtype=np.float64), self._signed_rows.shape[1]
        if a.shape != (width,):
            raise ValueError(
                f"The criterion takes {width} numbers, a weight for each feature and then the "
                f"intercept. Got shape {a.shape}."
            )
        return self._signed_rows @ a

    def _shortfalls(self, a: Any) -> tuple[np.ndarray, np.ndarray]:
        """margin - y·f for the rows that count and 0 for the others, and which rows count."""
        shortfalls = self._margin - self._achieved(a)
        counted = ~(shortfalls < 0) | (self.name == "squared_error")
        return np.where(counted, shortfalls, 0), counted
