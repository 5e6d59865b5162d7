"""The package's own exception, and its ways to warn and to word a message."""

import inspect
import sys
import warnings
from collections.abc import Iterable
from typing import Any


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package, however deep the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in (
        "widemargin",
        "contextlib",
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def convergence_category() -> type[Warning]:
    """scikit-learn's ConvergenceWarning, unless this is a program that runs without it."""
    exceptions = sys.modules.get("sklearn.exceptions")
    return exceptions.ConvergenceWarning if exceptions else RuntimeWarning


def warn_unconverged(message: str) -> None:
    warn(message, convergence_category())


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Some items for a message, quoted so that they cannot act on a terminal."""
    items = list(items)
    shown = ", ".join(f"{item!r:.60}" for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


class NotSeparableError(ValueError):
    """Raised by a fit with `C=float("inf")` when no hard margin exists.

    It is a `ValueError` that carries its proof: some training rows, and weights for them that give
    two classes the same mean in the kernel's feature space. No boundary can then put all of those
    rows on the right side. Use a finite `C`, or another kernel.

    From `SVR`, it means that no function is within `epsilon` of the targets of all `rows`. The two
    classes are then the rows above that tube and those below it.

    Parameters
    ----------
    message : str
        The text of the error.
    rows : iterable of int, default=()
        The positions in X of the rows that conflict.
    weights : iterable of float, default=()
        A weight for each of `rows`.

    Attributes
    ----------
    rows : list of int
        The positions in X of the rows that conflict.
    weights : list of float
        A positive weight for each of `rows`. They sum to 1 in each class.

    See Also
    --------
    separability : Asks whether two classes are separable, without raising this.

    Examples
    --------
    >>> from widemargin import SVC, NotSeparableError
    >>> X, y = [[0], [1], [2]], ["a", "b", "a"]
    >>> try:
    ...     SVC(kernel="linear", C=float("inf")).fit(X, y)
    ... except NotSeparableError as error:
    ...     print(error.rows, [round(weight, 2) for weight in error.weights])
    [0, 1, 2] [0.5, 1.0, 0.5]
    """

    def __init__(
        self, message: str, rows: Iterable[int] = (), weights: Iterable[float] = ()
    ) -> None:
        super().__init__(message)
        self.rows = [int(row) for row in rows]
        self.weights = [float(weight) for weight in weights]
