"""Pictures of cross-validated scores: over C and gamma, and against the number of features."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.pipeline import Pipeline

from widemargin.plot import style
from widemargin.plot.style import Axes

BEST: dict[str, Any] = {"marker": "*", "s": 220, "facecolors": "white", "edgecolors": "black"}
UNCERTIFIED: dict[str, Any] = {"marker": "X", "facecolors": style.colour(5), "edgecolors": "white"}
SCORE_LABEL = "cross-validated score"


def grid(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's mean score over C and gamma, with the best cell marked.

    Where only one of the two varies, the picture is a curve. Any other parameter is held at its
    best value. The worst quarter of the cells share one colour, so that the good ones differ.

    Parameters
    ----------
    search : estimator
        A fitted `SVCCV`, `SVRCV` or `GridSearchCV`, or a pipeline that holds one.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVCCV, plot
    >>> X, y = make_moons(60, noise=0.2, random_state=0)
    >>> ax = plot.grid(SVCCV(Cs=[1, 10], gammas=[0.5, 2], cv=3).fit(X, y))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('C', 'gamma')
    """
    style.require_matplotlib()
    search = _holder(search, "params", "a fitted SVCCV, SVRCV or GridSearchCV")
    table, best = search.cv_results_, search.best_params_
    names = {key.rpartition("__")[2]: key for key in best}
    drawn = {name: names[name] for name in ("C", "gamma") if name in names}
    held = {key: value for key, value in best.items() if key not in drawn.values()}
    is_shown = np.array([cell | held == cell for cell in table["params"]])
    cells = [cell for cell, shown in zip(table["params"], is_shown, strict=True) if shown]
    places = {name: [cell[key] for cell in cells] for name, key in drawn.items()}
    varying = [name for name in drawn if len(set(places[name])) > 1] or list(drawn)[:1]
    if not varying or any(isinstance(v, str) or v <= 0 for name in varying for v in places[name]):
        raise ValueError("plot.grid needs a search over positive numbers for C or gamma.")
    points = np.array([places[name] for name in varying], float).T
    metrics = [key.removeprefix("mean_test_") for key in table if key.startswith("mean_test_")]
    metric = search.refit if isinstance(search.refit, str) else metrics[0]
    means, stds = (table[f"{kind}_test_{metric}"][is_shown] for kind in ("mean", "std"))

    ax = style.prepare(ax)
    if len(varying) == 2:
        _draw_tiles(ax, points, means)
    else:
        _draw_curve(ax, points[:, 0], means, stds)
        points = np.column_stack([points, means])
    ax.set_xlabel(varying[0])
    is_uncertified = ~table.get("converged", np.ones_like(is_shown))[is_shown] & ~np.isnan(means)
    if is_uncertified.any():
        ax.scatter(*points[is_uncertified].T, label="not certified", zorder=3, **UNCERTIFIED)
    at = cells.index(best)
    settings = (f"{name} = {_short(best[key])}" for name, key in names.items())
    label = "\n".join([f"best, {means[at]:.4g}", *settings])
    ax.scatter(*points[at], label=label, zorder=4, clip_on=False, **BEST)
    style.add_legend(ax)
    return ax


def elimination(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score against the number of features, with the choice marked.

    Parameters
    ----------
    selector : estimator
        An `SVMRFE` that was fitted with `n_features_to_select=None`, and so chose the number
        itself; or a pipeline that holds one.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None opens a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from widemargin import SVMRFE, plot
    >>> X, y = make_classification(60, 6, random_state=0)
    >>> plot.elimination(SVMRFE(cv=3).fit(X, y)).get_xlabel()
    'features kept'
    """
    style.require_matplotlib()
    selector = _holder(selector, "n_features", "an SVMRFE fitted with n_features_to_select=None")
    table, chosen = selector.cv_results_, selector.n_features_
    if "C" in table:  # the curve of the chosen one
        table = {name: column[table["C"] == selector.C_] for name, column in table.items()}
    counts, means = table["n_features"], table["mean_test_score"]
    ax = style.prepare(ax)
    _draw_curve(ax, counts, means, table["std_test_score"])
    ax.set_xlabel("features kept")
    ax.xaxis.set_major_formatter("{x:g}")
    [score] = means[counts == chosen]
    ax.scatter(chosen, score, label=f"best, {score:.4g}\nkeeping {chosen}", zorder=4, **BEST)
    style.add_legend(ax)
    return ax


def _holder(model: Any, column: str, wanted: str) -> Any:
    """The last step whose `cv_results_` has this column."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    for step in reversed([*steps, getattr(model, "estimator_", None)]):
        if column in getattr(step, "cv_results_", {}):
            return step
    raise ValueError(f"This {type(model).__name__} has no such scores to draw: pass {wanted}.")


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else style.literal(value)


def _draw_curve(ax: Axes, along: np.ndarray, means: np.ndarray, stds: np.ndarray) -> None:
    order = along.argsort()
    along, means, stds = along[order], means[order], stds[order]
    marker = "o" if len(along) <= 40 else None
    ax.plot(along, means, marker=marker, markersize=4, label="mean of the folds", **style.line(0))
    band = {"color": style.colour(0), "alpha": 0.2, "linewidth": 0}
    ax.fill_between(along, means - stds, means + stds, label="± their deviation", **band)
    ax.set(xscale="log", ylabel=SCORE_LABEL)
    ax.grid(alpha=0.25)


def _draw_tiles(ax: Axes, points: np.ndarray, means: np.ndarray) -> None:
    """A coarse-then-fine search fills no rectangle, so each tile shows its nearest cell."""
    logs = np.log(points)
    centres = [np.unique(values) for values in logs.T]
    tiles = np.stack(np.meshgrid(*centres), axis=-1)
    scores = np.ma.masked_invalid(means)[KDTree(logs).query(tiles)[1]]
    finite = means[np.isfinite(means)]
    low = np.quantile(finite, 0.25)
    low = low if low < finite.max() else finite.min()
    mesh = ax.pcolormesh(*map(_edges, centres), scores, vmin=low, vmax=finite.max())
    extend = "min" if finite.min() < low else "neither"
    ax.figure.colorbar(mesh, ax.inset_axes((1.04, 0, 0.035, 0.6)), label=SCORE_LABEL, extend=extend)
    dots = {"s": 9, "facecolors": "white", "edgecolors": "black", "linewidths": 0.4}
    ax.scatter(*points[~np.isnan(means)].T, label="settings tried", **dots)
    ax.set(xscale="log", yscale="log", ylabel="gamma")


def _edges(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return np.exp((padded[1:] + padded[:-1]) / 2)
