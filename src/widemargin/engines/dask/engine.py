"""The Dask engine. `engines.base.Engine` says what each method does.

Each worker keeps the rows and running residuals of its shard. A round is one round trip: out go the
rows whose coefficients moved, and back come each shard's worst violators, which together are the
next working sets. The client keeps the coefficients, and the residuals of the last rebuild. From
those it can start any set of shards afresh, which is how it loads, rebuilds and survives a loss.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from widemargin.engines.cpu.batch import LOW, UP, Batch, violations_of
from widemargin.engines.cpu.source import KernelSource
from widemargin.engines.dask import shard
from widemargin.engines.dask.collection import stack
from widemargin.engines.dask.rows import ClusterRows
from widemargin.engines.dask.shard import Changes, Offer
from widemargin.engines.dask.working_sets import improve
from widemargin.native.threads import Threads
from widemargin.problems.dual import Point, Problem
from widemargin.problems.formula import Formula
from widemargin.validation import Matrix, as_array

BATCH_VARIABLES = 4_000_000
BATCH_PROBLEMS = 256
SET_SIZE = 12.0  # times the root of a problem's variables
LARGEST_SET = 16_384
LEAST_SHARE = 16  # of a working set, for one shard
ROUND_VARIABLES = 65_536  # in all the working sets together
REDUCTION = 0.004  # of the violation, within a working set: steps cost less than round trips
# Rows sent at a time, and a shard's multiplications for them. Dask cannot cancel a running task.
REBUILD_ROWS, REBUILD_WORK = 8192, 6e9


class DaskEngine:
    """`order` is the user's row number of each training row. `shift` centres a linear kernel."""

    def __init__(
        self,
        formula: Formula,
        X: ClusterRows,
        order: np.ndarray,
        shift: bool,
        shrinking: bool,
        cache_bytes: float,
        threads: Threads,
    ) -> None:
        self._formula, self._X, self._order, self._shift = formula, X, order, shift
        self._shrinking, self._cache_bytes, self._threads = shrinking, cache_bytes, threads
        self._session = X.session
        self._placement = 0
        self._in_float64 = False
        self.centre: Matrix = None
        self._centre = None
        if shift:
            self._centre = X.surviving(partial(X.session.call, shard.survey_centre, formula))[0]
            self.centre = None if self._centre is None else self._centre[None]
        X.surviving(self._encode)

    def _encode(self) -> None:
        bounds = self._X.bounds
        self._shard_of = bounds.searchsorted(self._order, "right") - 1
        self._place_of = np.empty(len(self._order), np.int64)
        arguments = []
        for first, rows in zip(bounds, self._by_shard(self._shard_of), strict=False):
            self._place_of[rows] = np.arange(len(rows))
            arguments.append((self._formula, self._order[rows] - first, self._centre))
        self.largest_value = max(self._session.call_each(shard.encode, arguments))
        self._placement, self._has_precision = self._X.placements, False

    def _by_shard(self, shard_of: np.ndarray) -> list[np.ndarray]:
        counts = np.bincount(shard_of, minlength=len(self._X.bounds) - 1)
        return np.split(np.argsort(shard_of, kind="stable"), counts.cumsum()[:-1])

    def _source_of(self, X: Matrix, shift: bool) -> KernelSource:
        order, segments = np.arange(X.shape[0]), np.array([0, X.shape[0]])
        arguments = shift, segments, 1.0, self._cache_bytes, self._threads
        return KernelSource.of_rows(self._formula, X, order, *arguments)[0]

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """The kernel values among a few training rows, in float64."""
        return self._source_of(self._X[self._order[rows]], self._shift).gram(np.arange(len(rows)))

    @property
    def is_exact(self) -> bool:
        return self._in_float64

    def use_float64(self) -> None:
        self._in_float64 = True

    def batches(self, problems: Iterable[Problem]) -> Iterator[list[Problem]]:
        batch: list[Problem] = []
        variables = 0
        for problem in problems:
            variables += len(problem.rows)
            if batch and (variables > BATCH_VARIABLES or len(batch) == BATCH_PROBLEMS):
                yield batch
                batch, variables = [], len(problem.rows)
            batch.append(problem)
        if batch:
            yield batch

    def load(self, problems: Sequence[Problem]) -> None:
        batch = self._batch = Batch.of(problems)
        self._problems, self._target = problems, batch.residual.copy()
        self._lengths = np.diff(batch.starts)
        self._problem_of = np.repeat(np.arange(len(problems)), self._lengths)
        self._known = Point(np.zeros(len(batch.row)), self._target.copy(), np.zeros(len(batch.row)))
        for start, problem in zip(batch.starts, problems, strict=False):
            if problem.known is not None and not problem.known.error.any():
                part = slice(start, start + len(problem.rows))
                self._known.beta[part], self._known.residual[part] = problem.known[:2]
        self._work, self._drift = np.zeros((2, len(problems)))
        self._X.surviving(partial(self._restart, np.ones(len(problems), bool)))

    def _restart(self, chosen: np.ndarray) -> None:
        """Give the shards the chosen problems, with every residual recomputed in float64."""
        if self._placement != self._X.placements:
            self._encode()
        batch, known, is_chosen = self._batch, self._known, chosen[self._problem_of]
        changed, support = self._counts(batch.beta != known.beta), self._counts(batch.beta != 0)
        afresh = (chosen & (changed >= 0.7 * support))[self._problem_of]
        known.beta[afresh], known.residual[afresh] = 0, self._target[afresh]

        self._owned = self._by_shard(self._shard_of[batch.row])
        sketch = None if self._has_precision else [_sketch(p) for p in self._problems]
        loads = [(self._slice(variables), chosen, sketch) for variables in self._owned]
        self._in_float64 |= all(self._session.call_each(shard.load, loads))
        self._has_precision = True

        moved = np.flatnonzero(is_chosen & (batch.beta != known.beta))
        distinct, rows = np.unique(batch.row[moved], return_inverse=True)
        shard_entries = np.diff(self._X.bounds).max() * min(self._X.shape[1] + 20, 1000)
        step = int(np.clip(REBUILD_WORK / shard_entries, 256, REBUILD_ROWS))
        for first in range(0, len(distinct), step):
            if first:
                self._threads.watch()
            X = self._X.take(self._order[distinct[first : first + step]])
            is_sent = (first <= rows) & (rows < first + step)
            sent = moved[is_sent]
            amounts, bounds = (batch.beta - known.beta)[sent], sent.searchsorted(batch.starts)
            self._session.call(
                shard.apply, Changes(X, rows[is_sent] - first, amounts, bounds), True
            )

        n_active = np.array([np.diff(own.searchsorted(batch.starts)) for own in self._owned])
        shares = [(sizes,) for sizes in self._shares(n_active * chosen)]
        answers = self._session.call_each(shard.offer_and_residuals, shares)
        for own, (_, residuals) in zip(self._owned, answers, strict=True):
            known.residual[own[is_chosen[own]]] = residuals
        known.beta[is_chosen] = batch.beta[is_chosen]
        self._accept([offer for offer, _ in answers])

    def _slice(self, variables: np.ndarray) -> Batch:
        batch = self._batch
        return Batch(
            variables.searchsorted(batch.starts),
            self._place_of[batch.row[variables]],
            batch.group[variables],
            batch.lower[variables],
            batch.upper[variables],
            batch.beta[variables],
            self._known.residual[variables],
        )

    def _counts(self, mask: np.ndarray) -> np.ndarray:
        return np.add.reduceat(mask, self._batch.starts[:-1], dtype=np.int64)

    def _shares(self, n_active: np.ndarray) -> np.ndarray:
        """[shard, problem]: how many variables to offer, in proportion to those that are active."""
        totals = n_active.sum(axis=0)
        largest = min(LARGEST_SET, ROUND_VARIABLES / max(1, int(np.count_nonzero(totals))))
        sizes = np.minimum(SET_SIZE * np.sqrt(self._lengths), largest)
        return np.maximum(
            np.ceil(sizes * n_active / np.maximum(totals, 1)).astype(int), LEAST_SHARE
        )

    def _accept(self, offers: Sequence[Offer]) -> None:
        extremes = np.array([offer.extremes for offer in offers])
        self._extremes = np.stack([extremes[..., UP].max(0), extremes[..., LOW].min(0)], axis=-1)
        self._n_active = np.array([offer.n_active for offer in offers])
        self._offers = offers
        for own, offer in zip(self._owned, offers, strict=True):
            self._batch.residual[own[offer.variables]] = offer.residuals

    def violations(self) -> np.ndarray:
        return violations_of(self._extremes)

    def shrink(self, running: np.ndarray) -> None:
        """The shards hear of it with the update."""
        self._running, self._limits = running.copy(), self._extremes[..., ::-1].copy()
        if not self._shrinking:
            self._limits[:] = -np.inf, np.inf
        self._limits[~running] = np.inf, -np.inf

    def select(self) -> None:
        offers, batch = self._offers, self._batch
        firsts = np.cumsum([0, *(offer.X.shape[0] for offer in offers)])
        members = np.concatenate(
            [own[o.variables] for own, o in zip(self._owned, offers, strict=True)]
        )
        places = np.concatenate([first + o.rows for first, o in zip(firsts, offers, strict=False)])
        order = members.argsort()
        order = order[self._running[self._problem_of[members[order]]]]
        self._members = members[order]
        _, where, self._member_rows = np.unique(
            batch.row[self._members], return_index=True, return_inverse=True
        )
        self._member_X = stack([offer.X for offer in offers])[places[order][where]]

    def solve(self, goal: np.ndarray, most_iterations: np.ndarray) -> np.ndarray:
        batch, members, running = self._batch, self._members, self._running
        bounds = members.searchsorted(batch.starts)
        # While other variables wait outside, there is no point in polishing a working set.
        is_whole = np.diff(bounds) == self._n_active.sum(axis=0)
        goal = np.maximum(goal, np.where(is_whole, 1e-4, REDUCTION) * self.violations())
        problems = [
            self._restricted(i, slice(*bounds[i : i + 2])) for i in np.flatnonzero(running).tolist()
        ]
        source = self._source_of(self._member_X, self._shift)
        iterations = np.zeros(len(running), np.int64)
        beta, iterations[running] = improve(
            source, problems, goal[running], most_iterations[running], self._in_float64
        )
        is_moved = beta != batch.beta[members]
        self._moved = members[is_moved]
        distinct, rows = np.unique(self._member_rows[is_moved], return_inverse=True)
        amounts = beta[is_moved] - batch.beta[self._moved]
        bounds = self._moved.searchsorted(batch.starts)
        self._changes = Changes(self._member_X[distinct], rows, amounts, bounds)
        batch.beta[members] = beta
        return iterations

    def _restricted(self, index: int, part: slice) -> Problem:
        """A problem with all but its working set held fixed, which `known` accounts for."""
        batch, members = self._batch, self._members[part]
        beta = batch.beta[members]
        return Problem(
            self._member_rows[part],
            self._target[members],
            batch.lower[members],
            batch.upper[members],
            beta,
            None if self._problems[index].group is None else batch.group[members] > 0,
            Point(beta, batch.residual[members], np.zeros(len(beta))),
            self._problems[index].is_hard,
        )

    def update(self) -> None:
        self._work += self._n_active.sum(axis=0) * np.diff(self._changes.bounds)
        self._X.surviving(self._advance)

    def _advance(self) -> None:
        if self._placement != self._X.placements:
            self._restart(self._running)
            return
        shard_of = self._shard_of[self._batch.row[self._moved]]
        shares = self._shares(self._n_active * self._running)
        arguments = []
        for own, places, sizes in zip(self._owned, self._by_shard(shard_of), shares, strict=True):
            moved = self._moved[places]
            news = own.searchsorted(moved), self._batch.beta[moved], self._changes
            arguments.append((self._limits, *news, self._in_float64, sizes))
        self._accept(self._session.call_each(shard.advance, arguments))

    def rebuild(self, chosen: np.ndarray, settle_below: float) -> None:
        offered = [own[o.variables] for own, o in zip(self._owned, self._offers, strict=True)]
        sample = np.concatenate(offered)
        running = self._batch.residual[sample]
        self._X.surviving(partial(self._restart, chosen))
        self._work[chosen] = self._drift[:] = 0
        errors = np.abs(running - self._known.residual[sample]) * chosen[self._problem_of[sample]]
        np.maximum.at(self._drift, self._problem_of[sample], errors)

    def effort(self) -> tuple[np.ndarray, np.ndarray]:
        return self._work, self._lengths * self._counts(self._batch.beta != 0)

    def drift(self) -> np.ndarray:
        return self._drift

    def sizes(self) -> np.ndarray:
        return np.add.reduceat(np.abs(self._batch.beta), self._batch.starts[:-1])

    def residuals_of(self, index: int, variables: np.ndarray) -> np.ndarray:
        problem, beta = self._problems[index], self.point(index).beta
        support, count = beta.nonzero()[0], len(variables)
        X = self._X[self._order[problem.rows[np.append(variables, support)]]]
        sources, weights = np.arange(count, X.shape[0]), beta[support]
        if self._centre is not None:  # the shards' own, as b is measured from there
            X = as_array(X) - self._centre
        sums = self._source_of(X, False).sums(np.arange(count), sources, weights)
        return problem.target[variables] - sums

    def point(self, index: int) -> Point:
        part = slice(*self._batch.starts[index : index + 2])
        return Point(self._batch.beta[part], self._known.residual[part], self._known.error[part])


def _sketch(problem: Problem) -> Problem:
    """Two variables with the problem's ranges, from which a shard can choose its precision."""
    target, lower, upper = (
        np.array([values.min(), values.max()])
        for values in (problem.target, problem.lower, problem.upper)
    )
    return Problem(np.arange(2), target, lower, upper, np.zeros(2))
