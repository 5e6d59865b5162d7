"""The certificate must be able to fail."""

import dataclasses

import numpy as np
import pytest
from reference import blobs, gram, svc_violation
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC
from widemargin.solvers.kernel.residuals import Residuals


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

    def too_weak(self, active, move):
        follow(self, active, move._replace(changes=0.9 * move.changes))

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
