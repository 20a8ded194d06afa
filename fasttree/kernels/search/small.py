"""Search a small node without histograms: each row is a bucket, and ranks give their order.

A feature's *ranking* lists the node's rows by value, each as `rank << 16 | place in the node`.
Equal values share a rank. Where every node searches the same features, children inherit their
rankings by a stable partition, so that a whole subtree is ranked once.
"""

import math

from fasttree.kernels.lookup import bin_of
from fasttree.kernels.rows import read_values, sort_rows
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear, copy
from fasttree.kernels.search.refine import reserve_gathered
from fasttree.kernels.search.scan import (
    accumulate,
    best_allowed,
    contends,
    first_tie,
    no_cell,
    offer,
)
from fasttree.kernels.sorting import rank
from fasttree.kernels.state import NO_GAIN, SMALL, Pending, Worker

PLACE = 0xFFFF
MISSING_RANK = 0x7FFF
BATCH_LANES = 2048  # features are scanned together, as many as keep their sums in the first cache


@kernel
def tabulate_rows(work: Worker) -> None:
    """Make `focus.table` hold a cell for each row."""
    focus, size = work.focus, work.focus.n * work.focus.width
    focus.table = work.own_table = room(work.job.arena, work.own_table, size)
    clear(focus.table, size)
    work.job.layout.deposit(work, focus.table, work.iota, work.iota, focus.n)


@kernel
def _rank_by_sorting(work: Worker, ranking: Span[I32]) -> None:
    """Rank `work.values`, where they are too many to compare each with all."""
    n, tied = work.focus.n, 0
    reserve_gathered(work, n)
    copy(work.keys, work.values, n)
    present, keys, members = sort_rows(work, n), work.keys, work.members
    for i in range(n):
        tied = i if i and keys[i - 1] < keys[i] else tied
        ranking[i] = (tied if i < present else MISSING_RANK) << 16 | members[i]


@kernel
def _rank_feature(work: Worker, feature: int, ranking: Span[I32]) -> None:
    n, values, ranks = work.focus.n, work.values, work.ranks
    if work.job.n_levels[feature]:  # it is searched apart; as a constant it offers nothing here
        copy(ranking, work.iota, n)
        return
    read_values(work, feature, 0, n, values)
    if n > SMALL:
        _rank_by_sorting(work, ranking)
        return
    rank(values, n, ranks)
    free = work.picks
    copy(free, work.iota, n)
    last = n
    for i in range(n):
        if math.isnan(values[i]):
            last -= 1
            ranking[last] = MISSING_RANK << 16 | i
        else:
            to = free[ranks[i]]
            free[ranks[i]] = to + 1
            ranking[to] = ranks[i] << 16 | i


@kernel
def _scan_rankings(work: Worker, rankings: Span[I32], first: int, runs: int, rotated: bool) -> None:
    """Offer the best split of some features. Missing rows come last, or first if `rotated`."""
    job, focus, scan, n = work.job, work.focus, work.scan, work.focus.n
    size = runs * n
    accumulate(work, focus.table, rankings, PLACE, n, runs, no_cell())
    job.scorer.gains(scan, size)
    gains = scan.gains
    for i in range(1, size):
        before = rankings[i - 1] >> 16
        between = (before != rankings[i] >> 16) & (before != MISSING_RANK)
        gains[i] = gains[i] if between else NO_GAIN
    for run in range(runs if job.rules.directions.size else 0):
        job.constrain(work, focus.features[first + run], run * n, run * n + n)
    top = best_allowed(work, size, 1, n)
    if not contends(work, top):
        return
    at, candidate, values = first_tie(scan, top), work.candidate, work.values
    run = at // n
    feature = candidate.feature = focus.features[first + run]
    read_values(work, feature, rankings[at - 1] & PLACE, 1, values)
    read_values(work, feature, rankings[at] & PLACE, 1, values + 1)
    candidate.low, candidate.high = values[0], values[1]
    if rankings[at] >> 16 == MISSING_RANK:
        candidate.low = candidate.high = math.inf
    elif not job.rules.exact:
        candidate.high = _least_of_bin(work, feature, values[1])
    any_missing = rankings[run * n + n - 1] >> 16 == MISSING_RANK
    offer(work, focus.best, at, top, 1 if rotated else any_missing - 1, 1.0)


@inline
def _least_of_bin(work: Worker, feature: int, greatest: float) -> float:
    bins = work.job.bins
    code = bin_of(bins.high + feature * bins.pitch, bins.n_bins[feature], greatest)
    return bins.low[feature * bins.pitch + code]


@kernel
def search_small(work: Worker) -> None:
    """Search `focus.features`, given a cell for each row."""
    job, focus, pending, n = work.job, work.focus, work.focus.pending, work.focus.n
    count = focus.n_features
    if pending.ranked < 0:
        work.ranked = room(job.arena, work.ranked, 2 * job.small * count)
        for j in range(count):
            _rank_feature(work, focus.features[j], work.ranked + j * n)
    rankings = work.ranked + max(pending.ranked, 0)
    if pending.ranked < 0 and not (address_of(job.draw) or job.rules.max_leaves):
        pending.ranked, pending.ranked_spare = 0, n * count
    batch = max(1, BATCH_LANES // (n * focus.width))
    for first in range(0, count, batch):
        _scan_rankings(work, rankings + first * n, first, min(batch, count - first), False)
    for j in range(count):
        ranking, present = rankings + j * n, n
        while present and ranking[present - 1] >> 16 == MISSING_RANK:
            present -= 1
        if 1 < present < n:
            copy(work.unranked, ranking + present, n - present)
            copy(work.unranked + (n - present), ranking, present)
            _scan_rankings(work, work.unranked, j, 1, True)
    for j in range(count if address_of(job.search_levels) else 0):
        if job.n_levels[focus.features[j]]:
            job.search_levels(work, focus.features[j], focus.best, False)


@kernel
def inherit_rankings(work: Worker, left: Pending, right: Pending) -> None:
    """Partition the rankings of the node in hand by `work.sides`, as its entries just were."""
    parent, n, count, moved = work.focus.pending, work.focus.n, work.job.features.size, work.picks
    n_left = left.node.stop - left.node.start
    to_left = to_right = 0
    for i in range(n):
        side = work.sides[i]
        moved[i] = (to_right if side else to_left) << 1 | side
        to_left, to_right = to_left + 1 - side, to_right + side
    left.ranked, left.ranked_spare = parent.ranked_spare, parent.ranked
    right.ranked = parent.ranked_spare + n_left * count
    right.ranked_spare = parent.ranked + n_left * count
    source, target = work.ranked + parent.ranked, work.ranked + parent.ranked_spare
    to_left, to_right = 0, n_left * count
    for i in range(n * count):
        item = source[i]
        move = moved[item & PLACE]
        side = move & 1
        target[to_right if side else to_left] = (item & ~PLACE) | move >> 1
        to_left, to_right = to_left + 1 - side, to_right + side
