"""Operations that Numba lacks, in portable LLVM IR. They exist only inside kernels."""

import mmap
import os
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

from fasttree.kernels.runtime.lowering import (
    ADDRESS,
    INT32,
    INT64,
    KernelType,
    SpanType,
    call_c,
    call_kernel,
    item_address,
    widened,
)

INT, FLOAT, VOID = types.int64, types.float64, types.none
HUGE_BLOCK = 1 << 22
TASK = KernelType(VOID, (INT, INT, INT))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Make an intrinsic. Its callers do not pass the definition's first argument."""
    return extending.intrinsic(definition)


def _simple(name: str, sig: Any, emit: Callable[..., Any]) -> Any:
    """Make an intrinsic of one or two scalars, with a fixed signature."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        result = emit(builder, *args)
        return context.get_dummy_value() if sig.return_type == VOID else result

    def unary(_: Any, a: Any) -> Any:
        return sig, codegen

    def binary(_: Any, a: Any, b: Any) -> Any:
        return sig, codegen

    definition = unary if len(sig.args) == 1 else binary
    definition.__name__ = name
    return intrinsic(definition)


def _prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, ADDRESS)
    call_c(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(3), INT32(1))


def _bit_length(builder: Any, value: Any) -> Any:
    return builder.sub(INT64(64), builder.ctlz(value, cgutils.false_bit))


def _calloc(builder: Any, size: Any) -> Any:
    block = builder.ptrtoint(call_c(builder, "PyMem_RawCalloc", ADDRESS, size, INT64(1)), INT64)
    if sys.platform == "linux":  # as NumPy does, or page faults take longer than the work
        with builder.if_then(builder.icmp_signed(">=", size, INT64(HUGE_BLOCK))):
            page = builder.inttoptr(builder.and_(block, INT64(-mmap.PAGESIZE)), ADDRESS)
            call_c(builder, "madvise", INT32, page, size, INT32(mmap.MADV_HUGEPAGE))
    return block


def _free(builder: Any, address: Any) -> None:
    call_c(builder, "PyMem_RawFree", ir.VoidType(), builder.inttoptr(address, ADDRESS))


def _atomic(operation: str) -> Callable[..., Any]:
    def emit(builder: Any, address: Any, value: Any) -> Any:
        pointer = builder.inttoptr(address, INT64.as_pointer())
        return builder.atomic_rmw(operation, pointer, value, "acq_rel")

    return emit


def _atomic_read(builder: Any, address: Any) -> Any:
    return builder.load_atomic(builder.inttoptr(address, INT64.as_pointer()), "acquire", 8)


def _single_bits(builder: Any, value: Any) -> Any:
    return builder.sext(builder.bitcast(builder.fptrunc(value, ir.FloatType()), INT32), INT64)


def _mix(builder: Any, seed: Any, salt: Any) -> Any:
    """SplitMix64's step and finaliser, cut to 63 bits."""
    value = builder.add(seed, builder.mul(builder.add(salt, INT64(1)), INT64(0x9E3779B97F4A7C15)))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        value = builder.mul(builder.xor(value, builder.lshr(value, INT64(shift))), INT64(factor))
    return builder.lshr(value, INT64(1))


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _rarely(builder: Any, condition: Any) -> Any:
    return call_c(builder, "llvm.expect.i1", condition.type, condition, cgutils.false_bit)


either_nan = _simple(
    "either_nan",
    types.boolean(FLOAT, FLOAT),
    lambda builder, a, b: builder.fcmp_unordered("uno", a, b),
)
rarely = _simple("rarely", types.boolean(types.boolean), _rarely)  # keeps a branch a branch
prefetch = _simple("prefetch", VOID(INT), _prefetch)
bit_length = _simple("bit_length", INT(INT), _bit_length)
trailing_zeros = _simple(
    "trailing_zeros", INT(INT), lambda builder, x: builder.cttz(x, cgutils.true_bit)
)
byte_swap = _simple("byte_swap", INT(INT), lambda builder, x: builder.bswap(x))
shift_right = _simple("shift_right", INT(INT, INT), lambda builder, x, n: builder.lshr(x, n))
wrapping_sub = _simple("wrapping_sub", INT(INT, INT), lambda builder, a, b: builder.sub(a, b))
mix = _simple("mix", INT(INT, INT), _mix)
float_bits = _simple("float_bits", INT(FLOAT), lambda builder, x: builder.bitcast(x, INT64))
single_bits = _simple("single_bits", INT(FLOAT), _single_bits)
from_bits = _simple("from_bits", FLOAT(INT), lambda builder, x: builder.bitcast(x, ir.DoubleType()))
# One instruction each. Where the first argument is NaN, they return the second.
lesser = _simple("lesser", FLOAT(FLOAT, FLOAT), _choose("<"))
greater = _simple("greater", FLOAT(FLOAT, FLOAT), _choose(">"))
calloc = _simple("calloc", INT(INT), _calloc)
free = _simple("free", VOID(INT), _free)
# Both take the address of an int64, and return what it held before.
atomic_add = _simple("atomic_add", INT(INT, INT), _atomic("add"))
atomic_swap = _simple("atomic_swap", INT(INT, INT), _atomic("xchg"))
atomic_read = _simple("atomic_read", INT(INT), _atomic_read)


