"""Work on a table in slabs: many short columns share a call, and long ones get a core each."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

from widemargin.native.threads import Threads
from widemargin.solvers.linear.tasks import map_tasks

Result = TypeVar("Result")

SLAB_CELLS = 2**17


def map_slabs(
    function: Callable[[Sequence[Any]], Iterable[Result]], columns: Sequence[Any]
) -> list[Result]:
    """`function(some columns)` gives a result for each of them."""
    if not columns:
        return []
    step = SLAB_CELLS // len(columns[0]) + 1

    def task(number: int, _: Any) -> list[Result]:
        return list(function(columns[number * step : (number + 1) * step]))

    with Threads(None) as threads:
        count, cycles = -(-len(columns) // step), 50 * len(columns) * len(columns[0])
        return list(chain.from_iterable(map_tasks(threads, task, count, cycles)))
