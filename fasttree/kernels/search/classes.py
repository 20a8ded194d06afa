"""Search a column when there are many classes, at a cost that does not grow with their number.

The scan pays for every class at every position, and its bounds loosen as classes are added. But a
row changes one class's term only, so a sweep over the sorted rows estimates every threshold's gain
in a step each. The few thresholds that could be the best then go to the scan, which decides.
"""

import math
from typing import Any

from fasttree.kernels.rows import sort_rows
from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import clear
from fasttree.kernels.search.refine import scan_tier
from fasttree.kernels.search.scan import SLACK
from fasttree.kernels.search.unbinned import open_rows, search_by_sign
from fasttree.kernels.state import Split, Worker

NOISE = 1e-14  # of an estimate, which is a gain per unit of the node's weight
FAINT = 1e-4  # below this impurity, that noise could hide the best threshold


# Each of these returns a side's sum of terms, and its purity, after a class has gained some weight.


@inline
def _gini(terms: float, before: float, added: float, weight: float, n_outputs: int) -> Any:
    terms += added * (2 * before + added)
    return terms, terms / weight


@inline
def _entropy(terms: float, before: float, added: float, weight: float, n_outputs: int) -> Any:
    after = before + added
    terms += after * math.log(after) - (before * math.log(before) if before else 0.0)
    return terms, terms - n_outputs * weight * math.log(weight)


@inline
def _sweep(step: Any, work: Worker, present: int, with_missing: bool, forward: bool) -> None:
    """Add one side's purity to the estimate of each position, or strike the position out."""
    job, focus, members, estimates = work.job, work.focus, work.members, work.losses
    lanes, bits, n_outputs = job.layout.lanes, job.row_bits, job.target.n_outputs
    sums = work.links = room(job.arena, work.links, focus.pending.units.n_slots)
    clear(sums, focus.pending.units.n_slots)
    first = present - focus.n if with_missing else 0
    terms, purity, weight, unit = 0.0, 0.0, 0, 1 / focus.totals.weight
    for i in range(first, present):
        at = focus.n + i if i < 0 else i if forward else present - 1 - i
        entry = job.entries + (focus.start + members[at]) * job.stride
        added = entry[1] if lanes == 2 else 1
        weight += added
        for output in range(n_outputs):
            slot = entry[output * lanes] >> bits
            terms, purity = step(terms, sums[slot] * unit, added * unit, weight * unit, n_outputs)
            sums[slot] += added
        allowed = i - first + 1 >= job.rules.min_leaf and weight >= focus.min_weight
        if i >= 0:
            estimates[at + forward] += purity if allowed else -math.inf


@kernel
def _mark_contenders(work: Worker, present: int) -> None:
    """Mark the thresholds near the best. A tie goes to the first, so later ones must beat it."""
    keys, estimates, top = work.keys, work.losses, -math.inf
    for at in range(1, present):
        if keys[at - 1] < keys[at]:
            top = max(top, estimates[at])
    to_beat = top - SLACK
    for at in range(1, present):
        if keys[at - 1] < keys[at] and estimates[at] > to_beat:
            work.buckets[at], to_beat = 1, estimates[at] + NOISE


@kernel
def _scan_marked(work: Worker, feature: int, present: int, best: Split) -> None:
    """Offer the best of the marked thresholds."""
    buckets, n, last = work.buckets, work.focus.n, 0
    for at in range(n):
        last += buckets[at]
        buckets[at] = last + (at >= present)
    scan_tier(work, open_rows(work, feature, n, last + 1, 0), best, True, False)


@inline
def _search(step: Any, work: Worker, feature: int, n: int, best: Split) -> None:
    if work.focus.totals.spread < FAINT * work.focus.totals.weight:
        search_by_sign(work, feature, n, best)
        return
    present = sort_rows(work, n)
    clear(work.buckets, n)
    if work.job.team.stopped:
        return
    estimates = work.losses = room(work.job.arena, work.losses, n + 1)
    for sweep in range(4 if present < n else 2):
        missing_left, forward = sweep >= 2, sweep % 2 == 0
        if forward:
            clear(estimates, n + 1)
        _sweep(step, work, present, missing_left == forward, forward)
        if not forward:
            _mark_contenders(work, present)
    _scan_marked(work, feature, present, best)


@kernel
def search_gini(work: Worker, feature: int, n: int, best: Split) -> None:
    """Offer the best threshold of a dense column by Gini impurity."""
    _search(_gini, work, feature, n, best)


@kernel
def search_entropy(work: Worker, feature: int, n: int, best: Split) -> None:
    """Offer the best threshold of a dense column by entropy."""
    _search(_entropy, work, feature, n, best)


SWEEPS = frozendict(gini=search_gini, entropy=search_entropy, log_loss=search_entropy)
