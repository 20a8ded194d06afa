"""Split a category column: sum the node by level, then choose a subset of the levels.

Missing is one more level, numbered after the others.
"""

import math

import numpy as np

from fasttree.kernels.histogram import cells_of
from fasttree.kernels.routing import level_of
from fasttree.kernels.rows import has_codes, iota, read_values
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear, mix, span_at
from fasttree.kernels.search.refine import reserve_gathered
from fasttree.kernels.search.scan import (
    ANY_BUCKET,
    TIE,
    accumulate,
    best_allowed,
    contends,
    first_tie,
    floor_of,
    no_cell,
    offer,
    reserve_positions,
)
from fasttree.kernels.sorting import sort
from fasttree.kernels.state import CHUNK, NO_GAIN, Split, Worker, uses_histogram

MOST_FOR_ALL_SUBSETS = 12
# The heuristic rounds shares to so many steps, so that equal ones tie at any scale of the weights.
SHARE_STEPS = 2.0**30
MOST_ORDERINGS = 8  # beyond that, levels are sorted by each of this many heaviest classes
LEVELS_BLOCK = 4096


@kernel
def sum_levels(work: Worker, feature: int) -> int:
    """Sum the node's rows into `work.level_table`, name its cells, and return how many it has."""
    job, n, missing = work.job, work.focus.n, work.job.n_levels[feature]
    slots = work.slot_of_level = room(job.arena, work.slot_of_level, missing + 1)
    count, values = missing + 1, work.values
    names = work.names = room(job.arena, work.names, min(count, 4 * n))
    reserve_gathered(work, min(count, 4 * n))
    if count > 4 * n:  # most levels are absent: number those that are not
        count = 0
        read_values(work, feature, 0, n, work.keys)
        for i in range(n):
            level = level_of(work.keys[i], missing)
            if not (slots[level] < count and work.members[slots[level]] == level):
                slots[level], work.members[count], work.keys[count] = count, level, level
                count += 1
        sort(work.keys, work.members, count, work.ranks, work.job.team)
        for slot in range(count):
            names[slot] = work.members[slot]
            slots[names[slot]] = slot
    else:
        for level in range(count):
            names[level] = slots[level] = level
    table = work.level_table = room(job.arena, work.level_table, count * work.focus.width)
    clear(table, count * work.focus.width)
    for first in range(0, n, CHUNK):
        size = min(CHUNK, n - first)
        read_values(work, feature, first, size, values)
        buckets, members = work.codes, work.picks
        for i in range(size):
            buckets[i], members[i] = min(slots[level_of(values[i], missing)], count - 1), first + i
        job.layout.deposit(work, table, buckets, members, size)
    return count


@kernel
def split_table(
    work: Worker, feature: int, table: Span[int], n: int, best: Split, record: bool
) -> None:
    """Offer, or record in the node, the best split of n cells whose levels are `work.names`.

    It leaves the cells that are not empty in `work.present`, and each cell's count and weight in
    `work.level_sums`, for `job.split_levels`.
    """
    job, scan = work.job, work.scan
    accumulate(work, table, iota(work, n), ANY_BUCKET, n, 1, no_cell())
    present = work.present = room(job.arena, work.present, n)
    sums = work.level_sums = room(job.arena, work.level_sums, 2 * n)
    counts, weights, count = scan.counts, scan.weights, 0
    for cell in range(n):
        sums[2 * cell] = counts[cell + 1] - counts[cell]
        sums[2 * cell + 1] = weights[cell + 1] - weights[cell]
        present[count] = cell
        count += sums[2 * cell] > 0
    if count > 1:
        reserve_gathered(work, count)
        work.level_cells = table
        job.split_levels(work, feature, count, best, record)


@kernel
def search_levels(work: Worker, feature: int, best: Split, record: bool) -> None:
    """Offer a category column's best split, or record it in the node once it has won."""
    job, focus = work.job, work.focus
    in_hand = focus.pending.histogram.size > 0 or not record
    if uses_histogram(job, focus.pending.units, focus.n) and has_codes(job, feature) and in_hand:
        n, table = job.n_levels[feature] + 1, cells_of(work, feature)
        work.names = room(job.arena, work.names, n)
        for level in range(n):
            work.names[level] = level
    else:
        n = sum_levels(work, feature)
        table = work.level_table
    split_table(work, feature, table, n, best, record)


@kernel
def record_levels(
    work: Worker, feature: int, cells: Span[I32], branches: Span[I32], n: int
) -> None:
    """Store n cells' levels and rising branches in the node in hand.

    Levels that it has not seen go with the missing values, or else to the last of the largest.
    """
    if work.free_levels.size < n:
        work.free_levels = room(work.job.node_arena, no_cell(), max(n, LEVELS_BLOCK))
    node = work.focus.pending.node
    levels = node.levels = span_at(work.free_levels, work.free_levels.address, n)
    work.free_levels = work.free_levels + n
    largest = size = 0
    for i in range(n):
        level = work.names[cells[i]]
        levels[i] = branches[i] << 32 | level
        size = (size if i and branches[i] == branches[i - 1] else 0) + work.level_sums[2 * cells[i]]
        if level == work.job.n_levels[feature]:
            size += work.focus.totals.count
        if size >= largest:
            largest, node.default_branch = size, branches[i]


