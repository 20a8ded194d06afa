"""The growth loop. Depth-first and best-first are two orders of one queue.

The whole team works on each node near the root. Below that, each thread takes whole subtrees.
"""

import math

from fasttree.kernels.binning import BAND, CODES
from fasttree.kernels.growth.choose import choose, may_split, take_up
from fasttree.kernels.growth.partition import branch_range, first_right_branch, partition
from fasttree.kernels.histogram import (
    build_histogram,
    drop_histogram,
    subtract_histogram,
    take_histogram,
)
from fasttree.kernels.rows import iota
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import extended, room
from fasttree.kernels.runtime.intrinsics import assign, mix, span_at
from fasttree.kernels.runtime.threads import each
from fasttree.kernels.runtime.vectors import RANK_LANES
from fasttree.kernels.search.small import inherit_rankings
from fasttree.kernels.state import CHUNK, Job, Node, Pending, Worker, uses_histogram

NODES_BLOCK = 512


@kernel
def equip(job: Job, member: int) -> Worker:
    """Return a member's worker, ready for a new tree. It keeps the memory of earlier ones."""
    job.workers = extended(job.arena, job.workers, job.team.size)
    work, arena, size = job.workers[member], job.arena, CHUNK + RANK_LANES
    work.job, work.member, work.focus = job, member, work.home
    work.scan.node = work.home.totals
    work.n_queued = work.n_nodes = work.n_levels = work.rows_done = 0
    if not work.rows.size:
        work.rows, work.codes = room(arena, work.rows, size), room(arena, work.codes, size)
        work.picks, work.unranked = room(arena, work.picks, size), room(arena, work.unranked, size)
        work.values, work.ranks = room(arena, work.values, size), room(arena, work.ranks, size)
        work.sides, work.aims = room(arena, work.sides, size), room(arena, work.aims, 2 * BAND)
        work.own_codes = room(arena, work.own_codes, size)
        work.home.side_of_code = room(arena, work.home.side_of_code, CODES)
        work.home.extremes = room(arena, work.home.extremes, 2)
        iota(work, size)
    return work


@inline
def _new_nodes(work: Worker, n: int) -> Span[Node]:
    if work.free_nodes.size < n:
        empty = span_at(work.free_nodes, 0, 0)
        work.free_nodes = room(work.job.node_arena, empty, max(NODES_BLOCK, work.n_nodes >> 2))
    nodes: Span[Node] = span_at(work.free_nodes, work.free_nodes.address, n)
    work.free_nodes = work.free_nodes + n
    work.n_nodes += n
    return nodes


@inline
def _precedes(a: Pending, b: Pending) -> bool:
    """Order a best-first queue: nodes not yet searched, then by decrease, then the older."""
    if a.decrease != b.decrease:
        return a.decrease > b.decrease
    return a.node.index < b.node.index


@kernel
def _push(work: Worker, pending: Pending) -> None:
    queue = work.queue = extended(work.job.arena, work.queue, work.n_queued + 1)
    at = work.n_queued
    work.n_queued += 1
    while work.job.rules.max_leaves and at and _precedes(pending, queue[(at - 1) >> 1]):
        queue[at] = queue[(at - 1) >> 1]
        at = (at - 1) >> 1
    queue[at] = pending


@kernel
def _pop(work: Worker) -> None:
    """Move the next node to `focus.pending`: the last of a stack, or the first of a heap."""
    work.n_queued -= 1
    queue, n = work.queue, work.n_queued
    work.focus.pending = queue[0 if work.job.rules.max_leaves else n]
    at, child = 0, 1
    while work.job.rules.max_leaves and child < n:
        child += child + 1 < n and _precedes(queue[child + 1], queue[child])
        if not _precedes(queue[child], queue[n]):
            break
        queue[at] = queue[child]
        at, child = child, 2 * child + 1
    if work.job.rules.max_leaves:
        queue[at] = queue[n]


@kernel
def _make_child(work: Worker, child: Pending, side: int, start: int, stop: int) -> None:
    """Describe the child that holds the stretch `start:stop` of the node in hand."""
    parent, rules = work.focus.pending, work.job.rules
    split = parent.node
    assign(child, parent)
    node = child.node = split.children[side]
    node.parent, node.index = split, work.n_nodes - 2 + side
    node.start, node.stop = work.focus.start + start, work.focus.start + stop
    child.seed = mix(parent.seed, side)
    child.fresh, child.decrease, child.ranked = False, math.inf, -1
    child.histogram = span_at(child.histogram, 0, 0)
    if split.levels.size:
        n_left, divide = 0, first_right_branch(split)
        while split.levels[n_left] >> 32 < divide:
            n_left += 1
        levels = split.levels + (n_left if side else 0)
        node.levels = levels if side else span_at(levels, levels.address, n_left)
        first, after = branch_range(node)
        node.joint = after - first > 1
        node.feature, node.default_branch = split.feature, split.default_branch
    child.searched = node.joint
    child.depth += not node.joint
    direction = rules.directions[split.feature] if rules.directions.size else 0
    if direction and (direction > 0) == (side > 0):
        child.lower = parent.middle
    elif direction:
        child.upper = parent.middle


