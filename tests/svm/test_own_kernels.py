"""Kernels that Python computes: users' subclasses of `Kernel`, and `Spectrum`."""

import pickle
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from contract import normalized
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, svc_violation
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import widemargin as wm
from widemargin.arrays import as_array
from widemargin.kernels import RBF, Kernel, Linear, Normalized, Spectrum, check_mercer


class Bell(Kernel):
    def __init__(self, gamma=0.5, log=None):
        self.gamma = gamma
        self.log = log

    def __call__(self, X, Z):
        X, Z = as_array(X), as_array(Z)
        if self.log is not None:
            self.log.append((len(X), Z))
        return gram(X, Z, gamma=self.gamma)


class Overlap(Kernel):
    def __call__(self, X, Z):
        return [[len(x & z) for z in Z] for x in X]


def strings(count, seed=0):
    random = np.random.default_rng(seed)
    texts = ["".join(random.choice(list("abÇ "), random.integers(0, 30))) for _ in range(count)]
    return [text + "abba" * (n % 2) for n, text in enumerate(texts)], np.arange(count) % 2


def shared_substrings(X, Z, k=3):
    X, Z = ([Counter(s[i : i + k] for i in range(len(s) - k + 1)) for s in S] for S in (X, Z))
    return np.array([[sum(x[part] * z[part] for part in x) for z in Z] for x in X], float)


@pytest.mark.parametrize("kind", [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM])
@pytest.mark.parametrize("container", [np.asarray, sp.coo_array, pd.DataFrame])
def test_it_finds_the_compiled_kernels_model_and_claims_less(kind, container):
    X, y = blobs(400, 3, 3, seed=0)
    own, compiled = (kind(kernel=k, tol=1e-8).fit(container(X), y) for k in (Bell(), RBF(0.5)))
    answer = "decision_function" if hasattr(own, "decision_function") else "predict"
    found, wanted = (getattr(each, answer)(container(X + 0.1)) for each in (own, compiled))
    assert_allclose(found, wanted, atol=1e-5)
    certificate = own.certificate_
    assert (certificate.converged, certificate.status) == (True, "stationary")
    assert certificate.dual is certificate.gap is None


def test_it_is_asked_for_small_blocks_and_predicts_from_support_vectors_alone():
    (X, y), log, counts = blobs(1500, 3, seed=0), [], []
    for megabytes in (0.01, 100):
        log.clear()
        model = wm.SVC(kernel=Bell(log=log), cache_size=megabytes).fit(X, y)
        sizes = [height * len(Z) for height, Z in log]
        assert max(sizes) <= 2**18
        counts.append(sum(sizes))
        assert svc_violation(model, gram(X, X, gamma=0.5), y) <= model.tol
    assert counts[1] < 0.7 * counts[0]
    log.clear()
    scores = model.decision_function(X[:5])
    assert_array_equal(np.vstack([Z for _, Z in log]), X[model.support_])
    assert_array_equal(model.set_params(kernel__gamma=9).decision_function(X[:5]), scores)


def test_it_joins_the_algebra():
    X, y = blobs(60, 3, seed=0)
    own, compiled = (Normalized(2 * k + Linear()) * k + RBF() for k in (Bell(), RBF(0.5)))
    assert_allclose(own(X[:9], X), compiled(X[:9], X))
    found, wanted = (wm.SVC(kernel=k, tol=1e-9).fit(X, y) for k in (own, compiled))
    assert_allclose(found.decision_function(-X), wanted.decision_function(-X), atol=1e-6)
    assert check_mercer(own, X)


def test_a_subclass_of_a_compiled_kernel_is_called():
    class Doubled(RBF):
        def __call__(self, X, Z):
            return 2 * super().__call__(X, Z)

    X, y = blobs(40, seed=0)
    found, wanted = (wm.SVC(kernel=k, tol=1e-9).fit(X, y) for k in (Doubled(0.1), 2 * RBF(0.1)))
    assert_allclose(found.decision_function(X), wanted.decision_function(X), atol=1e-6)


def test_its_arguments_are_tuned():
    X, y = blobs(80, 3, seed=0)
    own, compiled = (
        GridSearchCV(wm.SVC(kernel=k), {"kernel__gamma": [0.01, 30]}, cv=2).fit(X, y)
        for k in (Bell(), RBF())
    )
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (own, compiled)))


