"""Fitted attributes and the model behind them never disagree, whatever a user does to them."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs

import widemargin as wm
from widemargin.discriminant import Perceptron
from widemargin.estimator import model_of

X, y = blobs(200, 4, 3)
each_container = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])


@each_container
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "name", ["support_vectors_", "support_", "dual_coef_", "intercept_", "n_support_"]
)
def test_an_attribute_that_is_cut_short_is_refused(name, kernel, container):
    model = wm.SVC(kernel=kernel).fit(container(X), y)
    expected, whole = model.predict(X), getattr(model, name)
    setattr(model, name, whole[:-1])
    with pytest.raises(ValueError, match="has shape"):
        model.predict(X)
    setattr(model, name, whole)
    assert_array_equal(model.predict(X), expected)


@each_container
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_edit_in_place_reaches_the_model_and_its_copies(kernel, container, tmp_path):
    model = wm.SVR(kernel=kernel).fit(container(X), y)
    before = model.predict(X) - model.intercept_
    model.dual_coef_ *= 2
    model.intercept_ += 1
    wm.save(model, tmp_path / "model")
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model)), wm.load(tmp_path / "model")
    for each in (model, *copies):
        assert_allclose(each.predict(X), 2 * before + model.intercept_, atol=1e-10)


@each_container
def test_support_vectors_can_be_replaced_but_not_edited(container):
    model = wm.SVC().fit(container(X), y)
    expected = model.decision_function(X)
    with pytest.raises(ValueError, match="read-only"):
        model.support_vectors_ *= 2
    model.support_vectors_ = -model.support_vectors_
    assert_allclose(model.decision_function(-X), expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [wm.LinearSVC, Perceptron])
def test_linear_weights_can_be_edited_but_must_fit_together(kind):
    model = kind().fit(X, y)
    model.predict(X)
    model.coef_[:] = 0
    assert_array_equal(model.decision_function(X[:1])[0], model.intercept_)
    model.intercept_ = model.intercept_[:2]
    with pytest.raises(ValueError, match="has shape"):
        model.predict(X)


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC])
def test_a_model_is_frozen_and_scores_by_itself(kind):
    estimator = kind(multi_class="ovr").fit(X, y)
    model = model_of(estimator)
    assert_array_equal(model.scores(X), estimator.decision_function(X))
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.intercept = np.zeros(3)


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC, wm.SVCCV])
def test_a_file_that_would_not_open_is_not_written(kind, tmp_path):
    model, path = kind().fit(X, y), tmp_path / "model"
    wm.save(model, path)
    old = path.read_bytes()
    with pytest.raises(ValueError, match=r"cannot be saved.*'tol'"):
        wm.save(model.set_params(tol=-1), path)
    assert path.read_bytes() == old


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC])
def test_classes_can_be_renamed_by_a_list(kind, tmp_path):
    model = kind().fit(X, y)
    expected = np.array(["a", "b", "c"])[model.predict(X)]
    model.classes_ = ["a", "b", "c"]
    wm.save(model, tmp_path / "model")
    for each in (model, wm.load(tmp_path / "model")):
        assert_array_equal(each.predict(X), expected)


def test_a_class_without_weight_has_no_probability():
    weights = (y < 2).astype(float)
    model = wm.LinearClassifier(loss="log_loss").fit(X, y, weights)
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[:, 2].any()
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
