"""One column: what kind it is, and how its values become numbers."""

import datetime
import decimal
import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fasttree.data.limits import MAX_LEVELS, check_limit

type Kind = Literal[
    "number", "boolean", "date", "datetime", "duration", "category", "ordinal", "empty"
]

NUMBERS = numbers.Real | decimal.Decimal | np.bool_
# What pandas calls a column of objects, and the kind that we read it as.
INFERRED: frozendict[str, Kind] = frozendict(
    dict.fromkeys(("floating", "integer", "mixed-integer-float", "integer-na", "decimal"), "number")
    | dict.fromkeys(("datetime", "datetime64"), "datetime")
    | dict.fromkeys(("timedelta", "timedelta64"), "duration")
    | {"boolean": "boolean", "date": "date", "empty": "empty"}
)  # type: ignore[assignment]
BY_DTYPE: frozendict[str, Kind] = frozendict(
    f="number", i="number", u="number", b="boolean", M="datetime", m="duration"
)
FAMILIES = frozendict(boolean="number", date="datetime", category="text", ordinal="text")


@dataclass(frozen=True)
class Field:
    """How a column is read. Times become microseconds, and a level its place in `levels`."""

    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    zone: str | None = None  # of a datetime that has one
    single: bool = False  # the numbers were float32, which SQL must mind

    @cached_property
    def index(self) -> pd.Index[Any]:
        """The levels, for looking values up."""
        return pd.Index(self.levels, dtype=object, tupleize_cols=False)

    @cached_property
    def level_family(self) -> str:
        """Whether the levels are text, numbers or times."""
        return _family(_kind_of_objects(self.index.to_numpy()))


def _family(kind: Kind) -> str:
    return FAMILIES.get(kind, kind)


def _is_categorical(values: Any) -> bool:
    return isinstance(values, pd.Categorical) or hasattr(
        getattr(values.dtype, "pyarrow_dtype", None), "index_type"
    )


def _kind_of_objects(values: NDArray[Any]) -> Kind:
    inferred = infer_dtype(values, skipna=True)
    if (inferred.startswith("mixed") and inferred not in INFERRED) or inferred.startswith(
        "unknown"
    ):
        present = values[pd.notna(values)]
        if all(isinstance(value, NUMBERS) for value in present):
            return "number" if len(present) else "empty"
        inferred = infer_dtype(present)
    if inferred == "date" and any(isinstance(value, datetime.datetime) for value in values):
        return "datetime"
    if inferred == "floating" and pd.isna(values).all():
        return "empty"
    return INFERRED.get(inferred, "category")


def _kind_of(values: Any, name: Hashable) -> Kind:
    dtype = values.dtype
    if dtype.kind == "c" or (dtype == object and infer_dtype(values) == "complex"):
        raise ValueError(f"Complex data not supported, in column {name!r}")
    if _is_categorical(values):
        return "category"
    if isinstance(dtype, pd.ArrowDtype):
        if dtype.type in (list, dict):
            raise TypeError(f"column {name!r} holds {dtype.type.__name__}s, which are not values")
        by_type: dict[Any, Kind] = {datetime.date: "date", decimal.Decimal: "number"}
        if kind := (by_type | {type(dtype.pyarrow_dtype): "empty"}).get(dtype.type):
            return kind
    if dtype == object:
        return _kind_of_objects(np.asarray(values))
    if dtype == np.dtype("M8[D]"):
        return "date"
    return BY_DTYPE.get(dtype.kind, "category")


def _factorize(values: Any, name: Hashable) -> tuple[NDArray[Any], NDArray[Any], bool]:
    """Return each value's code (-1 for missing), the values behind the codes, and their orderedness."""
    if not isinstance(values, pd.Categorical) and _is_categorical(values):
        values = values.__arrow_array__().to_pandas().array
    if isinstance(values, pd.Categorical):
        return values.codes, values.categories.to_numpy(object), bool(values.ordered)
    try:
        codes, found = pd.factorize(values)
    except TypeError as error:
        raise TypeError(f"column {name!r} holds a cell that is no value ({error})") from error
    return codes, pd.Index(found, tupleize_cols=False).to_numpy(object), False


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.character) else value


def sort_levels(levels: Any) -> tuple[Any, ...]:
    """Order levels by value, so that nothing depends on the order in which they came."""
    plain = [_plain(level) for level in levels]
    try:
        return tuple(sorted(plain))
    except TypeError:
        return tuple(sorted(plain, key=lambda level: (type(level).__name__, str(level))))


