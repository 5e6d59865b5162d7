"""The course of a perceptron's or a Widrow-Hoff rule's training."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.arguments import check_choice, check_number
from widemargin.discriminant import Trace
from widemargin.estimator import model_of
from widemargin.multiclass import class_pairs
from widemargin.plot import style
from widemargin.plot.boundaries import draw_rows
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, label_codes


def trace(model: Any, *, show: str = "errors", ax: Axes | None = None) -> Axes:
    """Draw the errors or the criterion against the step, for each binary problem.

    Parameters
    ----------
    model : Perceptron or WidrowHoff
        Fitted with `trace=True`.
    show : {"errors", "criterion"}
        What to draw.
    ax : Axes, optional
        By default, those of a new figure.
    """
    style.require_matplotlib()
    check_choice("show", show, ("errors", "criterion"))
    traces = _traces(model)
    labels = [style.literal(label) for label in model.classes_]
    if model_of(model).scheme == "ovr":
        names = [f"class {label} against the rest" for label in labels]
    else:
        pairs = zip(*class_pairs(len(labels)), strict=True)
        names = [f"class {labels[first]} against {labels[second]}" for first, second in pairs]
    ax = style.prepare(ax)
    for index, each in enumerate(traces):
        name = names[index] if len(traces) > 1 else None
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
    """Draw the boundaries that a binary model went through, over its rows.

    Parameters
    ----------
    model : Perceptron or WidrowHoff
        Fitted on two classes with `trace=True`.
    X, y : array
        The rows and their labels.
    animate : bool
        Show the boundaries one after another. The returned axes then hold Matplotlib's animation
        as `ax.animation`, to `save` or to turn `to_jshtml`.
    frames : int, optional
        The most boundaries to show, evenly spaced: 5 when still, 60 when animated. A still
        picture leaves out those that miss it.
    ax : Axes, optional
        By default, those of a new figure.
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
    plane = draw_rows(ax, subject, codes, style.class_names(model.classes_), along_normal=False)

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

    def describe(entry: int) -> str:
        errors = history.errors[entry]
        return f"update {history.steps[entry]:,}: {errors:,} error{'s' * int(errors != 1)}"

    if not animate:
        for index, entry in enumerate(entries[:-1]):
            look = style.line(index + 2) | {"linestyle": style.DASHES[1 + index % 5]}
            ax.plot(*ends(entry), label=describe(entry), linewidth=1.3, **look)
    label = "boundary" if animate else describe(last)
    (moving,) = ax.plot(*ends(last), label=label, **style.BOUNDARY)
    style.add_legend(ax)
    if animate:
        from matplotlib.animation import FuncAnimation

        def advance(entry: int) -> None:
            moving.set_data(*ends(entry))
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


def _line_across(ax: Axes, normal: np.ndarray, offset: float) -> np.ndarray:
    """The us and the vs of two points with normal·(u, v) + offset = 0, at the picture's edges."""
    if not normal.any():
        return np.empty((2, 0))
    ends = np.array([ax.get_xlim(), ax.get_ylim()])
    solved = int(np.argmax(np.abs(normal * np.ptp(ends, axis=1))))
    ends[solved] = -(offset + normal[1 - solved] * ends[1 - solved]) / normal[solved]
    return ends
