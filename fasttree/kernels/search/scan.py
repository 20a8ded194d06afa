"""The one scan over ordered buckets. Bins, sorted levels and sorted rows only supply the order."""

import math

import numpy as np

from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, assign, float_bits, from_bits, span_at
from fasttree.kernels.runtime.vectors import pair, run_on
from fasttree.kernels.state import NO_GAIN, Split, Worker
from fasttree.kernels.sums import Scan, Totals

TIE = 1e-12  # a gain this near the best ties with it, relative to the node's total impurity
# What is this far below the best is dropped. It covers a bound's rounding, and is so much wider
# than TIE that the moment at which something is dropped cannot change the result.
SLACK = 1e-9
ANY_BUCKET = 0x7FFFFFFF


@inline
def floor_of(node: Totals, top: float, share: float) -> float:
    """Return the least score that is within a share of the best."""
    return max(top - share * max(node.scale, top), 0.0)


@inline
def contends(work: Worker, score: float) -> bool:
    """Tell whether a score, or a bound on one, could still win the node in hand."""
    return score >= floor_of(work.focus.totals, work.focus.top, SLACK)


@inline
def no_cell() -> Span[int]:
    """Return what stands for a cell of no rows."""
    return span_at(np.int64, 0, 0)


@kernel
def reserve_positions(work: Worker, n: int) -> None:
    """Make room in the scan for n positions."""
    scan, arena = work.scan, work.job.arena
    pitch = scan.pitch = (n + 7) & -8
    if scan.sums.size < pitch * (work.focus.width + 1) or scan.gains.size < pitch:
        scan.sums = room(arena, scan.sums, pitch * (work.focus.width + 1))
        scan.gains = room(arena, scan.gains, pitch)
        scan.bounds = room(arena, scan.bounds, pitch)
        scan.spare = room(arena, scan.spare, pitch)
        work.decoded = room(arena, work.decoded, 2 * scan.gains.size)


@kernel
def accumulate(
    work: Worker, table: Span[int], order: Span[I32], mask: int, n: int, runs: int, base: Span[int]
) -> None:
    """Sum the cells numbered `order & mask` into positions 1 to `runs * n`.

    Each run of n buckets starts again from the base cell, which is position 0.
    """
    reserve_positions(work, runs * n + 1)
    scan, width = work.scan, work.focus.width
    pitch, whole = scan.pitch, n & -4 if width > 1 else 0
    for even in range(0, width, 2):  # two lanes share each look-up; of an odd number, one repeats
        lane, other = max(min(even, width - 2), 0), min(even + 1, width - 1)
        out, other_out = scan.sums + lane * pitch, scan.sums + other * pitch
        cells, other_cells = table + lane, table + other
        out[0] = start = base[lane] if base.size else 0
        other_out[0] = other_start = base[other] if base.size else 0
        for run in range(runs):
            first, totals = run * n, pair(start, other_start)
            for i in range(first, first + whole, 4):
                a, b, c, d = order[i], order[i + 1], order[i + 2], order[i + 3]
                at = (a & mask) * width, (b & mask) * width, (c & mask) * width, (d & mask) * width
                totals = run_on(out + (i + 1), pitch, totals, cells, at)
            total = out[first + whole] if whole else start
            other_total = other_out[first + whole] if whole else other_start
            for i in range(first + whole, first + n):
                place = (order[i] & mask) * width
                total += cells[place]
                other_total += other_cells[place]
                out[i + 1], other_out[i + 1] = total, other_total
    work.job.layout.decode(work, runs * n + 1)


@kernel
def best_allowed(work: Worker, n: int, fewest: int, most: int) -> float:
    """Strike out the positions that break a leaf limit, and return the best gain of the n.

    A position must also send between `fewest` and `most` rows left.
    """
    scan, node, min_leaf = work.scan, work.focus.totals, work.job.rules.min_leaf
    counts, weights, gains = scan.counts, scan.weights, scan.gains
    fewest, most = max(fewest, min_leaf), min(most, node.count - min_leaf)
    lightest, heaviest = work.focus.min_weight, node.weight - work.focus.min_weight
    top = -1
    for i in range(n):
        fits = (counts[i] >= fewest) & (counts[i] <= most)
        fits &= (weights[i] >= lightest) & (weights[i] <= heaviest)
        gain = gains[i] if fits else NO_GAIN
        gains[i] = gain
        top = max(top, float_bits(gain))  # gains that count are not negative, so their bits order
    return from_bits(top) if top >= 0 else NO_GAIN


