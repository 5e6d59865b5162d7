"""Working sets of rows that lie close together.

Where many variables are free, the slow directions are among neighbours, whose kernel columns are
nearly parallel. The worst violators are scattered, and seldom meet their neighbours in one set.
"""

import numpy as np

from widemargin.engines.cpu.batch import Batch
from widemargin.engines.cpu.panels import Rows
from widemargin.engines.cpu.row_algebra import add_row, dot_row
from widemargin.native.jit import compiled


def add_neighbours(
    batch: Batch,
    rows: Rows,
    active: np.ndarray,
    middles: np.ndarray,
    members: np.ndarray,
    count: int,
) -> int:
    """Fill `members` from `count` on with the worst violator's neighbours. Returns the count."""
    batch_members = np.sort(members[:count])
    width = rows.n_slots or rows.panel_depth
    candidates, distances = _distances(batch, rows, width, active, middles, batch_members)
    room = len(members) - count
    if len(candidates) > room:
        candidates = candidates[np.argpartition(distances, room)[:room]]
    members[count : count + len(candidates)] = candidates
    return count + len(candidates)


@compiled
def _distances(
    batch: Batch, rows: Rows, width: int, active: np.ndarray, middles: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variables that want to move and are not taken; and, up to a constant, their distances."""
    candidates = np.empty(len(active) + 1, np.int64)
    count, passed, pivot, worst = 0, 0, active[0], 0.0
    for a in range(len(active)):
        i = np.uint64(active[a])
        excess = batch.residual[i] - middles[batch.group[i]]
        rises, falls = batch.beta[i] < batch.upper[i], batch.beta[i] > batch.lower[i]
        urge = max(excess * rises, -excess * falls)
        if urge > worst:
            pivot, worst = active[a], urge
        if passed < len(taken) and taken[passed] == active[a]:
            passed += 1
            continue
        candidates[count] = i
        count += (urge > 0) | (rises & falls)
    centre, distances = np.zeros(width, rows.values.dtype), np.empty(count)
    add_row(rows, batch.row[pivot], -2.0, centre)
    for c in range(count):
        row = batch.row[candidates[c]]
        distances[c] = rows.norms[row] + dot_row(rows, row, centre)
    return candidates[:count], distances
