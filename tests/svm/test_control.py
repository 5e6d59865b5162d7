"""Limits, interrupts, warm starts, progress and threads."""

import _thread
import multiprocessing
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, svc_violation
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.native import threads
from widemargin.solvers.driver import Run


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("widemargin")]


def test_max_iter_stops_each_problem():
    X, y = blobs(300, 4, 3)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = SVC(gamma=0.5, max_iter=7).fit(X, y)
    assert_array_equal(model.n_iter_, 7)
    violation = svc_violation(model, gram(X, X, gamma=0.5), y)
    assert model.certificate_.kkt_violation == pytest.approx(violation)


def test_max_time_returns_a_feasible_model_that_resumes(monkeypatch):
    X, y = blobs(2500)
    model = SVC(C=10, gamma=0.5, max_time=1, warm_start=True)
    clock = iter([np.inf] * 6)
    with monkeypatch.context() as patch:
        patch.setattr(Run, "seconds_left", property(lambda _: next(clock, -1.0)))
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model.fit(X, y)
    assert model.certificate_.status == "max_time"
    assert len(model.support_) > 0
    violation = svc_violation(model, gram(X, X, gamma=0.5), y)
    assert model.certificate_.kkt_violation == pytest.approx(violation)
    assert model.set_params(max_time=None).fit(X, y).certificate_.converged


def test_no_time_at_all_still_gives_a_model():
    X, y = blobs(300, 4, 3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert SVC(max_time=1e-9, probability=True).fit(X, y).predict(X).shape == y.shape


def interrupt_at(monkeypatch, call):
    """Press Ctrl-C as the given compiled sweep begins; returns a counter of the sweeps."""
    run, calls = threads.Threads.run, []

    def counted(self, loop, *arguments):
        calls.append(loop)
        if len(calls) == call:
            _thread.interrupt_main()
        run(self, loop, *arguments)

    monkeypatch.setattr(threads.Threads, "run", counted)
    return calls


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3, 0.5, 0.75, 1])
def test_interrupt_in_any_phase(monkeypatch, share):
    X, y = blobs(2000, 4, 3)
    model = SVC(C=10, gamma=0.5, probability=True, random_state=0, warm_start=True)
    with monkeypatch.context() as patch:
        calls = interrupt_at(patch, 0)
        whole = SVC(**model.get_params()).fit(X, y)
    with monkeypatch.context() as patch:
        interrupt_at(patch, max(1, int(share * (len(calls) - 1))))
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert not our_threads()
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert model.fit(X, y).certificate_.converged
    assert np.median(np.abs(model.decision_function(X) - whole.decision_function(X))) < 1e-3
    if share == 1:
        assert model.n_iter_.sum() < 50


def test_an_interrupt_drops_the_tasks_not_yet_taken():
    taken = []

    def loop(tickets):
        while tickets[0] < tickets[1]:
            taken.append(tickets[0])
            tickets[0] += 1
            if len(taken) == 10:
                _thread.interrupt_main()
            threading.Event().wait(0.01)

    with threads.Threads(1) as team, pytest.raises(KeyboardInterrupt):
        team.run(loop, 3000, threads.WORTH_WATCHING)
    assert len(taken) < 3000
    assert not our_threads()


def test_a_failed_fit_keeps_the_last_model():
    X, y = blobs(60)
    model = SVC().fit(X, y)
    scores = model.decision_function(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], np.zeros(60))
    assert_array_equal(model.decision_function(X), scores)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (SVC(), {"C": 1.1}),
        (SVC(multi_class="ovr"), {"C": 0.9}),
        (SVC(), {"class_weight": {0: 1.05}}),
        (NuSVC(), {"nu": 0.51}),
        (SVR(), {"C": 1.1}),
        (NuSVR(), {"C": 1.1}),
        (OneClassSVM(), {"nu": 0.49}),
    ],
)
def test_warm_start_reaches_the_same_optimum(model, change):
    X, y = blobs(600, 4, 3)
    cold_steps = np.sum(model.set_params(warm_start=True).fit(X, y).n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) <= cold_steps / 20
    model.set_params(tol=1e-8, **change).fit(X, y)
    cold = type(model)(**model.get_params()).fit(X, y)
    score = "decision_function" if hasattr(model, "decision_function") else "predict"
    assert_allclose(getattr(model, score)(X), getattr(cold, score)(X), atol=1e-5)


@pytest.mark.parametrize("shape", [(200, 4, 2), (200, 3, 3), (90, 4, 3)])
def test_warm_start_on_other_data(shape):
    model = SVC(gamma=0.5, warm_start=True).fit(*blobs(200, 4, 3))
    X, y = blobs(*shape, seed=1)
    y, weights = y[::-1], np.arange(len(y)) % 4
    assert svc_violation(model.fit(X, y, weights), gram(X, X, gamma=0.5), y, weights) <= model.tol


def test_verbose_shows_the_violation(capsys):
    SVC(verbose=True).fit(*blobs(200))
    assert "violation" in capsys.readouterr().err


def test_threads_respect_a_workers_share(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)  # left by any earlier Dask cluster
    assert (threads.thread_count(None), threads.thread_count(3)) == (1, 3)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fork_after_a_fit():
    X, y = blobs(2500)
    model = SVC(n_jobs=2).fit(X, y)

    def child():
        assert_array_equal(SVC(n_jobs=2).fit(X, y).predict(X), model.predict(X))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the test runner has threads
        process.start()
    process.join(120)
    assert process.exitcode == 0


def test_a_warm_start_uses_its_time():
    X, y = blobs(600)
    model = SVC(warm_start=True, max_time=1e4).fit(X, y)
    assert model.set_params(C=10).fit(X, y).certificate_.converged


def test_a_warm_start_keeps_b_in_the_middle_of_its_interval():
    X, y = blobs(90)
    warm = SVC(warm_start=True, tol=1e-10)
    for seed, C in enumerate(np.geomspace(0.01, 0.1, 40)):
        weights = np.random.default_rng(seed).random(90) < 0.8
        cold = SVC(C=C, tol=1e-10).fit(X, y, weights)
        assert_allclose(
            warm.set_params(C=C).fit(X, y, weights).intercept_, cold.intercept_, atol=1e-7
        )


@pytest.mark.parametrize("estimator", [NuSVC, NuSVR, OneClassSVM])
def test_a_start_with_support_uses_its_time(estimator):
    assert estimator(max_time=1e4).fit(*blobs(1000)).certificate_.converged
