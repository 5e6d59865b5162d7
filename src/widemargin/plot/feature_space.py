"""Two features, lifted into three."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from widemargin.arrays import as_array
from widemargin.plot import style
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject, as_column, feature_names
from widemargin.validation import as_rows


def lift(
    X: Any,
    y: Any,
    feature_map: Callable[[np.ndarray], Any] | None = None,
    *,
    model: Any = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows with two features in a feature space of three.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, 2)
        The rows to lift.
    y : array of shape (rows,)
        The label of each row.
    feature_map : callable, default=None
        A function from the array X to an array with three columns. None keeps the two features,
        and adds each row's squared length.
    model : estimator, default=None
        A binary linear classifier that was fitted on the lifted rows, whose plane is then drawn.
    names : sequence of three str, default=None
        The labels of the axes. None names them after the features, or φ₁ to φ₃ under a
        `feature_map`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw: axes that were made with `projection="3d"`. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from widemargin import plot
    >>> X, y = make_circles(40, factor=0.4, random_state=0)
    >>> plot.lift(X, y).get_zlabel()
    'squared length'
    """
    style.require_matplotlib()
    rows = as_rows(X)
    if rows.shape[1] != 2:
        raise ValueError(f"lift takes rows with two features, but X has {rows.shape[1]}.")
    rows = as_array(rows)
    classes, codes = np.unique(as_column(y, len(rows)), return_inverse=True)
    if feature_map is None:
        lifted = np.column_stack([rows, (rows**2).sum(axis=1)])
        own_names = [*feature_names(X, 2), "squared length"]
    else:
        lifted = as_array(as_rows(feature_map(rows)))
        own_names = ["φ₁", "φ₂", "φ₃"]
    if lifted.shape != (len(rows), 3):
        raise ValueError(f"feature_map must return shape {(len(rows), 3)}, not {lifted.shape}.")
    if names is not None and len(names) != 3:
        raise ValueError(f"names must label three axes. Got {names!r}.")
    if ax is not None and ax.name != "3d":
        raise ValueError("lift needs axes that were made with projection='3d'.")
    subject = None if model is None else Subject(model, lifted)
    if subject is not None and subject.normal is None:
        raise ValueError("model must be a binary linear classifier of the lifted rows.")

    ax = style.prepare(ax, projection="3d")
    box = np.array([style.padded(values) for values in lifted.T])
    style.scatter_classes(ax, lifted, codes, style.class_names(classes), depthshade=False)
    if subject is not None and (normal := subject.normal) is not None:
        _draw_plane(ax, box, normal, subject.ask("decision_function", np.zeros((1, 3))).item())
    ax.set(xlim=box[0], ylim=box[1], zlim=box[2])
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), names or own_names, strict=True)))
    ax.locator_params(nbins=4)
    ax.view_init(elev=12, azim=-58)
    ax.set_box_aspect(None, zoom=0.9)
    style.add_legend(ax, gap=0.06)
    return ax


def _draw_plane(ax: Axes, box: np.ndarray, normal: np.ndarray, offset: float) -> None:
    """The polygon in which the plane cuts the box."""
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection

    corners = np.array(np.meshgrid(*box, indexing="ij")).reshape(3, 8).T
    scores = corners @ normal + offset
    edges = [(low, low | bit) for low in range(8) for bit in (1, 2, 4) if not low & bit]
    cuts = np.array(
        [
            (corners[i] * scores[j] - corners[j] * scores[i]) / (scores[j] - scores[i])
            for i, j in edges
            if (scores[i] > 0) != (scores[j] > 0)
        ]
    )
    if len(cuts):
        around = np.delete(cuts - cuts.mean(axis=0), np.abs(normal).argmax(), axis=1)
        outline = cuts[np.argsort(np.arctan2(*around.T))]
        look = {"facecolor": (0.4, 0.4, 0.4, 0.25), "edgecolor": "black", "linewidth": 0.8}
        ax.add_collection3d(Poly3DCollection([outline], label="boundary", **look))
