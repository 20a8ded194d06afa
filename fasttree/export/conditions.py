"""What a node asks of a row, described once for every format to render."""

import math
from typing import NamedTuple

from fasttree.tree import Tree


class Condition(NamedTuple):
    """The rows that take a branch, in encoded values (see `data/fields.py`).

    Missing values pass if `missing`, and so do levels that the column never had. A number passes if
    `above < x <= at_most`, where None is no limit; so with `above` infinite, none does. A level of
    a category column passes if it is in `levels`, or if `missing` and it is not in `others`, the
    levels of the sibling branches. A level is its place in the column's `Field.levels`.
    A `catch_all` branch was written by hand for whatever `others` leaves, and lists no levels.
    """

    feature: int
    missing: bool
    above: float | None = None
    at_most: float | None = None
    levels: tuple[int, ...] | None = None
    others: tuple[int, ...] = ()
    catch_all: bool = False


def _levels_of(tree: Tree, node: int, right: bool) -> list[int]:
    """Return the levels that a category split saw on one side, without the missing one."""
    listed = slice(tree.level_offsets[node], tree.level_offsets[node + 1])
    missing = int(tree.schema.n_levels[tree.feature[node]])
    side = tree.levels[listed][tree.level_goes_right[listed] == right]
    return sorted(level for level in side.tolist() if level != missing)


def sides(tree: Tree, node: int) -> tuple[Condition, Condition]:
    """Return the conditions of a binary node's left and right child. A joint is such a node too."""
    feature, to_left = int(tree.feature[node]), bool(tree.missing_go_to_left[node])
    if tree.schema.n_levels[feature]:
        left, right = (tuple(_levels_of(tree, node, side)) for side in (False, True))
        listed = tree.level_goes_right[tree.level_offsets[node] : tree.level_offsets[node + 1]]
        return (
            Condition(feature, to_left, levels=left, others=right),
            Condition(feature, not to_left, levels=right, others=left, catch_all=not listed.any()),
        )
    threshold = float(tree.threshold[node])
    return (
        Condition(feature, to_left, at_most=None if threshold == math.inf else threshold),
        Condition(feature, not to_left, above=threshold),
    )


def _within(outer: Condition, inner: Condition) -> Condition:
    """Return the condition of a joint's side, among the rows that reach the joint."""
    missing = outer.missing and inner.missing
    if inner.levels is not None:
        others = tuple(sorted(outer.others + inner.others)) if missing else ()
        return inner._replace(missing=missing, others=others)
    above = max((c.above for c in (outer, inner) if c.above is not None), default=None)
    at_most = min((c.at_most for c in (outer, inner) if c.at_most is not None), default=None)
    if above is not None and at_most is not None and above >= at_most:
        above, at_most = math.inf, None
    return Condition(inner.feature, missing, above, at_most)


def branches(tree: Tree, node: int) -> list[tuple[Condition, int]]:
    """Return a split's branches in order, each with its child. A multiway split is one split.

    On a number or an ordered column, a middle branch has both `above` and `at_most`.
    """
    children = int(tree.children_left[node]), int(tree.children_right[node])
    waiting, found = list(zip(sides(tree, node), children, strict=True))[::-1], []
    while waiting:
        condition, child = waiting.pop()
        if not tree.joint[child]:
            found.append((condition, child))
            continue
        below = int(tree.children_left[child]), int(tree.children_right[child])
        for part, grandchild in list(zip(sides(tree, child), below, strict=True))[::-1]:
            waiting.append((_within(condition, part), grandchild))
    return found
