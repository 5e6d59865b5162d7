"""The client's side of a round: the working sets are small problems for the CPU engine."""

from collections.abc import Sequence

import numpy as np

from widemargin.engines.cpu.engine import CpuEngine
from widemargin.engines.cpu.source import KernelSource
from widemargin.problems.dual import Problem

MOST_ROUNDS = 40  # of the CPU engine, between two looks at the clock and at the other rows


def improve(
    source: KernelSource,
    problems: Sequence[Problem],
    goal: np.ndarray,
    most_iterations: np.ndarray,
    exactly: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, end to end, at a violation of about `goal`; and the iterations."""
    engine = CpuEngine(source)
    engine.load(problems)
    if exactly:
        engine.use_float64()
    iterations, running = np.zeros(len(problems), np.int64), np.ones(len(problems), bool)
    for _ in range(MOST_ROUNDS):
        running &= (engine.violations() > goal) & (iterations < most_iterations)
        if not running.any():
            break
        engine.shrink(running)
        engine.select()
        steps = engine.solve(goal, most_iterations - iterations)
        engine.update()
        iterations += steps
        running &= steps > 0
    return np.concatenate([engine.point(i).beta for i in range(len(problems))]), iterations
