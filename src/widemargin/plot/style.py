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
# For the models that share a picture: dark, and unlike the first two classes.
MODEL_COLOURS = ("#000000", "#D55E00", "#332288", "#009E73", "#CC79A7", "#882255", "#999933")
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


def model_line(index: int) -> dict[str, Any]:
    """Solid, dashed, and then a dash with ever more dots. Dots alone are too faint when thin."""
    dashes = ("-", "--")[index] if index < 2 else (0, (6, 1.5) + (1, 1.5) * (index - 1))
    colour = MODEL_COLOURS[index % len(MODEL_COLOURS)]
    return {"color": colour, "linestyle": dashes, "linewidth": 2.0}


def legend_text(text: object) -> str:
    """A user's text as a label. A legend would skip one that starts with an underscore."""
    return "\N{ZERO WIDTH SPACE}" * str(text).startswith("_") + literal(text)


def literal(text: object) -> str:
    """A user's text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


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


def outline(
    ax: Axes, points: np.ndarray, n_rows: int, marker: str, growth: float = 1.0, **options: Any
) -> None:
    """A hollow marker around each of these points, which are some of `n_rows` that are drawn."""
    if len(points):
        area = 3.6 * marker_area(ax, n_rows)
        look = {"facecolors": "none", "edgecolors": "black", "linewidths": (area / 200) ** 0.7}
        area *= growth**2 * (1 if marker == "o" else 0.8)  # a square looks larger than its circle
        ax.scatter(*points.T, s=area, marker=marker, zorder=4, **look | options)


def class_names(classes: np.ndarray) -> list[str]:
    return [f"class {literal(label)}" for label in classes]


def add_legend(ax: Axes, wanted: bool = True, gap: float = 0.0, **options: Any) -> None:
    """Beside the axes, where it can hide no data."""
    entries = len(ax.get_legend_handles_labels()[1])
    if wanted and 0 < entries <= 3 * LEGEND_ROWS:
        legend = ax.legend(
            loc="upper left",
            bbox_to_anchor=(1 + gap, 1),
            frameon=False,
            fontsize="small",
            ncols=-(-entries // LEGEND_ROWS),
            **options,
        )
        for handle in legend.legend_handles:
            if hasattr(handle, "set_sizes"):  # a crowd's markers are too small to tell apart
                handle.set_sizes(np.maximum(handle.get_sizes(), 30))


def padded(values: np.ndarray, fraction: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = fraction * (high - low) or max(1.0, 1e-6 * abs(low))
    return low - room, high + room
