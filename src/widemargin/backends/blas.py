"""Keeping BLAS to one thread."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

import scipy.linalg  # noqa: F401  # it has a BLAS of its own, which the controller must find
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[Any] = []
_controller = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))
_no_controller = functools.cache(lambda: _controller().select(user_api="none"))


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS rounds by its thread count, and its threads would fight ours.

    The limit is process-wide, so the first fit to enter sets it and the last to leave lifts it.
    """
    holds = False
    try:
        with _lock:
            _holders.append(_holders[0] if _holders else _controller().limit(limits=1))
            holds = True
            _give_up_control()
        yield
    finally:
        with _lock:
            limit = _holders.pop() if holds else None
            if limit is not None and not _holders:
                limit.restore_original_limits()
                _give_up_control()


def _give_up_control() -> None:
    """In threadpoolctl 3.8, the thread that sets a limit alone can set another, until it has
    left a `with` block. But the next fit, or the last to leave, may be in another thread."""
    with _no_controller().limit():
        pass


def _forget_other_threads() -> None:
    """The fits that hold the lock or the limit do not go on in a forked child."""
    global _lock
    _lock = threading.Lock()
    if _holders:
        _holders[0].restore_original_limits()
        _holders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
