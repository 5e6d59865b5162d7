"""Rounds of decomposition: the state of a batch of problems, and the one loop that improves it.

The problems advance in step, so that they share kernel values. An array that is passed or returned
has an entry for each problem.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from widemargin.backends.base import KernelOperator, Products
from widemargin.native.jit import compiled
from widemargin.native.threads import Threads
from widemargin.problems.batch import Batch
from widemargin.problems.dual import DualProblem, Point
from widemargin.solvers.kernel.extremes import KktExtremes, kkt_extremes, unshrunk_variables
from widemargin.solvers.kernel.residuals import Move, Residuals
from widemargin.solvers.kernel.set_sizes import USUAL_SET, SetSizes
from widemargin.solvers.kernel.variables import Subset, Variables, foreseen, renew_states
from widemargin.solvers.kernel.working_sets import Step, WorkingSets

# While other variables wait outside, there is no point in polishing a working set. Its violation
# is to fall to this share of the problem's, if it holds all active variables, many, or few of them.
# Under a local kernel, any set holds many of those that matter to it.
WHOLE, MANY, FEW = 1e-4, 0.03, 0.12
REMOTE = 0.004  # steps cost less than round trips
# Of the goal, for a set that leaves variables out. Solved only to the goal, it would push a few of
# those just past it, and they the next few, for hundreds of rounds.
BEYOND = 0.8
# Shrinking keeps the variables within this share of the violation, as one that is dropped too soon
# costs a rebuild. In regression, and from a warm start, more of them have yet to move.
SLACK, RESTLESS_SLACK = 0.04, 0.1
STEPS_PER_MEMBER = 50  # a limit for one round, which keeps Ctrl-C prompt
MOST_NESTED_ROUNDS = 40  # between two looks at the clock and at the other rows
SCRATCH_BYTES = 128  # for each variable, of the arrays that a round or a rebuild makes and frees


def _keep_freed_pages(size: int) -> None:
    """glibc gives freed memory back to the system, and the next round must fault it in again. Once
    it has freed one block, of up to 32 MiB, it keeps twice that much."""
    np.empty(min(size, 31 * 2**20), np.uint8)


class Rounds:
    """Coefficients stay feasible whenever work is abandoned, though residuals need not stay right.

    Attributes
    ----------
    iterations : the SMO steps so far.
    work : since the last rebuild, in kernel values.
    """

    def __init__(
        self,
        problems: Sequence[DualProblem],
        operator: KernelOperator,
        threads: Threads,
        shrinking: bool = True,
    ) -> None:
        problems = Batch.of(problems)
        self.problems, self.operator, self._threads = problems, operator, threads
        batch = self._batch = Variables.of(problems)
        _keep_freed_pages(SCRATCH_BYTES * len(batch.row))
        self._active = Subset(np.arange(len(batch.row)), batch.starts)
        self._lengths = self._active.counts
        is_restless = (self._support_counts() > 0) | problems.whole.two_variables_per_row
        self._slacks = np.where(is_restless, RESTLESS_SLACK, SLACK) + (0 if shrinking else np.inf)
        self._sets = WorkingSets(batch, operator, threads)
        self.residuals = Residuals(operator, batch, problems, threads)
        self.iterations = np.zeros(len(problems), np.int64)
        self.work = np.zeros(len(problems))

    def prepare_operator(self, allow_float32: bool) -> None:
        """Float32 must also round well below the residuals that rounds have to tell apart."""
        batch, operator = self._batch, self.operator
        if allow_float32 := allow_float32 and operator.could_use_float32:
            noise = 2.0**-24 * operator.largest_value * (batch.upper - batch.lower).max()
            scale = np.ptp(self.residuals.target) or 1.0
            allow_float32 = bool(1e-8 < scale < 1e8 and noise < 0.01 * scale)
        operator.prepare(allow_float32, int(self._lengths.max()))

    def run(
        self, running: np.ndarray, goal: np.ndarray, most_iterations: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Improve the `running` problems, clearing each as it reaches its goal or its limit.

        Between rounds it yields the violations, by the running residuals of the active variables.
        The caller may then clear more of `running`. Residuals may lag by a round until it returns.
        """
        while True:
            extremes = kkt_extremes(self._batch, self._active, self._threads)
            _clear_finished(running, extremes.violations, goal, self.iterations, most_iterations)
            yield extremes.violations
            if not np.count_nonzero(running):
                return
            wanted = self._shrink(self._batch, extremes, running)
            self._sets.select(self._batch, self._active, extremes, wanted)
            before = self.iterations.copy()
            if np.count_nonzero(running) == 1 and (crowded := wanted.crowded):
                yield from self._overlapped(crowded[0], extremes, running, goal, most_iterations)
            else:
                move = self._tally(self._solve(extremes, goal, most_iterations))
                self.residuals.follow(self._active, move)
            _clear_stuck(running, self.iterations - before, wanted.strides)

    def _overlapped(
        self,
        problem: int,
        extremes: KktExtremes,
        running: np.ndarray,
        goal: np.ndarray,
        most_iterations: np.ndarray,
    ) -> Iterator[np.ndarray]:
        """Rounds of the only running problem, for as long as its sets take neighbours.

        A set needs only its own residuals. While a helper solves it, the other variables follow the
        last move, and the next set is chosen, which will lie elsewhere. Chosen a round early, sets
        of violators alone would take up to twice the rounds.
        """
        batch, residuals = self._batch, self.residuals
        move: Move | None = None
        parts: tuple[Subset, Subset] | None = None  # of the next set's rows, and of the others

        def look_ahead(unsolved: Variables) -> None:
            nonlocal extremes, parts
            if move and parts:
                residuals.follow(parts[1], move)
                extremes = kkt_extremes(unsolved, self._active, self._threads)
            is_done = not extremes.violations[problem] > goal[problem]
            parts = None if is_done else self._choose_ahead(problem, unsolved, extremes, running)

        while True:
            meanwhile = partial(look_ahead, batch._replace(state=batch.state.copy()))
            step = self._solve(extremes, goal, most_iterations, meanwhile)
            move = self._tally(step)
            yield extremes.violations
            has_steps_left = self.iterations[problem] < most_iterations[problem]
            if not (parts and running[problem] and step.iterations[problem] and has_steps_left):
                break
            residuals.follow(parts[0], move)
        residuals.follow(self._active, move)

    def _choose_ahead(
        self, problem: int, batch: Variables, extremes: KktExtremes, running: np.ndarray
    ) -> tuple[Subset, Subset] | None:
        """Select the next set, if it is to take neighbours, and `split` the variables by it."""
        sets = self._sets
        batch = foreseen(batch, self._active, sets.members(problem), extremes.middles[problem])
        wanted = self._shrink(batch, extremes, running)
        if not wanted.crowded:
            return None
        sets.select(batch, self._active, extremes, wanted)
        return self.residuals.split(self._active, sets.members(problem))

    def _shrink(self, batch: Variables, extremes: KktExtremes, running: np.ndarray) -> SetSizes:
        """Returns what the variables that stay active call for."""
        limits = extremes, running, self._slacks
        self._active = unshrunk_variables(batch, self._active, *limits, self._threads)
        return self._sets.sizes(self._active, extremes)

    def _solve(
        self,
        extremes: KktExtremes,
        goal: np.ndarray,
        most_iterations: np.ndarray,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        counts, operator, left = self._sets.counts, self.operator, most_iterations - self.iterations
        traits = operator.is_remote, operator.is_local
        goals, limits = _goals(
            counts, self._active.bounds, extremes.violations, goal, left, *traits
        )
        if operator.is_remote:
            return self._solve_nested(goals, left)
        return self._sets.solve(extremes.middles, goals, limits, meanwhile)

    def _solve_nested(self, goals: np.ndarray, most_iterations: np.ndarray) -> Step:
        """Bring the working sets' rows here, and solve the sets by rounds of their own."""
        batch, chosen = self._batch, np.flatnonzero(self._sets.counts).tolist()
        sets = [np.sort(self._sets.members(index)) for index in chosen]
        members = np.concatenate(sets)
        rows = np.unique(batch.row[members])
        problems = [self._restricted(i, own, rows) for i, own in zip(chosen, sets, strict=True)]
        nested = Rounds(problems, self.operator.restricted(rows), self._threads)
        nested.prepare_operator(self.operator.dtype != np.float64)
        rounds = nested.run(np.ones(len(chosen), bool), goals[chosen], most_iterations[chosen])
        deque(islice(rounds, MOST_NESTED_ROUNDS + 1), 0)
        beta = np.concatenate([nested.point(index).beta for index in range(len(chosen))])
        changes, iterations = beta - batch.beta[members], np.zeros(len(goals), np.int64)
        batch.beta[members], iterations[chosen] = beta, nested.iterations
        renew_states(batch)
        return Step(members, members.searchsorted(batch.starts), changes, iterations)

    def _restricted(self, index: int, members: np.ndarray, rows: np.ndarray) -> DualProblem:
        """A problem with all but `members` held fixed, which its `known` point accounts for."""
        batch, whole = self._batch, self.problems[index]
        own, beta = members - batch.starts[index], batch.beta[members]
        return DualProblem(
            rows.searchsorted(whole.rows[own]),
            whole.target[own],
            whole.lower[own],
            whole.upper[own],
            start=beta,
            group=None if whole.group is None else whole.group[own],
            known=Point(beta, batch.residual[members], np.zeros(len(beta))),
        )

    def _tally(self, step: Step) -> Move:
        tallies = self._sets.n_moved, self.iterations, self.work
        setting = self._active.bounds, self.operator.is_remote
        moved, bounds, changes = _tally_step(*step, *setting, *tallies)
        return Move(Subset(moved, bounds), changes)

    def rebuild(self, chosen: np.ndarray, settle_below: float) -> np.ndarray:
        """Recompute every residual of the chosen problems, make all their variables active, and
        return the violations. Those that may be under `settle_below` are as in float64."""
        self._active = self.residuals.rebuild(chosen, settle_below)
        self.work[chosen] = 0
        return kkt_extremes(self._batch, self._active, self._threads).violations

    def rebuild_work(self) -> np.ndarray:
        """What a rebuild would cost now, in the unit of `work`."""
        return self._lengths * self._support_counts()

    def _support_counts(self) -> np.ndarray:
        return np.add.reduceat(self._batch.beta != 0, self._batch.starts[:-1], dtype=np.int64)

    def beta_l1_norms(self) -> np.ndarray:
        return np.add.reduceat(np.abs(self._batch.beta), self._batch.starts[:-1])

    def residuals_of(self, index: int, variables: np.ndarray) -> np.ndarray:
        """Of a few variables of one problem, afresh."""
        problem, beta = self.problems[index], self.point(index).beta
        support = beta.nonzero()[0]
        products = Products.one(problem.rows[variables], problem.rows[support], beta[support])
        return problem.target[variables] - self.operator.multiply(products, exact=True)

    def point(self, index: int | None = None) -> Point:
        """One problem's coefficients, or those of all, with the residuals of the last rebuild."""
        part = slice(None) if index is None else self.problems.span(index)
        _, residual, error = self.residuals.known
        return Point(self._batch.beta[part], residual[part], error[part])


@compiled
def _clear_finished(
    running: np.ndarray,
    violations: np.ndarray,
    goal: np.ndarray,
    iterations: np.ndarray,
    most_iterations: np.ndarray,
) -> None:
    for p in range(len(running)):
        running[p] &= violations[p] > goal[p] and iterations[p] < most_iterations[p]


@compiled
def _clear_stuck(running: np.ndarray, steps: np.ndarray, strides: np.ndarray) -> None:
    """A thinned set may have missed the violators. If it does not move, the next is not thinned."""
    for p in range(len(running)):
        running[p] &= steps[p] > 0 or strides[p] > 1


@compiled
def _goals(
    counts: np.ndarray,
    active_bounds: np.ndarray,
    violations: np.ndarray,
    goal: np.ndarray,
    steps_left: np.ndarray,
    is_remote: bool,
    is_local: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """For working sets of these counts: the violation to reach, and the most steps to take."""
    goals, limits = goal.copy(), steps_left.copy()
    for p in range(len(counts)):
        n_active = active_bounds[p + 1] - active_bounds[p]
        share = REMOTE if is_remote else MANY if is_local or n_active < 6 * counts[p] else FEW
        share, least = (WHOLE, goal[p]) if counts[p] == n_active else (share, BEYOND * goal[p])
        goals[p] = max(least, share * violations[p])
        limits[p] = min(limits[p], STEPS_PER_MEMBER * min(counts[p], USUAL_SET) + 1000)
    return goals, limits


@compiled
def _tally_step(
    members: np.ndarray,
    bounds: np.ndarray,
    changes: np.ndarray,
    steps: np.ndarray,
    active_bounds: np.ndarray,
    is_remote: bool,
    n_moved: np.ndarray,
    iterations: np.ndarray,
    work: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count a `Step` into the last three. Returns its first three parts, of those that moved."""
    moved, moved_bounds, by = members.copy(), np.zeros_like(bounds), changes.copy()
    count = 0
    for p in range(len(steps)):
        for k in range(bounds[p], bounds[p + 1]):
            moved[count], by[count] = members[k], changes[k]
            count += changes[k] != 0
        size, n_active = bounds[p + 1] - bounds[p], active_bounds[p + 1] - active_bounds[p]
        moved_bounds[p + 1], n_moved[p] = count, count - moved_bounds[p]
        iterations[p] += steps[p]
        work[p] += n_active * n_moved[p] + (0 if is_remote else size * (size + steps[p]))
    return moved[:count], moved_bounds, by[:count]
