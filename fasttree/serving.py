"""Prediction: choose how a table is walked, and walk it."""

import ctypes
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.table import Table
from fasttree.kernels import traverse
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.memory import span_of
from fasttree.kernels.runtime.threads import run_tasks, team_for
from fasttree.kernels.skeleton import Skeleton, pack
from fasttree.kernels.traverse import ABREAST, LANES, Batch, Served

# A task's rows stay in the second-level cache while every tree visits them, unless the trees are
# so large that it is they who should stay.
TASK_CELLS, LARGE_TREES_TASK_CELLS = 1 << 14, 1 << 22
BUFFER_CELLS = 1 << 20
LARGE_TREES_NODES = 1 << 17
COPY_STEPS = 8  # for each cell


def _empty_level_table(skeleton: Skeleton) -> NDArray[np.int64]:
    """Return a hash table that the words of a tree's levels fill to a quarter at most."""
    listed = np.diff(skeleton.level_offsets.array)
    splits = np.flatnonzero(listed)
    words = skeleton.n_levels.array[skeleton.feature.array[splits]] // 64 + 1
    table = np.zeros((4 << int(np.minimum(words, listed[splits]).sum()).bit_length(), 2), np.int64)
    table[:, 0] = -1
    return table


class ServedTree:
    """A tree packed for prediction."""

    def __init__(self, skeleton: Skeleton, value: NDArray[np.float64]) -> None:
        self.size, self.has_levels = skeleton.left.size, skeleton.levels.size > 0
        self._features = skeleton.feature.array[skeleton.left.array >= 0]
        self.width = value[0].size
        self.struct = Served(
            nodes=span(np.empty((self.size, 4), np.int32)),
            missing_right=span(np.zeros(self.size, np.uint8)),
            numbers=span(np.zeros(self.size, np.int32)),
            levels=span(_empty_level_table(skeleton)),
            values=span(value),
        )
        scratch = np.zeros((2, self.size), np.int64)
        pack(skeleton, self.struct, span(scratch))
        numbers, depths = self.struct.numbers.array, scratch[0]
        rows = (skeleton.counts.array * (skeleton.left.array < 0))[numbers]
        self.mean_depth = float(rows @ depths) / max(int(rows.sum()), 1)
        deepest = int(depths.max())
        even = self.struct.even = deepest < self.mean_depth + 3
        self.struct.first_steps = deepest if even else int(self.mean_depth)
        self._walk_one, self._address = traverse.walk_one.entry, self.struct._address

    @cached_property
    def features(self) -> NDArray[np.int64]:
        """The features that the tree tests."""
        return np.unique(self._features)

    def leaf_of(self, row: NDArray[Any]) -> int:
        """Return the leaf of one encoded row, with as little Python as can be."""
        result = (ctypes.c_int64 * 1)()
        self._walk_one(result, None, self._address, row.astype(np.float64).tobytes(), row.size)
        return result[0]


def _walk(trees: Sequence[ServedTree], table: Table, n_jobs: int | None, **output: Any) -> None:
    steps = int(table.n_rows * sum(tree.mean_depth + 1 for tree in trees))
    large = len(trees) > 1 and sum(tree.size for tree in trees) > LARGE_TREES_NODES
    has_levels, matrix = any(tree.has_levels for tree in trees), table.matrix
    # Many small trees repay a copy that needs no conversion, and splits by level read only that.
    in_place = not has_levels and (large or steps < COPY_STEPS * table.n_rows * table.n_features)
    with team_for(steps // 4, n_jobs) as team:
        rows = (LARGE_TREES_TASK_CELLS if large else TASK_CELLS) // min(table.n_features, 256)
        tasks = -(-table.n_rows // (rows * team.size)) * team.size
        rows = max(-(-table.n_rows // (max(tasks, 1) * LANES)), 1) * LANES
        batch = Batch(
            columns=table.columns,
            trees=span_of([tree.struct for tree in trees]),
            task_rows=rows,
            lanes=span(np.empty((team.size, 4 * LANES), np.int64)),
            **output,
        )
        if table.is_sparse:
            batch.walk, batch.row_stride = traverse.walk_sparse, 1
        elif matrix is not None and matrix.dtype in (np.float32, np.float64) and in_place:
            batch.walk, batch.origin = traverse.walk_dense, matrix.ctypes.data
            batch.march = traverse.march_singles if matrix.itemsize == 4 else traverse.march_doubles
            batch.row_stride, batch.feature_stride = matrix.strides
        else:
            batch.walk = traverse.walk_dense
            batch.march = traverse.march_levels if has_levels else traverse.march_doubles
            batch.set(sweep=None if has_levels else traverse.sweep_top)
            batch.task_rows = rows = min(rows, max(ABREAST, BUFFER_CELLS // table.n_features))
            batch.used = span(np.unique(np.concatenate([tree.features for tree in trees])))
            # An odd number of cache lines a column, so that columns do not evict one another.
            batch.buffer = span(np.empty((team.size, table.n_features, rows + 8)))
            batch.row_stride, batch.feature_stride = 8, 8 * (rows + 8)
        run_tasks(team, traverse.walk_rows, batch, -(-table.n_rows // rows), steps // 4)


def find_leaves(tree: ServedTree, table: Table, n_jobs: int | None) -> NDArray[np.int64]:
    """Return each row's leaf."""
    leaves = np.empty(table.n_rows, np.int64)
    _walk([tree], table, n_jobs, copies=span(leaves))
    return leaves


def look_up(
    tree: ServedTree, table: Table, of_nodes: NDArray[Any], n_jobs: int | None
) -> NDArray[Any]:
    """Return the item of an array that belongs to each row's leaf."""
    if of_nodes.dtype.hasobject or of_nodes[:1].nbytes % 8:
        return of_nodes.take(find_leaves(tree, table, n_jobs), axis=0)
    words = np.ascontiguousarray(of_nodes).reshape(tree.size, -1).view(np.int64)
    out = np.empty((table.n_rows, words.shape[1]), np.int64)
    _walk([tree], table, n_jobs, words=span(words), copies=span(out), width=words.shape[1])
    return out.view(of_nodes.dtype).reshape(table.n_rows, *of_nodes.shape[1:])


def sum_leaves(
    trees: Sequence[ServedTree], table: Table, n_jobs: int | None
) -> NDArray[np.float64]:
    """Return the sum of each row's leaf values, as `[row, value]`."""
    sums = np.zeros((table.n_rows, trees[0].width))
    _walk(trees, table, n_jobs, sums=span(sums), width=trees[0].width)
    return sums
