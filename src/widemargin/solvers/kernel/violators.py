"""Working sets of the worst violators, found by a histogram of the residuals.

Within the last bin that is needed, the first variables are taken. A bin is far narrower than what
a round leaves of the violation, and the rows' order is a random one.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, helper, inlined, lean
from widemargin.native.team import draw_tickets, renewed, share_of, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import maximum, minimum
from widemargin.solvers.kernel.extremes import LOW, PIECE, UP
from widemargin.solvers.kernel.set_sizes import SetSizes
from widemargin.solvers.kernel.variables import (
    FALLS,
    FREE,
    N_STATES,
    RISES,
    SECOND_GROUP,
    Subset,
    Variables,
    renew_state,
)

BINS = 512
MOST_PIECES = 32  # of one problem's candidates, each with a histogram
SEARCH_CYCLES = 10  # for each candidate


class Sets(NamedTuple):
    members: np.ndarray  # [problem, place], the newest first
    counts: np.ndarray


def choose_violators(
    batch: Variables,
    active: Subset,
    extremes: np.ndarray,
    wanted: SetSizes,
    turn: int,
    sets: Sets,
    threads: Threads,
) -> None:
    """Keep the newest free members, against zigzag, and add each side's worst violators.

    A set that waits for neighbours keeps none. `turn` says where a stride starts.
    """
    count, arguments = len(active.numbers), (batch, *active, extremes, wanted, turn, sets)
    threads.lead(_choose, len(sets.counts) + count // PIECE, SEARCH_CYCLES * count, *arguments)


@compiled
def _choose(
    tickets: np.ndarray,
    batch: Variables,
    active: np.ndarray,
    bounds: np.ndarray,
    extremes: np.ndarray,
    wanted: SetSizes,
    turn: int,
    sets: Sets,
) -> None:
    """Threads share the problems; or, if only one is running, the pieces of that."""
    running, count = np.empty(len(sets.counts), np.int64), 0
    for problem in range(len(running)):
        is_running = bounds[problem] < bounds[problem + 1]
        running[count], count = problem, count + is_running
        sets.counts[problem] *= is_running
    _choose_each(
        renewed(tickets, count), running, batch, active, bounds, extremes, wanted, turn, sets
    )


@task_loop
def _choose_each(
    tickets: Any,
    running: Any,
    batch: Any,
    active: Any,
    bounds: Any,
    extremes: Any,
    wanted: Any,
    turn: int,
    sets: Any,
) -> None:
    kept, inner = np.empty(sets.members.shape[1], np.int64), tickets.copy()
    for ticket in draw_tickets(tickets):
        problem = running[ticket]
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
        n_pieces, ends = min(len(candidates) // PIECE + 1, MOST_PIECES), extremes[problem]
        bins, places = np.empty(len(candidates), np.uint16), np.zeros(n_pieces + 1, np.int64)
        counts = np.empty((n_pieces + 2, N_STATES * BINS), np.int32)
        given = batch.state, batch.residual, candidates, ends
        _count(renewed(inner, n_pieces), *given, bins, counts)
        _allot_to_pieces(counts, ends, size - n_kept, places)
        _take(renewed(inner, n_pieces), candidates, bins, counts, places, members)
        for place in range(n_kept):
            members[places[-1] + place] = kept[place]
            renew_state(batch, kept[place])
        sets.counts[problem] = places[-1] + n_kept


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


@task_loop
def _count(
    tickets: Any, states: Any, residuals: Any, candidates: Any, ends: Any, bins: Any, counts: Any
) -> None:
    """Each state has its own bins, of which the first and last lie beyond any violating pair."""
    first, second = _bins_per_unit(ends[0]), _bins_per_unit(ends[1])
    for piece in draw_tickets(tickets):
        present, (start, stop) = counts[piece], share_of(tickets, piece, len(bins))
        for at in range(len(present)):
            present[at] = 0
        for a in range(start, stop):
            i = np.uint64(candidates[a])
            state = states[i]
            scale = second if state >= SECOND_GROUP else first
            place = (residuals[i] - ends[state // SECOND_GROUP, LOW]) * scale + 1
            bins[a] = state * BINS + np.int32(minimum(maximum(place, 0.0), BINS - 1.0))
            present[bins[a]] += 1


@task_loop
def _take(tickets: Any, candidates: Any, bins: Any, counts: Any, places: Any, members: Any) -> None:
    for piece in draw_tickets(tickets):
        wanted, place = counts[piece], places[piece]
        start, stop = share_of(tickets, piece, len(bins))
        for a in range(start, stop):
            if wanted[bins[a]]:
                wanted[bins[a]] -= 1
                members[place], place = candidates[a], place + 1


@lean
def _allot_to_pieces(counts: Any, ends: Any, room: int, places: Any) -> None:
    """Each piece's counts become those to take, and `places` says where in the set they go.

    The last two lines of `counts` are spare.
    """
    present, wanted, n_bins = counts[-2], counts[-1], np.uint64(counts.shape[1])
    for at in range(n_bins):
        present[at], wanted[at] = counts[0, at], 0
    for piece in range(1, len(places) - 1):
        for at in range(n_bins):
            present[at] += counts[piece, at]
    _allot(present, ends, room, wanted)
    for piece in range(len(places) - 1):
        own, total = counts[piece], 0
        for at in range(n_bins):
            own[at] = min(own[at], wanted[at])
            wanted[at], total = wanted[at] - own[at], total + own[at]
        places[piece + 1] = places[piece] + total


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
