"""Count the rounds and bytes of each level, beside the formula of docs/dask.md."""

from collections import Counter, defaultdict
from unittest import mock

import fasttree.dask
from benchmarks.cluster.peers import COLUMNS, DEPTH, MIN_LEAF, held
from benchmarks.cluster.workers import cluster
from fasttree.dask import growing, steps
from fasttree.dask.tasks import fetch, keep, task

CELLS, CLASSES = 256, 2
COUNT_BYTES = 2  # while a shard's largest count is from 256 to 65,535


def sizes_of(reply):
    return Counter({name: array.nbytes for name, array in reply.items()})


def measured(X, y):
    """Fit, and return the model and what all shards sent to search each level."""
    levels, depth = defaultdict(Counter), 0
    collect, divide = steps.collect, growing.Grower._children

    def counting(tasks):
        tasks = keep(tasks)
        levels[depth] += sum(fetch([task(sizes_of, own) for own in tasks]), Counter(rounds=1))
        levels[depth]["shards"] = len(tasks)
        return collect(tasks)

    def dividing(self, cohort, nodes):
        nonlocal depth
        depth = int(cohort.pendings["depth"][nodes[0]]) + 1
        return divide(self, cohort, nodes)

    with (
        mock.patch.object(steps, "collect", counting),
        mock.patch.object(growing.Grower, "_children", dividing),
    ):
        model = fasttree.dask.DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=MIN_LEAF)
        return model.fit(X, y), levels


def run(options):
    with cluster(options.workers) as client:
        model, levels = measured(*held(client, options.rows, options.partitions))
    tree = model.tree_
    print("level  rounds  histograms MB  formula MB  finer MB  values MB")
    for depth, sent in sorted(levels.items()):
        pairs = max((tree.depths == depth).sum() // 2, 1) * (depth < DEPTH)
        formula = sent["shards"] * pairs * COLUMNS * CELLS * CLASSES * COUNT_BYTES
        finer = sent["cells"] + sent["low"] + sent["high"]
        values = sent["owners"] + sent["keys"] + sent["entries"]
        print(
            f"{depth:5} {sent['rounds']:7} {sent['histograms'] / 1e6:14.2f} {formula / 1e6:11.2f}"
            f" {finer / 1e6:9.2f} {values / 1e6:10.2f}"
        )
