"""The user's rows on a device, dense or sparse, in the type that they came in.

They lie where float64 is computed. The host gets a few numbers for each row, and only the rows that
it names: a sample for advice, and at last the support vectors.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from widemargin.arrays import DeviceRows, Matrix, is_sparse
from widemargin.backends.torch.device import Device
from widemargin.problems.training_set import COLUMN_STEP, MIXER

ENTRIES_AT_ONCE = 2**22


class TensorRows(DeviceRows):
    """`DeviceRows` says what the host may ask. `device` is the one that was asked for."""

    device: Device
    values: Tensor

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self: ...

    @abstractmethod
    def dense(self) -> Tensor:
        """In float64."""

    @abstractmethod
    def sparse(self) -> "SparseRows": ...

    @abstractmethod
    def tensor(self) -> Tensor:
        """As a user would have it."""

    @abstractmethod
    def _on_host(self) -> Matrix: ...

    @abstractmethod
    def _entries(self) -> tuple[Tensor, Tensor]:
        """The values in float64, and their columns."""

    @abstractmethod
    def _row_sums(self, terms: Tensor) -> Tensor:
        """From a term for each entry."""

    @abstractmethod
    def _column_sums(self, terms: Tensor) -> Tensor: ...

    @abstractmethod
    def _for_entries(self, of_rows: Tensor) -> Tensor:
        """From a number for each row, one for each of its entries."""

    @abstractmethod
    def _unequal(self, other: Self) -> np.ndarray:
        """For each row, whether it differs from the other's."""

    def spans(self, count: int) -> Iterator[slice]:
        """Of so many rows, as many at a time as may be copied."""
        step = ENTRIES_AT_ONCE * self.shape[0] // max(1, self.size) + 1
        return (slice(start, start + step) for start in range(0, count, step))

    def _parts(self, rows: np.ndarray | None = None) -> Iterator[Self]:
        rows = np.arange(self.shape[0]) if rows is None else rows
        return (self.take(rows[span]) for span in self.spans(len(rows)))

    def __getitem__(self, rows: np.ndarray) -> Matrix:
        with self.device.working():
            return self.take(rows)._on_host()

    def as_given(self, rows: np.ndarray | None = None) -> Any:
        if self.host is not None:
            return self.host if rows is None else self.host[rows]
        with self.device.working():
            return (self if rows is None else self.take(rows)).tensor()

    def is_finite(self) -> bool:
        if not self.size:
            return True
        extremes = torch.stack(torch.aminmax(self.values)).double()  # NaN wins both
        return bool(extremes.isfinite().all())

    def hashes(self) -> np.ndarray:
        with self.device.working():
            sums = [part._row_sums(_hash_entries(*part._entries())) for part in self._parts()]
            return self.device.download(torch.cat(sums)).view(np.uint64)

    def differ(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        with self.device.working():
            pairs = zip(self._parts(these), self._parts(those), strict=True)
            return np.concatenate([one._unequal(other) for one, other in pairs])

    def moments(self) -> np.ndarray:
        with self.device.working():
            return self.device.download(torch.cat([part._moments() for part in self._parts()]))

    def _moments(self) -> Tensor:
        values, width = self._entries()[0], self.shape[1]
        mean = self._row_sums(values) / width
        offsets, absent = values - self._for_entries(mean), width - self._row_sums(values * 0 + 1)
        drift = (self._row_sums(offsets) - absent * mean) / width
        squares = (self._row_sums(offsets.square()) + absent * mean.square()) / width
        return torch.stack([mean, drift, squares - drift.square()], dim=1)

    def column_moments(
        self, rows: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        def weighted() -> Iterator[tuple[TensorRows, Tensor, Tensor, Tensor]]:
            for span in self.spans(len(rows)):
                part, shares = self.take(rows[span]), weights[span] / weights.sum()
                yield part, part._for_entries(self.device.exact.upload(shares)), *part._entries()

        with self.device.working():
            means, stored, squares = self.device.exact.zeros((3, self.shape[1]), torch.float64)
            for part, shares, values, _ in weighted():
                means += part._column_sums(shares * values)
                stored += part._column_sums(shares.expand_as(values))
            for part, shares, values, columns in weighted():
                squares += part._column_sums(shares * (values - means[columns]).square())
            absent = (1 - stored).where(stored < 1 - 1e-9, 0.0)
            variances = squares + absent * means.square()
            return self.device.download(means), self.device.download(variances)


class DenseRows(TensorRows):
    def __init__(self, device: Device, values: Tensor) -> None:
        self.device, self.values, self.shape = device, values, (len(values), values.shape[1])
        self.size = values.numel()

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.device, self.values[self.device.exact.upload(rows.astype(np.int64))])

    def dense(self) -> Tensor:
        return self.values.double()

    def sparse(self) -> "SparseRows":
        return SparseRows.of_tensor(self.device, self.values)

    def tensor(self) -> Tensor:
        return self.values

    def _on_host(self) -> Matrix:
        return self.device.download(self.dense().contiguous())

    def _entries(self) -> tuple[Tensor, Tensor]:
        return self.dense(), self.device.exact.arange(0, self.shape[1])

    def _row_sums(self, terms: Tensor) -> Tensor:
        return terms.sum(dim=1)

    def _column_sums(self, terms: Tensor) -> Tensor:
        return terms.sum(dim=0)

    def _for_entries(self, of_rows: Tensor) -> Tensor:
        return of_rows[:, None]

    def _unequal(self, other: Self) -> np.ndarray:
        return self.device.download((self.values != other.values).any(dim=1))


class SparseRows(TensorRows):
    """CSR in float64. `starts` is on the host, which so knows every size without waiting."""

    def __init__(
        self, device: Device, starts: np.ndarray, columns: Tensor, values: Tensor, width: int
    ) -> None:
        self.device, self.shape = device, (len(starts) - 1, width)
        self.starts, self.columns, self.values = starts.astype(np.int64), columns, values
        self.lengths, self.size = np.diff(self.starts), len(values)

    @classmethod
    def of_tensor(cls, device: Device, X: Tensor) -> Self:
        entries = X if X.layout == torch.sparse_coo else X.to_sparse_coo()
        (rows, columns), values = (entries := entries.coalesce()).indices(), entries.values()
        starts = device.download(torch.searchsorted(rows, device.exact.arange(0, len(X) + 1)))
        return cls(device, starts, columns, values.double(), X.shape[1])

    @cached_property
    def _starts(self) -> Tensor:
        return self.device.exact.upload(self.starts)

    @cached_property
    def _owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self._starts.diff(), output_size=self.size)

    def take(self, rows: np.ndarray) -> Self:
        starts, home = np.append(0, self.lengths[rows].cumsum()), self.device.exact
        shifts, lengths = home.upload(np.stack([self.starts[rows] - starts[:-1], np.diff(starts)]))
        count = int(starts[-1])
        entries = home.arange(0, count) + shifts.repeat_interleave(lengths, output_size=count)
        columns, values = self.columns[entries], self.values[entries]
        return type(self)(self.device, starts, columns, values, self.shape[1])

    def dense(self) -> Tensor:
        X = self.device.exact.zeros(self.shape, torch.float64)
        X[self._owners, self.columns] = self.values
        return X

    def sparse(self) -> Self:
        return self

    def tensor(self) -> Tensor:
        places = torch.stack([self._owners, self.columns])
        layout = {"device": self.device.exact.place, "check_invariants": False}
        return torch.sparse_coo_tensor(places, self.values, self.shape, **layout)

    def _on_host(self) -> Matrix:
        values, columns = map(self.device.download, (self.values, self.columns))
        container = sp.csr_array if isinstance(self.host, sp.csr_array) else sp.csr_matrix
        return container((values, columns, self.starts), shape=self.shape)

    def _entries(self) -> tuple[Tensor, Tensor]:
        return self.values, self.columns

    def _row_sums(self, terms: Tensor) -> Tensor:
        if terms.is_floating_point():
            return run_sums(terms[:, None], self._starts[:-1], self.device.exact)[:, 0]
        sums = self.device.exact.zeros(self.shape[0], terms.dtype)
        return sums.index_add_(0, self._owners, terms)

    def _column_sums(self, terms: Tensor) -> Tensor:
        sums = self.device.exact.zeros(self.shape[1], terms.dtype)
        return sums.index_add_(0, self.columns, terms)

    def _for_entries(self, of_rows: Tensor) -> Tensor:
        return of_rows[self._owners]

    def _unequal(self, other: Self) -> np.ndarray:
        differs = self.lengths != other.lengths
        one, two = (rows.take(np.flatnonzero(~differs)) for rows in (self, other))
        mismatches = (one.columns != two.columns) | (one.values != two.values)
        differs[~differs] = self.device.download(one._row_sums(mismatches.long())) > 0
        return differs


