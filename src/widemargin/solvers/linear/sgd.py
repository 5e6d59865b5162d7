"""Stochastic subgradient descent on mini-batches, with averaging.

Step k, of size η, on a batch B is  w ← prox(w + η/|B|·Σ cᵢ·aᵢ·xᵢ),  where aᵢ is minus the loss's
slope, the costs have mean 1, and prox applies the penalty. The average weighs step k by k, so that
the poor early steps fade.

A step touches only its rows' non-zeros. The weights are kept as scale·v, so the 2-norm changes only
`scale`; the 1-norm's thresholds add up, and reach a weight when a row next needs it; the weighted
sum of all steps is kept as sums + share·v.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.certificate import Certificate
from widemargin.native.jit import compiled, inlined_reduction
from widemargin.native.rows import Rows, column_of, row_add, row_dot, row_squares
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.losses.interface import Loss, respond
from widemargin.solvers.linear.passes import total_loss
from widemargin.solvers.linear.penalty import Penalty, penalty_value, soft_threshold
from widemargin.solvers.linear.problem import OVERFLOW, LinearProblem, LinearResult
from widemargin.solvers.linear.rows import multiply
from widemargin.solvers.linear.shuffle import fetch_ahead, shuffle
from widemargin.solvers.linear.stall import after_one_good_step

RATES = ("auto", "constant", "1/k")
ENTRIES_IN_CALL = 3e7
# Places in `Descent.tallies`: steps taken, rows seen, and sums over those rows weighted by cost.
TALLIES = 6
STEPS, ROWS, COSTS, LENGTHS, TARGETS, TARGET_SQUARES = range(TALLIES)


class Plan(NamedTuple):
    rate: str
    eta0: float
    batch_size: int
    average: bool
    seed: int | None  # None keeps the rows in order


class Descent(NamedTuple):
    """All that a stream carries from one call to the next. It is changed in place."""

    weights: np.ndarray  # the model: the average, if there is one
    latest: np.ndarray
    tallies: np.ndarray


class _Schedule(NamedTuple):
    """1/η = stiffness·sqrt(1 + k·fading) + k·growth, for k steps taken."""

    stiffness: float
    fading: float
    growth: float
    reach: float  # the intercept's step over η
    cost_unit: float
    bold: float  # beyond this change of a row's own score for a = 1, its step turns implicit
    batch_size: int
    average: bool


def descend(
    problem: LinearProblem, descent: Descent, plan: Plan, tol: float | None, epochs: int, run: Run
) -> LinearResult:
    """Run epochs until several in a row have not lowered the objective by a share `tol`."""
    rows, targets, costs, loss, penalty = problem
    lengths, order = np.empty(rows.height), np.arange(rows.height)
    row_squares(rows, lengths)
    schedule = _schedule(problem, lengths, descent, plan)
    seed = np.array([plan.seed or 0], np.uint64)
    piece = (
        int(ENTRIES_IN_CALL * rows.height / rows.entries / plan.batch_size + 1) * plan.batch_size
    )
    scores = np.zeros(rows.height)
    at_zero = total_loss(loss, targets, costs, scores) or costs.sum()
    if penalty.free_intercept and loss.of_residual:
        scores[:] = costs @ targets / costs.sum()
    at_constant = total_loss(loss, targets, costs, scores) or at_zero

    def objective() -> float:
        multiply(rows, descent.weights, scores)
        primal = total_loss(loss, targets, costs, scores) + penalty_value(penalty, descent.weights)
        if not primal < (math.inf if plan.rate == "auto" else 1e20 * at_zero):
            raise ValueError(OVERFLOW if plan.rate == "auto" else _divergence(plan, lengths))
        return primal

    status, epoch, best, idle = "sgd" if tol is None else "max_iter", 0, math.inf, 0
    patience = min(max(5000 // rows.height, 5), 50)  # a short epoch says little
    while epoch < epochs and idle < patience and status != "max_time":
        epoch += 1
        if plan.seed is not None:
            shuffle(order, len(order), seed)
        for first in range(0, len(order), piece):
            _steps(*problem, lengths, order[first : first + piece], schedule, *descent)
            if run.seconds_left <= 0:
                status = "max_time"
                break
        if tol is not None or not math.isfinite(descent.latest.sum()):
            primal = objective()
            progress = (best - primal) / max(primal, 0.01 * at_constant)
            idle, best = 0 if progress > (tol or 0) else idle + 1, min(best, primal)
            run.report("progress", progress, tol or 0)
    primal = objective()
    if idle == patience:
        gain = primal - after_one_good_step(problem, descent.weights)
        status = "stalled" if gain > max(0.25 * primal, 0.05 * at_constant) else "sgd"
    if plan.rate != "auto" and epoch > 1 and primal > 2 * at_zero:
        status = "diverged"
    if tol and penalty.absent and not loss.attains_zero and (targets * scores > 0).all():
        status = "no_minimiser"
    return LinearResult(Certificate(False, status, None, primal, None, None), epoch)


def _divergence(plan: Plan, lengths: np.ndarray) -> str:
    return (
        f"SGD diverged: the step eta0={plan.eta0:g} is too long for these features. Scale them, or "
        f"take eta0 below {0.5 / (lengths.max() + 1):.2g}, or use learning_rate='auto'."
    )


def _schedule(
    problem: LinearProblem, lengths: np.ndarray, descent: Descent, plan: Plan
) -> _Schedule:
    """Add these rows to the tallies, and set the steps by all rows seen so far."""
    rows, targets, costs, loss, penalty = problem
    tallies, shares = descent.tallies, costs * rows.height
    tallies[ROWS:] += (
        rows.height,
        shares.sum(),
        shares @ lengths,
        shares @ targets,
        shares @ targets**2,
    )
    if not np.isfinite(tallies).all():
        raise ValueError(OVERFLOW)
    length, mean, square = tallies[LENGTHS:] / tallies[COSTS]
    common = plan.batch_size, plan.average
    if plan.rate != "auto":
        growth = 1 / plan.eta0 if plan.rate == "1/k" else 0.0
        return _Schedule(1 / plan.eta0, 0.0, growth, 1.0, float(rows.height), math.inf, *common)
    if penalty.free_intercept and loss.of_residual:
        square -= mean**2
        if square < 1e-8 * mean**2:  # the sums have lost the variance's digits
            square = shares @ (targets - mean) ** 2 / shares.sum()
        if not descent.latest.any():
            descent.latest[-1] = mean
    # The first step moves a typical row's score by about the spread of the targets.
    length = length or 1.0
    width = loss.first_smoothing(math.sqrt(square))
    stiffness = length / (1 + width)
    # A batch averages out some of the noise, so its steps may fade later.
    fading = 1 / (min(300, tallies[ROWS] / 10) * math.sqrt(plan.batch_size))
    return _Schedule(
        stiffness,
        fading,
        0.5 * penalty.l2,
        0.2 * length,
        float(rows.height),
        0.5 * max(width, 1.0),
        *common,
    )


@compiled
def _steps(
    rows: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    loss: Loss,
    penalty: Penalty,
    lengths: np.ndarray,
    order: np.ndarray,
    schedule: _Schedule,
    model: np.ndarray,
    v: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Take a step for each batch of `order`. The intercept is kept apart, with 0 in its place."""
    steps, intercept, last = tallies[STEPS], v[-1], len(v) - 1
    sums, paid = model, np.zeros(len(v) if penalty.l1 else 0)
    for j in range(len(v)):
        sums[j] *= 0.5 * steps * (steps + 1)
    intercept_sum, v[last] = sums[last], 0.0
    scale, share, owed = 1.0, 0.0, 0.0
    pushes = np.empty(min(schedule.batch_size, len(order)))
    for first in range(0, len(order), schedule.batch_size):
        size = min(schedule.batch_size, len(order) - first)
        root = np.sqrt(1 + steps * schedule.fading)
        eta = 1 / (schedule.stiffness * root + steps * schedule.growth)
        for place in range(size):
            fetch_ahead(rows, (targets, costs, lengths), order, first + place, len(order))
            i = order[first + place]
            if penalty.l1:
                for k in range(rows.starts[i], rows.starts[i + 1]):
                    _pay(column_of(rows, rows.starts[i], k), v, sums, paid, share, owed)
            score = scale * row_dot(rows, i, v) + rows.constant * intercept
            push = eta * costs[i] * (schedule.cost_unit / schedule.batch_size)
            caution = max(push * (lengths[i] + schedule.reach * rows.constant) - schedule.bold, 0.0)
            pushes[place] = push * respond(loss, targets[i], score, 0.0, caution)[0]
        for place in range(size):
            if pushes[place] != 0:
                i, push = order[first + place], pushes[place]
                row_add(rows, i, push / scale, v)
                if schedule.average:
                    row_add(rows, i, -share * push / scale, sums)
                intercept, v[last] = intercept + push * schedule.reach * rows.constant, 0.0
        eta *= size / schedule.batch_size  # a short last batch is a short step
        owed += eta * penalty.l1 / scale
        scale /= 1 + eta * penalty.l2
        steps += 1
        share += steps * scale
        intercept_sum += steps * intercept
        if scale < 1e-5 or first + size == len(order):  # a smaller scale would cost `sums` digits
            for j in range(last):
                if penalty.l1:
                    _pay(np.uint64(j), v, sums, paid, share, owed)
                    paid[j] = 0.0
                sums[j] += share * v[j]
                v[j] *= scale
            scale, share, owed = 1.0, 0.0, 0.0
    tallies[STEPS], v[last], sums[last] = steps, intercept, intercept_sum
    for j in range(len(v)):
        model[j] = sums[j] / (0.5 * steps * (steps + 1)) if schedule.average else v[j]


@inlined_reduction
def _pay(
    j: int, v: np.ndarray, sums: np.ndarray, paid: np.ndarray, share: float, owed: float
) -> None:
    """Apply the 1-norm's thresholds that weight j has missed."""
    shrunk = soft_threshold(v[j], owed - paid[j])
    sums[j] -= share * (shrunk - v[j])
    v[j], paid[j] = shrunk, owed
