"""Linear fits on a cluster reach the optimum of one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask_data import blobs, uneven
from sklearn.base import clone

from widemargin import Lasso, LinearClassifier, LinearRegressor, LinearSVC, LinearSVR, Ridge

pytestmark = pytest.mark.usefixtures("client")


def assert_same_optimum(model, X, y, weights=None, sparse=False):
    cut = None if weights is None else uneven(weights)
    ours, local = clone(model).fit(uneven(X, sparse), uneven(y), cut), model.fit(X, y, weights)
    assert ours.certificate_.converged
    for part, wanted in zip(ours.certificate_.parts, local.certificate_.parts, strict=True):
        assert part.gap <= model.tol
        assert part.primal == pytest.approx(wanted.primal, rel=2 * model.tol)
    for name in ("coef_", "intercept_", "n_iter_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(local, name))
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(local, method)(X), atol=0.02)


def test_the_objective_by_an_independent_check():
    X, y = blobs()
    model = LinearSVC(loss="hinge", penalize_intercept=False, C=2).fit(uneven(X), uneven(y))
    slack = np.maximum(0, 1 - (2 * y - 1) * (X @ model.coef_[0] + model.intercept_[0]))
    assert model.certificate_.primal == pytest.approx((model.coef_**2).sum() / 2 + 2 * slack.sum())
    local = clone(model).set_params(tol=1e-9).fit(X, y).certificate_
    assert model.certificate_.dual <= local.primal <= model.certificate_.primal * (1 + 1e-9)
    assert model.certificate_.gap <= 1e-4


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(tol=1e-7, class_weight="balanced", multi_class="ovo_sum"),
        LinearClassifier(loss="log_loss", penalty="l1", tol=1e-7, class_weight={1: 0}),
    ],
)
def test_many_classes_with_weights(model):
    X, y = blobs(n_classes=3)
    assert_same_optimum(model, X, y, np.random.default_rng(1).integers(0, 4, len(y)))


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        Lasso(alpha=0.05, tol=1e-7),
        LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False, tol=1e-7),
        LinearRegressor(loss="huber", tol=1e-7),
    ],
)
def test_regressors_and_large_offsets(model):
    X, _ = blobs(500)
    assert_same_optimum(model, X + 1e7 * model.fit_intercept, np.sin(X[:, 0]) + X[:, 1] + 5)


def test_wide_sparse_blocks_need_no_gram_matrix():
    X = sp.random_array((300, 5000), density=0.002, rng=0).toarray()
    assert_same_optimum(LinearSVC(tol=1e-7, C=0.1), X, np.arange(300) % 2, sparse=True)


def test_parquet(tmp_path):
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(["no", "yes"])[y])
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = LinearSVC(tol=1e-8).fit(frame.drop(columns="label"), frame.label)
    local = LinearSVC(tol=1e-8).fit(table.drop(columns="label"), table.label)
    np.testing.assert_allclose(model.coef_, local.coef_, atol=1e-3)
    assert list(model.classes_) == ["no", "yes"]
    assert list(model.feature_names_in_) == list("abcdef")


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_zarr_blocks_without_room_in_memory(client, tmp_path, density):
    def set_room(room):
        from widemargin.backends.dask import store

        store.ROOM, before = room, store.ROOM
        return before

    X, y = blobs(width=7)
    X *= np.random.default_rng(0).random(X.shape) < density
    da.from_array(X, (301, 4)).to_zarr(tmp_path / "X")
    before = max(client.run(set_room, 0.0).values())
    try:
        model = LinearSVC(tol=1e-8).fit(da.from_zarr(tmp_path / "X"), y)
    finally:
        client.run(set_room, before)
    np.testing.assert_allclose(model.coef_, LinearSVC(tol=1e-8).fit(X, y).coef_, atol=1e-3)
