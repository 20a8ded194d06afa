"""Tighten the bounds of live bins by a finer histogram, where they hold too many rows to gather.

With weak signal nearly every bin is live. One pass over the rows then serves several features, and
moves nothing: it cuts each live bin into equal parts, whose bounds leave few bins alive.
"""

from fasttree.kernels.binning import CODES
from fasttree.kernels.rows import read_codes, read_rows
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear, greater, lesser
from fasttree.kernels.runtime.threads import helpers, lock, unlock
from fasttree.kernels.search.live import open_bins, read_live
from fasttree.kernels.search.refine import reserve_gathered, scan_tier
from fasttree.kernels.search.scan import contends
from fasttree.kernels.state import CHUNK, NO_GAIN, Ruler, Worker, join, share

FEWEST_ROWS, LEAST_SHARE = 2048, 1 / 12  # in live bins; fewer are cheaper to gather at once
MOST_SHARE = 0.7  # beyond which it is cheaper to take all rows than to pick
FEWEST_PARTS, MOST_PARTS, PART_ROWS = 4, 64, 8
FEATURE_PARTS, NODE_ROWS_PER_PART = 2048, 1024  # a feature's budget of parts is the larger
BATCH_LANES, BATCH = (
    1 << 16,
    32,
)  # one pass fills cells that fit in the second cache, or so many features
MOST_LANES = 1 << 22


