"""Search a sparse matrix, in time that follows the node's non-zeros and not its columns.

One pass sums each column's non-zeros into a cell. Any threshold parts some of those from all other
rows, so that cell's bound covers the column. Only columns that survive have their values gathered.
"""

from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear, copy, prefetch
from fasttree.kernels.search.refine import reserve_gathered
from fasttree.kernels.search.scan import (
    ANY_BUCKET,
    accumulate,
    contends,
    keep_best_found,
    no_cell,
    note_bounds,
    reset,
)
from fasttree.kernels.state import CHUNK, NO_GAIN, Worker, join, share

BATCH = 256  # columns that are bounded together, or searched in one task
FIRST_SHARE = 0.75  # of the highest bound: these columns go first, and their gain prunes the rest
AHEAD = 8


@inline
def _cells_of(work: Worker, member: int) -> tuple[int, int]:
    """Return where the non-zeros of one of the node's entries are."""
    job, mask = work.job, (1 << work.job.row_bits) - 1
    at, starts = (work.focus.start + member) * job.stride, job.columns.row_starts
    if member + AHEAD < work.focus.n:
        later = starts[job.entries[at + AHEAD * job.stride] & mask]
        prefetch(job.columns.indices.address + 4 * later)
    row = job.entries[at] & mask
    return starts[row], starts[row + 1]


@kernel
def _sum_columns(work: Worker) -> int:
    """Give each column with a non-zero a slot from 1, a cell and a size. Return the last slot."""
    job, focus, arena, indices = work.job, work.focus, work.job.arena, work.job.columns.indices
    most = 0
    for member in range(focus.n):
        start, stop = _cells_of(work, member)
        most += stop - start
    most = min(most, job.columns.n_features) + 1
    slots = work.column_slots = room(arena, work.column_slots, job.columns.n_features)
    touched = work.touched = room(arena, work.touched, most + 1)
    sizes = work.column_sizes = room(arena, work.column_sizes, most)
    table = work.column_cells = room(arena, work.column_cells, most * focus.width)
    clear(sizes, most)
    clear(table, most * focus.width)
    buckets, members, count, waiting = work.codes, work.picks, 0, 0
    for member in range(focus.n):
        start, stop = _cells_of(work, member)
        for at in range(start, stop):
            column = touched[count + 1] = indices[at]
            count += slots[column] == 0
            slot = slots[column] = slots[column] or count
            sizes[slot] += 1
            buckets[waiting], members[waiting] = slot, member
            waiting += 1
            if waiting == CHUNK:
                job.layout.deposit(work, table, buckets, members, waiting)
                waiting = 0
    job.layout.deposit(work, table, buckets, members, waiting)
    return count


@kernel
def _bound_columns(lead: Worker, member: int, index: int) -> None:
    """Bound a batch of columns, each as a first bucket: cell 0, which is empty, parts them."""
    work = join(lead, member)
    first = 1 + index * BATCH
    n, order = min(BATCH, work.focus.n_items + 1 - first), work.picks
    for j in range(n):
        order[2 * j], order[2 * j + 1] = first + j, 0
    accumulate(work, lead.column_cells, order, ANY_BUCKET, 1, 2 * n, no_cell())
    work.job.scorer.gains(work.scan, 2 * n + 1)
    note_bounds(work, 2 * n)
    for j in range(n):
        enough = work.scan.counts[2 * j + 1] >= work.job.rules.min_leaf
        lead.column_bounds[first + j] = work.scan.bounds[2 * j] if enough else NO_GAIN


@kernel
def _search_columns(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    focus, found = work.focus, work.focus.found[index]
    reset(found)
    for j in range(index * BATCH, min((index + 1) * BATCH, focus.n_items)):
        slot = focus.items[j]
        if contends(work, lead.column_bounds[slot]):
            n = lead.column_sizes[slot]
            start = lead.column_stops[slot] - n
            reserve_gathered(work, n)
            copy(work.keys, lead.cell_values + start, n)
            copy(work.members, lead.cell_members + start, n)
            work.job.search_rows(work, lead.touched[slot], n, found)
        lead.column_bounds[slot] = NO_GAIN


@kernel
def _search_round(work: Worker, count: int, least: float) -> None:
    """Gather and search the columns whose bounds are at least so high, and could still win."""
    focus, arena, columns = work.focus, work.job.arena, work.job.columns
    stops = work.column_stops = room(arena, work.column_stops, count + 1)
    chosen = focus.items = room(arena, focus.items, count)
    n = size = 0
    for slot in range(1, count + 1):
        stops[slot] = -1
        if work.column_bounds[slot] >= least and contends(work, work.column_bounds[slot]):
            stops[slot], chosen[n] = size, slot
            n, size = n + 1, size + work.column_sizes[slot]
    values = work.cell_values = room(arena, work.cell_values, size)
    members = work.cell_members = room(arena, work.cell_members, size)
    slots, indices = work.column_slots, columns.indices
    for member in range(focus.n if n else 0):
        start, stop = _cells_of(work, member)
        for at in range(start, stop):
            to = stops[slots[indices[at]]]
            if to >= 0:
                values[to], members[to] = columns.data[at], member
                stops[slots[indices[at]]] = to + 1
    focus.n_items, tasks = n, (n + BATCH - 1) // BATCH
    focus.found = room(arena, focus.found, tasks)
    share(work, _search_columns, tasks)
    keep_best_found(work, tasks)


@kernel
def search_sparse(work: Worker) -> None:
    """Search `focus.features` of a sparse matrix."""
    job, focus = work.job, work.focus
    count = focus.n_items = _sum_columns(work)
    bounds = work.column_bounds = room(job.arena, work.column_bounds, count + 1)
    if address_of(job.scorer.bounds):
        share(work, _bound_columns, (count + BATCH - 1) // BATCH)
    else:
        for slot in range(count + 1):
            bounds[slot] = 1e300
    if focus.n_features < job.columns.n_features:
        allowed = work.allowed = room(job.arena, work.allowed, max(count + 1, 1))
        clear(allowed, count + 1)
        for j in range(focus.n_features):
            allowed[work.column_slots[focus.features[j]]] = 1
        for slot in range(count + 1):
            bounds[slot] = bounds[slot] if allowed[slot] else NO_GAIN
    highest = 0.0
    for slot in range(1, count + 1):
        highest = max(highest, bounds[slot])
    _search_round(work, count, FIRST_SHARE * highest)
    _search_round(work, count, 0.0)
    for slot in range(1, count + 1):
        work.column_slots[work.touched[slot]] = 0
