"""The record of an iterative fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from widemargin.arrays import check_stored
from widemargin.printing import GAP, Column, Table, Tabular, counted

NO_ROW = -1
MOST_WEIGHTS = 5  # a table of more shows the first three and the last


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Tabular):
    """The course of one binary problem's training, from the start to the last update.

    `Perceptron` and `WidrowHoff` keep one as `trace_` when they are fitted with `trace=True`. It
    prints as a table, in a notebook too.

    It has an entry for the start and for each update of the weights. A long run keeps every second
    update, or every fourth, and so on, and always the last. So a trace has at most 4,097 entries,
    and fewer on large data.

    Attributes
    ----------
    steps : ndarray of shape (entries,)
        The number of updates that had been made at each entry.
    weights : ndarray of shape (entries, features + 1)
        The augmented vector (w, b) after those updates, with the intercept last.
    criterion : ndarray of shape (entries,)
        The criterion at those weights, summed over the problem's training rows.
    errors : ndarray of shape (entries,)
        The number of those rows with y·f <= 0, where y = ±1 and f = w·x + b.
    rows : ndarray of shape (entries,), or None
        The row that caused the entry's latest update, as its position in the X given to `fit`. It
        is -1 for the start, and for a batch update, which sums over the rows. A trace that was
        saved by release 0.1.0 has None.

    Examples
    --------
    >>> from widemargin.discriminant import Perceptron
    >>> trace = Perceptron(trace=True).fit([[2], [-1], [1]], [1, 0, 1]).trace_
    >>> trace
    Trace of 1 update
    update    row  errors  criterion   w[0]      b
         0  start       3      0.000  0.000  0.000
         1      0       0      0.000  2.000  1.000
    """

    steps: np.ndarray
    weights: np.ndarray
    criterion: np.ndarray
    errors: np.ndarray
    rows: np.ndarray | None = None

    def _table(self) -> Table:
        n_updates = int(self.steps[-1]) if len(self.steps) else 0
        title = f"Trace of {counted(n_updates, 'update')}"
        if len(self.steps) - 1 < n_updates:
            title += f", thinned to {len(self.steps):,} entries"
        columns = [Column("update", self.steps)]
        if self.rows is not None:
            causes = [
                row if row != NO_ROW else "batch" if step else "start"
                for step, row in zip(self.steps, self.rows, strict=True)
            ]
            columns.append(Column("row", causes))
        return Table(title, columns + _state_columns(self.errors, self.criterion, self.weights))


class Traces(Tabular, tuple[Trace, ...]):
    """A tuple with the trace of each binary problem. It prints as a table of their last entries."""

    names: Sequence[str]

    def __new__(cls, traces: Iterable[Trace], names: Sequence[str] = ()) -> Self:
        self = super().__new__(cls, traces)
        self.names = names
        return self

    def _table(self) -> Table:
        steps, errors, criterion, weights = (
            np.array([getattr(trace, field)[-1] for trace in self])
            for field in ("steps", "errors", "criterion", "weights")
        )
        return Table(
            f"The last entry of each of {len(self):,} traces",
            [
                Column("trace", range(len(self))),
                Column("problem", self.names),
                Column("updates", steps),
                *_state_columns(errors, criterion, weights),
            ],
        )


def _state_columns(errors: np.ndarray, criterion: np.ndarray, weights: np.ndarray) -> list[Column]:
    *coef, intercept = range(np.shape(weights)[-1])
    is_wide = len(coef) > MOST_WEIGHTS
    by_feature = np.transpose(weights)
    shown = [Column(f"w[{j}]", by_feature[j]) for j in (coef[:3] + coef[-1:] if is_wide else coef)]
    if is_wide:
        shown.insert(3, Column(GAP, [GAP] * len(weights)))
    return [
        Column("errors", errors),
        Column("criterion", criterion),
        *shown,
        Column("b", by_feature[intercept]),
    ]


def check_stored_trace(trace: object, n_features: int) -> None:
    if not isinstance(trace, Trace):
        raise ValueError("trace_ holds something other than a trace")
    check_stored("trace_.steps", trace.steps, (None,), "i")
    check_stored("trace_.weights", trace.weights, (len(trace.steps), n_features + 1))
    check_stored("trace_.criterion", trace.criterion, trace.steps.shape)
    check_stored("trace_.errors", trace.errors, trace.steps.shape, "i")
    if not len(trace.steps):
        raise ValueError("trace_ has no entry for the start")
    if trace.rows is not None:
        check_stored("trace_.rows", trace.rows, trace.steps.shape, "i")
        if trace.rows[0] != NO_ROW or trace.rows.min() < NO_ROW:
            raise ValueError("trace_.rows must start with -1, and hold nothing lower")
