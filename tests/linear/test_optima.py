"""Every loss with every penalty, against an optimum that shares no code with the solvers."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog, minimize
from sklearn.datasets import load_breast_cancer

from widemargin import LinearClassifier, LinearRegressor
from widemargin.solvers.linear import exact, losses

EPSILON, ALPHA, RATIO = 0.3, 0.05, 0.4
LOSSES = {
    "hinge": lambda t, z: np.maximum(0, 1 - t * z),
    "squared_hinge": lambda t, z: np.maximum(0, 1 - t * z) ** 2,
    "log_loss": lambda t, z: np.logaddexp(0, -t * z),
    "squared_error": lambda t, z: (t - z) ** 2 / 2,
    "epsilon_insensitive": lambda t, z: np.maximum(0, abs(t - z) - EPSILON),
    "squared_epsilon_insensitive": lambda t, z: np.maximum(0, abs(t - z) - EPSILON) ** 2,
    "huber": lambda t, z: np.where(
        abs(t - z) <= EPSILON, (t - z) ** 2 / 2, EPSILON * (abs(t - z) - EPSILON / 2)
    ),
}
# The losses with corners, as the affine functions that a slack must stay above.
FLOORS = {
    "hinge": lambda t, z: [1 - t * z],
    "epsilon_insensitive": lambda t, z: [t - z - EPSILON, z - t - EPSILON],
}
STRENGTHS = {"l2": (0, 1), "l1": (1, 0), "elasticnet": (RATIO, 1 - RATIO), None: (0, 0)}
PAIRS = [(task, loss) for task in ("classification", "regression") for loss in losses.names(task)]


def data(task, rows=40, width=6):
    rng = np.random.default_rng(1)
    X = rng.normal(0.5, 1, (rows, width)) * (rng.random((rows, width)) < 0.7)
    y = X[:, 0] - X[:, 1] + 0.3 + 1.2 * rng.normal(size=rows)
    return X, np.sign(y) if task == "classification" else y, rng.integers(1, 4, rows)


def model(task, loss, penalty, **arguments):
    arguments = {"penalty": penalty, "alpha": ALPHA, "l1_ratio": RATIO} | arguments
    if task == "classification":
        return LinearClassifier(loss, **arguments)
    return LinearRegressor(loss, epsilon=EPSILON, **arguments)


def objective(fitted, X, y, weights):
    l1, l2 = STRENGTHS[fitted.penalty]
    w = fitted.coef_.ravel()
    mean_loss = np.average(LOSSES[fitted.loss](y, X @ w + fitted.intercept_), weights=weights)
    return mean_loss + fitted.alpha * (l1 * abs(w).sum() + l2 * w @ w / 2)


def general_optimum(X, y, weights, loss, penalty, intercept):
    """By SLSQP, with w split by sign and a slack for each row, which makes the problem smooth."""
    (l1, l2), width = STRENGTHS[penalty], X.shape[1]

    def unpack(x):
        up, down, b, slack = np.split(x, [width, 2 * width, 2 * width + 1])
        return up - down, (up + down).sum(), X @ (up - down) + intercept * b, slack

    def total(x):
        w, norm, z, slack = unpack(x)
        each = slack if loss in FLOORS else LOSSES[loss](y, z)
        return np.average(each, weights=weights) + ALPHA * (l1 * norm + l2 * w @ w / 2)

    def room(x):
        _, _, z, slack = unpack(x)
        return np.concatenate([slack - floor for floor in FLOORS[loss](y, z)])

    bounds = [(0, None)] * 2 * width + [(None, None)] + [(0, None)] * len(y) * (loss in FLOORS)
    return minimize(
        total,
        np.zeros(len(bounds)),
        method="SLSQP",
        bounds=bounds,
        constraints=[{"type": "ineq", "fun": room}] * (loss in FLOORS),
        options={"ftol": 1e-13, "maxiter": 500},
    ).fun


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", STRENGTHS)
@pytest.mark.parametrize(("task", "loss"), PAIRS)
def test_each_pair_reaches_the_optimum(task, loss, penalty, intercept):
    X, y, weights = data(task)
    optimum = general_optimum(X, y, weights, loss, penalty, intercept)
    tight = model(task, loss, penalty, fit_intercept=intercept, tol=1e-12).fit(X, y, weights)
    assert tight.certificate_.converged
    assert objective(tight, X, y, weights) == pytest.approx(optimum, rel=1e-7)

    for arguments in ({}, {"tol": 0.1}):
        loose = model(task, loss, penalty, fit_intercept=intercept, **arguments).fit(X, y, weights)
        proof = loose.certificate_
        assert proof.primal == pytest.approx(objective(loose, X, y, weights), rel=1e-12)
        assert proof.dual <= tight.certificate_.primal + 1e-12
        assert proof.gap <= loose.tol

    stochastic = model(task, loss, penalty, fit_intercept=intercept, solver="sgd", random_state=0)
    assert objective(stochastic.fit(X, y, weights), X, y, weights) < 1.03 * optimum


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("penalty", STRENGTHS)
@pytest.mark.parametrize(("task", "loss"), PAIRS)
def test_the_methods_for_wide_data_reach_it_too(task, loss, penalty, dense, monkeypatch):
    X, y, weights = data(task, 150, 20)
    X[:, 2:] *= dense or np.random.default_rng(0).random((150, 18)) < 0.25
    by_gram = model(task, loss, penalty, tol=1e-10).fit(X, y, weights)
    monkeypatch.setattr(exact, "MOST_GRAM_FEATURES", 0)
    for passes, factored in [(300, 1500), (1, 1500), (1, 0)]:
        monkeypatch.setattr(exact, "MOST_DESCENT_PASSES", passes)
        monkeypatch.setattr("widemargin.solvers.linear.curved_rows.MOST_FACTORED", factored)
        wide = model(task, loss, penalty, tol=1e-7).fit(X, y, weights)
        assert wide.certificate_.converged
        assert objective(wide, X, y, weights) == pytest.approx(by_gram.certificate_.primal, 2e-7)


@pytest.mark.parametrize("shape", ["narrow", "wide", "unscaled"])
def test_the_one_norm_svm_has_the_zeros_of_the_linear_programme(shape):
    X, y, _ = data("classification", *((300, 30) if shape == "narrow" else (40, 900)))
    if shape == "unscaled":
        X, y = load_breast_cancer(return_X_y=True)
        y = 2.0 * y - 1
    rows, width = X.shape
    signed = y[:, None] * X
    solved = linprog(
        np.r_[np.full(2 * width, 0.02), 0, np.full(rows, 1 / rows)],
        -np.hstack([signed, -signed, y[:, None], np.eye(rows)]),
        -np.ones(rows),
        bounds=[(0, None)] * 2 * width + [(None, None)] + [(0, None)] * rows,
    )
    w = solved.x[:width] - solved.x[width : 2 * width]
    fitted = LinearClassifier(penalty="l1", alpha=0.02, tol=1e-9).fit(X, y)
    assert fitted.certificate_.primal == pytest.approx(solved.fun, rel=1e-8)
    assert 0 < np.count_nonzero(w) < width
    np.testing.assert_array_equal(fitted.coef_[0] == 0, abs(w) < 1e-12)


@pytest.mark.parametrize(("task", "loss"), PAIRS)
def test_a_loss_agrees_with_its_dual(task, loss):
    part = losses.make(loss, EPSILON)
    for t in (-1.0, 1.0):
        for z in np.linspace(-3, 3, 14):
            a, curvature = part.respond(t, z, 0.0, 0.0)
            assert part.value(t, z) == pytest.approx(LOSSES[loss](t, z))
            assert part.dual_value(t, a) - a * z == pytest.approx(part.value(t, z))
            change = part.respond(t, z + 1e-6, 0.0, 0.0)[0] - a
            assert curvature == pytest.approx(-change / 1e-6, abs=1e-5)


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_the_container_and_the_threads_change_no_bit(density, solver, monkeypatch):
    monkeypatch.setattr("widemargin.solvers.linear.blocks.ENTRIES_IN_BLOCK", 1000)
    monkeypatch.setattr("widemargin.native.threads.WORTH_SHARING", 0)
    X = sp.random(12_000, 20, density, "csr", random_state=0)
    y = np.random.default_rng(0).integers(0, 3, 12_000) * (20 * density / 2 < X.sum(axis=1).A1)
    for labels in (y, y > 0):
        first, *others = (
            LinearClassifier(solver=solver, n_jobs=n_jobs, random_state=0).fit(rows, labels)
            for rows, n_jobs in [(X, 1), (X.toarray(), 2), (X.tocsc(), 4)]
        )
        for other in others:
            np.testing.assert_array_equal(other.coef_, first.coef_)
            assert other.certificate_ == first.certificate_
