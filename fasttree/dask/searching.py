"""Find the exact splits of a cohort of nodes, asking the shards for as little as will do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from fasttree.dask import steps
from fasttree.dask.plan import cell_width
from fasttree.dask.preparing import Spread
from fasttree.dask.tasks import keep, task
from fasttree.data.targets import Labels
from fasttree.kernels.binning import CODES
from fasttree.kernels.cluster import search as kernels
from fasttree.kernels.cluster.messages import Bucket
from fasttree.kernels.cluster.search import COARSE, NEW
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.memory import record_dtype
from fasttree.kernels.state import Split

FEW_VALUES = 1 << 20  # fetching so many costs about as much as one more round
PARTS_A_ROUND = 1 << 18  # about as many cells as the histograms of a few dozen nodes have
FEWEST_PART_BITS, MOST_PART_BITS = 3, 8
ROWS_PER_PART = 8  # with fewer, the parts' cells are hardly smaller than the rows
GATHERED_PER_ROW = 2  # values at a time, which bounds the memory that weak signal takes
MOST_BUCKETS = 1 << 16  # in one request, which travels in the task graph
LARGEST_REPLY = 1 << 26


def records(kind: Any, n: int) -> NDArray[Any]:
    """Return an array of zeroed structs."""
    return np.zeros(n, record_dtype(kind))


def picked(structs: NDArray[Any], chosen: Any) -> NDArray[Any]:
    """Copy some structs whole. NumPy would copy only the fields that their dtype names."""
    return structs.view(f"V{structs.itemsize}")[chosen].view(structs.dtype)


@dataclass
class Cohort:
    """Nodes that share their rounds. `held` is each shard's entries, or None before the root's."""

    cases: NDArray[Any]
    pendings: NDArray[Any]
    histograms: NDArray[np.int64]
    held: list[Any]


@dataclass
class Live:
    """Buckets that could hold a better split, and the cell of the rows before each."""

    buckets: NDArray[Any]
    bases: NDArray[np.int64]

    def __getitem__(self, chosen: slice) -> Live:
        return Live(self.buckets[chosen], self.bases[chosen])

    def lent(self, n: int) -> kernels.Survivors:
        """Lend them to the kernels, of which the first n count."""
        return kernels.Survivors(n=n, buckets=span(self.buckets), bases=span(self.bases))


class Searcher:
    """The client's part of growth. Its job holds the nodes of the tree's top."""

    def __init__(self, data: Spread) -> None:
        self.data, self.space = data, data.plan.summing(None)
        self.job, self.width = self.space.job, cell_width(self.space)
        self.reply_bytes = min(LARGEST_REPLY, data.cluster.shard_bytes // 2)
        if data.plan.schema.n_levels.any():
            self.job.search_levels = kernels.search_cells

    def lend(self, cohort: Cohort) -> kernels.Cohort:
        """Return a cohort as the kernels take it."""
        return kernels.Cohort(
            job=self.job,
            cases=span(cohort.cases),
            pendings=span(cohort.pendings),
            histograms=span(cohort.histograms),
            found=span(records(Split, len(cohort.cases) * self.job.features.size)),
            write=self.data.plan.write,
        )

    def advance(self, step: Any, held: list[Any], **request: Any) -> tuple[list[Delayed], Any]:
        """Run a step that makes new entries. Return their handles, and the merged reply."""
        held = keep(self.data.each(step, held, **request))
        return held, steps.collect([task(steps.reply_of, own) for own in held])

    def _requantise(self, cohort: Cohort, lent: kernels.Cohort, nodes: NDArray[np.int64]) -> None:
        """Make some nodes' entries for their own range, unless that shows them to be pure."""
        cases, plan = cohort.cases, self.data.plan
        extremes = np.zeros((len(nodes), steps.n_extremes(plan)))
        if plan.costed.weight is not None or not isinstance(plan.costed, Labels):
            tasks = self.data.each(steps.measure, cohort.held, places=cases["place"][nodes])
            extremes = steps.collect(tasks)["extremes"]
        kernels.take_units(lent, span(nodes), span(extremes))
        mixed = cases["state"][nodes] == NEW
        if (nodes := nodes[mixed]).size:
            request = {"places": cases["place"][nodes], "counts": cases["count"][nodes]}
            cohort.held, reply = self.advance(
                steps.quantise, cohort.held, extremes=extremes[mixed], **request
            )
            cohort.histograms[nodes] = reply["histograms"]

    def _room(self, n: int) -> Live:
        return Live(np.empty(n, record_dtype(Bucket)), np.empty((n, self.width), np.int64))

    def _request(self, buckets: NDArray[Any]) -> int:
        """Ask each bucket for its rows or its parts, and return how many fit in one round."""
        counts = buckets["count"]
        fair = np.clip(np.log2(PARTS_A_ROUND / len(buckets)), FEWEST_PART_BITS, MOST_PART_BITS)
        bits = np.minimum(np.log2(counts / ROWS_PER_PART), fair).astype(int)
        buckets["part_bits"] = bits * (bits >= FEWEST_PART_BITS) * (counts.sum() > FEW_VALUES)
        parts = steps.n_parts(buckets)
        buckets["first_part"] = np.cumsum(parts) - parts
        words = np.where(parts, parts * (self.width + 2), counts * (self.job.stride + 2))
        fitting = np.searchsorted(8 * np.cumsum(words), self.reply_bytes)
        return int(np.clip(fitting, 1, MOST_BUCKETS))

    def _look_inside(self, lent: kernels.Cohort, asked: Live, reply: steps.Reply) -> Live:
        """Search some buckets by the shards' answer, and return their parts that survive."""
        n, owners = len(asked.buckets), reply["owners"]
        sizes, order = np.bincount(owners, minlength=n), np.empty_like(owners)
        stops, live = np.cumsum(sizes) - sizes, self._room(len(reply["low"]))
        kernels.group_rows(span(owners), span(stops), span(order))
        out = live.lent(0)
        kernels.refine(lent, asked.lent(n), steps.lend_answer(reply), span(order), span(stops), out)
        return live[: out.n]

    def _refine(self, cohort: Cohort, lent: kernels.Cohort, bins: Live) -> None:
        """Have the shards gather some bins, and narrow those down until no bucket is left."""
        n_bins, waiting = len(bins.buckets), [bins]
        bins.buckets["origin"] = np.arange(n_bins)
        gathered = keep(self.data.each(steps.gather, cohort.held, bins=bins.buckets.copy()))
        while waiting:
            live = waiting.pop()
            if len(live.buckets):
                n = self._request(live.buckets)
                request = {"buckets": live.buckets[:n], "n_bins": n_bins}
                tasks = [task(steps.answer, self.data.handle, own, **request) for own in gathered]
                waiting += [live[n:], self._look_inside(lent, live[:n], steps.collect(tasks))]

    def _survey(self, cohort: Cohort, lent: kernels.Cohort) -> Live:
        """Scan the bins of all new nodes, and return those that survive."""
        states, coarse = cohort.cases["state"], int(self.data.plan.bins["coarse"].sum())
        live = self._room(int(np.isin(states, (NEW, COARSE)).sum()) * coarse * CODES)
        out = live.lent(0)
        kernels.survey(lent, Bucket(), out)
        if (nodes := np.flatnonzero(states == COARSE)).size:
            self._requantise(cohort, lent, nodes)
            kernels.survey(lent, Bucket(), out)
        return live[: out.n]

    def search(self, cohort: Cohort) -> None:
        """Leave each node of a cohort a LEAF, or one that SPLITS."""
        lent, most_values = (
            self.lend(cohort),
            max(GATHERED_PER_ROW * self.data.plan.n_rows, FEW_VALUES),
        )
        while np.isin(cohort.cases["state"], (NEW, COARSE)).any():
            bins = self._survey(cohort, lent)
            while len(bins.buckets):
                fitting = np.searchsorted(np.cumsum(bins.buckets["count"]), most_values, "right")
                n = min(int(fitting), MOST_BUCKETS)
                self._refine(cohort, lent, bins[:n])
                bins = bins[n:]
            kernels.conclude(lent)
