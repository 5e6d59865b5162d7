"""`widemargin train`: read, fit, score, save."""

import sys
import time
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier

import widemargin
from widemargin.cli.console import check_outputs
from widemargin.cli.data import OUTLIERS, Data, read_training_data, stream_data, task_for
from widemargin.cli.folds import DEFAULT_FOLDS, draw_folds
from widemargin.cli.model_flags import given_arguments, model_class
from widemargin.cli.scores import Outcomes
from widemargin.cli.summary import describe, show
from widemargin.table import TableModel
from widemargin.table.cells import cell_text
from widemargin.table.target import REGRESSION, task_of


def run_train(options: dict[str, Any]) -> None:
    arguments = given_arguments(options)
    if not any(options[name] for name in ("output", "cv", "test", "report")):
        raise click.UsageError("Give -o MODEL to save the model, or --cv or --test to score it.")
    check_outputs([options["output"], options["report"]], [options["data"], options["test"]])
    data, estimator = _prepare(options, arguments)

    start = time.perf_counter()
    model = _fit(estimator, data, options)
    result: dict[str, Any] = describe(model) | {"seconds": time.perf_counter() - start}
    if options["output"]:  # first, so that a fault in the test file does not lose the model
        widemargin.save(model, options["output"])
        result["saved"] = options["output"]

    outcomes = {"training": _score(model, [data])}
    if options["test"]:
        outcomes["test"] = _score(model, stream_data(model, options["test"], options | _NO_TARGET))
    folds = options["cv"] or (DEFAULT_FOLDS if options["report"] and not options["test"] else 0)
    if folds:
        outcomes["cross_validation"] = _cross_validate(model, estimator, data, folds, options)
    result |= {name: outcome.scores() for name, outcome in outcomes.items()}
    if folds:
        result["cross_validation"]["folds"] = folds
    show(result, options["as_json"])


_NO_TARGET = {"target": None}  # the model knows its name, which holds in any order of columns


def _prepare(options: dict[str, Any], arguments: dict[str, Any]) -> tuple[Data, Any]:
    """The training data, and the unfitted estimator that the flags ask for."""
    kind, task = options["model"] and model_class(options["model"]), options["task"]
    if kind:
        if task not in (None, task_for(kind())):
            raise click.UsageError(f"{kind.__name__} is for {task_for(kind())}, not for {task}.")
        task = task_for(kind())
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
        arguments["class_weight"] = {labels.get(cell_text(k), k): v for k, v in weights.items()}
    return data, kind(**arguments)


def _fit(estimator: Any, data: Data, options: dict[str, Any]) -> Any:
    """A fitted copy of the estimator, behind a table's preprocessing if the data is a table."""
    arguments = estimator.get_params(deep=False)
    # The bar belongs to this run, so the saved model does not keep it.
    quiet = {"verbose": arguments["verbose"]} if "verbose" in arguments else {}
    shown = {"verbose": True} if quiet and sys.stderr.isatty() else {}
    model = type(estimator)(**arguments | shown)
    if data.is_table:
        model = TableModel(model, kinds=_kinds(options["kinds"]), decimal=options["decimal"])
    model.fit(data.X, None if task_for(estimator) == OUTLIERS else data.y)
    for part in (model.estimator, model.estimator_) if data.is_table else (model,):
        part.set_params(**quiet)
    vars(model).update(data.origin)
    return model


def _kinds(flags: tuple[str, ...]) -> dict[str, str] | None:
    if bad := [flag for flag in flags if "=" not in flag]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=KIND.", param_hint="--column")
    return {name: kind for name, _, kind in (flag.rpartition("=") for flag in flags)} or None


def _score(model: Any, blocks: Any) -> Outcomes:
    outcomes = Outcomes(model)
    for block in blocks:
        outcomes.add(block, model.predict(block.X))
    return outcomes


def _cross_validate(
    model: Any, estimator: Any, data: Data, folds: int, options: dict[str, Any]
) -> Outcomes:
    """Predict each row by a model whose preprocessing, tuning and fit never saw it."""
    outcomes = Outcomes(model)
    for kept, held_out in draw_folds(len(data), folds, data.y if is_classifier(model) else None):
        test = data.take(held_out)
        outcomes.add(test, _fit(estimator, data.take(kept), options).predict(test.X))
    return outcomes
