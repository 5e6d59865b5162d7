"""`SVMRFE` and `nested_cv`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, RFECV, SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVMRFE, kernels, nested_cv
from widemargin.selection import importance
from widemargin.selection.elimination import Features
from widemargin.solvers.driver import Run

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix)")

PEER = svm.SVC(kernel="linear", tol=1e-8)


def planted(n_rows=100, n_features=300, seed=0):
    """The first four features differ between the classes."""
    X, y = np.random.default_rng(seed).normal(size=(n_rows, n_features)), np.arange(n_rows) % 2
    X[:, :4] += 2 * y[:, None]
    return X, y


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("count", "step"), [(1, 1), (5, 7), (0.25, 0.1)])
@pytest.mark.parametrize("cache_size", [200, 0.001], ids=["products", "rows"])
def test_ranking_is_that_of_scikit_learn(n_classes, count, step, cache_size):
    X, y = blobs(40, 60, n_classes)
    ours = SVMRFE(count, step, tol=1e-8, cache_size=cache_size).fit(X, y)
    theirs = RFE(PEER, n_features_to_select=count, step=step).fit(X, y)
    assert_array_equal(ours.ranking_, theirs.ranking_)
    assert_array_equal(ours.transform(X), theirs.transform(X))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_wide_data_is_ranked_exactly_at_the_default_tol():
    X, y = blobs(30, 400)
    expected = RFE(PEER, n_features_to_select=30).fit(X, y).ranking_
    assert_array_equal(SVMRFE(30).fit(X, y).ranking_, expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_neither_container_nor_offsets_change_the_ranking(kernel):
    X, y = blobs(50, 30, density=0.3)
    model = SVMRFE(2, kernel=kernel, gamma=0.1, tol=1e-8)
    expected = model.fit(X, y).ranking_
    X[:, ::3] += 1e7
    for rows in (X, sp.csr_array(X)):
        assert_array_equal(model.fit(rows, y).ranking_, expected)


def test_subtracting_a_huge_feature_leaves_no_rounding_behind():
    X = blobs(20, 100)[0] * np.where(np.arange(100) == 3, 1e9, 1)
    with Run() as run:
        features = Features(X, shift=False, keeps_products=True, run=run)
        for _ in range(95):
            features.remove_least(np.zeros(features.count), 1)
            rest = X[:, features.numbers]
            error = features.products[:, :20] - rest @ rest.T
            assert np.abs(error).max() < 1e-14 * np.square(rest).sum()


def test_halving():
    ranking = SVMRFE(3, "halve").fit(*blobs(30, 20)).ranking_
    assert np.bincount(ranking).tolist() == [0, 3, 2, 5, 10]


def slow_ranking(X, y, kernel, **arguments):
    """Guyon's criterion, straight from its definition."""
    kept, ranking = list(range(X.shape[1])), np.ones(X.shape[1], int)
    while len(kept) > 1:
        gamma = arguments.get("gamma", 1 / (len(kept) * X[:, kept].var()))
        model = svm.SVC(kernel=kernel, gamma=gamma, coef0=1, tol=1e-8).fit(X[:, kept], y)
        beta, vectors = model.dual_coef_[0], model.support_vectors_
        rests = (np.delete(vectors, place, 1) for place in range(len(kept)))
        norms = [beta @ gram(rest, rest, kernel, gamma, coef0=1) @ beta for rest in rests]
        rank = len(kept)
        ranking[kept.pop(int(np.argmax(norms)))] = rank
    return ranking


