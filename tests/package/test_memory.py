"""What a fit allocates follows the data that it needs, and not the form in which that came."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs
from sklearn.base import clone

import widemargin as wm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def peak_bytes(act):
    act()  # loads code
    tracemalloc.start()
    try:
        act()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def hashed(width):
    """The same rows at any width, and the columns that they use."""
    X, y = blobs(2000, 2000, density=0.01)
    X, columns = sp.csr_array(X), np.arange(2000, dtype=np.int32) * (width // 2000)
    return sp.csr_array((X.data, columns[X.indices], X.indptr), (2000, width)), y, columns


@pytest.mark.parametrize(
    "model", [wm.SVC(kernel="linear"), wm.SVR(kernel="linear"), wm.SVC(cache_size=1)], ids=repr
)
def test_a_kernel_machine_pays_nothing_for_empty_columns(model):
    peaks = []
    for width in (2000, 2**27):
        X, y, _ = hashed(width)
        peaks.append(peak_bytes(lambda X=X, y=y: clone(model).fit(X, y).predict(X)))
    assert peaks[1] < peaks[0] + 2**22


@pytest.mark.parametrize("model", [wm.LinearSVC(), wm.LinearSVC(penalty="l1")], ids=repr)
def test_a_linear_solver_pays_nothing_for_empty_columns(model):
    X, y, columns = hashed(2**22)
    wide, narrow = clone(model), clone(model).fit(*hashed(2000)[:2])
    assert peak_bytes(lambda: wide.fit(X, y)) < 4.5 * 8 * 2**22  # coef_ is dense
    np.testing.assert_allclose(wide.coef_[:, columns], narrow.coef_, atol=0.02)
    assert np.count_nonzero(wide.coef_) == np.count_nonzero(wide.coef_[:, columns])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_fit_to_float32_rows_holds_one_float64_copy(kernel):
    """Beside it lie the float32 rows of the rounds. Every row here is a support vector."""
    X = np.random.default_rng(0).normal(size=(2100, 3000)).astype(np.float32)
    y = np.arange(len(X)) % 2
    model = wm.SVC(kernel=kernel, C=1e-5, cache_size=1, n_jobs=1)
    assert peak_bytes(lambda: clone(model).fit(X, y)) < 1.8 * 8 * X.size
    assert len(model.fit(X, y).support_) == len(X)
    assert peak_bytes(lambda: clone(model).fit(X, y).predict(X[:9])) < 2.2 * 8 * X.size
