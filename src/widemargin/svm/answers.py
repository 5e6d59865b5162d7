"""What a kernel fit keeps of its problems' solutions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.certificate import UNVERIFIED, line_of
from widemargin.native.jit import compiled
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
    return _kept(batch.whole.rows, beta, batch.starts, 1 + batch.whole.two_variables_per_row)


@compiled
def _kept(rows: np.ndarray, beta: np.ndarray, starts: np.ndarray, per_row: int) -> tuple:
    kept, values = np.empty(len(rows) + 1, np.int64), np.empty(len(rows) + 1)
    n_support, n_rows = np.empty((2, len(starts) - 1), np.int64)
    count = 0
    for problem in range(len(n_rows)):
        before = count
        for i in range(starts[problem], starts[problem + 1], per_row):
            kept[count], values[count] = rows[i], beta[i] + beta[i + 1] if per_row == 2 else beta[i]
            count += values[count] != 0
        n_support[problem] = count - before
        n_rows[problem] = (starts[problem + 1] - starts[problem]) // per_row
    return kept[:count].copy(), values[:count].copy(), n_support, n_rows
