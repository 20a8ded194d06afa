"""Grow the top of the tree level by level, and set the small nodes aside for single workers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.dask import steps
from fasttree.dask.best_first import BestFirst
from fasttree.dask.preparing import Spread
from fasttree.dask.searching import Cohort, Searcher, picked, records
from fasttree.engine import Progress
from fasttree.engine.structure import structure_of
from fasttree.kernels.cluster import branching
from fasttree.kernels.cluster.messages import NEITHER, Order
from fasttree.kernels.cluster.search import COARSE, LEAF, NEW, SPLITS, Case
from fasttree.kernels.runtime import span
from fasttree.kernels.state import Pending

SUBTREES_PER_THREAD = 4
SUBTREE_BYTES = 1 << 20  # of histograms that take as long as setting one subtree up
ALWAYS_SMALL = 2048  # rows that cost less to send than any round takes


class Top(NamedTuple):
    """The splits that all shards found together, and the leaves that single workers grow on."""

    structure: dict[str, Any]
    numbers: NDArray[np.int64]
    counts: NDArray[np.int64]
    pendings: NDArray[Any]


def most_rows(data: Spread) -> int:
    """Return the most rows that one task grows subtrees on: they fit it, and leave others work."""
    share = data.plan.n_rows // (SUBTREES_PER_THREAD * max(data.cluster.threads, 2))
    return min(max(share, ALWAYS_SMALL), int(data.cluster.shard_bytes / data.row_bytes))


class Grower(Searcher):
    """Searches and divides one cohort after another, depth first."""

    def __init__(self, data: Spread, bar: Progress) -> None:
        super().__init__(data)
        self.bar, params = bar, data.plan.params
        self.job.root.seed = params.seed() if self.job.draw is not None else 0
        self.queue = BestFirst(params.max_leaf_nodes) if params.max_leaf_nodes else None
        self.small: list[tuple[NDArray[np.int64], NDArray[Any]]] = []

    def _numbers(self, pendings: NDArray[Any]) -> NDArray[np.int64]:
        numbers = np.empty(len(pendings), np.int64)
        branching.read_numbers(span(pendings), span(numbers))
        return numbers

    def _is_small(self, cases: NDArray[Any], depths: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Mark the nodes whose rows fit one task, and are less to send than their histograms."""
        n_histograms = np.exp2(np.minimum(self.job.rules.max_depth - depths - 1, 62))
        traffic = n_histograms * len(self.data.shards) * 8 * self.job.histogram_size
        cheaper = (traffic - SUBTREE_BYTES) / self.data.row_bytes
        most = 0 if self.queue else np.minimum(cheaper, most_rows(self.data))
        return (cases["state"] == NEW) & (cases["count"] <= most)

    def _root(self) -> Cohort:
        cases, pendings = records(Case, 1), records(Pending, 1)
        branching.describe_root(self.job, span(pendings), span(cases))
        cases["state"][cases["state"] == NEW] = COARSE
        histograms = np.empty((1, self.job.histogram_size), np.int64)
        return Cohort(cases, pendings, histograms, [None] * len(self.data.shards))

    def _children(self, cohort: Cohort, nodes: NDArray[np.int64]) -> Cohort:
        """Divide some nodes, and return those of their children that stay with the shards."""
        orders, parents = records(Order, len(nodes)), picked(cohort.pendings, nodes)
        levels = np.empty(len(nodes) * (self.data.plan.schema.n_levels.max() + 1), np.int64)
        branching.write_orders(self.lend(cohort), span(nodes), span(orders), span(levels))
        levels = levels[: orders["n_levels"].sum()]
        held, reply = self.advance(steps.divide, cohort.held, orders=orders, levels=levels)

        cases, pendings = records(Case, 2 * len(nodes)), records(Pending, 2 * len(nodes))
        neighbours = np.column_stack([reply["below"], reply["above"]])
        seen = span(reply["n_left"]), span(neighbours)
        branching.branch(self.job, span(parents), *seen, span(pendings), span(cases))
        if self.queue:
            self.queue.divided(self._numbers(parents), self._numbers(pendings))
        small = self._is_small(cases, pendings["depth"])
        self.small.append((cases["count"][small], picked(pendings, small)))
        stay = np.flatnonzero((cases["state"] != LEAF) & ~small)
        self.bar.update(self.bar.done + int(cases["count"].sum() - cases["count"][stay].sum()))

        histograms = np.zeros((len(stay), self.job.histogram_size), np.int64)
        built, rows = orders["built"].tolist(), np.cumsum(orders["built"] != NEITHER) - 1
        for histogram, (order, side) in zip(
            histograms, (divmod(at, 2) for at in stay), strict=True
        ):
            if built[order] == side:
                histogram[:] = reply["histograms"][rows[order]]
            elif built[order] != NEITHER:
                whole = cohort.histograms[nodes[order]]
                np.subtract(whole, reply["histograms"][rows[order]], out=histogram)
        return Cohort(cases[stay], picked(pendings, stay), histograms, held)

    def _batches(self, cohort: Cohort) -> list[tuple[Cohort, NDArray[np.int64]]]:
        """Search a cohort, and return its splits in batches whose histograms fit one reply."""
        self.search(cohort)
        nodes = np.flatnonzero(cohort.cases["state"] == SPLITS)
        if self.queue:
            splits = picked(cohort.pendings, nodes)
            nodes = nodes[self.queue.admits(self._numbers(splits), splits["decrease"])]
        counts = cohort.cases["count"]
        self.bar.update(self.bar.done + int(counts.sum() - counts[nodes].sum()))
        size = max(self.reply_bytes // (8 * self.job.histogram_size), 1)
        return [(cohort, nodes[at : at + size]) for at in range(0, len(nodes), size)]

    def grow(self) -> Top:
        """Grow until every node is a leaf or small."""
        waiting = self._batches(self._root())
        while waiting:
            waiting += self._batches(self._children(*waiting.pop()))
        structure, _ = structure_of(self.job, 0)
        if self.queue:
            structure = self.queue.chosen(structure)
        raw = [own.view(np.uint8) for _, own in self.small] + [np.empty(0, np.uint8)]
        pendings = np.concatenate(raw).view(records(Pending, 0).dtype)
        counts = np.concatenate([own for own, _ in self.small] + [np.empty(0, np.int64)])
        return Top(structure, self._numbers(pendings), counts, pendings)
