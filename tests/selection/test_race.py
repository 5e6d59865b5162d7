"""The default search on many rows, with its thresholds lowered so that a few hundred are many."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from widemargin import SVC, SVCCV, SVR, SVRCV, load, save
from widemargin.selection import path, race
from widemargin.selection.sample import FEWEST_OF_A_CLASS, sample_of
from widemargin.selection.study import Study

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix|epsilon=9)")

X, y = blobs(400)
AMOUNTS = np.sin(X[:, 0]) + 0.3 * X[:, 1] + np.random.default_rng(0).normal(0, 0.3, len(X))
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X)).astype(float)


@pytest.fixture(autouse=True)
def _few_are_many(monkeypatch):
    monkeypatch.setattr(race, "FEWEST_ROWS", 200)
    monkeypatch.setattr(race, "FEWEST_IN_FIRST", 40)


def study_of(model, X, y, weights=None):
    return Study.of(model, model, X, y, weights)


def test_few_cells_go_far_and_the_winner_is_fitted_to_all_rows(tmp_path):
    search = SVCCV().fit(X, y)
    table = search.cv_results_
    sizes, counts = np.unique(table["n_rows"], return_counts=True)
    assert len(sizes) == 3
    assert 200 <= sizes[-1] <= 210
    assert counts[-1] <= 10 < counts[0]
    assert len({tuple(cell.items()) for cell in table["params"]}) == len(table["params"])
    assert table["converged"].all()
    assert table["rank_test_score"][search.best_index_] == 1
    assert search.best_score_ == table["mean_test_score"][table["n_rows"] == sizes[-1]].max()
    assert (np.diff(table["n_rows"][table["rank_test_score"].argsort()]) <= 0).all()
    exact = SVC(**search.best_params_).fit(X, y)
    assert_array_equal(search.decision_function(X), exact.decision_function(X))
    save(search, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").cv_results_["n_rows"], table["n_rows"])


def test_the_race_finds_what_the_full_search_does(monkeypatch):
    rows = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    labels = np.sin(6 * rows[:, 0]) * np.sin(6 * rows[:, 1]) > 0  # needs a narrow kernel

    def score(model):
        return model.fit(rows[:1000], labels[:1000]).score(rows[1000:], labels[1000:])

    raced = score(SVCCV(cv=2))
    monkeypatch.setattr(race, "FEWEST_ROWS", np.inf)
    assert raced > score(SVCCV(cv=2)) - 0.02
    assert raced > score(SVC()) + 0.1


def by_function(model, X, y, sample_weight=None):
    return model.score(X, y, sample_weight)


WIDE, CLASSES = blobs(400, 130, 3)


@pytest.mark.parametrize(
    ("search", "plain", "rows", "labels"),
    [
        (SVCCV(scoring="accuracy"), SVC(), sp.csr_matrix(X), y),
        (SVCCV(None, [0.1], scoring=by_function), SVC(), X, y),
        (SVCCV(kernel="linear", scoring="f1_macro"), SVC(kernel="linear"), X + 50, y),
        (SVCCV(kernel="linear", scoring="accuracy"), SVC(kernel="linear"), WIDE + 5, CLASSES),
        (SVCCV([1], multi_class="ovr", scoring="accuracy"), SVC(multi_class="ovr"), WIDE, CLASSES),
        (SVRCV(None, [0.1], scoring="r2"), SVR(), X, AMOUNTS),
        (SVRCV([1], epsilon=9, scoring="r2"), SVR(epsilon=9), X, AMOUNTS),
    ],
    ids=["sparse", "function", "shifted", "matrix", "ovr", "regression", "no support"],
)
def test_a_score_is_that_of_a_fit_to_the_sample_on_all_held_out_rows(search, plain, rows, labels):
    folds = list(GroupKFold(2).split(rows, groups=np.arange(400) // 20))
    search = clone(search).set_params(cv=folds, tol=1e-7).fit(rows, labels, WEIGHTS)
    study = study_of(plain, rows, labels, WEIGHTS)
    _, thinned = sample_of(study, study.folds(folds, None), race.LATER_STAGES[-1].share)
    model = clone(plain).set_params(**search.best_params_, tol=1e-7)
    for number, ((train, test), fold) in enumerate(zip(folds, thinned, strict=True)):
        assert set(fold.train) < set(train)
        model.fit(rows[fold.train], labels[fold.train], WEIGHTS[fold.train])
        score = get_scorer(search.scoring)(
            model, rows[test], labels[test], sample_weight=WEIGHTS[test]
        )
        found = search.cv_results_[f"split{number}_test_score"][search.best_index_]
        assert_allclose(found, score, atol=1e-5)


def test_every_fold_keeps_its_rare_classes():
    labels = np.where(np.arange(400) % 40 == 0, 2, y == y[0])
    study = study_of(SVC(), X, labels)
    folds = study.folds(TimeSeriesSplit(4), None)
    for whole, part in zip(folds, sample_of(study, folds, 0.01)[1], strict=True):
        had, has = (np.bincount(labels[fold.train], minlength=3) for fold in (whole, part))
        assert (has >= np.minimum(had, FEWEST_OF_A_CLASS)).all()
        assert_array_equal(part.test, whole.test)


def test_a_sample_does_not_depend_on_the_order_of_rows():
    def drawn(order):
        study = study_of(SVC(), X[order], y[order])
        return set(order[sample_of(study, [], 0.25)[0].training.members])

    assert drawn(np.arange(400)) == drawn(np.random.default_rng(0).permutation(400))


def test_threads_change_nothing():
    one, two = (SVRCV(cv=2, n_jobs=count).fit(X, AMOUNTS).cv_results_ for count in (1, 2))
    assert one["params"] == two["params"]
    assert_array_equal(one["mean_test_score"], two["mean_test_score"])


@pytest.mark.parametrize(
    ("search", "rows"),
    [(SVCCV([1, 10]), X), (SVCCV(), X[:150]), (SVCCV(kernel="precomputed"), X @ X.T)],
    ids=["listed", "small", "precomputed"],
)
def test_other_searches_see_all_rows(search, rows):
    table = clone(search).set_params(cv=2).fit(rows, y[: len(rows)]).cv_results_
    assert set(table["n_rows"]) == {len(rows)}


def test_out_of_time_the_last_stage_that_judged_its_leader_decides(monkeypatch):
    cell, sizes = path._cell, set()

    def noting(*arguments):
        sizes.add((done := cell(*arguments)).n_rows)
        return done

    monkeypatch.setattr(path, "_cell", noting)
    monkeypatch.setattr("time.time", lambda: 1000.0 * (len(sizes) > 1))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search = SVCCV(max_time=500, n_jobs=1).fit(X, y)
    assert len(sizes) == 2
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    assert search.certificate_.converged


def test_no_time_at_all_still_gives_a_model():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert SVCCV(max_time=1e-9).fit(X, y).predict(X).shape == y.shape
