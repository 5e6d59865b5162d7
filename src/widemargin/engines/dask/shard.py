"""A worker's side of the engine: the residuals of its own rows, kept by the CPU engine's tiles."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widemargin.engines.cpu.batch import LOW, UP, Batch, find_extremes
from widemargin.engines.cpu.encoding import encode_rows
from widemargin.engines.cpu.matrix import Product
from widemargin.engines.cpu.panels import DenseRows, Rows
from widemargin.engines.cpu.source import KernelSource
from widemargin.engines.dask.rows import Shard
from widemargin.problems.dual import Problem
from widemargin.problems.formula import Formula
from widemargin.validation import Matrix


class Changes(NamedTuple):
    """Changes of coefficients, in order of problem, with the rows that they belong to."""

    X: Matrix
    rows: np.ndarray  # of X
    amounts: np.ndarray
    bounds: np.ndarray  # of the problems


class Offer(NamedTuple):
    """A shard's share of the next working sets."""

    extremes: np.ndarray
    n_active: np.ndarray
    variables: np.ndarray
    residuals: np.ndarray
    rows: np.ndarray  # of X, for each variable
    X: Matrix


class ShardKernel:
    """Kernel products between a shard's rows and *guests*, which are written in after them."""

    def __init__(
        self, shard: Shard, formula: Formula, order: np.ndarray, centre: np.ndarray | None
    ) -> None:
        self.order, self._formula, self._threads = order, formula, shard.threads
        encoding, rows = encode_rows(formula, shard.X, order, shard.threads)
        if centre is not None:
            encoding = replace(encoding, centre=centre)
            rows = encoding.encode(shard.X, order, shard.threads)
        self._encoding, self._program = encoding, encoding.program(rows)
        self._n_own, self._own_values = len(order), len(rows.values)
        self._source = self._source_of(rows)
        self.largest_value = self._source.largest_value
        self.is_exact = True

    def _source_of(self, rows: Rows) -> KernelSource:
        segments = np.array([0, len(rows.norms)])
        return KernelSource(self._formula, rows, self._program, segments, 1, 0, self._threads)

    def choose_precision(self, problems: Sequence[Problem]) -> None:
        self._source.prepare_for(problems)
        self.is_exact = self._source.working is self._source.exact

    def product(
        self, targets: np.ndarray, bounds: np.ndarray, changes: Changes, exactly: bool
    ) -> np.ndarray:
        self._admit(self._encoding.encode(changes.X, np.arange(changes.X.shape[0]), self._threads))
        jobs = np.column_stack([bounds[:-1], bounds[1:], changes.bounds[:-1], changes.bounds[1:]])
        product = Product(jobs, targets, self._n_own + changes.rows, changes.amounts)
        return self._source.multiply(product, exactly)[0]

    def _admit(self, guests: Rows) -> None:
        rows, first = self._source.exact.rows, self._own_values
        stop, end = self._n_own + len(guests.norms), first + len(guests.values)
        if stop > len(rows.norms) or end > len(rows.values):
            self._grow(max(2 * stop - self._n_own, len(rows.norms)), max(2 * end - first, first))
            rows = self._source.exact.rows
        rows.norms[self._n_own : stop] = guests.norms
        rows.values[first:end] = self._source.working.rows.values[first:end] = guests.values
        if not isinstance(rows, DenseRows):
            rows.indices[first:end] = guests.indices  # type: ignore[union-attr]
            rows.indptr[self._n_own : stop + 1] = first + guests.indptr  # type: ignore[union-attr]

    def _grow(self, n_rows: int, n_values: int) -> None:
        rows = self._source.exact.rows
        lengths = {"values": n_values, "indices": n_values, "norms": n_rows, "indptr": n_rows + 1}
        grown = {
            name: _padded(getattr(rows, name), length)
            for name, length in lengths.items()
            if name in rows._fields
        }
        self._source = self._source_of(rows._replace(**grown))  # type: ignore[arg-type]
        if not self.is_exact:
            self._source.work_in(self._source.exact.in_float32())


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    return np.pad(array, [(0, max(length - len(array), 0))] + [(0, 0)] * (array.ndim - 1))


