"""The results of a training run as one HTML page, with no script and nothing to fetch."""

from pathlib import Path
from typing import Any

import numpy as np

import widemargin
from widemargin.cli.data import OUTLIERS, Data
from widemargin.cli.markup import Chart, Markup, shaded_cell, tag
from widemargin.cli.scores import Outcomes
from widemargin.cli.summary import SCORE_TITLES, lines, settings, whole_if_possible
from widemargin.estimator import model_of
from widemargin.inspection.wrappers import unwrap
from widemargin.io.files import replacing
from widemargin.multiclass import class_pairs
from widemargin.table.target import REGRESSION, match_labels
from widemargin.validation import as_rows

_MOST_CLASSES, _MOST_DOTS, _MOST_MARGINS, _BINS = 30, 2_000, 20_000, 40

_HEAD = Markup("""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin: 2.2rem 0 .4rem; font-size: 1.15rem } p { color: #566; margin: .3rem 0 .7rem }
section { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e3e7ec }
th { font-weight: 600; min-width: 9rem } .grid th { min-width: 0 }
 .grid td, .grid th { text-align: right; font-size: 13px; padding: .25rem .45rem }
.best { outline: 3px solid #e08a00; outline-offset: -3px; font-weight: 700 }
pre { background: #f3f5f8; padding: .8rem; white-space: pre-wrap }
svg { width: 100%; max-width: 640px; font-size: 12px } text { text-anchor: middle; fill: #566 }
.end { text-anchor: end } line.grid { stroke: #e3e7ec } .mark { stroke: #1c2330; stroke-dasharray: 4 3 }
circle { fill: #1c5cab; opacity: .4 } rect { fill: #1c5cab } .inside { fill: #e08a00 } .wrong { fill: #c2362b }
</style>
""")  # noqa: E501


def write_report(
    path: str, result: dict[str, Any], held_out: dict[str, Outcomes], model: Any, data: Data
) -> None:
    facts = dict(lines(result))
    scores = {
        title: facts.pop(title) for title in reversed(SCORE_TITLES.values()) if title in facts
    }
    certificate = facts.pop("Certificate", None)
    title = f"{result['model']} on {Path(result['data']).name}"
    sections = [
        _section("Scores", "Only rows held out of training show how good it is.", _facts(scores)),
        _section("Model", "", _facts(facts)),
        *(_errors(SCORE_TITLES[name], outcomes) for name, outcomes in held_out.items()),
        _tuning(result["tuning"]) if "tuning" in result else "",
        _margins(model, data, result["task"]) if result["task"] != REGRESSION else "",
        _section(
            "Certificate",
            "Checked in float64 over all training rows. No model has an objective below the dual, "
            "so the gap bounds how far this one is from the best.",
            certificate,
        )
        if certificate
        else "",
        _columns(result["columns"]) if "columns" in result else "",
        _section(
            "To repeat this run",
            f"With widemargin {widemargin.__version__}.",
            tag("pre", result["command"]),
        ),
    ]
    head, body = tag("head", _HEAD, tag("title", title)), tag("body", tag("h1", title), sections)
    with replacing(path) as file:
        file.write(
            f"<!doctype html>\n{tag('html', head, body, lang='en')}\n".encode(errors="replace")
        )


def _section(title: str, explanation: str, content: Any) -> Markup:
    return tag("section", tag("h2", title), tag("p", explanation) if explanation else "", content)


def _facts(facts: dict[str, str]) -> Markup:
    return tag(
        "table", [tag("tr", tag("th", name), tag("td", text)) for name, text in facts.items()]
    )


def _columns(columns: list[dict[str, str]]) -> Markup:
    rows = [
        tag("tr", tag("th", column["name"]), tag("td", column["kind"]), tag("td", column["note"]))
        for column in columns
    ]
    return _section(
        "Columns", "How each was read. --column NAME=KIND overrides it.", tag("table", rows)
    )


def _grid(corner: str, across: list[Any], down: list[Any], cells: list[list[Markup]]) -> Markup:
    header = tag("tr", [tag("th", title) for title in (corner, *across)])
    rows = [tag("tr", tag("th", title), row) for title, row in zip(down, cells, strict=True)]
    return tag("table", header, rows, class_="grid")


def _errors(title: str, outcomes: Outcomes) -> str:
    true, predicted = outcomes.pairs
    if not len(true):
        return ""
    if outcomes.classes is not None:
        return _confusion(title, true, predicted, outcomes.classes)
    shown = _sample(len(true), _MOST_DOTS)
    xs, ys = predicted[shown], (true - predicted)[shown]
    chart = Chart(xs, np.append(ys, 0), "predicted", "true minus predicted")
    for x, y in zip(xs, ys, strict=True):
        chart.dot(x, y)
    chart.level(0, "mark")
    explanation = f"{len(shown):,} of {len(true):,} rows. A pattern is something the model missed."
    return _section(f"{title}: residuals", explanation, chart.svg())


def _sample(n_rows: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:most])


