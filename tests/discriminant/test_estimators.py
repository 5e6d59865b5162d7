"""What all four discriminants owe to their callers."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import load, save
from widemargin.discriminant import (
    LeastSquaresClassifier,
    MinimumDistanceClassifier,
    Perceptron,
    WidrowHoff,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)
X = X * (X > 1.5)
ALL = [MinimumDistanceClassifier(), LeastSquaresClassifier(), Perceptron(), WidrowHoff()]


@parametrize_with_checks(
    [*ALL, LeastSquaresClassifier(multi_class="ovo"), Perceptron(pocket=True, max_iter=20)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", ALL)
def test_sparse_rows_give_the_same_model(model):
    rows = sp.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    dense, sparse = clone(model).fit(X, y), clone(model).fit(rows, y)
    np.testing.assert_array_equal(dense.coef_, sparse.coef_)
    np.testing.assert_allclose(dense.decision_function(rows), sparse.decision_function(X))


@pytest.mark.parametrize(
    "model", [LeastSquaresClassifier(), Perceptron(max_iter=30), WidrowHoff(shuffle=False)]
)
@pytest.mark.parametrize("scheme", ["ovr", "ovo", "ovo_sum"])
def test_schemes_combine_binary_fits(model, scheme):
    totals, votes = np.zeros((150, 3)), np.zeros((150, 3))
    if scheme == "ovr":
        totals = np.c_[*(clone(model).fit(X, y == k).decision_function(X) for k in range(3))]
    else:
        for first, second in itertools.combinations(range(3), 2):
            pair = np.isin(y, (first, second))
            scores = clone(model).fit(X[pair], y[pair] == first).decision_function(X)
            totals[:, [first, second]] += np.c_[scores, -scores]
            votes[:, [first, second]] += np.c_[scores >= 0, scores < 0]
    expected = (totals + 1e9 * votes if scheme == "ovo" else totals).argmax(axis=1)

    fitted = clone(model).set_params(multi_class=scheme).fit(X, y)
    np.testing.assert_array_equal(fitted.predict(X), expected)
    fitted.set_params(multi_class="ovo" if scheme == "ovr" else "ovr")
    np.testing.assert_array_equal(fitted.predict(X), expected)


def test_many_classes_have_a_trace_and_a_start_each():
    starts = np.arange(15.0).reshape(3, 5)
    model = Perceptron(trace=True, start=starts, max_iter=2).fit(X, y)
    np.testing.assert_array_equal([trace.weights[0] for trace in model.trace_], starts)
    np.testing.assert_array_equal([trace.weights[-1, :-1] for trace in model.trace_], model.coef_)


@pytest.mark.parametrize("changes", [{"start": "random"}, {"shuffle": True}])
def test_chance_follows_the_seed(changes):
    first, again, other = (
        Perceptron(random_state=seed, max_iter=5, **changes).fit(X, y).coef_ for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "hinge"),
        ("mode", "online"),
        ("step", 0),
        ("step", "fast"),
        ("schedule", "1/t"),
        ("start", "ones"),
        ("start", [1, 2]),
        ("start", [np.nan] * 5),
        ("margin", -1),
        ("max_iter", 0),
        ("pocket", "yes"),
        ("multi_class", "all"),
    ],
)
def test_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        Perceptron(**{name: value}).fit(X, y)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model", [MinimumDistanceClassifier(), Perceptron()])
def test_overflow_is_refused(model):
    with pytest.raises(ValueError, match="Scale the features"):
        clone(model).fit(X * 1e200, y)


@pytest.mark.parametrize("model", ALL)
def test_inconsistent_state_is_refused(model):
    model = clone(model).fit(X, y)
    model._check_loaded()
    model.coef_ = model.coef_[:, 1:]
    with pytest.raises(ValueError, match="coef_"):
        model._check_loaded()


@pytest.mark.parametrize(
    "model", [*ALL, Perceptron(trace=True, start=[0, 1, 0, 1, 0], max_iter=3, multi_class="ovo")]
)
def test_saved_model_is_the_same_model(model, tmp_path):
    model = clone(model).fit(X, np.array(["a", "b", "c"])[y])
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    if getattr(model, "trace", False):
        np.testing.assert_array_equal(loaded.trace_[2].weights, model.trace_[2].weights)