class ShardState:
    """The variables of a batch that belong to one shard, and which of them are active."""

    def __init__(self, batch: Batch, chosen: np.ndarray) -> None:
        self.batch = batch
        self.problem_of = np.repeat(np.arange(len(chosen)), np.diff(batch.starts))
        self.active = np.flatnonzero(chosen[self.problem_of])
        self.age = np.full(len(batch.row), -1)  # rounds since joining the working set, or -1

    def shrink(self, limits: np.ndarray, keep: np.ndarray) -> None:
        """Keep the variables that can rise from above limits[UP] or fall from below limits[LOW]."""
        batch, active = self.batch, self.active
        up, low = limits[self.problem_of[active], batch.group[active]].T
        beta, residual = batch.beta[active], batch.residual[active]
        is_kept = (beta < batch.upper[active]) & (residual >= up)
        is_kept |= (beta > batch.lower[active]) & (residual <= low)
        is_kept[active.searchsorted(keep)] = True
        self.active = active[is_kept]

    def choose(self, sizes: np.ndarray, extremes: np.ndarray) -> np.ndarray:
        """For each problem, its newest free members, against zigzag, and its worst violators."""
        bounds = self.active.searchsorted(self.batch.starts)
        members = np.concatenate(
            [
                self._choose(self.active[first:stop], size, ends)
                for (first, stop), size, ends in zip(pairwise(bounds), sizes, extremes, strict=True)
            ]
        )
        ages = self.age[members] + 1
        self.age[:] = -1
        self.age[members] = ages
        return members

    def _choose(self, active: np.ndarray, size: int, extremes: np.ndarray) -> np.ndarray:
        if len(active) <= size:
            return active
        batch = self.batch
        beta, residual, age = batch.beta[active], batch.residual[active], self.age[active]
        rises, falls = beta < batch.upper[active], beta > batch.lower[active]
        is_member = np.zeros(len(active), bool)
        free = np.flatnonzero(rises & falls & (age >= 0))
        is_member[free[np.argsort(age[free], kind="stable")[: size // 2]]] = True
        sides = [
            (movable & (batch.group[active] == group), keys)
            for group in range(2)
            for side, movable, keys in ((UP, rises, -residual), (LOW, falls, residual))
            if np.isfinite(extremes[group, side])
        ]
        count = (size - np.count_nonzero(is_member)) // max(len(sides), 1)
        for movable, keys in sides:
            places = np.flatnonzero(movable & ~is_member)
            if len(places) > count:
                places = places[np.argpartition(keys[places], count)[:count]]
            is_member[places] = True
        return active[is_member]


def survey_centre(shard: Shard, formula: Formula) -> np.ndarray | None:
    """A centre for all shards to share; none if the rows are so wide that each has its columns."""
    order = np.arange(0, shard.X.shape[0], shard.X.shape[0] // 128 + 1)
    encoding = encode_rows(formula, shard.X, order, shard.threads, shift=True)[0]
    return encoding.centre if encoding.columns is None else None


def encode(shard: Shard, formula: Formula, order: np.ndarray, centre: np.ndarray | None) -> float:
    """Lay out the rows `order`. Returns a bound on their kernel values."""
    with shard.threads:
        shard.kernel = ShardKernel(
            shard, formula, order if len(order) else np.zeros(1, int), centre
        )
    return shard.kernel.largest_value


def load(shard: Shard, batch: Batch, chosen: np.ndarray, sketch: list[Problem] | None) -> bool:
    """Start from this state. `sketch`, given once, has the ranges of the bounds and targets."""
    shard.state = ShardState(batch, chosen)
    if sketch:
        shard.kernel.choose_precision(sketch)
    return shard.kernel.is_exact


def apply(shard: Shard, changes: Changes, exactly: bool) -> None:
    """Carry the changes into the residuals of the active variables."""
    state = shard.state
    batch, active = state.batch, state.active
    if not (len(active) and len(changes.rows)):
        return
    rows = batch.row[active]
    # In regression a row has two variables, which share its kernel values.
    is_first = (np.diff(rows, prepend=-1) != 0) | (
        np.diff(state.problem_of[active], prepend=0) != 0
    )
    bounds = active[is_first].searchsorted(batch.starts)
    with shard.threads:
        effect = shard.kernel.product(rows[is_first], bounds, changes, exactly)
    batch.residual[active] -= effect[is_first.cumsum() - 1]


def offer(shard: Shard, sizes: np.ndarray) -> Offer:
    state = shard.state
    bounds = state.active.searchsorted(state.batch.starts)
    extremes = find_extremes(state.batch, state.active, bounds)
    members = state.choose(sizes, extremes)
    distinct, rows = np.unique(state.batch.row[members], return_inverse=True)
    X = shard.X[shard.kernel.order[distinct]]
    return Offer(extremes, np.diff(bounds), members, state.batch.residual[members], rows, X)


def advance(
    shard: Shard,
    limits: np.ndarray,
    moved: np.ndarray,
    beta: np.ndarray,
    changes: Changes,
    exactly: bool,
    sizes: np.ndarray,
) -> Offer:
    """A whole round: shrink, take the new coefficients of `moved`, update, and offer again."""
    shard.state.shrink(limits, moved)
    shard.state.batch.beta[moved] = beta
    apply(shard, changes, exactly)
    return offer(shard, sizes)


def offer_and_residuals(shard: Shard, sizes: np.ndarray) -> tuple[Offer, np.ndarray]:
    return offer(shard, sizes), shard.state.batch.residual[shard.state.active]
