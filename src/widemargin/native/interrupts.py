"""Moments at which Ctrl-C must not raise."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling_interrupts(handler: Any) -> Iterator[None]:
    """Python runs handlers in the main thread only, so any other has nothing to do."""
    usual = signal.getsignal(signal.SIGINT)
    if usual is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Ctrl-C takes effect at the end of the block."""
    arrived = []
    try:
        with handling_interrupts(lambda *_: arrived.append(True)):
            yield
    finally:
        if arrived:
            signal.raise_signal(signal.SIGINT)
