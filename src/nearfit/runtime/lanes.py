"""Eight floats handled as one value inside kernels.

LLVM maps a `Lanes` value onto the processor's vector registers, whatever their width, so hot loops
do not depend on an auto-vectoriser's guesses. Each function's Python body is its definition, and
runs when the JIT is off; the code generator beside it is what Numba emits.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import Function, jit

Lanes: TypeAlias = Any
Index: TypeAlias = Any
LANES = 8
"""How many floats a `Lanes` value holds."""
HAS_WIDE_REGISTERS = "+avx512f" in (
    binding.get_host_cpu_features().flatten()
    if config.CPU_FEATURES is None
    else config.CPU_FEATURES
)
"""Whether the registers hold 32 values of lanes. Elsewhere they hold 8, and more would spill."""

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_PICKS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES_TYPE = _LanesType("Lanes")


class _PlainLanes(np.ndarray):
    """Lanes for the interpreter: `+=` makes a new value, as it does in compiled code."""

    __iadd__: Any = np.ndarray.__add__
    __isub__: Any = np.ndarray.__sub__
    __imul__: Any = np.ndarray.__mul__


def _plain(values: Any) -> Lanes:
    return np.full(LANES, values, dtype=np.float64).view(_PlainLanes)


def _widen(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _LANES_TYPE:
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _PICKS(None))


def _emits(emit: Callable[..., Any], result: Any = _LANES_TYPE) -> Callable[[Function], Function]:
    """Compile a function of lanes and numbers to `emit`, with each number copied to all lanes."""

    def register(function: Function) -> Function:
        arity = function.__code__.co_argcount
        typer = {
            1: lambda a: result,
            2: lambda a, b: result,
            3: lambda a, b, c: result,
            4: lambda a, b, c, d: result,
        }[arity]
        type_callable(function)(lambda context: typer)
        lower_builtin(function, *[types.Any] * arity)(_lowering(emit))
        return function

    return register


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return lower


def _register_arithmetic(instruction: str, *operators: Any) -> None:
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for function in operators:
        type_callable(function)(
            lambda context: lambda a, b: _LANES_TYPE if _LANES_TYPE in (a, b) else None
        )
        for pair in [
            (_LANES_TYPE, _LANES_TYPE),
            (_LANES_TYPE, types.Number),
            (types.Number, _LANES_TYPE),
        ]:
            lower_builtin(function, *pair)(lower)


_register_arithmetic("fadd", operator.add, operator.iadd)
_register_arithmetic("fsub", operator.sub, operator.isub)
_register_arithmetic("fmul", operator.mul, operator.imul)
_register_arithmetic("fdiv", operator.truediv)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    else:
        parts = [(arguments[1], index_type)]
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


def _span(array: Floats, index: Index) -> Floats:
    start = np.ravel_multi_index(np.atleast_1d(index).tolist(), array.shape)
    return array.reshape(-1)[start : start + LANES]


def load(array: Floats, index: Index) -> Lanes:
    """The eight values from ``array[index]`` on. The array must extend that far."""
    return _plain(_span(array, index))


def store(array: Floats, index: Index, lanes: Lanes) -> None:
    """Write eight values from ``array[index]`` on. The array must extend that far."""
    _span(array, index)[:] = lanes


type_callable(load)(lambda _: lambda array, index: _LANES_TYPE if _holds_lanes(array) else None)
type_callable(store)(lambda _: lambda array, i, lanes: types.none if _holds_lanes(array) else None)


@lower_builtin(load, types.Array, types.Any)
def _lower_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=8, typ=_FLOATS)


@lower_builtin(store, types.Array, types.Any, types.Any)
def _lower_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = _widen(context, builder, arguments[2], signature.args[2])
    builder.store(lanes, _address(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def _emit_choice(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return _emit_choice(builder, a, b, a, b)


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return _emit_choice(builder, b, a, a, b)


def _emit_intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        signature, full_name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{LANES}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, full_name), [a]
        )

    return emit


def _emit_fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        for step in (4, 2, 1):
            swapped = builder.shuffle_vector(a, a, _PICKS([i ^ step for i in range(LANES)]))
            a = combine(builder, a, swapped)
        return builder.extract_element(a, ir.IntType(32)(0))

    return emit


def _emit_any_less(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, ir.IntType(LANES)(0))


def _emit_power_ladder(builder: Any, *squares: Any) -> Any:
    ones, product = _FLOATS([1.0] * LANES), None
    for bit, square in enumerate(squares):
        picks = _PICKS([lane + LANES if lane >> bit & 1 else lane for lane in range(LANES)])
        factor = builder.shuffle_vector(ones, square, picks)
        product = factor if product is None else builder.fmul(product, factor)
    return product


def _emit_exponent(builder: Any, a: Any) -> Any:
    shifted = builder.shl(builder.bitcast(a, _INTEGERS), _INTEGERS([52] * LANES))
    return builder.bitcast(shifted, _FLOATS)


@_emits(lambda builder, a: a)
def splat(number: float) -> Lanes:
    """`number` in every lane."""
    return _plain(number)


@_emits(_emit_choice)
def where_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` in the lanes where ``a < b``, and `otherwise` in the rest."""
    return _plain(np.where(a < b, then, otherwise))


