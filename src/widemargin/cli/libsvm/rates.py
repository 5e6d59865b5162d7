"""The rate that `svm-train -v` gives each cell of a grid, with the cells' work shared."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arguments import check_number
from widemargin.arrays import normal_form
from widemargin.cli.libsvm.conventions import (
    class_codes,
    class_factors,
    class_order,
    folds_of,
    percent_right,
)
from widemargin.cli.libsvm.rates_file import Exponents
from widemargin.cli.libsvm.train import Trainer, check_options, kernel_of
from widemargin.io.libsvm_text import LibsvmRows
from widemargin.scoring.metrics import metrics_of
from widemargin.selection.grid import tasks_of
from widemargin.selection.local import map_here
from widemargin.selection.path import Cell
from widemargin.selection.search import key_of, warn_of_gaps
from widemargin.selection.study import Study
from widemargin.selection.workspace import SearchWorkspace
from widemargin.solvers.progress import ProgressBar
from widemargin.svm.classifiers import SVC
from widemargin.svm.kernel_choice import check_solver_arguments


def check_for_rates(options: dict[str, Any]) -> None:
    check_options(options)
    check_number("-v", options["folds"], 2)
    if options["svm_type"] > 2:
        raise ValueError("A regression has no rate to maximise: use `widemargin train --tune`.")


def find_rates(
    options: dict[str, Any],
    rows: LibsvmRows,
    cells: list[Exponents],
    on_rate: Callable[[Exponents, float], None],
) -> None:
    """Call `on_rate` for each cell with its percentage, in any order and from any thread."""
    y = rows.labels[:, 0]
    folds = folds_of(len(y), options["folds"], y if options["svm_type"] < 2 else None)
    is_plain = (
        options["svm_type"] == 0 and options["kernel_type"] < 4 and not options["probability"]
    )
    with ProgressBar("settings", False) as bar:
        bar.expect(len(cells))

        def done(cell: Exponents, rate: float) -> None:
            bar.advance()
            on_rate(cell, rate)

        has_weight = all(weight for _, weight in options["weights"])
        if cells and is_plain and has_weight and all(np.ptp(y[kept]) for kept, _ in folds):
            _search(options, rows, folds, cells, done)
            return
        for cell in cells:  # what the tuners do not fit, such as a fold of one class
            predicted = Trainer(_at(options, cell), rows).held_out_predictions(folds)
            done(cell, percent_right(y, predicted))


def _at(options: dict[str, Any], cell: Exponents) -> dict[str, Any]:
    c, gamma = cell
    return options | {
        "C": 1.0 if c is None else 2.0**c,
        "gamma": 0 if gamma is None else 2.0**gamma,
    }


def _search(
    options: dict[str, Any],
    rows: LibsvmRows,
    folds: list[Any],
    cells: list[Exponents],
    on_rate: Callable[[Exponents, float], None],
) -> None:
    y = rows.labels[:, 0]
    factors, ranks = class_factors(y, options["weights"]), class_order(y).argsort()
    codes = class_codes(y)  # so that ties of votes go as in LIBSVM
    model = SVC(
        **kernel_of(_at(options, cells[0]), rows),
        **{name: options[name] for name in ("tol", "cache_size", "shrinking")},
        class_weight=dict(zip(ranks.tolist(), factors.values(), strict=True)),
    )
    check_solver_arguments(model)
    alike = defaultdict(list)  # a linear kernel makes no use of gamma
    for cell in cells:
        own = _at(options, cell)
        gamma = kernel_of(own, rows).get("gamma")
        alike[key_of({"C": own["C"]} | ({} if gamma is None else {"gamma": gamma}))].append(cell)
    study = Study.of(model, model, normal_form(rows.features(rows.index_base)), codes, None)
    workspace = SearchWorkspace(study, study.folds(folds, None), metrics_of("accuracy"), np.inf)
    sizes = np.array([len(held_out) for _, held_out in folds])

    def on_cell(found: Cell) -> None:
        for cell in alike[key_of(found.settings)]:
            on_rate(cell, 100 * round(found.scores[:, 0] @ sizes) / len(y))

    done = map_here(workspace, tasks_of(list(map(dict, alike))), on_cell)
    warn_of_gaps([cell for task in done for cell in task], False, "svm-grid")
