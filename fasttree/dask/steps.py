"""The tasks that a shard runs while the tree grows, and how their replies add up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from fasttree.dask.plan import Plan, cell_width
from fasttree.dask.shards import Shard
from fasttree.dask.tasks import fetch, funnelled
from fasttree.engine.job import Workspace
from fasttree.kernels.cluster import answering
from fasttree.kernels.cluster import shard as kernels
from fasttree.kernels.cluster.messages import NEITHER, Answer, Gathered
from fasttree.kernels.quantise import OUTPUTS
from fasttree.kernels.runtime import span

type Reply = dict[str, NDArray[Any]]

SUMS = "histograms", "cells", "n_left"
ROWS, PARTS = ("owners", "keys", "entries"), ("cells", "low", "high")


def _narrow(sums: NDArray[Any]) -> NDArray[Any]:
    """Return sums in the fewest bytes that hold them: counts seldom need eight."""
    if sums.min(initial=0) < 0 or (most := sums.max(initial=0)) >> 32:
        return sums
    return sums.astype(np.min_scalar_type(most))


def _add(sums: Sequence[NDArray[Any]]) -> NDArray[Any]:
    total = sums[0].astype(np.int64)
    for own in sums[1:]:
        total += own
    return total


MERGES: frozendict[str, Callable[[Any], Any]] = frozendict(
    dict.fromkeys(SUMS, _add)
    | dict.fromkeys(("extremes", "high", "below"), partial(reduce, np.maximum))
    | dict.fromkeys(("low", "above"), partial(reduce, np.minimum))
    | dict.fromkeys(ROWS, np.concatenate)
)


def merge(*replies: Reply) -> Reply:
    """Return the reply that one shard of all these rows would give."""
    return {name: MERGES[name]([reply[name] for reply in replies]) for name in replies[0]}


def _pass_on(*replies: Reply) -> Reply:
    return {name: _narrow(own) if name in SUMS else own for name, own in merge(*replies).items()}


def collect(tasks: Sequence[Delayed]) -> Reply:
    """Run a task on each shard, and merge their replies: on the workers, if they are many."""
    return merge(*fetch(funnelled(tasks, _pass_on)))


@dataclass(frozen=True)
class Held:
    """A shard's entries by node, where each place starts, and its reply on making them."""

    entries: NDArray[np.int64]
    starts: NDArray[np.int64]
    reply: Reply

    def __sizeof__(self) -> int:
        return self.entries.nbytes + sum(array.nbytes for array in self.reply.values())


def reply_of(held: Held) -> Reply:
    """Return what the client takes of a result whose entries stay with the shard."""
    return held.reply


def _stretches(space: Workspace, plan: Plan, held: Held) -> kernels.Stretches:
    space.job.entries = span(held.entries)
    nodes = kernels.Stretches(
        job=space.job,
        entries=span(held.entries),
        starts=span(held.starts),
        coded=span(np.flatnonzero(~plan.uncoded)),
        uncoded=span(np.flatnonzero(plan.uncoded)),
    )
    if plan.uncoded.any():
        nodes.tabulate = kernels.tabulate_levels
    return nodes


def _own_entries(space: Workspace, shard: Shard, held: Held | None) -> Held:
    """Return entries that may be written to. Without any yet, they are the root's."""
    if held:
        return Held(held.entries.copy(), held.starts, {})
    n, job = shard.table.n_rows, space.job
    space.choose_rows(None, n)
    entries = job.entries.array
    entries[: n * job.stride : job.stride] = np.arange(n, dtype=np.int32)
    return Held(entries, np.array([0, n]), {})


def n_extremes(plan: Plan) -> int:
    """Return how many extremes a node has."""
    return OUTPUTS + 2 * plan.model.n_outputs


def measure(shard: Shard, plan: Plan, held: Held | None, places: NDArray[np.int64]) -> Reply:
    """Return the extremes of some nodes' targets and weights."""
    space = plan.summing(shard, plan.target_of(shard))
    nodes = _stretches(space, plan, held or _own_entries(space, shard, None))
    extremes = np.empty((len(places), n_extremes(plan)))
    kernels.measure(nodes, span(places), span(extremes))
    return {"extremes": extremes}


