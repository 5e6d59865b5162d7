"""The decorators for compiled functions.

Machine code is kept under a digest of the function's own subpackage and of `native`. So compiled
code must never call compiled code of any other subpackage.
"""

from collections.abc import Callable
from typing import Any

import numba

from widemargin.native.numba_internals import EntryPoint, inner_function, is_disabled
from widemargin.native.store import STORE

# No flag that assumes finite numbers: bounds are infinite, and NaN must stay detectable.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
REGROUPING = {"fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    """For Python to call: it runs without the GIL, and keeps the order of floating-point sums.

    Each signature that it is called with must be in `signatures.txt`, or it is not shipped.
    """
    return _entry_point(function, OPTIONS)


def compiled_reduction(function: Callable[..., Any]) -> Any:
    """Like `compiled`, but sums may be regrouped, so that they vectorise."""
    return _entry_point(function, OPTIONS | REGROUPING)


def helper(function: Callable[..., Any], sums_freely: bool = False) -> Any:
    """For a function that only compiled code calls: it skips the wrappers, so compiles sooner."""
    return _inner(function, OPTIONS | REGROUPING if sums_freely else OPTIONS, counts=True)


def lean(function: Callable[..., Any]) -> Any:
    """A `helper` that neither allocates nor returns an array, and so counts no references.

    Counting is an atomic write, which threads that share an array fight over.
    """
    return _inner(function, OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """A `lean` function that runs once a row, where a call would cost more than a short row."""
    return _inner(function, OPTIONS | {"forceinline": True})


def inlined_reduction(function: Callable[..., Any]) -> Any:
    """Like `inlined`, but sums may be regrouped, so that they vectorise."""
    return _inner(function, OPTIONS | {"forceinline": True, "fastmath": {"contract", "reassoc"}})


def pasted(function: Callable[..., Any]) -> Any:
    """Pasted into its one caller. Each level of real calls compiles all those below it again."""
    return numba.njit(inline="always")(function)


def _entry_point(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return function if is_disabled() else EntryPoint(function, options, STORE)


def _inner(function: Callable[..., Any], options: dict[str, Any], counts: bool = False) -> Any:
    return function if is_disabled() else inner_function(function, options, counts)
