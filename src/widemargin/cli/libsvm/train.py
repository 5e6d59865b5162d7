"""`svm-train`."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.advice import warn_if_short
from widemargin.arguments import check_choice
from widemargin.arrays import Matrix, normal_form
from widemargin.cli.console import say
from widemargin.cli.folds import DEFAULT_FOLDS
from widemargin.cli.libsvm.conventions import (
    class_factors,
    class_order,
    folds_of,
    labelled_rows,
    model_path,
    say_cross_validation,
    telling,
)
from widemargin.cli.libsvm.log import log_lines
from widemargin.cli.libsvm.predict import LAPLACE_LINES, Predictor
from widemargin.errors import warn
from widemargin.io.libsvm_model import N_DENSITY_MARKS, serial_numbers, write_machine
from widemargin.io.libsvm_text import LibsvmRows
from widemargin.io.machine import ESTIMATORS, KERNELS, Machine, kernel_arguments
from widemargin.models.kernel import KernelModel
from widemargin.solvers.driver import Run
from widemargin.svm import tasks
from widemargin.svm.fitting import KernelFit, Task
from widemargin.svm.kernel_choice import check_solver_arguments

# In the order of the -s flag.
_FORMULATIONS: tuple[type[Task], ...] = (
    tasks.Classification,
    tasks.NuClassification,
    tasks.OneClass,
    tasks.Regression,
    tasks.NuRegression,
)
# The estimators' arguments that LIBSVM lacks.
_FIXED = {"max_iter": -1, "multi_class": "ovo", "break_ties": False}


def run(options: dict[str, Any]) -> None:
    check_options(options)
    path = model_path(options)
    with telling(options["quiet"]):
        rows = labelled_rows(options["data"])
        trainer = Trainer(options, rows)
        if options["folds"] is None:
            write_machine(trainer.final_machine(), path)
            return
        y = rows.labels[:, 0]
        folds = folds_of(len(y), options["folds"], y if trainer.name.endswith("SVC") else None)
        predicted = trainer.held_out_predictions(folds)
    say_cross_validation(y, predicted, trainer.name.endswith("SVR"))


def check_options(options: dict[str, Any]) -> None:
    check_choice("-s", options["svm_type"], range(len(ESTIMATORS)))
    check_choice("-t", options["kernel_type"], range(len(KERNELS)))
    check_choice("-h", options["shrinking"], (0, 1))
    check_choice("-b", options["probability"], (0, 1))


def kernel_of(options: dict[str, Any], rows: LibsvmRows) -> dict[str, Any]:
    """The estimators' arguments for the kernel of these flags."""
    highest_index = rows.X.shape[1] - 1
    gamma = options["gamma"] or (1 / highest_index if highest_index else 0.0)
    return kernel_arguments(KERNELS[options["kernel_type"]], options | {"gamma": gamma})


class Trainer:
    def __init__(self, options: dict[str, Any], rows: LibsvmRows) -> None:
        self.name = ESTIMATORS[options["svm_type"]]
        self._options, self._rows, self._y = options, rows, rows.labels[:, 0]
        self._is_classifier = self.name.endswith("SVC")
        self._kernel, self._serials = kernel_of(options, rows), None
        if self._kernel["kernel"] == "precomputed":
            self._serials = serial_numbers(rows, rows.X.shape[1] - 1)
        if options["weights"] and self.name != "SVC":
            warn("-w acts on C-SVC alone, so it is ignored.")
        given = options["weights"] if self.name == "SVC" else ()
        self._weights = class_factors(self._y, given) if self._is_classifier else {}

    def _solve(self, X: Matrix, y: np.ndarray) -> tuple[KernelFit, KernelModel]:
        """The stages that an estimator's `fit` goes through."""
        own = {"class_weight": self._weights, "random_state": np.random.RandomState(0)}
        arguments = SimpleNamespace(**self._options | _FIXED | self._kernel | own)
        formulation = _FORMULATIONS[self._options["svm_type"]]
        check_solver_arguments(arguments)
        formulation.check(arguments)
        task = formulation.of(arguments, y, None, len(y))
        with Run() as run:
            fit = KernelFit(task, X, arguments, run)
            fit.solve()
            task.advise(fit, arguments)
            model = fit.model(X.shape)
        warn_if_short(fit.certificate, self.name)
        return fit, model

    def _fit(self, chosen: Any, *, logged: bool = False) -> tuple[Machine, Any]:
        """The machine for these rows, with its classes in LIBSVM's order; and its model and X."""
        part = LibsvmRows(self._rows.X[chosen], self._rows.labels[chosen])
        y, base = self._y[chosen], self._rows.index_base
        if self._is_classifier and (y == y[0]).all():
            warn("The training data has only one class.")
            none, label = np.empty(0), y[:1].astype(np.int64)
            vectors, counts = sp.csr_matrix((0, 1)), np.zeros(1, int)
            machine = Machine(self.name, self._kernel, vectors, none, none, none, label, counts)
            return replace(machine, lone_probability=bool(self._options["probability"])), None
        X = normal_form(
            part.features(base)
            if self._serials is None
            else part.X[:, self._serials[chosen]].toarray()
        )
        fit, model = self._solve(X, y.astype(np.int64) if self._is_classifier else y)
        machine = replace(Machine.of(model, self.name), index_base=base)
        order = class_order(y) if self._is_classifier else None
        if logged and not self._options["quiet"]:
            say("\n".join(log_lines(fit, model, machine, order)))
        if self._serials is not None:
            machine.support = self._serials[chosen][machine.support] - 1
        return machine if order is None else machine.reordered(order), (model, X)

    def held_out_predictions(self, folds: list[Any]) -> np.ndarray:
        predictions = np.empty(len(self._y))
        for kept, held_out in folds:
            machine, _ = self._fit(kept)
            rows = LibsvmRows(self._rows.X[held_out], self._rows.labels[held_out])
            predictions[held_out], _ = Predictor(machine, len(machine.prob_a) > 0)(rows)
        return predictions

    def final_machine(self) -> Machine:
        machine, fitted = self._fit(slice(None), logged=True)
        if self._options["probability"] and self.name == "OneClassSVM":
            model, X = fitted
            machine.density_marks = _density_marks(model.scores(X, np.ravel))
        elif self._options["probability"] and not self._is_classifier:
            folds = folds_of(len(self._y), min(DEFAULT_FOLDS, len(self._y)), None)
            errors = np.abs(self._y - self.held_out_predictions(folds))
            scale = errors[errors <= 5 * np.sqrt(2) * errors.mean()].mean()  # within 5 deviations
            machine.prob_a = np.array([scale])
            if not self._options["quiet"]:
                say(f"{LAPLACE_LINES} {scale:g}")
        return machine


def _density_marks(scores: np.ndarray) -> np.ndarray:
    """The midpoints between 0 and the quintiles of the training scores on either side of it."""
    half = N_DENSITY_MARKS // 2
    outside, inside = np.sort(scores[scores < 0]), np.sort(scores[scores >= 0])
    if min(len(outside), len(inside)) < half:
        say(f"WARNING: probabilities need {half} rows inside and outside: none are saved", err=True)
        return np.empty(0)
    steps = np.arange(half)
    lower, upper = steps * len(outside) // half, (steps + 1) * len(inside) // half - 1
    edges = np.concatenate([outside[lower], [0], inside[upper]])
    return (edges[:-1] + edges[1:]) / 2
