"""What a later table holds that the model's training table did not."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from widemargin.errors import listing
from widemargin.table.cells import Cells
from widemargin.table.columns import MAX_CATEGORIES, Column, level_places, numbers_of

Drift = dict[str, Any]

_COUNTS = ("unseen_categories", "new_gaps", "out_of_range")
_MOST_EXAMPLES = 5


def drift_of(column: Column, cells: Cells, mark: str | None) -> Drift | None:
    """None if there is nothing to say."""
    counts, examples = dict.fromkeys(_COUNTS, 0), list[Any]()
    if column.kind == "category" and column.width < MAX_CATEGORIES:
        is_unseen = level_places(column, cells) < 0
        texts = zip(cells.texts, (cells.counts * is_unseen).tolist(), strict=True)
        unseen = +Counter(dict(texts))
        counts["new_gaps"] = unseen.pop("", 0)
        counts["unseen_categories"] = unseen.total()
        examples = [text for text, _ in unseen.most_common(_MOST_EXAMPLES)]
    elif column.kind == "number" and column.span is not None:
        values, (low, high) = numbers_of(column, cells, mark), column.span
        room = max(
            high / 4 - low / 4, 2 * column.scale
        )  # which a few rows of the same kind stay in
        far = values[(values < low - room) | (values > high + room)]
        counts["new_gaps"] = 0 if column.has_gaps else int(np.isnan(values).sum())
        counts["out_of_range"] = len(far)
        examples = np.unique(far)[[0, -1]].tolist() if len(far) else []
    if not any(counts.values()):
        return None
    span = {"training_range": list(column.span)} if column.span else {}
    return {"column": column.name, **counts, "examples": list(dict.fromkeys(examples)), **span}


def merged(drifts: Iterable[Drift]) -> list[Drift]:
    """Those of several blocks of rows, as one for each column, the worst first."""
    totals: dict[str, Drift] = {}
    for drift in drifts:
        if earlier := totals.get(drift["column"]):
            examples = list(dict.fromkeys(earlier["examples"] + drift["examples"]))
            sums = {name: earlier[name] + drift[name] for name in _COUNTS}
            drift = drift | sums | {"examples": examples[:_MOST_EXAMPLES]}
        totals[drift["column"]] = drift
    return sorted(totals.values(), key=lambda drift: -sum(drift[name] for name in _COUNTS))


def sentence(drift: Drift) -> str:
    parts, examples = [], drift["examples"]
    if count := drift["unseen_categories"]:
        parts.append(f"{_rows(count)} a category that training did not: {listing(examples, 3)}")
    if count := drift["out_of_range"]:
        span = "{:g} to {:g}".format(*drift["training_range"])
        parts.append(
            f"{_rows(count)} a value far outside training's {span}, such as {examples[-1]:g}"
        )
    if count := drift["new_gaps"]:
        parts.append(f"{_rows(count)} a gap, where training had none")
    return f"In column {drift['column']!r}, {'; '.join(parts)}."


def _rows(count: int) -> str:
    return "1 row has" if count == 1 else f"{count:,} rows have"
