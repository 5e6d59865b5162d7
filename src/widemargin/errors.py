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
    """No hard margin exists. `rows` are training rows that cannot all be classified right.

    Their `weights` sum to 1 in each class, and give both classes the same mean in feature space.
    From `SVR(C=inf)`, no tube holds all `rows`, and the classes are those above it and below it.
    """

    def __init__(
        self, message: str, rows: Iterable[int] = (), weights: Iterable[float] = ()
    ) -> None:
        super().__init__(message)
        self.rows = [int(row) for row in rows]
        self.weights = [float(weight) for weight in weights]
