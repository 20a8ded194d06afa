"""Make a node's entries: fixed-point statistics that use all the bits its rows leave.

A child keeps its parent's entries until they become too coarse for it, as they do once an outlier
has been split off. Scales are powers of two, so whole weights and targets stay exact. Only maxima
and minima of floats are taken, so nothing depends on the order of the rows.
"""

import math

import numpy as np

from fasttree.kernels.rows import read_rows
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import (
    address_of,
    bit_length,
    float_bits,
    from_bits,
    greater,
    lesser,
)
from fasttree.kernels.runtime.threads import lock, unlock
from fasttree.kernels.sorting import ordered
from fasttree.kernels.state import CHUNK, Worker, join, share

BLOCK = 8 * CHUNK  # entries in one task
# A gradient's square g²/h has no natural limit. Beyond 2^20 times the usual, it counts as infinite.
SQUARE_HEADROOM = 20
# Places in `focus.extremes`. Each output has two: its greatest value, and its least, negated.
HEAVIEST, STEEPEST, OUTPUTS = 0, 1, 2


@inline
def _scale(largest: float, bits: int) -> float:
    """Return the power of two that takes `largest` as near below 2^bits as a float allows."""
    exponent = (float_bits(largest) >> 52) - 1022
    return float(from_bits((min(max(bits - exponent, -1022), 1023) + 1023) << 52))


@inline
def _block_rows(work: Worker, first: int, n: int) -> None:
    """Put the rows of n entries in `work.rows`. The root's entries do not hold them yet."""
    job, rows = work.job, work.rows
    if address_of(work.focus.pending.node.parent) or work.focus.pending.fresh:
        read_rows(work, first, work.iota, n)
    elif job.rows.size:
        source = job.rows + first
        for i in range(n):
            rows[i] = source[i]
    else:
        for i in range(n):
            rows[i] = first + i


@inline
def _widen(work: Worker, place: int, value: float) -> None:
    extremes = work.focus.extremes
    if value > extremes[place]:
        lock(address_of(work.focus))
        extremes[place] = greater(value, extremes[place])
        unlock(address_of(work.focus))


@kernel
def _measure_block(lead: Worker, member: int, index: int) -> None:
    """Widen `focus.extremes` to one block's weights and values."""
    work = join(lead, member)
    target, rows, ratios = work.job.target, work.rows, work.values
    weights, values, n_outputs = target.weights, target.values, target.n_outputs
    for first in range(index * BLOCK, min((index + 1) * BLOCK, work.focus.n), CHUNK):
        n = min(CHUNK, work.focus.n - first)
        _block_rows(work, first, n)
        heaviest = steepest = 0
        for i in range(n if weights.size else 0):
            heaviest = max(heaviest, float_bits(weights[rows[i]]))
        _widen(work, HEAVIEST, from_bits(heaviest))
        for output in range(n_outputs if values.size else 0):
            for i in range(n):
                ratios[i] = values[rows[i] * n_outputs + output]
            if target.gradients:
                for i in range(n):
                    steepest = max(steepest, float_bits(abs(ratios[i])))
                _widen(work, STEEPEST, from_bits(steepest))
                if work.focus.extremes[OUTPUTS] > -work.focus.extremes[OUTPUTS + 1]:
                    break  # the steps g/h are only needed to tell whether all are equal
                for i in range(n):
                    ratios[i] /= greater(weights[rows[i]], 1e-300)
            most = least = ordered(float_bits(ratios[0]))  # integer maxima vectorise
            for i in range(n):
                key = ordered(float_bits(ratios[i]))
                most, least = max(most, key), min(least, key)
            _widen(work, OUTPUTS + 2 * output, from_bits(ordered(most)))
            _widen(work, OUTPUTS + 2 * output + 1, -from_bits(ordered(least)))


