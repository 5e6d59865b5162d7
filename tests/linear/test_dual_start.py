from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from reference import svc_violation
from sklearn.datasets import make_classification

from widemargin import SVC
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.dual_start import dual_start


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("max_time", [None, 1e-9])
def test_the_start_is_feasible_and_meets_libsvms_rule(form, regression, max_time):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5)) * [1, 10, 100, 1, 1] + [0, 0, 0, 5, 1e4]
    y = X[:, 0] + rng.normal(size=400)
    C, epsilon = 10.0 * rng.integers(0, 3, 400), 0.2 * regression
    y = y if regression else np.sign(y)
    lower, upper = (-C, C) if regression else (np.minimum(0, C * y), np.maximum(0, C * y))
    with Run(max_time=max_time) as run:
        beta = dual_start(form(X), y, lower, upper, epsilon, 1e-3, run)
    assert ((lower <= beta) & (beta <= upper)).all()
    assert abs(beta.sum()) < 1e-10
    if max_time is None:
        X = X - X.mean(axis=0)
        residual = y - X @ (X.T @ beta)
        rising = residual - epsilon * np.where(beta < 0, -1, 1)
        falling = residual - epsilon * np.where(beta > 0, 1, -1)
        assert rising[beta < upper].max() - falling[beta > lower].min() <= 1e-3
        assert np.count_nonzero((beta != 0) & (abs(beta) < C)) <= 10


def test_a_large_linear_svc_starts_near_its_optimum():
    X, y = make_classification(2000, 10, flip_y=0.2, random_state=0)
    model = SVC(kernel="linear", C=10).fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_[0] < len(model.support_) / 10  # from 0, a step makes two at most


@pytest.mark.parametrize(("gap", "n_starts"), [(10, 0), (0, 1)])
def test_wide_rows_get_a_start_only_where_smo_fails_its_trial(gap, n_starts):
    """Class 0 lies apart from the other two, which lie the gap apart."""
    X, y = np.random.default_rng(0).normal(size=(2100, 160)), np.arange(2100) % 3
    X[:, 0] += 10 * (y == 0) - gap * (y == 2)
    with mock.patch("widemargin.solvers.linear.dual_start.dual_start", wraps=dual_start) as start:
        model = SVC(kernel="linear", C=10).fit(X, y)
    assert start.call_count == n_starts
    assert svc_violation(model, X @ X.T, y) <= 1e-3
