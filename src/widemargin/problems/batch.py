"""Many problems, and their solutions, end to end in shared arrays.

With hundreds of classes, Python's work for each pair would cost more than solving it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from widemargin.certificate import Certificate, line_of
from widemargin.native.threads import Threads
from widemargin.problems.dual import DualProblem, Point, Solution, read_off


@dataclass(frozen=True, eq=False)
class Batch(Sequence[DualProblem]):
    """Problem p has the variables of `whole` from starts[p] to starts[p + 1]."""

    whole: DualProblem
    starts: np.ndarray
    is_hard: np.ndarray  # for each problem
    has_groups: np.ndarray

    @classmethod
    def cut(cls, whole: DualProblem, starts: np.ndarray) -> "Batch":
        """Of problems that are all of one kind."""
        is_hard, has_groups = np.empty(len(starts) - 1, bool), np.empty(len(starts) - 1, bool)
        is_hard[:], has_groups[:] = whole.is_hard, whole.group is not None
        return cls(whole, starts, is_hard, has_groups)

    @classmethod
    def of(cls, problems: Sequence[DualProblem]) -> "Batch":
        if isinstance(problems, Batch):
            return problems
        starts = np.array([0, *accumulate(len(problem.rows) for problem in problems)])
        if len(problems) == 1:
            return cls.cut(problems[0], starts)
        *arrays, groups, known, is_hard, are_paired = zip(*problems, strict=True)
        joined: Any = map(np.concatenate, arrays)
        whole = DualProblem(*joined)._replace(two_variables_per_row=all(are_paired))
        has_groups = np.array([group is not None for group in groups])
        if has_groups.any():
            whole = whole._replace(group=np.concatenate([each.groups() for each in problems]))
        if any(known):
            points = zip(*(each.known or each.origin() for each in problems), strict=True)
            whole = whole._replace(known=Point(*map(np.concatenate, points)))
        return cls(whole, starts, np.array(is_hard), has_groups)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])

    def __getitem__(self, index: Any) -> Any:
        whole, span = self.whole, self.span(index)
        rows, target, lower, upper, start = (array[span] for array in whole[:5])
        return DualProblem(
            *(rows, target, lower, upper, start),
            group=whole.groups()[span] if self.has_groups[index] else None,
            known=whole.known and Point(*(array[span] for array in whole.known)),
            is_hard=bool(self.is_hard[index]),
            two_variables_per_row=whole.two_variables_per_row,
        )


@dataclass(frozen=True, eq=False)
class Solutions(Sequence[Solution]):
    """Those of a batch. `point` has all its variables, and the rest an entry for each problem."""

    batch: Batch
    point: Point
    offsets: np.ndarray  # [problem, group]; a lone group's is given twice
    squared_norms: np.ndarray
    iterations: np.ndarray
    certificates: np.ndarray  # as a table of `certificate`

    @classmethod
    def at(
        cls,
        batch: Batch,
        point: Point,
        violations: np.ndarray,
        iterations: np.ndarray,
        statuses: np.ndarray,
        convex: bool,
        threads: Threads,
    ) -> "Solutions":
        """Read the offsets and the certificates off a verified point."""
        figures = read_off(batch.whole, point, batch.starts, batch.is_hard, threads)
        offsets = np.where(batch.has_groups, figures[:2], figures[0]).T
        table, converged = np.empty((len(batch), 6), object), statuses == "optimal"
        table[:, 0], table[:, 1], table[:, 2] = converged, statuses, np.maximum(violations, 0.0)
        table[:, 3:] = figures[3:].T
        if not convex:
            table[converged, 1], table[:, 4:] = "stationary", None
        return cls(batch, point, offsets, figures[2], iterations, table)

    def __len__(self) -> int:
        return len(self.certificates)

    def __getitem__(self, index: Any) -> Any:
        span = self.batch.span(index)
        return Solution(
            Point(*(array[span] for array in self.point)),
            tuple(self.offsets[index].tolist()[: 1 + self.batch.has_groups.item(index)]),
            self.squared_norms.item(index),
            self.iterations.item(index),
            Certificate(*self.certificates[index]),
        )

    def __setitem__(self, index: int, solution: Solution) -> None:
        for whole, part in zip(self.point, solution.point, strict=True):
            whole[self.batch.span(index)] = part
        self.offsets[index], self.squared_norms[index] = solution.offsets, solution.squared_norm
        self.iterations[index] = solution.iterations
        self.certificates[index] = line_of(solution.certificate)