def tensor_rows(device: Device, X: Matrix | Tensor) -> TensorRows:
    """A tensor that is on the device already is neither copied nor changed."""
    home = device.exact
    rows: TensorRows
    with device.working():
        if isinstance(X, Tensor):
            X = X.detach().to(home.place)
            if X.layout != torch.strided:
                return SparseRows.of_tensor(device, X)
            return DenseRows(device, X.double() if X.dtype in _UNSIGNED else X)
        if is_sparse(X):
            columns, values = home.upload(X.indices).long(), home.upload(X.data).double()
            rows = SparseRows(device, X.indptr, columns, values, X.shape[1])
        else:
            rows = tensor_rows(device, home.upload(np.asarray(X)))
    rows.host = X
    return rows


def stacked(first: TensorRows, second: TensorRows) -> TensorRows:
    if isinstance(first, DenseRows) and isinstance(second, DenseRows):
        return DenseRows(first.device, torch.cat([first.dense(), second.dense()]))
    above, below = first.sparse(), second.sparse()
    starts = np.append(above.starts, above.starts[-1] + below.starts[1:])
    columns = torch.cat([above.columns, below.columns])
    values = torch.cat([above.values, below.values])
    return SparseRows(first.device, starts, columns, values, first.shape[1])


def run_sums(terms: Tensor, firsts: Tensor, device: Device) -> Tensor:
    """The sums of runs of lines. Unlike `index_add`, it adds in one order on every device."""
    return embedding_bag(device.arange(0, len(terms)), terms, firsts, mode="sum")


_UNSIGNED = torch.uint16, torch.uint32, torch.uint64  # few operations take them


def _hash_entries(values: Tensor, columns: Tensor) -> Tensor:
    """Those of `training_set`, bit for bit, in signed arithmetic."""

    def folded(bits: Tensor, shift: int) -> Tensor:
        return (bits >> shift).bitwise_and_(2 ** (64 - shift) - 1).bitwise_xor_(bits)

    step, mixer = np.array([COLUMN_STEP, MIXER]).view(np.int64).tolist()
    mixed = folded(values.contiguous().view(torch.int64), 32).add_(columns * step).mul_(mixer)
    return folded(mixed, 29).masked_fill_(values == 0, 0)
