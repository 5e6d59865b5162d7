"""`SVMRFE`."""

from collections.abc import Iterator
from itertools import islice, product
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from widemargin.advice import warn_if_short
from widemargin.arguments import ClassWeight, Seed, check_choice, check_number
from widemargin.arrays import ColumnLike, RowsLike, check_stored
from widemargin.certificate import Certificate
from widemargin.errors import warn
from widemargin.scoring.metrics import SINGLE, is_accuracy, single_metric
from widemargin.selection.base import ClassifierChooser
from widemargin.selection.elimination import Elimination
from widemargin.selection.fold_scores import FoldScorer
from widemargin.selection.grid import listed
from widemargin.selection.results import leaders, score_columns
from widemargin.selection.study import Fold, Study
from widemargin.solvers.driver import Run
from widemargin.solvers.progress import ProgressBar
from widemargin.svm.base import fit_in_groups
from widemargin.svm.classifiers import SVC
from widemargin.svm.kernel_choice import has_formula
from widemargin.validation import check_rows


class SVMRFE(ClassifierMixin, SelectorMixin, ClassifierChooser):
    """An `SVC` that selects its features by recursive elimination.

    It fits an `SVC`, removes the features that the model uses least, and repeats. Under the linear
    kernel, features rank by their squared weights. Under any other, they rank by how far ‖w‖² falls
    when the kernel loses them and the dual coefficients stay. Give the features similar scales
    first.

    It is both a selector, whose `transform` keeps the chosen columns, and a classifier on those
    columns.

    Parameters
    ----------
    n_features_to_select : int, float or None, default=None
        How many features to keep: a count, or a fraction of all of them. None chooses the count by
        cross-validation, with a separate elimination inside each fold; among equal scores, the
        fewest features win.
    step : int, float or "halve", default=1
        How many features to remove after each fit: a count, a fraction of the original number, or
        "halve" for half of those that remain. Larger steps are quicker, and rank more coarsely.
    kernel : str or Kernel, default="linear"
        How the similarity of two rows is measured: "linear", "poly", "rbf", "sigmoid", or a kernel
        from `widemargin.kernels`, such as `Laplacian(gamma=0.5)`. Ranking is far slower with any
        but "linear".

        It cannot be precomputed, or one that Python computes, such as a function or `Spectrum`.
    C : float, default=1.0
        The cost of errors on the training rows: finite, and above 0. A larger value fits those rows
        more closely, and a smaller one gives a smoother model.
    Cs : list of float or None, default=None
        Values of C to choose from by cross-validation, each with its own eliminations. Among equal
        scores with as few features, the smallest wins. None keeps `C`.
    min_features_to_select : int, default=1
        The fewest features that cross-validation may choose. It is ignored if
        `n_features_to_select` is given.
    cv : int, splitter or iterable of (train, test), default=5
        The number of folds that choose the count of features and C, where either is left open. They
        keep the classes' proportions, and are not shuffled.

        A scikit-learn splitter, or pairs of arrays of row numbers, give folds of your own. If `fit`
        is given `groups`, no fold may split one.
    scoring : str, callable or None, default=None
        The score that those folds maximise, by its name in scikit-learn, such as "f1" or "roc_auc".
        None is accuracy, in which rows also count by `class_weight`.

        It may be a function `scoring(model, X, y)`.
    positive : label or None, default=None
        The class that scores such as "f1" and "recall" are about. None takes the label 1 if there
        is one, or else the rarer of two classes.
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
        Only "cpu" is accepted: the fits are too many and too small for a GPU.

    Attributes
    ----------
    support_ : ndarray of bool of shape (n_features_in_,)
        True for the features that are kept.
    ranking_ : ndarray of int of shape (n_features_in_,)
        1 for the features that are kept, 2 for those removed last, and so on.
    n_features_ : int
        The number of features that are kept.
    estimator_ : SVC
        The final model, fitted to all rows and the features that are kept.
    C_ : float
        The final model's C.
    best_params_ : dict
        What cross-validation chose: "n_features_to_select", "C", or both. Absent if it had nothing
        to choose.
    cv_results_ : dict
        Columns with an entry for each count that was scored, and each of `Cs`: "n_features", "C" if
        `Cs` is given, "mean_test_score", "std_test_score", "split0_test_score" and so on. Absent if
        there was nothing to choose. The best of these scores is optimistic.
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
    nested_cv : Scores the selection and the model together, on rows that had no part in either.

    References
    ----------
    Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer classification using
    support vector machines. Machine Learning 46, 389-422.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVMRFE
    >>> X = np.random.RandomState(0).normal(size=(80, 10))
    >>> y = X[:, 2] + X[:, 7] > 0
    >>> selector = SVMRFE(n_features_to_select=2).fit(X, y)
    >>> selector.get_support(indices=True).tolist()
    [2, 7]
    >>> selector.transform(X).shape
    (80, 2)
    """

    n_features_to_select: Any
    step: Any
    C: float
    Cs: Any = None  # earlier releases' pickles have none
    min_features_to_select: int
    cv: Any
    scoring: Any
    verbose: bool
    n_jobs: int | None
    _plain = SVC

    def __init__(
        self,
        n_features_to_select: float | None = None,
        step: float | str = 1,
        kernel: Any = "linear",
        C: float = 1.0,
        *,
        Cs: Any = None,
        min_features_to_select: int = 1,
        cv: Any = 5,
        scoring: Any = None,
        positive: Any = None,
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
    ) -> None:
        self._set_arguments(locals())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ranking_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self, X: RowsLike, y: ArrayLike, sample_weight: ColumnLike = None, groups: ColumnLike = None
    ) -> Self:
        """Rank the features, and fit a model to those that are kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, with all their features.
        y : array-like of shape (n_samples,)
            The class of each row.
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
        self._check_arguments()
        with self._studying(X, y, sample_weight, groups) as study:
            with Run(self.n_jobs) as run, ProgressBar("fits", self.verbose) as bar:
                trials, counts = _Trials(study, run, bar), self._counts(study.X.shape[1])
                C = self.C
                if self.n_features_to_select is None or self.Cs is not None:
                    counts, C = self._choose(trials, counts, study.folds(self.cv, groups))
                self.ranking_ = trials.rank(counts, C)
            kept = study.X[:, self.support_]
            self.estimator_ = fit_in_groups(
                groups, self._new_model(C=C), kept, study.y, sample_weight
            )
        if trials.shortfall:
            warn_if_short(trials.shortfall, "A fit inside SVMRFE")
        return self

    def _check_arguments(self) -> None:
        if not has_formula(self.kernel):
            raise ValueError(
                "SVMRFE needs a kernel that it can evaluate on fewer features: a name other than "
                "'precomputed', or a compiled one from widemargin.kernels."
            )
        if self.device != "cpu":
            raise ValueError(
                f"SVMRFE runs only on the CPU, but device is {self.device!r}: its fits are many "
                "and small. Select with device='cpu', and fit an SVC on the features that it keeps."
            )
        check_number("C", self.C, 0, above=True)
        self._candidates()
        check_number("min_features_to_select", self.min_features_to_select, 1, whole=True)
        if isinstance(self.step, str):
            check_choice("step", self.step, ("halve",))
        else:
            _check_count_or_fraction("step", self.step)
        if self.n_features_to_select is not None:
            _check_count_or_fraction("n_features_to_select", self.n_features_to_select)
        single_metric(self.scoring)

    def _counts(self, width: int) -> list[int]:
        """The number of features in each fit."""
        wanted = self.n_features_to_select or self.min_features_to_select
        least, counts = _count(wanted, width), [width]
        if least > width:
            warn(f"{least} features are to be selected, but X has {width}, so all are kept.")
        while counts[-1] > least:
            step = counts[-1] // 2 if self.step == "halve" else _count(self.step, width)
            counts.append(max(least, counts[-1] - step))
        return counts

    def _candidates(self) -> list[float]:
        """The values of C, in ascending order."""
        return (
            [self.C] if self.Cs is None else sorted(set(listed("Cs", self.Cs, above=True).values))
        )

    def _choose(
        self, trials: "_Trials", counts: list[int], folds: list[Fold]
    ) -> tuple[list[int], float]:
        """The counts down to the best one, and the best C."""
        Cs, is_open = self._candidates(), self.n_features_to_select is None
        scored = counts if is_open else counts[-1:]
        metric = single_metric(self.scoring, self.positive_)
        scores = trials.score(counts, scored[0], Cs, folds, metric)[::-1].reshape(-1, len(folds))
        cells = {"n_features": np.repeat(scored[::-1], len(Cs)), "C": np.tile(Cs, len(scored))}
        best = leaders(scores.mean(axis=1))[0]
        count, C = int(cells["n_features"][best]), Cs[best % len(Cs)]
        self.best_params_: dict[str, Any] = {"n_features_to_select": count} if is_open else {}
        if self.Cs is None:
            del cells["C"]
        else:
            self.best_params_["C"] = C
        self.cv_results_ = cells | score_columns(scores, SINGLE)
        return counts[: counts.index(count) + 1], C

    @property
    def C_(self) -> float:
        """The final model's C."""
        return self.estimator_.C

    @property
    def support_(self) -> np.ndarray:
        """A mask that is True for the features that are kept."""
        return self.ranking_ == 1

    @property
    def n_features_(self) -> int:
        """The number of features that are kept."""
        return int(np.count_nonzero(self.support_))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _chosen_model(self) -> SVC:
        return self.estimator_

    def _its_input(self, X: Any) -> Any:
        return check_rows(self, X, fitting=False)[:, self.support_]

    def _check_loaded(self) -> None:
        self._check_arguments()
        check_stored("ranking_", self.ranking_, (self.n_features_in_,), "i")
        self._check_model("estimator_")
        if self.estimator_.n_features_in_ != self.n_features_:
            raise ValueError("estimator_ does not have the features that ranking_ keeps")


