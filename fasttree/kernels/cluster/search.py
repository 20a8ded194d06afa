"""Search many nodes on the client, from sums alone: it has no codes and no columns."""

from collections.abc import Callable

from fasttree.kernels.cluster.messages import Answer, Bucket
from fasttree.kernels.growth.choose import accept, take_up, too_coarse
from fasttree.kernels.histogram import cells_of
from fasttree.kernels.rows import iota
from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import address_of, clear, copy, span_at
from fasttree.kernels.search.levels import split_table
from fasttree.kernels.search.live import open_bins
from fasttree.kernels.search.refine import descend, reserve_gathered, scan_tier
from fasttree.kernels.search.scan import contends, keep_best_found, reset
from fasttree.kernels.search.totals import set_totals
from fasttree.kernels.state import NO_GAIN, Job, Pending, Split, Tier, Worker

# A node is NEW until its bins are scanned, and then OPEN until no bucket is left to ask about.
NEW, COARSE, OPEN, SPLITS, LEAF = range(5)


class Case(Struct):
    """How far a node's search has come."""

    place: int
    count: int
    state: int
    attempt: int
    top: float


class Cohort(Struct):
    """Nodes that are searched together, each with a histogram and a split for each feature."""

    job: Ref[Job]
    cases: Span[Case]
    pendings: Span[Pending]
    histograms: Span[int]
    found: Span[Split]
    write: Callable[[Worker, int], None]


class Survivors(Struct):
    """Buckets, each with the cell of its node's rows that lie before it."""

    n: int
    buckets: Span[Bucket]
    bases: Span[int]


@inline
def n_cells(job: Job, feature: int) -> int:
    """Return the size of a feature's histogram, which has a cell for every level."""
    return (job.n_levels[feature] or job.bins.n_bins[feature]) + 1


@kernel
def focus_on(cohort: Cohort, node: int) -> Worker:
    """Take a node in hand, as far as its search has come."""
    job = cohort.job
    work, focus = job.workers[0], job.workers[0].focus
    focus.pending = cohort.pendings[node]
    take_up(work)
    focus.table = cohort.histograms + node * job.histogram_size
    focus.found = cohort.found + node * job.features.size
    focus.top, focus.pure = cohort.cases[node].top, False
    set_totals(work, cells_of(work, 0), n_cells(job, 0))
    return work


@kernel
def search_cells(work: Worker, feature: int, best: Split, record: bool) -> None:
    """Offer or record a category column's best split."""
    n = n_cells(work.job, feature)
    work.names = iota(work, n)
    split_table(work, feature, cells_of(work, feature), n, best, record)