@intrinsic
def give_way(_: Any) -> Any:
    """Let another thread have this core."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda context, builder, sig, args: call_c(builder, name, INT32)


@intrinsic
def to_float(_: Any, value: Any) -> Any:
    """`float`, for loops that should vectorise. Before AVX-512, x86 converts by two halves."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        features, double = context.codegen().magic_tuple()[2], ir.DoubleType()
        if "+sse2" not in features or "+avx512dq" in features:
            return builder.sitofp(args[0], double)
        low = builder.or_(builder.and_(args[0], INT64(0xFFFFFFFF)), INT64(0x4330000000000000))
        high = builder.xor(builder.lshr(args[0], INT64(32)), INT64(0x4530000080000000))
        upper = builder.fsub(builder.bitcast(high, double), double(2.0**84 + 2.0**63 + 2.0**52))
        return builder.fadd(upper, builder.bitcast(low, double))

    return FLOAT(INT), codegen


@intrinsic
def peek(_: Any, address: Any, kind: Any) -> Any:
    """Read a value of a NumPy scalar type at any address, aligned or not."""
    stored = kind.instance_type
    result = stored if stored == types.uint64 else widened(stored)

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], context.get_value_type(stored).as_pointer())
        return context.cast(builder, builder.load(pointer, align=1), stored, result)

    return result(INT, kind), codegen


@intrinsic
def span_at(_: Any, like: Any, address: Any, size: Any) -> Any:
    """Return a span at an address, with the items of another span or of a NumPy scalar type."""
    kind = like if isinstance(like, SpanType) else SpanType(like.instance_type)

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return cgutils.pack_struct(builder, [builder.inttoptr(args[1], ADDRESS), args[2]])

    return kind(like, INT, INT), codegen


@intrinsic
def apart(_: Any, value: Any) -> Any:
    """Return the same integer or span, which LLVM then cannot fold into worse addressing."""

    def hide(builder: Any, word: Any) -> Any:
        return builder.asm(ir.FunctionType(word.type, [word.type]), "", "=r,0", [word], False)

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if value == INT:
            return hide(builder, args[0])
        return builder.insert_value(args[0], hide(builder, builder.extract_value(args[0], 0)), 0)

    return value(value), codegen


@intrinsic
def item_size(_: Any, items: Any) -> Any:
    """Return the bytes in one item of a span."""
    return INT(items), lambda *_: INT64(items.stored.bitwidth // 8)


def _extent(builder: Any, kind: SpanType, value: Any, count: Any) -> tuple[Any, Any]:
    """Return the address and the bytes of a span's first items, checked like any access."""
    with builder.if_then(builder.icmp_signed(">", count, INT64(0))):
        item_address(builder, kind, value, builder.sub(count, INT64(1)))
    return builder.extract_value(value, 0), builder.mul(count, INT64(kind.stored.bitwidth // 8))


@intrinsic
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy the first items of one span to another. They may overlap."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        to, size = _extent(builder, target, args[0], args[2])
        cgutils.raw_memmove(builder, to, _extent(builder, target, args[1], args[2])[0], size, 1)
        return context.get_dummy_value()

    return VOID(target, target, INT), codegen


@intrinsic
def clear(_: Any, target: Any, count: Any) -> Any:
    """Set the first items of a span to zero."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cgutils.memset(builder, *_extent(builder, target, *args), 0)
        return context.get_dummy_value()

    return VOID(target, INT), codegen


@intrinsic
def address_of(_: Any, pointer: Any) -> Any:
    """Return the address of a struct or a kernel, which is 0 for a field that was never set."""
    return INT(pointer), lambda context, builder, sig, args: builder.ptrtoint(args[0], INT64)


@intrinsic
def run_task(_: Any, task: Any, state: Any, member: Any, index: Any) -> Any:
    """Call the task at an address, and tell whether it ended without an exception."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        status, _ = call_kernel(
            context, builder, TASK, builder.inttoptr(args[0], ADDRESS), args[1:]
        )
        return builder.not_(status.is_error)

    return types.boolean(INT, INT, INT, INT), codegen


@intrinsic
def assign(_: Any, target: Any, source: Any) -> Any:
    """Copy one struct over another."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        cgutils.raw_memmove(builder, args[0], args[1], INT64(target.bitwidth // 8), 1)
        return context.get_dummy_value()

    return VOID(target, target), codegen
