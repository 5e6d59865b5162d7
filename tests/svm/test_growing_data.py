"""`warm_start=True` on rows that have been added to, thinned and shuffled."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs, gram
from sklearn.base import clone

import widemargin as wm
from widemargin.kernels import Normalized, Spectrum


def answers(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_resumes(model, before, after, new, share):
    """It reaches the cold fit's model, in at most this share of the steps."""
    model = clone(model).set_params(warm_start=True)
    warm, cold = clone(model).fit(*before).fit(*after), clone(model).fit(*after)
    assert warm.certificate_.converged
    assert np.sum(warm.n_iter_) <= share * np.sum(cold.n_iter_)
    warm, cold = (each.set_params(tol=1e-8).fit(*after) for each in (warm, cold))
    assert_allclose(answers(warm, new), answers(cold, new), atol=1e-5)


MODELS = [
    wm.SVC(),
    wm.SVC(multi_class="ovr"),
    wm.NuSVC(nu=0.9),
    wm.SVR(),
    wm.NuSVR(),
    wm.OneClassSVM(),
    wm.SVC(kernel=lambda X, Z: gram(X, Z)),
]


@pytest.mark.parametrize("model", MODELS)
def test_shuffled_rows_keep_their_multipliers_though_some_are_copies(model):
    X, y = blobs(400, 3, 3, seed=0)
    X[300:] = X[:100]  # some with other labels
    order = np.random.default_rng(0).permutation(400)
    assert_resumes(model, (X, y), (X[order], y[order]), X[:50], 0.05)


@pytest.mark.parametrize("model", MODELS)
def test_rows_come_and_go(model):
    X, y = blobs(1000, 3, 3, seed=0)
    order = np.random.default_rng(0).permutation(np.arange(3, 1000))
    assert_resumes(model, (X[:-5], y[:-5]), (X[order], y[order]), X[:50], 0.7)


@pytest.mark.parametrize(("before", "after"), [((0, 2), (0, 1, 2)), ((0, 1, 2, 3), (1, 3))])
def test_classes_come_and_go(before, after):
    X, y = blobs(400, 3, 4, seed=0)
    model = wm.SVC(gamma=0.5, warm_start=True)
    for classes in (before, after):
        model.fit(X[np.isin(y, classes)], y[np.isin(y, classes)])
    assert sorted(model.n_iter_)[0] == 0
    assert np.count_nonzero(model.n_iter_) == len(model.n_iter_) - 1


def test_a_saved_model_goes_on_in_another_container(tmp_path):
    X, y = blobs(300, 5, density=0.5, seed=0)
    wm.save(wm.SVC(warm_start=True).fit(X.astype(np.float32), y), tmp_path / "model.wm")
    rows = sp.csr_array(X.astype(np.float32)[::-1])
    assert wm.load(tmp_path / "model.wm").fit(rows, y[::-1]).n_iter_ == 0


def test_strings_keep_their_multipliers():
    random = np.random.default_rng(0)
    X = ["".join(random.choice(list("ACGT"), 20)) for _ in range(150)]
    y = np.array(["AC" in text for text in X])
    model = wm.SVC(kernel=Normalized(Spectrum(2)))
    assert_resumes(model, (X, y), (X[::-1], y[::-1]), X[:9], 0.05)
