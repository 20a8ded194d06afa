"""Find the few bytes in a range, without a step for each of the others."""

from fasttree.kernels.runtime import I32, U8, Span, kernel
from fasttree.kernels.runtime.intrinsics import trailing_zeros, wrapping_sub
from fasttree.kernels.runtime.vectors import MASK_LANES, mask_within


@kernel
def pick_within(codes: Span[U8], n: int, first: int, last: int, picks: Span[I32]) -> int:
    """List which of n codes run from `first` up to `last`, modulo 256, and return how many.

    The span must reach to a multiple of `MASK_LANES`.
    """
    count = 0
    for start in range(0, n, MASK_LANES):
        mask = mask_within(codes + start, first, last)
        if n - start < MASK_LANES:
            mask &= ~(-1 << n - start)
        while mask:
            picks[count] = start + trailing_zeros(mask)
            count, mask = count + 1, mask & wrapping_sub(mask, 1)
    return count
