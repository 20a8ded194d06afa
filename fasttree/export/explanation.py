"""The path that one row takes through a tree."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fasttree.data.fields import Field
from fasttree.data.frames import as_array, is_sparse, take_apart
from fasttree.data.schema import Schema
from fasttree.export.outline import Subject, clauses
from fasttree.export.thresholds import Gap, is_time, number_text, short_text, time_text
from fasttree.export.wording import level_text, phrase


class Step(NamedTuple):
    """A split on the path: the condition that the row met, and the row's value, both in words."""

    node: int
    column: Hashable
    condition: str
    value: str


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a row gets its prediction: the steps from the root to its leaf."""

    steps: tuple[Step, ...]
    leaf: int
    prediction: Any
    outcome: str

    def __repr__(self) -> str:
        lines = [f"{step.condition}, as it is {step.value}" for step in self.steps]
        return "\n".join([*lines, f"→ {self.outcome}"])


def _as_table(row: Any, schema: Schema) -> Any:
    """Return one row, in any of its usual forms, as a table."""
    if isinstance(row, pd.Series):
        by_position = isinstance(row.index, pd.RangeIndex) and schema.names is not None
        if by_position and not set(schema.names or ()) <= set(row.index):
            return _as_table(list(row), schema)
        return row.to_frame().T
    if isinstance(row, np.void) and row.dtype.names:
        return np.array([row])
    if schema.names and set(schema.names) <= set(getattr(row, "_fields", ())):
        row = row._asdict()
    if isinstance(row, Mapping):
        if schema.names is None:  # the keys are then places, or the names that we print
            places = range(schema.n_features)
            keys = [j if j in row else schema.name(j) for j in places]
            if absent := [key for key in keys if key not in row]:
                raise ValueError(f"row lacks the columns {absent[:20]}")
            return _as_table([row[key] for key in keys], schema)
        return pd.Series(dict(row), dtype=object).to_frame().T
    if isinstance(row, list | tuple):
        if len(row) == 1 and isinstance(row[0], list | tuple | np.ndarray | Mapping):
            return _as_table(row[0], schema)
        return np.fromiter(row, object, len(row))[None]
    if not hasattr(row, "shape") and not hasattr(row, "__array__"):
        raise TypeError(f"row must be an array, list, dict, Series or frame, not {row!r}")
    if len(getattr(row, "shape", ())) == 1:
        return (row if is_sparse(row) else np.asanyarray(as_array(row))).reshape(1, -1)
    return row


def _given(table: Any, schema: Schema, feature: int) -> Any:
    """Return a row's cell as it was given."""
    frame = take_apart(table)
    by_name = frame.names is not None and schema.names is not None
    place = frame.names.index(schema.names[feature]) if by_name else feature  # type: ignore[union-attr, index]
    return frame.column(place)[0]


def _value_text(field: Field, value: float) -> str:
    if field.levels:
        return level_text(field.levels[int(value)])
    if is_time(field, value):
        return time_text(field, int(value))
    if field.kind == "boolean" and value in (0, 1):
        return "true" if value else "false"
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return number_text(float(str(single)) if field.single and float(single) == value else value)


def _step(subject: Subject, node: int, child: int, value: float, table: Any) -> Step:
    tree, feature = subject.tree, int(subject.tree.feature[node])
    schema, field = tree.schema, tree.schema[feature]

    def show(field: Field, gap: Gap) -> str:
        return short_text(field, gap.keeping(value))

    clause = next(clause for clause, below in clauses(tree, node, show) if below == child)
    levels, as_missing = clause.condition.levels, math.isnan(value)
    if not as_missing:
        text = _value_text(field, value)
        listed = levels is None or clause.condition.catch_all or int(value) in levels
        if as_missing := not listed:
            text += ", which this split never saw"
    elif field.levels and not pd.isna(given := _given(table, schema, feature)):
        text = f"{level_text(given)}, which was not in the training data"
    else:
        text = "missing"
    column = feature if schema.names is None else schema.names[feature]
    return Step(node, column, phrase(subject.name(feature), field, clause, as_missing), text)


def explain_row(subject: Subject, row: Any, owner: str) -> Explanation:
    """Follow one row. Each threshold is short, yet true of this row too."""
    tree, table = subject.tree, _as_table(row, subject.tree.schema)
    encoded = tree.schema.encode(table, owner)
    if encoded.n_rows != 1:
        raise ValueError(f"row must be one row, not {encoded.n_rows:,}")
    child = leaf = int(tree.apply(encoded, 1)[0])
    steps = []
    while child:
        node = int(tree.parents[child])
        while tree.joint[node]:
            node = int(tree.parents[node])
        value = float(encoded.column(int(tree.feature[node]))[0])
        steps.append(_step(subject, node, child, value, table))
        child = node
    return Explanation(tuple(steps[::-1]), leaf, subject.predicted(leaf), subject.outcome(leaf))
