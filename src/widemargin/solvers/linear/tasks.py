"""Several linear problems on a fit's threads, while BLAS keeps to one."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

from widemargin.certificate import UNVERIFIED
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear.problem import LinearResult

_ABANDONED = LinearResult(UNVERIFIED, 0)


def solve_each(
    run: Run, solve: Callable[[int, Run], LinearResult], count: int, entries: int
) -> list[LinearResult]:
    """`solve(number, run)` for problems of about `entries` entries, side by side if it pays.

    Long after `max_time`, each is left unverified where it stands.
    """

    def attempt(number: int, run: Run) -> LinearResult:
        try:
            if number:
                run.check_time()
            with run.watching_time():
                return solve(number, run)
        except OutOfTime:
            return _ABANDONED

    # Small problems are mostly Python, which threads only slow.
    in_turn = count == 1 or entries < 200_000 or count < run.threads.count
    return run.map(attempt, count, 1 if in_turn else run.threads.count)


_lock = threading.Lock()
_holders: list[Any] = []
_controller = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS rounds by its thread count, and its threads would fight ours.

    The limit is process-wide, so the first fit to enter sets it and the last to leave lifts it.
    """
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


def _forget_other_threads() -> None:
    """The fits that hold the lock or the limit do not go on in a forked child."""
    global _lock
    _lock = threading.Lock()
    if _holders:
        _holders[0].restore_original_limits()
        _holders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
