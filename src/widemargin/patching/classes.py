"""The classes that the patch puts in `sklearn.svm`. Pickles name them, so they stay here.

They are ours, but for what code that was written for scikit-learn may count on.
"""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.svm import _classes as originals

from widemargin.arrays import ColumnLike, RowsLike, is_dask
from widemargin.estimator import Model, model_of
from widemargin.io.machine import libsvm_sign
from widemargin.io.scikit_learn import PRIVATE_FIELDS
from widemargin.linear import svm as linear
from widemargin.linear.base import Objective
from widemargin.models.kernel import KernelModel
from widemargin.svm import classifiers, one_class, regressors
from widemargin.svm.base import KernelMachine
from widemargin.validation import check_weights, class_weights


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
    """It has the private fields that exporters read, and drops rows of negative weight."""

    _impl: str
    _sparse, _gamma, _n_support = map(_private, ("_sparse", "_gamma", "_n_support"))
    _effective_probability = _private("_effective_probability")
    _dual_coef_ = _private("_dual_coef_", "dual_coef_", is_signed=True)
    _intercept_ = _private("_intercept_", "intercept_", is_signed=True)
    _probA, _probB = _private("_probA", "probA_"), _private("_probB", "probB_")

    def _fit(self, X: RowsLike, y: ColumnLike, sample_weight: ColumnLike) -> Self:
        if sample_weight is not None and not is_dask(sample_weight):
            sample_weight = np.maximum(np.asarray(sample_weight, np.float64), 0)
        return super()._fit(X, y, sample_weight)


class _Voting(_Machine):
    """It predicts by the scores, even where it has probabilities."""

    def _adopt(self, model: Model) -> None:
        super()._adopt(_by_scores(model))

    def _revised(self, model: Model, fields: dict[str, Any]) -> Model:
        return _by_scores(super()._revised(model, fields))


def _by_scores(model: Model) -> Model:
    model = cast(KernelModel, model)
    return replace(model, most_probable=False) if model.most_probable else model


class SVC(_Voting, classifiers.SVC):
    __doc__ = classifiers.SVC.__doc__
    _impl = "c_svc"


class NuSVC(_Voting, classifiers.NuSVC):
    __doc__ = classifiers.NuSVC.__doc__
    _impl = "nu_svc"


class SVR(_Machine, regressors.SVR):
    __doc__ = regressors.SVR.__doc__
    _impl = "epsilon_svr"


class NuSVR(_Machine, regressors.NuSVR):
    __doc__ = regressors.NuSVR.__doc__
    _impl = "nu_svr"


class OneClassSVM(_Machine, one_class.OneClassSVM):
    __doc__ = one_class.OneClassSVM.__doc__
    _impl = "one_class"


class LinearSVC(linear.LinearSVC):
    __doc__ = linear.LinearSVC.__doc__
    _cached_classes: tuple[np.ndarray, np.ndarray] | None = None  # only during a fit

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


class LinearSVR(linear.LinearSVR):
    __doc__ = linear.LinearSVR.__doc__


for _kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM):  # for modules that were imported earlier
    getattr(originals, _kind.__name__).register(_kind)
