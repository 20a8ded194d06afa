"""Turn raw columns into the flat array of bin codes."""

import math

import numpy as np

from fasttree.kernels.columns import Columns, in_order, read_block
from fasttree.kernels.edges import MAX_BINS, choose_edges, is_smooth
from fasttree.kernels.lookup import (
    TABLE,
    Scale,
    bin_of,
    cell_of,
    choose_scale,
    fill_table,
    grid_of,
    snap_edges,
)
from fasttree.kernels.picking import pick_within
from fasttree.kernels.runtime import I32, U8, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import (
    address_of,
    float_bits,
    from_bits,
    greater,
    lesser,
    rarely,
    span_at,
)
from fasttree.kernels.runtime.threads import lock, unlock
from fasttree.kernels.sorting import ordered

GROUP = 8  # features whose codes share one 64-bit word
BAND = 4 * GROUP  # features whose codes lie side by side, so that a row costs one cache miss
BLOCK = 1024  # rows read at a time
BLOCK_PITCH = BLOCK + 8  # an odd number of cache lines, so that features do not evict one another
CODES = MAX_BINS + 1


class Bins(Struct):
    """The codes, and each bin's least and greatest value (or limits on them), `pitch` a feature.

    `codes` holds each code twice: as `[feature, row]`, for the steps that read one feature of a
    node, and from `bands` on as `[band, row, row_bytes]`, for histograms.
    A feature's missing values have the code `n_bins[feature]`, whose least and greatest are NaN.
    A `coarse` feature has a bin with more than one value.
    """

    n_rows: int
    bands: int
    row_bytes: int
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
    scales: Span[Scale]
    direct: Span[int]  # for each feature, the range of bins that the table alone gives
    sample_rows: Span[I32]
    sample: Span[float]
    complete: bool
    even: bool
    task_rows: int
    # Each of these has one stretch for each member of the team.
    values: Span[float]
    cells: Span[I32]
    tables: Span[U8]
    ranges: Span[float]


@inline
def feature_codes(bins: Bins, feature: int) -> Span[U8]:
    """Return one feature's codes, by row."""
    return bins.codes + feature * bins.n_rows


@inline
def group_codes(bins: Bins, group: int) -> Span[U8]:
    """Return a group's codes, `row_bytes` apart."""
    band, place = group * GROUP // BAND, group * GROUP % BAND
    return bins.codes + (bins.bands + band * bins.n_rows * bins.row_bytes + place)


@inline
def _features_of(state: Binning, start: int, most: int) -> Span[int]:
    features = state.features + start
    return span_at(features, features.address, min(most, features.size))


@kernel
def sample_group(state: Binning, _: int, index: int) -> None:
    """Read the sample of up to `GROUP` features."""
    n, features = state.sample_rows.size, _features_of(state, index * GROUP, GROUP)
    out = span_at(state.sample, (state.sample + index * GROUP * n).address, features.size * n)
    read_block(state.columns, features, 0, state.sample_rows, n, out)


@kernel
def plan_feature(state: Binning, member: int, index: int) -> None:
    """Choose one feature's edges from its sorted sample, and snap them if given `values`."""
    feature, n = state.features[index], state.sample.size // state.features.size
    sample = state.sample + index * n
    while n and math.isnan(sample[n - 1]):
        n -= 1
    edges = state.edges + feature * state.bins.pitch
    state.bins.n_bins[feature] = choose_edges(sample, n, state.complete, state.even, edges)
    median, scale = sample[n >> 1] if n else 0.0, state.scales[feature]
    choose_scale(edges, state.bins.n_bins[feature], median if math.isfinite(median) else 0.0, scale)
    if state.values.size and is_smooth(sample, n):
        direct, spare = state.direct + 2 * feature, state.values + member * 2 * CODES
        state.bins.n_bins[feature] = snap_edges(
            edges, state.bins.n_bins[feature], scale, direct, spare
        )


@kernel
def _settle(edges: Span[float], n_bins: int, ranges: Span[float], code: int, value: float) -> int:
    """Return a value's bin, given one that is not above it, and widen its range."""
    code += value > edges[code]
    if value > edges[code]:
        code = bin_of(edges, n_bins, value)
    ranges[code] = lesser(value, ranges[code])
    ranges[CODES + code] = greater(value, ranges[CODES + code])
    return code


