"""Passes over many rows, a span at a time: on all threads, and with no copy of the whole."""

from collections.abc import Callable

import numpy as np

from widemargin.arrays import Matrix, is_sparse
from widemargin.native.rows import Rows, wrap
from widemargin.native.threads import Result, Threads

SPAN_ENTRIES = 2**18
ENTRY_CYCLES = 3


def map_spans(
    task: Callable[[slice], Result], count: int, entries: int, threads: Threads | None
) -> list[Result]:
    """`task(span)` for spans of `count` rows that hold so many entries. Threads move no bound."""
    n_spans = min(count, entries // SPAN_ENTRIES + 1)
    if n_spans <= 1:
        return [task(slice(0, count))]

    def numbered(number: int) -> Result:
        return task(slice(count * number // n_spans, count * (number + 1) // n_spans))

    if threads is None:
        return list(map(numbered, range(n_spans)))
    return threads.map(numbered, n_spans, ENTRY_CYCLES * entries)


def map_rows(task: Callable[[Rows], np.ndarray], X: Matrix, threads: Threads | None) -> np.ndarray:
    """What `task` says of each row of X, which it gets in float64."""
    if X.size < SPAN_ENTRIES and X.dtype == np.float64:
        return task(wrap(X))
    sparse = wrap(X) if is_sparse(X) else None

    def on_span(span: slice) -> np.ndarray:
        if sparse:
            return task(sparse.between(span.start, span.stop))
        return task(wrap(X[span].astype(np.float64, copy=False)))

    parts = map_spans(on_span, X.shape[0], X.size, threads)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def take_rows(X: np.ndarray, rows: np.ndarray, threads: Threads | None) -> np.ndarray:
    """X[rows] in float64."""
    if len(rows) * X.shape[1] < SPAN_ENTRIES:
        return X[rows].astype(np.float64, order="C", copy=False)
    taken = np.empty((len(rows), X.shape[1]))

    def take(span: slice) -> None:
        if X.dtype == taken.dtype and X.flags.c_contiguous:  # "clip" saves a buffer
            X.take(rows[span], axis=0, out=taken[span], mode="clip")
        else:
            taken[span] = X[rows[span]]

    map_spans(take, len(rows), taken.size, threads)
    return taken
