"""Where each row lies with respect to a binary classifier's margin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, column_or_1d

from widemargin.arrays import RowsLike, is_sparse
from widemargin.estimator import model_of
from widemargin.models.kernel import KernelModel
from widemargin.printing import Column, Table, Tabular, counted
from widemargin.problems.training_set import fingerprint, hash_rows
from widemargin.svm.classification import KernelClassifier
from widemargin.validation import as_rows, refuse_dask, warn_if_misaligned

ROLES = "outside", "on", "inside", "misclassified"


@dataclass(frozen=True, repr=False)
class Margins(Tabular):
    """Where each row lies with respect to a binary classifier's margin: what `margins` returns.

    Here f is the row's score, and y is +1 for `classes_[1]` and -1 for `classes_[0]`. It prints
    as a table, in a notebook too.

    Attributes
    ----------
    functional : ndarray of shape (rows,)
        y·f, which is positive if the row is classified right, and 1 on the margin.
    geometric : ndarray of shape (rows,)
        y·f / ‖w‖, the signed distance from the boundary in feature space.
    slack : ndarray of shape (rows,)
        max(0, 1 - y·f), by which the row falls short of the margin.
    role : ndarray of str, of shape (rows,)
        "outside", "on" or "inside" the margin, or "misclassified" if y·f <= 0. A row is "on" it to
        within a kernel classifier's tolerance, or 0.001 for a linear one.
    multiplier : ndarray of shape (rows,), or None
        The Lagrange multiplier α. None unless these are a kernel classifier's training rows.
    residual : ndarray of shape (rows,), or None
        α·max(0, y·f - 1) + (C - α)·slack, where C is the row's own bound on α. Complementary
        slackness makes it 0 at the optimum. None if `multiplier` is.

    Examples
    --------
    >>> from widemargin import SVC, margins
    >>> X, y = [[-2], [-1], [1], [3]], [0, 0, 1, 1]
    >>> margins(SVC(kernel="linear", tol=1e-8).fit(X, y), X, y)
    Margins of 4 rows: 2 outside, 2 on, 0 inside, 0 misclassified
    row  functional  geometric  slack  role     multiplier  residual
      0       2.000      2.000  0.000  outside      0.0000    0.0000
      1       1.000      1.000  0.000  on           0.5000    0.0000
      2       1.000      1.000  0.000  on           0.5000    0.0000
      3       3.000      3.000  0.000  outside      0.0000    0.0000
    """

    functional: np.ndarray
    geometric: np.ndarray
    slack: np.ndarray
    role: np.ndarray
    multiplier: np.ndarray | None = None
    residual: np.ndarray | None = None

    def _table(self) -> Table:
        columns = [
            Column("row", range(len(self.role))),
            Column("functional", self.functional),
            Column("geometric", self.geometric),
            Column("slack", self.slack, scale=1),
            Column("role", self.role),
        ]
        if self.multiplier is not None:
            largest = np.max(self.multiplier, initial=0)
            columns.append(Column("multiplier", self.multiplier, scale=largest))
            if self.residual is not None:
                columns.append(Column("residual", self.residual, scale=largest))
        counts = {role: np.count_nonzero(np.equal(self.role, role)) for role in ROLES}
        tally = ", ".join(f"{count:,} {role}" for role, count in counts.items())
        return Table(f"Margins of {counted(len(self.role), 'row')}: {tally}", columns)


def margins(model: Any, X: Any, y: Any) -> Margins:
    """Measure the margins of labelled rows under a binary classifier.

    Parameters
    ----------
    model : estimator
        An `SVC` or `NuSVC` of this package, or any linear classifier with `coef_`, fitted on two
        classes. For a pipeline, pass its last step and the transformed rows.
    X : array, data frame or sparse matrix of shape (rows, features)
        The rows to measure, which need not be those of the fit.
    y : array of shape (rows,)
        The label of each row.

    Returns
    -------
    Margins
        Each row's `functional` and `geometric` margin, `slack` and `role`. For a kernel
        classifier's training rows, in their order, also its `multiplier` and `residual`.

    Examples
    --------
    >>> from widemargin import SVC, margins
    >>> model = SVC(kernel="linear").fit([[-1], [1]], ["no", "yes"])
    >>> found = margins(model, [[-3], [0.5], [2]], ["no", "yes", "no"])
    >>> found.functional.round(2)
    array([ 3. ,  0.5, -2. ])
    >>> found.role.tolist()
    ['outside', 'inside', 'misclassified']
    """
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