def _look_up(field: Field, codes: NDArray[Any], found: NDArray[Any]) -> NDArray[np.float32]:
    places = field.index.get_indexer(pd.Index(found, dtype=object, tupleize_cols=False))
    if field.level_family in ("number", "datetime") and (places < 0).any():
        # pandas tells True from 1, and a date from its midnight.
        alike: Any = float if field.level_family == "number" else pd.Timestamp
        known = {
            alike(level): at
            for at, level in enumerate(field.levels)
            if alike(level) == level or alike is not float
        }
        for i in np.flatnonzero(places < 0):
            places[i] = known.get(found[i] if alike is float else alike(found[i]), -1)
    numbers = np.append(np.where(places < 0, np.nan, places), np.nan).astype(np.float32)
    return numbers.take(codes)


def _times(values: Any, kind: Kind, name: Hashable) -> tuple[NDArray[np.float64], str | None]:
    """Return microseconds, with NaN for missing, and the time zone."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = values.__arrow_array__().to_pandas(date_as_object=False)
    try:
        if kind == "duration":
            times: Any = pd.TimedeltaIndex(values)
        elif values.dtype == object:
            aware = {getattr(v, "tzinfo", None) is not None for v in values[pd.notna(values)]}
            times = pd.to_datetime(values, utc=aware == {True})
        else:
            times = pd.DatetimeIndex(values)
        micros = times.as_unit("us").asi8.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"column {name!r} cannot be read as times: {error}") from error
    if times.hasnans:
        micros[times.isna()] = np.nan
    zone = getattr(times, "tz", None)
    return micros, zone and str(zone)


def _numbers(values: Any) -> NDArray[Any]:
    if not isinstance(values, np.ndarray):
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))
    if values.dtype == object:
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    return values


def _decategorised(values: Any, name: Hashable) -> Any:
    codes, found, _ = _factorize(values, name)
    return np.append(found, None).take(codes)  # type: ignore[call-overload]


def learn(values: Any, name: Hashable, categorical: bool | None) -> tuple[Field, NDArray[Any]]:
    """Describe a training column and encode it. `categorical` None leaves that to its type."""
    kind = _kind_of(values, name)
    if categorical or kind == "category":
        codes, found, ordered = _factorize(values, name)
        if categorical is False and not ordered:
            if _kind_of_objects(found) == "category":
                raise ValueError(f"column {name!r} is not numeric: name it in categorical_features")
            return learn(_decategorised(values, name), name, False)
        check_limit(f"levels in column {name!r}", len(found), MAX_LEVELS)
        if ordered:
            field = Field("ordinal", tuple(map(_plain, found)))
        else:
            seen = np.zeros(len(found) + 1, bool)
            seen[codes if _is_categorical(values) else slice(None)] = True
            field = Field("category", sort_levels(found[seen[:-1]]))
        if not field.levels:
            return Field("empty"), np.full(len(values), np.nan)
        return field, _look_up(field, codes, found)
    if kind in ("date", "datetime", "duration"):
        micros, zone = _times(values, kind, name)
        return Field(kind, zone=zone), micros
    if kind == "empty":
        return Field(kind), np.full(len(values), np.nan)
    single = getattr(values.dtype, "numpy_dtype", values.dtype) in (np.float32, np.float16)
    return Field(kind, single=single), _numbers(values)


def encode(field: Field, values: Any, name: Hashable) -> NDArray[Any]:
    """Encode a column like the training column that `field` describes."""
    kind, wanted = _kind_of(values, name), _family(field.kind)
    if "empty" in (kind, field.kind):
        return np.full(len(values), np.nan)
    if field.levels:
        codes, found, _ = _factorize(values, name)
        given, wanted = _family(_kind_of_objects(found)), field.level_family
        mixed = (
            wanted == "text"
            and len({type(level) for level in field.levels[:: max(len(field.levels) - 1, 1)]}) > 1
        )
        if given in (wanted, "empty") or mixed or (codes < 0).all():
            return _look_up(field, codes, found)
    elif _is_categorical(values):
        return encode(field, _decategorised(values, name), name)
    elif (given := _family(kind)) == wanted == "number":
        return _numbers(values)
    elif given == wanted:
        micros, zone = _times(values, kind, name)
        if (zone is None) != (field.zone is None) and not np.isnan(micros).all():
            had = "had a time zone" if field.zone else "had no time zone"
            raise ValueError(f"column {name!r} {had} in training, so these times are ambiguous")
        return micros
    elif pd.isna(values).all():
        return np.full(len(values), np.nan)
    if kind == "category":
        _factorize(values, name)  # a cell that is no value has an error of its own
    raise ValueError(f"column {name!r} holds {given} values, but {wanted} values in training")
