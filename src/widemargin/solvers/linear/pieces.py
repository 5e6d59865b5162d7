"""A worker's side of a linear fit on Dask: its blocks of rows, and the solver's state for each."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.advice import sole_class_of, typical_deviation
from widemargin.arrays import Matrix
from widemargin.backends.blas import single_threaded_blas
from widemargin.backends.dask.collection import Part
from widemargin.backends.dask.store import Store
from widemargin.native.rows import Rows
from widemargin.native.threads import Threads, thread_count
from widemargin.solvers.linear.blocks import Block, add_results
from widemargin.solvers.linear.losses.interface import Loss
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import LinearProblem
from widemargin.solvers.linear.rows import pack, remove_offsets, row_variance
from widemargin.validation import MAX_CLASSES, check_targets, check_weights


class Summary(NamedTuple):
    """What the client learns of a block."""

    height: int
    entries: int
    dense: bool
    offset_columns: np.ndarray  # those whose offset dwarfs their spread
    offsets: np.ndarray
    labels: np.ndarray  # distinct; a regressor has one, 0
    totals: np.ndarray  # the weight of each
    deviation: float  # of a regressor's targets
    row_variance: float  # for a regressor


class Posing(NamedTuple):
    """One problem. A row's target is the sign of its class, or its own y if there are no signs."""

    classes: np.ndarray
    signs: np.ndarray | None
    costs: np.ndarray  # for a weight of 1 in each class; 0 leaves the class out
    offsets: np.ndarray
    constant: float
    loss: Loss
    penalty: Penalty


class Piece:
    """One block of the collection."""

    def __init__(self, classify: bool, part: Part) -> None:
        X, y, weights = part
        assert y is not None
        height, self._width = X.shape
        self.summary: Summary | None = None
        self.block: Block | None = None
        if not height:
            return
        if weights is not None:
            weights = check_weights(weights, height) if weights.any() else np.zeros(height)
        self._weights = weights
        self._targets = None if classify else check_targets(None, y, height)
        try:
            labels, codes = np.unique(y if classify else np.zeros(height), return_inverse=True)
        except TypeError:
            raise ValueError("y has missing labels, or mixes text with numbers.") from None
        self._codes = codes.astype(np.min_scalar_type(len(labels)))
        rows, offsets = pack(X, 0.0), remove_offsets(X)[1]
        self._whole = self._posed = Store(rows[:3])
        columns, enough = np.flatnonzero(offsets), slice(MAX_CLASSES + 1)  # to refuse the rest
        counts = labels[enough], np.bincount(codes, weights)[enough]
        spreads = (0.0, 0.0)
        if self._targets is not None:
            spreads = typical_deviation(self._targets), row_variance(rows)
        sizes = height, rows.entries, rows.dense
        self.summary = Summary(*sizes, columns, offsets[columns], *counts, *spreads)

    def _rows(self, store: Store, constant: float) -> Rows:
        values, columns, starts = store.arrays()
        return Rows(values, columns, starts, self._width, constant)

    def pose(self, posing: Posing) -> None:
        self.block, self._posed, self._constant = None, self._whole, posing.constant
        assert self.summary is not None
        codes = posing.classes.searchsorted(self.summary.labels)[self._codes]
        targets: Any = self._targets if posing.signs is None else posing.signs[codes]
        costs = posing.costs[codes] * (1.0 if self._weights is None else self._weights)
        if not costs.any():
            return
        if not costs.all() or posing.offsets.any():
            kept = np.flatnonzero(costs)
            X = self._rows(self._whole, 0).matrix()[kept]
            targets, costs = targets[kept], costs[kept]
            if isinstance(X, np.ndarray):
                X -= posing.offsets
            else:
                X.data -= posing.offsets[X.indices]  # such a column has no absent entry
            self._posed = Store(pack(X, 0.0)[:3])
        rows = self._rows(self._posed, posing.constant)
        problem = LinearProblem(rows, targets, costs, posing.loss, posing.penalty)
        self.block = Block(problem, slice(0, len(costs)), np.zeros(len(costs)))
        del self.block.rows

    def sole_class(self, classify: Callable[[Matrix], np.ndarray]) -> int | None:
        return sole_class_of(classify, self._rows(self._whole, 0).matrix())

    def apply(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        block = self.block
        assert block is not None
        block.rows = self._rows(self._posed, self._constant)
        result = function(block, *arguments)
        if block.gram is not None and 10 * block.gram.size > block.rows.entries:
            block.gram, block.gram_curvatures[:] = None, 0  # too large to keep for each block
        del block.rows
        return result


class Pieces:
    """The shard of one worker."""

    def __init__(self, *pieces: Piece) -> None:
        self._pieces = [piece for piece in pieces if piece.summary is not None]
        self._threads = Threads(thread_count(None))

    def summaries(self) -> list[Any]:
        return [piece.summary for piece in self._pieces]

    def pose(self, posing: Posing) -> None:
        for piece in self._pieces:
            piece.pose(posing)

    def sole_classes(self, classify: Callable[[Matrix], np.ndarray]) -> set[int | None]:
        """Each block's one predicted class, up to the first that has several, which gives None."""
        found: set[int | None] = set()
        for piece in self._pieces:
            found.add(piece.sole_class(classify))
            if None in found:
                break
        return found

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Each block's result. Those with arrays are always summed, so that is done here."""
        with self._threads, single_threaded_blas():
            results = self._results(function, arguments)
            for first in results:
                parts = first if isinstance(first, tuple) else [first]
                if any(isinstance(part, np.ndarray) for part in parts):
                    return [functools.reduce(add_results, results, first)]
                return [first, *results]
        return []

    def _results(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Iterator[Any]:
        pieces, step = [piece for piece in self._pieces if piece.block], self._threads.count
        for first in range(0, len(pieces), step):

            def task(number: int, first: int = first) -> Any:
                return pieces[first + number].apply(function, arguments)

            count = min(step, len(pieces) - first)
            yield from self._threads.map(task, count, np.inf if count > 1 else 0)
