"""A model over its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from widemargin.arguments import check_number
from widemargin.arrays import as_array
from widemargin.plot import scene, style
from widemargin.plot.comparison import compare
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, as_column, label_codes
from widemargin.plot.support import CLOSE, draw_outlines, support_groups

ON_MARGIN = 1e-3
SHADE = 0.16


def boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    ax: Axes | None = None,
    legend: bool = True,
    resolution: int = 250,
) -> Axes:
    """Draw a model's boundary, margins and support vectors over the rows; or several models'.

    A classifier or a one-class model is drawn with its regions shaded. More than two features are
    projected onto a plane, which the axes and the title describe. A regressor is drawn as its
    curve and tube, or with several features as target against prediction.

    If X holds the training rows, free support vectors (0 < α < C) get a circle, and bounded ones
    (α = C) a square. Otherwise, and for a linear SVM that keeps no support vectors, a diamond
    marks each row with y·f <= 1. After a fit with sample weights, a bounded vector within about
    `tol` of its margin may pass for free, except in this package's binary classifiers.

    Parameters
    ----------
    model : estimator, or a list, tuple or dict of estimators
        A fitted classifier, regressor or one-class model, alone or in a pipeline or search.

        Several are compared on one picture without shading, each in its own colour and line
        style. A dict's keys label them; otherwise their class names do, with the arguments that
        tell them apart. They must have one task and the same classes, and regressors one feature.
    X : array, data frame or sparse matrix of shape (rows, features)
        The rows to draw, which must be numeric.
    y : array of shape (rows,), default=None
        The labels or targets. Only a one-class model needs none.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.
    legend : bool, default=True
        Whether to put a legend beside the axes.
    resolution : int, default=250
        The number of points along each side of the grid on which a model is evaluated.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import SVC, plot
    >>> from widemargin.discriminant import Perceptron
    >>> X, y = [[0, 0], [1, 2], [3, 1], [4, 3]], [0, 0, 1, 1]
    >>> widest = SVC(kernel="linear", C=float("inf")).fit(X, y)
    >>> ax = plot.boundary(widest, X, y)
    >>> ax.get_legend_handles_labels()[1]
    ['class 0', 'class 1', 'boundary', 'margin', 'free support vector']
    >>> ax = plot.boundary({"first": Perceptron().fit(X, y), "widest": widest}, X, y)
    >>> ax.get_legend_handles_labels()[1][2:4]
    ['first', 'widest']
    """
    style.require_matplotlib()
    check_number("resolution", resolution, 2, 2000, whole=True)
    if isinstance(model, list | tuple | Mapping):
        ax = compare(model, X, y, ax, resolution)
        style.add_legend(ax, legend, handlelength=3.5)  # long enough to show every dash
        return ax
    subject = Subject(model, X)
    if subject.task == "regressor":
        targets = as_column(y, subject.n_rows).astype(float)
        _draw_regressor(ax := style.prepare(ax), subject, targets, resolution)
    elif subject.task == "classifier":
        codes = label_codes(model.classes_, y, subject.n_rows)
        _draw_classifier(ax := style.prepare(ax), subject, codes, resolution)
    else:
        _draw_one_class(ax := style.prepare(ax), subject, resolution)
    style.add_legend(ax, legend)
    return ax


def _draw_classifier(ax: Axes, subject: Subject, codes: np.ndarray, resolution: int) -> None:
    plane = scene.draw_rows(ax, [subject], codes, style.class_names(subject.model.classes_))
    u, v = plane.grid(ax, resolution)
    if scene.has_one_score(subject):
        scores = scene.score_field(subject, plane, u, v)
        _draw_two_regions(ax, u, v, scores, (0, 1))
        if subject.has_margin:
            _draw_lines(ax, u, v, [scores - 1, scores + 1], style.MARGIN, "margin")
    else:
        insides = scene.class_fields(subject, plane, u, v)
        for code, inside in enumerate(insides):
            _shade(ax, u, v, inside, code)
        _draw_lines(ax, u, v, insides, style.BOUNDARY, "boundary")
        if subject.has_margin:
            margins = np.moveaxis(plane.evaluate(subject.class_margins, u, v), -1, 0)
            beyond = [np.ma.array(m - 1, mask=i < 0) for m, i in zip(margins, insides, strict=True)]
            _draw_lines(ax, u, v, beyond, style.MARGIN, "margin")

    if not (groups := support_groups(subject)) and subject.has_margin:
        achieved = subject.class_margins(subject.rows)[np.arange(len(codes)), codes]
        groups = {CLOSE: np.flatnonzero(achieved <= 1 + ON_MARGIN)}
    draw_outlines(ax, plane.points, groups)


def _draw_one_class(ax: Axes, subject: Subject, resolution: int) -> None:
    codes = (subject.ask("predict", subject.rows) < 0).astype(int)
    plane = scene.draw_rows(ax, [subject], codes, ["inside", "outlier"])
    u, v = plane.grid(ax, resolution)
    _draw_two_regions(ax, u, v, scene.score_field(subject, plane, u, v), (1, 0))
    draw_outlines(ax, plane.points, support_groups(subject))


def _draw_regressor(ax: Axes, subject: Subject, targets: np.ndarray, resolution: int) -> None:
    if subject.width == 1:
        places = as_array(subject.rows)[:, 0]
        along = scene.feature_axis([subject], resolution)
        curve = subject.ask("predict", along[:, None])
        ax.set_xlabel(subject.names[0])
    else:
        places = subject.ask("predict", subject.rows)
        along = curve = np.array(style.padded(places, 0.04))
        ax.set_xlabel("prediction")
        ax.set_title(
            f"{subject.width:,} features, projected onto the prediction.", fontsize="small"
        )
    ax.set(ylabel="target", xlim=style.padded(places, 0.04))
    points = np.column_stack([places, targets])
    style.scatter_classes(ax, points, np.zeros(len(points)), ["rows"])
    ax.plot(along, curve, label="prediction", zorder=3.5, **style.BOUNDARY)
    if tube := subject.tube(targets):
        ax.fill_between(along, curve - tube, curve + tube, color=style.colour(1), alpha=SHADE, lw=0)
        ax.plot(along, curve - tube, label="tube, ±ε", **style.MARGIN)
        ax.plot(along, curve + tube, **style.MARGIN)
    draw_outlines(ax, points, support_groups(subject, targets))


def _draw_two_regions(
    ax: Axes, u: np.ndarray, v: np.ndarray, scores: np.ndarray, codes: tuple[int, int]
) -> None:
    _shade(ax, u, v, -scores, codes[0])
    _shade(ax, u, v, scores, codes[1])
    _draw_lines(ax, u, v, [scores], style.BOUNDARY, "boundary")


def _shade(ax: Axes, u: np.ndarray, v: np.ndarray, field: np.ndarray, code: int) -> None:
    if field.max() > 0:
        ax.contourf(u, v, field, [0, 2 * field.max()], colors=[style.colour(code)], alpha=SHADE)


def _draw_lines(
    ax: Axes, u: np.ndarray, v: np.ndarray, fields: list[Any], look: dict[str, Any], label: str
) -> None:
    if scene.draw_zeros(ax, u, v, fields, look):
        ax.plot([], [], label=label, **look)
