"""The look of every picture. Colour never speaks alone: a marker, dash or hatch goes with it."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

Axes = Any  # Matplotlib's, which may not be installed

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white;
# then three of Paul Tol's, to make ten.
COLOURS: tuple[str, ...] = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#555555",
)
COLOURS += ("#332288", "#999933", "#882255")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<", ">")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
BOUNDARY: dict[str, Any] = {"color": "black", "linewidth": 1.5, "linestyle": "-"}
MARGIN: dict[str, Any] = {"color": "#444444", "linewidth": 1.0, "linestyle": "--"}
LEGEND_ROWS = 16


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ImportError("Plots need Matplotlib: pip install 'widemargin[plot]'")


def prepare(ax: Axes | None, projection: str | None = None) -> Axes:
    """The axes to draw on, in a figure that makes room for a legend beside them."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(7.2, 4.4), layout="compressed").add_subplot(
            projection=projection
        )
    if ax.figure.figure.get_layout_engine() is None:
        ax.figure.figure.set_layout_engine("compressed")
    return ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": DASHES[index % len(DASHES)]}


def literal(text: object) -> str:
    """A user's text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def marker_area(ax: Axes, n_rows: int) -> float:
    """Smaller for many rows, and in a small panel."""
    inches = ax.bbox.width / ax.figure.dpi
    return float(np.clip(min(6000 / n_rows, 7 * inches), 9, 30))


def scatter_classes(
    ax: Axes, points: np.ndarray, codes: np.ndarray, names: Sequence[str], **options: Any
) -> None:
    for code, name in enumerate(names):
        ax.scatter(
            *points[codes == code].T,
            s=marker_area(ax, len(points)),
            color=colour(code),
            marker=MARKERS[code % len(MARKERS)],
            edgecolors="white",
            linewidths=0.3,
            label=name,
            zorder=3,
            **options,
        )


def circle(ax: Axes, points: np.ndarray, n_rows: int, label: str) -> None:
    if len(points):
        area = 3.6 * marker_area(ax, n_rows)
        ring = {"facecolors": "none", "edgecolors": "black", "linewidths": (area / 200) ** 0.7}
        ax.scatter(*points.T, s=area, label=label, zorder=4, **ring)


def class_names(classes: np.ndarray) -> list[str]:
    return [f"class {literal(label)}" for label in classes]


def add_legend(ax: Axes, wanted: bool = True, gap: float = 0.0) -> None:
    """Beside the axes, where it can hide no data."""
    entries = len(ax.get_legend_handles_labels()[1])
    if wanted and 0 < entries <= 3 * LEGEND_ROWS:
        legend = ax.legend(
            loc="upper left",
            bbox_to_anchor=(1 + gap, 1),
            frameon=False,
            fontsize="small",
            ncols=-(-entries // LEGEND_ROWS),
        )
        for handle in legend.legend_handles:
            if hasattr(handle, "set_sizes"):  # a crowd's markers are too small to tell apart
                handle.set_sizes(np.maximum(handle.get_sizes(), 30))


def padded(values: np.ndarray, fraction: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = fraction * (high - low) or max(1.0, 1e-6 * abs(low))
    return low - room, high + room
