"""Search a node by histograms: scan every feature's bins, then refine those that survive."""

from fasttree.kernels.histogram import build_histogram, cells_of
from fasttree.kernels.rows import read_codes, read_rows
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, atomic_add, copy, span_at
from fasttree.kernels.runtime.threads import helpers
from fasttree.kernels.search.refine import descend, open_tiers, reserve_gathered, scan_tier
from fasttree.kernels.search.scan import contends, keep_best_found, reset
from fasttree.kernels.search.small import search_small
from fasttree.kernels.state import CHUNK, SMALL, Split, Tier, Worker, join, share

COLLECT_BLOCK = 4 * CHUNK
# Live bins are gathered in batches, of an eighth of the node or this many rows, to bound memory.
BATCH_ROWS = 1 << 18


@kernel
def open_bins(work: Worker, feature: int) -> Tier:
    """Make a feature's bins the outermost tier."""
    bins, cells, width = work.job.bins, cells_of(work, feature), work.focus.width
    n = bins.n_bins[feature]
    tier = open_tiers(work, feature, span_at(cells, (cells + n * width).address, width))
    tier.n, tier.table = n, cells
    tier.low, tier.high = bins.low + feature * bins.pitch, bins.high + feature * bins.pitch
    return tier


@kernel
def _survey(lead: Worker, member: int, index: int) -> None:
    """Find one feature's best bin edge and its highest bound, or its best subset of levels."""
    work = join(lead, member)
    job, feature, found = work.job, work.focus.items[index], work.focus.found[index]
    reset(found)
    if job.n_levels[feature]:
        job.search_levels(work, feature, found, False)
    else:
        bounded = job.rules.exact and job.bins.coarse[feature] != 0
        found.bound = scan_tier(work, open_bins(work, feature), found, True, bounded)


@kernel
def _collect(lead: Worker, member: int, index: int) -> None:
    """Append one block's rows in live bins to the lead's gathered rows."""
    work = join(lead, member)
    columns, live, codes, picks = work.job.columns, lead.live, work.codes, work.picks
    stop = min((index + 1) * COLLECT_BLOCK, work.focus.n)
    for first in range(index * COLLECT_BLOCK, stop, CHUNK):
        n, count = min(CHUNK, stop - first), 0
        read_codes(work, lead.feature, first, n)
        for i in range(n):
            picks[count] = i
            count += live[codes[i]]
        at = atomic_add(address_of(lead), count)
        read_rows(work, first, picks, count)
        columns.read(columns, lead.feature, 0, work.rows, count, lead.keys + at)
        members, buckets = lead.members + at, lead.buckets + at
        for i in range(count):
            members[i], buckets[i] = first + picks[i], codes[picks[i]]


@kernel
def gather_live(work: Worker, n: int) -> None:
    """Gather the n rows of the node in hand whose bins of `work.feature` are in `work.live`."""
    reserve_gathered(work, n)
    work.gathered = 0
    share(work, _collect, (work.focus.n + COLLECT_BLOCK - 1) // COLLECT_BLOCK)


@kernel
def _refine(work: Worker, feature: int, found: Split) -> None:
    """Find the best threshold inside a feature's bins."""
    job, budget = work.job, max(BATCH_ROWS, work.focus.n >> 3)
    tier = open_bins(work, feature)
    scan_tier(work, tier, found, True, True)
    sizes, done = work.ranks, 0
    for code in range(tier.n):
        sizes[code] = work.scan.counts[code + 1] - work.scan.counts[code]
    while done < tier.n:
        live = work.live = room(job.arena, work.live, tier.n + 1)
        n = 0
        for code in range(tier.n + 1):
            live[code] = 0
        while done < tier.n and n < budget:
            live[done] = contends(work, tier.bounds[done])
            n += sizes[done] * live[done]
            done += 1
        if n:
            gather_live(work, n)
            open_bins(work, feature)
            descend(work, found, n)


@kernel
def _refine_task(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    found = work.focus.found[index]
    if contends(work, found.bound):
        _refine(work, work.focus.items[index], found)


@inline
def _search_page(work: Worker, features: Span[int], n: int) -> None:
    job, focus = work.job, work.focus
    focus.items, focus.found = room(job.arena, focus.items, n), room(job.arena, focus.found, n)
    copy(focus.items, features, n)
    share(work, _survey, n)
    survivors = 0
    for j in range(n):
        survivors += contends(work, focus.found[j].bound)
    if survivors >= 2 * helpers(job.team):
        share(work, _refine_task, n)
    elif survivors:  # too few to keep the team busy, so it shares each one's rows
        for j in range(n):
            _refine_task(work, work.member, j)
    keep_best_found(work, n)


@kernel
def search_binned(work: Worker) -> None:
    """Search `focus.features` of a dense, binned data set."""
    job, focus = work.job, work.focus
    if focus.n <= SMALL:
        search_small(work)
        return
    start = 0
    while start < focus.n_features:
        features, n = focus.features + start, 1
        while start + n < focus.n_features and job.pages[features[n]] == job.pages[features[0]]:
            n += 1
        if not focus.pending.histogram.size:
            focus.table = work.own_table = room(job.arena, work.own_table, job.histogram_size)
            build_histogram(work, features, n)
        _search_page(work, features, n)
        start += n
