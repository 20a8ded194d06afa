"""Search a node by histograms: scan every feature's bins, then refine those that survive."""

from fasttree.kernels.binning import CODES
from fasttree.kernels.histogram import build_histogram
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, copy
from fasttree.kernels.runtime.threads import helpers
from fasttree.kernels.search.live import gather_live, open_bins
from fasttree.kernels.search.refine import descend, scan_tier
from fasttree.kernels.search.scan import contends, keep_best_found, reset
from fasttree.kernels.search.sharpen import sharpen
from fasttree.kernels.search.small import search_small
from fasttree.kernels.state import SMALL, Worker, is_swept, join, share

# Live bins are gathered in batches, of an eighth of the node or this many rows, to bound memory.
BATCH_ROWS = 1 << 18


@kernel
def _survey(lead: Worker, member: int, index: int) -> None:
    """Find one feature's best bin edge and its bins' bounds, or its best subset of levels."""
    work = join(lead, member)
    job, focus = work.job, work.focus
    feature, found = focus.items[index], focus.found[index]
    reset(found)
    if job.n_levels[feature]:
        job.search_levels(work, feature, found, False)
        return
    tier = open_bins(work, feature)
    found.bound = scan_tier(
        work, tier, found, True, job.rules.exact and job.bins.coarse[feature] != 0
    )
    if contends(work, found.bound):
        copy(focus.bin_bounds + index * CODES, tier.bounds, tier.n)
        sizes, counts = focus.bin_sizes + index * CODES, work.scan.counts
        for code in range(tier.n):
            sizes[code] = counts[code + 1] - counts[code]


@kernel
def _refine(work: Worker, index: int) -> None:
    """Find the best threshold inside one item's bins."""
    job, focus, budget = work.job, work.focus, max(BATCH_ROWS, work.focus.n >> 3)
    tier, sizes, done = open_bins(work, focus.items[index]), focus.bin_sizes + index * CODES, 0
    tier.bounds = room(job.arena, tier.bounds, tier.n)
    copy(tier.bounds, focus.bin_bounds + index * CODES, tier.n)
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
            open_bins(work, focus.items[index])
            descend(work, focus.found[index], n)


@kernel
def _refine_task(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    if contends(work, work.focus.found[index].bound):
        _refine(work, index)


@kernel
def refine_survivors(work: Worker, n: int) -> None:
    """Search inside the bins of those of n surveyed features whose bounds reach the best gain."""
    survivors = 0
    sharpen(work, n)
    for j in range(n):
        survivors += contends(work, work.focus.found[j].bound)
    if survivors >= 2 * helpers(work.job.team):
        share(work, _refine_task, n)
    elif survivors:  # too few to keep the team busy, so it shares each one's rows
        for j in range(n):
            _refine_task(work, work.member, j)


@inline
def _search_page(work: Worker, features: Span[int], n: int) -> None:
    job, focus = work.job, work.focus
    focus.items, focus.found = room(job.arena, focus.items, n), room(job.arena, focus.found, n)
    copy(focus.items, features, n)
    if job.rules.exact:
        focus.bin_bounds = room(job.arena, focus.bin_bounds, n * CODES)
        focus.bin_sizes = room(job.arena, focus.bin_sizes, n * CODES)
    share(work, _survey, n)
    if address_of(job.refine):
        job.refine(work, n)
    keep_best_found(work, n)


@kernel
def search_binned(work: Worker) -> None:
    """Search `focus.features` of a dense, binned data set."""
    job, focus = work.job, work.focus
    if is_swept(job, focus.pending.units, focus.n):
        job.search_table(work)
        return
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
