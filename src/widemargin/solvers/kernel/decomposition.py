"""The outer loop of every kernel fit, for the programme of `problems.dual`.

A *round* improves a working set of each problem and updates the residuals of the variables still
active. Rounds trust float32 and shrinking, so they only propose. When all problems think they are
done, a *rebuild* recomputes every residual, and it alone gives a verdict. Those that fail go on.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from widemargin.backends.base import KernelOperator
from widemargin.problems.batch import Batch, Solutions
from widemargin.problems.dual import DualProblem, Solution, unverified
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.kernel.rounds import Rounds
from widemargin.solvers.kernel.small import MOST_VARIABLES, solve_small

BATCH_VARIABLES = 1_000_000
BATCH_PROBLEMS = 256  # more only make the passes over their variables miss the cache
GOAL = 0.8  # of tol: room for the rounding of the running residuals
NEARLY = 10  # of tol: from there on, rounds need exact residuals of the variables in doubt
WORK_PER_REBUILD = 20  # rounds may cost this many times a rebuild before one is due
MOST_STALLED_CHECKS = 4  # rebuilds in a row that gain nothing, at the level of rounding
EPSILON = float(np.finfo(np.float64).eps)

# A hard margin's Σα is 1 / margin². Past this, the margin is a millionth of the data's radius.
RUNAWAY = 1e12
HARD_MARGIN_ITERATIONS = 10_000_000  # without max_iter, since its dual may rise for ever


class StoppingCriteria(NamedTuple):
    tol: float
    max_iter: int = -1  # SMO steps for each problem; -1 is no limit
    convex: bool = True


class Decomposition:
    """Solves problems whose rows are those of one kernel operator."""

    def __init__(
        self, operator: KernelOperator, criteria: StoppingCriteria, run: Run, shrinking: bool = True
    ) -> None:
        self.operator, self.criteria, self.run, self.shrinking = operator, criteria, run, shrinking
        self._is_prepared = self._is_prepared_for_small = False

    def solve(
        self, problems: Iterable[DualProblem], tol: float | None = None
    ) -> Iterator[Solution]:
        """The solution of each problem, in order."""
        for batch in self.batches(problems):
            yield from self.begin(batch, tol).finish()

    def batches(self, problems: Iterable[DualProblem]) -> Iterator[Batch]:
        """The problems in order, as many at a time as suit memory and the operator's cache.

        Long after `max_time`, the batch at hand ends unverified, and the next raises `OutOfTime`.
        """
        batch: list[DualProblem] = []
        variables = entries = 0
        if self.run.was_cut_short:
            raise OutOfTime
        for problem in problems:
            variables, entries = variables + len(problem.rows), entries + len(problem.rows) ** 2
            if self._overflows(len(batch) + 1, variables, entries):
                yield Batch.of(batch)
                self.run.check_time()
                batch, variables, entries = [], len(problem.rows), len(problem.rows) ** 2
            batch.append(problem)
        if batch:
            yield Batch.of(batch)

    def batch_starts(self, lengths: np.ndarray) -> list[int]:
        """The first problem of each batch that `batches` would make of problems of such lengths."""
        firsts, variables, entries = [0], 0, 0
        for number, length in enumerate(lengths.tolist()):
            variables, entries = variables + length, entries + length**2
            if self._overflows(number - firsts[-1] + 1, variables, entries):
                firsts.append(number)
                variables, entries = length, length**2
        return firsts

    def _overflows(self, n_problems: int, variables: int, entries: int) -> bool:
        is_full = variables > BATCH_VARIABLES or n_problems > BATCH_PROBLEMS
        return n_problems > 1 and (is_full or self.operator.would_thrash(entries))

    def begin(
        self, batch: Batch, tol: float | None = None, is_near: bool = False, max_iter: int = 0
    ) -> "BatchSolve | Solved":
        """The first batch that needs rounds also settles their precision.

        `is_near` says that the start is near the optimum, and its residuals are unknown. `tol` and
        `max_iter`, unless 0, stand in for those of the criteria.
        """
        own = self.criteria
        criteria = own._replace(tol=tol or own.tol, max_iter=max_iter or own.max_iter)
        if (solutions := self._solve_if_small(batch, criteria)) is not None:
            return Solved(solutions)
        rounds = Rounds(batch, self.operator, self.run.threads, self.shrinking)
        if not self._is_prepared:
            rounds.prepare_operator(allow_float32=True)
            self._is_prepared = True
        return BatchSolve(rounds, criteria, self.run, is_near)

    def release(self) -> None:
        """Let go of the operator, with its rows and its cache. Nothing can be solved after that."""
        del self.operator

    def _solve_if_small(self, batch: Batch, criteria: StoppingCriteria) -> Solutions | None:
        """None unless all are optimal: only the rounds deal with limits and with rounding."""
        operator, run, (tol, max_iter, convex) = self.operator, self.run, criteria
        longest = max((batch.starts[1:] - batch.starts[:-1]).tolist())
        is_unfit = operator.is_remote or operator.dtype != np.float64 or run.seconds_left <= 0
        if longest > MOST_VARIABLES or is_unfit or np.count_nonzero(batch.is_hard):
            return None
        if not (self._is_prepared or self._is_prepared_for_small):
            operator.prepare(False, longest)
            self._is_prepared_for_small = True
        with suppress(OutOfTime), run.watching_time():
            point, violations, steps = solve_small(
                batch, operator, run.threads, GOAL * tol, max_iter
            )
            if (violation := max(violations.tolist())) <= tol:
                run.report("violation", violation, tol)
                statuses = np.array(["optimal"], object).repeat(len(batch))
                return Solutions.at(batch, point, violations, steps, statuses, convex, run.threads)
        return None


class Solved(NamedTuple):
    """A batch that needed no rounds, in the guise of a `BatchSolve`."""

    solutions: Solutions

    def finish(self) -> Solutions:
        return self.solutions

    @property
    def beta(self) -> np.ndarray:
        return self.solutions.point.beta


class BatchSolve:
    """One batch on its way to a verdict. Each array has an entry for each problem."""

    def __init__(self, rounds: Rounds, criteria: StoppingCriteria, run: Run, is_near: bool) -> None:
        self._rounds, self._criteria, self._run, self._is_near = rounds, criteria, run, is_near
        self._is_hard = rounds.problems.is_hard
        self._any_hard, count = self._is_hard.any(), len(rounds.problems)
        self._most_iterations = np.where(self._is_hard, HARD_MARGIN_ITERATIONS, 2**62)
        if criteria.max_iter >= 0:
            self._most_iterations[:] = criteria.max_iter
        self._pending, self._status = np.ones(count, bool), np.full(count, "", object)
        self._violation, self._least_violation = np.full((2, count), np.inf)
        self._stalled_checks = np.zeros(count, np.int64)
        self._is_late = False
        self._log: list[tuple[float, float]] = []  # the clock and the work, at each round

    def finish(self) -> Solutions:
        with suppress(OutOfTime), self._run.watching_time():
            if self._is_near:  # the last rebuild then has only the few changes to add
                self._rounds.rebuild(self._pending, 0.0)
            else:
                self._rounds.residuals.catch_up()
            while self._pending.any():
                before = self._rounds.iterations.copy()
                self._run_rounds()
                self._verify_optimality(idle=self._rounds.iterations == before)
        self._run.report("violation", self._violation.max(), self._criteria.tol)
        rounds, convex = self._rounds, self._criteria.convex
        verdicts = self._violation, rounds.iterations, self._status
        solutions = Solutions.at(
            rounds.problems, rounds.point(), *verdicts, convex, self._run.threads
        )
        for index in self._pending.nonzero()[0].tolist():
            solutions[index] = self._unverified(index)
        return solutions

    @property
    def beta(self) -> np.ndarray:
        """How far the problems have got. It is feasible after Ctrl-C too."""
        return self._rounds.point().beta

    def _unverified(self, index: int) -> Solution:
        rounds = self._rounds
        beta, steps = rounds.point(index).beta, rounds.iterations.item(index)
        with self._run.watching_time(False):
            return unverified(
                rounds.problems[index], beta, partial(rounds.residuals_of, index), steps
            )

    def _run_rounds(self) -> None:
        rounds, running, tol = self._rounds, self._pending.copy(), self._criteria.tol
        goal = np.full(len(running), GOAL * float(tol))
        for number, violation in enumerate(rounds.run(running, goal, self._most_iterations), 1):
            if self._any_hard:
                running &= ~self._has_run_away()
            if number % 8 == 0:  # if shrinking guessed wrong long ago, these rounds are wasted
                running &= rounds.work < WORK_PER_REBUILD * rounds.rebuild_work()
            self._is_late = self._is_late or self._only_a_rebuild_fits()
            if self._is_late:
                running[:] = False
            if np.count_nonzero(running):
                self._run.report("violation", max(violation[running].tolist()), tol)

    def _only_a_rebuild_fits(self) -> bool:
        """Whether only enough time is left for a rebuild, at the rounds' usual pace."""
        left = self._run.seconds_left
        if left == np.inf:
            return False
        self._log.append((-left, self._rounds.work.sum()))
        seconds, done = np.diff(self._log[-20:], axis=0).T
        paces = seconds[done > 0] / done[done > 0]
        if len(paces) < 3:  # one of so few may have been compiling
            return left <= 0
        spent, work = self._log[-1][0] - self._log[0][0], self._rounds.rebuild_work()
        return bool(left <= min(spent, np.median(paces) * work[self._pending].sum()))

    def _has_run_away(self) -> np.ndarray:
        sizes = self._rounds.beta_l1_norms() * self._rounds.operator.largest_value
        return self._is_hard & ~(sizes <= RUNAWAY)

    def _verify_optimality(self, idle: np.ndarray) -> None:
        """Rebuild the residuals, and settle each problem that is optimal or can get no further."""
        pending, violation, tol = self._pending, self._violation, self._criteria.tol
        spent = self._rounds.iterations >= self._most_iterations
        is_last = self._is_late or spent.any() or self._any_hard
        settle_below = np.inf if is_last else NEARLY * tol
        violation[pending] = self._rounds.rebuild(pending, settle_below)[pending]
        if self._any_hard:  # first, since at such a size the residuals are mostly rounding
            self._settle(self._has_run_away(), "undecided")
        self._settle(violation <= tol, "optimal")
        if not self._pending.any():
            return
        self._settle(spent, "max_iter" if self._criteria.max_iter >= 0 else "undecided")
        self._settle(pending & self._is_late, "max_time")
        no_gain = pending & (violation > 0.5 * self._least_violation)
        self._least_violation = np.minimum(self._least_violation, violation)
        self._answer_stalls(no_gain, idle)

    def _answer_stalls(self, no_gain: np.ndarray, idle: np.ndarray) -> None:
        """Where rounding is what stops progress, go over to float64; and in float64, give up."""
        operator, rounds = self._rounds.operator, self._rounds
        if is_exact := operator.dtype == np.float64:
            noise = 16 * EPSILON * operator.largest_value * rounds.beta_l1_norms()
        else:
            noise = rounds.residuals.drift / 0.3
        is_stuck = no_gain & (idle | (self._violation < noise))
        self._stalled_checks = np.where(is_stuck, self._stalled_checks + 1, 0)
        if is_exact:
            self._settle(self._stalled_checks >= MOST_STALLED_CHECKS, "precision")
        elif (self._stalled_checks[self._pending] >= 2).any():
            rounds.prepare_operator(allow_float32=False)
            self._stalled_checks[:] = 0

    def _settle(self, chosen: np.ndarray, status: str) -> None:
        self._status[chosen & self._pending] = status
        self._pending = self._pending & ~chosen
