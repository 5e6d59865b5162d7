"""What `SVC` and `NuSVC` share: one binary problem for each pair or class, and their verdict."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin import multiclass
from widemargin.advice import sole_class, warn_of_one_class
from widemargin.certificate import UNVERIFIED
from widemargin.engines.dask.lazy import blockwise, scores_blockwise
from widemargin.problems import calibration
from widemargin.problems.dual import Problem
from widemargin.problems.formulations import classifier_function
from widemargin.solvers.driver import OutOfTime
from widemargin.svm.advice import advise
from widemargin.svm.base import KernelMachine, Solved
from widemargin.svm.cluster import fit_on_cluster, start_fitting
from widemargin.svm.fitting import Coefficients, Fitting, Outcome
from widemargin.svm.probability import Calibration
from widemargin.validation import (
    check_choice,
    check_flags,
    check_labels,
    check_stored,
    check_weights,
    class_weights,
    is_dask,
)


def binary_problems(
    labels: np.ndarray, n_classes: int, scheme: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows and signs of each binary problem, for labels in ascending order."""
    bounds = labels.searchsorted(np.arange(n_classes + 1))
    rows = [np.arange(bounds[label], bounds[label + 1]) for label in range(n_classes)]
    if scheme == "ovr":
        for label in range(n_classes):
            yield np.arange(len(labels)), np.where(labels == label, 1.0, -1.0)
        return
    ones, minus_ones = ([np.full(len(part), sign) for part in rows] for sign in (1.0, -1.0))
    for first, second in combinations(range(n_classes), 2):
        pair = np.concatenate([rows[first], rows[second]])
        if len(pair):
            yield pair, np.concatenate([ones[first], minus_ones[second]])
        else:  # two classes without weight: a problem with nothing to choose
            yield np.zeros(1, int), np.zeros(1)


def predicts_most_probable(model: Any) -> bool:
    return len(model.probA_) > 0 and model.certificate_.status != "imported"


