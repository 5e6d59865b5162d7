"""Shapes that have routes of their own: few rows, and very wide ones."""

from unittest.mock import Mock

import numpy as np
import pytest
from reference import blobs
from sklearn.base import clone

import widemargin as wm
from widemargin.solvers.linear import curved_rows, exact


@pytest.mark.parametrize("density", [1.0, 0.2])
@pytest.mark.parametrize(
    "model",
    [
        wm.LinearSVC(tol=1e-10),
        wm.LinearSVC(tol=1e-10, penalize_intercept=False),
        wm.LinearClassifier("log_loss", alpha=0.01, tol=1e-10),
    ],
    ids=repr,
)
def test_small_smooth_problems_take_one_call_to_the_same_optimum(model, density, monkeypatch):
    X, y = blobs(120, 12, 3, density=density)
    monkeypatch.setattr(exact, "Newton", general := Mock(wraps=exact.Newton))
    quick = clone(model).fit(X, y)
    assert quick.certificate_.converged
    assert not general.called
    monkeypatch.setattr(exact, "is_small", lambda problem: False)
    np.testing.assert_allclose(quick.coef_, clone(model).fit(X, y).coef_, atol=1e-4)
    assert general.called


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_steps_on_few_of_many_columns_reach_the_same_optimum(loss, monkeypatch):
    X, y = blobs(50, 4500)
    model = wm.LinearSVC("l1", loss, tol=1e-7)
    few = clone(model).fit(X, y).certificate_
    monkeypatch.setattr(curved_rows, "CANDIDATES_PER_ROW", 10**6)
    assert few.converged
    assert few.primal == pytest.approx(clone(model).fit(X, y).certificate_.primal, rel=1e-6)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("n_rows", [1, 3, 5000])
def test_a_fault_in_a_column_without_weight_is_found(n_rows, fault):
    X, y = blobs(5000, 9)
    model = wm.LinearSVC().fit(X, y)
    model.coef_[0, 4] = 0
    X[0, 4] = fault
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.predict(X[:n_rows])
