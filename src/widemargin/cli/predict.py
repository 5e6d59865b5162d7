"""`widemargin predict`: stream a file through a saved model."""

import csv
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import click
import numpy as np
from rich.console import Console

from widemargin.backends.choice import open_device
from widemargin.cli.aim import check_scoring, positive_label
from widemargin.cli.console import check_outputs
from widemargin.cli.data import Data, column_name
from widemargin.cli.reading import is_transposed, load_model, stream_data
from widemargin.cli.reasons import check_explicable, key_to_effects, reason_columns
from widemargin.cli.samples import SAMPLE
from widemargin.cli.score_lines import whole_if_possible
from widemargin.cli.scores import Outcomes, responses_to
from widemargin.cli.summary import show
from widemargin.inspection.wrappers import unwrap
from widemargin.io.files import open_output
from widemargin.multiclass import class_pairs
from widemargin.scoring.scorecard import warn_unless_better
from widemargin.table import TableModel
from widemargin.table.spelling import parse_number

Column = tuple[str, list[Any]]  # its title, and its cells

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def run_predict(options: dict[str, Any]) -> None:
    path = None if options["output"] == "-" else options["output"]
    check_outputs([path], [options["model"], options["data"], options["labels"]])
    model = load_model(options["model"])
    extras = _extra_fields(model, options)
    is_table = isinstance(model, TableModel)
    if is_table and options["decimal"]:
        model.set_params(decimal=options["decimal"])
    if options["keep"] and not is_table:
        raise click.UsageError(
            "--keep copies a table's column, but the model was not trained on one."
        )
    if options["explain"]:
        check_explicable(model)
    if options["device"]:
        _move(unwrap(model)[1], options["device"])
    _aim(model, options)
    outcomes, done = Outcomes(model, options["positive"], options["scoring"]), 0
    key: dict[str, Any] = {}
    progress = Console(stderr=True, quiet=not (path and sys.stderr.isatty())).status("predicting")

    def show_rows(count: int) -> None:
        progress.update(f"predicted {done + count:,} rows")

    with open_output(path) if path else nullcontext(sys.stdout.buffer) as file, progress:
        for block in stream_data(model, options["data"], options):
            kept = _kept_columns(model, block, options)
            said = responses_to(model, block, with_scores=bool(extras) or block.y is not None)
            outcomes.add(block, said)
            outcomes.note_drift(block)
            columns = [("prediction", said.predictions.tolist()), *kept]
            for title, field in extras.items():
                columns += _named_columns(title, getattr(said, field), model)
            if count := options["explain"]:
                columns += reason_columns(model, block, said.predictions, count, show_rows)
                key = key if done else key_to_effects(model, block)
            titles, cells = zip(*columns, strict=True)
            if not done and (is_table or len(columns) > 1):
                file.write(_csv_lines([titles]))
            file.write(_csv_lines(zip(*cells, strict=True)))
            show_rows(len(block))
            done += len(block)
        file.flush()
    warn_unless_better(scores := outcomes.scores(), options["data"])
    result = key | {"scores": scores} | outcomes.drift() | ({"saved": path} if path else {})
    show(result, options["as_json"], err=not path)


def _move(estimator: Any, device: str) -> None:
    if device != "cpu":
        open_device(device)
    if hasattr(estimator, "device"):
        estimator.set_params(device=device)
    elif device != "cpu":
        raise click.UsageError(f"--device is for kernel models, not {type(estimator).__name__}.")


def _aim(model: Any, options: dict[str, Any]) -> None:
    """Check --positive and --scoring, which here change only the scores."""
    classes = getattr(model, "classes_", None)
    if options["positive"] is not None:
        options["positive"] = positive_label(options["positive"], model, classes)
    if options["scoring"] is not None:
        positive = (
            getattr(model, "positive_", None)
            if options["positive"] is None
            else options["positive"]
        )
        check_scoring(options["scoring"], model, classes, positive)


def _kept_columns(model: Any, block: Data, options: dict[str, Any]) -> list[Column]:
    wanted = [SAMPLE] * is_transposed(model, options) + list(options["keep"])
    names = dict.fromkeys(
        column_name(block.table, each, options["data"], "keep") for each in wanted
    )
    columns = ((name, block.table[name]) for name in names)
    return [(n, c.tolist() if isinstance(c, np.ndarray) else c.to_pylist()) for n, c in columns]


def _extra_fields(model: Any, options: dict[str, Any]) -> dict[str, str]:
    """Those of `Responses` that the flags ask for, by their titles."""
    name = type(unwrap(model)[1]).__name__
    if not hasattr(model, "predict"):
        raise ValueError(f"This {name} makes no predictions.")
    fields = {}
    if options["scores"]:
        if not hasattr(model, "decision_function"):
            raise ValueError(f"--scores: this {name} has no scores beside its predictions.")
        fields["score"] = "scores"
    if options["probabilities"]:
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"--probabilities: this {name} has none. Train an SVC with --probability."
            )
        fields["probability"] = "probabilities"
    return fields


def _named_columns(title: str, values: np.ndarray, model: Any) -> list[Column]:
    if values.ndim == 1:
        return [(title, values.tolist())]
    labels = [whole_if_possible(label) for label in model.classes_.tolist()]
    _, final = unwrap(model)
    by_pair = getattr(final, "decision_function_shape", None) == "ovo"
    if title == "score" and by_pair and getattr(final, "multi_class", None) != "ovr":
        pairs = zip(*class_pairs(len(labels)), strict=True)
        labels = [f"{labels[first]} vs {labels[second]}" for first, second in pairs]
    return [(f"{title} {n}", cells) for n, cells in zip(labels, values.T.tolist(), strict=True)]


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _inert(cell: Any) -> Any:
    """The cell, such that a spreadsheet takes text as text, and a number as that number."""
    if not isinstance(cell, str):
        return whole_if_possible(cell)
    is_formula = cell.lstrip(" ").startswith(_FORMULA_STARTS) and np.isnan(parse_number(cell, "."))
    return f"'{cell}" if is_formula else cell
