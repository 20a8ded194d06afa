"""Grow one tree on a data set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_indices
from fasttree.data.dataset import Dataset
from fasttree.data.limits import MAX_ROWS, check_limit
from fasttree.data.targets import Target, check_length
from fasttree.engine.filling import clip_monotonic, filled_tree
from fasttree.engine.job import Workspace, sweeping_pays
from fasttree.engine.params import TreeParams
from fasttree.engine.progress import Progress
from fasttree.engine.structure import structure_of, tally_of
from fasttree.kernels.growth.flatten import flatten
from fasttree.kernels.growth.grow import grow_tree
from fasttree.kernels.runtime.arena import temporary_arena
from fasttree.kernels.runtime.threads import (
    THREADED_CELLS,
    Stop,
    interruptible,
    run_tasks,
    team_for,
)
from fasttree.kernels.state import SMALL, Job
from fasttree.pruning import cost_complexity
from fasttree.tree import STRUCTURE, Tree

MANY_LEVELS = 32
SUBTREES_PER_THREAD = 8
SORTED_CELL = 16  # about the work of a cell without bins, in binned cells
GLANCE = 4096  # rows that usually show at once that a column has many levels


def counted_rows(target: Target, rows: Any = None) -> NDArray[np.int32] | None:
    """Return those of the given rows that have weight, or None for every row of the target."""
    if rows is None:
        return None if target.counted is None else np.flatnonzero(target.counted).astype(np.int32)
    chosen = check_indices(rows, target.n_rows, "rows").astype(np.int32)
    check_limit("rows", len(chosen), MAX_ROWS)
    if target.counted is not None:
        chosen = chosen[target.counted[chosen]]
    if not chosen.size:
        raise ValueError("all of the rows have zero weight")
    return chosen


def _many_levels(data: Dataset, rows: NDArray[np.int32] | None) -> NDArray[np.uint8]:
    """Mark the category columns that have many levels among the rows that count."""
    many = (data.schema.n_levels > MANY_LEVELS).astype(np.uint8)
    if rows is not None:
        for feature in np.flatnonzero(many).tolist():
            samples = (data.table.column(feature, part) for part in (rows[:GLANCE], rows))
            many[feature] = any(np.isfinite(np.unique(s)).sum() > MANY_LEVELS for s in samples)
    return many


def _most_work(job: Job, cells: int) -> int:
    """Bound a tree's work: each level may read all cells, and sort them or sum them by class."""
    levels = min(job.rules.max_depth, job.n_entries) if cells >= THREADED_CELLS else 1
    return cells * levels * (job.root.units.n_slots if job.bins else SORTED_CELL)


def run_job(
    job: Job, n_rows: int, n_jobs: int | None, verbose: int, stop: Stop
) -> tuple[dict[str, Any], NDArray[np.int32]]:
    """Grow a job's tree. Return its structure, and each row's leaf, or -1 for rows left out."""
    cells = job.n_entries * (job.features.size + 4)
    passes = min(job.rules.max_depth, job.n_entries.bit_length()) // 2 + 1
    grow_tree.entry, flatten.entry  # noqa: B018 - compile here, where Ctrl-C can reach the compiler

    def run() -> tuple[dict[str, Any], NDArray[np.int32]]:
        run_tasks(job.team, grow_tree, job, 1, 0)
        return structure_of(job, n_rows)

    with (
        team_for(0 if job.small >= job.n_entries else cells * passes, n_jobs) as team,
        stop.watching(team),
        temporary_arena() as nodes,
        Progress("growing", job.n_entries, verbose) as bar,
    ):
        job.team, job.node_arena = team, nodes
        alone = team.size == 1 or job.rules.max_leaves
        share = job.n_entries // (SUBTREES_PER_THREAD * team.size)
        job.subtree_rows = 0 if alone else max(share, 3 * SMALL)
        grown = interruptible(
            team, _most_work(job, cells), run, lambda: bar.update(tally_of(job)[2])
        )
        bar.done = bar.total
    return grown


