"""Between our linear estimators and LIBLINEAR's model file."""

from typing import Any

import numpy as np

import widemargin
from widemargin.estimator import model_of, with_model
from widemargin.io.conversion import IMPORTED, unwrapped
from widemargin.io.files import PathLike
from widemargin.io.liblinear_model import (
    SOLVERS,
    LinearMachine,
    Solver,
    read_linear_machine,
    write_linear_machine,
)
from widemargin.linear_decision import WithLinearModel
from widemargin.models.linear import LinearModel
from widemargin.multiclass import JOINT

_FORMAT = "LIBLINEAR's model file"


def read_liblinear_model(path: PathLike) -> Any:
    """Read one of LIBLINEAR's model files as a fitted estimator.

    The file holds neither the training data nor `C`, so `C` keeps its default, and the certificate
    has the status "imported" and proves nothing.

    Parameters
    ----------
    path : str or PathLike
        The file, such as LIBLINEAR's `train` writes. It is unpacked if its name ends in .gz, .bz2
        or .xz.

    Returns
    -------
    estimator
        A `LinearSVC` or a `LinearSVR`; or for logistic regression, a `LinearClassifier`.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> from widemargin.io import read_liblinear_model, write_liblinear_model
    >>> fitted = LinearSVC().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    >>> write_liblinear_model(fitted, "linear.model")
    >>> model = read_liblinear_model("linear.model")
    >>> model.predict([[-3], [3]]).tolist(), model.certificate_.status
    ([0, 1], 'imported')
    """
    machine = read_linear_machine(path)
    functions, labels = machine.functions(), machine.labels
    coef, intercept = functions.normals, np.asarray(functions.intercept)
    if len(labels) == 1:
        raise ValueError(f"{path} has only one class, {labels[0]}.")
    if not functions.n_features:
        raise ValueError(f"{path} has no features.")
    if machine.solver.is_regression:
        model = LinearModel(coef=coef[0], intercept=intercept)
    else:
        order, sign = labels.argsort(), 1.0
        if len(labels) == 2:  # of Crammer and Singer's two functions, one is the other negated
            order, sign = order[:1] * 0, np.sign(labels[0] - labels[1]) * len(coef)
        coef, intercept = sign * coef[order], sign * intercept[order]
        model = LinearModel(classes=np.sort(labels), scheme="ovr", coef=coef, intercept=intercept)
    estimator = _estimator_for(machine.solver).set_params(fit_intercept=machine.bias > 0)
    return with_model(estimator, model, certificate_=IMPORTED, n_iter_=0)


def write_liblinear_model(model: Any, path: PathLike) -> None:
    """Write a fitted linear model as a model file that LIBLINEAR reads.

    The file names the LIBLINEAR solver that is nearest to the model's loss and penalty. In a
    prediction, that decides only whether there are probabilities.

    Parameters
    ----------
    model : estimator
        A fitted linear estimator, such as `LinearSVC` or `Ridge`, or a classifier of
        `widemargin.discriminant`.
    path : str or PathLike
        The file, which appears whole or not at all. It is compressed if its name ends in .gz, .bz2
        or .xz.

    Raises
    ------
    ValueError
        If the format cannot hold the model: for labels that are not 32-bit integers, several
        targets, or, among three classes or more, a score for each pair or a class without weight.
        It has no place for a kernel estimator, a `Pipeline`, a `TableModel` or a `Thresholded`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin import LinearSVC
    >>> from widemargin.io import write_liblinear_model
    >>> model = LinearSVC().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    >>> write_liblinear_model(model, "linear.model")
    >>> Path("linear.model").read_text().splitlines()[1:4]
    ['nr_class 2', 'label 1 0', 'nr_feature 1']
    """
    estimator = unwrapped(model, _FORMAT)
    if not isinstance(estimator, WithLinearModel):
        raise ValueError(f"{_FORMAT} cannot hold a {type(estimator).__name__}: use LIBSVM's.")
    fitted: LinearModel = model_of(estimator)
    normals, labels = fitted.normals, np.empty(0) if fitted.classes is None else fitted.classes
    if fitted.has_pairs:
        raise ValueError(f"{_FORMAT} has no multi_class={fitted.scheme!r}.")
    if fitted.has_weight is not None and fitted.n_classes > 2:
        raise ValueError(f"{_FORMAT} cannot hold a class that had no weight in the fit.")
    if not len(labels) and len(normals) > 1:
        raise ValueError(f"{_FORMAT} holds one target, and this model has {len(normals)}.")
    weights = np.column_stack([normals, np.broadcast_to(fitted.intercept, len(normals))])
    solver, bias = _solver_of(estimator, fitted), 1.0 if weights[:, -1].any() else -1.0
    if len(labels) == 2:
        labels = labels[::-1]
        weights = np.vstack([weights, -weights]) / 2 if solver.loss == JOINT else weights
    write_linear_machine(LinearMachine(solver, labels, weights, bias), path)


def _estimator_for(solver: Solver) -> Any:
    if solver.is_regression:
        return widemargin.LinearSVR(loss=solver.loss)
    if solver.loss == JOINT:
        return widemargin.LinearSVC(multi_class=JOINT)
    kind = widemargin.LinearClassifier if solver.loss == "log_loss" else widemargin.LinearSVC
    return kind(loss=solver.loss, penalty=solver.penalty)


def _solver_of(estimator: Any, fitted: LinearModel) -> Solver:
    """The nearest one. In a prediction, it decides only whether there are probabilities."""
    is_joint = getattr(estimator, "multi_class", "") == JOINT
    loss = JOINT if is_joint else getattr(estimator, "loss", "")
    able = [each for each in SOLVERS.values() if each.is_regression == (fitted.classes is None)]
    alike = [each for each in able if each.loss == loss] or [SOLVERS[2 if fitted.n_classes else 11]]
    return max(alike, key=lambda each: each.penalty == getattr(estimator, "penalty", "l2"))
