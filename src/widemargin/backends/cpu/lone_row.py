"""The scores of a single new row, as a service asks for them. A panel would be nearly empty.

The sums run along the features, so the last digits can differ from those of the row in a batch.
"""

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.panels import EncodedRows
from widemargin.backends.cpu.tiles import apply_to_line, is_of_one_product, scaled_norm
from widemargin.native.jit import compiled
from widemargin.native.rows import row_add, row_dot
from widemargin.native.vector import aligned_zeros

LINE = 256  # support vectors at a time
WORTH_A_LINE = 20_000  # entries of all the vectors


def suits_lone_row(matrix: KernelMatrix) -> bool:
    return matrix.rows.rows.values.size >= WORTH_A_LINE and is_of_one_product(matrix.program)


def lone_row_scores(matrix: KernelMatrix, new: EncodedRows, weights: sp.csr_array) -> np.ndarray:
    """As `matrix.expand`."""
    scores = np.zeros(weights.shape[1])
    places = (np.asarray(part, np.int64) for part in (weights.indptr, weights.indices))
    _add_scores(matrix.program, new, matrix.rows, *places, weights.data, scores)
    return scores[None]


@compiled
def _add_scores(
    program: np.ndarray,
    new: EncodedRows,
    vectors: EncodedRows,
    starts: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    row = np.zeros(vectors.rows.width + 1)
    row_add(new.rows, 0, 1.0, row)
    line, norms = aligned_zeros(row, LINE, 0), aligned_zeros(row, LINE, 0)
    factor = program[0]
    for first in range(0, len(vectors.norms), LINE):
        count = min(LINE, len(vectors.norms) - first)
        for k in range(count):
            line[k] = row_dot(vectors.rows, first + k, row)
            norms[k] = scaled_norm(factor, vectors.norms[first + k])
        apply_to_line(factor, scaled_norm(factor, new.norms[0]), norms, count, line)
        for k in range(count):
            for entry in range(starts[first + k], starts[first + k + 1]):
                scores[outputs[entry]] += weights[entry] * line[k]
