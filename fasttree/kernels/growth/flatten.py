"""Turn the grown nodes into parallel arrays, and note each training row's leaf."""

import math

import numpy as np

from fasttree.kernels.growth.partition import LEVEL, first_right_branch
from fasttree.kernels.layouts import AHEAD
from fasttree.kernels.runtime import I32, U8, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import address_of, prefetch, span_at
from fasttree.kernels.runtime.threads import each
from fasttree.kernels.state import Job, Node

TASKS = 64


class Flat(Struct):
    """The arrays of a `Tree`, as they are for leaves, and each node's address by number."""

    job: Ref[Job]
    nodes: Span[int]
    leaves: Span[I32]
    children_left: Span[int]
    children_right: Span[int]
    feature: Span[int]
    threshold: Span[float]
    low: Span[float]
    high: Span[float]
    missing_go_to_left: Span[U8]
    joint: Span[U8]
    level_offsets: Span[int]
    levels: Span[I32]
    level_goes_right: Span[U8]


@kernel
def tally(job: Job, totals: Span[int]) -> None:
    """Add up the workers' nodes, levels and finished rows."""
    for member in range(min(job.team.size, job.workers.size)):
        work = job.workers[member]
        totals[0] += work.n_nodes
        totals[1] += work.n_levels
        totals[2] += work.rows_done


@inline
def between(low: float, high: float) -> float:
    """Return a threshold with `low <= it < high`: the midpoint, unless it rounds or is infinite."""
    if low == -math.inf:
        return 0.0 if high == math.inf else float(np.nextafter(high, low))
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def _write_split(flat: Flat, node: Node, i: int) -> None:
    flat.children_left[i], flat.children_right[i] = node.children[0].index, node.children[1].index
    flat.feature[i], flat.missing_go_to_left[i], flat.joint[i] = (
        node.feature,
        node.missing_left,
        node.joint,
    )
    at = flat.level_offsets[i]
    for j in range(node.levels.size):
        flat.levels[at + j] = node.levels[j] & LEVEL
        flat.level_goes_right[at + j] = node.levels[j] >> 32 >= first_right_branch(node)
    if not node.levels.size:
        flat.low[i], flat.high[i] = node.low, node.high
        flat.threshold[i] = node.cut if flat.job.rules.random else between(node.low, node.high)


@inline
def _node(flat: Flat, i: int) -> Node:
    return span_at(flat.job.root.node.children, flat.nodes[i], 1)[0]


@kernel
def _write_nodes(flat: Flat, _: int, index: int) -> None:
    job, leaves, n = flat.job, flat.leaves, flat.nodes.size
    entries, stride, mask = job.entries, job.stride, (1 << job.row_bits) - 1
    for i in range(n * index // TASKS, n * (index + 1) // TASKS):
        node = _node(flat, i)
        if node.children.size:
            _write_split(flat, node, i)
        elif leaves.size and n > 1:
            for at in range(node.start, node.stop):
                prefetch(leaves.address + 4 * (entries[(at + AHEAD) * stride] & mask))
                leaves[entries[at * stride] & mask] = i


@kernel
def flatten(flat: Flat, _: int, __: int) -> None:
    """Number the nodes in preorder, or as they were made if best first, as scikit-learn does."""
    job, offsets = flat.job, flat.level_offsets
    node, count = job.root.node, 0
    while address_of(node):
        node.index = node.index if job.rules.max_leaves else count
        flat.nodes[node.index] = address_of(node)
        count += 1
        if node.children.size:
            offsets[node.index + 1] = node.levels.size
            node = node.children[0]
            continue
        parent = node.parent
        while address_of(parent) and address_of(node) != parent.children.address:
            node, parent = parent, parent.parent
        node = parent.children[1] if address_of(parent) else parent
    for i in range(count):
        offsets[i + 1] += offsets[i]
    each(job.team, _write_nodes, flat, 0, TASKS)
