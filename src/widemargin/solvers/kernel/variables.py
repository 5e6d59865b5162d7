"""The variables of a batch of problems, end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, inlined
from widemargin.problems.batch import Batch
from widemargin.problems.dual import DualProblem

# A variable's *state* is the ways it can move, and its group: one byte, so a pass reads little.
RISES, FALLS, FREE, SECOND_GROUP, N_STATES = 1, 2, 3, 4, 8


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


def foreseen(
    batch: Variables, active: Subset, members: np.ndarray, middles: np.ndarray
) -> Variables:
    """One problem's active variables, if these members ended free and nothing else changed.

    It changes the batch's states, which must be a copy.
    """
    residual = np.empty_like(batch.residual)
    _foresee(batch, active.numbers, members, middles, residual)
    return batch._replace(residual=residual)


@compiled
def _foresee(
    batch: Variables,
    active: np.ndarray,
    members: np.ndarray,
    middles: np.ndarray,
    residual: np.ndarray,
) -> None:
    for i in active:
        residual[np.uint64(i)] = batch.residual[np.uint64(i)]
    for i in members:
        batch.state[i], residual[i] = FREE + SECOND_GROUP * batch.group[i], middles[batch.group[i]]
