"""Time, memory, Ctrl-C, progress, and what a search says when it cannot go on."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
from reference import blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from widemargin import SVCCV, SVMRFE, SVRCV
from widemargin.native.threads import Threads
from widemargin.selection import path

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix)")

X, y = blobs(80)


def test_an_uncertified_cell_is_marked():
    with pytest.warns(ConvergenceWarning, match=r"1 of 2 settings are not certified.*max_iter"):
        search = SVCCV([1e-3, 1e4], [0.1], max_iter=80, refit=False).fit(X, y)
    assert search.cv_results_["converged"].tolist() == [True, False]


def test_max_time_returns_the_best_so_far(monkeypatch):
    cell, done = path._cell, []
    monkeypatch.setattr(path, "_cell", lambda *arguments: done.append(1) or cell(*arguments))
    monkeypatch.setattr("time.time", lambda: 1000.0 * len(done))
    with pytest.warns(ConvergenceWarning, match="4 of 6 settings.*max_time"):
        search = SVCCV([1, 10], [0.01, 0.1, 1], max_time=500, n_jobs=1).fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert np.isfinite(scores).tolist() == [False, True, False] * 2
    assert search.best_score_ == np.nanmax(scores)
    assert search.certificate_.converged


def test_a_generous_max_time_cuts_nothing_short():
    search = SVCCV([0.01, 1], [0.1], max_time=600).fit(*blobs(3000))
    assert search.cv_results_["converged"].all()


def test_no_time_at_all_still_gives_a_model():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search = SVCCV(max_time=1e-9).fit(X, y)
    assert not search.cv_results_["converged"].any()
    assert search.predict(X).shape == y.shape


@pytest.mark.parametrize("model", [SVCCV(n_jobs=1), SVCCV(n_jobs=2), SVMRFE(kernel="rbf")])
def test_ctrl_c_leaves_no_thread_and_the_last_fit(monkeypatch, model):
    before, run, calls = model.fit(X, y).decision_function(X), Threads.run, []

    def interrupting(*arguments):
        calls.append(1)
        if len(calls) == 20:
            _thread.interrupt_main()
        run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Threads, "run", interrupting)
        with pytest.raises(KeyboardInterrupt):
            model.fit(*blobs(600, 3, 3))
    assert not [thread for thread in threading.enumerate() if "widemargin" in thread.name]
    assert np.array_equal(model.decision_function(X), before)


def test_progress_goes_to_standard_error(capsys):
    SVCCV([1, 10], [0.1, 1], verbose=True, refit=False).fit(X, y)
    printed = capsys.readouterr()
    assert "4/4" in printed.err
    assert not printed.out


def test_memory_stays_near_the_budget_when_the_matrix_does_not_fit():
    X, y = blobs(4000, 128)  # a matrix is 122 MB, or 61 in float32
    search = SVCCV([1, 4], [0.003], cv=3, cache_size=8, refit=False)
    search.fit(X, y)  # compiles
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert search.cv_results_["converged"].all()
    assert peak < (8 + 40) * 2**20  # any fit also has copies of X, and its working sets


def test_a_class_with_fewer_rows_than_folds_is_named():
    labels = np.array(["common", "usual"])[y]
    labels[:3] = "rare"
    with pytest.warns(UserWarning, match=r"Class rare has fewer rows \(3\) than there are folds"):
        SVCCV([1], [0.1]).fit(X, labels)
    with pytest.raises(ValueError, match=r"Class 0 has fewer rows \(3\)"):
        SVCCV().fit(X[:6], y[:6])
    with pytest.raises(ValueError, match="Fold 0 has only one class"):
        SVCCV(cv=KFold(2)).fit(X, np.sort(y))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVCCV(Cs=[]), "Cs is empty"),
        (SVCCV(gammas=["scale", 0.1]), "For 'scale', give the `gamma_`"),
        (SVCCV(gammas=np.zeros(0)), "gammas is empty"),
        (SVRCV(epsilons=[]), "epsilons is empty"),
        (SVCCV(Cs=10), "'Cs' parameter must be a list"),
        (SVCCV(Cs=[1, 0]), "'Cs'.*Got 0"),
        (SVCCV(Cs=[np.inf]), "'Cs'.*Got inf"),
        (SVCCV(gammas=[1], kernel="linear"), "makes no use"),
        (SVCCV(cv=1), "'cv'"),
        (SVCCV(cv=iter([])), "no fold"),
        (SVCCV(tol=-1), "'tol'"),
        (SVCCV(scoring="acuracy"), "acuracy"),
        (SVCCV(scoring=["f1", "recall"]), "'refit'"),
        (SVCCV(scoring=lambda *_: 1 / 0), "scorer <lambda> failed: ZeroDivisionError"),
        (SVCCV(scoring=lambda *_: "good"), "must return a number"),
        (SVCCV(scoring=lambda *_: np.nan), "NaN on some fold for every candidate"),
        (SVCCV(scoring="neg_log_loss"), "neg_log_loss failed.*probability=True"),
        (SVMRFE(scoring=["f1"]), "one metric"),
        (SVMRFE(step="half"), "'step'"),
        (SVMRFE(step=0), "'step'"),
        (SVMRFE(1.5), "'n_features_to_select'"),
        (SVMRFE(kernel="precomputed"), "fewer features"),
    ],
)
def test_refusals_name_the_cause(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y)


def test_cells_that_score_nan_are_passed_over_with_a_warning():
    search = SVCCV([1, 2], [0.1], scoring=lambda model, X, y: np.nan if model.C == 1 else 0.5)
    with pytest.warns(UserWarning, match="NaN in 1 of 2 settings"):
        assert search.fit(X, y).best_params_["C"] == 2


def test_a_scorer_without_weights_says_so():
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        SVCCV([1], [0.1], scoring=lambda model, X, y: 1.0).fit(X, y, np.ones(80))
