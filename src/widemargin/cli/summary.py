"""What the commands report: a dictionary, which is printed as lines or as JSON."""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
from sklearn.pipeline import Pipeline

from widemargin.certificate import APPROXIMATION, SHORTFALLS
from widemargin.cli.console import say
from widemargin.cli.data import ROLES, task_for
from widemargin.cli.score_lines import aligned, score_lines, whole_if_possible
from widemargin.errors import listing
from widemargin.estimator import changed_arguments, model_of
from widemargin.inspection.wrappers import flattened, has_threshold, layers, unwrap
from widemargin.multiclass import class_pairs
from widemargin.table import TableModel
from widemargin.table.target import REGRESSION

SCORE_TITLES = {
    "training": "Training rows",
    "cross_validation": "Cross-validation",
    "test": "Test file",
    "scores": "Predicted",
}

_MOST_COLUMNS, _MOST_LISTED, _MOST_PROBLEMS = 60, 40, 6


def describe(model: Any) -> dict[str, Any]:
    cut = next(filter(has_threshold, layers(model)), None)
    inner = (each for each in layers(model) if not isinstance(each, TableModel | Pipeline))
    estimator = next(each for each in inner if each is not cut)
    pipelines = (each for each in layers(model) if isinstance(each, Pipeline))
    scalers = [type(step).__name__ for each in pipelines for _, step in [*flattened(each)][:-1]]
    final = unwrap(model)[1]
    facts = {
        "model": type(estimator).__name__,
        "scalers": scalers or None,
        "task": task_for(model),
        "parameters": estimator.get_params(deep=False),
        "changed": list(changed_arguments(estimator)),
        "best_parameters": getattr(estimator, "best_params_", None),
        **{role: getattr(model, f"{role}_name_", None) for role in ROLES},
        **{name: getattr(model, f"{name}_", None) for name in ("positive", "scoring")},
        "classes": getattr(model, "classes_", None),
        "features": estimator.n_features_in_,
        "agreement": getattr(final, "agreement_", None),
    }
    if cut:
        on = "probability" if hasattr(cut, "predict_proba") else "score"
        facts |= {"threshold": cut.threshold_, "threshold_on": on}
    if hasattr(estimator, "get_support"):
        facts["selected"] = _selected(model)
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


def _selected(model: Any) -> list[dict[str, Any]]:
    """The features kept, and others that most folds kept. The steadiest come first."""
    from widemargin.selection.choices import kept_features  # slow to import

    kept = np.asarray(kept_features(model)).tolist()
    shares = getattr(model, "selection_frequency_", {})
    others = sorted({key for key, share in shares.items() if share > 0.5}.difference(kept))
    features = [
        {
            "name": key
            if isinstance(key, str)
            else f"feature {key + getattr(model, 'index_base_', 1)}",
            "frequency": shares.get(key, 0.0) if shares else None,
            "in_model": keys is kept,
        }
        for keys in (kept, others)
        for key in keys
    ]
    return sorted(features, key=lambda each: (not each["in_model"], -(each["frequency"] or 0)))


def weights_of(model: Any) -> dict[str, Any]:
    """Those of a linear model of a table, in the columns' own units."""
    if not hasattr(model, "linear_weights"):
        return {}
    linear, decision = model.linear_weights(), model_of(unwrap(model)[1])
    labels = (
        [] if decision.classes is None else list(map(whole_if_possible, decision.classes.tolist()))
    )
    if decision.has_pairs:
        titles = [
            f"{labels[a]} vs {labels[b]}" for a, b in zip(*class_pairs(len(labels)), strict=True)
        ]
    else:
        titles = list(map(str, labels[len(labels) == 2 :])) or [
            getattr(model, "target_name_", "score")
        ]
    problems = zip(titles, linear["weights"].tolist(), linear["intercept"].tolist(), strict=True)
    return {
        "linear_weights": [
            {"score": title, "intercept": b, "weights": dict(zip(linear["names"], w, strict=True))}
            for title, w, b in problems
        ]
    }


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
    blocks = {
        title: score_lines(result[name], by_class=name != "training")
        for name, title in SCORE_TITLES.items()
        if name in result
    }
    if "selected" in result:
        blocks["Chosen features"] = _selected_lines(result["selected"])
    if "linear_weights" in result:
        blocks["Weights"] = _weight_lines(result["linear_weights"])
    for name in ("inputs", "outputs"):
        if name in result:
            blocks[name.capitalize()] = _end_lines(result[name])
    named = (name for name in ("format", "saved", "report") if name in result)
    blocks |= {name.capitalize(): iter([result[name]]) for name in named}
    for title, texts in blocks.items():
        for place, text in enumerate(texts):
            say(f"{'' if place else title:<18}{text}", err=err)


def _end_lines(ends: list[dict[str, str]]) -> Iterator[str]:
    width = min(32, max(len(end["name"]) for end in ends))
    for end in ends[:_MOST_COLUMNS]:
        yield f"{end['name']:<{width}}  {end['type']}  {end['note']}".rstrip()
    if len(ends) > _MOST_COLUMNS:
        yield f"and {len(ends) - _MOST_COLUMNS:,} more, which --json lists"


