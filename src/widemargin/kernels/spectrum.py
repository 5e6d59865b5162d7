"""The spectrum kernel on strings."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from widemargin.arguments import check_number
from widemargin.formula import LINEAR, Blocks
from widemargin.kernels.base import Kernel
from widemargin.kernels.gram import gram_matrix


def substrings(k: int, text: str) -> list[str]:
    return [text[start : start + k] for start in range(len(text) - k + 1)]


class Spectrum(Kernel):
    """The spectrum kernel on strings, which counts the substrings of length `k` that two share.

    It is Σ count in x · count in z, over all such substrings. They may overlap, and capitals differ
    from small letters. X is a list or one column of strings. For strings of unequal lengths,
    `Normalized(Spectrum(k))` usually does better.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings, 1 or more. A shorter string has the value 0 with every string.

    References
    ----------
    C. Leslie, E. Eskin and W. S. Noble, "The spectrum kernel: a string kernel for SVM protein
    classification", Pacific Symposium on Biocomputing, 2002.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.kernels import Normalized, Spectrum
    >>> Spectrum(k=2)(["banana"], ["ananas", "bar"])
    array([[8., 1.]])
    >>> reads = ["ACGTATAATG", "TTATAATCCA", "GGCGCGACTG", "CCGAGGCTCA"]
    >>> SVC(kernel=Normalized(Spectrum(4))).fit(reads, [1, 1, 0, 0]).predict(["GTATAATC"])
    array([1])
    """

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def _is_semidefinite(self) -> bool:
        return not self._is_users()

    def _rows(self, X: Any) -> np.ndarray:
        rows = np.array(X, object)
        rows = rows[:, 0] if rows.shape[1:] == (1,) else rows
        if rows.ndim != 1 or not len(rows):
            raise ValueError(
                "Spectrum takes a list or one column of strings, and X has the shape "
                f"{getattr(X, 'shape', rows.shape)}. A TableModel counts the substrings of a "
                "'sequence' column itself, so give that another kernel."
            )
        for place, row in enumerate(rows):
            if not isinstance(row, str):
                raise ValueError(f"Spectrum takes strings, but row {place} is {row!r:.60}.")
        return rows

    def _own_blocks(self, X: np.ndarray, Z: np.ndarray) -> Blocks:
        check_number("k", self.k, 1, whole=True)
        strings, first = (X, 0) if Z is X else (np.concatenate([X, Z]), len(X))
        counts = sp.csr_matrix((len(strings), 1))
        if max(map(len, strings)) >= self.k:
            counter = CountVectorizer(analyzer=partial(substrings, self.k), dtype=np.float64)
            counts = counter.fit_transform(strings).sorted_indices()
        return lambda rows, columns: gram_matrix(LINEAR, counts[rows], counts[first + columns])
