"""Find a value's bin by a table over its distance to a centre, with little or no search."""

import math

import numpy as np

from fasttree.kernels.runtime import U8, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import float_bits, from_bits, single_bits
from fasttree.kernels.sorting import ordered

# A value's table cell comes from its distance to a centre as a float32: the sign, 16 octaves and 7
# bits within the octave. For a skewed feature, it trades bits for octaves.
FINEST_SHIFT, COARSEST_SHIFT = 16, 19
HALF_TABLE = 2048
TABLE = 2 * HALF_TABLE + 1  # the last cell is NaN's
OUTER_BINS = 8  # at each end: narrower than a cell, so they keep their edges and their true ranges
FEWEST_SNAPPED_BINS = 192  # which also keeps the grid's origin the same


class Scale(Struct):
    """How a feature's values map to cells. `shift` is the bits of a float32 that play no part."""

    centre: float
    shift: int


@inline
def cell_of(value: float, grid: tuple[float, int, int]) -> int:
    """Return a value's table cell, which never falls as the value rises."""
    centre, shift, origin = grid
    bits = np.int32(single_bits(value - centre + 0.0))  # all in 32 bits, for more lanes
    size = np.int32(bits & 0x7FFFFFFF)
    step = min(
        max(np.int32(np.int32(size >> (shift & 31)) - origin), np.int32(0)),
        np.int32(HALF_TABLE - 1),
    )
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
def grid_of(edges: Span[float], n_bins: int, scale: Scale) -> tuple[float, int, int]:
    """Add an origin to a scale, from which the table reaches all but the outermost edges."""
    skipped, centre = n_bins >> 6, scale.centre
    reach = max(abs(edges[skipped] - centre), abs(edges[max(n_bins - 2 - skipped, 0)] - centre))
    return centre, scale.shift, ((single_bits(reach) & 0x7FFFFFFF) >> scale.shift) + 2 - HALF_TABLE


@kernel
def choose_scale(edges: Span[float], n_bins: int, median: float, scale: Scale) -> None:
    """Centre the table on the median, unless another scale tells many more edges apart."""
    most, best_centre, best_shift = -n_bins, median, FINEST_SHIFT
    for centre in (median, 0.0, edges[0] if math.isfinite(edges[0]) else 0.0):
        for shift in range(
            FINEST_SHIFT, COARSEST_SHIFT + 1 if most < n_bins - (n_bins >> 3) else 0
        ):
            scale.centre, scale.shift = centre, shift
            grid, count = grid_of(edges, n_bins, scale), 1
            for i in range(1, n_bins):
                count += cell_of(edges[i - 1], grid) < cell_of(edges[i], grid)
            if count > most + (n_bins >> 3):
                most, best_centre, best_shift = count, centre, shift
    scale.centre, scale.shift = best_centre, best_shift


@kernel
def fill_table(table: Span[U8], edges: Span[float], n_bins: int, scale: Scale) -> None:
    """Note for each cell the first bin that a value in it can have."""
    grid, start = grid_of(edges, n_bins, scale), 0
    for code in range(n_bins):
        stop = cell_of(edges[code], grid) + 1
        for cell in range(start, stop):
            table[cell] = code
        start = stop
    for cell in range(start, TABLE - 1):
        table[cell] = n_bins - 1
    table[TABLE - 1] = n_bins


@kernel
def snap_edges(
    edges: Span[float], n_bins: int, scale: Scale, direct: Span[int], spare: Span[float]
) -> int:
    """Move the inner edges to the tops of their cells, if few merge, and return the number of bins.

    The table alone then gives the bins from `direct[0]` up to `direct[1]`. `spare` is scratch.
    """
    start, stop = OUTER_BINS - 1, n_bins - OUTER_BINS
    if n_bins < FEWEST_SNAPPED_BINS:
        return n_bins
    grid, tops, beyond = grid_of(edges, n_bins, scale), spare, spare + n_bins
    if cell_of(edges[stop - 1], grid) == cell_of(edges[n_bins - 5], grid):
        return n_bins
    for i in range(n_bins):
        tops[i], beyond[i] = edges[i], edges[n_bins - 5]
    for _ in range(64):  # bisect all at once
        for i in range(start, stop):
            low, high = ordered(float_bits(tops[i])), ordered(float_bits(beyond[i]))
            middle = from_bits(ordered((low & high) + ((low ^ high) >> 1)))
            same = cell_of(middle, grid) == cell_of(edges[i], grid)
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
