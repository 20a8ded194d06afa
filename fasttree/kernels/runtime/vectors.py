"""Vector operations that LLVM would not find in a loop, in portable IR."""

from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

from fasttree.kernels.runtime.intrinsics import INT, VOID, intrinsic
from fasttree.kernels.runtime.lowering import BYTE, INT32, INT64, item_address

RANK_LANES, MASK_LANES = 16, 64
PAIR = ir.VectorType(INT64, 2)


class PairType(types.Type):
    """Two integers in one register."""

    def __init__(self) -> None:
        super().__init__("Pair")


extending.register_model(PairType)(
    lambda dmm, kind: extending.models.PrimitiveModel(dmm, kind, PAIR)
)


def _spread(builder: Any, value: Any, size: int) -> Any:
    """Return a vector with one value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, size)(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, size)(None))


@intrinsic
def add_lanes(_: Any, cells: Any, index: Any, lanes: Any) -> Any:
    """Add a tuple of integers to consecutive items of a span, as one vector."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        addend = ir.VectorType(INT64, len(lanes))(None)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            addend = builder.insert_element(addend, value, INT32(lane))
        address = item_address(builder, cells, args[0], args[1], len(lanes))
        pointer = builder.bitcast(address, addend.type.as_pointer())
        builder.store(builder.add(builder.load(pointer, align=8), addend), pointer, align=8)
        return context.get_dummy_value()

    return VOID(cells, INT, types.UniTuple(INT, len(lanes))), codegen


@intrinsic
def run_on(_: Any, out: Any, pitch: Any, before: Any, cells: Any, places: Any) -> Any:
    """Add the two lanes at each of four places to a pair of totals in turn, and return the last.

    The four running totals of one lane go to `out`, and those of the other to `out + pitch`.
    """

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def pick(a: Any, b: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(INT32, 4)(list(lanes)))

        def pointer(kind: Any, items: Any, index: Any, size: int) -> Any:
            address = item_address(builder, kind, items, index, size)
            return builder.bitcast(address, ir.VectorType(INT64, size).as_pointer())

        totals = [args[2]]
        for place in cgutils.unpack_tuple(builder, args[4]):
            cell = builder.load(pointer(cells, args[3], place, 2), align=8)
            totals.append(builder.add(totals[-1], cell))
        odd, even = pick(totals[1], totals[3], 0, 1, 2, 3), pick(totals[2], totals[4], 0, 1, 2, 3)
        builder.store(pick(odd, even, 0, 4, 2, 6), pointer(out, args[0], INT64(0), 4), align=8)
        builder.store(pick(odd, even, 1, 5, 3, 7), pointer(out, args[0], args[1], 4), align=8)
        return totals[-1]

    return before(out, INT, before, cells, types.UniTuple(INT, 4)), codegen


@intrinsic
def pair(_: Any, first: Any, second: Any) -> Any:
    """Return two integers as one vector, for `run_on`."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        half = builder.insert_element(PAIR(None), args[0], INT32(0))
        return builder.insert_element(half, args[1], INT32(1))

    return PairType()(INT, INT), codegen


@intrinsic
def count_below(_: Any, counts: Any, keys: Any, pivots: Any, n: Any) -> Any:
    """For each of the first `RANK_LANES` pivots, count the first n keys that are below it."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def lanes(kind: Any, value: Any, item: Any) -> Any:
            address = item_address(builder, kind, value, INT64(0), RANK_LANES)
            return builder.bitcast(address, ir.VectorType(item, RANK_LANES).as_pointer())

        against = builder.load(lanes(pivots, args[2], ir.DoubleType()), align=8)
        integers = ir.VectorType(INT64, RANK_LANES)
        total = cgutils.alloca_once_value(builder, integers(None))
        with cgutils.for_range(builder, args[3]) as loop:
            address = item_address(builder, keys, args[1], loop.index)
            key = builder.load(builder.bitcast(address, ir.DoubleType().as_pointer()))
            key = _spread(builder, key, RANK_LANES)
            below = builder.zext(builder.fcmp_ordered("<", key, against), integers)
            builder.store(builder.add(builder.load(total), below), total)
        builder.store(builder.load(total), lanes(counts, args[0], INT64), align=8)
        return context.get_dummy_value()

    return VOID(counts, keys, pivots, INT), codegen


@intrinsic
def mask_within(_: Any, codes: Any, first: Any, last: Any) -> Any:
    """Set a bit for each of `MASK_LANES` bytes that lies from `first` up to `last`, modulo 256."""

    def codegen(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = item_address(builder, codes, args[0], INT64(0), MASK_LANES)
        pointer = builder.bitcast(address, ir.VectorType(BYTE, MASK_LANES).as_pointer())
        low, high = (_spread(builder, builder.trunc(end, BYTE), MASK_LANES) for end in args[1:])
        above = builder.sub(builder.load(pointer, align=1), low)
        return builder.bitcast(builder.icmp_unsigned("<=", above, builder.sub(high, low)), INT64)

    return INT(codes, INT, INT), codegen
