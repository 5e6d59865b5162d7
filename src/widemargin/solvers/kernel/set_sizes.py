"""How large each problem's next working set is, and how its members are to be found."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.backends.base import KernelOperator
from widemargin.native.jit import compiled, inlined
from widemargin.native.vector import VECTOR_BYTES

# Gram lines that lay a power of two apart would evict each other from the processor's cache.
USUAL_SET, LARGEST_SET = 1008, 4096
LARGEST_AMONG_NEIGHBOURS = 2048  # a larger set's lines come from memory, at each step
# Where a round costs round trips: the least and most variables of a set, and those of all sets.
REMOTE_SET, LARGEST_REMOTE_SET, REMOTE_VARIABLES = 32, 16_384, 65_536
DEVICE_GROWTH = 2.5
PADDING = VECTOR_BYTES // 4  # the most that a Gram line has
CANDIDATES = 3  # for each member, at least, where they are thinned
MANY_MOVED = 64
ACTIVE_PER_MEMBER, WIDEST_SET = 18, 2560  # of sets in which few members move


class SetSizes(NamedTuple):
    """Each array has an entry for each problem."""

    sizes: np.ndarray
    quotas: np.ndarray  # of violators; the rest of a set are neighbours
    strides: np.ndarray  # violators are sought among one in so many active variables

    @property
    def is_crowded(self) -> np.ndarray:
        """Whether each problem's set takes neighbours."""
        return self.quotas < self.sizes

    @property
    def crowded(self) -> list[int]:
        return self.is_crowded.nonzero()[0].tolist()


def usual_sizes(lengths: np.ndarray, operator: KernelOperator) -> np.ndarray:
    usual = np.minimum(USUAL_SET, 32 + (9 * np.sqrt(lengths)).astype(int) // 32 * 32)
    if operator.most_gram_entries:  # its rounds are dear to start, so few problems take fewer
        usual = np.maximum(usual, DEVICE_GROWTH / np.sqrt(len(usual)) * usual).astype(int)
    return np.where(lengths <= operator.largest_whole_set, lengths, usual)


def remote_sizes(lengths: np.ndarray, n_active: np.ndarray) -> SetSizes:
    largest = min(LARGEST_REMOTE_SET, REMOTE_VARIABLES // int(np.count_nonzero(n_active)))
    sizes = np.minimum(n_active, np.clip(12 * np.sqrt(lengths), REMOTE_SET, largest).astype(int))
    return SetSizes(sizes, sizes, np.ones_like(sizes))


@inlined
def _widened(size: int, wanted: int) -> int:
    return max(size, wanted // 32 * 32 - 16)


@compiled
def local_sizes(
    lengths: np.ndarray,
    usual: np.ndarray,
    active_bounds: np.ndarray,
    n_free: np.ndarray,
    n_last: np.ndarray,
    n_moved: np.ndarray,
    is_local: bool,
    has_geometry: bool,
    most_entries: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of `SetSizes`. Of the last sets' `n_last` members, `n_moved` moved.

    The last three arguments are the operator's.
    """
    sizes, quotas, strides = np.empty((3, len(lengths)), np.int64)
    # Neighbours are found for one problem at a time, which hundreds of short ones would not repay.
    most_without_neighbours = LARGEST_SET if has_geometry else 2**62
    entries = n_sets = 0
    for p in range(len(lengths)):
        n_active, size = active_bounds[p + 1] - active_bounds[p], usual[p]
        if is_local:  # a set's cost grows as its square, a round's with `n_active`
            size = _widened(size, int(min(9 * math.sqrt(n_active), LARGEST_SET)))
        # Once most of the active variables are free, all of them will move, and many times.
        largest = LARGEST_AMONG_NEIGHBOURS if lengths[p] > most_without_neighbours else LARGEST_SET
        sizes[p] = n_active if n_active <= max(size, min(largest, 1.5 * n_free[p])) else size
        entries, n_sets = entries + (sizes[p] + PADDING) ** 2, n_sets + (sizes[p] > 0)
    for p in range(len(lengths)):
        if 0 < most_entries < entries:
            sizes[p] = min(sizes[p], int(math.sqrt(most_entries // n_sets)) - PADDING)
        n_active, size = active_bounds[p + 1] - active_bounds[p], sizes[p]
        is_crowded = lengths[p] > most_without_neighbours and size < min(n_active, 2 * n_free[p])
        # If most members stay put as many others cross their box, the worst violators are much
        # alike, and are thinned.
        are_alike = size > 0 and MANY_MOVED <= n_moved[p] < n_last[p] // 2
        are_alike &= n_free[p] < n_moved[p] and 2 * n_free[p] < size
        if (is_crowded or are_alike) and has_geometry and not is_local:
            # Few members will move, so the passes over all active variables would dominate. Where
            # there is no geometry, values are dear, and a wider Gram matrix would cost more.
            sizes[p] = _widened(size, min(n_active // ACTIVE_PER_MEMBER, WIDEST_SET))
        quotas[p], strides[p] = size // 7 if is_crowded else sizes[p], 1
        if are_alike:  # an odd stride meets both variables of a regression's rows
            strides[p] = max(1, n_active // (CANDIDATES * sizes[p]) - 1 | 1)
    return sizes, quotas, strides
