"""The progress of a fit, a search or an elimination: a bar, or else an occasional line."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from typing import Any

from widemargin.native.numba_internals import seconds_compiling

COUNT = "{task.completed}/{task.total}"
SHORTEST_PAUSE, LONGEST_PAUSE = 10.0, 300.0  # seconds between lines; they thin out as work goes on

# The open bars that lines tell of, outermost first. None where nobody has asked for lines.
_followed: ContextVar[list["ProgressBar"] | None] = ContextVar("followed", default=None)


def is_followed() -> bool:
    """Whether `occasional_lines` would tell of a bar that was opened now."""
    return _followed.get() is not None


@contextmanager
def occasional_lines() -> Iterator[None]:
    """Now and then, a line on standard error tells of the bars that are open inside, shown or not.

    Brief work prints nothing. A thread keeps the time, since one step may take minutes.
    """
    if is_followed():
        yield
        return
    bars: list[ProgressBar] = []
    over = threading.Event()
    writer = threading.Thread(target=_write_lines, args=(bars, over), daemon=True)
    token = _followed.set(bars)
    try:
        writer.start()
        yield
    finally:
        over.set()
        _followed.reset(token)
        writer.join()


def _write_lines(bars: list["ProgressBar"], over: threading.Event) -> None:
    start, compiled, pause = time.monotonic(), seconds_compiling(), SHORTEST_PAUSE
    while not over.wait(pause):
        elapsed = time.monotonic() - start
        working = elapsed - (seconds_compiling() - compiled)  # compiling has a message of its own
        if working >= SHORTEST_PAUSE / 2 and (states := [bar.state for bar in bars.copy()]):
            with suppress(OSError, ValueError):  # a closed log is no reason to complain
                line = f"[{timedelta(seconds=round(elapsed))}] {'; '.join(states)}"
                print(line, file=sys.stderr, flush=True)
        pause = min(max(SHORTEST_PAUSE, elapsed / 4), LONGEST_PAUSE)


class ProgressBar(ExitStack):
    """On standard error until it is closed, if `shown`. `column` follows the bar itself.

    Attributes
    ----------
    state : what it would show, in words.
    """

    def __init__(self, label: str, shown: bool, column: str = COUNT) -> None:
        super().__init__()
        self.state = self._label = label
        self._done, self._total, self._note, self._largest = 0, 0, "", 0.0
        self._update: Any = lambda **_: None
        if shown:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TimeElapsedColumn

            columns = label, BarColumn(), column, "{task.description}", TimeElapsedColumn()
            console = Console(stderr=True)
            bar = Progress(*columns, console=console, redirect_stdout=False, redirect_stderr=False)
            self._update = partial(bar.update, bar.add_task("", total=0))
            self.enter_context(bar)
            if not (console.is_interactive or console.is_jupyter):  # it is drawn only at the end
                self.enter_context(occasional_lines())
        if (bars := _followed.get()) is not None:
            bars.append(self)
            self.callback(bars.remove, self)

    def expect(self, steps: int) -> None:
        """So many more steps are to come."""
        self._total += steps
        self._count()

    def advance(self, note: str = "") -> None:
        self._done += 1
        self._note = note
        self._count()

    def _count(self) -> None:
        self.state = f"{self._label} {self._done}/{self._total}, {self._note}".removesuffix(", ")
        self._update(total=self._total, completed=self._done, description=self._note)

    def converge(self, measure: str, remaining: float, tol: float) -> None:
        """Fill as `measure`, such as "gap", falls from its largest to `tol`, on a log scale."""
        if math.isfinite(remaining):
            self._largest, done = max(self._largest, remaining), 1.0
            if remaining > tol > 0:
                done = math.log(self._largest / remaining) / math.log(self._largest / tol)
            text = f"{measure} {max(remaining, 0):.2e}, tol {tol:g}"
            self.state = f"{self._label}, {text}"
            self._update(total=1.0, completed=done, description=text)
