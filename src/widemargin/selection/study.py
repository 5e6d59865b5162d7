"""The data of a cross-validation, its folds, and the problems that each fold poses.

A fold is the whole problem with the weights of its held-out rows set to 0. So all folds have the
same variables: they share kernel values, and each can start from the solution of another.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from widemargin.arrays import DeviceRows, length_of
from widemargin.models.decision import Decision
from widemargin.problems import formulations
from widemargin.problems.dual import DualProblem
from widemargin.problems.training_set import TrainingSet
from widemargin.selection.folds import accuracy_shares, splits
from widemargin.svm.kernel_choice import distinct_rows
from widemargin.svm.tasks import Classification
from widemargin.validation import check_labels, check_targets, check_weights, class_weights


class Fold(NamedTuple):
    """The user's row numbers, without the rows of weight 0."""

    train: np.ndarray
    test: np.ndarray
    shares: np.ndarray  # of each test row in the default score, under class weights
    groups: np.ndarray | None = None  # of all the user's rows


@dataclass(frozen=True)
class Study:
    model: Any  # an unfitted SVC or SVR, for the arguments that are not searched
    X: Any
    labels: np.ndarray  # class numbers, or targets
    classes: np.ndarray | None
    weights: np.ndarray
    is_weighted: bool
    training: TrainingSet
    places: np.ndarray  # the distinct row of each of the user's rows

    @classmethod
    def of(cls, owner: Any, model: Any, X: Any, y: Any, sample_weight: Any) -> "Study":
        """X has been checked. Messages name `owner`."""
        n_rows = length_of(X)
        if is_classifier(model):
            classes, labels = check_labels(owner, y, n_rows)
        else:
            classes, labels = None, check_targets(owner, y, n_rows)
        weights = check_weights(sample_weight, n_rows)
        training = distinct_rows(model.kernel, X, labels, weights)
        is_weighted, places = sample_weight is not None, training.places_of(n_rows)
        return cls(model, X, labels, classes, weights, is_weighted, training, places)

    @cached_property
    def y(self) -> np.ndarray:
        return self.labels if self.classes is None else self.classes[self.labels]

    @property
    def is_here(self) -> bool:
        """Whether X is in this process's memory, and not on a device."""
        return not isinstance(self.X, DeviceRows)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def decision(self) -> Decision:
        return Decision(classes=self.classes, scheme=getattr(self.model, "multi_class", "ovo"))

    def folds(self, cv: Any, groups: Any) -> list[Fold]:
        numbers, trains, tests = np.arange(len(self.labels)), [], []
        X = self.X if self.is_here else self.X.as_given()
        for number, split in enumerate(splits(cv, X, self.y, groups, self.n_classes > 0)):
            train, test = (rows[self.weights[rows] > 0] for rows in (numbers[s] for s in split))
            self.check_trainable(train, f"Fold {number}")
            if not len(test):
                raise ValueError(f"Fold {number} holds out no row of positive weight.")
            trains.append(train)
            tests.append(test)
        class_weight = getattr(self.model, "class_weight", None)
        shares = accuracy_shares(tests, self.weights, class_weight, self.classes, self.labels)
        own = None if groups is None else np.ravel(groups)
        return [Fold(*parts, own) for parts in zip(trains, tests, shares, strict=True)]

    def check_trainable(self, rows: np.ndarray, subject: str) -> None:
        if not self.weights[rows].any():
            raise ValueError(f"{subject} has no row of positive weight to train on.")
        if self.classes is None:
            return
        present = self.classes[self.class_totals(rows) > 0]
        if len(present) < 2:
            raise ValueError(
                f"{subject} has only one class of positive weight to train on, "
                f"{''.join(map(str, present))}; two are needed. A class has too few rows, or the "
                "splitter holds them out all together."
            )

    def class_totals(self, rows: np.ndarray) -> np.ndarray:
        """The weight that each class has among these rows, class weights included."""
        totals = np.bincount(self.labels[rows], self.weights[rows], self.n_classes)
        return totals * self._class_factors(rows)

    def _class_factors(self, rows: np.ndarray) -> np.ndarray:
        assert self.classes is not None
        codes, weights = self.labels[rows], self.weights[rows]
        return class_weights(self.model.class_weight, self.classes, codes, weights)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The weight of each distinct row in the whole data, class weights included."""
        if self.classes is None:
            return self.training.weights
        factors = self._class_factors(np.arange(len(self.labels)))
        return self.training.weights * factors[self.training.labels]

    def merged_weights(self, rows: np.ndarray) -> np.ndarray:
        """The weight of each distinct row, in a fit to these of the user's rows."""
        return np.bincount(self.places[rows], self.weights[rows], len(self.training.rows))

    def problems(
        self, rows: np.ndarray, C: float, epsilon: float | None = None
    ) -> Iterator[DualProblem]:
        """Those of a fit to these of the user's rows."""
        labels, weights = self.training.labels, self.merged_weights(rows)
        if self.classes is None:
            epsilon = self.model.epsilon if epsilon is None else epsilon
            return iter([formulations.epsilon_svr(labels, weights, C, epsilon)])
        task = Classification(labels=self.labels, weights=self.weights, C=C, decision=self.decision)
        weights = weights * self._class_factors(rows)[labels]
        return task.pose(replace(self.training, weights=weights))
