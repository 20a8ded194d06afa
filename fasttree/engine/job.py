"""Set the kernels up for one tree: pick its layout, criterion and search, and lend it memory."""

import math

import numpy as np
from numpy.typing import NDArray

from fasttree.data.limits import MAX_LEVELS_BY_CLASSES, check_limit
from fasttree.data.table import Table
from fasttree.data.targets import Gradients, Labels, Target, Values
from fasttree.kernels import fill, layouts, quantise, state
from fasttree.kernels.binning import GROUP, Bins
from fasttree.kernels.criteria import CRITERIA, Criterion
from fasttree.kernels.growth.choose import FEW_SLOTS
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.arena import arena_for
from fasttree.kernels.scoring import Scorer
from fasttree.kernels.search import absolute, classes, levels, multiway, scan, unbinned
from fasttree.kernels.search import features as drawing
from fasttree.kernels.search.binned import refine_survivors, search_binned
from fasttree.kernels.search.small import search_small
from fasttree.kernels.search.sparse import search_sparse
from fasttree.kernels.state import SMALL, SWEPT_CLASSES, Job, Layout, Rules

# Beyond these many bits of row number, too few are left beside the count for a square or a weight.
MOST_PACKED_ROW_BITS = 24
PAGE_LANES = 1 << 23  # the largest histogram that is built at once
POOL_BYTES = 1 << 28  # for histograms that wait to be subtracted from
MANY_CLASSES = 64
NO_SPAN = span(np.empty(0, np.int32))


def scorer_of(criterion: Criterion, bounded: bool, branching: bool) -> Scorer:
    """Return a criterion's kernels, without compiling those that will not be called."""
    scorer = Scorer(gains=criterion.gains, scale=criterion.scale, power=criterion.power)
    if bounded:
        scorer.bounds = criterion.bounds
    if branching:
        scorer.branches = criterion.branches
    return scorer


def layout_for(target: Target, row_bits: int, needs_squares: bool, binned: bool) -> Layout:
    """Return the narrowest layout that serves: `kernels/layouts.py` lists them."""
    weighted = target.weight is not None
    if isinstance(target, Labels):
        layout = Layout(lanes=1 + weighted, decode=layouts.decode_classes)
        layout.quantise = quantise.quantise_weighted if weighted else quantise.quantise_counts
        layout.deposit = layouts.deposit_weighted if weighted else layouts.deposit_counts
        adder = fill.fill_weighted if weighted else fill.fill_counts
    else:
        wide = row_bits > MOST_PACKED_ROW_BITS or (weighted and needs_squares)
        layout = Layout(lanes=4 if wide else 2, real=True, decode=layouts.decode_values)
        layout.packed_weight, layout.squares = weighted and not wide, wide or not weighted
        layout.quantise = quantise.quantise_values
        layout.deposit = layouts.deposit_wide if wide else layouts.deposit_narrow
        adder = fill.fill_wide if wide else fill.fill_narrow
    if binned:
        layout.fill = adder
    return layout


def sweeping_pays(table: Table, target: Target, criterion: str, rules: Rules) -> bool:
    """Tell whether there are so many classes that even at the root, sorting beats histograms."""
    suits = criterion in classes.SWEEPS and not (table.is_sparse or rules.random)
    fewest = max(MANY_CLASSES, math.sqrt(target.n_rows / 2))  # about where the two take as long
    return suits and isinstance(target, Labels) and target.n_slots > fewest


def target_struct(target: Target, centred: bool) -> state.Target:
    """Lend a target to the kernels. Gradients with one Hessian are values like any others."""
    struct = state.Target(n_outputs=target.n_outputs, centred=centred)
    struct.caution = 2.0 if isinstance(target, Gradients) else 1.0  # rounds add their noise up
    if isinstance(target, Labels):
        struct.slots = span(target.slots)
    elif isinstance(target, Gradients) and target.weight is None:
        struct.values = span(target.values / -target.unit)
    elif isinstance(target, Gradients | Values):
        struct.values, struct.gradients = span(target.values), isinstance(target, Gradients)
        struct.centred = centred and not struct.gradients
    if target.weight is not None:
        struct.weights = span(target.weight)
    return struct


