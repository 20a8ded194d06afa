"""A feature's bins in the node in hand, and the rows of the *live* ones, which could still win."""

from fasttree.kernels.binning import CODES
from fasttree.kernels.histogram import cells_of
from fasttree.kernels.picking import pick_within
from fasttree.kernels.rows import read_codes, read_rows
from fasttree.kernels.runtime import U8, Span, kernel
from fasttree.kernels.runtime.intrinsics import address_of, atomic_add, copy, span_at
from fasttree.kernels.search.refine import open_tiers, reserve_gathered
from fasttree.kernels.state import CHUNK, Tier, Worker, join, share

COLLECT_BLOCK = 4 * CHUNK
FEW_BINS = 64  # from the first live one to the last, among whose rows it pays to pick


@kernel
def open_bins(work: Worker, feature: int) -> Tier:
    """Make a feature's bins the outermost tier."""
    bins, cells, width = work.job.bins, cells_of(work, feature), work.focus.width
    n = bins.n_bins[feature]
    tier = open_tiers(work, feature, span_at(cells, (cells + n * width).address, width))
    tier.n, tier.table = n, cells
    tier.low, tier.high = bins.low + feature * bins.pitch, bins.high + feature * bins.pitch
    return tier


@kernel
def read_live(work: Worker, feature: int, live: Span[U8], first: int, n: int) -> int:
    """Read the raw values of those of n entries whose bins are live, and return how many they are.

    They go to `work.values`, their codes to `work.own_codes`, their places to `work.picks`.
    """
    columns, picks, own = work.job.columns, work.picks, work.own_codes
    read_codes(work, feature, first, n)
    low, high, count = 0, work.job.bins.n_bins[feature] - 1, 0
    while n > CODES and low < high and not live[low]:
        low += 1
    while n > CODES and low < high and not live[high]:
        high -= 1
    if high - low < FEW_BINS:
        for j in range(pick_within(own, n, low, high, picks)):
            picks[count] = i = picks[j]
            count += live[own[i]]
    else:
        for i in range(n):
            picks[count] = i
            count += live[own[i]]
    for i in range(count):
        own[i] = own[picks[i]]
    read_rows(work, first, picks, count)
    columns.read(columns, feature, 0, work.rows, count, work.values)
    return count


@kernel
def _collect(lead: Worker, member: int, index: int) -> None:
    """Append one block's rows in live bins to the lead's gathered rows."""
    work = join(lead, member)
    codes, picks, stop = work.own_codes, work.picks, min((index + 1) * COLLECT_BLOCK, work.focus.n)
    for first in range(index * COLLECT_BLOCK, stop, CHUNK):
        count = read_live(work, lead.feature, lead.live, first, min(CHUNK, stop - first))
        at = atomic_add(address_of(lead), count)
        copy(lead.keys + at, work.values, count)
        members, buckets = lead.members + at, lead.buckets + at
        for i in range(count):
            members[i], buckets[i] = first + picks[i], codes[i]


@kernel
def gather_live(work: Worker, n: int) -> None:
    """Gather the n rows of the node in hand whose bins of `work.feature` are in `work.live`."""
    reserve_gathered(work, n)
    work.gathered = 0
    share(work, _collect, (work.focus.n + COLLECT_BLOCK - 1) // COLLECT_BLOCK)
