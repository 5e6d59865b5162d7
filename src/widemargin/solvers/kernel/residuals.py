"""Keeping the residuals of a batch: cheaply from round to round, and rigorously for the verdict.

A rebuild starts from the last *known* point and adds the effect of what has changed since. Support
vectors get it in float64. The other rows get it in float32 with a bound on the error, and float64
only if, within that bound, they could touch the violation, the offset or the loss. A row that has
float64 keeps it, since adding a change costs less than summing afresh.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.backends.base import KernelOperator, Products
from widemargin.native.jit import compiled
from widemargin.native.team import draw_tickets, share_of, task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import maximum
from widemargin.problems.batch import Batch
from widemargin.problems.dual import Point
from widemargin.solvers.kernel.extremes import PASS_CYCLES, PIECE, kkt_extremes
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
COPY_CYCLES = 3  # for each variable
# In a rebuild: the change is added in float32, or in float64; or the whole sum is made afresh.
ROUTES = SCREENED, UPDATED, STALE = 1, 2, 3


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
        whole = problems.whole
        self.target, self._is_paired = whole.target, whole.two_variables_per_row
        self._lengths = batch.starts[1:] - batch.starts[:-1]
        self.drift = np.zeros(len(problems))
        if whole.known:
            self.known = Point(*map(np.copy, whole.known))
            batch.residual[:] = self.known.residual
        else:
            self.known = whole.origin()._replace(residual=whole.target.copy())

    def catch_up(self) -> None:
        """Bring the running residuals from the known point to the start."""
        batch = self._batch
        if (batch.beta != self.known.beta).any():
            everything = Subset(np.arange(len(batch.row)), batch.starts)
            products = self._pose(everything, self._move_by(batch.beta - self.known.beta))
            effect = self._operator.multiply(products, False)
            self._subtract(effect, everything.numbers, batch.residual)

    def follow(self, active: Subset, move: Move) -> None:
        """Update the running residuals of `active`."""
        effect = self._operator.multiply(self._pose(active, move), False, recurs=True)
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
            self._recompute(variables.numbers, self._move_by(batch.beta))
            self._adopt(chosen)
            return variables
        routes, change = np.zeros(len(batch.row), np.uint8), np.zeros(len(batch.row))
        flags = self._is_paired, operator.bounds_rounding
        self._for_each_problem(_plan, batch, known, self.target, chosen, *flags, change, routes)
        screened, updated, stale = ((routes == route).nonzero()[0] for route in ROUTES)
        since_known, since_origin = self._move_by(change), self._move_by(batch.beta)
        if len(screened):
            products = self._pose(Subset.of(batch, screened), since_known)
            effect, error = operator.multiply_with_bound(products)
            self._subtract(effect, screened, known.residual)
            self._subtract(np.negative(error, out=error), screened, known.error)
        self._subtract_exactly(updated, since_known)
        self._recompute(stale, since_origin)
        self.drift = self._adopt(chosen)
        while len(screened) and len(doubtful := self._doubtful(chosen, routes, settle_below)):
            self._recompute(doubtful, since_origin)
            batch.residual[doubtful], routes[doubtful] = known.residual[doubtful], STALE
        return variables

    def _for_each_problem(self, loop: Callable[..., None], *arguments: Any) -> None:
        self._threads.run(loop, len(self._lengths), PASS_CYCLES * len(self.target), *arguments)

    def _adopt(self, chosen: np.ndarray) -> np.ndarray:
        """Make the running and the known point one. Returns how far apart free residuals were."""
        drift = np.zeros(len(chosen))
        self._for_each_problem(_adopt, self._batch, self.known, chosen, drift)
        return drift

    def _recompute(self, variables: np.ndarray, since_origin: Move) -> None:
        self.known.residual[variables], self.known.error[variables] = self.target[variables], 0
        self._subtract_exactly(variables, since_origin)

    def _subtract_exactly(self, variables: np.ndarray, move: Move) -> None:
        """Take the effect of the move, within each problem, off the known residuals."""
        if len(variables):
            products = self._pose(Subset.of(self._batch, variables), move)
            self._subtract(self._operator.multiply(products, True), variables, self.known.residual)

    def _subtract(self, effect: np.ndarray, variables: np.ndarray, values: np.ndarray) -> None:
        arguments = effect, variables, self._is_paired, values
        self._threads.run(_subtract, *self._size_of_pass(variables), *arguments)

    def _size_of_pass(self, variables: np.ndarray) -> tuple[int, int]:
        """Its tasks and cycles. Among pairs, a variable's target is known only by counting."""
        return 1 if self._is_paired else len(variables) // PIECE + 1, COPY_CYCLES * len(variables)

    def _doubtful(self, chosen: np.ndarray, routes: np.ndarray, settle_below: float) -> np.ndarray:
        batch, error = self._batch, self.known.error
        exact = Subset.of(batch, (routes > SCREENED).nonzero()[0])
        extremes = kkt_extremes(batch, exact, self._threads).residuals
        is_doubtful = np.zeros(len(error), bool)
        arguments = batch, chosen, error, extremes, float(settle_below), is_doubtful
        self._for_each_problem(_mark_doubtful, *arguments)
        return is_doubtful.nonzero()[0]

    def _move_by(self, changes: np.ndarray) -> Move:
        """`changes` has an entry for each variable."""
        if self._is_paired:  # they act as one
            changes = changes.copy()
            changes[::2] += changes[1::2]
            changes[1::2] = 0
        moved = (changes != 0).nonzero()[0]
        return Move(Subset.of(self._batch, moved), changes[moved])

    def _pose(self, targets: Subset, move: Move) -> Products:
        row, sources = self._batch.row, move.variables
        arguments = row, *targets, sources.bounds, self._is_paired
        jobs, rows = self._threads.lead(_jobs, *self._size_of_pass(targets.numbers), *arguments)
        return Products(jobs, rows, row[sources.numbers], move.changes)


