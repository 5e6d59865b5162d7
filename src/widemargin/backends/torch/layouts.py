"""How a tile's rows meet: dense against dense by matrix products, or sparse against dense.

Sources always become a dense table, [job, feature, source]. Measures are [job, target, source].
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from widemargin.backends.cpu.encoding import SAMPLE_ROWS
from widemargin.backends.torch.device import Device, Scratch
from widemargin.backends.torch.rows import DenseRows, SparseRows, TensorRows, run_sums
from widemargin.backends.torch.tiles import Band, Costs

DENSE_ABOVE = 0.02  # the share of non-zeros from which a matrix product is the quicker
DENSE_ROOM = 2**27  # the entries that sparse rows may grow to

Term = Callable[[Tensor, Tensor], Tensor]  # of one feature of each of two rows


class DenseLayout:
    """X[order], less a centre. In float64, each tile is converted from the user's own rows.

    Attributes
    ----------
    centre : the median row, or None if the rows are not shifted.
    """

    lengths = None

    def __init__(self, X: DenseRows, order: np.ndarray, shift: bool) -> None:
        self.device, self.dtype, self.width = X.device.exact, torch.float64, X.shape[1]
        self._values, everything = X.values, self.device.arange(0, len(order))
        self._spans = [everything[span] for span in X.spans(len(order))]
        self._order: Tensor | None = self.device.upload(order.astype(np.int64))
        self.scratch = Scratch(self.device)
        self.centre: Tensor | None = None
        if shift:
            sample = X.take(order[:: len(order) // SAMPLE_ROWS + 1]).dense()
            self.centre = sample.sort(dim=0).values[len(sample) // 2]

    def _take(self, rows: Tensor, purpose: str) -> Tensor:
        rows, shape = rows if self._order is None else self._order[rows], (rows.numel(), self.width)
        values = self.scratch.get(purpose, shape, self._values.dtype)
        torch.index_select(self._values, 0, rows.flatten(), out=values)
        if values.dtype != self.dtype:
            values = self.scratch.get(purpose, shape, self.dtype).copy_(values)
        values = values.view(*rows.shape, -1)
        return values if self.centre is None else values.sub_(self.centre)

    def _parts(self) -> Iterator[Tensor]:
        return (self._take(rows, "targets") for rows in self._spans)

    def row_sums(self, term: Callable[[Tensor], Tensor]) -> Tensor:
        """`term` may work in place."""
        return torch.cat([term(part).sum(dim=1) for part in self._parts()])

    def in_float32(self, device: Device) -> Self:
        counts = [len(rows) for rows in self._spans]
        values = device.zeros((sum(counts), self.width), torch.float32)
        for room, part in zip(values.split(counts), self._parts(), strict=True):
            room.copy_(part.float())
        return _narrowed(self, device, _values=values, _order=None, centre=None)

    def costs(self, is_termwise: bool) -> Costs:
        return Costs(self.width, self.width, self.width if is_termwise else 1)

    def targets(self, band: Band) -> Tensor:
        return self._take(band.rows, "targets")

    def sources(self, band: Band) -> Tensor:
        return self._take(band.rows, "sources").mT

    def dots(self, targets: Tensor, table: Tensor) -> Tensor:
        shape = *targets.shape[:2], table.shape[2]
        return torch.bmm(targets, table, out=self.scratch.get("dots", shape, self.dtype))

    def termwise(self, term: Term, targets: Tensor, table: Tensor) -> Tensor:
        return term(targets[:, :, None], table.mT[:, None]).sum(dim=3)


class Entries(NamedTuple):
    """The non-zeros of a band's rows."""

    values: Tensor
    lines: Tensor  # in a table whose jobs lie end to end
    places: Tensor  # of their rows, within the job
    firsts: Tensor  # [job, place]: each row's first entry


