"""`OneClassSVM`."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.arrays import ColumnLike, RowsLike
from widemargin.backends.dask.lazy import blockwise
from widemargin.svm.base import KernelMachine
from widemargin.svm.tasks import OneClass


class OneClassSVM(OutlierMixin, KernelMachine):
    """Outlier detector that draws a boundary around unlabelled rows.

    A row is inside where f(x) = w·φ(x) + b is above 0, and φ maps it into the kernel's feature
    space. For n training rows, the fit finds the w and b that minimise

        ½‖w‖² + nu n b + Σ max(0, -f(x))

    It then raises b by up to about `tol`, so that training rows on the boundary count as inside.
    Give the features similar scales first. It takes the place of `sklearn.svm.OneClassSVM`.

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
    nu : float, default=0.5
        The share of outliers that you expect, above 0 and at most 1. At most this share of the
        training rows fall outside the boundary, and at least this share are support vectors.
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
    offset_ : ndarray of shape (1,)
        -b: the value of `score_samples` on the boundary.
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
    Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001). Estimating the support of a
    high-dimensional distribution. Neural Computation 13, 1443-1471.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import OneClassSVM
    >>> X = np.random.RandomState(0).normal(size=(200, 2))
    >>> model = OneClassSVM(nu=0.05, gamma=0.1).fit(X)
    >>> model.predict([[0, 0], [5, 5]]).tolist()
    [1, -1]
    """

    nu: float
    _formulation = OneClass

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    def fit(self, X: RowsLike, y: ColumnLike = None, sample_weight: ColumnLike = None) -> Self:
        """Fit a boundary around the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or their square kernel matrix with `kernel="precomputed"`. A Dask
            collection is fitted on its cluster.
        y : object, default=None
            Ignored. It is accepted so that pipelines can pass it.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0. A weight of k acts as k copies of the row.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        return self._fit(X, None, sample_weight)

    @property
    def offset_(self) -> np.ndarray:
        """The value of `score_samples` on the boundary."""
        return -self.intercept_

    @blockwise
    def decision_function(self, X: RowsLike) -> np.ndarray:
        """Score each row against the boundary.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            f(x), which is above 0 inside the boundary.
        """
        return self._scores(self._fitted_model(), X)

    @blockwise
    def score_samples(self, X: RowsLike) -> np.ndarray:
        """Score how usual each row is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            `decision_function` plus `offset_`: the lower, the more unusual the row.
        """
        return self.decision_function(X) + self.offset_

    @blockwise
    def predict(self, X: RowsLike) -> np.ndarray:
        """Tell the outliers from the other rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 inside the boundary, and -1 for an outlier.
        """
        return np.where(self.decision_function(X) > 0, 1, -1)
