"""Several linear problems on a fit's threads."""

from collections.abc import Callable

from widemargin.certificate import UNVERIFIED
from widemargin.solvers.driver import OutOfTime, Run
from widemargin.solvers.linear.problem import LinearResult

_ABANDONED = LinearResult(UNVERIFIED, 0)


def solve_each(
    run: Run, solve: Callable[[int, Run], LinearResult], count: int, entries: int
) -> list[LinearResult]:
    """`solve(number, run)` for problems of about `entries` entries, side by side if it pays.

    Long after `max_time`, each is left unverified where it stands.
    """

    def attempt(number: int, run: Run) -> LinearResult:
        try:
            if number:
                run.check_time()
            with run.watching_time():
                return solve(number, run)
        except OutOfTime:
            return _ABANDONED

    # Small problems are mostly Python, which threads only slow.
    in_turn = count == 1 or entries < 200_000 or count < run.threads.count
    return run.map(attempt, count, 1 if in_turn else run.threads.count)
