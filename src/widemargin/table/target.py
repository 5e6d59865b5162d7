"""What a target column asks for, and how later labels match the classes of training."""

from collections import defaultdict
from typing import Any

import numpy as np

from widemargin.errors import listing, warn
from widemargin.table.cells import Cells
from widemargin.table.spelling import GAP_MARKS, cell_text, parse_number, unquoted

CLASSIFICATION, REGRESSION = "classification", "regression"

_FEW_CLASSES = 20


def task_of(y: np.ndarray) -> str:
    """Text is classes and fractions are amounts. Whole numbers are classes if each is common."""
    if y.dtype.kind not in "iuf":
        return CLASSIFICATION
    values, counts = np.unique(y, return_counts=True)
    if (values != np.floor(values)).any():
        return REGRESSION
    if len(values) == len(y) > 200 and values[-1] - values[0] == len(y) - 1:
        raise ValueError(
            f"The target numbers its {len(y):,} rows one by one: is the label an ID? "
            "If it is an amount, ask for regression."
        )
    few = len(values) <= 2 or len(values) <= min(_FEW_CLASSES, len(y) / 2)
    even = counts.min() >= max(5, counts.max() / 10)
    return CLASSIFICATION if few or even else REGRESSION


def read_target(
    name: str, cells: Cells, mark: str | None, task: str | None, one_percent: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The target of each row that has one, and which rows do."""
    if cells.is_numeric or task == REGRESSION:
        values = cells.numbers(name, mark, one_percent)
        known = np.isfinite(values)
        words = [text for text in sorted(cells.texts_of(~known)) if text.lower() not in GAP_MARKS]
        if words and task != CLASSIFICATION:
            raise ValueError(
                f"The target {name!r} holds {listing(words, 4)} where regression needs a number. "
                "If its values are classes, give --task classification."
            )
        values = values[known]
        if not words and ((values == np.floor(values)) & (np.abs(values) < 2**53)).all():
            return values.astype(np.int64), known
        if task != CLASSIFICATION:
            return values, known
    is_quoted = all(unquoted(text) != text for text in cells.texts if text)
    labels = np.array([unquoted(t) if is_quoted else t for t in cells.texts], object)[cells.codes]
    known = ~cells.gaps[cells.codes] if cells.is_numeric else labels != ""
    return labels[known], known


def warn_of_twin_labels(name: str, y: np.ndarray) -> None:
    """Of classes that differ only in letter case or a closing full stop, as a slip would make."""
    spellings = defaultdict(list)
    for label in sorted(set(y.tolist())) if y.dtype == object else ():
        spellings[_loosely(label) if len(label) > 2 else label].append(label)
    if twins := [label for labels in spellings.values() if len(labels) > 1 for label in labels]:
        warn(f"The target {name!r} has {listing(twins)} as different classes: respell any slip.")


def match_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The index of each label among the classes, or -1. A warning names those that differ.

    A label that differs from just one class in letter case or a closing full stop is that class.
    """
    exact = {cell_text(label): place for place, label in enumerate(classes.tolist())}
    loose: dict[Any, int] = {}
    for text, place in exact.items():
        loose[_loosely(text)] = -1 if _loosely(text) in loose else place
    cells = Cells(y)
    places = [exact.get(text, loose.get(_loosely(text), -1)) for text in cells.texts]
    strange = {
        text: place for text, place in zip(cells.texts, places, strict=True) if text not in exact
    }
    if respelled := {text: place for text, place in strange.items() if place >= 0}:
        warn(
            f"The labels {listing(respelled)} are unknown to the model: they are scored as "
            f"{listing(classes[list(respelled.values())].tolist())}."
        )
    if unknown := [text for text, place in strange.items() if place < 0]:
        warn(
            f"The labels {listing(unknown)} are unknown to the model, whose classes are "
            f"{listing(classes.tolist())}."
        )
    return np.array(places, np.int64)[cells.codes]


def label_named(text: str, classes: np.ndarray) -> Any:
    """The class that a user means by this text, or None."""
    labels, wanted = classes.tolist(), cell_text(text)
    exact = [label for label in labels if cell_text(label) == wanted]
    alike = exact or [label for label in labels if _loosely(cell_text(label)) == _loosely(wanted)]
    return alike[0] if len(alike) == 1 else None


def _loosely(label: str) -> Any:
    number = parse_number(label, ".")
    return unquoted(label).casefold().rstrip(". ") if np.isnan(number) else number