def _confusion(title: str, true: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> Markup:
    n_classes = len(classes)
    names = [*map(whole_if_possible, classes.tolist()), "(unknown label)"]
    counts = np.zeros((n_classes + 1, n_classes), int)  # the last row is for the class -1
    np.add.at(counts, (true, predicted), 1)
    totals = counts.sum(axis=1)
    across = np.sort(np.argsort(-totals[:-1], kind="stable")[:_MOST_CLASSES]).tolist()
    down = across + [n_classes] * bool(totals[-1])
    cells = [
        [shaded_cell(f"{count:,}", count / max(totals[row], 1)) for count in counts[row, across]]
        for row in down
    ]
    explanation = "A row for each true class, and a column for each predicted one."
    if n_classes > _MOST_CLASSES:
        explanation += f" These are the commonest {_MOST_CLASSES} of {n_classes:,}."
    table = _grid("", [names[place] for place in across], [names[place] for place in down], cells)
    return _section(f"{title}: confusion matrix", explanation, table)


def _tuning(tuning: dict[str, Any]) -> Markup:
    *others, last = sorted(tuning["best"], key=lambda name: name == "C")

    def place(arguments: dict[str, Any]) -> tuple[str, str]:
        row = settings({name: arguments[name] for name in others}, digits=3)
        return row, settings({last: arguments[last]}, digits=3).partition("=")[2]

    def order(cell: dict[str, Any], names: list[str]) -> list[Any]:
        values = (cell["arguments"][name] for name in names)
        return [value if isinstance(value, int | float) else 0 for value in values]

    scored = [cell for cell in tuning["cells"] if cell["score"] is not None]
    by_column, by_row = (
        sorted(scored, key=lambda c: order(c, names)) for names in ([last], others)
    )
    across = list(dict.fromkeys(place(cell["arguments"])[1] for cell in by_column))
    down = list(dict.fromkeys(place(cell["arguments"])[0] for cell in by_row))
    ranks = np.unique([cell["score"] for cell in scored])  # by rank: a few cells are far worse
    shown = {
        place(cell["arguments"]): shaded_cell(
            f"{cell['score']:.3f}" + "*" * (not cell["converged"]),
            0.9 * ((ranks.searchsorted(cell["score"]) + 1) / len(ranks)) ** 2,
            class_="best" if cell["arguments"] == tuning["best"] else "",
        )
        for cell in scored
    }
    cells = [[shown.get((row, column), tag("td")) for column in across] for row in down]
    explanation = (
        f"The cross-validated {tuning['measure']} of each setting, with the chosen one outlined. "
        "The best of many scores is optimistic: trust the held-out ones above."
    )
    if not all(cell["converged"] for cell in scored):
        explanation += " A star marks a fit that is not certified."
    if len(sizes := {cell.get("rows") for cell in scored}) > 1:
        explanation += (
            f" The settings raced on samples of {min(sizes):,} to {max(sizes):,} rows, so those "
            "that dropped out early had fewer rows to learn from."
        )
    return _section("Tuning", explanation, _grid(f"{last} =", across, down, cells))


def _margins(model: Any, data: Data, task: str) -> Markup:
    sample = data.take(_sample(len(data), _MOST_MARGINS))
    if task == OUTLIERS:
        values, margin, measure = model.decision_function(sample.X), 0.0, "score"
        explanation = "Rows below 0, in red, are outliers."
    else:
        values, margin, measure = _functional_margins(model, sample), 1.0, "margin, y f(x)"
        explanation = (
            f"{np.mean(values <= 0):.1%} are on the wrong side of a boundary (red), and "
            f"{np.mean((values > 0) & (values < 0.99)):.1%} are inside a margin (orange)."
        )
        if len(model.classes_) > 2:
            explanation += " Each row counts with the smallest of its margins."
    low, high = np.quantile(values, [0.002, 0.998])
    low, high = min(low, 0), max(high, margin)
    step = 2.0 ** np.ceil(np.log2((high - low or 1) / _BINS))  # so that edges fall on 0 and 1
    edges = np.arange(np.floor(low / step), np.floor(high / step) + 2) * step
    on_margin = np.abs(values - margin) < 0.01 * margin
    counts, _ = np.histogram(np.clip(np.where(on_margin, margin, values), low, high), edges)
    chart = Chart(edges, [0, counts.max()], measure, "rows")
    for start, count in zip(edges.tolist(), counts.tolist(), strict=False):
        chart.bar(start, start + step, count, "wrong" if start < 0 else "inside" * (start < margin))
    for x in {0.0, margin}:
        chart.mark(x)
    return _section("Margins", f"{len(values):,} training rows. {explanation}", chart.svg())


def _functional_margins(model: Any, data: Data) -> np.ndarray:
    """For each row, the smallest y f(x) among the binary problems that it takes part in."""
    assert data.y is not None
    codes, n_classes, X = match_labels(data.y, model.classes_)[:, None], len(model.classes_), data.X
    if n_classes == 2:
        return np.where(codes[:, 0] == 1, 1, -1) * model.decision_function(X)
    steps, model = unwrap(model)
    for step in steps:
        X = step.transform(X)
    scores = model_of(model).scores(as_rows(X))
    if model_of(model).scheme == "ovr":
        return np.where(codes == np.arange(n_classes), scores, -scores).min(axis=1)
    first, second = class_pairs(n_classes)
    return np.select([codes == first, codes == second], [scores, -scores], np.inf).min(axis=1)
