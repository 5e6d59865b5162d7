"""The outer loop of every kernel fit, for the programme of `problems.dual`.

A *round* improves a working set of each problem and updates the residuals of the variables still
active. Rounds trust float32 and shrinking, so they only propose. When all problems think they are
done, a *rebuild* recomputes every residual, and it alone gives a verdict. Those that fail go on.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin.engines.base import Engine
from widemargin.problems.dual import Problem, Solution, conclude, unverified
from widemargin.solvers.driver import OutOfTime, Run

GOAL = 0.8  # of tol: room for the rounding of the running residuals
WORK_PER_REBUILD = 20  # rounds may cost this many times a rebuild before one is due
MOST_STRIKES = 4  # rebuilds in a row that gain nothing, at the level of rounding
EPSILON = float(np.finfo(np.float64).eps)

# A hard margin's Σα is 1 / margin². Past this, the margin is a millionth of the data's radius.
RUNAWAY = 1e12
HARD_MARGIN_ITERATIONS = 10_000_000  # without max_iter, since its dual may rise for ever


@dataclass(frozen=True)
class Rules:
    tol: float
    max_iter: int = -1  # SMO steps for each problem; -1 is no limit
    convex: bool = True


class Decomposition:
    """Solves problems through one engine. After Ctrl-C, `unfinished` holds how far it got."""

    def __init__(self, engine: Engine, rules: Rules, run: Run) -> None:
        self._engine, self._rules, self._run = engine, rules, run
        self.unfinished: list[tuple[Problem, np.ndarray]] = []

    def solve(self, problems: Iterable[Problem]) -> Iterator[list[tuple[Problem, Solution]]]:
        """Long after `max_time`, the batch at hand ends unverified; the next raises `OutOfTime`."""
        for number, batch in enumerate(self._engine.batches(problems)):
            if number or self._run.was_cut_short:
                self._run.check_time()
            loop = _BatchLoop(self._engine, batch, self._rules, self._run)
            try:
                solutions = loop.solve()
            except KeyboardInterrupt:
                if loop.is_loaded:
                    self.unfinished = [(p, self._engine.point(i).beta) for i, p in enumerate(batch)]
                raise
            yield list(zip(batch, solutions, strict=True))


class _BatchLoop:
    def __init__(self, engine: Engine, problems: Sequence[Problem], rules: Rules, run: Run) -> None:
        self.engine, self.problems, self.rules, self.run = engine, problems, rules, run
        count = len(problems)
        self.is_hard = np.array([problem.is_hard for problem in problems])
        unlimited = np.where(self.is_hard, HARD_MARGIN_ITERATIONS, 2**62)
        self.most_iterations = np.full(count, rules.max_iter) if rules.max_iter >= 0 else unlimited
        self.iterations = np.zeros(count, np.int64)
        self.pending = np.ones(count, bool)
        self.status = np.full(count, "", object)
        self.violation = np.full(count, np.inf)
        self.best = np.full(count, np.inf)
        self.strikes = np.zeros(count, np.int64)
        self.late = self.is_loaded = False
        self.log: list[tuple[float, float]] = []  # the clock and the work, at each round

    def solve(self) -> list[Solution]:
        with suppress(OutOfTime), self.run.watching_time():
            self.engine.load(self.problems)
            self.is_loaded = True
            while self.pending.any():
                before = self.iterations.copy()
                self.run_rounds()
                self.judge(idle=self.iterations == before)
        self.run.report("violation", self.violation.max(), self.rules.tol)
        verdicts = zip(self.violation.tolist(), self.iterations.tolist(), self.status, strict=True)
        return [self.solution(index, *verdict) for index, verdict in enumerate(verdicts)]

    def solution(self, index: int, violation: float, steps: int, status: str) -> Solution:
        problem, point = self.problems[index], self.engine.point(index)
        if status:
            return conclude(problem, point, violation, steps, status, self.rules.convex)
        with self.run.watching_time(False):
            return unverified(problem, point.beta, partial(self.engine.residuals_of, index), steps)

    def run_rounds(self) -> None:
        engine, running = self.engine, self.pending.copy()
        goal = np.full(len(running), GOAL * self.rules.tol)
        for number in itertools.count(1):
            violation = engine.violations()
            running &= (violation > goal) & (self.iterations < self.most_iterations)
            if self.is_hard.any():
                running &= ~self.has_run_away()
            if number % 8 == 0:  # if shrinking guessed wrong long ago, these rounds are wasted
                work, rebuild_work = engine.effort()
                running &= work < WORK_PER_REBUILD * rebuild_work
            self.late = self.late or self.is_late()
            if self.late or not running.any():
                return
            self.run.report("violation", violation[running].max(), self.rules.tol)
            engine.shrink(running)
            engine.select()
            steps = engine.solve(goal, self.most_iterations - self.iterations)
            engine.update()
            self.iterations += steps
            running &= steps > 0

    def is_late(self) -> bool:
        """Whether only enough time is left for a rebuild, at the rounds' usual pace."""
        left = self.run.seconds_left
        if left == np.inf:
            return False
        work, rebuild_work = self.engine.effort()
        self.log.append((-left, work.sum()))
        seconds, done = np.diff(self.log[-20:], axis=0).T
        paces = seconds[done > 0] / done[done > 0]
        if len(paces) < 3:  # one of so few may have been compiling
            return left <= 0
        spent = self.log[-1][0] - self.log[0][0]
        return bool(left <= min(spent, np.median(paces) * rebuild_work[self.pending].sum()))

    def has_run_away(self) -> np.ndarray:
        return self.is_hard & ~(self.engine.sizes() * self.engine.largest_value <= RUNAWAY)

    def judge(self, idle: np.ndarray) -> None:
        engine, pending, tol = self.engine, self.pending, self.rules.tol
        spent = self.iterations >= self.most_iterations
        is_last = self.late or spent.any() or self.is_hard.any()
        engine.rebuild(pending, np.inf if is_last else tol)
        self.violation[pending] = engine.violations()[pending]
        if self.is_hard.any():  # first, since at such a size the residuals are mostly rounding
            self.settle(self.has_run_away(), "undecided")
        if (self.violation <= tol).all():
            self.settle(pending, "optimal")
            return
        no_gain = pending & (self.violation > 0.5 * self.best)
        self.best = np.minimum(self.best, self.violation)
        self.settle(self.violation <= tol, "optimal")
        self.settle(spent, "max_iter" if self.rules.max_iter >= 0 else "undecided")
        self.settle(pending & self.late, "max_time")
        if engine.is_exact:
            rounding = 16 * EPSILON * engine.largest_value * engine.sizes()
            is_stuck = no_gain & (idle | (self.violation < rounding))
            self.strikes = np.where(is_stuck, self.strikes + 1, 0)
            self.settle(self.strikes >= MOST_STRIKES, "precision")
        else:
            is_stuck = no_gain & (idle | (engine.drift() > 0.3 * self.violation))
            self.strikes = np.where(is_stuck, self.strikes + 1, 0)
            if (self.strikes[self.pending] >= 2).any():
                engine.use_float64()
                self.strikes[:] = 0

    def settle(self, chosen: np.ndarray, status: str) -> None:
        self.status[chosen & self.pending] = status
        self.pending = self.pending & ~chosen
