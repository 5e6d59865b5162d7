"""The operators of this process keep the contract, by each of their routes."""

import numpy as np
import pytest
import scipy.sparse as sp
from contract import KERNELS, OperatorContract, slow_gram, slow_products, some_products
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram

from widemargin.backends.base import CacheHints, KernelOperator, Products
from widemargin.backends.choice import kernel_operator
from widemargin.backends.function import FunctionGram
from widemargin.formula import FORMS, Formula, formula_of
from widemargin.native.threads import Threads

LAYOUTS = {"dense": (150, 9, 2, 0.8), "sparse": (150, 200, 2, 0.05)}


@pytest.fixture
def threads():
    with Threads(2) as threads:
        yield threads


class NumpyOperator(KernelOperator):
    """The least that a backend can be."""

    def __init__(self, K):
        super().__init__(np.abs(K).max())
        self.K = K

    def block(self, rows, columns):
        return self.K[np.ix_(rows, columns)]

    def multiply(self, products, exact, recurs=False):
        return slow_products(self.K, products)


class TestTheLeastBackend(OperatorContract):
    @pytest.fixture
    def subject(self):
        X, _ = blobs(1200)
        return NumpyOperator(K := gram(X, X)), K


class TestAStoredMatrix(OperatorContract):
    @pytest.fixture
    def subject(self, threads):
        X, order = blobs(1300)[0], np.random.default_rng(0).permutation(1300)[:1200]
        return kernel_operator(None, gram(X, X), order, threads), gram(X[order], X[order])


@pytest.mark.parametrize("megabytes", [0, 0.3, 50])
class TestAKernelThatPythonComputes(OperatorContract):
    @pytest.fixture
    def subject(self, threads, megabytes):
        X, order = blobs(700)[0], np.random.default_rng(0).permutation(700)[:600]
        K, hints = gram(X, X), CacheHints(megabytes * 2**20)
        blocks = FunctionGram(lambda rows, columns: K[np.ix_(rows, columns)], "K", True)
        return kernel_operator(None, blocks, order, threads, cache=hints), K[np.ix_(order, order)]


def test_every_form_is_under_contract():
    assert KERNELS.keys() >= FORMS.keys()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", KERNELS)
class TestEachKernelOnTheCpu(OperatorContract):
    @pytest.fixture
    def rows(self, layout):
        return np.abs(blobs(*LAYOUTS[layout])[0])

    @pytest.fixture
    def subject(self, name, layout, rows, threads, routes, monkeypatch):
        monkeypatch.setattr("widemargin.backends.cpu.operator.WORTH_FLOAT32", 0)
        order = np.random.default_rng(0).permutation(len(rows))
        operator = kernel_operator(formula_of(KERNELS[name][0]), rows, order, threads)
        assert ("sparse" in routes) == (layout == "sparse")
        assert operator.could_use_float32 == (name != "linear")
        return operator, slow_gram(name, rows[order], rows[order])

    @pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
    def test_new_rows_are_scored_exactly(self, name, rows, threads, container):
        old, new = rows[:120], rows[90:] * 1.5
        operator = kernel_operator(formula_of(KERNELS[name][0]), old, np.arange(120), threads)
        weights = sp.random_array((120, 3), density=0.5, format="csr", random_state=0)
        scores = operator.expand(container(new), weights, threads)
        assert_allclose(scores, slow_gram(name, new, old) @ weights, rtol=1e-12, atol=1e-12)


# The data's shape, gamma, the cache's megabytes and segments, and the routes that must be taken.
SHORT_CUTS = {
    "cache": ((900, 200), 0.003, 50, None, {"cache", "cached grams", "float32"}),
    "cache by class": ((900, 200), 0.003, 50, [0, 100, 101, 900], {"cache", "cached grams"}),
    "full cache": ((900, 200), 0.003, 0.3, None, {"eviction"}),
    "symmetry": ((2000, 40), 0.02, 0, None, {"symmetry", "screening"}),
    "pruning": ((3000, 1), 1e4, 0, None, {"pruning"}),
}


def short_cut_operator(name, threads):
    shape, gamma, megabytes, segments, _ = SHORT_CUTS[name]
    X, formula = blobs(*shape)[0], Formula.of("rbf", gamma=gamma)
    hints = CacheHints(megabytes * 2**20, segments and np.array(segments))
    return kernel_operator(formula, X, np.arange(len(X)), threads, cache=hints), X, gamma


def exercised(operator, n_rows):
    """Answers to a call of each kind."""
    operator.prepare(True, n_rows)
    products, rows = some_products(n_rows), np.arange(n_rows)
    answers = [operator.multiply(products, False, recurs=True) for _ in range(2)]
    answers.append(operator.multiply(Products.one(rows, rows, np.sin(rows)), exact=True))
    if operator.bounds_rounding:
        answers += operator.multiply_with_bound(products)
    out = np.zeros(64 * 64, operator.dtype)
    operator.store_grams(np.array([[0, 64, 0, 64]]), rows[:64], rows[:64] * 64, out)
    return [*answers, out]


@pytest.mark.parametrize("name", SHORT_CUTS)
class TestEachShortCutOnTheCpu(OperatorContract):
    @pytest.fixture
    def subject(self, name, threads):
        operator, X, gamma = short_cut_operator(name, threads)
        return operator, gram(X, X, gamma=gamma)

    def test_it_is_taken_and_threads_change_no_bit(self, name, routes):
        answers = []
        for count in (1, 3):
            with Threads(count) as threads:
                operator, X, _ = short_cut_operator(name, threads)
                answers.append(exercised(operator, len(X)))
        assert routes >= SHORT_CUTS[name][-1]
        for pair in zip(*answers, strict=True):
            assert_array_equal(*pair)


@pytest.mark.parametrize(
    ("n_features", "density", "gamma"), [(2, 1, 30), (20, 1, 0.1), (700, 1, 1e-3), (300, 0.1, 0.03)]
)
def test_float32_errs_by_less_than_its_bound(n_features, density, gamma, threads):
    X, rows = blobs(1500, n_features, density=density)[0], np.arange(1500)
    operator = kernel_operator(Formula.of("rbf", gamma=gamma), X, rows, threads)
    operator.prepare(True, len(rows))
    assert operator.bounds_rounding
    weights = 100 * np.random.default_rng(0).normal(size=300)
    sums, bound = operator.multiply_with_bound(Products.one(rows, rows[::5].copy(), weights))
    error = np.abs(sums - gram(X, X[::5], gamma=gamma) @ weights)
    assert error.max() > 1e-9
    assert (error <= bound).all()
    assert bound.max() < 1


def test_distances_are_right_up_to_a_constant(threads):
    X, rows = blobs(200)[0], np.arange(200)
    found = kernel_operator(Formula.of("rbf", gamma=1), X, rows, threads).distances(7, rows)
    assert_allclose(found - found[7], np.square(X - X[7]).sum(axis=1), atol=1e-12)