def shown_columns(columns: list[dict[str, str]]) -> list[dict[str, str]]:
    """Of many, only those with a note."""
    is_few = len(columns) <= _MOST_COLUMNS
    return [column for column in columns if is_few or column["note"]][:_MOST_COLUMNS]


def _column_lines(columns: list[dict[str, str]]) -> Iterator[str]:
    shown = shown_columns(columns)
    width = min(32, max((len(column["name"]) for column in shown), default=0))
    yield "Columns"
    for column in shown:
        yield f"  {column['name']:<{width}}  {column['kind']:<8}  {column['note']}".rstrip()
    if len(shown) < len(columns):
        kinds = Counter(column["kind"] for column in columns if column not in shown)
        counts = ", ".join(f"{count:,} as {kind}" for kind, count in kinds.most_common())
        yield f"  and {counts}, which --json lists"
    yield ""


def lines(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What the model is, as titled lines, for the terminal and for the report."""
    if "model" in result:
        changed = {name: result["parameters"][name] for name in result["changed"]}
        yield "Model", f"{result['model']}({settings(changed)})"
        target = f" of {result['target']!r}" if "target" in result else ""
        yield "Task", result["task"] + target
    if "scalers" in result:
        yield "Scaled by", ", ".join(result["scalers"])
    if "classes" in result:
        labels = [whole_if_possible(label) for label in result["classes"]]
        yield "Classes", f"{len(labels):,}: {listing(labels, 10)}"
    for role in ("weights", "groups"):
        if role in result:
            yield f"Row {role}", repr(result[role])
    if "threshold" in result:
        yield "Threshold", _threshold_text(result)
    elif "positive" in result:
        yield "Positive", repr(whole_if_possible(result["positive"]))
    if "base" in result:
        yield "Effects", _effects_text(result)
    if tuning := result.get("tuning"):
        yield "Tuned", f"{settings(tuning['best'])}, the best of {len(tuning['cells'])} settings"
    elif "best_parameters" in result:
        yield "Tuned", settings(result["best_parameters"])
    if "features" in result:
        yield "Features", f"{result['features']:,}"
    if "support_vectors" in result:
        exact = result.get("exact_support_vectors")
        yield (
            "Support vectors",
            f"{result['support_vectors']:,}" + (f" of {exact:,}" if exact else ""),
        )
    if "agreement" in result:
        yield "Agreement", _agreement_text(result)
    if "certificate" in result:
        yield "Certificate", _certificate_text(result["certificate"])
    if "seconds" in result:
        yield "Fitted in", f"{result['seconds']:.2f} s"


def _agreement_text(result: dict[str, Any]) -> str:
    if result["certificate"]["status"] != APPROXIMATION.status:
        return "complete: the model was kept whole"
    if result["task"] == REGRESSION:
        return f"R² {result['agreement']:.4f} against the exact model, on held-out rows"
    return f"{result['agreement']:.2%} of held-out rows get the exact model's prediction"


def _effects_text(result: dict[str, Any]) -> str:
    text = f"a row's score is {result['base']:.4g}, that of a typical row, plus all its effects"
    if "classes" in result:
        text += f"; a positive one favours {whole_if_possible(result['classes'][1])!r}"
    return text


def _threshold_text(result: dict[str, Any]) -> str:
    """In terms of the score that `predict --scores` writes, which rises toward the second class."""
    cut, positive = result["threshold"], result["positive"]
    if result["threshold_on"] == "probability":
        rule = f"its probability is {cut:.4g} or more"
    elif positive == result["classes"][1]:
        rule = f"the score is {cut:.4g} or more"
    else:
        rule = f"the score is {-cut + 0.0:.4g} or less"
    return f"{whole_if_possible(positive)!r} where {rule}"


def selected_text(feature: dict[str, Any]) -> str:
    share = feature["frequency"]
    often = "" if share is None else f"chosen in {share:.0%} of the folds"
    return often + ", but not on all rows" * (not feature["in_model"])


def _selected_lines(selected: list[dict[str, Any]]) -> Iterator[str]:
    yield f"{sum(feature['in_model'] for feature in selected):,} in the model"
    width = max(len(feature["name"]) for feature in selected[:_MOST_LISTED])
    for feature in selected[:_MOST_LISTED]:
        yield f"{feature['name']:<{width}}  {selected_text(feature)}".rstrip()
    if len(selected) > _MOST_LISTED:
        yield f"and {len(selected) - _MOST_LISTED:,} more, which --json lists"
    if selected[0]["frequency"] is None:
        yield "(--cv 5 says how often each is chosen)"


def _weight_lines(problems: list[dict[str, Any]]) -> Iterator[str]:
    shown = problems[:_MOST_PROBLEMS]
    names = list(shown[0]["weights"])
    rows = [["for each unit of", *(problem["score"] for problem in shown)]]
    rows += [
        [name, *(f"{p['weights'][name]:+.4g}" for p in shown)] for name in names[:_MOST_LISTED]
    ]
    rows.append(["(intercept)", *(f"{problem['intercept']:+.4g}" for problem in shown)])
    yield from aligned(rows)
    if len(names) > _MOST_LISTED or len(problems) > _MOST_PROBLEMS:
        yield "and more, which --json lists"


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
