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
        """Score the candidates, and fit the best one to all rows if `refit` says so.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or their square kernel matrix with `kernel="precomputed"`. If a Dask
            client is active, the search sends them to its cluster.
        y : array-like of shape (n_samples,)
            The class or the target of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, at least 0, in the fits and in the scores.
        groups : array-like of shape (n_samples,), default=None
            A label for each row, such as its patient. Rows with the same label stay in the same
            fold.

        Returns
        -------
        self : estimator
            This estimator, fitted.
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
        with ProgressBar("settings", study.model.verbose) as bar:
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
        """Score the final model by the measure that `scoring` names.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the same columns as in training.
        y : array-like of shape (n_samples,)
            The true class or target of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts in the score.

        Returns
        -------
        score : float
            Higher is better. With `scoring=None`, it is plain accuracy, or R² in regression.
        """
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
    """An `SVC` that chooses its C and gamma by cross-validation.

    It scores each candidate, which is one combination of values, as `GridSearchCV(SVC(), ...)`
    would, but shares kernel values and solutions among the fits. It then fits the best candidate to
    all rows, and predicts with that model. Give the features similar scales first.

    Where `Cs` or `gammas` is None, the search starts with a coarse grid around the data's own
    scale, widens it if the best candidate is on an edge, and then looks closely around the best.
    From 10,000 distinct rows on, and if no list has several values, it trains on growing samples of
    the rows and drops poor candidates early.

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values to try for C, the cost of errors on the training rows; each finite and above 0.
        None lets the search choose them.
    gammas : list of float or None, default=None
        The values to try for gamma, the scale of the "rbf", "poly" and "sigmoid" kernels: a larger
        one lets the model bend more sharply. None lets the search choose them, and is required with
        any other kernel.
    degrees : list of int or None, default=None
        The degrees to try with `kernel="poly"`. None keeps `degree`.
    cv : int, splitter or iterable of (train, test), default=5
        The number of folds that score each candidate. They keep the classes' proportions, and are
        not shuffled.

        A scikit-learn splitter, or pairs of arrays of row numbers, give folds of your own. If `fit`
        is given `groups`, no fold may split one.
    scoring : str, callable, list, dict or None, default=None
        The score to maximise, by its name in scikit-learn, such as "f1" or "roc_auc". None is
        accuracy, in which rows also count by `class_weight`.

        It may be a function `scoring(model, X, y)`. A list of names, or a dict from names to
        scorers, records several scores, and `refit` names the one that decides.
    positive : label or None, default=None
        The class that scores such as "f1" and "recall" are about. None takes the label 1 if there
        is one, or else the rarer of two classes.
    refit : bool, str or callable, default=True
        Fit the best candidate to all rows at the end. Without that, there is no model to predict
        with.

        With several scores, give the name of the one that decides, or False. A function is given
        `cv_results_`, and returns the index of the candidate to fit.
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
        Seconds after which the search stops, warns, and takes the best candidate so far. The final
        fit may take as long again. None sets no limit.

        If no candidate was scored in time, it takes the one in the middle of the grid.

    Attributes
    ----------
    best_params_ : dict
        The chosen values, by the names of the arguments of `SVC`. Among equal scores, a candidate
        whose fits converged wins, and then the one with the lowest degree, C and gamma.
    best_score_ : float
        The chosen candidate's mean score over the folds. As the best of many noisy scores it is
        optimistic: `nested_cv` estimates the score on new rows.
    best_index_ : int
        The chosen candidate's position in `cv_results_`.
    best_estimator_ : SVC
        The chosen candidate, fitted to all rows. Absent with `refit=False`.
    cv_results_ : dict
        Columns with an entry for each candidate, named as in `GridSearchCV`: "params",
        "mean_test_score", "rank_test_score" and so on. "converged" says whether all of a
        candidate's fits were proved optimal. If the search chose the values of C or gamma, "n_rows"
        is the size of the sample that gave the scores; compare them only at equal size.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the final fit took. Absent with `refit=False`.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    positive_ : label or None
        The class that `scoring` was about. It is None if `positive` was, and the labels include 1
        or number more than two.
    certificate_ : Certificate
        The evidence that the final model is optimal. Its `converged` says whether `tol` was met.
    gamma_ : float
        The final model's gamma. Only if the kernel has exactly one.
    n_iter_ : ndarray of shape (n_problems,)
        The solver's steps in the final fit.
    agreement_ : float
        Only on a model that `compress` returned: how nearly it predicts as the original did.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    nested_cv : Scores the whole procedure, tuning included, on rows that it has not seen.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from widemargin import SVCCV
    >>> X, y = make_circles(100, noise=0.05, factor=0.5, random_state=0)
    >>> model = SVCCV(Cs=[1, 10], gammas=[0.001, 1]).fit(X, y)
    >>> model.best_params_
    {'C': 1.0, 'gamma': 1.0}
    >>> model.predict([[0, 0], [1, 0]]).tolist()
    [1, 0]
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
    """An `SVR` that chooses its C and gamma by cross-validation.

    It scores each candidate, which is one combination of values, as `GridSearchCV(SVR(), ...)`
    would, but shares kernel values and solutions among the fits. It then fits the best candidate to
    all rows, and predicts with that model. Give the features similar scales first.

    Where `Cs` or `gammas` is None, the search starts with a coarse grid around the data's own
    scale, widens it if the best candidate is on an edge, and then looks closely around the best.
    From 10,000 distinct rows on, and if no list has several values, it trains on growing samples of
    the rows and drops poor candidates early.

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values to try for C, the cost of errors on the training rows; each finite and above 0.
        None lets the search choose them.
    gammas : list of float or None, default=None
        The values to try for gamma, the scale of the "rbf", "poly" and "sigmoid" kernels: a larger
        one lets the model bend more sharply. None lets the search choose them, and is required with
        any other kernel.
    epsilons : list of float or None, default=None
        The values to try for the size of error that costs nothing. None keeps `epsilon`.
    degrees : list of int or None, default=None
        The degrees to try with `kernel="poly"`. None keeps `degree`.
    cv : int, splitter or iterable of (train, test), default=5
        The number of folds that score each candidate. Unless the rows have groups, each fold is a
        run of consecutive rows, so shuffle sorted data first.

        A scikit-learn splitter, or pairs of arrays of row numbers, give folds of your own. If `fit`
        is given `groups`, no fold may split one.
    scoring : str, callable, list, dict or None, default=None
        The score to maximise, by its name in scikit-learn, such as "neg_mean_absolute_error". None
        is "r2", the share of the target's variance that is explained.

        It may be a function `scoring(model, X, y)`. A list of names, or a dict from names to
        scorers, records several scores, and `refit` names the one that decides.
    refit : bool, str or callable, default=True
        Fit the best candidate to all rows at the end. Without that, there is no model to predict
        with.

        With several scores, give the name of the one that decides, or False. A function is given
        `cv_results_`, and returns the index of the candidate to fit.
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
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels. Other kernels ignore it.
    tol : float, default=1e-3
        The solver stops once the conditions for an optimum hold to within this. A smaller value
        gives a more exact model, and takes longer.

        It bounds `certificate_.kkt_violation`, which is checked in float64 over all rows.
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
        Seconds after which the search stops, warns, and takes the best candidate so far. The final
        fit may take as long again. None sets no limit.

        If no candidate was scored in time, it takes the one in the middle of the grid.

    Attributes
    ----------
    best_params_ : dict
        The chosen values, by the names of the arguments of `SVR`. Among equal scores, a candidate
        whose fits converged wins, then the one with the lowest degree, C and gamma, and then the
        one with the largest epsilon.
    best_score_ : float
        The chosen candidate's mean score over the folds. As the best of many noisy scores it is
        optimistic: `nested_cv` estimates the score on new rows.
    best_index_ : int
        The chosen candidate's position in `cv_results_`.
    best_estimator_ : SVR
        The chosen candidate, fitted to all rows. Absent with `refit=False`.
    cv_results_ : dict
        Columns with an entry for each candidate, named as in `GridSearchCV`: "params",
        "mean_test_score", "rank_test_score" and so on. "converged" says whether all of a
        candidate's fits were proved optimal. If the search chose the values of C or gamma, "n_rows"
        is the size of the sample that gave the scores; compare them only at equal size.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the final fit took. Absent with `refit=False`.
    positive_ : None
        Always None, as regression has no classes.
    certificate_ : Certificate
        The evidence that the final model is optimal. Its `converged` says whether `tol` was met.
    gamma_ : float
        The final model's gamma. Only if the kernel has exactly one.
    n_iter_ : int
        The solver's steps in the final fit.
    agreement_ : float
        Only on a model that `compress` returned: how nearly it predicts as the original did.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only if X was a data frame whose column names are all strings.

    See Also
    --------
    nested_cv : Scores the whole procedure, tuning included, on rows that it has not seen.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVRCV
    >>> X = np.random.RandomState(0).uniform(0, 6, size=(60, 1))
    >>> model = SVRCV(Cs=[0.01, 10], gammas=[0.001, 1]).fit(X, np.sin(X[:, 0]))
    >>> model.best_params_
    {'C': 10.0, 'gamma': 1.0}
    >>> model.best_score_ > 0.9
    True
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
