"""`SVCCV` and `SVRCV`."""

import time
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from widemargin.arguments import ClassWeight, Seed, check_choice, check_number
from widemargin.arrays import ColumnLike, RowsLike, check_stored, on_host
from widemargin.scoring.metrics import SINGLE, apply_scorer, metrics_of
from widemargin.selection import grid
from widemargin.selection.base import Chooser, ClassifierChooser
from widemargin.selection.path import Cell
from widemargin.selection.race import Race, is_worth_racing
from widemargin.selection.results import best_index, results_table
from widemargin.selection.search import Search, warn_of_gaps
from widemargin.selection.study import Study
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.progress import ProgressBar
from widemargin.svm.base import fit_in_groups
from widemargin.svm.classifiers import SVC
from widemargin.svm.regressors import SVR


class Tuner(Chooser):
    Cs: Any
    gammas: Any
    degrees: Any
    cv: Any
    scoring: Any
    refit: Any
    max_time: float | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    def fit(
        self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None, groups: ColumnLike = None
    ) -> Self:
        """Search, and fit the best model to all rows.

        `sample_weight` acts on the fits and on the scores. No fold splits one of the `groups`.
        """
        metrics, axes, groups = metrics_of(self.scoring), self._given_axes(), on_host(groups)
        leading = list(metrics).index(self._leading_metric())
        with self._studying(X, y, sample_weight, groups) as study:
            axes = self._open_axes(study, axes) | axes
            cells, is_cut_short = self._search(study, groups, axes, leading)
            self.n_splits_ = len(cells[0].scores)
            self.cv_results_ = results_table(cells, list(metrics))
            if any(axis.is_open for axis in axes.values()):
                self.cv_results_["n_rows"] = np.array([cell.n_rows for cell in cells])
            self._choose(cells, leading)
            if self.refit:
                started = time.perf_counter()
                best = self._new_model(**self.best_params_)
                self.best_estimator_ = fit_in_groups(groups, best, X, y, sample_weight)
                self.refit_time_ = time.perf_counter() - started
        warn_of_gaps(cells, is_cut_short, type(self).__name__)
        return self

    def _search(
        self, study: Study, groups: ColumnLike, axes: dict[str, grid.Axis], leading: int
    ) -> tuple[list[Cell], bool]:
        """The cells, and whether time ran out. Its matrices go, to make room for the refit's."""
        deadline = time.time() + (np.inf if self.max_time is None else self.max_time)
        folds, metrics = study.folds(self.cv, groups), metrics_of(self.scoring, self.positive_)
        workspace = SearchWorkspace(study, folds, metrics, deadline)
        with ProgressBar("cells", study.model.verbose) as bar:
            search = (Race if is_worth_racing(study, axes) else Search)(workspace, leading, bar)
            return search.run(axes), search.is_cut_short

    def _leading_metric(self) -> str:
        names = list(metrics_of(self.scoring))
        if callable(self.refit):
            return names[0]
        check_choice("refit", self.refit, (True, False) if names == [SINGLE] else (*names, False))
        return self.refit if isinstance(self.refit, str) else names[0]

    def _given_axes(self) -> dict[str, grid.Axis]:
        for name, kernels in {"gammas": grid.HAVE_GAMMA, "degrees": ("poly",)}.items():
            if getattr(self, name) is not None and self.kernel not in kernels:
                raise ValueError(f"{name} is given, but kernel={self.kernel!r} makes no use of it.")
        return {
            name: grid.listed(f"{name}s", values, above=name == "C", whole=name == "degree")
            for name in ("C", "gamma", "degree", "epsilon")
            if (values := getattr(self, f"{name}s", None)) is not None
        }

    def _open_axes(self, study: Study, given: dict[str, grid.Axis]) -> dict[str, grid.Axis]:
        axes = {} if "C" in given else {"C": grid.c_axis(study)}
        if "gamma" not in given and self.kernel in grid.HAVE_GAMMA:
            axes["gamma"] = grid.gamma_axis(study)
        return axes

    def _choose(self, cells: list[Cell], metric: int) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
            check_number("refit(cv_results_)", self.best_index_, 0, len(cells) - 1, whole=True)
        else:
            self.best_index_ = best_index(cells, metric)
        self.best_params_ = dict(self.cv_results_["params"][self.best_index_])
        means = self.cv_results_[f"mean_test_{self._leading_metric()}"]
        self.best_score_ = float(means[self.best_index_])

    def _chosen_model(self) -> Any:
        if not hasattr(self, "best_estimator_"):
            raise AttributeError(
                f"This {type(self).__name__} was fitted with refit=False, so it has no model. "
                "Fit one with best_params_."
            )
        return self.best_estimator_

    def score(self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None) -> float:
        """The best model's score by `scoring`."""
        metric = metrics_of(self.scoring, self.positive_)[self._leading_metric()]
        if metric is None:
            return self._plain.score(self, X, y, sample_weight)
        return apply_scorer(metric, self, X, on_host(y), on_host(sample_weight))

    def _check_loaded(self) -> None:
        self._new_model()._check_arguments()
        count = len(self.cv_results_["params"])
        check_stored("cv_results_['converged']", self.cv_results_["converged"], (count,), "b")
        check_number("best_index_", self.best_index_, 0, count - 1, whole=True)
        if self.best_params_ != self.cv_results_["params"][self.best_index_]:
            raise ValueError("best_params_ are not those of best_index_")
        if hasattr(self, "best_estimator_"):
            self._check_model("best_estimator_")