def grow(
    data: Dataset,
    target: Target,
    params: TreeParams | None = None,
    rows: Any = None,
    features: Any = None,
    *,
    leaves: bool = True,
    stop: Stop | None = None,
) -> tuple[Tree, NDArray[np.int32]]:
    """Grow a tree, and return it with the leaf of each row of `data`. It releases the GIL.

    Parameters
    ----------
    data : Dataset
    target : Labels, Values or Gradients
        With one item for each row of `data`, whatever `rows` selects.
    params : TreeParams, optional
    rows : indices or a mask, optional
        The rows to grow on. A row that is repeated counts as that many rows. The others get their
        leaves too, as they would from `tree.apply`.
    features : indices or a mask, optional
        The columns that may be split on.
    leaves : bool
        If False, the rows that took no part get -1 as their leaf, which saves their walk.
    stop : Stop, optional
        With which another thread can end the growth. Ctrl-C reaches only the main thread's.
    """
    params = TreeParams() if params is None else params
    stop = Stop() if stop is None else stop
    for name, given, wanted in (
        ("data", data, Dataset),
        ("target", target, Target),
        ("params", params, TreeParams),
        ("stop", stop, Stop),
    ):
        if not isinstance(given, wanted):
            kind = "Labels, Values or Gradients" if wanted is Target else wanted.__name__
            raise TypeError(f"{name} must be a {kind}, not {type(given).__name__}")
    check_length("the target y", target.n_rows, data.n_rows)
    criterion, rows = params.criterion_for(target), counted_rows(target, rows)
    chosen = np.arange(data.n_features)
    if features is not None:
        chosen = np.unique(check_indices(features, data.n_features, "features")).astype(np.int64)
    weight: float = (n := data.n_rows if rows is None else len(rows))
    if target.weight is not None and (
        params.min_weight_fraction_leaf or params.min_impurity_decrease
    ):
        weight = float((target.weight if rows is None else target.weight[rows]).sum())
    rules = params.rules(data.schema, target, n, weight, len(chosen))
    sweeps = sweeping_pays(data.table, target, criterion, rules)
    binned = not sweeps and data.needs_bins(params.prepares, n)
    rules.exact = rules.exact or not binned
    bins = data.bins(thorough=not rules.exact) if binned else None

    idle = data.workspaces[binned]
    try:
        space = idle.pop()
    except IndexError:
        space = Workspace()
    job, row_bits = space.job, max(n, data.n_rows).bit_length()
    many = _many_levels(data, rows)
    space.describe(
        target, criterion, rules, data.schema.n_levels, many, row_bits, bool(params.multiway), bins
    )
    space.choose_features(chosen)
    space.choose_rows(rows, n)
    job.root.seed = params.seed() if job.draw or rules.random else 0
    space.choose_search(data.table, criterion, sweeps)
    structure, reached = run_job(job, data.n_rows, params.n_jobs, params.verbose, stop)
    idle.append(space)  # not after an exception, which leaves it half used

    tree = filled_tree(data.schema, structure, reached, target, params, rows)
    if params.ccp_alpha:
        tree, renumbered = cost_complexity(tree, params.ccp_alpha)
        reached = np.append(renumbered, -1).astype(np.int32).take(reached)
    if rows is not None and leaves:
        reached = tree.apply(data, params.n_jobs).astype(np.int32)
    return tree, reached


def fill(
    tree: Tree, leaves: Any, target: Target, params: TreeParams | None = None, rows: Any = None
) -> Tree:
    """Return a tree with the same splits, and counts, values and impurities from another target.

    `leaves` is each row's leaf. A node that no row reaches takes its parent's value.
    """
    params, reached = (
        params or TreeParams(),
        check_indices(leaves, tree.node_count, "leaves").astype(np.int32),
    )
    check_length("the target y", target.n_rows, len(reached), "leaves")
    if (tree.children_left[reached] >= 0).any():
        raise ValueError("leaves holds a node that is not a leaf")
    structure = {name: getattr(tree, name) for name in STRUCTURE}
    return filled_tree(tree.schema, structure, reached, target, params, counted_rows(target, rows))


def clip_values(tree: Tree, values: Any, params: TreeParams) -> NDArray[np.float64]:
    """Clip one value a node so that they keep `monotonic_cst`, as a line search may not."""
    value = tree.with_values(values).value.copy()
    if (directions := params.directions(tree.schema)) is not None:
        clip_monotonic(vars(tree), value, directions)
    return value[:, 0, 0]
