"""`widemargin train`: read, check, fit, score, save."""

import sys
import time
from contextlib import nullcontext
from typing import Any

import click
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

import widemargin
from widemargin.cli.aim import settle_aim
from widemargin.cli.cluster import wants_cluster
from widemargin.cli.console import check_outputs
from widemargin.cli.cross_validation import (
    check_folds,
    cross_validate,
    fold_facts,
    outcomes_of,
    selection_frequency,
)
from widemargin.cli.data import Data, task_for
from widemargin.cli.folds import DEFAULT_FOLDS
from widemargin.cli.model_flags import given_arguments, model_class
from widemargin.cli.reading import check_test_file, read_training_data, stream_data, table_model
from widemargin.cli.recipe import Recipe, splitter, tuning_of
from widemargin.cli.report.page import write_report
from widemargin.cli.scores import Outcomes, responses_to
from widemargin.cli.summary import SCORE_TITLES, describe, show
from widemargin.errors import listing, warn
from widemargin.inspection.background import is_linear, typical_rows
from widemargin.scoring.scorecard import warn_unless_better
from widemargin.solvers.progress import occasional_lines
from widemargin.table.spelling import cell_text, unquoted
from widemargin.table.target import REGRESSION, task_of

_SEARCHED = ("C", "gamma", "nu", "alpha", "epsilon", "degree", "kernel")

Options = dict[str, Any]


def run_train(options: Options, command: str) -> None:
    options["arguments"] = given_arguments(options)
    options["n_folds"] = options["cv"] or DEFAULT_FOLDS * _needs_folds(options)
    if not any(options[name] for name in ("output", "n_folds", "test")):
        raise click.UsageError("Give -o MODEL to save the model, or --cv or --test to score it.")
    inputs = [options[name] for name in ("data", "test", "labels")]
    check_outputs([options["output"], options["report"]], inputs)
    is_quiet = options["arguments"].get("verbose") is False
    options["shows_bar"] = sys.stderr.isatty() and not is_quiet
    with nullcontext() if is_quiet or options["shows_bar"] else occasional_lines():
        result = _train(options, command)
    show(result, options["as_json"])


def _needs_folds(options: Options) -> bool:
    """A panel of features is worth little without how often each is chosen."""
    selects = options["model"] and hasattr(model_class(options["model"]), "get_support")
    has_panel = selects and (options["report"] or options["transpose"] or options["labels"])
    return bool(options["permutations"] or has_panel or (options["report"] and not options["test"]))


def _train(options: Options, command: str) -> dict[str, Any]:
    data, estimator = _prepare(options, options["arguments"])
    y = settle_aim(options, data, estimator)
    folds = options["n_folds"] and splitter(options["n_folds"], y, data.groups, estimator)
    if folds and is_classifier(estimator):
        check_folds(folds, y, data.groups, options)
    if options["test"]:
        check_test_file(data, y, estimator, options)

    start = time.perf_counter()
    model, tuning = _fit(estimator, data, y, options)
    result = {"seconds": time.perf_counter() - start, "data": options["data"], "command": command}
    result |= {"tuning": tuning} if tuning else {}
    if options["output"]:  # first, so that a fault late in the test file does not lose the model
        widemargin.save(model, options["output"])
        result["saved"] = options["output"]

    training = Outcomes(model)
    training.add(data, responses_to(model, data, with_scores=False))
    result["training"], held_out = training.scores(is_held_out=False), {}
    if options["test"]:
        held_out["test"], leak = _test(model, data, options)
        result["test"] = held_out["test"].scores() | leak
        result |= held_out["test"].drift()
    if folds:
        nested = cross_validate(
            _unfitted(estimator, data, options), data, y, folds, training, options
        )
        held_out["cross_validation"] = outcomes_of(nested, model, data)
        result["cross_validation"] = held_out["cross_validation"].scores() | fold_facts(nested)
        if nested.selected is not None:
            model.selection_frequency_ = selection_frequency(nested)
            if options["output"]:
                widemargin.save(model, options["output"])
    for name in held_out:
        warn_unless_better(result[name], SCORE_TITLES[name])
    result = describe(model) | result
    if options["report"]:
        write_report(options["report"], result, held_out, model, data)
        result["report"] = options["report"]
    return result


def _prepare(options: Options, arguments: dict[str, Any]) -> tuple[Data, Any]:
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
    if hasattr(kind, "get_support") and (options["transpose"] or options["labels"]):
        arguments.setdefault("step", "halve")  # one at a time is slow on thousands of genes
    if data.weights is not None and not has_fit_parameter(kind(), "sample_weight"):
        raise click.UsageError(f"{kind.__name__} takes no --weights.")
    return data, kind(**arguments)


def _unfitted(estimator: Any, data: Data, options: Options) -> Any:
    """The whole procedure: a table's preprocessing, tuning, the fit and the threshold."""
    is_tuner = hasattr(estimator, "refit")  # SVCCV and SVRCV always tune, and find a cluster
    tuned = options["arguments"] if options["tune"] and not is_tuner else None
    on_cluster = wants_cluster(options) and not is_tuner
    if tuned is not None or on_cluster or options["threshold"] is not None:
        aim = {name: options[name] for name in ("scoring", "positive", "threshold")}
        estimator = Recipe(estimator, tuned, on_cluster=on_cluster, **aim)
    return table_model(estimator, data, options) if data.is_table else estimator


def _fit(estimator: Any, data: Data, y: np.ndarray, options: Options) -> tuple[Any, Any]:
    """The model to save, and its grid if it was tuned."""
    shows_bar = options["shows_bar"] and not estimator.get_params().get("verbose", True)
    model = _unfitted(
        clone(estimator).set_params(**{"verbose": True} if shows_bar else {}), data, options
    )
    fitted = (
        model.fit(data.X, y, **data.metadata).estimator_ if data.is_table else model.fit(data.X, y)
    )
    tuning = fitted.tuning_ if isinstance(fitted, Recipe) else None
    fitted = fitted.best_estimator_ if isinstance(fitted, Recipe) else fitted
    if shows_bar:  # the bar belongs to this run alone
        _set_verbose(fitted, estimator.verbose)
    if data.is_table:
        model.estimator, model.estimator_ = clone(fitted), fitted
    else:
        model = fitted
        model.background_ = typical_rows(data.X, None, is_linear(model))
    vars(model).update(data.origin)
    return model, tuning or tuning_of(fitted)


def _set_verbose(model: Any, verbose: Any) -> None:
    if hasattr(model, "verbose"):
        model.set_params(verbose=verbose)
    for name in {"estimator", "estimator_", "best_estimator_"} & vars(model).keys():
        _set_verbose(getattr(model, name), verbose)


def _test(model: Any, training: Data, options: Options) -> tuple[Outcomes, dict[str, int]]:
    """The model knows its target's name, which holds in any order of columns."""
    outcomes, shared = Outcomes(model), set()
    for block in stream_data(model, options["test"], options | {"target": None}):
        outcomes.note_drift(block)
        outcomes.add(block, responses_to(model, block, with_scores=block.y is not None))
        if training.groups is not None and block.groups is not None:
            shared |= set(block.groups.tolist()) & set(training.groups.tolist())
    if shared:
        warn(
            f"The groups {listing(sorted(shared), 4)} are in the test file and in training, so "
            "the test score is too good."
        )
    return outcomes, {"groups_in_training": len(shared)} if shared else {}
