"""What more threads gain in a fit, beside the most that the machine gives: `race.py --threads`."""

import importlib  # a fresh process imports this file before it chooses between two widemargins
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

TURNS = 9
PRODUCTS, PRODUCT_SIZE = 1500, 192  # for each thread: a fifth of a second, in its own cache


def best_serial_share(act: Callable[[], Any]) -> float:
    """The least share of its time that `act` spends outside the work that threads could share."""
    threads = importlib.import_module("widemargin.native.threads").Threads
    beside, shares, shared = threads.run_beside, [], [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def timed_method(self: Any, loop: Any, tasks: int, *rest: Any) -> Any:
            before, start = shared[0], time.perf_counter()
            result = method(self, loop, tasks, *rest)
            if tasks > 1:
                shared[0] = before + time.perf_counter() - start
            return result

        return timed_method

    def timed_beside(self: Any, act: Callable[[], None], *rest: Any) -> None:
        """Of the task and the serial part of what is done beside it, the longer counts."""
        before, own = shared[0], []
        acting = partial(timeit.timeit, act, number=1)
        both = timeit.timeit(lambda: beside(self, lambda: own.append(acting()), *rest), number=1)
        shared[0] += min(own[0] - (shared[0] - before), both - own[0])

    timers = {"run": timed(threads.run), "lead": timed(threads.lead), "run_beside": timed_beside}
    with mock.patch.multiple(threads, **timers):
        for _ in range(2):
            shared[0] = 0.0
            seconds = timeit.timeit(act, number=1)
            shares.append(1 - shared[0] / seconds)
    return min(shares)


def seconds_per_core(count: int) -> float:
    """For work that has no serial part and shares nothing, with so many threads at it."""

    def multiply(_: int) -> None:
        factor, product = np.ones((2, PRODUCT_SIZE, PRODUCT_SIZE), np.float32)
        for _ in range(PRODUCTS):
            np.matmul(factor, factor, out=product)

    with threadpool_limits(1), ThreadPoolExecutor(count) as pool:
        return timeit.timeit(lambda: list(pool.map(multiply, range(count))), number=1) / count


def sweep(make: Callable[..., Any], X: Any, y: np.ndarray, counts: list[int]) -> dict[str, float]:
    """All take turns, so that a slow spell of the machine falls on all. Gains are medians."""
    models = [make(n_jobs=count) for count in (1, *counts)]
    fits = [partial(model.fit, X, y) for model in models]
    share, own, ideal = best_serial_share(fits[0]), [], []
    for _ in range(TURNS):
        own.append([timeit.timeit(fit, number=1) for fit in fits])
        ideal.append([seconds_per_core(count) for count in (1, *counts)])
    if any(not np.array_equal(model.intercept_, models[0].intercept_) for model in models):
        raise SystemExit("A fit depends on the number of threads.")
    row = {"one thread": float(np.median([times[0] for times in own]))}
    for place, count in enumerate(counts, 1):
        for heading, turns in ("gain", own), ("ideal gain", ideal):
            gains = [times[0] / times[place] for times in turns]
            row[f"{heading} on {count}"] = float(np.median(gains))
    return row | {"% serial": 100 * share}
