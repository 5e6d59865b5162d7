"""`grid.py`: its cells, their order, and its lines. `rates` does the searching."""

import os
import threading
from collections.abc import Sequence
from itertools import chain, product, zip_longest
from types import SimpleNamespace
from typing import Any

import numpy as np

from widemargin.cli.console import check_outputs, say
from widemargin.cli.libsvm.conventions import labelled_rows, telling
from widemargin.cli.libsvm.rates import check_for_rates, find_rates
from widemargin.cli.libsvm.rates_file import (
    AXES,
    LARGEST_EXPONENT,
    Exponents,
    RatesFile,
    named,
    read_rates,
)
from widemargin.io.files import replacing

MOST_CELLS = 100_000
USUAL_RANGES = {"log2c": (-5, 15, 2), "log2g": (3, -15, -2)}


def run(options: dict[str, Any]) -> None:
    check_for_rates(options)
    cells = _visiting_order(*(_exponents(name, options[name]) for name in AXES))
    usual_out = f"{os.path.basename(options['data'])}.out"
    out = None if options["out"] == "null" else options["out"] or usual_out
    check_outputs([out, options["png"]], [options["data"]])
    if options["png"]:
        from widemargin.plot.style import require_matplotlib  # slow to import

        require_matplotlib()
    earlier = usual_out if options["resume"] is True else options["resume"]
    resumed = read_rates(earlier, cells[0]) if earlier else {}
    rows, due = labelled_rows(options["data"]), [cell for cell in cells if cell not in resumed]
    file = RatesFile(out, appends=bool(earlier)) if out else None
    report = _Report(due, file)
    for cell, rate in resumed.items():
        report.show("resumed", cell, rate)
    with telling(options["quiet"]):
        find_rates(options, rows, due, report.add)
    if file:
        file.rewrite({cell: report.rates[cell] for cell in due})
    say(" ".join(map(str, [*_powers(AXES, report.best).values(), report.best_rate])))
    if options["png"]:
        _draw(resumed | report.rates, report.best, options["png"])


def _exponents(name: str, text: str | None) -> list[Any]:
    """Whole numbers by default and floats if they are given, which shows in the lines."""
    if text == "null":
        return [None]
    try:
        begin, end, step = map(float, text.split(",")) if text else USUAL_RANGES[name]
    except ValueError:
        raise ValueError(f"-{name} takes begin,end,step or null, and not {text!r:.40}.") from None
    is_in_range = abs(begin) <= LARGEST_EXPONENT and abs(end) <= LARGEST_EXPONENT
    if not (is_in_range and step and 0 <= (end - begin) / step < MOST_CELLS):
        raise ValueError(
            f"-{name} {text} does not lead from its beginning to its end, within "
            f"±{LARGEST_EXPONENT:,} and in at most {MOST_CELLS:,} steps."
        )
    values = [begin]
    while (end - (values[-1] + step)) * step >= 0 and len(values) <= MOST_CELLS:
        values.append(values[-1] + step)
    return values


def _coarse_to_fine(values: Sequence[Any]) -> list[Any]:
    """The middle one, and then those of the two halves by turns."""
    if len(values) < 2:
        return list(values)
    middle = len(values) // 2
    halves = _coarse_to_fine(values[:middle]), _coarse_to_fine(values[middle + 1 :])
    by_turns = chain.from_iterable(zip_longest(*halves))
    return [values[middle], *(value for value in by_turns if value is not None)]


def _visiting_order(cs: list[Any], gammas: list[Any]) -> list[Exponents]:
    """The axis that has had the smaller share of its values gets its next one; gamma in a tie."""
    if cs == gammas == [None]:
        raise ValueError("-log2c and -log2g cannot both be null.")
    if len(cs) * len(gammas) > MOST_CELLS:
        raise ValueError(f"The grid has more than the limit of {MOST_CELLS:,} settings.")
    cs, gammas = _coarse_to_fine(cs), _coarse_to_fine(gammas)

    def turn(places: tuple[int, int]) -> tuple[Any, ...]:
        i, j = places
        return max((i / len(cs), 1), (j / len(gammas), 0)), i, j

    places = sorted(product(range(len(cs)), range(len(gammas))), key=turn)
    return [(cs[i], gammas[j]) for i, j in places]


def _powers(names: tuple[str, ...], cell: Exponents) -> dict[str, float]:
    return {name: 2.0**exponent for name, exponent in named(names, cell).items()}


class _Report:
    """Cells are solved in another order than that of `due`, and are shown in that one."""

    def __init__(self, due: list[Exponents], file: RatesFile | None) -> None:
        self.rates: dict[Exponents, float] = {}
        self.best: Exponents = (None, None)
        self.best_rate = -1.0
        self._waiting, self._file, self._lock = due[::-1], file, threading.Lock()

    def add(self, cell: Exponents, rate: float) -> None:
        with self._lock:
            self.rates[cell] = float(f"{rate:g}")  # as `grid.py` reads it from svm-train
            if self._file:
                self._file.add(cell, self.rates[cell])
            while self._waiting and self._waiting[-1] in self.rates:
                ready = self._waiting.pop()
                self.show("local", ready, self.rates[ready])

    def show(self, source: str, cell: Exponents, rate: float) -> None:
        """A tie goes to the smaller C, but only at the same gamma."""
        (c, gamma), (best_c, best_gamma) = cell, self.best
        is_smoother = gamma == best_gamma and (c or 0) < (best_c or 0)
        if rate > self.best_rate or (rate == self.best_rate and is_smoother):
            self.best, self.best_rate = cell, rate
        place = " ".join(map(str, named(AXES, cell).values()))
        best = "".join(f"{n}={value}, " for n, value in _powers(("c", "g"), self.best).items())
        say(f"[{source}] {place} {rate} (best {best}rate={self.best_rate})")


def _draw(rates: dict[Exponents, float], best: Exponents, path: str) -> None:
    from matplotlib.figure import Figure

    from widemargin import plot

    *cells, best_params = (_powers(("C", "gamma"), cell) for cell in [*rates, best])
    means, figure = np.array(list(rates.values())), Figure(layout="constrained")
    table = {"params": cells, "mean_test_rate": means, "std_test_rate": 0 * means}
    search = SimpleNamespace(cv_results_=table, best_params_=best_params, refit=False)
    plot.grid(search, ax=figure.add_subplot())
    with replacing(path) as file:
        figure.savefig(file, format="png")
