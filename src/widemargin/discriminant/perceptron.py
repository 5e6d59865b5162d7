"""Rosenblatt's perceptron and its textbook variants."""

from typing import Any

import numpy as np

from widemargin.arguments import Seed, check_choice, check_flags, check_number
from widemargin.arrays import Matrix
from widemargin.discriminant import training
from widemargin.discriminant.iterative import IterativeDiscriminant, Train
from widemargin.solvers import update_rules


class Perceptron(IterativeDiscriminant):
    """A linear classifier that corrects its weights at each misclassified row, until there is none.

    With y = ±1 and f = w·x + b, the default is the textbook rule: start from zero, take the rows
    in order, and add y·(x, 1) to (w, b) whenever y·f <= 0. A score of 0 is an error, so the
    all-zero vector is never a solution. A fit that does not separate the classes warns.

    Parameters
    ----------
    criterion : {"perceptron", "quadratic"}, default="perceptron"
        What is descended, summed over the misclassified rows: -y·f ("perceptron") or ½ f²
        ("quadratic"), where f is a row's score and y = ±1 its class.
    mode : {"single", "batch"}, default="single"
        Whether to update the weights after each row, or once an epoch by the sum over all rows.
    step : float or "auto", default="auto"
        The factor on each update. "auto" is 1 for the perceptron criterion, and a step that cannot
        diverge for the quadratic one.
    schedule : {"constant", "1/k"}, default="constant"
        Whether every update has the factor `step`, or update k has `step / k`.
    start : {"auto", "zero", "random"} or array of shape (features + 1,), default="auto"
        The first weights, with the intercept last. "random" is standard normal. "auto" is zero,
        but random for the quadratic criterion with no margin, whose gradient vanishes at zero.

        An array may also have a row for each binary problem.
    margin : float, default=0.0
        A row is corrected if its score, signed by its class, is at most this. The criteria then
        measure how far it falls short.
    pocket : bool, default=False
        Whether a fit that does not separate the classes keeps the weights with the fewest errors,
        instead of the last. It then does not warn when it runs out of epochs.
    max_iter : int, default=1000
        The most epochs (passes over the rows) for each binary problem.
    shuffle : bool, default=False
        Whether to take the rows in a new random order each epoch. Batch mode ignores it.
    random_state : int, RandomState or None, default=0
        The seed of the random start and of the shuffles.
    trace : bool, default=False
        Whether to record the updates in `trace_`.
    multi_class : {"ovr", "ovo", "ovo_sum"}, default="ovr"
        How more than two classes become binary problems: each class against the rest ("ovr"), or
        each pair of classes, combined by votes ("ovo") or by the sums of their scores ("ovo_sum").

    Attributes
    ----------
    coef_ : ndarray of shape (problems, features)
        The weights w of each binary problem. Two classes make one problem.
    intercept_ : ndarray of shape (problems,)
        The intercept b of each binary problem.
    converged_ : bool
        Whether the rule came to its own end within `max_iter` epochs, in every binary problem.
    separated_ : bool
        Whether every training row of every binary problem has y·f > 0.
    n_iter_ : int
        The number of epochs of the binary problem that took the most.
    n_updates_ : int
        The number of updates, summed over the binary problems.
    trace_ : Trace, tuple of Trace, or None
        The record of the updates if `trace=True`. With more than two classes it is a tuple with one
        for each binary problem, and prints as a table of their last entries.
    classes_ : ndarray of shape (classes,)
        The labels, sorted. With two, a positive score means `classes_[1]`.
    n_features_in_ : int
        The number of features in the fit.
    feature_names_in_ : ndarray of shape (features,)
        The names of the features, only if X was a data frame whose columns are named by strings.

    Examples
    --------
    >>> from widemargin.discriminant import Perceptron
    >>> model = Perceptron().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.separated_, model.n_updates_
    (True, 9)
    >>> model.predict([[-1], [4]]).tolist()
    ['no', 'yes']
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
