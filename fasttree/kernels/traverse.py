"""Send rows down trees, many at a time and without branches, so that their loads overlap.

A tree is served as four I32 a node, siblings side by side: the two halves of the threshold, the
feature and the left child. A leaf is its own left child. A split by level has NaN as its threshold,
so one test diverts both it and a missing value from the common path.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasttree.kernels.columns import Columns, in_order, sparse_cell
from fasttree.kernels.routing import goes_right
from fasttree.kernels.runtime import I32, U8, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.arena import LINE
from fasttree.kernels.runtime.intrinsics import (
    address_of,
    apart,
    bit_length,
    either_nan,
    peek,
    prefetch,
    rarely,
    span_at,
)

FEATURE, CHILD = 2, 3
LANES = 256  # rows that walk a tree at a time
STREAMED_LANES = 16  # where rows come from memory, so that prefetches and steps alternate
ABREAST = 8  # of which so many are in registers
SWEPT_LEVELS = 3  # at the top, where testing all rows at every node is quicker than stepping
STEPS = 4  # between two looks for rows that have arrived, in a tree of uneven depth


class Served(Struct):
    """One tree. `levels` is a hash table of two words a slot: `node << 32 | level // 64`, and a bit
    for each of those 64 levels that does not go where missing values go."""

    nodes: Span[I32]
    missing_right: Span[U8]
    levels: Span[int]
    first_steps: int  # that most rows need
    even: bool  # no row needs more
    numbers: Span[I32]  # each served node's number in the tree
    values: Span[float]


class Batch(Struct):
    """Rows to send down trees. It yields the `sums` of their leaves' `width` values, or `copies`
    of as many `words` a leaf, or with a width of 0 the leaves' numbers."""

    columns: Ref[Columns]
    walk: Callable[[Batch, Served, int, int, Span[int]], None]
    march: Callable[[Served, Span[int], int, int, int], None]
    sweep: Callable[[Served, Span[int], int, int, int], None]  # set for columns of doubles
    trees: Span[Served]
    task_rows: int
    origin: int  # of a matrix that is read in place, or else 0
    row_stride: int
    feature_stride: int
    used: Span[int]  # the features to copy to the buffer otherwise
    words: Span[int]
    copies: Span[int]
    sums: Span[float]
    width: int
    # Each of these has one stretch for each member of the team.
    buffer: Span[float]
    lanes: Span[int]


@inline
def level_slot(levels: Span[int], key: int) -> int:
    """Return where a key is in the hash table, or where it would go. A free slot's key is -1."""
    at = ((key >> 32) * 0x1E3779B1 + (key & 0xFFFFFF) * 0x3C6EF35F) >> 12 & (levels.size - 2)
    while rarely(levels[at] != key) and levels[at] >= 0:
        at = (at + 2) & (levels.size - 2)
    return at


@inline
def feature_at(nodes: Span[I32], node: int) -> int:
    """Return the feature that a served node tests."""
    return nodes[4 * node + FEATURE]


@inline
def child_of(nodes: Span[I32], node: int) -> int:
    """Return a served node's left child, which is the node itself for a leaf."""
    return nodes[4 * node + CHILD]


@inline
def _by_threshold(tree: Served, node: int, value: float) -> int:
    threshold = peek((tree.nodes + 4 * node).address, np.float64)
    return child_of(tree.nodes, node) + goes_right(value, threshold, tree.missing_right[node] != 0)


@inline
def next_node(tree: Served, node: int, value: float) -> int:
    """Return the child that a value goes to."""
    if math.isnan(peek((tree.nodes + 4 * node).address, np.float64)) and value >= 0:
        word = tree.levels[level_slot(tree.levels, node << 32 | int(value) >> 6) + 1]
        listed = word >> (int(value) & 63) & 1
        return child_of(tree.nodes, node) + (listed ^ tree.missing_right[node])
    return _by_threshold(tree, node, value)


@inline
def _step(
    kind: Any, detour: Any, tree: Served, nodes: Span[I32], node: int, row: int, stride: int
) -> int:
    """Take one step. Where nothing is NaN, that is one comparison and no branch."""
    own = nodes + 2 * apart(2 * node)
    value, threshold = peek(row + own[FEATURE] * stride, kind), peek(own.address, np.float64)
    if rarely(either_nan(threshold, value)):
        return int(detour(tree, node, value))
    return own[CHILD] + (not threshold >= value)


@inline
def _march(
    kind: Any, detour: Any, tree: Served, lanes: Span[int], n: int, steps: int, stride: int
) -> None:
    """Move n lanes on. Lane i is at node `lanes[i]`, and its row at address `lanes[LANES + i]`."""
    nodes = tree.nodes
    for first in range(0, n, ABREAST):
        at, rows = lanes + first, lanes + (LANES + first)
        a, b, c, d, e, f, g, h = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
        for _ in range(steps):
            a = _step(kind, detour, tree, nodes, a, rows[0], stride)
            b = _step(kind, detour, tree, nodes, b, rows[1], stride)
            c = _step(kind, detour, tree, nodes, c, rows[2], stride)
            d = _step(kind, detour, tree, nodes, d, rows[3], stride)
            e = _step(kind, detour, tree, nodes, e, rows[4], stride)
            f = _step(kind, detour, tree, nodes, f, rows[5], stride)
            g = _step(kind, detour, tree, nodes, g, rows[6], stride)
            h = _step(kind, detour, tree, nodes, h, rows[7], stride)
        at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7] = a, b, c, d, e, f, g, h


@kernel
def march_singles(tree: Served, lanes: Span[int], n: int, steps: int, stride: int) -> None:
    _march(np.float32, _by_threshold, tree, lanes, n, steps, stride)


