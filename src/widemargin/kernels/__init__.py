"""Kernels and their algebra.

Sums, products and positive multiples of kernels are kernels, as in `2 * RBF(sigma=1) + Linear()`.
Pass any of them as an estimator's `kernel`, or call one on rows to get its Gram matrix.
"""

from widemargin.kernels.base import Kernel, Normalized, Product, Scaled, Sum
from widemargin.kernels.gram import check_mercer
from widemargin.kernels.primitives import (
    RBF,
    ChiSquared,
    Intersection,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
    Tanimoto,
)
from widemargin.kernels.spectrum import Spectrum

__all__ = [
    "RBF",
    "ChiSquared",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Normalized",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Tanimoto",
    "check_mercer",
]
