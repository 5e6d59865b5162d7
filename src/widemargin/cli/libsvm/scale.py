"""`svm-scale`: map each feature's range to common bounds. The output is LIBSVM's, byte for byte."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.cli.console import check_outputs
from widemargin.cli.libsvm.conventions import labelled_rows
from widemargin.errors import listing, warn
from widemargin.io.libsvm_ranges import Ranges, read_ranges, write_ranges
from widemargin.io.libsvm_text import BLOCK_ENTRIES


def run(options: dict[str, Any]) -> None:
    bounds, target_bounds = (options["lower"], options["upper"]), options["target_bounds"]
    if not all(
        -math.inf < low < high < math.inf for low, high in (bounds, target_bounds or bounds)
    ):
        raise ValueError("inconsistent lower/upper specification")
    if options["save"] and options["restore"]:
        raise ValueError("cannot use -r and -s simultaneously")
    check_outputs([options["save"]], [options["data"]])
    saved = read_ranges(options["restore"]) if options["restore"] else None
    rows = labelled_rows(options["data"])
    y = rows.labels[:, 0]
    if rows.index_base == 0:
        warn("Index 0 is used, and no range is saved for it: start from 1.")

    target_span = y.min(), y.max()
    ranges = Ranges(bounds, *_observed_spans(rows.X), target_bounds, target_span)
    if saved:
        ranges = _restored(saved, ranges, options["restore"])
    if ranges.target_bounds and ranges.target_span:
        y = _scaled(y, np.array(ranges.target_span), ranges.target_bounds)
    written = 0
    for text, entries in _scaled_blocks(rows.X, y, ranges):
        sys.stdout.buffer.write(text.encode())
        written += entries
    sys.stdout.buffer.flush()
    if options["save"]:
        write_ranges(ranges, options["save"])
    if written > rows.X.nnz:
        warn(
            f"Scaling turned {rows.X.nnz:,} entries into {written:,}. "
            "-l 0 keeps sparse data sparse, if none of it is negative."
        )


def _observed_spans(X: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the features that vary, and the minimum and maximum of each."""
    indices, places, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    has_zeros = (counts < X.shape[0]) & (indices > 0)  # LIBSVM implies no zero at index 0
    low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(low, places, X.data)
    np.maximum.at(high, places, X.data)
    return indices[low < high].astype(np.int64), np.column_stack([low, high])[low < high]


def _restored(saved: Ranges, observed: Ranges, path: str) -> Ranges:
    if unseen := np.setdiff1d(observed.indices[observed.indices > 0], saved.indices).tolist():
        warn(f"{path} lacks the features {listing(unseen)}: they are left out.")
    own = (observed.indices == 0) & (0 not in saved.indices)
    varies = saved.spans[:, 0] < saved.spans[:, 1]
    indices = np.concatenate([observed.indices[own], saved.indices[varies]])
    spans = np.concatenate([observed.spans[own], saved.spans[varies]])
    target = saved if saved.target_bounds else observed
    return Ranges(saved.bounds, indices, spans, target.target_bounds, target.target_span)


def _scaled(values: np.ndarray, spans: np.ndarray, bounds: tuple[float, ...]) -> np.ndarray:
    (lower, upper), (low, high) = bounds, spans.T
    with np.errstate(all="ignore"):  # the order of operations is LIBSVM's, for the same last bit
        between = lower + (upper - lower) * (values - low) / (high - low)
    scaled = np.where(values == low, lower, np.where(values == high, upper, between))
    if not np.isfinite(scaled).all():
        raise ValueError("A value cannot be scaled: its range is empty, or too wide for float64.")
    return scaled


def _scaled_blocks(X: sp.csr_matrix, y: np.ndarray, ranges: Ranges) -> Iterator[tuple[str, int]]:
    """The text of each block of rows, and its number of entries."""
    n_features = max(1, len(ranges.indices))
    zeros = _scaled(np.zeros(len(ranges.indices)), ranges.spans, ranges.bounds)
    filled_in = np.flatnonzero((zeros != 0) & (ranges.indices > 0))
    step = max(1, BLOCK_ENTRIES // (len(filled_in) + X.nnz // len(y) + 1))
    for start in range(0, len(y), step):
        block = X[start : start + step].tocoo()
        row_keys = np.arange(block.shape[0]) * n_features  # an entry's key is this plus its place
        kept = np.isin(block.col, ranges.indices)
        given = row_keys[block.row[kept]] + np.searchsorted(ranges.indices, block.col[kept])
        implied = (row_keys[:, None] + filled_in).ravel()
        keys, firsts = np.unique(np.append(given, implied), return_index=True)
        values = np.append(block.data[kept], np.zeros(len(implied)))[firsts]
        values = _scaled(values, ranges.spans[keys % n_features], ranges.bounds)
        rows, places = np.divmod(keys[values != 0], n_features)
        counts = np.bincount(rows, minlength=len(row_keys)).tolist()
        labels = y[start : start + step].tolist()
        template = "".join(
            f"{label:.17g} {'%d:%g ' * count}\n"
            for label, count in zip(labels, counts, strict=True)
        )
        pairs = np.column_stack([ranges.indices[places], values[values != 0]])
        yield template % tuple(pairs.ravel().tolist()), len(pairs)
