"""Several models on one picture."""

import numpy as np
import pytest
from drawn import contours, curves, legend, points
from figure_checks import assert_readable
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from sklearn import datasets
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, OneClassSVM, Ridge, kernels, plot, project
from widemargin.discriminant import LeastSquaresClassifier, MinimumDistanceClassifier, Perceptron

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, y = datasets.make_blobs(40, centers=[(1, 1), (5, 3)], cluster_std=0.8, random_state=1)
BLOBS = datasets.make_blobs(60, centers=[(0, 0), (6, 0), (3, 5)], random_state=0)


def draw(models, X, y=None, resolution=60):
    return plot.boundary(tuple(model.fit(X, y) for model in models), X, y, resolution=resolution)


def test_each_model_has_its_own_line_where_it_scores_zero():
    models = Perceptron(), LeastSquaresClassifier(), make_pipeline(StandardScaler(), SVC(C=np.inf))
    ax = draw(models, X, y, resolution=120)
    names = ["Perceptron", "LeastSquaresClassifier", "StandardScaler + SVC"]
    assert legend(ax)[2:] == [*names, "margin (thin lines)", "free support vector"]
    owners = [(0, 0), (1, 0), (2, 0), (2, 1), (2, -1)]
    for (owner, level), drawn, curve in zip(owners, contours(ax), curves(ax), strict=True):
        np.testing.assert_allclose(models[owner].decision_function(curve), level, atol=0.01)
        key = ax.lines[owner]
        assert tuple(drawn.get_edgecolor()[0]) == to_rgba(key.get_color())
        assert (drawn.get_linewidth()[0] < key.get_linewidth()) == (level != 0)
    assert_readable(ax.figure)


def test_no_two_models_share_a_line_style():
    ax = plot.boundary([LeastSquaresClassifier().fit(X, y)] * 9, X, y, resolution=5)
    assert len({str(drawn.get_linestyle()) for drawn in contours(ax)}) == 9


def test_support_vectors_are_outlined_for_each_model_in_its_own_size():
    models = [SVC(kernel="linear", C=np.inf), Perceptron(), SVC(kernel="linear", C=1e-3)]
    ax = draw(models, X, y, resolution=5)
    hollow = [c for c in ax.collections if c not in contours(ax) and not len(c.get_facecolor())]
    hard, soft = (c for c in hollow if len(c.get_offsets()))
    np.testing.assert_array_equal(hard.get_offsets(), models[0].support_vectors_)
    np.testing.assert_array_equal(soft.get_offsets(), models[2].support_vectors_)
    assert hard.get_sizes() < soft.get_sizes()
    assert legend(ax)[-2:] == ["free support vector", "bounded support vector"]


@pytest.mark.parametrize(
    ("models", "labels"),
    [
        ([SVC()], ["SVC"]),
        ([SVC(C=1), Perceptron(), SVC(C=0.5)], ["SVC(C=1)", "Perceptron", "SVC(C=0.5)"]),
        ([SVC(C=1), SVC(kernel="linear")], ["SVC(kernel='rbf')", "SVC(kernel='linear')"]),
        ([SVC(), SVC(C=2), SVC()], ["SVC(C=1) #1", "SVC(C=2)", "SVC(C=1) #2"]),
        (
            [SVC(kernel=kernels.RBF(gamma)) for gamma in (2, 3)],
            ["SVC(kernel=RBF(gamma=2))", "SVC(kernel=RBF(gamma=3))"],
        ),
        (
            [make_pipeline(StandardScaler(), SVC(C=C)) for C in (2, 3)],
            ["StandardScaler + SVC(C=2)", "StandardScaler + SVC(C=3)"],
        ),
    ],
)
def test_labels_tell_the_models_apart(models, labels):
    assert legend(draw(models, X, y, resolution=5))[2 : 2 + len(models)] == labels


