"""Build histograms across features and blocks of rows, keep them in a pool, and subtract them."""

import numpy as np

from fasttree.kernels.binning import BAND, GROUP
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import allocate, room
from fasttree.kernels.runtime.intrinsics import address_of, clear, peek, span_at
from fasttree.kernels.runtime.threads import helpers, lock, unlock
from fasttree.kernels.state import Job, Pending, Worker, join, share

# A block must be long enough to repay clearing and merging a private copy of its histograms.
ROWS_PER_LANE = 4096
TASKS_PER_THREAD = 2
SUBTRACT_BLOCK = 1 << 15


@inline
def cells_of(work: Worker, feature: int) -> Span[int]:
    """Return a feature's cells in the histogram in hand."""
    return work.focus.table + work.job.places[feature] * work.focus.width


@kernel
def _merge_item(work: Worker, item: int, table: Span[int], source: Span[int]) -> None:
    """Add the source's cells to the table's for some features, or clear them if it is empty."""
    job, width = work.job, work.focus.width
    for j in range(BAND):
        if item >> j & 1:
            feature = (item >> BAND) * BAND + j
            start, size = job.places[feature] * width, (job.bins.n_bins[feature] + 1) * width
            cells, addends = table + start, source + start
            if source.address == 0:
                clear(cells, size)
            else:
                for lane in range(size):
                    cells[lane] += addends[lane]


@kernel
def _fill_block(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    job, focus = work.job, work.focus
    item, block = focus.items[index % focus.n_items], index // focus.n_items
    start, stop = focus.n * block // focus.n_blocks, focus.n * (block + 1) // focus.n_blocks
    table = focus.table
    if focus.n_blocks > 1:
        table = work.private = room(job.arena, work.private, job.histogram_size)
    _merge_item(work, item, table, span_at(table, 0, 0))
    job.layout.fill(work, item, focus.start + start, stop - start, table)
    if focus.n_blocks > 1:
        lock(address_of(focus))
        _merge_item(work, item, focus.table, table)
        unlock(address_of(focus))


@kernel
def build_histogram(work: Worker, features: Span[int], n: int) -> None:
    """Make `focus.table` the histogram of the node in hand, for n features in rising order.

    A task takes a band of features, or a group where bands would leave threads idle.
    """
    focus, threads = work.focus, helpers(work.job.team)
    items = focus.items = room(work.job.arena, focus.items, n)
    wanted = TASKS_PER_THREAD * threads if threads > 1 else 1
    blocks = max(1, focus.n // (ROWS_PER_LANE * focus.width))
    together, count = BAND if blocks * ((n + BAND - 1) // BAND) >= wanted else GROUP, 0
    for j in range(n):
        if j == 0 or features[j] ^ features[j - 1] >= together:
            items[count] = features[j] // BAND << BAND
            count += 1
        items[count - 1] |= 1 << features[j] % BAND
    focus.n_items, focus.n_blocks = count, min((wanted + count - 1) // count, blocks)
    for j in range(count if focus.n_blocks > 1 else 0):
        _merge_item(work, items[j], focus.table, span_at(items, 0, 0))
    share(work, _fill_block, count * focus.n_blocks)


@kernel
def take_histogram(job: Job, pending: Pending) -> bool:
    """Give a node a histogram from the pool, if the pool's budget allows."""
    lock(address_of(job))
    address = job.free_histogram
    allowed = address != 0 or job.spare_histograms > 0
    if address:
        job.free_histogram = peek(address, np.int64)
    else:
        job.spare_histograms -= allowed
    unlock(address_of(job))
    if allowed:
        address = address or allocate(job.arena, 8 * job.histogram_size)
        pending.histogram = span_at(np.int64, address, job.histogram_size)
    return allowed


@kernel
def drop_histogram(job: Job, pending: Pending) -> None:
    """Return a node's histogram to the pool, if it holds one."""
    if pending.histogram.size:
        lock(address_of(job))
        pending.histogram[0] = job.free_histogram
        job.free_histogram = pending.histogram.address
        unlock(address_of(job))
        pending.histogram = span_at(np.int64, 0, 0)


@kernel
def _subtract_block(lead: Worker, _: int, index: int) -> None:
    focus, start = lead.focus, index * SUBTRACT_BLOCK
    whole, part = focus.pending.histogram + start, focus.table + start
    for lane in range(min(SUBTRACT_BLOCK, focus.n_items - start)):
        whole[lane] -= part[lane]


@kernel
def subtract_histogram(work: Worker) -> None:
    """Take `focus.table`, a child's histogram, from that of the node in hand."""
    job, focus = work.job, work.focus
    last = job.features[job.features.size - 1]
    focus.n_items = (job.places[last] + job.bins.n_bins[last] + 1) * focus.width
    share(work, _subtract_block, (focus.n_items + SUBTRACT_BLOCK - 1) // SUBTRACT_BLOCK)
