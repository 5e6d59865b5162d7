"""What other libraries do with an estimator."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, column
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import cross_val_score

import widemargin as wm
from widemargin import io, kernels

X, y = blobs(40, 3)
ROWS = {
    "integers": (np.abs(X) * 3).astype(np.int8),
    "booleans": X > 0,
    "gaps": np.where(X > 1, np.nan, X),
    "text": pd.DataFrame({"word": np.where(X[:, 0] > 0, "a", "b"), "count": y}),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [wm.SVC, wm.NuSVR, wm.OneClassSVM, wm.SVCCV])
@pytest.mark.parametrize("name", ROWS)
def test_rows_reach_a_callable_kernel_as_given(name, kind):
    rows, seen = ROWS[name], []

    def matches(A, B):
        seen.extend([A, B])
        return (np.asarray(A)[:, None] == np.asarray(B)).mean(axis=2) + 1.0

    assert kind(kernel=matches).fit(rows, y).predict(rows[:5]).shape == (5,)
    kernels.check_mercer(matches, rows)
    assert {(type(A), np.asarray(A).dtype) for A in seen} == {(type(rows), np.asarray(rows).dtype)}


@pytest.mark.filterwarnings("ignore:The model predicts one class")
@pytest.mark.parametrize(
    "model", [wm.LinearSVC(), wm.LinearClassifier(), wm.LinearClassifier("log_loss")], ids=repr
)
def test_bagging_may_draw_no_row_of_a_class(model):
    x, labels = column([*range(10), 20]), [0] * 10 + [1]
    bag = BaggingClassifier(model, 10, random_state=0).fit(x, labels)
    lacking = [10 not in rows for rows in bag.estimators_samples_]
    assert any(lacking)
    assert [not member.predict(x).any() for member in bag.estimators_] == lacking


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", [wm.LinearSVC, wm.LinearClassifier])
def test_a_linear_classifier_predicts_from_attributes_that_were_set(kind, n_classes):
    source, model = svm.LinearSVC().fit(*blobs(60, 3, n_classes)), kind()
    model.coef_, model.intercept_, model.classes_ = source.coef_, source.intercept_, source.classes_
    assert_array_equal(model.predict(X), source.predict(X))
    assert_allclose(model.decision_function(X), source.decision_function(X))


def test_gamma_is_the_number_that_the_fit_used():
    for model in (wm.SVC(), wm.SVR(kernel="poly"), wm.OneClassSVM()):
        assert model.fit(X, y).gamma_ == pytest.approx(1 / (3 * X.var()))
    assert wm.SVC(kernel=kernels.RBF(sigma=1)).fit(X, y).gamma_ == 0.5
    assert wm.SVCCV([1], [0.25]).fit(X, y).gamma_ == 0.25
    assert not hasattr(wm.SVC(), "gamma_")
    assert not hasattr(wm.SVC(kernel="linear").fit(X, y), "gamma_")


def test_importing_needs_no_deprecated_attribute(monkeypatch):
    source = svm.SVC().fit(X, y)
    monkeypatch.setattr("widemargin.io.scikit_learn._checked", lambda model, twin: twin)
    expected = source.predict(X)
    for side in "AB":
        monkeypatch.delattr(svm._base.BaseSVC, f"prob{side}_", raising=False)
        monkeypatch.delattr(source, f"_prob{side}", raising=False)
    assert_array_equal(io.from_sklearn(source).predict(X), expected)


def test_a_table_model_is_a_classifier_to_cross_validation():
    assert cross_val_score(wm.TableModel(), *load_iris(return_X_y=True), cv=3).mean() > 0.95
    assert cross_val_score(wm.TableModel(), X, X[:, 0], cv=3, scoring="r2").mean() > 0.6
    assert wm.nested_cv(wm.TableModel(), X, (1e4 * X[:, 0]).round(), cv=3).mean > 0.6


def test_shap_clears_the_names_of_a_copy_and_passes_arrays():
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", "blue")})
    model = wm.TableModel().fit(frame, y)
    twin = copy.deepcopy(model)
    twin.feature_names_in_ = None
    assert_array_equal(twin.decision_function(frame.to_numpy()), model.decision_function(frame))
    assert twin.fit(frame, y).feature_names_in_.tolist() == ["size", "colour"]
