"""Choosing few terms of a least-squares problem, and the matrix products that this takes.

Products are cut into fixed panels for one-threaded BLAS, so the number of threads changes no bit.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotri

from widemargin.native.threads import Threads
from widemargin.solvers.linear.cholesky import cholesky

PANEL = 256
MOST_PICKS, CANDIDATES_PER_PICK = 96, 8


class ForwardSelection:
    """Minimises ½ βᵀGβ - hᵀβ over β with few non-zeros, by adding the terms that gain most.

    It is a Cholesky factorisation G ≈ LLᵀ. With d the diagonal of G - LLᵀ and r what the chosen
    terms leave of h, the pivot is the term with the largest gain r² / d. A block of pivots is
    chosen among the best candidates, so that most of the work is in matrix products.

    `block(rows, columns)` gives part of G. `preference` weights the gains in choosing candidates.

    Attributes
    ----------
    chosen, gains : the terms in order, and what each took off twice the objective.
    unexplained : d. A term is spent once this is below `least_share` of what it was.
    """

    def __init__(
        self,
        block: Callable[[np.ndarray, np.ndarray], np.ndarray],
        diagonal: np.ndarray,
        h: np.ndarray,
        least_share: float,
        preference: np.ndarray | float = 1.0,
    ) -> None:
        self._preference = preference
        self._block, self._floor = block, least_share * np.abs(diagonal)
        self.unexplained, self._residual = diagonal.copy(), h.copy()
        self._factor = np.empty((len(h), 0))
        self.chosen, self.gains = np.zeros(0, int), np.zeros(0)

    def grow(self, count: int, threads: Threads) -> None:
        """To so many terms, or until all the others are spent."""
        size, count = len(self.chosen), min(count, len(self._residual))
        known, self._factor = self._factor[:, :size], np.empty((len(self._floor), count))
        self._factor[:, :size] = known
        while (size := len(self.chosen)) < count:
            wanted = min(count - size, max(8, size // 8), MOST_PICKS)
            merits = self._preference * self._merits(self._residual, self.unexplained, self._floor)
            best = np.argsort(-merits, kind="stable")[: CANDIDATES_PER_PICK * wanted]
            if not len(best := np.sort(best[merits[best] > 0])):
                return
            picks, triangle = self._pick(best, wanted)
            if len(picks):
                self._add(picks, triangle, threads)
            else:
                self.unexplained[best] = 0  # they were spent, but for rounding

    def _pick(self, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Some of the candidates in order, and their own block of L."""
        known = self._factor[candidates, : len(self.chosen)]
        gram = self._block(candidates, candidates) - known @ known.T
        residual, unexplained = self._residual[candidates], gram.diagonal().copy()
        floor, lines, picks = self._floor[candidates], np.empty((count, len(candidates))), []
        for step in range(count):
            merits = self._merits(residual, unexplained, floor)
            if not merits[pick := int(merits.argmax())]:
                break
            pivot = np.sqrt(unexplained[pick])
            lines[step] = (gram[pick] - lines[:step, pick] @ lines[:step]) / pivot
            residual -= lines[step] * (residual[pick] / pivot)
            unexplained -= np.square(lines[step])
            unexplained[pick] = 0
            picks.append(pick)
        return candidates[picks], np.tril(lines[: len(picks), picks].T)

    def _add(self, picks: np.ndarray, triangle: np.ndarray, threads: Threads) -> None:
        size, factor = len(self.chosen), self._factor
        columns, known = self._block(np.arange(len(factor)), picks), factor[picks, :size].T
        inverse = solve_triangular(triangle, np.eye(len(picks)), lower=True, check_finite=False)
        shares = inverse @ self._residual[picks]

        def task(number: int) -> None:
            rows = slice(4 * PANEL * number, 4 * PANEL * (number + 1))
            new = (columns[rows] - factor[rows, :size] @ known) @ inverse.T
            factor[rows, size : size + len(picks)] = new
            self._residual[rows] -= new @ shares
            self.unexplained[rows] -= np.einsum("ij,ij->i", new, new)

        threads.map(task, -(-len(factor) // (4 * PANEL)), columns.size * (size + len(picks)) / 8)
        self.unexplained[picks] = 0
        self.chosen, self.gains = np.append(self.chosen, picks), np.append(self.gains, shares**2)

    def _merits(self, r: np.ndarray, d: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """The next pivot has the largest. A term that is spent has 0."""
        return np.divide(np.square(r), d, out=np.zeros(len(d)), where=d > floor)


class _CheapestFirst(ForwardSelection):
    def _merits(self, r: np.ndarray, d: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return np.where(d > floor, d / (np.square(r) + 1e-200 * np.abs(d) + 1e-300), 0)


def worth_by_elimination(G: np.ndarray, h: np.ndarray, threads: Threads) -> np.ndarray:
    """For each term of the same problem, what dropping it costs once all cheaper ones are gone.

    From the full solution β, dropping term j costs βⱼ² / (G⁻¹)ⱼⱼ, and leaves a Schur complement of
    G⁻¹. So it is the same factorisation, with the smallest pivots first. It ranks better than
    forward selection does, as no term keeps a place that later ones have made needless.
    """
    inverse = dpotri(cholesky(G, np.zeros(len(h))), overwrite_c=True)[0].T  # its lower triangle
    inverse += np.tril(inverse, -1).T
    dropping = _CheapestFirst(partial(block_of, inverse), inverse.diagonal(), inverse @ h, 1e-14)
    dropping.grow(len(h), threads)
    costs = np.maximum.accumulate(dropping.gains) * np.linspace(1, 1 + 1e-9, len(dropping.gains))
    worth = np.full(len(h), 2 * costs.max(initial=0))  # of any that rounding has left unranked
    worth[dropping.chosen] = costs
    return worth


def block_of(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[np.ix_(rows, columns)]


def add_gram(lines: np.ndarray, gram: np.ndarray, threads: Threads) -> None:
    """Add lines @ lines.T."""

    def task(number: int) -> None:
        own, later = slice(PANEL * number, PANEL * (number + 1)), slice(PANEL * (number + 1), None)
        gram[own, own] += lines[own] @ lines[own].T
        gram[own, later] += lines[own] @ lines[later].T
        gram[later, own] = gram[own, later].T

    threads.map(task, -(-len(lines) // PANEL), lines.size * len(lines) / 16)