def _gives_probabilities(model: Any) -> bool:
    if not model.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelMachine):
    probability: bool
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    probA_: np.ndarray
    probB_: np.ndarray
    multi_class: str
    _usual_share = 1.0

    def _pose(self, rows: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> Problem:
        raise NotImplementedError

    def _bound(self) -> float:
        """The bound on |β| for a weight of 1."""
        raise NotImplementedError

    def _weigh(self, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the rows, and the further factor of each class."""
        return weights, self.class_weight_

    def _review(self, fit: Fitting, batch: Solved, n_done: int) -> Solved:
        """A chance to refuse or improve solutions before they are kept."""
        return batch

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flags(self, "probability", "break_ties")
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_choice("multi_class", self.multi_class, multiclass.SCHEMES)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their labels y. A weight of k counts as k copies of a row."""
        if is_dask(X):
            return fit_on_cluster(self, X, y, sample_weight)
        with self._fitting(X, y=y, sample_weight=sample_weight) as (X, n_rows, run):
            classes, codes = check_labels(self, y, n_rows)
            weights = check_weights(sample_weight, n_rows)
            previous = self._previous_coefficients()
            self.classes_, n_classes = classes, len(classes)
            self._scheme = self.multi_class if n_classes > 2 else "ovo"
            self.class_weight_ = class_weights(self.class_weight, classes, codes, weights)
            totals = np.bincount(codes, weights, n_classes)
            self._has_weight = totals * self.class_weight_ > 0
            if np.count_nonzero(totals) < 2 or not self._has_weight.any():
                raise ValueError("Only one class has rows of positive weight; two are needed.")
            weights, factors = self._weigh(codes, weights)
            training = self._training_set(X, codes, weights)
            by_class = self._scheme != "ovr" and n_classes > 2
            sharing = n_classes if self._scheme == "ovr" else 1.3 if by_class else 1
            segments = training.labels.searchsorted(np.arange(n_classes + 1)) if by_class else None
            fit = start_fitting(self, X, training, n_rows, run, segments=segments, sharing=sharing)
            outcome = self._fit_problems(fit, codes, factors, previous)
            self._store_margins(outcome, weights * factors[codes], training.fingerprint)
            advise(fit, outcome, self._usual_share)
            self._warn_if_one_class(fit, np.bincount(codes, weights * factors[codes] > 0))
        return self

    def _warn_if_one_class(self, fit: Fitting, class_sizes: np.ndarray) -> None:
        """Then all rows of the other classes are support vectors, and those alone need trying."""
        if np.count_nonzero(self.n_support_ < class_sizes) > 1 or self.fit_status_:
            return
        # Each class has its part in the sample, however small it is.
        ends = np.cumsum([0, *self.n_support_])
        places = np.concatenate([np.arange(a, b, (b - a) // 500 + 1) for a, b in pairwise(ends)])

        def choose(part: slice) -> np.ndarray:
            rows = places[part]
            X = self.support_vectors_[rows] if fit.gram is None else fit.gram[self.support_[rows]]
            return self._map_checked_scores(X, self._choose)

        if len(places) and (sole := sole_class(choose, len(places))) is not None:
            remedy = "Raise C or the weights, scale the features, or try class_weight='balanced'."
            warn_of_one_class(self.classes_[sole], remedy)

    def _fit_problems(
        self, fit: Fitting, codes: np.ndarray, factors: np.ndarray, previous: Coefficients | None
    ) -> Outcome:
        training, n_classes = fit.training, len(self.classes_)
        weighted = training.scaled(factors)
        weights = weighted.weights
        problems = (
            self._pose(rows, signs, weights[rows])
            for rows, signs in binary_problems(training.labels, n_classes, self._scheme)
        )
        platt = None
        if self.probability:
            platt = Calibration(fit, self._pose, weights, check_random_state(self.random_state))

        def read(batch: Solved, outcome: Outcome) -> None:
            with suppress(OutOfTime):
                batch = (
                    batch if fit.run.was_cut_short else self._review(fit, batch, len(outcome.rows))
                )
            for problem, solution in batch:
                outcome.add(problem, solution, classifier_function(solution))
            if platt:
                platt.add(batch)

        report = partial(fit.coefficients, weighted, self._bound(), self._layout()[1])
        outcome, found = self._solve(fit, problems, previous, read, report)
        support = np.unique(found.rows)
        support = support[np.argsort(codes[support], kind="stable")]
        self.n_support_ = np.bincount(codes[support], minlength=n_classes).astype(np.int32)
        self._store(fit, outcome, support, self._dual_coef(found, support, codes))
        self.n_iter_ = np.array(outcome.iterations)
        self.probA_, self.probB_ = platt.finish(len(self.n_iter_)) if platt else np.zeros((2, 0))
        return outcome

    def _store_margins(self, outcome: Outcome, weights: np.ndarray, fingerprint: str) -> None:
        """What `margins` needs: each ‖w‖, and with two classes each row's bound on α."""
        scales = np.array([function.scale for function in outcome.functions])
        self._norms = scales * np.sqrt(np.maximum(outcome.squared_norms, 0))
        weights = weights if len(self.classes_) == 2 else np.zeros(0)
        self._row_bounds = np.where(weights > 0, self._bound(), 0) * weights * scales[0]
        self._fingerprint = fingerprint

    def _dual_coef(self, found: Coefficients, support: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """LIBSVM's layout: a vector's coefficients against the other classes, in their order."""
        lines = found.columns
        if self._scheme != "ovr":
            first, second = (part[lines] for part in multiclass.class_pairs(len(self.classes_)))
            lines = np.where(codes[found.rows] == first, second - 1, first)
        place = np.empty(len(codes), int)
        place[support] = np.arange(len(support))
        dual = np.zeros((self._layout()[0], len(support)))
        dual[lines, place[found.rows]] = found.values
        return dual

    def _coefficients(self) -> Coefficients:
        rows, lines, values, shape = super()._coefficients()
        if self._scheme == "ovr":
            return Coefficients(rows, lines, values, shape)
        n_classes = len(self.classes_)
        own = np.repeat(np.arange(n_classes), self.n_support_)[rows]
        other = lines + (lines >= own)
        first, second = np.minimum(own, other), np.maximum(own, other)
        pairs = first * (2 * n_classes - first - 1) // 2 + second - first - 1
        return Coefficients(rows, pairs, values, (shape[0], len(self.intercept_)))

    def _layout(self) -> tuple[int, int]:
        k = len(self.classes_)
        return (k, k) if self._scheme == "ovr" else (k - 1, k * (k - 1) // 2)

    def _orientation(self) -> float:
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _need_two_classes(self, name: str) -> None:
        check_is_fitted(self)
        if len(self.classes_) != 2:
            raise AttributeError(f"{name} is only available with two classes")

    @property
    def multipliers_(self) -> np.ndarray:
        """The Lagrange multiplier α >= 0 of every training row. Two classes only."""
        self._need_two_classes("multipliers_")
        rows, _, values, _ = self._coefficients()
        multipliers = np.zeros(self.shape_fit_[0])
        multipliers[self.support_[rows]] = np.abs(values)
        return multipliers

    @property
    def margin_(self) -> float:
        """1 / ‖w‖ in feature space. Two classes only."""
        self._need_two_classes("margin_")
        if self.certificate_.parts == (UNVERIFIED,):
            return float("nan")
        return float(1 / self._norms[0]) if self._norms[0] else float("inf")

    @blockwise
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, where positive means `classes_[1]`. With more classes, a score for
        each class, or for each pair under `decision_function_shape="ovo"`."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._map_scores(X, np.ravel)
        by_pair = self.decision_function_shape == "ovo" and self._scheme != "ovr"
        return self._map_scores(X, np.asarray if by_pair else self._class_scores)

    def _class_scores(self, scores: np.ndarray) -> np.ndarray:
        scores = multiclass.class_scores(scores, len(self.classes_), self._scheme)
        if self._scheme == "ovr" and not self._has_weight.all():
            scores[:, ~self._has_weight] = scores.min(axis=1, keepdims=True) - 1
        return scores

    score = scores_blockwise(ClassifierMixin.score)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. After a fit with `probability=True`, the most probable one.

        A model from another library predicts as it did there: by its scores alone.
        """
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self.classes_[self._map_scores(X, self._choose)]

    def _choose(self, scores: np.ndarray) -> np.ndarray:
        if predicts_most_probable(self):
            return self._probabilities(scores).argmax(axis=1)
        if len(self.classes_) == 2:
            return (scores[:, 0] >= 0).astype(np.intp)
        if self._scheme == "ovo" and not self.break_ties:
            return multiclass.votes(scores, len(self.classes_)).argmax(axis=1)
        return self._class_scores(scores).argmax(axis=1)

    @available_if(_gives_probabilities)
    @blockwise
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._map_scores(X, self._probabilities)

    @available_if(_gives_probabilities)
    @blockwise
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        wins = calibration.sigmoid(self._orientation() * scores, self.probA_, self.probB_)
        present = self._has_weight
        if len(present) == 2 and present.all():
            return np.column_stack([wins, 1 - wins])
        if self._scheme == "ovr":
            return wins * present / (wins * present).sum(axis=1, keepdims=True)
        first, second = multiclass.class_pairs(len(present))
        probabilities = np.zeros((len(scores), len(present)))
        contested = wins[:, present[first] & present[second]]
        probabilities[:, present] = calibration.couple(contested, int(present.sum()))
        return probabilities

    def _check_loaded(self) -> None:
        check_choice("_scheme", self._scheme, multiclass.SCHEMES)
        if not isinstance(self.classes_, np.ndarray) or self.classes_.ndim != 1:
            raise ValueError("classes_ is not a list of labels")
        super()._check_loaded()
        n_classes, n_problems = len(self.classes_), len(self.intercept_)
        check_stored("n_support_", self.n_support_, (n_classes,), "i")
        if self.n_support_.min() < 0 or self.n_support_.sum() != len(self.support_):
            raise ValueError("n_support_ does not add up to the support vectors")
        check_stored("_has_weight", self._has_weight, (n_classes,), "b")
        check_stored("_norms", self._norms, (n_problems,))
        check_stored("probA_", self.probA_, (n_problems if len(self.probA_) else 0,))
        check_stored("probB_", self.probB_, self.probA_.shape)
