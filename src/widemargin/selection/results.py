"""Tables of scores, laid out as scikit-learn lays them out."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin.selection.grid import roughness
from widemargin.selection.path import Cell

TIE = 1e-12  # relative: the same scores, summed in another order


def score_columns(scores: np.ndarray, metric: str) -> dict[str, np.ndarray]:
    """From a matrix with a row for each candidate and a column for each fold."""
    columns = {f"split{i}_test_{metric}": column.copy() for i, column in enumerate(scores.T)}
    with np.errstate(invalid="ignore"):
        return columns | {
            f"mean_test_{metric}": scores.mean(axis=1),
            f"std_test_{metric}": scores.std(axis=1),
        }


def leaders(means: np.ndarray) -> np.ndarray:
    """The candidates that tie for the best score."""
    if np.isnan(means).all():
        raise ValueError(
            "The scorer gave NaN on some fold for every candidate, so none can be chosen. A fold "
            "may be too small for it, or lack a class."
        )
    return np.flatnonzero(np.isclose(means, np.nanmax(means), TIE, 0))


def best_index(cells: Sequence[Cell], metric: int) -> int:
    """Of the best scores on the most rows, a certified one; of those, the smoothest model's."""
    means = np.array([cell.scores[:, metric].mean() for cell in cells])
    is_cut_short = np.array([cell.status == "max_time" for cell in cells])
    if is_cut_short.all() and np.isnan(means).all():  # no time for even one: take the middle
        return len(cells) // 2
    if not np.isnan(means[~is_cut_short]).all():
        means[is_cut_short] = np.nan
    n_rows = _rows_scored(cells, means)
    means[n_rows < n_rows.max()] = np.nan
    return int(
        min(
            leaders(means),
            key=lambda i: (cells[i].status != "optimal", roughness(cells[i].settings)),
        )
    )


def _rows_scored(cells: Sequence[Cell], means: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(means), -1, [cell.n_rows for cell in cells])


def _ranks(cells: Sequence[Cell], means: np.ndarray) -> np.ndarray:
    """A cell that dropped out of a race comes after all that went further."""
    by_score = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
    by_rows = rankdata(-_rows_scored(cells, means), method="min")
    return rankdata(by_rows * len(cells) + by_score, method="min").astype(np.int32)


def results_table(cells: Sequence[Cell], metrics: Sequence[str]) -> dict[str, Any]:
    """Folds are solved together, so each is charged the same time."""
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        table[f"mean_{name}"] = np.array([getattr(cell, name) for cell in cells])
        table[f"std_{name}"] = np.zeros(len(cells))
    for name in sorted(cells[0].settings):
        values = [cell.settings[name] for cell in cells]
        kind = None if all(isinstance(value, Real) for value in values) else object
        table[f"param_{name}"] = np.ma.MaskedArray(
            np.fromiter(values, kind) if kind else values, mask=False
        )
    table["params"] = [dict(sorted(cell.settings.items())) for cell in cells]
    scores = np.array([cell.scores for cell in cells])
    for index, metric in enumerate(metrics):
        table |= score_columns(scores[:, :, index], metric)
        table[f"rank_test_{metric}"] = _ranks(cells, table[f"mean_test_{metric}"])
    table["converged"] = np.array([cell.status == "optimal" for cell in cells])
    return table