@compiled
def _jobs(
    tickets: np.ndarray,
    row: np.ndarray,
    targets: np.ndarray,
    bounds: np.ndarray,
    source_bounds: np.ndarray,
    is_paired: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """A job for each problem, and its targets' rows. The two variables of a row share a target."""
    jobs, rows = np.empty((len(bounds) - 1, 4), np.int64), np.empty(len(targets) + 1, np.int64)
    count, last = 0, -1
    if not is_paired:
        _look_up(tickets, row, targets, rows)
    for problem in range(len(jobs)):
        first = count
        if is_paired:
            for i in targets[bounds[problem] : bounds[problem + 1]]:
                rows[np.uint64(count)] = row[np.uint64(i)]
                count, last = count + (i >> 1 != last), i >> 1
        else:
            count = bounds[problem + 1]
        jobs[problem] = first, count, source_bounds[problem], source_bounds[problem + 1]
    return jobs, rows[:count]


@task_loop
def _look_up(tickets: Any, row: Any, variables: Any, rows: Any) -> None:
    for ticket in draw_tickets(tickets):
        first, stop = share_of(tickets, ticket, len(variables))
        for a in range(first, stop):
            rows[a] = row[np.uint64(variables[a])]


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


@task_loop
def _subtract(
    tickets: np.ndarray,
    effect: np.ndarray,
    variables: np.ndarray,
    is_paired: bool,
    values: np.ndarray,
) -> None:
    """`effect` has an entry for each target that `_jobs` made of these variables."""
    for ticket in draw_tickets(tickets):
        first, stop = share_of(tickets, ticket, len(variables))
        target, last = np.int64(first) - 1, -1
        for i in variables[first:stop]:
            target, last = target + (i >> is_paired != last), i >> is_paired
            values[np.uint64(i)] -= effect[np.uint64(target)]


@task_loop
def _plan(
    tickets: np.ndarray,
    batch: Variables,
    known: Point,
    target: np.ndarray,
    chosen: np.ndarray,
    is_paired: bool,
    screens: bool,
    change: np.ndarray,
    routes: np.ndarray,
) -> None:
    """Give the chosen problems' variables their `change` since the known point, and their route.

    Where the origin is as near as the known point, it takes its place: errors then start at 0.
    """
    beta, residual, error = batch.beta, known.residual, known.error
    for problem in draw_tickets(tickets):
        if not chosen[problem]:
            continue
        first, stop = np.uint64(batch.starts[problem]), np.uint64(batch.starts[problem + 1])
        changed = support = 0
        for i in range(first, stop):
            change[i] = beta[i] - known.beta[i]
            changed, support = changed + (change[i] != 0), support + (beta[i] != 0)
        is_far = changed >= 0.7 * support
        for i in range(first, stop if is_far else first):
            change[i], residual[i], error[i] = beta[i], target[i], 0
        for i in range(first, stop):
            # A row's two variables cost one sum, so they go together.
            twin = i ^ np.uint64(is_paired)
            is_exact = (beta[i] != 0) | (beta[twin] != 0) | (not screens)
            is_exact |= (error[i] + error[twin] == 0) & (not is_far)
            routes[i] = SCREENED + is_exact + (is_exact & (is_far | (error[i] > 0)))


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
