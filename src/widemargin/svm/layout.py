"""From each problem's coefficients to LIBSVM's layout, which `KernelModel` describes."""

import numpy as np

from widemargin.models.decision import Decision
from widemargin.multiclass import class_pairs
from widemargin.native.jit import compiled

_NO_PAIRS = np.zeros(0, np.int64), np.zeros(0, np.int64)


def libsvm_layout(
    rows: np.ndarray,
    problems: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
    decision: Decision,
) -> dict[str, np.ndarray]:
    """`codes` has the class of each of the user's rows."""
    pairs = class_pairs(decision.n_classes) if decision.has_pairs else _NO_PAIRS
    n_lines = decision.n_classes - 1 if decision.has_pairs else decision.n_problems
    parts = _lay_out(rows, problems, values, codes, decision.n_classes or 1, n_lines, *pairs)
    return dict(zip(("support", "n_support", "dual_coef"), parts, strict=True))


@compiled
def _lay_out(
    rows: np.ndarray,
    problems: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    n_lines: int,
    first: np.ndarray,
    second: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places, n_support = np.full(len(codes), -1), np.zeros(n_classes, np.int32)
    for row in rows:
        n_support[codes[row]] += places[row] < 0
        places[row] = 0
    ends = np.zeros(n_classes + 1, np.int64)
    for code in range(n_classes):
        ends[code + 1] = ends[code] + n_support[code]
    support, dual = np.empty(ends[-1], np.int32), np.zeros((n_lines, ends[-1]))
    for row in range(len(codes)):
        if places[row] == 0:
            places[row] = ends[codes[row]]
            support[places[row]] = row
            ends[codes[row]] += 1
    for k in range(len(rows)):
        line = problems[k]
        if len(first):
            line = second[line] - 1 if codes[rows[k]] == first[line] else first[line]
        dual[line, places[rows[k]]] = values[k] + 0.0
    return support, n_support, dual
