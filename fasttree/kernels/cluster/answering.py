"""Gather a shard's rows in live bins once, and answer every later question from those alone."""

from fasttree.kernels.binning import CODES
from fasttree.kernels.cluster.messages import Answer, Bucket, Gathered
from fasttree.kernels.cluster.shard import Stretches, turn_to_place
from fasttree.kernels.runtime import Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import clear, greater, lesser
from fasttree.kernels.search.live import read_live
from fasttree.kernels.search.refine import cut_range
from fasttree.kernels.state import CHUNK, Job, Worker


@inline
def _append(rows: Gathered, owner: int, key: float, entry: Span[int], stride: int) -> None:
    at = rows.n
    if at < rows.keys.size:  # or else the user has changed X
        rows.owners[at], rows.keys[at], rows.n = owner, key, at + 1
        for word in range(stride):
            rows.entries[at * stride + word] = entry[word]


@kernel
def _gather_feature(work: Worker, feature: int, rows: Gathered) -> None:
    """Append the rows in the bins of `work.live`, whose owners are `work.ranks`."""
    stride, owners, codes, picks = work.job.stride, work.ranks, work.own_codes, work.picks
    for first in range(0, work.focus.n, CHUNK):
        entries = work.job.entries + (work.focus.start + first) * stride
        for i in range(
            read_live(work, feature, work.live, first, min(CHUNK, work.focus.n - first))
        ):
            _append(rows, owners[codes[i]], work.values[i], entries + picks[i] * stride, stride)


@kernel
def gather_bins(nodes: Stretches, bins: Span[Bucket], rows: Gathered) -> None:
    """Gather the rows of some whole bins."""
    at = 0
    while at < bins.size:
        place, feature = bins[at].place, bins[at].feature
        work = turn_to_place(nodes, place)
        live = work.live = room(work.job.arena, work.live, CODES)
        clear(live, CODES)
        while at < bins.size and bins[at].place == place and bins[at].feature == feature:
            live[bins[at].code], work.ranks[bins[at].code] = 1, at
            at += 1
        _gather_feature(work, feature, rows)


@kernel
def answer_buckets(
    job: Job, rows: Gathered, firsts: Span[int], buckets: Span[Bucket], answer: Answer
) -> None:
    """List each bucket's rows, or sum them by part. `job.entries` are those of the gathered rows.

    The buckets within the i-th gathered bin are those from `firsts[i]` up to `firsts[i + 1]`.
    """
    work, keys, low, high = job.workers[0], rows.keys, answer.low, answer.high
    parts, members = work.codes, work.picks
    for first in range(0, keys.size, CHUNK):
        kept = 0
        for row in range(first, min(first + CHUNK, keys.size)):
            key, at, stop = keys[row], firsts[rows.owners[row]], firsts[rows.owners[row] + 1]
            while at < stop and key > buckets[at].high:
                at += 1
            if at == stop or key < buckets[at].low:
                continue
            bucket = buckets[at]
            if bucket.part_bits:
                cut_range(keys + row, 1, bucket.low, bucket.high, bucket.part_bits, parts + kept)
                part = parts[kept] = parts[kept] + bucket.first_part
                low[part], high[part] = lesser(key, low[part]), greater(key, high[part])
                members[kept] = row
                kept += 1
            else:
                _append(answer.rows, at, key, job.entries + row * job.stride, job.stride)
        job.layout.deposit(work, answer.cells, parts, members, kept)