@kernel
def take_units(cohort: Cohort, nodes: Span[int], extremes: Span[float]) -> None:
    """Work out the units that the shards will choose for these extremes, and spot pure nodes."""
    work = cohort.job.workers[0]
    focus, own = work.focus, work.focus.extremes
    for i in range(nodes.size):
        case = cohort.cases[nodes[i]]
        focus.pending, focus.n, focus.pure = cohort.pendings[nodes[i]], 0, False
        focus.extremes = extremes + i * (extremes.size // nodes.size)
        cohort.write(work, case.count)
        focus.pending.fresh = True
        cohort.pendings[nodes[i]] = focus.pending
        case.state = LEAF if focus.pure else NEW
    focus.extremes = own


@kernel
def _keep_live(work: Worker, tier: Tier, within: Bucket, out: Survivors) -> None:
    """List the live buckets of a tier that was just scanned. Bins lie `within` no code."""
    width, counts = work.focus.width, work.scan.counts
    for at in range(tier.n):
        if contends(work, tier.bounds[at]):
            out.buckets[out.n] = within
            bucket = out.buckets[out.n]
            bucket.code = at if within.code < 0 else within.code
            bucket.low, bucket.high = tier.low[at], tier.high[at]
            bucket.count, bucket.bound = counts[at + 1] - counts[at], tier.bounds[at]
            copy(out.bases + out.n * width, tier.base, width)
            out.n += 1
        for lane in range(width):
            tier.base[lane] += tier.table[at * width + lane]


@inline
def _scan_features(work: Worker, whole: Bucket, out: Survivors) -> None:
    job, focus = work.job, work.focus
    for j in range(focus.n_features):
        feature = focus.features[j]
        found = focus.found[feature]
        if job.n_levels[feature]:
            job.search_levels(work, feature, found, False)
        else:
            bounded = job.bins.coarse[feature] != 0
            found.bound = scan_tier(work, open_bins(work, feature), found, True, bounded)
    for j in range(focus.n_features):
        feature = whole.feature = focus.features[j]
        if contends(work, focus.found[feature].bound):
            tier = open_bins(work, feature)
            scan_tier(work, tier, focus.found[feature], True, True)
            _keep_live(work, tier, whole, out)


@kernel
def survey(cohort: Cohort, whole: Bucket, out: Survivors) -> None:
    """Scan the bins of the NEW nodes, and list those that survive. `whole` is scratch."""
    job = cohort.job
    for node in range(cohort.cases.size):
        case = cohort.cases[node]
        if case.state != NEW:
            continue
        case.top = NO_GAIN
        work = focus_on(cohort, node)
        focus = work.focus
        focus.features, focus.n_features = job.features, job.features.size
        if address_of(job.draw):
            job.draw(work, case.attempt)
        if focus.pure or focus.n_features == 0:
            case.state = LEAF
        elif not focus.pending.fresh and too_coarse(work):
            case.state = COARSE
        else:
            for feature in range(job.features.size):
                reset(focus.found[feature])
            whole.node, whole.place, whole.code = node, case.place, -1
            _scan_features(work, whole, out)
            case.state, case.top = OPEN, focus.top


@kernel
def group_rows(owners: Span[I32], starts: Span[int], order: Span[I32]) -> None:
    """Order rows by bucket. Each bucket's start becomes its stop."""
    for row in range(owners.size):
        order[starts[owners[row]]] = row
        starts[owners[row]] += 1


@kernel
def refine(
    cohort: Cohort,
    asked: Survivors,
    answer: Answer,
    order: Span[I32],
    stops: Span[int],
    out: Survivors,
) -> None:
    """Search the buckets whose rows came, and list the parts of the others that survive."""
    work, node = cohort.job.workers[0], -1
    for at in range(asked.n):
        bucket, first = asked.buckets[at], stops[at - 1] if at else 0
        if bucket.node != node:
            node = bucket.node
            focus_on(cohort, node)
            work.job.entries, work.focus.start = answer.rows.entries, 0
        if not contends(work, bucket.bound):
            continue
        found, width = work.focus.found[bucket.feature], work.focus.width
        tier = open_bins(work, bucket.feature)
        copy(tier.base, asked.bases + at * width, width)
        if bucket.part_bits:
            tier.n, tier.table = 1 << bucket.part_bits, answer.cells + bucket.first_part * width
            tier.low, tier.high = answer.low + bucket.first_part, answer.high + bucket.first_part
            scan_tier(work, tier, found, False, True)
            _keep_live(work, tier, bucket, out)
        else:
            n = stops[at] - first
            reserve_gathered(work, n)
            for i in range(n):
                work.keys[i], work.members[i] = answer.rows.keys[order[first + i]], order[first + i]
            clear(work.buckets, n)
            tier.n, tier.bounds[0] = 1, bucket.bound
            descend(work, found, n)
        cohort.cases[node].top = work.focus.top


@kernel
def conclude(cohort: Cohort) -> None:
    """Decide the OPEN nodes. One whose drawn features hold no split is NEW again, to draw more."""
    job = cohort.job
    for node in range(cohort.cases.size):
        case = cohort.cases[node]
        if case.state != OPEN:
            continue
        work = focus_on(cohort, node)
        best, pending = work.focus.best, work.focus.pending
        reset(best)
        keep_best_found(work, job.features.size)
        if best.top < 0 and address_of(job.draw):
            case.state, case.attempt = NEW, case.attempt + 1
        elif accept(work):
            pending.node.levels = span_at(pending.node.levels, 0, 0)
            if job.n_levels[best.feature]:
                job.search_levels(work, best.feature, best, True)
            cohort.pendings[node], case.state = pending, SPLITS
        else:
            case.state = LEAF
