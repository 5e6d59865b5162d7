"""What every `KernelOperator` must do, against a matrix that is computed the plain way.

A backend's tests subclass `OperatorContract`, and give the fixture `subject`: an operator, and the
Gram matrix of its rows.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import gram, pair_violation
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

from widemargin import kernels
from widemargin.backends.base import Products
from widemargin.native.vector import VECTOR_BYTES, aligned_empty
from widemargin.problems.formulations import c_svc
from widemargin.solvers.driver import Run
from widemargin.solvers.kernel.decomposition import Decomposition, StoppingCriteria


def tanimoto(X, Z):
    either = np.square(X).sum(axis=1)[:, None] + np.square(Z).sum(axis=1) - X @ Z.T
    return np.divide(X @ Z.T, either, out=np.ones(either.shape), where=either > 0)


def intersection(X, Z):
    return np.array([np.minimum(row, Z).sum(axis=1) for row in X])


def normalized(function):
    def values(X, Z):
        lengths = np.sqrt(np.outer(function(X, X).diagonal(), function(Z, Z).diagonal()))
        return np.divide(function(X, Z), lengths, out=np.zeros(lengths.shape), where=lengths > 0)

    return values


# Each kernel, and a function that gives its Gram matrix. Every form in `FORMS` has one.
KERNELS = {
    "linear": (kernels.Linear(), partial(gram, kernel="linear")),
    "poly": (kernels.Polynomial(3, 0.1, 0.5), partial(gram, kernel="poly", gamma=0.1, coef0=0.5)),
    "sigmoid": (
        kernels.Sigmoid(0.05, -0.5),
        partial(gram, kernel="sigmoid", gamma=0.05, coef0=-0.5),
    ),
    "rbf": (kernels.RBF(0.1), partial(gram, gamma=0.1)),
    "laplacian": (kernels.Laplacian(0.1), partial(laplacian_kernel, gamma=0.1)),
    "chi_squared": (kernels.ChiSquared(0.1), partial(chi2_kernel, gamma=0.1)),
    "matern": (kernels.Matern(3, 0.5), Matern(3, nu=0.5)),
    "tanimoto": (kernels.Tanimoto(), tanimoto),
    "intersection": (kernels.Intersection(), intersection),
    "normalizer": (
        kernels.Normalized(kernels.Intersection() + kernels.Linear()),
        normalized(lambda X, Z: intersection(X, Z) + X @ Z.T),
    ),
    "mixed": (
        2 * kernels.RBF(0.1) * kernels.Linear() + kernels.Laplacian(0.3),
        lambda X, Z: 2 * gram(X, Z, gamma=0.1) * (X @ Z.T) + laplacian_kernel(X, Z, gamma=0.3),
    ),
}


def slow_gram(name, X, Z):
    return KERNELS[name][1](X, Z)


def some_rows(random, n_rows, count):
    return np.sort(random.choice(n_rows, count, replace=False))


def some_products(n_rows, seed=0):
    """Jobs of awkward sizes, one without targets and one without sources."""
    random = np.random.default_rng(seed)
    sizes = np.array([(n_rows, 37), (1, n_rows // 2), (0, 5), (70, 0), (n_rows // 3, 1)])
    targets, sources = (
        np.concatenate([some_rows(random, n_rows, count) for count in counts]) for counts in sizes.T
    )
    stops = sizes.cumsum(axis=0)
    jobs = np.stack([stops - sizes, stops], axis=2).reshape(-1, 4)
    return Products(jobs, targets, sources, random.normal(size=len(sources)))


def slow_products(K, products):
    jobs, targets, sources, weights = products
    parts = [K[np.ix_(targets[a:b], sources[c:d])] @ weights[c:d] for a, b, c, d in jobs]
    return np.concatenate(parts)


def rounding(K, dtype):
    return np.abs(K).max() * (1e-13 if dtype == np.float64 else 1e-5)


class OperatorContract:
    def test_no_value_exceeds_the_bound(self, subject):
        operator, K = subject
        assert np.abs(K).max() <= operator.largest_value * (1 + 1e-12)

    @pytest.mark.parametrize("shape", [(1, 1), (7, 131), (90, 3)])
    def test_a_block_is_exact_in_any_order(self, subject, shape):
        operator, K = subject
        rows, columns = (np.random.default_rng(n).integers(len(K), size=n) for n in shape)
        operator.prepare(True, len(K))
        block = operator.block(rows, columns)
        assert_allclose(block, K[np.ix_(rows, columns)], rtol=0, atol=rounding(K, np.float64))

    @pytest.mark.parametrize("allow_float32", [False, True])
    def test_products_are_right_each_time(self, subject, allow_float32):
        operator, K = subject
        operator.prepare(allow_float32, len(K))
        assert allow_float32 or operator.dtype == np.float64
        for seed, exact in [(0, False), (1, True), (0, False), (2, False), (2, True)]:
            products = some_products(len(K), seed)
            sums = operator.multiply(products, exact, recurs=not exact)
            error = 10 * rounding(K, np.float64 if exact else operator.dtype)
            assert_allclose(sums, slow_products(K, products), rtol=0, atol=error)

    def test_rows_against_themselves_are_exact(self, subject):
        operator, K = subject
        operator.prepare(True, len(K))
        rows, weights = np.arange(len(K)), np.random.default_rng(0).normal(size=len(K))
        sums = operator.multiply(Products.one(rows, rows, weights), exact=True)
        assert_allclose(sums, K @ weights, rtol=0, atol=10 * rounding(K, np.float64))

    @pytest.mark.parametrize("n_problems", [1, 3])
    def test_weighted_sums_are_exact(self, subject, n_problems):
        operator, K = subject
        random = np.random.default_rng(0)
        rows, support = random.permutation(len(K))[:100], some_rows(random, len(K), 50)
        weights = random.normal(size=(n_problems, 50))
        expected = K[np.ix_(rows, support)] @ weights.T
        sums = operator.weighted_sums(rows, support, weights)
        assert_allclose(sums, expected, rtol=0, atol=10 * rounding(K, np.float64))

    def test_gram_matrices_are_stored_where_asked(self, subject):
        operator, K = subject
        operator.prepare(True, len(K))
        operator.multiply(some_products(len(K)), False, recurs=True)  # a cache now has some lines
        sets = [some_rows(np.random.default_rng(size), len(K), size) for size in (1, 45, 100)]
        jobs, rows = np.array([[0, 1] * 2, [1, 46] * 2, [46, 146] * 2]), np.concatenate(sets)
        stride = 2 * VECTOR_BYTES
        out = aligned_empty(len(rows) * stride, operator.dtype)
        operator.store_grams(jobs, rows, np.arange(len(rows)) * stride, out)
        for (first, stop, *_), own in zip(jobs, sets, strict=True):
            stored = out.reshape(-1, stride)[first:stop, : len(own)]
            assert_allclose(stored, K[np.ix_(own, own)], rtol=0, atol=rounding(K, operator.dtype))

    def test_the_solver_reaches_the_optimum_on_it(self, subject):
        operator, K = subject
        signs, ones = np.random.default_rng(0).choice([-1.0, 1.0], len(K)), np.ones(len(K))
        with Run(1, None, False) as run:
            solver = Decomposition(operator, StoppingCriteria(1e-4, convex=False), run)
            (solution,) = solver.solve([c_svc(np.arange(len(K)), signs, ones, 0.1)])
        violation = pair_violation(K, solution.point.beta, signs, 0.1 * ones)
        assert violation <= 1e-4
        assert solution.certificate.kkt_violation == pytest.approx(violation, abs=1e-9)
