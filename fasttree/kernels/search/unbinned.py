"""Search columns from their raw values, gathered for one node: where there are no bin codes.

`job.search_rows(work, feature, n, best)` gets n rows in `work.keys` and `work.members`. The node's
other rows, if any, hold zero.
"""

import math

from fasttree.kernels.rows import iota, read_values
from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import copy, greater, lesser, mix, span_at
from fasttree.kernels.search.refine import (
    descend,
    fill_tier,
    open_tiers,
    reserve_gathered,
    scan_tier,
)
from fasttree.kernels.search.scan import contends, keep_best_found, no_cell, reset
from fasttree.kernels.state import Split, Tier, Worker, join, share

COPIES, ROWS_TO_COPY = 8, 128


@kernel
def _search_column(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    job, n = work.job, work.focus.n
    feature, found = work.focus.features[index], work.focus.found[index]
    reset(found)
    if job.n_levels[feature]:
        job.search_levels(work, feature, found, False)
    else:
        reserve_gathered(work, n)
        read_values(work, feature, 0, n, work.keys)
        copy(work.members, iota(work, n), n)
        job.search_rows(work, feature, n, found)


@kernel
def search_dense(work: Worker) -> None:
    """Search `focus.features` of a dense table."""
    focus = work.focus
    focus.found = room(work.job.arena, focus.found, focus.n_features)
    share(work, _search_column, focus.n_features)
    keep_best_found(work, focus.n_features)


@kernel
def open_rows(work: Worker, feature: int, n: int, n_buckets: int, zero_bucket: int) -> Tier:
    """Make the outermost tier from n gathered rows, with the missing ones in a bucket after it.

    Many rows in few buckets are dealt to copies of those, so that no addition waits for the last.
    """
    width, size, buckets = work.focus.width, n_buckets + 1, work.buckets
    tier = open_tiers(work, feature, no_cell())
    copies = COPIES if size <= 3 and n >= ROWS_TO_COPY * width else 1
    for i in range(n if copies > 1 else 0):
        buckets[i] += (i & (COPIES - 1)) * size
    fill_tier(work, tier, size * copies, 0, n)
    for i in range(n if copies > 1 else 0):
        buckets[i] -= (i & (COPIES - 1)) * size
    tier.n, table = n_buckets, tier.table
    for other in range(size, size * copies):
        own = other % size
        tier.low[own] = lesser(tier.low[other], tier.low[own])
        tier.high[own] = greater(tier.high[other], tier.high[own])
        for lane in range(width):
            table[own * width + lane] += table[other * width + lane]
    work.missing = span_at(table, (table + n_buckets * width).address, width)
    if n < work.focus.n:
        for lane in range(width):
            zeros = work.focus.cell[lane]
            for bucket in range(n_buckets + 1):
                zeros -= table[bucket * width + lane]
            table[zero_bucket * width + lane] += zeros
        tier.low[zero_bucket] = lesser(0.0, tier.low[zero_bucket])
        tier.high[zero_bucket] = greater(0.0, tier.high[zero_bucket])
    return tier


@kernel
def search_by_sign(work: Worker, feature: int, n: int, best: Split) -> None:
    """Find the best threshold, starting from three buckets: negative, zero and positive."""
    keys, buckets = work.keys, work.buckets
    for i in range(n):
        buckets[i] = 3 if math.isnan(keys[i]) else (keys[i] >= 0) + (keys[i] > 0)
    tier = open_rows(work, feature, n, 3, 1)
    if contends(work, scan_tier(work, tier, best, True, True)):
        descend(work, best, n)


@inline
def _range_of(work: Worker, n: int, limit: float) -> tuple[float, float]:
    """Return the least and the greatest of the node's values that are no larger than a limit."""
    least, most = (0.0, 0.0) if n < work.focus.n else (math.inf, -math.inf)
    keys = work.keys
    for i in range(n):
        key = keys[i] if abs(keys[i]) <= limit else math.nan
        least, most = lesser(key, least), greater(key, most)
    return least, most


@kernel
def random_cut(work: Worker, feature: int, n: int) -> float:
    """Draw a threshold from the range of n gathered rows. It is infinite if they hold one value."""
    least, most = low, high = _range_of(work, n, math.inf)
    if not least < most:
        return math.inf
    if math.isinf(least) or math.isinf(most):
        low, high = _range_of(work, n, 1.7976931348623157e308)
    part = mix(work.focus.pending.seed, -2 - feature) * 2.0**-63
    cut = low * (1 - part) + high * part
    return cut if least <= cut < most else least


@kernel
def search_at_random(work: Worker, feature: int, n: int, best: Split) -> None:
    """Offer one random threshold, or else the split of missing values from a constant."""
    keys, buckets, cut = work.keys, work.buckets, random_cut(work, feature, n)
    for i in range(n):
        buckets[i] = 2 if math.isnan(keys[i]) else keys[i] > cut
    tier = open_rows(work, feature, n, 2, int(cut < 0))
    tier.high[0] = cut
    scan_tier(work, tier, best, cut == math.inf, False)