class SparseLayout:
    """X[order], on the columns that are in use."""

    centre = None

    def __init__(self, X: SparseRows, order: np.ndarray) -> None:
        rows = X.take(order)
        used, self._columns = rows.columns.unique(return_inverse=True)
        self.device, self.dtype, self.width = X.device.exact, torch.float64, max(1, len(used))
        self._values, self._starts = rows.values, self.device.upload(rows.starts)
        self.lengths, self._depth = rows.lengths, 1 + 2 * rows.lengths.mean()
        self.scratch = Scratch(self.device)

    def row_sums(self, term: Callable[[Tensor], Tensor]) -> Tensor:
        return run_sums(term(self._values.clone())[:, None], self._starts[:-1], self.device)[:, 0]

    def in_float32(self, device: Device) -> Self:
        parts = {
            "_values": self._values.float(),
            "_columns": self._columns,
            "_starts": self._starts,
        }
        return _narrowed(self, device, **{key: own.to(device.place) for key, own in parts.items()})

    def costs(self, is_termwise: bool) -> Costs:
        return Costs(2 * self._depth, self.width, self._depth if is_termwise else 1)

    def targets(self, band: Band) -> Entries:
        starts, count = self._starts[band.rows], band.rows.shape[1]
        lengths = ((self._starts[band.rows + 1] - starts) * band.is_real).flatten()
        firsts = lengths.cumsum(dim=0) - lengths
        owners = torch.repeat_interleave(lengths, output_size=band.n_entries)
        entries = self.device.arange(0, band.n_entries) + (starts.flatten() - firsts)[owners]
        lines = self._columns[entries] + owners // count * self.width
        return Entries(self._values[entries], lines, owners % count, firsts.view(-1, count))

    def sources(self, band: Band) -> Tensor:
        return self._table(self.targets(band), "sources")

    def _table(self, entries: Entries, purpose: str) -> Tensor:
        n_jobs, count = entries.firsts.shape
        table = self.scratch.get(purpose, (n_jobs * self.width, count), self.dtype).zero_()
        table[entries.lines, entries.places] = entries.values
        return table.view(n_jobs, self.width, count)

    def dots(self, targets: Entries, table: Tensor) -> Tensor:
        values, lines, _, firsts = targets
        bags = lines, table.flatten(0, 1), firsts.flatten()
        return embedding_bag(*bags, mode="sum", per_sample_weights=values).view(*firsts.shape, -1)

    def termwise(self, term: Term, targets: Entries, table: Tensor) -> Tensor:
        """The sum against a row of zeros, corrected at each target's own entries."""
        values, lines, _, firsts = targets
        met, zero = table.flatten(0, 1)[lines], self.device.zeros(1, self.dtype)
        changes = term(values[:, None], met) - term(zero, met)
        sums = run_sums(changes, firsts.flatten(), self.device).view(*firsts.shape, -1)
        return sums + term(zero, table).sum(dim=1, keepdim=True)


class SpreadLayout(SparseLayout):
    """Sparse rows that are made dense a tile at a time. It is slow, but loses no digit."""

    def costs(self, is_termwise: bool) -> Costs:
        return Costs(self.width, self.width, self.width)

    def termwise(self, term: Term, targets: Entries, table: Tensor) -> Tensor:
        return term(self._table(targets, "targets")[:, :, :, None], table[:, :, None]).sum(dim=1)


Layout = Any  # one of the three, which differ in the type of a band's targets


def _narrowed(layout: Layout, device: Device, **parts: Any) -> Layout:
    narrow = copy(layout)
    vars(narrow).update(parts, device=device, dtype=torch.float32, scratch=Scratch(device))
    return narrow


def layout_of(X: TensorRows, order: np.ndarray, shift: bool) -> Layout:
    """`shift` allows a centre, which only dense rows get."""
    if isinstance(X, DenseRows):
        return DenseLayout(X, order, shift)
    entries = len(order) * X.shape[1]
    if entries > min(DENSE_ROOM, X.sparse().lengths[order].sum() / DENSE_ABOVE):
        return SparseLayout(X.sparse(), order)
    return DenseLayout(DenseRows(X.device, X.take(order).dense()), np.arange(len(order)), shift)
