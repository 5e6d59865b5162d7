import dataclasses
import inspect
import re
import sys

import numpy as np
import pytest
from figure_checks import assert_readable
from PIL import Image
from sklearn import datasets

from widemargin import SVC, margins, plot
from widemargin.descent import Criterion, minimize
from widemargin.discriminant import Perceptron, WidrowHoff

X, y = datasets.make_blobs(40, centers=[(1, 1), (5, 3)], cluster_std=0.8, random_state=1)
IRIS = datasets.load_iris(return_X_y=True)


@pytest.mark.parametrize("name", plot.__all__)
def test_missing_matplotlib_names_the_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    function = getattr(plot, name)
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    with pytest.raises(ImportError, match=r"widemargin\[plot\]"):
        function(*[None] * len(required))


def test_losses_differ_in_more_than_colour():
    ax = plot.losses(["hinge", "squared_error", "log_loss"])
    at_minus_one = [np.interp(-1, *line.get_data()) for line in ax.lines]
    np.testing.assert_allclose(at_minus_one, [2, 4, np.log(1 + np.e)])
    assert len({line.get_linestyle() for line in ax.lines}) == 3
    assert_readable(ax.figure)


@pytest.mark.parametrize("kind", ["functional", "geometric"])
@pytest.mark.parametrize("data", [(X, y), (IRIS[0], IRIS[1] == 1)])
def test_margin_histogram_counts_every_row(kind, data):
    model = SVC(kernel="linear").fit(*data)
    ax = plot.margin_distribution(model, *data, kind=kind)
    counts = [sum(bar.get_height() for bar in bars) for bars in ax.containers]
    assert counts == np.bincount(data[1]).tolist()
    first_bar = ax.containers[0][0]
    assert (
        0 <= getattr(margins(model, *data), kind).min() - first_bar.get_x() <= first_bar.get_width()
    )
    assert_readable(ax.figure)


def test_descent_path_is_the_path():
    criterion = Criterion("squared_error", X[:, :1], y)
    result = minimize(criterion, [1, 1], schedule="optimal")
    ax = plot.descent_path(criterion, {"_mine": result})
    np.testing.assert_array_equal(ax.lines[-1].get_xydata(), result.path)
    assert any("_mine" in text.get_text() for text in ax.get_legend().get_texts())
    assert_readable(ax.figure)


@pytest.mark.parametrize("start", [[1], [0, 0], [1, 0], [1, 2, 3]])
@pytest.mark.parametrize("step", [0.1, 0.5, 2])
def test_any_descent_can_be_drawn(start, step):
    def bowl(a):
        return a @ a

    ax = plot.descent_path(bowl, minimize(bowl, start, step=step))
    assert all(ax.viewLim.contains(*point) for point in ax.lines[-1].get_xydata())
    assert ("projected" in ax.get_title()) == (len(start) > 2)
    assert_readable(ax.figure)


@pytest.mark.parametrize("show", ["errors", "criterion"])
def test_trace_has_a_line_for_each_problem(show):
    model = WidrowHoff(trace=True, multi_class="ovo").fit(*IRIS)
    ax = plot.trace(model, show=show)
    assert ax.lines[2].get_label() == "class 1 against 2"
    np.testing.assert_array_equal(ax.lines[2].get_ydata(), getattr(model.trace_[2], show))
    assert_readable(ax.figure)


def test_training_draws_boundaries_of_the_trace():
    model = Perceptron(trace=True).fit(X, y)
    ax = plot.training(model, X, y, frames=100)
    assert len(ax.lines) > 5
    for line in ax.lines[:-1]:  # the last marks rows
        a = model.trace_.weights[int(re.search(r"update (\d+)", line.get_label())[1])]
        np.testing.assert_allclose(line.get_xydata() @ a[:2] + a[2], 0, atol=1e-9)


def test_training_marks_the_row_behind_each_boundary():
    model = Perceptron(trace=True, shuffle=True).fit(X, y)
    *boundaries, marks = plot.training(model, X, y).lines
    named = set()
    for line in boundaries:
        update, row = map(int, re.match(r"update (\d+), by row (\d+)", line.get_label()).groups())
        move = np.diff(model.trace_.weights, axis=0)[update - 1]
        np.testing.assert_allclose(move, (2 * y[row] - 1) * np.append(X[row], 1))
        named.add(row)
    np.testing.assert_array_equal(marks.get_xydata(), X[sorted(named)])


def test_film_marks_the_row_of_each_frame(tmp_path):
    model = Perceptron(trace=True).fit(X, y)
    ax, seen = plot.training(model, X, y, animate=True, frames=3), {}

    def look(*_):
        seen[int(re.search(r"update (\d+)", ax.get_title())[1])] = ax.lines[-1].get_xydata()

    ax.animation.save(tmp_path / "film.gif", writer="pillow", dpi=20, progress_callback=look)
    assert seen.pop(0).size == 0
    assert len(seen) == 2
    for update, marked in seen.items():
        np.testing.assert_array_equal(marked, X[[model.trace_.rows[update]]])


@pytest.mark.parametrize("case", ["batch", "other rows", "fewer rows", "older trace"])
def test_training_marks_no_row_unless_it_knows_one(case):
    model = Perceptron(trace=True, mode="batch" if case == "batch" else "single").fit(X, y)
    if case == "older trace":
        model.trace_ = dataclasses.replace(model.trace_, rows=None)
    data = {"other rows": (X + 2, y), "fewer rows": (X[:2], y[:2])}.get(case, (X, y))
    assert not re.search("row|cause", str(plot.training(model, *data).get_legend_handles_labels()))


@pytest.mark.parametrize("columns", [[0], [0, 1], [0, 1, 1]])
def test_training_can_be_filmed(columns, tmp_path):
    rows = X[:, columns]
    ax = plot.training(Perceptron(trace=True).fit(rows, y), rows, y, animate=True, frames=3)
    ax.animation.save(tmp_path / "film.gif", writer="pillow", dpi=40)
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames == 3
    assert ax.get_title().endswith(": 0 errors")
    assert_readable(ax.figure)


def test_lift_draws_the_separating_plane():
    rows, labels = datasets.make_circles(40, factor=0.4, random_state=0)
    lifted = np.c_[rows**2, rows.prod(axis=1)]
    ax = plot.lift(rows, labels, lambda _: lifted, model=Perceptron().fit(lifted, labels))
    assert [c.get_label() for c in ax.collections] == ["class 0", "class 1", "boundary"]
    assert ax.get_zlabel()
    assert_readable(ax.figure)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: plot.losses(["cubic"]), "hinge"),
        (lambda: plot.trace(Perceptron().fit(X, y)), "trace=True"),
        (lambda: plot.training(WidrowHoff(trace=True).fit(*IRIS), *IRIS), "two classes"),
        (lambda: plot.lift(*IRIS), "two features"),
        (lambda: plot.lift(X, y, np.square), "feature_map"),
        (lambda: plot.lift(X, y, ax=plot.losses()), "3d"),
        (lambda: plot.descent_path(sum, [[0, 0]]), "minimize"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
