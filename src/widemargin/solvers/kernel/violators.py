"""Working sets of the worst violators, found by a histogram of the residuals.

Within the last bin that is needed, the first variables are taken. A bin is far narrower than what
a round leaves of the violation, and the rows' order is a random one.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import helper, inlined, lean
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.vector import maximum, minimum
from widemargin.solvers.kernel.extremes import LOW, UP
from widemargin.solvers.kernel.set_sizes import SetSizes
from widemargin.solvers.kernel.variables import (
    FALLS,
    FREE,
    N_STATES,
    RISES,
    SECOND_GROUP,
    Variables,
    renew_state,
)

BINS = 512


class Sets(NamedTuple):
    members: np.ndarray  # [problem, place], the newest first
    counts: np.ndarray


@task_loop
def choose_violators(
    tickets: np.ndarray,
    batch: Variables,
    active: np.ndarray,
    bounds: np.ndarray,
    extremes: np.ndarray,
    wanted: SetSizes,
    turn: int,
    sets: Sets,
) -> None:
    """Keep the newest free members, against zigzag, and add each side's worst violators.

    A set that waits for neighbours keeps none. `turn` says where a stride starts.
    """
    kept = np.empty(sets.members.shape[1], np.int64)
    for problem in draw_tickets(tickets):
        members, size = sets.members[problem], wanted.quotas[problem]
        own = active[bounds[problem] : bounds[problem + 1]]
        candidates = _thinned(own, wanted.strides[problem], turn)
        if len(candidates) <= size:
            for a in range(len(candidates)):
                members[a] = candidates[a]
            sets.counts[problem] = len(candidates)
            continue
        n_kept, n_last = 0, sets.counts[problem] * (size == wanted.sizes[problem])
        for i in members[:n_last]:
            if 2 * n_kept < size and batch.state[i] & FREE == FREE:
                kept[n_kept], batch.state[i] = i, 0  # which hides it from the search
                n_kept += 1
        bins, ends = np.empty(len(candidates), np.uint16), extremes[problem]
        present, taken = np.zeros(N_STATES * BINS, np.int32), np.zeros(N_STATES * BINS, np.int32)
        _count(batch, candidates, ends, bins, present)
        _allot(present, ends, size - n_kept, taken)
        count = 0
        for a in range(len(bins)):
            if taken[bins[a]]:
                taken[bins[a]] -= 1
                members[count], count = candidates[a], count + 1
        for place in range(n_kept):
            members[count + place] = kept[place]
            renew_state(batch, kept[place])
        sets.counts[problem] = count + n_kept


@helper
def _thinned(variables: np.ndarray, stride: int, turn: int) -> np.ndarray:
    if stride == 1:
        return variables
    some = np.empty(len(variables) // stride, np.int64)
    for k in range(len(some)):
        some[k] = variables[k * stride + turn % stride]
    return some


@inlined
def _bins_per_unit(ends: Any) -> float:
    return (BINS - 2) / (ends[UP] - ends[LOW]) if 0 < ends[UP] - ends[LOW] < np.inf else 0.0


@lean
def _count(batch: Any, candidates: Any, ends: Any, bins: Any, present: Any) -> None:
    """Each state has its own bins, of which the first and last lie beyond any violating pair."""
    first, second = _bins_per_unit(ends[0]), _bins_per_unit(ends[1])
    for a in range(len(candidates)):
        i = np.uint64(candidates[a])
        state = batch.state[i]
        scale = second if state >= SECOND_GROUP else first
        place = (batch.residual[i] - ends[state // SECOND_GROUP, LOW]) * scale + 1
        bins[a] = state * BINS + np.int32(minimum(maximum(place, 0.0), BINS - 1.0))
        present[bins[a]] += 1


@lean
def _allot(present: Any, ends: Any, room: int, wanted: Any) -> None:
    """Share the room among the sides of the groups, each from its worst bin inward."""
    sides = 2 * (ends[0, UP] > ends[0, LOW]) + 2 * (ends[1, UP] > ends[1, LOW])
    for group in range(2):
        for way in range(RISES, FALLS + 1 if ends[group, UP] > ends[group, LOW] else RISES):
            quota = room // sides
            room, sides = room - quota, sides - 1
            for depth in range(BINS - 1):
                place = BINS - 1 - depth if way == RISES else depth
                for state in (FREE, way):
                    at = (state + SECOND_GROUP * group) * BINS + place
                    more = min(quota, present[at] - wanted[at])
                    wanted[at], quota = wanted[at] + more, quota - more
                if not quota:
                    break
            room += quota
