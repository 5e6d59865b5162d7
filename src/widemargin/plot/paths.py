"""Descents over the function that they descend."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.descent import Criterion, Descent
from widemargin.plot import style
from widemargin.plot.plane import own_plane, principal_plane
from widemargin.plot.style import Axes
from widemargin.printing import counted

DIVERGING_STEPS = 6  # more would shrink everything else to a dot


def descent_path(
    function: Callable[[np.ndarray], Any],
    descents: Descent | Mapping[str, Descent],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw descents over the function's contours, or along its graph if it has one variable.

    With more than two variables, the paths are projected onto the plane that fits them best.

    Parameters
    ----------
    function : callable
        The function or `descent.Criterion` that was minimised.
    descents : Descent, or dict of Descent
        A result of `descent.minimize`, or several by their labels. Of one that diverged, only the
        first six steps are drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import descent, plot
    >>> criterion = descent.Criterion("squared_error", [[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> result = descent.minimize(criterion, [-2, 0], schedule="optimal")
    >>> plot.descent_path(criterion, result).get_xlabel()
    'weight w'
    """
    style.require_matplotlib()
    named = descents if isinstance(descents, Mapping) else {"path": descents}
    if not named or not all(isinstance(each, Descent) for each in named.values()):
        raise TypeError("descents must be a result of descent.minimize, or a dict of them.")
    paths = [
        each.path[: DIVERGING_STEPS + 1] if each.status == "diverged" else each.path
        for each in named.values()
    ]
    visited = np.vstack(paths)

    def heights(points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.array([function(point) for point in points], np.float64).ravel()

    ax = style.prepare(ax)
    if visited.shape[1] == 1:
        along = np.linspace(*style.padded(visited, 0.3), 300)
        ax.plot(along, heights(along[:, None]), color="#888888", label="function")
        ax.set(xlabel="variable", ylabel="value")
        points = np.column_stack([visited, heights(visited)])
    else:
        names = ["weight w", "intercept b"] if isinstance(function, Criterion) else None
        points = _draw_contours(ax, heights, visited, names or ["variable 1", "variable 2"])

    drawn = np.split(points, np.cumsum([len(path) for path in paths])[:-1])
    for index, ((name, descent), path) in enumerate(zip(named.items(), drawn, strict=True)):
        steps = counted(descent.n_steps, "step")
        label = f"{style.legend_text(name)}:\n{steps}, {descent.status.replace('_', ' ')}"
        marker = style.MARKERS[index % len(style.MARKERS)]
        ax.plot(*path.T, marker=marker, markersize=4, label=label, **style.line(index))
    starts = np.array([path[0] for path in drawn])
    ax.scatter(*starts.T, marker="*", s=130, color="black", zorder=4, label="start")
    style.add_legend(ax)
    return ax


def _draw_contours(
    ax: Axes, heights: Callable[[np.ndarray], np.ndarray], visited: np.ndarray, names: list[str]
) -> np.ndarray:
    """Returns the visited points in the picture's coordinates."""
    if visited.shape[1] == 2:
        plane = own_plane(visited, names)
    else:
        caption = f"{visited.shape[1]} variables, projected. The contours are a slice."
        plane = replace(principal_plane(visited), caption=caption)
    # A straight path has no breadth of its own to frame.
    low, high = plane.points.min(axis=0), plane.points.max(axis=0)
    reach = np.maximum(high - low, (high - low).max() / 2) / 2
    corners = (low + high) / 2 + np.outer([-1, 1], reach)
    replace(plane, points=corners).frame(ax, padding=0.25)

    u, v = plane.grid(ax, 120)
    values = np.ma.masked_invalid(plane.evaluate(heights, u, v))
    if values.count():
        # Quantiles space the lines evenly over the picture, however steep the function is.
        levels = np.unique(np.quantile(values.compressed(), np.linspace(0.05, 0.98, 12) ** 2))
        ax.contour(u, v, values, levels, colors="#AAAAAA", linewidths=0.8, linestyles="-")
        ax.plot([], [], color="#AAAAAA", linewidth=0.8, label="contours")
    return plane.points
