"""The certificate must be able to fail, and the bound that spares rows must hold."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, gram, svc_violation
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC
from widemargin.engines.cpu.encoding import encode_rows
from widemargin.engines.cpu.matrix import KernelMatrix, Product
from widemargin.engines.cpu.residuals import Residuals
from widemargin.kernels import RBF
from widemargin.native.threads import Threads


@pytest.mark.parametrize("n_rows", [60, 2500])
def test_a_spoiled_solution_fails(n_rows):
    X, y = blobs(n_rows)
    model = SVC(gamma=0.5, warm_start=True).fit(X, y)
    assert model.set_params(max_iter=0).fit(X, y).certificate_.converged
    free = np.flatnonzero((model.dual_coef_[0] > 0.1) & (model.dual_coef_[0] < 0.9))
    model.dual_coef_[0, free[:2]] += [0.05, -0.05]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    certificate = model.certificate_
    assert not certificate.converged
    assert certificate.kkt_violation > model.tol
    assert certificate.kkt_violation == pytest.approx(
        svc_violation(model, gram(X, X, gamma=0.5), y)
    )
    assert model.fit_status_ == 1


def test_faulty_rounds_cannot_forge_a_verdict(monkeypatch):
    follow = Residuals.follow

    def too_weak(self, active, bounds, rows, changes, change_bounds):
        follow(self, active, bounds, rows, 0.9 * changes, change_bounds)

    monkeypatch.setattr(Residuals, "follow", too_weak)
    X, y = blobs(2500)
    model = SVC(gamma=0.5).fit(X, y)
    assert model.certificate_.converged
    assert svc_violation(model, gram(X, X, gamma=0.5), y) <= model.tol


def test_parts_and_their_worst():
    X, y = blobs(200, 3, 4)
    certificate = SVC().fit(X, y).certificate_
    assert len(certificate.parts) == 6
    assert certificate.kkt_violation == max(part.kkt_violation for part in certificate.parts)
    assert certificate.gap == max(part.gap for part in certificate.parts)
    with pytest.raises(dataclasses.FrozenInstanceError):
        certificate.converged = False


def test_a_tolerance_below_rounding_is_named():
    X, y = blobs(80)
    with pytest.warns(ConvergenceWarning, match="rounding in float64"):
        certificate = SVC(C=100, tol=1e-20).fit(X, y).certificate_
    assert certificate.status == "precision"
    assert certificate.kkt_violation < 1e-10


@pytest.mark.parametrize(
    ("n_features", "density", "gamma"), [(2, 1, 30), (20, 1, 0.1), (700, 1, 1e-3), (300, 0.1, 0.03)]
)
def test_float32_stays_within_its_bound(n_features, density, gamma):
    X, _ = blobs(500, n_features, density=density)
    rows, threads = np.arange(500), Threads(1)
    encoding, encoded = encode_rows(RBF(gamma)._formula(), sp.csr_array(X), rows, threads)
    matrix = KernelMatrix(encoded, encoding.program(encoded), threads).in_float32()
    weights = np.random.default_rng(0).normal(size=500) * 100
    product, sums = Product(np.array([[0, 500, 0, 500]]), rows, rows, weights), np.zeros((2, 500))
    matrix.add_product(product, sums)
    error = np.abs(sums[0] - gram(X, X, gamma=gamma) @ weights)
    bound = matrix.rounding_bound(product, sums[1])
    assert error.max() > 0
    assert (error <= bound).all()
    assert bound.max() < 1
