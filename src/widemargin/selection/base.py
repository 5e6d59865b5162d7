"""What the tuners and the selector share: they are fitted by way of a plain `SVC` or `SVR`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import RowsLike
from widemargin.estimator import check_state, unless_set
from widemargin.scoring.metrics import scorers_positive
from widemargin.selection.study import Study
from widemargin.svm.base import TakesKernel
from widemargin.svm.kernel_choice import check_placement
from widemargin.validation import warn_if_misaligned


def _of_chosen_model(name: str) -> Any:
    def get(chooser: "Chooser") -> Any:
        check_is_fitted(chooser)
        return getattr(chooser._chosen_model(), name)

    return property(get, doc=f"The final model's `{name}`.")


class Chooser(TakesKernel):
    """Arguments that the plain model has too are passed on to it."""

    _plain: Any  # its class
    positive: Any = None  # regressors have none, nor have earlier releases' pickles
    __metadata_request__fit: ClassVar = {"groups": True}  # as scikit-learn's group splitters do

    def _new_model(self, **settings: Any) -> Any:
        arguments, known = self.get_params(deep=False), self._plain().get_params(deep=False)
        return self._plain(**{k: v for k, v in arguments.items() if k in known} | settings)

    @contextmanager
    def _studying(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Iterator[Study]:
        """Gives the checked data. A fit that fails leaves the last one intact."""
        model = self._new_model()
        model._check_arguments()
        check_placement(model, X)
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, groups=groups)
        with self._restoring_on_failure():
            self.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"}
            study = Study.of(self, model, self._training_rows(X), y, sample_weight)
            study.check_trainable(np.arange(len(study.labels)), "The data")
            if study.classes is not None:
                self.classes_ = study.classes
                if (positive := scorers_positive(study.y, self.positive)) is not None:
                    self.positive_ = positive
            yield study

    @unless_set
    def positive_(self) -> Any:
        """The class that `scoring` is about; None if that is left to scikit-learn's scorers."""
        return None

    def _check_model(self, name: str) -> None:
        model = getattr(self, name)
        if type(model) is not self._plain:
            raise ValueError(f"{name} is no {self._plain.__name__}")
        check_state(model)
        if not np.array_equal(getattr(self, "classes_", []), getattr(model, "classes_", [])):
            raise ValueError(f"classes_ are not those of {name}")

    def _chosen_model(self) -> Any:
        raise NotImplementedError

    def _its_input(self, X: Any) -> Any:
        """X as the chosen model takes it."""
        return X

    def _ask(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return getattr(self._chosen_model(), method)(self._its_input(X))

    agreement_ = _of_chosen_model("agreement_")
    certificate_, n_iter_, gamma_ = map(_of_chosen_model, ("certificate_", "n_iter_", "gamma_"))

    def predict(self, X: RowsLike) -> np.ndarray:
        """Predict with the final model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        predictions : ndarray of shape (n_samples,)
            The class of each row, or in regression its target.
        """
        return self._ask("predict", X)


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda chooser: hasattr(chooser._new_model(), method)


class ClassifierChooser(Chooser):
    def decision_function(self, X: RowsLike) -> np.ndarray:
        """Score each row with the final model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        scores : ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, f(x), which is positive for `classes_[1]`. With more, a column for
            each class, where higher is likelier; or under `decision_function_shape="ovo"` for each
            pair, where positive favours its first class.
        """
        return self._ask("decision_function", X)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: RowsLike) -> np.ndarray:
        """Estimate the probability of each class. Only with `probability=True`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`, and each row sums to 1.
        """
        return self._ask("predict_proba", X)

    @available_if(_model_has("predict_proba"))
    def predict_log_proba(self, X: RowsLike) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`. Only with `probability=True`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`.
        """
        return self._ask("predict_log_proba", X)
