"""Every use of Numba's private parts. `pyproject.toml` bounds Numba to the versions tested.

They give us what its own cache does not: code for a level of processor, whatever else the process
compiles; code as bytes, to keep where we like; and loading without starting the compiler.
"""

import functools
import pickle
import sys
import threading
import time
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, Protocol

import llvmlite.binding
import numba
from numba import _dynfunc
from numba.core import codegen, config, event, serialize
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from widemargin.native.interrupts import deferring_interrupts
from widemargin.native.levels import Level, Processor, features_marked
from widemargin.native.signatures import signature_text

Types = tuple[Any, ...]  # Numba's, of a function's arguments

_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def toolchain() -> list[str]:
    """All that machine code depends on, besides the source and the level."""
    settings = [f"{name}={int(getattr(config, name) or 0)}" for name in _SETTINGS]
    return [
        f"Python {EXTENSION_SUFFIXES[0].split('.')[1]} on {_architecture()}",
        f"Numba {numba.__version__}",
        f"llvmlite {llvmlite.__version__}",
        *(f"Numba's {setting}" for setting in settings),
    ]


def processor() -> Processor:
    own = codegen.get_host_cpu_features()
    flags = own if config.CPU_FEATURES is None else config.CPU_FEATURES
    features = features_marked("+", own) - features_marked("-", flags)
    name = llvmlite.binding.get_host_cpu_name()
    return Processor(_architecture(), name, features, config.CPU_NAME or "", flags)


def _architecture() -> str:
    return llvmlite.binding.get_process_triple().partition("-")[0]


def is_disabled() -> bool:
    return bool(config.DISABLE_JIT)


def element_address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    """For intrinsics: a pointer to an element of a C-ordered array."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


class Keeper(Protocol):
    """Where an `EntryPoint` gets its machine code, and leaves what it has had to compile."""

    @property
    def level(self) -> Level: ...

    def fetch(self, signature: str) -> bytes | None: ...

    def announce(self, signature: str) -> None: ...

    def keep(self, signature: str, code: bytes) -> None: ...


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, types: Types, keywords: Any) -> Any:
        """Left alone, Numba compiles a function again for each constant that it is called with."""
        return super().get_call_template(tuple(map(numba.types.unliteral, types)), keywords)


class _Unoptimised(Compiler):
    """Leaves optimisation to the outermost caller, which would repeat it anyway."""

    state: Any

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        library = self.state.library = self.state.targetctx.codegen().create_library("helper")
        library._optimize_final_module = lambda: None


def inner_function(function: Callable[..., Any], options: dict[str, Any], counts: bool) -> Any:
    """For compiled callers only. `counts` says whether it counts references to arrays."""
    options = options | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    options |= {} if counts else {"_nrt": False}
    if options.get("forceinline"):
        return CPUDispatcher(function, targetoptions=options)
    return _Dispatcher(function, targetoptions=options, pipeline_class=_Unoptimised)


class EntryPoint(CPUDispatcher):
    """A compiled function that Python calls. Its code is loaded, or compiled, at the first call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], keeper: Keeper):
        super().__init__(function, targetoptions={"nopython": True})
        self._keeper, self._options = keeper, options
        self._ready: dict[Types, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Ctrl-C in compiled code is raised while Numba wraps the results, as a SystemError.

        Numba crashes instead if a result is a named tuple: return numbers, arrays and tuples.
        """
        try:
            return CPUDispatcher.__call__(self, *arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def __reduce__(self) -> str:
        return self.__qualname__  # by name, as a function is pickled

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """Compiled callers get a twin, as machine code cannot be inlined."""
        self._twin = inner_function(self.py_func, self._options, counts=True)
        return numba.typeof(self._twin)

    def _compilation_chain_init_hook(self) -> None:
        """It would search all installed packages for extensions, and import them."""

    def compile(self, types: Types) -> Callable[..., Any]:
        with global_compiler_lock:
            if types not in self._ready:
                signature = signature_text(self.py_func, types)
                code = self._keeper.fetch(signature) or self._build(signature, types)
                with deferring_interrupts():  # llvmlite would swallow one, or crash of it
                    rtsys.initialize(self.targetctx)
                    self._ready[types] = self._load(code)
                    self._insert([kind._code for kind in types], self._ready[types], False)
            return self._ready[types]

    def _build(self, signature: str, types: Types) -> bytes:
        self._keeper.announce(signature)
        result = compile_for(self._keeper.level, self.py_func, self._options, types)
        symbols = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name
        parts = result.library._get_compiled_object(), *symbols, result.environment
        code = serialize.dumps(parts)
        if not result.library.has_dynamic_globals:  # addresses, which hold in this process only
            self._keeper.keep(signature, code)
        return code

    def _load(self, code: bytes) -> Callable[..., Any]:
        """New code is loaded too. Where it was built, it would call the unoptimised helpers."""
        object_file, wrapper_name, constants_name, constants = pickle.loads(code)
        loader = _generator(self._keeper.level, "loader")
        engine = loader._engine._ee
        engine.add_object_file(llvmlite.binding.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        loader.set_env(constants_name, constants)
        module, address = sys.modules[__name__], engine.get_function_address(wrapper_name)
        return _dynfunc.make_function(module, self.__name__, "", address, constants, ())


@global_compiler_lock
def compile_for(
    level: Level, function: Callable[..., Any], options: dict[str, Any], types: Types
) -> Any:
    """Numba has one code generator, for the host. Ours takes its place while we hold the lock."""
    context = cpu_target.target_context
    context.refresh()  # what it compiles for itself is for everyone
    dispatcher = numba.njit(no_cfunc_wrapper=True, **options)(function)
    usual, context._internal_codegen = context._internal_codegen, _generator(level, "compiler")
    try:
        dispatcher.compile(types)
    finally:
        context._internal_codegen = usual
    return dispatcher.overloads[types]


@functools.cache
def _generator(level: Level, name: str) -> Any:
    class Generator(codegen.JITCPUCodegen):
        def _get_host_cpu_name(self) -> str:
            return level.cpu

        def _get_host_cpu_features(self) -> str:
            return level.flags

    return Generator(name)


class _Stopwatch(event.Listener):
    """Runs while any thread compiles, or loads code."""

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
event.register("numba:compiler_lock", _stopwatch)
