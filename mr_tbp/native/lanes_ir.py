"""The compiled forms of `lanes` and `machine`, through Numba's extension API."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

from mr_tbp.native import lanes, machine

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_CHECKED = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
_intrinsic: Any = intrinsic  # Its own annotation counts the typing context as an argument.
_FUSE = ("contract",)
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10


class LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Lanes{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, kind.count))


def _filled(like: Any, value: float, element: Any = _DOUBLE) -> Any:
    return ir.Constant(ir.VectorType(element, like.type.count), [value] * like.type.count)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(ir.VectorType(_DOUBLE, count), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, types.float64), _INT32(0))
    return builder.shuffle_vector(first, empty, _filled(empty, 0, _INT32))


def _llvm_call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{value.type.count}f64")
    return builder.call(function, [value])


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), ir.VectorType(_DOUBLE, count).as_pointer())


@_intrinsic
def _load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, len(width)), align=8)

    return LanesType(len(width))(array, types.intp, width), build


@_intrinsic
def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, value.count), align=8)

    return types.none(array, types.intp, value), build


@_intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments, 1), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # To read, to keep, and data.

    return types.none(array, types.intp), build


@_intrinsic
def _word_at(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _INT64.as_pointer()), align=1)

    return types.uint64(types.uint64), build


def _compiles(function: Any) -> Any:
    return overload(function, jit_options={"forceinline": True}, strict=False)


def _require_flat(array: Any) -> None:
    if array.layout != "C" or array.dtype != types.float64:
        raise TypeError("lanes need a C-contiguous array of float64")


@_compiles(lanes.load)
def _checked_load(array: Any, offset: Any, width: Any) -> Any:
    _require_flat(array)

    def load(array: Any, offset: Any, width: Any) -> Any:
        if _CHECKED and not 0 <= offset <= array.size - len(width):
            raise IndexError("the lanes are outside their array")
        return _load(array, offset, width)

    return load


@_compiles(lanes.store)
def _checked_store(array: Any, offset: Any, value: Any) -> Any:
    _require_flat(array)
    if not array.mutable:
        raise TypeError("the array is read-only")
    count = value.count

    def store(array: Any, offset: Any, value: Any) -> None:
        if _CHECKED and not 0 <= offset <= array.size - count:
            raise IndexError("the lanes are outside their array")
        _store(array, offset, value)

    return store


@_compiles(lanes.add_to)
def _add_to(array: Any, offset: Any, value: Any) -> Any:
    width = (0,) * value.count
    return lambda array, offset, value: lanes.store(array, offset, lanes.load(array, offset, width) + value)


@_compiles(machine.prefetch)
def _any_prefetch(array: Any, offset: Any) -> Any:
    return lambda array, offset: _prefetch(array, offset)


@_compiles(machine.read_word)
def _checked_read_word(buffers: Any, number: Any, offset: Any) -> Any:
    def read_word(buffers: Any, number: Any, offset: Any) -> Any:
        if _CHECKED and not 0 <= types.int64(offset) <= types.int64(buffers[number, 1]) - 8:
            raise IndexError("the word is outside its buffer")
        return _word_at(buffers[number, 0] + types.uint64(offset))

    return read_word


type_callable(lanes.splat)(lambda _: lambda value, width: LanesType(len(width)))


@lower_builtin(lanes.splat, types.Number, types.BaseTuple)
def _splat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _broadcast(context, builder, arguments[0], signature.args[0], len(signature.args[1]))


def _shuffle(builder: Any, one: Any, other: Any, places: Iterable[int]) -> Any:
    places = list(places)
    return builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(_INT32, len(places)), places))


def _exchange(builder: Any, value: Any, step: int) -> Any:
    return _shuffle(builder, value, value, (lane ^ step for lane in range(value.type.count)))


type_callable(lanes.pair)(lambda _: lambda first, second: LanesType(2 * first.count))
type_callable(lanes.first)(lambda _: lambda value: LanesType(value.count // 2))


@lower_builtin(lanes.pair, LanesType, LanesType)
@lower_builtin(lanes.first, LanesType)
def _resize(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _shuffle(builder, arguments[0], arguments[-1], range(signature.return_type.count))


def _binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def result(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, LanesType)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        count = signature.return_type.count
        return emit(builder, *(_broadcast(context, builder, value, kind, count) for value, kind in pairs))

    type_callable(function)(lambda _: result)
    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *kinds)(lower)


def _unary(function: Any, emit: Callable[[Any, Any], Any], scalar: bool = False) -> None:
    type_callable(function)(lambda _: lambda value: types.float64 if scalar else value)
    lower_builtin(function, LanesType)(lambda context, builder, _, arguments: emit(builder, arguments[0]))


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FUSE)


def _subtract(builder: Any, left: Any, right: Any) -> Any:
    return builder.fsub(left, right, flags=_FUSE)


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right, flags=_FUSE)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _below(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), _filled(left, 1.0), _filled(left, 0.0))


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    count = value.type.count
    for step in (1 << bit for bit in range(count.bit_length() - 1)):
        value = combine(builder, value, _exchange(builder, value, step))
    return builder.extract_element(value, _INT32(0))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme, whose chain of dependent steps is far shorter than Horner's."""
    terms = [_filled(x, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] * (len(terms) % 2)
        terms = [_add(builder, low, _multiply(builder, high, x)) for low, high in pairs] + odd_one
        x = _multiply(builder, x, x)
    return terms[0]


def _log(builder: Any, x: Any) -> Any:
    """x = m 2^e with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""
    bits = builder.bitcast(x, ir.VectorType(_INT64, x.type.count))
    root_half, mantissa_bits = _filled(x, 0x3FE6A09E667F3BCD, _INT64), _filled(x, 52, _INT64)
    exponent = builder.ashr(builder.sub(bits, root_half), mantissa_bits)
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa_bits)), x.type)
    s = builder.fdiv(builder.fsub(m, _filled(x, 1.0)), builder.fadd(m, _filled(x, 1.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * n + 1) for n in range(10)])
    whole = _multiply(builder, builder.sitofp(exponent, x.type), _filled(x, math.log(2)))
    return _add(builder, whole, _multiply(builder, s, series))


def _exp(builder: Any, x: Any) -> Any:
    """x = n ln 2 + r with r small, and Taylor's series for e^r."""
    x = _lesser(builder, _filled(x, 700.0), _greater(builder, _filled(x, -700.0), x))
    n = _llvm_call(builder, "rint", builder.fmul(x, _filled(x, 1 / math.log(2))))
    for part in _LN2_HIGH, _LN2_LOW:
        x = _subtract(builder, x, _multiply(builder, n, _filled(x, part)))
    exponent = builder.add(builder.fptosi(n, ir.VectorType(_INT64, x.type.count)), _filled(x, 1023, _INT64))
    power = builder.bitcast(builder.shl(exponent, _filled(x, 52, _INT64)), x.type)
    return builder.fmul(power, _polynomial(builder, x, [1 / math.factorial(k) for k in range(13)]))


for _functions, _emit in (
    ((operator.add, operator.iadd), _add),
    ((operator.sub, operator.isub), _subtract),
    ((operator.mul, operator.imul), _multiply),
    ((operator.truediv, operator.itruediv), lambda builder, left, right: builder.fdiv(left, right)),
    ((lanes.maximum,), _greater),
    ((lanes.minimum,), _lesser),
    ((lanes.below,), _below),
):
    for _function in _functions:
        _binary(_function, _emit)
_unary(lanes.total, lambda builder, value: _fold(builder, value, _add), scalar=True)
_unary(lanes.highest, lambda builder, value: _fold(builder, value, _greater), scalar=True)
_unary(lanes.swapped, lambda builder, value: _exchange(builder, value, value.type.count // 2))
_unary(lanes.sqrt, lambda builder, value: _llvm_call(builder, "sqrt", value))
_unary(lanes.log, _log)
_unary(lanes.exp, _exp)
