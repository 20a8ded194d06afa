"""What a shard does with its rows of many nodes. It reads `Stretches` and never changes them."""

from collections.abc import Callable

from fasttree.kernels.cluster.messages import Order
from fasttree.kernels.growth.choose import take_up
from fasttree.kernels.growth.grow import plant
from fasttree.kernels.growth.partition import partition
from fasttree.kernels.histogram import build_histogram, cells_of
from fasttree.kernels.quantise import measure_extremes
from fasttree.kernels.runtime import Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import copy, span_at
from fasttree.kernels.search.levels import sum_levels
from fasttree.kernels.state import Job, Worker


class Stretches(Struct):
    """Entries by node, and how `job` sums them. `tabulate` adds what `build_histogram` cannot."""

    job: Ref[Job]
    entries: Span[int]
    starts: Span[int]
    coded: Span[int]
    uncoded: Span[int]
    tabulate: Callable[[Worker, int], None]
    write: Callable[[Worker, int], None]


@kernel
def start(job: Job) -> None:
    """Put the root in hand, as a stand-in for each node in turn."""
    work = plant(job)
    work.focus.pending = job.root
    work.focus.pending.fresh = True  # so that rows are read from the entries
    take_up(work)


@inline
def _turn_to(job: Job, first: int, stop: int) -> Worker:
    work = job.workers[0]
    work.focus.pending.node.start, work.focus.pending.node.stop = first, stop
    take_up(work)
    return work


@inline
def turn_to_place(nodes: Stretches, place: int) -> Worker:
    """Take a node in hand."""
    return _turn_to(nodes.job, nodes.starts[place], nodes.starts[place + 1])


@kernel
def tabulate_levels(work: Worker, feature: int) -> None:
    """Fill the cells of a column that has too many levels for codes."""
    n, cells, width = sum_levels(work, feature), cells_of(work, feature), work.focus.width
    for slot in range(n):
        copy(cells + work.names[slot] * width, work.level_table + slot * width, width)


@kernel
def _tabulate(nodes: Stretches, work: Worker, table: Span[int]) -> None:
    work.focus.table = table
    if work.focus.n and nodes.coded.size:
        build_histogram(work, nodes.coded, nodes.coded.size)
    for j in range(nodes.uncoded.size if work.focus.n else 0):
        nodes.tabulate(work, nodes.uncoded[j])


@kernel
def measure(nodes: Stretches, places: Span[int], extremes: Span[float]) -> None:
    """Write some nodes' extremes."""
    size = extremes.size // places.size
    for i in range(places.size):
        work = turn_to_place(nodes, places[i])
        measure_extremes(work)
        copy(extremes + i * size, work.focus.extremes, size)


@kernel
def quantise(
    nodes: Stretches, places: Span[int], counts: Span[int], extremes: Span[float], out: Span[int]
) -> None:
    """Write some nodes' entries for their rows and extremes on all shards, and their histograms."""
    for i in range(places.size):
        work = turn_to_place(nodes, places[i])
        work.focus.extremes = extremes + i * (extremes.size // places.size)
        nodes.write(work, counts[i])
        _tabulate(nodes, work, out + i * nodes.job.histogram_size)


@kernel
def divide(
    nodes: Stretches,
    orders: Span[Order],
    levels: Span[int],
    starts: Span[int],
    neighbours: Span[float],
    out: Span[int],
) -> None:
    """Copy nodes to `job.entries` and divide them there. `starts` comes with the left children's.

    It also writes the values seen next to each threshold, and the wanted histograms.
    """
    job = nodes.job
    for i in range(orders.size):
        order, work = orders[i], _turn_to(job, starts[2 * i], starts[2 * i + 2])
        node, source = (
            work.focus.pending.node,
            nodes.entries + nodes.starts[order.place] * job.stride,
        )
        copy(job.entries + starts[2 * i] * job.stride, source, work.focus.n * job.stride)
        node.feature, node.missing_left = order.feature, order.missing_left
        node.cut, node.low, node.high = order.low, order.low, order.high
        node.levels = span_at(levels, levels.address, order.n_levels)
        node.default_branch = order.default_branch
        levels = levels + order.n_levels
        starts[2 * i + 1] = starts[2 * i]
        if work.focus.n:
            starts[2 * i + 1] += partition(work)
            neighbours[2 * i], neighbours[2 * i + 1] = node.low, node.high
        if order.built >= 0:
            place = 2 * i + order.built
            _tabulate(nodes, _turn_to(job, starts[place], starts[place + 1]), out)
            out = out + job.histogram_size
