"""Fitted models to and from scikit-learn's classes of the same names.

scikit-learn has no public way to set a fitted SVM's state, or to read the number behind
`gamma="scale"`. This file alone touches those attributes, and checks the scores of its result.
"""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.svm import _classes as svm  # which no patch replaces
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.arrays import as_array, is_sparse
from widemargin.estimator import changed_arguments, check_state, model_of, with_model
from widemargin.io.conversion import IMPORTED, imported, machine_of, unknown_history, unwrapped
from widemargin.io.machine import ESTIMATORS, KERNELS, Machine, kernel_arguments, libsvm_sign
from widemargin.io.scalers import split_pipeline
from widemargin.models.kernel import KernelModel

_LINEAR = {"LinearSVC": svm, "LinearSVR": svm, "Ridge": linear_model, "Lasso": linear_model}
_PROBES = 20


def _gamma(model: KernelModel) -> float:
    factor = model.formula and model.formula.sole_factor
    return factor.arguments.get("gamma", 0.0) if factor else 0.0


def _libsvm_coefficients(model: KernelModel) -> Any:
    dual = np.ascontiguousarray(libsvm_sign(model.n_classes) * as_array(model.dual_coef))
    return _with_every_entry(dual) if is_sparse(model.support_vectors) else dual


# What scikit-learn's kernel machines keep beside their public attributes.
PRIVATE_FIELDS: dict[str, Callable[[KernelModel], Any]] = {
    "_sparse": lambda model: is_sparse(model.support_vectors),
    "_gamma": _gamma,
    "_dual_coef_": _libsvm_coefficients,
    "_intercept_": lambda model: libsvm_sign(model.n_classes) * model.intercept,
    "_n_support": lambda model: np.resize(model.n_support, max(2, model.n_classes)).astype("i4"),
    "_probA": lambda model: model.probA.copy(),
    "_probB": lambda model: model.probB.copy(),
    "_effective_probability": lambda model: len(model.probA) > 0,
}


def to_sklearn(model: Any) -> Any:
    """A fitted copy of a model, as scikit-learn's class of the same name.

    The copy predicts and unpickles without widemargin. With `probability=True` it predicts by
    votes, as scikit-learn does, and not the most probable class.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `OneClassSVM`, `SVR`, `NuSVR`, `LinearSVC`, `LinearSVR`, `Ridge` or
        `Lasso`. `SVCCV` and `SVRCV` give their best model. A `Pipeline` of the scalers that `save`
        takes, ending in such a model, gives one that is all scikit-learn's.

    Returns
    -------
    estimator
        scikit-learn's estimator, or a `Pipeline` that ends in it.

    Raises
    ------
    ValueError
        If scikit-learn lacks the model's class, kernel or `multi_class`; or if the copy scores some
        trial rows differently, which every conversion checks.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.io import to_sklearn
    >>> theirs = to_sklearn(SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]))
    >>> type(theirs).__module__.split(".")[0]
    'sklearn'
    >>> theirs.predict([[0.5], [4.5]])
    array([0, 1])
    """
    if type(model) is Pipeline:
        final = split_pipeline(model, "A conversion")[1]
        return _with_last_step(model, final, to_sklearn(final))
    model = unwrapped(model, "scikit-learn")
    name = type(model).__name__
    if name in _LINEAR:
        if (fitted := model_of(model)).has_pairs:
            raise ValueError(f"scikit-learn's {name} has no multi_class={fitted.scheme!r}.")
        if fitted.has_weight is not None and fitted.n_classes > 2:
            raise ValueError(f"scikit-learn's {name} cannot hold a class that had no weight.")
        return _checked(model, _linear_copy(model, getattr(_LINEAR[name], name)))
    if not hasattr(svm, name):
        raise ValueError(f"scikit-learn has no class that can hold a {name}. Try io.to_onnx.")
    machine, kind = machine_of(model, "scikit-learn"), getattr(svm, name)
    twin = kind(**_shared_arguments(model, kind) | machine.kernel)
    fitted = model_of(model)
    state = fitted.attributes() | unknown_history(fitted) | {"n_features_in_": fitted.n_features}
    state["support_vectors_"] = machine.vectors
    for private_there in ("n_support_", "probA_", "probB_"):
        state.pop(private_there, None)
    if is_sparse(state["support_vectors_"]):
        state["support_vectors_"] = _with_32_bit_indices(machine.vectors)
        state["dual_coef_"] = _with_every_entry(state["dual_coef_"].toarray())
    if name == "OneClassSVM":
        state["offset_"] = machine.rho
    vars(twin).update(state | {key: read(fitted) for key, read in PRIVATE_FIELDS.items()})
    return _checked(model, twin)