@kernel
def _encode_block(state: Binning, member: int, slot: int, feature: int, first: int, n: int) -> None:
    """Encode up to `BLOCK` values of a feature.

    The table almost always gives a direct bin, or with one comparison a bin that spans the value.
    """
    values, cells = state.values + slot * BLOCK_PITCH, state.cells + member * BLOCK
    table, ranges = state.tables + slot * TABLE, state.ranges + slot * 2 * CODES
    bins, scale = state.bins, state.scales[feature]
    edges, n_bins = state.edges + feature * bins.pitch, bins.n_bins[feature]
    codes, grid = feature_codes(bins, feature) + first, grid_of(edges, n_bins, scale)
    for i in range(n):
        cells[i] = cell_of(values[i], grid)
    start = state.direct[2 * feature]
    if start:
        for i in range(n):
            codes[i] = table[cells[i]]
        for j in range(pick_within(codes, n, state.direct[2 * feature + 1], start - 1, cells)):
            if codes[cells[j]] < n_bins:
                codes[cells[j]] = _settle(edges, n_bins, ranges, codes[cells[j]], values[cells[j]])
        return
    for i in range(n):
        value, code = values[i], table[cells[i]]
        code += value > edges[code]
        if rarely(value < ranges[code]) or rarely(value > ranges[CODES + code]):
            code = _settle(edges, n_bins, ranges, code, value)
        codes[i] = code


@kernel
def _interleave(bins: Bins, group: int, first: int, n: int, scratch: int) -> None:
    """Copy n rows of a group's codes from their features to their band, through n spare words."""
    woven, step = span_at(np.int64, scratch, n), bins.row_bytes >> 3
    band, pitch = group_codes(bins, group) + first * bins.row_bytes, bins.n_rows
    words = span_at(np.int64, band.address, band.size >> 3)
    codes = feature_codes(bins, group * GROUP) + first
    for i in range(n):
        word = 0
        for j in range(GROUP):  # past the last feature, this reads codes that nothing uses
            word |= codes[j * pitch + i] << 8 * j
        woven[i] = word
    for i in range(n):
        words[i * step] = woven[i]


@kernel
def _pool_ranges(state: Binning, slot: int, features: Span[int], widen: bool) -> None:
    """Start a task's ranges from those that other tasks have found, or `widen` those by its own."""
    bins = state.bins
    lock(address_of(state))
    for j in range(features.size):
        own = state.ranges + (slot + j) * 2 * CODES
        low, high = bins.low + features[j] * bins.pitch, bins.high + features[j] * bins.pitch
        edges, direct = state.edges + features[j] * bins.pitch, state.direct + 2 * features[j]
        for code in range(direct[0], direct[1]):
            low[code] = from_bits(ordered(ordered(float_bits(edges[code - 1] + 0.0)) + 1))
            high[code] = edges[code]
        for code in range(bins.n_bins[features[j]] + 1):
            if widen:
                low[code] = lesser(own[code], low[code])
                high[code] = greater(own[CODES + code], high[code])
            own[code], own[CODES + code] = low[code], high[code]
    unlock(address_of(state))


@kernel
def encode_band(state: Binning, member: int, index: int) -> None:
    """Encode `task_rows` rows of up to `BAND` features, which are in rising order."""
    bins, slot = state.bins, member * BAND
    n_bands = (state.features.size + BAND - 1) // BAND
    features = _features_of(state, index % n_bands * BAND, BAND)
    start = index // n_bands * state.task_rows
    stop = min(start + state.task_rows, bins.n_rows)
    for j in range(features.size):
        edges, n_bins = state.edges + features[j] * bins.pitch, bins.n_bins[features[j]]
        fill_table(state.tables + (slot + j) * TABLE, edges, n_bins, state.scales[features[j]])
    _pool_ranges(state, slot, features, False)
    values = state.values + slot * BLOCK_PITCH
    values = span_at(values, values.address, features.size * BLOCK_PITCH)
    for first in range(start, stop, BLOCK):
        n = min(BLOCK, stop - first)
        read_block(state.columns, features, first, in_order(), n, values)
        for j in range(features.size):
            _encode_block(state, member, slot + j, features[j], first, n)
            if j + 1 == features.size or features[j + 1] // GROUP != features[j] // GROUP:
                _interleave(bins, features[j] // GROUP, first, n, values.address)
    _pool_ranges(state, slot, features, True)
