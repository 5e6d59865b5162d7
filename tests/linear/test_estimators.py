import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

import widemargin
from widemargin import Lasso, LinearClassifier, LinearRegressor, LinearSVC, LinearSVR, Ridge
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import gap
from widemargin.solvers.linear.blocks import LocalBlocks
from widemargin.solvers.linear.problem import LinearProblem
from widemargin.solvers.linear.rows import pack
from widemargin.solvers.linear.survey import surveyed

MODELS = [
    *(kind() for kind in (LinearClassifier, LinearRegressor, LinearSVC, LinearSVR, Ridge, Lasso)),
    LinearClassifier("log_loss", multi_class="ovo"),
    LinearClassifier(solver="sgd", random_state=0),
    LinearRegressor(solver="sgd", random_state=0),
]
IRIS = scale(load_iris().data), load_iris().target
CANCER = load_breast_cancer(return_X_y=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    if getattr(model, "solver", "") == "sgd":  # one long step is not two short ones
        failed = {name for name in failed if "sample_weight_equivalence" not in name}
    assert not failed


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_model_survives_a_file_and_a_pickle_and_a_spoiled_one_is_refused(model, tmp_path):
    model = clone(model).fit(*IRIS)
    widemargin.save(model, tmp_path / "model")
    for copy in (widemargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(IRIS[0]), model.predict(IRIS[0]))
        assert copy.certificate_ == model.certificate_
    model.coef_ = model.coef_[..., 1:]
    with pytest.raises(ValueError, match="coef_ has shape"):
        model._check_loaded()


@pytest.mark.parametrize("scheme", ["ovr", "ovo", "ovo_sum"])
def test_the_schemes_equal_their_binary_problems(scheme):
    X, y = IRIS
    binary = LinearClassifier("log_loss", alpha=0.01, tol=1e-12)
    model = clone(binary).set_params(multi_class=scheme).fit(X, y)
    parts = (OneVsRestClassifier if scheme == "ovr" else OneVsOneClassifier)(binary).fit(X, y)
    coef = np.vstack([part.coef_ for part in parts.estimators_])
    np.testing.assert_allclose(model.coef_, coef if scheme == "ovr" else -coef, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert len(model.certificate_.parts) == 3
    if scheme == "ovo_sum":
        sums = (X @ model.coef_.T + model.intercept_) @ [[1, -1, 0], [1, 0, -1], [0, 1, -1]]
        np.testing.assert_allclose(model.decision_function(X), sums)
    else:
        np.testing.assert_array_equal(model.predict(X), parts.predict(X))


@pytest.mark.parametrize("scheme", ["ovr", "ovo", "ovo_sum"])
def test_a_class_without_weight_is_never_predicted(scheme):
    X, y = np.array([[0.0], [1], [5], [6], [10], [11]]), list("aabbcc")
    model = LinearClassifier("log_loss", multi_class=scheme).fit(X, y, [0, 0, 1, 1, 1, 1])
    assert "".join(model.predict(X)) == "bbbbcc"
    assert not model.predict_proba(X)[:, 0].any()


@pytest.mark.parametrize("kind", [LinearClassifier, LinearSVC])
def test_balanced_weights_count_a_weight_as_copies(kind):
    X, y = IRIS[0][40:120], IRIS[1][40:120]
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = kind(class_weight="balanced").fit(X, y, counts)
    repeated = kind(class_weight="balanced").fit(X.repeat(counts, 0), y.repeat(counts))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)


def test_the_certificate_fails_a_spoiled_model():
    X, y = IRIS[0], 2.0 * (IRIS[1] == 1) - 1
    model = LinearClassifier(alpha=0.01, tol=1e-8).fit(X, y)
    problem = LinearProblem(pack(X, 1.0), y, *model._objective(0, np.ones(150)))
    weights, multipliers = np.append(model.coef_, model.intercept_), 150 * y * model.multipliers_

    def judge(weights, multipliers):
        blocks = LocalBlocks(problem, multipliers, Run(), 0)
        with surveyed(blocks, problem.loss, problem.penalty, weights) as scales:
            return gap.certify(blocks, problem.penalty, scales, weights, 1e-6)

    assert judge(weights, multipliers).converged
    assert not judge(1.05 * weights, multipliers).converged
    assert not judge(weights, y).converged
    assert judge(weights, y).dual <= model.certificate_.primal


@pytest.mark.parametrize(("limit", "value"), [("max_iter", 2), ("max_time", 1e-9)])
def test_a_fit_that_stops_short_says_so_and_can_go_on(limit, value):
    model = LinearClassifier(**{limit: value})
    with pytest.warns(ConvergenceWarning, match=limit):
        model.fit(*CANCER)
    assert (model.certificate_.converged, model.certificate_.status) == (False, limit)
    assert model.certificate_.primal <= 1 + 1e-12
    model.set_params(max_iter=1000, max_time=None, warm_start=True).fit(*CANCER)
    assert model.certificate_.converged
    assert model.fit(*CANCER).n_iter_ == 0


def test_a_warm_start_on_another_problem_still_finds_its_optimum():
    X, y = CANCER
    model = LinearClassifier("squared_hinge", warm_start=True).fit(X, y)
    for change, labels in [({"loss": "hinge"}, y), ({"alpha": 0.1}, y), ({}, 1 - y)]:
        warm = model.set_params(**change).fit(X, labels).certificate_
        cold = clone(model).fit(X, labels).certificate_
        assert warm.primal == pytest.approx(cold.primal, rel=2e-4)
        assert warm.dual <= cold.primal


@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_ctrl_c_leaves_no_thread_and_a_point_to_resume_from(solver, monkeypatch):
    X, y = make_classification(12_000, n_classes=3, n_informative=5, random_state=0)
    reports = iter(range(5))

    def interrupt(*_):
        if next(reports, None) is None:
            raise KeyboardInterrupt

    threads = threading.active_count()
    model = LinearClassifier(solver=solver, warm_start=True, n_jobs=2)
    with monkeypatch.context() as patch:
        patch.setattr(Run, "report", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert threading.active_count() == threads
    assert not hasattr(model, "coef_")
    assert model._cached_resume[0].any()
    assert model.fit(X, y).certificate_.status == {"auto": "optimal", "sgd": "sgd"}[solver]


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: LinearClassifier().fit(*CANCER).coef_, range(8))
    assert all(np.array_equal(first, other) for other in others)
    assert threadpoolctl.threadpool_info() == before


def test_progress_shows_the_gap(capsys):
    LinearClassifier(verbose=True).fit(*IRIS)
    assert "gap" in capsys.readouterr().err


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_overflow_is_named(model):
    X, y = IRIS
    with pytest.raises(ValueError, match="Overflow"):
        clone(model).fit(1e200 * X, y)
    if not is_classifier(model):
        with pytest.raises(ValueError, match="Overflow"):
            clone(model).fit(X, 1e200 * y)


@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_separable_classes_have_no_logistic_minimiser(solver):
    X, y = IRIS[0], IRIS[1] == 0
    with pytest.warns(ConvergenceWarning, match="no minimiser: the classes are separable"):
        model = LinearClassifier("log_loss", penalty=None, solver=solver).fit(X, y)
    assert (model.certificate_.converged, model.certificate_.status) == (False, "no_minimiser")
    assert model.score(X, y) == 1


def test_nor_have_classes_that_are_separable_in_part():
    X, y = IRIS[0], IRIS[1] == 1
    assert LinearClassifier("log_loss", penalty=None).fit(X, y).certificate_.converged
    only_in_one_class = y * (np.arange(150) % 10 == 0)
    with pytest.warns(ConvergenceWarning, match="no minimiser"):
        LinearClassifier("log_loss", penalty=None).fit(np.c_[X, only_in_one_class], y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("loss", "huber"), ("penalty", "l3"), ("alpha", -1), ("batch_size", 0), ("tol", None)],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        LinearClassifier(**{name: value}).fit(*IRIS)
