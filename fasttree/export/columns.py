"""What SQL and ONNX both need to know about columns and labels."""

import datetime
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from fasttree.data import fields
from fasttree.data.schema import Schema

type ValueKind = Literal["text", "boolean", "integer", "number", "datetime", "duration", "other"]

KINDS: tuple[tuple[Any, ValueKind], ...] = (
    (str, "text"),
    (bool | np.bool_, "boolean"),
    (datetime.timedelta | np.timedelta64, "duration"),
    (datetime.date | np.datetime64, "datetime"),
    (int | np.integer, "integer"),
    (float | np.floating, "number"),
)


def kind_of_values(values: Iterable[Any]) -> ValueKind:
    """Return the one kind that all of some levels or labels have."""
    kinds: set[ValueKind] = {
        next((name for types, name in KINDS if issubclass(kind, types)), "other")
        for kind in set(map(type, values))
    }
    if kinds == {"integer", "number"} and all(float(value) == value for value in values):
        return "number"
    return kinds.pop() if len(kinds) == 1 else "other"


def time_levels(schema: Schema, feature: int) -> tuple[fields.Field, list[int]]:
    """Return how a column whose levels are times would be read as times, and those levels so."""
    levels = schema[feature].index.to_numpy()
    field, micros = fields.learn(levels, schema.name(feature), False)
    if len(pd.unique(micros)) < len(micros) or np.abs(micros).max() > 2**53:
        raise ValueError(
            f"column {schema.name(feature)!r} has levels that microseconds cannot hold"
        )
    return field, micros.astype(np.int64).tolist()


def refuse_alike_names(schema: Schema, features: Iterable[int], key: Any, reader: str) -> None:
    """Refuse a column that a reader, which sees `key(name)`, would take for another."""
    places: dict[Any, list[int]] = {}
    for feature in range(len(schema.names or ())):
        places.setdefault(key(schema.name(feature)), []).append(feature)
    for feature in features if schema.names else ():
        if len(alike := places[key(schema.name(feature))]) > 1:
            first, second = (schema.names[j] for j in alike[:2])  # type: ignore[index]
            raise ValueError(f"{reader} cannot tell the columns {first!r} and {second!r} apart")
