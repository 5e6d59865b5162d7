"""Running a search: rounds of tasks, until the grid or the time is at an end."""

from functools import partial

import numpy as np

from widemargin.certificate import SHORTFALLS
from widemargin.errors import warn, warn_unconverged
from widemargin.selection.cluster import map_anywhere
from widemargin.selection.grid import Axis, rounds, tasks_of
from widemargin.selection.path import Cell, Settings
from widemargin.selection.results import best_index
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.progress import ProgressBar


class Search:
    """`metric` is the number of the one that steers it."""

    def __init__(self, workspace: SearchWorkspace, metric: int) -> None:
        self._workspace, self._metric = workspace, metric
        self._found: dict[frozenset, Cell] = {}
        self._top = -np.inf

    def run(self, axes: dict[str, Axis]) -> list[Cell]:
        """Every cell that was due, in order. Those that time did not reach score NaN."""
        due: list[Settings] = []
        with ProgressBar("cells", self._workspace.study.model.verbose) as bar:
            for cells in rounds(axes, self._best_of):
                new = [settings for settings in cells if _key(settings) not in self._found]
                due += new
                distinct = list({_key(settings): settings for settings in new}.values())
                bar.expect(len(distinct))
                show = partial(self._show, bar)
                for done in map_anywhere(self._workspace, tasks_of(distinct), show) if new else ():
                    self._found.update((_key(cell.settings), cell) for cell in done)
                if any(self._cell(settings).status == "max_time" for settings in new):
                    break
        if any(axis.is_open for axis in axes.values()):
            due.sort(key=lambda settings: sorted(settings.items()))
        return [self._cell(settings) for settings in due]

    def _cell(self, settings: Settings) -> Cell:
        unknown = np.full((len(self._workspace.folds), len(self._workspace.metrics)), np.nan)
        return self._found.get(_key(settings)) or Cell(settings, unknown, "max_time", 0.0, 0.0)

    def _best_of(self, candidates: list[Settings]) -> tuple[Settings, float]:
        cells = [self._cell(settings) for settings in candidates]
        best = cells[best_index(cells, self._metric)]
        return best.settings, round(float(best.scores[:, self._metric].mean()), 12)

    def _show(self, bar: ProgressBar, cell: Cell) -> None:
        self._top = max(self._top, cell.scores[:, self._metric].mean())
        bar.advance(f"best score {self._top:.4g}")


def _key(settings: Settings) -> frozenset:
    return frozenset(settings.items())


def warn_of_gaps(cells: list[Cell], name: str) -> None:
    """Say which cells are uncertified or unscored, and why."""
    statuses = [cell.status for cell in cells]
    for status in sorted(set(statuses) - {"optimal"}):
        cause = SHORTFALLS[status]
        if status == "max_time":
            cause = "the search reached max_time, and chose the best so far. Raise max_time"
        warn_unconverged(
            f"{name}: {statuses.count(status)} of {len(cells)} cells are not certified, as "
            f"cv_results_['converged'] shows: {cause}."
        )
    if count := sum(np.isnan(cell.scores).any() for cell in cells if cell.status != "max_time"):
        warn(f"{name}: the scorer gave NaN in {count} of {len(cells)} cells.")
