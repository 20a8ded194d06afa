"""Check the shape of a nested description, and list its nodes, each after its parent."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fasttree.data.checks import check_flag, check_option, require
from fasttree.export.nested_values import check_keys, distinct_values, located

STATISTICS = "predict", "shares", "rows", "weight", "impurity"


class Branch(NamedTuple):
    """A branch in any of its spellings. `step` leads from its split to the node in `then`."""

    step: str
    then: Any
    missing: bool
    categories: list[Any]
    cut: Mapping[str, Any] | None = None  # `at_most`, and perhaps `between`


@dataclass(eq=False, repr=False)
class Node:
    """A node of a description. As text it is its path, which is only made for an error."""

    spec: Any
    step: str
    parent: int
    outline: list[Node]
    branches: list[Branch] = field(default_factory=list)
    children: range = range(0)

    def __str__(self) -> str:
        steps, node = [self.step], self
        while node.parent >= 0:
            node = self.outline[node.parent]
            steps.append(node.step)
        return "".join(reversed(steps))


def _listed_branch(spec: Any, step: str) -> Branch:
    check_keys(spec, ["then"], ["categories", "at_most", "between", "missing"])
    check_flag("missing", missing := spec.get("missing", False))
    categories = distinct_values("categories", spec["categories"]) if "categories" in spec else []
    cut = spec if "at_most" in spec else None
    return Branch(f".{step}.then", spec["then"], bool(missing), categories, cut)


def _many_branches(given: Any) -> list[Branch]:
    if not isinstance(given, Mapping | list | tuple) or len(given) < 2:
        raise ValueError("branches must be a dict or a list of two or more")
    if isinstance(given, Mapping):
        distinct_values("the keys of branches", [key for key in given if key is not None])
        return [
            Branch(f".branches[{key!r}]", then, key is None, [] if key is None else [key])
            for key, then in given.items()
        ]
    found = []
    for i, spec in enumerate(given):
        with located(step := f"branches[{i}]"):
            found.append(_listed_branch(spec, step))
    return found


def _branches(spec: Mapping[str, Any]) -> list[Branch]:
    """Return the branches of a split, or none for a leaf."""
    if "branches" in spec:
        check_keys(spec, ["column", "branches"], STATISTICS)
        return _many_branches(spec["branches"])
    if "categories" in spec:
        check_keys(spec, ["column", "categories", "left", "right"], STATISTICS)
        side, categories, cut = "right", distinct_values("categories", spec["categories"]), None
    elif spec.keys() & {"column", "threshold", "left", "right"}:
        check_keys(
            spec, ["column", "threshold", "left", "right"], ["missing", "between", *STATISTICS]
        )
        check_option("missing", spec.get("missing", "left"), ("left", "right"))
        side = spec.get("missing", "")
        categories, cut = [], {**spec, "at_most": spec["threshold"]}
    else:
        check_keys(spec, [] if "shares" in spec else ["predict"], STATISTICS)
        return []
    return [
        Branch(".left", spec["left"], side == "left", categories, cut),
        Branch(".right", spec["right"], side == "right", []),
    ]


def outline_of(root: Any) -> list[Node]:
    """Return every node. A leaf that is a bare value becomes a dict with `predict`."""
    nodes: list[Node] = []
    nodes.append(Node(root, "tree", -1, nodes))
    above: set[int] = set()
    waiting = [0]  # a negative number leaves the node that it is the complement of
    while waiting:
        if (number := waiting.pop()) < 0:
            above.remove(id(nodes[~number].spec))
            continue
        node = nodes[number]
        if not isinstance(node.spec, Mapping):
            node.spec = {"predict": node.spec}
        with located(node):
            if id(node.spec) in above:
                raise ValueError("this node contains itself")
            node.branches = _branches(node.spec)
            column = node.spec.get("column")
            require("column", column, isinstance(column, Hashable), "a name or an index")
        node.children = range(len(nodes), len(nodes) + len(node.branches))
        nodes += [Node(branch.then, branch.step, number, nodes) for branch in node.branches]
        above.add(id(node.spec))
        waiting += [~number, *reversed(node.children)]
    return nodes
