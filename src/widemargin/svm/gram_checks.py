"""Whether a matrix that the user gives as a kernel's is one."""

import numpy as np

from widemargin.errors import warn
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads
from widemargin.native.vector import (
    TURNED,
    aligned_zeros,
    lanes,
    largest,
    load,
    maximum,
    minimum,
    splat,
    turn,
)

TESTED_ROWS = 2000  # for positive semi-definiteness
BAND = 160  # lines, so that a square of them stays in the processor's cache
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
    whole = np.pad(gram, (0, TURNED)) if len(gram) < TURNED else gram
    side = min(BAND, len(whole) // TURNED * TURNED)
    bands, step = np.zeros((-(-len(whole) // side), 2)), 1 + TASK_ENTRIES // (side * len(whole))

    def task(number: int) -> bool:
        if not number:
            return _is_semidefinite(gram, sample)
        _measure_bands(whole, side, (number - 1) * step, min(number * step, len(bands)), bands)
        return True

    verdict, *_ = threads.map(task, 1 + -(-len(bands) // step), 4 * gram.size)
    size, skew = bands.max(axis=0)
    return size, skew, verdict


def _is_semidefinite(gram: np.ndarray, sample: np.ndarray) -> bool:
    from scipy.linalg.lapack import dpotrf  # slow to import

    block = np.empty((len(sample), len(sample)))  # NumPy asks for large pages
    _copy_triangle(gram, sample, block)
    return not dpotrf(block.T, lower=True, clean=False, overwrite_a=True)[1]


@compiled
def _copy_triangle(gram: np.ndarray, sample: np.ndarray, block: np.ndarray) -> None:
    """The upper one, with a ridge at the level of rounding."""
    trace = 0.0
    for row in sample:
        trace += gram[row, row]
    for i in range(len(sample)):
        line = gram[sample[i]]
        for j in range(np.uint64(i), np.uint64(len(sample))):
            block[i, j] = line[np.uint64(sample[j])]
        block[i, i] += 1e-11 * abs(trace) + 1e-300


@compiled
def _measure_bands(
    gram: np.ndarray, side: int, first_band: int, stop: int, bands: np.ndarray
) -> None:
    """The largest entry, and the largest difference from the transpose, in each band of lines from
    its diagonal on and in its mirror image. The last squares overlap the others."""
    n, values = len(gram), gram.reshape(-1)
    image, starts = aligned_zeros(values, side * side, 0), np.arange(0, side * side, side)
    for band in range(first_band, stop):
        size = skew = zero = splat(values, 0)
        top = min(band * side, n - side)
        for unclamped in range(top, n, side):
            left = min(unclamped, n - side)
            for j in range(0, side, TURNED):
                for i in range(0, side, TURNED):
                    turn(values, (left + j) * n + top + i, n, image, starts[i:], j)
            for i in range(side):
                for j in range(0, side, lanes(values)):
                    a, b = load(values, (top + i) * n + left + j), load(image, i * side + j)
                    size = maximum(maximum(maximum(a, b), zero - minimum(a, b)), size)
                    skew = maximum(maximum(a - b, b - a), skew)
        bands[band, 0], bands[band, 1] = largest(size), largest(skew)
