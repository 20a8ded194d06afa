"""One column: what kind it is, and how its values become numbers."""

import datetime
import decimal
import functools
import itertools
import numbers
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.data.distinct import Codes, arrow_of, categories_of, distinct, is_ordered, spread
from fasttree.data.limits import MAX_LEVELS, check_limit

type Kind = Literal[
    "number", "boolean", "date", "datetime", "duration", "category", "ordinal", "empty"
]

# The first match counts: a NumPy duration is also an integer, and a datetime also a date.
BY_TYPE: tuple[tuple[Any, Kind], ...] = (
    (type(None), "empty"),
    (bool | np.bool_, "boolean"),
    (datetime.timedelta | np.timedelta64, "duration"),
    (datetime.datetime | np.datetime64, "datetime"),
    (datetime.date, "date"),
    (numbers.Real | decimal.Decimal, "number"),
)
BY_DTYPE: frozendict[str, Kind] = frozendict(
    f="number", i="number", u="number", b="boolean", M="datetime", m="duration"
)
# Kinds of one family stand for one another at prediction.
FAMILIES: frozendict[str, Kind] = frozendict(boolean="number", date="datetime")
MICROSECONDS = frozendict(s=1e6, ms=1e3, us=1.0)


@dataclass(frozen=True)
class Field:
    """How a column is read. Times become microseconds, and a level its place in `levels`."""

    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    zone: str | None = None  # of a datetime that has one
    single: bool = False  # the numbers were float32, which SQL must mind

    def __reduce__(self) -> tuple[Any, ...]:
        return Field, (self.kind, self.levels, self.zone, self.single)

    @cached_property
    def index(self) -> pd.Index[Any]:
        """The levels, as pandas holds them."""
        return pd.Index(self.levels, dtype=object, tupleize_cols=False)

    @cached_property
    def families(self) -> set[Kind]:
        """The families of the values that the column held."""
        kinds = _kinds(self.levels) if self.levels else {self.kind}
        return {FAMILIES.get(kind, kind) for kind in kinds}

    @cached_property
    def places(self) -> dict[Any, int]:
        """Each level's place. A date and its midnight are one level."""
        places = dict(zip(self.levels, itertools.count(), strict=False))
        for place, level in enumerate(self.levels if "datetime" in self.families else ()):
            if isinstance(level, datetime.date | np.datetime64):
                places.setdefault(time := pd.Timestamp(level), place)
                if time.tz is None and time == time.normalize():
                    places.setdefault(time.date(), place)
        return places


@functools.cache
def _kind_of_type(kind: type) -> Kind:
    if not issubclass(kind, Hashable):
        raise TypeError(f"a cell holds a {kind.__name__}, which is not a value")
    return next((name for types, name in BY_TYPE if issubclass(kind, types)), "category")


def _kinds(present: Iterable[Any]) -> set[Kind]:
    return {_kind_of_type(kind) for kind in set(map(type, present))}


def _present(objects: NDArray[Any]) -> NDArray[Any]:
    return objects[~pd.isna(objects)]


def _kind_of_objects(objects: NDArray[Any]) -> Kind:
    kinds = _kinds(_present(objects)) or {"empty"}
    if len(kinds) > 1:
        kinds = {FAMILIES.get(kind, kind) for kind in kinds}
    return kinds.pop() if len(kinds) == 1 else "category"


def _kind_of(values: Any) -> Kind:
    dtype = values.dtype
    if is_ordered(values) is not None:
        return "category"
    if isinstance(values, np.ndarray) and dtype.kind == "O":
        if len(values) and isinstance(values[0], str):
            return "category"
        return _kind_of_objects(values)
    if isinstance(dtype, pd.ArrowDtype):
        return "empty" if dtype.pyarrow_dtype == "null" else _kind_of_type(dtype.type)
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if dtype.kind == "M" and dtype == np.dtype("M8[D]"):
        return "date"
    return BY_DTYPE.get(dtype.kind, "category")


def _as_objects(values: Any) -> NDArray[Any]:
    """Return a vector's values as Python's and pandas' objects."""
    if not isinstance(values, np.ndarray):
        return values.to_numpy(object)
    if values.dtype.kind in "mM":
        return pd.Index(values).to_numpy(object)
    return np.asarray(values.astype(np.float64) if values.dtype.kind == "f" else values, object)


def _plain(levels: Iterable[Any]) -> list[Any]:
    """Replace NumPy's scalars by Python's."""
    levels = list(levels)
    if all(kind.__module__ != "numpy" for kind in set(map(type, levels))):
        return levels
    plain = np.number | np.bool_ | np.character
    return [
        level.item() if isinstance(level, plain) and level.dtype.kind != "m" else level
        for level in levels
    ]


