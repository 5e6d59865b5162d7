"""Cutting jobs into tiles, so that many small ones share a launch and a large one fits in memory.

Jobs of about one size are padded to the same, and go side by side along a first axis. All indices
go up in one copy, and every size is known on the host, so nothing here waits for the device.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from widemargin.backends.torch.device import Device

MOST_PADDED = 1.6  # the size of jobs that go side by side, over their own
MOST_SOURCES = 4096  # float32 adds up no more terms than this at once


class Costs(NamedTuple):
    """The numbers that a tile holds for each target, each source and each kernel value."""

    target: float
    source: float
    value: float


class Band(NamedTuple):
    """One side of a tile, as [job, place]. A short job repeats its last row."""

    places: Tensor  # among all targets, or all sources
    rows: Tensor
    is_real: Tensor
    offsets: Tensor  # [place]: from the job's first
    n_entries: int  # in the real ones, if rows are sparse


class Side(NamedTuple):
    """The targets or the sources of all jobs."""

    device: Device
    bounds: np.ndarray  # [job, first or stop]
    entries_before: np.ndarray | None  # each place, if rows are sparse
    device_bounds: Tensor
    rows: Tensor

    def bands(self, jobs: slice, step: int) -> Iterator[tuple[slice, Band]]:
        (firsts, stops), own = self.bounds[jobs].T, self.device_bounds[jobs]
        longest = int((stops - firsts).max())
        for start in range(0, longest, step):
            stop, n_entries = min(start + step, longest), 0
            if (before := self.entries_before) is not None:
                ends = before[np.minimum(np.add.outer([start, stop], firsts), stops)]
                n_entries = int((ends[1] - ends[0]).sum())
            offsets = self.device.arange(start, stop)
            wanted = own[:, :1] + offsets
            places = torch.minimum(wanted, own[:, 1:] - 1)
            band = Band(places, self.rows[places], wanted == places, offsets, n_entries)
            yield slice(start, stop), band


class Bundle(NamedTuple):
    """Jobs that go side by side, and how many of their targets and sources make a tile."""

    jobs: slice
    n_targets: int
    n_sources: int


class Tiling:
    """Of jobs as `Products` has them. `lengths` are those of sparse rows.

    Attributes
    ----------
    extra : on the device, any further whole numbers that were given.
    """

    def __init__(
        self,
        device: Device,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        lengths: np.ndarray | None,
        extra: np.ndarray | None = None,
    ) -> None:
        sizes = jobs[:, 1::2] - jobs[:, ::2]
        areas = sizes[:, 0] * sizes[:, 1]
        order = (-areas).argsort(kind="stable")[: np.count_nonzero(areas)]
        jobs, self._sizes = jobs[order], sizes[order].tolist()
        parts = [jobs.ravel(), targets, sources, sources[:0] if extra is None else extra]
        whole = device.upload(np.concatenate(parts, dtype=np.int64))
        table, *lists, self.extra = whole.split(list(map(len, parts)))
        self.targets, self.sources = (
            Side(
                device,
                jobs[:, columns],
                None if lengths is None else np.append(0, lengths[rows].cumsum()),
                table.view(-1, 4)[:, columns],
                own,
            )
            for columns, rows, own in zip(
                (slice(0, 2), slice(2, 4)), (targets, sources), lists, strict=True
            )
        )

    def _alike(self) -> Iterator[tuple[int, int, int, int]]:
        """Runs of jobs, from the largest down: their first, their stop, and their padded shape."""
        first = height = length = area = 0
        for job, (own_height, own_length) in enumerate(self._sizes):
            padded = (job + 1 - first) * max(height, own_height) * max(length, own_length)
            if padded > MOST_PADDED * (area + own_height * own_length):
                yield first, job, height, length
                first, height, length, area = job, 0, 0, 0
            height, length = max(height, own_height), max(length, own_length)
            area += own_height * own_length
        if area:
            yield first, len(self._sizes), height, length

    def bundles(self, room: float, costs: Costs) -> Iterator[Bundle]:
        """Each tile holds about `room` numbers at most, or else one target and one source."""
        for first, stop, height, length in self._alike():
            n_sources = max(1, min(length, MOST_SOURCES, int(room / 4 / costs.source)))
            per_target = n_sources * costs.value + costs.target
            n_targets = max(1, min(height, int(room / per_target)))
            count = max(1, int(room / (n_targets * per_target + n_sources * costs.source)))
            for start in range(first, stop, count):
                yield Bundle(slice(start, min(start + count, stop)), n_targets, n_sources)
