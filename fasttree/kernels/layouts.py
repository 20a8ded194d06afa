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

import numpy as np

from fasttree.kernels.binning import GROUP
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.intrinsics import add_lanes, copy, peek, prefetch
from fasttree.kernels.state import Worker

AHEAD = 24  # entries between a prefetch and its use; the buffer is padded by as many
ALL_FEATURES = (1 << GROUP) - 1


# Each of these returns where in a cell one output of an entry goes, and what it adds there.


@inline
def _count(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return entries[at] >> bits, (1,)


@inline
def _weighted(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return 2 * (entries[at] >> bits), (1, entries[at + 1])


@inline
def _narrow(entries: Span[int], at: int, bits: int, output: int) -> Any:
    return 2 * output, ((entries[at] & (-1 << bits)) + 1, entries[at + 1])


@inline
def _wide(entries: Span[int], at: int, bits: int, output: int) -> Any:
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


@inline
def _fill_rows(
    read: Any, work: Worker, group: int, mask: int, start: int, n: int, table: Span[int], width: int
) -> None:
    job = work.job
    stride, bits = job.stride, job.row_bits
    rows = (1 << bits) - 1
    codes = job.bins.codes.address + group * job.bins.n_rows * GROUP
    at = job.places + group * GROUP
    a, b, c, d = at[0] * width, at[1] * width, at[2] * width, at[3] * width
    e, f, g, h = at[4] * width, at[5] * width, at[6] * width, at[7] * width
    for output in range(job.target.n_outputs):
        entries = job.entries + (start * stride + output * job.layout.lanes)
        for i in range(n):
            prefetch(codes + (entries[(i + AHEAD) * stride] & rows) * GROUP)
            word = peek(codes + (entries[i * stride] & rows) * GROUP, np.int64)
            lane, addend = read(entries, i * stride, bits, output)
            cells = table + lane
            if mask & 1:
                add_lanes(cells, a + (word & 255) * width, addend)
            if mask & 2:
                add_lanes(cells, b + (word >> 8 & 255) * width, addend)
            if mask & 4:
                add_lanes(cells, c + (word >> 16 & 255) * width, addend)
            if mask & 8:
                add_lanes(cells, d + (word >> 24 & 255) * width, addend)
            if mask & 16:
                add_lanes(cells, e + (word >> 32 & 255) * width, addend)
            if mask & 32:
                add_lanes(cells, f + (word >> 40 & 255) * width, addend)
            if mask & 64:
                add_lanes(cells, g + (word >> 48 & 255) * width, addend)
            if mask & 128:
                add_lanes(cells, h + (word >> 56 & 255) * width, addend)


@inline
def _fill(read: Any, work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    """Add n entries to the histograms of the features `item = group << GROUP | mask`."""
    group, mask, width = item >> GROUP, item & ALL_FEATURES, work.focus.width
    if mask == ALL_FEATURES and width == 2:  # as constants, these leave nothing but the additions
        _fill_rows(read, work, group, ALL_FEATURES, start, n, table, 2)
    else:
        _fill_rows(read, work, group, mask, start, n, table, width)


@kernel
def fill_counts(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(_count, work, item, start, n, table)


@kernel
def fill_weighted(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(_weighted, work, item, start, n, table)


@kernel
def fill_narrow(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(_narrow, work, item, start, n, table)


@kernel
def fill_wide(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(_wide, work, item, start, n, table)


@kernel
def deposit_counts(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(_count, work, table, to, of, n)


@kernel
def deposit_weighted(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(_weighted, work, table, to, of, n)


@kernel
def deposit_narrow(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(_narrow, work, table, to, of, n)


@kernel
def deposit_wide(work: Worker, table: Span[int], to: Span[I32], of: Span[I32], n: int) -> None:
    _deposit(_wide, work, table, to, of, n)


@kernel
def decode_classes(work: Worker, n: int) -> None:
    """Derive the counts and weights of n positions from their lanes."""
    scan, lanes, slots = work.scan, work.job.layout.lanes, work.focus.pending.units.first_slots
    scan.counts, scan.weights = work.decoded, work.decoded + (lanes - 1) * scan.pitch
    for lane in range(lanes):
        out = work.decoded + lane * scan.pitch
        so_far = scan.sums + lane * scan.pitch
        if slots == 1:
            copy(out, so_far, n)
        for slot in range(1, slots):
            own = scan.sums + (slot * lanes + lane) * scan.pitch
            for i in range(n):
                out[i] = so_far[i] + own[i]
            so_far = out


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
