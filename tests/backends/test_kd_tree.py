"""The cells of the k-d tree, against the distances among their rows."""

import numpy as np
from scipy.spatial.distance import cdist

from widemargin.backends.cpu.kd_tree import split, squared_gaps


def test_no_two_rows_are_closer_than_their_cells():
    random = np.random.default_rng(0)
    table = np.column_stack([random.random((900, 2)), 5 * np.eye(3)[np.arange(900) % 3]])
    cell_of = split(table, 12)
    gaps = squared_gaps(table, cell_of, 12)[np.ix_(cell_of, cell_of)]
    assert set(cell_of) == set(range(12))
    assert (gaps <= cdist(table, table, "sqeuclidean") + 1e-12).all()
    assert (gaps[0, np.arange(900) % 3 > 0] >= 50).all()


def test_rows_that_are_alike_stay_together():
    values = [1.0, np.nextafter(1.0, 2), np.nextafter(1.0, 0), 1e9]
    table = np.repeat(values, 100)[:, None]
    cell_of = split(table, 50)
    assert set(cell_of) == set(range(cell_of.max() + 1))
    assert 2 <= len(set(cell_of)) <= len(set(zip(cell_of, table[:, 0], strict=True))) == 4
