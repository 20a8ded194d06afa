"""What a shard does with its rows of many nodes. It reads `Stretches` and never changes them."""

from collections.abc import Callable

from fasttree.kernels.binning import CODES, bin_of
from fasttree.kernels.cluster.messages import Bucket, Order
from fasttree.kernels.growth.choose import take_up
from fasttree.kernels.growth.grow import plant
from fasttree.kernels.growth.partition import partition
from fasttree.kernels.histogram import build_histogram, cells_of
from fasttree.kernels.quantise import measure_extremes
from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import clear, copy, span_at
from fasttree.kernels.search.levels import sum_levels
from fasttree.kernels.search.live import gather_live
from fasttree.kernels.search.refine import cut_range, fill_tier, open_tiers
from fasttree.kernels.search.scan import no_cell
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


class Answer(Struct):
    """The rows of some buckets, and the histograms of others."""

    n_rows: int
    owners: Span[I32]  # each row's bucket
    keys: Span[float]
    entries: Span[int]
    cells: Span[int]
    low: Span[float]
    high: Span[float]
    highs: Span[float]  # the buckets', side by side


@kernel
def start(job: Job) -> None:
    """Put the root in hand, as a stand-in for each node in turn."""
    work = plant(job)
    work.focus.pending = job.root
    work.focus.pending.fresh = True  # so that rows are read from the entries


@inline
def _turn_to(job: Job, first: int, stop: int) -> Worker:
    work = job.workers[0]
    work.focus.pending.node.start, work.focus.pending.node.stop = first, stop
    take_up(work)
    return work


@inline
def _turn_to_place(nodes: Stretches, place: int) -> Worker:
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
        work = _turn_to_place(nodes, places[i])
        measure_extremes(work)
        copy(extremes + i * size, work.focus.extremes, size)


@kernel
def quantise(
    nodes: Stretches, places: Span[int], counts: Span[int], extremes: Span[float], out: Span[int]
) -> None:
    """Write some nodes' entries for their rows and extremes on all shards, and their histograms."""
    for i in range(places.size):
        work = _turn_to_place(nodes, places[i])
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


@kernel
def _answer_run(work: Worker, buckets: Span[Bucket], first: int, stop: int, answer: Answer) -> None:
    """Answer the buckets of one feature of the node in hand."""
    job, tier = work.job, open_tiers(work, buckets[first].feature, no_cell())
    live = work.live = room(job.arena, work.live, CODES)
    clear(live, CODES)
    for at in range(first, stop):
        live[buckets[at].code] = 1
    gather_live(work, work.focus.n)
    keys, members, parts, stride = work.keys, work.members, work.buckets, job.stride
    entries, origin, kept = job.entries + work.focus.start * stride, buckets[first].first_part, 0
    for i in range(work.gathered):
        at = first + bin_of(answer.highs + first, stop - first, keys[i])
        bucket = buckets[at]
        if not bucket.low <= keys[i] <= bucket.high:
            continue
        if bucket.part_bits:
            cut_range(keys + i, 1, bucket.low, bucket.high, bucket.part_bits, parts + kept)
            parts[kept] += bucket.first_part - origin
            keys[kept], members[kept] = keys[i], members[i]
            kept += 1
        elif answer.n_rows < answer.keys.size:  # or else the user has changed X
            answer.owners[answer.n_rows], answer.keys[answer.n_rows] = at, keys[i]
            copy(answer.entries + answer.n_rows * stride, entries + members[i] * stride, stride)
            answer.n_rows += 1
    if kept:
        last = buckets[stop - 1]
        tier.table = answer.cells + origin * work.focus.width
        tier.low, tier.high = answer.low + origin, answer.high + origin
        size = last.first_part - origin + ((last.part_bits > 0) << last.part_bits)
        fill_tier(work, tier, size, 0, kept)


@kernel
def answer_buckets(nodes: Stretches, buckets: Span[Bucket], answer: Answer) -> None:
    """Gather each bucket's rows, or sum them by part."""
    first = 0
    for stop in range(1, buckets.size + 1):
        place, feature = buckets[first].place, buckets[first].feature
        if stop == buckets.size or buckets[stop].place != place or buckets[stop].feature != feature:
            _answer_run(_turn_to_place(nodes, place), buckets, first, stop, answer)
            first = stop
