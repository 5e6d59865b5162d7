import numpy as np
import pytest
import scipy.sparse as sp
from contract import intersection, normalized, tanimoto
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, svc_violation
from sklearn import gaussian_process
from sklearn.base import clone
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity, laplacian_kernel
from sklearn.model_selection import GridSearchCV

from widemargin import SVC, SVCCV, io, load, save
from widemargin.kernels import (
    RBF,
    ChiSquared,
    Intersection,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Sigmoid,
    Tanimoto,
    check_mercer,
)

FORMULAS = [
    (Linear(), lambda X, Z: X @ Z.T),
    (Polynomial(), lambda X, Z: (1 + X @ Z.T) ** 3),
    (Polynomial(0), lambda X, Z: np.ones((len(X), len(Z)))),
    (RBF(sigma=2), lambda X, Z: gram(X, Z, gamma=1 / 8)),
    (RBF(1e4), lambda X, Z: gram(X, Z, gamma=1e4)),
    (Sigmoid(0.1, -1), lambda X, Z: np.tanh(0.1 * X @ Z.T - 1)),
    (Laplacian(0.2), lambda X, Z: laplacian_kernel(X, Z, gamma=0.2)),
    (ChiSquared(0.2), lambda X, Z: chi2_kernel(X, Z, gamma=0.2)),
    *((Matern(2, nu), gaussian_process.kernels.Matern(2, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    (Tanimoto(), tanimoto),
    (Intersection(), intersection),
    (Normalized(Linear()), cosine_similarity),
    (
        Normalized(3 * RBF(0.1) + Tanimoto()),
        lambda X, Z: (3 * gram(X, Z, gamma=0.1) + tanimoto(X, Z)) / 4,
    ),
    (
        Normalized(Normalized(Polynomial(2)) + Linear()) * Matern(9) + Normalized(Linear()),
        lambda X, Z: (
            normalized(lambda A, B: normalized(lambda A, B: (1 + A @ B.T) ** 2)(A, B) + A @ B.T)(
                X, Z
            )
            * gaussian_process.kernels.Matern(9)(X, Z)
            + cosine_similarity(X, Z)
        ),
    ),
    (
        (np.float64(2) * RBF(0.1) + Linear()) * Laplacian(0.1) * 0.5 + RBF(0.3),
        lambda X, Z: (
            (gram(X, Z, gamma=0.1) + X @ Z.T / 2) * laplacian_kernel(X, Z, gamma=0.1)
            + gram(X, Z, gamma=0.3)
        ),
    ),
]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
@pytest.mark.parametrize(("n_features", "density"), [(3, 1), (131, 1), (300, 0.05)])
def test_values(kernel, formula, n_features, density):
    X = np.abs(blobs(170, n_features, density=density)[0])
    X[[3, 50]] = 0
    wanted = formula(X[:37], X)
    assert_allclose(kernel(X[:37], X), wanted, rtol=1e-12, atol=1e-14)
    assert_allclose(kernel(sp.csr_array(X[:37]), sp.csr_array(X)), wanted, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS[-11:])
def test_kernel_objects_train_and_save(kernel, formula, tmp_path):
    X, y = blobs(700, 6)
    X = np.abs(X)
    model = SVC(kernel=kernel).fit(X, y)
    assert svc_violation(model, formula(X, X), y) <= model.tol
    save(model, tmp_path / "model.wm")
    assert_array_equal(load(tmp_path / "model.wm").decision_function(X), model.decision_function(X))
    assert model.certificate_.status == "optimal"
    assert check_mercer(kernel, X[:80])
    assert_allclose(model.decision_function(X[:1]), model.decision_function(X)[:1], atol=1e-11)
    if any(name in repr(kernel) for name in ("Laplacian", "Chi", "Intersection")):
        with pytest.raises(ValueError, match=r"ONNX cannot hold the (laplacian|chi|intersection)"):
            io.to_onnx(model)
        return
    new = np.vstack([X[:20] + 0.1, 0 * X[:1]]).astype(np.float32)
    session = pytest.importorskip("onnxruntime").InferenceSession(
        io.to_onnx(model).SerializeToString()
    )
    assert_allclose(
        session.run(None, {"X": new})[1].ravel(), model.decision_function(new), atol=1e-5
    )


@pytest.mark.parametrize("kernel", [Tanimoto(), Normalized(Linear()), Matern(9, 2.5)])
@pytest.mark.parametrize(("width", "density"), [(64, 0.5), (512, 0.05), (6000, 0.004)])
def test_fingerprints_of_any_type_take_the_quick_routes_to_one_optimum(kernel, width, density):
    X, y = blobs(1100, width, density=density, seed=0)
    bits = X > 0
    model = SVC(kernel=kernel).fit(bits, y)
    plain = {Tanimoto: tanimoto, Normalized: cosine_similarity}.get(type(kernel))
    K = (plain or gaussian_process.kernels.Matern(9, nu=2.5))(1.0 * bits, 1.0 * bits)
    assert svc_violation(model, K, y) <= model.tol
    scores = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(bits), scores, atol=1e-11)
    assert_allclose(model.decision_function(bits[:1]), scores[:1], atol=1e-11)
    twin = SVC(kernel=kernel).fit(sp.csr_array(bits.astype(np.uint8)), y)
    assert_array_equal(twin.dual_coef_.toarray(), model.dual_coef_)


@pytest.mark.parametrize("kernel", [Tanimoto(), Matern(12, 0.5), Normalized(Intersection())])
def test_the_tuners_score_them_as_a_plain_search_does(kernel):
    X, y = blobs(60, 150, seed=0)
    X, arguments = np.abs(X), {"kernel": kernel, "tol": 1e-8}
    found = SVCCV([0.1, 10], cv=2, scoring="roc_auc", **arguments).fit(X, y).cv_results_
    wanted = GridSearchCV(SVC(**arguments), {"C": [0.1, 10]}, cv=2, scoring="roc_auc").fit(X, y)
    assert_allclose(found["mean_test_score"], wanted.cv_results_["mean_test_score"])


def test_parameters_nest_and_do_not_reach_a_fitted_model():
    X, y = blobs(50)
    model = SVC(kernel=2 * RBF(gamma=1) + Linear()).fit(X, y)
    scores = model.decision_function(X)
    model.set_params(kernel__left__kernel__gamma=5, kernel__left__weight=3)
    assert clone(model).kernel == 3 * RBF(gamma=5) + Linear()
    assert_array_equal(model.decision_function(X), scores)
    assert not np.allclose(model.fit(X, y).decision_function(X), scores)


@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(), Polynomial(2, 0.5, 0), Polynomial(4, 2, 3)]
)
def test_feature_map(kernel):
    X, _ = blobs(20, 3)
    features = kernel.feature_map(X)
    assert_allclose(features @ features.T, kernel(X), atol=1e-9)


