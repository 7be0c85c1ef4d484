"""Explicit vectors for kernels, where Numba's own vectoriser falls short.

A vector is a fixed number of lanes in registers. Arithmetic, comparisons and ``& | ^`` work on
it as on an array, and scalars broadcast. The instructions are LLVM's portable ones, so any CPU
runs them. Each function's Python body says what it means, and is what runs with the JIT off.

Positions count elements from the start of a C-contiguous array of any shape, unchecked.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

SOURCE_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
"""Lets `fingerprint` see edits to the code generators here, which no kernel names."""

LANES = 16
"""The usual vector length. Rows are padded to a multiple of it."""

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_TARGET = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
WIDE = 64 if "+avx512bw" in _TARGET else 16
"""The longest vector of which six accumulators still fit in this CPU's registers."""

BYTE_PRODUCTS = "+avx512vnni" in _TARGET
"""Whether `add_products` takes bytes, the one operation here that is not portable."""

_FLOAT, _INT, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)
_ELEMENTS = {"float": _FLOAT, "int": _INT, "mask": _BIT}


class Vector(types.Type):
    """Numba's type for `lanes` floats, 32-bit integers or truth values."""

    def __init__(self, lanes: int, kind: str = "float") -> None:
        self.lanes, self.kind = lanes, kind
        super().__init__(f"Vector({lanes}, {kind})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_ELEMENTS[vector.kind], vector.lanes))


class _Code:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, context.get_value_type(signature.return_type)

    def shuffle(self, vector: Any, order: Any) -> Any:
        order = list(order)
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))

    def repeat(self, scalar: Any, lanes: int) -> Any:
        single = ir.VectorType(scalar.type, 1)(ir.Undefined)
        return self.shuffle(self.builder.insert_element(single, scalar, _INT(0)), [0] * lanes)

    def vector(self, i: int, lanes: int = 0) -> Any:
        """Argument `i`, broadcast to floats if it is a scalar."""
        if isinstance(self.types[i], Vector):
            return self.values[i]
        scalar = self.context.cast(self.builder, self.values[i], self.types[i], types.float32)
        return self.repeat(scalar, lanes or _first_vector(self.types).lanes)

    def address(self, i: int, pointee: Any) -> Any:
        """Where the array in argument `i` has the position in the next argument."""
        if self.types[i].layout != "C":
            raise TypeError("vectors need C-contiguous arrays")
        data = self.context.make_array(self.types[i])(
            self.context, self.builder, self.values[i]
        ).data
        at = self.context.cast(self.builder, self.values[i + 1], self.types[i + 1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [at]), pointee.as_pointer())

    def read(self, i: int, element: Any, lanes: int) -> Any:
        return self.builder.load(self.address(i, ir.VectorType(element, lanes)), align=1)

    def llvm(self, name: str, *vectors: Any) -> Any:
        signature = ir.FunctionType(self.result, [vector.type for vector in vectors])
        name = f"llvm.{name}.v{vectors[0].type.count}f32"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, vectors)

    def pick(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def fold(self, merge: Callable[[Any, Any], Any]) -> Any:
        vector = self.values[0]
        while (half := vector.type.count // 2) > 0:
            vector = merge(
                self.shuffle(vector, range(half)), self.shuffle(vector, range(half, 2 * half))
            )
        return self.builder.extract_element(vector, _INT(0))


def _first_vector(arguments: Any) -> Any:
    return next((argument for argument in arguments if isinstance(argument, Vector)), None)


def _compiled(
    result: Callable[..., Any], write: Callable[[_Code], Any], *patterns: tuple[Any, ...]
) -> Callable[[Any], Any]:
    """Give a function its compiled form, for arguments that match one of `patterns`.

    `result` maps the arguments' types to the result's. The instructions are written straight
    into the calling kernel, which compiles much faster than an overload for each use.
    """
    patterns = patterns or ((types.VarArg(types.Any),),)

    class Typing(AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: Any, keywords: Any) -> Any:
            found = result(*arguments)
            return None if found is None else found(*arguments)

    def register(function: Any) -> Any:
        infer_global(
            function, types.Function(type(function.__name__, (Typing,), {"key": function}))
        )
        for pattern in patterns:
            lower_builtin(function, *pattern)(lambda *state: write(_Code(*state)))
        return function

    return register


def _like_vector(*arguments: Any) -> Any:
    vector = _first_vector(arguments)
    return vector and Vector(vector.lanes)


def _mask(*arguments: Any) -> Any:
    vector = _first_vector(arguments)
    return vector and Vector(vector.lanes, "mask")


def _of_length(kind: str) -> Callable[..., Any]:
    """The last argument gives the number of lanes, and must be a constant."""

    def result(*arguments: Any) -> Any:
        lanes = arguments[-1]
        return Vector(lanes.literal_value, kind) if isinstance(lanes, types.Literal) else None

    return result


def _register_operators() -> None:
    either_side = ((Vector, Vector), (Vector, types.Number), (types.Number, Vector))

    def binary(function: Any, result: Any, name: str, *first: str, **options: Any) -> None:
        def write(code: _Code) -> Any:
            return getattr(code.builder, name)(*first, code.vector(0), code.vector(1), **options)

        _compiled(result, write, *either_side)(function)

    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        for function in (getattr(operator, name), getattr(operator, "i" + name)):
            binary(function, _like_vector, instruction, flags=["contract"])
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        binary(getattr(operator, name), _mask, "fcmp_ordered", symbol)
    for name in ("and_", "or_", "xor"):
        binary(getattr(operator, name), _mask, name)
    _compiled(_like_vector, lambda c: c.builder.fneg(c.values[0]), (Vector,))(operator.neg)
    _compiled(_like_vector, lambda c: c.llvm("fabs", c.values[0]), (Vector,))(abs)


_register_operators()


def _write_load(code: _Code) -> Any:
    stored = code.read(0, code.context.get_value_type(code.types[0].dtype), code.result.count)
    return stored if stored.type == code.result else code.builder.uitofp(stored, code.result)


@_compiled(_of_length("float"), _write_load)
def load(array: Any, at: Any, lanes: int) -> Any:
    """Read `lanes` values of a float32 or uint8 array as floats."""
    return array.reshape(-1)[at : at + lanes].astype(np.float32)


def _write_store(code: _Code) -> Any:
    vector = code.values[2]
    stored = ir.VectorType(code.context.get_value_type(code.types[0].dtype), vector.type.count)
    if stored != vector.type:
        whole = code.builder.fptosi(vector, ir.VectorType(_INT, stored.count))
        vector = code.builder.trunc(whole, stored)
    code.builder.store(vector, code.address(0, stored), align=1)
    return code.context.get_dummy_value()


@_compiled(lambda *_: types.none, _write_store)
def store(array: Any, at: Any, vector: Any) -> None:
    """Write a vector into a float32 array, or into an integer one, rounding towards zero."""
    array.reshape(-1)[at : at + len(vector)] = vector


@_compiled(_of_length("float"), lambda c: c.vector(0, c.result.count))
def splat(value: Any, lanes: int) -> Any:
    """Repeat a number."""
    return np.full(lanes, value, np.float32)


@_compiled(_of_length("float"), lambda c: c.result([float(i) for i in range(c.result.count)]))
def ramp(lanes: int) -> Any:
    """Count 0, 1, 2 and so on."""
    return np.arange(lanes, dtype=np.float32)


@_compiled(_like_vector, lambda c: c.builder.select(c.values[0], c.vector(1), c.vector(2)))
def where(mask: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane."""
    return np.where(mask, yes, no).astype(np.float32)


@_compiled(_like_vector, lambda c: c.pick("<", c.vector(0), c.vector(1)))
def minimum(a: Any, b: Any) -> Any:
    """Take the smaller of each pair of lanes; `b` where either is NaN."""
    return where(a < b, a, b)


@_compiled(_like_vector, lambda c: c.pick(">", c.vector(0), c.vector(1)))
def maximum(a: Any, b: Any) -> Any:
    """Take the larger of each pair of lanes; `b` where either is NaN."""
    return where(a > b, a, b)


@_compiled(_like_vector, lambda c: c.llvm("sqrt", c.values[0]))
def sqrt(vector: Any) -> Any:
    """Take square roots."""
    return np.sqrt(vector)


@_compiled(_like_vector, lambda c: c.llvm("floor", c.values[0]))
def floor(vector: Any) -> Any:
    """Round down."""
    return np.floor(vector)


@_compiled(lambda _: types.float32, lambda c: c.fold(c.builder.fadd))
def total(vector: Any) -> Any:
    """Add up the lanes."""
    return vector.sum()


@_compiled(lambda _: types.float32, lambda c: c.fold(lambda a, b: c.pick("<", a, b)))
def smallest(vector: Any) -> Any:
    """Find the least lane."""
    return vector.min()


def _write_bits(code: _Code) -> Any:
    packed = code.builder.bitcast(code.values[0], ir.IntType(code.types[0].lanes))
    return code.builder.zext(packed, code.result)


@_compiled(lambda _: types.int64, _write_bits)
def bits(mask: Any) -> Any:
    """Pack a mask into an integer, lane 0 in the lowest bit."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


@_compiled(lambda _: types.int64, lambda c: c.builder.cttz(c.values[0], _BIT(0)))
def lowest_bit(packed: Any) -> Any:
    """Find the first lane that is set in the result of `bits`."""
    return (packed & -packed).bit_length() - 1


def _write_pair_sums(code: _Code) -> Any:
    halves = (code.shuffle(code.values[0], range(i, code.types[0].lanes, 2)) for i in (0, 1))
    return code.builder.fadd(*halves)


@_compiled(lambda vector: Vector(vector.lanes // 2), _write_pair_sums)
def pair_sums(vector: Any) -> Any:
    """Add neighbouring lanes, giving a vector half as long."""
    return vector[::2] + vector[1::2]


def _write_gather(code: _Code) -> Any:
    builder, lanes = code.builder, code.result.count
    offsets = builder.fptosi(code.values[2], ir.VectorType(_INT, lanes))
    start, result = code.address(0, _FLOAT), code.result(ir.Undefined)
    for lane in map(_INT, range(lanes)):
        value = builder.load(builder.gep(start, [builder.extract_element(offsets, lane)]))
        result = builder.insert_element(result, value, lane)
    return result


@_compiled(_like_vector, _write_gather)
def gather(array: Any, at: Any, offsets: Any) -> Any:
    """Read a float32 array at `at` plus each lane of `offsets`."""
    return array.reshape(-1)[at + offsets.astype(np.intp)]


def _write_gather_pairs(code: _Code) -> Any:
    builder, lanes, double = code.builder, code.types[2].lanes, ir.DoubleType()
    offsets = builder.fptosi(code.values[2], ir.VectorType(_INT, lanes))
    start, pairs = code.address(0, _FLOAT), ir.VectorType(double, lanes)(ir.Undefined)
    for lane in map(_INT, range(lanes)):
        address = builder.gep(start, [builder.extract_element(offsets, lane)])
        pair = builder.load(builder.bitcast(address, double.as_pointer()), align=4)
        pairs = builder.insert_element(pairs, pair, lane)
    values = builder.bitcast(pairs, ir.VectorType(_FLOAT, 2 * lanes))
    return cgutils.pack_array(
        builder, [code.shuffle(values, range(i, 2 * lanes, 2)) for i in (0, 1)]
    )


@_compiled(lambda array, at, offsets: types.UniTuple(offsets, 2), _write_gather_pairs)
def gather_pairs(array: Any, at: Any, offsets: Any) -> Any:
    """`gather` at `at` and at the position after it, in half the loads."""
    return gather(array, at, offsets), gather(array, at + 1, offsets)


@_compiled(_of_length("int"), lambda c: c.read(0, _INT, c.result.count))
def load_integers(array: Any, at: Any, lanes: int) -> Any:
    """Read an int32 array, as the start of sums for `add_products`."""
    return array.reshape(-1)[at : at + lanes].copy()


def _write_pair_products(code: _Code, left: Any) -> Any:
    builder, lanes, short = code.builder, code.result.count, ir.IntType(16)
    left = builder.bitcast(left, ir.VectorType(short, 2 * lanes))
    right = code.read(3, short, 2 * lanes)
    widened = ir.VectorType(_INT, 2 * lanes)
    products = builder.mul(builder.sext(left, widened), builder.sext(right, widened))
    even, odd = (code.shuffle(products, range(i, 2 * lanes, 2)) for i in (0, 1))
    return builder.add(code.values[0], builder.add(even, odd))


def _write_byte_products(code: _Code, left: Any) -> Any:
    builder, register = code.builder, ir.VectorType(_INT, LANES)
    instruction = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(register, [register] * 3), "llvm.x86.avx512.vpdpbusd.512"
    )
    operands = code.values[0], left, code.read(3, _INT, code.result.count)
    parts = [
        builder.call(instruction, [code.shuffle(v, range(i, i + LANES)) for v in operands])
        for i in range(0, code.result.count, LANES)
    ]
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        order = ir.VectorType(_INT, count)(list(range(count)))
        parts = [builder.shuffle_vector(*parts[i : i + 2], order) for i in range(0, len(parts), 2)]
    return parts[0]


def _write_products(code: _Code) -> Any:
    left = code.repeat(code.builder.load(code.address(1, _INT), align=1), code.result.count)
    is_bytes = code.types[1].dtype.bitwidth == 8
    return (_write_byte_products if is_bytes else _write_pair_products)(code, left)


@_compiled(lambda sums, *_: sums, _write_products)
def add_products(sums: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """Add to each lane the dot product of the 32 bits at `i` with that lane's 32 bits from `j`.

    They hold two int16 or, given `BYTE_PRODUCTS`, four uint8 on the left and four int8 on the
    right. x86 does either in one instruction: two or four times the work of a float multiply-add.
    """
    depth = 4 // left.itemsize
    groups = right.reshape(-1)[j : j + depth * len(sums)].reshape(-1, depth).astype(np.int32)
    return sums + groups @ left.reshape(-1)[i : i + depth]


@_compiled(_like_vector, lambda c: c.builder.sitofp(c.values[0], c.result))
def as_floats(sums: Any) -> Any:
    """Convert an integer vector."""
    return sums.astype(np.float32)


def padded(length: int, multiple: int = LANES) -> int:
    """Round a length up to whole vectors."""
    return -(-length // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> Any:
    """Allocate an array that starts on a cache line, where vectors load twice as fast."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    skip = -memory.__array_interface__["data"][0] % 64
    return memory[skip : skip + size].view(dtype).reshape(shape)
