"""What all kernels share: how they are called, and the operators that combine them."""

from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from widemargin.arguments import check_number
from widemargin.arrays import RowsLike, is_sparse, length_of, take
from widemargin.backends.function import diagonal_of, whole_matrix
from widemargin.backends.stored import call_kernel
from widemargin.formula import (
    Blocks,
    Expandable,
    Formula,
    Term,
    blocks_of,
    formula_of,
    inverse_roots,
    is_compiled,
    is_known_semidefinite,
    rows_for,
    snapshot_of,
)
from widemargin.kernels.gram import gram_matrix

MAX_FACTORS = 256
MAX_NESTED_FACTORS = 4096


class Kernel(BaseEstimator, Expandable):
    """The base of all kernels. Combine them with `+`, `*`, and positive multiples.

    To write your own, subclass it and define `__call__(self, X, Z)`, which returns the matrix of
    values between two sets of rows. Those are parts of the X that you give to the estimator, so
    they can be of any kind: lists of objects, arrays, data frames or sparse matrices. A long X is
    never passed whole. As in any scikit-learn estimator, `__init__` stores its arguments under
    their own names, and they can then be tuned.

    A model with a kernel of your own can be pickled, but `save`, `compress` and the exports refuse
    it.

    See Also
    --------
    check_mercer : Tests whether a kernel is symmetric and positive semi-definite on some rows.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.kernels import Kernel
    >>> class SharedTags(Kernel):
    ...     def __init__(self, power=1):
    ...         self.power = power
    ...
    ...     def __call__(self, X, Z):
    ...         return [[len(x & z) ** self.power for z in Z] for x in X]
    >>> tags = [{"goal", "team"}, {"team"}, {"vote"}, {"vote", "law"}]
    >>> model = SVC(kernel=SharedTags()).fit(tags, ["sport", "sport", "news", "news"])
    >>> model.predict([{"team", "cup"}]).tolist()
    ['sport']
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel comes here

    def __call__(self, X: RowsLike, Z: RowsLike = None) -> np.ndarray:
        """The matrix of kernel values between two sets of rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            The first set. For `Spectrum`, it is a list of strings.
        Z : array-like or sparse matrix of shape (other rows, features), default=None
            The second set. None is X.

        Returns
        -------
        ndarray of shape (rows, other rows)
            The value for each row of X and each row of Z.
        """
        if self._has_formula():
            return gram_matrix(self._formula(), X, Z)
        if type(self)._own_blocks is Kernel._own_blocks:
            raise NotImplementedError(
                f"{type(self).__name__} must define __call__(self, X, Z), which returns the matrix "
                "of kernel values between the rows of X and those of Z."
            )
        X = self._rows(X)
        Z = X if Z is None else self._rows(Z)
        return whole_matrix(
            self._own_blocks(X, Z), *(np.arange(length_of(rows)) for rows in (X, Z))
        )

    def _parts(self) -> dict[str, "Kernel"]:
        """The kernels that it is made of, by their arguments' names."""
        return {}

    def _has_formula(self) -> bool:
        return False

    def _is_compiled(self) -> bool:
        return not self._is_users() and self._has_formula()

    def _is_users(self) -> bool:
        return type(self).__call__ is not Kernel.__call__

    def _is_semidefinite(self) -> bool:
        return self._is_compiled() and self._formula().is_semidefinite

    def _rows(self, X: Any) -> Any:
        for part in self._parts().values():
            X = rows_for(part, X)
        return X.tocsr() if is_sparse(X) else X

    def _blocks(self, X: Any, Z: Any) -> Blocks:
        is_called = self._is_users() or self._has_formula()
        return Kernel._own_blocks(self, X, Z) if is_called else self._own_blocks(X, Z)

    def _own_blocks(self, X: Any, Z: Any) -> Blocks:
        """By default, it is called on parts of the rows."""

        def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return call_kernel(self, take(X, rows), take(Z, columns), (len(rows), len(columns)))

        return block

    def _snapshot(self) -> Self:
        twin = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Kernel):
                setattr(twin, name, snapshot_of(value))
        return twin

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
    if len(formula.factors) > MAX_FACTORS or formula.size > MAX_NESTED_FACTORS:
        raise ValueError(f"The kernel multiplies out to more than {MAX_FACTORS} factors.")
    return formula


