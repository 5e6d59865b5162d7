"""Rows on a lattice, inverted indexes and screened scores give what the plain way gives."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from contract import KERNELS, OperatorContract, slow_gram, slow_products, some_products
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram

from widemargin import SVC, kernels
from widemargin.backends.base import CacheHints, Products
from widemargin.backends.choice import kernel_operator
from widemargin.backends.cpu.encoding import encode_rows
from widemargin.backends.cpu.postings import PostingsMatrix
from widemargin.backends.cpu.tiles import compile_formula
from widemargin.formula import formula_of
from widemargin.native.threads import Threads
from widemargin.native.vector import HAS_PAIR_PRODUCTS

needs_pair_products = pytest.mark.skipif(not HAS_PAIR_PRODUCTS, reason="no quick 16-bit products")


@pytest.fixture
def threads():
    with Threads(2) as threads:
        yield threads


def pixels(n_rows, width=261, seed=0):
    return np.random.default_rng(seed).integers(0, 40, (n_rows, width)) / 255


def texts(n_rows, seed=0):
    """Rare words, and among them a few common ones."""
    rare, common = (
        sp.random_array((n_rows, width), density=density, random_state=seed)
        for width, density in ((2500, 0.004), (3, 0.4))
    )
    return sp.hstack([rare, common, rare.tocsr()[::-1]], "csr")


def operator_of(kernel, X, threads, budget=0.0):
    order = np.arange(X.shape[0])
    return kernel_operator(formula_of(kernel), X, order, threads, cache=CacheHints(budget))


def some_weights(n_rows, n_columns=3):
    weights = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return sp.csr_array(weights * (np.abs(weights) > 0.5))


@needs_pair_products
@pytest.mark.parametrize("name", ["rbf", "poly"])
class TestRowsOnALattice(OperatorContract):
    @pytest.fixture
    def subject(self, name, threads, routes):
        operator = operator_of(KERNELS[name][0], X := pixels(400), threads, 1e7)
        assert "lattice" in routes
        return operator, slow_gram(name, X, X)

    def test_a_new_row_scores_alike_in_any_company(self, name, threads):
        operator, new = operator_of(KERNELS[name][0], X := pixels(400), threads), pixels(70, seed=1)
        new[3, 260] += 1e-9  # off the lattice
        new[4, 0] = 40_000 / 255  # too large for 16 bits
        new[5] = 4000 / 255  # too long for 32
        scores = operator.expand(new, weights := some_weights(400), threads)
        assert_allclose(scores, slow_gram(name, new, X) @ weights, rtol=1e-11, atol=1e-12)
        alone = [operator.expand(np.array([row, row]), weights, threads)[0] for row in new[:7]]
        assert_array_equal(scores[:7], alone)


@pytest.mark.parametrize("spoiler", [1e-9, 200.0])
def test_one_value_keeps_rows_off_the_lattice(threads, routes, spoiler):
    X = pixels(400)
    X[101, 7] += spoiler
    block = operator_of(kernels.RBF(1e-3), X, threads).block(rows := np.arange(400), rows)
    assert "lattice" not in routes
    assert_allclose(block, gram(X, X, gamma=1e-3), rtol=0, atol=1e-13)


@cache
def texts_and_their_gram(name):
    X = texts(1100)
    return X, slow_gram(name, X.toarray(), X.toarray())


@pytest.mark.parametrize("name", ["rbf", "sigmoid"])
class TestVerySparseRows(OperatorContract):
    @pytest.fixture
    def subject(self, name, threads, monkeypatch):
        monkeypatch.setattr("widemargin.backends.cpu.operator.WORTH_CACHING", 0)
        X, K = texts_and_their_gram(name)
        return operator_of(KERNELS[name][0], X.copy(), threads, 1e8), K.copy()

    @pytest.mark.parametrize("exact", [False, True])
    def test_products_go_through_postings(self, subject, routes, exact):
        operator, K = subject
        operator.prepare(True, len(K))
        sums = operator.multiply(products := some_products(len(K)), exact)
        assert "postings" in routes
        assert_allclose(sums, slow_products(K, products), rtol=0, atol=1e-12 if exact else 1e-4)

    def test_new_rows_score_alike_in_any_company(self, name, threads, routes):
        operator, new = operator_of(KERNELS[name][0], X := texts(300), threads), texts(600, seed=1)
        scores = operator.expand(new, weights := some_weights(300), threads)
        assert "postings" in routes
        expected = slow_gram(name, new.toarray(), X.toarray()) @ weights
        assert_allclose(scores, expected, rtol=0, atol=1e-12)
        assert_array_equal(scores[:2], operator.expand(new[:2], weights, threads))


def test_an_index_is_kept_only_for_the_columns_that_it_was_made_of(threads):
    (X, K), formula = texts_and_their_gram("rbf"), formula_of(KERNELS["rbf"][0])
    rows = encode_rows(formula, X, np.arange(len(K)), threads, False)[1]
    matrix, lines = (
        PostingsMatrix(rows, compile_formula(formula, False), threads),
        np.empty((3, 512)),
    )
    first, second, jobs = np.arange(512), np.arange(512) + 500, np.array([[0, 512, 0, 3]])
    for columns, sources in ((first, [1, 5, 900]), (first, [7, 8, 9]), (second, [7, 8, 9])):
        blocks = jobs, columns, np.array(sources)
        matrix.store_lines(blocks, 512 * np.arange(3), lines.reshape(-1), recurs=True)
        assert_allclose(lines, K[sources][:, columns], rtol=0, atol=1e-12)


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_screened_scores_fall_on_the_right_side_of_a_close_number(threads, routes, density):
    X, new = blobs(3000, 40, density=density)[0], blobs(600, 40, density=density, seed=1)[0]
    operator, weights = operator_of(kernels.RBF(0.02), X, threads), some_weights(3000)
    new[:200] = new[0] + 1e-9 * new[:200]  # float32 cannot tell these apart
    new[-1] = 1e30
    exact = operator.expand(new, weights, threads)
    against = np.array([np.median(exact[:200, 0]), 0.3, 0.0])
    screened = operator.expand(new, weights, threads, against)
    assert "screened scores" in routes
    assert_array_equal(np.sign(screened - against), np.sign(exact - against))
    assert (screened != exact).any(axis=1).sum() > 300
    assert_allclose(screened, exact, rtol=0, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_labels_are_those_of_the_exact_scores_at_the_boundary(routes, n_classes):
    X, y = blobs(3000, 6, n_classes)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    low, high = X[:2000].copy(), X[1000:].copy()
    first_score = lambda rows: model.decision_function(rows).reshape(2000, -1)[:, 0]  # noqa: E731
    side = first_score(low) > 0
    for _ in range(30):
        is_same = ((first_score(middle := (low + high) / 2) > 0) == side)[:, None]
        low, high = np.where(is_same, middle, low), np.where(is_same, high, middle)
    assert "screened scores" not in routes
    assert (np.abs(first_score(low)) < 1e-7).sum() > 300
    labels = model.predict(low)
    assert "screened scores" in routes
    assert_array_equal(labels, np.concatenate([model.predict(part) for part in np.split(low, 100)]))


@needs_pair_products
def test_the_rounding_bound_holds_on_a_lattice(threads):
    operator, rows = operator_of(kernels.RBF(2.0), X := pixels(500), threads), np.arange(500)
    operator.prepare(True, 500)
    weights = np.random.default_rng(0).normal(size=500)
    sums, bounds = operator.multiply_with_bound(Products.one(rows, rows, weights))
    assert (np.abs(sums - gram(X, X, gamma=2.0) @ weights) <= bounds).all()
    assert bounds.max() < 1e-3


@pytest.mark.parametrize(
    "kernel", [kernels.RBF(0.3), kernels.Polynomial(3), kernels.Sigmoid(0.1)], ids=repr
)
@pytest.mark.parametrize("rows", [pixels, texts, lambda n: blobs(n, 20, 2)[0]])
def test_a_lone_row_scores_as_in_a_batch(kernel, rows, threads, routes):
    X, weights = rows(1103), some_weights(1100)
    operator = operator_of(kernel, X[:1100], threads)
    together = operator.expand(X[1100:], weights, threads)
    assert "lone row" not in routes
    alone = [operator.expand(X[row : row + 1], weights, threads) for row in range(1100, 1103)]
    assert "lone row" in routes
    assert_allclose(np.vstack(alone), together, 1e-11, 1e-11)
