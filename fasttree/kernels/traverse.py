"""Send rows down trees, many at a time and without branches, so that their loads overlap.

A tree is served as two words a node, siblings side by side: the threshold's bits, and
`left child << 32 | feature << 2 | BY_LEVEL | MISSING_RIGHT`. A leaf is its own left child.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasttree.kernels.columns import Columns, sparse_cell
from fasttree.kernels.routing import goes_right
from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import from_bits, peek, prefetch

MISSING_RIGHT, BY_LEVEL = 1, 2
LANES = 64  # rows that walk together
STEPS = 4  # between two looks for rows that have arrived, in a tree of uneven depth


class Served(Struct):
    """One tree. `levels` is a hash set of `node << 32 | level`, for the levels that do not go
    where missing values go."""

    nodes: Span[int]
    levels: Span[int]
    first_steps: int  # that most rows need
    numbers: Span[I32]  # each served node's number in the tree
    values: Span[float]


class Batch(Struct):
    """Rows to send down trees. It yields the `sums` of their leaves' `width` values, or `copies`
    of as many `words` a leaf, or with a width of 0 the leaves' numbers."""

    columns: Ref[Columns]
    walk: Callable[[Batch, Served, int, int, Span[I32]], None]
    trees: Span[Served]
    task_rows: int
    origin: int  # of a matrix that is read in place, or else 0
    row_stride: int
    feature_stride: int
    used: Span[int]  # the features to copy to the buffer otherwise
    iota: Span[I32]
    words: Span[int]
    copies: Span[int]
    sums: Span[float]
    width: int
    # Each of these has one stretch for each member of the team.
    buffer: Span[float]
    arrivals: Span[I32]


@inline
def level_slot(levels: Span[int], key: int) -> int:
    """Return where a key is in the hash set, or where it would go. Free slots are -1."""
    at = ((key >> 32) * 0x1E3779B1 + (key & 0xFFFFFF) * 0x3C6EF35F) >> 12 & (levels.size - 1)
    while levels[at] != key and levels[at] >= 0:
        at = (at + 1) & (levels.size - 1)
    return at


@inline
def feature_at(nodes: Span[int], node: int) -> int:
    """Return the feature that a served node tests."""
    return nodes[2 * node + 1] >> 2 & 0x3FFFFFFF


@inline
def _next_by_number(_: Served, nodes: Span[int], node: int, value: float) -> int:
    word = nodes[2 * node + 1]
    return (word >> 32) + goes_right(value, from_bits(nodes[2 * node]), word & MISSING_RIGHT != 0)


@inline
def next_node(tree: Served, nodes: Span[int], node: int, value: float) -> int:
    """Return the child that a value goes to."""
    word = nodes[2 * node + 1]
    if word & BY_LEVEL and value >= 0:
        listed = tree.levels[level_slot(tree.levels, node << 32 | int(value))] >= 0
        return (word >> 32) + (listed ^ (word & MISSING_RIGHT))
    return _next_by_number(tree, nodes, node, value)


@inline
def _walk(
    kind: Any, step: Any, batch: Batch, tree: Served, start: int, n: int, at: Span[I32]
) -> None:
    """Put the served leaves of n rows, the first at an address, in `at`. It has 2 * LANES items."""
    nodes, row_stride, feature_stride = tree.nodes, batch.row_stride, batch.feature_stride
    for i in range(n):
        at[i] = 0
    for _ in range(tree.first_steps):
        for i in range(n):
            value = peek(start + i * row_stride + feature_at(nodes, at[i]) * feature_stride, kind)
            at[i] = step(tree, nodes, at[i], value)
    rows, active = at + LANES, 0
    for i in range(n):
        rows[active] = i
        active += nodes[2 * at[i] + 1] >> 32 != at[i]
    while active:
        for _ in range(STEPS):
            for j in range(active):
                i = rows[j]
                value = peek(
                    start + i * row_stride + feature_at(nodes, at[i]) * feature_stride, kind
                )
                at[i] = step(tree, nodes, at[i], value)
        walking, active = active, 0
        for j in range(walking):
            i = rows[active] = rows[j]
            active += nodes[2 * at[i] + 1] >> 32 != at[i]


@kernel
def walk_singles(batch: Batch, tree: Served, start: int, n: int, at: Span[I32]) -> None:
    _walk(np.float32, _next_by_number, batch, tree, start, n, at)


@kernel
def walk_doubles(batch: Batch, tree: Served, start: int, n: int, at: Span[I32]) -> None:
    _walk(np.float64, _next_by_number, batch, tree, start, n, at)


@kernel
def walk_levels(batch: Batch, tree: Served, start: int, n: int, at: Span[I32]) -> None:
    _walk(np.float64, next_node, batch, tree, start, n, at)


@kernel
def walk_sparse(batch: Batch, tree: Served, start: int, n: int, at: Span[I32]) -> None:
    """Here `start` is a row number."""
    nodes = tree.nodes
    for i in range(n):
        node = 0
        while nodes[2 * node + 1] >> 32 != node:
            value = sparse_cell(batch.columns, start + i, feature_at(nodes, node))
            node = _next_by_number(tree, nodes, node, value)
        at[i] = node


@kernel
def walk_one(tree: Served, row: Span[float]) -> int:
    """Return the number of one row's leaf."""
    nodes, node = tree.nodes, 0
    while nodes[2 * node + 1] >> 32 != node:
        node = next_node(tree, nodes, node, row[feature_at(nodes, node)])
    return tree.numbers[node]


@inline
def _deliver(batch: Batch, tree: Served, first: int, n: int, at: Span[I32]) -> None:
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


@kernel
def walk_rows(batch: Batch, member: int, index: int) -> None:
    """Send one task's rows down every tree."""
    columns, first = batch.columns, index * batch.task_rows
    n, at = min(batch.task_rows, columns.n_rows - first), batch.arrivals + member * 2 * LANES
    start = batch.origin + first * batch.row_stride
    if batch.buffer.size:
        pitch = batch.feature_stride >> 3
        buffer = batch.buffer + member * columns.n_features * pitch
        for j in range(batch.used.size):
            feature = batch.used[j]
            columns.read(columns, feature, first, batch.iota, n, buffer + feature * pitch)
        start = buffer.address
    ahead = LANES * batch.row_stride if 64 < batch.row_stride <= 256 else 0
    for t in range(batch.trees.size):
        tree = batch.trees[t]
        for i in range(0, n, LANES):
            size, rows = min(LANES, n - i), start + i * batch.row_stride
            for line in range(0, ahead if t == 0 else 0, 64):
                prefetch(rows + ahead + line)
            batch.walk(batch, tree, rows, size, at)
            _deliver(batch, tree, first + i, size, at)