@pytest.mark.parametrize("cache_size", [200, 0.001], ids=["products", "rows"])
def test_other_kernels_rank_by_the_change_in_the_norm(cache_size, monkeypatch):
    monkeypatch.setattr(importance, "ENTRIES_AT_ONCE", 1000)
    X, y = blobs(60, 8)
    for kernel in ("rbf", "poly"):
        model = SVMRFE(1, kernel=kernel, coef0=1, tol=1e-8, cache_size=cache_size).fit(X, y)
        assert_array_equal(model.ranking_, slow_ranking(X, y, kernel))
    squared = kernels.RBF(0.1) * kernels.RBF(0.1)
    model = SVMRFE(1, kernel=squared, tol=1e-8, cache_size=cache_size).fit(X, y)
    assert_array_equal(model.ranking_, slow_ranking(X, y, "rbf", gamma=0.2))


def test_the_rbf_finds_features_that_matter_only_together():
    X = np.random.default_rng(0).normal(size=(300, 12))
    selector = SVMRFE(2, kernel="rbf").fit(X, X[:, 4] * X[:, 9] > 0)
    assert selector.get_support(indices=True).tolist() == [4, 9]


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
@pytest.mark.parametrize("cache_size", [200, 0.001], ids=["products", "rows"])
def test_the_count_is_chosen_as_rfecv_chooses_it(scoring, cache_size):
    X, y = blobs(60, 12, 3)
    ours = SVMRFE(cv=3, scoring=scoring, tol=1e-8, cache_size=cache_size).fit(X, y)
    theirs = RFECV(PEER, cv=3, scoring=scoring).fit(X, y)
    for name, column in ours.cv_results_.items():
        assert_allclose(column, theirs.cv_results_[name], err_msg=name)
    assert_array_equal(ours.ranking_, theirs.ranking_)


@pytest.mark.parametrize("scoring", [None, "f1_macro", lambda model, X, y: -abs(model.C - 0.1)])
def test_c_is_chosen_along_with_the_count(scoring):
    X, y = blobs(60, 8, 3)
    arguments = {"cv": 3, "scoring": scoring, "tol": 1e-8}
    model = SVMRFE(Cs=[10, 0.001, 0.1], **arguments).fit(X, y)
    table = pd.DataFrame(model.cv_results_)
    for C, rows in table.groupby("C"):
        for name, column in SVMRFE(C=C, **arguments).fit(X, y).cv_results_.items():
            assert_allclose(rows[name], column)
    table["loss"] = -table["mean_test_score"].round(12)
    best = table.sort_values(["loss", "n_features", "C"]).iloc[0]
    assert model.best_params_ == {"n_features_to_select": best["n_features"], "C": best["C"]}
    assert (model.n_features_, model.C_) == (best["n_features"], best["C"])
    again = SVMRFE(**model.best_params_, tol=1e-8).fit(X, y)
    assert_array_equal(model.ranking_, again.ranking_)
    assert_allclose(model.decision_function(X), again.decision_function(X))


def test_c_is_chosen_for_a_fixed_count():
    X, y = blobs(60, 12)
    Cs = [0.001, 0.1, 10]
    ours = SVMRFE(3, 2, Cs=Cs, cv=3, tol=1e-8).fit(X, y)
    selector = RFE(PEER, n_features_to_select=3, step=2)
    theirs = GridSearchCV(selector, {"estimator__C": Cs}, cv=3).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_params_ == {"C": theirs.best_params_["estimator__C"]}
    assert_array_equal(ours.ranking_, theirs.best_estimator_.ranking_)


def test_ties_go_to_fewer_features_and_then_to_the_smaller_c():
    def scorer(model, X, y):
        return float(X.shape[1] >= 3 or (X.shape[1] == 2 and model.C > 1))

    model = SVMRFE(Cs=[9, 1, 4], cv=2, scoring=scorer).fit(*blobs(30, 4))
    assert model.best_params_ == {"n_features_to_select": 2, "C": 4}


@pytest.mark.parametrize("Cs", [[], [0], [1, np.inf], 3, "all"])
def test_bad_values_of_c_are_refused(Cs):
    with pytest.raises((TypeError, ValueError), match="Cs"):
        SVMRFE(Cs=Cs).fit(*blobs(30))