class SVCCV(ClassifierMixin, Tuner, ClassifierChooser):
    """An `SVC` that chooses C and gamma by cross-validation.

    It gives what `GridSearchCV(SVC())` gives, but shares kernel values among all fits, and starts
    each from a neighbour's solution. Arguments that are not listed here are those of `SVC`.

    Parameters
    ----------
    Cs, gammas : list of float or None
        The values to try. None searches coarse then fine around the data's own scale, and goes
        further where the best cell is on an edge. From 10,000 rows on, and if no list has several
        values, the cells race on growing samples of the training rows.
    degrees : list of int or None
        Degrees to try with `kernel="poly"`. None keeps `degree`.
    cv : int, splitter or list of (train, test)
        As in scikit-learn: a number means stratified folds, not shuffled, of whole groups.
    scoring : None, str, callable, list or dict
        As in `GridSearchCV`. None is accuracy, in which rows count by their class weights too.
    positive : label or None
        The class that scorers such as "f1" look at. None is the label 1, or else the rarer of two.
    refit : bool, str or callable
        As in `GridSearchCV`: whether to fit the best model to all rows, and by which metric.
    max_time : float or None
        Seconds, after which the search takes the best cell so far. The refit has as long again.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, with a column "converged": whether all fits of a cell are certified.
        Where `Cs` or `gammas` is left open, "n_rows" says how many rows each cell saw.
    best_params_, best_index_, best_estimator_
        Among equal scores, the smoothest model: the lowest degree, then C, then gamma.
    best_score_ : float
        The best of many noisy scores, and so optimistic. `nested_cv` gives an honest one.
    """

    _plain = SVC
    score = Tuner.score

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        degrees: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        positive: Any = None,
        refit: Any = True,
        kernel: Any = "rbf",
        degree: int = 3,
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
    ) -> None:
        self._set_arguments(locals())


class SVRCV(RegressorMixin, Tuner):
    """An `SVR` that chooses C and gamma by cross-validation, as `SVCCV` does.

    `epsilons` lists widths of the tube to try; None keeps `epsilon`. The default score is R², and
    a number for `cv` means folds of consecutive rows. Among equal scores, the wider tube wins.
    """

    _plain = SVR
    score = Tuner.score

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        epsilons: Any = None,
        degrees: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
    ) -> None:
        self._set_arguments(locals())
