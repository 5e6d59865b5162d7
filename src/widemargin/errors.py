"""The package's own exceptions."""

from collections.abc import Iterable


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
