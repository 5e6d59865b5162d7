"""Pictures over the margin axis: what rows achieve, and what losses charge for it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from widemargin.arguments import check_choice, check_number
from widemargin.inspection.margins import margins
from widemargin.plot import style
from widemargin.plot.style import Axes
from widemargin.plot.subject import label_codes

Loss = Callable[[np.ndarray], np.ndarray]

HATCHES = ("", "////")
MARGIN_LOSSES: dict[str, Loss] = {
    "zero_one": lambda margin: 1.0 * (margin <= 0),
    "hinge": lambda margin: np.maximum(0, 1 - margin),
    "squared_hinge": lambda margin: np.maximum(0, 1 - margin) ** 2,
    "log_loss": lambda margin: np.logaddexp(0, -margin),
    "perceptron": lambda margin: np.maximum(0, -margin),
    "squared_error": lambda margin: (1 - margin) ** 2,
}
RESIDUAL_LOSSES: dict[str, Loss] = {
    "squared_error": np.square,
    "absolute_error": np.abs,
    "epsilon_insensitive": lambda residual: np.maximum(0, np.abs(residual) - 1),
    "huber": lambda r: np.where(np.abs(r) <= 1, r**2 / 2, np.abs(r) - 0.5),
}


def losses(
    names: Sequence[str] | None = None, *, task: str = "classification", ax: Axes | None = None
) -> Axes:
    """Draw loss functions on one pair of axes.

    Parameters
    ----------
    names : str or list of str, default=None
        The losses to draw; None means all of the task's. For classification: "zero_one", "hinge",
        "squared_hinge", "log_loss", "perceptron" and "squared_error". For regression:
        "squared_error", "absolute_error", "epsilon_insensitive" (with ε = 1) and "huber" (which
        turns linear at 1).
    task : {"classification", "regression"}, default="classification"
        Whether the losses are functions of the margin y·f or of the residual y - f, where f is a
        row's score.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import plot
    >>> plot.losses(["hinge", "log_loss"]).get_legend_handles_labels()[1]
    ['hinge', 'log loss']
    """
    style.require_matplotlib()
    check_choice("task", task, ("classification", "regression"))
    known = MARGIN_LOSSES if task == "classification" else RESIDUAL_LOSSES
    chosen = [names] if isinstance(names, str) else list(known if names is None else names)
    for name in chosen:
        check_choice("names", name, known)
    ax = style.prepare(ax)
    along = np.linspace(-2.5, 2.5, 1001)
    for index, name in enumerate(chosen):
        label = name.replace("zero_", "zero-").replace("epsilon_", "ε-").replace("_", " ")
        ax.plot(along, known[name](along), label=label, linewidth=2, **style.line(index))
    meaning = "functional margin y·f" if task == "classification" else "residual y − f"
    ax.set(xlim=(-2.5, 2.5), ylim=(-0.15, 4), xlabel=meaning, ylabel="loss")
    ax.grid(alpha=0.25)
    style.add_legend(ax)
    return ax


def margin_distribution(
    model: Any, X: Any, y: Any, *, kind: str = "functional", bins: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of the rows' margins, stacked by class.

    Parameters
    ----------
    model : estimator
        A kernel or linear classifier that was fitted on two classes, as for `widemargin.margins`.
    X : array, data frame or sparse matrix of shape (rows, features)
        The rows to measure.
    y : array of shape (rows,)
        The label of each row.
    kind : {"functional", "geometric"}, default="functional"
        Whether to draw y·f, a row's score with the sign of its class, or the distance y·f / ‖w‖.
    bins : int, default=30
        About how many bars span the picture. One of them is centred on y·f = 1.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from widemargin import SVC, plot
    >>> X, y = [[-3], [-1], [1], [2]], [0, 0, 1, 1]
    >>> plot.margin_distribution(SVC(kernel="linear").fit(X, y), X, y).get_xlabel()
    'functional margin y·f'
    """
    style.require_matplotlib()
    check_choice("kind", kind, ("functional", "geometric"))
    check_number("bins", bins, 1, 10_000, whole=True)
    measured = margins(model, X, y)
    values = getattr(measured, kind)
    codes = label_codes(model.classes_, y, len(values))
    edge = 1.0
    if kind == "geometric":
        largest = np.abs(measured.functional).argmax()
        edge = values[largest] / measured.functional[largest] if values[largest] else np.nan
        if not np.isfinite(edge):
            raise ValueError("The model's weights are zero, so it has no geometric margins.")

    # One bar is centred on the margin's edge, so that rounding does not split the rows on it.
    width = np.ptp([*values, 0, edge]) / bins
    first, last = np.rint((np.array([values.min(), values.max()]) - edge) / width)
    edges = edge + width * (np.arange(first, last + 2) - 0.5)
    ax, bottom = style.prepare(ax), np.zeros(len(edges) - 1)
    for code, name in enumerate(style.class_names(model.classes_)):
        counts = np.histogram(values[codes == code], edges)[0]
        look = {"color": style.colour(code), "hatch": HATCHES[code]}
        ax.bar(
            edges[:-1], counts, width, bottom, align="edge", edgecolor="white", label=name, **look
        )
        bottom += counts
    ax.axvline(0, label="boundary", **style.BOUNDARY)
    ax.axvline(edge, label="margin, y·f = 1", **style.MARGIN)
    formula = "y·f" if kind == "functional" else "y·f / ‖w‖"
    ax.set(xlabel=f"{kind} margin {formula}", ylabel="rows", ylim=(0, 1.05 * bottom.max()))
    ax.locator_params(axis="y", integer=True)
    style.add_legend(ax)
    return ax
