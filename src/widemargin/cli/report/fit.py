"""The report's sections on the fit itself: the tuning grid and the margins."""

from typing import Any

import numpy as np

from widemargin.cli.data import OUTLIERS, Data
from widemargin.cli.report.markup import Chart, Markup, grid, section, shaded_cell, tag
from widemargin.cli.summary import settings
from widemargin.estimator import model_of
from widemargin.inspection.wrappers import unwrap
from widemargin.multiclass import class_pairs
from widemargin.table.target import match_labels
from widemargin.validation import as_rows

_MOST_MARGINS, _BINS = 20_000, 40


def tuning_grid(tuning: dict[str, Any]) -> Markup:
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
    return section("Tuning", explanation, grid(f"{last} =", across, down, cells))


def margin_chart(model: Any, data: Data, task: str) -> Markup:
    sample = data.sample(_MOST_MARGINS)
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
    return section("Margins", f"{len(values):,} training rows. {explanation}", chart.svg())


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
