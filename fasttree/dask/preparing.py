"""From Dask collections to binned shards and a plan, in three rounds."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from fasttree.dask import targets
from fasttree.dask.columns import agreed_edges, agreed_schema, glance
from fasttree.dask.partitions import align, partitions_of, whole_rows
from fasttree.dask.plan import Plan
from fasttree.dask.shards import Recipe, Report, fields_of, make_shard, report
from fasttree.dask.tasks import Cluster, constant, fetch, keep, task
from fasttree.data.targets import Labels, Values
from fasttree.engine import TreeParams
from fasttree.engine.growing import MANY_LEVELS
from fasttree.estimators.base import Classifier
from fasttree.estimators.trees import BaseDecisionTree, check_costs


class Spread(NamedTuple):
    """A training set on a cluster. `handle` is the plan, as tasks take it."""

    cluster: Cluster
    shards: list[Delayed]
    plan: Plan
    handle: Delayed
    row_bytes: float
    cost_matrix: NDArray[np.float64] | None

    def each(self, step: Any, *inputs: list[Delayed], **constants: Any) -> list[Delayed]:
        """Return the task `step(shard, plan, *its inputs, **constants)` for each shard."""
        rows = zip(self.shards, *inputs, strict=True)
        return [task(step, shard, self.handle, *own, **constants) for shard, *own in rows]


def _plan(
    params: TreeParams, recipe: Recipe, reports: list[Report], costs: Any, n_given: int
) -> Plan:
    bins, sizes = recipe.binner.new_bins(0), [own.n_rows for own in reports]
    bins.low.array[:] = np.min([own.low for own in reports], axis=0)
    bins.high.array[:] = np.max([own.high for own in reports], axis=0)
    recipe.binner.finish(bins)
    many = np.zeros(recipe.schema.n_features, np.uint8)
    for feature in reports[0].levels:
        many[feature] = len(set().union(*(own.levels[feature] for own in reports))) > MANY_LEVELS
    (model, _), (costed, weight) = (
        targets.weighed(recipe.model, ranges, sizes)
        for ranges in zip(*(own.weights for own in reports), strict=True)
    )
    return Plan(
        params=params,
        schema=recipe.schema,
        model=model,
        costed=costed,
        costs=costs,
        row_bits=n_given.bit_length(),
        n_rows=sum(sizes),
        weight=weight,
        many_levels=many,
        bins=fields_of(bins),
        digests=frozenset(own.digest for own in reports),
    )


def spread_out(
    estimator: BaseDecisionTree, params: TreeParams, X: Any, y: Any, sample_weight: Any
) -> Spread:
    """Check, encode and bin a training set where it lies."""
    kind = Labels if isinstance(estimator, Classifier) else Values
    class_weight = getattr(estimator, "class_weight", None)
    given = align(partitions_of(whole_rows(X)), y, sample_weight)
    checked, count = keep(given.each(partial(targets.check_target, kind=kind))), len(given.parts)
    look = {"categorical_features": estimator.categorical_features, "share": 1 / count}
    seen = fetch(
        [task(glance, part, **look) for part in given.parts]
        + [task(targets.tally, own, count=targets.is_balanced(class_weight)) for own in checked]
    )
    glances, tallies = seen[:count], seen[count:]
    schema = agreed_schema(glances)
    model, factors = targets.agreed_target(tallies, kind, class_weight)
    params.criterion_for(model)
    cost_matrix = check_costs(getattr(estimator, "cost_matrix", None), model)
    costs = None if cost_matrix is None else cost_matrix.sum(axis=1)
    recipe = Recipe(schema, agreed_edges(glances, schema, given.n_rows), model, factors)

    cluster, (sent,), n_given = Cluster(given.parts), keep([constant(recipe)]), given.n_rows
    shards = keep(
        [
            task(make_shard, sent, *(own[j] for j in group for own in (given.parts, checked)))
            for group in cluster.groups({j: own.n_bytes for j, own in enumerate(glances)})
        ]
    )
    del given, checked  # so that Dask drops each partition as soon as its shard is made
    reports = fetch([task(report, shard, sent, costs=costs) for shard in shards])
    shards = [shard for shard, own in zip(shards, reports, strict=True) if own]
    if not (reports := [own for own in reports if own]):
        raise ValueError("sample_weight must not be all zero")
    plan = _plan(params, recipe, reports, costs, n_given)
    row_bytes = sum(own.n_bytes for own in reports) / plan.n_rows
    return Spread(cluster, shards, plan, keep([constant(plan)])[0], row_bytes, cost_matrix)
