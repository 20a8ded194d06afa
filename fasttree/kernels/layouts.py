"""What entries and cells hold, and the kernels that add the one to the other.

An entry has `lanes` words for each output. The low `row_bits` of the first hold the row, and in a
cell the same bits count rows, so adding an entry to a cell is one vector addition.

| layout   | entry                                  | cell, for each class or output          |
|----------|----------------------------------------|-----------------------------------------|
| counts   | slot·row                               | count                                   |
| weighted | slot·row, weight                       | count, weight                           |
| values   | square·row, sum                        | squares·count, sum                      |
| packed   | weight·row, sum                        | weight·count, sum                       |
| wide     | unbounded·row, sum, weight, square     | unbounded·count, sum, weight, squares   |
"""

from typing import Any

from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.intrinsics import copy
from fasttree.kernels.runtime.vectors import add_lanes
from fasttree.kernels.state import Worker

# Entries between a prefetch and its use, in a slow loop and in a quick one. The buffer is padded.
AHEAD, FAR_AHEAD = 24, 96


# Each of these returns where in a cell one output of an entry goes, and what it adds there.


@inline
def read_count(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return entries[at] >> bits, (1,)


@inline
def read_weighted(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return 2 * (entries[at] >> bits), (1, entries[at + 1])


@inline
def read_narrow(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return 2 * output, ((entries[at] & (-1 << bits)) + 1, entries[at + 1])


@inline
def read_wide(entries: Span[int], at: int, bits: int, output: int) -> Any:
    head = (entries[at] & (-1 << bits)) + 1
    return 4 * output, (head, entries[at + 1], entries[at + 2], entries[at + 3])


@inline
def _deposit(
    read: Any, work: Worker, table: Span[int], buckets: Span[I32], members: Span[I32], n: int
) -> None:
    """Add the node's entries numbered `members` to the cells numbered `buckets`."""
    job, width = work.job, work.focus.width
    stride, bits = job.stride, job.row_bits
    for output in range(job.target.n_outputs):
        entries = job.entries + (work.focus.start * stride + output * job.layout.lanes)
        for i in range(n):
            lane, addend = read(entries, members[i] * stride, bits, output)
            add_lanes(table, buckets[i] * width + lane, addend)


@kernel
def deposit_counts(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(read_count, work, table, to, of, n)


@kernel
def deposit_weighted(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(read_weighted, work, table, to, of, n)


@kernel
def deposit_narrow(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(read_narrow, work, table, to, of, n)


@kernel
def deposit_wide(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(read_wide, work, table, to, of, n)


@kernel
def decode_classes(work: Worker, n: int) -> None:
    """Derive the counts and weights of n positions from their lanes."""
    scan, lanes, slots = work.scan, work.job.layout.lanes, work.focus.pending.units.first_slots
    scan.counts, scan.weights = work.decoded, work.decoded + (lanes - 1) * scan.pitch
    for lane in range(lanes):
        out = work.decoded + lane * scan.pitch
        first = scan.sums + lane * scan.pitch
        if slots == 1:
            copy(out, first, n)
        else:
            second = first + lanes * scan.pitch
            for i in range(n):
                out[i] = first[i] + second[i]
        for slot in range(2, slots):
            own = first + slot * lanes * scan.pitch
            for i in range(n):
                out[i] += own[i]


@kernel
def decode_values(work: Worker, n: int) -> None:
    """Derive the counts, weights and squares of n positions from their lanes."""
    scan, layout, bits = work.scan, work.job.layout, work.job.row_bits
    heads, counts, upper = scan.sums, work.decoded, work.decoded + scan.pitch
    for i in range(n):
        counts[i], upper[i] = heads[i] & ((1 << bits) - 1), heads[i] >> bits
    scan.counts, scan.weights, scan.squares = counts, counts, upper
    if layout.lanes == 4:
        scan.weights, scan.squares = heads + 2 * scan.pitch, heads + 3 * scan.pitch
    elif layout.packed_weight:
        scan.weights = upper
