"""LIBLINEAR's `train`."""

from typing import Any

import numpy as np

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import normal_form
from widemargin.backends.blas import single_threaded_blas
from widemargin.cli.console import say
from widemargin.cli.folds import DEFAULT_FOLDS
from widemargin.cli.liblinear.fit import LinearFit, SetUp
from widemargin.cli.liblinear.search import Search
from widemargin.cli.libsvm.conventions import (
    class_factors,
    folds_of,
    labelled_rows,
    model_path,
    say_cross_validation,
    telling,
)
from widemargin.io.liblinear_model import LACKS_ONE_CLASS, SOLVERS, Solver, write_linear_machine
from widemargin.solvers.driver import Run
from widemargin.validation import check_labels

LOOSEST_GAP = 1e-6  # LIBLINEAR's own tolerances measure other things, and allow far more


def run(options: dict[str, Any]) -> None:
    solver = _checked_solver(options)
    if options["search"] and options["folds"] is None:
        options["folds"] = DEFAULT_FOLDS
    path, rows = model_path(options), labelled_rows(options["data"], lowest=1)
    X, y = normal_form(rows.features(1)), rows.labels[:, 0]
    factors = {} if solver.is_regression else class_factors(y, options["weights"])
    if len(factors) > 1:
        check_labels(None, y, len(y))  # for the limit on classes
    tol = min(options["tol"] or LOOSEST_GAP, LOOSEST_GAP)
    set_up = SetUp(solver, float(options["bias"]), options["free_bias"], factors, tol)
    C, tube = options["C"] or 1.0, 0.1 if options["epsilon"] is None else options["epsilon"]
    with telling(options["quiet"]), Run() as run, single_threaded_blas(), np.errstate(all="ignore"):
        if options["folds"] is None:
            fit = LinearFit(set_up, X, y)
            fit.solve(C, tube, run)
            if not options["quiet"]:
                say("\n".join(fit.log_lines()))
            write_linear_machine(fit.machine(), path)
            return
        folds, predicted = folds_of(len(y), options["folds"], None), np.empty(len(y))
        if options["search"]:
            Search(set_up, X, y, folds, options).run(run)
            return
        for kept, held_out in folds:
            fit = LinearFit(set_up, X[kept], y[kept])
            fit.solve(C, tube, run)
            predicted[held_out] = fit.predict(X[held_out])
    say_cross_validation(y, predicted, solver.is_regression)


def _checked_solver(options: dict[str, Any]) -> Solver:
    """Once all flags are known to be in range, and to go together."""
    if (number := options["solver"]) is None:
        number = 2 if options["search"] else 1
        if options["search"]:
            say("Solver not specified. Using -s 2", err=True)
    if number == 21:
        raise ValueError(f"{LACKS_ONE_CLASS}.")
    check_choice("-s", number, SOLVERS)
    check_number("-B", options["bias"])
    for flag, name in {"-c": "C", "-e": "tol", "-p": "epsilon"}.items():
        if options[name] is not None:
            check_number(flag, options[name], 0, above=flag != "-p")
    if options["search"] and number not in (0, 2, 11):
        raise ValueError("-C searches only with -s 0, -s 2 and -s 11.")
    if options["free_bias"] and (options["bias"] != 1 or SOLVERS[number].is_dual):
        raise ValueError("-R needs -B 1, and one of -s 0, 2, 5, 6 and 11.")
    return SOLVERS[number]
