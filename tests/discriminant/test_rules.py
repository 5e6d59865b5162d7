"""Each iterative rule against a plain, slow loop, and against its theory."""

import itertools
import re

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from widemargin.discriminant import LeastSquaresClassifier, Perceptron, WidrowHoff, training

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FAR_X, FAR_Y = np.array([[10.0], [11], [12], [13]]), np.array([0, 0, 1, 1])


def overlapping(rows=30, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    X = rng.normal(size=(rows, 3)) + 0.6 * y[:, None]
    return X * (rng.random(X.shape) < 0.7), y


def signed_rows(X, y):
    return np.c_[X, np.ones(len(X))] * (2 * y - 1)[:, None]


def augmented(model):
    return np.c_[model.coef_, model.intercept_]


def plain_loop(Z, criterion, mode, step, schedule, a, margin, epochs):
    """The weights after each update."""

    def pull(z, a):
        if criterion == "squared_error":
            return (1 - z @ a) * z
        if z @ a > margin:
            return 0 * z
        return z if criterion == "perceptron" else (margin - z @ a) * z

    path = [a]
    for _ in range(epochs):
        for group in [Z] if mode == "batch" else Z[:, None]:
            total = sum(pull(z, path[-1]) for z in group)
            if total.any():
                path.append(path[-1] + total * (step / len(path) if schedule == "1/k" else step))
    return np.array(path)


@pytest.mark.parametrize(
    ("criterion", "margin"),
    [
        ("perceptron", 0),
        ("perceptron", 1),
        ("quadratic", 0),
        ("quadratic", 1),
        ("squared_error", 1),
    ],
)
@pytest.mark.parametrize("mode", ["single", "batch"])
@pytest.mark.parametrize("schedule", ["constant", "1/k"])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_rule_matches_a_plain_loop_step_for_step(criterion, margin, mode, schedule, container):
    X, y = overlapping()
    start = np.array([0.3, -0.2, 0.1, 0.5])
    shared = {"mode": mode, "step": 0.02, "schedule": schedule, "start": start, "max_iter": 7}
    if criterion == "squared_error":
        model = WidrowHoff(shuffle=False, tol=0, trace=True, **shared)
    else:
        model = Perceptron(criterion=criterion, margin=margin, trace=True, **shared)
    trace = model.fit(container(X), y).trace_

    Z = signed_rows(X, y)
    path = plain_loop(Z, criterion, mode, 0.02, schedule, start, margin, epochs=7)
    shortfalls = margin - path @ Z.T
    if criterion != "squared_error":
        shortfalls = shortfalls.clip(0)
    losses = shortfalls if criterion == "perceptron" else shortfalls**2 / 2
    assert trace.steps.tolist() == list(range(len(path)))
    assert model.n_updates_ == len(path) - 1 >= 7
    np.testing.assert_allclose(trace.weights, path, atol=1e-12)
    np.testing.assert_allclose(trace.criterion, losses.sum(axis=1), atol=1e-10)
    np.testing.assert_array_equal(trace.errors, (path @ Z.T <= 0).sum(axis=1))
    np.testing.assert_array_equal(augmented(model)[0], trace.weights[-1])


def test_textbook_perceptron_far_from_the_origin():
    model = Perceptron().fit(FAR_X, FAR_Y)
    assert (model.n_updates_, model.n_iter_) == (277, 129)
    assert augmented(model).tolist() == [[2, -23]]
    assert model.separated_
    assert model.trace_ is None


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shuffle", [False, True])
def test_perceptron_keeps_novikoffs_bound(seed, shuffle):
    rng = np.random.default_rng(seed)
    X, separator = rng.normal(size=(300, 4)), rng.normal(size=5) * [1, 1, 1, 1, 0.3]
    scores = np.c_[X, np.ones(300)] @ separator / np.linalg.norm(separator)
    kept = np.abs(scores) > 0.2
    X, y, margin = X[kept], scores[kept] > 0, np.abs(scores[kept]).min()
    radius = np.linalg.norm(signed_rows(X, y), axis=1).max()
    model = Perceptron(shuffle=shuffle).fit(X, y)
    assert model.separated_
    assert 0 < model.n_updates_ <= (radius / margin) ** 2


@pytest.mark.parametrize("mode", ["single", "batch"])
@pytest.mark.parametrize("criterion", ["perceptron", "quadratic"])
def test_every_variant_separates_easy_classes(criterion, mode):
    X, y = datasets.make_blobs(60, centers=[(-3, 0), (3, 1)], random_state=0)
    margin = 1 if criterion == "quadratic" else 0
    model = Perceptron(criterion=criterion, mode=mode, margin=margin).fit(X, y)
    assert model.separated_
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    "model", [Perceptron(criterion="quadratic", start="zero"), Perceptron(mode="batch")]
)
def test_zero_vector_is_no_solution(model):
    corners = [[0, 0], [1, 1], [0, 1], [1, 0]]
    with pytest.warns(ConvergenceWarning, match="gradient is zero"):
        model.fit(corners, [0, 0, 1, 1])
    assert not augmented(model).any()
    assert not model.separated_
    assert not model.converged_


def test_quadratic_criterion_starts_away_from_zero():
    trace = Perceptron(criterion="quadratic", trace=True).fit(*overlapping()).trace_
    assert trace.weights[0].all()
    assert trace.criterion[-1] < trace.criterion[0]


def test_inseparable_rows_are_reported():
    with pytest.warns(ConvergenceWarning, match="did not separate"):
        model = Perceptron(max_iter=20).fit(*overlapping())
    assert (model.separated_, model.n_iter_) == (False, 20)


