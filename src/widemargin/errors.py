"""The package's own exception, and its way to warn."""

import inspect
import warnings
from collections.abc import Iterable


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package, however deep the cause lies."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in (
        "widemargin",
        "contextlib",
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class NotSeparableError(ValueError):
    """No hard margin exists. `rows` are training rows that cannot all be classified right.

    Their `weights` sum to 1 in each class, and give both classes the same mean in feature space.
    """

    def __init__(
        self, message: str, rows: Iterable[int] = (), weights: Iterable[float] = ()
    ) -> None:
        super().__init__(message)
        self.rows = [int(row) for row in rows]
        self.weights = [float(weight) for weight in weights]
