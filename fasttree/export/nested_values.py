"""Columns, classes and thresholds as the plain values of a nested description, and back."""

import contextlib
import dataclasses
import datetime
import math
import typing
from collections.abc import Collection, Hashable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.assembly import Cut
from fasttree.data.checks import check_flag, check_option, check_real, is_whole, require
from fasttree.data.fields import Field, Kind, encode, learn
from fasttree.data.limits import MAX_COLUMNS
from fasttree.data.schema import Schema
from fasttree.export.thresholds import TIMES, exact_value

TIME_TYPES = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64


@contextlib.contextmanager
def located(path: Any) -> Iterator[None]:
    """Put a path in front of the error that a part of a description causes."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from error


def check_keys(spec: Any, needed: Collection[str], allowed: Collection[str]) -> None:
    """Require a dict with some keys, and with no others than the allowed."""
    if not isinstance(spec, Mapping):
        raise TypeError(f"expected a dict, not a {type(spec).__name__}")
    for key in spec:
        if key not in needed and key not in allowed:
            raise ValueError(f"unknown key {key!r}: here the keys are {[*needed, *allowed]}")
    for key in needed:
        if key not in spec:
            raise ValueError(f"the key {key!r} is missing")


def distinct_values(name: str, given: Any) -> list[Any]:
    """Return a list of one or more values, none missing and no two equal."""
    listed = isinstance(given, list | tuple | set | frozenset | range | np.ndarray | pd.Index)
    values = list(given) if listed else []
    valid = values and all(isinstance(v, Hashable) and pd.isna(v) is not True for v in values)
    wanted = "a list of different values, none of them missing"
    require(name, given, bool(valid) and len(set(values)) == len(values), wanted)
    return values


def columns_spec(schema: Schema) -> dict[str, Any]:
    """Describe the columns by their names or their count, and those that are no plain numbers."""
    spec: dict[str, Any] = {"columns": list(schema.names) if schema.names else schema.n_features}
    fields = [
        {"column": schema.names[j] if schema.names else j}
        | {
            key.name: list(value) if isinstance(value, tuple) else value
            for key in dataclasses.fields(field)
            if (value := getattr(field, key.name)) != key.default
        }
        for j, field in sorted(schema.fields.items())
    ]
    return spec | {
        key: v for key, v in (("fields", fields), ("single", schema.default.single)) if v
    }


def _read_field(spec: Any) -> Field:
    check_keys(spec, ["column"], ["kind", "levels", "zone", "single"])
    kind = spec.get("kind", "category" if "levels" in spec else "number")
    check_option("kind", kind, typing.get_args(Kind.__value__))
    if ("levels" in spec) != (kind in ("category", "ordinal")):
        raise ValueError("the kinds 'category' and 'ordinal' need levels, and no other takes any")
    zone, single = spec.get("zone"), spec.get("single", False)
    require("zone", zone, zone is None or isinstance(zone, str), "a time zone's name")
    check_flag("single", single)
    levels = distinct_values("levels", spec["levels"]) if "levels" in spec else ()
    return Field(kind, tuple(levels), zone, single)


def place_of(schema: Schema, column: Any) -> int:
    """Return a column's place. Where the columns have names, an integer is a name."""
    if schema.names is None and is_whole(column) and 0 <= column < schema.n_features:
        return int(column)
    if column in schema._places:
        return schema._places[column]
    raise ValueError(f"the column {column!r} is not among 'columns'")


def read_columns(spec: Mapping[str, Any], used: list[Hashable]) -> Schema:
    """Return the columns that a description declares, or else those that it uses."""
    by_place = all(is_whole(column) for column in used)
    columns = spec.get("columns", max(used, default=0) + 1 if by_place else used)  # type: ignore[type-var,operator]
    with located("columns"):
        if is_whole(columns):
            check_real("their count", columns, 1, MAX_COLUMNS)
        names = None if is_whole(columns) else tuple(distinct_values("their names", columns))
    default = Field(single=bool(spec.get("single")))
    schema, fields = Schema(len(names) if names else int(columns), names, default=default), {}
    listed = spec.get("fields", [])
    require("fields", listed, isinstance(listed, list | tuple), "a list")
    for i, item in enumerate(listed):
        with located(f"fields[{i}]"):
            field = _read_field(item)
            fields[place_of(schema, item["column"])] = field
    return dataclasses.replace(schema, fields=fields)


def label_array(labels: list[Any], dtype: str | None = None) -> NDArray[Any]:
    """Return labels as an array of a given dtype, or of the one that suits them."""
    if dtype is None:
        return pd.Index(labels, tupleize_cols=False).to_numpy(copy=True)
    return np.fromiter(labels, object, len(labels)).astype(dtype)


def classes_spec(classes: list[NDArray[Any]]) -> dict[str, Any]:
    """Describe each output's classes, with their dtype if the labels alone do not give it."""
    spec: dict[str, list[Any]] = {"classes": [own.tolist() for own in classes]}
    if any(label_array(own.tolist()).dtype != own.dtype for own in classes):
        spec["class_dtype"] = [str(own.dtype) for own in classes]
    return {key: value if len(classes) > 1 else value[0] for key, value in spec.items()}


def _column_of(time: Any) -> Any:
    return np.array([time], object)


def field_for(threshold: Any) -> Field:
    """Return the kind of column that a threshold implies."""
    if isinstance(threshold, TIME_TYPES):
        return learn(_column_of(threshold), "threshold", None)[0]
    return Field()


def _encoded(field: Field, given: Any) -> float:
    if field.kind == "ordinal":
        require("a threshold", given, given in field.levels, "one of the column's levels")
        return float(field.levels.index(given))
    if field.kind in TIMES and isinstance(given, str):
        given = pd.Timedelta(given) if field.kind == "duration" else pd.Timestamp(given)
    if isinstance(given, TIME_TYPES):
        given = encode(field, _column_of(given), "threshold")[0]
    valid = isinstance(given, Real) and not math.isnan(given)
    require("a threshold", given, valid, "a number, a time, or a level of an ordinal field")
    return float(given)


def read_cut(field: Field, spec: Mapping[str, Any], key: str) -> Cut:
    """Return a threshold with the training values `between` which it lies, if it still does."""
    threshold, between = _encoded(field, spec[key]), spec.get("between", (math.nan, math.nan))
    valid = np.shape(between) == (2,) and all(isinstance(end, Real) for end in between)
    require("between", between, valid, "two numbers")
    low, high = map(float, between)
    if field.kind == "ordinal":
        if not low <= threshold <= (low + high) / 2 < threshold + 1:
            low, high = threshold, threshold + 1
        return Cut((low + high) / 2, low, high)
    return Cut(threshold, low, high) if low <= threshold < high else Cut(*[threshold] * 3)


def cut_spec(field: Field, cut: Cut, key: str, between: bool) -> dict[str, Any]:
    """Describe a threshold: as a level, as a time in text if that is exact, or as a number."""
    spec: dict[str, Any] = {key: cut.threshold}
    if field.kind == "ordinal":
        spec[key] = field.levels[int(min(max(cut.threshold, 0), len(field.levels) - 1))]
    elif field.kind in TIMES:
        with contextlib.suppress(ValueError, OverflowError):
            text = str(exact_value(field, cut.threshold))
            if _encoded(field, text) == cut.threshold:
                spec[key] = text
    if between and cut.low < cut.high:
        spec["between"] = [cut.low, cut.high]
    return spec
