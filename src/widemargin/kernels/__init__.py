"""Kernels and their algebra.

Sums, products and positive multiples of kernels are kernels, as in `2 * RBF(sigma=1) + Linear()`.
Pass any of them as an estimator's `kernel`, or call one on rows to get its Gram matrix.
"""

from widemargin.kernels.base import Kernel, Product, Scaled, Sum
from widemargin.kernels.gram import check_mercer
from widemargin.kernels.primitives import RBF, ChiSquared, Laplacian, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "ChiSquared",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
    "check_mercer",
]
