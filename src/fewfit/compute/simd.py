"""Explicit SIMD vectors for Numba.

LLVM's auto-vectoriser will not keep a tile of sums in registers, nor vectorise `exp` or an
arg-max. These intrinsics spell the vectors out, and LLVM maps them to AVX2, AVX-512 or NEON.
A vector is a whole number of registers of its array's dtype, and supports `+ - * /`.
Arrays are C-contiguous, and positions are flat. Bounds are checked only under NUMBA_BOUNDSCHECK=1.
"""

import operator
import platform
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FLAGS = set(_FEATURES.split(","))
# NEON has twice the registers at half the width, so it takes AVX's tiles.
_HAS_32_BYTES = "+avx" in _FLAGS or platform.machine().lower() in ("arm64", "aarch64")
REGISTER_BYTES = 64 if "+avx512f" in _FLAGS else 32 if _HAS_32_BYTES else 16


class Vector(types.Type):
    """Numba's type for `lanes` floats."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(symbol, Vector, Vector)(
        lambda _context, builder, _signature, args: getattr(builder, instruction)(*args)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _emit(signature: Any, body: Callable[..., Any]) -> Any:
    """An intrinsic whose code is `body(builder, *arguments)`."""
    return signature, lambda _context, builder, _signature, args: body(builder, *args)


def _lanes(array: Any, registers: Any) -> int:
    return registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth


def _address(context: Any, builder: Any, array: Any, args: Any, kind: Any) -> Any:
    """A pointer to the vector or number at position `args[1]` of the array `args[0]`."""
    fields, first = context.make_array(array)(context, builder, args[0]), args[1]
    if config.BOUNDSCHECK:
        for end in (first, builder.add(first, first.type(getattr(kind, "lanes", 1) - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(
        builder.gep(fields.data, [first]), context.get_value_type(kind).as_pointer()
    )


def _shuffle(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, second or vector, mask)


def _splat(builder: Any, scalar: Any, like: Any) -> Any:
    first = builder.insert_element(ir.Constant(like.type, None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * like.type.count)


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.type.count}{a.type.element.intrinsic_name}"
    signature = ir.FunctionType(a.type, [a.type] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a, b, c])


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    is_whole = isinstance(getattr(a.type, "element", a.type), ir.IntType)
    return (builder.icmp_signed if is_whole else builder.fcmp_ordered)(symbol, a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, ">", a, b), a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, "<", a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        low, high = (_shuffle(builder, vector, range(at, at + half)) for at in (0, half))
        vector = combine(builder, low, high)
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic(prefer_literal=True)
def lanes(_: Any, array: Any, registers: Any) -> Any:
    """How many of the array's elements fill so many registers."""
    count = _lanes(array, registers)
    return _emit(types.int64(array, registers), lambda *_: ir.IntType(64)(count))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, position: Any, registers: Any) -> Any:
    """The vector that starts at `position`. `registers` must be a constant."""
    vector = Vector(array.dtype, _lanes(array, registers))

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, vector), align=4)

    return vector(array, types.int64, registers), code


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write `vector` at `position`."""

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args, vector), align=4)

    return (types.void(array, types.int64, vector), code) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to load the cache line at `position`, which may lie outside the array."""

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        # For reading, to be kept close, into the data cache.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), code


