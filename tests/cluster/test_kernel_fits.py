"""Kernel fits on a cluster reach the optimum of one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask_data import blobs, uneven
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM, kernels, margins

pytestmark = pytest.mark.usefixtures("client")


def assert_same_optimum(model, X, y, weights=None, sparse=False):
    cut = [None if column is None else uneven(column) for column in (y, weights)]
    ours, local = clone(model).fit(uneven(X, sparse), *cut), clone(model).fit(X, y, weights)
    assert ours.certificate_.converged
    assert ours.certificate_.kkt_violation <= model.tol
    for part, wanted in zip(ours.certificate_.parts, local.certificate_.parts, strict=True):
        assert part.dual == pytest.approx(wanted.dual, rel=1e-6)
    vectors = ours.support_vectors_
    np.testing.assert_array_equal(vectors.toarray() if sparse else vectors, X[ours.support_])
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    if hasattr(model, "decision_function_shape"):
        ours.decision_function_shape = local.decision_function_shape = "ovo"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(local, method)(X), atol=2e-3)
    return ours, local


def test_the_certificate_holds_by_an_independent_check():
    X, y = blobs(4000)
    model = SVC(C=3, gamma=0.3).fit(uneven(X), uneven(y))
    signs, alpha = 2.0 * y - 1, model.multipliers_
    residual = signs - rbf_kernel(X, gamma=0.3) @ (signs * alpha)
    rises, falls = np.where(y, alpha < 3, alpha > 0), np.where(y, alpha > 0, alpha < 3)
    violation = residual[rises].max() - residual[falls].min()
    assert violation == pytest.approx(model.certificate_.kkt_violation, abs=1e-9)
    assert violation <= 1e-3
    assert abs(signs @ alpha) < 1e-9
    np.testing.assert_array_equal(margins(model, X, y).multiplier, alpha)


@pytest.mark.parametrize(
    "model",
    [
        SVC(tol=1e-5, class_weight="balanced"),
        SVC(tol=1e-5, kernel="poly", degree=2, multi_class="ovr", shrinking=False),
        NuSVC(tol=1e-5, nu=0.3, kernel=kernels.RBF(0.2) + kernels.Linear()),
    ],
    ids=["ovo", "ovr", "nu"],
)
def test_many_classes_with_weights(model):
    X, y = blobs(900, n_classes=4)
    assert_same_optimum(model, X, y, np.random.default_rng(1).integers(0, 4, len(y)))


@pytest.mark.parametrize("sparse", [False, True])
def test_kernels_of_fingerprints_and_a_refit_on_shuffled_rows(sparse):
    X, y = blobs(300)
    kernel = kernels.Normalized(kernels.Intersection()) + kernels.Tanimoto() * kernels.Matern()
    X, model = np.maximum(X, 0), SVC(tol=1e-5, kernel=kernel, warm_start=True)
    ours, local = assert_same_optimum(model, X, y, sparse=sparse)
    assert ours.fit(uneven(X[::-1], sparse), uneven(y[::-1])).n_iter_ < local.n_iter_ / 10


@pytest.mark.parametrize("model", [SVR(tol=1e-5), NuSVR(tol=1e-5), OneClassSVM(tol=1e-5, nu=0.2)])
def test_the_other_machines(model):
    X, _ = blobs(600)
    assert_same_optimum(model, X, np.sin(X[:, 0]) + X[:, 1])


def test_sparse_blocks():
    X = sp.random_array((1500, 200), density=0.05, rng=0).toarray()
    y = (X[:, :100].sum(axis=1) > X[:, 100:].sum(axis=1)).astype(int)
    assert_same_optimum(SVC(tol=1e-5), X, y, sparse=True)


def test_very_wide_sparse_blocks():
    X = sp.random_array((300, 40), density=0.3, rng=0, format="csr")
    y = (X[:, :20].sum(axis=1) > X[:, 20:].sum(axis=1)).astype(int)
    X = sp.hstack([X, sp.eye_array(300) / 2, sp.csr_array((300, 300_000))], format="csr")
    blocks = da.from_array(X, (100, -1), asarray=False)
    for kernel in ("rbf", "linear"):
        model = SVC(kernel=kernel, gamma=0.2, tol=1e-5)
        dual = model.fit(blocks, y).certificate_.dual
        assert dual == pytest.approx(model.fit(X, y).certificate_.dual, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_large_offsets(kernel):
    X, y = blobs(500)
    assert_same_optimum(SVC(kernel=kernel, tol=1e-5, C=0.1), X + 1e6, y)


def test_a_shard_without_weight_and_a_tight_tolerance():
    X, y = blobs(3000, n_classes=4)
    assert_same_optimum(SVC(tol=1e-10), X, y % 2, 1.0 * (np.arange(3000) < 1400))


def test_data_frames_with_text_labels():
    X, y = blobs(500, n_classes=3)
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(["x", "yy", "z"])[y])
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame.a > -1], table[table.a > -1]  # lengths that Dask does not know
    model = SVC(tol=1e-5).fit(frame.drop(columns="label"), frame.label)
    local = SVC(tol=1e-5).fit(table.drop(columns="label"), table.label)
    assert list(model.feature_names_in_) == list("abcdef")
    np.testing.assert_allclose(model.intercept_, local.intercept_, atol=1e-3)
    assert model.score(frame.drop(columns="label"), frame.label) == local.score(
        table.drop(columns="label"), table.label
    )
    again = SVC(tol=1e-5).fit(frame.drop(columns="label"), table.label.to_numpy())
    np.testing.assert_array_equal(again.dual_coef_, model.dual_coef_)


def test_probabilities():
    X, y = blobs(500)
    ours, local = assert_same_optimum(SVC(probability=True, random_state=0, tol=1e-5), X, y)
    np.testing.assert_allclose(ours.predict_proba(X), local.predict_proba(X), atol=0.03)


def test_a_hard_margin_names_the_rows_in_conflict():
    X, y = blobs(60)
    X[-1] = X[0]
    with pytest.raises(NotSeparableError, match="rows 0, 59 conflict"):
        SVC(C=np.inf).fit(uneven(X), uneven(y))