class _Trials:
    """Eliminations through falling counts of features."""

    def __init__(self, study: Study, run: Run, bar: ProgressBar) -> None:
        self._study, self._run, self._bar = study, run, bar
        self.shortfall: Certificate | None = None

    def rank(self, counts: list[int], C: float) -> np.ndarray:
        self._bar.expect(len(counts))
        ranking, rows = np.ones(counts[0], int), np.flatnonzero(self._study.weights)
        for done, fit in enumerate(self._fits(rows, counts, C)):
            ranking[fit.removed] = len(counts) + 1 - done
        return ranking

    def score(
        self, counts: list[int], most: int, Cs: list[float], folds: list[Fold], metric: Any
    ) -> np.ndarray:
        """[count, C, fold], for the counts from `most` down.

        A fold's held-out rows have no say in the features that it keeps.
        """
        self._bar.expect(len(folds) * len(Cs) * len(counts))
        scorer, first = FoldScorer(self._study, {SINGLE: metric}), counts.index(most)
        scores = np.empty((len(counts) - first, len(Cs), len(folds)))
        needs_columns = not is_accuracy({SINGLE: metric})
        for (place, C), (number, fold) in product(enumerate(Cs), enumerate(folds)):
            for done, fit in enumerate(islice(self._fits(fold.train, counts, C), first, None)):
                answers = fit.answers(fold.test)
                columns = fit.features.numbers if needs_columns else None
                [scores[done, place, number]] = scorer.score(fold, answers, {"C": C}, columns)
        return scores

    def _fits(self, rows: np.ndarray, counts: list[int], C: float) -> Iterator[Elimination]:
        elimination = Elimination(self._study, rows, C, self._run)
        for count in counts:
            elimination.fit_with(count)
            self._bar.advance()
            yield elimination
        self.shortfall = self.shortfall or elimination.shortfall


def _check_count_or_fraction(name: str, value: Any) -> None:
    if isinstance(value, Integral):
        check_number(name, value, 1, whole=True)
    else:
        check_number(name, value, 0, 1, above=True)


def _count(count_or_fraction: float, width: int) -> int:
    if isinstance(count_or_fraction, Integral):
        return int(count_or_fraction)
    return max(1, int(count_or_fraction * width))
