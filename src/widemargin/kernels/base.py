"""What all kernels share, and the ways to combine them."""

from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator

from widemargin.arguments import check_number
from widemargin.arrays import RowsLike
from widemargin.formula import Expandable, Formula, Term, formula_of
from widemargin.kernels.gram import gram_matrix

MAX_FACTORS = 256


class Kernel(BaseEstimator, Expandable):
    """The base of all kernels. Combine them with `+`, `*`, and positive multiples."""

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel comes here

    def __call__(self, X: RowsLike, Z: RowsLike = None) -> np.ndarray:
        """The matrix of kernel values between the rows of X and those of Z, by default X."""
        return gram_matrix(self._formula(), X, Z)

    def __add__(self, other: object) -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: object) -> "Kernel":
        if isinstance(other, Real):
            check_number("weight", other, 0, above=True)
            return Scaled(self, float(other))
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    __hash__ = None  # type: ignore[assignment]


def _within_limit(terms: tuple[Term, ...]) -> Formula:
    formula = Formula(terms)
    if len(formula.factors) > MAX_FACTORS:
        raise ValueError(f"The kernel multiplies out to more than {MAX_FACTORS} factors.")
    return formula


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right


class Sum(_Pair):
    """`left + right`."""

    def _formula(self) -> Formula:
        return _within_limit(formula_of(self.left).terms + formula_of(self.right).terms)


class Product(_Pair):
    """`left * right`."""

    def _formula(self) -> Formula:
        left, right = formula_of(self.left).terms, formula_of(self.right).terms
        terms = (Term(a.weight * b.weight, a.factors + b.factors) for a in left for b in right)
        return _within_limit(tuple(terms))


class Scaled(Kernel):
    """`weight * kernel`, for a positive weight."""

    def __init__(self, kernel: Kernel, weight: float = 1.0) -> None:
        self.kernel = kernel
        self.weight = weight

    def _formula(self) -> Formula:
        check_number("weight", self.weight, 0, above=True)
        terms = formula_of(self.kernel).terms
        return Formula(tuple(Term(self.weight * weight, factors) for weight, factors in terms))
