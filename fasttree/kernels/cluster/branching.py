"""Turn the client's splits into orders, and the shards' replies into children."""

from fasttree.kernels.cluster.messages import NEITHER, Order
from fasttree.kernels.cluster.search import LEAF, NEW, SPLITS, Case, Cohort, focus_on, n_cells
from fasttree.kernels.growth.choose import may_split, take_up
from fasttree.kernels.growth.grow import make_children
from fasttree.kernels.growth.partition import LEVEL, first_right_branch
from fasttree.kernels.histogram import cells_of
from fasttree.kernels.routing import goes_right
from fasttree.kernels.rows import iota
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.intrinsics import copy
from fasttree.kernels.search.scan import ANY_BUCKET, accumulate, no_cell
from fasttree.kernels.state import Job, Pending, Worker


@inline
def _describe(job: Job, pending: Pending, case: Case, place: int) -> None:
    case.place, case.count = place, pending.node.stop - pending.node.start
    case.state = SPLITS if pending.searched else NEW if may_split(job.rules, pending) else LEAF


@kernel
def describe_root(job: Job, pendings: Span[Pending], cases: Span[Case]) -> None:
    """Write the first cohort's only node."""
    pendings[0] = job.root
    _describe(job, job.root, cases[0], 0)


@inline
def _smaller_side(work: Worker) -> int:
    """Return the side that gets fewer rows, as far as the bins tell."""
    job, node, n_right = work.job, work.focus.pending.node, 0
    n = n_cells(job, node.feature)
    accumulate(work, cells_of(work, node.feature), iota(work, n), ANY_BUCKET, n, 1, no_cell())
    counts, high = work.scan.counts, job.bins.high + node.feature * job.bins.pitch
    for i in range(node.levels.size):
        level = node.levels[i] & LEVEL
        if node.levels[i] >> 32 >= first_right_branch(node):
            n_right += counts[level + 1] - counts[level]
    for code in range(0 if node.levels.size else n):
        if goes_right(high[code], node.cut, not node.missing_left):
            n_right += counts[code + 1] - counts[code]
    return int(2 * n_right < counts[n])


@kernel
def write_orders(cohort: Cohort, nodes: Span[int], orders: Span[Order], levels: Span[int]) -> None:
    """Write the orders that divide some nodes, and the levels of their category splits."""
    for i in range(nodes.size):
        work, order = focus_on(cohort, nodes[i]), orders[i]
        pending, node = work.focus.pending, work.focus.pending.node
        order.place, order.feature = cohort.cases[nodes[i]].place, node.feature
        order.low, order.high, order.missing_left = node.low, node.high, node.missing_left
        order.default_branch, order.n_levels = node.default_branch, node.levels.size
        copy(levels, node.levels, node.levels.size)
        levels = levels + node.levels.size
        order.built = (
            _smaller_side(work) if pending.depth + 1 < work.job.rules.max_depth else NEITHER
        )


@kernel
def branch(
    job: Job,
    parents: Span[Pending],
    n_left: Span[int],
    neighbours: Span[float],
    pendings: Span[Pending],
    cases: Span[Case],
) -> None:
    """Complete some splits with what the shards saw as they divided, and write their children."""
    work = job.workers[0]
    for i in range(parents.size):
        work.focus.pending, node = parents[i], parents[i].node
        take_up(work)
        if node.levels.size:
            node.missing_left = node.default_branch < first_right_branch(node)
        else:
            node.low, node.high = neighbours[2 * i], neighbours[2 * i + 1]
        make_children(work, n_left[i])
        pendings[2 * i], pendings[2 * i + 1] = work.left, work.right
        for place in range(2 * i, 2 * i + 2):
            _describe(job, pendings[place], cases[place], place)


@kernel
def read_numbers(pendings: Span[Pending], numbers: Span[int]) -> None:
    """Write some nodes' numbers in the flattened tree."""
    for i in range(pendings.size):
        numbers[i] = pendings[i].node.index
