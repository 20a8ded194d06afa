"""Reorder the entries of the node in hand, so that those of its left child come first.

Each block is partitioned on its own, and then the stretches on the wrong side change places.
"""

import math

from fasttree.kernels.picking import pick_within
from fasttree.kernels.routing import goes_right, level_of
from fasttree.kernels.rows import has_codes, look_up, read_rows, read_values
from fasttree.kernels.runtime import I32, U8, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, copy, greater, lesser
from fasttree.kernels.runtime.threads import lock, unlock
from fasttree.kernels.state import CHUNK, SMALL, Node, Worker, join, share

BLOCK = 4 * CHUNK
LEFT, RIGHT, ASK = 0, 1, 2  # ASK: the bin does not tell, or holds a neighbour of the threshold
LEVEL = 0xFFFFFFFF


@inline
def branch_range(node: Node) -> tuple[int, int]:
    """Return the first branch of a category split, and the one after its last."""
    return node.levels[0] >> 32, (node.levels[node.levels.size - 1] >> 32) + 1


@inline
def first_right_branch(node: Node) -> int:
    """Return where a split's branches divide: a multiway split is a balanced tree of joints."""
    first, stop = branch_range(node)
    return (first + stop) >> 1


@inline
def _by_codes(work: Worker) -> bool:
    return work.focus.n > SMALL and has_codes(work.job, work.focus.pending.node.feature)


@kernel
def _route(work: Worker, picks: Span[I32], n: int) -> None:
    """Set the sides of n entries from `work.values`, and note the values next to the threshold."""
    focus, node, values, sides = work.focus, work.focus.pending.node, work.values, work.sides
    if node.levels.size:
        missing, side_of_level = work.job.n_levels[node.feature], focus.side_of_level
        for i in range(n):
            sides[picks[i]] = side_of_level[level_of(values[i], missing)]
        return
    cut, missing_right, low, high = node.cut, not node.missing_left, -math.inf, math.inf
    for i in range(n):
        value = values[i]
        sides[picks[i]] = goes_right(value, cut, missing_right)
        low = greater(value if value <= cut else -math.inf, low)
        high = lesser(value if value > cut else math.inf, high)
    if low > focus.extremes[0] or high < focus.extremes[1]:
        lock(address_of(focus))
        focus.extremes[0] = greater(low, focus.extremes[0])
        focus.extremes[1] = lesser(high, focus.extremes[1])
        unlock(address_of(focus))


@kernel
def _find_sides(work: Worker, first: int, n: int) -> None:
    """Put the sides of n entries in `work.sides`."""
    feature = work.focus.pending.node.feature
    if not _by_codes(work):
        read_values(work, feature, first, n, work.values)
        _route(work, work.iota, n)
        return
    sides, picks = work.sides, work.picks
    look_up(work, feature, first, n, work.focus.side_of_code, sides)
    asked = pick_within(sides, n, ASK, ASK, picks) if work.job.rules.exact else 0
    if asked:
        read_rows(work, first, picks, asked)
        work.job.columns.read(work.job.columns, feature, 0, work.rows, asked, work.values)
        _route(work, picks, asked)


@inline
def _move(
    source: Span[int], sides: Span[U8], n: int, left: Span[int], right: Span[int], stride: int
) -> int:
    """Deal n entries to two spans, and return how many went right."""
    start = right.address
    for i in range(n):
        step = sides[i] * stride
        copy(right, source + i * stride, stride)
        copy(left, right, stride)
        left, right = left + (stride - step), right + step
    return (right.address - start) // (8 * stride)


