"""A problem with one optimum gives the same scores, however its data is written down."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs
from sklearn.base import clone, is_classifier
from sklearn.model_selection import LeaveOneGroupOut

import widemargin as wm
from widemargin.discriminant import LeastSquaresClassifier, MinimumDistanceClassifier
from widemargin.kernels import RBF, Laplacian

# Of the largest score. `tol` bounds a kernel machine's scores, but the square of a linear one's.
TOLERANCE = 1e-5
KERNEL, LINEAR = {"tol": 1e-9}, {"tol": 1e-12}
SEARCH = {"Cs": [0.1, 3], "gammas": [0.03, 0.5], "cv": LeaveOneGroupOut(), **KERNEL}
MODELS = [
    wm.SVC(C=3, class_weight="balanced", **KERNEL),
    wm.SVC(kernel="linear", multi_class="ovr", **KERNEL),
    wm.SVC(kernel="poly", coef0=1, multi_class="ovo_sum", **KERNEL),
    wm.SVC(C=np.inf, kernel=RBF(0.5) + Laplacian(0.2), **KERNEL),
    wm.NuSVC(nu=0.3, **KERNEL),
    wm.NuSVC(nu=0.2, multi_class="ovr", class_weight="balanced", **KERNEL),
    wm.SVR(C=3, **KERNEL),
    wm.SVR(kernel="linear", **KERNEL),
    wm.NuSVR(nu=0.4, **KERNEL),
    wm.OneClassSVM(nu=0.23, **KERNEL),
    wm.LinearSVC(**LINEAR),
    wm.LinearSVC(loss="hinge", multi_class="ovo", class_weight="balanced", **LINEAR),
    wm.LinearSVC("l1", penalize_intercept=False, **LINEAR),
    wm.LinearSVR(epsilon=0.1, **LINEAR),
    wm.LinearClassifier("log_loss", alpha=0.01, multi_class="ovo_sum", **LINEAR),
    wm.LinearClassifier("squared_hinge", penalty="elasticnet", alpha=0.01, **LINEAR),
    wm.LinearRegressor("huber", alpha=0.01, **LINEAR),
    wm.Ridge(),
    wm.Lasso(0.03, **LINEAR),
    MinimumDistanceClassifier(),
    LeastSquaresClassifier(),
    LeastSquaresClassifier(multi_class="ovo"),
    wm.SVCCV(**SEARCH),
    wm.SVRCV(**SEARCH),
    wm.SVMRFE(2, **KERNEL),
]
# A table's features are standardised without regard to weights, and a table is never sparse.
TABLES = [wm.TableModel(wm.SVC(**KERNEL)), wm.TableModel(wm.SVR(**KERNEL))]
CLASSIFIERS = [model for model in MODELS + TABLES if is_classifier(model)]

pytestmark = pytest.mark.parametrize("seed", range(3))


def over(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


class Sample:
    """Random rows with 2, 3 or 4 classes. Rows keep their fold wherever they go."""

    def __init__(self, model, seed):
        self.model, self.random = model, np.random.default_rng(seed)
        size, width = self.random.integers((70, 3), (130, 9))
        X, y = blobs(size + 20, width, 2 + seed % 3, density=0.8, seed=seed)
        if not is_classifier(model):
            y = X[:, 0] + np.sin(X[:, 1]) + 0.3 * self.random.normal(size=len(X))
        self.X, self.y, self.unseen = X[:size], y[:size], X[size:]
        self.folds = self.random.integers(3, size=size)

    def scores(self, rows=slice(None), y=None, form=np.asarray, **arguments):
        if hasattr(self.model, "cv"):
            arguments["groups"] = self.folds[rows]
        y = self.y if y is None else y
        fitted = clone(self.model).fit(form(self.X[rows]), y[rows], **arguments)
        return getattr(fitted, "decision_function", fitted.predict)(form(self.unseen))


def assert_same(scores, expected):
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(scores, expected, rtol=0, atol=TOLERANCE * abs(expected).max())


@over(MODELS + TABLES)
def test_permuting_rows(model, seed):
    sample = Sample(model, seed)
    assert_same(sample.scores(sample.random.permutation(len(sample.y))), sample.scores())


@over(CLASSIFIERS)
def test_renaming_classes(model, seed):
    sample = Sample(model, seed)
    places = np.roll(np.unique(sample.y), 1)  # of each class among the sorted new names
    renamed = sample.scores(y=np.array(["ant", "bee", "cat", "dog"])[places[sample.y]])
    assert_same(-renamed if len(places) == 2 else renamed[:, places], sample.scores())


@over(MODELS)
def test_repeating_a_row_instead_of_weighting_it(model, seed):
    sample = Sample(model, seed)
    counts = sample.random.integers(4, size=len(sample.y))
    repeated = sample.random.permutation(np.arange(len(counts)).repeat(counts))
    assert_same(sample.scores(repeated), sample.scores(sample_weight=counts))


@over(MODELS)
def test_sparse_instead_of_dense(model, seed):
    sample = Sample(model, seed)
    form = (sp.csr_array, sp.csc_matrix, sp.coo_array)[seed % 3]
    assert_same(sample.scores(form=form), sample.scores())
