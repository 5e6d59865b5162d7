import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, svc_violation
from sklearn.base import clone
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

from widemargin import SVC, load, save
from widemargin.kernels import (
    RBF,
    ChiSquared,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    check_mercer,
)

FORMULAS = [
    (Linear(), lambda X, Z: X @ Z.T),
    (Polynomial(), lambda X, Z: (1 + X @ Z.T) ** 3),
    (Polynomial(0), lambda X, Z: np.ones((len(X), len(Z)))),
    (RBF(sigma=2), lambda X, Z: gram(X, Z, gamma=1 / 8)),
    (RBF(1e4), lambda X, Z: gram(X, Z, gamma=1e4)),
    (Sigmoid(0.1, -1), lambda X, Z: np.tanh(0.1 * X @ Z.T - 1)),
    (Laplacian(0.2), lambda X, Z: laplacian_kernel(X, Z, gamma=0.2)),
    (ChiSquared(0.2), lambda X, Z: chi2_kernel(X, Z, gamma=0.2)),
    (
        (np.float64(2) * RBF(0.1) + Linear()) * Laplacian(0.1) * 0.5 + RBF(0.3),
        lambda X, Z: (
            (gram(X, Z, gamma=0.1) + X @ Z.T / 2) * laplacian_kernel(X, Z, gamma=0.1)
            + gram(X, Z, gamma=0.3)
        ),
    ),
]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
@pytest.mark.parametrize(("n_features", "density"), [(3, 1), (131, 1), (300, 0.05)])
def test_values(kernel, formula, n_features, density):
    X = np.abs(blobs(170, n_features, density=density)[0])
    wanted = formula(X[:37], X)
    assert_allclose(kernel(X[:37], X), wanted, rtol=1e-12, atol=1e-14)
    assert_allclose(kernel(sp.csr_array(X[:37]), sp.csr_array(X)), wanted, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS[-3:])
def test_kernel_objects_train_and_save(kernel, formula, tmp_path):
    X, y = blobs(1200, 6)
    X = np.abs(X)
    model = SVC(kernel=kernel).fit(X, y)
    assert svc_violation(model, formula(X, X), y) <= model.tol
    save(model, tmp_path / "model.wm")
    assert_array_equal(load(tmp_path / "model.wm").decision_function(X), model.decision_function(X))


def test_parameters_nest_and_do_not_reach_a_fitted_model():
    X, y = blobs(50)
    model = SVC(kernel=2 * RBF(gamma=1) + Linear()).fit(X, y)
    scores = model.decision_function(X)
    model.set_params(kernel__left__kernel__gamma=5, kernel__left__weight=3)
    assert clone(model).kernel == 3 * RBF(gamma=5) + Linear()
    assert_array_equal(model.decision_function(X), scores)
    assert not np.allclose(model.fit(X, y).decision_function(X), scores)


@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(), Polynomial(2, 0.5, 0), Polynomial(4, 2, 3)]
)
def test_feature_map(kernel):
    X, _ = blobs(20, 3)
    features = kernel.feature_map(X)
    assert_allclose(features @ features.T, kernel(X), atol=1e-9)


def test_mercer():
    X, _ = blobs(40)
    assert check_mercer(RBF() * Polynomial() + Linear(), X).positive_semidefinite
    report = check_mercer(Sigmoid(1, -1), X)
    assert (report.symmetric, report.positive_semidefinite) == (True, False)
    assert report.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(np.tanh(X @ X.T - 1))[0])
    assert not check_mercer(lambda A, B: A @ B.T + A[:, :1], X).symmetric


def test_a_function_may_take_any_rows_but_cannot_be_saved(tmp_path):
    def shared_letters(these, those):
        return np.array([[len(set(a) & set(b)) for b in those] for a in these])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["ba", "zy"]), [0, 1])
    with pytest.raises((TypeError, ValueError), match=r"callable|function"):
        save(model, tmp_path / "model.wm")


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda X: -1 * RBF(), "weight"),
        (lambda X: RBF(1, 1)(X), "not both"),
        (lambda X: ChiSquared()(X), "negative"),
        (lambda X: RBF()(X, X[:, :2]), "features"),
        (lambda X: Polynomial(50).feature_map(np.ones((2, 100))), "limits"),
        (lambda X: Polynomial(coef0=-1).feature_map(X), "indefinite"),
    ],
)
def test_misuse_is_named(act, cause):
    with pytest.raises(ValueError, match=cause):
        act(blobs(10)[0])
