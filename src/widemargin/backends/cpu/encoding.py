"""How rows are laid out for the tiles: shifted, and dense or sparse.

Every choice follows from the values and never from their container, so dense and sparse forms of
the same data take the same route.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, distinct, is_sparse, spread, squeeze
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.sweeps import WIDEST_PANEL
from widemargin.formula import Formula, Measure, RowSizes, inverse_roots
from widemargin.native.jit import compiled
from widemargin.native.rows import Rows, row_squares, wrap
from widemargin.native.spans import map_spans, take_rows
from widemargin.native.team import draw_tickets, reducing_task_loop
from widemargin.native.threads import Threads

SMALL_SAMPLE = 2048  # entries
SAMPLE_ROWS = 129
SPARSE_BELOW = 0.3  # the share of non-zeros under which skipping zeros is quicker
SMALL_ENTRIES = 20_000  # so few are always dense: one layout fewer to compile
WIDE = 2**18  # beyond so many features, those that no row uses are squeezed out
CHUNK_ROWS = 256

# Up to this gamma ‖x‖², ‖x‖² + ‖z‖² - 2 x·z loses at most three digits. ‖x - z‖² of rounded rows
# loses as many at the square of it.
EXPANSION_LIMIT = 1000.0
DIFFERENCE_LIMIT = EXPANSION_LIMIT**2

_NO_SCALES = np.empty((0, 0))


@dataclass(frozen=True)
class Encoding:
    formula: Formula
    columns: np.ndarray | None  # the features kept; all others fall into one last column
    centre: np.ndarray
    sparse: bool

    def encode(self, X: Matrix, order: np.ndarray, threads: Threads) -> EncodedRows:
        """The rows X[order], in float64."""
        check_not_negative(self.formula, X.min)
        if self.columns is not None:
            X, order = (
                squeeze(X[order].astype(np.float64, copy=False), self.columns),
                np.arange(len(order)),
            )
        rows = (self._sparse_rows if self.sparse else self._dense_rows)(X, order, threads)
        check_squares(rows.norms)
        if not (parts := self.formula.normalized_parts):
            return rows
        sizes = self.sizes(rows)
        return rows._replace(scales=np.array([inverse_roots(p.diagonal(sizes)) for p in parts]))

    def sizes(self, encoded: EncodedRows) -> RowSizes:
        has_sums = self.formula.uses(Measure.MINIMUM)
        return RowSizes(encoded.norms, encoded.rows.matrix().sum(axis=1) if has_sums else 0.0)

    def centre_row(self, width: int) -> Matrix:
        """The centre among the original features, as a matrix of one row."""
        if self.columns is None:
            return self.centre[None]
        return spread(self.centre[None], self.columns, width)

    def _dense_rows(self, X: Matrix, order: np.ndarray, threads: Threads) -> EncodedRows:
        if is_sparse(X) or not _suits_loops(X):
            X = values = X[order].toarray() if is_sparse(X) else take_rows(X, order, threads)
            order = np.arange(len(order))
        else:
            values = np.empty((len(order), X.shape[1]))
        norms = np.empty(len(order))
        tasks = -(-len(order) // CHUNK_ROWS)
        threads.run(_shift_rows, tasks, 4 * values.size, X, order, self.centre, values, norms)
        return EncodedRows(wrap(values), norms, _NO_SCALES, values.shape[1], 0)

    def _sparse_rows(self, X: Matrix, order: np.ndarray, threads: Threads) -> EncodedRows:
        """Zeros are not stored, as they would regroup the sums of the norms."""
        centre, width, given = self.centre, len(self.centre), wrap(X) if is_sparse(X) else None
        shifted, overflow = (centre != 0).nonzero()[0], -1 if self.columns is None else width - 1

        def nonzeros(span: slice) -> tuple[np.ndarray, ...]:
            if given:
                return _shifted_entries(given, order[span], centre, shifted, overflow)
            return _shifted_nonzeros(take_rows(np.asarray(X), order[span], None), centre)

        parts = map_spans(nonzeros, len(order), len(order) * X.size // X.shape[0], threads)
        values, columns, counts = (
            map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        )
        rows = Rows(values, columns, np.append(0, counts.cumsum()).view(np.uint64), width, 0.0)
        row_squares(rows, norms := np.empty(len(order)))
        depth = min(width, WIDEST_PANEL * int(counts.max()))
        return EncodedRows(rows, norms, _NO_SCALES, depth, width)


def check_not_negative(formula: Formula, least_entry: Callable[[], float]) -> None:
    for measure, name in ((Measure.CHI, "chi-squared"), (Measure.MINIMUM, "intersection")):
        if formula.uses(measure) and least_entry() < 0:
            raise ValueError(f"The {name} kernel needs features >= 0, but X has a negative one.")


def check_squares(norms: np.ndarray) -> None:
    if not norms.max(initial=0) < 1e300:
        raise ValueError("X is so large that its squares overflow float64. Scale the features.")


def _suits_loops(X: np.ndarray) -> bool:
    """A fit's rows may be of a narrow type, and a model's are read-only."""
    return X.dtype == np.float64 and X.flags.carray


def encode_rows(
    formula: Formula, X: Matrix, order: np.ndarray, threads: Threads, centred: bool | np.ndarray
) -> tuple[Encoding, EncodedRows]:
    """Choose a layout for X[order], and apply it.

    `centred` shifts the rows even if the kernel changes: by their median, or by the row that it is.
    """
    sample = X[order[:: len(order) // SAMPLE_ROWS + 1]].astype(np.float64, copy=False)
    columns = None
    if X.shape[1] > WIDE:
        columns = distinct(sp.csr_array(X[order]).indices)
        sample = squeeze(sample, columns)
    centre, filled = _median_row(sample, centred is not False or formula.ignores_shifts)
    centre = centred if isinstance(centred, np.ndarray) else centre
    entries = len(order) * len(centre)
    sparse = columns is not None or (filled < SPARSE_BELOW and entries > SMALL_ENTRIES)
    encoding = Encoding(formula, columns, centre, sparse)
    return encoding, encoding.encode(X, order, threads)


def reach(formula: Formula, squared_norm: float) -> float:
    """The largest gamma ‖x‖² of any factor that measures squared distances."""
    gammas = [factor.gamma for factor in formula.factors if factor.form.measure is Measure.SQUARED]
    return max(gammas, default=0.0) * squared_norm


def _median_row(sample: Matrix, shift: bool) -> tuple[np.ndarray, float]:
    """The median row, which is 0 wherever most rows are; and the share of entries off it."""
    n_rows, width = sample.shape
    if shift and sample.size <= SMALL_SAMPLE and not is_sparse(sample):
        return _dense_median_row(np.asarray(sample))
    centre = np.zeros(width)
    if is_sparse(sample):
        counts = np.bincount(sample.indices[sample.data != 0], minlength=width)
    else:
        counts = np.add.reduce(sample != 0, axis=0)
    common = (2 * counts >= n_rows).nonzero()[0]
    if shift and len(common) == width and not is_sparse(sample):
        return _dense_median_row(np.asarray(sample))
    if shift and len(common):
        block = as_array(sample[:, common])
        centre[common] = np.sort(block, axis=0)[n_rows // 2]
        counts[common] = (block != centre[common]).sum(axis=0)
    return centre, counts.sum() / (n_rows * width)


def _dense_median_row(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """The same, without first setting aside the columns that need no sorting."""
    centre = np.sort(sample, axis=0)[len(sample) // 2] + 0.0
    return centre, np.count_nonzero(sample != centre) / sample.size


@reducing_task_loop
def _shift_rows(
    tickets: np.ndarray,
    X: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    values: np.ndarray,
    norms: np.ndarray,
) -> None:
    for ticket in draw_tickets(tickets):
        for i in range(ticket * CHUNK_ROWS, min(len(order), (ticket + 1) * CHUNK_ROWS)):
            row, shifted = X[order[i]], values[i]
            for k in range(len(centre)):
                shifted[k] = row[k] - centre[k]
            norm = 0.0
            for k in range(len(centre)):
                norm += shifted[k] * shifted[k]
            norms[i] = norm


@compiled
def _shifted_nonzeros(
    X: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values and columns of the entries off the centre, and each row's count of them."""
    counts, total = np.empty(len(X), np.int64), 0
    for i in range(len(X)):
        row, count = X[i], 0
        for k in range(len(centre)):
            count += row[k] != centre[k]
        counts[i], total = count, total + count
    values, columns = np.empty(total + 1), np.empty(total + 1, np.uint32)
    entry = 0
    for i in range(len(X)):
        row = X[i]
        for k in range(len(centre)):
            values[entry], columns[entry] = row[k] - centre[k], k
            entry += row[k] != centre[k]
    return values[:-1], columns[:-1], counts


@compiled
def _shifted_entries(
    rows: Rows, order: np.ndarray, centre: np.ndarray, shifted: np.ndarray, overflow: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same of sparse rows. `shifted` lists the columns where the centre is not 0.

    Columns ascend within a row, except for the `overflow` column, which may come anywhere.
    """
    room = np.int64(1 + len(order) * len(shifted))
    for i in order:
        room += np.int64(rows.starts[i + 1] - rows.starts[i])
    values, columns = np.empty(room), np.empty(room, np.uint32)
    counts, entry = np.empty(len(order), np.int64), 0
    for place in range(len(order)):
        first, passed = entry, 0
        for k in range(rows.starts[order[place]], rows.starts[order[place] + 1]):
            column = np.int64(rows.columns[k])
            while passed < len(shifted) and shifted[passed] <= column and column != overflow:
                values[entry], columns[entry] = -centre[shifted[passed]], shifted[passed]
                entry, passed = entry + (shifted[passed] < column), passed + 1
            value = rows.values[k] - centre[column]
            values[entry], columns[entry] = value, column
            entry += value != 0
        for absent in shifted[passed:]:
            values[entry], columns[entry] = -centre[absent], absent
            entry += 1
        counts[place] = entry - first
    return values[:entry], columns[:entry], counts
