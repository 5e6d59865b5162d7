"""A fitted kernel machine."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from widemargin import multiclass
from widemargin.arrays import (
    Matrix,
    RowsLike,
    as_array,
    check_stored,
    check_structure,
    is_sparse,
    length_of,
    normal_form,
    take_span,
)
from widemargin.backends.base import KernelOperator
from widemargin.backends.choice import device_rows, kernel_operator
from widemargin.backends.function import pieces
from widemargin.backends.stored import call_kernel
from widemargin.formula import Expandable, Formula, blocks_of, is_blockwise
from widemargin.models.decision import OVERFLOW, Decision
from widemargin.models.hyperplanes import Hyperplanes
from widemargin.native.threads import Threads

SCORES_AT_ONCE = 2**22
_OF_CLASSIFIERS = "classes", "probA", "probB"
_OF_ALL = "support", "support_vectors", "n_support", "dual_coef", "intercept"
_NOT_REAL = "classes", "support", "n_support"


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelModel(Decision):
    """The functions f(x) = Σ weight · K(support vector, x) + intercept. Its arrays are read-only.

    Attributes
    ----------
    formula : the kernel; None if rows are given as kernel values against all training rows.
    function, training_rows : a kernel that Python computes and the rows that it needs, or None.
        Those are the support vectors if it is blockwise, and otherwise all.
    shape_fit : that of the training data, of whose rows `support` are the support vectors.
    support_vectors : (vectors, features), by class; (0, 0) without a formula.
    n_support : how many each class has.
    dual_coef : (problems, vectors); but for pairs (classes - 1, vectors), as in LIBSVM: each
        vector's weights against the other classes, in their order.
    probA, probB : a classifier's sigmoids, as in LIBSVM; empty if it has none.
    most_probable : whether the sigmoids choose the class, and not the scores.
    norms : a classifier's ‖w‖ in each problem.
    row_bounds : with two classes, each training row's bound on its multiplier, if it is known.
    fingerprint : that of the training rows and their labels.
    centre : only an argument. A row from which a linear kernel's `intercept` was measured.
    """

    formula: Formula | None
    shape_fit: tuple[int, ...]
    support: np.ndarray
    support_vectors: Matrix
    n_support: np.ndarray
    dual_coef: Matrix
    intercept: np.ndarray
    probA: np.ndarray = field(default_factory=partial(np.zeros, 0))
    probB: np.ndarray = field(default_factory=partial(np.zeros, 0))
    most_probable: bool = False
    norms: np.ndarray | None = None
    row_bounds: np.ndarray | None = None
    fingerprint: str = ""
    function: Callable[..., Any] | None = None
    training_rows: RowsLike | None = None
    centre: InitVar[Matrix | None] = None

    def __post_init__(self, centre: Matrix | None) -> None:
        super().__post_init__()
        names = _OF_ALL + _OF_CLASSIFIERS
        self._set(**{name: _frozen(getattr(self, name), name not in _NOT_REAL) for name in names})
        check_stored("support_", self.support, (None,), "i")
        # A user who drops vectors or features need not mend what only repeats their number.
        if not self.n_classes:
            self._set(n_support=_frozen(np.array([len(self.support)], np.int32)))
        if self.formula is not None and np.ndim(self.support_vectors) == 2:
            self._set(shape_fit=(self.shape_fit[0], self.support_vectors.shape[1]))
        n_vectors, n_problems, n_rows = len(self.support), self.n_problems, self.shape_fit[0]
        if n_vectors and not 0 <= self.support.min() <= self.support.max() < n_rows:
            raise ValueError("support_ names rows that the training data did not have")
        if not isinstance(self.formula, Formula | None):
            raise ValueError("its kernel is no formula")
        if self.formula is not None:
            check_stored("support_vectors_", self.support_vectors, (n_vectors, self.shape_fit[1]))
        n_lines = self.n_classes - 1 if self.has_pairs else n_problems
        check_stored("dual_coef_", self.dual_coef, (n_lines, n_vectors))
        check_stored("intercept_", self.intercept, (n_problems,))
        check_stored("n_support_", self.n_support, (self.n_classes or 1,), "i")
        if min(counts := self.n_support.tolist()) < 0 or sum(counts) != n_vectors:
            raise ValueError("n_support_ does not add up to the support vectors")
        if self.most_probable or self.probA.size or self.probB.size:
            check_stored("probA_", self.probA, (n_problems,))
            check_stored("probB_", self.probB, (n_problems,))
        if self.is_blockwise and length_of(self.training_rows) != n_vectors:
            raise ValueError("its kernel's rows are not its support vectors")
        if self.norms is not None:
            check_stored("norms", self.norms, (n_problems,))
        if self.row_bounds is not None and np.shape(self.row_bounds) != (n_rows,):
            raise ValueError("row_bounds does not have an entry for each training row")
        if centre is not None:
            self._set(intercept=_frozen(self.intercept - self.hyperplanes.scores(centre)[0]))
            check_stored("intercept_", self.intercept, (n_problems,))

    @property
    def n_features(self) -> int:
        """The columns of the rows that it scores."""
        return self.shape_fit[self.formula is not None]

    @property
    def is_blockwise(self) -> bool:
        return is_blockwise(self.function)

    @cached_property
    def is_linear(self) -> bool:
        return self.formula is not None and self.formula.is_plain("linear")

    @cached_property
    def public(self) -> dict[str, Any]:
        """What the attributes of an estimator that has this model must equal."""
        names = _OF_ALL + _OF_CLASSIFIERS if self.n_classes else _OF_ALL
        return {f"{name}_": getattr(self, name) for name in ("shape_fit", *names)}

    def attributes(self) -> dict[str, Any]:
        """Those attributes. They are the estimator's own to edit, except the support vectors: to
        notice an edit of those would cost more than a prediction does."""
        vectors = self.support_vectors
        own = {
            name: value.copy() if isinstance(value, Matrix) else value
            for name, value in self.public.items()
            if value is not vectors
        }
        return own | {"support_vectors_": copy(vectors) if is_sparse(vectors) else vectors}

    @cached_property
    def weights(self) -> sp.csr_array:
        return weights_of(as_array(self.dual_coef), self.n_support, self)

    @cached_property
    def hyperplanes(self) -> Hyperplanes:
        """Under the linear kernel."""
        return Hyperplanes(self.support_vectors, self.weights)

    @cached_property
    def _operators(self) -> dict[str, KernelOperator]:
        return {}

    def _operator(self, device: str) -> KernelOperator:
        """That of the support vectors; under the linear kernel, that of the normals."""
        if device not in self._operators:
            vectors = self.hyperplanes.normals() if self.is_linear else self.support_vectors
            vectors = vectors.astype(np.float64, copy=False)
            rows: Any = normal_form(vectors) if is_sparse(vectors) else vectors  # it will be copied
            rows = rows if device == "cpu" else device_rows(device, rows)
            with Threads(1) as threads:
                order = np.arange(vectors.shape[0])
                self._operators[device] = kernel_operator(self.formula, rows, order, threads)
        return self._operators[device]

    def scores(
        self,
        X: Any,
        finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
        n_jobs: int | None = None,
        signs_only: bool = False,
        device: str = "cpu",
    ) -> np.ndarray:
        """f(x) for rows in normal form or on the `device`, or for any that `function` takes.

        `finish` is applied to as many rows' scores at a time as fit in memory. `signs_only` says
        that it needs no more, and then scores that are clear of 0 may have fewer digits.
        """
        if is_blockwise(self.function):
            return np.concatenate(list(map(finish, self._blockwise_scores(self.function, X))))
        if self.function is not None:
            X = call_kernel(self.function, X, self.training_rows, (length_of(X), self.n_features))
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features, but the model has {self.n_features}.")
        step, parts = max(64, SCORES_AT_ONCE // len(self.intercept)), []
        with Threads(n_jobs) as threads:
            for start in range(0, X.shape[0], step):
                part = take_span(X, slice(start, start + step))
                sums = self._sums(part, threads, signs_only, device)
                if np.count_nonzero(np.isfinite(sums)) < sums.size:
                    raise ValueError(OVERFLOW)
                parts.append(finish(sums + self.intercept))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _blockwise_scores(self, kernel: Expandable, X: Any) -> Iterator[np.ndarray]:
        n_rows, vectors = length_of(X), np.arange(len(self.support))
        if not n_rows:
            raise ValueError("X has no rows.")
        blocks = blocks_of(kernel, X, self.training_rows) if len(vectors) else None
        for first in range(0, n_rows, step := max(64, SCORES_AT_ONCE // len(self.intercept))):
            rows = np.arange(first, min(first + step, n_rows))
            scores = np.tile(self.intercept, (len(rows), 1))
            for these, those in pieces(len(rows), len(vectors)) if blocks else ():
                scores[these] += blocks(rows[these], vectors[those]) @ self.weights[those]  # type: ignore[misc]
            yield scores

    def _sums(self, X: Matrix, threads: Threads, signs_only: bool, device: str) -> np.ndarray:
        if not len(self.support):
            return np.zeros((X.shape[0], self.n_problems))
        if self.formula is None:
            return as_array(X[:, self.support] @ self.weights)
        if self.is_linear and device == "cpu":
            return self.hyperplanes.scores(X)
        weights = sp.eye_array(self.n_problems, format="csr") if self.is_linear else self.weights
        against = -self.intercept if signs_only else None
        return self._operator(device).expand(X, weights, threads, against)

    def quadratic_terms(self, gram: np.ndarray | None = None) -> np.ndarray:
        """βᵀKβ of each problem. Without a formula it needs `gram`, that of the training rows."""
        if not len(self.support):
            return np.zeros(self.n_problems)
        rows = normal_form(self.support_vectors.copy()) if gram is None else gram[self.support]
        return self.weights.multiply(self.scores(rows) - self.intercept).sum(axis=0)

    def with_norms(self) -> Self:
        """With ‖w‖ of each problem, where no fit has given it. That costs one prediction."""
        return replace(self, norms=np.sqrt(np.maximum(self.quadratic_terms(), 0)))

    def predict(
        self, X: Any, break_ties: bool = False, n_jobs: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """A classifier's label for each row."""
        by_votes = self.n_classes == 2 or (self.scheme == "ovo" and not break_ties)
        choose = partial(self.choose, break_ties=break_ties)
        signs_only = by_votes and not self.most_probable
        return self.labels(self.scores(X, choose, n_jobs, signs_only, device))

    def choose(self, scores: np.ndarray, break_ties: bool = False) -> np.ndarray:
        """The number of each row's class."""
        if self.most_probable:
            return self.probabilities(scores).argmax(axis=1)
        return self.vote(scores, break_ties)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.calibrated(scores, self.probA, self.probB)


