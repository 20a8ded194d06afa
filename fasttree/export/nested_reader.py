"""Build a `Tree` from the outline of a nested description."""

import dataclasses
import functools
import itertools
import math
import sys
from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assembly import BEFORE_MISSING, Cut, Fork, assemble, largest_branch
from fasttree.data.checks import check_real, check_whole, is_whole, require
from fasttree.data.fields import Field, sort_levels
from fasttree.data.limits import MAX_ROWS
from fasttree.data.schema import Schema
from fasttree.export.nested_outline import Node
from fasttree.export.nested_values import field_for, located, place_of, read_columns, read_cut
from fasttree.tree import Tree

LARGEST = sys.float_info.max
type Choose = Callable[[NDArray[np.float64]], NDArray[np.int64]]


def _schema(spec: Mapping[str, Any], splits: list[Node]) -> tuple[Schema, set[int]]:
    """Return the columns, of the kinds that their splits imply, and those that were declared."""
    schema = read_columns(spec, list(dict.fromkeys(node.spec["column"] for node in splits)))
    fields: dict[int, Field] = dict(schema.fields)
    named: dict[int, set[Hashable]] = {}
    for node in splits:
        with located(node):
            feature = place_of(schema, node.spec["column"])
            levels = [level for branch in node.branches for level in branch.categories]
            cuts = [branch.cut["at_most"] for branch in node.branches if branch.cut]
            if levels and cuts:
                raise ValueError("a split has either categories or thresholds, not both")
            if not levels and not cuts:
                continue  # it asks only whether the value is missing
            if feature not in fields:
                fields[feature] = Field("category") if levels else field_for(cuts[0])
            if bool(levels) != (fields[feature].kind == "category"):
                column, kind = node.spec["column"], fields[feature].kind
                wrong = "categories" if levels else "a threshold"
                raise ValueError(f"{column!r} is a {kind} column, and cannot split by {wrong}")
            named.setdefault(feature, set()).update(levels)
    for feature, own in named.items():
        if not own <= set(known := fields[feature].levels):
            fields[feature] = Field("category", sort_levels(own.union(known)))
    special = {j: field for j, field in fields.items() if j in schema.fields or field != Field()}
    return dataclasses.replace(schema, fields=special), set(schema.fields)


def _cuts(node: Node, field: Field) -> list[Cut]:
    *bounded, last = node.branches
    apart = bounded[-1].cut is None and last.missing
    cuts = [read_cut(field, branch.cut, "at_most") for branch in bounded if branch.cut]
    if last.cut or len(cuts) + apart < len(bounded):
        raise ValueError(
            "every branch needs 'at_most', but for the last and one for missing values after it"
        )
    cuts += [BEFORE_MISSING] * apart
    if any(a.threshold >= b.threshold for a, b in itertools.pairwise(cuts)):
        raise ValueError("the branches' values of 'at_most' must rise")
    return cuts


def _levels(node: Node, places: Mapping[Hashable, int], declared: bool) -> list[list[int]]:
    levels = [[places[level] for level in branch.categories] for branch in node.branches]
    taken = {place for own in levels for place in own}
    if len(taken) < sum(map(len, levels)):
        raise ValueError("a category is in more than one branch")
    if "categories" in node.spec:
        return [levels[0], [place for place in places.values() if declared and place not in taken]]
    if not all(own or branch.missing for own, branch in zip(levels, node.branches, strict=True)):
        raise ValueError("every branch needs 'categories', or 'missing': True")
    return [own or [len(places)] for own in levels]


def _forks(
    schema: Schema, declared: set[int], nodes: list[Node], rows: NDArray[Any]
) -> dict[int, Fork]:
    @functools.cache
    def places(feature: int) -> dict[Hashable, int]:
        return {level: place for place, level in enumerate(schema[feature].levels)}

    forks = {}
    for key, node in enumerate(nodes):
        if not node.branches:
            continue
        with located(node):
            feature = place_of(schema, node.spec["column"])
            missing = [at for at, branch in enumerate(node.branches) if branch.missing]
            if len(missing) > 1:
                raise ValueError("missing values can take only one branch")
            default = missing[0] if missing else largest_branch(rows[node.children])
            if schema.n_levels[feature]:
                levels = _levels(node, places(feature), feature in declared)
                forks[key] = Fork(feature, node.children, default, levels=levels)
            else:
                forks[key] = Fork(feature, node.children, default, _cuts(node, schema[feature]))
    return forks


