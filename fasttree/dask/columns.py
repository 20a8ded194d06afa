"""Agree on one schema and one set of bin edges, from a glance at each partition."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasttree.dask.partitions import rows_of
from fasttree.dask.tables import arrays_of, concatenate
from fasttree.data.bins import (
    FEWEST_SAMPLED,
    LOOSE_ROWS,
    MOST_SAMPLED,
    SAMPLED_SHARE,
    Binner,
    sample_rows,
)
from fasttree.data.fields import FAMILIES, Field, sort_levels
from fasttree.data.limits import MAX_LEVELS, check_limit
from fasttree.data.schema import Schema, learn_schema
from fasttree.data.table import Table
from fasttree.kernels.runtime.threads import Team


class Glance(NamedTuple):
    """A partition's own schema, its columns that hold nothing, its size, and a few raw rows."""

    schema: Schema
    blank: frozenset[int]
    n_rows: int
    n_bytes: int
    sample: Any


def glance(part: Any, categorical_features: Any, share: float) -> Glance:
    """Describe a partition that holds about a share of all rows."""
    schema, table = learn_schema(part, categorical_features)
    if table.is_sparse:
        raise TypeError("fasttree.dask takes dense partitions, and those of X are sparse")
    size = min(max(table.n_rows / SAMPLED_SHARE, FEWEST_SAMPLED * share), MOST_SAMPLED * share)
    rows = sample_rows(table.n_rows, math.ceil(size))
    gaps = np.flatnonzero(np.isnan(table.row(0))).tolist()
    blank = frozenset(j for j in gaps if np.isnan(table.column(j)).all())
    n_bytes = sum(array.nbytes for array in arrays_of(table))
    return Glance(schema, blank, table.n_rows, n_bytes, rows_of(part, rows))


def _ordered_levels(lists: Sequence[tuple[Any, ...]], name: Hashable) -> tuple[Any, ...]:
    """Return an order of all levels that keeps each list's order."""
    every = {level for levels in lists for level in levels}
    for order in (max(lists, key=len), sort_levels(every)):
        places = {level: place for place, level in enumerate(order)}
        if len(order) == len(every) and all(
            (np.diff([places[level] for level in levels]) > 0).all() for levels in lists
        ):
            return order
    raise ValueError(
        f"the partitions of column {name!r} order its categories differently: "
        "give them one CategoricalDtype"
    )


def _agreed_field(fields: list[Field], name: Hashable) -> Field:
    first, kinds = fields[0], {field.kind for field in fields}
    if len(fields) == 1:
        return first
    if kinds == {"category"}:
        levels = {level for field in fields for level in field.levels}
        check_limit(f"levels in column {name!r}", len(levels), MAX_LEVELS)
        return Field("category", sort_levels(levels))
    if kinds == {"ordinal"}:
        return Field("ordinal", _ordered_levels([field.levels for field in fields], name))
    family = {FAMILIES.get(kind, kind) for kind in kinds}
    if len(family) > 1 or any(field.levels for field in fields):
        raise ValueError(
            f"the partitions of column {name!r} hold different kinds of values "
            f"({', '.join(sorted(kinds))}): give it one dtype with astype"
        )
    kind: Any = (kinds if len(kinds) == 1 else family).pop()
    return dataclasses.replace(first, kind=kind, single=all(field.single for field in fields))


def agreed_schema(glances: Sequence[Glance]) -> Schema:
    """Return the schema that one machine would learn from all partitions together."""
    first = glances[0].schema
    for schema in (own.schema for own in glances):
        if schema.n_features != first.n_features or set(schema.names or ()) != set(
            first.names or ()
        ):
            raise ValueError("the partitions of X have different columns")
        if schema.names != first.names:
            raise ValueError("the partitions of X have their columns in different orders")
    default = Field(single=all(own.schema.default.single for own in glances))
    fields = {}
    for j in sorted({j for own in glances for j in own.schema.fields}):
        seen = [own.schema[j] for own in glances if j not in own.blank]
        distinct = list(dict.fromkeys(seen or [own.schema[j] for own in glances]))
        typed = [field for field in distinct if field.kind != "empty"] or distinct
        fields[j] = _agreed_field(
            typed if seen else typed[:1], first.names[j] if first.names else j
        )
    special = {j: field for j, field in fields.items() if field != default}
    return Schema(first.n_features, first.names, special, default)


def agreed_edges(glances: Sequence[Glance], schema: Schema, n_rows: int) -> Binner:
    """Choose edges from the samples, each thinned to its partition's share of the rows."""
    rate = min(len(own.sample) / own.n_rows for own in glances)
    samples = (
        rows_of(own.sample, sample_rows(len(own.sample), math.ceil(rate * own.n_rows)))
        for own in glances
    )
    table = concatenate([schema.encode(sample) for sample in samples])
    binner, team = Binner(table, schema.n_levels, n_rows), Team(size=1)
    numbers = np.flatnonzero(schema.n_levels == 0)
    sample = binner.sample(team, numbers, np.arange(table.n_rows, dtype=np.int32))
    binner.plan(team, numbers, sample, table.n_rows == n_rows, loose=n_rows >= LOOSE_ROWS)
    binner.table = Table(np.empty((0, schema.n_features)))  # the sample need not travel again
    return binner
