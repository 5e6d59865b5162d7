"""Scores in words, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from widemargin.scoring.interval import CONFIDENCE
from widemargin.scoring.metrics import OF_ONE_CLASS
from widemargin.scoring.scorecard import OF_EACH_CLASS, OUTLIER, Figures

TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
}
OVERALL = ("accuracy", "balanced_accuracy", "r2", "rmse", "mae")
MOST_CLASSES = 30


def whole_if_possible(value: Any) -> Any:
    return (
        int(value) if isinstance(value, float) and value % 1 == 0 and abs(value) < 1e15 else value
    )


def class_name(label: Any, scores: Figures) -> str:
    if "outliers" in scores:
        return "outlier" if label == OUTLIER else "inlier"
    return str(whole_if_possible(label))


def number(name: str, value: float) -> str:
    """A score, as people write that one."""
    if name.endswith("accuracy"):
        return f"{value:.2%}"
    return (
        f"{value:.3f}"
        if name in OF_EACH_CLASS
        else f"{value:.4f}"
        if name == "r2"
        else f"{value:.5g}"
    )


def headline_title(scores: Figures) -> str:
    name = scores["headline"]["name"]
    if name in OF_ONE_CLASS and "positive" in scores:
        return f"{TITLES.get(name, name)} for {class_name(scores['positive'], scores)!r}"
    return TITLES.get(name, name)


def headline_text(scores: Figures) -> str:
    headline = scores["headline"]
    score, low, high, baseline = (
        None if headline[key] is None else number(headline["name"], headline[key])
        for key in ("score", "low", "high", "baseline")
    )
    spread = f" ({CONFIDENCE:.0%} interval {low} to {high})" if low else ""
    return f"{headline_title(scores)} {score}{spread}; knowing nothing gives {baseline}"


def shown_classes(scores: Figures) -> list[Figures]:
    """The commonest, in their own order."""
    classes = scores.get("classes", [])
    kept = sorted(range(len(classes)), key=lambda place: -classes[place]["rows"])[:MOST_CLASSES]
    return [classes[place] for place in sorted(kept)]


def score_lines(scores: Figures, *, by_class: bool) -> Iterator[str]:
    if "headline" in scores:
        yield headline_text(scores)
    parts, names = [], [name for name in OVERALL if scores.get(name) is not None]
    if "outliers" in scores:
        parts.append(f"{scores['outliers']:,} outliers in {scores['rows']:,} rows")
    if "accuracy" in scores:
        counts = f"{scores['correct']:,} of {scores['labelled']:,}"
        balanced = f"balanced {scores['balanced_accuracy']:.2%}"
        parts.append(f"accuracy {scores['accuracy']:.2%} ({counts}), {balanced}")
    if "rmse" in scores:
        errors = ", ".join(f"{TITLES[name]} {number(name, scores[name])}" for name in names)
        parts.append(f"{errors} ({scores['labelled']:,} rows)")
    if scores.get("weighted"):
        parts.append("scores by weight")
    if "folds" in scores:
        parts.append(f"{scores['folds']} folds")
    text = ", ".join(parts) or f"{scores['rows']:,} rows"
    baselines = ", ".join(number(name, scores["baseline"][name]) for name in names)
    yield f"{text}; baselines {baselines}" if names else text
    if "p_value" in scores:
        yield f"p = {scores['p_value']:.2g}, from {scores['permutations']:,} shuffles of the labels"
    if by_class and "classes" in scores:
        yield from _class_table(scores)


def aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _class_table(scores: Figures) -> Iterator[str]:
    classes = shown_classes(scores)
    names = [name for name in OF_EACH_CLASS if any(name in each for each in classes)]
    rows = [["class (baseline)", "rows", *(TITLES.get(name, name) for name in names)]]
    for each in classes:
        cells = (f"{each[n]:.3f} ({each['baseline'][n]:.2f})" if n in each else "" for n in names)
        rows.append([class_name(each["label"], scores)[:24], f"{each['rows']:,}", *cells])
    yield from aligned(rows)
    if more := len(scores["classes"]) - len(classes):
        yield f"and {more:,} more classes, which --json lists"
