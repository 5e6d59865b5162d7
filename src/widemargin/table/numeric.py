"""What is learnt from columns of numbers, for many columns at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from widemargin.errors import warn
from widemargin.table.cells import Cells
from widemargin.table.slabs import map_slabs


class Summary(NamedTuple):
    known: int
    distinct: int
    low: float
    high: float
    is_whole: bool
    median: float
    mean: float  # this and the next, with the median in each gap
    deviation: float


def summaries(columns: Sequence[np.ndarray]) -> list[Summary]:
    """Of each column, in which NaN is a gap."""
    return map_slabs(_summaries, columns)


def _summaries(columns: Sequence[np.ndarray]) -> Iterator[Summary]:
    values = np.array(columns)
    values.sort()
    is_gap, each = np.isnan(values), np.arange(len(values))
    known = values.shape[1] - _count_by_row(is_gap)
    is_new = values[:, 1:] > values[:, :-1]
    distinct = _count_by_row(is_new) + (known > 0)
    ends = values[:, 0].copy(), values[each, known - 1]
    median = values[each, (known - 1) // 2] / 2 + values[each, known // 2] / 2
    is_whole = ~(values > np.floor(values)).any(axis=1)
    np.copyto(values, median[:, None], where=is_gap)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.mean(axis=1)
        values -= mean[:, None]
        deviation = np.sqrt(np.square(values, out=values).mean(axis=1))
    figures = known, distinct, *ends, is_whole, median, mean, deviation
    return map(Summary, *(figure.tolist() for figure in figures))


def _count_by_row(flags: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(row) for row in flags])  # far sooner than with an axis


def likely_percent(name: str, cells: Cells, mark: str | None, size: float) -> float | None:
    """What 1% is in a column that did not show it in training, when its values were of this size.

    Percentages stay as they are stored, unless both their size and the column's speak against it.
    """
    if cells.percents is None:
        return None
    own, likely = np.nanmin(cells.percents), 1.0 if size > 1.5 else 0.01
    found = np.nan_to_num(cells.numbers(name, mark)[~np.isnan(cells.percents)])
    found_size = np.sqrt(np.mean(found**2))
    if own == likely or not (found_size < size / 10 if likely == 1 else found_size > 20 * size):
        return None
    warn(f"In column {name!r}, 80% is read as {80 * likely:g}, as suits the training data.")
    return likely


def warn_of_bare_percents(
    name: str, cells: Cells, values: np.ndarray, one_percent: float, size: float
) -> None:
    """Of numbers without a sign, in a column of percentages, that seem to be in the other unit."""
    bare = abs(values if cells.percents is None else values[np.isnan(cells.percents)])
    if not len(bare := bare[bare > 0]):
        return
    if bare.max() < size / 25 if one_percent == 1 else bare.mean() > 20 * size:
        warn(
            f"In column {name!r}, the model learnt 80% as {80 * one_percent:g}. Numbers without a "
            "percent sign are taken as they stand, and these are far off that scale."
        )
