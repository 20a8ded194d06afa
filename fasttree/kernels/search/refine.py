"""Scan ordered buckets, bound what lies inside them, and split those that could hold the best."""

import math

from fasttree.kernels.rows import iota
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import (
    bit_length,
    clear,
    copy,
    float_bits,
    from_bits,
    greater,
    lesser,
    shift_right,
    wrapping_sub,
)
from fasttree.kernels.search.scan import (
    ANY_BUCKET,
    accumulate,
    best_allowed,
    contends,
    first_tie,
    note_bounds,
    offer,
)
from fasttree.kernels.sorting import ordered
from fasttree.kernels.state import NO_GAIN, Split, Tier, Worker

# A bucket is cut into 16 to 64 parts, which takes at least 3 bits off the range of its 64-bit keys.
FEWEST_PART_BITS, MOST_PART_BITS = 4, 6
MAX_TIERS = 24


@kernel
def _keep_bounds(work: Worker, tier: Tier, first: bool) -> float:
    """Keep the bounds of buckets that hold an allowed threshold, and return the highest."""
    job, scan = work.job, work.scan
    counts, bounds, kept, low, high = scan.counts, scan.bounds, tier.bounds, tier.low, tier.high
    note_bounds(work, tier.n)
    fewest, most, top = job.rules.min_leaf, scan.node.count - job.rules.min_leaf, -1
    blurred = int(tier.blurred)
    for i in range(tier.n):
        inside = (low[i] < high[i]) & (counts[i + 1] - counts[i] + blurred > 1)
        inside &= (counts[i + 1] + blurred > fewest) & (counts[i] < most)
        bound = greater(bounds[i] if inside else NO_GAIN, NO_GAIN if first else kept[i])
        kept[i] = bound
        top = max(top, float_bits(bound))
    return from_bits(top) if top >= 0 else NO_GAIN


@kernel
def scan_tier(work: Worker, tier: Tier, best: Split, outermost: bool, bounded: bool) -> float:
    """Offer the best boundary between a tier's buckets, with `work.missing` on either side.

    Return the highest bound, if asked to bound. Only the outermost tier offers its last boundary,
    which parts the missing values from all others.
    """
    job, scan, width, n = work.job, work.scan, work.focus.width, tier.n
    tier.bounds = room(job.arena, tier.bounds, n)
    any_missing = False
    for lane in range(work.missing.size):
        any_missing |= work.missing[lane] != 0
    base, bound = tier.base, NO_GAIN
    for missing_left in range(1 + any_missing):
        if missing_left:
            base = work.base = room(job.arena, work.base, width)
            for lane in range(width):
                base[lane] = tier.base[lane] + work.missing[lane]
        accumulate(work, tier.table, iota(work, n), ANY_BUCKET, n, 1, base)
        job.scorer.gains(scan, n + 1)
        if bounded:
            bound = _keep_bounds(work, tier, missing_left == 0)
        if job.rules.directions.size:
            job.constrain(work, work.feature, 0, n + 1)
        counts = scan.counts
        top = best_allowed(work, n + 1, counts[0] + 1, counts[n] - 1 + outermost)
        if tier.blurred:
            work.focus.top = max(work.focus.top, top)
        elif contends(work, top):
            after = at = first_tie(scan, top)
            while after < n and counts[after + 1] == counts[at]:
                after += 1
            work.candidate.feature = work.feature
            work.candidate.low = tier.high[at - 1] if after < n else math.inf
            work.candidate.high = tier.low[after] if after < n else math.inf
            offer(work, best, at, top, missing_left if any_missing else -1, 1.0)
    return bound


@kernel
def open_tiers(work: Worker, feature: int, missing: Span[int]) -> Tier:
    """Start on a feature, and return its outermost tier for the caller to point at buckets."""
    work.tiers = room(work.job.arena, work.tiers, MAX_TIERS)
    work.feature, work.missing = feature, missing
    tier = work.tiers[0]
    tier.base = room(work.job.arena, tier.base, work.focus.width)
    clear(tier.base, work.focus.width)
    tier.next, tier.blurred = 0, False
    return tier


@kernel
def reserve_gathered(work: Worker, n: int) -> None:
    """Make room for n gathered rows, twice: sorting them by bucket moves them across."""
    arena = work.job.arena
    work.keys = room(arena, work.keys, 2 * n + 32)
    work.members = room(arena, work.members, 2 * n + 32)
    work.buckets = room(arena, work.buckets, n)


