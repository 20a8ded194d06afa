"""A tree as its reader meets it: nodes from the top down, each with its condition."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_whole
from fasttree.data.fields import Field
from fasttree.export.conditions import branches
from fasttree.export.thresholds import Gap, number_text, short_text
from fasttree.export.wording import (
    PLAIN,
    Clause,
    Signs,
    count_text,
    percent_text,
    phrase,
    printable,
)
from fasttree.tree import Tree

type ThresholdText = Callable[[Field, Gap], str]

DIGITS = 4  # of a predicted value, beyond those that all the tree's values share
MISSING_NOTE = "Unless stated, missing values take the branch with most rows (the last on a tie)."
LEVELS_NOTE = "A category that fits no branch of a split counts as missing."


@dataclass(frozen=True, eq=False)
class Subject:
    """A tree and what its model knows about it.

    `predictions` has each node's, and `classes` each output's labels, or None for regression.
    `spread` is each node's typical distance from its prediction, and `spread_name` says which.
    """

    tree: Tree
    predictions: NDArray[Any]
    classes: Sequence[NDArray[Any]] | None = None
    chosen: NDArray[np.int64] | None = None  # the predicted class's place, by node and output
    spread: NDArray[np.float64] | None = None
    spread_name: str = ""
    names: Callable[[int], Any] | None = None  # in place of the columns' own

    def name(self, feature: int) -> str:
        """Return a column's name as one line of text."""
        schema = self.tree.schema
        if self.names is None and schema.names and isinstance(schema.names[feature], int | float):
            return f"x[{schema.name(feature)}]"  # a bare number would read as a threshold
        return printable((self.names or schema.name)(feature))

    @cached_property
    def has_counts(self) -> bool:
        """Whether rows have been counted, which they have not in a hand-written tree."""
        return bool(self.tree.n_node_samples[0])

    @cached_property
    def leaves_below(self) -> NDArray[np.int64]:
        """The number of leaves under each node."""
        return self.tree.sum_upward(self.tree.children_left < 0).astype(np.int64)

    @cached_property
    def _ranges(self) -> list[float]:
        values = self.tree.value[:, :, 0]
        return (values.max(axis=0) / 2 - values.min(axis=0) / 2).tolist()

    def value_text(self, value: float, output: int = 0) -> str:
        """Round a regression value, but keep enough digits to tell the nodes apart."""
        half_range, size = self._ranges[output], abs(value)
        if not half_range or not 0 < size < math.inf:
            return f"{value + 0.0:.12g}"
        shared = max(math.floor(math.log10(size) - math.log10(half_range)), 0)
        whole = math.floor(math.log10(size)) + 1 if size < 1e15 else 0
        return number_text(float(f"{value:.{max(DIGITS + shared, whole)}g}"))

    def predicted(self, node: int) -> Any:
        """Return what a node predicts, as `predict` gives it for one row."""
        return self.predictions[node : node + 1].copy()[0]

    def prediction(self, node: int, exact: bool = False) -> str:
        """Return what a node predicts, in words."""
        if self.classes is None or self.chosen is None:
            values = enumerate(self.tree.value[node, :, 0].tolist())
            parts = [number_text(v) if exact else self.value_text(v, k) for k, v in values]
        else:
            chosen = zip(self.classes, self.chosen[node].tolist(), strict=True)
            parts = [printable(labels[place]) for labels, place in chosen]
        return parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]"

    def rows(self, node: int) -> str:
        """Return a node's number of training rows, if there were any in the tree."""
        count = int(self.tree.n_node_samples[node])
        return count_text(count, "row", "rows") if self.has_counts else ""

    def confidence(self, node: int) -> str:
        """Return the predicted class's share of a node, or the spread of its target."""
        if self.chosen is not None:
            value = self.tree.value[node]
            shares = [float(value[k, place]) for k, place in enumerate(self.chosen[node].tolist())]
            if self.has_counts or min(shares) < 1:
                return " / ".join(map(percent_text, shares))
        elif self.spread is not None and self.spread[node] > 0:
            return f"±{number_text(float(f'{self.spread[node]:.2g}'))}"
        return ""

    def support(self, node: int) -> str:
        """Return how sure a node is, and of how many rows."""
        return ", ".join(filter(None, (self.confidence(node), self.rows(node))))

    def outcome(self, node: int, exact: bool = False) -> str:
        """Return a node's prediction with its support."""
        support = self.support(node)
        return self.prediction(node, exact) + (f" ({support})" if support else "")


