"""Running a search: rounds of tasks, until the grid or the time is at an end."""

from collections.abc import Iterable

import numpy as np

from widemargin.certificate import SHORTFALLS
from widemargin.errors import warn, warn_unconverged
from widemargin.selection.cluster import map_anywhere
from widemargin.selection.grid import Axis, rounds, tasks_of
from widemargin.selection.path import Cell, Settings
from widemargin.selection.results import best_index
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.progress import ProgressBar

OUT_OF_TIME = "the search reached max_time, and chose the best so far. Raise max_time"


class Search:
    """Visits each cell once. `metric` is the number of the one that steers it.

    Attributes
    ----------
    is_cut_short : whether time ran out before some cell was done.
    """

    def __init__(self, workspace: SearchWorkspace, metric: int, bar: ProgressBar) -> None:
        self._workspace, self._metric, self._bar = workspace, metric, bar
        self._due: list[Settings] = []
        self._found: dict[frozenset, Cell] = {}
        self._top = -np.inf
        self.is_cut_short = False

    def run(self, axes: dict[str, Axis]) -> list[Cell]:
        """Every cell of the grid, in order."""
        self.visit(rounds(axes, self._best_of))
        if any(axis.is_open for axis in axes.values()):
            self._due.sort(key=lambda settings: sorted(settings.items()))
        return self.cells

    def visit(self, planned: Iterable[list[Settings]]) -> None:
        """Round after round, until the time is up."""
        for cells in planned:
            new = [settings for settings in cells if key_of(settings) not in self._found]
            self._due += new
            distinct = list({key_of(settings): settings for settings in new}.values())
            self._bar.expect(len(distinct))
            for done in (
                map_anywhere(self._workspace, tasks_of(distinct), self._show) if new else ()
            ):
                self._found.update((key_of(cell.settings), cell) for cell in done)
            if any(cell.status == "max_time" for cell in self.cells_at(new)):
                self.is_cut_short = True
                return

    @property
    def cells(self) -> list[Cell]:
        """All that were due."""
        return self.cells_at(self._due)

    def cells_at(self, places: list[Settings]) -> list[Cell]:
        """Those that time did not reach score NaN."""
        unknown = np.full((len(self._workspace.folds), len(self._workspace.metrics)), np.nan)
        return [
            self._found.get(key_of(settings)) or Cell(settings, unknown, "max_time", 0.0, 0.0)
            for settings in places
        ]

    def _best_of(self, candidates: list[Settings]) -> tuple[Settings, float]:
        cells = self.cells_at(candidates)
        best = cells[best_index(cells, self._metric)]
        return best.settings, round(float(best.scores[:, self._metric].mean()), 12)

    def _show(self, cell: Cell) -> None:
        self._top = max(self._top, cell.scores[:, self._metric].mean())
        self._bar.advance(f"best score {self._top:.4g} on {cell.n_rows:,} rows")


def key_of(settings: Settings) -> frozenset:
    return frozenset(settings.items())


def warn_of_gaps(cells: list[Cell], is_cut_short: bool, name: str) -> None:
    """Say which cells are uncertified or unscored, and why."""
    statuses = [cell.status for cell in cells]
    if is_cut_short and "max_time" not in statuses:  # a race keeps its cells' earlier scores
        warn_unconverged(f"{name}: {OUT_OF_TIME}.")
    for status in sorted(set(statuses) - {"optimal"}):
        cause = OUT_OF_TIME if status == "max_time" else SHORTFALLS[status]
        warn_unconverged(
            f"{name}: {statuses.count(status)} of {len(cells)} settings are not certified, as "
            f"cv_results_['converged'] shows: {cause}."
        )
    if count := sum(np.isnan(cell.scores).any() for cell in cells if cell.status != "max_time"):
        warn(f"{name}: the scorer gave NaN in {count} of {len(cells)} settings.")