def sort_levels(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Order levels by value, so that nothing depends on the order in which they came."""
    plain = _plain(levels)
    try:
        return tuple(sorted(plain))
    except TypeError:
        return tuple(sorted(plain, key=lambda level: (type(level).__name__, str(level))))


def _look_up(field: Field, codes: Codes, found: NDArray[Any]) -> NDArray[np.float32]:
    cells = [*found.tolist(), None]  # for the code -1
    places = map(field.places.get, cells, itertools.repeat(np.nan))
    return spread(np.fromiter(places, np.float32, len(cells)), codes)


def _times(values: Any, kind: Kind) -> tuple[NDArray[np.float64], str | None]:
    """Return microseconds, with NaN for missing, and the time zone."""
    times: Any = values
    if (arrow := arrow_of(values)) is not None:
        times = arrow.to_pandas(date_as_object=False).array
    elif values.dtype.kind == "O" and kind != "duration":
        aware = {getattr(time, "tzinfo", None) is not None for time in _present(values)}
        if len(aware) > 1:
            raise ValueError("only some of its times have a time zone")
        times = pd.to_datetime(values, utc=aware == {True})
    elif not hasattr(values, "asi8"):
        times = (pd.TimedeltaIndex if kind == "duration" else pd.DatetimeIndex)(np.asarray(values))
    ticks = times.asi8
    micros = (
        (ticks // 1000).astype(float) if times.unit == "ns" else ticks * MICROSECONDS[times.unit]
    )
    micros[ticks == pd.NaT.value] = np.nan
    zone = getattr(times, "tz", None)
    return micros, None if zone is None else str(zone)


def as_numbers(values: Any) -> NDArray[Any]:
    """Return a vector of numbers as NumPy holds them, with NaN for missing."""
    if (arrow := arrow_of(values)) is not None and values.dtype.kind in "fiu":
        return arrow.to_numpy()
    if not isinstance(values, np.ndarray):
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    if values.dtype.kind == "O":
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    return values


def _as_quantities(values: Any, kind: Kind) -> tuple[Field, NDArray[Any]]:
    """Describe and encode a column of any kind but categories."""
    if kind == "empty":
        return Field(kind), np.full(len(values), np.nan, np.float32)
    if kind in ("date", "datetime", "duration"):
        micros, zone = _times(values, kind)
        return Field(kind, zone=zone), micros
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    return Field(kind, single=is_single(dtype)), as_numbers(values)


def is_single(dtype: Any) -> bool:
    """Tell whether a dtype's numbers are float32, or narrower."""
    return bool(dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8)


def _by_row(of_found: NDArray[Any], codes: Codes) -> NDArray[Any]:
    return spread(np.append(of_found, np.nan), codes)


def _learn(values: Any, categorical: bool | None) -> tuple[Field, NDArray[Any]]:
    kind, ordered = _kind_of(values), is_ordered(values)
    if not categorical and kind != "category":
        return _as_quantities(values, kind)
    codes, found = (categories_of if ordered else distinct)(values)
    if categorical is False and not ordered:
        if (kind := _kind_of_objects(found := _as_objects(found))) == "category":
            raise ValueError("it is not numeric: name it in categorical_features")
        field, numbers = _as_quantities(found, kind)
        return field, _by_row(numbers, codes)
    kept = ~pd.isna(found)
    check_limit("levels", int(np.count_nonzero(kept)), MAX_LEVELS)
    found = _as_objects(found)
    levels = dict.fromkeys(found[kept].tolist())
    if not levels:
        return _as_quantities(values, "empty")
    field = (
        Field("ordinal", tuple(_plain(levels)))
        if ordered
        else Field("category", sort_levels(levels))
    )
    return field, _look_up(field, codes, found)


def _check_zones(given: bool, wanted: bool) -> None:
    if given != wanted:
        had = "a" if wanted else "no"
        raise ValueError(f"it had {had} time zone in training, so these times are ambiguous")


def _encode(field: Field, values: Any) -> NDArray[Any]:
    kind, codes, wanted = _kind_of(values), None, field.families
    if field.levels or kind == "category":
        codes, values = distinct(values)
        kind = _kind_of_objects(values := _as_objects(values))
    given = FAMILIES.get(kind, kind)
    if given not in wanted and len(wanted) == 1:
        if field.kind != "empty" and not pd.isna(values).all():
            names = ("text" if name == "category" else name for name in (given, *wanted))
            raise ValueError("it holds {} values, but held {} values in training".format(*names))
        return np.full(len(values if codes is None else codes), np.nan, np.float32)
    if field.levels and codes is not None:
        if wanted == {given} == {"datetime"}:
            first = _present(values)[0], field.levels[0]
            _check_zones(*(getattr(time, "tzinfo", None) is not None for time in first))
        return _look_up(field, codes, values)
    read, numbers = _as_quantities(values, kind)
    if read.zone != field.zone and not np.isnan(numbers).all():
        _check_zones(read.zone is not None, field.zone is not None)
    return numbers if codes is None else _by_row(numbers, codes)


def _in_column(error: Exception, name: Hashable) -> Exception:
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"column {name!r} cannot be read: {error}")


def learn(values: Any, name: Hashable, categorical: bool | None) -> tuple[Field, NDArray[Any]]:
    """Describe a training column and encode it. `categorical` None leaves that to its type."""
    try:
        return _learn(values, categorical)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise _in_column(error, name) from error


def encode(field: Field, values: Any, name: Hashable) -> NDArray[Any]:
    """Encode a column like the training column that `field` describes."""
    if field.kind == "number" and isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return values
    try:
        return _encode(field, values)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise _in_column(error, name) from error
