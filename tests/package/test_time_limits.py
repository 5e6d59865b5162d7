"""Past `max_time`, long work is abandoned. `benchmarks/stopping.py` times that on a real clock."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from widemargin.certificate import UNVERIFIED
from widemargin.native import threads
from widemargin.solvers import driver
from widemargin.solvers.linear import ridge
from widemargin.svm import tasks

pytestmark = pytest.mark.filterwarnings("ignore:(A class has fewer|max_time left no time)")


@pytest.fixture
def late(monkeypatch):
    """Fit with the grace over from the start."""

    def late(model, *data):
        with monkeypatch.context() as patch:
            patch.setattr(driver, "GRACE", -1e6)
            with pytest.warns(ConvergenceWarning, match="max_time"):
                return model.set_params(max_time=1e-9).fit(*data)

    return late


@pytest.mark.parametrize(
    "model", [wm.OneClassSVM(), wm.NuSVC(), wm.NuSVC(probability=True)], ids=repr
)
def test_a_start_that_is_dear_to_verify_is_left_unverified(model, late, monkeypatch, tmp_path):
    X, y = blobs(6000, 20)
    run, cycles = threads.Threads.run, []
    monkeypatch.setattr(threads.Threads, "run", lambda *a: run(*a) or cycles.append(a[3]))
    model = late(clone(model), X, y)
    assert max(cycles) < threads.WORTH_STOPPING
    assert model.certificate_.parts == (UNVERIFIED,)
    assert 0.3 < np.mean(model.predict(X) == 1) < 0.99
    wm.save(model, tmp_path / "model")
    resumed = wm.load(tmp_path / "model").set_params(max_time=None, warm_start=True).fit(X, y)
    assert resumed.certificate_.converged


@pytest.mark.parametrize(
    ("model", "n_reached"),
    [
        (wm.SVC(), 256),
        (wm.SVC(probability=True), 256),
        (wm.LinearSVC(multi_class="ovo"), 1),
        (wm.LinearClassifier(solver="sgd", multi_class="ovo"), 1),
    ],
    ids=repr,
)
def test_problems_that_time_did_not_reach_are_not_posed(model, n_reached, late, monkeypatch):
    monkeypatch.setattr(tasks, "VARIABLES_AT_ONCE", 256 * 10)
    X, y = blobs(200, 4, 40)
    model = late(clone(model), X, y)
    assert model.certificate_.parts.count(UNVERIFIED) == 780 - n_reached
    assert (model.certificate_.kkt_violation, model.certificate_.gap) == (None, None)
    assert model.predict(X).shape == y.shape


def test_a_late_warm_start_loses_no_earlier_solution(late):
    X, y = blobs(200, 4, 40)
    model = late(wm.SVC(warm_start=True).fit(X, y), X, y)
    assert model.set_params(max_time=None).fit(X, y).n_iter_.sum() == 0


def test_a_search_with_no_time_for_one_cell_takes_the_middle_one(late):
    model = late(wm.SVCCV([0.1, 1, 10], [0.1]), *blobs(200, 4, 40))
    assert model.best_params_["C"] == 1
    assert np.isnan(model.best_score_)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "svd"])
@pytest.mark.parametrize("shape", [(1200, 600), (600, 9000)])
def test_ridge_gives_up_its_closed_form(shape, solver, late):
    X = np.random.default_rng(0).normal(size=shape)
    model = late(wm.Ridge(solver=solver), X, X[:, 0])
    assert model.certificate_.status == "max_time"
    assert not model.coef_.any()


@pytest.mark.parametrize("alpha", [0, 2])
@pytest.mark.parametrize("shape", [(90, 30), (30, 90)])
def test_a_large_svd_gives_way_to_qr_while_the_rank_is_full(shape, alpha, monkeypatch):
    random = np.random.default_rng(0)
    X, y, weights = (
        random.normal(size=shape),
        random.normal(size=(shape[0], 2)),
        random.random(shape[0]),
    )
    expected = wm.Ridge(alpha, solver="svd").fit(X, y, weights).coef_
    svd, calls = ridge.scipy.linalg.svd, []
    monkeypatch.setattr(ridge.scipy.linalg, "svd", lambda *a, **k: calls.append(1) or svd(*a, **k))
    monkeypatch.setattr(ridge, "QUICK_SVD", 0)
    monkeypatch.setattr(ridge, "SLAB_WORK", 0)
    assert_allclose(wm.Ridge(alpha, solver="svd").fit(X, y, weights).coef_, expected, atol=1e-11)
    assert len(calls) == (alpha == 0 and shape == (30, 90))  # centring costs wide rows a rank
