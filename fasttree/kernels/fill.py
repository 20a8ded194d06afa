"""The inner loops of a histogram: add entries to the cells of a band's features."""

from typing import Any

from fasttree.kernels.binning import BAND, CODES, GROUP, group_codes
from fasttree.kernels.layouts import AHEAD, read_count, read_narrow, read_weighted, read_wide
from fasttree.kernels.runtime import U8, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import apart, clear, prefetch, span_at
from fasttree.kernels.runtime.vectors import add_lanes
from fasttree.kernels.state import Worker

TURN_ROWS, TURN_FEATURES = 4096, 16
# Features in any places; in whole quads side by side; and also with `FULL_PITCH` two-lane cells.
SCATTERED, ADJACENT, EVEN = 0, 1, 2
FULL_PITCH = CODES + 4  # the cells of a feature with many bins: so no two start at one page offset
ROWS_TO_TALLY, MOST_TALLIED = 2 * CODES, 0xFFFF  # for each class, and at a time
PAIR_TALLIES = BAND * CODES + 16  # with a line to spare, so that classes use different cache sets


@kernel
def _aim(work: Worker, item: int, table: Span[int]) -> int:
    """List the features `item = band << BAND | mask` in `work.aims`, and return how many they are.

    Each has two words: its place in the band, and the address of its cells.
    """
    aims, places, count = work.aims, work.job.places + (item >> BAND) * BAND, 0
    for j in range(BAND):
        if item >> j & 1:
            aims[2 * count], aims[2 * count + 1] = j, (table + places[j] * work.focus.width).address
            count += 1
    return count


@inline
def _fill_rows(
    read: Any,
    work: Worker,
    entries: Span[int],
    n: int,
    codes: Span[U8],
    aims: Span[int],
    count: int,
    order: int,
) -> None:
    """Add n entries to the cells of some aims. Knowing their `order` saves reading them."""
    job, width = work.job, work.focus.width
    stride, bits, row_bytes = job.stride, job.row_bits, job.bins.row_bytes
    rows, cell_bytes, cells = (
        (1 << bits) - 1,
        apart(8 * width),
        span_at(aims, aims[1], count * FULL_PITCH * width),
    )
    for i in range(n):
        prefetch(codes.address + (entries[(i + AHEAD) * stride] & rows) * row_bytes)
        own = apart(codes + (entries[i * stride] & rows) * row_bytes)
        lane, addend = read(entries, i * stride, bits, 0)
        for j in range(count if order == SCATTERED else 0):
            cell = aims[2 * j + 1] + own[aims[2 * j]] * cell_bytes
            add_lanes(span_at(aims, cell, width), lane, addend)
        for quad in range(0, TURN_FEATURES, 4):  # constant limits, so that both loops unroll
            if order != SCATTERED and quad < count:
                for j in range(4):
                    if order == EVEN:
                        at = 2 * (quad + j) * FULL_PITCH + apart(2 * own[quad + j])
                        add_lanes(cells + lane, at, addend)
                    else:
                        cell = aims[2 * (quad + j) + 1] + own[quad + j] * cell_bytes
                        add_lanes(span_at(aims, cell, width), lane, addend)


@inline
def _fill(read: Any, work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    """Add n entries to the histograms of some of a band's features.

    The features take turns, so that their cells and the turn's codes stay cached.
    """
    job, codes = work.job, group_codes(work.job.bins, (item >> BAND) * BAND // GROUP)
    for first in range(start, start + n, TURN_ROWS):
        for lane in range(0, job.stride, job.layout.lanes):
            entries, size = (
                job.entries + (first * job.stride + lane),
                min(TURN_ROWS, start + n - first),
            )
            aims, count = work.aims, _aim(work, item, table + lane * job.layout.real)
            while count:
                turn = min(count, TURN_FEATURES)
                whole = turn & -4
                if not whole or aims[2 * whole - 2] - aims[0] != whole - 1:
                    _fill_rows(read, work, entries, size, codes, aims, turn, SCATTERED)
                elif (
                    work.focus.width == 2
                    and aims[2 * whole - 1] - aims[1] == (whole - 1) * 16 * FULL_PITCH
                ):
                    _fill_rows(
                        read, work, entries, size, codes + aims[0], aims, turn := whole, EVEN
                    )
                else:
                    _fill_rows(
                        read, work, entries, size, codes + aims[0], aims, turn := whole, ADJACENT
                    )
                aims, count = aims + 2 * turn, count - turn


@kernel
def _tally(work: Worker, group: int, n_features: int, start: int, n: int) -> None:
    """Count n entries in `work.tallies[pair, feature, code]`, for the features from a group on."""
    job, tallies = work.job, work.tallies
    bits, row_bytes, entries = job.row_bits, job.bins.row_bytes, job.entries + start
    rows, codes = (1 << bits) - 1, group_codes(job.bins, group)
    for i in range(n):
        prefetch(codes.address + (entries[i + AHEAD] & rows) * row_bytes)
        own, slot = apart(codes + (entries[i] & rows) * row_bytes), entries[i] >> bits
        counts, one = apart(tallies + (slot >> 1) * PAIR_TALLIES), 1 << 16 * (slot & 1)
        for quad in range(0, BAND, 4):  # constant limits, so that both loops unroll
            if quad < n_features:
                for j in range(4):
                    counts[(quad + j) * CODES + own[quad + j]] += one


@kernel
def fill_counts(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    """Where it pays, count in 16 bits first: then a whole band's cells fit in the first cache.

    Two classes share a 32-bit tally, as some processors take twice as long over a narrower one.
    """
    job, slots, aims, count = work.job, work.focus.width, work.aims, _aim(work, item, table)
    lowest, size = aims[0] & -GROUP, (slots + 1) // 2 * PAIR_TALLIES
    n_features = aims[2 * count - 2] + 1 - lowest
    if job.stride > 1 or n < slots * ROWS_TO_TALLY or 3 * count < n_features:
        _fill(read_count, work, item, start, n, table)
        return
    work.tallies = room(job.arena, work.tallies, size)
    feature = (item >> BAND) * BAND + lowest
    for first in range(start, start + n, MOST_TALLIED):
        clear(work.tallies, size)
        _tally(work, feature // GROUP, n_features, first, min(MOST_TALLIED, start + n - first))
        for k in range(count):
            j = aims[2 * k] - lowest
            for slot in range(slots):
                cells = span_at(table, aims[2 * k + 1], CODES * slots) + slot
                counts = work.tallies + ((slot >> 1) * PAIR_TALLIES + j * CODES)
                for code in range(job.bins.n_bins[feature + j] + 1):
                    cells[code * slots] += counts[code] >> 16 * (slot & 1) & 0xFFFF


@kernel
def fill_weighted(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(read_weighted, work, item, start, n, table)


@kernel
def fill_narrow(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(read_narrow, work, item, start, n, table)


@kernel
def fill_wide(work: Worker, item: int, start: int, n: int, table: Span[int]) -> None:
    _fill(read_wide, work, item, start, n, table)
