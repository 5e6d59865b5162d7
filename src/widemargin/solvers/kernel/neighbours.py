"""Working sets of rows that lie close together.

Where many variables are free, the slow directions are among neighbours, whose kernel columns are
nearly parallel. The worst violators are scattered, and seldom meet their neighbours in one set.
"""

import numpy as np

from widemargin.backends.base import KernelOperator
from widemargin.native.jit import compiled
from widemargin.native.vector import maximum
from widemargin.solvers.kernel.variables import FALLS, FREE, RISES, SECOND_GROUP, Variables


def neighbours(
    batch: Variables,
    operator: KernelOperator,
    active: np.ndarray,
    middles: np.ndarray,
    taken: np.ndarray,
    count: int,
) -> np.ndarray:
    """Up to `count` variables, none of them `taken`, that lie nearest to the worst violator."""
    candidates, worst = _candidates(batch, active, middles, np.sort(taken))
    if len(candidates) <= count:
        return candidates
    distances = operator.distances(batch.row[worst], batch.row[candidates])
    return candidates[np.argpartition(distances, count)[:count]]


@compiled
def _candidates(
    batch: Variables, active: np.ndarray, middles: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, int]:
    """The variables that want to move and are not taken; and the one that wants to most."""
    candidates = np.empty(len(active) + 1, np.int64)
    count, passed, pivot, worst = 0, 0, active[0], 0.0
    for a in range(len(active)):
        i = np.uint64(active[a])
        state = batch.state[i]
        excess = batch.residual[i] - middles[state // SECOND_GROUP]
        urge = maximum(excess * (state & RISES), -excess * (state & FALLS > 0))
        if urge > worst:
            pivot, worst = active[a], urge
        if passed < len(taken) and taken[passed] == active[a]:
            passed += 1
            continue
        candidates[np.uint64(count)] = i
        count += (urge > 0) | (state & FREE == FREE)
    return candidates[:count], pivot
