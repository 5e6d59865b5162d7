"""Several models over the same rows, each in a colour and a line style of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from widemargin.arrays import as_array
from widemargin.errors import listing
from widemargin.plot import scene, style
from widemargin.plot.labels import model_labels
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, as_column, label_codes
from widemargin.plot.support import OUTLINES, support_groups

THIN = 0.9  # the width of margins and tubes
KEY_COLOUR = "#777777"


def compare(
    models: Mapping[Any, Any] | Sequence[Any], X: Any, y: Any, ax: Axes | None, resolution: int
) -> Axes:
    """`boundary` of several models, but for the legend. It checks all before it opens a figure."""
    if not models:
        raise ValueError(f"There is no model to draw: the {type(models).__name__} is empty.")
    if isinstance(models, Mapping):
        labels, subjects = list(map(str, models)), [Subject(each, X) for each in models.values()]
    else:
        subjects, labels = [Subject(each, X) for each in models], model_labels(models)
    _check_agreement(subjects, labels)
    first, targets = subjects[0], None
    if first.task == "regressor":
        targets = as_column(y, first.n_rows).astype(float)
        points = _draw_curves(ax := style.prepare(ax), subjects, labels, targets, resolution)
    else:
        codes, names = np.zeros(first.n_rows, int), ["rows"]
        if first.task == "classifier":
            codes = label_codes(first.model.classes_, y, first.n_rows)
            names = style.class_names(first.model.classes_)
        points = _draw_boundaries(
            ax := style.prepare(ax), subjects, labels, codes, names, resolution
        )
    _draw_support(ax, subjects, points, targets)
    return ax


def _check_agreement(subjects: list[Subject], labels: list[str]) -> None:
    first = subjects[0]
    for other, label in zip(subjects, labels, strict=True):
        if other.task != first.task:
            raise ValueError(
                f"Models on one picture must have one task, but {labels[0]} is a {first.task} "
                f"and {label} is a {other.task}."
            )
        if first.task == "classifier":
            these, those = (each.model.classes_.tolist() for each in (first, other))
            if set(these) != set(those):
                raise ValueError(
                    f"Models on one picture must have the same classes, but {labels[0]} has "
                    f"{listing(these)} and {label} has {listing(those)}."
                )
    if first.task == "regressor" and first.width > 1:
        raise ValueError(
            f"Regressors share a picture only over one feature, and X has {first.width:,}. With "
            "more, each is drawn against its own predictions: pass one model at a time."
        )


def _draw_boundaries(
    ax: Axes,
    subjects: list[Subject],
    labels: list[str],
    codes: np.ndarray,
    names: list[str],
    resolution: int,
) -> np.ndarray:
    """Returns the rows in the picture's coordinates."""
    plane = scene.draw_rows(ax, subjects, codes, names)
    u, v = plane.grid(ax, resolution)
    has_margins = False
    for index, (subject, label) in enumerate(zip(subjects, labels, strict=True)):
        look, margins = style.model_line(index), []
        if scene.has_one_score(subject):
            fields = [scores := scene.score_field(subject, plane, u, v)]
            if subject.task == "classifier" and subject.has_margin:
                margins = [scores - 1, scores + 1]
        else:
            fields = _borders(scene.class_fields(subject, plane, u, v))
        remark = "" if scene.draw_zeros(ax, u, v, fields, look) else "\n(no boundary in view)"
        ax.plot([], [], label=style.legend_text(label) + remark, **look)
        has_margins |= scene.draw_zeros(ax, u, v, margins, look | {"linewidth": THIN})
    if has_margins:
        ax.plot([], [], label="margin (thin lines)", color=KEY_COLOUR, linewidth=THIN)
    return plane.points


def _borders(insides: list[np.ndarray]) -> list[np.ndarray]:
    """Fields that give each border once. Drawn from both sides, its dashes would fill in."""
    borders: list[np.ndarray] = []
    for code in range(len(insides) - 1):
        rest = np.max(insides[code + 1 :], axis=0)
        is_earlier = np.max(insides[:code], axis=0, initial=-1) > np.maximum(insides[code], rest)
        borders.append(np.ma.array(insides[code] - rest, mask=is_earlier))
    return borders


def _draw_curves(
    ax: Axes, subjects: list[Subject], labels: list[str], targets: np.ndarray, resolution: int
) -> np.ndarray:
    """Returns the rows in the picture's coordinates."""
    points = np.column_stack([as_array(subjects[0].rows), targets])
    style.scatter_classes(ax, points, np.zeros(len(points)), ["rows"])
    ax.set(xlabel=subjects[0].names[0], ylabel="target", xlim=style.padded(points[:, 0], 0.04))
    along, has_tubes = scene.feature_axis(subjects, resolution), False
    for index, (subject, label) in enumerate(zip(subjects, labels, strict=True)):
        look, curve = style.model_line(index), subject.ask("predict", along[:, None])
        ax.plot(along, curve, label=style.legend_text(label), zorder=3.5, **look)
        if tube := subject.tube(targets):
            has_tubes = True
            ax.plot(along, curve - tube, along, curve + tube, **look | {"linewidth": THIN})
    if has_tubes:
        ax.plot([], [], label="tube, ±ε (thin lines)", color=KEY_COLOUR, linewidth=THIN)
    return points


def _draw_support(
    ax: Axes, subjects: list[Subject], points: np.ndarray, targets: np.ndarray | None
) -> None:
    """Each model's outlines are larger than the last's, so that a shared vector shows them all."""
    kinds, growth = set(), 1.0
    for index, subject in enumerate(subjects):
        line, groups = style.model_line(index), support_groups(subject, targets)
        look = {"edgecolors": line["color"], "linestyles": [line["linestyle"]], "linewidths": THIN}
        for kind, rows in groups.items():
            style.outline(ax, points[rows], len(points), OUTLINES[kind], growth, **look)
        kinds |= {kind for kind, rows in groups.items() if len(rows)}
        growth += 0.35 * bool(groups)
    for kind, marker in OUTLINES.items():
        if kind in kinds:
            look = {"facecolors": "none", "edgecolors": KEY_COLOUR}
            ax.scatter([], [], s=70, marker=marker, label=kind, **look)
