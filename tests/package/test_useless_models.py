"""A model of no use is mended, or gets a warning that names the cause."""

import numpy as np
import pandas as pd
import pytest
from reference import blobs, column
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import widemargin as wm
from widemargin import discriminant

pytestmark = pytest.mark.filterwarnings("error")
DIABETES = load_diabetes(return_X_y=True)


def test_lasso_on_a_target_far_from_zero():
    X, y = DIABETES[0], 1.7e9 + 60 * DIABETES[1]
    model = wm.Lasso(6.0).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.score(X, y) == pytest.approx(0.509, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (wm.SVR(), "C is too small"),
        (wm.SVR(kernel="linear"), "C is too small"),
        (wm.NuSVR(), "C is too small"),
        (wm.LinearSVR(penalize_intercept=False), "C is too small"),
        (wm.LinearRegressor("huber", alpha=0.01), "alpha is too large"),
    ],
    ids=repr,
)
def test_a_flat_regressor(model, cause):
    x, y = column(range(4)), np.array([1.0, 2, 3, 4])
    with pytest.warns(UserWarning, match=cause):
        clone(model).fit(x, 1e5 * y)
    clone(model).fit(x, y)


@pytest.mark.parametrize("model", [wm.SVR(epsilon=0), wm.NuSVR()], ids=repr)
def test_a_target_smaller_than_tol(model):
    with pytest.warns(UserWarning, match="tol=0.001 is in the units of y"):
        model.fit(column(range(4)), [1e-5, 2e-5, 3e-5, 4e-5])


@pytest.mark.parametrize(
    "model", [wm.SVR(epsilon=0), wm.SVR(epsilon=1e-3), wm.LinearSVR()], ids=repr
)
def test_a_narrow_tube_is_no_poor_fit(model):
    assert model.fit(*map(scale, DIABETES)).score(*map(scale, DIABETES)) > 0.49


@pytest.mark.parametrize("model", [wm.SVR(kernel="linear"), wm.LinearSVR()], ids=repr)
def test_noise_is_not_blamed_on_c(model):
    noise = np.random.default_rng(0).normal(size=(3000, 3))
    assert model.fit(noise[:, 1:], noise[:, 0]).score(noise[:, 1:], noise[:, 0]) < 0.01


@pytest.mark.parametrize(
    ("model", "weight"),
    [
        (wm.SVC(), 0.2),
        (wm.SVC(kernel=lambda A, B: np.exp(-0.07 * (A - B.T) ** 2)), 0.2),
        (wm.SVCCV([1], [0.07], cv=2), 0.2),
        (wm.LinearSVC(penalize_intercept=False), 1e-4),
    ],
    ids=["named", "callable", "tuned", "linear"],
)
def test_a_classifier_that_predicts_one_class(model, weight):
    x, y = column([0, 1, 2, 8, 9]), [0, 0, 0, 1, 1]
    with pytest.warns(UserWarning, match="predicts one class, 0,"):
        clone(model).fit(x, y, np.full(5, weight))
    assert clone(model).fit(x, y).predict(x).tolist() == y


@pytest.mark.parametrize(
    "model",
    [wm.SVC(), wm.SVC(multi_class="ovr"), wm.LinearSVC(), discriminant.LeastSquaresClassifier()],
    ids=repr,
)
def test_one_of_many_classes_wins_everywhere(model):
    X = np.random.default_rng(0).normal(size=(400, 2))
    with pytest.warns(UserWarning, match="predicts one class, 2,"):
        model.fit(X, np.minimum(np.arange(400) % 20, 2))


def test_sgd_says_that_it_stalled():
    model, y = wm.LinearClassifier("squared_error", solver="sgd", random_state=0), [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert model.fit(column(range(10, 14)), y).certificate_.status == "stalled"
    assert model.fit(column(range(10, 14)) - 11.5, y).coef_[0, 0] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(),
        wm.NuSVR(),
        wm.LinearSVC(),
        wm.Ridge(),
        wm.SVCCV([1], [0.1], cv=2),
        wm.TableModel(),
        discriminant.MinimumDistanceClassifier(),
    ],
    ids=repr,
)
def test_labels_whose_index_is_in_another_order(model):
    X, y = blobs(60)
    X, y = pd.DataFrame(X), pd.Series(y)
    shuffled = y.sample(frac=1, random_state=0)
    for call in (model.fit, model.score, lambda X, y: wm.nested_cv(model, X, y, cv=2)):
        with pytest.warns(UserWarning) as caught:  # noqa: PT030
            call(X, shuffled)
        assert "index of y has X's entries in another order" in str(caught[0].message)
    with pytest.warns(UserWarning, match="index of sample_weight"):
        model.fit(X, y, sample_weight=shuffled + 1.0)
    model.fit(X.loc[shuffled.index], shuffled).fit(X.set_axis(range(100, 160)), y)
