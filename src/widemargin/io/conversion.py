"""Between our estimators and a `Machine`, and so LIBSVM's model file."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.arguments import check_number
from widemargin.certificate import Certificate
from widemargin.estimator import model_of, with_model
from widemargin.inspection.wrappers import has_threshold
from widemargin.io.files import PathLike
from widemargin.io.libsvm_lines import MAX_INDEX
from widemargin.io.libsvm_model import read_machine, write_machine
from widemargin.io.machine import ESTIMATORS, KERNELS, Machine
from widemargin.models.kernel import KernelModel

IMPORTED = Certificate(False, "imported", None, None, None, None)
_FORMAT = "LIBSVM's model file"


def read_libsvm_model(path: PathLike, *, n_features: int | None = None) -> Any:
    """Read one of LIBSVM's model files as a fitted estimator.

    A classifier predicts by votes, as LIBSVM does by default, even if it has probabilities. The
    file holds neither the training data nor `C`, `nu` and `epsilon`, so those arguments keep their
    defaults, and the certificate has the status "imported" and proves nothing.

    Parameters
    ----------
    path : str or PathLike
        The file, such as `svm-train` writes. It is unpacked if its name ends in .gz, .bz2 or .xz.
    n_features : int or None, default=None
        The number of features; for a precomputed kernel, of training rows. The file does not state
        it, so give it if it is above the highest index there.

    Returns
    -------
    estimator
        An `SVC`, `NuSVC`, `OneClassSVM`, `SVR` or `NuSVR`, as the file says.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.io import read_libsvm_model, write_libsvm_model
    >>> write_libsvm_model(SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]), "svm.model")
    >>> model = read_libsvm_model("svm.model")
    >>> model.predict([[0.5], [4.5]]).tolist(), model.certificate_.status
    ([0, 1], 'imported')
    """
    machine = read_machine(path)
    if len(machine.labels) == 1:
        raise ValueError(f"{path} has only one class, {machine.labels[0]}.")
    if len(machine.labels):
        machine = machine.reordered(np.argsort(machine.labels))
    n_rows = int(machine.support.max(initial=0)) + 1
    width = n_rows if machine.is_precomputed else machine.vectors.shape[1]
    if n_features is not None:
        check_number("n_features", n_features, width, MAX_INDEX, whole=True)
        width = int(n_features)
    machine.vectors.resize(len(machine.support), width)
    return imported(machine, (width if machine.is_precomputed else n_rows, width))


def write_libsvm_model(model: Any, path: PathLike) -> None:
    """Write a fitted kernel estimator as a model file that LIBSVM reads, with all its digits.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `OneClassSVM`, `SVR` or `NuSVR`. `SVCCV` and `SVRCV` are written as
        their best model.
    path : str or PathLike
        The file, which appears whole or not at all. It is compressed if its name ends in .gz, .bz2
        or .xz.

    Raises
    ------
    ValueError
        If the format cannot hold the model. It needs a linear, polynomial, RBF, sigmoid or
        precomputed kernel, labels that are 32-bit integers, and `multi_class="ovo"` without
        `break_ties`. It has no place for a `Pipeline`, a `TableModel` or a `Thresholded`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin import SVC
    >>> from widemargin.io import write_libsvm_model
    >>> model = SVC(gamma=0.5).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> write_libsvm_model(model, "svm.model")
    >>> Path("svm.model").read_text().splitlines()[:3]
    ['svm_type c_svc', 'kernel_type rbf', 'gamma 0.5']
    """
    estimator = unwrapped(model, _FORMAT)
    machine = machine_of(estimator, _FORMAT)
    if getattr(estimator, "break_ties", False) and len(machine.labels) > 2:
        raise ValueError(f"{_FORMAT} cannot hold break_ties=True: set it to False first.")
    write_machine(replace(machine, index_base=getattr(model, "index_base_", 1)), path)


def searched(model: Any) -> Any:
    """The fitted estimator of ours that `model` is, or that it found by a search."""
    if not isinstance(model, BaseEstimator) or not type(model).__module__.startswith("widemargin."):
        raise TypeError(f"Expected a fitted widemargin model, not a {type(model).__name__}.")
    check_is_fitted(model)
    return getattr(model, "best_estimator_", model)


def unwrapped(model: Any, destination: str) -> Any:
    """As `searched`, for a destination that holds nothing around the estimator."""
    if isinstance(model, Pipeline):
        lost, inner = "a Pipeline's scaling", "last step"
    elif isinstance(model := searched(model), widemargin.TableModel):
        lost, inner = "a TableModel's reading and scaling of columns", "`estimator_`"
    elif has_threshold(model):
        lost, inner = "a threshold", "`estimator_`"
    else:
        return model
    raise ValueError(
        f"{destination} cannot hold {lost}. ONNX can; or, in Python, convert only its {inner}."
    )


def machine_of(estimator: Any, destination: str) -> Machine:
    """One of our kernel estimators, if LIBSVM's layout and kernels can hold it."""
    name = type(estimator).__name__
    if name not in ESTIMATORS:
        raise ValueError(f"{destination} cannot hold a {name}, which is no kernel machine.")
    model = model_of(estimator)
    if model.scheme != "ovo":
        raise ValueError(f"{destination} knows only votes, not multi_class={model.scheme!r}.")
    is_known = model.formula is None or any(map(model.formula.is_plain, KERNELS))
    if model.function is not None or not is_known:
        known = ", ".join(KERNELS)
        raise ValueError(f"{destination} has the kernels {known}, and not {estimator.kernel!r}.")
    return Machine.of(model, name)


def unknown_history(model: KernelModel) -> dict[str, Any]:
    """The attributes that tell of a fit, for a model that was fitted elsewhere."""
    if not model.n_classes:
        return {"fit_status_": 0, "n_iter_": 0}
    counts, weights = np.zeros(model.n_problems, int), np.ones(model.n_classes)
    return {"fit_status_": 0, "n_iter_": counts, "class_weight_": weights}


def imported(machine: Machine, shape_fit: tuple[int, int], **arguments: Any) -> Any:
    """One of our estimators, without a certificate. The labels must be in ascending order."""
    model = machine.model(shape_fit)
    if model.n_classes == 2 and model.formula is not None:
        model = model.with_norms()
    estimator = getattr(widemargin, machine.name)(**machine.kernel | arguments)
    if model.n_classes:
        estimator.probability = len(model.probA) > 0
    origin = {"index_base_": 0} if machine.index_base == 0 else {}
    return with_model(estimator, model, certificate_=IMPORTED, **unknown_history(model) | origin)