def test_rows_of_any_kind_pickle_but_only_our_own_kernels_are_saved(tmp_path):
    X, y = [{n % 2, 2 + n % 7, 10 + n} for n in range(40)], np.arange(40) % 2
    model = wm.SVC(kernel=Overlap(), probability=True).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict([{1}, {0, 3}]), [1, 0])
    with pytest.raises(TypeError, match="Overlap"):
        wm.save(model, tmp_path / "model.wm")
    with pytest.raises(ValueError, match=r"ONNX cannot hold the kernel Overlap"):
        wm.io.to_onnx(model)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda K: K[:, :1], r"Faulty returned shape \(20, 1\)"),
        (lambda K: K * np.nan, "Faulty returned NaN"),
        (lambda K: "none", "Faulty returned no matrix"),
        (np.tril, "not symmetric"),
    ],
)
def test_a_fault_names_the_kernel(values, message):
    class Faulty(Kernel):
        def __call__(self, X, Z):
            return values(X @ Z.T)

    for kernel in (Faulty(), Faulty() + RBF()):
        with pytest.raises(ValueError, match=message):
            wm.SVC(kernel=kernel).fit(*blobs(20))


def test_a_subclass_without_a_call_is_told_what_to_define():
    with pytest.raises(NotImplementedError, match=r"Bare must define __call__\(self, X, Z\)"):
        wm.SVC(kernel=type("Bare", (Kernel,), {})()).fit(*blobs(20))


def test_the_class_itself_is_no_kernel():
    with pytest.raises(TypeError, match=r"pass Bell\(\)"):
        wm.SVC(kernel=Bell).fit(*blobs(20))


def test_a_fit_on_lists_predicts_on_arrays():
    X, y = blobs(20)
    model = wm.SVC(kernel=Bell()).fit(X.tolist(), y)
    assert_array_equal(model.decision_function(X), model.decision_function(X.tolist()))


def test_max_time_ends_a_fit():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        wm.SVC(kernel=Bell(), max_time=1e-6).fit(*blobs(500))


@pytest.mark.parametrize("k", [1, 3, 40])
def test_spectrum_counts_shared_substrings(k):
    X, Z = strings(30)[0], [*strings(9, 1)[0], "", "unseen"]
    assert_array_equal(Spectrum(k)(X, Z), shared_substrings(X, Z, k))
    assert_allclose(Normalized(Spectrum(3))(Z, X), normalized(shared_substrings)(Z, X))
    assert check_mercer(Spectrum(k), X)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.DataFrame])
def test_a_model_of_strings_is_optimal_and_is_saved(tmp_path, container):
    X, y = strings(90)
    model = wm.SVC(kernel=Normalized(Spectrum(3)) + 0.01 * Spectrum(2)).fit(container(X), y)
    K = normalized(shared_substrings)(X, X) + 0.01 * shared_substrings(X, X, 2)
    assert model.certificate_.status == "optimal"
    assert svc_violation(model, K, y) <= model.tol
    wm.save(model, tmp_path / "model.wm")
    scores = wm.load(tmp_path / "model.wm").decision_function(container(X))
    assert_allclose(scores, K[:, model.support_] @ model.dual_coef_[0] + model.intercept_)


def test_the_tuners_take_strings(tmp_path):
    X, y = strings(120)
    search = wm.SVCCV(kernel=Spectrum(4), cv=3).fit(X, y)
    wm.save(search, tmp_path / "model.wm")
    assert wm.load(tmp_path / "model.wm").score(*strings(200, 1)) > 0.85


def test_a_model_without_support_vectors_predicts():
    with pytest.warns(UserWarning, match="no support vector"):
        model = wm.SVR(kernel=Spectrum(1), epsilon=9).fit(["a", "b"], [1, 3])
    assert_array_equal(model.predict(list(map("".join, product("ab", "c")))), [2, 2])


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (Spectrum(), ["ab", None], "row 1 is None"),
        (Spectrum(), np.ones((2, 3)), r"shape \(2, 3\)"),
        (Spectrum(0), ["ab", "cd"], "'k'"),
    ],
)
def test_what_spectrum_cannot_take_is_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        wm.SVC(kernel=kernel).fit(X, [0, 1])
