"""Join and renumber the arrays that describe trees' splits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.pruning import AS_LEAF

type Structure = dict[str, NDArray[Any]]

LINKS = "children_left", "children_right"
OF_LEVELS = "levels", "level_goes_right"


def side_by_side(structures: Sequence[Structure]) -> tuple[Structure, NDArray[np.int64]]:
    """Return several trees in one set of arrays, and where each starts."""
    sizes = np.array([len(own["feature"]) for own in structures])
    starts = np.cumsum(sizes) - sizes
    whole = {name: np.concatenate([own[name] for own in structures]) for name in structures[0]}
    for name in LINKS:
        whole[name] += np.repeat(starts, sizes) * (whole[name] >= 0)
    n_levels = np.concatenate([[0], *(np.diff(own["level_offsets"]) for own in structures)])
    return whole | {"level_offsets": np.cumsum(n_levels)}, starts


def renumbered(whole: Structure, order: NDArray[np.int64], numbers: NDArray[np.int64]) -> Structure:
    """Return the nodes in `order`, with each link replaced by its item of `numbers`.

    A node whose children have no number, which is -1, becomes a leaf.
    """
    kept = {name: whole[name][order] for name in (*AS_LEAF, "joint")}
    for name in LINKS:
        kept[name] = np.append(numbers, -1)[kept[name]]
    leaves = kept["children_left"] < 0
    for name, blank in AS_LEAF.items():
        kept[name][leaves] = blank
    sizes = np.diff(whole["level_offsets"])[order] * ~leaves
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    listed = np.repeat(whole["level_offsets"][order] - offsets[:-1], sizes) + np.arange(offsets[-1])
    return kept | {"level_offsets": offsets} | {name: whole[name][listed] for name in OF_LEVELS}


def grafted(
    top: Structure, leaves: NDArray[np.int64], subtrees: Sequence[Structure]
) -> tuple[Structure, NDArray[np.int64]]:
    """Put subtrees in place of some leaves, in preorder as all of them are.

    Return the tree, and each node's number among the nodes of the top and the subtrees in a row.
    """
    whole, starts = side_by_side([top, *subtrees])
    total, n_top = len(whole["feature"]), len(top["feature"])
    sources, sizes = np.arange(n_top), np.ones(n_top, np.int64)
    sources[leaves], sizes[leaves] = starts[1:], np.diff(starts, append=total)[1:]
    places = np.cumsum(sizes) - sizes
    order = np.repeat(sources - places, sizes) + np.arange(sizes.sum())
    numbers = np.empty(total, np.int64)
    numbers[order], numbers[:n_top] = np.arange(len(order)), places
    return renumbered(whole, order, numbers), order
