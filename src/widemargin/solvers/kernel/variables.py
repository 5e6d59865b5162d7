"""The variables of a batch of problems, end to end, and the passes over the active ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.native.jit import compiled
from widemargin.problems.batch import Batch
from widemargin.problems.dual import DualProblem

UP, LOW = 0, 1
_PENALTY = np.array([-np.inf, 0.0])  # a look-up, as a branch here could not be predicted


class Variables(NamedTuple):
    """Each array but the first has an entry for each variable of each problem."""

    starts: np.ndarray  # of each problem, and last the count of all variables
    row: np.ndarray
    group: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(cls, problems: Sequence[DualProblem]) -> "Variables":
        batch = Batch.of(problems)
        whole = batch.whole
        group, moving = whole.groups().view(np.uint8), (whole.start.copy(), whole.target.copy())
        return cls(batch.starts, whole.rows, group, whole.lower, whole.upper, *moving)


class Subset(NamedTuple):
    """Some variables, ascending. Those of problem p are numbers[bounds[p] : bounds[p + 1]]."""

    numbers: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, batch: Variables, numbers: np.ndarray) -> "Subset":
        return cls(numbers, numbers.searchsorted(batch.starts))

    @property
    def counts(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]  # np.diff's own overhead shows in small fits


class KktExtremes(NamedTuple):
    """How far from optimal each problem is, over some of its variables."""

    residuals: np.ndarray  # [problem, group, side]: the largest that can go UP, the least LOW
    middles: np.ndarray  # [problem, group]: a guess at the offset
    n_free: np.ndarray
    violations: np.ndarray


def kkt_extremes(batch: Variables, variables: Subset) -> KktExtremes:
    return KktExtremes(*_kkt_extremes(batch, *variables))


@compiled
def _kkt_extremes(batch: Variables, variables: np.ndarray, bounds: np.ndarray) -> tuple:
    n_problems = len(bounds) - 1
    extremes, middles = np.empty((n_problems, 2, 2)), np.zeros((n_problems, 2))
    n_free, violations = np.zeros(n_problems, np.int64), np.empty(n_problems)
    for problem in range(n_problems):
        for group in range(2):
            up, low, total, free, seen = -np.inf, np.inf, 0.0, 0, 0
            for a in range(bounds[problem], bounds[problem + 1]):
                i = np.uint64(variables[a])
                belongs, residual = batch.group[i] == group, batch.residual[i]
                rises = belongs & (batch.beta[i] < batch.upper[i])
                falls = belongs & (batch.beta[i] > batch.lower[i])
                up = max(up, residual + _PENALTY[np.uint8(rises)])
                low = min(low, residual - _PENALTY[np.uint8(falls)])
                total, free = total + residual * (rises & falls), free + (rises & falls)
                seen += belongs
            extremes[problem, group, UP], extremes[problem, group, LOW] = up, low
            if not abs(total) < np.inf:  # max and min pass over NaN, but no verdict may
                extremes[problem, group, UP], extremes[problem, group, LOW] = np.inf, -np.inf
            middle = total / free if free else (up + low) / 2
            middles[problem, group] = middle if abs(middle) < np.inf else 0
            n_free[problem] += free
            if group == 0 and seen == bounds[problem + 1] - bounds[problem]:
                extremes[problem, 1, UP], extremes[problem, 1, LOW] = -np.inf, np.inf
                break
        ends = extremes[problem]
        violations[problem] = max(ends[0, UP] - ends[0, LOW], ends[1, UP] - ends[1, LOW])
    return extremes, middles, n_free, violations


@compiled
def unshrunk_variables(
    batch: Variables, active: Subset, extremes: np.ndarray, running: np.ndarray, shrinking: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The `Subset` of the running problems' variables that are part of some violating pair."""
    kept, bounds = np.empty(len(active.numbers) + 1, np.int64), np.zeros_like(active.bounds)
    count, reach = 0, 0.0 if shrinking else np.inf
    for problem in range(len(running)):
        first = active.bounds[problem]
        for a in range(first, active.bounds[problem + 1] if running[problem] else first):
            i = np.uint64(active.numbers[a])
            residual, beta, group = batch.residual[i], batch.beta[i], batch.group[i]
            rises = (beta < batch.upper[i]) & (residual + reach >= extremes[problem, group, LOW])
            falls = (beta > batch.lower[i]) & (residual - reach <= extremes[problem, group, UP])
            kept[count] = i
            count += rises | falls
        bounds[problem + 1] = count
    return kept[:count], bounds
