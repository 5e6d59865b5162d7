"""The plane that a picture shows of a space with any number of dimensions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds

from widemargin.arrays import Matrix, is_sparse
from widemargin.plot.style import Axes, padded

GRID_CELLS = 200_000_000  # of all points of a grid together; wide data gets a coarser one
BLOCK_CELLS = 4_000_000

Limits = tuple[np.ndarray, np.ndarray]  # the least and the largest value of each feature


@dataclass(frozen=True)
class Plane:
    """The point at (u, v) is `origin + (u, v) @ axes`. `points` holds the (u, v) of the rows.

    Nothing is evaluated outside `limits`. If the axes are the features, the grid ends there; a
    slice through more of them takes the nearest point within.
    """

    origin: np.ndarray
    axes: np.ndarray
    points: np.ndarray
    labels: tuple[str, str]
    caption: str = ""
    limits: Limits | None = None

    def frame(self, ax: Axes, padding: float = 0.08) -> None:
        """Label the axes and fit them to the rows, with right angles true where shapes allow."""
        across, up = (padded(values, padding) for values in self.points.T)
        ax.set(xlim=across, ylim=up, xlabel=self.labels[0], ylabel=self.labels[1])
        if self.axes[1].any() and 1 / 3 < np.ptp(across) / np.ptp(up) < 3:
            ax.set_aspect("equal")
        if self.caption:
            ax.set_title(self.caption, fontsize="small")

    def grid(self, ax: Axes, resolution: int) -> tuple[np.ndarray, np.ndarray]:
        size = min(resolution, max(20, int((GRID_CELLS / len(self.origin)) ** 0.5)))
        ends, width = ax.viewLim.get_points().copy(), len(self.origin)
        if self.limits is not None and width <= 2:
            within = ends[:, :width].clip(*self.limits)
            # A constant feature keeps its padding, or the grid would have no area.
            ends[:, :width] = np.where(within[0] < within[1], within, ends[:, :width])
        u, v = np.meshgrid(*(np.linspace(low, high, size) for low, high in ends.T))
        return u, v

    def evaluate(
        self, function: Callable[[np.ndarray], Any], u: np.ndarray, v: np.ndarray
    ) -> np.ndarray:
        """`function` of the grid's points, which it is given in blocks."""
        places = np.column_stack([u.ravel(), v.ravel()])
        blocks = np.array_split(places, 1 + len(places) * len(self.origin) // BLOCK_CELLS)
        points = (self.origin + block @ self.axes for block in blocks)
        if self.limits is not None:
            points = (block.clip(*self.limits) for block in points)
        values = np.concatenate(list(map(function, points)))
        return values.reshape(u.shape + values.shape[1:])


def own_plane(rows: np.ndarray, names: list[str]) -> Plane:
    return Plane(np.zeros(2), np.eye(2), rows, (names[0], names[1]))


def principal_plane(rows: Matrix, *, standardise: bool = False) -> Plane:
    """Through the mean, along the two directions in which the rows vary most."""
    mean, scale = np.asarray(rows.mean(axis=0)).ravel(), np.ones(rows.shape[1])
    if standardise and not is_sparse(rows):
        scale = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
    directions = _widest(rows, mean, lambda vector: vector / scale, 2)
    points = rows @ (directions / scale).T - mean @ (directions / scale).T
    of = "standardised features" if (scale != 1).any() else "features"
    caption = f"{len(mean):,} {of}, projected. Boundaries are a slice through the mean."
    labels = ("principal component 1", "principal component 2")
    return Plane(mean, directions * scale, points, labels, caption)


def normal_plane(rows: Matrix, normal: np.ndarray, second: np.ndarray | None = None) -> Plane:
    """Along the normals of one or two hyperplanes, so that rows keep their distances from them."""
    mean, unit = np.asarray(rows.mean(axis=0)).ravel(), normal / np.linalg.norm(normal)

    def flatten(vector: np.ndarray) -> np.ndarray:
        return vector - unit * (unit @ vector)

    across = np.zeros_like(unit) if second is None else flatten(second / np.linalg.norm(second))
    along = "along the weight vector" if second is None else "along the first weight vector"
    if (length := np.linalg.norm(across)) > 1e-6:
        axes, labels = np.array([unit, across / length]), (along, "across it, toward the second")
    else:
        axes = np.array([unit, flatten(_widest(rows, mean, flatten, 1)[0])])
        labels = (along, "widest direction across it")
    which = "the boundary" if second is None else "each boundary"
    caption = f"{len(mean):,} features, projected. Distances from {which} are true."
    return Plane(mean, axes, rows @ axes.T - mean @ axes.T, labels, caption)


def _widest(
    rows: Matrix, mean: np.ndarray, symmetric: Callable[[np.ndarray], np.ndarray], count: int
) -> np.ndarray:
    """The top right singular vectors of (rows - mean) @ symmetric, which is never formed."""
    n_rows, width = rows.shape

    def forward(vector: np.ndarray) -> np.ndarray:
        vector = symmetric(vector.ravel())
        return np.append(rows @ vector - mean @ vector, np.zeros(count))  # ARPACK needs more rows

    def backward(vector: np.ndarray) -> np.ndarray:
        vector = vector.ravel()[:n_rows]
        return symmetric(rows.T @ vector - mean * vector.sum())

    chance = np.random.default_rng(0)
    if not backward(forward(chance.standard_normal(int(width)))).any():
        return np.eye(count, width)
    operator = LinearOperator((n_rows + count, width), forward, backward, dtype=np.float64)
    _, singular, directions = svds(operator, count, v0=chance.normal(size=min(operator.shape)))
    directions = directions[np.argsort(-singular)]
    return (
        directions * np.sign(directions[range(count), np.abs(directions).argmax(axis=1)])[:, None]
    )
