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
    """x·z"""

    _form = "linear"

    def feature_map(self, X: RowsLike) -> Matrix:
        """The features whose dot products are the kernel: a copy of X."""
        return as_rows(X).copy()


class Polynomial(Primitive):
    """(coef0 + gamma x·z) ** degree"""

    _form = "poly"

    def __init__(self, degree: int = 3, gamma: float = 1.0, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def feature_map(self, X: RowsLike) -> np.ndarray:
        """The weighted monomials whose dot products are the kernel, lowest degree first."""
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
    """tanh(coef0 + gamma x·z), which is indefinite on most data."""

    _form = "sigmoid"

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0


class RBF(Primitive):
    """exp(-gamma ‖x - z‖²). Give `gamma`, or `sigma` for gamma = 1 / (2 sigma²); else gamma = 1."""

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
    """exp(-gamma Σ |xᵢ - zᵢ|)"""

    _form = "laplacian"

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma


class ChiSquared(Primitive):
    """exp(-gamma Σ (xᵢ - zᵢ)² / (xᵢ + zᵢ)), for features that are not negative."""

    _form = "chi_squared"

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma


class Tanimoto(Primitive):
    """x·z / (x·x + z·z - x·z), for fingerprints as bits or counts. Two empty rows have 1."""

    _form = "tanimoto"


class Intersection(Primitive):
    """Σ min(xᵢ, zᵢ), for histograms and other features that are not negative."""

    _form = "intersection"


class Matern(Primitive):
    """p(r) exp(-r) with r = √(2 nu) ‖x - z‖ / length_scale, which is rougher than `RBF`.

    p(r) is 1, 1 + r or 1 + r + r²/3, for a `nu` of 0.5, 1.5 or 2.5.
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
