"""The structs that the steps of growth share.

An *entry* is a row's number and its fixed-point statistics. A node's entries lie side by side, and
a split reorders them in place.
"""

from collections.abc import Callable
from typing import Any

from fasttree.kernels.binning import Bins
from fasttree.kernels.columns import Columns
from fasttree.kernels.runtime import I32, U8, Ref, Span, Struct, inline
from fasttree.kernels.runtime.arena import Arena
from fasttree.kernels.runtime.threads import Team, each
from fasttree.kernels.scoring import Scorer
from fasttree.kernels.sums import Scan, Totals

CHUNK = 2048  # entries that a step handles at a time, so that its scratch stays in the first cache
SMALL = 192  # a node with no more rows is searched by ranking them, without histograms
# With this many classes, sweeping sorted rows beats histograms up to so many rows for each.
SWEPT_CLASSES, SWEPT_ROWS = 16, 20
NO_GAIN = -1.0


class Target(Struct):
    """What to fit, as `[row, output]`. Classes are numbered through all outputs, as *slots*."""

    n_outputs: int
    slots: Span[I32]
    values: Span[float]
    weights: Span[float]  # empty where all are equal
    gradients: bool  # the values are gradients, and the weights their Hessians
    caution: float  # how many times what chance explains is held against a column of many levels
    centred: bool  # the criterion does not mind a shift of the values


class Rules(Struct):
    """When to stop, and which splits are allowed. Weights and decreases are in the user's units."""

    max_depth: int
    min_split: int
    min_leaf: int
    min_weight: float
    min_decrease: float
    max_leaves: int  # 0 grows depth first, without a limit
    max_features: int
    ridge: float
    exact: bool
    random: bool
    directions: Span[int]  # monotonic constraints, or empty
    interactions: Span[U8]  # `[group, feature]`, or empty


class Units(Struct):
    """How a node's entries were made integers: stored = (value - centre) * weight * sum_scale."""

    centre: float
    sum_scale: float
    weight_scale: float
    square_scale: float
    heaviest: float  # the largest stored weight
    reach: float  # the largest stored sum per unit of stored weight
    n_slots: int
    first_slots: int  # those of the first output


class Split(Struct):
    """The best split found so far. Values up to `low` go left, and the next one is `high`."""

    top: float  # the highest score seen, which `score` ties with
    score: float
    feature: int
    low: float
    high: float
    missing_left: bool
    decrease: float
    middle: float  # between the children's values, for monotonic constraints
    bound: float  # on the splits inside this feature's bins


class Node(Struct):
    """A node while the tree grows. `flatten.py` turns these into the parallel arrays."""

    children: Span[Node]  # empty for a leaf
    parent: Ref[Node]
    index: int
    start: int
    stop: int
    feature: int
    cut: float
    low: float
    high: float
    missing_left: bool
    levels: Span[int]  # of a category split: `branch << 32 | level`, by branch
    default_branch: int
    joint: bool  # it continues its parent's multiway split


class Pending(Struct):
    """A node that waits to be searched or divided."""

    node: Ref[Node]
    depth: int
    seed: int
    units: Units
    fresh: bool  # its entries were made for it, not for an ancestor
    searched: bool
    decrease: float
    lower: float
    upper: float
    middle: float
    histogram: Span[int]  # empty if it holds none
    ranked: int  # where its ranks start, or -1
    ranked_spare: int


class Ruler(Struct):
    """How a live bin is cut into equal parts, the `first` of which has that cell."""

    low: float
    scale: float
    last: float  # part
    first: int


class Focus(Struct):
    """The node in hand, with all that the members of a team share while they work on it."""

    lock: int
    pending: Pending
    totals: Totals
    cell: Span[int]
    width: int
    start: int
    n: int
    pure: bool
    min_weight: int
    features: Span[int]
    n_features: int
    top: float  # some score that was reached; threads may race on it, as it only prunes
    best: Split
    found: Span[Split]
    table: Span[int]
    items: Span[int]  # what the tasks of the current step are about
    n_items: int
    n_blocks: int
    extremes: Span[float]
    side_of_code: Span[U8]
    side_of_level: Span[U8]
    lefts: Span[int]  # how many entries of each block went left
    # Of each item's bins, `CODES` an item.
    bin_bounds: Span[float]
    bin_sizes: Span[I32]
    # Sharpening.
    batch: Span[int]
    rulers: Span[Ruler]
    live: Span[U8]
    parts: Span[int]
    n_lanes: int
    # Absolute error: the rows in order of target, for each output.
    linked: Span[int]
    targets: Span[float]
    target_places: Span[I32]


class Tier(Struct):
    """Ordered buckets of one feature: its bins, or the parts of one bucket of the tier above."""

    n: int
    # These three may be borrowed from a histogram and the bins, so only `own_*` may be reused.
    table: Span[int]
    low: Span[float]
    high: Span[float]
    own_table: Span[int]
    own_low: Span[float]
    own_high: Span[float]
    base: Span[int]  # the cell of all rows before the first bucket
    bounds: Span[float]
    blurred: bool  # its thresholds are unknown, so it only bounds, the boundaries included
    starts: Span[int]  # of each bucket's gathered rows
    next: int


