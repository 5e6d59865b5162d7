"""Fitted attributes and the model behind them never disagree, whatever a user does to them."""

import copy
import dataclasses
import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.exceptions import NotFittedError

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


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC, wm.Ridge, wm.TableModel])
def test_a_deep_copy_shares_no_array(kind):
    model = kind().fit(X, y)
    expected, twin = model.predict(X), copy.deepcopy(model)
    core = getattr(twin, "estimator_", twin)
    getattr(core, "dual_coef_", getattr(core, "coef_", None))[:] *= -1
    assert_array_equal(model.predict(X), expected)
    assert (twin.predict(X) != expected).any()


def test_a_deep_copy_has_its_own_rows_for_a_kernel_function():
    model = wm.SVC(kernel=lambda A, B: A @ B.T).fit(rows := X.copy(), y)
    expected, twin = model.predict(X), copy.deepcopy(model)
    rows[:] = 0
    assert_array_equal(twin.predict(X), expected)


def test_a_binary_model_can_take_the_weights_of_more_classes():
    model, donor = wm.LinearSVC().fit(X, y == 1), wm.LinearSVC().fit(X, y)
    model.coef_, model.intercept_, model.classes_ = donor.coef_, donor.intercept_, donor.classes_
    assert_array_equal(model.predict(X), donor.predict(X))


def test_state_of_0_1_0_without_a_scheme_is_one_against_the_rest():
    """That release left it so after `partial_fit` from weights that were set by hand."""
    donor, model = wm.LinearClassifier().fit(X, y), wm.LinearClassifier()
    state = {name: value for name, value in vars(donor).items() if name.endswith("_")}
    model.__setstate__(state | {"_latest": np.zeros((3, 5))})
    assert_array_equal(model.predict(X), donor.predict(X))


def test_a_regressor_can_be_pruned_and_take_whole_numbers():
    model = wm.SVR().fit(X, y)
    is_kept, zeroed = np.abs(model.dual_coef_[0]) > 0.5, copy.deepcopy(model)
    zeroed.dual_coef_ *= is_kept
    model.support_, model.dual_coef_ = model.support_[is_kept], model.dual_coef_[:, is_kept]
    model.support_vectors_, model.intercept_ = model.support_vectors_[is_kept], np.array([0])
    assert_allclose(model.predict(X), zeroed.predict(X) - zeroed.intercept_, atol=1e-12)
    assert model.n_support_.tolist() == [is_kept.sum()]
    assert model_of(model) is model_of(model)


def test_a_feature_can_be_dropped_from_the_support_vectors():
    model = wm.SVC().fit(padded := np.c_[X, np.zeros(len(X))], y)
    expected, model.support_vectors_ = model.predict(padded), model.support_vectors_[:, :4]
    with pytest.raises(ValueError, match="the model has 4"):
        model.predict(padded)
    model.n_features_in_ = 4
    assert_array_equal(model.predict(X), expected)


def test_predictions_follow_sigmoids_that_are_set_or_cleared():
    model = wm.SVC().fit(X, y == 1).set_params(probability=True)
    by_votes = model.predict(X)
    model.probA_, model.probB_ = np.array([-2.0]), np.array([3.0])
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert (model.predict(X) != by_votes).any()
    model.probA_ = model.probB_ = np.zeros(0)
    assert_array_equal(model.predict(X), by_votes)


@pytest.mark.parametrize(("kind", "name"), [(wm.SVC, "dual_coef_"), (wm.LinearSVC, "coef_")])
def test_without_its_weights_an_estimator_is_not_fitted(kind, name):
    delattr(model := kind().fit(X, y), name)
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(NotFittedError):
            each.predict(X)


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC])
def test_a_subclass_may_use_the_likeliest_private_names(kind):
    model = kind()
    model._model = model._kernel = model._scheme = "mine"
    assert copy.deepcopy(model)._kernel == "mine"
    twin = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert (twin._model, twin._kernel, twin._scheme) == ("mine",) * 3
    assert_array_equal(twin.predict(X), model.predict(X))


def test_joblib_can_map_the_support_vectors(tmp_path):
    joblib.dump(model := wm.SVC().fit(X, y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert isinstance(mapped.support_vectors_, np.memmap)
    assert_array_equal(mapped.decision_function(X), model.decision_function(X))
