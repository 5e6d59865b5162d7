"""The progress bar of a fit, a search or an elimination."""

import math
from contextlib import ExitStack
from functools import partial
from typing import Any

COUNT = "{task.completed}/{task.total}"


class ProgressBar(ExitStack):
    """On standard error until it is closed, if `shown`. `column` follows the bar itself."""

    def __init__(self, label: str, shown: bool, column: str = COUNT) -> None:
        super().__init__()
        self._total, self._largest = 0, 0.0
        self._update: Any = lambda **_: None
        if shown:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TimeElapsedColumn

            columns = label, BarColumn(), column, "{task.description}", TimeElapsedColumn()
            console = Console(stderr=True)
            bar = Progress(*columns, console=console, redirect_stdout=False, redirect_stderr=False)
            self._update = partial(bar.update, bar.add_task("", total=0))
            self.enter_context(bar)

    def expect(self, steps: int) -> None:
        """So many more steps are to come."""
        self._total += steps
        self._update(total=self._total)

    def advance(self, note: str = "") -> None:
        self._update(advance=1, description=note)

    def converge(self, measure: str, remaining: float, tol: float) -> None:
        """Fill as `measure`, such as "gap", falls from its largest to `tol`, on a log scale."""
        if math.isfinite(remaining):
            self._largest, done = max(self._largest, remaining), 1.0
            if remaining > tol > 0:
                done = math.log(self._largest / remaining) / math.log(self._largest / tol)
            text = f"{measure} {max(remaining, 0):.2e}, tol {tol:g}"
            self._update(total=1.0, completed=done, description=text)