@pytest.mark.parametrize(("mode", "seed"), list(itertools.product(["single", "batch"], range(4))))
def test_pocket_keeps_the_first_of_the_best_weights(mode, seed):
    X, y = overlapping(60, seed)
    model = Perceptron(mode=mode, pocket=True, trace=True, max_iter=30).fit(X, y)
    best = model.trace_.weights[model.trace_.errors.argmin()]
    np.testing.assert_array_equal(augmented(model)[0], best)


@pytest.mark.parametrize("sort", [False, True])
def test_pocket_on_many_rows_beats_the_last_weights(sort):
    X, y = overlapping(20_000)
    if sort:  # an epoch then has few updates, and none can be spared
        X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    plain, pocket = (Perceptron(pocket=p, max_iter=3).fit(X, y) for p in (False, True))
    assert pocket.score(X, y) > plain.score(X, y)


def test_long_trace_is_thinned_evenly_and_keeps_both_ends(monkeypatch):
    X, y = overlapping()
    whole = Perceptron(trace=True, max_iter=100).fit(X, y).trace_
    monkeypatch.setattr(training, "TRACE_ENTRIES", 64)
    thin = Perceptron(trace=True, max_iter=100).fit(X, y).trace_
    assert 32 <= len(thin.steps) <= 65 < len(whole.steps)
    assert (thin.steps[0], thin.steps[-1]) == (0, whole.steps[-1])
    assert len(set(np.diff(thin.steps[:-1]))) == 1
    np.testing.assert_array_equal(thin.weights, whole.weights[thin.steps])


@pytest.mark.parametrize("kind", [Perceptron, WidrowHoff])
def test_trace_of_wide_rows_is_bounded(kind):
    X = sp.random_array((40, 100_000), density=1e-3, random_state=0, format="csr")
    model = kind(trace=True, max_iter=20).fit(sp.vstack([X, X]), np.arange(80) // 40)
    assert model.n_updates_ > 60
    assert model.trace_.weights.size <= training.TRACE_CELLS + 100_001


def test_lms_approaches_the_pseudoinverse_as_its_step_shrinks():
    def distance(step):
        model = WidrowHoff(step=step, shuffle=False, tol=0, max_iter=round(300 / step))
        return np.abs(augmented(model.fit(FAR_X, FAR_Y)) - [0.8, -9.2]).max()

    distances = [distance(step) for step in (3e-3, 1e-3, 1e-4)]
    assert distances == sorted(distances, reverse=True)
    assert distances[-1] < 0.05


@pytest.mark.parametrize("mode", ["single", "batch"])
def test_lms_with_too_long_a_step_names_a_safe_one(mode):
    with pytest.raises(ValueError, match="diverged") as raised:
        WidrowHoff(mode=mode, step=0.1).fit(FAR_X, FAR_Y)
    safe = float(re.search(r"safe step for these rows is (\S+)\.", str(raised.value))[1])
    model = WidrowHoff(mode=mode, step=safe, max_iter=200_000).fit(FAR_X, FAR_Y)
    np.testing.assert_allclose(augmented(model), [[0.8, -9.2]], rtol=0.2)


def test_slow_divergence_is_named_too():
    Z = signed_rows(FAR_X, FAR_Y)
    step = 2.01 / np.linalg.eigvalsh(Z.T @ Z)[-1]
    with pytest.raises(ValueError, match="diverged"):
        WidrowHoff(mode="batch", step=step, max_iter=500).fit(FAR_X, FAR_Y)


def squared_errors(model, X, y):
    targets = np.where(y[:, None] == model.classes_, 1, -1)[:, -len(model.coef_) :]
    return ((X @ model.coef_.T + model.intercept_ - targets) ** 2).sum(axis=0)


def collinear_iris():
    X, y = datasets.load_iris(return_X_y=True)
    return PolynomialFeatures(3).fit_transform(X), y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "changes", [{}, {"mode": "batch"}, {"shuffle": False}, {"start": "random"}]
)
@pytest.mark.parametrize(
    "load",
    [
        lambda: (FAR_X, FAR_Y),
        lambda: (FAR_X + 1.7e9, FAR_Y),
        lambda: datasets.load_wine(return_X_y=True),
        lambda: datasets.load_breast_cancer(return_X_y=True),
        lambda: datasets.load_digits(n_class=3, return_X_y=True),
        collinear_iris,
    ],
)
def test_default_lms_ends_within_one_percent_on_rows_sorted_by_class(load, changes):
    X, y = load()
    X, y = X[np.argsort(y)], np.sort(y)
    least = squared_errors(LeastSquaresClassifier().fit(X, y), X, y)
    assert (squared_errors(WidrowHoff(**changes).fit(X, y), X, y) <= 1.01 * least).all()


def test_automatic_lms_traces_weights_of_the_rows_as_given():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    start = np.full(31, 1e-3)
    trace = WidrowHoff(trace=True, start=start).fit(X, y).trace_
    np.testing.assert_allclose(trace.weights[0], start)
    criterion = ((1 - trace.weights @ signed_rows(X, y).T) ** 2).sum(axis=1) / 2
    np.testing.assert_allclose(trace.criterion, criterion)


def test_lms_warns_when_it_stops_short():
    with pytest.warns(ConvergenceWarning, match="least-squares criterion"):
        assert not WidrowHoff(step=1e-5, max_iter=5).fit(FAR_X, FAR_Y).converged_


@pytest.mark.filterwarnings("ignore:The model predicts one class")
def test_widrow_hoff_on_constant_rows_learns_the_mean_target():
    model = WidrowHoff(mode="batch").fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert model.decision_function(np.ones((1, 2))) == pytest.approx([0.5])
