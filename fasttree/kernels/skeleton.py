"""Check a tree's arrays before any other kernel trusts them, and pack them for prediction."""

import math

import numpy as np

from fasttree.kernels.runtime import I32, U8, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import span_at
from fasttree.kernels.traverse import CHILD, FEATURE, Served, level_slot

PROBLEMS = (
    "",
    "a child is out of range, points back, or has no parent or two",
    "a split has a feature out of range or no threshold",
    "a split's levels do not fit its column",
    "a count or a weight is negative or not finite",
    "a joint continues no split of its column",
)


class Skeleton(Struct):
    """A tree's arrays, whose sizes agree. `reached` is zeroed scratch."""

    left: Span[int]
    right: Span[int]
    feature: Span[int]
    threshold: Span[float]
    missing_left: Span[U8]
    joint: Span[U8]
    level_offsets: Span[int]
    levels: Span[I32]
    level_goes_right: Span[U8]
    counts: Span[int]
    weights: Span[float]
    n_levels: Span[int]
    reached: Span[U8]


@inline
def _split_problem(tree: Skeleton, node: int) -> int:
    feature, start, stop = (
        tree.feature[node],
        tree.level_offsets[node],
        tree.level_offsets[node + 1],
    )
    if not 0 <= feature < tree.n_levels.size or math.isnan(tree.threshold[node]):
        return 2
    if (stop > start) != (tree.n_levels[feature] > 0) or tree.missing_left[node] > 1:
        return 3
    for at in range(start, stop):
        if not 0 <= tree.levels[at] <= tree.n_levels[feature] or tree.level_goes_right[at] > 1:
            return 3
    for child in (tree.left[node], tree.right[node]):
        if not node < child < tree.left.size or tree.reached[child]:
            return 1
        tree.reached[child] = 1
        if tree.joint[child] and tree.feature[child] != feature:
            return 5
    return 0


@kernel
def check_nodes(tree: Skeleton) -> int:
    """Return the number of the first of `PROBLEMS` that a tree has, or 0."""
    offsets = tree.level_offsets
    for node in range(tree.left.size):
        leaf = tree.left[node] == -1 and tree.right[node] == -1
        if node and not tree.reached[node]:
            return 1
        if (
            not 0
            <= offsets[node]
            <= offsets[node + 1]
            <= (offsets[node] if leaf else tree.levels.size)
        ):
            return 3
        if tree.counts[node] < 0 or not 0 <= tree.weights[node] < math.inf:
            return 4
        if tree.joint[node] > (node > 0 and not leaf):
            return 5
        problem = 0 if leaf else _split_problem(tree, node)
        if problem:
            return problem
    return 0 if offsets[0] == 0 and offsets[tree.left.size] == tree.levels.size else 3


@kernel
def pack(tree: Skeleton, served: Served, depths: Span[int]) -> None:
    """Fill a served tree depth first, the likelier child first, so that paths share cache lines.

    `depths` has twice the nodes: its second half is the stack.
    """
    nodes, numbers, count = served.nodes, served.numbers, 1
    thresholds = span_at(np.float64, nodes.address, nodes.size >> 1)
    stack, waiting = depths + tree.left.size, 1
    while waiting:
        waiting -= 1
        at = stack[waiting]
        node = numbers[at]
        left, right = tree.left[node], tree.right[node]
        thresholds[2 * at], nodes[4 * at + FEATURE], nodes[4 * at + CHILD] = math.inf, 0, at
        if left < 0:
            continue
        served.missing_right[at] = missing_right = 1 - tree.missing_left[node]
        nodes[4 * at + FEATURE], nodes[4 * at + CHILD] = tree.feature[node], count
        thresholds[2 * at] = tree.threshold[node]
        numbers[count], numbers[count + 1] = left, right
        depths[count] = depths[count + 1] = depths[at] + 1
        likelier = tree.counts[right] > tree.counts[left]
        stack[waiting], stack[waiting + 1] = count + 1 - likelier, count + likelier
        count, waiting = count + 2, waiting + 2
        for i in range(tree.level_offsets[node], tree.level_offsets[node + 1]):
            thresholds[2 * at] = math.nan
            key = at << 32 | tree.levels[i] >> 6
            slot = served.levels + level_slot(served.levels, key)
            slot[0] = key
            slot[1] |= (tree.level_goes_right[i] ^ missing_right) << (tree.levels[i] & 63)
