"""The linear models and the discriminants under threads, forks and Ctrl-C."""

import inspect
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from reference import blobs
from sklearn.base import clone
from threadpoolctl import threadpool_info

import widemargin as wm
from widemargin import discriminant
from widemargin.backends import blas

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

PATIENCE = 120  # seconds, after which it is a hang
SMALL, LARGE = blobs(90, 4, 3), blobs(7000, 30, 3)  # the latter's problems go to threads
MODELS = [
    wm.LinearSVC(n_jobs=2),
    wm.LinearSVR(n_jobs=2),
    wm.LinearClassifier("log_loss", multi_class="ovo", n_jobs=2),
    wm.LinearRegressor(solver="sgd", max_iter=5, random_state=0, n_jobs=2),
    wm.Ridge(n_jobs=2),
    wm.Lasso(0.01, n_jobs=2),
    discriminant.MinimumDistanceClassifier(),
    discriminant.LeastSquaresClassifier(),
    discriminant.Perceptron(max_iter=5),
    discriminant.WidrowHoff(max_iter=5),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def succeeds_in_a_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(PATIENCE)
    child.kill()
    return child.exitcode == 0


@needs_fork
@each_model
def test_a_fork_after_a_fit_can_fit_and_predict(model):
    X, y = LARGE
    parent = clone(model).fit(X, y)
    expected = scores(parent, X)

    def child():
        np.testing.assert_array_equal(scores(parent, X), expected)
        np.testing.assert_array_equal(scores(clone(model).fit(X, y), X), expected)

    assert succeeds_in_a_fork(child)


@needs_fork
def test_a_fork_while_another_thread_fits():
    wm.Ridge().fit(*SMALL)
    before = threadpoolctl.threadpool_info()

    def child():
        wm.Ridge().fit(*SMALL)
        assert threadpoolctl.threadpool_info() == before

    with blas.single_threaded_blas(), blas._lock:  # the worst moment of the other's fit
        assert succeeds_in_a_fork(child)


@each_model
def test_concurrent_fits_and_predictions_equal_those_in_turn(model):
    shared = clone(model).fit(*SMALL)

    def work(seed):
        X, y = blobs(600, 4, 3, seed=seed)
        return [scores(shared, X), scores(clone(model).fit(X, y), X), scores(shared, X)]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, range(4), timeout=PATIENCE))
    np.testing.assert_allclose(together, [work(seed) for seed in range(4)], rtol=0, atol=1e-12)


def fit_with_interrupt(model, X, y, at):
    """Ctrl-C on entering the package's function number `at`. Returns how many were entered."""
    entered = 0

    def watch(frame, event, argument):
        nonlocal entered
        if frame.f_code.co_flags & inspect.CO_GENERATOR:  # closing one swallows exceptions
            return
        if frame.f_globals.get("__name__", "").startswith("widemargin."):
            entered += 1
            if entered == at:
                raise KeyboardInterrupt

    tracer = sys.gettrace()
    sys.settrace(watch)
    try:
        model.fit(X, y)
    finally:
        sys.settrace(tracer)
    return entered


@each_model
def test_ctrl_c_at_any_moment_leaves_the_old_model_or_the_new(model):
    X, y = SMALL
    other = blobs(60, 7, 2)
    new = scores(clone(model).fit(*other), other[0])
    calls = fit_with_interrupt(clone(model).fit(X, y), *other, at=None)
    threads, blas = threading.active_count(), threadpoolctl.threadpool_info()
    for at in np.unique(np.linspace(1, calls, 20, dtype=int)):
        victim = clone(model).fit(X, y)
        old = scores(victim, X)
        with pytest.raises(KeyboardInterrupt):
            fit_with_interrupt(victim, *other, at)
        victim._check_loaded()
        rows, expected = (X, old) if victim.n_features_in_ == X.shape[1] else (other[0], new)
        np.testing.assert_array_equal(scores(victim, rows), expected)
        np.testing.assert_array_equal(scores(victim.fit(*other), other[0]), new)
    assert (threading.active_count(), threadpoolctl.threadpool_info()) == (threads, blas)


@each_model
def test_a_refused_fit_keeps_the_last_model(model):
    X, y = SMALL
    model = clone(model).fit(X, y)
    expected = scores(model, X)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X[:, :2], y[1:])
    np.testing.assert_array_equal(scores(model, X), expected)


@pytest.mark.parametrize(
    "model",
    [
        wm.LinearClassifier(solver="sgd", tol=None, n_jobs=2),
        wm.LinearRegressor(solver="sgd", tol=None),
        discriminant.Perceptron(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_real_signal_ends_a_fit_that_would_take_days(model):
    clone(model).set_params(max_iter=1).fit(*LARGE)  # compiles
    threads = threading.active_count()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            clone(model).set_params(max_iter=10**9).fit(*LARGE)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert threading.active_count() == threads


def test_blas_is_limited_and_freed_by_whichever_thread_comes():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    before, first, second = counts(), blas.single_threaded_blas(), blas.single_threaded_blas()
    with blas.single_threaded_blas():
        pass
    with ThreadPoolExecutor(1) as pool:
        pool.submit(first.__enter__).result()
        with second:
            inside = counts()
            pool.submit(first.__exit__, None, None, None).result()
        assert (inside, counts()) == ({1}, before)