def clauses(tree: Tree, node: int, show: ThresholdText = short_text) -> list[tuple[Clause, int]]:
    """Return a split's branches, each with its child, and with thresholds worded by `show`."""
    field, found = tree.schema[int(tree.feature[node])], branches(tree, node)
    if field.levels:
        return [(Clause(condition), child) for condition, child in found]
    shown: dict[float | None, str] = {None: "", math.inf: "inf"}
    parts = [node]
    for part in parts:  # grows by the joints of a multiway split
        gap = Gap(float(tree.threshold[part]), float(tree.low[part]), float(tree.high[part]))
        shown[gap.threshold] = show(field, gap)
        if len(found) > 2:
            children = tree.children_left[part], tree.children_right[part]
            parts += [child for child in children if tree.joint[child]]
    return [(Clause(c, shown[c.above], shown[c.at_most]), child) for c, child in found]


class Entry(NamedTuple):
    """A node in an outline. `parent` is a place in the outline, and -1 for the root."""

    node: int
    parent: int
    depth: int
    clause: Clause | None
    is_last: bool  # of its parent's branches
    is_leaf: bool
    hidden: int  # the leaves that were cut off right below it


class Outline:
    """The nodes down to some depth, each before its children, without joints.

    Most columns never had a gap, and saying at each split where one would go buries the rest. So
    `notes` gives the default, and only the columns that depart from it somewhere mention missing.
    """

    def __init__(
        self,
        subject: Subject,
        max_depth: int | None = None,
        show: ThresholdText = short_text,
        max_branches: int | None = None,
    ) -> None:
        check_whole("max_depth", max_depth, 0, optional=True)
        self.subject, tree = subject, subject.tree
        self.entries: list[Entry] = []
        self._used: set[int] = set()
        self._with_gaps: set[int] = set()
        waiting: list[tuple[int, int, int, Clause | None, bool]] = [(0, -1, 0, None, True)]
        while waiting:
            node, parent, depth, clause, is_last = waiting.pop()
            is_leaf, hidden = bool(tree.children_left[node] < 0), 0
            if not is_leaf and depth == max_depth:
                hidden = int(subject.leaves_below[node])
            elif not is_leaf:
                found = clauses(tree, node, show)
                self._note_missing(node, found)
                kept = found[:max_branches]
                hidden = sum(int(subject.leaves_below[child]) for _, child in found[len(kept) :])
                for at, (branch, child) in enumerate(reversed(kept)):
                    waiting.append((child, len(self.entries), depth + 1, branch, at == 0))
            self.entries.append(Entry(node, parent, depth, clause, is_last, is_leaf, hidden))

    def _note_missing(self, node: int, found: list[tuple[Clause, int]]) -> None:
        tree, feature = self.subject.tree, found[0][0].condition.feature
        self._used.add(feature)
        if feature in self._with_gaps:
            return
        largest, _ = max(reversed(found), key=lambda branch: tree.n_node_samples[branch[1]])
        listed = tree.levels[tree.level_offsets[node] : tree.level_offsets[node + 1]]
        saw_gaps = tree.threshold[node] == math.inf or (
            listed.size and listed.max() == tree.schema.n_levels[feature]
        )
        if saw_gaps or not largest.condition.missing or not self.subject.has_counts:
            self._with_gaps.add(feature)

    def condition(self, entry: Entry, signs: Signs = PLAIN, named: bool = True) -> str:
        """Word the condition that leads to an entry, with or without the column's name."""
        if entry.clause is None:
            return ""
        feature = entry.clause.condition.feature
        name, field = self.subject.name(feature) if named else "", self.subject.tree.schema[feature]
        return phrase(name, field, entry.clause, feature in self._with_gaps, signs)

    @property
    def notes(self) -> list[str]:
        """What a reader needs, besides the conditions, to route any row."""
        schema = self.subject.tree.schema
        needed = {
            MISSING_NOTE: self._used - self._with_gaps,
            LEVELS_NOTE: any(schema[feature].levels for feature in self._used),
        }
        return [note for note, is_needed in needed.items() if is_needed]


def hidden_text(entry: Entry) -> str:
    """Return the mark of a cut."""
    return f"… {count_text(entry.hidden, 'leaf', 'leaves')} not shown"
