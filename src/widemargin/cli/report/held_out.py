"""The report's sections on rows that were held out: scores, mistakes and curves."""

from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from widemargin.cli.report.markup import Chart, Markup, figure, grid, section, shaded_cell, tag
from widemargin.cli.score_lines import (
    MOST_CLASSES,
    OVERALL,
    TITLES,
    class_name,
    number,
    shown_classes,
)
from widemargin.scoring.scorecard import OF_EACH_CLASS, Evidence, Figures

_MOST_DOTS, _MOST_CURVES, _CURVE_POINTS, _BINS = 2_000, 6, 300, 10


def score_table(scores: Figures) -> Markup:
    """Each score beside its baseline."""
    names = [name for name in OVERALL if scores.get(name) is not None]
    cells = [[tag("td", number(n, of[n])) for of in (scores, scores["baseline"])] for n in names]
    tables = [grid("", ["this model", "knowing nothing"], [TITLES.get(n, n) for n in names], cells)]
    if scores.get("headline", {}).get("beats_baseline") and "accuracy" in scores:
        why = "Accuracy misleads here: to find a rare class, a model must accept some false alarms."
        tables += [tag("p", why)] * (scores["accuracy"] <= scores["baseline"]["accuracy"])
    if classes := shown_classes(scores):
        names = [name for name in OF_EACH_CLASS if any(name in each for each in classes)]
        cells = [[_beside(each, name) for name in names] for each in classes]
        titles = [[class_name(c["label"], scores), tag("small", f"{c['rows']:,}")] for c in classes]
        explanation = (
            "Precision is how often the model is right when it names a class, recall is the share "
            "of that class that it finds, and F1 combines them. The last two say how well it ranks "
            "the rows. All are 1 at best. Under each is what knowing nothing gives."
        )
        corner, across = ["class", tag("small", "rows")], [TITLES.get(name, name) for name in names]
        tables += [tag("p", explanation), grid(corner, across, titles, cells)]
    return tag("div", tables)


def _beside(scores: Figures, name: str) -> Markup:
    if name not in scores:
        return tag("td")
    return tag("td", f"{scores[name]:.3f}", tag("small", f"{scores['baseline'][name]:.3f}"))


def mistakes(title: str, evidence: Evidence, scores: Figures) -> Markup:
    if evidence.labels:
        return _confusion(title, evidence, scores)
    shown = np.random.default_rng(0).permutation(len(evidence.truth))[:_MOST_DOTS]
    xs, ys = evidence.said[shown], (evidence.truth - evidence.said)[shown]
    chart = Chart(xs, np.append(ys, 0), "predicted", "true minus predicted")
    for x, y in zip(xs, ys, strict=True):
        chart.dot(x, y)
    chart.level(0, "mark")
    explanation = (
        f"The error on {len(shown):,} of {len(evidence.truth):,} rows. A pattern is something that "
        "the model missed."
    )
    return section(f"{title}: residuals", explanation, chart.svg())


def _confusion(title: str, evidence: Evidence, scores: Figures) -> Markup:
    n_classes = len(evidence.labels)
    names = [*(class_name(label, scores) for label in evidence.labels), "(unknown label)"]
    counts = np.zeros((n_classes + 1, n_classes), int)  # the last row is for the class -1
    np.add.at(counts, (evidence.truth, evidence.said), 1)
    totals = counts.sum(axis=1)
    across = np.sort(np.argsort(-totals[:-1], kind="stable")[:MOST_CLASSES]).tolist()
    down = across + [n_classes] * bool(totals[-1])
    cells = [
        [shaded_cell(f"{count:,}", count / max(totals[row], 1)) for count in counts[row, across]]
        for row in down
    ]
    explanation = "How many rows of each true class (down) the model called each class (across)."
    if n_classes > MOST_CLASSES:
        explanation += f" These are the commonest {MOST_CLASSES} of {n_classes:,}."
    table = grid("", [names[place] for place in across], [names[place] for place in down], cells)
    return section(f"{title}: confusion matrix", explanation, table)


