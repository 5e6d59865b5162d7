"""The tuners against `GridSearchCV`, and the grid that they choose for themselves."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram
from sklearn import model_selection, svm
from sklearn.datasets import make_moons
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV

from widemargin import SVC, SVCCV, SVRCV, kernels
from widemargin.selection import path, workspace
from widemargin.solvers.kernel.decomposition import Decomposition

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix)")

CS, GAMMAS = [30.0, 0.1, 2.0], [0.05, 0.5]
GRID = {"C": CS, "gamma": GAMMAS}


def assert_same_scores(ours, theirs, atol=1e-9):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_.keys() == {*theirs.cv_results_, "converged"}
    assert ours.cv_results_["converged"].all()
    for name, column in theirs.cv_results_.items():
        if name.startswith("param_") or ("_test_" in name and "rank" not in name):
            assert_allclose(ours.cv_results_[name], column, atol=atol, err_msg=name)


@pytest.fixture(params=["rows", "products", "one matrix"])
def route(request, monkeypatch):
    """Arguments for each way to the kernel values. The test fails unless a search took that way."""
    monkeypatch.setattr(workspace, "WIDE", 1000 if request.param == "rows" else 0)
    if request.param == "one matrix":
        monkeypatch.setattr(workspace.SearchWorkspace, "_room", 1)
    matrices, solver = Mock(wraps=workspace.kernel_matrix), Mock(wraps=workspace.solver_for)
    monkeypatch.setattr(workspace, "kernel_matrix", matrices)
    monkeypatch.setattr(workspace, "solver_for", solver)
    yield {"tol": 1e-8}
    read_a_matrix = any("convex" in call.kwargs for call in solver.call_args_list)
    assert read_a_matrix == (request.param != "rows")
    assert matrices.called == (request.param == "products")


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classifier_matches_grid_search(route, n_classes):
    X, codes = blobs(150, 4, n_classes)
    y = np.array(list("dcba"))[codes]
    ours = SVCCV(CS, GAMMAS, **route).fit(X, y)
    theirs = GridSearchCV(svm.SVC(tol=1e-8), GRID).fit(X, y)
    assert_same_scores(ours, theirs)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.best_params_ == ours.cv_results_["params"][ours.best_index_]
    assert_array_equal(ours.predict(X), svm.SVC(**ours.best_params_).fit(X, y).predict(X))


def test_regressor_matches_grid_search(route):
    X, _ = blobs(150)
    y = np.sin(X[:, 0]) + X[:, 1]
    ours = SVRCV(CS, GAMMAS, epsilons=[0.3, 0.05], **route).fit(X, y)
    theirs = GridSearchCV(svm.SVR(tol=1e-8), GRID | {"epsilon": [0.3, 0.05]}).fit(X, y)
    assert_same_scores(ours, theirs, 1e-4)
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


def test_other_kernels_match_grid_search(route):
    X, y = blobs(150, 4, 3)
    poly = {"kernel": "poly", "coef0": 1.0}
    assert_same_scores(
        SVCCV(CS, [0.1], degrees=[2, 3], **poly, **route).fit(X, y),
        GridSearchCV(SVC(tol=1e-8, **poly), {"C": CS, "gamma": [0.1], "degree": [2, 3]}).fit(X, y),
    )
    mixed = kernels.Laplacian(0.3) + kernels.Linear()
    for kernel, rows in [("linear", X + 1e6), (mixed, X), ("precomputed", gram(X, X)), (gram, X)]:
        assert_same_scores(
            SVCCV(CS, kernel=kernel, **route).fit(rows, y),
            GridSearchCV(SVC(kernel=kernel, tol=1e-8), {"C": CS}).fit(rows, y),
        )


def test_distances_keep_their_digits_between_far_clusters(route):
    X, y = blobs(150)
    X[:74] += 1e8
    cv = model_selection.KFold(3, shuffle=True, random_state=0)
    ours = SVCCV(CS, [0.5], cv=cv, **route).fit(X, y)
    theirs = GridSearchCV(svm.SVC(kernel="precomputed", tol=1e-8), {"C": CS}, cv=cv)
    expected = theirs.fit(gram(X, X, gamma=0.5), y).cv_results_["mean_test_score"]
    assert_allclose(ours.cv_results_["mean_test_score"], expected)


def test_a_scorer_can_ask_for_log_probabilities():
    X, y = blobs(90, 4, 3)
    scoring = make_scorer(lambda y, logs: logs.mean(), response_method=["predict_log_proba"])
    arguments = {"probability": True, "random_state": 0, "tol": 1e-8}
    ours = SVCCV([1.0], [0.5], scoring=scoring, **arguments).fit(X, y)
    theirs = GridSearchCV(SVC(**arguments), {"C": [1.0], "gamma": [0.5]}, scoring=scoring)
    assert ours.best_score_ == pytest.approx(theirs.fit(X, y).best_score_, abs=1e-5)


def test_without_free_vectors_the_intercept_is_that_of_a_fresh_fit():
    def mean_score(model, X, y):
        return model.decision_function(X).mean()

    grid, arguments = {"C": [0.01, 0.03, 0.1], "gamma": [0.05]}, {"scoring": mean_score}
    for seed in range(6):
        X, y = blobs(70, seed=seed)
        ours = SVCCV(*grid.values(), tol=1e-8, **arguments).fit(X, y)
        assert_same_scores(ours, GridSearchCV(SVC(tol=1e-8), grid, **arguments).fit(X, y), 1e-6)


def test_held_out_scores_are_float64_along_a_path_that_leaves_float32():
    X, y = blobs(2000, 2)
    Cs, split = 8.0 ** np.arange(-1, 7), [(np.arange(400, 2000), np.arange(400))]

    def mean_margin(model, X, y):
        return np.mean(model.decision_function(X) * (2 * y - 1))

    arguments = {"cv": split, "scoring": mean_margin, "refit": False}
    ours = SVCCV(Cs, [0.01], tol=1e-5, **arguments).fit(X, y)
    theirs = GridSearchCV(SVC(tol=1e-5), {"C": Cs, "gamma": [0.01]}, **arguments).fit(X, y)
    assert_same_scores(ours, theirs, 1e-4)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.GroupKFold(3),
        model_selection.LeaveOneOut(),
        model_selection.TimeSeriesSplit(3),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        [(np.random.default_rng(0).integers(40, size=40), np.arange(30, 45))],
        [(np.arange(45) % 3 > 0, np.arange(45) < 20)],  # with a class that the fold never saw
    ],
    ids=["groups", "one out", "time", "repeated", "bootstrap", "masks"],
)
def test_any_splitter(cv):
    X, y = blobs(45, 4, 3)
    X[30:36] = X[:6]  # copies, which the folds part
    groups = np.arange(45) // 5 if type(cv).__name__ == "GroupKFold" else None
    ours = SVCCV(CS, [0.3], cv=cv, tol=1e-8).fit(X, y, groups=groups)
    theirs = GridSearchCV(svm.SVC(tol=1e-8), {"C": CS, "gamma": [0.3]}, cv=cv)
    assert_same_scores(ours, theirs.fit(X, y, groups=groups))


def test_folds_too_many_to_keep_are_solved_in_groups(monkeypatch):
    X, y = blobs(100)
    expected = SVCCV(CS, GAMMAS, cv=6, tol=1e-8).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(workspace.SearchWorkspace, "folds_at_once", 2)
    found = SVCCV(CS, GAMMAS, cv=6, tol=1e-8).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(found, expected)


@pytest.mark.parametrize("multi_class", ["ovo", "ovo_sum", "ovr"])
def test_weights_act_as_copies_in_fits_and_scores(multi_class):
    X, y = blobs(90, 4, 3)
    weights, fold = np.random.default_rng(0).integers(4, size=90), np.arange(90) // 30
    arguments = {"class_weight": "balanced", "multi_class": multi_class, "tol": 1e-8}
    cv, repeated_cv = map(model_selection.PredefinedSplit, (fold, fold.repeat(weights)))
    ours = SVCCV(CS, GAMMAS, cv=cv, **arguments).fit(sp.csr_array(X), y, weights)
    theirs = GridSearchCV(SVC(**arguments), GRID, cv=repeated_cv, scoring="balanced_accuracy")
    assert_same_scores(ours, theirs.fit(X.repeat(weights, 0), y.repeat(weights)))


def test_any_scorer_sees_the_folds_model():
    X, y = blobs(80)
    scoring = {
        "auc": "roc_auc",
        "f1": "f1",
        "size": lambda model, X, y: -len(model.support_) * model.C,
        "elsewhere": lambda model, X, y: model.decision_function(X + 1).mean(),
        "loss": "neg_log_loss",
    }
    plain = {name: scorer for name, scorer in scoring.items() if name != "loss"}
    for metrics, arguments in [(plain, {}), ({"auc": scoring["loss"]}, {"probability": True})]:
        arguments |= {"tol": 1e-8, "random_state": 0}
        ours = SVCCV(CS, [0.1], cv=2, scoring=metrics, refit="auc", **arguments).fit(X, y)
        grid = {"C": CS, "gamma": [0.1]}
        theirs = GridSearchCV(SVC(**arguments), grid, cv=2, scoring=metrics, refit="auc").fit(X, y)
        assert_same_scores(ours, theirs, 1e-6)
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_refit_may_be_a_rule_or_off():
    X, y = blobs(60)
    assert SVCCV(CS, GAMMAS, refit=lambda table: 1).fit(X, y).best_estimator_.gamma == 0.5
    search = SVCCV(CS, GAMMAS).fit(X, y).set_params(refit=False).fit(X, y)
    with pytest.raises(AttributeError, match="refit=False"):
        search.predict(X)


def test_ties_go_to_the_smoother_model():
    X, y = blobs(60)
    search = SVCCV([100, 1, 10], [0.3, 0.01, 0.1]).fit(X + 9 * y[:, None], y)
    assert_array_equal(search.cv_results_["mean_test_score"], 1)
    assert search.best_params_ == {"C": 1, "gamma": 0.01}


def test_a_larger_c_is_free_once_no_multiplier_is_at_its_bound(monkeypatch):
    X, y = blobs(60)
    solve, bounds = Decomposition.solve, []

    def counted(self, problems):
        problems = list(problems)
        bounds.extend(problem.upper.max() for problem in problems)
        return solve(self, problems)

    monkeypatch.setattr(Decomposition, "solve", counted)
    SVCCV([0.5, 1024, 2048, 4096], [1], refit=False).fit(X, y)
    assert bounds == [0.5] * 5 + [1024] * 5


def test_threads_and_pickled_tasks_change_nothing(monkeypatch):
    X, y = blobs(300, 4, 3)

    def scores(**arguments):
        return SVRCV(CS, [0.1, 0.3, 1], **arguments).fit(X, y).cv_results_["split2_test_score"]

    def elsewhere(shared, tasks, on_cell):
        return [path.run_task(*pickle.loads(pickle.dumps((shared, task)))) for task in tasks[::-1]]

    expected = scores(n_jobs=1)
    assert_array_equal(scores(n_jobs=3), expected)
    monkeypatch.setattr("widemargin.selection.search.map_anywhere", elsewhere)
    assert_array_equal(scores(), expected)


def test_the_default_grid_follows_the_scale_of_the_data():
    X, y = make_moons(150, noise=0.25, random_state=0)
    plain, stretched = SVCCV().fit(X, y), SVCCV().fit(1024 * X + [1e9, 0], y)
    assert plain.best_score_ > 0.9
    assert stretched.best_score_ == pytest.approx(plain.best_score_)
    assert stretched.best_params_["gamma"] * 1024**2 == pytest.approx(plain.best_params_["gamma"])
    cells = np.log2([list(cell.values()) for cell in plain.cv_results_["params"]]).round(9)
    assert len(np.unique(cells, axis=0)) == len(cells)
    assert np.isclose(cells % 1, 0.5).any()  # the finest step

    target = X[:, 0] ** 2 + X[:, 1]
    small, large = (SVRCV(epsilon=0.1 * unit, cv=3).fit(X, unit * target) for unit in (1, 4096))
    assert large.best_score_ == pytest.approx(small.best_score_, abs=1e-3)


def test_the_default_grid_widens_towards_a_best_cell_beyond_its_edge():
    x = np.random.default_rng(0).uniform(size=(400, 1))
    search = SVCCV().fit(x, (x[:, 0] * 24).astype(int) % 2)
    assert search.best_params_["gamma"] > 16 / x.var()
    assert search.best_score_ > 0.9
