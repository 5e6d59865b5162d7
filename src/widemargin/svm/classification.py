"""What `SVC` and `NuSVC` share: classes, their weights, and the answers about rows."""

from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin import multiclass
from widemargin.arguments import ClassWeight, Seed, check_choice, check_flags
from widemargin.arrays import ColumnLike, RowsLike, as_array
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.certificate import APPROXIMATION, UNVERIFIED
from widemargin.estimator import Model
from widemargin.models.kernel import KernelModel
from widemargin.svm.base import KernelMachine
from widemargin.svm.fitting import KernelFit
from widemargin.svm.tasks import Classification


def _gives_probabilities(model: Any) -> bool:
    if not model.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelMachine):
    probability: bool
    class_weight: ClassWeight
    decision_function_shape: str
    break_ties: bool
    random_state: Seed
    multi_class: str

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flags(self, "probability", "break_ties")
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_choice("multi_class", self.multi_class, multiclass.SCHEMES)

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit the classifier to labelled rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or their square kernel matrix with `kernel="precomputed"`. A Dask
            collection is fitted on its cluster.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.

        Returns
        -------
        self : estimator
            This estimator, fitted.

        Raises
        ------
        NotSeparableError
            If C is infinite, and the kernel cannot separate the classes.
        """
        return self._fit(X, y, sample_weight)

    def _report(self, fit: KernelFit) -> None:
        self.n_iter_ = fit.answers.iterations
        self.class_weight_ = cast(Classification, fit.task).class_weights

    def _revised(self, model: Model, fields: dict[str, Any]) -> Model:
        if "probA" in fields and self.certificate_.status != "imported":
            fields["most_probable"] = len(fields["probA"]) > 0
        return super()._revised(model, fields)

    def _binary_model(self, name: str) -> KernelModel:
        if (model := self._fitted_model()).n_classes != 2:
            raise AttributeError(f"{name} is only available with two classes")
        return model

    @property
    def multipliers_(self) -> np.ndarray:
        """The Lagrange multiplier α >= 0 of each training row. Only with two classes."""
        model = self._binary_model("multipliers_")
        if self.certificate_ == APPROXIMATION:
            raise AttributeError(
                "a compressed model has no multipliers_: its weights solve no dual"
            )
        multipliers = np.zeros(model.shape_fit[0])
        multipliers[model.support] = np.abs(as_array(model.dual_coef)[0])
        return multipliers

    @property
    def margin_(self) -> float:
        """1 / ‖w‖: half the margin's width in feature space. Only with two classes."""
        norms = self._binary_model("margin_").norms
        if self.certificate_.parts == (UNVERIFIED,):
            return float("nan")
        return float(1 / norms[0]) if norms is not None and norms[0] else float("inf")

    @blockwise
    def decision_function(self, X: RowsLike) -> np.ndarray:
        """Score each row: the further from a tie, the surer its class.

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
        model, by_pair = self._fitted_model(), self.decision_function_shape == "ovo"
        return self._scores(model, X, partial(model.decision_function, by_pair=by_pair))

    score = scores_blockwise(ClassifierMixin.score)

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """Predict the class of each row.

        After a fit with `probability=True`, that is the most probable class. A model imported from
        another library predicts as it did there, by its scores alone.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        model = self._fitted_model()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        device = self._scoring_device()
        return model.predict(self._new_rows(model, X, device), self.break_ties, self.n_jobs, device)

    @available_if(_gives_probabilities)
    @blockwise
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
        if not len((model := self._fitted_model()).probA):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._scores(model, X, model.probabilities)

    @available_if(_gives_probabilities)
    @blockwise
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
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
