"""The kernels that all others are made of."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from widemargin.arguments import check_number
from widemargin.arrays import Matrix, RowsLike, as_array
from widemargin.formula import Formula
from widemargin.kernels.base import Kernel
from widemargin.validation import as_rows

MAX_MAP_FEATURES = 1_000_000
MAX_MAP_ENTRIES = 500_000_000


class Primitive(Kernel):
    """A kernel that is one of `FORMS`. By default its arguments are that form's parameters."""

    _form: str

    def _has_formula(self) -> bool:
        return True

    def _formula(self) -> Formula:
        return Formula.of(self._form, **vars(self))


class Linear(Primitive):
    """The linear kernel: the dot product x·z.

    Examples
    --------
    >>> from widemargin.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [1, 0]])
    array([[11.,  1.]])
    """

    _form = "linear"

    def feature_map(self, X: RowsLike) -> Matrix:
        """The features whose dot products are the kernel: a copy of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            The rows to map.

        Returns
        -------
        ndarray or sparse matrix of shape (rows, features)
            The same numbers, in float64.
        """
        return as_rows(X).copy()


class Polynomial(Primitive):
    """The polynomial kernel: (coef0 + gamma x·z) to the power `degree`.

    Parameters
    ----------
    degree : int, default=3
        The power, 0 or more.
    gamma : float, default=1.0
        The factor of the dot product, 0 or more.
    coef0 : float, default=1.0
        The constant, which weighs the terms of lower degree. At 0 there are none. Below 0, the
        kernel may be indefinite.

    Examples
    --------
    >>> from widemargin.kernels import Polynomial
    >>> kernel = Polynomial(degree=2)
    >>> kernel([[3]], [[1], [2]])
    array([[16., 49.]])
    >>> kernel.feature_map([[3]]).round(2)  # 1, √2 x and x²
    array([[1.  , 4.24, 9.  ]])
    """

    _form = "poly"

    def __init__(self, degree: int = 3, gamma: float = 1.0, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def feature_map(self, X: RowsLike) -> np.ndarray:
        """The weighted monomials whose dot products are the kernel, lowest degree first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            The rows to map.

        Returns
        -------
        ndarray of shape (rows, monomials)
            Those of every degree up to `degree`; or if `coef0` is 0, of that degree alone.

        Raises
        ------
        ValueError
            If `coef0` is negative, or the result would have over a million columns or 500 million
            entries.
        """
        if not self._formula().is_semidefinite:
            raise ValueError("With coef0 < 0 the kernel is indefinite, so it has no feature map.")
        X = as_rows(X)
        n_rows, n_bases = X.shape[0], X.shape[1] + (self.coef0 > 0)
        width = math.comb(n_bases + self.degree - 1, self.degree)
        if width > MAX_MAP_FEATURES or width * n_rows > MAX_MAP_ENTRIES:
            raise ValueError(
                f"The feature map would have {width:,} columns for {n_rows:,} rows; the limits are "
                f"{MAX_MAP_FEATURES:,} columns and {MAX_MAP_ENTRIES:,} entries."
            )
        bases = math.sqrt(self.gamma) * as_array(X)
        if self.coef0 > 0:
            bases = np.column_stack([np.full(n_rows, math.sqrt(self.coef0)), bases])
        features = np.empty((n_rows, width))
        for column, chosen in enumerate(combinations_with_replacement(range(n_bases), self.degree)):
            repeats = math.prod(map(math.factorial, Counter(chosen).values()))
            weight = math.sqrt(math.factorial(self.degree) // repeats)
            features[:, column] = weight * bases[:, list(chosen)].prod(axis=1)
        return features


class Sigmoid(Primitive):
    """The sigmoid kernel: tanh(coef0 + gamma x·z).

    It is indefinite on most data, so a fit may end at a point that is not the best.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor of the dot product, 0 or more.
    coef0 : float, default=0.0
        The constant that is added to it.

    Examples
    --------
    >>> from widemargin.kernels import Sigmoid
    >>> Sigmoid(gamma=0.5)([[1]], [[-1], [0], [2]]).round(2)
    array([[-0.46,  0.  ,  0.76]])
    """

    _form = "sigmoid"

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0


class RBF(Primitive):
    """The radial basis function, or Gaussian, kernel: exp(-gamma ‖x - z‖²).

    Give `gamma` or `sigma`, but not both. With neither, gamma is 1.

    Parameters
    ----------
    gamma : float or None, default=None
        How fast the kernel falls with distance, 0 or more. Larger values allow a more winding
        boundary. It must be a number: "scale" and "auto" belong to the estimators.
    sigma : float or None, default=None
        The width of the Gaussian, above 0. It stands for gamma = 1 / (2 sigma²).

    Examples
    --------
    >>> from widemargin.kernels import RBF
    >>> RBF(gamma=0.5)([[0]], [[0], [1], [2]]).round(2)
    array([[1.  , 0.61, 0.14]])
    >>> RBF(sigma=1)([[0]], [[0], [1], [2]]).round(2)
    array([[1.  , 0.61, 0.14]])
    """

    def __init__(self, gamma: float | None = None, sigma: float | None = None) -> None:
        self.gamma = gamma
        self.sigma = sigma

    def _formula(self) -> Formula:
        if self.sigma is None:
            return Formula.of("rbf", gamma=1.0 if self.gamma is None else self.gamma)
        if self.gamma is not None:
            raise ValueError("RBF takes gamma or sigma, not both.")
        check_number("sigma", self.sigma, 0, above=True)
        return Formula.of("rbf", gamma=0.5 / self.sigma / self.sigma)


class Laplacian(Primitive):
    """The Laplacian kernel: exp(-gamma Σ |xᵢ - zᵢ|).

    Parameters
    ----------
    gamma : float, default=1.0
        How fast the kernel falls with distance, 0 or more.

    Examples
    --------
    >>> from widemargin.kernels import Laplacian
    >>> Laplacian(gamma=0.5)([[0, 0]], [[0, 0], [1, 0], [1, 1]]).round(2)
    array([[1.  , 0.61, 0.37]])
    """

    _form = "laplacian"

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma


class ChiSquared(Primitive):
    """The chi-squared kernel: exp(-gamma Σ (xᵢ - zᵢ)² / (xᵢ + zᵢ)).

    It is for histograms and counts, and refuses negative features. A feature that is 0 in both
    rows adds nothing to the sum.

    Parameters
    ----------
    gamma : float, default=1.0
        How fast the kernel falls with distance, 0 or more.

    Examples
    --------
    >>> from widemargin.kernels import ChiSquared
    >>> ChiSquared()([[0.5, 0.5]], [[0.5, 0.5], [1, 0]]).round(2)
    array([[1.  , 0.51]])
    """

    _form = "chi_squared"

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma


class Tanimoto(Primitive):
    """The Tanimoto kernel: x·z / (x·x + z·z - x·z).

    It is for fingerprints, as bits or counts. For bits, it is the number that are set in both rows
    over the number that are set in either. Between two rows of zeros it is 1.

    Examples
    --------
    >>> from widemargin.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 0]], [[1, 1, 0], [0, 1, 1], [0, 0, 1]]).round(2)
    array([[1.  , 0.33, 0.  ]])
    """

    _form = "tanimoto"


class Intersection(Primitive):
    """The histogram intersection kernel: Σ min(xᵢ, zᵢ).

    It is for histograms and counts, and refuses negative features.

    Examples
    --------
    >>> from widemargin.kernels import Intersection
    >>> Intersection()([[3, 1, 0]], [[2, 2, 2], [0, 0, 4]])
    array([[3., 0.]])
    """

    _form = "intersection"


class Matern(Primitive):
    """The Matérn kernel: p(r) exp(-r), with r = √(2 nu) ‖x - z‖ / length_scale.

    It gives rougher functions than `RBF` does.

    Parameters
    ----------
    length_scale : float, default=1.0
        The distance over which the kernel falls, above 0.
    nu : float, default=1.5
        The smoothness: 0.5, 1.5 or 2.5, for which p(r) is 1, 1 + r or 1 + r + r²/3.

    Examples
    --------
    >>> from widemargin.kernels import Matern
    >>> Matern(nu=1.5)([[0]], [[0], [1], [2]]).round(2)
    array([[1.  , 0.48, 0.14]])
    """

    def __init__(self, length_scale: float = 1.0, nu: float = 1.5) -> None:
        self.length_scale = length_scale
        self.nu = nu

    def _formula(self) -> Formula:
        check_number("length_scale", self.length_scale, 1e-150)
        check_number("nu", self.nu, infinite=True)
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"Matern takes a nu of 0.5, 1.5 or 2.5, and not {self.nu!r}.")
        gamma = 2 * self.nu / self.length_scale / self.length_scale
        return Formula.of("matern", gamma=gamma, degree=int(2 * self.nu))
