"""Rank and sort float keys without branches, which random keys would mispredict."""

from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.intrinsics import apart, copy
from fasttree.kernels.runtime.threads import Team
from fasttree.kernels.runtime.vectors import RANK_LANES, count_below

RUN = 64  # keys that are ranked by counting, before runs are merged


@inline
def ordered(bits: int) -> int:
    """Map a float's bits to an integer in the same order, or back."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@kernel
def rank(keys: Span[float], n: int, ranks: Span[int]) -> None:
    """Count the keys below each of n keys: 0 for NaN. Both spans need `RANK_LANES` spare items."""
    for at in range(0, n, RANK_LANES):
        count_below(ranks + at, keys, keys + at, n)


@inline
def _move(keys: Span[float], items: Span[I32], a: int, b: int, second: int, to: int) -> None:
    taking = a + ((b - a) & -second)
    keys[to], items[to] = keys[taking], items[taking]


@inline
def _merge(keys: Span[float], items: Span[I32], a: int, b: int, stop: int, to: int) -> None:
    """Merge the runs `a:b` and `b:stop`, from both ends, as each step waits for the last."""
    a_last, b_last, back = b - 1, stop - 1, to + (stop - a) - 1
    for _ in range(min(b - a, stop - b)):
        second = apart(int(keys[b] < keys[a]))  # or else LLVM makes a branch of it
        first = apart(int(keys[b_last] < keys[a_last]))
        _move(keys, items, a, b, second, to)
        _move(keys, items, b_last, a_last, first, back)
        a, b, to = a + 1 - second, b + second, to + 1
        a_last, b_last, back = a_last - first, b_last - 1 + first, back - 1
    while a <= a_last and b <= b_last:
        second = apart(int(keys[b] < keys[a]))
        _move(keys, items, a, b, second, to)
        a, b, to = a + 1 - second, b + second, to + 1
    rest = a if a <= a_last else b
    copy(keys + to, keys + rest, back + 1 - to)
    copy(items + to, items + rest, back + 1 - to)


@kernel
def sort(keys: Span[float], items: Span[I32], n: int, ranks: Span[int], team: Team) -> None:
    """Sort n items by their keys, none NaN, stably. A team that is stopped leaves them unsorted.

    Both spans must hold `2 * n + RANK_LANES`, and the scratch span `ranks` `3 * RUN`.
    """
    taken = ranks + 2 * RUN
    for start in range(0, n, RUN):
        if team.stopped:
            return
        size = min(RUN, n - start)
        rank(keys + start, size, ranks)
        for i in range(size):
            taken[i] = n + start + i
        for i in range(size):
            to = taken[ranks[i]]
            taken[ranks[i]] = to + 1
            keys[to], items[to] = keys[start + i], items[start + i]
    source, width = n, RUN
    while width < n and not team.stopped:
        for start in range(0, n, 2 * width):
            a, to = source + start, n - source + start
            middle, stop = source + min(start + width, n), source + min(start + 2 * width, n)
            _merge(keys, items, a, middle, stop, to)
        source, width = n - source, 2 * width
    copy(keys, keys + source, n)
    copy(items, items + source, n)
