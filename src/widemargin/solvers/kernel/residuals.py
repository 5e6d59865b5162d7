"""Keeping the residuals of a batch: cheaply from round to round, and rigorously for the verdict.

A rebuild starts from the last *known* point and adds the effect of what has changed since. Support
vectors get it in float64. The other rows get it in float32 with a bound on the error, and float64
only if, within that bound, they could touch the violation, the offset or the loss. A row that has
float64 keeps it, since adding a change costs less than summing afresh.
"""

from typing import NamedTuple

import numpy as np

from widemargin.backends.base import KernelOperator, Products
from widemargin.native.jit import compiled
from widemargin.native.team import draw_tickets, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import maximum
from widemargin.problems.batch import Batch
from widemargin.problems.dual import Point
from widemargin.solvers.kernel.extremes import PASS_CYCLES, kkt_extremes
from widemargin.solvers.kernel.variables import (
    FALLS,
    FREE,
    N_STATES,
    RISES,
    SECOND_GROUP,
    Subset,
    Variables,
    renew_state,
)

FEW_VARIABLES = 1000  # for so few, bookkeeping costs more than it saves


class Move(NamedTuple):
    """What a round did: the coefficients that changed, and by how much."""

    variables: Subset
    changes: np.ndarray


class Residuals:
    """`drift` is how far the last rebuild found each problem's running residuals to be off."""

    def __init__(
        self, operator: KernelOperator, batch: Variables, problems: Batch, threads: Threads
    ) -> None:
        self._operator, self._batch, self._threads = operator, batch, threads
        self.target = batch.residual.copy()
        self._lengths = batch.starts[1:] - batch.starts[:-1]
        self._is_paired = problems.whole.two_variables_per_row
        self.drift = np.zeros(len(problems))
        self.known = Point(*map(np.copy, problems.whole.known or problems.whole.origin()))
        batch.residual[:] = self.known.residual

    def catch_up(self) -> None:
        """Bring the running residuals from the known point to the start."""
        batch = self._batch
        if (batch.beta != self.known.beta).any():
            products = self._products(
                everything := np.arange(len(batch.row)), batch.beta - self.known.beta
            )
            self._subtract(self._operator.multiply(products, False), everything, batch.residual)

    def follow(self, active: Subset, move: Move) -> None:
        """Update the running residuals of `active`."""
        effect = self._operator.multiply(self._pose(active, *move), False, recurs=True)
        self._subtract(effect, active.numbers, self._batch.residual)

    def split(self, active: Subset, members: np.ndarray) -> tuple[Subset, Subset]:
        """Into the variables of the members' rows and the others, which may `follow` apart."""
        own, others = _split(active.numbers, members, self._is_paired)
        return Subset.of(self._batch, own), Subset.of(self._batch, others)

    def rebuild(self, chosen: np.ndarray, settle_below: float) -> Subset:
        """Recompute the residuals of the chosen problems, and return their variables."""
        batch, known, operator = self._batch, self.known, self._operator
        variables = Subset.of(batch, chosen.repeat(self._lengths).nonzero()[0])
        if operator.dtype == np.float64 and len(batch.row) < FEW_VARIABLES:
            self._recompute(variables.numbers)
            self._adopt(chosen)
            return variables
        change, flags = batch.beta - known.beta, (self._is_paired, operator.bounds_rounding)
        screened, updated, stale = _plan(batch, known, self.target, chosen, *flags, change)
        if len(screened):
            effect, error = operator.multiply_with_bound(self._products(screened, change))
            self._subtract(effect, screened, known.residual)
            self._subtract(-error, screened, known.error)
        self._subtract_exactly(updated, change)
        self._recompute(stale)
        self.drift = self._adopt(chosen)
        while len(screened) and len(doubtful := self._doubtful(chosen, settle_below)):
            self._recompute(doubtful)
            batch.residual[doubtful] = known.residual[doubtful]
        return variables

    def _adopt(self, chosen: np.ndarray) -> np.ndarray:
        """Make the running and the known point one. Returns how far apart free residuals were."""
        drift, cycles = np.zeros(len(chosen)), PASS_CYCLES * len(self.target)
        self._threads.run(_adopt, len(chosen), cycles, self._batch, self.known, chosen, drift)
        return drift

    def _recompute(self, variables: np.ndarray) -> None:
        self.known.residual[variables], self.known.error[variables] = self.target[variables], 0
        self._subtract_exactly(variables, self._batch.beta)

    def _subtract_exactly(self, variables: np.ndarray, weights: np.ndarray) -> None:
        """Take K[variables] @ weights, within each problem, off the known residuals."""
        if len(variables):
            effect = self._operator.multiply(self._products(variables, weights), exact=True)
            self._subtract(effect, variables, self.known.residual)

    def _subtract(self, effect: np.ndarray, variables: np.ndarray, values: np.ndarray) -> None:
        _subtract(effect, variables, self._is_paired, values)

    def _doubtful(self, chosen: np.ndarray, settle_below: float) -> np.ndarray:
        batch, error = self._batch, self.known.error
        exact = Subset.of(batch, (error == 0).nonzero()[0])
        extremes = kkt_extremes(batch, exact, self._threads).residuals
        is_doubtful = np.zeros(len(error), bool)
        arguments = batch, chosen, error, extremes, float(settle_below), is_doubtful
        self._threads.run(_mark_doubtful, len(chosen), PASS_CYCLES * len(error), *arguments)
        return is_doubtful.nonzero()[0]

    def _products(self, variables: np.ndarray, weights: np.ndarray) -> Products:
        if self._is_paired:  # they act as one
            weights = weights.copy()
            weights[::2] += weights[1::2]
            weights[1::2] = 0
        sources = Subset.of(self._batch, (weights != 0).nonzero()[0])
        return self._pose(Subset.of(self._batch, variables), sources, weights[sources.numbers])

    def _pose(self, targets: Subset, sources: Subset, weights: np.ndarray) -> Products:
        row = self._batch.row
        jobs, rows = _jobs(row, targets, sources.bounds, self._is_paired)
        return Products(jobs, rows, row[sources.numbers], weights)


