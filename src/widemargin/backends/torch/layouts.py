"""How a tile's rows meet: dense against dense by matrix products, or sparse against dense.

Sources always become a dense table, [job, feature, source]. Measures are [job, target, source].
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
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


@dataclass(frozen=True)
class _Layout:
    """Rows on a device, whose tiles are computed in `dtype`."""

    device: Device
    dtype: torch.dtype
    width: int
    values: Tensor

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self.device)


@dataclass(frozen=True)
class DenseLayout(_Layout):
    """values[order], less a centre. In float64, each tile is converted from the user's own rows.

    Attributes
    ----------
    spans : the rows, as many at a time as may be copied.
    order : None if it is that of the values.
    centre : the median row, or None if the rows are not shifted.
    """

    spans: list[Tensor]
    order: Tensor | None
    centre: Tensor | None
    lengths = None

    @classmethod
    def of(cls, X: DenseRows, order: np.ndarray, shift: bool) -> Self:
        device, centre = X.device.exact, None
        everything, places = device.arange(0, len(order)), device.upload(order.astype(np.int64))
        spans = [everything[span] for span in X.spans(len(order))]
        if shift:
            sample = X.take(order[:: len(order) // SAMPLE_ROWS + 1]).dense()
            centre = sample.sort(dim=0).values[len(sample) // 2]
        return cls(device, torch.float64, X.shape[1], X.values, spans, places, centre)

    def _take(self, rows: Tensor, purpose: str) -> Tensor:
        rows, shape = rows if self.order is None else self.order[rows], (rows.numel(), self.width)
        values = self.scratch.get(purpose, shape, self.values.dtype)
        torch.index_select(self.values, 0, rows.flatten(), out=values)
        if values.dtype != self.dtype:
            values = self.scratch.get(purpose, shape, self.dtype).copy_(values)
        values = values.view(*rows.shape, -1)
        return values if self.centre is None else values.sub_(self.centre)

    def _parts(self) -> Iterator[Tensor]:
        return (self._take(rows, "targets") for rows in self.spans)

    def row_sums(self, term: Callable[[Tensor], Tensor]) -> Tensor:
        """`term` may work in place."""
        return torch.cat([term(part).sum(dim=1) for part in self._parts()])

    def in_float32(self, device: Device) -> Self:
        counts = [len(rows) for rows in self.spans]
        values = device.zeros((sum(counts), self.width), torch.float32)
        for room, part in zip(values.split(counts), self._parts(), strict=True):
            room.copy_(part.float())
        return replace(
            self, device=device, dtype=torch.float32, values=values, order=None, centre=None
        )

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


@dataclass(frozen=True)
class SparseLayout(_Layout):
    """Rows in CSR, on the columns that are in use. Their `lengths` are on the host."""

    columns: Tensor
    starts: Tensor
    lengths: np.ndarray
    centre = None

    @classmethod
    def of(cls, X: SparseRows, order: np.ndarray) -> Self:
        rows, device = X.take(order), X.device.exact
        used, columns = rows.columns.unique(return_inverse=True)
        parts = rows.values, columns, device.upload(rows.starts), rows.lengths
        return cls(device, torch.float64, max(1, len(used)), *parts)

    @cached_property
    def _depth(self) -> float:
        return 1 + 2 * self.lengths.mean()

    def row_sums(self, term: Callable[[Tensor], Tensor]) -> Tensor:
        return run_sums(term(self.values.clone())[:, None], self.starts[:-1], self.device)[:, 0]

    def in_float32(self, device: Device) -> Self:
        parts = (each.to(device.place) for each in (self.values.float(), self.columns, self.starts))
        values, columns, starts = parts
        return replace(
            self, device=device, dtype=torch.float32, values=values, columns=columns, starts=starts
        )

    def costs(self, is_termwise: bool) -> Costs:
        return Costs(2 * self._depth, self.width, self._depth if is_termwise else 1)

    def targets(self, band: Band) -> Entries:
        starts, count = self.starts[band.rows], band.rows.shape[1]
        lengths = ((self.starts[band.rows + 1] - starts) * band.is_real).flatten()
        firsts = lengths.cumsum(dim=0) - lengths
        owners = torch.repeat_interleave(lengths, output_size=band.n_entries)
        entries = self.device.arange(0, band.n_entries) + (starts.flatten() - firsts)[owners]
        lines = self.columns[entries] + owners // count * self.width
        return Entries(self.values[entries], lines, owners % count, firsts.view(-1, count))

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


def layout_of(X: TensorRows, order: np.ndarray, shift: bool) -> Layout:
    """`shift` allows a centre, which only dense rows get."""
    if isinstance(X, DenseRows):
        return DenseLayout.of(X, order, shift)
    entries = len(order) * X.shape[1]
    if entries > min(DENSE_ROOM, X.sparse().lengths[order].sum() / DENSE_ABOVE):
        return SparseLayout.of(X.sparse(), order)
    return DenseLayout.of(DenseRows(X.device, X.take(order).dense()), np.arange(len(order)), shift)
