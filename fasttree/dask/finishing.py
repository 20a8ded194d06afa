"""One last pass: sum the leaves of the top, and send each small node to a worker to finish."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.growing import Top, most_rows
from fasttree.dask.plan import Plan
from fasttree.dask.preparing import Spread
from fasttree.dask.shards import Rows, Shard
from fasttree.dask.structures import Structure, grafted
from fasttree.dask.tables import concatenate, parts_of
from fasttree.dask.targets import joined
from fasttree.dask.tasks import constant, fetch, funnelled, task
from fasttree.data.bins import make_bins
from fasttree.data.targets import Values
from fasttree.engine import Stop, Tree
from fasttree.engine.filling import Filler, finished_tree, log_values
from fasttree.engine.growing import run_job
from fasttree.engine.sums import Sums, pooled, sum_by_leaf
from fasttree.kernels.runtime import span

ROOT_FIELDS = "depth", "seed", "lower", "upper"


class Sapling(NamedTuple):
    """A small node: what it inherits, and the features that the splits above it use."""

    root: dict[str, Any]
    path: list[int]


def _leaf_sums(plan: Plan, rows: Rows, leaves: NDArray[Any], n_nodes: int) -> list[Sums]:
    """Sum the target by leaf, and for the Poisson deviance `y log y` too."""
    targets = [rows.outcomes.like(plan.model)]
    if plan.criterion == "poisson" and isinstance(targets[0], Values):
        targets.append(log_values(targets[0]))
    return [sum_by_leaf(n_nodes, leaves, target) for target in targets]


def pool(*sums: list[Sums]) -> list[Sums]:
    """Add up several shards' sums."""
    total = sums[0]
    for own in sums[1:]:
        total = list(map(pooled, total, own, strict=True))
    return total


def deal(shard: Shard, plan: Plan, top: Tree, parcels: list[NDArray[np.int64]]) -> list[Any]:
    """Return the sums of the top's leaves, and then each parcel's rows, node by node."""
    plan.check(shard)
    walks = [top.apply(part, n_jobs=1).astype(np.int32) for part in parts_of(shard.table)]
    leaves = np.concatenate(walks)
    dealt: list[Any] = [_leaf_sums(plan, shard, leaves, top.node_count)]
    if parcels:
        rows = np.flatnonzero(np.isin(np.arange(top.node_count), np.concatenate(parcels))[leaves])
        owners = leaves[rows].astype(np.min_scalar_type(top.node_count))  # to be sorted by radix
        stops = np.cumsum(np.bincount(owners, minlength=top.node_count))
        by_node = np.split(rows[np.argsort(owners, kind="stable")], stops)
        dealt += [[shard.take(by_node[node]) for node in parcel] for parcel in parcels]
    return dealt


def _grow_subtree(plan: Plan, sapling: Sapling, rows: Rows) -> tuple[Structure, list[Sums]]:
    table, rules = rows.table, plan.rules()
    if rules.interactions:
        groups = rules.interactions.array
        rules.interactions = span(groups[groups[:, sapling.path].all(axis=1)])
    bins = make_bins(table, plan.schema.n_levels, thorough=False, n_jobs=1)
    space = plan.workspace(plan.target_of(rows), rules, bins, table.n_rows.bit_length())
    space.choose_rows(None, table.n_rows)
    space.choose_search(table, plan.criterion)
    for name, value in sapling.root.items():
        setattr(space.job.root, name, value)
    structure, leaves = run_job(space.job, table.n_rows, n_jobs=1, verbose=0, stop=Stop())
    return structure, _leaf_sums(plan, rows, leaves, len(structure["feature"]))


def grow_subtrees(
    plan: Plan, *by_shard: list[Rows], saplings: list[Sapling]
) -> list[tuple[Structure, list[Sums]]]:
    """Grow the subtrees of one parcel, as one machine grows a tree."""
    grown = []
    for sapling, *pieces in zip(saplings, *by_shard, strict=True):
        table = concatenate([piece.table for piece in pieces])
        rows = Rows(table, joined([piece.outcomes for piece in pieces]))
        grown.append(_grow_subtree(plan, sapling, rows))
    return grown


def _parcels(counts: NDArray[np.int64], most: int) -> list[list[int]]:
    """Pack nodes into parcels of at most so many rows."""
    parcels: list[list[int]] = []
    room = 0
    for node, count in enumerate(counts.tolist()):
        if count > room:
            parcels.append([])
            room = most
        parcels[-1].append(node)
        room -= count
    return parcels


def _saplings(top: Top, tree: Tree, nodes: Sequence[int]) -> list[Sapling]:
    saplings = []
    for at in nodes:
        path, node = set(), top.numbers[at]
        while (node := tree.parents[node]) >= 0:
            path.add(int(tree.feature[node]))
        root = {name: top.pendings[name][at].item() for name in ROOT_FIELDS}
        saplings.append(Sapling(root, sorted(path)))
    return saplings


def _walkable(plan: Plan, structure: Structure) -> Tree:
    """Return a tree that has no statistics yet."""
    ones = np.ones(len(structure["feature"]))
    blank: dict[str, Any] = {"value": ones[:, None, None], "n_classes": [1], "impurity": ones}
    blank |= {"n_node_samples": ones, "weighted_n_node_samples": ones}
    return Tree(plan.schema, **structure, **blank)


def finish(data: Spread, top: Top) -> Tree:
    """Grow the subtrees, and return the whole tree with its statistics."""
    plan, tree = data.plan, _walkable(data.plan, top.structure)
    parcels = _parcels(
        top.counts, min(most_rows(data), int(top.counts.sum()) // data.cluster.threads)
    )
    sent = [constant(tree)] * len(data.shards)
    dealt = data.each(deal, sent, parcels=[top.numbers[parcel] for parcel in parcels])
    growers = [
        task(
            grow_subtrees,
            data.handle,
            *(task(operator.getitem, own, at) for own in dealt),
            saplings=_saplings(top, tree, parcel),
        )
        for at, parcel in enumerate(parcels, 1)
    ]
    results = fetch(growers + funnelled([task(operator.getitem, own, 0) for own in dealt], pool))
    subtrees = [subtree for parcel in results[: len(growers)] for subtree in parcel]
    structure, sums = top.structure, pool(*results[len(growers) :])
    if subtrees:
        structure, order = grafted(structure, top.numbers, [own for own, _ in subtrees])
        by_target = zip(sums, *(own for _, own in subtrees), strict=True)
        fields = (map(np.concatenate, zip(*own, strict=True)) for own in by_target)
        sums = [Sums(*(field[order] if field.size else field for field in own)) for own in fields]
    filler = Filler(structure["children_left"], structure["children_right"], plan.model)
    statistics = filler.statistics(sums[0], plan.criterion)
    for logs in sums[1:]:
        filler.deviance(statistics, logs)
    return finished_tree(plan.schema, structure, statistics, plan.model, plan.params)