@inline
def first_tie(scan: Scan, top: float) -> int:
    """Return the first position whose gain ties with the best."""
    gains, floor, at = scan.gains, floor_of(scan.node, top, TIE), 0
    while gains[at] < floor:
        at += 1
    return at


@inline
def child_values(work: Worker, at: int) -> tuple[float, float]:
    """Return what the children would predict: a mean, or the second of two classes' share."""
    scan, units, layout = work.scan, work.focus.pending.units, work.job.layout
    lane = 1 if layout.real else 2 * layout.lanes - 1
    part, weight = scan.sums[lane * scan.pitch + at], scan.weights[at]
    unit = units.weight_scale / units.sum_scale
    left = part / (weight + scan.node.ridge)
    right = (work.focus.cell[lane] - part) / (scan.node.weight - weight + scan.node.ridge)
    return units.centre + left * unit, units.centre + right * unit


@inline
def keep_direction(work: Worker, feature: int, at: int, left: float, right: float) -> None:
    """Strike a position out if its children's values break a constraint, and note their middle."""
    direction, pending = work.job.rules.directions[feature], work.focus.pending
    inside = pending.lower <= min(left, right) and max(left, right) <= pending.upper
    if direction and not (inside and (right - left) * direction >= 0):
        work.scan.gains[at] = NO_GAIN
    work.scan.spare[at] = left / 2 + right / 2


@kernel
def constrain(work: Worker, feature: int, start: int, stop: int) -> None:
    """Hold some positions to a feature's monotonic constraint."""
    for at in range(start, stop if work.job.rules.directions[feature] else start):
        left, right = child_values(work, at)
        keep_direction(work, feature, at, left, right)


@inline
def note_bounds(work: Worker, n: int) -> None:
    """Bound the gain inside each of n buckets, given the gains around them."""
    job, scan = work.job, work.scan
    scan.floor = floor_of(scan.node, work.focus.top, SLACK)
    job.scorer.bounds(scan, n)
    for i in range(n if job.layout.lanes == 4 else 0):
        if (scan.sums[i + 1] - scan.sums[i]) >> job.row_bits:
            scan.bounds[i] = math.inf  # a row's square was too large to store


@inline
def reset(split: Split) -> None:
    """Make a split that any other beats."""
    split.top = split.score = split.bound = NO_GAIN


@kernel
def consider(best: Split, other: Split, node: Totals) -> None:
    """Keep the better split: of two that tie, the first column, lowest threshold, missing right."""
    top, bound = max(best.top, other.top), best.bound
    floor = floor_of(node, top, TIE)
    if (best.score >= floor) != (other.score >= floor) or best.score < floor:
        replace = other.score > best.score
    elif best.feature != other.feature:
        replace = other.feature < best.feature
    elif best.low != other.low:
        replace = other.low < best.low
    else:
        replace = best.missing_left
    if replace:
        assign(best, other)
    best.top, best.bound = top, bound


@kernel
def offer(work: Worker, best: Split, at: int, top: float, missing: int, share: float) -> None:
    """Let position `at` compete with a share of its gain.

    The caller has set the candidate's feature, low and high.
    `missing` is 1 where missing values go left, 0 for right and -1 where the node has none.
    """
    job, scan, candidate = work.job, work.scan, work.candidate
    candidate.top, candidate.score = top * share, scan.gains[at] * share
    candidate.decrease = scan.gains[at]
    candidate.missing_left = missing > 0 or (missing < 0 and 2 * scan.counts[at] > scan.node.count)
    candidate.middle = scan.spare[at]
    if address_of(job.measure):
        job.measure.gains(scan, at + 1)
        candidate.decrease = scan.gains[at]
    consider(best, candidate, scan.node)
    work.focus.top = max(work.focus.top, candidate.top)


@kernel
def keep_best_found(work: Worker, n: int) -> None:
    """Let the first n splits in `focus.found` compete, in their order."""
    focus = work.focus
    for j in range(n):
        if contends(work, focus.found[j].top):
            consider(focus.best, focus.found[j], focus.totals)
