"""The default search on many rows: cells race on growing samples, and the hopeless drop out.

Only scores and counts decide, never the clock, so the result is the same on any number of threads.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.selection.grid import Axis, coarse_rounds, roughness
from widemargin.selection.path import Cell, Settings
from widemargin.selection.results import best_index
from widemargin.selection.sample import sample_of
from widemargin.selection.search import Search, key_of
from widemargin.selection.study import Study
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.progress import ProgressBar
from widemargin.svm.kernel_choice import has_formula

FEWEST_ROWS = 10_000  # distinct ones; with fewer, every cell sees them all
FIRST_SHARE, FEWEST_IN_FIRST = 1 / 16, 1250
NEGLIGIBLE = 1e-3  # of a score: a gain that does not earn a rougher, and so slower, model a step
CLEAR_GAIN = 1.5e-3  # of a score: one that suggests that there is more to be had further on

# In steps of C and gamma. More rows favour a narrower kernel, and at times a lower C with it.
MOVES = ((-1, 0), (1, 0), (0, 1), (-1, 1))


class Stage(NamedTuple):
    share: float  # of the training rows
    survivors: int  # from the stage before
    c_step: float
    gamma_step: float
    most_rounds: int  # of trying the leader's neighbours


LATER_STAGES = (Stage(1 / 4, 4, 4.0, 2.0, 3), Stage(1 / 2, 2, 2.0, math.sqrt(2), 2))


def is_worth_racing(study: Study, axes: dict[str, Axis]) -> bool:
    """Values that the user has listed are all judged on all rows."""
    is_default = all(axis.is_open or len(axis.values) == 1 for axis in axes.values())
    is_large = len(study.training.rows) >= FEWEST_ROWS and has_formula(study.model.kernel)
    return is_large and is_default and any(axis.is_open for axis in axes.values())


class Race:
    """Runs as a `Search` does. Each cell has its scores from the largest sample that it saw."""

    def __init__(self, workspace: SearchWorkspace, metric: int, bar: ProgressBar) -> None:
        self._workspace, self._metric, self._bar = workspace, metric, bar
        self.is_cut_short = False

    def run(self, axes: dict[str, Axis]) -> list[Cell]:
        n_rows = len(self._workspace.study.training.rows)
        search = self._search(max(FIRST_SHARE, FEWEST_IN_FIRST / n_rows))
        search.visit(coarse_rounds(axes, lambda cells: self._steer(search.cells_at(cells))))
        latest = {key_of(cell.settings): cell for cell in search.cells}
        for stage in LATER_STAGES:
            if search.is_cut_short:
                break
            survivors = self._survivors(search.cells, stage.survivors)
            search = self._search(stage.share)
            self._climb(search, survivors, stage, axes)
            # Out of time, a cell must not win just because its rivals were never reached.
            if search.cells_at(survivors)[0].status != "max_time":
                done = (cell for cell in search.cells if cell.status != "max_time")
                latest.update((key_of(cell.settings), cell) for cell in done)
        self.is_cut_short = search.is_cut_short
        return sorted(latest.values(), key=lambda cell: sorted(cell.settings.items()))

    def _search(self, share: float) -> Search:
        study, folds = sample_of(self._workspace.study, self._workspace.folds, share)
        return Search(replace(self._workspace, study=study, folds=folds), self._metric, self._bar)

    def _climb(
        self, search: Search, survivors: list[Settings], stage: Stage, axes: dict[str, Axis]
    ) -> None:
        """Try the survivors and the leader's neighbours; again, if a new leader is well ahead."""
        leader = survivors[0]
        for _ in range(stage.most_rounds):
            entrants = survivors + _neighbours(leader, stage, axes)
            search.visit([list({key_of(cell): cell for cell in entrants}.values())])
            if search.is_cut_short:
                return
            before = self._score(search.cells_at([leader])[0])
            leader, score = self._steer(search.cells)
            if score - before <= CLEAR_GAIN * abs(score):
                return

    def _score(self, cell: Cell) -> float:
        return float(cell.scores[:, self._metric].mean())

    def _leader(self, cells: list[Cell]) -> Cell:
        """The smoothest of the cells that are all but the best."""
        best = cells[best_index(cells, self._metric)]
        enough = self._score(best) - NEGLIGIBLE * abs(self._score(best))
        close = [best, *(cell for cell in cells if self._score(cell) >= enough)]
        return min(close, key=lambda cell: (cell.status != "optimal", roughness(cell.settings)))

    def _steer(self, cells: list[Cell]) -> tuple[Settings, float]:
        leader = self._leader(cells)
        return leader.settings, round(self._score(leader), 12)

    def _survivors(self, cells: list[Cell], count: int) -> list[Settings]:
        """The leader, then the leader of the rest, and so on."""
        rest = [cell for cell in cells if not np.isnan(self._score(cell))]
        survivors: list[Settings] = []
        while rest and len(survivors) < count:
            leader = self._leader(rest)
            survivors.append(leader.settings)
            rest = [cell for cell in rest if cell is not leader]
        return survivors


def _neighbours(cell: Settings, stage: Stage, axes: dict[str, Axis]) -> list[Settings]:
    steps = {"C": stage.c_step, "gamma": stage.gamma_step}
    return [
        cell
        | {
            name: _stepped(cell[name], step**count)
            for (name, step), count in zip(steps.items(), move, strict=True)
            if name in axes and axes[name].is_open
        }
        for move in MOVES
    ]


def _stepped(value: float, factor: float) -> float:
    """An exact power of √2, so that two ways to one cell give the same number."""
    return 2.0 ** (round(2 * math.log2(value * factor)) / 2)
