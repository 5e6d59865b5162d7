"""Linear models with any loss and any penalty."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from widemargin.arguments import ClassWeight, Seed, check_number
from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise
from widemargin.linear.classification import LinearClassification
from widemargin.linear.mean_loss import MeanLossModel
from widemargin.linear.regression import LinearRegression
from widemargin.models.decision import Decision
from widemargin.validation import check_labels


def _is_logistic(model: Any) -> bool:
    if model.loss != "log_loss":
        raise AttributeError("probabilities are only available with loss='log_loss'")
    return True


def _encode(y: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(y)}.")
    places = {label: place for place, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in y.tolist()], np.intp)
    except KeyError as unknown:
        raise ValueError(
            f"y has the class {unknown}, which partial_fit was not told of: its classes are "
            f"{classes.tolist()}. Pass all of them as `classes` on the first call."
        ) from None


class LinearClassifier(MeanLossModel, LinearClassification):
    """Minimises the mean loss + alpha·penalty, exactly or by SGD.

    Parameters
    ----------
    loss : "hinge", "squared_hinge", "log_loss" or "squared_error".
    penalty : "l2" (½‖w‖²), "l1", "elasticnet" or None. The intercept is never penalised.
    alpha : the strength of the penalty.
    l1_ratio : the 1-norm's share of "elasticnet".
    solver : "auto" is exact, and stops when the duality gap is within `tol`. "sgd" stops after some
        epochs that lower the objective by less than a share `tol`, or, with None, at `max_iter`.
    max_iter : the most Newton steps and passes of coordinate descent, or epochs of SGD.
    multi_class : "ovr", "ovo" or "ovo_sum".
    class_weight : None, "balanced" or a dict. It multiplies the weights of a class's rows.
    batch_size, learning_rate, eta0, average, shuffle, random_state : for SGD. The step is `eta0`
        under "constant", `eta0`/k at step k under "1/k", and set from the data under "auto".
    warm_start, max_time, n_jobs, verbose : as for `SVC`.

    Attributes
    ----------
    coef_, intercept_ : a row and an entry for each binary problem.
    certificate_ : what the fit has proved.
    multipliers_ : after an exact fit on two classes, the dual variable of each row.
    """

    _task = "classification"

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float | None = 1e-4,
        max_iter: int = 1000,
        multi_class: str = "ovr",
        class_weight: ClassWeight = None,
        batch_size: int = 1,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        average: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_arguments(locals())

    def partial_fit(
        self,
        X: RowsLike,
        y: ArrayLike,
        classes: ColumnLike = None,
        sample_weight: ColumnLike = None,
    ) -> Self:
        """One epoch of SGD on these rows, whatever `solver` is. The first call needs `classes`."""
        first = not self.__sklearn_is_fitted__()
        with self._fitting(X, y, sample_weight, in_parts=True) as (X, y, sample_weight, run):
            if self.class_weight == "balanced":
                raise ValueError(
                    "class_weight='balanced' needs all rows at once: give partial_fit a dict."
                )
            known = self._declared(classes, first)
            codes = _encode(y, known, X.shape[0])
            weights = self._weigh(known, codes, sample_weight)
            has_weight, scheme = np.bincount(codes, weights, len(known)) > 0, self.multi_class
            if not first:
                model = self._fitted_model()
                has_weight, scheme = has_weight | model.present, model.scheme
            if weights.any():
                decision = Decision(classes=known, scheme=scheme, has_weight=has_weight)
                self._fit_codes(X, codes, weights, decision, run)
            elif first:
                raise ValueError("Every row of the first call to partial_fit has weight zero.")
        return self

    def _declared(self, classes: Any, first: bool) -> np.ndarray:
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if first:
            return check_labels(self, np.ravel(classes), np.size(classes), may_be_distinct=True)[0]
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"classes={np.unique(classes).tolist()} is not the same as on the first call to "
                f"partial_fit, {self.classes_.tolist()}."
            )
        return self._fitted_model().classes

    @available_if(_is_logistic)
    @blockwise
    def predict_proba(self, X: RowsLike) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        model = self._fitted_model()
        return model.probabilities(self._answer(model.scores, X))

    @available_if(_is_logistic)
    @blockwise
    def predict_log_proba(self, X: RowsLike) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class LinearRegressor(MeanLossModel, LinearRegression):
    """Minimises the mean loss + alpha·penalty, exactly or by SGD.

    Parameters
    ----------
    loss : "squared_error" (½r²), "epsilon_insensitive", "squared_epsilon_insensitive" or "huber".
    epsilon : the residual up to which the loss is 0 or, for "huber", quadratic.

    The other arguments are those of `LinearClassifier`.
    """

    _task = "regression"
    epsilon: float

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        epsilon: float = 0.1,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float | None = 1e-4,
        max_iter: int = 1000,
        batch_size: int = 1,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        average: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("epsilon", self.epsilon, 0, above=self.loss == "huber")

    def partial_fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """One epoch of SGD on these rows, whatever `solver` is."""
        with self._fitting(X, y, sample_weight, in_parts=True) as checked:
            self._fit_targets(*checked)
        return self
