"""Whether a matrix that the user gives as a kernel's is one."""

import numpy as np

from widemargin.backends.stored import StoredOperator
from widemargin.errors import warn
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads, draw_tickets

TESTED_ROWS = 2000  # for positive semi-definiteness
TILE = 200


def checked_gram(gram: np.ndarray, rows: np.ndarray, threads: Threads) -> tuple[np.ndarray, bool]:
    """A symmetric training matrix, and whether it passes as positive semi-definite."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {gram.shape[0]}x{gram.shape[1]} matrix."
        )
    bands = np.zeros((-(-len(gram) // TILE), 2))
    threads.run(_measure_bands, len(bands), 2 * gram.size, gram, bands)
    size, skew = bands.max(axis=0)
    if size and not gram.diagonal().any():
        warn(
            "The kernel matrix has a zero diagonal: it looks like distances, and is no kernel. "
            "Pass similarities, such as exp(-gamma * distances**2)."
        )
    if skew > 1e-5 * size:
        warn(
            "The kernel matrix is not symmetric, so it is no kernel. The fit uses its mean with "
            "its transpose."
        )
    if skew > 1e-14 * size:
        gram = (gram + gram.T) / 2
    sample = np.sort(rows[:: len(rows) // TESTED_ROWS + 1])
    places = np.arange(len(sample))
    return gram, _is_semidefinite(StoredOperator(gram, sample, threads).block(places, places))


def _is_semidefinite(block: np.ndarray) -> bool:
    from scipy.linalg.lapack import dpotrf  # slow to import

    from widemargin.backends.blas import single_threaded_blas

    block.reshape(-1)[:: len(block) + 1] += 1e-11 * abs(block.trace()) + 1e-300
    with single_threaded_blas():
        return not dpotrf(block.T, lower=True, clean=False, overwrite_a=True)[1]


@compiled
def _measure_bands(tickets: np.ndarray, gram: np.ndarray, bands: np.ndarray) -> None:
    """The largest entry, and the largest difference from the transpose, in each band of lines from
    its diagonal on and in its mirror image."""
    mirror, sizes, skews = np.zeros((TILE, TILE)), np.empty(TILE), np.empty(TILE)
    for band in draw_tickets(tickets):
        first = band * TILE
        height = min(TILE, len(gram) - first)
        sizes[:], skews[:] = 0.0, 0.0
        for start in range(first, len(gram), TILE):
            width = min(TILE, len(gram) - start)
            for j in range(width):
                line = gram[start + j, first:]
                for i in range(height):
                    mirror[i, j] = line[i]
            for i in range(height):
                line, image = gram[first + i, start:], mirror[i]
                for j in range(width):
                    sizes[j] = max(sizes[j], max(abs(line[j]), abs(image[j])))
                    skews[j] = max(skews[j], abs(line[j] - image[j]))
        for j in range(TILE):
            bands[band, 0] = max(bands[band, 0], sizes[j])
            bands[band, 1] = max(bands[band, 1], skews[j])
