"""Ctrl-C while compiled code runs must come out as KeyboardInterrupt, whatever the code returns."""

import _thread
import threading
import time

import numba
import numpy as np
import pytest

from widemargin.native import jit
from widemargin.native.team import draw_tickets

RESULTS = {
    "number": lambda array: array[0],
    "array": lambda array: array.copy(),
    "arrays": lambda array: (array.copy(), array.copy()),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_an_interrupt_inside_compiled_code(kind):
    result = numba.njit(RESULTS[kind])

    def wait_for_a_late_ticket(tickets):
        for ticket in draw_tickets(tickets):
            if ticket >= 2**50:
                break
        return result(tickets)

    def interrupt():
        while not tickets[0]:
            time.sleep(0.001)
        _thread.interrupt_main()
        tickets[0] = 2**50

    wait_for_a_late_ticket.__module__ = "widemargin.nowhere"  # without a source, no code is kept
    wait, tickets = jit.compiled(wait_for_a_late_ticket), np.array([0, 2**62])
    wait(np.array([2**50, 2**62]))
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        wait(tickets)
