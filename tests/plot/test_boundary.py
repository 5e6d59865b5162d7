import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from drawn import curves, legend, points
from figure_checks import assert_readable
from matplotlib import pyplot
from sklearn import datasets, svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from widemargin import (
    SVC,
    SVCCV,
    SVMRFE,
    SVR,
    LinearSVC,
    NuSVR,
    OneClassSVM,
    TableModel,
    kernels,
    plot,
    project,
)
from widemargin.discriminant import MinimumDistanceClassifier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = datasets.make_moons(60, noise=0.2, random_state=0)
BLOBS = datasets.make_blobs(60, centers=[(0, 0), (6, 0), (3, 5)], random_state=0)
KINDS = ["free support vector", "bounded support vector"]
WINE = datasets.load_wine(return_X_y=True, as_frame=True)


def draw(model, X, y=None):
    ax = plot.boundary(model.fit(X, y), X, y, resolution=120)
    assert_readable(ax.figure)
    return ax


def support_vectors(ax):
    return sorted(point for kind in KINDS for point in points(ax, kind).tolist())


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10),
        svm.SVC(C=10),
        make_pipeline(StandardScaler(), SVC()),
        GridSearchCV(SVC(), {"C": [1, 10]}, cv=2),
        TableModel(SVC()),
        SVCCV(),
    ],
)
def test_lines_lie_at_scores_of_0_and_1(model):
    ax = draw(model, X, y)
    assert legend(ax) == ["class 0", "class 1", "boundary", "margin", *KINDS]
    for curve, level in zip(curves(ax), [0, 1, -1], strict=True):
        np.testing.assert_allclose(model.decision_function(curve), level, atol=0.01)


def test_support_vectors_are_outlined_on_the_training_rows_only():
    ax = draw(model := SVC(), X, y)
    assert support_vectors(ax) == sorted(model.support_vectors_.tolist())
    ax = plot.boundary(model, X + 0.1, y, resolution=20)
    close = (2 * y - 1) * model.decision_function(X + 0.1) <= 1
    np.testing.assert_array_equal(points(ax, "not beyond margin"), X[close] + 0.1)


def test_model_without_a_margin_gets_no_margin_lines():
    assert legend(draw(MinimumDistanceClassifier(), X, y)) == ["class 0", "class 1", "boundary"]


@pytest.mark.parametrize("scheme", ["ovo", "ovo_sum", "ovr"])
@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC(penalize_intercept=False)])
def test_many_classes_have_margins_of_their_own_problems(model, scheme):
    ax = draw(model.set_params(multi_class=scheme), *BLOBS)
    assert len(curves(ax)) == 6
    for curve in curves(ax)[3:]:
        scores = curve @ model.coef_.T + model.intercept_
        assert np.median(np.abs(np.abs(scores) - 1).min(axis=1)) < 1e-6


def test_a_selector_is_drawn_as_the_model_inside_it():
    selected, plain = (
        draw(m, *BLOBS) for m in (SVMRFE(2, tol=1e-8), SVC(kernel="linear", tol=1e-8))
    )
    assert legend(selected) == legend(plain)
    assert support_vectors(selected) == support_vectors(plain) != []
    for pair in zip(curves(selected), curves(plain), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)


def test_one_class_model_marks_its_outliers():
    ax = draw(model := OneClassSVM(nu=0.3), X)
    np.testing.assert_array_equal(points(ax, "outlier"), X[model.predict(X) < 0])
    np.testing.assert_allclose(model.decision_function(curves(ax)[0]), 0, atol=0.01)


@pytest.mark.parametrize("model", [SVR(epsilon=0.3, tol=1e-8), NuSVR(nu=0.3, tol=1e-8)])
@pytest.mark.parametrize("width", [1, 2])
def test_tube_holds_the_rows_that_are_no_support_vectors(model, width):
    rows, targets = X[:, :width], X[:, 1] + np.sin(9 * X[:, 0])
    ax = draw(model, rows, targets)
    middle, lower, _ = ax.lines
    (tube,) = np.unique((middle.get_ydata() - lower.get_ydata()).round(9))
    outside = np.abs(model.predict(rows) - targets) > tube - 1e-6
    assert np.flatnonzero(outside).tolist() == sorted(model.support_)
    assert len(support_vectors(ax)) == outside.sum()


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_linear_model_is_projected_with_true_distances(container):
    rows, labels = StandardScaler().fit_transform(WINE[0]), WINE[1] == 0
    ax = draw(model := SVC(kernel="linear"), container(rows), labels)
    assert "13 features, projected" in ax.get_title()
    drawn = points(ax, "class True")[:, 0] - curves(ax)[0][0, 0]
    np.testing.assert_allclose(drawn, project(model, rows).distance[labels], atol=1e-8)


