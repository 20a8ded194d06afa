"""Describe a tree as nested dicts of plain values. `nested_reader.py` reads them back."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assembly import Cut
from fasttree.export.conditions import Condition, branches
from fasttree.export.nested_values import classes_spec, columns_spec, cut_spec
from fasttree.tree import Tree

type Spec = dict[str, Any]


def _cut_after(tree: Tree, child: int) -> Cut:
    """Return the cut between a branch and the next, which may lie in a joint."""
    while tree.children_left[tree.parents[child]] != child:
        child = tree.parents[child]
    return Cut(
        *(float(part[tree.parents[child]]) for part in (tree.threshold, tree.low, tree.high))
    )


def _split(tree: Tree, node: int, specs: list[Spec], statistics: bool) -> Spec:
    """Describe a split, with the dicts of its children in place."""
    conditions, children = zip(*branches(tree, node), strict=True)
    feature, names = conditions[0].feature, tree.schema.names
    field, spec = tree.schema[feature], {"column": feature if names is None else names[feature]}
    sides = {"left": specs[children[0]], "right": specs[children[-1]]}

    def levels(condition: Condition) -> Spec:
        return {"categories": [field.levels[at] for at in condition.levels or ()]}

    if field.kind == "category":
        if len(children) == 2 and conditions[1].catch_all:
            return spec | levels(conditions[0]) | sides
        tests = [levels(condition) if condition.levels else {} for condition in conditions]
    else:
        cuts = [_cut_after(tree, child) for child in children[:-1]]
        if len(cuts) == 1 and (cuts[0].threshold < math.inf or conditions[0].missing):
            missing = {"missing": "left" if conditions[0].missing else "right"}
            return spec | cut_spec(field, cuts[0], "threshold", statistics) | missing | sides
        tests = [
            cut_spec(field, cut, "at_most", statistics) for cut in cuts if cut.threshold < math.inf
        ]
        tests += [{}] * (len(children) - len(tests))
    spec["branches"] = [
        test | ({"missing": True} if condition.missing else {}) | {"then": specs[child]}
        for test, condition, child in zip(tests, conditions, children, strict=True)
    ]
    return spec


def describe(
    tree: Tree, statistics: bool, classes: list[NDArray[Any]] | None = None, chosen: Any = None
) -> Spec:
    """Return a tree's columns, classes and nodes. `chosen` is each node's class for each output."""

    def by_node(outputs: list[list[Any]]) -> list[Any]:
        return (
            outputs[0] if len(outputs) == 1 else [list(own) for own in zip(*outputs, strict=True)]
        )

    if classes is None:
        items = {"predict": by_node(tree.value[:, :, 0].T.tolist())}
    else:
        items = {"predict": by_node([c[chosen[:, k]].tolist() for k, c in enumerate(classes)])}
    counts, weights = tree.n_node_samples, tree.weighted_n_node_samples
    if statistics and classes is not None:
        items["shares"] = by_node(
            [tree.value[:, k, : len(c)].tolist() for k, c in enumerate(classes)]
        )
    if statistics:
        more = {"rows": counts, "weight": weights, "impurity": tree.impurity}
        needed = counts.any(), (weights != counts).any(), tree.impurity.any()
        items |= {key: array.tolist() for key, array in itertools.compress(more.items(), needed)}
    specs = [dict(zip(items, own, strict=True)) for own in zip(*items.values(), strict=True)]
    for node in np.flatnonzero((tree.children_left >= 0) & (tree.joint == 0)).tolist():
        if not statistics:
            specs[node].clear()
        specs[node] |= _split(tree, node, specs, statistics)
    outputs = {"outputs": tree.n_outputs} if tree.n_outputs > 1 else {}
    labels = {} if classes is None else classes_spec(classes)
    return columns_spec(tree.schema) | outputs | labels | {"tree": specs[0]}
