"""`SVC` and `NuSVC`."""

from typing import Any

from widemargin.arguments import ClassWeight, Seed
from widemargin.svm.classification import KernelClassifier
from widemargin.svm.tasks import Classification, NuClassification


class SVC(KernelClassifier):
    """The support vector classifier: min ½‖w‖² + C Σ max(0, 1 - y f(x)).

    It has the arguments and attributes of `sklearn.svm.SVC`, and these besides.

    Parameters
    ----------
    C : float
        The price of a margin violation. `float("inf")` asks for the hard margin, and raises
        `NotSeparableError` if there is none.
    kernel : str, kernel object or callable
        "linear", "poly", "rbf", "sigmoid", "precomputed", or any of `widemargin.kernels`.
    tol : float
        The bound on the maximal violating pair, verified in float64 over all rows.
    multi_class : {"ovo", "ovo_sum", "ovr"}
        Votes of the pairs, the largest sum of pair scores, or one class against the rest.
    n_jobs : int or None
        Threads. None takes the cores that this process may use. The model does not depend on it.
    device : str
        Where kernel values are computed: "cpu"; or by PyTorch, on "cuda", "cuda:1", "mps" or
        "torch:cpu". Then X may be a tensor.
    max_time : float or None
        Seconds, after which the fit returns its best feasible model, uncertified, with a warning.
    warm_start : bool
        Start from the last solution, or from where `max_time` or Ctrl-C stopped.

    Attributes
    ----------
    certificate_ : Certificate
        Whether the fit is optimal, and the evidence.
    multipliers_ : ndarray
        With two classes, the multiplier of every training row.
    margin_ : float
        With two classes, 1 / ‖w‖ in feature space.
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
    """The support vector classifier with `nu` in place of C.

    At least a share `nu` of the rows are support vectors, and at most that share lie inside the
    margin. It has the arguments and attributes of `sklearn.svm.NuSVC`, and those that `SVC` adds.
    Class weights act as sample weights do.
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