class Workspace:
    """A `Job` with its scratch memory, which one tree after another reuses."""

    def __init__(self) -> None:
        self.job = Job(arena=arena_for(self), entries=span(np.empty(0, np.int64)))

    def describe(
        self,
        target: Target,
        criterion: str,
        rules: Rules,
        n_levels: NDArray[np.int64],
        many_levels: NDArray[np.uint8],
        row_bits: int,
        branching: bool,
        bins: Bins | None,
    ) -> None:
        """Say what is to be fitted and how splits are scored."""
        job, row = self.job, CRITERIA[criterion]
        job.rules, job.row_bits, job.small = rules, row_bits, SMALL
        job.n_levels, job.many_levels = span(n_levels), span(many_levels)
        job.target = target_struct(target, criterion != "poisson" and not rules.ridge)
        job.layout = layout_for(
            target, row_bits, bool(rules.exact or many_levels.any()), bins is not None
        )
        job.stride = job.layout.lanes * target.n_outputs
        job.scorer = scorer_of(row, bool(rules.exact and not rules.random), branching)
        job.set(bins=bins, measure=None, compact=None, constrain=None, search_levels=None)
        if row.measure and (rules.min_decrease or rules.max_leaves):
            job.measure = scorer_of(row.measure, False, branching)
        job.root.lower, job.root.upper = -np.inf, np.inf
        units = job.root.units
        units.n_slots = units.first_slots = target.n_outputs
        if isinstance(target, Labels):
            units.n_slots, units.first_slots = target.n_slots, len(target.classes[0])
            if units.n_slots > FEW_SLOTS:
                job.compact = quantise.compact_classes
        if rules.directions:
            job.constrain = scan.constrain
        if n_levels.any():
            cells = int(n_levels.max()) * units.n_slots
            check_limit("levels of one column times classes", cells, MAX_LEVELS_BY_CLASSES)
            job.search_levels = levels.search_levels
            job.split_levels = multiway.split_branches if branching else levels.split_subsets
            job.all_subsets = units.n_slots > 2 - job.layout.real and not rules.random

    def choose_features(self, features: NDArray[np.int64]) -> None:
        """Lay the features' histograms out, and decide whether children subtract them."""
        job, rules = self.job, self.job.rules
        job.features = span(features)
        draws = rules.max_features < len(features) or rules.interactions
        job.set(draw=drawing.draw_features if draws else None, subtracts=False)
        if job.bins is None:
            return
        width = job.layout.lanes * job.root.units.n_slots
        sizes = job.bins.n_bins.array[features] + 1
        sizes[2 * sizes > fill.FULL_PITCH] = fill.FULL_PITCH
        starts = np.cumsum(sizes) - sizes
        pages, places = np.zeros((2, len(job.n_levels.array) + GROUP), np.int64)
        pages[features], places[features] = np.divmod(
            starts, max(PAGE_LANES // width, fill.FULL_PITCH)
        )
        job.pages, job.places = span(pages), span(places)
        size = int((places[features] + sizes).max()) * width
        if size > job.histogram_size:
            job.histogram_size, job.free_histogram = size, 0
            job.spare_histograms = max(POOL_BYTES // (8 * size), 8)
        job.subtracts = not pages.any() and 2 * rules.max_features >= len(features)

    def choose_search(self, table: Table, criterion: str, sweeps: bool = False) -> None:
        """Pick the kernels that search a node."""
        job = self.job
        job.set(columns=table.columns, score_levels=None, sweeps=False)
        if job.bins is not None:
            job.set(search=search_binned, refine=refine_survivors if job.rules.exact else None)
            many = job.root.units.n_slots >= SWEPT_CLASSES
            if many and job.rules.exact and criterion in classes.SWEEPS:
                job.search_table, job.search_rows = unbinned.search_dense, classes.SWEEPS[criterion]
                job.sweeps = True
            return
        walk = search_sparse if table.is_sparse else unbinned.search_dense
        if criterion == "absolute_error":
            job.search, job.search_table = absolute.link_targets, walk
            job.search_rows, job.all_subsets = absolute.search_absolute, False
            if job.n_levels.array.any():
                job.score_levels = absolute.score_level_prefixes
        elif sweeps:
            job.search, job.search_rows = walk, classes.SWEEPS[criterion]
        elif job.rules.random or table.is_sparse:
            job.search = walk
            job.search_rows = (
                unbinned.search_at_random if job.rules.random else unbinned.search_by_sign
            )
        else:
            job.search, job.small = search_small, job.n_entries

    def choose_rows(self, rows: NDArray[np.int32] | None, n_entries: int) -> None:
        """Say which rows the tree grows on, and make room for their entries."""
        job = self.job
        job.rows, job.n_entries = NO_SPAN if rows is None else span(rows), n_entries
        size = (n_entries + layouts.FAR_AHEAD + 1) * job.stride
        if job.entries.size < size:
            job.entries = span(np.empty(size, np.int64))
