"""The kernel operator of rows on a PyTorch device.

A call sends up the numbers of its rows, queues all its tiles, and waits once, for its answer. No
kernel value is kept: a device computes one again sooner than the host could plan a cache.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from widemargin.arrays import DeviceRows, Matrix, take_span
from widemargin.backends.base import KernelOperator, Products
from widemargin.backends.cpu.operator import suits_float32
from widemargin.backends.torch.device import Device
from widemargin.backends.torch.matrix import DeviceMatrix, Tile
from widemargin.backends.torch.rows import TensorRows, stacked, tensor_rows
from widemargin.backends.torch.tiles import Tiling
from widemargin.formula import Formula
from widemargin.native.threads import Threads

USUAL_BUDGET = 200 * 2**20  # bytes, where none is given
GRAM_ENTRIES = 2**25  # of all the working sets of a round, which come down in one copy
QUEUED_WORK = 2e11  # multiplications. A wait cannot be interrupted, so no more are queued
FEWEST_NEW_ROWS = 2048  # that are scored together
DENSE_WEIGHTS = 0.03  # the share of non-zeros from which a matrix product is the quicker


class TorchOperator(KernelOperator):
    """`KernelOperator` says what each method does. `budget` is for the tiles, in bytes."""

    most_gram_entries = GRAM_ENTRIES

    def __init__(
        self,
        formula: Formula,
        X: TensorRows,
        order: np.ndarray,
        threads: Threads,
        centred: bool,
        budget: float,
    ) -> None:
        self._formula, self._X, self._order, self._threads = formula, X, order, threads
        self._device, self._budget = X.device, budget or USUAL_BUDGET
        with self._device.working():
            exact = self._exact = self._working = DeviceMatrix.of(formula, X, order, centred)
            if centred and exact.layout.centre is not None:
                self.centre = self._device.download(exact.layout.centre)[None]
        super().__init__(formula.largest_value(exact.sizes))
        self.could_use_float32 = suits_float32(formula, exact.sizes, self.largest_value)

    @cached_property
    def _float32(self) -> DeviceMatrix:
        return self._exact.in_float32(self._device)

    def prepare(self, allow_float32: bool, largest_problem: int) -> None:
        with self._device.working():
            is_narrow = allow_float32 and self.could_use_float32 and self._device.has_true_float32()
            self._working = self._float32 if is_narrow else self._exact
        self.dtype = np.dtype(np.float32 if is_narrow else np.float64)

    def _tiles(
        self, matrix: DeviceMatrix, tiling: Tiling, watch: Callable[[], None] | None
    ) -> Iterator[Tile]:
        """Without a `watch` they are a round's, which is short enough to be queued whole."""
        queued = 0.0
        for tile in matrix.tiles(tiling, self._budget):
            yield tile
            if watch and (queued := queued + tile.work) > QUEUED_WORK:
                matrix.device.wait()
                queued = 0.0
            (watch or self._threads.watch)()

    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        jobs, targets, sources, weights = products
        matrix, spare = self._exact if exact else self._working, len(targets)
        if not (len(targets) and len(sources)):
            return np.zeros(len(targets))
        device, watch = matrix.device, None if recurs else self._threads.watch
        with self._device.working():
            tiling = matrix.tiling(jobs, targets, sources)
            factors = device.upload(weights.astype(np.float64 if exact else self.dtype))
            sums = device.zeros(spare + 1, factors.dtype)  # padding adds up in the spare place
            for own, others, _, values, _ in self._tiles(matrix, tiling, watch):
                part = values @ (factors[others.places] * others.is_real)[:, :, None]
                sums.index_add_(0, own.places.where(own.is_real, spare).flatten(), part.flatten())
            return device.download(sums)[:-1].astype(np.float64, copy=False)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out, job = np.empty((len(rows), len(columns))), np.array([[0, len(rows), 0, len(columns)]])
        line_starts = np.arange(len(rows)) * len(columns)
        self._store(self._exact, job, rows, columns, line_starts, out.ravel(), self._threads.watch)
        return out

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        jobs = jobs[jobs[:, 1] > jobs[:, 0]]
        if len(jobs):
            first, stop = jobs[0, 0], jobs[-1, 1]
            rows, line_starts = rows[first:stop], line_starts[first:stop]
            end = (line_starts[jobs[:, 1] - first - 1] + jobs[:, 1] - jobs[:, 0]).max()
            self._store(self._working, jobs - first, rows, rows, line_starts, out[:end], None)

    def _store(
        self,
        matrix: DeviceMatrix,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        line_starts: np.ndarray,
        out: np.ndarray,
        watch: Callable[[], None] | None,
    ) -> None:
        """Fill a twin of `out` on the device, with a line for each target, and copy it down."""
        with self._device.working():
            tiling, spare = matrix.tiling(jobs, targets, sources, line_starts), len(out)
            scratch = matrix.layout.scratch
            twin = scratch.get("stored", (spare + 1,), matrix.layout.dtype)
            for own, others, _, values, _ in self._tiles(matrix, tiling, watch):
                lines = tiling.extra[own.places].where(own.is_real, spare)[:, :, None]
                columns = others.offsets.where(others.is_real, spare)[:, None]
                places = scratch.get("places", values.shape, torch.int64)
                twin[torch.add(lines, columns, out=places).clamp_(max=spare)] = values
            torch.from_numpy(out).copy_(twin[:-1])

    def expand(
        self,
        X: Matrix | DeviceRows,
        weights: sp.csr_array,
        threads: Threads,
        against: np.ndarray | None = None,
    ) -> np.ndarray:
        per_row = X.size / X.shape[0]
        step = max(FEWEST_NEW_ROWS, int(self._budget / 8 / (per_row + weights.shape[1])))
        parts = []
        with self._device.working():
            vectors = self._X.take(self._order)
            for start in range(0, X.shape[0], step):
                new = take_span(X, slice(start, start + step))
                rows = new if isinstance(new, TensorRows) else tensor_rows(self._device, new)
                scores = self._scores(stacked(vectors, rows), weights, threads.watch)
                parts.append(self._device.download(scores))
        return np.concatenate(parts)

    def _scores(self, both: TensorRows, weights: sp.csr_array, watch: Callable[[], None]) -> Tensor:
        """Of the rows after the vectors. They are laid out together, so that any row is exact."""
        everything, (n_vectors, n_problems) = np.arange(both.shape[0]), weights.shape
        matrix = DeviceMatrix.of(self._formula, both, everything, centred=False)
        new, device = everything[n_vectors:], matrix.device
        tiling = matrix.tiling(np.array([[0, len(new), 0, n_vectors]]), new, everything[:n_vectors])
        scores, last_span = device.zeros((len(new), n_problems), torch.float64), None
        for own, _, span, values, _ in self._tiles(matrix, tiling, watch):
            if span != last_span:
                weigh, last_span = _weigher(weights[span], device), span
            scores[own.offsets] += weigh(values[0])
        return scores


def _weigher(weights: sp.csr_array, device: Device) -> Callable[[Tensor], Tensor]:
    """Multiplies by the weights. Among many classes, a vector has a part in few of the pairs."""
    if weights.nnz >= DENSE_WEIGHTS * math.prod(weights.shape):
        matrix = device.upload(weights.toarray())
        return lambda values: values @ matrix
    lines = weights.T.tocsr()
    vectors, firsts, factors = map(device.upload, (lines.indices, lines.indptr[:-1], lines.data))
    bags = partial(embedding_bag, vectors, offsets=firsts, mode="sum", per_sample_weights=factors)
    return lambda values: bags(values.T.contiguous()).T
