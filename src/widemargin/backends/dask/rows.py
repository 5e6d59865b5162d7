"""The training rows of a kernel fit, dealt out evenly to the workers.

The client keeps a few numbers for each row: its label, its weight and a hash. It fetches rows by
their numbers, and only those that it names.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Matrix
from widemargin.backends.cpu.operator import CpuOperator
from widemargin.backends.dask.collection import Part, parts, stack, width_of
from widemargin.backends.dask.session import Session, unchanged
from widemargin.native.threads import Result, Threads, thread_count
from widemargin.problems.training_set import TrainingSet, entry_variance, hash_rows


class Shard:
    """On a worker: a run of the user's rows, and their kernel operator once there is one."""

    operator: CpuOperator

    def __init__(self, spans: Sequence[slice], *blocks: Part) -> None:
        self.X = stack([block.X[span] for block, span in zip(blocks, spans, strict=True)])
        self.threads = Threads(thread_count(None))

    def take(self, rows: np.ndarray) -> Matrix:
        return self.X[rows]

    def hashes(self) -> np.ndarray:
        return hash_rows(self.X)

    def moments(self, weights: np.ndarray) -> tuple[float, float, float]:
        """The total weight, and the mean and variance of the entries."""
        if not weights.any():
            return 0.0, 0.0, 0.0
        total, row_means = weights.sum(), np.asarray(self.X.mean(axis=1)).ravel()
        rows = np.flatnonzero(weights)
        mean = row_means[rows[0]] + weights @ (row_means - row_means[rows[0]]) / total
        return total, mean, entry_variance(self.X, rows, weights[rows])


class _Outline(NamedTuple):
    height: int
    y: np.ndarray | None
    weights: np.ndarray | None


def _outline(part: Part) -> _Outline:
    return _Outline(part.X.shape[0], part.y, part.weights)


class ClusterRows:
    """Stands for X in a kernel fit. `bounds` cuts the rows into shards."""

    def __init__(self, session: Session, X: Any, y: Any, weights: Any) -> None:
        self.session, self._collection = session, X
        self._tasks = partial(parts, X, y, weights, unchanged)
        self._hashes: np.ndarray | None = None
        self.placements = 0
        session.surviving(self._place, lambda: None)

    def _place(self) -> None:
        session, tasks = self.session, self._tasks()
        session.workers()
        blocks = session.compute(tasks)
        outlines = session.gather(session.client.map(_outline, blocks))
        starts = np.cumsum([0, *(outline.height for outline in outlines)])
        self.shape = int(starts[-1]), width_of(self._collection)
        if not starts[-1]:
            raise ValueError("X has no rows: every block is empty.")
        self.y, self.weights = (
            None if outlines[0][k] is None else np.concatenate([o[k] for o in outlines if o.height])
            for k in (1, 2)
        )
        workers = session.workers()[: self.shape[0]]
        self.bounds = np.arange(len(workers) + 1) * self.shape[0] // len(workers)
        recipes = {}
        for worker, (first, stop) in zip(workers, pairwise(self.bounds), strict=True):
            used = np.flatnonzero(np.minimum(starts[1:], stop) > np.maximum(starts[:-1], first))
            spans = [slice(max(first - starts[b], 0), stop - starts[b]) for b in used]
            recipes[worker] = partial(Shard, spans), *(blocks[b] for b in used)
        session.place(recipes)
        self.placements += 1
        hashes = np.concatenate(session.call(Shard.hashes))
        if self._hashes is not None and not np.array_equal(hashes, self._hashes):
            raise ValueError(
                "X gave other rows, or another order, when it was computed again after the loss of "
                "a worker. Write it to Parquet or Zarr, and train on that."
            )
        self._hashes = hashes

    def surviving(self, attempt: Callable[[], Result]) -> Result:
        """`attempt()`, and again on new shards if a worker is lost."""
        return self.session.surviving(attempt, self._place)

    def __getitem__(self, rows: np.ndarray) -> Matrix:
        return self.surviving(partial(self._take, rows))

    def _take(self, rows: np.ndarray) -> Matrix:
        order = np.argsort(rows, kind="stable")
        runs = np.split(rows[order], rows[order].searchsorted(self.bounds[1:-1]))
        own = [(run - first,) for run, first in zip(runs, self.bounds, strict=False)]
        return stack(self.session.call_each(Shard.take, own))[order.argsort()]

    def training_set(self, labels: np.ndarray, weights: np.ndarray) -> TrainingSet:
        """In the order of a fit on one machine. Copies stay apart, as they may be far apart."""
        assert self._hashes is not None
        rows = np.flatnonzero(weights)
        classes = labels[rows] if labels.dtype.kind != "f" else np.zeros(len(rows))
        rows = rows[np.lexsort((self._hashes[rows], classes))]
        firsts = np.arange(len(rows) + 1)
        distinct = rows, weights[rows], labels[rows]
        return TrainingSet(rows, weights[rows], firsts, *distinct, self._hashes)

    def entry_variance(self, training: TrainingSet) -> float:
        weights = np.zeros(self.shape[0])
        weights[training.rows] = training.weights

        def measure() -> list[tuple[float, float, float]]:
            own = [(run,) for run in np.split(weights, self.bounds[1:-1])]
            return self.session.call_each(Shard.moments, own)

        totals, means, variances = np.array(self.surviving(measure)).T
        mean = np.average(means, weights=totals)
        variance = np.average(variances + (means - mean) ** 2, weights=totals)
        return float(variance) if variance > 1e-30 * mean * mean else 0.0
