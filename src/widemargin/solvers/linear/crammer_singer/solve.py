"""The exact solver: ascent on the dual while that is quick, then Newton's method."""

import math

import numpy as np

from widemargin.certificate import Certificate, relative_gap
from widemargin.native.rows import Rows
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses
from widemargin.solvers.linear.blocks import Block, Blocks, LocalBlocks, total
from widemargin.solvers.linear.crammer_singer import passes
from widemargin.solvers.linear.crammer_singer.descent import descend
from widemargin.solvers.linear.crammer_singer.steps import JointSteps
from widemargin.solvers.linear.exact import MOST_DESCENT_PASSES
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.linear.passes import survey
from widemargin.solvers.linear.penalty import Penalty
from widemargin.solvers.linear.problem import OVERFLOW, Iterate, LinearProblem, LinearResult
from widemargin.solvers.linear.survey import Survey

USUAL_STEPS = 15  # of Newton's method, after the ascent
QUICK_STEP = 20  # passes


def solve_jointly(
    rows: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    iterate: Iterate,
    tol: float,
    max_iter: int,
    run: Run,
) -> LinearResult:
    """Improve `iterate` in place until the gap is within `tol`.

    The ascent starts from the multipliers alone. So a start that has weights, which may be far
    better than theirs, goes to Newton's method at once, where its steps are quick.
    """
    problem = LinearProblem(rows, targets, costs, losses.make("hinge"), Penalty(0.0, 1.0, False))
    weights, multipliers = iterate.weights, iterate.multipliers
    blocks, n_classes = LocalBlocks(problem, multipliers, run, 0), multipliers.shape[1]
    squares, cost, _ = total(blocks, survey)
    if not math.isfinite(squares.sum()):
        raise ValueError(OVERFLOW)

    def judge() -> Certificate:
        return _certify(blocks, weights, cost, tol)

    steps = JointSteps(blocks, problem, multipliers, run)

    def allowance() -> int:
        return int(min(10 + USUAL_STEPS * steps.passes_for_one(), MOST_DESCENT_PASSES, max_iter))

    if weights.any() and steps.passes_for_one() < QUICK_STEP:
        certificate, spent = judge(), 0
    else:
        certificate, spent = descend(problem, iterate, judge, tol, allowance, run)
    if certificate.status != "max_iter" or spent >= max_iter:
        return LinearResult(certificate, min(spent, max_iter))
    scales = Survey(np.tile(squares, n_classes), cost, 0.0, 1.0, cost, 0.0)
    newton = Newton(blocks, problem.loss, problem.penalty, scales, steps, True, passes)
    certificate, iterations = newton.solve(weights, tol, max_iter - spent, run, judge)
    return LinearResult(certificate, spent + iterations)


def _certify(blocks: Blocks, weights: np.ndarray, total_cost: float, tol: float) -> Certificate:
    """Judge `weights` by the blocks' multipliers. Scores and sums are all computed afresh."""
    row_losses, gains, pulls, violations = zip(*blocks.map(_inspect, weights), strict=True)
    pull = np.sum(pulls, axis=0)
    primal = sum(row_losses) + weights @ weights / 2
    dual = max(0.0, sum(gains) - pull @ pull / 2)  # a = 0 is always feasible
    if not math.isfinite(primal):
        raise ValueError(OVERFLOW)
    gap = relative_gap(primal, dual, 0.0)
    violation = max(*violations, np.abs(weights - pull).max() / total_cost)
    status = "optimal" if gap <= tol else "max_iter"
    return Certificate(gap <= tol, status, float(violation), float(primal), float(dual), gap)


def _inspect(block: Block, weights: np.ndarray) -> tuple[float, float, np.ndarray, float]:
    """The loss, the dual value, the pull, and the most that a proximal step moves a multiplier."""
    scores = passes.class_scores(block.rows, weights)
    own, moved = (np.arange(block.rows.height), block.targets), np.empty_like(block.multipliers)
    loss, *_ = passes.respond_all(block.targets, block.costs, scores, block.multipliers, 1.0, moved)
    # Rounding may have left a row's sum off 0, so its own multiplier is made from the others.
    feasible = np.minimum(block.multipliers, 0)
    feasible[own] = 0
    feasible[own] = -feasible.sum(axis=1)
    feasible /= np.maximum(feasible[own], 1)[:, None]
    pull = passes.combine(block.rows, block.costs, feasible)
    return loss, block.costs @ feasible[own], pull, np.abs(moved - block.multipliers).max()
