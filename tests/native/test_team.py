"""Task loops do each task once, whoever helps, and fail as plain functions would."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from widemargin.native import jit, team
from widemargin.native.team import draw_tickets, renewed
from widemargin.native.threads import WORTH_SHARING, WORTH_WATCHING, Threads

SHARED = 100 * WORTH_SHARING
LONG_WAIT = 4_000_000_000  # reads, which take seconds


def nowhere(decorator):
    def decorate(function):
        function.__module__ = "widemargin.nowhere"  # without a source, no code is kept
        return decorator(function)

    return decorate


@nowhere(team.task_loop)
def count(tickets, counts, step):
    for ticket in draw_tickets(tickets):
        counts[ticket] += step


@nowhere(team.task_loop)
def meet(tickets, arrived, failing):
    """Each task waits for all to have begun, which takes as many threads. It leaves a 2 if so."""
    for ticket in draw_tickets(tickets):
        arrived[ticket] = 1
        for other in range(len(arrived)):
            for _ in range(LONG_WAIT):
                if team._read(np.int64(arrived.ctypes.data) + 8 * other):
                    break
            else:
                return
        arrived[ticket] = 2
        if ticket == failing:
            raise MemoryError("no room")


@nowhere(jit.compiled)
def count_twice(tickets, size):
    counts = np.zeros(size, np.int64)
    count(renewed(tickets, size), counts, 1)
    count(renewed(tickets, size // 2), counts, 10)
    return counts


def ours():
    return [thread for thread in threading.enumerate() if thread.name.startswith("widemargin")]


def warmed(threads):
    """Its helpers are at the board: none has to load code, which a waiting task would hold up."""
    meet(np.zeros(4, np.int64), np.zeros(0, np.int64), -1)
    team.Board().vacancy()()
    return threads


@pytest.mark.parametrize("n_jobs", [1, 2, 9])
def test_each_task_is_done_once_in_each_of_many_quick_calls(n_jobs):
    counts = np.zeros(50, np.int64)
    with Threads(n_jobs) as threads:
        for number in range(3000):
            cycles = WORTH_WATCHING if number % 500 == 499 else SHARED
            threads.run(count, len(counts), cycles, counts, 1)
            assert counts[-1] == number + 1
    assert counts.tolist() == [3000] * 50
    assert not ours()


def test_helpers_take_part_and_are_called_back_after_they_have_left():
    with warmed(Threads(3)) as threads:
        for _ in range(2):
            threads.run(meet, 3, SHARED, arrived := np.zeros(3, np.int64), -1)
            assert arrived.tolist() == [2, 2, 2]
            time.sleep(0.3)


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_in_any_thread_reaches_the_caller(failing):
    with warmed(Threads(2)) as threads:
        with pytest.raises(MemoryError, match="no room"):
            threads.run(meet, 2, SHARED, np.zeros(2, np.int64), failing)
        threads.run(meet, 2, SHARED, arrived := np.zeros(2, np.int64), -1)
    assert arrived.tolist() == [2, 2]


def test_compiled_code_leads_loops_in_turn():
    with Threads(3) as threads:
        assert threads.lead(count_twice, 6, SHARED, 6).tolist() == [11, 11, 11, 1, 1, 1]


def test_two_callers_may_share_the_threads():
    def call(_):
        counts = np.zeros(40, np.int64)
        for _ in range(500):
            threads.run(count, len(counts), SHARED, counts, 1)
        return counts.tolist()

    with Threads(3) as threads, ThreadPoolExecutor(3) as callers:
        assert list(callers.map(call, range(3))) == [[500] * 40] * 3


def test_a_task_runs_beside_the_caller():
    arrived = np.zeros(2, np.int64)

    def act():
        deadline = time.monotonic() + 60
        while not arrived[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        arrived[1] = arrived[0]

    with warmed(Threads(2)) as threads:
        threads.run_beside(act, meet, 1, SHARED, arrived, -1)
    assert arrived.tolist() == [2, 1]


def test_the_caller_leads_other_helpers_while_a_task_runs_beside_it():
    aside, led = np.zeros((2, 2), np.int64)

    def act():
        threads.run(meet, 2, SHARED, led, -1)
        aside[1] = 1

    with warmed(Threads(3)) as threads:
        threads.run_beside(act, meet, 1, SHARED, aside, -1)
    assert (aside.tolist(), led.tolist()) == ([2, 1], [2, 2])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_task_beside_an_interrupted_caller_is_finished(n_jobs):
    def act():
        threads.run(count, 5, SHARED, own, 1)
        raise KeyboardInterrupt

    counts, own = np.zeros(1, np.int64), np.zeros(5, np.int64)
    with Threads(n_jobs) as threads, pytest.raises(KeyboardInterrupt):
        threads.run_beside(act, count, 1, SHARED, counts, 7)
    assert (counts.tolist(), own.tolist(), ours()) == ([7], [1] * 5, [])