@kernel
def _credibility(work: Worker, n: int) -> float:
    """Return the share of the variation between n levels that chance does not explain.

    Dealing the rows to n levels at random explains (n - 1) / (rows - 1) of the variation, give or
    take sqrt(2 (n - 1)) / (rows - 1). Twice that margin is allowed for.
    """
    node, width, between = work.focus.totals, work.focus.width, 0.0
    for k in range(node.n_columns):
        mean, parts = node.sums[k] / max(node.weight, 1), work.level_cells + node.lanes[k]
        for i in range(n):
            weight = work.level_sums[2 * work.present[i] + 1]
            excess = parts[work.present[i] * width] - mean * weight
            between += excess * excess / max(weight + node.ridge, 1.0)
    chance = node.spread * (n - 1 + 2 * math.sqrt(2 * (n - 1))) / (node.count - 1)
    chance *= work.job.target.caution
    return 1 - chance / between if between > chance else 0.0


@kernel
def _score_order(work: Worker, feature: int, n: int, lane: int) -> float:
    """Sort the levels into `work.members` by a lane's mean, and score each prefix."""
    job, keys, order, table = work.job, work.keys, work.members, work.level_cells
    seed = mix(work.focus.pending.seed, -2 - feature)
    for i in range(n):
        cell = order[i] = work.present[i]
        keys[i] = table[cell * work.focus.width + lane] / max(work.level_sums[2 * cell + 1], 1)
        if not (job.layout.real or work.focus.totals.paired):
            keys[i] = np.rint(keys[i] * SHARE_STEPS)
        if job.rules.random:
            keys[i] = mix(seed, work.names[cell])
    sort(keys, order, n, work.ranks, work.job.team)
    accumulate(work, table, order, ANY_BUCKET, n, 1, no_cell())
    if address_of(job.score_levels):
        job.score_levels(work, feature, n)
    else:
        job.scorer.gains(work.scan, n)
    if job.rules.random:
        count = work.scan.counts[1 + seed % (n - 1)]
        return best_allowed(work, n, count, count)
    return best_allowed(work, n, 1, work.focus.totals.count)


@kernel
def _score_subsets(work: Worker, n: int) -> float:
    """Score every subset: position i sends left the levels whose bits are set in i."""
    scan, width, size = work.scan, work.focus.width, 1 << (n - 1)
    reserve_positions(work, size)
    for lane in range(width):
        sums = scan.sums + lane * scan.pitch
        sums[0] = 0
        for bit in range(n - 1):
            own, upper = work.level_cells[work.present[bit] * width + lane], sums + (1 << bit)
            for i in range(1 << bit):
                upper[i] = sums[i] + own
    work.job.layout.decode(work, size)
    work.job.scorer.gains(scan, size)
    return best_allowed(work, size, 1, work.focus.totals.count)


@inline
def _best_lane(work: Worker, feature: int, n: int) -> int:
    """Return the lane, among the heaviest columns, whose order of the levels splits best."""
    node = work.focus.totals
    if node.n_columns == 1 or node.paired or work.job.rules.random:
        return max(node.lanes[0], node.lanes[node.n_columns - 1])
    chosen, top, last = node.lanes[0], NO_GAIN, -1
    for _ in range(min(node.n_columns, MOST_ORDERINGS)):
        heaviest = -1
        for k in range(node.n_columns):
            after = last < 0 or (node.sums[k], last) < (node.sums[last], k)
            if after and (heaviest < 0 or node.sums[k] > node.sums[heaviest]):
                heaviest = k
        last = heaviest
        score = _score_order(work, feature, n, node.lanes[last])
        if (score >= 0 and top < floor_of(node, score, TIE)) or top < 0:
            chosen, top = node.lanes[last], score
    return chosen


@kernel
def split_subsets(work: Worker, feature: int, n: int, best: Split, record: bool) -> None:
    """Split n levels in two: by every subset if they are few, or else by a prefix of an order."""
    job, scan = work.job, work.scan
    named = n - (work.names[work.present[n - 1]] == job.n_levels[feature])
    share = _credibility(work, n) if job.many_levels[feature] else 1.0
    if share == 0 and not (record or contends(work, 0.0)):
        return
    subsets = job.all_subsets and named <= MOST_FOR_ALL_SUBSETS
    if subsets:
        top = _score_subsets(work, n)
    else:
        top = _score_order(work, feature, n, _best_lane(work, feature, n))
    if top < 0 or not (record or contends(work, top * share)):
        return
    at = first_tie(scan, top)
    if not record:
        work.candidate.feature, work.candidate.low = feature, 0.0
        offer(work, best, at, top, -1, share)
        return
    order, branches, n_left = work.members, work.buckets, at
    if subsets:
        n_left = 0
        for i in range(n):
            order[n_left if at >> i & 1 else n - 1 - i + n_left] = work.present[i]
            n_left += at >> i & 1
    for i in range(n):
        branches[i] = i >= n_left
    record_levels(work, feature, order, branches, n)
