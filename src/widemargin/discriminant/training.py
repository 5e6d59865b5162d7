"""Drives the compiled loop over one binary problem, in calls short enough for Ctrl-C."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import row_norms

from widemargin.arrays import Matrix
from widemargin.discriminant.trace import NO_ROW, Trace
from widemargin.native.rows import Rows, wrap
from widemargin.solvers import update_rules

# Work is counted in multiplications, and visiting a row costs about ten.
ROW_WORK = 10
CALL_WORK = 20_000_000
POCKET_WORK = 50_000_000  # for each epoch
TRACE_WORK = 2_000_000_000
TRACE_ENTRIES = 4096
TRACE_CELLS = 2**22  # of a whole fit
BLOW_UP = 1e30  # a criterion this many times the first has diverged; 1/k steps recover from less


@dataclass(frozen=True)
class TrainingResult:
    weights: np.ndarray
    status: int
    epochs: int
    updates: int
    separated: bool
    trace: Trace | None


def safe_step(X: Matrix, batch: bool) -> float:
    """A step at which neither squared criterion can diverge; up to twice it is still stable.

    One row's curvature is ‖(x, 1)‖², and that of all rows is at most the sum of those.
    """
    curvatures = row_norms(X, squared=True) + 1
    return float(1 / (curvatures.sum() if batch else curvatures.max()))


def train(
    X: Matrix,
    signs: np.ndarray,
    rule: update_rules.Rule,
    start: np.ndarray,
    max_epochs: int,
    *,
    shuffler: np.random.Generator | None,
    trace_cells: int,
    pocket: bool = False,
) -> TrainingResult:
    """Apply `rule` from `start`. `trace_cells` is the room for a trace, or 0 for none."""
    rows, n_rows, a = wrap(X, 1.0), len(signs), start.copy()
    if rule.criterion != update_rules.PERCEPTRON:
        first_criterion = update_rules.measure(rows, signs, rule, a, n_rows + 1)[0]
        rule = rule._replace(ceiling=BLOW_UP * max(first_criterion, n_rows))

    # By non-zeros, so that dense and sparse rows are sampled at the same steps.
    pass_work = ROW_WORK * n_rows + (
        int(np.count_nonzero(rows.values)) if pocket or trace_cells else 0
    )
    entries = min(TRACE_ENTRIES, max(64, TRACE_WORK // pass_work), max(2, trace_cells // len(a)))
    history = np.empty((entries // 2 * 2 if trace_cells else 0, len(a)))
    history[:1] = a
    causes = np.full(len(history), NO_ROW, np.int64)
    best = a.copy() if pocket else np.empty(0)
    progress = np.zeros(1, update_rules.PROGRESS)
    now = progress[0]
    now["last_row"] = NO_ROW
    now["kept"] = now["keep_every"] = 1
    now["offers"] = offers = min(1 if rule.batch else n_rows, 1 + POCKET_WORK // pass_work)
    now["offer_every"] = 1 if rule.batch else -(-n_rows // offers)
    now["pocket_errors"] = n_rows + 1

    epoch_work = len(rows.values) + ROW_WORK * n_rows + len(a)
    if pocket:
        epoch_work *= 1 + offers
    in_order = np.arange(n_rows)[None]
    status = update_rules.RUNNING
    if pocket:
        update_rules.offer_to_pocket(rows, signs, rule, a, progress, best)
    while status == update_rules.RUNNING and (done := int(now["epochs"])) < max_epochs:
        # Starting small, so that a short run does not pay for shuffles that it never uses.
        epochs = int(min(max_epochs - done, 1 + done, 1 + CALL_WORK // epoch_work))
        orders = in_order
        if shuffler is not None and not rule.batch:
            orders = shuffler.permuted(np.tile(in_order, (epochs, 1)), axis=1)
        status = update_rules.run_epochs(
            rows, signs, rule, orders, epochs, a, progress, history, causes, best
        )

    if not np.isfinite(a).all():
        status = update_rules.DIVERGED
    trace = _trace(rows, signs, rule, a, now, history, causes) if trace_cells else None
    if pocket and status != update_rules.REACHED:
        update_rules.offer_to_pocket(rows, signs, rule, a, progress, best)
        a = best
    separated = update_rules.measure(rows, signs, rule, a, 1)[1] == 0
    return TrainingResult(a, status, int(now["epochs"]), int(now["updates"]), separated, trace)


def _trace(
    rows: Rows,
    signs: np.ndarray,
    rule: update_rules.Rule,
    last: np.ndarray,
    now: np.void,
    history: np.ndarray,
    causes: np.ndarray,
) -> Trace:
    """Measuring only the entries that were kept spares a pass over the rows at every step."""
    steps = np.arange(now["kept"]) * now["keep_every"]
    steps = np.append(steps[steps < now["updates"]], now["updates"])
    weights = np.vstack([history[: len(steps) - 1], last])
    measured = [update_rules.measure(rows, signs, rule, a, len(signs) + 1) for a in weights]
    criterion, errors = zip(*measured, strict=True)
    causes = np.append(causes[: len(steps) - 1], now["last_row"])
    return Trace(steps, weights, np.array(criterion), np.array(errors), causes)
