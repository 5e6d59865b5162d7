"""Shuffling whose random state belongs to the caller, so that concurrent fits repeat."""

import numpy as np

from widemargin.native.jit import compiled


@compiled
def shuffle(order: np.ndarray, count: int, seed: np.ndarray) -> None:
    """Shuffle order[:count] by a linear congruential generator, whose state is seed[0]."""
    state, half = seed[0], np.uint64(32)
    for place in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> half) * np.uint64(place + 1)) >> half
        order[place], order[other] = order[other], order[place]
    seed[0] = state
