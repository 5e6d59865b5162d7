"""The problem that every linear solver is given, and what it gives back.

    primal:  minimise  Σ cᵢ·loss(tᵢ, xᵢ·w) + penalty(w)
    dual:    maximise  Σ cᵢ·dual_value(tᵢ, aᵢ) - penalty*(v),   v = Σ cᵢ·aᵢ·xᵢ

The xᵢ are rows, t targets, c costs, w weights and a multipliers; zᵢ = xᵢ·w is a score, v the
*pull* of the rows on the weights, and penalty* the convex conjugate. The last column is constant.
If its weight is a free intercept, the dual also needs Σ cᵢ·aᵢ = 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.certificate import Certificate
from widemargin.native.rows import Rows
from widemargin.solvers.linear.losses.interface import Loss
from widemargin.solvers.linear.penalty import Penalty

OVERFLOW = (
    "Overflow: products of the features, targets and weights are too large for float64. "
    "Scale the features and the target."
)


class LinearProblem(NamedTuple):
    rows: Rows  # on a cluster, `cluster.RemoteRows` stand in
    targets: np.ndarray
    costs: np.ndarray
    loss: Loss
    penalty: Penalty


@dataclass
class Iterate:
    """Where a solver starts. It works in place, so that an interrupted fit can go on from here."""

    weights: np.ndarray
    multipliers: np.ndarray

    @classmethod
    def zero(cls, problem: LinearProblem) -> "Iterate":
        return cls(np.zeros(problem.rows.width + 1), np.zeros(problem.rows.height))


class LinearResult(NamedTuple):
    certificate: Certificate
    iterations: int
