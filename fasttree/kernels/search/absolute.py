"""Absolute error, which has no sum per bucket: a sorted scan with a running weighted median.

The node's rows stand in a list, linked in order of target. Unlinking them in a feature's order
moves the median a step at a time, and gives the error of every prefix.
"""

import math

from fasttree.kernels.routing import level_of
from fasttree.kernels.rows import iota, read_rows, read_values
from fasttree.kernels.runtime import I32, Span, inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import copy
from fasttree.kernels.runtime.vectors import RANK_LANES
from fasttree.kernels.search.scan import (
    best_allowed,
    contends,
    first_tie,
    keep_direction,
    offer,
    reserve_positions,
)
from fasttree.kernels.search.unbinned import random_cut
from fasttree.kernels.sorting import sort
from fasttree.kernels.state import CHUNK, NO_GAIN, Split, Worker

BEFORE, AFTER, SUM, WEIGHT, LINK = 0, 1, 2, 3, 4  # the words of a row in the list


@inline
def _reserve(work: Worker) -> None:
    arena, size = work.job.arena, 2 * work.focus.n + 2 * RANK_LANES
    work.sorted_keys = room(arena, work.sorted_keys, size)
    work.sorted_members = room(arena, work.sorted_members, size)
    work.links = room(arena, work.links, LINK * size)
    work.losses = room(arena, work.losses, 2 * size)


@inline
def _weight_of(work: Worker, member: int) -> int:
    job = work.job
    return job.entries[(work.focus.start + member) * job.stride + 2] if job.layout.lanes == 4 else 1


@kernel
def _unlink_all(work: Worker, output: int, order: Span[I32], step: int, out: Span[float]) -> None:
    """Add the error of the rows that remain to `out[i]`, and put their median at `out[n + 1 + i]`.

    Position i parts the first i rows of the order from the rest. With `step` 1, the first go first.
    """
    focus, n, links = work.focus, work.focus.n, work.links
    places, targets = focus.target_places + output * n, focus.targets + output * (n + 2)
    team = work.job.team
    if team.stopped:
        return
    copy(links, focus.linked + output * LINK * (n + 2), LINK * (n + 2))
    total, whole = focus.cell[output * work.job.layout.lanes + 1], focus.totals.weight
    middle, below, lighter = 1, 0, 0  # the median's place, and the sum and weight before it
    for count in range(n):
        if team.stopped:
            return
        while 2 * lighter >= whole:
            middle = links[LINK * middle + BEFORE]
            below, lighter = (
                below - links[LINK * middle + SUM],
                lighter - links[LINK * middle + WEIGHT],
            )
        while 2 * (lighter + links[LINK * middle + WEIGHT]) < whole:
            below, lighter = (
                below + links[LINK * middle + SUM],
                lighter + links[LINK * middle + WEIGHT],
            )
            middle = links[LINK * middle + AFTER]
        at, median = count if step > 0 else n - count, targets[middle]
        out[at] += (total - 2 * below) - median * (whole - 2 * lighter)
        if 2 * (lighter + links[LINK * middle + WEIGHT]) == whole:
            median = median / 2 + targets[links[LINK * middle + AFTER]] / 2
        out[(n + 1) * (1 + (step > 0)) + at] = median
        place = places[order[at if step > 0 else at - 1]]
        row = links + LINK * place
        links[LINK * row[BEFORE] + AFTER], links[LINK * row[AFTER] + BEFORE] = (
            row[AFTER],
            row[BEFORE],
        )
        total, whole = total - row[SUM], whole - row[WEIGHT]
        below, lighter = (
            below - row[SUM] * (place < middle),
            lighter - row[WEIGHT] * (place < middle),
        )
        middle = row[AFTER] if place == middle else middle


@kernel
def _prefix_losses(work: Worker, order: Span[I32]) -> None:
    """Put the error after sending the first i rows of an order left in `work.losses[i]`.

    Then come the left medians and the right medians, n + 1 of each, in stored units.
    """
    n, losses = work.focus.n, work.losses
    for at in range(n + 1):
        losses[at] = 0.0
    for output in range(work.job.target.n_outputs):
        _unlink_all(work, output, order, 1, losses)
        _unlink_all(work, output, order, -1, losses)


@inline
def _gain(losses: Span[float], at: int) -> float:
    return losses[0] - losses[at] if losses[at] < losses[0] else 0.0