@compiled
def _jobs(
    row: np.ndarray, targets: Subset, source_bounds: np.ndarray, is_paired: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A job for each problem, and its targets' rows. The two variables of a row share a target."""
    jobs = np.empty((len(source_bounds) - 1, 4), np.int64)
    rows, count, last = np.empty(len(targets.numbers) + 1, np.int64), 0, -1
    for problem in range(len(jobs)):
        first = count
        for i in targets.numbers[targets.bounds[problem] : targets.bounds[problem + 1]]:
            rows[np.uint64(count)] = row[np.uint64(i)]
            count, last = count + (i >> is_paired != last), i >> is_paired
        jobs[problem] = first, count, source_bounds[problem], source_bounds[problem + 1]
    return jobs, rows[:count]


@compiled
def _split(
    active: np.ndarray, members: np.ndarray, is_paired: bool
) -> tuple[np.ndarray, np.ndarray]:
    is_own = np.zeros(active[-1] + 1, np.bool_)
    for i in members:
        is_own[i >> is_paired] = True
    own, others = np.empty(2 * len(members) + 1, np.int64), np.empty(len(active), np.int64)
    n_own = np.uint64(0)
    for a in range(np.uint64(len(active))):
        own[n_own] = others[a - n_own] = active[a]
        n_own += np.uint64(is_own[np.uint64(active[a] >> is_paired)])
    return own[:n_own], others[: len(active) - np.int64(n_own)]


@compiled
def _subtract(
    effect: np.ndarray, variables: np.ndarray, is_paired: bool, values: np.ndarray
) -> None:
    """`effect` has an entry for each target that `_jobs` made of these variables."""
    target = last = -1
    for i in variables:
        target, last = target + (i >> is_paired != last), i >> is_paired
        values[np.uint64(i)] -= effect[np.uint64(target)]


@compiled
def _plan(
    batch: Variables,
    known: Point,
    target: np.ndarray,
    chosen: np.ndarray,
    is_paired: bool,
    screens: bool,
    change: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The variables to update by `change` in float32; those in float64; and those to recompute.

    Where the origin is as near as the known point, it takes its place: errors then start at 0.
    """
    screened, updated, stale = np.empty((3, len(change) + 1), np.int64)
    n_screened = n_updated = n_stale = np.uint64(0)
    beta, residual, error = batch.beta, known.residual, known.error
    for problem in range(len(chosen)):
        if not chosen[problem]:
            continue
        first, stop = np.uint64(batch.starts[problem]), np.uint64(batch.starts[problem + 1])
        changed = support = 0
        for i in range(first, stop):
            changed, support = changed + (change[i] != 0), support + (beta[i] != 0)
        is_far = changed >= 0.7 * support
        for i in range(first, stop if is_far else first):
            change[i], residual[i], error[i] = beta[i], target[i], 0
        for i in range(first, stop):
            # A row's two variables cost one sum, so they go together.
            twin = i ^ np.uint64(is_paired)
            is_exact = (beta[i] != 0) | (beta[twin] != 0) | (not screens)
            is_exact |= (error[i] + error[twin] == 0) & (not is_far)
            is_stale = is_exact & (is_far | (error[i] > 0))
            screened[n_screened] = updated[n_updated] = stale[n_stale] = i
            n_screened += np.uint64(not is_exact)
            n_updated += np.uint64(is_exact ^ is_stale)
            n_stale += np.uint64(is_stale)
    return screened[:n_screened], updated[:n_updated], stale[:n_stale]


@task_loop
def _adopt(
    tickets: np.ndarray, batch: Variables, known: Point, chosen: np.ndarray, drift: np.ndarray
) -> None:
    beta, running, state = batch.beta, batch.residual, batch.state
    for problem in draw_tickets(tickets):
        if not chosen[problem]:
            continue
        first, stop = np.uint64(batch.starts[problem]), np.uint64(batch.starts[problem + 1])
        for i in range(first, stop):
            renew_state(batch, i)  # so that no verdict rests on the rounds' bookkeeping
        most = 0.0
        for i in range(first, stop):
            most = maximum(abs(running[i] - known.residual[i]) * (state[i] & FREE == FREE), most)
            known.beta[i], running[i] = beta[i], known.residual[i]
        drift[problem] = most


@task_loop
def _mark_doubtful(
    tickets: np.ndarray,
    batch: Variables,
    chosen: np.ndarray,
    error: np.ndarray,
    extremes: np.ndarray,
    settle_below: float,
    is_doubtful: np.ndarray,
) -> None:
    """The inexact variables that might matter, in the problems that might have converged.

    `extremes` are those of the exact variables. Where one is infinite, that side is not excused.
    """
    states, residuals = batch.state, batch.residual
    # By state, since branches could not be predicted. No comparison with NaN holds.
    lows, ups, floors, ceilings = np.empty((4, N_STATES))
    for problem in draw_tickets(tickets):
        for state in range(N_STATES):
            up, low = extremes[problem, state // SECOND_GROUP]
            lows[state], floors[state] = (low, min(up, low)) if state & RISES else (np.nan, np.nan)
            ups[state], ceilings[state] = (up, max(up, low)) if state & FALLS else (np.nan, np.nan)
        first = np.uint64(batch.starts[problem])
        for i in range(first, np.uint64(batch.starts[problem + 1]) if chosen[problem] else first):
            own, least, most = states[i], residuals[i] - error[i], residuals[i] + error[i]
            if (least - lows[own] > settle_below) | (ups[own] - most > settle_below):
                is_doubtful[first:i] = False
                break
            is_doubtful[i] = ((most >= floors[own]) | (least <= ceilings[own])) & (error[i] > 0)
