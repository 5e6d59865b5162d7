"""`LinearSVC(multi_class="crammer_singer")`, and `sparsify`."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs
from scipy.optimize import minimize
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import widemargin as wm
from widemargin.solvers.linear import blocks
from widemargin.solvers.linear.crammer_singer import solve, steps


def joint(**arguments):
    return wm.LinearSVC(multi_class="crammer_singer", **{"tol": 1e-9} | arguments)


def objective(model, X, y, costs):
    coef, intercept = model.coef_, model.intercept_ + np.zeros(len(model.coef_))
    if len(coef) == 1:
        coef, intercept = np.vstack([-coef, coef]) / 2, np.append(-intercept, intercept) / 2
    scores = X @ coef.T + intercept
    excess = scores - scores[np.arange(len(y)), y, None] + (y[:, None] != np.arange(len(coef)))
    squares = np.square(coef).sum() + np.square(intercept / model.intercept_scaling).sum()
    return squares / 2 + (costs * excess.max(axis=1)).sum()


def optimum_by_qp(X, y, costs):
    """The primal with a slack for each row, by SciPy's general solver."""
    (n, d), k = X.shape, y.max() + 1
    own = np.eye(k)[y]
    margins = np.einsum("imc,ij->imcj", own[:, None] - np.eye(k), X).reshape(n * k, k * d)
    A, b = np.hstack([margins, np.eye(n).repeat(k, axis=0)]), 1 - own.ravel()
    found = minimize(
        lambda z: (z[:-n] @ z[:-n] / 2 + costs @ z[-n:], np.append(z[:-n], costs)),
        np.append(np.zeros(k * d), np.ones(n)),
        jac=True,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda z: A @ z - b, "jac": lambda z: A},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert (A @ found.x - b).min() > -1e-8
    return found.fun


@pytest.mark.parametrize("scaling", [0, 3])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 0.5), (3, 0.05), (4, 5)])
def test_the_optimum_is_that_of_an_independent_qp(n_classes, C, scaling):
    X, y = blobs(30, 3, n_classes, seed=1)
    weights = 1.0 + np.arange(30) % 3
    model = joint(C=C, fit_intercept=scaling > 0, intercept_scaling=scaling or 1)
    model.set_params(class_weight={0: 2.0}).fit(X, y, weights)
    costs, certificate = C * weights * np.where(y == 0, 2, 1), model.certificate_
    wanted = optimum_by_qp(np.c_[X, np.full(30, scaling)], y, costs)
    assert certificate.converged
    found = objective(model, X, y, costs), certificate.primal, certificate.dual
    np.testing.assert_allclose(found, wanted, rtol=1e-7)


@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_has_scikit_learns_attributes(n_classes):
    X, y = blobs(120, 4, n_classes, seed=0)
    theirs = svm.LinearSVC(multi_class="crammer_singer", tol=1e-8, C=0.1).fit(X, y)
    ours = joint(C=0.1, penalty="l1", loss="hinge").fit(X, y)  # which are ignored, as there
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    for twin in (wm.io.to_sklearn(ours), wm.io.from_sklearn(theirs)):
        assert twin.multi_class == "crammer_singer"
        np.testing.assert_array_equal(twin.predict(X + 0.01), theirs.predict(X + 0.01))


@pytest.mark.parametrize("density", [1.0, 0.2])
@pytest.mark.parametrize(
    ("route", "n_rows", "width", "most_factored"),
    [
        ("solve_by_directions", 40, 30, 3000),
        ("lower_triangle", 300, 4, 3000),
        ("diagonal", 60, 9, 0),
    ],
)
def test_each_kind_of_newton_step_reaches_the_optimum(
    monkeypatch, route, n_rows, width, most_factored, density
):
    X, y = blobs(n_rows, width, 4, density=density, seed=2)
    y[::3], calls = y[::3][::-1].copy(), []
    method = getattr(steps._Hessian, route)
    monkeypatch.setattr(steps._Hessian, route, lambda *given: calls.append(1) or method(*given))
    monkeypatch.setattr(steps, "MOST_FACTORED", most_factored)
    monkeypatch.setattr(solve, "MOST_DESCENT_PASSES", 1)
    model = joint(C=3).fit(X, y)
    assert calls
    assert model.certificate_.converged
    assert objective(model, X, y, 3) == pytest.approx(model.certificate_.dual, rel=1e-8)


