"""SIMD vectors of float32 for compiled loops. They have +, -, * and /, with each other and with numbers.

numba vectorises only long inner loops. Ours are short and must keep their sums in registers, so they use vectors
explicitly, and LLVM turns those into the instructions that the processor has. A lane is one element of a vector.
In every operation, `at` counts elements from the start of a C-contiguous array, and is not checked against its end.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from farvoice.native.compiled import helper, inlined, processor

LANES = 16
# The width of the vectors in matrix products, which keep six sums in registers. It is compiled into the kernels and
# sets the shape of their tables, so code that was compiled with another value would read them wrongly.
TILE = 64 if "+avx512f" in processor()[1] else 16
Vector = Any  # exists only in compiled code
_operation: Any = intrinsic(prefer_literal=True)  # numba supplies the first parameter, `typer`
_INT, _FLOAT = ir.IntType(32), ir.FloatType()


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.width))


def _repeat(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


def _address(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _define(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and the code generator of an operation, as numba's `intrinsic` wants them.

    `emit` gets LLVM's builder and then the arguments. An array comes as the address of its data, an integer in 64 bits,
    and a float as a vector that has it in every lane.
    """
    if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in kinds):
        raise TypeError("vectors need C-contiguous arrays")
    width = next((kind.width for kind in (result, *kinds) if isinstance(kind, _Vector)), 0)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Float):
                return _repeat(builder, context.cast(builder, value, kind, types.float32), width)
            return value if isinstance(kind, _Vector) else context.cast(builder, value, kind, types.int64)

        found = emit(builder, *map(convert, kinds, values))
        return context.get_dummy_value() if result is types.void else found

    return result(*kinds), generate


def _arithmetic(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def typer(context: Any) -> Callable[..., Any]:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, _Vector)), None)

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])  # allows fused multiply-add, no reordering

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _define(signature.return_type, emit, *signature.args)[1](context, builder, signature, values)

    for kinds in ((_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)):
        lower_builtin(function, *kinds)(lower)


for _name in ("add", "sub", "mul"):
    _arithmetic(getattr(operator, _name), f"f{_name}")
    _arithmetic(getattr(operator, f"i{_name}"), f"f{_name}")
_arithmetic(operator.truediv, "fdiv")


@_operation
def splat(typer: Any, value: Any, width: Any) -> Any:
    """A float in every lane."""
    return _define(_Vector(width.literal_value), lambda builder, value, width: value, value, width)


@_operation
def load(typer: Any, array: Any, at: Any, width: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, _: Any) -> Any:
        return builder.load(_address(builder, data, at, ir.VectorType(_FLOAT, width.literal_value)), align=4)

    return array.dtype == types.float32 and _define(_Vector(width.literal_value), emit, array, at, width)


@_operation
def store(typer: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, value: Any) -> None:
        builder.store(value, _address(builder, data, at, value.type), align=4)

    return array.dtype == types.float32 and _define(types.void, emit, array, at, vector)


