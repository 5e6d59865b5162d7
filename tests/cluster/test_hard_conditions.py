"""Clusters that are short of memory, of files, of workers or of time; and data that misleads."""

import os

import dask
import dask.array as da
import joblib
import numpy as np
import psutil
import pytest
from dask_data import blobs, uneven
from distributed import Client
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVCCV, Lasso, LinearRegressor, LinearSVC, LinearSVR, NuSVC
from widemargin.backends.dask import operator, session, store
from widemargin.certificate import UNVERIFIED
from widemargin.cli.cluster import local_cluster
from widemargin.native.threads import thread_count
from widemargin.solvers import driver

X, y = blobs(400)


@pytest.fixture
def own_cluster():
    """Workers in this process, which a test may spoil."""

    def start(n_workers):
        return local_cluster(
            n_workers, processes=False, host=None, threads_per_worker=3, memory_limit="99GB"
        )

    return start


@pytest.mark.parametrize("n_paused", [1, 2])
@pytest.mark.parametrize("model", [SVC(max_time=10), LinearSVC(), SVCCV([1], [1])], ids=str)
def test_a_paused_worker_is_named_or_done_without(model, n_paused, own_cluster, monkeypatch):
    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9

    monkeypatch.setattr(session, "PATIENCE", 0.2)
    with own_cluster(2) as cluster, Client(cluster) as client:
        client.run(pause, workers=list(client.nthreads())[:n_paused])
        while sum(w.status.name == "paused" for w in cluster.scheduler.workers.values()) < n_paused:
            client.nthreads()
        rows = X if isinstance(model, SVCCV) else uneven(X)
        if n_paused == 1 and not isinstance(model, SVC):  # these leave the choice of worker to Dask
            assert clone(model).fit(rows, y).certificate_.converged
            return
        with pytest.raises(MemoryError, match=r"stays paused.*memory limit"):
            clone(model).fit(rows, y)


def test_threads_in_a_task_and_after_a_local_cluster(own_cluster, monkeypatch):
    with own_cluster(1) as cluster, Client(cluster) as client:
        assert client.submit(thread_count, None).result() == 3
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    for name, value in dask.config.get("distributed.nanny.pre-spawn-environ").items():
        monkeypatch.setenv(name, str(value))
    assert thread_count(None) == 16
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_")  # then OMP_NUM_THREADS is the user's own
    assert thread_count(None) == 1


@pytest.mark.skipif(os.name != "posix", reason="counts file descriptors")
def test_spilled_blocks_hold_no_file_open(own_cluster, monkeypatch):
    monkeypatch.setattr(store, "ROOM", 0)
    arrays, counts = store.Store.arrays, []
    monkeypatch.setattr(
        store.Store,
        "arrays",
        lambda self: counts.append(psutil.Process().num_fds()) or arrays(self),
    )
    with own_cluster(1) as cluster, Client(cluster):
        before = psutil.Process().num_fds()
        assert LinearSVC().fit(da.from_array(X, (4, -1)), y).certificate_.converged
    assert max(counts) < before + 30


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=str)
def test_an_adaptive_cluster_may_start_with_no_worker(model, own_cluster):
    with own_cluster(0) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=2, interval="0.1s", wait_count=30)
        assert clone(model).fit(uneven(X), y).certificate_.converged


@pytest.mark.parametrize("model", [Lasso(6.0), LinearRegressor("huber", epsilon=3000)], ids=str)
def test_a_shift_of_the_target_changes_only_the_intercept(model, client):
    rows, target = load_diabetes(return_X_y=True)
    plain, moved = (
        clone(model).fit(rows, 60 * target),
        clone(model).fit(uneven(rows), 60 * target + 1.7e9),
    )
    assert moved.certificate_.status == "optimal"
    assert moved.certificate_.primal == pytest.approx(plain.certificate_.primal, rel=2e-4)
    assert moved.score(rows, 60 * target + 1.7e9) > 0.45


def test_models_of_no_use_get_their_warnings(client):
    with pytest.warns(UserWarning, match="C is too small"):
        LinearSVR(penalize_intercept=False).fit(uneven(X), 1e7 * X[:, 0])
    for model in (LinearSVC(C=1e-7, penalize_intercept=False), SVC(C=1e-4)):
        with pytest.warns(UserWarning, match="predicts one class, True"):
            model.fit(uneven(X), X[:, 0] > -2)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_late_fit_is_left_unverified(kernel, client, monkeypatch):
    monkeypatch.setattr(driver, "GRACE", -1e6)
    monkeypatch.setattr(operator, "MOST_WORK", 0)
    rows, labels = blobs(1200)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = NuSVC(kernel=kernel, max_time=1e-9).fit(uneven(rows + 50), labels)
    assert model.certificate_.parts == (UNVERIFIED,)
    assert model.score(rows + 50, labels) > 0.8
    assert np.isnan(model.margin_)
