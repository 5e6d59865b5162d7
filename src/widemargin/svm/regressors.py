"""`SVR` and `NuSVR`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise, scores_blockwise
from widemargin.svm.base import KernelMachine
from widemargin.svm.tasks import NuRegression, Regression


class KernelRegressor(RegressorMixin, KernelMachine):
    C: float

    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> Self:
        """Fit the regressor to rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or their square kernel matrix with `kernel="precomputed"`. A Dask
            collection is fitted on its cluster.
        y : array-like of shape (n_samples,)
            The target of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.

        Returns
        -------
        self : estimator
            This estimator, fitted.

        Raises
        ------
        NotSeparableError
            If C is infinite, and no function of this kernel is within `epsilon` of every target.
        """
        return self._fit(X, y, sample_weight)

    score = scores_blockwise(RegressorMixin.score)

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        targets : ndarray of shape (n_samples,)
            The value of f on each row.
        """
        return self._scores(self._fitted_model(), X)


class SVR(KernelRegressor):
    """Support vector regression, with a kernel for curved functions.

    It predicts f(x) = w·φ(x) + b, where φ maps a row into the kernel's feature space. The fit finds
    the w and b that minimise

        ½‖w‖² + C Σ max(0, |y - f(x)| - epsilon)

    with the sum over the training rows. Give the features similar scales first. `C`, `epsilon` and
    `tol` are in the units of y, and their defaults suit a y whose deviation is about 1. It takes
    the place of `sklearn.svm.SVR`.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        How the similarity of two rows is measured: "linear", "poly", "rbf", "sigmoid", or a kernel
        from `widemargin.kernels`, such as `Laplacian(gamma=0.5)`.

        For rows x and z, the names stand for x·z, (gamma x·z + coef0)^degree, exp(-gamma ‖x - z‖²)
        and tanh(gamma x·z + coef0). Only the named kernels use `gamma`, `degree` and `coef0`: a
        kernel object has its own. A function `kernel(X, Z)` must return the matrix of values
        between two sets of rows. With "precomputed", X is itself that matrix, with a column for
        each training row.
    degree : int, default=3
        The degree of the "poly" kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The scale of the "rbf", "poly" and "sigmoid" kernels: a larger value lets the model bend
        more sharply. Give a number, "scale" for 1 / (number of features * variance of all values in
        the data), or "auto" for 1 / number of features.
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels. Other kernels ignore it.
    tol : float, default=1e-3
        The solver stops once the conditions for an optimum hold to within this. A smaller value
        gives a more exact model, and takes longer.

        It bounds `certificate_.kkt_violation`, which is checked in float64 over all rows.
    C : float, default=1.0
        The cost of errors on the training rows, above 0. A larger value fits those rows more
        closely, and a smaller one gives a smoother model.

        `float("inf")` asks for the flattest function that is within `epsilon` of every target.
    epsilon : float, default=0.1
        Errors up to this size, in the units of the target, cost nothing. A larger value usually
        leaves fewer support vectors.
    shrinking : bool, default=True
        Let the solver set aside rows that seem settled, which usually saves time. All rows are
        still checked at the end.
    cache_size : float, default=200
        The most memory, in megabytes, for keeping kernel values. More can speed up a fit on data
        with many features.
    verbose : bool, default=False
        Show the progress of the fit on standard error.
    max_iter : int, default=-1
        The most steps that the solver may take on one problem, such as a pair of classes; -1 sets
        no limit. A fit that it cuts short gives a warning.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    device : str, default="cpu"
        Where kernel values are computed: "cpu", or a PyTorch device such as "cuda", "cuda:1" or
        "mps", which needs the extra `widemargin[gpu]`.

        "torch:cpu" is PyTorch on the CPU. With any PyTorch device X may be a tensor, but the kernel
        cannot be precomputed, or one that Python computes.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.

    Attributes
    ----------
    support_ : ndarray of shape (n_vectors,)
        The positions in the training data of the support vectors: the rows on which f depends.
    support_vectors_ : ndarray or csr_matrix of shape (n_vectors, n_features)
        Those rows, read-only, and sparse if X was. It is empty if the kernel is precomputed, or one
        that Python computes.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or csr_matrix of shape (1, n_vectors)
        The coefficient β of each support vector v in f(x) = Σ β K(v, x) + b.
    intercept_ : ndarray of shape (1,)
        The constant b.
    coef_ : ndarray or csr_matrix of shape (1, n_features)
        The feature weights w. Only with the linear kernel.
    gamma_ : float
        The gamma that the fit used, such as the one that "scale" gave. Only if the kernel has
        exactly one.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    n_iter_ : int
        The number of steps that the solver took.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    SVRCV : Chooses C and gamma by cross-validation.
    LinearSVR : A linear model, for very many rows or features.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVR
    >>> X = np.linspace(0, 6, 50).reshape(-1, 1)
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

    epsilon: float
    _formulation = Regression

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())


class NuSVR(KernelRegressor):
    """Support vector regression that finds its own tolerance for errors.

    It is `SVR` with a share, `nu`, in place of epsilon. It predicts f(x) = w·φ(x) + b, where φ maps
    a row into the kernel's feature space. Errors within a tube of ±ε around f cost nothing. For n
    training rows, the fit finds the w, b and ε that minimise

        ½‖w‖² + C (nu n ε + Σ max(0, |y - f(x)| - ε))

    Give the features similar scales first. `C` and `tol` are in the units of y, and their defaults
    suit a y whose deviation is about 1. It takes the place of `sklearn.svm.NuSVR`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows lie outside the tube in which errors cost nothing,
        and at least this share are support vectors. It must be above 0 and at most 1.
    C : float, default=1.0
        The cost of errors on the training rows: finite, and above 0. A larger value fits those rows
        more closely, and a smaller one gives a smoother model.
    kernel : str, Kernel or callable, default="rbf"
        How the similarity of two rows is measured: "linear", "poly", "rbf", "sigmoid", or a kernel
        from `widemargin.kernels`, such as `Laplacian(gamma=0.5)`.

        For rows x and z, the names stand for x·z, (gamma x·z + coef0)^degree, exp(-gamma ‖x - z‖²)
        and tanh(gamma x·z + coef0). Only the named kernels use `gamma`, `degree` and `coef0`: a
        kernel object has its own. A function `kernel(X, Z)` must return the matrix of values
        between two sets of rows. With "precomputed", X is itself that matrix, with a column for
        each training row.
    degree : int, default=3
        The degree of the "poly" kernel. Other kernels ignore it.
    gamma : float or {"scale", "auto"}, default="scale"
        The scale of the "rbf", "poly" and "sigmoid" kernels: a larger value lets the model bend
        more sharply. Give a number, "scale" for 1 / (number of features * variance of all values in
        the data), or "auto" for 1 / number of features.
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels. Other kernels ignore it.
    shrinking : bool, default=True
        Let the solver set aside rows that seem settled, which usually saves time. All rows are
        still checked at the end.
    tol : float, default=1e-3
        The solver stops once the conditions for an optimum hold to within this. A smaller value
        gives a more exact model, and takes longer.

        It bounds `certificate_.kkt_violation`, which is checked in float64 over all rows.
    cache_size : float, default=200
        The most memory, in megabytes, for keeping kernel values. More can speed up a fit on data
        with many features.
    verbose : bool, default=False
        Show the progress of the fit on standard error.
    max_iter : int, default=-1
        The most steps that the solver may take on one problem, such as a pair of classes; -1 sets
        no limit. A fit that it cuts short gives a warning.
    n_jobs : int or None, default=None
        The number of threads, which does not change the model. None takes the cores that this
        process may use, -1 all cores, and -2 all but one.
    device : str, default="cpu"
        Where kernel values are computed: "cpu", or a PyTorch device such as "cuda", "cuda:1" or
        "mps", which needs the extra `widemargin[gpu]`.

        "torch:cpu" is PyTorch on the CPU. With any PyTorch device X may be a tensor, but the kernel
        cannot be precomputed, or one that Python computes.
    max_time : float or None, default=None
        Seconds after which the fit stops, warns, and keeps the model that it has reached. None sets
        no limit.
    warm_start : bool, default=False
        Start from this estimator's last fit, or from where `max_time` or Ctrl-C stopped it. That
        saves time when the data or the arguments have changed little.

    Attributes
    ----------
    support_ : ndarray of shape (n_vectors,)
        The positions in the training data of the support vectors: the rows on which f depends.
    support_vectors_ : ndarray or csr_matrix of shape (n_vectors, n_features)
        Those rows, read-only, and sparse if X was. It is empty if the kernel is precomputed, or one
        that Python computes.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or csr_matrix of shape (1, n_vectors)
        The coefficient β of each support vector v in f(x) = Σ β K(v, x) + b.
    intercept_ : ndarray of shape (1,)
        The constant b.
    coef_ : ndarray or csr_matrix of shape (1, n_features)
        The feature weights w. Only with the linear kernel.
    gamma_ : float
        The gamma that the fit used, such as the one that "scale" gave. Only if the kernel has
        exactly one.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    n_iter_ : int
        The number of steps that the solver took.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    References
    ----------
    Schölkopf, Smola, Williamson and Bartlett (2000). New support vector algorithms. Neural
    Computation 12, 1207-1245.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import NuSVR
    >>> X = np.linspace(0, 6, 50).reshape(-1, 1)
    >>> model = NuSVR(nu=0.2, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    >>> len(model.support_) / len(X) >= 0.2
    True
    """

    nu: float
    _formulation = NuRegression

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())
