import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, column
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError, NuSVC, margins, separability
from widemargin.kernels import RBF, Polynomial

XOR = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_widest_margin(scale):
    model = SVC(kernel="linear", C=np.inf).fit(
        scale * np.array([[0, 0], [2, 2], [3, 3]]), [0, 1, 1]
    )
    assert_allclose(model.coef_ * scale, [[0.5, 0.5]])
    assert_allclose(model.intercept_, [-1])
    assert model.margin_ == pytest.approx(scale * np.sqrt(2))
    assert model.certificate_.primal == pytest.approx(0.25 / scale**2)


def test_xor_names_its_conflict():
    with pytest.raises(NotSeparableError, match="rows 0, 1, 2, 3") as caught:
        SVC(kernel="linear", C=float("inf")).fit(*XOR)
    assert pickle.loads(pickle.dumps(caught.value)).rows == [0, 1, 2, 3]
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("kernel", ["rbf", Polynomial(2), RBF() + Polynomial()])
def test_a_kernel_separates_xor(kernel):
    answer = separability(*XOR, kernel=kernel)
    assert answer.separable
    assert_array_equal(answer.model.predict(XOR[0]), XOR[1])
    assert answer.model.certificate_.gap < 1e-2


@pytest.mark.parametrize(("n_rows", "n_features"), [(30, 1), (3000, 5), (400, 60)])
def test_overlap_yields_a_point_in_both_hulls(n_rows, n_features):
    X, y = blobs(n_rows, n_features)
    y = np.random.default_rng(0).permutation(y)
    answer = separability(X + 1000, y)
    assert answer.separable is False
    assert len(answer.rows) <= n_features + 2
    for label in (0, 1):
        weights = answer.weights * (y == label)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        assert_allclose(weights @ (X + 1000), answer.point, rtol=0, atol=1e-9)


def test_overlap_in_a_polynomial_space():
    X, y = blobs(300, 2)
    answer = separability(X, y, Polynomial(2))
    assert_allclose((answer.weights * (2 * y - 1)) @ Polynomial(2).feature_map(X), 0, atol=1e-7)


def test_only_equal_rows_conflict_under_rbf():
    X, y = blobs(100, 6, 3)
    assert SVC(C=np.inf).fit(X, y).score(X, y) == 1
    X[50] = X[4]
    with pytest.raises(NotSeparableError, match=r"classes 1 and 2 .* rows 4, 50 conflict"):
        SVC(C=np.inf).fit(X, y)


def test_a_margin_too_thin_is_undecided():
    X, y = column([0, 1, 1 + 1e-9, 2]), [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="undecided"):
        assert SVC(C=np.inf).fit(X, y).certificate_.status == "undecided"
    assert separability(X, y).separable is not False


def test_margins_of_the_training_rows():
    X, y = column([-3, -2, -1, 1, 2, 3, 4]), np.array(list("aaabbba"))
    model = SVC(kernel="linear", tol=1e-9).fit(X, y)
    found = margins(model, X, y)
    assert_allclose(found.slack, [0, 0, 0.4, 0.8, 0.4, 0, 2.4], atol=1e-8)
    assert_allclose(found.geometric, found.functional / 0.4)
    assert_allclose(found.multiplier, [0, 0.08, 1, 1, 1, 0.08, 1], atol=1e-8)
    assert_allclose(found.residual, 0, atol=1e-8)
    assert list(found.role) == ["outside", "on", *["inside"] * 3, "on", "misclassified"]
    assert margins(model, X + 1, y).multiplier is None
    with pytest.raises(ValueError, match="the label c"):
        margins(model, X, list("aaabbbc"))


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.6), SVC(C=np.inf, gamma=2)])
def test_free_vectors_are_on_the_margin(model):
    X, y = blobs(150)
    found = margins(model.fit(X, y), X, y)
    is_free = (found.multiplier > 0) & (found.multiplier < found.multiplier.max())
    assert set(found.role[is_free]) == {"on"}
    assert set(found.role[found.multiplier == 0]) <= {"on", "outside"}
    assert found.residual.max() < 0.01 * found.multiplier.max()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_indefinite_kernel_cannot_overflow():
    X, y = blobs(600, 5)
    with pytest.warns(ConvergenceWarning, match="undecided"):
        model = SVC(kernel="sigmoid", gamma=0.3, C=np.inf).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(8))
def test_near_copies_with_opposite_labels_stay_finite(seed):
    X, _ = blobs(20, 2, seed=seed)
    X = np.vstack([X, X + 1e-9 * np.random.default_rng(seed).normal(size=X.shape)])
    with pytest.warns(ConvergenceWarning, match="undecided"):
        model = SVC(C=np.inf, gamma=1.28).fit(X, np.arange(40) < 20)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_hard_tube_is_the_limit_of_a_large_c(kernel):
    X = np.random.default_rng(0).normal(size=(40, 3))
    y = X @ [1, 2, 3] + 0.3 * np.sin(9 * X[:, 0])
    hard, soft = (SVR(kernel=kernel, C=C, epsilon=0.4, tol=1e-9).fit(X, y) for C in (np.inf, 1e6))
    assert np.abs(hard.predict(X) - y).max() <= 0.4 + 1e-8
    np.testing.assert_allclose(hard.predict(-X), soft.predict(-X), atol=1e-6)
    certificate = hard.certificate_
    assert (certificate.converged, certificate.primal, certificate.gap) == (True, None, None)
    assert certificate.dual == pytest.approx(soft.certificate_.dual)


@pytest.mark.parametrize(
    ("kernel", "x", "weights"), [("linear", [0, 1, 2], [0.5, 1, 0.5]), ("rbf", [3, 3, 5], [1, 1])]
)
def test_where_no_tube_fits_the_error_names_rows_that_prove_it(kernel, x, weights):
    X, y = np.array(x, float)[:, None], np.array([0.0, 1, 0])
    with pytest.raises(NotSeparableError, match=r"No tube .* rows 0, 1.* larger epsilon") as caught:
        SVR(kernel=kernel, C=np.inf, epsilon=0.49).fit(X, y)
    assert caught.value.weights == pytest.approx(weights)


def test_a_tube_that_exists_is_never_ruled_out():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = X @ [1, 2] + 0.12 * np.sin(9 * X[:, 0])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SVR(kernel="linear", C=np.inf, epsilon=0.13, max_iter=6).fit(X, y)
