"""Move the entries of the node in hand to its children, in the other buffer.

Left entries fill the range from its start and right ones from its end, so threads only need to
reserve their stretches. The order inside a child varies, and no result depends on it.
"""

import math

from fasttree.kernels.routing import goes_right, level_of
from fasttree.kernels.rows import has_codes, read_codes, read_rows, read_values
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, atomic_add, greater, lesser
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
    read_codes(work, feature, first, n)
    codes, sides, picks, side_of_code = work.codes, work.sides, work.picks, work.focus.side_of_code
    asked = 0
    for i in range(n):
        side = sides[i] = side_of_code[codes[i]]
        picks[asked] = i
        asked += side >> 1
    if asked:
        read_rows(work, first, picks, asked)
        work.job.columns.read(work.job.columns, feature, 0, work.rows, asked, work.values)
        _route(work, picks, asked)


@inline
def _move(work: Worker, first: int, n: int, left: int, right: int, stride: int) -> None:
    entries, sides = work.job.entries, work.sides
    source = entries + (work.focus.start + first) * stride
    for i in range(n):
        side = sides[i]
        to = (right if side else left) * stride
        for word in range(stride):
            entries[to + word] = source[i * stride + word]
        left, right = left + 1 - side, right - side


@kernel
def _partition_block(lead: Worker, member: int, index: int) -> None:
    work = join(lead, member)
    focus, sides, stride = work.focus, work.sides, work.job.stride
    for first in range(index * BLOCK, min((index + 1) * BLOCK, focus.n), CHUNK):
        n, n_right = min(CHUNK, focus.n - first), 0
        _find_sides(work, first, n)
        for i in range(n):
            n_right += sides[i]
        moved = atomic_add(focus.cursors.address, n_right << 32 | (n - n_right))
        left = focus.pending.spare + (moved & LEVEL)
        right = focus.pending.spare + focus.n - 1 - (moved >> 32)
        if stride == 1:  # as a constant, the stride unrolls the copy
            _move(work, first, n, left, right, 1)
        elif stride == 2:
            _move(work, first, n, left, right, 2)
        else:
            _move(work, first, n, left, right, stride)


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


@kernel
def partition(work: Worker) -> int:
    """Move the entries, set the node's true `low` and `high`, and return how many went left."""
    focus, node = work.focus, work.focus.pending.node
    _prepare_sides(work)
    focus.cursors[0] = 0
    focus.extremes[0], focus.extremes[1] = -math.inf, math.inf
    share(work, _partition_block, (focus.n + BLOCK - 1) // BLOCK)
    if work.job.rules.exact and node.cut < math.inf:
        random = work.job.rules.random  # which asks about every row, infinities included
        node.low = focus.extremes[0] if random or focus.extremes[0] > -math.inf else node.low
        node.high = focus.extremes[1] if random or focus.extremes[1] < math.inf else node.high
    return focus.cursors[0] & LEVEL
