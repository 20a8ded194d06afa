"""Turn raw columns into the flat array of bin codes."""

import math

from fasttree.kernels.columns import Columns
from fasttree.kernels.edges import MAX_BINS, choose_edges
from fasttree.kernels.runtime import I32, U8, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import (
    address_of,
    greater,
    lesser,
    single_bits,
)
from fasttree.kernels.runtime.threads import lock, unlock

GROUP = 8  # features whose codes share one 64-bit word
BAND = 4 * GROUP  # features that one task encodes: their tables stay in the second-level cache
BLOCK = 1024  # rows read at a time
# A value's table cell comes from its distance to the median as a float32: the sign, 16 octaves
# and 7 bits within the octave.
HALF_TABLE = 2048
TABLE = 2 * HALF_TABLE + 1  # the last cell is NaN's
CODES = MAX_BINS + 1


class Bins(Struct):
    """Codes as `[group, row, GROUP]`, and each bin's least and greatest value, `pitch` a feature.

    A feature's missing values have the code `n_bins[feature]`, whose least and greatest are NaN.
    A `coarse` feature has a bin with more than one value.
    """

    n_rows: int
    pitch: int
    codes: Span[U8]
    n_bins: Span[int]
    low: Span[float]
    high: Span[float]
    coarse: Span[U8]


class Binning(Struct):
    """The state of the three tasks that make `Bins`."""

    lock: int
    columns: Ref[Columns]
    bins: Ref[Bins]
    features: Span[int]
    edges: Span[float]
    centres: Span[float]
    sample_rows: Span[I32]
    sample: Span[float]
    complete: bool
    task_rows: int
    iota: Span[I32]
    # Each of these has one stretch for each member of the team.
    values: Span[float]
    cells: Span[I32]
    tables: Span[U8]
    ranges: Span[float]


@kernel
def sample_feature(state: Binning, _: int, index: int) -> None:
    """Read one feature's sample."""
    n, columns = state.sample_rows.size, state.columns
    columns.read(columns, state.features[index], 0, state.sample_rows, n, state.sample + index * n)


@kernel
def plan_feature(state: Binning, _: int, index: int) -> None:
    """Choose one feature's edges from its sorted sample."""
    feature, n = state.features[index], state.sample.size // state.features.size
    sample = state.sample + index * n
    while n and math.isnan(sample[n - 1]):
        n -= 1
    edges = state.edges + feature * state.bins.pitch
    state.bins.n_bins[feature] = choose_edges(sample, n, state.complete, edges)
    state.centres[feature] = sample[n >> 1] if n and math.isfinite(sample[n >> 1]) else 0.0


@inline
def _octave_step(distance: float) -> int:
    return int(single_bits(distance) & 0x7FFFFFFF) >> 16


@inline
def _cell(value: float, centre: float, origin: int) -> int:
    """Return a value's table cell, which never falls as the value rises."""
    step = min(max(_octave_step(value - centre) - origin, 0), HALF_TABLE - 1)
    cell = HALF_TABLE - 1 - step if value < centre else HALF_TABLE + step
    return TABLE - 1 if math.isnan(value) else cell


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
def _origin(edges: Span[float], n_bins: int, centre: float) -> int:
    """Place the table's octaves so that they reach all but the outermost edges."""
    skipped = n_bins >> 6
    reach = max(abs(edges[skipped] - centre), abs(edges[max(n_bins - 2 - skipped, 0)] - centre))
    return _octave_step(reach) + 2 - HALF_TABLE


@kernel
def _fill_table(table: Span[U8], edges: Span[float], n_bins: int, centre: float) -> None:
    """Note for each cell the first bin that a value in it can have."""
    origin, start = _origin(edges, n_bins, centre), 0
    for code in range(n_bins):
        stop = _cell(edges[code], centre, origin) + 1
        for cell in range(start, stop):
            table[cell] = code
        start = stop
    for cell in range(start, TABLE - 1):
        table[cell] = n_bins - 1
    table[TABLE - 1] = n_bins


@kernel
def _encode_block(state: Binning, member: int, slot: int, feature: int, first: int, n: int) -> None:
    """Encode up to `BLOCK` rows of a feature, and widen its bins' ranges."""
    values, cells = state.values + member * BLOCK, state.cells + member * BLOCK
    table, ranges = state.tables + slot * TABLE, state.ranges + slot * 2 * CODES
    bins, centre = state.bins, state.centres[feature]
    edges, n_bins = state.edges + feature * bins.pitch, bins.n_bins[feature]
    codes = bins.codes + (((feature >> 3) * bins.n_rows + first) * GROUP + (feature & 7))
    state.columns.read(state.columns, feature, first, state.iota, n, values)
    origin = _origin(edges, n_bins, centre)
    for i in range(n):
        cells[i] = _cell(values[i], centre, origin)
    for i in range(n):
        value, code = values[i], table[cells[i]]
        code += value > edges[code]
        if value > edges[code]:
            code += 1
            if value > edges[code]:
                code = bin_of(edges, n_bins, value)
        codes[i * GROUP] = code
        low, high = ranges[2 * code], ranges[2 * code + 1]
        ranges[2 * code], ranges[2 * code + 1] = lesser(value, low), lesser(-value, high)


@kernel
def encode_band(state: Binning, member: int, index: int) -> None:
    """Encode `task_rows` rows of up to `BAND` features."""
    bins = state.bins
    n_bands = (state.features.size + BAND - 1) // BAND
    features = state.features + index % n_bands * BAND
    width = min(BAND, features.size)
    start = index // n_bands * state.task_rows
    stop = min(start + state.task_rows, bins.n_rows)
    for j in range(width):
        feature, slot = features[j], member * BAND + j
        edges, n_bins = state.edges + feature * bins.pitch, bins.n_bins[feature]
        _fill_table(state.tables + slot * TABLE, edges, n_bins, state.centres[feature])
        ranges = state.ranges + slot * 2 * CODES
        for at in range(2 * n_bins):
            ranges[at] = math.inf
    for first in range(start, stop, BLOCK):
        for j in range(width):
            n = min(BLOCK, stop - first)
            _encode_block(state, member, member * BAND + j, features[j], first, n)
    lock(address_of(state))
    for j in range(width):
        ranges = state.ranges + (member * BAND + j) * 2 * CODES
        low, high = bins.low + features[j] * bins.pitch, bins.high + features[j] * bins.pitch
        for code in range(bins.n_bins[features[j]]):
            low[code] = lesser(ranges[2 * code], low[code])
            high[code] = greater(-ranges[2 * code + 1], high[code])
    unlock(address_of(state))
