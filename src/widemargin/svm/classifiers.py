"""`SVC` and `NuSVC`."""

from typing import Any

import numpy as np

from widemargin.errors import warn
from widemargin.multiclass import class_pairs
from widemargin.problems import formulations
from widemargin.problems.dual import Problem, Solution
from widemargin.problems.warm import started_at
from widemargin.svm.base import Solved
from widemargin.svm.classification import KernelClassifier
from widemargin.svm.fitting import Fitting
from widemargin.svm.hard_margin import raise_if_not_separable
from widemargin.validation import check_number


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
    device : {"cpu"}
        Where the fit runs.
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
    _usual_share = 0.95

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
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("C", self.C, 0, above=True, infinite=True)

    def _bound(self) -> float:
        return self.C

    def _pose(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> Problem:
        return formulations.c_svc(rows, signs, weights, self.C)

    def _review(self, fit: Fitting, batch: Solved, n_done: int) -> Solved:
        for index, (problem, solution) in enumerate(batch, n_done):
            if np.inf == self.C and not solution.certificate.converged:
                raise_if_not_separable(fit, problem, solution, _sides(self, index))
        return batch


class NuSVC(KernelClassifier):
    """The support vector classifier with `nu` in place of C.

    At least a share `nu` of the rows are support vectors, and at most that share lie inside the
    margin. It has the arguments and attributes of `sklearn.svm.NuSVC`, and those that `SVC` adds.
    Class weights act as sample weights do.
    """

    nu: float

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
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_arguments(locals())

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("nu", self.nu, 0, 1, above=True)

    def _bound(self) -> float:
        return 1.0

    def _pose(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> Problem:
        return formulations.nu_svc(rows, signs, weights, self.nu)

    def _weigh(self, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = weights * self.class_weight_[codes]
        totals = np.bincount(codes, weights, len(self.classes_))
        if self._scheme == "ovr":
            ones, others = totals, totals.sum() - totals
        else:
            ones, others = (totals[side] for side in class_pairs(len(totals)))
        smaller = np.minimum(ones, others)
        largest_nu = np.divide(2 * smaller, ones + others, np.ones(len(ones)), where=smaller > 0)
        if self.nu > largest_nu.min() * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: nu={self.nu:g}, but the sizes of "
                f"{_sides(self, int(largest_nu.argmin()))} allow at most {largest_nu.min():.6g}."
            )
        return weights, np.ones(len(totals))

    def _review(self, fit: Fitting, batch: Solved, n_done: int) -> Solved:
        reviewed = [
            (problem, self._sharpened(fit, problem, solution)) for problem, solution in batch
        ]
        if any(formulations.lacks_margin(solution) for _, solution in reviewed):
            warn(
                "nu is so small that the best margin is empty, and the scores mean nothing. "
                "Raise nu, or use a more flexible kernel."
            )
        return reviewed

    def _sharpened(self, fit: Fitting, problem: Problem, solution: Solution) -> Solution:
        """Scores are divided by the margin ρ. If that is near tol, they need a tighter one."""
        tol = self.tol
        while formulations.lacks_margin(solution) and tol > 1e-10:
            tol /= 1000
            point = solution.point
            [[(_, sharper)]] = fit.solve([started_at(problem, point.beta, point)], tol)
            if not sharper.certificate.converged:
                break
            solution = sharper
        return solution


def _sides(model: KernelClassifier, index: int) -> str:
    """The two sides of a binary problem, in words."""
    if model._scheme == "ovr":
        return f"class {model.classes_[index]} and the rest"
    first, second = (model.classes_[side[index]] for side in class_pairs(len(model.classes_)))
    return f"classes {first} and {second}"