class Worker(Struct):
    """One thread's queue and scratch memory."""

    gathered: int  # first, for `atomic_add`
    job: Ref[Job]
    member: int
    focus: Ref[Focus]  # `home`, or that of the worker whom it helps
    home: Focus
    scan: Scan
    candidate: Split
    left: Pending
    right: Pending
    queue: Span[Pending]
    n_queued: int
    free_nodes: Span[Node]
    free_levels: Span[int]
    n_nodes: int
    n_levels: int
    rows_done: int
    # One chunk each.
    rows: Span[I32]
    codes: Span[I32]
    picks: Span[I32]
    values: Span[float]
    own_codes: Span[U8]
    sides: Span[U8]
    ranks: Span[int]
    # As large as they need to be.
    iota: Span[I32]
    decoded: Span[int]
    own_table: Span[int]
    private: Span[int]
    aims: Span[int]
    tallies: Span[I32]
    aside: Span[int]
    base: Span[int]
    ranked: Span[I32]
    unranked: Span[I32]
    permutation: Span[int]
    allowed: Span[U8]
    # Refinement.
    feature: int
    tiers: Span[Tier]
    missing: Span[int]
    live: Span[U8]
    keys: Span[float]
    members: Span[I32]
    buckets: Span[I32]
    # Categories.
    slot_of_level: Span[I32]
    names: Span[I32]
    present: Span[I32]
    level_table: Span[int]
    level_cells: Span[int]  # `level_table`, or part of a histogram
    level_sums: Span[int]
    # Sparse columns.
    column_slots: Span[I32]
    touched: Span[I32]
    column_sizes: Span[I32]
    column_stops: Span[int]
    column_cells: Span[int]
    column_bounds: Span[float]
    cell_values: Span[float]
    cell_members: Span[I32]
    # Absolute error.
    sorted_keys: Span[float]
    sorted_members: Span[I32]
    links: Span[int]
    losses: Span[float]


class Layout(Struct):
    """How entries are made and summed: see `layouts.py`."""

    lanes: int
    real: bool
    squares: bool  # cells hold a sum of squares
    packed_weight: bool
    quantise: Callable[[Worker], None]
    fill: Callable[[Worker, int, int, int, Span[int]], None]
    deposit: Callable[[Worker, Span[int], Span[I32], Span[I32], int], None]
    decode: Callable[[Worker, int], None]


class Job(Struct):
    """One tree's growth. A `Callable` that the tree does not need stays unset and uncompiled."""

    lock: int
    columns: Ref[Columns]
    bins: Ref[Bins]  # unset where the search reads raw values only
    n_levels: Span[int]  # of each category column, and 0 for a number
    many_levels: Span[U8]  # the columns whose gain is discounted
    target: Ref[Target]
    rules: Ref[Rules]
    layout: Ref[Layout]
    scorer: Ref[Scorer]
    measure: Ref[Scorer]  # set where the fall in impurity is needed and is not the gain
    team: Ref[Team]
    arena: Ref[Arena]  # for scratch memory, which serves one tree after another
    node_arena: Ref[Arena]
    search: Callable[[Worker], None]
    refine: Callable[[Worker, int], None]
    search_table: Callable[[Worker], None]  # what `search` goes on to, if it only prepares
    score_levels: Callable[[Worker, int, int], None]  # in place of the scorer's gains
    search_rows: Callable[[Worker, int, int, Split], None]
    search_levels: Callable[[Worker, int, Split, bool], None]
    split_levels: Callable[[Worker, int, int, Split, bool], None]
    draw: Callable[[Worker, int], None]
    constrain: Callable[[Worker, int, int, int], None]
    compact: Callable[[Worker], None]
    rows: Span[I32]  # empty for all rows
    n_entries: int
    entries: Span[int]
    stride: int
    row_bits: int
    features: Span[int]
    places: Span[int]  # each feature's first cell in a histogram
    pages: Span[int]  # features on different pages take turns in the same memory
    histogram_size: int
    subtracts: bool
    spare_histograms: int  # how many more may be allocated
    free_histogram: int  # the address of the first in a linked list
    subtree_rows: int  # a node with fewer is left to one thread
    n_leaves: int
    all_subsets: bool
    small: int  # `SMALL`, or all of a data set that is too small to bin
    sweeps: bool  # some nodes of a binned data set go to `search_table`
    root: Pending
    workers: Span[Worker]
    subtrees: Span[Pending]
    n_subtrees: int


@inline
def is_swept(job: Job, units: Units, n: int) -> bool:
    """Tell whether a node of n rows has so many classes that `search/classes.py` takes it."""
    return job.sweeps and units.n_slots >= SWEPT_CLASSES and n <= SWEPT_ROWS * units.n_slots


@inline
def uses_histogram(job: Job, units: Units, n: int) -> bool:
    """Tell whether a node of n rows of a binned data set is searched by its histogram."""
    return n > SMALL and not is_swept(job, units, n)


@inline
def share(work: Worker, task: Any, count: int) -> None:
    """Run `task(work, member, index)` for each index, on the team if it is idle."""
    each(work.job.team, task, work, work.member, count)


@inline
def join(lead: Worker, member: int) -> Worker:
    """Return a member's worker, turned to the lead's node."""
    work = lead.job.workers[member]
    work.focus = lead.focus
    work.scan.node = lead.focus.totals
    return work
