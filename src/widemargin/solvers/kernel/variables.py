"""The variables of a batch of problems, end to end, and the passes over the active ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, inlined
from widemargin.native.vector import maximum, minimum
from widemargin.problems.batch import Batch
from widemargin.problems.dual import DualProblem

UP, LOW = 0, 1
# A variable's *state* is the ways it can move, and its group: one byte, so a pass reads little.
RISES, FALLS, FREE, SECOND_GROUP, N_STATES = 1, 2, 3, 4, 8
# [group, side, state]: 0 where it can move that way. A branch on that could not be predicted.
PENALTY = np.array(
    [
        [
            [0 if s & way and s // SECOND_GROUP == group else np.inf for s in range(N_STATES)]
            for way in (RISES, FALLS)
        ]
        for group in range(2)
    ]
)


class Variables(NamedTuple):
    """Each array but the first has an entry for each variable of each problem."""

    starts: np.ndarray  # of each problem, and last the count of all variables
    row: np.ndarray
    group: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    residual: np.ndarray
    state: np.ndarray  # whoever moves a variable renews it

    @classmethod
    def of(cls, problems: Sequence[DualProblem]) -> "Variables":
        batch = Batch.of(problems)
        whole = batch.whole
        group, moving = whole.groups().view(np.uint8), (whole.start.copy(), whole.target.copy())
        state = np.empty(len(group), np.uint8)
        made = cls(batch.starts, whole.rows, group, whole.lower, whole.upper, *moving, state)
        renew_states(made)
        return made


@inlined
def renew_state(batch: Any, i: int) -> None:
    rises, falls = batch.beta[i] < batch.upper[i], batch.beta[i] > batch.lower[i]
    batch.state[i] = RISES * rises + FALLS * falls + SECOND_GROUP * batch.group[i]


@compiled
def renew_states(batch: Variables) -> None:
    for i in range(len(batch.state)):
        renew_state(batch, i)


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
            for a in range(np.uint64(bounds[problem]), np.uint64(bounds[problem + 1])):
                i = np.uint64(variables[a])
                state, residual = batch.state[i], batch.residual[i]
                up = maximum(residual - PENALTY[group, UP, state], up)
                low = minimum(residual + PENALTY[group, LOW, state], low)
                is_free = state == FREE + SECOND_GROUP * group
                total, free, seen = total + residual * is_free, free + is_free, seen | state
            extremes[problem, group, UP], extremes[problem, group, LOW] = up, low
            if not abs(total) < np.inf:  # max and min pass over NaN, but no verdict may
                extremes[problem, group, UP], extremes[problem, group, LOW] = np.inf, -np.inf
            middle = total / free if free else (up + low) / 2
            middles[problem, group] = middle if abs(middle) < np.inf else 0
            n_free[problem] += free
            if group == 0 and seen < SECOND_GROUP:
                extremes[problem, 1, UP], extremes[problem, 1, LOW] = -np.inf, np.inf
                break
        ends = extremes[problem]
        violations[problem] = max(ends[0, UP] - ends[0, LOW], ends[1, UP] - ends[1, LOW])
    return extremes, middles, n_free, violations


@compiled
def unshrunk_variables(
    batch: Variables, active: Subset, extremes: np.ndarray, running: np.ndarray, slacks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `Subset` of the running problems' variables that are part of some violating pair.

    It keeps those that miss it by the problem's slack times its violation. An infinite slack
    keeps all.
    """
    kept, bounds = np.empty(len(active.numbers) + 1, np.int64), np.zeros_like(active.bounds)
    count = 0
    least, most = np.empty(N_STATES), np.empty(N_STATES)  # the residuals that keep it active
    for problem in range(len(running)):
        for state in range(N_STATES):
            up, low = extremes[problem, state // SECOND_GROUP]
            shrinks = slacks[problem] < np.inf
            slack = slacks[problem] * (up - low) if 0 < up - low < np.inf else 0.0
            least[state] = low - slack if state & RISES and shrinks else -np.inf
            most[state] = up + slack if state & FALLS and shrinks else np.inf
            if not state & FREE:
                least[state] = np.inf
        first = np.uint64(active.bounds[problem])
        for a in range(first, np.uint64(active.bounds[problem + 1]) if running[problem] else first):
            i = np.uint64(active.numbers[a])
            residual, own = batch.residual[i], batch.state[i]
            kept[np.uint64(count)] = i
            count += (least[own] <= residual) & (residual <= most[own])
        bounds[problem + 1] = count
    return kept[:count], bounds
