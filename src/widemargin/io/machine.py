"""A fitted kernel machine in LIBSVM's layout, which every conversion goes through."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.formula import FORMS, Formula
from widemargin.models.kernel import KernelModel
from widemargin.multiclass import class_pairs, pair_numbers

# In the order of LIBSVM's -s and -t flags.
ESTIMATORS = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")


def _empty() -> np.ndarray:
    return np.empty(0)


@dataclass
class Machine:
    """Each score is Σ coefficient · K(vector, x) - rho, and a positive one favours the first class
    of its pair. The vectors are grouped by class, and row j of `coefficients` holds each vector's
    coefficient against the j-th of the other classes. `support` are rows of the training data.
    """

    name: str
    kernel: dict[str, Any]  # scikit-learn's arguments, with gamma as a number
    vectors: Matrix
    support: np.ndarray
    coefficients: np.ndarray
    rho: np.ndarray
    labels: np.ndarray = field(default_factory=_empty)
    counts: np.ndarray = field(default_factory=_empty)
    prob_a: np.ndarray = field(default_factory=_empty)  # in regression, the Laplace scale
    prob_b: np.ndarray = field(default_factory=_empty)
    density_marks: np.ndarray = field(default_factory=_empty)
    index_base: int = 1
    lone_probability: bool = False  # whether a model of a single class was asked for one

    @property
    def is_precomputed(self) -> bool:
        return self.kernel["kernel"] == "precomputed"

    @classmethod
    def of(cls, model: KernelModel, name: str) -> Self:
        sign, factor = libsvm_sign(model.n_classes), model.formula and model.formula.sole_factor
        machine = cls(
            name,
            {"kernel": factor.name} | factor.arguments if factor else {"kernel": "precomputed"},
            model.support_vectors.copy(),
            model.support.copy(),
            sign * as_array(model.dual_coef),
            -sign * model.intercept,
        )
        if model.classes is not None:
            machine.labels, machine.counts = model.classes.copy(), model.n_support.copy()
            machine.prob_a, machine.prob_b = model.probA.copy(), model.probB.copy()
        return machine

    def model(self, shape_fit: tuple[int, int]) -> KernelModel:
        sign, arguments = libsvm_sign(len(self.labels)), dict(self.kernel)
        dual, in_csr = (
            sign * self.coefficients,
            is_sparse(self.vectors) and not self.is_precomputed,
        )
        is_classifier = len(self.labels) > 0
        return KernelModel(
            classes=self.labels if is_classifier else None,
            formula=None
            if self.is_precomputed
            else Formula.of(arguments.pop("kernel"), **arguments),
            shape_fit=shape_fit,
            support=self.support.astype(np.int32),
            support_vectors=np.empty((0, 0)) if self.is_precomputed else self.vectors,
            n_support=np.array(self.counts if is_classifier else [len(self.support)], np.int32),
            dual_coef=sp.csr_matrix(dual) if in_csr else dual,
            intercept=-sign * self.rho,
            probA=self.prob_a if is_classifier else _empty(),
            probB=self.prob_b,
        )

    def reordered(self, order: np.ndarray) -> Self:
        """The same classifier with its classes in the order `labels[order]`."""
        n_classes, place = len(order), np.argsort(order)
        old_class = np.repeat(np.arange(n_classes), self.counts)
        moved = np.argsort(place[old_class], kind="stable")
        own, lines = old_class[moved], np.arange(n_classes - 1)[:, None]
        other = order[lines + (lines >= place[own])]
        swapped = (own < other) != (place[own] < place[other])
        coefficients = self.coefficients[other - (other > own), moved] * np.where(swapped, -1, 1)
        pairs, signs = pair_origins(order)
        has_sigmoids = len(self.prob_a) > 0
        return replace(
            self,
            vectors=self.vectors if self.is_precomputed else self.vectors[moved],
            support=self.support[moved],
            coefficients=coefficients,
            rho=signs * self.rho[pairs],
            labels=self.labels[order],
            counts=self.counts[order],
            prob_a=self.prob_a[pairs] if has_sigmoids else self.prob_a,
            prob_b=signs * self.prob_b[pairs] if has_sigmoids else self.prob_b,
        )


def pair_origins(order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of the reordered classes: its old number, and -1 if its sides are swapped."""
    one, other = (order[side] for side in class_pairs(len(order)))
    return pair_numbers(one, other, len(order)), np.sign(other - one)


def kernel_arguments(kernel: str, values: dict[str, Any]) -> dict[str, Any]:
    """The name of a kernel, and those of the values that it uses."""
    used = FORMS[kernel].parameters if kernel in FORMS else ()
    return {"kernel": kernel} | {name: values[name] for name in used}


def libsvm_sign(n_classes: int) -> float:
    """With two classes, scikit-learn negates the scores, so that positive means the second."""
    return -1.0 if n_classes == 2 else 1.0
