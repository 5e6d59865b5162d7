"""Prediction: weighted sums of kernel values against fixed rows, in float64."""

import numpy as np
import scipy.sparse as sp

from widemargin.engines.cpu.encoding import cycles_per_entry, encode_rows
from widemargin.engines.cpu.panels import PANEL_VECTORS
from widemargin.engines.cpu.sweeps import score_rows
from widemargin.engines.cpu.vector import VECTOR_BYTES
from widemargin.native.threads import Threads
from widemargin.problems.formula import Formula
from widemargin.validation import Matrix

PANEL_ROWS = PANEL_VECTORS * VECTOR_BYTES // 8
CHUNK_ENTRIES = 2**21  # queries are encoded this many numbers at a time


class Expansion:
    """The function X -> K(X, vectors) @ weights. Each kernel value serves all its outputs."""

    def __init__(self, formula: Formula, vectors: Matrix, weights: Matrix) -> None:
        with Threads(1) as threads:
            order = np.arange(vectors.shape[0])
            self._encoding, self._vectors = encode_rows(formula, vectors, order, threads)
        self._program = self._encoding.program(self._vectors)
        weights = sp.csr_array(weights)
        self._weights = weights.indptr.astype(int), weights.indices.astype(int), weights.data
        self._n_outputs = weights.shape[1]
        self._row_cycles = len(order) * cycles_per_entry(self._vectors, self._program) + weights.nnz

    def __call__(self, X: Matrix, threads: Threads) -> np.ndarray:
        n_rows = X.shape[0]
        scores = np.empty((n_rows, self._n_outputs))
        per_row = X.nnz // n_rows if sp.issparse(X) and self._encoding.sparse else X.shape[1]
        chunk = PANEL_ROWS * max(16, CHUNK_ENTRIES // (PANEL_ROWS * (per_row + 1)))
        for start in range(0, n_rows, chunk):
            out = scores[start : start + chunk]
            queries = self._encoding.encode(X, np.arange(start, start + len(out)), threads)
            arguments = self._program, queries, self._vectors, *self._weights, out
            tasks = -(-len(out) // PANEL_ROWS)
            threads.run(score_rows, tasks, len(out) * self._row_cycles, *arguments)
        return scores


def kernel_values(formula: Formula, X: Matrix, Z: Matrix) -> np.ndarray:
    with Threads(None) as threads:
        return Expansion(formula, Z, sp.eye_array(Z.shape[0], format="csr"))(X, threads)
