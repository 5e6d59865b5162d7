"""The part of a graph that makes features: of a table's raw columns, and by scalers."""

import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer

from widemargin.io.onnx.graph import DOUBLE, Graph
from widemargin.io.scalers import shift_and_scale
from widemargin.table.columns import COUNTED, SHORT_CODE, Column, category_key, scaling
from widemargin.table.model import TableModel, needed_columns
from widemargin.table.spelling import cell_text

REGEX_OPSET = 20

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# onnxruntime calls `str` on each object that it is given, so pandas's gaps arrive as these.
_GAPS = ("nan", "None", "<NA>", "NaT")


def table_features(graph: Graph, table: TableModel, column_of: Callable[[Column], str]) -> str:
    """As `table.transform`, except for features that its estimator drops."""
    needed = needed_columns(table)
    if counted := next((column for column in needed if column.kind in COUNTED), None):
        raise ValueError(
            f"ONNX cannot hold the {counted.kind} column {counted.name!r}, as no operator "
            "splits text as we do. Train with that column ignored, or serve the model from Python."
        )
    blocks = []
    for column in needed:
        cells = graph("Reshape", column_of(column), [-1, 1])
        blocks.append(cells if column.kind == "number" else _one_hot(graph, cells, column))
    fills = np.repeat([column.fill for column in needed], [column.width for column in needed])
    means, scales = scaling(needed)
    rows = graph("Concat", *blocks, axis=1)
    rows = graph("Where", graph("Less", graph("Abs", rows), np.inf), rows, fills)
    rows = graph("Div", graph("Sub", rows, means), scales)
    names = {column.name for column in needed}
    is_made = np.repeat(
        [c.name in names for c in table.columns_], [c.width for c in table.columns_]
    )
    return rows if is_made.all() else graph("Gather", rows, is_made.cumsum() - 1, axis=1)


def _one_hot(graph: Graph, cells: str, column: Column) -> str:
    """The levels are numbered from 1, and one pattern for each bit finds those that have it set."""
    if graph.opset < REGEX_OPSET:
        raise ValueError(
            f"Column {column.name!r} holds categories, which need opset {REGEX_OPSET}."
        )
    by_key = {category_key(level): [level] for level in column.levels}
    for written in column.spellings:
        by_key.get(category_key(cell_text(written)), []).append(" ".join(written.split()))
    spellings = [_spellings(key, known, by_key) for key, known in by_key.items()]
    numbers, bits = np.arange(1, column.width + 1), 2 ** np.arange(column.width.bit_length())
    found = []
    for bit in bits:
        either = "|".join(spellings[place] for place in np.flatnonzero(numbers & bit))
        pattern = f"[{_SPACES}]*(?:{either})[{_SPACES}]*"
        found.append(graph("RegexFullMatch", cells, pattern=pattern))
    bits_set = graph("Cast", graph("Concat", *found, axis=1), to=DOUBLE)
    number = graph("MatMul", bits_set, bits[:, None].astype(float))
    return graph("Cast", graph("Equal", number, numbers.astype(float)), to=DOUBLE)


def _spellings(key: str, known: list[str], keys: Collection[str]) -> str:
    """A pattern for the texts that have this `category_key`, as those that are `known` do."""
    patterns = [_literal(text) for text in [key] * (len(key) <= SHORT_CODE) + known[1:]]
    if key == key.casefold().rstrip("."):
        for stem in {key, *(text.rstrip(".") for text in known)}:
            patterns.append(rf"(?i:{_literal(stem)})\.{{{max(0, SHORT_CODE + 1 - len(stem))},}}")
    if key.lstrip("-").isdecimal():
        patterns.append(rf"{_literal(key)}\.0")
    if not key:
        patterns += [gap for gap in _GAPS if category_key(gap) not in keys]
    return "|".join(sorted(set(patterns)))


def _literal(text: str) -> str:
    """With any run of spaces for a space, and accents composed or apart."""
    forms = sorted({unicodedata.normalize(form, text) for form in ("NFC", "NFD")})
    spaced = (f"[{_SPACES}]+".join(map(re.escape, form.split(" "))) for form in forms)
    return f"(?:{'|'.join(spaced)})"


def scaled(graph: Graph, scaler: Any, X: str) -> str:
    """As `scaler.transform`."""
    if type(scaler) is Normalizer:
        if scaler.norm == "l2":
            norms = graph("Sqrt", graph.reduce("SumSquare", X))
        else:
            norms = graph.reduce("Sum" if scaler.norm == "l1" else "Max", graph("Abs", X))
        is_zero = graph("Less", norms, 10 * np.finfo(float).eps)
        return graph("Div", X, graph("Where", is_zero, 1.0, norms))
    shift, scale = shift_and_scale(scaler)
    X = graph("Div", graph("Sub", X, shift), scale)
    if type(scaler) in (MinMaxScaler, MaxAbsScaler) and getattr(scaler, "clip", False):
        low, high = map(float, getattr(scaler, "feature_range", (-1, 1)))
        return graph("Min", graph("Max", X, low), high)
    return X