def curves(title: str, evidence: Evidence, scores: Figures) -> str:
    """Of the class that matters; or where none is named, of the few that the model finds worst."""
    by_f1 = sorted(range(len(evidence.labels)), key=lambda place: scores["classes"][place]["f1"])
    places = [evidence.place] if evidence.place is not None else by_f1
    ranked = {place: found for place in places if (found := evidence.ranked(place))}
    if not (ranked := dict(sorted(list(ranked.items())[:_MOST_CURVES]))):
        return ""
    names = [class_name(evidence.labels[place], scores) for place in ranked]
    trade = Chart([0, 1], [0, 1], "share found (recall)", "share right (precision)")
    roc = Chart([0, 1], [0, 1], "share of other rows flagged", "share found (recall)")
    roc.line([0, 1], [0, 1], "mark")
    for series, (place, (is_member, values)) in enumerate(ranked.items()):
        own, weights = scores["classes"][place], evidence.weights
        precision, recall, _ = precision_recall_curve(is_member, values, sample_weight=weights)
        trade.line(*_thinned(recall[:-1], precision[:-1]), f"series{series}")
        roc.line(
            *_thinned(*roc_curve(is_member, values, sample_weight=weights)[:2]), f"series{series}"
        )
        false_alarms = np.average(evidence.said[~is_member] == place, weights=weights[~is_member])
        trade.dot(own["recall"], own["precision"], "chosen")
        roc.dot(false_alarms, own["recall"], "chosen")
    if len(ranked) == 1:
        trade.level(own["baseline"]["precision"], "mark")
    figures = [
        figure(
            "Precision-recall", trade, "To find more, accept more false alarms. Higher is better."
        ),
        figure("ROC", roc, "The same choice, against the other rows. Top left is best."),
        _calibration(evidence, ranked),
    ]
    legend = [tag("span", name, class_=f"key series{series}") for series, name in enumerate(names)]
    explanation = (
        "The model gives each row a score, and names a class where the score passes a threshold. "
        "A curve shows what other thresholds would give, a dot is the model as it stands, and a "
        "dashed line is a guess."
    )
    if evidence.place is None and len(evidence.labels) > len(ranked):
        explanation += f" These are the {len(ranked)} classes that it gets worst."
    return section(
        f"{title}: curves", explanation, [tag("p", legend), tag("div", figures, class_="figures")]
    )


def _thinned(xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points at even steps along the curve."""
    length = np.append(0, np.hypot(np.diff(xs), np.diff(ys)).cumsum())
    kept = np.unique(length.searchsorted(np.linspace(0, length[-1], _CURVE_POINTS)))
    return xs[kept], ys[kept]


def _calibration(evidence: Evidence, ranked: dict[int, Any]) -> Markup:
    probabilities, lines = evidence.responses.probabilities, []
    for place, (is_member, scores) in ranked.items():
        values = scores if probabilities is None else probabilities[:, place]
        # A rare class lies among the highest values, so its own quantiles make edges too.
        shares = np.linspace(0, 1, min(_BINS, len(values) // 10 + 2) // 2 + 2)[1:-1]
        edges = np.unique([np.quantile(each, shares) for each in (values, values[is_member])])
        bins = edges.searchsorted(values)
        totals, *sums = (np.bincount(bins, evidence.weights * v) for v in (1, values, is_member))
        is_filled = (np.bincount(bins) >= min(10, len(values) / 10)) & (totals > 0)
        lines.append([each[is_filled] / totals[is_filled] for each in sums])
    if probabilities is None:
        xs = np.concatenate([xs for xs, _ in lines])
        chart = Chart(xs, [0, 1], "score for the class", "share that is of the class")
        caption = "What a score is worth: how many of the rows that get it are truly of the class."
    else:
        chart = Chart([0, 1], [0, 1], "probability given", "share that is of the class")
        chart.line([0, 1], [0, 1], "mark")
        caption = "On the diagonal, the probabilities can be taken at their word."
    for series, (xs, ys) in enumerate(lines):
        chart.line(xs, ys, f"series{series}")
    return figure("Calibration", chart, caption)
