"""What the commands report: a dictionary, which is printed as lines or as JSON."""

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from widemargin.certificate import SHORTFALLS
from widemargin.cli.console import say
from widemargin.cli.data import task_for
from widemargin.errors import listing
from widemargin.inspection.wrappers import unwrap
from widemargin.table import TableModel

SCORE_TITLES = {
    "training": "Training rows",
    "cross_validation": "Cross-validation",
    "test": "Test file",
    "scores": "Predicted",
}

_MOST_COLUMNS = 60


def describe(model: Any) -> dict[str, Any]:
    estimator = model.estimator_ if isinstance(model, TableModel) else model
    final, defaults = unwrap(model)[1], type(estimator)().get_params(deep=False)
    parameters = estimator.get_params(deep=False)
    facts = {
        "model": type(estimator).__name__,
        "task": task_for(model),
        "parameters": parameters,
        "changed": [name for name in parameters if repr(parameters[name]) != repr(defaults[name])],
        "best_parameters": getattr(estimator, "best_params_", None),
        "target": getattr(model, "target_name_", None),
        "classes": getattr(model, "classes_", None),
        "features": estimator.n_features_in_,
    }
    if hasattr(final, "dual_coef_"):
        facts["support_vectors"] = final.dual_coef_.shape[-1]
    if certificate := getattr(final, "certificate_", None):
        own = dataclasses.asdict(dataclasses.replace(certificate, parts=()))
        facts["certificate"] = own | {"parts": len(certificate.parts)}
    if isinstance(model, TableModel):
        facts["columns"] = [
            {"name": column.name, "kind": column.kind, "note": column.note}
            for column in model.columns_
        ]
    return {name: _plain(value) for name, value in facts.items() if value is not None}


def _plain(value: Any) -> Any:
    """The value in JSON's types. Strict JSON has no infinity, so that becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, bool | int | float | str | None) else repr(value)


def show(result: dict[str, Any], as_json: bool, *, err: bool = False) -> None:
    if as_json:
        click.echo(json.dumps(_plain(result), indent=2), err=err)
        return
    if columns := result.get("columns"):
        say("\n".join(_column_lines(columns)), err=err)
    for title, text in lines(result):
        say(f"{title:<18}{text}", err=err)


def _column_lines(columns: list[dict[str, str]]) -> Iterator[str]:
    shown = columns
    if len(columns) > _MOST_COLUMNS:
        shown = [column for column in columns if column["note"]][:_MOST_COLUMNS]
    width = min(32, max((len(column["name"]) for column in shown), default=0))
    yield "Columns"
    for column in shown:
        yield f"  {column['name']:<{width}}  {column['kind']:<8}  {column['note']}".rstrip()
    if len(shown) < len(columns):
        yield f"  and {len(columns) - len(shown):,} more, which --json lists"
    yield ""


def lines(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The result as titled lines, for the terminal and for the report."""
    if "model" in result:
        changed = {name: result["parameters"][name] for name in result["changed"]}
        yield "Model", f"{result['model']}({settings(changed)})"
        target = f" of {result['target']!r}" if "target" in result else ""
        yield "Task", result["task"] + target
    if "classes" in result:
        labels = [whole_if_possible(label) for label in result["classes"]]
        yield "Classes", f"{len(labels):,}: {listing(labels, 10)}"
    if tuning := result.get("tuning"):
        yield "Tuned", f"{settings(tuning['best'])}, the best of {len(tuning['cells'])} settings"
    elif "best_parameters" in result:
        yield "Tuned", settings(result["best_parameters"])
    for name in ("features", "support_vectors"):
        if name in result:
            yield name.replace("_", " ").capitalize(), f"{result[name]:,}"
    if "certificate" in result:
        yield "Certificate", _certificate_text(result["certificate"])
    if "seconds" in result:
        yield "Fitted in", f"{result['seconds']:.2f} s"
    for name, title in SCORE_TITLES.items():
        if name in result:
            yield title, _score_text(result[name])
    for name in ("saved", "report"):
        if name in result:
            yield name.capitalize(), result[name]


def whole_if_possible(value: Any) -> Any:
    return (
        int(value) if isinstance(value, float) and value % 1 == 0 and abs(value) < 1e15 else value
    )


def settings(values: dict[str, Any], digits: int = 6) -> str:
    return ", ".join(
        f"{name}={value:.{digits}g}" if isinstance(value, float) else f"{name}={value!r:.80}"
        for name, value in values.items()
    )


def _certificate_text(certificate: dict[str, Any]) -> str:
    titles = {"kkt_violation": "KKT violation", "gap": "gap", "primal": "primal", "dual": "dual"}
    figures = ", ".join(
        f"{title} {float(certificate[name]):.{7 if name in ('primal', 'dual') else 2}g}"
        for name, title in titles.items()
        if certificate[name] is not None
    )
    status, parts = certificate["status"], certificate["parts"]
    text = status if certificate["converged"] else f"NOT CERTIFIED ({status})"
    text += f": {figures}" * bool(figures) + f" (the worst of {parts:,} problems)" * (parts > 1)
    return f"{text}; {SHORTFALLS[status]}" if status in SHORTFALLS else text


def _score_text(scores: dict[str, Any]) -> str:
    parts = []
    if "outliers" in scores:
        parts.append(f"{scores['outliers']:,} outliers in {scores['rows']:,} rows")
    if "accuracy" in scores:
        counts = f"{scores['correct']:,} of {scores['labelled']:,}"
        balanced = f"balanced {scores['balanced_accuracy']:.2%}"
        parts.append(f"accuracy {scores['accuracy']:.2%} ({counts}), {balanced}")
    if "rmse" in scores:
        fit = "" if scores["r2"] is None else f"R2 {scores['r2']:.4f}, "
        errors = f"RMSE {scores['rmse']:.5g}, MAE {scores['mae']:.5g}"
        parts.append(f"{fit}{errors} ({scores['labelled']:,} rows)")
    if "folds" in scores:
        parts.append(f"{scores['folds']} folds")
    return ", ".join(parts) or f"{scores['rows']:,} rows"
