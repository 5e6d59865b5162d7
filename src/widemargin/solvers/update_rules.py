"""The compiled loop of the iterative discriminants' rules.

With a = (w, b), targets y = ±1 and f = w·x + b, a row's shortfall is r = margin - y·f. It adds to
the criterion, and pulls on a, as follows:

    PERCEPTRON      r       y·(x, 1)      if r >= 0
    QUADRATIC       ½r²     r·y·(x, 1)    if r >= 0
    SQUARED_ERROR   ½r²     r·y·(x, 1)    always, with margin = 1

The pull is minus the gradient. Update k adds min(step, decay / k) times the pull of one row, or
of all rows in batch mode. Sums keep their order, so dense and sparse rows give the same bits.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.native.jit import compiled, helper, inlined
from widemargin.native.rows import Rows, column_of, row_add

PERCEPTRON, QUADRATIC, SQUARED_ERROR = range(3)
RUNNING, REACHED, STALLED, DIVERGED = range(4)


class Rule(NamedTuple):
    criterion: int
    batch: bool
    margin: float
    step: float
    decay: float
    goal: float = 0.0  # the squared error that ends training
    ceiling: float = np.inf  # the criterion that counts as divergence


PROGRESS = np.dtype(
    [
        ("epochs", np.int64),
        ("updates", np.int64),
        ("last_row", np.int64),  # that caused an update; batch mode leaves it alone
        ("kept", np.int64),  # entries of the history
        ("keep_every", np.int64),
        ("offers", np.int64),  # to the pocket, that an epoch can afford
        ("offer_every", np.int64),
        ("pocket_errors", np.int64),
    ]
)


@inlined
def _score(rows: Rows, row: int, a: np.ndarray) -> float:
    """`row_dot`, but summed in order."""
    first, total = rows.starts[row], 0.0
    for entry in range(first, rows.starts[row + 1]):
        total += rows.values[entry] * a[column_of(rows, first, entry)]
    return total + a[-1]


@helper
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for column in range(len(source)):
        destination[column] = source[column]


@compiled
def measure(
    rows: Rows, signs: np.ndarray, rule: Rule, a: np.ndarray, enough: int
) -> tuple[float, int]:
    """The criterion and the number of errors, over the rows up to the `enough`th error."""
    criterion, errors = 0.0, 0
    for row in range(len(signs)):
        achieved = signs[row] * _score(rows, row, a)
        shortfall = rule.margin - achieved
        if rule.criterion == SQUARED_ERROR or not shortfall < 0:  # lets NaN through
            criterion += shortfall if rule.criterion == PERCEPTRON else shortfall * shortfall / 2
        errors += not achieved > 0
        if errors >= enough:
            break
    return criterion, errors


@compiled
def offer_to_pocket(
    rows: Rows, signs: np.ndarray, rule: Rule, a: np.ndarray, progress: Any, pocket: np.ndarray
) -> None:
    errors = measure(rows, signs, rule, a, progress[0].pocket_errors)[1]
    if errors < progress[0].pocket_errors:
        progress[0].pocket_errors = errors
        _copy(a, pocket)


@helper
def _keep(a: np.ndarray, progress: Any, history: np.ndarray, causes: np.ndarray) -> None:
    """Append `a` to the history, and the row that led to it to `causes`.

    Their length is even. When they are full, they first drop every other entry.
    """
    now = progress[0]
    if now.kept == len(history):
        now.kept //= 2
        now.keep_every *= 2
        for entry in range(now.kept):
            _copy(history[2 * entry], history[entry])
            causes[entry] = causes[2 * entry]
    _copy(a, history[now.kept])
    causes[now.kept] = now.last_row
    now.kept += 1


@compiled
def run_epochs(
    rows: Rows,
    signs: np.ndarray,
    rule: Rule,
    orders: np.ndarray,
    epochs: int,
    a: np.ndarray,
    progress: Any,
    history: np.ndarray,
    causes: np.ndarray,
    pocket: np.ndarray,
) -> int:
    """Advance `a` by up to `epochs` passes, which take the rows in the given orders by turns."""
    now, n_rows = progress[0], len(signs)
    pull = np.zeros(len(a) if rule.batch else 0)
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        now.epochs += 1
        updates_before, short, pulled = now.updates, 0, False
        for position in range(n_rows):
            row = order[position]
            achieved = signs[row] * _score(rows, row, a)
            shortfall = rule.margin - achieved
            if not np.isfinite(achieved):
                return DIVERGED
            force = 0.0
            if rule.criterion == SQUARED_ERROR or shortfall >= 0:
                short += 1
                force = signs[row] * (1.0 if rule.criterion == PERCEPTRON else shortfall)

            if rule.batch:
                if force != 0:
                    row_add(rows, row, force, pull)
                if position < n_rows - 1:
                    continue
                step = min(rule.step, rule.decay / (now.updates + 1))
                for column in range(len(a)):
                    pulled |= pull[column] != 0
                    a[column] += step * pull[column]
                    pull[column] = 0
                if not pulled:
                    continue
            elif force != 0:
                row_add(rows, row, force * min(rule.step, rule.decay / (now.updates + 1)), a)
                now.last_row = row
            else:
                continue

            now.updates += 1
            if len(history) and now.updates % now.keep_every == 0:
                _keep(a, progress, history, causes)
            if len(pocket) and now.updates % now.offer_every == 0:
                offer_to_pocket(rows, signs, rule, a, progress, pocket)

        if rule.criterion == PERCEPTRON:
            reached = short == 0
        else:
            criterion, errors = measure(rows, signs, rule, a, n_rows + 1)
            if not criterion <= rule.ceiling:
                return DIVERGED
            # The quadratic rule only ever approaches its margin, so separating has to be enough.
            reached = errors == 0 if rule.criterion == QUADRATIC else criterion <= rule.goal
        if reached:
            return REACHED
        if now.updates == updates_before:
            return STALLED
        now.offer_every = -((updates_before - now.updates) // now.offers)
    return RUNNING
