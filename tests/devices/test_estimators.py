"""Fits on a device are optimal by the independent checks, and are the CPU's models."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from optimality import evidence
from reference import blobs, dense, gram, svc_violation
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

import widemargin as wm
from widemargin import SVC, SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every row")

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.3, "coef0": 1.0, "degree": 2},
    {"kernel": "rbf", "gamma": 0.3},
]


def tensor_on(device, X):
    return torch.as_tensor(X).to(device.removeprefix("torch:"))


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_each_estimator_is_optimal_and_is_that_of_the_cpu(name, container, kernel, device):
    X, y = blobs(500, 6, 3, density=0.8)
    X, weights = X + (name == "OneClassSVM"), np.linspace(0.5, 2, 500)
    arguments = {"tol": 1e-7, **kernel} | ({"nu": 0.813} if name == "NuSVC" else {})
    ours, theirs = (
        getattr(wm, name)(device=each, **arguments).fit(container(X), y, weights)
        for each in (device, "cpu")
    )
    assert ours.certificate_.status == "optimal"
    for found in evidence(ours, gram(X, X, **kernel), None if "One" in name else y, weights):
        assert found.violation <= 1e-7 + 1e-10
    assert_allclose(scores_of(ours, container(X)), scores_of(theirs, X), atol=1e-4)
    assert type(ours.support_vectors_) is type(theirs.support_vectors_)
    assert_array_equal(dense(ours.support_vectors_), X[ours.support_])


# The data's shape, and the arguments.
HARD = {
    "narrow": ((2500, 5), {"C": 10, "gamma": 0.5}),
    "large C": ((1000, 2), {"C": 1e5, "gamma": 0.5}),
    "tight": ((1000, 5), {"gamma": 0.5, "tol": 1e-12}),
    "no shrinking": ((1000, 5), {"gamma": 0.5, "shrinking": False}),
    "small tiles": ((1500, 150, 3), {"gamma": 0.005, "cache_size": 1}),
    "pairs": ((1500, 150, 5), {"gamma": 0.005, "class_weight": "balanced"}),
    "many pairs": ((600, 20, 40), {"gamma": 0.05}),
    "rest": ((1200, 40, 4), {"gamma": 0.03, "multi_class": "ovr"}),
    "sparse": ((1500, 900, 3, 0.01), {"gamma": 0.05}),
    "probabilities": ((900, 5, 3), {"gamma": 0.3, "probability": True, "random_state": 0}),
}


@pytest.mark.parametrize("case", HARD)
def test_the_certificate_agrees_with_an_independent_check(case, device):
    shape, arguments = HARD[case]
    X, y = blobs(*shape)
    model = SVC(device=device, **arguments).fit(sp.csr_array(X) if case == "sparse" else X, y)
    violation = svc_violation(model, gram(X, X, gamma=model.gamma), y)
    rounding = 1e-13 + 1e-12 * model.C * (model.tol > 1e-6)
    assert model.certificate_.converged
    assert violation <= model.tol + rounding
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=100 * rounding)
    scores = model.decision_function(X)
    assert_allclose(
        scores, model.set_params(device="cpu").decision_function(X), atol=100 * rounding
    )


def test_the_model_does_not_depend_on_threads_order_or_container(device):
    X, y = blobs(1200, 20, 3)
    X = X.astype(np.float32)
    first = SVC(device=device, n_jobs=1).fit(X, y)
    for rows, labels in [(X, y), (tensor_on(device, X), tensor_on(device, y))]:
        assert_array_equal(
            SVC(device=device, n_jobs=3).fit(rows, labels).dual_coef_, first.dual_coef_
        )
    backwards = SVC(device=device).fit(X[::-1], y[::-1])
    assert_allclose(backwards.decision_function(X), first.decision_function(X), atol=1e-9)


FORMS = {
    "float32": lambda X: X,
    "half": lambda X: X.half(),
    "bfloat16": lambda X: X.bfloat16(),
    "bytes": lambda X: X.byte(),
    "bool": lambda X: X > 1,
    "transposed": lambda X: X.T.contiguous().T,
    "with gradient": lambda X: X.requires_grad_() * 1,
    "coo": lambda X: X.to_sparse(),
    "csr": lambda X: X.to_sparse_csr(),
}


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_tensors_go_in_as_they_are(form, kernel, device):
    X, y = blobs(400, 8, 3, density=0.6)
    given = FORMS[form](torch.tensor(np.abs(X).round(), dtype=torch.float32))
    X, weights = given.detach().to_dense().double().numpy(), np.float32(1 + y)
    rows, labels = tensor_on(device, given), tensor_on(device, y)
    model = SVC(kernel=kernel, device=device, tol=1e-7).fit(
        rows, labels, tensor_on(device, weights)
    )
    expected = SVC(kernel=kernel, tol=1e-7).fit(X, y, weights)
    assert_allclose(model.decision_function(rows), expected.decision_function(X), atol=1e-4)
    assert model.score(rows, labels) == model.score(X, y)
    assert not any(isinstance(value, torch.Tensor) for value in vars(model).values())
    assert_array_equal(rows.detach().cpu().to_dense().double().numpy(), X)


def test_a_refit_goes_on_from_a_model_of_the_cpu(device):
    X, y = blobs(1500, 5)
    model = SVC(C=10, gamma=0.5, warm_start=True).fit(X[:1490], y[:1490])
    cold = model.n_iter_[0]
    model.set_params(device=device).fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_[0] < cold / 2


def test_a_hard_margin_that_cannot_exist_is_refused(device):
    X, y = blobs(60, 2)
    with pytest.raises(wm.NotSeparableError):
        SVC(C=np.inf, kernel="linear", device=device).fit(X, y)


SEARCHES = {
    "grid": SVCCV([0.1, 10], [0.03, 0.3], cv=3),
    "open": SVCCV([1], cv=2),
    "scorer": SVCCV(
        [0.1, 10], [0.1], cv=2, scoring=lambda model, X, y: (model.predict(X) == y).mean()
    ),
    "groups": SVCCV([1, 10], [0.1], cv=GroupKFold(2), scoring="f1_macro"),
    "regression": SVRCV([0.1, 10], [0.1], cv=3),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_gives_the_scores_of_the_cpu(search, device):
    X, y = blobs(400, 5, 3)
    X, groups = X.astype(np.float32), np.arange(400) % 7 if search == "groups" else None
    theirs = clone(SEARCHES[search]).set_params(tol=1e-6).fit(X, y, groups=groups)
    ours = clone(theirs).set_params(device=device)
    ours.fit(rows := tensor_on(device, X), tensor_on(device, y), groups=groups)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-5)
    assert ours.best_estimator_.device == device
    assert ours.score(rows, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


def test_a_race_scores_rows_beyond_its_sample(device, monkeypatch):
    monkeypatch.setattr("widemargin.selection.race.FEWEST_ROWS", 100)
    monkeypatch.setattr("widemargin.selection.race.FEWEST_IN_FIRST", 60)
    X, y = blobs(400, 3)
    ours, theirs = (
        SVCCV(gammas=[0.3], cv=2, tol=1e-6, device=d).fit(X, y) for d in (device, "cpu")
    )
    assert ours.cv_results_["n_rows"].min() < 200
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-9)


def test_the_users_settings_change_nothing_and_are_not_changed(device):
    X, y = blobs(1200, 300)
    model, place = SVR(device=device, gamma=0.002), torch.device(device.removeprefix("torch:"))
    expected = clone(model).fit(X, y)
    with torch.autocast(place.type, dtype=torch.bfloat16), torch.inference_mode():
        assert_array_equal(model.fit(X, y).dual_coef_, expected.dual_coef_)
        ones = torch.ones((2, 2), device=place)
        assert (ones @ ones).dtype == torch.bfloat16
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float16)
    try:
        model.fit(X, y)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    violation = evidence(model, gram(X, X, gamma=0.002), y)[0].violation
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=1e-10)
    assert violation <= model.tol
