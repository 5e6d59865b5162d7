"""The answers, against a general solver, scikit-learn, and the KKT conditions."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import (
    assert_margins_are_optimal,
    blobs,
    coefficients,
    dense,
    gram,
    qp_dual_optimum,
    svc_violation,
    svr_violation,
)

import widemargin
from widemargin import SVC, SVR, NuSVC

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.3, "coef0": 1.0, "degree": 2},
    {"kernel": "rbf", "gamma": 0.3},
]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
each_container = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])


@each_kernel
@each_container
def test_objective_is_that_of_a_general_solver(kernel, container):
    X, y = blobs(40, density=0.7)
    weights = np.linspace(0.5, 2, 40)
    model = SVC(C=2, tol=1e-9, **kernel).fit(container(X), y, weights)
    optimum = qp_dual_optimum(gram(X, X, **kernel), 2.0 * y - 1, 2 * weights)
    assert model.certificate_.dual == pytest.approx(optimum, rel=1e-7)
    assert model.certificate_.primal == pytest.approx(optimum, rel=1e-7)


@each_kernel
@each_container
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        ("SVC", 2),
        ("SVC", 4),
        ("NuSVC", 2),
        ("NuSVC", 4),
        ("SVR", 3),
        ("NuSVR", 3),
        ("OneClassSVM", 2),
    ],
)
def test_scores_and_attributes_are_those_of_scikit_learn(name, n_classes, kernel, container):
    X, y = blobs(120, 6, n_classes, density=0.8)
    X = container(X + (name == "OneClassSVM"))
    arguments = {"tol": 1e-9, **kernel} | ({"nu": 0.913} if name == "NuSVC" else {})
    ours, theirs = (
        getattr(home, name)(**arguments).fit(X, y) for home in (widemargin, sklearn.svm)
    )
    score = "predict" if name.endswith("R") else "decision_function"
    assert_allclose(getattr(ours, score)(X), getattr(theirs, score)(X), atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert (ours.fit_status_, ours.shape_fit_) == (theirs.fit_status_, theirs.shape_fit_)
    if kernel["kernel"] == "linear":
        assert sp.issparse(ours.coef_) == sp.issparse(theirs.coef_)
        assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=1e-4)
    if kernel["kernel"] == "rbf":  # only here are the multipliers unique
        assert_array_equal(ours.support_, theirs.support_)
        assert_array_equal(ours.n_support_, theirs.n_support_)
        for attribute in ("dual_coef_", "support_vectors_"):
            mine, wanted = getattr(ours, attribute), getattr(theirs, attribute)
            assert sp.issparse(mine) == sp.issparse(wanted)
            assert_allclose(dense(mine), dense(wanted), atol=1e-3)


def test_pair_scores_and_votes_are_those_of_scikit_learn():
    X, y = blobs(200, 3, 5)
    labels = np.array(list("edcba"))[y]
    arguments = {"tol": 1e-9, "decision_function_shape": "ovo", "class_weight": {"a": 3}}
    ours, theirs = SVC(**arguments).fit(X, labels), sklearn.svm.SVC(**arguments).fit(X, labels)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@each_container
def test_sigmoid_is_stationary_and_claims_no_more(container):
    X, y = blobs(150, 5)
    kernel = {"kernel": "sigmoid", "gamma": 0.5, "coef0": -0.5}
    model = SVC(**kernel).fit(container(X), y)
    assert svc_violation(model, gram(X, X, **kernel), y) <= model.tol
    certificate = model.certificate_
    assert (certificate.converged, certificate.status) == (True, "stationary")
    assert (certificate.dual, certificate.gap) == (None, None)


# The data's shape, the arguments, and the routes that the fit must take: see `tests/routes.py`.
ROUTES = {
    "narrow": (
        (2500, 5),
        {"C": 10, "gamma": 0.5},
        {"float32", "computed lines", "screening", "shrinking"},
    ),
    "large C": ((1500, 2), {"C": 1e5, "gamma": 0.5}, {"float32", "float64"}),
    "tight": ((1500, 5), {"gamma": 0.5, "tol": 1e-12}, {"float32"}),
    "local": ((6000, 2), {"C": 5, "gamma": 300}, {"pruning"}),
    "neighbours": ((6000, 3), {"C": 10, "gamma": 5}, {"neighbours", "ahead", "symmetry"}),
    "no shrinking": ((1500, 5), {"gamma": 0.5, "shrinking": False}, {"float32"}),
    "wide": ((1500, 150), {"gamma": 0.005}, {"cache", "cached grams"}),
    "small cache": ((2000, 150, 3), {"gamma": 0.005, "cache_size": 1}, {"eviction"}),
    "pairs": ((1500, 150, 5), {"gamma": 0.005, "class_weight": "balanced"}, {"cache"}),
    "rest": ((1200, 40, 4), {"gamma": 0.03, "multi_class": "ovr"}, {"cache"}),
    "sparse": ((1500, 300, 2, 0.04), {"gamma": 0.05}, {"sparse", "float32", "computed lines"}),
    "poly": ((1500, 10), {"kernel": "poly", "gamma": 0.1, "coef0": 1.0}, {"float32"}),
    "linear": ((2500, 10, 3), {"kernel": "linear", "C": 10}, {"through w"}),
}


@pytest.mark.parametrize("route", ROUTES)
def test_certificate_agrees_with_an_independent_check(route, routes):
    shape, arguments, expected_routes = ROUTES[route]
    X, y = blobs(*shape)
    model = SVC(**arguments).fit(X, y)
    assert routes >= expected_routes
    assert model.shrinking or "shrinking" not in routes
    kernel = {key: arguments[key] for key in arguments.keys() & {"kernel", "gamma", "coef0"}}
    K = gram(X, X, **kernel)
    violation, rounding = svc_violation(model, K, y), 1e-13 + 1e-12 * model.C * (model.tol > 1e-6)
    assert model.certificate_.converged
    assert violation <= model.tol + rounding
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=100 * rounding)
    if len(model.classes_) == 2:
        beta, signs = coefficients(model, len(y)), 2.0 * y - 1
        scores, half_norm = K @ beta + model.intercept_, beta @ K @ beta / 2
        assert_allclose(model.decision_function(X), scores, atol=100 * rounding)
        hinge = np.maximum(0, 1 - signs * scores).sum()
        assert model.certificate_.primal == pytest.approx(half_norm + model.C * hinge, rel=1e-8)
        assert model.certificate_.dual == pytest.approx(signs @ beta - half_norm, rel=1e-8)


@pytest.mark.parametrize(
    "route", ["narrow", "local", "neighbours", "small cache", "pairs", "sparse", "linear"]
)
def test_model_is_identical_for_any_threads_container_and_order(route):
    shape, arguments, _ = ROUTES[route]
    X, y = blobs(*shape)
    first = SVC(n_jobs=1, **arguments).fit(X, y)
    for other in SVC(n_jobs=3, **arguments).fit(X, y), SVC(**arguments).fit(sp.csr_array(X), y):
        assert_array_equal(dense(other.dual_coef_), first.dual_coef_)
        assert_allclose(
            other.intercept_, first.intercept_, rtol=0, atol=1e-12 * (route == "linear")
        )
    backwards = SVC(**arguments).fit(X[::-1], y[::-1])
    assert_allclose(backwards.decision_function(X), first.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("n_features", [3, 150])
def test_regression_is_certified(n_features):
    X, _ = blobs(1500, n_features)
    y = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(0).normal(size=len(X))
    model = SVR(C=5, gamma=1 / n_features).fit(X, y)
    violation = svr_violation(model, gram(X, X, gamma=model.gamma), y)
    assert violation <= model.tol
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=1e-9)


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_sets_are_thinned_where_violators_are_alike(kind, routes):
    X, _ = blobs(18_000, 2)
    y = np.random.default_rng(0).random(len(X)) < 1 / (1 + np.exp(-X[:, 0]))
    model = kind(C=1, gamma=0.5).fit(X, y)
    scores = (model.decision_function if kind is SVC else model.predict)(X)
    assert "thinned" in routes
    assert_margins_are_optimal(model, y, scores)


def test_categories_that_never_meet_are_skipped_without_loss(routes):
    X, y = blobs(4000, 3)
    X = np.column_stack([X / 5, np.eye(6)[np.arange(4000) // 2 % 6]])
    model = SVC(C=10, gamma=32).fit(X, y)
    violation = svc_violation(model, gram(X, X, gamma=32), y)
    assert "pruning" in routes
    assert violation <= model.tol
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=1e-10)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR])
def test_lines_copied_on_demand_give_the_same_bits_as_a_whole_gram_matrix(kind, routes):
    X, y = blobs(900)
    K = gram(X, X, gamma=0.5)
    whole = kind(kernel="precomputed", n_jobs=5).fit(K, y)
    assert "copied lines" not in routes
    by_lines = kind(kernel="precomputed", n_jobs=1).fit(K, y)
    assert "copied lines" in routes
    assert_array_equal(by_lines.dual_coef_, whole.dual_coef_)


@pytest.mark.parametrize("n_features", [20, 100])
def test_on_few_rows_an_infinite_c_gives_the_model_of_a_huge_one(n_features):
    X, y = np.random.default_rng(0).normal(size=(2, 100, n_features))
    hard, huge = (SVR(C=C).fit(X, 100 * y[:, 0]).predict(X) for C in (np.inf, 1e10))
    assert_allclose(hard, huge, rtol=1e-7)


def test_a_large_precomputed_matrix(routes):
    X, y = blobs(2600, 4, 3)
    K = gram(X, X, gamma=0.5)
    model = SVC(kernel="precomputed").fit(K, y)
    assert "stored" in routes
    assert model.certificate_.status == "optimal"
    assert svc_violation(model, K, y) <= model.tol


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_linear_regression_is_certified(epsilon):
    X, _ = blobs(1500, 5)
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    model = SVR(kernel="linear", C=100, epsilon=epsilon).fit(X + 50, y)
    assert svr_violation(model, X @ X.T, y) <= model.tol
    assert model.n_iter_ < 1000  # the linear solvers did the work


def test_repeated_rows_share_a_multiplier_within_their_bounds():
    X, y = blobs(600, 2)
    X = X.round()
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    model = SVC(C=0.7, gamma=0.5, class_weight={0: 0.3}).fit(X, y, weights)
    assert svc_violation(model, gram(X, X, gamma=0.5), y, weights) <= model.tol
