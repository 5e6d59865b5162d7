"""A model over its rows."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.base import is_classifier, is_regressor

from widemargin.arguments import check_number
from widemargin.arrays import as_array
from widemargin.plot import style
from widemargin.plot.plane import Plane, normal_plane, own_plane, principal_plane
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, as_column, label_codes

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
    """Draw a model's regions, boundary, margin lines and support vectors over the rows X.

    A regressor is drawn as its curve and tube, or with several features as target against
    prediction. For other models, more than two features are projected onto a plane, which the
    axes and title describe.

    Parameters
    ----------
    model : estimator
        A fitted classifier, regressor or one-class model, alone or in a pipeline or search.
    X : array, data frame or sparse matrix of shape (rows, features)
        The rows. Support vectors are circled if these are the training rows.
    y : array of shape (rows,)
        Labels or targets; a one-class model needs none.
    ax : Axes, optional
        By default, those of a new figure.
    legend : bool
        Whether to put a legend beside the axes.
    resolution : int
        The number of points along each side of the grid on which the model is evaluated.
    """
    style.require_matplotlib()
    check_number("resolution", resolution, 2, 2000, whole=True)
    subject = Subject(model, X)
    if is_regressor(model):
        targets = as_column(y, subject.n_rows).astype(float)
        _draw_regressor(ax := style.prepare(ax), subject, targets, resolution)
    elif is_classifier(model):
        codes = label_codes(model.classes_, y, subject.n_rows)
        _draw_classifier(ax := style.prepare(ax), subject, codes, resolution)
    elif hasattr(model, "decision_function"):
        _draw_one_class(ax := style.prepare(ax), subject, resolution)
    else:
        raise TypeError(f"{type(model).__name__} is no classifier, regressor or one-class model.")
    style.add_legend(ax, legend)
    return ax


def draw_rows(
    ax: Axes, subject: Subject, codes: np.ndarray, names: list[str], *, along_normal: bool = True
) -> Plane:
    """Choose the plane, frame it, and scatter the rows on it."""
    if subject.width == 1:  # each class gets a level of its own
        points = np.column_stack([as_array(subject.rows), codes])
        plane = Plane(np.zeros(1), np.eye(2, 1), points, (subject.names[0], "group"))
    elif subject.width == 2:
        plane = own_plane(as_array(subject.rows), subject.names)
    elif along_normal and (normal := subject.normal) is not None:
        plane = normal_plane(subject.rows, normal)
    else:
        plane = principal_plane(subject.rows, standardise=bool(subject.steps))
    plane.frame(ax)
    if subject.width == 1:
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(-0.7, len(names) - 0.3)
    style.scatter_classes(ax, plane.points, codes, names)
    return plane


def _draw_classifier(ax: Axes, subject: Subject, codes: np.ndarray, resolution: int) -> None:
    classes = subject.model.classes_
    plane = draw_rows(ax, subject, codes, style.class_names(classes))
    u, v = plane.grid(ax, resolution)
    if len(classes) == 2 and hasattr(subject.model, "decision_function"):
        scores = plane.evaluate(lambda points: subject.ask("decision_function", points), u, v)
        _draw_two_regions(ax, u, v, scores, (0, 1))
        if subject.has_margin:
            _draw_lines(ax, u, v, [scores - 1, scores + 1], style.MARGIN, "margin")
    else:
        predicted = plane.evaluate(lambda points: subject.ask("predict", points), u, v)
        # Votes jump, so no score crosses zero at a boundary. A blur takes out the grid's stairs.
        insides = [gaussian_filter((predicted == label) - 0.5, 1.5) for label in classes]
        for code, inside in enumerate(insides):
            _shade(ax, u, v, inside, code)
        _draw_lines(ax, u, v, insides, style.BOUNDARY, "boundary")
        if subject.has_margin:
            margins = np.moveaxis(plane.evaluate(subject.class_margins, u, v), -1, 0)
            beyond = [np.ma.array(m - 1, mask=i < 0) for m, i in zip(margins, insides, strict=True)]
            _draw_lines(ax, u, v, beyond, style.MARGIN, "margin")

    if not _circle_support(ax, subject, plane.points) and subject.has_margin:
        achieved = subject.class_margins(subject.rows)[np.arange(len(codes)), codes]
        close = plane.points[achieved <= 1 + ON_MARGIN]
        style.circle(ax, close, subject.n_rows, "not beyond margin")


def _draw_one_class(ax: Axes, subject: Subject, resolution: int) -> None:
    codes = (subject.ask("predict", subject.rows) < 0).astype(int)
    plane = draw_rows(ax, subject, codes, ["inside", "outlier"])
    u, v = plane.grid(ax, resolution)
    scores = plane.evaluate(lambda points: subject.ask("decision_function", points), u, v)
    _draw_two_regions(ax, u, v, scores, (1, 0))
    _circle_support(ax, subject, plane.points)


def _draw_regressor(ax: Axes, subject: Subject, targets: np.ndarray, resolution: int) -> None:
    if subject.width == 1:
        places = as_array(subject.rows)[:, 0]
        along = np.linspace(*style.padded(places, 0.04), 2 * resolution)
        curve = subject.ask("predict", along[:, None])
        ax.set_xlabel(subject.names[0])
    else:
        places = subject.ask("predict", subject.rows)
        along = curve = np.array(style.padded(places, 0.04))
        ax.set_xlabel("prediction")
        ax.set_title(
            f"{subject.width:,} features, projected onto the prediction.", fontsize="small"
        )
    ax.set(ylabel="target", xlim=(along[0], along[-1]))
    points = np.column_stack([places, targets])
    style.scatter_classes(ax, points, np.zeros(len(points)), ["rows"])
    ax.plot(along, curve, label="prediction", zorder=3.5, **style.BOUNDARY)
    if tube := subject.tube(targets):
        ax.fill_between(along, curve - tube, curve + tube, color=style.colour(1), alpha=SHADE, lw=0)
        ax.plot(along, curve - tube, label="tube, ±ε", **style.MARGIN)
        ax.plot(along, curve + tube, **style.MARGIN)
    _circle_support(ax, subject, points)


def _circle_support(ax: Axes, subject: Subject, points: np.ndarray) -> bool:
    support = subject.support()
    if support is not None:
        style.circle(ax, points[support], subject.n_rows, "support vector")
    return support is not None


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
    """The curves on which the fields are zero."""
    crossing = [field for field in fields if np.any(field < 0) and np.any(field > 0)]
    for field in crossing:
        ax.contour(u, v, field, [0], **{f"{name}s": [value] for name, value in look.items()})
    if crossing:
        ax.plot([], [], label=label, **look)