@_emits(_emit_minimum)
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller value of each lane."""
    return where_less(a, b, a, b)


@_emits(_emit_maximum)
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger value of each lane."""
    return where_less(b, a, a, b)


@_emits(_emit_intrinsic("fabs"))
def absolute(a: Lanes) -> Lanes:
    """The absolute value of each lane."""
    return _plain(np.abs(a))


@_emits(_emit_intrinsic("sqrt"))
def sqrt(a: Lanes) -> Lanes:
    """The square root of each lane."""
    return _plain(np.sqrt(a))


@_emits(_emit_any_less, types.boolean)
def any_less(a: Lanes, b: Lanes) -> bool:
    """Whether ``a < b`` in some lane."""
    return bool(np.any(a < b))


@_emits(_emit_fold(lambda builder, a, b: builder.fadd(a, b)), types.float64)
def total(a: Lanes) -> float:
    """The sum of the lanes."""
    return np.asarray(a).sum()


@_emits(_emit_fold(_emit_minimum), types.float64)
def least(a: Lanes) -> float:
    """The smallest lane."""
    return np.asarray(a).min()


@_emits(_emit_fold(_emit_maximum), types.float64)
def greatest(a: Lanes) -> float:
    """The largest lane."""
    return np.asarray(a).max()


@_emits(_emit_power_ladder)
def power_ladder(t: float, t2: float, t4: float) -> Lanes:
    """t**0 to t**7, from t and its second and fourth powers."""
    return _plain(np.kron([1.0, t4], np.kron([1.0, t2], [1.0, t])))


@_emits(_emit_exponent)
def _low_bits_as_exponent(a: Lanes) -> Lanes:
    return _plain((np.asarray(a).view(np.int64) << 52).view(np.float64))


# Adding this rounds to a whole number and leaves it, with the exponent's bias, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023


def _exp2_series(degree: int) -> tuple[float, ...]:
    """The coefficients of 2**f for f from -1/2 to 1/2, highest first."""
    series = np.polynomial.Chebyshev.interpolate(np.exp2, degree, (-0.5, 0.5))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


EXP2_TO_13_DIGITS, EXP2_TO_10_DIGITS = _exp2_series(9), _exp2_series(7)


@jit(inner=True, inline=True)
def exp2(a: Lanes, series: tuple[float, ...] = EXP2_TO_13_DIGITS) -> Lanes:
    """Two to the power of each lane. Powers below -500 count as -500."""
    a = maximum(a, -500.0)
    rounded = a + _ROUNDER
    f = a - (rounded - _ROUNDER)
    # Two short chains, so that fewer multiplications wait for each other.
    odd, even, f2 = splat(series[0]), splat(series[1]), f * f
    for i in range(2, len(series), 2):
        odd, even = odd * f2 + series[i], even * f2 + series[i + 1]
    return (odd * f + even) * _low_bits_as_exponent(rounded)


@jit(inner=True)
def padded(n: Any) -> Any:
    """`n` rounded up to whole lanes."""
    return (n + LANES - 1) // LANES * LANES


@jit(inner=True, allocates=True)
def aligned(rows: int, columns: int) -> Floats:
    """An unfilled array that starts on a cache line, so that no load straddles two."""
    memory = np.empty(rows * columns + LANES)
    start = -(np.int64(memory.ctypes.data) // 8) % LANES
    return memory[start : start + rows * columns].reshape((rows, columns))
