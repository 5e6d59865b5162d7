"""Free and bounded support vectors, against each row's own bound, which the tests know."""

import numpy as np
import pytest
import scipy.sparse as sp
from drawn import legend, points
from sklearn import datasets, svm
from sklearn.base import clone

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, TableModel, compress, plot

FREE, BOUNDED = "free support vector", "bounded support vector"
X, THREE = datasets.make_blobs(60, centers=[(0, 0), (2.5, 0), (1, 2.5)], random_state=1)
TWO, TARGETS = THREE % 2, np.sin(X[:, 0]) + X[:, 1] / 3
WEIGHTS = {"plain": np.ones(60), "weighted": np.random.default_rng(0).uniform(0.2, 3, 60)}
WEIGHTS["weighted"][:3] = 0


def marked(model, rows, y, kind):
    """The numbers of the rows that are outlined as this kind."""
    ax = plot.boundary(model, rows, y, resolution=5)
    heights = y if "rows" in legend(ax) else X[:, 1]
    return np.flatnonzero(np.isin(heights, points(ax, kind)[:, 1])).tolist()


def assert_kinds(model, y, is_bounded, support):
    """`is_bounded` has an entry for each of `support`."""
    assert 0 < is_bounded.sum() < len(support)
    assert marked(model, X, y, BOUNDED) == sorted(support[is_bounded])
    assert marked(model, X, y, FREE) == sorted(support[~is_bounded])


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVC(C=2, class_weight={0: 3}), TWO),
        (SVC(C=2, class_weight={0: 3}), THREE),
        (SVC(C=2, class_weight="balanced", multi_class="ovr"), THREE),
        (SVR(C=0.5), TARGETS),
        (NuSVR(C=0.5), TARGETS),
        (OneClassSVM(nu=0.3), None),
        (svm.SVC(C=2, class_weight={0: 3}, tol=1e-5), TWO),
        (svm.SVC(C=2, tol=1e-5), THREE),
        (svm.SVR(C=0.5, tol=1e-5), TARGETS),
        (svm.OneClassSVM(nu=0.3, tol=1e-5), None),
    ],
    ids=lambda each: type(each).__name__,
)
def test_bounded_vectors_have_c_times_their_weight(model, y, weights):
    model, weights = clone(model), WEIGHTS[weights]
    if weights.std() and y is not TWO:  # see the next test
        model.set_params(tol=1e-5)
    if type(model).__module__.startswith("sklearn"):  # it numbers only the rows that have weight
        weights = np.where(weights > 0, weights, 1)
    model.fit(X, y, sample_weight=weights)
    bounds = (getattr(model, "C", 0) or 1) * weights
    if hasattr(model, "classes_"):
        bounds = bounds * model.class_weight_[y]
    at_bound = np.isclose(np.abs(model.dual_coef_), bounds[model.support_], rtol=1e-9, atol=0)
    assert_kinds(model, y, at_bound.any(axis=0), model.support_)


@pytest.mark.parametrize("tol", [1e-3, 0.05])
def test_weighted_vector_passes_for_free_only_within_tol_of_the_margin(tol):
    """A regressor keeps no sample weights, so such a vector cannot be told from a free one."""
    model = SVR(C=0.5, tol=tol).fit(X, TARGETS, WEIGHTS["weighted"])
    alpha = np.bincount(model.support_, np.abs(model.dual_coef_[0]), len(X))
    slack = np.abs(TARGETS - model.predict(X)) - model.epsilon
    bounded = marked(model, X, TARGETS, BOUNDED)
    np.testing.assert_allclose(alpha[bounded], 0.5 * WEIGHTS["weighted"][bounded])
    assert np.abs(slack[marked(model, X, TARGETS, FREE)]).max() <= tol


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("model", "y"), [(NuSVC(nu=0.5), TWO), (NuSVC(nu=0.4, multi_class="ovr", tol=1e-6), THREE)]
)
def test_nu_classifier_has_bounds_whose_share_nu_is_filled(model, y, weights):
    weights = WEIGHTS[weights]
    model = clone(model).fit(X, y, weights)
    alpha = np.abs(model.dual_coef_)
    scales = alpha.sum(axis=1, keepdims=True) / (model.nu * weights.sum())
    at_bound = np.isclose(alpha, scales * weights[model.support_], rtol=1e-9, atol=0)
    assert_kinds(model, y, at_bound.any(axis=0), model.support_)


def test_table_model_is_judged_in_its_own_units():
    model = TableModel(SVR(C=0.5)).fit(X, 1000 * TARGETS)
    inner = model.estimator_
    assert_kinds(model, 1000 * TARGETS, np.abs(inner.dual_coef_[0]) == 0.5, inner.support_)


def test_sparse_rows_are_marked_as_dense_ones_are():
    dense, sparse = (
        marked(SVC().fit(rows, THREE), rows, THREE, BOUNDED) for rows in (X, sp.csr_matrix(X))
    )
    assert dense == sparse != []


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
def test_vector_on_the_margin_can_be_bounded(kind):
    """The hard margin needs α = ½ of both rows, so C = ½ is just enough."""
    rows, y = [[-1], [1]], [0, 1]
    for C, label in [(0.5, BOUNDED), (0.6, FREE)]:
        ax = plot.boundary(kind(kernel="linear", C=C).fit(rows, y), rows, y, resolution=5)
        assert len(points(ax, label)) == 2


@pytest.mark.parametrize(("model", "y"), [(SVC(gamma=3), THREE), (SVR(gamma=3), TARGETS)])
def test_nothing_is_bounded_without_a_bound(model, y):
    model.set_params(C=np.inf).fit(X, y)
    assert marked(model, X, y, FREE) == sorted(model.support_)


@pytest.mark.filterwarnings("ignore")
def test_kinds_are_not_guessed_away_from_the_optimum():
    for model, y in [
        (SVR(max_iter=5).fit(X, TARGETS), TARGETS),
        (compress(SVC().fit(X, TWO), np.tile(X, (9, 1)), 0.9), TWO),
    ]:
        labels = legend(plot.boundary(model, X, y, resolution=5))
        assert [label for label in labels if "vector" in label] == ["support vector"]


def test_kinds_differ_in_shape():
    ax = plot.boundary(SVC().fit(X, TWO), X, TWO, resolution=5)
    free, bounded = (c.get_paths()[0] for c in ax.collections if c.get_label() in (FREE, BOUNDED))
    assert len(free.vertices) != len(bounded.vertices)
