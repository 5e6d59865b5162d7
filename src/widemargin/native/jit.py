"""The one decorator for compiled functions, and where their machine code is kept.

Numba's disk cache notices edits to a function's own file only. So the cache folder is named after
a digest of every file that the function may call into: those of its own subpackage, and `native`.
Compiled code must therefore never call compiled code of any other subpackage.
"""

import functools
import hashlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

PACKAGE = Path(__file__).parent.parent

# No flag that assumes finite numbers: bounds are infinite, and NaN must stay detectable.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, without the GIL, keeping the order of floating-point sums."""
    return _compile(function, OPTIONS)


def compiled_reduction(function: Callable[..., Any]) -> Any:
    """Like `compiled`, but sums may be regrouped, so that they vectorise."""
    return _compile(function, OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}})


def helper(function: Callable[..., Any]) -> Any:
    """For a function that only compiled code calls: it skips the wrappers, so compiles sooner."""
    return _inner(function, OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True})


# Counting references is an atomic write, which threads that share an array fight over.
LEAN_OPTIONS = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def lean(function: Callable[..., Any]) -> Any:
    """A `helper` that neither allocates nor returns an array, and so counts no references."""
    return _inner(function, LEAN_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """A `lean` function that runs once a row, where a call would cost more than a short row."""
    return numba.njit(forceinline=True, **LEAN_OPTIONS)(function)


def inlined_reduction(function: Callable[..., Any]) -> Any:
    """Like `inlined`, but sums may be regrouped, so that they vectorise."""
    options = LEAN_OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return numba.njit(forceinline=True, **options)(function)


def pasted(function: Callable[..., Any]) -> Any:
    """Pasted into its one caller. Each level of real calls compiles all those below it again."""
    return numba.njit(inline="always")(function)


class _Unoptimised(Compiler):
    """Leaves optimisation to the outermost caller, which would repeat it anyway.

    It saves a quarter of compilation. Should Numba rename the method, it merely stops helping.
    """

    state: Any

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        library = self.state.library = self.state.targetctx.codegen().create_library("helper")
        library._optimize_final_module = lambda: None


def _inner(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Left alone, Numba compiles a function again for each constant that it is called with."""
    dispatcher = numba.njit(pipeline_class=_Unoptimised, **options)(function)
    if hasattr(dispatcher, "get_call_template"):  # not with NUMBA_DISABLE_JIT
        find = dispatcher.get_call_template
        dispatcher.get_call_template = lambda types, keywords: find(
            tuple(map(numba.types.unliteral, types)), keywords
        )
    return dispatcher


class _Interruptible(CPUDispatcher):
    """Ctrl-C in compiled code is raised while Numba wraps the results, as a SystemError's cause.

    Numba crashes instead if a result is a named tuple, so return only numbers, arrays and tuples.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return CPUDispatcher.__call__(self, *arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def _compile(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    folder = _cache_folder(function.__module__.split(".")[1])
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        dispatcher = numba.njit(cache=bool(folder), no_cfunc_wrapper=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    if isinstance(dispatcher, CPUDispatcher):  # not with NUMBA_DISABLE_JIT
        dispatcher.__class__ = _Interruptible
    return dispatcher


@functools.cache
def _cache_folder(part: str) -> str:
    """A writable folder for this version of a subpackage's code, or "" if there is none."""
    sources = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    digest = hashlib.sha256()
    for source in sorted([*sources, *PACKAGE.glob("native/*.py")]):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("widemargin")
    folder = Path(root, f"{part}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


class _CompilationNotice(event.Listener):
    """Explains the pause, once in a process. Code that comes from the cache raises no event."""

    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("widemargin."):
            self.said = True
            print("widemargin: compiling for this machine; the result is kept.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


class _Stopwatch(event.Listener):
    """Runs while any thread compiles, or loads code from the cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth, self._since, self._total = 0, 0.0, 0.0

    def on_start(self, started: Any) -> None:
        with self._lock:
            self._since = self._since if self._depth else time.monotonic()
            self._depth += 1

    def on_end(self, ended: Any) -> None:
        with self._lock:
            self._total += time.monotonic() - self._since if self._depth == 1 else 0.0
            self._depth = max(self._depth - 1, 0)

    def seconds(self) -> float:
        return self._total + (time.monotonic() - self._since if self._depth else 0.0)


_stopwatch = _Stopwatch()
seconds_compiling = _stopwatch.seconds
event.register("numba:compile", _CompilationNotice())
event.register("numba:compiler_lock", _stopwatch)
