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
    """Recursive feature elimination: fit an `SVC`, remove the features it uses least, and repeat.

    It is a selector, and a classifier on the features that it keeps. Features rank by w² under a
    linear kernel, and under any other by how far ‖w‖² falls without them. Scale them first.
    Arguments that are not listed here are those of `SVC`.

    Parameters
    ----------
    n_features_to_select : int, float or None
        A count, or a fraction of all features. None chooses the count by cross-validation, with
        a separate elimination inside each fold; among equal scores, the fewest features win.
    step : int, float or "halve"
        How many features go at once: a count, a fraction of all, or half of those that remain.
    Cs : list of float or None
        Values of C to try, each with eliminations of its own; None keeps `C`. Among equal scores
        with as few features, the smallest wins.
    min_features_to_select : int
        The least count that cross-validation tries.
    cv, scoring, positive
        As in `SVCCV`, with one metric. Used only to choose the count and C.

    Attributes
    ----------
    support_ : ndarray of bool
        The features kept, of which there are `n_features_`.
    ranking_ : ndarray
        1 for the features kept, 2 for those removed last, and so on.
    estimator_ : SVC
        The model on the features kept, whose C is `C_`.
    best_params_ : dict
        If anything was chosen: "n_features_to_select", "C", or both.
    cv_results_ : dict
        Likewise: the scores by "n_features", as in `RFECV`; given `Cs`, by that and then by "C".
        Their maximum is optimistic; `nested_cv` gives an honest score.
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
        """Rank the features, and fit a model to those kept. No fold splits a group."""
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
        return self.estimator_.C

    @property
    def support_(self) -> np.ndarray:
        return self.ranking_ == 1

    @property
    def n_features_(self) -> int:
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
