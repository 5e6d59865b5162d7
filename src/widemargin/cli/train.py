"""`widemargin train`: read, fit, score, save."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import click
import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags

import widemargin
from widemargin.arrays import ColumnLike, Matrix
from widemargin.cli.cluster import fit_on_cluster, wants_cluster
from widemargin.cli.console import check_outputs
from widemargin.cli.data import Data, kinds_of, read_training_data, stream_data, task_for
from widemargin.cli.folds import DEFAULT_FOLDS, draw_folds
from widemargin.cli.model_flags import given_arguments, model_class
from widemargin.cli.report import write_report
from widemargin.cli.scores import Outcomes
from widemargin.cli.summary import describe, show
from widemargin.cli.tuning import fit_tuned, tuning_of
from widemargin.inspection.wrappers import unwrap
from widemargin.solvers.progress import ProgressBar, occasional_lines
from widemargin.table import TableModel
from widemargin.table.spelling import cell_text, unquoted
from widemargin.table.target import REGRESSION, task_of

_SEARCHED = ("C", "gamma", "nu", "alpha", "epsilon", "degree", "kernel")


def run_train(options: dict[str, Any], command: str) -> None:
    options["arguments"] = given_arguments(options)
    if not any(options[name] for name in ("output", "cv", "test", "report")):
        raise click.UsageError("Give -o MODEL to save the model, or --cv or --test to score it.")
    check_outputs([options["output"], options["report"]], [options["data"], options["test"]])
    is_quiet = options["arguments"].get("verbose") is False
    options["shows_bar"] = sys.stderr.isatty() and not is_quiet
    with nullcontext() if is_quiet or options["shows_bar"] else occasional_lines():
        result = _train(options, command)
    show(result, options["as_json"])


def _train(options: dict[str, Any], command: str) -> dict[str, Any]:
    data, estimator = _prepare(options, options["arguments"])
    n_folds = options["cv"] or (DEFAULT_FOLDS if options["report"] and not options["test"] else 0)
    labels = data.y if is_classifier(estimator) else None
    folds = draw_folds(len(data), n_folds, labels) if n_folds else []

    start = time.perf_counter()
    model, tuning = _fit(estimator, data, options)
    result: dict[str, Any] = describe(model) | {"seconds": time.perf_counter() - start}
    result |= {"data": options["data"], "command": command} | ({"tuning": tuning} if tuning else {})
    if options["output"]:  # first, so that a fault in the test file does not lose the model
        widemargin.save(model, options["output"])
        result["saved"] = options["output"]

    held_out = {}
    if options["test"]:  # the model knows its target's name, which holds in any order of columns
        blocks = stream_data(model, options["test"], options | {"target": None})
        held_out["test"] = _score(model, blocks)
    if folds:
        held_out["cross_validation"] = _cross_validate(model, estimator, data, folds, options)
    for name, outcomes in ({"training": _score(model, [data])} | held_out).items():
        result[name] = outcomes.scores() | (
            {"folds": n_folds} if name == "cross_validation" else {}
        )
    if options["report"]:
        write_report(options["report"], result, held_out, model, data)
        result["report"] = options["report"]
    return result


def _prepare(options: dict[str, Any], arguments: dict[str, Any]) -> tuple[Data, Any]:
    """The training data, and the unfitted estimator that the flags ask for."""
    kind, task = options["model"] and model_class(options["model"]), options["task"]
    if kind:
        if task not in (None, task_for(kind())):
            raise click.UsageError(f"{kind.__name__} is for {task_for(kind())}, not for {task}.")
        task = task_for(kind())
    for name, value in arguments.items():
        if isinstance(value, list) and name in _SEARCHED and not options["tune"]:
            raise ValueError(f"{name} is given several values: add --tune to choose among them.")
    if arguments.get("kernel") == "precomputed":
        raise click.UsageError("A file of kernel values is for `widemargin svm-train -t 4`.")
    data = read_training_data(options, task)
    if not kind:
        assert data.y is not None
        task = task or task_of(data.y)
        kind = widemargin.SVR if task == REGRESSION else widemargin.SVC
    if unknown := [name for name in arguments if name not in kind().get_params()]:
        raise click.UsageError(
            f"The target suggests {task}, and {kind.__name__} has no argument {unknown[0]}. "
            "Choose with --task or --model."
        )
    if isinstance(weights := arguments.get("class_weight"), dict) and data.y is not None:
        labels = {cell_text(label): label for label in np.unique(data.y).tolist()}
        arguments["class_weight"] = {
            labels.get(cell_text(key), labels.get(unquoted(cell_text(key)), key)): weight
            for key, weight in weights.items()
        }
    return data, kind(**arguments)


class _FittedBy(BaseEstimator):
    """Lets a table's preprocessing hand its features to another way of fitting the estimator."""

    def __init__(self, way: Callable[[Any, Matrix, Any], Any], estimator: Any) -> None:
        self.way, self.estimator = way, estimator

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def fit(self, X: Matrix, y: ColumnLike) -> Self:
        self.result_ = self.way(self.estimator, X, y)
        return self


def _fit(estimator: Any, data: Data, options: dict[str, Any]) -> tuple[Any, dict[str, Any] | None]:
    """A fitted copy of the estimator, behind a table's preprocessing if need be, and its grid."""
    shows_bar = options["shows_bar"] and not estimator.get_params().get("verbose", True)
    model = clone(estimator).set_params(**{"verbose": True} if shows_bar else {})
    if options["tune"] and "Cs" not in estimator.get_params():  # SVCCV and SVRCV always tune
        if wants_cluster(options) and type(estimator).__name__ not in ("SVC", "SVR"):
            raise click.UsageError("On a cluster, --tune is for SVC and SVR only.")
        model = _FittedBy(partial(fit_tuned, options["arguments"]), model)
    elif wants_cluster(options) and "Cs" not in estimator.get_params():
        model = _FittedBy(fit_on_cluster, model)
    if data.is_table:
        model = TableModel(model, kinds=kinds_of(options) or None, decimal=options["decimal"])
    model.fit(data.X, data.y)
    fitted = model.estimator_ if data.is_table else model
    if isinstance(fitted, _FittedBy):
        tuning = tuning_of(fitted.result_)
        fitted = getattr(fitted.result_, "best_estimator_", fitted.result_)
    else:
        tuning = tuning_of(fitted)
    for part in (fitted, unwrap(fitted)[1]) if shows_bar else ():
        part.set_params(verbose=estimator.verbose)  # the bar belongs to this run alone
    if data.is_table:
        model.estimator, model.estimator_ = clone(fitted), fitted
    else:
        model = fitted
    vars(model).update(data.origin)
    return model, tuning


def _score(model: Any, blocks: Any) -> Outcomes:
    outcomes = Outcomes(model)
    for block in blocks:
        outcomes.add(block, model.predict(block.X))
    return outcomes


def _cross_validate(
    model: Any, estimator: Any, data: Data, folds: list[Any], options: dict[str, Any]
) -> Outcomes:
    """Predict each row by a model whose preprocessing, tuning and fit never saw it."""
    outcomes = Outcomes(model)
    with ProgressBar("folds", shown=False) as bar:  # on a terminal, each fit has its own
        bar.expect(len(folds))
        for kept, held_out in folds:
            test = data.take(held_out)
            outcomes.add(test, _fit(estimator, data.take(kept), options)[0].predict(test.X))
            bar.advance()
    return outcomes
