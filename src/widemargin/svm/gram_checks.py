"""Whether a matrix that the user gives as a kernel's is one."""

import numpy as np

from widemargin.backends.stored import StoredOperator
from widemargin.errors import warn
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads

TESTED_ROWS = 2000  # for positive semi-definiteness
BAND = 256  # lines
TASK_ENTRIES = 2**24  # so many outlast the factoring, which holds the GIL


def checked_gram(gram: np.ndarray, rows: np.ndarray, threads: Threads) -> tuple[np.ndarray, bool]:
    """A symmetric training matrix, and whether it passes as positive semi-definite."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {gram.shape[0]}x{gram.shape[1]} matrix."
        )
    from widemargin.backends.blas import single_threaded_blas  # slow to import

    sample = np.sort(rows[:: len(rows) // TESTED_ROWS + 1])
    with single_threaded_blas():
        size, skew, is_semidefinite = _survey(gram, sample, threads)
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
        with single_threaded_blas():
            is_semidefinite = _is_semidefinite(gram, sample)
    return gram, is_semidefinite


def _survey(gram: np.ndarray, sample: np.ndarray, threads: Threads) -> tuple[float, float, bool]:
    """One thread factors the sample, while the others measure the matrix."""
    bands = np.zeros((-(-len(gram) // BAND), 2))
    step = 1 + TASK_ENTRIES // (BAND * len(gram))
    tickets = [
        np.array([first, min(first + step, len(bands)), 0, 0])
        for first in range(0, len(bands), step)
    ]

    def task(number: int) -> bool:
        if not number:
            return _is_semidefinite(gram, sample)
        _measure_bands(tickets[number - 1], gram, bands)
        return True

    verdict, *_ = threads.map(task, 1 + len(tickets), 4 * gram.size)
    size, skew = bands.max(axis=0)
    return size, skew, verdict


def _is_semidefinite(gram: np.ndarray, sample: np.ndarray) -> bool:
    from scipy.linalg.lapack import dpotrf  # slow to import

    with Threads(1) as threads:
        block = StoredOperator(gram, sample, threads).block(*[np.arange(len(sample))] * 2)
    block.reshape(-1)[:: len(block) + 1] += 1e-11 * abs(block.trace()) + 1e-300
    return not dpotrf(block.T, lower=True, clean=False, overwrite_a=True)[1]


@task_loop
def _measure_bands(tickets: np.ndarray, gram: np.ndarray, bands: np.ndarray) -> None:
    """The largest entry, and the largest difference from the transpose, in each band of lines from
    its diagonal on and in its mirror image."""
    for band in draw_tickets(tickets):
        first, height = np.uint64(band * BAND), np.uint64(min(BAND, len(gram) - band * BAND))
        sizes, skews = np.zeros(BAND), np.zeros(BAND)
        for j in range(first, np.uint64(len(gram))):
            for i in range(height):
                entry, image = gram[j, first + i], gram[first + i, j]
                sizes[i] = max(sizes[i], max(abs(entry), abs(image)))
                skews[i] = max(skews[i], abs(entry - image))
        for i in range(height):
            bands[band, 0] = max(bands[band, 0], sizes[i])
            bands[band, 1] = max(bands[band, 1], skews[i])