def per_output(name: str, given: Any, n_outputs: int) -> list[Any]:
    """Return an item for each output. With one output, a description holds the item alone."""
    if n_outputs == 1:
        return [given]
    valid = isinstance(given, list | tuple | np.ndarray) and len(given) == n_outputs
    require(name, given, valid, f"a list with an item for each of the {n_outputs} outputs")
    return list(given)


class Statistics:
    """The figures of each node of an outline. A split that gives none pools its branches'."""

    def __init__(self, size: int, n_outputs: int, classes: list[NDArray[Any]] | None) -> None:
        self.n_outputs = n_outputs
        self.places = [{label: at for at, label in enumerate(c.tolist())} for c in classes or []]
        self.n_classes = [len(own) for own in self.places] or [1] * n_outputs
        self.value = np.zeros((size, n_outputs, max(self.n_classes)))
        self.rows, self.weight, self.impurity = np.zeros((3, size))

    def _read_shares(self, value: NDArray[np.float64], given: Any) -> None:
        for output, shares in enumerate(per_output("shares", given, self.n_outputs)):
            size = self.n_classes[output]
            valid = bool(self.places) and np.shape(shares) == (size,)
            valid = valid and all(isinstance(s, Real) and 0 <= float(s) < math.inf for s in shares)
            require("shares", shares, valid and sum(shares) > 0, "a share for each of 'classes'")
            value[output, :size] = shares
            if not math.isclose(total := sum(shares), 1):
                value[output] /= total

    def _read_prediction(self, value: NDArray[np.float64], given: Any, choose: Choose) -> None:
        """Keep a node's shares only where they agree with its prediction, which may be edited."""
        for output, wanted in enumerate(per_output("predict", given, self.n_outputs)):
            if not self.places:
                check_real("a prediction", wanted, -LARGEST, LARGEST)
                value[output] = wanted
                continue
            place = self.places[output].get(wanted) if isinstance(wanted, Hashable) else None
            require("a prediction", wanted, place is not None, "one of 'classes'")
            if not value[output].any() or choose(value[output]) != place:
                value[output] = np.arange(value.shape[1]) == place

    def read(self, key: int, node: Node, choose: Choose) -> None:
        """Set a node's figures, after its children's."""
        spec, below = node.spec, slice(node.children.start, node.children.stop)
        check_whole("rows", spec.get("rows"), 0, optional=True)
        for name, most in (("rows", MAX_ROWS**2), ("weight", LARGEST), ("impurity", math.inf)):
            check_real(name, spec.get(name, 0), 0, most)
        rows = spec.get("rows")
        self.rows[key] = rows if is_whole(rows) else self.rows[below].sum()
        self.weight[key] = spec.get("weight", rows if is_whole(rows) else self.weight[below].sum())
        self.impurity[key] = spec.get("impurity", 0)
        if "shares" in spec:
            self._read_shares(self.value[key], spec["shares"])
        if "predict" in spec:
            self._read_prediction(self.value[key], spec["predict"], choose)
        elif "shares" not in spec:
            self.value[key] = _mean(self.value[below], self.weight[below])

    def fill(self, bare: Tree, keys: NDArray[np.int64]) -> Tree:
        """Return the tree with these figures. A joint pools its children's."""
        value, impurity, rows, weight = (
            array[keys] for array in (self.value, self.impurity, self.rows, self.weight)
        )
        for joint in np.flatnonzero(bare.joint)[::-1]:
            pair = [bare.children_left[joint], bare.children_right[joint]]
            rows[joint], weight[joint] = rows[pair].sum(), weight[pair].sum()
            for array in (value, impurity):
                array[joint] = _mean(array[pair], weight[pair])
        counts: dict[str, Any] = {"n_node_samples": rows, "weighted_n_node_samples": weight}
        figures: dict[str, Any] = {
            "value": value,
            "impurity": impurity,
            "n_classes": self.n_classes,
        }
        return dataclasses.replace(bare, **figures, **counts)


def _mean(values: NDArray[np.float64], weights: NDArray[np.float64]) -> Any:
    weights = weights if weights.any() else np.ones(len(weights))
    return np.tensordot(weights / weights.sum(), values, 1)


def read_tree(
    spec: Mapping[str, Any],
    nodes: list[Node],
    n_outputs: int,
    classes: list[NDArray[Any]] | None,
    choose: Choose,
) -> Tree:
    """Return the tree that an outline describes. `choose` picks a class from shares."""
    statistics = Statistics(len(nodes), n_outputs, classes)
    for key in reversed(range(len(nodes))):
        with located(nodes[key]):
            statistics.read(key, nodes[key], choose)
    schema, declared = _schema(spec, [node for node in nodes if node.branches])
    return statistics.fill(*assemble(schema, _forks(schema, declared, nodes, statistics.rows)))
