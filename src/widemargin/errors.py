"""The package's own exceptions."""

from collections.abc import Iterable


class NotSeparableError(ValueError):
    """No hard margin exists. `rows` are training rows that cannot all be classified right."""

    def __init__(self, message: str, rows: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.rows = [int(row) for row in rows]
