"""The lines of a working set's Gram matrix: stored beforehand, or made when SMO first asks.

Often only a quarter of a set's variables move. Their lines then cost far less than the whole
matrix, and they are made in the cache of the core that reads them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.backends.base import LineRecipe
from widemargin.native.jit import helper, inlined, lean
from widemargin.native.rows import column_of
from widemargin.native.vector import (
    WIDE_VECTORS,
    aligned_zeros,
    exp2,
    lanes,
    load_wide,
    minimum,
    prefetch,
    splat,
    store,
)

ABSENT = -1
PREFETCH_STEP = 6  # members


class Lines(NamedTuple):
    """All but the first two serve only lines that are made on demand."""

    values: np.ndarray
    starts: np.ndarray  # of each member's line, or ABSENT; and last, that of the next new line
    recipe: LineRecipe
    rows: np.ndarray  # of the members
    columns: np.ndarray  # theirs in a stored matrix
    table: np.ndarray  # [feature, member], and first the members' exponents, γ‖x‖² / ln 2
    pitch: int  # of the table and of the lines
    offsets: np.ndarray  # room for where one row's non-zeros have their features in the table
    factors: np.ndarray  # and for their values


def room_to_make(size: int, n_lanes: int) -> int:
    """Enough entries for all the lines of a set, if they are made on demand."""
    return size * (size + (WIDE_VECTORS + 1) * n_lanes)


@helper
def lines_of(
    recipe: LineRecipe, rows: np.ndarray, room: np.ndarray, line_starts: np.ndarray
) -> Lines:
    """Those of these rows. Without a recipe, they lie in `room` at `line_starts`. With one, they
    are made there, unless it is empty."""
    size, n, matrix = len(rows), lanes(room), recipe.rows
    starts = np.full(size + 1, ABSENT)
    offsets, factors = np.empty(matrix.width, np.int64), np.empty(matrix.width, room.dtype)
    columns = np.empty(size if len(recipe.places) else 0, np.uint32)
    if not len(recipe.norms) + len(recipe.places):
        for k in range(size):
            starts[k] = line_starts[k]
            for padding in range(size, -(-size // n) * n):
                room[starts[k] + padding] = 0
        return Lines(room, starts, recipe, rows, columns, factors, 0, offsets, factors)
    wide = WIDE_VECTORS * n
    pitch = -(-size // wide) * wide + n  # lest lines lie a power of two apart
    table, starts[size] = aligned_zeros(room, (matrix.width + 1) * pitch, 0), 0
    for k in range(len(columns)):
        columns[k] = recipe.places[rows[k]]
    for k in range(size - len(columns)):
        first = matrix.starts[rows[k]]
        table[k] = _rate(recipe) * recipe.norms[rows[k]]
        for entry in range(first, matrix.starts[rows[k] + 1]):
            line = np.int64(column_of(matrix, first, entry)) + 1
            table[np.uint64(line * pitch + k)] = matrix.values[entry]
    values = room if len(room) else aligned_zeros(room, 0, size * pitch)
    return Lines(values, starts, recipe, rows, columns, table, pitch, offsets, factors)


@inlined
def _rate(recipe: Any) -> float:
    return recipe.gamma / math.log(2)


@inlined
def diagonal_of(lines: Any, k: int) -> float:
    if len(lines.columns):
        stored = lines.recipe.rows
        return stored.values[stored.starts[lines.rows[k]] + lines.columns[k]]
    return 1.0 if lines.pitch else lines.values[lines.starts[k] + k]


@inlined
def line_of(lines: Any, k: int) -> int:
    """Where member k's line starts among the values."""
    if lines.starts[k] == ABSENT:
        lines.starts[k] = lines.starts[-1]
        lines.starts[-1] += lines.pitch
        if len(lines.columns):
            _copy(lines, k)
        else:
            _compute(lines, k)
    return lines.starts[k]


@lean
def _copy(lines: Any, k: int) -> None:
    stored, columns, line = lines.recipe.rows, lines.columns, lines.values[lines.starts[k] :]
    whole = stored.values[stored.starts[lines.rows[k]] :]
    for t in range(0, len(columns), PREFETCH_STEP):
        prefetch(whole, np.int64(columns[t]))
    for t in range(len(columns)):
        line[t] = whole[columns[t]]
    for t in range(len(columns), lines.pitch):
        line[t] = 0


@lean
def _compute(lines: Any, k: int) -> None:
    values, starts, recipe, rows, _, table, pitch, offsets, factors = lines
    matrix, start, count = recipe.rows, starts[k], 0
    first = matrix.starts[rows[k]]
    for entry in range(first, matrix.starts[rows[k] + 1]):
        offsets[count] = (np.int64(column_of(matrix, first, entry)) + 1) * pitch
        factors[count] = matrix.values[entry]
        count += matrix.values[entry] != 0
    for at in range(0, len(rows), WIDE_VECTORS * lanes(values)):
        others = load_wide(table, at)
        dots = splat(others, 0)
        for e in range(count):
            dots = dots + splat(dots, factors[e]) * load_wide(table, offsets[e] + at)
        exponent = splat(dots, 2 * _rate(recipe)) * dots - (splat(dots, table[k]) + others)
        store(values, start + at, minimum(exp2(exponent), splat(dots, 1)))
    values[start + k] = 1
