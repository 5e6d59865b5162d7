"""`SVC` and `NuSVC`."""

from typing import Any

from widemargin.arguments import ClassWeight, Seed
from widemargin.svm.classification import KernelClassifier
from widemargin.svm.tasks import Classification, NuClassification


class SVC(KernelClassifier):
    """Support vector classifier, with a kernel for curved boundaries.

    It separates two classes, y = ±1, by the sign of f(x) = w·φ(x) + b, where φ maps a row into the
    kernel's feature space. The fit finds the w and b that minimise

        ½‖w‖² + C Σ max(0, 1 - y f(x))

    with the sum over the training rows. More classes make several such binary problems. Give the
    features similar scales first. It takes the place of `sklearn.svm.SVC`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of errors on the training rows, above 0. A larger value fits those rows more
        closely, and a smaller one gives a smoother model.

        `float("inf")` asks for the hard margin, which no training row may violate.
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
    probability : bool, default=False
        Also learn the probability of each class, by an inner cross-validation that makes the fit
        slower. The predicted class is then the most probable one.

        It makes `predict_proba` available. Each binary problem gets a sigmoid from scores to
        probabilities (Platt scaling). Class weights act on it too, so under "balanced" the
        probabilities are those of equally common classes.
    tol : float, default=1e-3
        The solver stops once the conditions for an optimum hold to within this. A smaller value
        gives a more exact model, and takes longer.

        It bounds `certificate_.kkt_violation`, which is checked in float64 over all rows.
    cache_size : float, default=200
        The most memory, in megabytes, for keeping kernel values. More can speed up a fit on data
        with many features.
    class_weight : dict, "balanced" or None, default=None
        How much the rows of each class count. "balanced" gives every class the same total weight, a
        mapping gives each label a factor, and None treats all rows alike.

        The factors multiply `sample_weight`. A label that the dict leaves out gets 1.
    verbose : bool, default=False
        Show the progress of the fit on standard error.
    max_iter : int, default=-1
        The most steps that the solver may take on one problem, such as a pair of classes; -1 sets
        no limit. A fit that it cuts short gives a warning.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, whether the decision scores have a column for each class ("ovr")
        or for each pair of classes ("ovo"). It does not change the fit.

        With `multi_class="ovr"` there are no pairs, so each class has a column.
    break_ties : bool, default=False
        When classes tie in the votes of `multi_class="ovo"`, predict the one with the largest sum
        of scores, and not the first in sorted order. It cannot be combined with
        `decision_function_shape="ovo"`.
    random_state : int, RandomState or None, default=None
        The seed of the inner cross-validation of `probability=True`; a whole number makes it
        repeatable. It has no other effect.
    multi_class : {"ovo", "ovo_sum", "ovr"}, default="ovo"
        How to handle more than two classes. "ovo" fits each pair of classes and counts their votes,
        "ovo_sum" adds up the pairs' scores, and "ovr" fits each class against the rest.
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
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` gave each class.
    support_ : ndarray of shape (n_vectors,)
        The positions in the training data of the support vectors: the rows on which f depends.
    support_vectors_ : ndarray or csr_matrix of shape (n_vectors, n_features)
        Those rows, read-only, and sparse if X was. It is empty if the kernel is precomputed, or one
        that Python computes.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are stored class by class.
    dual_coef_ : ndarray or csr_matrix of shape (n_classes - 1, n_vectors)
        The coefficient β of each support vector v in f(x) = Σ β K(v, x) + b. A column holds one
        vector's coefficients against each of the other classes, in order. With more than two
        classes and `multi_class="ovr"`, there is a row for each class.
    intercept_ : ndarray of shape (n_problems,)
        The b of each binary problem. Two classes make one problem. More make one for each pair, in
        the order (0, 1), (0, 2), ..., (1, 2), ..., or one for each class under "ovr".
    coef_ : ndarray or csr_matrix of shape (n_problems, n_features)
        The feature weights w. Only with the linear kernel.
    gamma_ : float
        The gamma that the fit used, such as the one that "scale" gave. Only if the kernel has
        exactly one.
    multipliers_ : ndarray of shape (n_samples,)
        The Lagrange multiplier α = |β| of each training row, which is 0 unless it is a support
        vector. Only with two classes.
    margin_ : float
        1 / ‖w‖: the distance in feature space from the boundary to where f is ±1. Only with two
        classes.
    probA_ : ndarray of shape (n_problems,)
        The slope of each problem's sigmoid, signed as in LIBSVM. Empty unless `probability=True`.
    probB_ : ndarray of shape (n_problems,)
        The offset of each problem's sigmoid, likewise.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    n_iter_ : ndarray of shape (n_problems,)
        The solver's steps on each binary problem.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    SVCCV : Chooses C and gamma by cross-validation.
    LinearSVC : A linear model, for very many rows or features.

    References
    ----------
    Cortes and Vapnik (1995). Support-vector networks. Machine Learning 20, 273-297.

    Examples
    --------
    >>> from widemargin import SVC
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
    ['same', 'differ']
    >>> model.certificate_.status
    'optimal'
    """

    C: float
    _formulation = Classification

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())


