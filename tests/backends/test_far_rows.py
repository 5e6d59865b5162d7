"""Rows so far out that ‖x‖² + ‖z‖² - 2 x·z would lose its digits; or in odd units."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, coefficients, gram, svc_violation

from widemargin import SVC
from widemargin.backends.base import Products
from widemargin.backends.choice import kernel_operator
from widemargin.formula import Formula
from widemargin.native.threads import Threads

GAMMA = 0.1
RBF = Formula.of("rbf", gamma=GAMMA)
pytestmark = pytest.mark.parametrize("layout", ["dense", "sparse"])


def with_far_cluster(layout, offset):
    X, y = blobs(1500, 9) if layout == "dense" else blobs(1500, 200, density=0.05)
    X[::10, 1] += offset
    return X, y


@pytest.mark.parametrize("offset", [200, 3000, 1e7])
def test_values_keep_their_digits(layout, offset, routes):
    X, rows = with_far_cluster(layout, offset)[0], np.arange(300)
    block = kernel_operator(RBF, X, rows, Threads(1)).block(rows, rows[::-1].copy())
    assert ("sparse" in routes) == (layout == "sparse")
    # Centring a row rounds it, which costs the digits of the offset, but not those of its square.
    assert_allclose(block, gram(X[rows], X[rows[::-1]], gamma=GAMMA), rtol=0, atol=1e-15 * offset)


def test_new_rows_may_have_columns_that_no_vector_has(layout):
    X, places = with_far_cluster(layout, 1e5)[0][:200], 2**12 * np.arange(200)
    old, new = X.copy(), X[:50]
    old[:, 2:5] = 0

    def spread(rows):
        rows = sp.csr_array(rows)
        return sp.csr_array((rows.data, places[rows.indices], rows.indptr), (rows.shape[0], 2**20))

    operator = kernel_operator(RBF, spread(old), np.arange(200), threads := Threads(1))
    scores = operator.expand(spread(new), sp.csr_array(np.eye(200)), threads)
    assert_allclose(scores, gram(new, old, gamma=GAMMA), rtol=0, atol=1e-10)


@pytest.mark.parametrize("offset", [200, 3000])
def test_float32_errs_by_less_than_its_bound(layout, offset):
    X, rows = with_far_cluster(layout, offset)[0], np.arange(1500)
    operator = kernel_operator(RBF, X, rows, Threads(1))
    operator.prepare(True, len(rows))
    assert operator.bounds_rounding
    weights = 100 * np.random.default_rng(0).normal(size=300)
    sums, bound = operator.multiply_with_bound(Products.one(rows, rows[::5].copy(), weights))
    error = np.abs(sums - gram(X, X[::5], gamma=GAMMA) @ weights)
    assert 1e-9 < error.max() < 0.1
    assert (error <= bound).all()
    assert bound[rows % 10 > 0].max() < 2


@pytest.mark.filterwarnings("ignore:The features are on wildly")
@pytest.mark.parametrize("offset", [3000, 1e7])
def test_a_fit_is_optimal_and_keeps_the_quick_routes_while_it_can(layout, offset, routes):
    X, y = with_far_cluster(layout, offset)
    model = SVC(gamma=GAMMA, C=10, tol=1e-5).fit(X, y)
    K = gram(X, X, gamma=GAMMA)
    assert svc_violation(model, K, y) <= 1e-5
    is_second = K @ coefficients(model, len(X)) + model.intercept_ > 0
    assert_array_equal(model.predict(X.repeat(4, axis=0))[::4] == model.classes_[1], is_second)
    quick = {"float32", "screening", "screened scores"}
    assert routes & quick == (quick if offset < 1e4 else set())


@pytest.mark.filterwarnings("ignore:Nearly every row")
@pytest.mark.parametrize("unit", [1e-7, 1e10])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_the_features_unit_costs_no_quick_route(layout, kernel, unit, routes):
    X, y = with_far_cluster(layout, 0)
    model = SVC(kernel=kernel, gamma=GAMMA / 10 / unit**2).fit(X * unit, y)
    assert "float32" in routes
    assert "float64" not in routes
    assert svc_violation(model, gram(X, X, kernel, GAMMA / 10), y) <= 1e-3