def test_the_positive_class_may_be_text():
    X, y = blobs(60, 6)
    expected = SVMRFE(scoring="recall", tol=1e-8).fit(X, y).cv_results_["mean_test_score"]
    model = SVMRFE(scoring="recall", positive="a", tol=1e-8).fit(X, np.array(["b", "a"])[y])
    assert_allclose(model.cv_results_["mean_test_score"], expected)


def test_a_selector_from_before_cs_and_positive_still_works():
    X, y = blobs(30)
    old = SVMRFE(2, C=3).fit(X, y)
    del old.Cs, old.positive
    old = pickle.loads(pickle.dumps(old))
    assert old.C_ == 3
    assert_array_equal(clone(old).fit(X, y).ranking_, old.ranking_)


def test_an_uncertified_step_is_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        SVMRFE(2, max_iter=2).fit(*blobs(600, 4))
    assert any("inside SVMRFE" in str(warning.message) for warning in caught)


def test_planted_features_are_found():
    X, y = planted()
    assert SVMRFE(4, C=0.01).fit(X, y).get_support(indices=True).tolist() == [0, 1, 2, 3]
    result = nested_cv(make_pipeline(StandardScaler(), SVMRFE(4, "halve", C=0.01)), X, y)
    assert_array_equal(result.feature_frequency, np.arange(300) < 4)
    assert result.mean > 0.9


def test_pure_noise_scores_near_chance():
    honest, leaked, chosen, y = [], [], [], np.arange(60) % 2
    for seed in range(5):
        X, selector = np.random.default_rng(seed).normal(size=(60, 7000)), SVMRFE(64, "halve")
        honest.append(nested_cv(selector, X, y).mean)
        leaked.append(cross_val_score(PEER, selector.fit_transform(X, y), y).mean())
        chosen.append(SVMRFE(step="halve").fit(X, y).cv_results_["mean_test_score"].mean())
    assert np.mean(honest) < 0.6
    assert np.mean(chosen) < 0.6
    assert np.mean(leaked) > 0.99


def test_nested_scores_are_those_of_the_whole_search_in_each_fold():
    X, y = blobs(90)
    grid = {"C": [0.1, 10], "gamma": [0.03, 1]}
    expected = cross_val_score(GridSearchCV(PEER, grid), X, y, cv=3, scoring="roc_auc")
    result = nested_cv(GridSearchCV(PEER, grid), X, y, cv=3, scoring="roc_auc")
    assert_allclose(result.scores, expected)
    assert result.std == pytest.approx(expected.std())
    assert result.feature_frequency is None
    assert [set(chosen) for chosen in result.best_params] == [{"C", "gamma"}] * 3
    on_gram = nested_cv(SVCCV([1, 10], kernel="precomputed", tol=1e-8), gram(X, X), y)
    assert_allclose(on_gram.scores, nested_cv(SVCCV([1, 10], [1], tol=1e-8), X, y).scores)


def test_groups_weights_and_names_pass_through_a_pipeline():
    X, y = planted(60, 20)
    frame = pd.DataFrame(X).add_prefix("gene")
    steps = StandardScaler(), SelectKBest(k=10), SVMRFE(4, C=0.01)
    pipeline = make_pipeline(*steps, SVCCV([1], [0.1], cv=GroupKFold(2)))
    weights = np.where(np.arange(60) % 10 == 0, 0.0, 1.0)
    labels = pd.Series(np.where(weights, y, 1 - y))  # wrong wherever they do not count
    arguments = {"cv": GroupKFold(3), "groups": np.arange(60) // 10, "sample_weight": weights}
    result = nested_cv(pipeline, frame, labels, **arguments)
    assert result.mean > 0.92
    assert result.feature_frequency.sum() == pytest.approx(4)
    often = result.feature_names[result.feature_frequency > 0.5]
    assert often.tolist() == ["gene0", "gene1", "gene2", "gene3"]
    assert nested_cv(SVC(), X.tolist(), y.tolist()).best_params == [{}] * 5