class NuSVC(KernelClassifier):
    """Support vector classifier that bounds the share of margin errors.

    It is `SVC` with a share, `nu`, in place of the cost C. Two classes, y = ±1, are separated by
    the sign of f(x) = w·φ(x) + b, where φ maps a row into the kernel's feature space. For n
    training rows, the fit finds the w, b and margin ρ that minimise

        ½‖w‖² - nu n ρ + Σ max(0, ρ - y f(x))

    and then divides f by ρ, so that the margin lies at ±1. More classes make several such binary
    problems. Give the features similar scales first. It takes the place of `sklearn.svm.NuSVC`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are inside the margin or misclassified, and at least
        this share are support vectors. It must be above 0, and at most twice the smaller class's
        share of the rows in every binary problem.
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
    probability : bool, default=False
        Also learn the probability of each class, by an inner cross-validation that makes the fit
        slower. The predicted class is then the most probable one.

        It makes `predict_proba` available. Each binary problem gets a sigmoid from scores to
        probabilities (Platt scaling). Class weights act on it too, so under "balanced" the
        probabilities are those of equally common classes.
    tol : float, default=1e-3
        The solver stops once the conditions for an optimum hold to within this. A smaller value
        gives a more exact model, and takes longer.

        It bounds `certificate_.kkt_violation`, which is checked in float64 over all rows.
    cache_size : float, default=200
        The most memory, in megabytes, for keeping kernel values. More can speed up a fit on data
        with many features.
    class_weight : dict, "balanced" or None, default=None
        How much the rows of each class count. "balanced" gives every class the same total weight, a
        mapping gives each label a factor, and None treats all rows alike.

        The factors multiply `sample_weight`. A label that the dict leaves out gets 1.
    verbose : bool, default=False
        Show the progress of the fit on standard error.
    max_iter : int, default=-1
        The most steps that the solver may take on one problem, such as a pair of classes; -1 sets
        no limit. A fit that it cuts short gives a warning.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, whether the decision scores have a column for each class ("ovr")
        or for each pair of classes ("ovo"). It does not change the fit.

        With `multi_class="ovr"` there are no pairs, so each class has a column.
    break_ties : bool, default=False
        When classes tie in the votes of `multi_class="ovo"`, predict the one with the largest sum
        of scores, and not the first in sorted order. It cannot be combined with
        `decision_function_shape="ovo"`.
    random_state : int, RandomState or None, default=None
        The seed of the inner cross-validation of `probability=True`; a whole number makes it
        repeatable. It has no other effect.
    multi_class : {"ovo", "ovo_sum", "ovr"}, default="ovo"
        How to handle more than two classes. "ovo" fits each pair of classes and counts their votes,
        "ovo_sum" adds up the pairs' scores, and "ovr" fits each class against the rest.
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
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` gave each class.
    support_ : ndarray of shape (n_vectors,)
        The positions in the training data of the support vectors: the rows on which f depends.
    support_vectors_ : ndarray or csr_matrix of shape (n_vectors, n_features)
        Those rows, read-only, and sparse if X was. It is empty if the kernel is precomputed, or one
        that Python computes.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are stored class by class.
    dual_coef_ : ndarray or csr_matrix of shape (n_classes - 1, n_vectors)
        The coefficient β of each support vector v in f(x) = Σ β K(v, x) + b. A column holds one
        vector's coefficients against each of the other classes, in order. With more than two
        classes and `multi_class="ovr"`, there is a row for each class.
    intercept_ : ndarray of shape (n_problems,)
        The b of each binary problem. Two classes make one problem. More make one for each pair, in
        the order (0, 1), (0, 2), ..., (1, 2), ..., or one for each class under "ovr".
    coef_ : ndarray or csr_matrix of shape (n_problems, n_features)
        The feature weights w. Only with the linear kernel.
    gamma_ : float
        The gamma that the fit used, such as the one that "scale" gave. Only if the kernel has
        exactly one.
    multipliers_ : ndarray of shape (n_samples,)
        The Lagrange multiplier α = |β| of each training row, which is 0 unless it is a support
        vector. Only with two classes.
    margin_ : float
        1 / ‖w‖: the distance in feature space from the boundary to where f is ±1. Only with two
        classes.
    probA_ : ndarray of shape (n_problems,)
        The slope of each problem's sigmoid, signed as in LIBSVM. Empty unless `probability=True`.
    probB_ : ndarray of shape (n_problems,)
        The offset of each problem's sigmoid, likewise.
    certificate_ : Certificate
        The evidence that the fit is optimal. Its `converged` says whether `tol` was met, and its
        `status` why the solver stopped.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    n_iter_ : ndarray of shape (n_problems,)
        The solver's steps on each binary problem.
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
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> X, y = X[y > 0], y[y > 0]
    >>> model = NuSVC(nu=0.3).fit(X, y)
    >>> len(model.support_) / len(X) >= 0.3
    True
    >>> model.predict([[5.5, 2.5, 4.0, 1.2], [7.0, 3.0, 6.0, 2.2]]).tolist()
    [1, 2]
    """

    nu: float
    _formulation = NuClassification

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())