def test_keys_of_a_dict_are_the_labels():
    model = Perceptron().fit(X, y)
    models = {"_mine": model, "$5^ or $6": model, 3: model}
    ax = plot.boundary(models, X, y, resolution=5)
    assert legend(ax)[2:] == ["\N{ZERO WIDTH SPACE}_mine", r"\$5^ or \$6", "3"]
    assert_readable(ax.figure)
    assert plot.boundary(models, X, y, resolution=5, legend=False).get_legend() is None


def test_boundary_that_misses_the_picture_is_said_to():
    far = LeastSquaresClassifier().fit([[-30, 0], [-10, 0]], [0, 1])
    assert legend(plot.boundary({"far": far}, X, y))[2] == "far\n(no boundary in view)"


def test_borders_of_many_classes_are_drawn_once():
    ax = draw([model := MinimumDistanceClassifier()], *BLOBS, resolution=150)
    borders = []
    for curve in curves(ax):
        distances = np.linalg.norm(curve[:, None] - model.means_, axis=2)
        assert np.diff(np.sort(distances))[:, 0].max() < 0.2
        borders += np.flatnonzero(np.bincount(distances.argmax(axis=1)) > 10).tolist()
    assert sorted(borders) == [0, 1, 2]  # each goes by the class that is farthest from it


def test_two_hyperplanes_are_projected_with_true_distances():
    rows, labels = datasets.load_iris(return_X_y=True)
    models = [SVC(kernel="linear"), LeastSquaresClassifier()]
    ax = draw(models, rows, labels == 2)
    for model, line in zip(models, (curves(ax)[0], curves(ax)[3]), strict=True):
        along = (line[-1] - line[0]) / np.linalg.norm(line[-1] - line[0])
        drawn = (points(ax, "class True") - line[0]) @ [along[1], -along[0]]
        np.testing.assert_allclose(abs(drawn), abs(project(model, rows).distance[100:]), atol=1e-8)
    assert_readable(ax.figure)
    ax = draw([*models, SVC()], rows, labels == 2, resolution=5)
    assert ax.get_xlabel() == "principal component 1"
    assert "slice" in ax.get_title()


def test_regressors_have_their_curves_and_tubes():
    models = [Ridge(), SVR(epsilon=0.3)]
    ax = draw(models, X[:, :1], X[:, 1])
    for model, line, shift in zip(
        models + models[1:] * 2, ax.lines, [0, 0, -0.3, 0.3], strict=False
    ):
        along, drawn = line.get_data()
        np.testing.assert_allclose(drawn, model.predict(along[:, None]) + shift)
    assert legend(ax)[:4] == ["rows", "Ridge", "SVR", "tube, ±ε (thin lines)"]
    assert_readable(ax.figure)


def test_one_class_models_need_no_labels():
    models = [OneClassSVM(nu=0.1), OneClassSVM(nu=0.5)]
    ax = draw(models, X, resolution=120)
    assert legend(ax)[:3] == ["rows", "OneClassSVM(nu=0.1)", "OneClassSVM(nu=0.5)"]
    for model, curve in zip(models, curves(ax), strict=True):
        np.testing.assert_allclose(model.decision_function(curve), 0, atol=0.01)


def test_picture_ends_where_any_model_does():
    ax = draw([Perceptron(), SVC(kernel=kernels.Intersection())], X - X.min(axis=0), y)
    assert np.vstack(curves(ax)).min() == 0


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        (list, "list is empty"),
        (dict, "dict is empty"),
        (lambda: [SVC().fit(X, y), Perceptron()], "Perceptron instance is not fitted"),
        (lambda: [SVC().fit(X, y), SVR().fit(X, y)], "SVC is a classifier and SVR is a regressor"),
        (lambda: {"a": SVC().fit(X, y), "b": SVC().fit(*BLOBS)}, "a has 0, 1 and b has 0, 1, 2"),
        (lambda: [SVC().fit(X, y), SVC().fit(X[:, :1], y)], "takes 1"),
        (lambda: [SVR().fit(X, y), Ridge().fit(X, y)], "only over one feature"),
    ],
)
def test_what_cannot_be_compared_is_named_and_opens_no_figure(models, cause):
    with pytest.raises(ValueError, match=cause):
        plot.boundary(models(), X, y)
    assert not pyplot.get_fignums()
