"""The ONNX operators that send each row down each tree.

TreeEnsemble does that for numeric splits. Its readers recurse, and onnxruntime copies a subtree for
each member of a set, so deep trees and category splits are walked by a loop of plain operators.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.export.onnx_graph import ML, Graph
from fasttree.tree import Tree

ENSEMBLE_DEPTH = 200  # which a recursive reader in Python can still follow


class Nodes:
    """Several trees' nodes, numbered on from tree to tree. A leaf is both its own children."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees, sizes = trees, [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        self.is_leaf = self.joined("children_left") < 0
        self.children = np.where(
            self.is_leaf[:, None],
            np.arange(len(self.is_leaf))[:, None],
            np.column_stack([self.joined("children_left"), self.joined("children_right")])
            + np.repeat(self.roots, sizes)[:, None],
        )
        self.feature = np.where(self.is_leaf, -1, self.joined("feature"))
        self.missing_left = self.joined("missing_go_to_left") > 0
        self.level_counts = np.concatenate([np.diff(tree.level_offsets) for tree in trees])
        self.depth = max(int(tree.count_steps(np.zeros_like(tree.joint)).max()) for tree in trees)

    def joined(self, name: str) -> NDArray[Any]:
        """Return one of the trees' arrays, end to end."""
        return np.concatenate([getattr(tree, name) for tree in self.trees])


def _by_ensemble(graph: Graph, matrix: str, nodes: Nodes, feature: NDArray[np.int64]) -> str:
    """Make each tree a target of its own, whose leaves weigh their numbers."""
    is_listed = ~nodes.is_leaf
    is_listed[nodes.roots] = True  # a tree of one leaf is a split with that leaf on both sides
    listed, leaves = np.flatnonzero(is_listed), np.flatnonzero(nodes.is_leaf)
    entries, numbers = np.cumsum(is_listed) - 1, np.cumsum(nodes.is_leaf) - 1
    children = nodes.children[listed]
    targets, ends = np.where(nodes.is_leaf, numbers, entries)[children], nodes.is_leaf[children]
    lone = np.flatnonzero(nodes.is_leaf[listed])
    targets[lone, 1] = len(leaves) + np.arange(len(lone))  # readers disagree on a shared leaf
    leaves = np.concatenate([leaves, listed[lone]])
    found = graph.add(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=len(nodes.roots),
        tree_roots=entries[nodes.roots].tolist(),
        nodes_modes=graph.tensor(np.zeros(len(listed), np.uint8)),  # x <= split is true
        nodes_featureids=feature[listed].tolist(),
        nodes_splits=graph.tensor(nodes.joined("threshold")[listed]),
        nodes_missing_value_tracks_true=nodes.missing_left[listed].astype(int).tolist(),
        nodes_truenodeids=targets[:, 0].tolist(),
        nodes_falsenodeids=targets[:, 1].tolist(),
        nodes_trueleafs=ends[:, 0].astype(int).tolist(),
        nodes_falseleafs=ends[:, 1].astype(int).tolist(),
        leaf_targetids=(np.searchsorted(nodes.roots, leaves, "right") - 1).tolist(),
        leaf_weights=graph.tensor(numbers[leaves].astype(np.float64)),
    )
    return graph.cast(found, np.int64)


def _by_loop(graph: Graph, matrix: str, nodes: Nodes, feature: NDArray[np.int64]) -> str:
    """Move every row one step in every tree, as often as the deepest tree needs."""
    body, has_levels = graph.inner(), nodes.level_counts > 0
    body.input(body.name(), np.int64, [])
    going = body.input(body.name(), bool, [])
    node = body.input(body.name(), np.int64, [None, len(nodes.roots)])

    def of_node(array: NDArray[Any]) -> str:
        return body.add("Gather", graph.constant(array), node)

    value = body.add("GatherElements", matrix, of_node(feature), axis=1)
    gap, by_level = body.add("IsNaN", value), of_node(has_levels)
    above = body.add(
        "Greater", value, of_node(np.where(has_levels, np.inf, nodes.joined("threshold")))
    )
    as_missing = body.add("And", body.add("Or", gap, by_level), of_node(~nodes.missing_left))
    side = body.cast(body.add("Or", above, as_missing), np.int64)
    owners = np.repeat(np.arange(len(has_levels)), nodes.level_counts)
    unlike_missing = (nodes.joined("level_goes_right") > 0) == nodes.missing_left[owners]
    if unlike_missing.any():
        stride = int(nodes.trees[0].schema.n_levels.max()) + 2
        keys = np.unique((owners * stride + nodes.joined("levels"))[unlike_missing])
        known = body.add("And", by_level, body.add("Not", gap))
        level = body.cast(body.add("Where", known, value, stride - 1.0), np.int64)
        key = body.add("Add", body.add("Mul", node, stride), level)
        turns = body.look_up(key, [1] * len(keys), 0, keys_int64s=keys.tolist())
        side = body.add("Abs", body.add("Sub", side, turns))
    place = body.add("Add", body.add("Add", node, node), side)
    child = body.add("Gather", graph.constant(nodes.children.ravel()), place)
    body.output(body.name(), going, bool, [])
    body.output(body.name(), child, np.int64, [None, len(nodes.roots)])
    shape = graph.add("Concat", graph.add("Shape", matrix, end=1), [len(nodes.roots)], axis=0)
    roots = graph.add("Expand", nodes.roots, shape)
    arrived = graph.add("Loop", nodes.depth, True, roots, body=body.finish("step"))
    return graph.add("Gather", np.cumsum(nodes.is_leaf) - 1, arrived)


def find_leaves(graph: Graph, matrix: str, nodes: Nodes, places: NDArray[np.int64]) -> str:
    """Return `[row, tree]`: each leaf's place among all leaves. Feature j is at `places[j]`."""
    plain = nodes.depth <= ENSEMBLE_DEPTH and not nodes.level_counts.any()
    feature = np.where(nodes.is_leaf, 0, places[nodes.feature])
    return (_by_ensemble if plain else _by_loop)(graph, matrix, nodes, feature)
