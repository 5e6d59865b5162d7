"""The progress bar of a search or an elimination."""

from typing import Any, Self

from widemargin.solvers.driver import progress_bar


class Counter:
    """Counts the steps done on standard error, if `shown`. The total may grow on the way."""

    def __init__(self, unit: str, shown: bool) -> None:
        self._bar: Any = None
        self._total = 0
        if shown:
            self._bar = progress_bar(unit, "{task.completed}/{task.total}")
            self._task = self._bar.add_task("", total=0)

    def __enter__(self) -> Self:
        if self._bar is not None:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def expect(self, steps: int) -> None:
        self._total += steps
        if self._bar is not None:
            self._bar.update(self._task, total=self._total)

    def advance(self, note: str = "") -> None:
        if self._bar is not None:
            self._bar.update(self._task, advance=1, description=note)
