"""The course of a perceptron's or a Widrow-Hoff rule's training."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.arguments import check_choice, check_number
from widemargin.discriminant import Trace
from widemargin.discriminant.iterative import problem_names
from widemargin.discriminant.trace import NO_ROW
from widemargin.estimator import model_of
from widemargin.plot import style
from widemargin.plot.scene import draw_rows
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, label_codes
from widemargin.printing import counted


def trace(model: Any, *, show: str = "errors", ax: Axes | None = None) -> Axes:
    """Draw a traced fit's errors or criterion against the updates, with a line for each problem.

    Parameters
    ----------
    model : Perceptron or WidrowHoff
        A model that was fitted with `trace=True`.
    show : {"errors", "criterion"}, default="errors"
        Whether to draw the number of misclassified training rows, or the criterion that the rule
        descends.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import plot
    >>> from widemargin.discriminant import Perceptron
    >>> model = Perceptron(trace=True).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> plot.trace(model).get_ylabel()
    'misclassified rows'
    """
    style.require_matplotlib()
    check_choice("show", show, ("errors", "criterion"))
    traces = _traces(model)
    names = problem_names(model.classes_, model_of(model).scheme)
    ax = style.prepare(ax)
    for index, each in enumerate(traces):
        name = style.literal(names[index]) if len(traces) > 1 else None
        ax.plot(each.steps, getattr(each, show), label=name, linewidth=1.2, **style.line(index))
    ax.set(xlabel="updates", ylabel="misclassified rows" if show == "errors" else "criterion")
    ax.locator_params(axis="both" if show == "errors" else "x", integer=True, nbins=6)
    ax.grid(alpha=0.25)
    style.add_legend(ax)
    return ax


def training(
    model: Any,
    X: Any,
    y: Any,
    *,
    animate: bool = False,
    frames: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the boundaries that a binary model went through, and the rows that caused them.

    Parameters
    ----------
    model : Perceptron or WidrowHoff
        A model that was fitted on two classes with `trace=True`.
    X : array, data frame or sparse matrix of shape (rows, features)
        The training rows, in the order of the fit. Other rows can be drawn too, but then none is
        marked as the cause of an update. More than two features are projected onto their first
        two principal components.
    y : array of shape (rows,)
        The label of each row.
    animate : bool, default=False
        Whether to show the boundaries one after another. The returned axes then hold Matplotlib's
        animation as `ax.animation`, with its methods `save` and `to_jshtml`.
    frames : int, default=None
        The most boundaries to show, evenly spaced. None means 5 in a still picture, which leaves
        out those that miss it, and 60 in an animation.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import plot
    >>> from widemargin.discriminant import Perceptron
    >>> X, y = [[2, 1], [-1, 1], [1, 3]], [1, 0, 1]
    >>> ax = plot.training(Perceptron(trace=True).fit(X, y), X, y, frames=1)
    >>> ax.get_legend_handles_labels()[1]
    ['class 0', 'class 1', 'update 2, by row 1: 0 errors', 'cause of an update']
    """
    style.require_matplotlib()
    history, *others = _traces(model)
    if others:
        raise ValueError("training draws a model of two classes. For more, use plot.trace.")
    frames = (60 if animate else 5) if frames is None else frames
    check_number("frames", frames, 1, whole=True)
    subject = Subject(model, X)
    codes = label_codes(model.classes_, y, subject.n_rows)
    ax = style.prepare(ax)
    plane = draw_rows(ax, [subject], codes, style.class_names(model.classes_), along_normal=False)

    last = len(history.steps) - 1
    corners = plane.origin + ax.viewLim.corners() @ plane.axes
    at_corners = history.weights[:, :-1] @ corners.T + history.weights[:, -1:]
    in_view = (at_corners.min(axis=1) < 0) & (at_corners.max(axis=1) > 0)
    worth_showing = np.union1d(np.flatnonzero(in_view | animate), [last])
    picks = np.linspace(len(worth_showing) - 1, 0, min(frames, len(worth_showing)))
    entries = worth_showing[picks[::-1].round().astype(int)]

    def ends(entry: int) -> np.ndarray:
        w, b = history.weights[entry, :-1], history.weights[entry, -1]
        return _line_across(ax, plane.axes @ w, plane.origin @ w + b)

    causes = _causes(history, entries, subject, codes)

    def describe(entry: int) -> str:
        cause = f", by row {causes[entry]}" if entry in causes else ""
        return f"update {history.steps[entry]:,}{cause}: {counted(history.errors[entry], 'error')}"

    if not animate:
        for index, entry in enumerate(entries[:-1]):
            look = style.line(index + 2) | {"linestyle": style.DASHES[1 + index % 5]}
            ax.plot(*ends(entry), label=describe(entry), linewidth=1.3, **look)
    label = "boundary" if animate else describe(last)
    (moving,) = ax.plot(*ends(last), label=label, **style.BOUNDARY)
    marked = [*causes.values()][-1:] if animate else sorted(set(causes.values()))
    look = {"marker": "h", "markersize": 12, "fillstyle": "none", "color": "black", "zorder": 4}
    if marked:
        (ring,) = ax.plot(*plane.points[marked].T, ls="", label="cause of an update", **look)
    for row in [] if animate else marked:
        ax.annotate(row, plane.points[row], (7, 5), textcoords="offset points", fontsize="small")
    style.add_legend(ax)
    if animate:
        from matplotlib.animation import FuncAnimation

        def advance(entry: int) -> None:
            moving.set_data(*ends(entry))
            if marked:
                ring.set_data(*plane.points[[causes[entry]] if entry in causes else []].T)
            ax.set_title(f"{plane.caption}\n{describe(entry)}".strip(), fontsize="small")

        advance(last)
        ax.animation = FuncAnimation(ax.figure.figure, advance, entries.tolist(), interval=200)
    return ax


def _traces(model: Any) -> tuple[Trace, ...]:
    check_is_fitted(model)
    traces = getattr(model, "trace_", None)
    if traces is None:
        raise ValueError("The model has no trace: fit a Perceptron or WidrowHoff with trace=True.")
    return traces if isinstance(traces, tuple) else (traces,)


def _causes(
    history: Trace, entries: np.ndarray, subject: Subject, codes: np.ndarray
) -> dict[int, int]:
    """The row behind each of these entries that has one; none, unless the rows are the fit's."""
    if history.rows is None or history.rows.max() >= subject.n_rows:
        return {}
    # A trace keeps no copy of the rows, but other rows would hardly give the same errors.
    w, b, errors = history.weights[entries, :-1], history.weights[entries, -1], history.errors
    achieved = (2 * codes[:, None] - 1) * (subject.rows @ w.T + b)
    rounding = 1e-9 * (abs(subject.rows) @ abs(w.T) + abs(b))
    least, most = (achieved < -rounding).sum(axis=0), (achieved <= rounding).sum(axis=0)
    if (errors[entries] < least).any() or (errors[entries] > most).any():
        return {}
    return {int(each): int(history.rows[each]) for each in entries if history.rows[each] != NO_ROW}


def _line_across(ax: Axes, normal: np.ndarray, offset: float) -> np.ndarray:
    """The us and the vs of two points with normal·(u, v) + offset = 0, at the picture's edges."""
    if not normal.any():
        return np.empty((2, 0))
    ends = np.array([ax.get_xlim(), ax.get_ylim()])
    solved = int(np.argmax(np.abs(normal * np.ptp(ends, axis=1))))
    ends[solved] = -(offset + normal[1 - solved] * ends[1 - solved]) / normal[solved]
    return ends