class _Combination(Kernel):
    """It has a formula if its parts have. If not, it is computed from their blocks."""

    _part_names: tuple[str, ...] = ("kernel",)

    def _parts(self) -> dict[str, Kernel]:
        parts = {name: getattr(self, name) for name in self._part_names}
        for part in parts.values():
            if not isinstance(part, Kernel):
                raise TypeError(f"Only kernels of widemargin.kernels combine; got {part!r}.")
        return parts

    def _has_formula(self) -> bool:
        return all(map(is_compiled, self._parts().values()))

    def _is_semidefinite(self) -> bool:
        parts = self._parts().values()
        return not self._is_users() and all(map(is_known_semidefinite, parts))


class _Pair(_Combination):
    _part_names = "left", "right"
    _operation: np.ufunc

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def _own_blocks(self, X: Any, Z: Any) -> Blocks:
        left, right = (blocks_of(part, X, Z) for part in self._parts().values())
        return lambda rows, columns: self._operation(left(rows, columns), right(rows, columns))


class Sum(_Pair):
    """The sum of two kernels, which `left + right` gives.

    Parameters
    ----------
    left : Kernel
        The first term.
    right : Kernel
        The second term.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Linear
    >>> kernel = RBF() + Linear()
    >>> kernel
    Sum(left=RBF(), right=Linear())
    >>> kernel([[1]], [[1], [2]]).round(2)
    array([[2.  , 2.37]])
    """

    _operation = np.add

    def _formula(self) -> Formula:
        return _within_limit(formula_of(self.left).terms + formula_of(self.right).terms)


class Product(_Pair):
    """The product of two kernels, value by value, which `left * right` gives.

    Products of sums are multiplied out, and the result may have up to 256 factors.

    Parameters
    ----------
    left : Kernel
        The first factor.
    right : Kernel
        The second factor.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Linear
    >>> kernel = RBF() * Linear()
    >>> kernel
    Product(left=RBF(), right=Linear())
    >>> kernel([[1]], [[1], [2]]).round(2)
    array([[1.  , 0.74]])
    """

    _operation = np.multiply

    def _formula(self) -> Formula:
        left, right = formula_of(self.left).terms, formula_of(self.right).terms
        terms = (Term(a.weight * b.weight, a.factors + b.factors) for a in left for b in right)
        return _within_limit(tuple(terms))


class Scaled(_Combination):
    """A kernel times a positive number, which `weight * kernel` gives.

    Parameters
    ----------
    kernel : Kernel
        The kernel to scale.
    weight : float, default=1.0
        The factor, above 0.

    Examples
    --------
    >>> from widemargin.kernels import Linear
    >>> kernel = 0.5 * Linear()
    >>> kernel
    Scaled(kernel=Linear(), weight=0.5)
    >>> kernel([[1, 2]], [[3, 4]])
    array([[5.5]])
    """

    def __init__(self, kernel: Kernel, weight: float = 1.0) -> None:
        self.kernel = kernel
        self.weight = weight

    def _formula(self) -> Formula:
        check_number("weight", self.weight, 0, above=True)
        return formula_of(self.kernel).scaled(self.weight)

    def _own_blocks(self, X: Any, Z: Any) -> Blocks:
        check_number("weight", self.weight, 0, above=True)
        inner = blocks_of(self.kernel, X, Z)
        return lambda rows, columns: self.weight * inner(rows, columns)


class Normalized(_Combination):
    """k(x, z) / √(k(x, x) k(z, z)), the cosine of two rows in a kernel's feature space.

    It takes away the effect of a row's length there. It is 0 where k(x, x) or k(z, z) is.

    Parameters
    ----------
    kernel : Kernel
        The kernel k. Its value between a row and itself must not be negative.

    Examples
    --------
    >>> from widemargin.kernels import Linear, Normalized
    >>> Normalized(Linear())([[3, 4]], [[30, 40], [1, 0], [0, 0]]).round(2)
    array([[1. , 0.6, 0. ]])
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def _formula(self) -> Formula:
        return _within_limit(formula_of(self.kernel).normalized().terms)

    def _own_blocks(self, X: Any, Z: Any) -> Blocks:
        inner, these = blocks_of(self.kernel, X, Z), self._scales(X)
        those = these if Z is X else self._scales(Z)
        return lambda rows, columns: inner(rows, columns) * (these[rows, None] * those[columns])

    def _scales(self, X: Any) -> np.ndarray:
        return inverse_roots(diagonal_of(blocks_of(self.kernel, X, X), np.arange(length_of(X))))
