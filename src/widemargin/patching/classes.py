"""The classes that the patch puts in `sklearn.svm`. Pickles name them, so they stay here.

They are ours, but for what code that was written for scikit-learn may count on.
"""

import inspect
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.svm import _classes as originals

from widemargin.arrays import ColumnLike, RowsLike, is_dask, length_of
from widemargin.estimator import Model, model_of
from widemargin.io.machine import libsvm_sign
from widemargin.io.scikit_learn import PRIVATE_FIELDS
from widemargin.linear import svm as linear
from widemargin.linear.base import LinearEstimator, Objective
from widemargin.models.kernel import KernelModel
from widemargin.problems.training_set import entry_variance
from widemargin.svm import classifiers, one_class, regressors
from widemargin.svm.base import KernelMachine
from widemargin.svm.fitting import Task
from widemargin.svm.tasks import OneClass
from widemargin.validation import as_rows, check_labels, check_weights, class_weights

_NOTE = """widemargin's class, patched into scikit-learn.

Unlike what follows, it reads weights, predicts by votes, and treats rows on a one-class boundary as
scikit-learn does.

"""


def _described(kind: type) -> str:
    return _NOTE + inspect.cleandoc(kind.__doc__ or "")


def _private(name: str, public: str | None = None, is_signed: bool = False) -> Any:
    """A private field of scikit-learn's, read off the model. To set it sets the `public` one."""

    def read(estimator: KernelMachine) -> Any:
        value = PRIVATE_FIELDS[name](model_of(estimator))
        if isinstance(value, np.ndarray):  # an edit of this copy would be lost without a word
            value.flags.writeable = False
        return value

    def write(estimator: KernelMachine, value: Any) -> None:
        sign = libsvm_sign(model_of(estimator).n_classes) if is_signed else 1
        setattr(estimator, str(public), sign * value)

    return property(read, write if public else None)


class _Machine(KernelMachine):
    """It has the private fields that exporters read, and reads weights as scikit-learn does."""

    _impl: str
    _sparse, _gamma, _n_support = map(_private, ("_sparse", "_gamma", "_n_support"))
    _effective_probability = _private("_effective_probability")
    _dual_coef_ = _private("_dual_coef_", "dual_coef_", is_signed=True)
    _intercept_ = _private("_intercept_", "intercept_", is_signed=True)
    _probA, _probB = _private("_probA", "probA_"), _private("_probB", "probB_")

    def _fit(self, X: RowsLike, y: ColumnLike, sample_weight: ColumnLike) -> Self:
        given = {} if is_dask(X) else self._as_scikit_learn_reads(X, y, sample_weight)
        own = {name: getattr(self, name) for name in given}
        self.__dict__.update(given)
        try:
            return super()._fit(X, y, _not_negative(sample_weight))
        finally:
            self.__dict__.update(own)

    def _as_scikit_learn_reads(self, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
        """Values for the fit of those arguments that there take no notice of weights."""
        given: dict[str, Any] = {"class_weight": None} if self._impl == "nu_svc" else {}
        if sample_weight is None:
            return given
        if self._impl == "c_svc" and self.get_params()["class_weight"] == "balanced":
            classes, codes = check_labels(self, y, length_of(X))
            factors = class_weights("balanced", classes, codes, np.ones(len(codes)))
            given["class_weight"] = dict(zip(classes.tolist(), factors.tolist(), strict=True))
        if self.kernel in ("rbf", "poly", "sigmoid") and self.get_params()["gamma"] == "scale":
            rows = as_rows(X)
            variance = entry_variance(rows, np.arange(rows.shape[0]), np.ones(rows.shape[0]))
            given["gamma"] = 1 / (rows.shape[1] * variance) if variance else 1.0
        return given


def _not_negative(weights: Any) -> Any:
    return weights if weights is None or is_dask(weights) else np.asarray(weights, float).clip(0)


class _Voting(_Machine):
    """It predicts by the scores, even where it has probabilities."""

    @property
    def probability(self) -> bool:
        """scikit-learn's own default, which saved arguments may hold, is the word "deprecated"."""
        return (given := vars(self)["probability"]) != "deprecated" and given

    @probability.setter
    def probability(self, value: bool) -> None:
        self.__dict__.update(probability=value)

    def _adopt(self, model: Model) -> None:
        super()._adopt(_by_scores(model))

    def _revised(self, model: Model, fields: dict[str, Any]) -> Model:
        return _by_scores(super()._revised(model, fields))


def _by_scores(model: Model) -> Model:
    model = cast(KernelModel, model)
    return replace(model, most_probable=False) if model.most_probable else model


class SVC(_Voting, classifiers.SVC):
    __doc__ = _described(classifiers.SVC)
    _impl = "c_svc"


class NuSVC(_Voting, classifiers.NuSVC):
    __doc__ = _described(classifiers.NuSVC)
    _impl = "nu_svc"


class SVR(_Machine, regressors.SVR):
    __doc__ = _described(regressors.SVR)
    _impl = "epsilon_svr"


class NuSVR(_Machine, regressors.NuSVR):
    __doc__ = _described(regressors.NuSVR)
    _impl = "nu_svr"


class _PlainOneClass(OneClass):
    """The boundary is where the solver leaves it, so rows on it fall to either side."""

    functions = Task.functions


class OneClassSVM(_Machine, one_class.OneClassSVM):
    __doc__ = _described(one_class.OneClassSVM)
    _impl, _formulation = "one_class", _PlainOneClass


class _Linear(LinearEstimator):
    def _fitting(self, X: RowsLike, y: Any, sample_weight: Any, in_parts: bool = False) -> Any:
        return super()._fitting(X, y, _not_negative(sample_weight), in_parts)


class LinearSVC(_Linear, linear.LinearSVC):
    __doc__ = _described(linear.LinearSVC)
    _cached_classes: tuple[np.ndarray, np.ndarray] | None = None  # only during a fit
    _predict_proba_lr = originals.LinearSVC._predict_proba_lr

    def _weigh(self, classes: np.ndarray, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        """Against the rest, a class's weight counts only in the problem that is its own."""
        if self.class_weight is None or len(classes) == 2 or self.multi_class != "ovr":
            return super()._weigh(classes, codes, sample_weight)
        weights = check_weights(sample_weight, len(codes))
        factors = class_weights(self.class_weight, classes, codes, weights)
        if not factors.all():  # the solvers take no row without a cost
            return weights * factors[codes]
        self._cached_classes = codes[weights > 0], factors
        return weights

    def _objective(self, number: int, weights: np.ndarray) -> Objective:
        if self._cached_classes is not None:
            codes, factors = self._cached_classes
            weights = weights * np.where(codes == number, factors[number], 1.0)
        return super()._objective(number, weights)

    def _fit_codes(self, *arguments: Any) -> None:
        super()._fit_codes(*arguments)
        self.__dict__.pop("_cached_classes", None)


class LinearSVR(_Linear, linear.LinearSVR):
    __doc__ = _described(linear.LinearSVR)


for _kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM):  # for modules that were imported earlier
    getattr(originals, _kind.__name__).register(_kind)