def test_unscaled_features_and_a_large_c_are_certified():
    X, y = load_wine(return_X_y=True)
    model = joint(C=1e4, tol=1e-5).fit(X, y)
    assert model.certificate_.converged
    assert objective(model, X, y, 1e4) == pytest.approx(model.certificate_.dual, rel=1e-4)


def test_neither_threads_nor_the_container_change_a_bit(monkeypatch):
    monkeypatch.setattr(blocks, "ENTRIES_IN_BLOCK", 50_000)
    X, y = blobs(12000, 200, 11, density=0.25, seed=0)
    first, *others = (
        joint(n_jobs=n_jobs, tol=1e-2, C=0.01).fit(rows, y).coef_
        for n_jobs, rows in ((1, X), (3, sp.csr_array(X)))
    )
    np.testing.assert_array_equal([first], others)


def test_a_fit_that_stops_short_says_so_and_goes_on():
    X, y = blobs(200, 5, 4, seed=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = joint(max_iter=1, warm_start=True).fit(X, y)
    short = model.certificate_
    assert short.primal == pytest.approx(objective(model, X, y, 1))
    model.set_params(max_iter=1000).fit(X, y)
    assert short.dual < model.certificate_.primal < short.primal
    assert model.fit(X, y).n_iter_ == 0


def test_many_short_fits_add_up_on_unscaled_features():
    model, data = joint(max_iter=10, warm_start=True, tol=1e-4), load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning):
        assert any(model.fit(*data).certificate_.converged for _ in range(20))


def test_rows_of_zeros_and_a_class_without_weight():
    X, y = blobs(60, 3, 4, seed=0)
    X[::5] = 0
    model = joint(fit_intercept=False).fit(X, y, y != 2)
    assert model.certificate_.primal == pytest.approx(optimum_by_qp(X, y, 1.0 * (y != 2)))
    assert 2 not in model.predict(X)
    with pytest.raises(ValueError, match="class that had no weight"):
        wm.io.to_sklearn(model)


def test_what_it_lacks_is_refused_by_name():
    X, y = blobs(30, 3, 3)
    with pytest.raises(ValueError, match=r"penalize_intercept=False.*crammer_singer"):
        joint(penalize_intercept=False).fit(X, y)
    with pytest.raises(ValueError, match="crammer_singer"):
        joint().fit(pytest.importorskip("dask.array").from_array(X), y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_sparsified_model_answers_as_before(tmp_path, n_classes):
    X, y = blobs(60, 400, n_classes, seed=0)
    dense = wm.LinearSVC(penalty="l1", C=0.1, warm_start=False).fit(X, y)
    model = pickle.loads(pickle.dumps(dense)).sparsify()
    assert len(pickle.dumps(model)) < len(pickle.dumps(dense)) / 1.5
    wm.save(model, tmp_path / "model.wm")
    for twin in (model, wm.load(tmp_path / "model.wm"), wm.io.to_sklearn(model)):
        assert sp.issparse(twin.coef_)
        for rows in (X, sp.csr_array(X)):
            np.testing.assert_allclose(twin.decision_function(rows), dense.decision_function(X))
    reasons = (wm.explain(each, X[:2], X).values for each in (model, dense))
    np.testing.assert_array_equal(*reasons)
    assert wm.io.to_onnx(model).graph == wm.io.to_onnx(dense).graph
    np.testing.assert_array_equal(model.densify().coef_, dense.coef_)
    assert model.sparsify().set_params(warm_start=True).fit(X, y).coef_.shape == dense.coef_.shape
    with pytest.raises(NotFittedError):
        wm.LinearSVC().sparsify()
