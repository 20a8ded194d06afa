"""Turn splits of any number of branches into a `Tree`, whose nodes are binary."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.pruning import AS_LEAF
from fasttree.tree import Tree


class Cut(NamedTuple):
    """The threshold between two branches, and the training values on either side of it."""

    threshold: float
    low: float
    high: float


class Fork(NamedTuple):
    """A split, with the `cuts` between its branches or the `levels` of each.

    `missing` is the place of the branch that missing values and all other levels take. On a
    number, a last cut at infinity gives them a branch of their own.
    """

    feature: int
    children: Sequence[int]
    missing: int
    cuts: Sequence[Cut] = ()
    levels: Sequence[Sequence[int]] = ()


BEFORE_MISSING = Cut(np.inf, np.inf, np.inf)


def largest_branch(sizes: Sequence[float] | NDArray[Any]) -> int:
    """Return where missing values go if a split saw none: to the last of its largest branches."""
    return len(sizes) - 1 - int(np.argmax(sizes[::-1]))


def assemble(schema: Schema, forks: Mapping[int, Fork]) -> tuple[Tree, NDArray[np.int64]]:
    """Return the tree of some forks, without statistics, and each node's key, or -1 for a joint.

    The root's key is 0, and a key without a fork is a leaf. Joints halve a split's branches, so
    that a walk takes few steps.
    """
    size = 1 + 2 * sum(len(fork.children) - 1 for fork in forks.values())
    arrays: dict[str, Any] = {name: [blank] * size for name, blank in AS_LEAF.items()}
    keys, offsets, goes_right = [], [0], []
    levels: list[int] = []
    waiting = [(Fork(0, [0], 0), 0, 1, -1, "")]  # some branches of a fork, and where they hang
    for node in range(size):
        fork, start, stop, parent, side = waiting.pop()
        keys.append(fork.children[start] if stop - start == 1 else -1)
        if node:
            arrays[side][parent] = node
        if keys[node] in forks:
            fork = forks[keys[node]]
            start, stop = 0, len(fork.children)
        if stop - start > 1:
            middle = (start + stop) // 2
            arrays["feature"][node] = fork.feature
            arrays["missing_go_to_left"][node] = start <= fork.missing < middle
            for name, value in fork.cuts[middle - 1]._asdict().items() if fork.cuts else ():
                arrays[name][node] = value
            for branch, own in enumerate(fork.levels[start:stop], start):
                levels += own
                goes_right += [branch >= middle] * len(own)
            waiting.append((fork, middle, stop, node, "children_right"))
            waiting.append((fork, start, middle, node, "children_left"))
        offsets.append(len(levels))
    arrays |= dict.fromkeys(("impurity", "n_node_samples", "weighted_n_node_samples"), [0] * size)
    arrays |= {"level_offsets": offsets, "levels": levels, "level_goes_right": goes_right}
    arrays |= {"joint": np.less(keys, 0), "value": np.zeros((size, 1, 1)), "n_classes": [1]}
    return Tree(schema, **arrays), np.array(keys)
