import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

import widemargin
from widemargin import LinearClassifier, LinearRegressor


@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("rate", ["constant", "1/k"])
@pytest.mark.parametrize(("ratio", "alpha"), [(0, 0.1), (0, 30), (0.5, 0.02)])
def test_the_lazy_steps_are_the_plain_ones(ratio, alpha, rate, batch, average):
    X = sp.random(40, 12, 0.2, random_state=0).toarray()
    y = np.random.default_rng(0).normal(size=40)
    w, b, path = np.zeros(12), 0.0, []
    for k, first in enumerate([*range(0, 40, batch)] * 2, 1):
        rows, eta = X[first : first + batch], 0.1 / (k if rate == "1/k" else 1)
        pushes = eta * (y[first : first + batch] - rows @ w - b) / batch
        w, b, eta = w + pushes @ rows, b + pushes.sum(), eta * len(rows) / batch
        w = np.sign(w) * np.maximum(abs(w) - eta * alpha * ratio, 0)
        w /= 1 + eta * alpha * (1 - ratio)
        path.append([*w, b])
    expected = np.average(path, 0, np.arange(len(path)) + 1) if average else path[-1]
    model = LinearRegressor(penalty="elasticnet", alpha=alpha, l1_ratio=ratio, solver="sgd")
    model.set_params(learning_rate=rate, eta0=0.1, batch_size=batch, average=average)
    model.set_params(shuffle=False, tol=None, max_iter=2).fit(X, y)
    # The average sees a 1-norm threshold only once a row needs that weight.
    slack = 1e-2 if average and ratio else 1e-9
    np.testing.assert_allclose([*model.coef_, *model.intercept_], expected, atol=slack)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "log_loss"])
def test_the_defaults_end_within_a_hundredth_of_the_optimum(loss):
    X, y = make_classification(5000, 20, flip_y=0.1, random_state=0)
    optimum = LinearClassifier(loss).fit(X, y).certificate_.primal
    proof = LinearClassifier(loss, solver="sgd", random_state=0).fit(X, y).certificate_
    assert proof.primal < 1.01 * optimum
    assert (proof.converged, proof.status, proof.dual, proof.gap) == (False, "sgd", None, None)


@pytest.mark.parametrize("scheme", ["ovr", "ovo"])
def test_a_stream_equals_one_epoch_even_across_a_saved_file(scheme, tmp_path):
    X, y = make_classification(300, n_classes=3, n_informative=4, random_state=0)
    y[:50] = 0  # the first piece has one class only
    arguments = {"learning_rate": "1/k", "shuffle": False, "multi_class": scheme, "solver": "sgd"}
    whole = LinearClassifier(**arguments, tol=None, max_iter=1).fit(X, y)
    stream = LinearClassifier(**arguments)
    for first in range(0, 300, 50):
        stream.partial_fit(X[first : first + 50], y[first : first + 50], classes=[0, 1, 2])
        widemargin.save(stream, tmp_path / "model")
        stream = widemargin.load(tmp_path / "model")
    np.testing.assert_allclose(stream.coef_, whole.coef_, atol=1e-12)


def test_a_stream_of_single_rows_finds_targets_on_any_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = 1e6 + X @ [300, -200, 0] + rng.normal(size=1000)
    model = LinearRegressor("huber", penalty=None, solver="sgd")
    for i in range(1000):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert model.score(X, y) > 0.99


def test_partial_fit_names_a_class_that_it_was_not_told_of():
    model = LinearClassifier(solver="sgd")
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit([[0.0]], ["a"])
    before = model.partial_fit([[1.0]], ["a"], classes=["a", "b"]).coef_.copy()
    with pytest.raises(ValueError, match="class 'c', which partial_fit was not told of"):
        model.partial_fit([[1.0], [2.0]], ["b", "c"])
    np.testing.assert_array_equal(model.coef_, before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_names_the_step_and_a_safe_one(method):
    X = 100 * np.random.default_rng(0).normal(size=(200, 3))
    model = LinearRegressor(solver="sgd", learning_rate="constant", eta0=0.1, random_state=0)
    with pytest.raises(ValueError, match=r"diverged: the step eta0=0\.1 is too long") as error:
        getattr(model, method)(X, X[:, 0])
    assert not hasattr(model, "coef_")
    safe = float(str(error.value).split("below ")[1].split(",")[0])
    assert getattr(model.set_params(eta0=safe), method)(X, X[:, 0]).score(X, X[:, 0]) > 0.9


@pytest.mark.parametrize("limits", [{}, {"tol": None, "max_iter": 3}])
def test_steps_that_only_do_harm_get_a_warning(limits):
    rng = np.random.default_rng(0)
    X, y = 100 * rng.normal(size=(200, 3)), rng.integers(0, 2, 200)
    model = LinearClassifier(solver="sgd", learning_rate="constant", eta0=1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(**limits).fit(X, y)
