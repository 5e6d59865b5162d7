"""What every fitted model has: the way from the scores of its binary problems to classes."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from widemargin import multiclass
from widemargin.arguments import check_choice
from widemargin.arrays import check_stored
from widemargin.models.calibration import couple, sigmoid
from widemargin.multiclass import class_pairs

OVERFLOW = "Scores overflow: X is on a far larger scale than at the fit."


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision:
    """Scores have a line for each row and a column for each problem, as `multiclass` orders them.

    Model files and pickles hold the fields of a model by name. A new one needs a default.

    Attributes
    ----------
    classes : the labels; None for a regressor or an outlier detector.
    scheme : how more than two classes make binary problems.
    has_weight : which classes had rows of positive weight; None if all did.
    """

    classes: np.ndarray | None = None
    scheme: str = "ovo"
    has_weight: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, multiclass.SCHEMES)
        if self.classes is None:
            return
        self._set(classes=np.asarray(self.classes))
        if self.classes.ndim != 1 or len(self.classes) < 2:
            raise ValueError("classes_ is not a list of two labels or more")
        if len(self.classes) == 2:
            self._set(scheme="ovo")
        if self.has_weight is not None:
            check_stored("has_weight", self.has_weight, self.classes.shape, "b")
            self._set(has_weight=None if all(self.has_weight) else self.has_weight)

    def _set(self, **values: Any) -> None:
        """Only for bringing fields to their normal form, while the model is being made."""
        vars(self).update(values)

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes through the checks again, and leaves behind what was derived."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_problems(self) -> int:
        return multiclass.problem_count(self.n_classes, self.scheme) if self.n_classes else 1

    @property
    def has_pairs(self) -> bool:
        """Whether there are several problems, each of two classes."""
        return self.n_classes > 2 and self.scheme != "ovr"

    @property
    def present(self) -> np.ndarray:
        """`has_weight`, always as an array."""
        return np.ones(self.n_classes, bool) if self.has_weight is None else self.has_weight

    def labels(self, numbers: np.ndarray | int) -> np.ndarray:
        assert self.classes is not None
        return self.classes[numbers]

    def sides(self, number: int) -> str:
        """The two sides of a binary problem, in words."""
        if self.scheme == "ovr":
            return f"class {self.labels(number)} and the rest"
        first, second = (self.labels(side[number]) for side in class_pairs(self.n_classes))
        return f"classes {first} and {second}"

    def class_scores(self, scores: np.ndarray) -> np.ndarray:
        """A score for each of more than two classes."""
        scores = multiclass.class_scores(scores, self.n_classes, self.scheme)
        return self._demoting_absent(scores) if self.scheme == "ovr" else scores

    def _demoting_absent(self, scores: np.ndarray) -> np.ndarray:
        if self.has_weight is None:
            return scores
        return np.where(self.has_weight, scores, scores.min(axis=1, keepdims=True) - 1)

    def decision_function(self, scores: np.ndarray, by_pair: bool = False) -> np.ndarray:
        """The scores as scikit-learn gives them: one for each row, class or pair."""
        if self.n_classes <= 2:
            return scores[:, 0]
        return scores if by_pair and self.scheme != "ovr" else self.class_scores(scores)

    def vote(self, scores: np.ndarray, break_ties: bool) -> np.ndarray:
        """The number of each row's class by LIBSVM's rule, where a tie goes to the earlier one."""
        if self.n_classes == 2:
            return (scores[:, 0] >= 0).astype(np.intp)
        if self.scheme == "ovo" and not break_ties:
            return multiclass.votes(scores, self.n_classes).argmax(axis=1)
        return self.class_scores(scores).argmax(axis=1)

    def calibrated(self, scores: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The probability of each class, by these sigmoids.

        With two classes, the sigmoid is the first's, so it takes the negated score.
        """
        wins = sigmoid(-scores if self.n_classes == 2 else scores, A, B)
        if self.n_classes == 2 and self.has_weight is None:
            return np.column_stack([wins, 1 - wins])
        if self.scheme == "ovr":
            return wins * self.present / (wins * self.present).sum(axis=1, keepdims=True)
        return self.coupled(wins)

    def coupled(self, firsts_win: np.ndarray) -> np.ndarray:
        """The probability of each class, from that of each pair's first."""
        present, (first, second) = self.present, class_pairs(self.n_classes)
        probabilities = np.zeros((len(firsts_win), self.n_classes))
        contested = firsts_win[:, present[first] & present[second]]
        probabilities[:, present] = couple(contested, int(present.sum()))
        return probabilities
