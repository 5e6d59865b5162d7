"""SIMD for Numba: a vector is one cache line of float32 or float64.

LLVM maps it onto whatever registers the processor has. Offsets count elements from the start of a
C-ordered array, and nothing is checked, so buffers are padded to whole vectors.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from widemargin.native.jit import helper
from widemargin.native.numba_internals import element_address
from widemargin.native.store import STORE

VECTOR_BYTES = 64
# A product's innermost loop keeps six bands of sums in registers. AVX-512 has room for wider ones.
BAND_VECTORS = 2 if "avx512f" in STORE.level.features else 1
# A long chain of steps, such as `exp2`, takes four registers at once, so that none has to wait.
WIDE_VECTORS = 2 * BAND_VECTORS
HAS_PAIR_PRODUCTS = "avx2" in STORE.level.features  # whether `add_whole_products` is quick


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int = 1) -> None:
        self.dtype = dtype
        self.lanes = count * 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array: Any, arguments: Any, vector: Vector) -> Any:
    element = element_address(context, builder, array, *arguments[:2])
    return builder.bitcast(element, context.get_value_type(vector).as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _join(builder: Any, parts: list[Any]) -> Any:
    """One vector, or two end to end."""
    order = list(range(len(parts) * parts[0].type.count))
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(parts[0], parts[-1], mask)


def _spread(context: Any, builder: Any, scalar: Any, vector: Vector) -> Any:
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.lanes)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of this array's elements make a vector."""
    count = Vector(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def rounding_of(typing: Any, array: Any) -> Any:
    """The machine epsilon of this array's elements."""
    epsilon = 2.0 ** -_EXP2[array.dtype.bitwidth][0]
    return types.float64(array), lambda context, *_: context.get_constant(types.float64, epsilon)


def _load(array: Any, vector: Vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, vector), align=4)

    return vector(array, types.intp), generate


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    return _load(array, Vector(array.dtype))


@intrinsic
def load_wide(typing: Any, array: Any, offset: Any) -> Any:
    """WIDE_VECTORS vectors in a row, as one long vector."""
    return _load(array, Vector(array.dtype, WIDE_VECTORS))


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line of an element that will be read soon. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        address = builder.bitcast(element_address(context, builder, array, *arguments), pointer)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


@intrinsic
def load_band(typing: Any, array: Any, offset: Any, stride: Any) -> Any:
    """BAND_VECTORS vectors that lie `stride` apart, as one long vector."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (data, at, stride), parts = arguments, []
        for _ in range(BAND_VECTORS):
            address = _address(context, builder, array, (data, at), vector)
            parts.append(builder.load(address, align=4))
            at = builder.add(at, stride)
        return _join(builder, parts)

    return Vector(array.dtype, BAND_VECTORS)(array, types.intp, types.intp), generate


@intrinsic
def across_band(typing: Any, vector: Any) -> Any:
    """A band of copies of one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _join(builder, [arguments[0]] * BAND_VECTORS)

    return Vector(vector.dtype, BAND_VECTORS)(vector), generate


@intrinsic
def load_one(typing: Any, array: Any, offset: Any) -> Any:
    """One element, in every lane."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.load(element_address(context, builder, array, *arguments))
        return _spread(context, builder, element, vector)

    return vector(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    assert value.dtype == array.dtype

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments, value), align=4)

    return types.void(array, types.intp, value), generate


TURNED = 8  # the side of the square that `turn` transposes


@intrinsic
def turn(typing: Any, tile: Any, at: Any, stride: Any, out: Any, starts: Any, column: Any) -> Any:
    """out[starts[t] + column + s] = tile[at + s * stride + t], for s and t below TURNED."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, at, stride, target, places, column = arguments
        line = ir.VectorType(context.get_value_type(tile.dtype), TURNED).as_pointer()
        numbers = [context.get_constant(types.intp, k) for k in range(TURNED)]

        def address(kind: Any, array: Any, offset: Any) -> Any:
            return builder.bitcast(element_address(context, builder, kind, array, offset), line)

        offsets = (builder.add(at, builder.mul(stride, k)) for k in numbers)
        lines = [builder.load(address(tile, source, offset), align=4) for offset in offsets]
        for bit in (1, 2, 4):  # swap this bit between the number of the line and that of the lane
            for s in (s for s in range(TURNED) if not s & bit):
                low = [t - bit + TURNED if t & bit else t for t in range(TURNED)]
                masks = (
                    ir.Constant(ir.VectorType(ir.IntType(32), TURNED), [t + shift for t in low])
                    for shift in (0, bit)
                )
                pair = lines[s], lines[s + bit]
                lines[s], lines[s + bit] = (builder.shuffle_vector(*pair, mask) for mask in masks)
        for number, values in zip(numbers, lines, strict=True):
            start = builder.load(element_address(context, builder, starts, places, number))
            builder.store(values, address(out, target, builder.add(start, column)), align=4)

    return types.void(tile, types.intp, types.intp, out, starts, types.intp), generate


