"""Loading and storing array elements, converted in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir

from ogive.cpu.code import INT, Value, Word
from ogive.cpu.vectors import Bundle, Vectors
from ogive.dtypes import FORMATS

_HALF_TO_SINGLE = 2.0**112


class Storage(NamedTuple):
    """How elements lie in memory."""

    # One of the four float dtypes, "int", "uint", "bool", or "mask" for booleans read as truth values.
    kind: str
    size: int
    swapped: bool = False
    # An input may also repeat one element (0), or have a gap after each (2).
    spacing: int = 1

    @property
    def pitch(self) -> int:
        return self.size * self.spacing


MASK = Storage("mask", 1)


def float_storage(dtype: str) -> Storage:
    return Storage(dtype, FORMATS[dtype].width // 8)


def load(vectors: Vectors, storage: Storage, address: Word, count: int) -> Bundle:
    """`count` vectors of successive elements."""
    step = vectors.lanes * storage.pitch
    return [_widen(vectors, storage, _load_bits(vectors, storage, address + i * step)) for i in range(count)]


def _load_bits(vectors: Vectors, storage: Storage, address: Word) -> Value:
    code, lanes, element = vectors.code, vectors.lanes, ir.IntType(8 * storage.size)
    if storage.spacing == 0:
        return vectors.splat(code.load(element, address))
    first = code.load(vectors.of(element), address)
    if storage.spacing == 1:
        return first
    # One element early, since the gap after the last element may lie outside the array's memory.
    second = code.load(vectors.of(element), address + (lanes - 1) * storage.size)
    return code.shuffle(first, second, [*range(0, lanes, 2), *range(lanes + 1, 2 * lanes, 2)])


def _widen(vectors: Vectors, storage: Storage, raw: Value) -> Value:
    builder, singles, words = vectors.builder, vectors.of(ir.FloatType()), vectors.of(INT)
    if storage.swapped:
        raw = vectors.code.intrinsic(f"llvm.bswap.v{vectors.lanes}i{8 * storage.size}", raw.type, [raw])
    if storage.kind in ("mask", "bool"):
        is_set = builder.icmp_unsigned(
            "!=", builder.zext(raw, vectors.bits), vectors.constant(vectors.bits, 0)
        )
        return is_set if storage.kind == "mask" else builder.uitofp(is_set, vectors.real)
    if storage.kind in ("int", "uint"):
        return (builder.sitofp if storage.kind == "int" else builder.uitofp)(raw, vectors.real)
    if storage.kind == "float64":
        return builder.fptrunc(builder.bitcast(raw, vectors.of(ir.DoubleType())), vectors.real)
    if storage.kind == "bfloat16":
        raw = builder.shl(builder.zext(raw, words), vectors.constant(words, 16))
    elif storage.kind == "float16" and vectors.code.target.has_float16:
        raw = builder.fpext(builder.bitcast(raw, vectors.of(ir.HalfType())), singles)
    elif storage.kind == "float16":
        raw = _from_float16_in_software(vectors, raw)
    return builder.fpext(builder.bitcast(raw, singles), vectors.real)


def store(vectors: Vectors, storage: Storage, bundle: Bundle, address: Word) -> None:
    """Store working-format values, rounded to nearest even."""
    builder = vectors.builder
    if storage.kind == "float16" and vectors.code.target.has_float16:
        bundle = [builder.fptrunc(vector, vectors.of(ir.HalfType())) for vector in bundle]
    elif storage.size == 2:
        narrow = _to_bfloat16 if storage.kind == "bfloat16" else _to_float16_in_software
        bundle = [narrow(vectors, builder.bitcast(vector, vectors.bits)) for vector in bundle]
        if len(bundle) % 2 == 0:
            # Two vectors narrow into one with a single pack.
            pairs = zip(bundle[::2], bundle[1::2], strict=True)
            bundle = [vectors.code.shuffle(a, b, range(2 * vectors.lanes)) for a, b in pairs]
        bundle = [
            builder.trunc(vector, ir.VectorType(ir.IntType(16), vector.type.count)) for vector in bundle
        ]
    step = bundle[0].type.count * storage.size
    for index, vector in enumerate(bundle):
        vectors.code.store(vector, address + index * step)


def in_any_order(storages: Sequence[Storage]) -> tuple[Callable[..., Bundle], Callable[..., None]]:
    """The quickest `load` and `store` that give an element the same lane in all of these arrays."""
    return (
        (_load_alternate, _store_alternate) if set(storages) == {float_storage("bfloat16")} else (load, store)
    )


def _load_alternate(vectors: Vectors, storage: Storage, address: Word, count: int) -> Bundle:
    """The even bfloat16 elements in one vector and the odd in the next, which takes no shuffle."""
    builder, step = vectors.builder, vectors.lanes * storage.size
    shift, upper = (vectors.constant(vectors.bits, n) for n in (16, 0xFFFF0000))
    pairs = [vectors.code.load(vectors.bits, address + i * step) for i in range(0, count, 2)]
    halves = [half for pair in pairs for half in (builder.shl(pair, shift), builder.and_(pair, upper))]
    return [builder.bitcast(half, vectors.real) for half in halves]


def _store_alternate(vectors: Vectors, storage: Storage, bundle: Bundle, address: Word) -> None:
    builder, shift = vectors.builder, vectors.constant(vectors.bits, 16)
    rounded = [_to_bfloat16(vectors, builder.bitcast(vector, vectors.bits)) for vector in bundle]
    for i in range(0, len(bundle), 2):
        pair = builder.or_(rounded[i], builder.shl(rounded[i + 1], shift))
        vectors.code.store(pair, address + i * vectors.lanes * storage.size)


def _round_off(vectors: Vectors, bits: Value, dropped: int) -> Value:
    builder = vectors.builder
    one, shift, almost_half = (
        vectors.constant(vectors.bits, n) for n in (1, dropped, (1 << dropped - 1) - 1)
    )
    is_odd = builder.and_(builder.lshr(bits, shift), one)
    return builder.lshr(builder.add(builder.add(bits, almost_half), is_odd), shift)


def _to_bfloat16(vectors: Vectors, bits: Value) -> Value:
    # A NaN cannot carry into the sign: one from 16-bit operands, or a fresh one, has clear low bits.
    return _round_off(vectors, bits, 16)


def _from_float16_in_software(vectors: Vectors, raw: Value) -> Value:
    builder, singles, words = vectors.builder, vectors.of(ir.FloatType()), vectors.of(INT)

    def bits(number: int) -> Value:
        return vectors.constant(words, number)

    wide = builder.zext(raw, words)
    magnitude = builder.shl(builder.and_(wide, bits(0x7FFF)), bits(13))
    finite = builder.fmul(builder.bitcast(magnitude, singles), vectors.constant(singles, _HALF_TO_SINGLE))
    is_finite = builder.icmp_signed("<", magnitude, bits(0x7C00 << 13))
    unsigned = builder.select(
        is_finite, builder.bitcast(finite, words), builder.or_(magnitude, bits(0x7F800000))
    )
    return builder.or_(unsigned, builder.shl(builder.lshr(wide, bits(15)), bits(31)))


def _to_float16_in_software(vectors: Vectors, single: Value) -> Value:
    builder = vectors.builder

    def bits(number: int) -> Value:
        return vectors.constant(vectors.bits, number)

    magnitude = builder.and_(single, bits(0x7FFFFFFF))
    # Beside ½, a float32's last place is the smallest float16, so one addition rounds a subnormal.
    beside_half = builder.fadd(builder.bitcast(magnitude, vectors.real), vectors.constant(vectors.real, 0.5))
    result = builder.sub(builder.bitcast(beside_half, vectors.bits), bits(0x3F000000))
    normal = _round_off(vectors, builder.sub(magnitude, bits(112 << 23)), 13)
    for start, value in ((113 << 23, normal), (143 << 23, bits(0x7C00)), (0x7F800001, bits(0x7E00))):
        result = builder.select(builder.icmp_signed(">=", magnitude, bits(start)), value, result)
    return builder.or_(result, builder.shl(builder.lshr(single, bits(31)), bits(15)))
