"""The nearest mean and least squares."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine

from widemargin.discriminant import (
    LeastSquaresClassifier,
    MinimumDistanceClassifier,
    WidrowHoff,
    pseudoinverse,
)


def column(*values):
    return np.array(values, float)[:, None]


def test_nearest_mean_is_the_nearest_mean():
    X, y = load_wine(return_X_y=True)
    means = np.array([X[y == label].mean(axis=0) for label in range(3)])
    model = MinimumDistanceClassifier().fit(X, y)
    np.testing.assert_allclose(model.means_, means)
    np.testing.assert_array_equal(model.predict(X), cdist(X, means).argmin(axis=1))


def test_two_means_give_their_bisector():
    model = MinimumDistanceClassifier().fit([[0, 0], [2, 0], [3, 4], [5, 4]], list("aabb"))
    assert model.coef_.tolist() == [[3, 4]]
    assert model.decision_function([[2.5, 2]]) == 0


def test_nearest_mean_far_from_the_origin():
    X, y = 1.7e9 + column(0, 1, 3, 4, 7, 8), [0, 0, 1, 1, 2, 2]
    assert MinimumDistanceClassifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("kind", [MinimumDistanceClassifier, LeastSquaresClassifier])
def test_class_without_weight_is_left_out(kind):
    X = column(0, 1, 5, 6, 10, 11)
    model = kind().fit(X, list("aabbcc"), sample_weight=[0, 0, 1, 1, 1, 1])
    assert model.predict(X).tolist() == list("bbbbcc")


def test_least_squares_far_from_the_origin():
    model = LeastSquaresClassifier().fit(column(10, 11, 12, 13), [0, 0, 1, 1])
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((0.8, -9.2))


def test_least_squares_is_pulled_by_a_row_that_is_too_right():
    X, y = column(0, 1, 2, 4, 5, 30), np.array([0, 0, 0, 1, 1, 1])
    model = LeastSquaresClassifier().fit(X, y)
    assert -model.intercept_.item() / model.coef_.item() == pytest.approx(7)
    assert (model.predict(X) != y).sum() == 2


def singular_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) + 2
    return {
        "repeated": np.c_[X, X[:, 0], 3 * X[:, 1] - X[:, 2]],
        "constant": np.c_[X, np.full(40, 0.1), np.zeros(40)],
        "one-hot": np.c_[X, np.eye(4)[np.arange(40) % 4]],
        "wide": rng.normal(size=(40, 90)),
        "empty": np.zeros((40, 2)),
    }


@pytest.mark.parametrize("name", singular_rows())
@pytest.mark.parametrize("route", ["dense", "sparse", "blocks", "iterative"])
def test_singular_rows_get_the_pseudoinverse_solution(name, route, monkeypatch):
    X, y = singular_rows()[name], np.arange(40) % 3 == 0
    if route == "blocks":
        monkeypatch.setattr(pseudoinverse, "BLOCK_CELLS", 1)
    if route == "iterative":
        monkeypatch.setattr(pseudoinverse, "NARROW", 0)
        monkeypatch.setattr(pseudoinverse, "DENSE_CELLS", 0)
    model = LeastSquaresClassifier().fit(X if route == "dense" else sp.csr_array(X), y)
    expected = np.linalg.pinv(np.c_[X, np.ones(40)], rcond=1e-12) @ (2 * y - 1)
    np.testing.assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=1e-8)


@pytest.mark.parametrize("repeat", [[], [0, 1]])
def test_scales_and_offsets_of_features_change_no_score(repeat):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(50, 3))
    y = X.sum(axis=1) > 0
    moved = (X * [1e-9, 1e9, 1] + [0, 0, 1.7e9])[:, [0, 1, 2, *repeat]]
    scores = [LeastSquaresClassifier().fit(rows, y).decision_function(rows) for rows in (X, moved)]
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_lms_on_rows_too_many_to_whiten(monkeypatch):
    monkeypatch.setattr(pseudoinverse, "DENSE_CELLS", 0)
    X = sp.random_array((300, 20), density=0.3, random_state=0, format="csr")
    y = X @ np.linspace(-1, 1, 20) > 0
    scores = [m.fit(X, y).decision_function(X) for m in (WidrowHoff(), LeastSquaresClassifier())]
    np.testing.assert_allclose(*scores, atol=0.05)