@kernel
def _partition_block(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    focus, sides, stride = work.focus, work.sides, work.job.stride
    start, n_left, n_right = index * BLOCK, 0, 0
    size, entries = min(BLOCK, focus.n - start), work.job.entries + (focus.start + start) * stride
    aside = work.aside = room(work.job.arena, work.aside, size * stride)
    for first in range(0, size, CHUNK):
        n, source = min(CHUNK, size - first), entries + first * stride
        left, right = entries + n_left * stride, aside + n_right * stride
        _find_sides(work, start + first, n)
        if stride == 1:  # as a constant, the stride unrolls the copy
            n_right += _move(source, sides, n, left, right, 1)
        elif stride == 2:
            n_right += _move(source, sides, n, left, right, 2)
        elif stride == 4:
            n_right += _move(source, sides, n, left, right, 4)
        else:
            n_right += _move(source, sides, n, left, right, stride)
        n_left = first + n - n_right
    copy(entries + n_left * stride, aside, n_right * stride)
    focus.lefts[index] = n_left


@kernel
def _swap_stretch(lead: Worker, _: int, index: int) -> None:
    stretch, stride = lead.focus.items + 3 * index, lead.job.stride
    entries = lead.job.entries + lead.focus.start * stride
    early, late = entries + stretch[0] * stride, entries + stretch[1] * stride
    for word in range(stretch[2] * stride):
        early[word], late[word] = late[word], early[word]


@kernel
def _join_blocks(work: Worker, n_blocks: int) -> int:
    """Swap the first blocks' right entries with the last blocks' left ones, and count the left."""
    focus, lefts = work.focus, work.focus.lefts
    stretches = focus.items = room(work.job.arena, focus.items, 3 * n_blocks)
    early, late, count = 0, n_blocks - 1, 0
    while early < late:
        size = min(BLOCK - lefts[early], lefts[late])
        lefts[late] -= size
        stretch = stretches + 3 * count
        stretch[0], stretch[1] = early * BLOCK + lefts[early], late * BLOCK + lefts[late]
        stretch[2] = size
        lefts[early] += size
        count += size > 0
        if lefts[early] == BLOCK:
            early += 1
        else:
            late -= 1
    share(work, _swap_stretch, count)
    return early * BLOCK + lefts[early]


@kernel
def _prepare_sides(work: Worker) -> None:
    """Work out the side of each level and each bin code."""
    job, focus, node = work.job, work.focus, work.focus.pending.node
    if node.levels.size:
        missing, divide = job.n_levels[node.feature], first_right_branch(node)
        focus.side_of_level = room(job.arena, focus.side_of_level, missing + 1)
        node.missing_left = node.default_branch < divide
        focus.side_of_level[missing] = not node.missing_left
        for i in range(node.levels.size):
            focus.side_of_level[node.levels[i] & LEVEL] = node.levels[i] >> 32 >= divide
    if not _by_codes(work):
        return
    at, sides = node.feature * job.bins.pitch, focus.side_of_code
    low, high, asks = job.bins.low + at, job.bins.high + at, job.rules.exact and node.cut < math.inf
    for code in range(job.bins.n_bins[node.feature] + 1):
        if node.levels.size:
            sides[code] = focus.side_of_level[code]
        elif asks and low[code] < high[code] and high[code] >= node.low and low[code] <= node.high:
            sides[code] = ASK
        else:
            sides[code] = goes_right(high[code], node.cut, not node.missing_left)
            if high[code] == node.low and (code == 0 or high[code - 1] < node.low):  # not empty
                focus.extremes[0] = node.low
            focus.extremes[1] = node.high if low[code] == node.high else focus.extremes[1]


@kernel
def partition(work: Worker) -> int:
    """Move the entries, set the node's true `low` and `high`, and return how many went left."""
    focus, node = work.focus, work.focus.pending.node
    focus.extremes[0], focus.extremes[1] = -math.inf, math.inf
    _prepare_sides(work)
    n_blocks = (focus.n + BLOCK - 1) // BLOCK
    focus.lefts = room(work.job.arena, focus.lefts, n_blocks)
    share(work, _partition_block, n_blocks)
    if work.job.rules.exact and node.cut < math.inf:
        node.low, node.high = focus.extremes[0], focus.extremes[1]
    return _join_blocks(work, n_blocks) if n_blocks > 1 else focus.lefts[0]
