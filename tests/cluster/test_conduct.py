"""What a fit on a cluster sends, refuses and survives."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask_data import blobs, uneven, wait_until_idle
from sklearn.base import clone

from widemargin import SVC, SVCCV, SVR, LinearClassifier, LinearSVC, OneClassSVM, TableModel
from widemargin.backends.dask.session import Session
from widemargin.discriminant import Perceptron
from widemargin.solvers.driver import Run

both_kinds = pytest.mark.parametrize(
    "model", [SVC(tol=1e-5), LinearSVC(loss="hinge", tol=1e-7)], ids=["kernel", "linear"]
)


def at_third_round(monkeypatch, action):
    rounds = []

    def report(*_):
        rounds.append(None)
        if len(rounds) == 3:
            action()

    monkeypatch.setattr(Run, "report", report)
    return rounds


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), LinearSVC(C=1e-4)], ids=str)
def test_the_client_never_holds_the_rows(client, monkeypatch, model):
    y = da.arange(40_000, chunks=5000) % 2
    X = da.random.default_rng(0).normal(size=(40_000, 300), chunks=(5000, -1)) + y[:, None]
    model.fit(X[:3000], y[:3000])  # compiling and importing take memory too
    answers, gather = [], Session.gather

    def spy(self, futures):
        results = gather(self, futures)
        answers.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(Session, "gather", spy)
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.certificate_.converged
    assert max(answers) < 0.08 * X.nbytes
    assert peak < 0.75 * X.nbytes  # the scheduler, and all that it forwards, is in this process too


@both_kinds
def test_ctrl_c_frees_the_cluster_and_the_fit_can_go_on(client, monkeypatch, model):
    def interrupt():
        raise KeyboardInterrupt

    X, y = blobs(3000)
    model = clone(model).set_params(warm_start=True)
    at_third_round(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:  # its traceback keeps the fit's frames alive
        model.fit(uneven(X), uneven(y))
    wait_until_idle(client)
    assert caught.traceback
    assert not hasattr(model, "certificate_")
    assert model.fit(uneven(X), uneven(y)).certificate_.converged


@both_kinds
def test_faults_in_the_blocks_are_named(client, model):
    X, y = blobs(100)
    blocks = da.from_array(X, (25, -1))
    with pytest.raises(ValueError, match="X has 4 blocks of rows, but y has 2"):
        model.fit(blocks, da.from_array(y, 50))
    with pytest.raises(ValueError, match="block 0 has 25 rows in X, but 30 in y"):
        model.fit(blocks, da.from_array(y, 30))
    with pytest.raises(ValueError, match=r"Mismatched blocks: block \d has \d+ rows in X, but 25"):
        model.fit(blocks[blocks[:, 0] > 0], da.from_array(y, 25))
    with pytest.raises(ValueError, match=r"block \d of X has shape \(25, 5\), but X has 6"):
        model.fit(blocks.map_blocks(np.delete, 0, axis=1, meta=X), y)
    with pytest.raises(ValueError, match="only one class"):
        model.fit(blocks, 0 * y)
    with pytest.raises(ValueError, match="sample_weight is negative"):
        model.fit(blocks, y, 0.5 - y)
    with pytest.raises(ValueError, match="continuous"):
        model.fit(blocks, X[:, 0])
    X[60, 1] = np.nan
    with pytest.raises(ValueError, match="In block 2 of X: Input X contains NaN"):
        model.fit(da.from_array(X, (25, -1)), y)
    wait_until_idle(client)


@pytest.mark.parametrize(
    "model",
    [
        Perceptron(),
        SVCCV(),
        TableModel(),
        SVC(kernel="precomputed"),
        LinearClassifier(solver="sgd"),
    ],
    ids=str,
)
def test_what_cannot_train_on_dask_says_so_and_computes_nothing(model):
    X = da.ones((10, 10)).map_blocks(lambda _: 1 / 0, meta=np.ones((0, 0)))
    with pytest.raises(TypeError, match=f"{type(model).__name__} cannot train on a Dask"):
        model.fit(X, np.arange(10) % 2)


@both_kinds
def test_a_client_is_needed(model):
    X, y = blobs(50)
    with pytest.raises(ValueError, match=r"needs an active distributed\.Client"):
        model.fit(uneven(X), y)
    with pytest.raises(TypeError, match="y is a Dask collection, but X is not"):
        model.fit(X, uneven(y))


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (SVC(), "predict"),
        (SVC(probability=True), "predict_proba"),
        (SVR(), "predict"),
        (OneClassSVM(), "score_samples"),
        (LinearSVC(), "decision_function"),
        (SVCCV(Cs=[1], gammas=[0.1]), "predict"),
    ],
)
def test_prediction_is_lazy_and_blockwise(model, method):
    X, y = blobs(200, n_classes=3)
    answer = getattr(model.fit(X, y), method)
    for sparse in (False, True):
        lazy = answer(uneven(X, sparse))
        assert lazy.chunks[0] == uneven(X).chunks[0]
        assert (lazy.shape, lazy.dtype) == (answer(X).shape, answer(X).dtype)
        np.testing.assert_allclose(lazy.compute(), answer(X), atol=1e-12)
    X[-1, 0] = np.nan
    lazy = answer(uneven(X))
    with pytest.raises(ValueError, match="In block 4 of X: Input X contains NaN"):
        lazy.compute()


def test_prediction_checks_columns_and_outlives_a_refit():
    X, y = blobs(200)
    table = pd.DataFrame(X, columns=list("abcdef"))
    model, frame = SVC().fit(table, y), dd.from_pandas(table, npartitions=3)
    lazy, wanted = model.predict(frame), model.predict(table)
    np.testing.assert_array_equal(model.fit(table, 1 - y) and lazy.compute(), wanted)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[list("bacdef")])


def test_one_machine_never_imports_dask():
    code = (
        "import sys; from widemargin import SVC, SVCCV, LinearSVC; import widemargin.cli.train;"
        "LinearSVC().fit([[0], [1]], [0, 1]).predict([[2]]);"
        "sys.exit('dask' in sys.modules or 'distributed' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@both_kinds
def test_a_killed_worker_costs_only_time(client, monkeypatch, model):
    X, y = blobs(3000)
    wanted = clone(model).fit(X, y).certificate_
    before = set(client.nthreads())

    def kill():
        busy = next(worker for worker, keys in client.has_what().items() if keys)
        psutil.Process(client.run(os.getpid, workers=[busy])[busy]).kill()

    rounds = at_third_round(monkeypatch, kill)
    found = clone(model).fit(uneven(X), uneven(y)).certificate_
    assert len(rounds) > 3
    assert before - set(client.nthreads())
    assert found.converged
    assert found.dual == pytest.approx(wanted.dual, rel=1e-6)
    wait_until_idle(client)
