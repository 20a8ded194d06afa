"""A tree as one SQL expression.

Each CASE follows a path down the larger children, with a WHEN for each smaller one. So CASE nests
no deeper than log2 of the leaves however deep the tree, which keeps it within every parser's limit.
"""

import bisect
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.data.checks import check_option
from fasttree.data.schema import Schema
from fasttree.export.columns import kind_of_values, refuse_alike_names, time_levels
from fasttree.export.conditions import Condition, sides
from fasttree.export.dialects import DIALECTS, Dialect
from fasttree.tree import Tree

ALWAYS, NEVER = "1 = 1", "1 = 0"


class Column(NamedTuple):
    """A column's expression, which is NULL where a value is missing, and its levels' constants."""

    value: str
    levels: list[str]
    with_nan: str | None = None  # a shorter one, in which NaN stays and is above all numbers


def _column(schema: Schema, feature: int, dialect: Dialect) -> Column:
    field, name = schema[feature], dialect.name(schema.name(feature))
    match kind_of_values(field.levels) if field.levels else field.kind:
        case "empty":
            return Column("NULL", [])
        case "number":
            levels = [dialect.number(float(x)) for x in field.levels]
            return Column(dialect.read_number(name), levels, dialect.cast(name))
        case "boolean":
            return Column(dialect.read_boolean(name), [str(int(x)) for x in field.levels])
        case "integer":
            return Column(name, [str(x) for x in field.levels])
        case "text":
            return Column(dialect.read_text(name), [dialect.text(x) for x in field.levels])
        case "other":
            raise ValueError("its levels are not all text, all numbers or all times")
    times, micros = time_levels(schema, feature) if field.levels else (field, [])
    return Column(dialect.cast(dialect.read_time(name, times)), [str(x) for x in micros])


def _present_test(condition: Condition, column: Column, dialect: Dialect) -> str:
    """Return a test that is true for the values that pass a side, and not for missing ones."""
    above, at_most, value = condition.above, condition.at_most, column.value
    if column.levels:
        places: Any = condition.levels
        if places is None:  # an ordered column, whose levels compare by their places
            places = range(len(column.levels))
            cut = bisect.bisect(
                places, next(x for x in (above, at_most, math.inf) if x is not None)
            )
            places = places[:cut] if above is None else places[cut:]
        return dialect.among(value, [column.levels[at] for at in places]) if places else NEVER
    if value == "NULL" or above == math.inf:
        return NEVER
    limit = at_most if above is None else above
    if limit is None:
        return f"{value} IS NOT NULL"
    if above is None:
        value = column.with_nan or value
    if limit == -math.inf:  # which not every database can spell
        return f"{value} {'<' if above is None else '>='} {dialect.number(-sys.float_info.max)}"
    return f"{value} {'<=' if above is None else '>'} {dialect.number(limit)}"


def _test(own: Condition, other: Condition, column: Column, dialect: Dialect) -> str:
    """Return the test of one side. Missing and unseen values pass by failing the other side's."""
    if not own.missing:
        return _present_test(own, column, dialect)
    test = _present_test(other, column, dialect)
    return ALWAYS if test == NEVER else f"({test}) IS NOT TRUE"


def _writer(results: NDArray[Any], dialect: Dialect) -> Callable[[Any], str]:
    """Return what turns a prediction into a constant."""
    match kind_of_values(results if results.dtype == object else results[:1]):
        case "text":
            return dialect.text
        case "boolean":
            return lambda value: "TRUE" if value else "FALSE"
        case "integer":
            return str
        case "number":
            return lambda value: dialect.number(float(value))
        case "datetime" if all(pd.Timestamp(time).tz is None for time in set(results)):
            days = all(
                pd.Timestamp(time).normalize() == pd.Timestamp(time) for time in set(results)
            )
            if days:
                return lambda time: dialect.time("DATE", pd.Timestamp(time).date().isoformat())
            return lambda time: dialect.time("TIMESTAMP", str(pd.Timestamp(time)))
    raise ValueError(f"{dialect.title} cannot hold the labels of y: {results[0]!r} is one")


def _lines(
    tree: Tree, results: NDArray[Any], columns: dict[int, Column], dialect: Dialect
) -> Iterator[str]:
    constant = _writer(results, dialect)
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    sizes = tree.sum_upward(np.ones(tree.node_count)).tolist()
    if left[0] < 0:
        yield constant(results[0])
        return
    yield "CASE"
    open_cases = [0]  # the node that each continues with
    while open_cases:
        node = open_cases.pop()
        indent = " " * (len(open_cases) + 1)
        if left[node] < 0:
            yield f"{indent}ELSE {constant(results[node])} END"
            continue
        (own, other), smaller, larger = sides(tree, node), left[node], right[node]
        if sizes[smaller] > sizes[larger]:
            own, other, smaller, larger = other, own, larger, smaller
        test, is_leaf = _test(own, other, columns[own.feature], dialect), left[smaller] < 0
        yield f"{indent}WHEN {test} THEN {constant(results[smaller]) if is_leaf else 'CASE'}"
        open_cases += [larger] if is_leaf else [larger, smaller]


def to_sql(tree: Tree, results: NDArray[Any], dialect_name: str) -> str:
    """Return an expression for the item of `results` that belongs to a row's leaf."""
    check_option("dialect", dialect_name, list(DIALECTS))
    dialect, schema, columns = DIALECTS[dialect_name], tree.schema, {}
    for feature in np.unique(tree.feature[tree.splits]).tolist():
        try:
            columns[feature] = _column(schema, feature, dialect)
        except ValueError as error:
            name = schema.name(feature)
            raise ValueError(f"{dialect.title} cannot hold column {name!r}: {error}") from error
    refuse_alike_names(schema, columns, dialect.name_key, dialect.title)
    lines, size = [], 0
    for line in _lines(tree, results, columns, dialect):
        lines.append(line)
        size += len(line.encode()) + 1
        if size > dialect.max_bytes:
            raise ValueError(
                f"this tree of {tree.n_leaves:,} leaves is too large for {dialect.title}, whose "
                f"statements hold {dialect.max_bytes:,} bytes: prune it, or limit max_leaf_nodes"
            )
    text = "\n".join(lines)
    return dialect.cast(text) if results.dtype.kind == "f" else text
