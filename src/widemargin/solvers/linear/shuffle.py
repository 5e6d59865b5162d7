"""Visiting rows in random order. The random state is the caller's, so concurrent fits repeat."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from widemargin.native.jit import compiled, inlined_reduction
from widemargin.native.numba_internals import element_address
from widemargin.native.rows import Rows


@compiled
def shuffle(order: np.ndarray, count: int, seed: np.ndarray) -> None:
    """Shuffle order[:count] by a linear congruential generator, whose state is seed[0]."""
    state, half = seed[0], np.uint64(32)
    for place in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> half) * np.uint64(place + 1)) >> half
        order[place], order[other] = order[other], order[place]
    seed[0] = state


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        element = element_address(context, builder, array, *arguments)
        kind = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        address = builder.bitcast(element, byte.as_pointer())
        builder.call(hint, [address, *map(word, (0, 3, 1))])  # read, keep, data

    return numba.void(array, index), generate


@inlined_reduction
def fetch_ahead(
    rows: Rows, arrays: tuple[np.ndarray, ...], order: np.ndarray, place: int, stop: int
) -> None:
    """Ask memory for the rows that come soon in `order`, and for their entries of `arrays`."""
    if place + 8 < stop:
        _prefetch(rows.starts, order[place + 8])
        i = order[place + 4]
        for array in arrays:
            _prefetch(array, i)
        start, end = np.int64(rows.starts[i]), np.int64(rows.starts[i + 1])
        for k in range(start, min(end + 7, start + 128), 8):
            _prefetch(rows.values, k)
            _prefetch(rows.columns, k if len(rows.columns) else 0)
