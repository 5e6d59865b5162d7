"""Rosenblatt's perceptron and its textbook variants."""

from typing import Any

import numpy as np

from widemargin.arguments import Seed, check_choice, check_flags, check_number
from widemargin.arrays import Matrix
from widemargin.discriminant import training
from widemargin.discriminant.iterative import IterativeDiscriminant, Train
from widemargin.solvers import update_rules


class Perceptron(IterativeDiscriminant):
    """Corrects its weights at each misclassified row, until there is none.

    With y = ±1 and f = w·x + b, the default is the textbook rule: start from zero, take the rows
    in order, and add y·(x, 1) to (w, b) whenever y·f <= 0. A score of 0 is an error, so the
    all-zero vector is never a solution.

    Parameters
    ----------
    criterion : {"perceptron", "quadratic"}
        What is descended, over the misclassified rows: Σ -y·f, or ½ Σ f².
    mode : {"single", "batch"}
        Update after each row, or once an epoch by the sum over all rows.
    step : float or "auto"
        "auto" is 1 for the perceptron criterion, and a step that cannot diverge for the quadratic.
    schedule : {"constant", "1/k"}
        Under "1/k", update k has length `step / k`.
    start : {"auto", "zero", "random"} or array of shape (features + 1,)
        The first (w, b). "auto" is zero, but random for the quadratic criterion with no margin,
        whose gradient vanishes at zero.
    margin : float
        Rows with y·f <= margin are corrected, and the criteria measure their distance from it.
    pocket : bool
        If the rows are not separated, return the weights with the fewest errors, not the last.
    max_iter : int
        The most epochs (passes over the rows).
    shuffle : bool
        Take the rows in a new random order each epoch.
    random_state : int, RandomState or None
        Seeds the random start and the shuffles.
    trace : bool
        Record the steps in `trace_`.
    multi_class : {"ovr", "ovo", "ovo_sum"}
        One function for each class, or one for each pair, combined by votes or by sums.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w and b of each binary problem.
    separated_ : bool
        Whether every training row of every binary problem has y·f > 0.
    converged_ : bool
        Whether the rule came to its own end within `max_iter` epochs.
    n_iter_, n_updates_ : int
        The epochs of the longest problem, with its last, clean one; the updates of all problems.
    trace_ : Trace, tuple of Trace, or None
        With more than two classes, one for each binary problem.
    """

    def __init__(
        self,
        *,
        criterion: str = "perceptron",
        mode: str = "single",
        step: float | str = "auto",
        schedule: str = "constant",
        start: Any = "auto",
        margin: float = 0.0,
        pocket: bool = False,
        max_iter: int = 1000,
        shuffle: bool = False,
        random_state: Seed = 0,
        trace: bool = False,
        multi_class: str = "ovr",
    ) -> None:
        self.criterion = criterion
        self.mode = mode
        self.step = step
        self.schedule = schedule
        self.start = start
        self.margin = margin
        self.pocket = pocket
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.trace = trace
        self.multi_class = multi_class

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("criterion", self.criterion, ("perceptron", "quadratic"))
        check_number("margin", self.margin, 0)
        check_flags(self, "pocket")

    def _is_stuck_at_zero(self) -> bool:
        return self.criterion == "quadratic" and self.margin == 0

    def _solve(
        self, X: Matrix, signs: np.ndarray, start: np.ndarray, train: Train
    ) -> training.TrainingResult:
        quadratic = self.criterion == "quadratic"
        if self.step != "auto":
            step = float(self.step)
        elif quadratic:  # nearly the longest stable step, as only overshooting crosses the boundary
            step = 1.9 * training.safe_step(X, self.mode == "batch")
        else:
            step = 1.0
        rule = self._rule(
            update_rules.QUADRATIC if quadratic else update_rules.PERCEPTRON, self.margin, step
        )
        outcome = train(X, signs, rule, start, pocket=self.pocket)
        if outcome.status == update_rules.DIVERGED:
            raise self._divergence(X)
        return outcome

    def _shortfall(self, outcomes: list[training.TrainingResult]) -> str | None:
        failed = [each for each in outcomes if not each.separated]
        if any(each.status == update_rules.STALLED for each in failed):
            return (
                "stopped where the criterion's gradient is zero, without separating the classes. "
                "Try start='random' or a margin above 0."
            )
        if not failed or self.pocket:  # whoever asks for a pocket expects inseparable rows
            return None
        advice = "Raise max_iter, or keep the best weights with pocket=True"
        if self._is_stuck_at_zero():
            advice = "The quadratic criterion creeps up to the boundary: give it a margin above 0"
        return f"did not separate the classes in {self.max_iter:,} epochs. {advice}."