def _first_lanes(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(_INT, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", numbers, _repeat(builder, builder.trunc(count, _INT), LANES))


@_operation
def _load_masked(typer: Any, array: Any, at: Any, count: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, count: Any) -> Any:
        kind, name = ir.VectorType(_FLOAT, LANES), f"llvm.masked.load.v{LANES}f32.p0"
        return _call(builder, name, kind, builder.gep(data, [at]), _INT(4), _first_lanes(builder, count), kind(None))

    return array.dtype == types.float32 and _define(_Vector(LANES), emit, array, at, count)


@_operation
def add_to(typer: Any, array: Any, at: Any, vector: Any) -> Any:
    """Add `vector` to the array at `at`. The array may be float32 or float64."""

    def emit(builder: Any, data: Any, at: Any, value: Any) -> None:
        if array.dtype == types.float64:
            value = builder.fpext(value, ir.VectorType(ir.DoubleType(), vector.width))
        address = _address(builder, data, at, value.type)
        builder.store(builder.fadd(builder.load(address, align=4), value), address, align=4)

    return isinstance(array.dtype, types.Float) and _define(types.void, emit, array, at, vector)


@_operation
def transpose(typer: Any, source: Any, at: Any, step: Any, target: Any) -> Any:
    """Take LANES vectors that lie `step` apart in `source`, and store their transpose at the start of `target`."""

    def emit(builder: Any, source: Any, at: Any, step: Any, target: Any) -> None:
        kind, half = ir.VectorType(_FLOAT, LANES), LANES // 2
        starts = (builder.add(at, builder.mul(step, step.type(row))) for row in range(LANES))
        rows = [builder.load(_address(builder, source, start, kind), align=4) for start in starts]
        zips = [ir.VectorType(_INT, LANES)([side + n // 2 + n % 2 * LANES for n in range(LANES)]) for side in (0, half)]
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[n], rows[n + half], order) for n in range(half) for order in zips]
        for number, row in enumerate(rows):
            builder.store(row, _address(builder, target, at.type(number * LANES), kind), align=4)

    return source.dtype == target.dtype == types.float32 and _define(types.void, emit, source, at, step, target)


@_operation
def prefetch(typer: Any, array: Any, at: Any) -> Any:
    """A hint to bring a cache line from memory. Any address is safe."""

    def emit(builder: Any, data: Any, at: Any) -> None:
        read, second_level, not_code = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(data, [at]), read, second_level, not_code)

    return _define(types.void, emit, array, at)


@_operation
def choose(typer: Any, a: Any, b: Any, greater: Any, otherwise: Any) -> Any:
    """In each lane: `greater` if a > b, else `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, greater: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), greater, otherwise)

    return _define(a if isinstance(a, _Vector) else b, emit, a, b, greater, otherwise)


@_operation
def at_least(typer: Any, vector: Any, threshold: Any) -> Any:
    """A bit mask of the lanes that are at least `threshold`."""

    def emit(builder: Any, vector: Any, threshold: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", vector, threshold), ir.IntType(vector.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _define(types.int64, emit, vector, threshold)


@_operation
def lowest_bit(typer: Any, bits: Any) -> Any:
    return _define(types.int64, lambda builder, bits: builder.cttz(bits, cgutils.false_bit), bits)


@_operation
def largest(typer: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{vector.width}f32"
    return _define(types.float32, lambda builder, value: _call(builder, name, _FLOAT, value, fastmath=["nnan"]), vector)


@_operation
def _power_of_two(typer: Any, vector: Any) -> Any:
    """The float whose biased exponent is the low bits of `vector`."""

    def emit(builder: Any, value: Any) -> Any:
        whole = ir.VectorType(_INT, vector.width)
        return builder.bitcast(builder.shl(builder.bitcast(value, whole), whole(23)), value.type)

    return _define(vector, emit, vector)


@_operation
def _split(typer: Any, vector: Any) -> Any:
    """A positive normal number as m and e in m 2^e, with m between sqrt(1/2) and sqrt(2)."""

    def emit(builder: Any, value: Any) -> Any:
        whole = ir.VectorType(_INT, vector.width)
        bits = builder.bitcast(value, whole)
        exponent = builder.ashr(builder.sub(bits, whole(0x3F3504F3)), whole(23))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(23))), value.type)
        return cgutils.pack_array(builder, [mantissa, builder.sitofp(exponent, value.type)])

    return _define(types.UniTuple(vector, 2), emit, vector)


@inlined
def load_some(array: np.ndarray, at: int, count: int) -> Vector:
    """LANES values, of which only the first `count` are read; the rest are 0."""
    return load(array, at, LANES) if count >= LANES else _load_masked(array, at, count)


@inlined
def maximum(a: Vector, b: Vector) -> Vector:
    return choose(a, b, a, b)


@inlined
def exp(x: Vector) -> Vector:
    """For x <= 0, to float32's precision. Values below -60 count as -60."""
    x = maximum(x, -60.0)
    rounded = x * 1.442695041 + 12583039.0  # 1.5 x 2^23 leaves no bits for a fraction, and 127 is the exponent's bias
    f = x * 1.442695041 - (rounded - 12583039.0)
    series = 1.0 + f * (0.69314697 + f * (0.24022242 + f * (0.05550733 + f * (0.00967151 + f * 0.00132647))))
    return series * _power_of_two(rounded)


@inlined
def log(x: Vector) -> Vector:
    """For positive normal numbers, by the series of atanh."""
    mantissa, exponent = _split(x)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    w = z * z
    return exponent * 0.6931471806 + z * (2.0 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7))))


@helper
def round_up(count: int, width: int) -> int:
    """`count`, rounded up to whole vectors."""
    return (count + width - 1) // width * width


@helper
def empty(shape: tuple[int, ...]) -> np.ndarray:
    """A float32 array that is aligned to a cache line. Spare memory follows it, so a vector may run past its end."""
    size = 1
    for length in shape:
        size *= length
    buffer = np.empty(size + LANES + TILE, np.float32)
    skip = -np.int64(buffer.ctypes.data) % (4 * LANES) // 4
    return buffer[skip : skip + size].reshape(shape)
