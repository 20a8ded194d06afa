"""A tree as one rule for each leaf."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fasttree.export.outline import Outline, Subject
from fasttree.export.thresholds import exact_text, exact_value, short_text
from fasttree.export.wording import (
    Clause,
    passing_places,
    phrase,
)

UNSEEN_NOTE = "A category that was not in the training data counts as missing."


def _both(first: Clause, second: Clause) -> Clause:
    """Return the clause that the rows of two clauses on one column share."""
    a, b = first.condition, second.condition
    merged = a._replace(missing=a.missing and b.missing)
    if a.levels is None or b.levels is None:
        lower = second if a.above is None or (b.above is not None and b.above > a.above) else first
        tighter = a.at_most is None or (b.at_most is not None and b.at_most < a.at_most)
        upper = second if tighter else first
        merged = merged._replace(above=lower.condition.above, at_most=upper.condition.at_most)
        return Clause(merged, lower.above, upper.at_most)
    if merged.missing:  # then every level passes but the others, so none needs listing
        return Clause(merged._replace(levels=(), others=tuple(sorted({*a.others, *b.others}))))
    closed, other = (b, a) if a.missing else (a, b)
    listed = set(closed.levels or ())
    levels = listed - set(other.others) if other.missing else listed & set(other.levels or ())
    return Clause(merged._replace(levels=tuple(sorted(levels)), others=()))


class Term:
    """All that a rule asks of one column, exactly.

    A missing value passes if `missing`. A number or a time passes if `above < x <= at_most`, where
    None is no limit. A category passes if it is in `levels`, or else if it is not in `excluded`:
    just one of the two is not None.
    """

    def __init__(self, subject: Subject, clause: Clause) -> None:
        self._clause, self._condition = clause, clause.condition
        feature, schema = clause.condition.feature, subject.tree.schema
        self._field, self._name = schema[feature], subject.name(feature)
        self.column: Hashable = feature if schema.names is None else schema.names[feature]
        self.missing = clause.condition.missing

    def _limit(self, limit: float | None) -> Any:
        return None if limit is None or self._field.levels else exact_value(self._field, limit)

    @property
    def above(self) -> Any:
        """The limit that a value must exceed."""
        return self._limit(self._condition.above)

    @property
    def at_most(self) -> Any:
        """The largest value that passes."""
        return self._limit(self._condition.at_most)

    @property
    def levels(self) -> tuple[Any, ...] | None:
        """The only categories that pass."""
        if self.missing or not self._field.levels:
            return None
        places = self._condition.levels
        listed = passing_places(self._field, self._condition) if places is None else places
        return tuple(self._field.levels[place] for place in listed)

    @property
    def excluded(self) -> tuple[Any, ...] | None:
        """The only categories that fail."""
        levels = self._field.levels
        if not self.missing or not levels:
            return None
        if self._condition.levels is not None:
            return tuple(levels[place] for place in self._condition.others)
        passing = passing_places(self._field, self._condition)
        return levels[: passing.start] + levels[max(passing.start, passing.stop) :]

    @cached_property
    def text(self) -> str:
        """The term in words. It stands alone, so it covers the levels that its splits never saw."""
        clause, field, others = self._clause, self._field, self._condition.others
        if self.missing and self._condition.levels is not None:
            shorter = self._condition.catch_all or 2 * len(others) < len(field.levels)
            by_others = shorter and bool(others)
            passing = () if by_others else sorted(set(range(len(field.levels))).difference(others))
            clause = Clause(self._condition._replace(levels=tuple(passing), catch_all=by_others))
        return phrase(self._name, field, clause)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Rule:
    """The rows that reach a leaf. `support` counts those in training, and `weight` weighs them."""

    leaf: int
    conditions: tuple[Term, ...]
    prediction: Any
    support: int
    weight: float
    outcome: str

    @property
    def premise(self) -> str:
        """The conditions in words."""
        return " and ".join([term.text for term in self.conditions]) or "true"

    def __repr__(self) -> str:
        return f"if {self.premise} then {self.outcome}"


class Rules(tuple[Rule, ...]):
    """A tree's rules, from left to right. Any row meets exactly one."""

    __slots__ = ()

    def __repr__(self) -> str:
        on_levels = any(term._field.levels for rule in self for term in rule.conditions)
        return "\n".join([*map(repr, self), *["", UNSEEN_NOTE] * on_levels])

    def to_frame(self) -> pd.DataFrame:
        """Return a table of the rules, indexed by the leaves that `apply` gives."""
        return pd.DataFrame(
            [(rule.premise, rule.prediction, rule.support, rule.weight) for rule in self],
            pd.Index([rule.leaf for rule in self], name="leaf"),
            ["rule", "prediction", "support", "weight"],
        )


def tree_rules(subject: Subject, exact: bool = False) -> Rules:
    """Return each leaf's rule, with the conditions on each column merged into one."""
    tree, rules = subject.tree, []
    paths: list[dict[int, Term]] = [{}]  # the terms of the open node at each depth
    for entry in Outline(subject, show=exact_text if exact else short_text).entries:
        node, clause = entry.node, entry.clause
        if clause is not None:
            terms, feature = paths[entry.depth - 1], clause.condition.feature
            if feature in terms:
                clause = _both(terms[feature]._clause, clause)
            paths[entry.depth :] = [terms | {feature: Term(subject, clause)}]
        if entry.is_leaf:
            rules.append(
                Rule(
                    leaf=node,
                    conditions=tuple(paths[-1].values()),
                    prediction=subject.predicted(node),
                    support=int(tree.n_node_samples[node]),
                    weight=float(tree.weighted_n_node_samples[node]),
                    outcome=subject.outcome(node, exact),
                )
            )
    return Rules(rules)
