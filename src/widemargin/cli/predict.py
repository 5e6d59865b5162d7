"""`widemargin predict`: stream a file through a saved model."""

import csv
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
from rich.console import Console

import widemargin
from widemargin.cli.console import check_outputs
from widemargin.cli.data import stream_data
from widemargin.cli.scores import Outcomes
from widemargin.cli.summary import show, whole_if_possible
from widemargin.inspection.wrappers import unwrap
from widemargin.io.files import open_output
from widemargin.multiclass import class_pairs
from widemargin.table import TableModel
from widemargin.table.spelling import parse_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def run_predict(options: dict[str, Any]) -> None:
    path = None if options["output"] == "-" else options["output"]
    check_outputs([path], [options["model"], options["data"]])
    model = widemargin.load(options["model"])
    extras = _extra_methods(model, options)
    is_table = isinstance(model, TableModel)
    if is_table and options["decimal"]:
        model.set_params(decimal=options["decimal"])
    outcomes, done = Outcomes(model), 0
    progress = Console(stderr=True, quiet=not (path and sys.stderr.isatty())).status("predicting")
    with open_output(path) if path else nullcontext(sys.stdout.buffer) as file, progress:
        for block in stream_data(model, options["data"], options):
            predictions = model.predict(block.X)
            outcomes.add(block, predictions)
            columns = {"prediction": predictions}
            for title, method in extras.items():
                columns |= _named_columns(title, method(block.X), model)
            if not done and (is_table or extras):
                file.write(_csv_lines([columns]))
            file.write(_csv_lines(zip(*(c.tolist() for c in columns.values()), strict=True)))
            done += len(block)
            progress.update(f"predicted {done:,} rows")
        file.flush()
    result = {"scores": outcomes.scores()} | ({"saved": path} if path else {})
    show(result, options["as_json"], err=not path)


def _extra_methods(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    name = type(unwrap(model)[1]).__name__
    if not hasattr(model, "predict"):
        raise ValueError(f"This {name} makes no predictions.")
    methods = {}
    if options["scores"]:
        if not hasattr(model, "decision_function"):
            raise ValueError(f"--scores: this {name} has no scores beside its predictions.")
        methods["score"] = model.decision_function
    if options["probabilities"]:
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"--probabilities: this {name} has none. Train an SVC with --probability."
            )
        methods["probability"] = model.predict_proba
    return methods


def _named_columns(title: str, values: np.ndarray, model: Any) -> dict[str, np.ndarray]:
    if values.ndim == 1:
        return {title: values}
    labels = [whole_if_possible(label) for label in model.classes_.tolist()]
    _, final = unwrap(model)
    by_pair = getattr(final, "decision_function_shape", None) == "ovo"
    if title == "score" and by_pair and getattr(final, "multi_class", None) != "ovr":
        pairs = zip(*class_pairs(len(labels)), strict=True)
        labels = [f"{labels[first]} vs {labels[second]}" for first, second in pairs]
    return {f"{title} {label}": column for label, column in zip(labels, values.T, strict=True)}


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
