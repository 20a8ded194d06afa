"""Decide whether and where the node in hand splits."""

from fasttree.kernels.histogram import build_histogram, cells_of, drop_histogram, take_histogram
from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.intrinsics import address_of
from fasttree.kernels.search.scan import TIE, reset
from fasttree.kernels.search.small import tabulate_rows
from fasttree.kernels.search.totals import set_totals, sum_entries
from fasttree.kernels.state import NO_GAIN, Pending, Rules, Worker, is_swept

# Entries are made anew once the mean weight or the variance falls this far below their range.
LIGHT, FLAT = 2.0**-10, 2.0**-16
FEWEST_SQUARE_UNITS = 16  # for each row, whose square was rounded up by less than one
FAINT_GAIN = 2.0**-28  # stands in for FLAT where cells hold no squares
FEW_SLOTS = 8


@inline
def may_split(rules: Rules, pending: Pending) -> bool:
    """Tell whether a node is shallow and large enough to be searched."""
    size = pending.node.stop - pending.node.start
    return pending.depth < rules.max_depth and size >= rules.min_split


@inline
def take_up(work: Worker) -> None:
    """Turn to the node in `focus.pending`."""
    focus, layout = work.focus, work.job.layout
    focus.start = focus.pending.node.start
    focus.n = focus.pending.node.stop - focus.start
    focus.width = layout.lanes * focus.pending.units.n_slots


@inline
def _total(work: Worker) -> None:
    """Total the node from its histogram, built now if it may keep one, or else from its entries."""
    job, focus, pending = work.job, work.focus, work.focus.pending
    swept = is_swept(job, pending.units, focus.n)
    if focus.n <= job.small and not swept:
        tabulate_rows(work)
        set_totals(work, focus.table, focus.n)
        return
    if job.subtracts and not (swept or pending.histogram.size) and take_histogram(job, pending):
        focus.table = pending.histogram
        build_histogram(work, job.features, job.features.size)
    if pending.histogram.size:
        focus.table = pending.histogram
        set_totals(work, cells_of(work, job.features[0]), job.bins.n_bins[job.features[0]] + 1)
    else:
        n_cells = sum_entries(work)
        set_totals(work, focus.table, n_cells)


@kernel
def too_coarse(work: Worker) -> bool:
    """Tell whether the entries that the node inherited have too few digits left for it."""
    node, units = work.focus.totals, work.focus.pending.units
    if node.weight < LIGHT * units.heaviest * node.count:
        return True
    return work.job.layout.squares and (
        node.spread < FLAT * units.reach * units.reach * node.weight
        or node.spread * units.square_scale < FEWEST_SQUARE_UNITS * node.count
    )


@kernel
def remake_entries(work: Worker) -> None:
    """Quantise the node's rows for its own range."""
    drop_histogram(work.job, work.focus.pending)
    work.job.layout.quantise(work)
    work.focus.pending.fresh = True
    take_up(work)


@inline
def _search(work: Worker) -> None:
    """Search the node's features. If those drawn hold no split, draw more."""
    job, focus = work.job, work.focus
    reset(focus.best)
    focus.top, attempt = NO_GAIN, 0
    if not address_of(job.draw):
        focus.features, focus.n_features = job.features, job.features.size
        job.search(work)
    while address_of(job.draw) and focus.best.top < 0:
        job.draw(work, attempt)
        if focus.n_features == 0:
            break
        job.search(work)
        attempt += 1


@kernel
def accept(work: Worker) -> bool:
    """Write the best split to the node, if there is one and it lowers the impurity enough."""
    job, focus, pending = work.job, work.focus, work.focus.pending
    best, totals, units, node = focus.best, focus.totals, pending.units, pending.node
    if best.top < 0:
        return False
    decrease = best.decrease
    for k in range(totals.n_columns if totals.ridge else 0):
        once, twice = totals.weight + totals.ridge, totals.weight + 2 * totals.ridge
        decrease -= totals.sums[k] / once * (totals.sums[k] / twice) * totals.ridge
    unit = (
        units.weight_scale / units.sum_scale if job.scorer.power == 2 else 1.0
    ) / units.sum_scale
    padded = decrease + TIE * max(totals.scale, best.decrease)
    if padded < 0 or padded * unit < job.rules.min_decrease:
        return False
    pending.decrease, pending.middle = decrease * unit, best.middle
    node.feature, node.missing_left = best.feature, best.missing_left
    node.cut, node.low, node.high = best.low, best.low, best.high
    return True


@kernel
def choose(work: Worker) -> bool:
    """Search the node in hand, and tell whether it splits."""
    job, focus, pending = work.job, work.focus, work.focus.pending
    if not may_split(job.rules, pending):
        return False
    focus.pure = False
    if not address_of(pending.node.parent) and not pending.fresh:
        remake_entries(work)
    while not focus.pure:
        _total(work)
        totals, units = focus.totals, pending.units
        if focus.pure:
            break
        if not pending.fresh and too_coarse(work):
            remake_entries(work)
        elif not job.layout.real and FEW_SLOTS < units.n_slots >= 2 * totals.n_columns:
            drop_histogram(job, pending)
            job.compact(work)
            take_up(work)
        else:
            _search(work)
            faint = 0 <= focus.top < FAINT_GAIN * units.reach * units.reach * totals.weight
            if pending.fresh or not (job.layout.packed_weight and faint):
                break
            remake_entries(work)
    if focus.pure or not accept(work):
        return False
    pending.node.levels = pending.node.levels + pending.node.levels.size
    if job.n_levels[focus.best.feature]:
        job.search_levels(work, focus.best.feature, focus.best, True)
    return True
