"""Kernel objects, which can be combined, tuned and saved with a model.

Pass one as an estimator's `kernel`, which then ignores its own `gamma`, `degree` and `coef0`. Or
call it: `kernel(X, Z)` is the matrix of its values between the rows of X and those of Z, and
`kernel(X)` is the Gram matrix of X.

- For any numbers: `Linear`, `Polynomial`, `RBF`, `Laplacian`, `Matern` and `Sigmoid`.
- For histograms and counts: `ChiSquared`, `Intersection` and `Tanimoto`.
- For strings: `Spectrum`.
- Made from other kernels: `Sum`, `Product` and `Scaled`, which `+` and `*` give, and `Normalized`.
- For your own: subclass `Kernel`, and test it with `check_mercer`.

Examples
--------
>>> from widemargin import SVC
>>> from widemargin.kernels import RBF, Linear
>>> model = SVC(kernel=2 * RBF(sigma=1) + Linear())
>>> model.set_params(kernel__left__weight=0.5).kernel
Sum(left=Scaled(kernel=RBF(sigma=1), weight=0.5), right=Linear())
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
