"""`max_leaf_nodes`, level by level: divide every node that best-first growth might still reach.

A split that the splits known so far crowd out stays out, since later ones only add to the crowd.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.structures import Structure, renumbered


class BestFirst:
    """The splits found so far, by the numbers of their nodes."""

    def __init__(self, max_leaves: int) -> None:
        self.most_splits = max_leaves - 1
        self.decreases: dict[int, float] = {}
        self.children: dict[int, list[int]] = {}

    def _taken(self) -> list[int]:
        """Return the known splits in best-first order: by decrease, and then the older node."""
        taken: list[int] = []
        heap: list[tuple[float, int, int]] = []
        fresh = [0]
        while True:
            for side, node in enumerate(fresh):
                if node in self.decreases:
                    heapq.heappush(heap, (-self.decreases[node], 2 * len(taken) + side, node))
            if not heap or len(taken) == self.most_splits:
                return taken
            taken.append(heapq.heappop(heap)[2])
            fresh = self.children.get(taken[-1], [])

    def admits(self, nodes: NDArray[np.int64], decreases: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Note some nodes' splits, and mark those that may be among the best."""
        self.decreases.update(zip(nodes.tolist(), decreases.tolist(), strict=True))
        return np.isin(nodes, self._taken())

    def divided(self, nodes: NDArray[np.int64], children: NDArray[np.int64]) -> None:
        """Note some nodes' pairs of children."""
        self.children.update(zip(nodes.tolist(), children.reshape(-1, 2).tolist(), strict=True))

    def chosen(self, structure: Structure) -> Structure:
        """Return the tree that best-first growth makes, numbered as it would make it."""
        order = np.array([0, *(child for node in self._taken() for child in self.children[node])])
        numbers = np.full(len(structure["feature"]), -1)
        numbers[order] = np.arange(len(order))
        return renumbered(structure, order, numbers)