def test_mercer():
    X, _ = blobs(40)
    assert check_mercer(RBF() * Polynomial() + Linear(), X).positive_semidefinite
    report = check_mercer(Sigmoid(1, -1), X)
    assert (report.symmetric, report.positive_semidefinite) == (True, False)
    assert report.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(np.tanh(X @ X.T - 1))[0])
    assert not check_mercer(lambda A, B: A @ B.T + A[:, :1], X).symmetric


def test_a_function_may_take_any_rows_but_cannot_be_saved(tmp_path):
    def shared_letters(these, those):
        return np.array([[len(set(a) & set(b)) for b in those] for a in these])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["ba", "zy"]), [0, 1])
    with pytest.raises((TypeError, ValueError), match=r"callable|function"):
        save(model, tmp_path / "model.wm")


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda X: -1 * RBF(), "weight"),
        (lambda X: RBF(1, 1)(X), "not both"),
        (lambda X: ChiSquared()(X), "negative"),
        (lambda X: Intersection()(X), "intersection kernel needs"),
        (lambda X: Matern(nu=2)(X), "0.5, 1.5 or 2.5"),
        (lambda X: Matern(0)(X), "length_scale"),
        (lambda X: Normalized(Sigmoid(1, -50))(X), "normalised only"),
        (lambda X: RBF()(X, X[:, :2]), "features"),
        (lambda X: Polynomial(50).feature_map(np.ones((2, 100))), "limits"),
        (lambda X: Polynomial(coef0=-1).feature_map(X), "indefinite"),
    ],
)
def test_misuse_is_named(act, cause):
    with pytest.raises(ValueError, match=cause):
        act(blobs(10)[0])
