"""The estimators inside scikit-learn's machinery."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
INFEASIBLE_NU = [
    "check_class_weight_classifiers",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [*(estimator(tol=1e-12) for estimator in ESTIMATORS), SVC(), SVC(kernel="linear", tol=1e-12)],
    expected_failed_checks=lambda model: (
        dict.fromkeys(INFEASIBLE_NU, "its data make nu infeasible") if type(model) is NuSVC else {}
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", INFEASIBLE_NU[1:])
def test_weight_equivalence_with_a_feasible_nu(check):
    getattr(estimator_checks, check)("NuSVC", NuSVC(nu=0.1, tol=1e-12))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_arguments_and_defaults_are_those_of_scikit_learn(estimator):
    ours = inspect.signature(estimator).parameters
    for name, theirs in inspect.signature(
        getattr(sklearn.svm, estimator.__name__)
    ).parameters.items():
        assert ours[name].default == (False if name == "probability" else theirs.default)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_pickle_and_model_file(estimator, kernel, tmp_path):
    X, y = blobs(60, 4, 3)
    X = X @ X.T if kernel == "precomputed" else X
    model = estimator(
        kernel=kernel, **({} if estimator is SVC or estimator is SVR else {"nu": 0.8})
    )
    predicted = model.fit(X, y).predict(X)
    save(model, tmp_path / "model.wm")
    for twin in pickle.loads(pickle.dumps(model)), load(tmp_path / "model.wm"):
        assert_array_equal(twin.predict(X), predicted)
        assert twin.certificate_ == model.certificate_


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 10]}, n_jobs=2),
        CalibratedClassifierCV(SVC()),
        BaggingClassifier(NuSVC(), random_state=0),
    ],
)
def test_meta_estimators(model):
    X, y = blobs(240, 4, 3)
    assert model.fit(X, y).score(X, y) > sklearn.svm.SVC().fit(X, y).score(X, y) - 0.05


def test_precomputed_in_cross_validation():
    X, y = blobs(90)
    linear = cross_val_score(SVC(kernel="linear"), X, y)
    assert_array_equal(cross_val_score(SVC(kernel="precomputed"), X @ X.T, y), linear)


def test_data_frames():
    X, y = blobs(40)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = SVC().fit(frame, pd.Series(y).map({0: "no", 1: "yes"}))
    assert list(model.feature_names_in_) == list("abcd")
    assert set(model.predict(frame)) == {"no", "yes"}
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])


def test_metadata_routing():
    X, y = blobs(60)
    weights = 1 + 9.0 * y
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(SVC().set_fit_request(sample_weight=True))
        routed.fit(X, y, sample_weight=weights)
    assert_array_equal(routed.decision_function(X), SVC().fit(X, y, weights).decision_function(X))


def test_one_against_the_rest():
    X, y = blobs(150, 4, 4)
    model = SVC(multi_class="ovr", tol=1e-9).fit(X, y)
    wanted = OneVsRestClassifier(sklearn.svm.SVC(tol=1e-9)).fit(X, y)
    assert model.dual_coef_.shape == (4, len(model.support_))
    assert_allclose(model.decision_function(X), wanted.decision_function(X), atol=1e-4)
    assert_array_equal(model.predict(X), wanted.predict(X))


def test_largest_sum_of_pair_scores():
    X, y = blobs(150, 2, 3)
    model = SVC(multi_class="ovo_sum", decision_function_shape="ovo").fit(X, y)
    ab, ac, bc = model.decision_function(X).T
    assert_array_equal(model.predict(X), np.argmax([ab + ac, bc - ab, -ac - bc], axis=0))


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
@pytest.mark.parametrize(("n_classes", "scheme"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
def test_probabilities_are_as_good_as_those_of_refitted_folds(estimator, n_classes, scheme):
    X, y = blobs(2400, 4, n_classes)
    train, test = slice(1200), slice(1200, None)
    arguments = {"gamma": 1, "multi_class": scheme} | ({"nu": 0.45} if estimator is NuSVC else {})
    model = estimator(probability=True, random_state=0, **arguments).fit(X[train], y[train])
    wanted = CalibratedClassifierCV(estimator(**arguments), ensemble=False).fit(X[train], y[train])
    probabilities = model.predict_proba(X[test])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X[test]), probabilities.argmax(axis=1))
    assert log_loss(y[test], probabilities) < 1.02 * log_loss(
        y[test], wanted.predict_proba(X[test])
    )
