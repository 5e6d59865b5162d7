"""The kernel operator of rows that lie on a Dask cluster.

A product sends the sources' rows to every shard, and each returns the sums of its own targets.
Shards keep nothing that changes, so after the loss of a worker a call is simply made again.
"""

from functools import partial

import numpy as np

from widemargin.arrays import Matrix
from widemargin.backends.base import NO_CACHE, CacheHints, KernelOperator, Products
from widemargin.backends.cpu.encoding import SAMPLE_ROWS, WIDE, encode_rows
from widemargin.backends.cpu.operator import CpuOperator
from widemargin.backends.dask.rows import ClusterRows, Shard
from widemargin.formula import Formula
from widemargin.native.threads import Threads

# Rows sent at a time, and a shard's multiplications for them. Dask cannot cancel a running task.
MOST_ROWS_SENT, MOST_WORK = 8192, 6e9


class DaskOperator(KernelOperator):
    """`KernelOperator` says what each method does."""

    is_remote = could_use_float32 = True

    def __init__(
        self,
        formula: Formula,
        X: ClusterRows,
        order: np.ndarray,
        threads: Threads,
        centred: bool,
        cache: CacheHints,
    ) -> None:
        self._formula, self._X, self._order, self._threads = formula, X, order, threads
        self._hints, self._allow_float32 = CacheHints(cache.budget), False
        self._fetched: tuple[np.ndarray, Matrix] = np.zeros(0, int), np.zeros((0, X.shape[1]))
        self._centred: bool | np.ndarray = False
        if centred and X.shape[1] <= WIDE:  # beyond, each shard has columns of its own
            sample = X[order[:: len(order) // SAMPLE_ROWS + 1]]
            encoding, _ = encode_rows(formula, sample, np.arange(sample.shape[0]), threads, True)
            self._centred, self.centre = encoding.centre, encoding.centre[None]
        super().__init__(X.surviving(self._encode))

    def _encode(self) -> float:
        """Have each shard lay out its rows. Returns a bound on the kernel values."""
        bounds = self._X.bounds
        self._shard_of = (bounds.searchsorted(self._order, "right") - 1).astype(np.int16)
        self._place_of = np.empty(len(self._order), np.int64)
        arguments = []
        for first, rows in zip(bounds, self._by_shard(self._shard_of), strict=False):
            self._place_of[rows] = np.arange(len(rows))
            own = self._order[rows] - first
            arguments.append((self._formula, own, self._centred, self._allow_float32))
        largest_values, dtypes = zip(*self._X.session.call_each(_encode, arguments), strict=True)
        self.dtype, self._placement = min(dtypes), self._X.placements
        return max(largest_values)

    def _by_shard(self, shard_of: np.ndarray) -> list[np.ndarray]:
        counts = np.bincount(shard_of, minlength=len(self._X.bounds) - 1)
        return np.split(np.argsort(shard_of, kind="stable"), counts.cumsum()[:-1])

    def _fetch(self, rows: np.ndarray, count: int) -> Matrix:
        """The first `count` of these ascending rows. It keeps all that it fetches: a round's
        sources are among its working set, and a rebuild soon wants the rest."""
        if not np.isin(rows[:count], self._fetched[0]).all():
            self._fetched = rows, self._X[self._order[rows]]
        known, X = self._fetched
        return X[known.searchsorted(rows[:count])]

    def prepare(self, allow_float32: bool, largest_problem: int) -> None:
        self._allow_float32 = allow_float32
        self._X.surviving(self._encode)

    def restricted(self, rows: np.ndarray) -> KernelOperator:
        X, everything = self._fetch(rows, len(rows)), np.arange(len(rows))
        return CpuOperator(self._formula, X, everything, self._threads, self._centred, self._hints)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        both = np.union1d(rows, columns)
        return self.restricted(both).block(both.searchsorted(rows), both.searchsorted(columns))

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        jobs, targets, sources, weights = products
        sums = np.zeros(len(targets))
        distinct, places = np.unique(sources if len(targets) else sources[:0], return_inverse=True)
        row_work = len(targets) / (len(self._X.bounds) - 1) * min(self._X.shape[1] + 20, 1000)
        step = int(np.clip(MOST_WORK / (row_work + 1), 256, MOST_ROWS_SENT))
        for first in range(0, len(distinct), step):
            if first:
                self._threads.watch()
            sent = np.flatnonzero((first <= places) & (places < first + step))
            cut = np.column_stack([jobs[:, :2], sent.searchsorted(jobs[:, 2:])])
            part = Products(cut, targets, places[sent] - first, weights[sent])
            guests = self._fetch(distinct[first : first + MOST_ROWS_SENT], step)
            sums += self._X.surviving(partial(self._ask_shards, part, guests, exact))
        return sums

    def _ask_shards(self, products: Products, guests: Matrix, exact: bool) -> np.ndarray:
        if self._placement != self._X.placements:
            self._encode()
        jobs, targets, sources, weights = products
        shares, arguments = self._by_shard(self._shard_of[targets]), []
        for own in shares:
            cut = np.column_stack([own.searchsorted(jobs[:, :2]), jobs[:, 2:]])
            part = Products(cut, self._place_of[targets[own]], sources, weights)
            arguments.append((part, guests, exact))
        sums, parts = np.empty(len(targets)), self._X.session.call_each(_multiply, arguments)
        sums[np.concatenate(shares)] = np.concatenate(parts)
        return sums


def _encode(
    shard: Shard, formula: Formula, order: np.ndarray, centred: bool | np.ndarray, in_float32: bool
) -> tuple[float, np.dtype]:
    order = order if len(order) else np.zeros(1, int)
    with shard.threads:
        operator = CpuOperator(formula, shard.X, order, shard.threads, centred, NO_CACHE)
    operator.prepare(in_float32, 0)
    shard.operator = operator
    return operator.largest_value, operator.dtype


def _multiply(shard: Shard, products: Products, guests: Matrix, exact: bool) -> np.ndarray:
    with shard.threads:
        return shard.operator.multiply_guests(products, guests, exact)