def from_sklearn(model: Any) -> Any:
    """A fitted copy of one of scikit-learn's models, as widemargin's class of the same name.

    Nothing is fitted again, so the certificate has the status "imported" and proves nothing. A
    kernel classifier goes on predicting by votes, even if it has probabilities.

    Parameters
    ----------
    model : estimator
        scikit-learn's `SVC`, `NuSVC`, `OneClassSVM`, `SVR`, `NuSVR`, `LinearSVC`, `LinearSVR`,
        `Ridge` or `Lasso`, fitted. Of a `Pipeline`, the last step is converted, and the others are
        copied.

    Returns
    -------
    estimator
        widemargin's estimator, or a `Pipeline` that ends in it.

    Raises
    ------
    TypeError
        If the model is of any other class, even a subclass of those.
    ValueError
        If its kernel is a callable; or if the copy scores some trial rows differently, which every
        conversion checks.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from widemargin.io import from_sklearn
    >>> ours = from_sklearn(SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]))
    >>> ours.predict([[0.5], [4.5]]), ours.certificate_.status
    (array([0, 1]), 'imported')
    """
    if type(model) is Pipeline:
        return _with_last_step(model, model[-1], from_sklearn(model[-1]))
    name = type(model).__name__
    home = _LINEAR.get(name, svm)
    if name not in (*ESTIMATORS, *_LINEAR) or type(model) is not getattr(home, name):
        names = ", ".join((*ESTIMATORS, *_LINEAR))
        raise TypeError(f"Expected one of scikit-learn's {names}, not {type(model)}.")
    check_is_fitted(model)
    kind = getattr(widemargin, name)
    if name in _LINEAR:
        twin = _linear_copy(model, kind)
        twin.certificate_ = IMPORTED
        check_state(with_model(twin, model_of(twin)))
        return _checked(model, twin)
    if model.kernel not in KERNELS:
        raise ValueError("A callable kernel cannot be converted: its training rows are private.")
    kernel = kernel_arguments(model.kernel, model.get_params() | {"gamma": float(model._gamma)})
    sign = libsvm_sign(len(getattr(model, "classes_", ())))
    solution = sign * as_array(model.dual_coef_), -sign * model.intercept_
    machine = Machine(name, kernel, model.support_vectors_, model.support_, *solution)
    if is_classifier(model):
        machine.labels, machine.counts = model.classes_, model.n_support_
        # These are private, and go from there along with `probability`.
        machine.prob_a, machine.prob_b = (vars(model).get(f"_prob{s}", np.zeros(0)) for s in "AB")
    return _checked(model, imported(machine, model.shape_fit_, **_shared_arguments(model, kind)))


def _with_last_step(pipeline: Pipeline, final: Any, twin: Any) -> Pipeline:
    return copy.deepcopy(pipeline, {id(final): twin})


def _shared_arguments(model: Any, kind: Any) -> dict[str, Any]:
    """The arguments that both classes have, except those that were left at their defaults."""
    changed, known = changed_arguments(model), kind().get_params(deep=False)
    return {name: copy.deepcopy(value) for name, value in changed.items() if name in known}


def _linear_copy(model: Any, kind: Any) -> Any:
    twin = kind(**_shared_arguments(model, kind))
    for name in ("n_features_in_", "classes_", "coef_", "intercept_", "n_iter_"):
        if hasattr(model, name):
            setattr(twin, name, copy.deepcopy(getattr(model, name)))
    return twin


def _with_32_bit_indices(matrix: Any) -> Any:
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def _with_every_entry(dense: np.ndarray) -> Any:
    """CSR that stores its zeros too, since scikit-learn reads `data` as the dense matrix."""
    matrix = sp.csr_matrix(np.ones(dense.shape))
    matrix.data[:] = dense.ravel()
    return matrix


def _checked(model: Any, twin: Any) -> Any:
    """The twin, with the model's column names, once both score some rows alike."""
    if hasattr(model, "feature_names_in_"):
        twin.feature_names_in_ = model.feature_names_in_.copy()
    probes = getattr(model, "support_vectors_", np.empty((0, 0)))[:_PROBES]
    if not probes.shape[0]:
        probes = np.random.default_rng(0).random((2, model.n_features_in_))
    elif is_sparse(probes):
        probes = _with_32_bit_indices(probes)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    with warnings.catch_warnings(action="ignore"):  # the probes have no column names
        wanted, found = getattr(model, method)(probes), getattr(twin, method)(probes)
    allowed = 1e-4 * (1 + np.abs(wanted).max())
    if wanted.shape != found.shape or np.abs(wanted - found).max() > allowed:
        raise ValueError(
            f"scikit-learn {sklearn.__version__} and widemargin score this model differently, so "
            "it is not converted. Features with large offsets can cause that: scale them."
        )
    return twin
