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
    """Linear classifier with a choice of loss and penalty.

    It separates two classes, y = ±1, by the sign of f(x) = w·x + b. The fit minimises

        mean loss + alpha · penalty

    with the mean over the training rows, either exactly or by stochastic gradient descent (SGD).
    The intercept b is never penalised. More classes make several such binary problems.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge", "log_loss", "squared_error"}, default="hinge"
        What a row costs: "hinge" or "squared_hinge" for a support vector machine, "log_loss" for
        logistic regression, which also gives probabilities, or "squared_error" for least squares.

        In that order, they are max(0, 1 - y f), its square, log(1 + exp(-y f)) and ½(y - f)².
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        What keeps the weights small. "l2" is half the sum of their squares, and "l1" the sum of
        their absolute values, which sets some of them to exactly 0. "elasticnet" mixes the two, and
        None is no penalty.
    alpha : float, default=1e-4
        The strength of the penalty, at least 0. A larger value gives smaller weights, and a smaller
        one fits the training rows more closely.
    l1_ratio : float, default=0.15
        The share of "l1" in `penalty="elasticnet"`, from 0 to 1; the rest is "l2". Other penalties
        ignore it.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    solver : {"auto", "sgd"}, default="auto"
        "auto" picks an exact method, and proves its result optimal. "sgd" is stochastic gradient
        descent, which only comes near the optimum, and needs features of similar scales.
    tol : float or None, default=1e-4
        The exact solver stops once the objective is proved to be within this share of its minimum.
        SGD stops after 5 passes over the rows, or up to 50 if the rows are few, that each lower the
        objective by less than this share. None, for SGD only, runs all `max_iter` passes.
    max_iter : int, default=1000
        The most iterations on one problem: Newton steps and passes of coordinate descent, or SGD's
        passes over the rows. A fit that it stops short of `tol` gives a warning.
    multi_class : {"ovr", "ovo", "ovo_sum"}, default="ovr"
        How to handle more than two classes. "ovr" fits each class against the rest, "ovo" fits each
        pair of classes and counts their votes, and "ovo_sum" adds up the pairs' scores.
    class_weight : dict, "balanced" or None, default=None
        How much the rows of each class count. "balanced" gives every class the same total weight, a
        mapping gives each label a factor, and None treats all rows alike.

        The factors multiply `sample_weight`. A label that the dict leaves out gets 1.
    batch_size : int, default=1
        The number of rows in each step of SGD.
    learning_rate : {"auto", "constant", "1/k"}, default="auto"
        The size of SGD's steps. "auto" sets it from the data and lets it fall, "constant" keeps it
        at `eta0`, and "1/k" divides `eta0` by k at step k.
    eta0 : float, default=0.01
        The size of SGD's first step. It is ignored with `learning_rate="auto"`.
    average : bool, default=True
        Make SGD return the average of the weights over its steps, in which later steps count more.
        That lessens the noise, but loses the exact zeros of an "l1" penalty.
    shuffle : bool, default=True
        Make SGD take the rows in a new random order on each pass.
    random_state : int, RandomState or None, default=None
        The seed of SGD's order of rows; a whole number makes it repeatable. The exact solver
        ignores it.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    coef_ : ndarray of shape (n_problems, n_features)
        The feature weights w. Two classes have one row. More have one for each class, or under
        "ovo" and "ovo_sum" for each pair, in the order (0, 1), (0, 2), ..., (1, 2), ...
    intercept_ : ndarray of shape (n_problems,)
        The b of each row of `coef_`.
    multipliers_ : ndarray of shape (n_samples,)
        The dual variable α of each training row, which is 0 where the row has no effect on the
        model. Only after an exact fit to two classes, and not on a Dask cluster.
    margin_ : float
        1 / ‖w‖: the distance from the boundary to where f is ±1. Only with two classes.
    certificate_ : Certificate
        The evidence that the fit is optimal. SGD proves nothing, so after it `converged` is False,
        and `status` is "sgd" if it ended normally.
    n_iter_ : int
        The most iterations that any one problem took.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    Examples
    --------
    >>> from widemargin import LinearClassifier
    >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    >>> model = LinearClassifier("log_loss", alpha=0.1).fit(X, y)
    >>> model.predict_proba([[0], [1.5]]).round(1).tolist()
    [[0.5, 0.5], [0.1, 0.9]]

    Learning from a stream, one part at a time:

    >>> model = LinearClassifier(random_state=0)
    >>> for _ in range(10):
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> model.predict([[-3], [3]]).tolist()
    [0, 1]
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
        """Go on learning, by one pass of SGD over these rows, whatever `solver` is.

        It cannot use `class_weight="balanced"`, which needs all rows at once.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The next rows of the stream.
        y : array-like of shape (n_samples,)
            The class of each row.
        classes : array-like of shape (n_classes,), default=None
            Every label that the stream will hold. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts against the others of this call, at least 0.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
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
        """Estimate the probability of each class. Only with `loss="log_loss"`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`, and each row sums to 1.
        """
        model = self._fitted_model()
        return model.probabilities(self._answer(model.scores, X))

    @available_if(_is_logistic)
    @blockwise
    def predict_log_proba(self, X: RowsLike) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`. Only with `loss="log_loss"`.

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


class LinearRegressor(MeanLossModel, LinearRegression):
    """Linear regression with a choice of loss and penalty.

    It predicts f(x) = w·x + b. The fit minimises

        mean loss + alpha · penalty

    with the mean over the training rows, either exactly or by stochastic gradient descent (SGD).
    The intercept b is never penalised.

    Parameters
    ----------
    loss : str, default="squared_error"
        What a row's error costs. "squared_error" is half its square, and "huber" is the same up to
        `epsilon` and grows linearly beyond, which resists outliers. "epsilon_insensitive" is the
        part of the error beyond `epsilon`, and "squared_epsilon_insensitive" the square of that.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        What keeps the weights small. "l2" is half the sum of their squares, and "l1" the sum of
        their absolute values, which sets some of them to exactly 0. "elasticnet" mixes the two, and
        None is no penalty.
    alpha : float, default=1e-4
        The strength of the penalty, at least 0. A larger value gives smaller weights, and a smaller
        one fits the training rows more closely.
    l1_ratio : float, default=0.15
        The share of "l1" in `penalty="elasticnet"`, from 0 to 1; the rest is "l2". Other penalties
        ignore it.
    epsilon : float, default=0.1
        The size of error, in the units of the target, up to which the two insensitive losses are 0
        and "huber" is quadratic. "squared_error" ignores it.
    fit_intercept : bool, default=True
        Learn an intercept, the constant that is added to every score. Otherwise it is 0.
    solver : {"auto", "sgd"}, default="auto"
        "auto" picks an exact method, and proves its result optimal. "sgd" is stochastic gradient
        descent, which only comes near the optimum, and needs features of similar scales.
    tol : float or None, default=1e-4
        The exact solver stops once the objective is proved to be within this share of its minimum.
        SGD stops after 5 passes over the rows, or up to 50 if the rows are few, that each lower the
        objective by less than this share. None, for SGD only, runs all `max_iter` passes.
    max_iter : int, default=1000
        The most iterations on one problem: Newton steps and passes of coordinate descent, or SGD's
        passes over the rows. A fit that it stops short of `tol` gives a warning.
    batch_size : int, default=1
        The number of rows in each step of SGD.
    learning_rate : {"auto", "constant", "1/k"}, default="auto"
        The size of SGD's steps. "auto" sets it from the data and lets it fall, "constant" keeps it
        at `eta0`, and "1/k" divides `eta0` by k at step k.
    eta0 : float, default=0.01
        The size of SGD's first step. It is ignored with `learning_rate="auto"`.
    average : bool, default=True
        Make SGD return the average of the weights over its steps, in which later steps count more.
        That lessens the noise, but loses the exact zeros of an "l1" penalty.
    shuffle : bool, default=True
        Make SGD take the rows in a new random order on each pass.
    random_state : int, RandomState or None, default=None
        The seed of SGD's order of rows; a whole number makes it repeatable. The exact solver
        ignores it.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    verbose : int or bool, default=0
        Show the progress of the fit on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The feature weights w.
    intercept_ : ndarray of shape (1,)
        The constant b.
    certificate_ : Certificate
        The evidence that the fit is optimal. SGD proves nothing, so after it `converged` is False,
        and `status` is "sgd" if it ended normally.
    n_iter_ : int
        The number of iterations that the solver took.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    Examples
    --------
    >>> from widemargin import LinearRegressor
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9]  # y = 2x + 1, but for one outlier
    >>> model = LinearRegressor("huber", tol=1e-8).fit(X, y)
    >>> model.coef_.round(1).tolist(), model.intercept_.round(1).tolist()
    ([2.0], [1.0])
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
        """Go on learning, by one pass of SGD over these rows, whatever `solver` is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The next rows of the stream.
        y : array-like of shape (n_samples,)
            The target of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts against the others of this call, at least 0.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        with self._fitting(X, y, sample_weight, in_parts=True) as checked:
            self._fit_targets(*checked)
        return self
