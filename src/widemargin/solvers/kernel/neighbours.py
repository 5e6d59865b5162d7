"""Working sets of rows that lie close together.

Where many variables are free, the slow directions are among neighbours, whose kernel columns are
nearly parallel. The worst violators are scattered, and seldom meet their neighbours in one set.
"""

import numpy as np

from widemargin.backends.base import KernelOperator
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads
from widemargin.solvers.kernel.extremes import movable_variables
from widemargin.solvers.kernel.set_sizes import SetSizes
from widemargin.solvers.kernel.variables import FALLS, RISES, SECOND_GROUP, Subset, Variables
from widemargin.solvers.kernel.violators import Sets


def add_neighbours(
    batch: Variables,
    active: Subset,
    middles: np.ndarray,
    wanted: SetSizes,
    sets: Sets,
    operator: KernelOperator,
    threads: Threads,
) -> None:
    """Fill each crowded set with the variables that want to move and lie nearest to its worst."""
    pivots, taken, states = _hide_members(batch, sets, wanted.is_crowded, middles)
    numbers, bounds = movable_variables(batch, active, middles, wanted.is_crowded, threads)
    batch.state[taken] = states
    for problem in wanted.crowded:
        found, count = numbers[bounds[problem] : bounds[problem + 1]], sets.counts[problem]
        if len(found) > (room := wanted.sizes[problem] - count):
            distances = operator.distances(pivots.item(problem), batch.row[found])
            found = _nearest(found, distances, np.partition(distances, room)[room], room)
        sets.members[problem, count : count + len(found)] = found
        sets.counts[problem] += len(found)


@compiled
def _hide_members(
    batch: Variables, sets: Sets, chosen: np.ndarray, middles: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Clear the chosen sets' states. Returns the row of each set's worst violator, and all the
    members with their states."""
    pivots, taken = np.zeros(len(chosen), np.int64), np.empty(sets.members.size, np.int64)
    states, count = np.empty(len(taken), np.uint8), 0
    for problem in range(len(chosen)):
        worst = -np.inf
        for i in sets.members[problem, : sets.counts[problem] * chosen[problem]]:
            state = batch.state[i]
            excess = batch.residual[i] - middles[problem, state // SECOND_GROUP]
            urge = max(excess * (state & RISES), -excess * (state & FALLS > 0))
            if urge > worst:
                pivots[problem], worst = batch.row[i], urge
            taken[count], states[count], batch.state[i], count = i, state, 0, count + 1
    return pivots, taken[:count], states[:count]


@compiled
def _nearest(variables: np.ndarray, distances: np.ndarray, radius: float, room: int) -> np.ndarray:
    """At most `room` lie within the radius. The first of those that lie on it make up the rest."""
    within, ties = np.empty((2, room + 1), np.int64)
    n_within = n_ties = 0
    for a in range(np.uint64(len(variables))):
        within[np.uint64(n_within)] = variables[a]
        n_within += distances[a] < radius
        if distances[a] == radius and n_ties < room:
            ties[n_ties], n_ties = variables[a], n_ties + 1
    count = min(room, n_within + n_ties)
    for place in range(n_within, count):
        within[place] = ties[place - n_within]
    return within[:count]