@kernel
def _plan(work: Worker, item: int, slot: int, first: int) -> int:
    """Lay an item's parts out from the `first` cell on, and return the cell after them.

    A run of bins that are not live becomes one part. An item that is not worth it gets none.
    If all rows are to be taken, the missing code is marked live, and gets a cell that is not read.
    """
    focus, bins, feature = work.focus, work.job.bins, work.focus.items[item]
    bounds, sizes = focus.bin_bounds + item * CODES, focus.bin_sizes + item * CODES
    live, rulers, n = focus.live + slot * CODES, focus.rulers + slot * CODES, bins.n_bins[feature]
    rows = n_live = 0
    for code in range(n):
        live[code] = contends(work, bounds[code])
        rows, n_live = rows + live[code] * sizes[code], n_live + live[code]
    budget = min(max(FEATURE_PARTS, focus.n // NODE_ROWS_PER_PART), MOST_LANES // focus.width)
    parts = min(MOST_PARTS, min(budget, rows // PART_ROWS) // max(n_live, 1))
    if rows < max(FEWEST_ROWS, LEAST_SHARE * focus.n) or min(parts, n_live) < FEWEST_PARTS:
        return first
    low, high = bins.low + feature * bins.pitch, bins.high + feature * bins.pitch
    for code in range(n):
        ruler, own = rulers[code], parts if live[code] else 1
        first -= code > 0 and not (live[code] or live[code - 1])
        ruler.low, ruler.scale = low[code], own / (high[code] - low[code])
        ruler.first, ruler.last = first, own - 1.0
        first += own
    live[n], rulers[n].first, rulers[n].last = rows > MOST_SHARE * focus.n, first, 0.0
    return first + live[n]


@kernel
def _deposit_parts(
    work: Worker, table: Span[int], rulers: Span[Ruler], members: Span[I32], n: int
) -> None:
    """Add n entries to their parts, given their `work.own_codes` and `work.values`."""
    codes, values, buckets = work.own_codes, work.values, work.codes
    for i in range(n):
        ruler = rulers[codes[i]]
        part = lesser(greater((values[i] - ruler.low) * ruler.scale, 0.0), ruler.last)
        buckets[i] = ruler.first + int(part)
    work.job.layout.deposit(work, table, buckets, members, n)


@kernel
def _fill_parts(lead: Worker, member: int, index: int) -> None:
    """Add one block's rows in live bins to the parts of each feature of the batch."""
    work = join(lead, member)
    job, focus, table, size = work.job, work.focus, work.focus.parts, work.focus.n_lanes
    columns, picks, numbers, rows = job.columns, work.picks, work.unranked, work.rows
    if focus.n_blocks > 1:
        table = work.private = room(job.arena, work.private, size)
        clear(table, size)
    stop = focus.n * (index + 1) // focus.n_blocks
    for first in range(focus.n * index // focus.n_blocks, stop, CHUNK):
        n, listed = min(CHUNK, stop - first), False
        for slot in range(focus.n_items):
            feature, live = focus.items[focus.batch[slot]], focus.live + slot * CODES
            count = n
            if not live[job.bins.n_bins[feature]]:
                count, listed = read_live(work, feature, live, first, n), False
                for i in range(count):
                    numbers[i] = first + picks[i]
            else:
                if not listed:
                    read_rows(work, first, work.iota, n)
                    for i in range(n):
                        numbers[i] = first + i
                listed = True
                read_codes(work, feature, first, n)
                columns.read(columns, feature, 0, rows, n, work.values)
            _deposit_parts(work, table, focus.rulers + slot * CODES, numbers, count)
    if focus.n_blocks > 1:
        lock(address_of(focus))
        whole = focus.parts
        for lane in range(size):
            whole[lane] += table[lane]
        unlock(address_of(focus))


@kernel
def _scan_parts(lead: Worker, member: int, slot: int) -> None:
    """Bound one feature's live bins by their parts."""
    work = join(lead, member)
    focus, width, item = work.focus, work.focus.width, work.focus.batch[slot]
    live, rulers = focus.live + slot * CODES, focus.rulers + slot * CODES
    tier = open_bins(work, focus.items[item])
    n_bins, cells, origin = tier.n, tier.table, rulers[0].first
    tier.n, tier.table = rulers[n_bins].first - origin, focus.parts + origin * width
    reserve_gathered(work, tier.n)
    tier.low, tier.high, tier.blurred = work.keys, work.keys + tier.n, True
    for part in range(tier.n):
        tier.low[part], tier.high[part] = 0.0, 1.0
    for code in range(n_bins):
        for lane in range(0 if live[code] or live[n_bins] else width):
            focus.parts[rulers[code].first * width + lane] += cells[code * width + lane]
    found, bounds = focus.found[item], focus.bin_bounds + item * CODES
    scan_tier(work, tier, found, False, True)
    found.bound = NO_GAIN
    for code in range(n_bins):
        bound = NO_GAIN
        for part in range(rulers[code].first, rulers[code + 1].first if live[code] else 0):
            bound = greater(tier.bounds[part - origin], bound)
        bounds[code] = lesser(bound, bounds[code])
        found.bound = greater(bounds[code], found.bound)


@inline
def _run_batch(work: Worker, count: int, n_lanes: int) -> None:
    focus, threads = work.focus, helpers(work.job.team)
    focus.parts = room(work.job.arena, focus.parts, n_lanes)
    clear(focus.parts, n_lanes)
    focus.n_items, focus.n_lanes = count, n_lanes
    focus.n_blocks = max(1, min(2 * threads, focus.n // CHUNK)) if threads > 1 else 1
    share(work, _fill_parts, focus.n_blocks)
    share(work, _scan_parts, count)


@kernel
def sharpen(work: Worker, n: int) -> None:
    """Lower the bounds of the n items in `focus.found`, and of their bins."""
    arena, focus = work.job.arena, work.focus
    focus.batch = room(arena, focus.batch, BATCH)
    focus.live = room(arena, focus.live, BATCH * CODES)
    focus.rulers = room(arena, focus.rulers, BATCH * CODES)
    count = n_cells = 0
    for item in range(n):
        if contends(work, focus.found[item].bound):
            before, n_cells = n_cells, _plan(work, item, count, n_cells)
            focus.batch[count] = item
            count += n_cells > before
        if count and (item + 1 == n or count == BATCH or n_cells * focus.width >= BATCH_LANES):
            _run_batch(work, count, n_cells * focus.width)
            count = n_cells = 0
