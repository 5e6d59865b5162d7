"""Shapes that have routes of their own: few rows, many classes, wide rows, a stored matrix."""

import pickle
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from optimality import evidence
from reference import blobs, gram
from sklearn.base import clone

import widemargin as wm
from widemargin.certificate import worst_of
from widemargin.solvers.kernel import decomposition
from widemargin.svm import kernel_choice

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def spy_on(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, spy := Mock(wraps=getattr(owner, name)))
    return spy


def check_optimal(model, K, y):
    assert model.certificate_.converged
    assert max(found.violation for found in evidence(model, K, y)) <= model.tol + 1e-9


def check_same(model, other):
    np.testing.assert_array_equal(model.support_, other.support_)
    np.testing.assert_array_equal(*(sp.csr_array(m.dual_coef_).toarray() for m in (model, other)))


@pytest.mark.parametrize("kind", [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM])
def test_small_problems_need_no_rounds_and_agree_with_them(kind, monkeypatch):
    X, y = blobs(150, 4, 3)
    rounds = spy_on(monkeypatch, decomposition, "Rounds")
    direct = kind(tol=1e-9).fit(X, y)
    assert not rounds.called
    monkeypatch.setattr(decomposition, "MOST_VARIABLES", 0)
    by_rounds = kind(tol=1e-9).fit(X, y)
    assert rounds.called
    for name in ("dual_coef_", "intercept_"):
        np.testing.assert_allclose(getattr(direct, name), getattr(by_rounds, name), atol=1e-5)


def test_many_small_classes_of_uneven_sizes():
    X, y = blobs(2000, 5, 30)
    X, y = X[y % 7 <= np.arange(2000) // 200], y[y % 7 <= np.arange(2000) // 200]
    model = wm.SVC(gamma=0.3, class_weight={3: 2.0}, n_jobs=1).fit(X, y)
    check_optimal(model, gram(X, X, gamma=0.3), y)
    check_same(model, clone(model).set_params(n_jobs=3).fit(X, y))
    copy = pickle.loads(pickle.dumps(model.certificate_))
    assert copy == model.certificate_ == worst_of(copy.parts)
    assert (type(copy.parts), len(copy.parts)) == (tuple, 30 * 29 // 2)


@pytest.mark.parametrize("kind", [wm.SVC, wm.SVR, wm.OneClassSVM])
def test_wide_rows_get_their_whole_matrix(kind, monkeypatch):
    X, y = blobs(400, 3100, 3)
    route = spy_on(monkeypatch, kernel_choice, "wide_operator")
    model = kind(kernel="linear", n_jobs=1).fit(X, y)
    assert route.called
    check_optimal(model, X @ X.T, None if kind is wm.OneClassSVM else y)
    check_same(model, clone(model).set_params(n_jobs=3).fit(X, y))
    check_same(model, clone(model).fit(sp.csr_array(X), y))


def test_an_offset_of_wide_rows_changes_no_score():
    X, y = blobs(80, 3000)
    near, far = (wm.SVC(kernel="linear", tol=1e-8).fit(rows, y) for rows in (X, X + 1e6))
    np.testing.assert_allclose(far.decision_function(X + 1e6), near.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("density", [1.0, 0.05])
def test_float32_rows_give_the_model_of_their_values(kernel, density):
    X, y = blobs(1500, 300, 3, density=density)
    X = X.astype(np.float32)
    single, double = (wm.SVC(kernel=kernel).fit(rows, y) for rows in (X, X.astype(float)))
    check_same(single, double)
    np.testing.assert_array_equal(single.intercept_, double.intercept_)
    assert single.support_vectors_.dtype == np.float64


def test_a_large_stored_matrix():
    X, y = blobs(1500, 5, 4)
    K = gram(X, X, gamma=0.3)
    model = wm.SVC(kernel="precomputed", n_jobs=1).fit(K, y)
    check_optimal(model, K, y)
    check_same(model, clone(model).set_params(n_jobs=3).fit(K, y))


EDGES = product([(0, -1), (-1, 0), (3, 4), (-2, -1)], [6, 8, 13, 160, 450])


@pytest.mark.parametrize(("place", "size"), [*EDGES, ((159, 160), 450), ((255, 256), 450)])
def test_one_entry_off_symmetry_is_found(place, size):
    X, y = blobs(size, 5)
    K = gram(X, X)
    K[place] += 0.01
    with pytest.warns(UserWarning, match="not symmetric"):
        wm.SVC(kernel="precomputed").fit(K, y)


def test_unseen_hashed_columns_count_apart_beside_a_full_column():
    X, y = blobs(60, 6)
    X[:50, 3:] = 0
    wide = sp.csr_array(X)
    wide = sp.csr_array((wide.data, 2**20 * (wide.indices * 5 % 6), wide.indptr), (60, 2**24))
    ours, plain = (wm.SVC(gamma=0.2, tol=1e-9).fit(rows[:50], y[:50]) for rows in (wide, X))
    np.testing.assert_allclose(ours.decision_function(wide), plain.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_a_fault_in_the_last_of_many_entries_is_found(form, fault):
    X, y = blobs(2200, 1000)
    X[-1, -1] = fault
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        wm.SVC().fit(form(X), y)
