"""What pictures of models share: the rows on a plane, and the curves that a model draws on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from widemargin.arrays import as_array
from widemargin.plot import style
from widemargin.plot.plane import Plane, normal_plane, own_plane, principal_plane
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, common_limits


def draw_rows(
    ax: Axes,
    subjects: Sequence[Subject],
    codes: np.ndarray,
    names: list[str],
    *,
    along_normal: bool = True,
) -> Plane:
    """Choose a plane that suits all the models, frame it, and scatter their rows on it."""
    subject = subjects[0]
    normals = [normal for each in subjects if along_normal and (normal := each.normal) is not None]
    if subject.width == 1:  # each class gets a level of its own
        points = np.column_stack([as_array(subject.rows), codes])
        plane = Plane(np.zeros(1), np.eye(2, 1), points, (subject.names[0], "group"))
    elif subject.width == 2:
        plane = own_plane(as_array(subject.rows), subject.names)
    elif len(normals) == len(subjects) <= 2:
        plane = normal_plane(subject.rows, *normals)
    else:
        plane = principal_plane(subject.rows, standardise=any(each.steps for each in subjects))
    plane.frame(ax)
    if subject.width == 1:
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(-0.7, len(names) - 0.3)
    style.scatter_classes(ax, plane.points, codes, names)
    corners = plane.origin + ax.viewLim.corners() @ plane.axes
    limits = common_limits(subjects, corners)
    if limits is not None and subject.width > 2:
        note = "Where it leaves the features' range, the nearest point within is used."
        ax.set_title(f"{plane.caption}\n{note}", fontsize="small")
    return replace(plane, limits=limits)


def has_one_score(subject: Subject) -> bool:
    """Whether its boundary is where `decision_function` is zero."""
    is_binary = len(getattr(subject.model, "classes_", (0, 1))) == 2
    return is_binary and hasattr(subject.model, "decision_function")


def score_field(subject: Subject, plane: Plane, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return plane.evaluate(lambda points: subject.ask("decision_function", points), u, v)


def class_fields(subject: Subject, plane: Plane, u: np.ndarray, v: np.ndarray) -> list[np.ndarray]:
    """For each class, a field that is positive where it is predicted."""
    predicted = plane.evaluate(lambda points: subject.ask("predict", points), u, v)
    # Votes jump, so no score crosses zero at a boundary. A blur takes out the grid's stairs.
    return [gaussian_filter((predicted == label) - 0.5, 1.5) for label in subject.model.classes_]


def draw_zeros(
    ax: Axes, u: np.ndarray, v: np.ndarray, fields: list[Any], look: dict[str, Any]
) -> bool:
    """Draw the curves on which the fields are zero. Returns whether there are any."""
    crossing = [field for field in fields if np.any(field < 0) and np.any(field > 0)]
    for field in crossing:
        ax.contour(u, v, field, [0], **{f"{name}s": [value] for name, value in look.items()})
    return bool(crossing)


def feature_axis(subjects: Sequence[Subject], resolution: int) -> np.ndarray:
    """The values of a sole feature at which to draw regressors' curves."""
    ends = np.array(style.padded(as_array(subjects[0].rows), 0.04))
    if (limits := common_limits(subjects, ends[:, None])) is not None:
        ends = ends.clip(*limits)
    return np.linspace(ends[0], ends[1], 2 * resolution)