@kernel
def measure_extremes(work: Worker) -> None:
    """Set `focus.extremes` to those of the node's rows."""
    focus, target = work.focus, work.job.target
    focus.extremes = room(work.job.arena, focus.extremes, OUTPUTS + 2 * target.n_outputs)
    for place in range(OUTPUTS + 2 * target.n_outputs):
        focus.extremes[place] = -math.inf
    share(work, _measure_block, (focus.n + BLOCK - 1) // BLOCK)


@inline
def _choose_weight_scale(work: Worker, bits: int) -> None:
    units = work.focus.pending.units
    units.weight_scale = units.heaviest = 1.0
    if work.job.target.weights.size:
        units.weight_scale = _scale(work.focus.extremes[HEAVIEST], bits)
        units.heaviest = max(work.focus.extremes[HEAVIEST] * units.weight_scale, 1.0)


@kernel
def _write_classes(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    job, rows, scale = work.job, work.rows, work.focus.pending.units.weight_scale
    slots, weights, n_outputs = job.target.slots, job.target.weights, job.target.n_outputs
    stride, bits = job.stride, job.row_bits
    for first in range(index * BLOCK, min((index + 1) * BLOCK, work.focus.n), CHUNK):
        n = min(CHUNK, work.focus.n - first)
        _block_rows(work, first, n)
        for output in range(n_outputs):
            entries = job.entries + (
                (work.focus.start + first) * stride + output * job.layout.lanes
            )
            for i in range(n):
                entries[i * stride] = slots[rows[i] * n_outputs + output] << bits | rows[i]
            for i in range(n if weights.size else 0):
                entries[i * stride + 1] = int(np.ceil(greater(weights[rows[i]] * scale, 1.0)))


@kernel
def write_classes(work: Worker, count: int) -> None:
    """Write class entries for `focus.extremes`, so that `count` of them can be added up."""
    units, root = work.focus.pending.units, work.job.root.units
    _choose_weight_scale(work, 62 - bit_length(count))
    units.n_slots, units.first_slots = root.n_slots, root.first_slots
    units.sum_scale = units.weight_scale
    share(work, _write_classes, (work.focus.n + BLOCK - 1) // BLOCK)


@kernel
def quantise_counts(work: Worker) -> None:
    """Make the entries of unweighted classes."""
    write_classes(work, work.focus.n)


@kernel
def quantise_weighted(work: Worker) -> None:
    """Make the entries of weighted classes."""
    measure_extremes(work)
    write_classes(work, work.focus.n)


@inline
def _centre(work: Worker, output: int) -> float:
    extremes = work.focus.extremes + (OUTPUTS + 2 * output)
    return extremes[0] / 2 - extremes[1] / 2 if work.job.target.centred else 0.0


@inline
def _write_sums(work: Worker, entries: Span[int], n: int, output: int) -> None:
    """Write one output's sums, and add their squares to `work.values`."""
    target, units, rows, squares = work.job.target, work.focus.pending.units, work.rows, work.values
    values, weights, n_outputs = target.values + output, target.weights, target.n_outputs
    centre, stride, scale = _centre(work, output), work.job.stride, units.sum_scale
    weighs, per_weight = weights.size > 0 and not target.gradients, units.weight_scale
    if target.gradients:
        scale = -scale
    elif weighs:
        scale /= per_weight
    upward = not (target.centred or target.gradients)  # so that no positive count becomes 0
    for i in range(n):
        exact = (values[rows[i] * n_outputs] - centre) * scale
        if weighs:
            exact *= weights[rows[i]] * per_weight
        stored = np.ceil(exact) if upward else np.rint(exact)
        entries[i * stride] = rows[i]
        entries[i * stride + 1] = int(stored)
        squares[i] = (squares[i] if output else 0.0) + stored * stored


@kernel
def _write_values(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    job, units, rows, squares = work.job, work.focus.pending.units, work.rows, work.values
    stride, bits, lanes, weights = job.stride, job.row_bits, job.layout.lanes, job.target.weights
    square_scale, weight_scale = units.square_scale, units.weight_scale
    lightest, limit = 0.0 if job.target.gradients else 1.0, 2.0 ** (62 - work.focus.n_items)
    for first in range(index * BLOCK, min((index + 1) * BLOCK, work.focus.n), CHUNK):
        n = min(CHUNK, work.focus.n - first)
        _block_rows(work, first, n)
        entries = job.entries + (work.focus.start + first) * stride
        for output in range(job.target.n_outputs):
            _write_sums(work, entries + output * lanes, n, output)
        if lanes == 4:
            for i in range(n):
                weight = 1.0
                if weights.size:
                    weight = np.ceil(greater(weights[rows[i]] * weight_scale, lightest))
                square = np.ceil(squares[i] * square_scale / greater(weight, 1e-300))
                entries[i * stride] += (square > limit) << bits
                entries[i * stride + 2] = int(weight)
                entries[i * stride + 3] = int(lesser(square, limit))
        elif job.layout.packed_weight:
            for i in range(n):
                weight = np.ceil(greater(weights[rows[i]] * weight_scale, lightest))
                entries[i * stride] += int(weight) << bits
        else:
            for i in range(n):
                entries[i * stride] += int(np.ceil(squares[i] * square_scale)) << bits


@kernel
def write_values(work: Worker, count: int) -> None:
    """Write real entries for `focus.extremes`, so that `count` of them can be added up."""
    job, focus, units = work.job, work.focus, work.focus.pending.units
    target, extremes = job.target, focus.extremes
    focus.n_items = bit_length(count)
    bits = 62 - focus.n_items
    upper_bits = bits - job.row_bits  # what one row may put beside the count
    _choose_weight_scale(work, upper_bits if job.layout.packed_weight else bits)
    focus.pure, largest = True, 0.0
    for output in range(target.n_outputs):
        most, least = extremes[OUTPUTS + 2 * output], -extremes[OUTPUTS + 2 * output + 1]
        focus.pure &= most == least
        largest = max(largest, most - _centre(work, output), _centre(work, output) - least)
    units.centre, units.reach = _centre(work, 0), 2.0**bits / units.heaviest
    squares_bits = bit_length(target.n_outputs - 1)
    if target.gradients:
        units.sum_scale = _scale(extremes[STEEPEST], bits)
        units.square_scale = 2.0**-SQUARE_HEADROOM
    elif target.weights.size:
        stored_bits = bit_length(int(units.heaviest))
        units.sum_scale = _scale(largest, bits - stored_bits) * units.weight_scale
        units.square_scale = 2.0 ** (stored_bits - bits - squares_bits - 1)
    else:
        units.sum_scale = _scale(largest, bits)
        room_bits = bits if job.layout.lanes == 4 else upper_bits
        units.square_scale = 2.0 ** (room_bits - 2 * bits - squares_bits)
    share(work, _write_values, (focus.n + BLOCK - 1) // BLOCK)


@kernel
def quantise_values(work: Worker) -> None:
    """Make the entries of real values or gradients, and note whether all are equal."""
    measure_extremes(work)
    write_values(work, work.focus.n)


@kernel
def compact_classes(work: Worker) -> None:
    """Renumber the node's classes without those that it lacks, which makes its cells narrower."""
    job, focus, units = work.job, work.focus, work.focus.pending.units
    lanes, bits, totals = job.layout.lanes, job.row_bits, focus.totals
    work.base = room(job.arena, work.base, units.n_slots)
    renumbered, first_slots = work.base, 0
    for k in range(totals.n_columns):
        slot = totals.lanes[k] // lanes
        renumbered[slot] = k
        first_slots += slot < units.first_slots
    units.n_slots, units.first_slots = totals.n_columns, first_slots
    entries = job.entries + focus.start * job.stride
    for at in range(0, focus.n * job.stride, lanes):
        entries[at] = renumbered[entries[at] >> bits] << bits | (entries[at] & ((1 << bits) - 1))
