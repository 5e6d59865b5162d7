"""How far a score on held-out rows would move with other rows of the same kind.

The variance is the jackknife's, which leaves out one block of rows at a time, and so serves any
score. Blocks hold whole groups, as the rows of one patient are not independent evidence.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95

_MOST_BLOCKS, _FEWEST_BLOCKS, _ROWS_SCORED = 200, 20, 2_000_000


def interval(
    measure: Callable[[np.ndarray], float], units: np.ndarray, n_trials: int | None
) -> tuple[float, float] | None:
    """`measure(is_kept)` scores some rows, and `units` numbers each row's group from 0.

    A score that is a share gets Wilson's interval, which stays within 0 and 1. Where the jackknife
    sees no variance, as when all are right, it counts as `n_trials` trials; others give None there.
    """
    n_units = int(units.max()) + 1
    n_blocks = min(n_units, _MOST_BLOCKS, max(_FEWEST_BLOCKS, _ROWS_SCORED // len(units)))
    if n_blocks < 3:
        return None
    blocks = np.random.default_rng(0).permutation(n_units)[units] % n_blocks
    score = measure(np.ones(len(units), bool))
    variance = (n_blocks - 1) * np.var([measure(blocks != block) for block in range(n_blocks)])
    quantile = stdtrit(n_blocks - 1, (1 + CONFIDENCE) / 2)
    if not np.isfinite(score + variance):
        return None
    if n_trials is None:
        return score - quantile * variance**0.5, score + quantile * variance**0.5
    # Never more trials than units: a score near that of a constant answer hardly varies.
    trials = min(n_units, score * (1 - score) / variance) if variance > 1e-20 else n_trials
    pull = quantile**2 / (trials or n_trials)
    middle = (score + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
    return max(0.0, float(middle - reach)), min(1.0, float(middle + reach))
