"""Small inputs that SVM libraries often get wrong."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, column
from scipy.spatial.distance import cdist

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save

each_container = pytest.mark.parametrize("container", [np.asarray, sp.csr_array])


@pytest.mark.parametrize("scale", [1, 1e3, 1e5])
def test_linear_at_any_scale(scale):
    model = SVC(kernel="linear").fit(column([1, 2, 3, 4]) * scale, [0, 1, 0, 1])
    assert model.certificate_.converged
    assert model.n_iter_[0] < 1000
    assert model.coef_[0, 0] * scale == pytest.approx(2 / 3, abs=2e-3)
    assert model.intercept_[0] == pytest.approx(-5 / 3, abs=2e-3)


@each_container
@pytest.mark.parametrize("offset", [1e5, 1.7e9])
def test_a_shift_changes_only_the_intercept(offset, container):
    X = container(offset + column([0, 1, 3, 4]))
    scores = SVC(kernel="linear").fit(X, [0, 0, 1, 1]).decision_function(X)
    assert_allclose(scores, [-2, -1, 1, 2], atol=2e-3)


@each_container
def test_rbf_far_from_the_origin(container):
    X, y = container(1.7e9 + column([0, 1, 3, 4])), [0, 0, 1, 1]
    assert_allclose(SVC(gamma=0.5).fit(X, y).decision_function(X), [-1, -1, 1, 1], atol=2e-3)
    assert_array_equal(*(SVC(gamma=g).fit(X, y).decision_function(X) for g in ("scale", 0.4)))


@each_container
def test_rbf_on_clusters_far_from_each_other(container):
    near, y = blobs(400, 100, density=0.05)
    X = np.vstack([near, near + 1e8 * (np.arange(100) == 0)])
    model = SVC(gamma=0.1, tol=1e-6).fit(container(X), np.tile(y, 2))
    assert_allclose(*model.decision_function(X).reshape(2, -1), atol=1e-5)


def test_polynomial_on_a_large_scale_ends():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="poly", gamma=1).fit(column(range(50, 56)), [0, 1, 0, 1, 0, 1])
    assert model.n_iter_[0] < 100_000
    assert model.certificate_.converged or any("scale" in str(w.message) for w in caught)


@pytest.mark.parametrize("kernel", ["linear", "precomputed", lambda A, B: A @ B.T])
def test_support_counts_rows_of_zero_weight(kernel):
    X = column([9, 0, 1, 3, 4])
    X = X @ X.T if kernel == "precomputed" else X
    model = SVC(kernel=kernel).fit(X, [1, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    assert_array_equal(model.support_, [2, 3])
    assert_allclose(model.decision_function(X), [7, -2, -1, 1, 2], atol=2e-3)


@pytest.mark.filterwarnings("ignore:A class has fewer")
@pytest.mark.parametrize("scheme", ["ovo", "ovo_sum", "ovr"])
@pytest.mark.parametrize("estimator", [SVC, NuSVC])
@pytest.mark.parametrize("probability", [False, True])
def test_a_class_without_weight_is_never_predicted(estimator, scheme, probability):
    X = column([0, 1, 5, 6, 10, 11])
    model = estimator(kernel="linear", probability=probability, multi_class=scheme)
    model.fit(X, list("aabbcc"), [0, 0, 1, 1, 1, 1])
    assert "".join(model.predict(X)) == "bbbbcc"
    if probability:
        assert model.predict_proba(X).shape == (6, 3)
        assert not model.predict_proba(X)[:, 0].any()


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_two_classes_without_weight(estimator):
    X, y = blobs(80, 2, 4)
    model = estimator(probability=True, class_weight={0: 0}).fit(X, y, y != 1)
    assert set(model.predict(X)) == {2, 3}
    assert model.certificate_.converged


def test_balanced_counts_weights_as_rows():
    model = SVC(gamma=0.5, class_weight="balanced")
    model.fit(column([0, 1, 2, 3, 8]), [0, 0, 1, 1, 1], [4, 1, 1, 1, 1])
    assert model.decision_function([[1.5]])[0] == pytest.approx(0.4309, abs=2e-3)


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_weight_is_so_many_copies(estimator):
    X, y = blobs(60)
    counts = np.arange(60) % 5
    weighted = estimator().fit(X, y, counts)
    repeated = estimator().fit(X.repeat(counts, axis=0), y.repeat(counts))
    score = "decision_function" if hasattr(weighted, "decision_function") else "predict"
    assert_allclose(getattr(weighted, score)(X), getattr(repeated, score)(X), atol=1e-12)
    with pytest.raises(ValueError, match="negative"):
        estimator().fit(X, y, counts - 1)


def test_class_weights_act_in_nu_svc():
    X, y = blobs(60)
    scores = NuSVC(nu=0.4, class_weight={0: 1, 1: 3}).fit(X, y).decision_function(X)
    assert_allclose(scores, NuSVC(nu=0.4).fit(X, y, 1 + 2 * y).decision_function(X))
    assert np.abs(scores - NuSVC(nu=0.4).fit(X, y).decision_function(X)).max() > 0.1


def test_probabilities_from_few_rows():
    X, y = column(range(6)), [0, 0, 1, 1, 2, 2]
    with pytest.warns(UserWarning, match="too few"):
        model = SVC(probability=True).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)
    with pytest.warns(UserWarning, match="too few"):
        model.fit(column([0, 10]), [0, 1])
    assert (np.diff(model.predict_proba(column([0, 5, 10]))[:, 1]) > 0).all()


@pytest.mark.parametrize("names", list(permutations("abc")))
def test_ties_do_not_depend_on_the_names_of_classes(names):
    X = [[0, 0], [0, 3], [4, 0], [6, 2], [3, 5], [1, 6]]
    model = SVC(kernel="linear", C=100, break_ties=True).fit(X, np.repeat(names, 2))
    assert model.predict([[2.1, 3.1]])[0] == names[2]


def test_labels_that_are_no_classes():
    with pytest.raises(ValueError, match="regression"):
        SVC().fit(column([0, 1]), [0.2, 0.7])
    with pytest.raises(ValueError, match="is the label an ID"):
        SVC().fit(column(range(50_000)), np.arange(50_000))


def test_the_largest_nu_is_rounded_down():
    X, y = column(range(90)), [0] * 83 + [1] * 7
    with pytest.raises(ValueError, match=r"at most 0\.155555\.$"):
        NuSVC().fit(X, y)
    assert NuSVC(nu=0.155555).fit(X, y).certificate_.converged


def test_infeasible_nu_names_the_largest():
    X, y = column(range(10)), [0] * 9 + [1]
    with pytest.raises(ValueError, match=r"classes 0 and 1 allow at most 0\.2\b"):
        NuSVC().fit(X, y)
    assert NuSVC(nu=0.2).fit(X, y).certificate_.converged


def test_a_nu_that_leaves_no_margin_warns():
    X, y = blobs(200, 1)
    with pytest.warns(UserWarning, match="Raise nu"):
        NuSVC(nu=0.01, kernel="linear").fit(X, y)


@pytest.mark.parametrize(("x", "nu"), [(range(5), 1e-4), ([3] * 5, 0.1), (range(50), 0.01)])
def test_one_class_boundary_is_inside(x, nu):
    model = OneClassSVM(nu=nu).fit(column(x))
    assert (model.decision_function(column(x)) > 0).all()
    assert_array_equal(model.predict(column([*x, 1000])), [1] * len(x) + [-1])


def test_one_class_outliers_are_at_most_nu():
    X, _ = blobs(2000)
    assert 0.08 < (OneClassSVM(nu=0.1).fit(X).predict(X) < 0).mean() <= 0.1


@each_container
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_regression_without_support_vectors(tmp_path, kernel, container):
    X = container(column(range(4)))
    with pytest.warns(UserWarning, match="epsilon"):
        model = SVR(kernel=kernel).fit(X, [0.01, 0.02, 0.03, 0.04])
    assert len(model.support_) == 0
    save(model, tmp_path / "model.wm")
    assert_allclose(load(tmp_path / "model.wm").predict(X), 0.025)


def untidy_forms(X):
    clean = sp.csr_matrix(X)
    wide = clean.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    flipped = sp.csr_matrix(X[:, ::-1])
    unsorted = sp.csr_matrix(
        (flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape
    )
    halves = (clean.data.repeat(2) / 2, clean.indices.repeat(2), 2 * clean.indptr)
    zeros = sp.csr_matrix(X + 1000)
    zeros.data = X.ravel().copy()
    frozen = [clean.copy(), unsorted.copy()]
    for matrix in frozen:
        for part in (matrix.data, matrix.indices, matrix.indptr):
            part.flags.writeable = False
    others = sp.csc_matrix(X), sp.coo_array(X), sp.csr_array(X), sp.csr_matrix(halves, X.shape)
    return [wide, unsorted, zeros, *frozen, *others]


@pytest.mark.parametrize("shape", [(50, 6, 2, 0.5), (300, 100, 2, 0.1)])
def test_any_sparse_form_is_as_its_array(shape):
    X, y = blobs(*shape)
    model = SVC().fit(X, y)
    scores = model.decision_function(X)
    for form in untidy_forms(X):
        before = form.copy()
        other = SVC().fit(form, y)
        assert_array_equal(other.decision_function(X), scores)
        assert_array_equal(model.decision_function(form), scores)
        assert_array_equal(form.data, before.data)
        assert_array_equal(getattr(form, "indices", 0), getattr(before, "indices", 0))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_hashed_features(kernel):
    X, y = blobs(90, 8, 3, density=0.5)
    X[:60, 7] = 0  # a feature that only the queries have
    narrow = sp.csr_array(X)
    spread = narrow.indices.astype(np.int64) * 2**28
    wide = sp.csr_array((narrow.data, spread, narrow.indptr), (90, 2**31 - 1))
    fits = (SVC(kernel=kernel, gamma=0.2, tol=1e-9).fit(Z[:60], y[:60]) for Z in (X, wide))
    scores = [model.decision_function(Z) for model, Z in zip(fits, (X, wide), strict=True)]
    assert_allclose(*scores, atol=1e-6)


def test_distances_are_no_kernel():
    X, y = blobs(30)
    with pytest.warns(UserWarning, match="no kernel"):
        model = SVC(kernel="precomputed").fit(cdist(X, X), y)
    assert model.certificate_.gap is None


@pytest.mark.parametrize("kernel", ["linear", "precomputed", "poly"])
def test_new_arguments_wait_for_the_next_fit(kernel):
    X, y = blobs(60, 3, 3)
    model = SVC().fit(X, y)
    scores = model.decision_function(X)
    model.set_params(kernel=kernel, gamma=7, multi_class="ovr")
    assert_array_equal(model.decision_function(X), scores)


def test_concurrent_fits_are_identical():
    X, y = blobs(1200, 8, 3)

    def fit(_):
        return SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(fit, range(8))
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_empty_nu_margin_gives_scores_of_zero_and_not_magnified_rounding(n_classes):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(200, 2)), generator.integers(n_classes, size=200)
    model = NuSVC(nu=0.1, kernel="linear", decision_function_shape="ovo", warm_start=True)
    with pytest.warns(UserWarning, match="the best margin is empty"):
        model.fit(X, y)
    assert not model.decision_function(X).any()

    model.set_params(nu=0.3).fit(X + 3 * y[:, None], y)
    assert model.certificate_.converged
    assert model.score(X + 3 * y[:, None], y) > 0.9
