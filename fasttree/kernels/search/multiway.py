"""Split a category column into a branch for each level."""

from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear
from fasttree.kernels.search.levels import record_levels
from fasttree.kernels.search.scan import ANY_BUCKET, accumulate, consider, contends, no_cell
from fasttree.kernels.state import Split, Worker


@inline
def _too_small(work: Worker, count: int, weight: int) -> bool:
    return count < work.job.rules.min_leaf or weight < work.focus.min_weight


@inline
def _form_branches(work: Worker, n: int) -> int:
    """List the levels in `work.members` and their branches in `work.buckets`, and count those.

    Levels too small for a leaf share a last branch, which joins the largest if it is too small.
    """
    sums, present, order, branches = work.level_sums, work.present, work.members, work.buckets
    count = weight = 0
    largest = present[0]
    for i in range(n):
        cell = present[i]
        if _too_small(work, sums[2 * cell], sums[2 * cell + 1]):
            count, weight = count + sums[2 * cell], weight + sums[2 * cell + 1]
        if sums[2 * cell] >= sums[2 * largest]:
            largest = cell
    joined = largest if count and _too_small(work, count, weight) else -1
    alone, last = 0, n
    for i in range(n):
        cell = present[i]
        if cell == joined or _too_small(work, sums[2 * cell], sums[2 * cell + 1]):
            last -= 1
            order[last] = cell
        else:
            order[alone] = cell
            alone += 1
    for i in range(n):
        branches[i] = min(i, alone)
    return alone + (alone < n)


@kernel
def split_branches(work: Worker, feature: int, n: int, best: Split, record: bool) -> None:
    """Offer or record the multiway split of n levels."""
    job, width = work.job, work.focus.width
    count = _form_branches(work, n)
    if record:
        record_levels(work, feature, work.members, work.buckets, n)
        return
    if count < 2 or 0 < job.rules.max_leaves < job.n_leaves + count - 1:
        return
    table = work.private = room(job.arena, work.private, count * width)
    clear(table, count * width)
    for i in range(n):
        for lane in range(width):
            table[work.buckets[i] * width + lane] += work.level_cells[
                work.members[i] * width + lane
            ]
    accumulate(work, table, work.iota, ANY_BUCKET, count, 1, no_cell())
    split = work.candidate
    split.top = split.score = split.decrease = job.scorer.branches(work.scan, count)
    if contends(work, split.top):
        if address_of(job.measure):
            split.decrease = job.measure.branches(work.scan, count)
        split.feature, split.low = feature, 0.0
        consider(best, split, work.scan.node)
        work.focus.top = max(work.focus.top, split.top)
