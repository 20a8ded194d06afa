"""Work out the totals of the node in hand."""

import math

from fasttree.kernels.rows import iota
from fasttree.kernels.runtime import Span, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear
from fasttree.kernels.runtime.threads import lock, unlock
from fasttree.kernels.search.scan import ANY_BUCKET, TIE, accumulate, no_cell
from fasttree.kernels.state import CHUNK, Worker, join, share

BLOCK = 16 * CHUNK
SPREAD = 8  # cells that entries are dealt to, so that an addition need not wait for the last


@kernel
def _sum_block(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    job, focus, size = work.job, work.focus, SPREAD * work.focus.width
    table = work.private = room(job.arena, work.private, size)
    clear(table, size)
    buckets, members = work.codes, work.picks
    for first in range(index * BLOCK, min((index + 1) * BLOCK, focus.n), CHUNK):
        n = min(CHUNK, focus.n - first)
        for i in range(n):
            buckets[i], members[i] = i & (SPREAD - 1), first + i
        job.layout.deposit(work, table, buckets, members, n)
    lock(address_of(focus))
    for lane in range(size):
        focus.table[lane] += table[lane]
    unlock(address_of(focus))


@kernel
def sum_entries(work: Worker) -> int:
    """Sum the node's entries into some cells of `focus.table`, and return how many."""
    focus = work.focus
    focus.table = work.own_table = room(work.job.arena, work.own_table, SPREAD * focus.width)
    clear(focus.table, SPREAD * focus.width)
    share(work, _sum_block, (focus.n + BLOCK - 1) // BLOCK)
    return SPREAD


@kernel
def set_totals(work: Worker, table: Span[int], n: int) -> None:
    """Take the node's totals from n cells that hold each of its rows once."""
    job, focus, scan = work.job, work.focus, work.scan
    node, layout, units, width = focus.totals, job.layout, focus.pending.units, focus.width
    if focus.cell.size < width:
        focus.cell = room(job.arena, focus.cell, width)
        node.lanes = room(job.arena, node.lanes, focus.cell.size)
        node.sums = room(job.arena, node.sums, focus.cell.size)
    accumulate(work, table, iota(work, n), ANY_BUCKET, n, 1, no_cell())
    node.count, node.weight = scan.counts[n], scan.weights[n]
    for lane in range(width):
        focus.cell[lane] = scan.sums[lane * scan.pitch + n]
    count, spread, per_weight = 0, 0.0, 1 / max(node.weight, 1)
    for lane in range(1 if layout.real else layout.lanes - 1, width, layout.lanes):
        total = focus.cell[lane]
        if layout.real or total:
            node.lanes[count], node.sums[count] = lane, total
            spread += total * per_weight * (-total if layout.real else node.weight - total)
            count += 1
    node.n_columns = count
    node.paired = count == 2 and job.target.n_outputs == 1
    if node.paired and node.sums[1] < node.sums[0]:
        node.lanes[0], node.lanes[1] = node.lanes[1], node.lanes[0]
        node.sums[0], node.sums[1] = node.sums[1], node.sums[0]
    if layout.real:
        spread = max(spread + scan.squares[n] / units.square_scale, 0.0) if layout.squares else 0.0
    else:
        focus.pure = count == job.target.n_outputs
    node.spread, node.square_scale = spread, units.square_scale
    node.widest = 0.5 if node.paired else job.target.n_outputs
    node.ridge = job.rules.ridge * units.weight_scale
    node.narrow = not (layout.real or node.ridge) and node.weight < 1 << 52
    node.scale = job.scorer.scale(node)
    lightest = min(job.rules.min_weight * units.weight_scale * (1 - TIE), 2.0**62)
    focus.min_weight = max(math.ceil(lightest), int(node.ridge == 0))
