"""What a kernel fit keeps of its problems' solutions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.certificate import UNVERIFIED, line_of
from widemargin.problems.batch import Batch, Solutions


class Answers(NamedTuple):
    """The non-zero coefficients, of distinct rows, end to end; then an entry for each problem."""

    rows: np.ndarray
    beta: np.ndarray
    n_support: np.ndarray
    n_rows: np.ndarray
    functions: np.ndarray  # [problem, field of `Function`]
    squared_norms: np.ndarray
    iterations: np.ndarray
    certificates: np.ndarray  # as a table of `certificate`

    @classmethod
    def of(cls, solutions: Solutions, functions: np.ndarray) -> "Answers":
        verdicts = solutions.squared_norms, solutions.iterations, solutions.certificates
        return cls._make([*_non_zeros(solutions.batch, solutions.point.beta), functions, *verdicts])

    @classmethod
    def unreached(cls, count: int) -> "Answers":
        """They score 0."""
        zeros, functions = np.zeros(count, int), np.tile([1.0, 0.0], (count, 1))
        table = np.tile(np.array(line_of(UNVERIFIED), object), (count, 1))
        return cls(zeros[:0], np.zeros(0), zeros, zeros, functions, np.zeros(count), zeros, table)

    @classmethod
    def interrupted(cls, batch: Batch, beta: np.ndarray) -> "Answers":
        return cls._make(_non_zeros(batch, beta) + cls.unreached(len(batch))[4:])

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        joins = map(np.concatenate, zip(*parts, strict=True))
        return parts[0] if len(parts) == 1 else cls._make(joins)


def _non_zeros(batch: Batch, beta: np.ndarray) -> tuple[np.ndarray, ...]:
    rows, starts = batch.whole.rows, batch.starts
    if batch.whole.two_variables_per_row:
        rows, beta, starts = rows[::2], beta[::2] + beta[1::2], starts // 2
    support = (beta != 0).nonzero()[0]
    bounds = support.searchsorted(starts)
    return rows[support], beta[support], bounds[1:] - bounds[:-1], starts[1:] - starts[:-1]