def test_other_models_are_projected_on_principal_components():
    ax = draw(make_pipeline(StandardScaler(), SVC()), *WINE)
    assert ax.get_xlabel() == "principal component 1"
    U, singular, _ = np.linalg.svd(StandardScaler().fit_transform(WINE[0]), full_matrices=False)
    expected = (U * singular)[WINE[1] == 0, :2]
    np.testing.assert_allclose(np.abs(points(ax, "class 0")), np.abs(expected), atol=1e-8)


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear")])
@pytest.mark.parametrize(
    "rows",
    [
        [[0], [1]],
        [[0, 5], [1, 5]],
        [[0, 1, 2], [1, 2, 4]],
        [[1, 1, 1], [1, 1, 1]],
        [[1.7e9, 0], [1.7e9 + 1, 1]],
    ],
)
def test_degenerate_rows_are_drawn(model, rows):
    warnings.filterwarnings("ignore", "The model predicts one class")
    ax = draw(model, rows, ["a", "b"])
    assert ax.viewLim.contains(*points(ax, "class b")[0])


def from_zero(rows):
    return rows - rows.min(axis=0)


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("kernel", [kernels.Intersection(), kernels.ChiSquared() + kernels.RBF()])
def test_picture_ends_where_the_kernel_does(kernel, container):
    ax = draw(model := SVC(kernel=kernel, C=10), container(from_zero(X) + 0.01), y)
    assert ax.viewLim.x0 < 0 == min(curve.min() for curve in curves(ax))
    np.testing.assert_allclose(model.decision_function(curves(ax)[0]), 0, atol=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(MinMaxScaler(), SVC(kernel=kernels.Intersection())),
        make_pipeline(FunctionTransformer(np.log), SVC()),
    ],
)
def test_picture_ends_with_the_rows_if_the_model_refuses_more(model):
    rows = from_zero(X) + 0.05
    drawn = np.vstack(curves(draw(model, rows, y)))
    assert ((rows.min(axis=0) <= drawn + 1e-9) & (drawn - 1e-9 <= rows.max(axis=0))).all()


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize("columns", [[0], [0, 2], [0, 1, 2, 3]])
def test_kernel_for_histograms_is_drawn_at_any_width(kind, columns):
    rows = np.c_[from_zero(X), np.zeros(len(X)), from_zero(X)[::-1, 0]][:, columns]
    ax = draw(kind(kernel=kernels.Intersection()), rows, y)
    assert ("nearest point" in ax.get_title()) == (len(columns) > 2 and kind is not SVR)
    assert kind is SVR or curves(ax)


def test_scikit_learns_tube_is_its_epsilon():
    middle, lower, _ = draw(svm.SVR(epsilon=0.2, C=1e-3), X[:, :1], X[:, 1]).lines
    np.testing.assert_allclose(middle.get_ydata() - lower.get_ydata(), 0.2)


def test_tube_of_a_table_model_is_in_the_targets_units():
    targets = 100 * X[:, 1]
    middle, lower, _ = draw(TableModel(SVR(epsilon=0.5)), X[:, :1], targets).lines
    np.testing.assert_allclose(middle.get_ydata() - lower.get_ydata(), 0.5 * targets.std())


def test_users_text_stays_text():
    table = pd.DataFrame(X, columns=["$a_{ to $b", "_hidden"])
    ax = draw(SVC(), table, np.array(["$5^ or $6", "_rest"])[y])
    assert legend(ax)[:2] == [r"class \$5^ or \$6", "class _rest"]
    assert ax.get_ylabel() == "_hidden"


def test_it_draws_on_the_given_axes():
    figure, axes = pyplot.subplots(1, 2, figsize=(11, 4))
    for ax in axes:
        assert plot.boundary(SVC().fit(X, y), X, y, ax=ax, resolution=20) is ax
    assert_readable(figure)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda: (SVC(), X, y), "not fitted"),
        (lambda: (SVC().fit(X, y), X), "needs y"),
        (lambda: (SVC().fit(X, y), X, y[1:]), "59"),
        (lambda: (SVC().fit(X, y), X, y + 1), r"labels \[2\]"),
        (lambda: (SVC().fit(X, y), X[:, :1], y), "takes 2"),
        (lambda: (SVC(kernel="precomputed").fit(X @ X.T, y), X, y), "precomputed"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot.boundary(*arguments())
    assert not pyplot.get_fignums()