@kernel
def _group_rows(work: Worker, tier: Tier, source: int, target: int, n: int) -> None:
    """Move those of n gathered rows whose buckets are still live, in order of bucket."""
    starts = tier.starts = room(work.job.arena, tier.starts, tier.n + 2)
    live = work.live = room(work.job.arena, work.live, tier.n + 1)
    live[tier.n] = 0  # missing values
    buckets, keys, members = work.buckets, work.keys, work.members
    clear(starts, tier.n + 2)
    for bucket in range(tier.n):
        live[bucket] = contends(work, tier.bounds[bucket])
    kept = 0
    for i in range(n):
        buckets[kept], keys[source + kept] = buckets[i], keys[source + i]
        members[source + kept] = members[source + i]
        kept += live[buckets[i]]
    for i in range(kept):
        starts[buckets[i] + 2] += 1
    starts[0] = starts[1] = target
    for bucket in range(tier.n):
        starts[bucket + 2] += starts[bucket + 1]
    for i in range(kept):
        to = starts[buckets[i] + 1]
        starts[buckets[i] + 1] = to + 1
        keys[to], members[to] = keys[source + i], members[source + i]


@inline
def ordered_key(value: float) -> int:
    """Map a float to an integer of the same order, with both zeros alike."""
    return ordered(float_bits(value + 0.0))


@kernel
def cut_range(
    keys: Span[float], n: int, least: float, most: float, part_bits: int, parts: Span[I32]
) -> int:
    """Number n keys by equal parts of their range, and return how many parts it has."""
    origin = ordered_key(least)
    reach = wrapping_sub(ordered_key(most), origin)
    shift = max(bit_length(reach) - part_bits, 0)
    last = int(shift_right(reach, shift))
    for i in range(n):
        part = shift_right(wrapping_sub(ordered_key(keys[i]), origin), shift)
        parts[i] = min(part & 0x7FFFFFFF, last)  # in range even if the user has changed X
    return last + 1


@kernel
def fill_tier(work: Worker, tier: Tier, n_buckets: int, start: int, n: int) -> None:
    """Make a tier's cells and ranges from n gathered rows, whose buckets are `work.buckets`."""
    arena, size = work.job.arena, n_buckets * work.focus.width
    table = tier.table = tier.own_table = room(arena, tier.own_table, size)
    low = tier.low = tier.own_low = room(arena, tier.own_low, n_buckets)
    high = tier.high = tier.own_high = room(arena, tier.own_high, n_buckets)
    tier.n, tier.next = n_buckets, 0
    clear(table, size)
    for bucket in range(n_buckets):
        low[bucket], high[bucket] = math.inf, -math.inf
    keys, buckets = work.keys + start, work.buckets
    for i in range(n):
        bucket = buckets[i]
        low[bucket], high[bucket] = lesser(keys[i], low[bucket]), greater(keys[i], high[bucket])
    work.job.layout.deposit(work, table, buckets, work.members + start, n)


@kernel
def descend(work: Worker, best: Split, n: int) -> None:
    """Find the best threshold inside the outermost tier's live buckets, from n gathered rows.

    Each live bucket becomes a tier of its own, until the live buckets hold one value each.
    """
    width, depth = work.focus.width, 0
    _group_rows(work, work.tiers[0], 0, n, n)
    while depth >= 0:
        tier = work.tiers[depth]
        bucket = tier.next
        if bucket == tier.n:
            depth -= 1
            continue
        start = tier.starts[bucket]
        count = tier.starts[bucket + 1] - start
        if count > 1 and depth + 1 < MAX_TIERS and contends(work, tier.bounds[bucket]):
            inner, keys = work.tiers[depth + 1], work.keys + start
            least, most = math.inf, -math.inf
            for i in range(count):
                least, most = lesser(keys[i], least), greater(keys[i], most)
            if least < most:
                part_bits = min(max(bit_length(count), FEWEST_PART_BITS), MOST_PART_BITS)
                n_parts = cut_range(keys, count, least, most, part_bits, work.buckets)
                fill_tier(work, inner, n_parts, start, count)
                inner.base = room(work.job.arena, inner.base, width)
                copy(inner.base, tier.base, width)
                if contends(work, scan_tier(work, inner, best, False, True)):
                    _group_rows(work, inner, start, start - n if start >= n else start + n, count)
                    depth += 1
        for lane in range(width):
            tier.base[lane] += tier.table[bucket * width + lane]
        tier.next = bucket + 1
