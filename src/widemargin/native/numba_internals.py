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
from types import SimpleNamespace
from typing import Any, Protocol

import llvmlite.binding
import numba
from llvmlite import ir
from numba import _dynfunc
from numba.core import cgutils, codegen, config, event, serialize
from numba.core.callconv import excinfo_ptr_t
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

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


_ADDRESS = ir.IntType(64)
_FAILURE = ir.LiteralStructType([ir.IntType(32), _ADDRESS])  # Numba's code, and the exception


def call_packer(function: Any) -> Any:
    """`pack(first, rest)` gives the address of a C function, and a *frame*'s address and size.

    Any thread may pass the frame, which is on the stack, or a copy of it to that function, in order
    to call `function(first, *rest)`. Its arrays are uncounted, as threads would fight over a count.
    """

    @intrinsic
    def pack(context: Any, first: Any, rest: Any) -> Any:
        kinds = first, *rest
        function.compile(kinds)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(
                kinds, [arguments[0], *cgutils.unpack_tuple(builder, arguments[1])], strict=True
            )
            values = [_uncounted(context, builder, *each) for each in given]
            frame = cgutils.make_anonymous_struct(builder, [_FAILURE(None), *values])
            caller = _caller(context, builder.module, function.overloads[kinds], frame.type)
            pointers = caller, cgutils.alloca_once_value(builder, frame)
            addresses = [builder.ptrtoint(pointer, _ADDRESS) for pointer in pointers]
            size = _ADDRESS(context.get_abi_sizeof(frame.type))
            return cgutils.pack_array(builder, [*addresses, size])

        return numba.types.UniTuple(numba.int64, 3)(first, rest), generate

    return pack


def _uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, numba.types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    for place, member in enumerate(kind if isinstance(kind, numba.types.BaseTuple) else ()):
        part = _uncounted(context, builder, member, builder.extract_value(value, place))
        value = builder.insert_value(value, part, place)
    return value


def _caller(context: Any, module: Any, callee: Any, frame_type: Any) -> Any:
    """The C function that calls `callee` with a frame's arguments, and notes a failure there."""
    context.add_linking_libs([callee.library])
    kind = ir.FunctionType(ir.VoidType(), [_ADDRESS])
    caller = ir.Function(module, kind, module.get_unique_name("call_frame"))
    caller.linkage, builder = "internal", ir.IRBuilder(caller.append_basic_block())
    frame = builder.inttoptr(caller.args[0], frame_type.as_pointer())
    failure, *places = (cgutils.gep(builder, frame, 0, k) for k in range(len(frame_type)))
    values = list(map(builder.load, places))
    status, _ = context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, values)
    with builder.if_then(status.is_error, likely=False):
        parts = status.code, builder.ptrtoint(status.excinfoptr, _ADDRESS)
        builder.store(cgutils.make_anonymous_struct(builder, parts), failure)
    builder.ret_void()
    return caller


@intrinsic
def reraise(context: Any, frame: Any) -> Any:
    """Raise what any call of this frame has raised, such as a MemoryError."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        failure = builder.load(builder.inttoptr(arguments[0], _FAILURE.as_pointer()))
        code, address = cgutils.unpack_tuple(builder, failure, 2)
        with builder.if_then(cgutils.is_not_null(builder, code), likely=False):
            status = SimpleNamespace(code=code, excinfoptr=builder.inttoptr(address, excinfo_ptr_t))
            context.call_conv.return_status_propagate(builder, status)

    return numba.void(numba.int64), generate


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