@kernel
def make_children(work: Worker, n_left: int) -> None:
    """Give the node in hand its children, and describe them in `work.left` and `work.right`."""
    node = work.focus.pending.node
    node.children = _new_nodes(work, 2)
    work.n_levels += node.levels.size
    _make_child(work, work.left, 0, 0, n_left)
    _make_child(work, work.right, 1, n_left, work.focus.n)


@kernel
def _hand_down_histogram(work: Worker, smaller: Pending, larger: Pending) -> None:
    """Build the smaller child's histogram, and leave the rest of the parent's to the larger."""
    job, focus, parent = work.job, work.focus, work.focus.pending
    if not (parent.histogram.size and may_split(job.rules, larger)):
        return
    wanted = uses_histogram(job, larger.units, larger.node.stop - larger.node.start)
    if not wanted or not take_histogram(job, smaller):
        return
    focus.start, focus.n = smaller.node.start, smaller.node.stop - smaller.node.start
    focus.table = smaller.histogram
    build_histogram(work, job.features, job.features.size)
    subtract_histogram(work)
    larger.histogram, parent.histogram = parent.histogram, span_at(parent.histogram, 0, 0)
    if not uses_histogram(job, smaller.units, focus.n):
        drop_histogram(job, smaller)


@kernel
def _divide(work: Worker) -> None:
    """Apply the split of the node in hand, and queue its children."""
    job, parent, n = work.job, work.focus.pending, work.focus.n
    n_left = partition(work)
    if n_left == 0 or n_left == n:  # only if the user has changed X since it was binned
        return
    make_children(work, n_left)
    left, right = work.left, work.right
    smaller, larger = (left, right) if 2 * n_left <= n else (right, left)
    if parent.ranked >= 0 and (larger.searched or smaller.searched or may_split(job.rules, larger)):
        inherit_rankings(work, left, right)
    _hand_down_histogram(work, smaller, larger)
    for child in (larger, smaller):  # the smaller is next, so few histograms wait at any time
        size = child.node.stop - child.node.start
        if not (child.searched or may_split(job.rules, child)):
            drop_histogram(job, child)
            work.rows_done += size
        elif size < job.subtree_rows and child.ranked < 0:
            job.subtrees = extended(job.arena, job.subtrees, job.n_subtrees + 1)
            job.subtrees[job.n_subtrees] = child
            job.n_subtrees += 1
        else:
            _push(work, child)


@inline
def _within_leaf_limit(work: Worker) -> bool:
    """Count the leaves that the split in hand adds, if the limit allows them."""
    job, node, added = work.job, work.focus.pending.node, 1
    if node.levels.size:
        first, after = branch_range(node)
        added = 0 if node.joint else after - first - 1
    fits = job.n_leaves + added <= job.rules.max_leaves
    job.n_leaves += added * fits
    return fits


@kernel
def _work_through(work: Worker) -> None:
    """Search and divide the nodes in a worker's queue, and their descendants."""
    job, pending, best_first = work.job, work.focus.pending, work.job.rules.max_leaves > 0
    while work.n_queued and not job.team.stopped:
        _pop(work)
        take_up(work)
        n = work.focus.n
        if not pending.searched:
            pending.searched = (job.n_leaves != job.rules.max_leaves) and choose(work)
            if pending.searched and best_first:
                _push(work, pending)
                continue
        elif best_first and not _within_leaf_limit(work):
            pending.searched, pending.decrease = False, math.inf  # a narrower split may fit
            _push(work, pending)
            continue
        if pending.searched:
            _divide(work)
        else:
            work.rows_done += n
        drop_histogram(job, pending)


@kernel
def _grow_subtree(job: Job, member: int, index: int) -> None:
    work = job.workers[member]
    work.focus = work.home
    work.scan.node = work.home.totals
    _push(work, job.subtrees[index])
    _work_through(work)


@kernel
def plant(job: Job) -> Worker:
    """Equip the team, make the root, and return the first worker."""
    for member in range(job.team.size):
        work = equip(job, member)
        work.free_nodes = span_at(work.free_nodes, 0, 0)
        work.free_levels = span_at(work.free_levels, 0, 0)
    work, root = job.workers[0], job.root
    root.node = _new_nodes(work, 1)[0]
    root.node.stop, root.ranked = job.n_entries, -1
    job.n_leaves, job.n_subtrees = 1, 0
    return work


@kernel
def grow_tree(job: Job, _: int, __: int) -> None:
    """Grow the whole tree."""
    work = plant(job)
    _push(work, job.root)
    _work_through(work)
    subtrees = job.subtrees
    for i in range(1, job.n_subtrees):  # the largest first, so that the threads finish together
        work.left = subtrees[i]
        size, at = work.left.node.stop - work.left.node.start, i
        while at and subtrees[at - 1].node.stop - subtrees[at - 1].node.start < size:
            subtrees[at] = subtrees[at - 1]
            at -= 1
        subtrees[at] = work.left
    job.subtree_rows = 0
    each(job.team, _grow_subtree, job, 0, job.n_subtrees)
