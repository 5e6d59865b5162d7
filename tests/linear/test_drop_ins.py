import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.datasets import load_diabetes, load_wine
from sklearn.preprocessing import scale

from widemargin import Lasso, LinearSVC, LinearSVR, Ridge

pytestmark = pytest.mark.filterwarnings("error")
FAR = np.array([[100.0], [101], [103], [104]]), [0, 0, 1, 1]


def assert_same(ours, theirs, X, atol):
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=atol)
    assert ours.predict(X).shape == theirs.predict(X).shape
    assert ours.certificate_.converged


def test_a_free_intercept_finds_the_widest_margin_far_from_the_origin():
    model = LinearSVC(loss="hinge", penalize_intercept=False).fit(*FAR)
    assert model.coef_[0, 0] == pytest.approx(1, abs=2e-3)
    assert model.intercept_[0] == pytest.approx(-102, abs=2e-3)
    np.testing.assert_allclose(model.multipliers_, [0, 0.5, 0.5, 0], atol=2e-3)
    assert model.margin_ == pytest.approx(1, abs=2e-3)


def test_a_penalised_intercept_that_does_harm_gets_a_warning():
    with (
        pytest.warns(UserWarning, match="predicts one class"),
        pytest.warns(UserWarning, match="intercept's penalty dominates"),
    ):
        LinearSVC(loss="hinge").fit(*FAR)
    with (
        pytest.warns(UserWarning, match="nearly flat"),
        pytest.warns(UserWarning, match="intercept's penalty dominates"),
    ):
        LinearSVR().fit(FAR[0] - 102, FAR[0][:, 0] + 1000)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_an_offset_changes_only_the_intercept(form):
    X = form(np.column_stack([1.7e9 + np.array([0.0, 1, 3, 4]), np.zeros((4, 5))]))
    model = LinearSVC(loss="hinge", penalize_intercept=False).fit(X, FAR[1])
    np.testing.assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=2e-3)


@pytest.mark.parametrize("size", [1, 1e3, 1e5])
def test_the_scale_does_not_matter(size):
    X = size * np.array([[1.0], [2], [3], [4]])
    model = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-8).fit(X, [0, 1, 0, 1])
    assert model.coef_[0, 0] * size == pytest.approx(2 / 3, abs=2e-3)
    assert model.certificate_.primal == pytest.approx(8 / 3 + 2 / 9 / size**2)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"dual": True},
        {"loss": "hinge", "C": 0.1},
        {"penalty": "l1", "C": 0.1},
        {"intercept_scaling": 3.0},
        {"fit_intercept": False},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_linear_svc_matches_scikit_learn(arguments, classes):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X), y % classes
    theirs = svm.LinearSVC(**arguments, tol=1e-8, max_iter=100_000, random_state=0).fit(X, y)
    assert_same(LinearSVC(**arguments, tol=1e-11).fit(X, y), theirs, X, 1e-4)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_linear_svr_matches_scikit_learn(loss):
    X, y = map(scale, load_diabetes(return_X_y=True))
    arguments = {"loss": loss, "epsilon": 0.2, "C": 0.1, "tol": 1e-10, "max_iter": 1_000_000}
    theirs = svm.LinearSVR(**arguments, random_state=0).fit(X, y)
    assert_same(LinearSVR(**arguments).fit(X, y), theirs, X, 1e-4)


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(60, 8), (15, 40)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso"])
def test_least_squares_match_scikit_learn(name, shape, intercept, targets):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1, 1, shape), rng.normal(3, 1, (shape[0], *targets))
    weights = rng.random(shape[0])
    arguments = {"alpha": 0.1, "fit_intercept": intercept, "tol": 1e-12, "max_iter": 100_000}
    theirs = getattr(linear_model, name)(**arguments).fit(X, y, weights)
    ours = {"Ridge": Ridge, "Lasso": Lasso}[name](**arguments).fit(X, y, weights)
    assert_same(ours, theirs, X, 1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("solver", ["auto", "svd"])
def test_ridge_takes_an_alpha_for_each_target(solver):
    X, y = load_diabetes(return_X_y=True)
    y, alphas = np.column_stack([y, -y]), np.array([0.1, 5])
    theirs = linear_model.Ridge(alphas).fit(X, y)
    assert_same(Ridge(alphas, solver=solver).fit(X, y), theirs, X, 1e-8)
    with pytest.raises(ValueError, match="alpha has 3 values, but y has 2"):
        Ridge([1, 2, 3]).fit(X, y)


@pytest.mark.parametrize("svd_limit", [0, 10**8])
@pytest.mark.parametrize("alpha", [0, 1e-14])
@pytest.mark.parametrize("rows", [5, 50])
def test_ridge_gives_singular_data_the_shortest_solution(rows, alpha, svd_limit, monkeypatch):
    monkeypatch.setattr("widemargin.solvers.linear.ridge.MOST_SVD_ENTRIES", svd_limit)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 9)), rng.normal(size=rows)
    shortest = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(Ridge(alpha).fit(X, y).coef_, shortest, atol=1e-9)


def test_ridge_iterates_on_large_sparse_data():
    X = sp.random(2000, 5000, 0.002, "csr", random_state=0)
    y = np.random.default_rng(0).normal(5, 1, 2000)
    model = Ridge().fit(X, y)
    assert model.solver_ == "iterative"
    assert_same(model, linear_model.Ridge(tol=1e-10).fit(X, y), X, 1e-3)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Ridge, "positive", True),
        (Ridge, "solver", "sag"),
        (Lasso, "positive", True),
        (Lasso, "selection", "random"),
        (Lasso, "precompute", np.eye(2)),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(kind, name, value):
    with pytest.raises(ValueError, match=f"does not implement {name}="):
        kind(**{name: value}).fit(*FAR)