@kernel
def link_targets(work: Worker) -> None:
    """Link the node's rows in order of each output, between two sentinels, and search it."""
    job, focus, n, units = work.job, work.focus, work.focus.n, work.focus.pending.units
    n_outputs, extra = job.target.n_outputs, job.layout.lanes
    _reserve(work)
    focus.target_places = room(job.arena, focus.target_places, n_outputs * n)
    focus.targets = room(job.arena, focus.targets, n_outputs * (n + 2))
    focus.linked = room(job.arena, focus.linked, n_outputs * LINK * (n + 2))
    keys, members = work.sorted_keys, work.sorted_members
    for output in range(n_outputs):
        for first in range(0, n, CHUNK):
            read_rows(work, first, work.iota, min(CHUNK, n - first))
            for i in range(min(CHUNK, n - first)):
                keys[first + i] = job.target.values[work.rows[i] * n_outputs + output]
        copy(members, iota(work, n), n)
        sort(keys, members, n, work.ranks, work.job.team)
        if job.team.stopped:
            return
        links, targets = focus.linked + output * LINK * (n + 2), focus.targets + output * (n + 2)
        heaviest = 1
        for place in range(n + 2):
            if job.team.stopped:
                return
            row = links + LINK * place
            row[BEFORE], row[AFTER] = max(place - 1, 0), min(place + 1, n + 1)
            row[SUM] = row[WEIGHT] = 0
            if 0 < place <= n:
                member = members[place - 1]
                focus.target_places[output * n + member] = place
                row[SUM] = job.entries[(focus.start + member) * job.stride + output * extra + 1]
                row[WEIGHT] = _weight_of(work, member)
                heaviest = place if row[WEIGHT] > links[LINK * heaviest + WEIGHT] else heaviest
        # The heaviest row has the most digits, so it anchors the others' stored values.
        anchor = links[LINK * heaviest + SUM] / links[LINK * heaviest + WEIGHT]
        for i in range(n):
            gap = keys[i] / 2 - keys[heaviest - 1] / 2
            targets[i + 1] = anchor + gap * (units.sum_scale / units.weight_scale) * 2
    _prefix_losses(work, work.iota)
    focus.totals.scale = work.losses[0]
    job.search_table(work)


@kernel
def _offer_order(
    work: Worker, feature: int, n_missing: int, missing_left: bool, cut: float, best: Split
) -> None:
    """Offer the best threshold of the sorted rows, whose missing ones come last or first."""
    scan, n, units = work.scan, work.focus.n, work.focus.pending.units
    keys, order, losses = work.sorted_keys, work.sorted_members, work.losses
    _prefix_losses(work, order)
    if work.job.team.stopped:
        return
    reserve_positions(work, n + 1)
    scan.counts, scan.weights = work.decoded, work.decoded + scan.pitch
    unit, weight = units.weight_scale / units.sum_scale, 0
    scan.gains[0] = NO_GAIN
    for at in range(1, n):
        weight += _weight_of(work, order[at - 1])
        before, after = keys[at - 1], keys[at]
        between = before < after or (math.isnan(after) and not math.isnan(before))
        if work.job.rules.random:
            between = before <= cut < after if cut < math.inf else between
        scan.counts[at], scan.weights[at] = at, weight
        scan.gains[at] = _gain(losses, at) if between else NO_GAIN
        if work.job.rules.directions.size:
            left, right = losses[n + 1 + at] * unit, losses[2 * n + 2 + at] * unit
            keep_direction(work, feature, at, units.centre + left, units.centre + right)
    top = best_allowed(work, n, 1, n)
    if contends(work, top):
        at, split = first_tie(scan, top), work.candidate
        split.feature, split.low, split.high = feature, keys[at - 1], keys[at]
        if math.isnan(split.high):
            split.low = split.high = math.inf
        elif work.job.rules.random:
            split.low = cut
        offer(work, best, at, top, int(missing_left) if n_missing else -1, 1.0)


@kernel
def search_absolute(work: Worker, feature: int, n_gathered: int, best: Split) -> None:
    """Offer a feature's best threshold, or its random one."""
    _reserve(work)
    n, keys, order = work.focus.n, work.sorted_keys, work.sorted_members
    cut = random_cut(work, feature, n_gathered) if work.job.rules.random else math.inf
    values, present, n_missing = work.losses, 0, 0
    for member in range(n):
        values[member] = 0.0
    for i in range(n_gathered):
        values[work.members[i]] = work.keys[i]
    for member in range(n):
        keys[present], order[present] = values[member], member
        present += not math.isnan(values[member])
    sort(keys, order, present, work.ranks, work.job.team)
    if work.job.team.stopped:
        return
    for member in range(n):
        if math.isnan(values[member]):
            keys[present + n_missing], order[present + n_missing] = math.nan, member
            n_missing += 1
    if present == 0 or (n_missing == 0 and keys[0] == keys[n - 1]):
        return
    _offer_order(work, feature, n_missing, False, cut, best)
    if n_missing:
        copy(keys + n, keys, present)
        copy(order + n, order, present)
        copy(keys, keys + present, n)
        copy(order, order + present, n)
        _offer_order(work, feature, n_missing, True, cut, best)


@kernel
def score_level_prefixes(work: Worker, feature: int, n_levels: int) -> None:
    """Score the prefixes of the levels' cells in `work.members`, which the scan has summed."""
    _reserve(work)
    n, keys, order, missing = (
        work.focus.n,
        work.sorted_keys,
        work.sorted_members,
        work.job.n_levels[feature],
    )
    starts = work.links = room(work.job.arena, work.links, work.names.size)
    counts = work.scan.counts
    for i in range(n_levels):
        starts[work.members[i]] = counts[i]
    read_values(work, feature, 0, n, keys)
    for member in range(n):
        cell = work.slot_of_level[level_of(keys[member], missing)]
        order[starts[cell]] = member
        starts[cell] += 1
    _prefix_losses(work, order)
    for i in range(n_levels):
        work.scan.gains[i] = _gain(work.losses, counts[i])
