"""On random problems, each certificate agrees with a check that shares no code with the solvers.

`LinearClassifier` and `LinearRegressor` meet a general solver in `linear/test_optima.py`.
"""

import numpy as np
import pytest
import scipy.sparse as sp
from optimality import evidence
from reference import blobs, gram
from sklearn import linear_model, svm
from sklearn.base import clone, is_classifier, is_regressor

import widemargin as wm

MACHINES = [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM]


def random_problem(model, seed, n_rows):
    """Rows, some of them equal but for their targets; and weights, some of them 0."""
    random = np.random.default_rng(seed)
    X, y = blobs(n_rows, random.integers(3, 12), 2 + seed % 3, density=0.8, seed=seed)
    X[-5:] = X[:5]
    if not is_classifier(model):
        y = np.sin(X[:, 0]) + 0.5 * random.normal(size=n_rows) if is_regressor(model) else None
    return X, y, random.uniform(0.5, 2, n_rows) * (random.random(n_rows) < 0.9)


def random_machine(kind, seed):
    random = np.random.default_rng(seed)
    arguments = {
        "kernel": ["rbf", "poly", "linear", "sigmoid"][seed % 4],
        "gamma": 10 ** random.uniform(-1.5, -0.5),
        "coef0": 1.0,
        "C": 10 ** random.uniform(-1, 1),
        "nu": random.uniform(0.3, 0.4) if kind is wm.NuSVC else random.uniform(0.1, 0.9),
        "multi_class": "ovr" if seed % 2 else "ovo",
        "class_weight": {0: 1.2},
        "tol": 10 ** random.uniform(-6, -2),
    }
    if kind is wm.NuSVC:  # with so small a nu, the other kernels leave no margin
        arguments |= {"kernel": "rbf", "gamma": 10 * arguments["gamma"]}
    return kind(**{name: arguments[name] for name in arguments.keys() & kind().get_params()})


def check_violation(model, found, claim):
    if isinstance(model, wm.NuSVR):  # the check must guess how a coefficient splits in two
        assert found.violation <= 2 * claim.kkt_violation + 1e-9
    else:
        assert found.violation == pytest.approx(claim.kkt_violation, abs=1e-9)


def check_machine(model, X, y, weights):
    K = gram(X, X, model.kernel, model.gamma, model.degree, model.coef0)
    for found, claim in zip(evidence(model, K, y, weights), model.certificate_.parts, strict=True):
        rounding = 1e-9 * max(1, abs(found.dual))
        assert claim.converged
        assert claim.kkt_violation <= model.tol
        check_violation(model, found, claim)
        assert found.misplacement <= 1e-7  # a one-class boundary is moved outwards by a rounding
        assert found.primal <= claim.primal + rounding
        if model.kernel == "sigmoid":
            assert (claim.status, claim.dual) == ("stationary", None)
        else:
            assert found.dual == pytest.approx(claim.dual, abs=rounding)


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on the random arguments
@pytest.mark.parametrize(("seed", "n_rows"), [*enumerate([40, 90, 150, 60, 1500, 300, 120])])
@pytest.mark.parametrize("kind", MACHINES)
def test_kernel_machines(kind, seed, n_rows):
    model = random_machine(kind, seed)
    X, y, weights = random_problem(model, seed, n_rows)
    model.fit(sp.csr_array(X) if seed % 2 else X, y, weights)
    check_machine(model, X, y, weights)


@pytest.mark.parametrize("kind", MACHINES)
def test_the_check_fails_a_fit_that_stopped_short(kind):
    model = random_machine(kind, 0).set_params(max_iter=3)
    X, y, weights = random_problem(model, 0, 80)
    with pytest.warns(UserWarning, match="max_iter"):
        model.fit(X, y, weights)
    [found] = evidence(model, gram(X, X, gamma=model.gamma), y, weights)
    check_violation(model, found, model.certificate_)
    assert found.violation > model.tol
    assert not model.certificate_.converged


@pytest.mark.parametrize("kind", [wm.SVCCV, wm.SVRCV])
def test_tuners(kind):
    tuner = kind([0.3, 3], [0.05, 0.2], cv=3)
    X, y, weights = random_problem(tuner, 1, 100)
    tuner.fit(X, y, weights)
    assert tuner.certificate_ == tuner.best_estimator_.certificate_
    check_machine(tuner.best_estimator_, X, y, weights)


@pytest.mark.parametrize("kind", [wm.SVC, wm.SVR])
def test_tables(kind):
    table = wm.TableModel(kind(gamma=0.2))
    X, y, weights = random_problem(table, 1, 100)
    table.fit(X, y, sample_weight=weights)
    y = y if kind is wm.SVC else (y - y.mean()) / y.std()
    assert table.certificate_ == table.estimator_.certificate_
    check_machine(table.estimator_, table.transform(X), y, weights)


def documented_objective(model, X, y, weights):
    """scikit-learn's, so it serves for its estimators too."""
    w, b = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    scores, name = X @ w + b, type(model).__name__
    if name == "Ridge":
        return weights @ (y - scores) ** 2 + model.alpha * w @ w
    if name == "Lasso":
        return np.average((y - scores) ** 2, weights=weights) / 2 + model.alpha * abs(w).sum()
    excess = 1 - (2 * y - 1) * scores if name == "LinearSVC" else abs(y - scores) - model.epsilon
    losses = np.maximum(excess, 0) ** (2 if "squared" in model.loss else 1)
    w = np.append(w, b / model.intercept_scaling)
    penalty = abs(w).sum() if getattr(model, "penalty", "l2") == "l1" else w @ w / 2
    return penalty + model.C * weights @ losses


@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("seed", [0, 3, 6])  # two classes
@pytest.mark.parametrize(
    "peer",
    [
        svm.LinearSVC(C=3, intercept_scaling=2),
        svm.LinearSVC(loss="hinge"),
        svm.LinearSVC("l1", C=0.3),
        svm.LinearSVR(epsilon=0.2),
        svm.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
        linear_model.Ridge(5),
        linear_model.Lasso(0.02),
    ],
    ids=repr,
)
def test_linear_drop_ins(peer, seed):
    X, y, weights = random_problem(peer, seed, 80)
    model = getattr(wm, type(peer).__name__)(**peer.get_params()).fit(X, y, weights)
    peer = clone(peer).set_params(tol=1e-8, max_iter=20_000, random_state=0).fit(X, y, weights)
    claim, primal = model.certificate_, documented_objective(model, X, y, weights)
    assert claim.converged
    assert claim.primal == pytest.approx(primal, rel=1e-10)
    assert claim.dual <= documented_objective(peer, X, y, weights) * (1 + 1e-12)
    assert primal - claim.dual <= model.tol * primal
