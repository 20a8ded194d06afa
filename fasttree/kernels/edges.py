"""Choose a feature's bin edges from a sorted sample. Bin b holds `edges[b-1] < x <= edges[b]`."""

import math

import numpy as np

from fasttree.kernels.runtime import Span, inline, kernel

MAX_BINS = 255  # and one more code for missing values
# A value with more than this share of the sample gets a bin to itself, which never needs refining.
HEAVY_SHARE = 1 / 64


@inline
def _run_end(sample: Span[float], at: int, n: int) -> int:
    """Return the index after the run of values equal to `sample[at]`."""
    value = sample[at]
    while at < n and sample[at] == value:
        at += 1
    return at


@inline
def _isolate(edges: Span[float], count: int, value: float, whole: bool) -> int:
    """Add an edge just below a value, unless none can lie between it and the edge before."""
    below = value - 1 if whole else np.nextafter(value, -math.inf)
    if below < value and (count == 0 or edges[count - 1] < below):
        edges[count] = below
        count += 1
    return count


@kernel
def choose_edges(
    sample: Span[float], n: int, complete: bool, even: bool, edges: Span[float]
) -> int:
    """Write the edges for n sorted values without NaN, and return the number of bins.

    Few distinct values get a bin each. Unless the sample is `complete`, the gaps between them get
    bins too, where there is room, for values that it missed. Otherwise the bins are `even`, which
    suits splits at edges, or follow an arcsine law, narrow at both ends: a bin's bound exceeds
    its edges' gain by about m²/(l(n-l)) for m rows, and this spacing makes that equal everywhere.
    """
    distinct = heavy = heavy_rows = at = 0
    whole = True
    while at < n:
        end = _run_end(sample, at, n)
        distinct += 1
        whole &= sample[at] == np.floor(sample[at])
        if end - at > n * HEAVY_SHARE:
            heavy += 1
            heavy_rows += end - at
        at = end
    few = distinct <= MAX_BINS
    spare = 0 if complete and few else MAX_BINS - 1 - distinct
    quantiles = MAX_BINS - 1 - 2 * heavy
    count = light = passed = at = 0
    target = 0.0
    while at < n:
        end = _run_end(sample, at, n)
        if few:
            if spare >= distinct or (end - at) * spare > n:
                count = _isolate(edges, count, sample[at], whole)
            closes = True
        elif end - at > n * HEAVY_SHARE:
            count = _isolate(edges, count, sample[at], whole)
            closes = True
        else:
            light += end - at
            closes = light >= target and passed < quantiles
            while light >= target and passed < quantiles:
                passed += 1
                share = passed / quantiles
                target = (n - heavy_rows) * (share if even else math.sin(math.pi / 2 * share) ** 2)
        if closes:
            edges[count] = sample[at]
            count += 1
        at = end
    if count == 0 or (few and spare > 0 and edges[count - 1] < math.inf):
        count += 1
    edges[count - 1] = math.inf
    return count


@kernel
def is_smooth(sample: Span[float], n: int) -> bool:
    """Tell whether n sorted values are many and none is heavy, so that no edge isolates a value."""
    reach, distinct, heavy = int(n * HEAVY_SHARE), 0, False
    for i in range(1, n):
        distinct += sample[i - 1] < sample[i]
    for i in range(reach, n):
        heavy |= sample[i - reach] == sample[i]
    return distinct >= MAX_BINS and not heavy