@kernel
def march_doubles(tree: Served, lanes: Span[int], n: int, steps: int, stride: int) -> None:
    _march(np.float64, _by_threshold, tree, lanes, n, steps, stride)


@kernel
def march_levels(tree: Served, lanes: Span[int], n: int, steps: int, stride: int) -> None:
    _march(np.float64, next_node, tree, lanes, n, steps, stride)


@inline
def _sweep(nodes: Span[I32], node: int, missing_right: bool, values: Any, lanes: Span[int]) -> None:
    threshold, step = peek((nodes + 4 * node).address, np.float64), child_of(nodes, node) - node
    to_right = apart(step + 1)
    for i in range(values.size):
        own = to_right if goes_right(values[i], threshold, missing_right) else step
        lanes[i] += own if lanes[i] == node else 0


@kernel
def sweep_top(tree: Served, lanes: Span[int], n: int, start: int, stride: int) -> None:
    """Move n consecutive rows down the top levels, a node at a time, as vectors."""
    nodes = tree.nodes
    for place in range(1, 1 << SWEPT_LEVELS):  # its bits after the first spell a node's path
        node = 0
        for bit in range(bit_length(place) - 2, -1, -1):
            node = child_of(nodes, node) + (place >> bit & 1) * (child_of(nodes, node) != node)
        values = span_at(np.float64, start + feature_at(nodes, node) * stride, n)
        if tree.missing_right[node]:  # as a constant, it leaves one comparison
            _sweep(nodes, node, True, values, lanes)
        elif child_of(nodes, node) != node:
            _sweep(nodes, node, False, values, lanes)


@kernel
def walk_dense(batch: Batch, tree: Served, start: int, n: int, at: Span[int]) -> None:
    """Put the served leaves of n rows, the first at an address, in `at`. It has 4 * LANES items."""
    nodes, row_stride, steps = tree.nodes, batch.row_stride, tree.first_steps
    lanes = at if tree.even else at + 2 * LANES
    rows, owners = lanes + LANES, at + LANES
    for i in range(n):
        lanes[i], rows[i] = 0, start + i * row_stride
    for i in range(0 if tree.even else n):
        owners[i] = i
    if address_of(batch.sweep):
        batch.sweep(tree, lanes, n, start, batch.feature_stride)
        steps -= SWEPT_LEVELS
    while n:
        for i in range(n, (n + ABREAST - 1) & -ABREAST):
            lanes[i], rows[i] = lanes[0], rows[0]
        batch.march(tree, lanes, n, steps, batch.feature_stride)
        walking, n, steps = 0 if tree.even else n, 0, STEPS
        for i in range(walking):
            node = at[owners[i]] = lanes[i]
            lanes[n], rows[n], owners[n] = node, rows[i], owners[i]
            n += child_of(nodes, node) != node


@kernel
def walk_sparse(batch: Batch, tree: Served, start: int, n: int, at: Span[int]) -> None:
    """Here `start` is a row number."""
    nodes = tree.nodes
    for i in range(n):
        node = 0
        while child_of(nodes, node) != node:
            value = sparse_cell(batch.columns, start + i, feature_at(nodes, node))
            node = next_node(tree, node, value)
        at[i] = node


@kernel
def walk_one(tree: Served, row: Span[float]) -> int:
    """Return the number of one row's leaf."""
    nodes, node = tree.nodes, 0
    while child_of(nodes, node) != node:
        node = next_node(tree, node, row[feature_at(nodes, node)])
    return tree.numbers[node]


@inline
def _deliver(batch: Batch, tree: Served, first: int, n: int, at: Span[int]) -> None:
    width, values, copies = batch.width, tree.values, batch.copies + first * max(batch.width, 1)
    sums, numbers = batch.sums + first * width, tree.numbers
    if width == 0:
        for i in range(n):
            copies[i] = numbers[at[i]]
    elif batch.words.size:
        words = batch.words
        for k in range(width):
            for i in range(n):
                copies[i * width + k] = words[numbers[at[i]] * width + k]
    elif width == 1:
        for i in range(n):
            sums[i] += values[numbers[at[i]]]
    else:
        for i in range(n):
            for k in range(width):
                sums[i * width + k] += values[numbers[at[i]] * width + k]


@inline
def _fetch(address: int, size: int) -> None:
    for line in range(0, size, LINE):
        prefetch(address + line)


@kernel
def walk_rows(batch: Batch, member: int, index: int) -> None:
    """Send one task's rows down every tree."""
    columns, first = batch.columns, index * batch.task_rows
    n, at = min(batch.task_rows, columns.n_rows - first), batch.lanes + member * 4 * LANES
    start = batch.origin + first * batch.row_stride
    if batch.buffer.size:
        pitch = batch.feature_stride >> 3
        buffer = batch.buffer + member * columns.n_features * pitch
        for j in range(batch.used.size):
            feature = batch.used[j]
            columns.read(columns, feature, first, in_order(), n, buffer + feature * pitch)
        start = buffer.address
    for t in range(batch.trees.size):
        tree = batch.trees[t]
        if n > tree.numbers.size >> 2:  # enough rows to touch most of the tree's lines
            _fetch(tree.nodes.address, 4 * tree.nodes.size)
            _fetch(tree.numbers.address, 4 * tree.numbers.size)
            _fetch(tree.values.address, 8 * min(tree.values.size, 2 * tree.numbers.size))
        streams = t == 0 and 8 < batch.row_stride <= 4 * LINE
        size = STREAMED_LANES if streams else LANES
        for i in range(0, n, size):
            rows = start + i * batch.row_stride
            _fetch(rows + 2 * size * batch.row_stride, size * batch.row_stride * streams)
            batch.walk(batch, tree, rows, min(size, n - i), at)
            _deliver(batch, tree, first + i, min(size, n - i), at)
