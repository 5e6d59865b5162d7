"""The rows of a linear fit on a Dask cluster, in blocks that stay on their workers.

The client knows only *groups*: the rows of one block that share a label, or a regressor's whole
block. A group has a label and a total weight, so an estimator poses its problems on groups just as
it does on rows. After the loss of a worker the blocks are placed again, and the solver goes on.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from widemargin.arrays import Matrix
from widemargin.backends.dask.collection import parts, width_of
from widemargin.backends.dask.session import Lost, Session, hold
from widemargin.native.threads import Result
from widemargin.solvers.linear.blocks import Blocks
from widemargin.solvers.linear.pieces import Piece, Pieces, Posing, Summary
from widemargin.solvers.linear.problem import LinearProblem


class ClusterGroups:
    """Stands for X, and is the solver's `Blocks`. Dask chooses the worker of each block."""

    def __init__(self, session: Session, X: Any, y: Any, weights: Any, classify: bool) -> None:
        self._session, self.classify = session, classify
        finish = partial(hold, session.name, partial(Piece, classify))
        self._tasks = partial(parts, X, y, weights, finish)
        session.surviving(self._place, lambda: None)
        self.labels = np.concatenate([summary.labels for summary in self._summaries])
        self.totals = np.concatenate([summary.totals for summary in self._summaries])
        self.shape = len(self.labels), width_of(X)

    def _place(self) -> None:
        session, tasks = self._session, self._tasks()
        session.workers()
        pieces = session.compute(tasks)
        holders = session.client.who_has(pieces)
        recipes: dict[str, list[Any]] = defaultdict(lambda: [Pieces])
        for piece in pieces:
            if not holders.get(piece.key):
                raise Lost
            recipes[holders[piece.key][0]].append(piece)
        session.place({worker: tuple(recipe) for worker, recipe in recipes.items()})
        self._summaries: list[Summary] = list(chain(*session.call(Pieces.summaries)))
        if not self._summaries:
            raise ValueError("X has no rows: every block is empty.")

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        answers = self._session.call(Pieces.map, function, *arguments)
        return [result for results in answers for result in results]

    def surviving(self, attempt: Callable[[], Result]) -> Result:
        return self._session.surviving(attempt, self._place)

    def pose(self, posing: Posing) -> Self:
        self._session.call(Pieces.pose, posing)
        return self

    def sole_class(self, classify: Callable[[Matrix], np.ndarray]) -> int | None:
        """The class that every row is given, or None."""
        found = self.surviving(partial(self._session.call, Pieces.sole_classes, classify))
        sole, *others = set().union(*found)
        return None if others else sole

    def spreads(self) -> np.ndarray:
        """The deviation of the targets, and the variance of the rows, in a typical block."""
        return np.median([(each.deviation, each.row_variance) for each in self._summaries], axis=0)

    def common_offsets(self) -> np.ndarray:
        """Of the columns whose offset dwarfs their spread, within blocks and between them."""
        offsets, first = np.zeros(self.shape[1]), self._summaries[0]
        offsets[first.offset_columns] = first.offsets
        for summary in self._summaries[1:]:
            own = np.zeros(self.shape[1])
            own[summary.offset_columns] = summary.offsets
            offsets[np.abs(own - offsets) >= 0.01 * np.abs(offsets)] = 0
        return offsets


class RemoteRows(NamedTuple):
    """Stands for `Rows` in a problem, whose targets and costs are then those of some groups."""

    cluster: ClusterGroups
    groups: np.ndarray
    offsets: np.ndarray
    constant: float

    @property
    def entries(self) -> int:
        """None is here, so problems take turns."""
        return 0

    @property
    def width(self) -> int:
        return self.cluster.shape[1]

    @property
    def height(self) -> int:
        return len(self.groups)

    def take(self, chosen: np.ndarray) -> "RemoteRows":
        return self._replace(groups=self.groups[chosen])

    def blocks(self, problem: LinearProblem) -> Blocks:
        """Pose the problem on every worker."""
        cluster = self.cluster
        classes, codes = np.unique(cluster.labels, return_inverse=True)
        own, (signs, costs) = codes[self.groups], np.zeros((2, len(classes)))
        signs[own], costs[own] = problem.targets, problem.costs / cluster.totals[self.groups]
        by_class = classes, signs if cluster.classify else None, costs
        posing = Posing(*by_class, self.offsets, self.constant, problem.loss, problem.penalty)
        return cluster.pose(posing)
