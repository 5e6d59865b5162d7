"""`patch_sklearn`, and the classes that it puts in place."""

import os
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs
from sklearn import svm
from sklearn.svm import _classes as originals

import widemargin as wm
from widemargin.io.scikit_learn import PRIVATE_FIELDS
from widemargin.patching import classes
from widemargin.patching.switch import NAMES


@pytest.fixture
def patched():
    wm.patch_sklearn()
    yield
    wm.unpatch_sklearn()


@pytest.mark.parametrize("path", [None, "a"])
def test_it_says_so_once_and_is_undone_without_a_trace(capsys, monkeypatch, path):
    monkeypatch.setenv("PYTHONPATH", path) if path else monkeypatch.delenv("PYTHONPATH", False)
    before = dict(os.environ), dict(vars(svm))
    try:
        wm.patch_sklearn()
        wm.patch_sklearn()
        assert all(issubclass(getattr(svm, name), getattr(wm, name)) for name in NAMES)
        assert {*NAMES, "l1_min_c"} <= set(dir(svm))
        assert not hasattr(svm, "SVM")
        model = svm.SVC().fit(*blobs(20))
    finally:
        wm.unpatch_sklearn()
        wm.unpatch_sklearn()
    assert (dict(os.environ), vars(svm)) == before
    assert capsys.readouterr().err.count("\n") == 1
    assert isinstance(pickle.loads(pickle.dumps(model)), svm.SVC)


def test_with_probabilities_it_predicts_by_votes_even_once_saved(patched, tmp_path):
    X, y = blobs(300, 2, 3, seed=0)
    X, y = (
        X[(y > 0) | (np.arange(300) < 150)] + np.sin(np.arange(2)),
        y[(y > 0) | (np.arange(300) < 150)],
    )
    model, plain = (kind(probability=True, random_state=0).fit(X, y) for kind in (svm.SVC, wm.SVC))
    new = np.random.default_rng(0).normal(size=(2000, 2)) * 2
    by_votes = wm.SVC().fit(X, y).predict(new)
    assert (plain.predict(new) != by_votes).any()
    np.testing.assert_array_equal(model.predict_proba(new), plain.predict_proba(new))
    wm.save(model, tmp_path / "model.wm")
    model.probA_ = 2 * model.probA_
    for twin in (model, wm.load(tmp_path / "model.wm"), wm.io.to_sklearn(model)):
        np.testing.assert_array_equal(twin.predict(new), by_votes)
    assert type(twin) is originals.SVC


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", NAMES[:5])
def test_private_fields_are_scikit_learns(name, sparse):
    X, y = blobs(40, 3, 2, seed=0)
    X = sp.csr_matrix(X) if sparse else X
    ours, theirs = (getattr(home, name)(tol=1e-9) for home in (classes, originals))
    assert not hasattr(ours, "_gamma")
    ours.fit(X, y)
    theirs.fit(X, y)
    assert ours._impl == theirs._impl
    order = np.argsort(theirs.support_)[np.argsort(np.argsort(ours.support_))]
    for field in PRIVATE_FIELDS.keys() & vars(theirs).keys():
        found, wanted = (getattr(each, field) for each in (ours, theirs))
        if field == "_dual_coef_":
            found, wanted = (found.toarray(), wanted.toarray()) if sparse else (found, wanted)
            wanted = wanted[:, order]
        if field == "_n_support" and not name.endswith("SVC"):  # only the first has a meaning
            found, wanted = found[0], wanted[0]
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_an_edit_of_a_private_field_takes_effect_or_is_refused():
    X, y = blobs(40, 3, 2, seed=0)
    model = classes.SVC().fit(X, y)
    before = model.decision_function(X)
    model._dual_coef_, model._intercept_ = 2 * model._dual_coef_, 2 * model._intercept_
    np.testing.assert_allclose(model.decision_function(X), 2 * before)
    with pytest.raises(ValueError, match="read-only"):
        model._intercept_[0] = 0
    with pytest.raises(AttributeError, match="_gamma"):
        model._gamma = 1.0


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("LinearSVC", {"class_weight": {0: 5, 2: 0.3}}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
        ("SVR", {}),
        ("SVC", {"class_weight": "balanced", "decision_function_shape": "ovo"}),
        ("NuSVC", {"class_weight": {0: 30}, "decision_function_shape": "ovo"}),
    ],
)
def test_weights_act_as_in_scikit_learn(name, arguments):
    X, y = blobs(90, 3, 3, seed=0)
    weights = np.where(X[:, 0] > 1, 4, np.arange(90) % 4 - 1)
    ours, theirs = (
        getattr(home, name)(tol=1e-10, **arguments).fit(X, y, weights)
        for home in (classes, originals)
    )
    found, wanted = (getattr(each, "decision_function", each.predict)(X) for each in (ours, theirs))
    np.testing.assert_allclose(found, wanted, atol=1e-4)
    assert repr(ours) == repr(theirs)


def test_the_boundary_of_one_class_is_not_moved():
    X, _ = blobs(300, 10, seed=0)
    patched, plain = (
        kind(nu=0.01).fit_predict(X) for kind in (classes.OneClassSVM, wm.OneClassSVM)
    )
    assert (plain < 0).sum() <= 3 < (patched < 0).sum()


def test_other_habits_of_scikit_learns_users():
    X, y = blobs(40, 3, 3, seed=0)
    model = classes.SVC(**originals.SVC().get_params()).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert hasattr(model.set_params(probability=True), "predict_proba")
    np.testing.assert_allclose(classes.LinearSVC().fit(X, y)._predict_proba_lr(X).sum(axis=1), 1)