@intrinsic
def transpose(
    _: Any, origin: Any, first: Any, stride: Any, target: Any, to: Any, target_stride: Any
) -> Any:
    """Copy a square, one register wide, with its lines turned into columns.

    Its lines start at `first` in `origin` and at `to` in `target`, and are their strides apart.
    """
    size = REGISTER_BYTES * 8 // origin.dtype.bitwidth
    vector = Vector(origin.dtype, size)

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def line(array: Any, place: Any, k: int) -> Any:
            data, start, step = place
            at = builder.add(start, builder.mul(step, step.type(k)))
            return _address(context, builder, array, (data, at), vector)

        lines = [builder.load(line(origin, args[:3], k), align=4) for k in range(size)]
        # Swap the off-diagonal quarters, then the quarters of those, and so on.
        for half in (size >> level for level in range(1, size.bit_length())):
            kept = [size + lane - half if lane & half else lane for lane in range(size)]
            for k in (k for k in range(size) if not k & half):
                lines[k], lines[k + half] = (
                    _shuffle(builder, lines[k], [lane + shift for lane in kept], lines[k + half])
                    for shift in (0, half)
                )
        for k in range(size):
            builder.store(lines[k], line(target, args[3:], k), align=4)

    whole = types.int64
    return types.void(origin, whole, whole, target, whole, whole), code


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane of a vector of the same type as `like`."""
    return _emit(like(like.dtype, like), _splat)


@intrinsic
def repeat(_: Any, array: Any, position: Any, like: Any) -> Any:
    """`splat` of the element at `position`."""

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args, array.dtype)
        return _splat(builder, builder.load(address), args[2])

    return (like(array, types.int64, like), code) if array.dtype == like.dtype else None


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, … in a vector of the same type as `like`."""
    numbers = [float(lane) for lane in range(like.lanes)]
    return _emit(like(like), lambda _builder, vector: ir.Constant(vector.type, numbers))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""
    return _emit(a(a, a, a), _fma)


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    """Of each lane."""
    name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"

    def body(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])

    return _emit(vector(vector), body)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane, or of two numbers, in the type of the first.

    It compiles in far less time than the built-in `max`.
    """
    return _emit(a(a, a), _maximum)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """As `maximum`, the smaller."""
    return _emit(a(a, a), _minimum)


@intrinsic
def where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, and `otherwise` in the rest."""
    return _emit(
        a(a, a, a, a),
        lambda builder, a, b, *choices: builder.select(builder.fcmp_ordered(">", a, b), *choices),
    )


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    return _emit(vector.dtype(vector), lambda builder, lanes: _fold(builder, lanes, _maximum))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _emit(
        vector.dtype(vector), lambda builder, lanes: _fold(builder, lanes, type(builder).fadd)
    )


@cache
def _exp2_polynomial(degree: int) -> list[float]:
    """Coefficients, highest first, of a polynomial near 2^f on [-½, ½] and exactly 1 at 0."""
    slope = np.polynomial.Chebyshev.interpolate(
        lambda f: np.log(2) * (np.expm1(f * np.log(2) + 1e-300) / (f * np.log(2) + 1e-300)),
        degree - 1,
        domain=[-0.5, 0.5],
    )
    return [*slope.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist(), 1.0]


@intrinsic
def exp2_negative(_: Any, exponent: Any) -> Any:
    """2^min(x, 0), to the dtype's precision.

    Results stop at 2^-60 (float64: 2^-500), which keeps their products clear of slow subnormals.
    """
    bits = exponent.dtype.bitwidth
    mantissa, degree, floor = (23, 5, -60.0) if bits == 32 else (52, 11, -500.0)

    def body(builder: Any, x: Any) -> Any:
        integers = ir.VectorType(ir.IntType(bits), exponent.lanes)
        if bits == 32:  # comparing the bits as integers leaves the multipliers free
            raw, least = (builder.bitcast(each, integers) for each in (x, _constant(x, floor)))
            raw = builder.select(builder.icmp_unsigned("<", raw, least), raw, least)
            x = builder.bitcast(_minimum(builder, raw, _constant(raw, 0)), x.type)
        else:
            x = _minimum(builder, _maximum(builder, x, _constant(x, floor)), _constant(x, 0.0))
        # Adding 1.5 · 2^mantissa rounds x to an integer and leaves it in the low bits.
        magic = _constant(x, 1.5 * 2.0**mantissa)
        shifted = builder.fadd(x, magic)
        fraction = builder.fsub(x, builder.fsub(shifted, magic))
        power, *rest = (_constant(x, value) for value in _exp2_polynomial(degree))
        for coefficient in rest:
            power = _fma(builder, power, fraction, coefficient)
        whole = builder.bitcast(shifted, integers)
        whole = builder.shl(whole, _constant(whole, mantissa))
        return builder.bitcast(builder.add(builder.bitcast(power, integers), whole), x.type)

    return _emit(exponent(exponent), body)