def weights_of(dual_coef: np.ndarray, n_support: np.ndarray, decision: Decision) -> sp.csr_array:
    """[vector, problem]: the weight of each support vector in each score."""
    dual = dual_coef.T
    vectors, problems = dual.nonzero()
    values, starts = dual[vectors, problems], vectors.searchsorted(np.arange(len(dual) + 1))
    if decision.has_pairs:
        own = np.arange(decision.n_classes).repeat(n_support)[vectors]
        problems = multiclass.pair_numbers(own, problems + (problems >= own), decision.n_classes)
    arrays = values.astype(np.float64), problems.copy(), starts
    return sp.csr_array(arrays, shape=(len(dual), decision.n_problems))


def _frozen(array: Any, is_real: bool = False) -> Any:
    """A read-only copy of an array or a CSR matrix; the thing itself if it is read-only."""
    if array is None:
        return None
    if is_sparse(array):
        check_structure(array)
        array = sp.csr_matrix(array)
        for part in ("data", "indices", "indptr"):
            setattr(array, part, _frozen(getattr(array, part), is_real and part == "data"))
        return array
    if is_real and np.asarray(array).dtype.kind in "iu":
        array = np.array(array, np.float64)
    if type(array) not in (np.ndarray, np.memmap) or array.flags.writeable:
        array = np.array(array, order="C")
        array.flags.writeable = False
    return array
