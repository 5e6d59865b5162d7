"""The seam between the second-order solver and the rows.

The solver holds only vectors and matrices of the features' size. All that it does to rows is a
function of one `Block`, which may change that block's state and returns a small result.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import LinearProblem

# A pass over fewer entries than this takes less time than handing it to a thread.
ENTRIES_IN_BLOCK = 2_000_000
MOST_BLOCKS = 32


class Block:
    """Some rows of a problem, and the solver's state for each."""

    def __init__(
        self,
        problem: LinearProblem,
        span: slice,
        multipliers: np.ndarray,
        check_time: Callable[[], None] = lambda: None,
    ) -> None:
        self.check_time = check_time
        self.rows = problem.rows.between(span.start, span.stop)
        self.targets, self.costs = problem.targets[span], problem.costs[span]
        self.loss = problem.loss
        self.multipliers = multipliers[span]
        # `moves` is the change of score along the current step. `curvatures` includes the costs.
        self.scores, self.moves, self.anchors = np.zeros((3, *self.multipliers.shape))
        self.curvatures, self.gram_curvatures = np.zeros((2, self.rows.height))
        self.gram: np.ndarray | None = None  # as of `gram_curvatures`


class Blocks(Protocol):
    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`function(block, *arguments)` for each block, always in the same order."""


def total(blocks: Blocks, function: Callable[..., Any], *arguments: Any) -> Any:
    """The sum over blocks of a function that returns a number, an array or a tuple of them."""
    results = blocks.map(function, *arguments)
    return functools.reduce(add_results, results)


def add_results(left: Any, right: Any) -> Any:
    return tuple(map(add_results, left, right)) if isinstance(left, tuple) else left + right


class LocalBlocks:
    """Blocks in this process. Their bounds depend on the data alone, so sums repeat exactly."""

    def __init__(
        self, problem: LinearProblem, multipliers: np.ndarray, run: Run, gram_passes: float
    ) -> None:
        """`gram_passes` is the cost of the Gram matrix in passes, or 0 if none is to be formed."""
        rows = problem.rows
        self._threads, self._entries = run.threads, rows.entries
        by_work = self._entries * max(gram_passes / 8, 1) / ENTRIES_IN_BLOCK
        by_memory = self._entries / (rows.width + 1) ** (2 if gram_passes else 1) / 2
        wanted = int(min(by_work, by_memory, MOST_BLOCKS))
        count = 1 << max(wanted.bit_length() - 1, 0)  # a power of two shares out evenly
        ends = [rows.height * k // count for k in range(count + 1)]
        self.blocks = [
            Block(problem, slice(*span), multipliers, run.check_time)
            for span in itertools.pairwise(ends)
        ]

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        blocks = self.blocks
        if len(blocks) == 1:
            return [function(blocks[0], *arguments)]
        return self._threads.map(
            lambda number: function(blocks[number], *arguments), len(blocks), 2 * self._entries
        )