@intrinsic
def splat(typing: Any, like: Any, number: Any) -> Any:
    """A number in every lane, of a vector like `like`, or of one from the array `like`."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = context.cast(builder, arguments[1], number, vector.dtype)
        return _spread(context, builder, scalar, vector)

    return vector(like, number), generate


def _elementwise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, _, arguments: emit(builder, *arguments)

    return function


maximum = _elementwise(_larger)
minimum = _elementwise(_smaller)


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        function = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(kind, [kind]))
        return builder.call(function, arguments)

    return vector(vector), generate


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) and a == b else None

    @lower_builtin(symbol, Vector, Vector)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def where_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), generate


def _as_integers(builder: Any, value: Any, vector: Vector, bits: int) -> Any:
    count = vector.lanes * vector.dtype.bitwidth // bits
    return builder.bitcast(value, ir.VectorType(ir.IntType(bits), count))


def _add_neighbours(builder: Any, value: Any) -> Any:
    count = value.type.count
    return builder.add(*(_shuffle(builder, value, list(range(k, count, 2))) for k in (0, 1)))


@intrinsic
def add_whole_products(typing: Any, total: Any, x: Any, z: Any) -> Any:
    """total + x · z, where the bits of x and z are 16-bit integers, and those of total 32-bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = _as_integers(builder, arguments[0], total, 32)
        factors = [_as_integers(builder, value, total, 16) for value in arguments[1:]]
        wide = ir.VectorType(ir.IntType(32), 2 * sums.type.count)
        products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
        sums = builder.add(sums, _add_neighbours(builder, products))
        return builder.bitcast(sums, arguments[0].type)

    return total(total, total, total), generate


@intrinsic
def whole_total(typing: Any, total: Any) -> Any:
    """What `add_whole_products` has summed in each lane, as a floating-point number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = _as_integers(builder, arguments[0], total, 32)
        sums = sums if total.dtype.bitwidth == 32 else _add_neighbours(builder, sums)
        return builder.sitofp(sums, arguments[0].type)

    return total(total), generate


def _across_lanes(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value, half = arguments[0], vector.lanes // 2
            while half:
                halves = (list(range(start, start + half)) for start in (0, half))
                value = emit(builder, *(_shuffle(builder, value, order) for order in halves))
                half //= 2
            return builder.extract_element(value, ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return function


largest = _across_lanes(_larger)
lane_sum = _across_lanes(lambda builder, a, b: builder.fadd(a, b))


# By bit width: bits of mantissa, the degree at which the series is exact to rounding, and the
# least exponent. Clamping there keeps products clear of denormal numbers, which are slow.
_EXP2 = {32: (23, 5, -60.0), 64: (52, 11, -500.0)}
SMALLEST_FLOAT32_EXP2 = 2.0 ** _EXP2[32][2]


@functools.cache
def _exp2_series(degree: int) -> list[float]:
    """Of 2**x on [-½, ½]: Taylor's, with its higher terms folded in by Chebyshev polynomials.

    Those are multiplied by x, so that 2**0 stays exactly 1.
    """
    terms = [math.log(2) ** k / math.factorial(k) for k in range(degree + 4)]
    for top in range(degree + 3, degree, -1):
        ripple = np.polynomial.chebyshev.cheb2poly([0] * (top - 1) + [1]) * 2.0 ** np.arange(top)
        terms[1:] = (terms[1:] - terms[top] / ripple[-1] * ripple)[:-1].tolist()
    return terms


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """2**t for t < 127, as 2**round(t) times a series in the remainder."""
    mantissa, degree, least = _EXP2[vector.dtype.bitwidth]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = context.get_value_type(vector)
        integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)

        def constant(value: float, kind: Any = floats) -> Any:
            return ir.Constant(kind, [value] * vector.lanes)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        def horner(terms: list[Any], x: Any) -> Any:
            return multiply_add(horner(terms[1:], x), x, terms[0]) if terms[1:] else terms[0]

        t = _larger(builder, arguments[0], constant(least))
        rounder = constant(1.5 * 2.0**mantissa)  # adding it leaves round(t) in the lowest bits
        shifted = builder.fadd(t, rounder)
        rest = builder.fsub(t, builder.fsub(shifted, rounder))
        series = horner([constant(term) for term in _exp2_series(degree)], rest)
        exponent = builder.shl(builder.bitcast(shifted, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)

    return vector(vector), generate


@helper
def aligned_zeros(like: np.ndarray, size: int, unset: int) -> np.ndarray:
    """Zeros, and then `unset` more elements. A vector across two cache lines costs two loads."""
    spare = np.empty(size + unset + lanes(like), like.dtype)
    skip = -(spare.ctypes.data // spare.itemsize) % np.uint64(lanes(like))
    room = spare[np.intp(skip) :][: size + unset]
    for i in range(size):
        room[i] = 0
    return room


def aligned_empty(size: int, dtype: np.dtype) -> np.ndarray:
    """Room that starts on a cache line, and is safe to read a vector beyond."""
    spare = np.empty(size + 2 * VECTOR_BYTES // dtype.itemsize, dtype)
    skip = -spare.__array_interface__["data"][0] % VECTOR_BYTES // dtype.itemsize
    return spare[skip : skip + size]
