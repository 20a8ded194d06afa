"""Find a value's bin by a table over its distance to the median, with little or no search."""

import math

import numpy as np

from fasttree.kernels.runtime import U8, Span, inline, kernel
from fasttree.kernels.runtime.intrinsics import float_bits, from_bits, single_bits
from fasttree.kernels.sorting import ordered

# A value's table cell comes from its distance to the median as a float32: the sign, 16 octaves
# and 7 bits within the octave.
HALF_TABLE = 2048
TABLE = 2 * HALF_TABLE + 1  # the last cell is NaN's
OUTER_BINS = 8  # at each end: narrower than a cell, so they keep their edges and their true ranges
FEWEST_SNAPPED_BINS = 192  # which also keeps `table_origin` the same


@inline
def _octave_step(distance: float) -> int:
    return int(single_bits(distance) & 0x7FFFFFFF) >> 16


@inline
def cell_of(value: float, centre: float, origin: int) -> int:
    """Return a value's table cell, which never falls as the value rises."""
    bits = np.int32(single_bits(value - centre + 0.0))  # all in 32 bits, for more lanes
    size = np.int32(bits & 0x7FFFFFFF)
    step = min(max(np.int32((size >> 16) - origin), np.int32(0)), np.int32(HALF_TABLE - 1))
    cell = np.int32(HALF_TABLE + (step ^ np.int32(bits >> 31)))
    return int(np.int32(TABLE - 1) if math.isnan(value) else cell)


@kernel
def bin_of(edges: Span[float], n_bins: int, value: float) -> int:
    """Return the first of n sorted edges that is not below the value, or else the last."""
    code = 0
    while n_bins > 1:
        half = n_bins >> 1
        code += half * (edges[code + half - 1] < value)
        n_bins -= half
    return code


@inline
def table_origin(edges: Span[float], n_bins: int, centre: float) -> int:
    """Place the table's octaves so that they reach all but the outermost edges."""
    skipped = n_bins >> 6
    reach = max(abs(edges[skipped] - centre), abs(edges[max(n_bins - 2 - skipped, 0)] - centre))
    return _octave_step(reach) + 2 - HALF_TABLE


@kernel
def fill_table(table: Span[U8], edges: Span[float], n_bins: int, centre: float) -> None:
    """Note for each cell the first bin that a value in it can have."""
    origin, start = table_origin(edges, n_bins, centre), 0
    for code in range(n_bins):
        stop = cell_of(edges[code], centre, origin) + 1
        for cell in range(start, stop):
            table[cell] = code
        start = stop
    for cell in range(start, TABLE - 1):
        table[cell] = n_bins - 1
    table[TABLE - 1] = n_bins


@kernel
def snap_edges(
    edges: Span[float], n_bins: int, centre: float, direct: Span[int], spare: Span[float]
) -> int:
    """Move the inner edges to the tops of their cells, if few merge, and return the number of bins.

    The table alone then gives the bins from `direct[0]` up to `direct[1]`. `spare` is scratch.
    """
    start, stop = OUTER_BINS - 1, n_bins - OUTER_BINS
    if n_bins < FEWEST_SNAPPED_BINS:
        return n_bins
    origin, tops, beyond = table_origin(edges, n_bins, centre), spare, spare + n_bins
    if cell_of(edges[stop - 1], centre, origin) == cell_of(edges[n_bins - 5], centre, origin):
        return n_bins
    for i in range(n_bins):
        tops[i], beyond[i] = edges[i], edges[n_bins - 5]
    for _ in range(64):  # bisect all at once
        for i in range(start, stop):
            low, high = ordered(float_bits(tops[i])), ordered(float_bits(beyond[i]))
            middle = from_bits(ordered((low & high) + ((low ^ high) >> 1)))
            same = cell_of(middle, centre, origin) == cell_of(edges[i], centre, origin)
            tops[i], beyond[i] = middle if same else tops[i], beyond[i] if same else middle
    count = last = start
    for i in range(start, n_bins):
        tops[count] = tops[i]
        count += tops[i] > tops[count - 1]
        last = count if i < stop else last
    if count < FEWEST_SNAPPED_BINS:
        return n_bins
    for i in range(n_bins):
        edges[i] = tops[i] if i < count else math.inf
    direct[0], direct[1] = OUTER_BINS, last
    return count
