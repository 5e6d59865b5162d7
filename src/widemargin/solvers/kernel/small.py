"""Problems so small that each is one working set, solved without rounds.

Its Gram matrix, in float64, serves both SMO and the verdict, so each kernel value is computed once.
"""

import numpy as np

from widemargin.backends.base import NO_RECIPE, KernelOperator
from widemargin.native.jit import compiled
from widemargin.native.team import draw_tickets, reducing_task_loop
from widemargin.native.threads import Threads
from widemargin.native.vector import VECTOR_BYTES
from widemargin.problems.batch import Batch
from widemargin.problems.dual import Point
from widemargin.solvers.kernel.smo import solve_blocks
from widemargin.solvers.kernel.variables import Variables

MOST_VARIABLES = 320
MOST_STEPS = 10_000  # what needs more is left to the rounds, which look at the clock
GRAM_ENTRIES = 2**20  # of the problems that are solved together
LANES = VECTOR_BYTES // 8


def solve_small(
    batch: Batch, operator: KernelOperator, threads: Threads, goal: float, max_iter: int
) -> tuple[Point, np.ndarray, np.ndarray]:
    """The point that SMO reaches, and each problem's violation there and count of steps."""
    variables, count = Variables.of(batch), len(batch)
    jobs, line_starts, grams, room, step = _lay_out(batch.starts)
    violations = np.empty(count)
    steps = np.full(count, min(max_iter, MOST_STEPS) if max_iter >= 0 else MOST_STEPS, np.int64)
    numbers, changes = np.arange(len(variables.row)), np.empty(len(variables.row))
    for first in range(0, count, step):
        part, tasks = slice(first, first + step), min(step, count - first)
        layout = batch.starts[first:], grams, line_starts
        verdict = *variables[2:-1], batch.whole.target, *layout, violations[part]
        if batch.whole.two_variables_per_row:  # a quarter of the values are enough
            halves = jobs[part] // 2, variables.row[::2].copy(), line_starts[::2].copy()
            operator.store_grams(*halves, grams)
            _double(jobs[part], line_starts, grams)
        else:
            operator.store_grams(jobs[part], variables.row, line_starts, grams)
        if np.count_nonzero(variables.beta[jobs[first, 0] : jobs[first + tasks - 1, 1]]):
            threads.run(_verify, tasks, tasks * room, *verdict)
        results = np.zeros((tasks, 2)), np.full(tasks, float(goal)), steps[part], changes
        arguments = variables, numbers, *layout, NO_RECIPE[grams.dtype], *results
        threads.run(solve_blocks, tasks, 16 * tasks * room, *arguments)
        threads.run(_verify, tasks, tasks * room, *verdict)
    return Point(variables.beta, variables.residual, np.zeros(len(numbers))), violations, steps


@compiled
def _lay_out(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """The jobs, lines and buffer of `store_grams`, a problem's room, and how many share it."""
    jobs, line_starts = np.empty((len(starts) - 1, 4), np.int64), np.empty(starts[-1], np.int64)
    longest = 0
    for problem in range(len(jobs)):
        longest = max(longest, starts[problem + 1] - starts[problem])
    room = longest * (-(-longest // LANES) * LANES)
    step = GRAM_ENTRIES // room
    for problem in range(len(jobs)):
        first, stop = starts[problem], starts[problem + 1]
        jobs[problem, 0] = jobs[problem, 2] = first
        jobs[problem, 1] = jobs[problem, 3] = stop
        for k in range(stop - first):
            line_starts[first + k] = problem % step * room + k * (
                -((first - stop) // LANES) * LANES
            )
    return jobs, line_starts, np.empty(room * min(step, len(jobs)) + LANES), room, step


@compiled
def _double(jobs: np.ndarray, line_starts: np.ndarray, grams: np.ndarray) -> None:
    """Spread the rows' Gram matrices, which lie in the even lines, over both variables of each."""
    for job in range(len(jobs)):
        size = np.uint64(jobs[job, 1] - jobs[job, 0])
        for i in range(jobs[job, 0], jobs[job, 1], 2):
            even, odd = grams[line_starts[i] :], grams[line_starts[i + 1] :]
            for k in range(size >> np.uint64(1)):
                odd[k + k] = odd[k + k + np.uint64(1)] = even[k]
            for k in range(size):
                even[k] = odd[k]


@reducing_task_loop
def _verify(
    tickets: np.ndarray,
    group: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    beta: np.ndarray,
    residual: np.ndarray,
    target: np.ndarray,
    starts: np.ndarray,
    grams: np.ndarray,
    line_starts: np.ndarray,
    violations: np.ndarray,
) -> None:
    """Compute the residuals afresh, and the violations."""
    for problem in draw_tickets(tickets):
        first, stop = np.uint64(starts[problem]), np.uint64(starts[problem + 1])
        for i in range(first, stop):
            total, line = 0.0, np.uint64(line_starts[i])
            for k in range(stop - first):
                total += grams[line + k] * beta[first + k]
            residual[i] = target[i] - total
        violation = -np.inf
        for which in range(2):
            up, low = -np.inf, np.inf
            for i in range(first, stop):
                if not abs(residual[i]) < np.inf:  # max and min pass over NaN, but no verdict may
                    violation = np.inf
                up = max(up, residual[i] if (group[i] == which) & (beta[i] < upper[i]) else up)
                low = min(low, residual[i] if (group[i] == which) & (beta[i] > lower[i]) else low)
            violation = max(violation, up - low)
        violations[problem] = violation
