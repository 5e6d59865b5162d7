"""Errors and warnings name their cause."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs
from sklearn import datasets
from sklearn.preprocessing import minmax_scale, scale

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

X, y = blobs(120)


def spoiled(array, value):
    array = array.astype(float)
    array.flat[7] = value
    return array


def out_of_range():
    matrix = sp.csr_matrix(X)
    matrix.indices[5] = 99
    return matrix


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((spoiled(X, np.nan), y), "NaN"),
        ((sp.csr_array(spoiled(X, np.inf)), y), "infinity"),
        ((X, spoiled(y, np.nan)), "y contains NaN"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y[1:]), "inconsistent numbers"),
        ((X, y, y[1:]), "sample_weight has shape"),
        ((X, y, 0 * y), "weight is zero"),
        ((X * 1e200, y), "Scale the features"),
        ((out_of_range(), y), "not a valid sparse matrix"),
    ],
)
def test_bad_data(estimator, data, cause):
    with pytest.raises(ValueError, match=cause):
        estimator().fit(*data)


def test_one_class_only():
    with pytest.raises(ValueError, match="only one class"):
        SVC().fit(X, 0 * y)
    with pytest.raises(ValueError, match="Only one class has rows of positive weight"):
        SVC().fit(X, y, y)


@pytest.mark.parametrize("estimator", [SVC, SVR, OneClassSVM])
def test_wrong_width(estimator):
    with pytest.raises(ValueError, match=r"3 features, but .* expecting 4"):
        estimator().fit(X, y).predict(X[:, :3].copy())


@pytest.mark.parametrize(
    "argument",
    [
        {"C": 0},
        {"C": float("nan")},
        {"C": "1"},
        {"kernel": "gauss"},
        {"gamma": -1},
        {"gamma": "wide"},
        {"degree": 1.5},
        {"tol": 0},
        {"cache_size": -1},
        {"max_iter": -2},
        {"max_time": 0},
        {"n_jobs": 0},
        {"device": "gpu"},
        {"multi_class": "all"},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": {7: 1}},
        {"probability": "yes"},
    ],
)
def test_bad_argument(argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        SVC(**argument).fit(X, y)


def test_overflow():
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=500, gamma=10).fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e120)


def messages(model, *data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*data)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (SVC(kernel="linear"), X * [1, 1, 1, 1e3], "wildly different scales"),
        (SVC(gamma=1e3), X, "nearly the identity"),
        (SVC(gamma=1e-7), X, "nearly constant"),
        (SVC(C=1e-3), X, "Nearly every row"),
    ],
)
def test_advice_comes_once(model, rows, cause):
    [message] = messages(model, rows, y)
    assert cause in message


@pytest.mark.parametrize("scaler", [scale, minmax_scale])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_ordinary_data_gets_no_advice(name, scaler, kernel):
    rows, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    model, target = (SVR, scale(target)) if name == "diabetes" else (SVC, target)
    assert messages(model(kernel=kernel), scaler(rows), target) == []


@pytest.mark.parametrize("model", [SVC(gamma=1e3), SVC(max_iter=1)])
def test_warnings_point_at_the_callers_line(model):
    with pytest.warns(UserWarning, match=r"identity|max_iter") as caught:
        model.fit(X, y)
    assert {warning.filename for warning in caught} == {__file__}