def quantise(
    shard: Shard,
    plan: Plan,
    held: Held | None,
    places: NDArray[np.int64],
    counts: NDArray[np.int64],
    extremes: NDArray[np.float64],
) -> Held:
    """Make some nodes' entries anew, and reply with their histograms."""
    space = plan.summing(shard, plan.target_of(shard))
    held = _own_entries(space, shard, held)
    nodes = _stretches(space, plan, held)
    nodes.write = plan.write
    histograms = np.zeros((len(places), space.job.histogram_size), np.int64)
    kernels.quantise(nodes, span(places), span(counts), span(extremes), span(histograms))
    return Held(held.entries, held.starts, {"histograms": _narrow(histograms)})


def divide(
    shard: Shard, plan: Plan, held: Held, orders: NDArray[Any], levels: NDArray[np.int64]
) -> Held:
    """Divide some nodes, and reply with one child's histogram for each.

    The reply also has how many rows went left, and the nearest values on both sides of each cut.
    """
    space = plan.summing(shard)
    job, nodes = space.job, _stretches(space, plan, held)
    job.entries = span(np.empty(0, np.int64))  # so that the children get their own
    sizes = np.diff(held.starts)[orders["place"]]
    starts = np.zeros(2 * len(orders) + 1, np.int64)
    np.cumsum(sizes, out=starts[2::2])
    space.choose_rows(None, int(starts[-1]))
    neighbours = np.tile([-np.inf, np.inf], (len(orders), 1))
    histograms = np.zeros(((orders["built"] != NEITHER).sum(), job.histogram_size), np.int64)
    outputs = span(starts), span(neighbours), span(histograms)
    kernels.divide(nodes, span(orders), span(levels), *outputs)
    reply = {"histograms": _narrow(histograms), "n_left": np.diff(starts)[::2]}
    reply |= {"below": neighbours[:, 0], "above": neighbours[:, 1]}
    return Held(job.entries.array, starts, reply)


def n_parts(buckets: NDArray[Any]) -> NDArray[np.int64]:
    """Return the parts of each bucket, which are none if its rows are asked for."""
    return (buckets["part_bits"] > 0).astype(np.int64) << buckets["part_bits"]


def _room_for(n_rows: int, stride: int) -> Reply:
    owners, entries = np.empty(n_rows, np.int32), np.empty((n_rows, stride), np.int64)
    return {"owners": owners, "keys": np.empty(n_rows), "entries": entries}


def lend_rows(reply: Reply) -> Gathered:
    """Lend the rows of a reply to the kernels."""
    return Gathered(**{name: span(reply[name]) for name in ROWS})


def lend_answer(reply: Reply) -> Answer:
    """Lend the rows and the parts of a reply to the kernels."""
    return Answer(rows=lend_rows(reply), **{name: span(reply[name]) for name in PARTS})


def gather(shard: Shard, plan: Plan, held: Held, bins: NDArray[Any]) -> Reply:
    """Return the rows of some bins. They stay on the worker, and spare the shard further passes."""
    space = plan.summing(shard)
    runs = np.diff(bins["place"], prepend=-1) | np.diff(bins["feature"], prepend=-1)
    most = min(bins["count"].sum(), np.diff(held.starts)[bins["place"][runs != 0]].sum())
    rows = _room_for(most, space.job.stride)
    lent = lend_rows(rows)
    answering.gather_bins(_stretches(space, plan, held), span(bins), lent)
    return {name: array[: lent.n] for name, array in rows.items()}


def answer(plan: Plan, gathered: Reply, buckets: NDArray[Any], n_bins: int) -> Reply:
    """Reply with the rows of some buckets, and finer histograms of the others."""
    space, parts = plan.summing(None), n_parts(buckets).sum()
    rows = _room_for(buckets["count"][buckets["part_bits"] == 0].sum(), space.job.stride)
    cells = np.zeros((parts, cell_width(space)), np.int64)
    ranges = {"low": np.full(parts, np.inf), "high": np.full(parts, -np.inf)}
    lent, source = lend_answer(rows | ranges | {"cells": cells}), lend_rows(gathered)
    firsts = np.searchsorted(buckets["origin"], np.arange(n_bins + 1))
    space.job.entries = source.entries
    answering.answer_buckets(space.job, source, span(firsts), span(buckets), lent)
    rows = {name: array[: lent.rows.n] for name, array in rows.items()}
    return rows | ranges | {"cells": _narrow(cells)}
