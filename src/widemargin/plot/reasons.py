"""Pictures of Shapley values: one row's reasons, and the columns that matter over many rows."""

from typing import Any

import numpy as np

from widemargin.arguments import check_number
from widemargin.errors import listing
from widemargin.inspection.explanation import Explanation, mean_sizes
from widemargin.plot import style
from widemargin.plot.style import Axes

LONGEST_NAME = 30


def explanation(
    result: Explanation,
    row: int | None = None,
    *,
    output: Any = None,
    top: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw how far each column moved one row's score, or the mean size of that over all rows.

    Parameters
    ----------
    result : Explanation
        What `widemargin.explain` returned.
    row : int, default=None
        The position of a row among those explained. None draws the mean over all of them, or the
        row itself if there is only one.
    output : class label or str, default=None
        A class, to draw the pushes toward it; or one of `result.outputs`. It is needed only for
        one row of a model with several scores.
    top : int, default=12
        How many columns to draw, the largest first. For one row, a last bar sums the others.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import SVC, explain, plot
    >>> X, y = [[0, 0], [1, 2], [3, 1], [4, 3]], [0, 0, 1, 1]
    >>> result = explain(SVC(kernel="linear").fit(X, y), X, background=X)
    >>> plot.explanation(result).get_title()
    'Over 4 rows'
    """
    style.require_matplotlib()
    if not isinstance(result, Explanation):
        raise TypeError(
            f"plot.explanation needs the result of widemargin.explain, not {type(result).__name__}."
        )
    check_number("top", top, 1, whole=True)
    values, errors, subject = _chosen_score(result, output)
    n_rows, n_columns = values.shape[:2]
    row = 0 if row is None and n_rows == 1 else row
    if row is not None:
        check_number("row", row, -n_rows, n_rows - 1, whole=True)
        if values.ndim == 3:
            raise ValueError(f"One row needs an output: a class, or {listing(result.outputs, 3)}.")
    lengths = mean_sizes(values) if row is None else values[row]
    shown, others = np.split(np.argsort(-abs(lengths), kind="stable"), [top])
    names = [_short(name) for name in result.names[shown]]

    ax = style.prepare(ax)
    if row is None:
        ax.barh(range(len(shown)), lengths[shown], color=style.colour(0))
        ax.set(xlabel=f"mean size of the push {subject}", title=f"Over {n_rows:,} rows")
    else:
        bars = np.append(lengths[shown], [lengths[others].sum()] if len(others) else [])
        names += [f"{len(others):,} more"] if len(others) else []
        _draw_pushes(ax, bars, None if errors is None else errors[row, shown])
        title = f"Row {row % n_rows}: {lengths.sum():+.3g} in all"
        if output is None:  # then there is one score
            title += f", from {result.base:.3g} to {result.base + lengths.sum():.3g}"
        ax.set(xlabel=f"push {subject}", title=title)
    if not result.exact:
        ax.set_title(f"{ax.get_title()}, estimated by sampling")
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_ylabel("column" if n_columns <= top else f"the top {top} of {n_columns:,} columns")
    ax.set_axisbelow(True)
    ax.grid(axis="x", alpha=0.25)
    style.add_legend(ax)
    return ax


def _chosen_score(result: Explanation, output: Any) -> tuple[np.ndarray, np.ndarray | None, str]:
    """Its values, their errors if they are sampled and known, and what they push."""
    values, errors = result.values, None if result.exact else result.error
    if output is None and values.ndim == 3:
        return values, None, f"on {len(result.outputs):,} scores"
    if output is None or output in result.outputs:
        place = result.outputs.index(output or result.outputs[0])
        if values.ndim == 3:
            values, errors = values[..., place], None if errors is None else errors[..., place]
        return values, errors, f"on {_short(result.outputs[place])}"
    if result.classes is None:
        raise ValueError(f"There is no output {output!r}, only {listing(result.outputs)}.")
    return result.toward(output), errors if values.ndim == 2 else None, f"toward {_short(output)}"


def _draw_pushes(ax: Axes, bars: np.ndarray, errors: np.ndarray | None) -> None:
    up = {"label": "pushes up", "color": style.colour(0)}
    down = {"label": "pushes down", "color": style.colour(1), "hatch": "//"}
    for chosen, look in ((bars >= 0, up), (bars < 0, down)):
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), bars[chosen], edgecolor="white", linewidth=0, **look)
    if errors is not None:
        whiskers = {"fmt": "none", "ecolor": "black", "label": "± standard error"}
        ax.errorbar(bars[: len(errors)], range(len(errors)), xerr=errors, **whiskers)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.use_sticky_edges = False


def _short(name: object) -> str:
    return style.literal(style.shortened(str(name), LONGEST_NAME))
