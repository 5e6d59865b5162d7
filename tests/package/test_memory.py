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


LINEAR = [
    wm.LinearSVC(tol=1e-8),
    wm.LinearSVC(penalty="l1", tol=1e-8),
    wm.LinearSVC(multi_class="crammer_singer", tol=1e-8),
    wm.LinearSVR(tol=1e-8),
    wm.Ridge(),
    wm.Lasso(1e-3, tol=1e-8),
    wm.LinearClassifier(solver="sgd", max_iter=3, tol=None, random_state=0),
]


@pytest.mark.parametrize("model", LINEAR, ids=repr)
def test_a_linear_fit_holds_only_its_model_at_the_declared_width(model):
    (X, _, columns), y = hashed(2**23), np.arange(2000) % 3
    wide, narrow = clone(model), clone(model).fit(hashed(2000)[0], y)
    copies = 2 if getattr(model, "solver", None) == "sgd" else 1  # SGD's state is the model's too
    own = 8 * copies * narrow.coef_.size / 2000 * 2**23
    extra = peak_bytes(lambda: clone(model).fit(hashed(2000)[0], y))
    assert peak_bytes(lambda: clone(model).fit(X, y).predict(X)) < own + extra + 2**22
    np.testing.assert_allclose(wide.fit(X, y).coef_[..., columns], narrow.coef_, atol=1e-3)
    assert np.count_nonzero(wide.coef_) == np.count_nonzero(wide.coef_[..., columns])
    np.testing.assert_allclose(wide.intercept_, narrow.intercept_, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (wm.LinearSVC(warm_start=True, tol=1e-10), "fit"),
        (wm.LinearRegressor(solver="sgd", warm_start=True, tol=None, max_iter=2), "fit"),
        (wm.LinearRegressor(average=True), "partial_fit"),
    ],
    ids=repr,
)
def test_a_linear_fit_goes_on_to_rows_of_other_columns(model, method):
    (X, y, columns), model = hashed(2**20), clone(model).set_params(random_state=0)
    wide, narrow = clone(model), clone(model)
    for rows in (slice(30), slice(20, 50), slice(50, 60)):
        getattr(wide, method)(X[rows], y[rows])
        getattr(narrow, method)(hashed(2000)[0][rows], y[rows])
        np.testing.assert_allclose(wide.coef_[..., columns], narrow.coef_, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_fit_to_float32_rows_holds_one_float64_copy(kernel):
    """Beside it lie the float32 rows of the rounds. Every row here is a support vector."""
    X = np.random.default_rng(0).normal(size=(2100, 3000)).astype(np.float32)
    y = np.arange(len(X)) % 2
    model = wm.SVC(kernel=kernel, C=1e-5, cache_size=1, n_jobs=1)
    assert peak_bytes(lambda: clone(model).fit(X, y)) < 1.8 * 8 * X.size
    assert len(model.fit(X, y).support_) == len(X)
    assert peak_bytes(lambda: clone(model).fit(X, y).predict(X[:9])) < 2.2 * 8 * X.size
