"""Read the rows, bin codes and values of a stretch of the node in hand."""

import math
from typing import Any

from fasttree.kernels.binning import GROUP, feature_codes, group_codes
from fasttree.kernels.edges import MAX_BINS
from fasttree.kernels.layouts import FAR_AHEAD
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, prefetch
from fasttree.kernels.sorting import sort
from fasttree.kernels.state import CHUNK, Job, Worker

# Prefetching codes does not pay for a node with one row in DENSE, or in a small data set.
DENSE, CACHED_ROWS = 8, 1 << 16
BANDED_ROWS = 1024  # a node this small reads from bands, whose lines serve its whole subtree


@kernel
def read_rows(work: Worker, first: int, members: Span[I32], n: int) -> None:
    """Put the rows of the entries numbered `first + members[:n]` in `work.rows`."""
    job, rows = work.job, work.rows
    stride, mask = job.stride, (1 << job.row_bits) - 1
    entries = job.entries + (work.focus.start + first) * stride
    for i in range(n):
        rows[i] = entries[members[i] * stride] & mask


@kernel
def read_codes(work: Worker, feature: int, first: int, n: int) -> None:
    """Put the codes of n entries in `work.own_codes`. It does no more, so misses overlap."""
    job, out = work.job, work.own_codes
    stride, mask = job.stride, (1 << job.row_bits) - 1
    entries = job.entries + (work.focus.start + first) * stride
    codes, step = feature_codes(job.bins, feature), 1
    if work.focus.n * DENSE >= job.bins.n_rows or job.bins.n_rows <= CACHED_ROWS:
        for i in range(n):
            out[i] = codes[entries[i * stride] & mask]
        return
    if work.focus.n <= BANDED_ROWS:
        codes, step = group_codes(job.bins, feature // GROUP) + feature % GROUP, job.bins.row_bytes
    for i in range(n):
        prefetch(codes.address + (entries[(i + FAR_AHEAD) * stride] & mask) * step)
        out[i] = codes[(entries[i * stride] & mask) * step]


@inline
def look_up(work: Worker, feature: int, first: int, n: int, of_codes: Any, out: Any) -> None:
    """Put what belongs to the code of each of n entries in `out`."""
    read_codes(work, feature, first, n)
    codes = work.own_codes
    for i in range(n):
        out[i] = of_codes[codes[i]]


@inline
def has_codes(job: Job, feature: int) -> bool:
    """Tell whether a feature was binned. A column of too many levels has no codes."""
    return address_of(job.bins) != 0 and job.n_levels[feature] <= MAX_BINS


@kernel
def read_values(work: Worker, feature: int, first: int, n: int, out: Span[float]) -> None:
    """Read n entries' values as the search sees them: a binned search sees each bin's greatest."""
    job = work.job
    from_codes = has_codes(job, feature) and not (job.rules.exact and job.bins.coarse[feature])
    for at in range(0, n, CHUNK):
        size, chunk = min(CHUNK, n - at), out + at
        if from_codes:
            high = job.bins.high + feature * job.bins.pitch
            look_up(work, feature, first + at, size, high, chunk)
        else:
            read_rows(work, first + at, work.iota, size)
            job.columns.read(job.columns, feature, 0, work.rows, size, chunk)


@kernel
def iota(work: Worker, n: int) -> Span[I32]:
    """Return at least the numbers 0 to n - 1."""
    if work.iota.size < n:
        numbers: Span[I32] = room(work.job.arena, work.iota, n)
        for i in range(numbers.size):
            numbers[i] = i
        work.iota = numbers
    return work.iota


@kernel
def sort_rows(work: Worker, n: int) -> int:
    """Sort all of the node's rows, gathered in order, and count those not missing."""
    keys, members, aside, present = work.keys, work.members, work.buckets, 0
    for i in range(n):
        key = keys[present] = keys[i]
        members[present] = aside[i - present] = i
        present += not math.isnan(key)
    sort(keys, members, present, work.ranks, work.job.team)
    for i in range(present, n):
        keys[i], members[i] = math.nan, aside[i - present]
    return present
