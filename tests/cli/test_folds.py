"""The command line's folds are scikit-learn's."""

import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from widemargin.cli.folds import draw_folds


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("n_classes", [None, 1, 2, 7, 500])
@pytest.mark.parametrize(("n_rows", "n_folds"), [(2, 2), (23, 5), (100, 3), (101, 10), (9, 9)])
def test_folds(n_rows, n_folds, n_classes):
    labels = n_classes and np.random.default_rng(n_rows).integers(n_classes, size=n_rows)
    is_stratified = n_classes and np.bincount(labels).max() >= n_folds
    splitter = (StratifiedKFold if is_stratified else KFold)(n_folds, shuffle=True, random_state=0)
    expected = list(splitter.split(np.zeros(n_rows), labels))
    np.testing.assert_equal(draw_folds(n_rows, n_folds, labels), expected)
