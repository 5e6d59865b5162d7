"""scikit-learn's conventions, and the model file."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from reference import blobs
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVCCV, SVMRFE, SVRCV, load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@parametrize_with_checks(
    [
        SVCCV([1, 10], [0.1], cv=2, tol=1e-12),
        SVRCV([1, 10], [0.03], cv=2, tol=1e-12),
        SVMRFE(step="halve", cv=2, tol=1e-12),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        SVCCV(cv=StratifiedKFold(2), probability=True, scoring="f1_macro"),
        SVRCV(np.array([1, 10]), epsilons=[0.1, 0.2], kernel="linear"),
        SVMRFE(),
        SVMRFE(2, "halve", "rbf"),
    ],
)
def test_save_and_load(model, tmp_path):
    X, y = blobs(60, 5, 3)
    save(model.fit(X, y), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_equal(getattr(loaded, "cv_results_", None), getattr(model, "cv_results_", None))
    assert loaded.certificate_ == model.certificate_


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        (SVCCV([1], [1]), "best_index_", 1),
        (SVCCV([1], [1]), "best_estimator_", SVRCV()),
        (SVCCV([1], [1]), "classes_", np.array([5, 6])),
        (SVMRFE(2), "ranking_", np.ones(4, int)),
    ],
)
def test_an_inconsistent_model_is_not_saved(model, name, value, tmp_path):
    setattr(model.fit(*blobs(40)), name, value)
    with pytest.raises(ValueError, match=name):
        save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
