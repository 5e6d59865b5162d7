"""A fitted kernel machine in LIBSVM's layout, which every conversion goes through."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.certificate import Certificate
from widemargin.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from widemargin.multiclass import class_pairs
from widemargin.validation import Matrix, as_array

# In the order of LIBSVM's -s and -t flags.
ESTIMATORS = ("SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR")
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")

IMPORTED = Certificate(False, "imported", None, None, None, None)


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
    def of(cls, model: Any, name: str, kernel: dict[str, Any]) -> Self:
        """From the public attributes of one of our estimators, or of scikit-learn's."""
        sign = _sign(getattr(model, "classes_", ()))
        dual = as_array(model.dual_coef_)
        vectors, support = model.support_vectors_.copy(), model.support_.copy()
        machine = cls(name, kernel, vectors, support, sign * dual, -sign * model.intercept_)
        machine.index_base = getattr(model, "index_base_", 1)
        if is_classifier(model):
            machine.labels, machine.counts = model.classes_.copy(), model.n_support_.copy()
            # scikit-learn's are private, and go from there too along with `probability`.
            state = vars(model)
            machine.prob_a, machine.prob_b = (
                np.array(state.get(f"prob{side}_", state.get(f"_prob{side}", [])), float)
                for side in "AB"
            )
        return machine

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

    def fitted_attributes(self, shape_fit: tuple[int, int]) -> dict[str, Any]:
        """The public attributes that our estimators and scikit-learn's store alike."""
        sign = _sign(self.labels)
        dual = np.ascontiguousarray(sign * self.coefficients)
        attributes = {
            "n_features_in_": shape_fit[1],
            "shape_fit_": shape_fit,
            "support_": self.support.astype(np.int32),
            "support_vectors_": np.empty((0, 0)) if self.is_precomputed else self.vectors,
            "dual_coef_": dual,
            "intercept_": -sign * self.rho,
            "fit_status_": 0,
            "n_iter_": np.zeros(len(self.rho), int) if len(self.labels) else 0,
        }
        if sp.issparse(attributes["support_vectors_"]):
            attributes["dual_coef_"] = sp.csr_matrix(dual)
        if len(self.labels):
            attributes |= {"classes_": self.labels, "class_weight_": np.ones(len(self.labels))}
        return attributes

    def estimator(self, shape_fit: tuple[int, int], **arguments: Any) -> Any:
        """One of our estimators, without a certificate. The labels must be in ascending order."""
        model = getattr(widemargin, self.name)(**self.kernel | arguments)
        vars(model).update(self.fitted_attributes(shape_fit))
        model._kernel, model.certificate_ = _kernel_object(**self.kernel), IMPORTED
        model.n_support_ = np.array(self.counts if len(self.labels) else [len(self.support)], "i4")
        if self.index_base == 0:
            model.index_base_ = 0
        if len(self.labels):
            model.probability = len(self.prob_a) > 0
            model.probA_, model.probB_ = self.prob_a, self.prob_b
            model._scheme, model._has_weight = "ovo", np.ones(len(self.labels), bool)
            model._norms, model._row_bounds = np.zeros(len(self.rho)), np.zeros(0)
            model._fingerprint = ""
        model._check_loaded()
        return model


def with_margin(model: Any) -> Any:
    """Complete an imported binary classifier with ‖w‖, which costs one prediction."""
    if len(getattr(model, "classes_", ())) == 2 and model.support_vectors_.shape[0]:
        scores = model.decision_function(model.support_vectors_) - model.intercept_
        model._norms = np.sqrt(np.maximum(model.dual_coef_ @ scores, 0))
    return model


def pair_origins(order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of the reordered classes: its old number, and -1 if its sides are swapped."""
    one, other = (order[side] for side in class_pairs(len(order)))
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * len(order) - first - 1) // 2 + second - first - 1, np.sign(other - one)


def unwrapped(model: Any, destination: str) -> Any:
    """The fitted estimator of ours that `model` is, or that it found by a search."""
    if not isinstance(model, BaseEstimator) or not type(model).__module__.startswith("widemargin."):
        raise TypeError(f"Expected a fitted widemargin model, not a {type(model).__name__}.")
    check_is_fitted(model)
    if isinstance(model, widemargin.TableModel):
        raise ValueError(
            f"{destination} cannot hold a TableModel's reading of text and gaps. Convert its "
            "`estimator_`, which takes the output of its `transform`."
        )
    return getattr(model, "best_estimator_", model)


def machine_of(model: Any, destination: str) -> Machine:
    """One of our kernel estimators, if LIBSVM's layout and kernels can hold it."""
    name = type(model).__name__
    if name not in ESTIMATORS:
        raise ValueError(f"{destination} cannot hold a {name}, which is no kernel machine.")
    if getattr(model, "_scheme", "ovo") != "ovo":
        raise ValueError(f"{destination} knows only votes, not multi_class={model._scheme!r}.")
    kernel = model._kernel
    names = {Linear: "linear", Polynomial: "poly", RBF: "rbf", Sigmoid: "sigmoid"}
    if isinstance(kernel, str):
        return Machine.of(model, name, {"kernel": kernel})
    if type(kernel) not in names:
        raise ValueError(f"{destination} has the kernels {', '.join(KERNELS)}, and not {kernel!r}.")
    [factor] = kernel._formula().factors
    return Machine.of(model, name, kernel_arguments(names[type(kernel)], factor._asdict()))


def kernel_arguments(kernel: str, values: dict[str, Any]) -> dict[str, Any]:
    """The name of a kernel, and those of the values that it uses."""
    used = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
    return {"kernel": kernel} | {name: values[name] for name in used.get(kernel, ())}


def _kernel_object(kernel: str, **arguments: Any) -> Kernel | str:
    kinds: dict[str, Any] = {"linear": Linear, "poly": Polynomial, "rbf": RBF, "sigmoid": Sigmoid}
    return kinds[kernel](**arguments) if kernel in kinds else kernel


def _sign(labels: Any) -> float:
    """With two classes, scikit-learn negates the scores, so that positive means the second."""
    return -1.0 if len(labels) == 2 else 1.0
