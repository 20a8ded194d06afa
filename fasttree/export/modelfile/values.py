"""Python values as JSON and arrays. Only the types listed here can come out of a file.

None, booleans, integers, strings and finite floats are themselves. Anything else is a list: the
name of its type, and then its parts, which are values too.
"""

import datetime
import decimal
import fractions
import functools
import inspect
import math
import re
import uuid
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.export.modelfile.container import DTYPES, Arrays, check_shape, need

BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"
PANDAS_DTYPES = re.compile(r"str|string|boolean|U?Int(8|16|32|64)|Float(32|64)|category")


class Codec(NamedTuple):
    """How the values of some types are taken apart, and made again from their parts."""

    types: Any
    parts: Callable[[Any], Iterable[Any]]
    make: Callable[..., Any]


def typed[T](value: Any, kind: type[T]) -> T:
    """Return a part of a file if it is of the type that belongs there."""
    need(isinstance(value, kind), f"a {type(value).__name__} is where a {kind.__name__} should be")
    return value


def _zone(time: Any) -> str | datetime.timedelta | None:
    """Return a time's zone by name, or else its offset."""
    return getattr(time.tzinfo, "key", None) or time.utcoffset()


def _make_zone(zone: Any) -> datetime.tzinfo | None:
    if zone is None:
        return None
    return zoneinfo.ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(zone)


def _clock_codec(kind: Any) -> Codec:
    return Codec(
        kind,
        lambda time: (time.replace(tzinfo=None).isoformat(), _zone(time), time.fold),
        lambda text, zone, fold: kind.fromisoformat(text).replace(
            tzinfo=_make_zone(zone), fold=fold
        ),
    )


def _make_timestamp(utc: Any, zone: Any) -> pd.Timestamp:
    time = pd.Timestamp(typed(utc, np.datetime64))
    return time if zone is None else time.tz_localize("UTC").tz_convert(_make_zone(zone))


def _make_objects(shape: Any, *items: Any) -> NDArray[np.object_]:
    check_shape(typed(shape, tuple), max(len(items), 1))
    return np.fromiter(items, object, len(items)).reshape(shape)


def _column(values: pd.Index[Any] | pd.Series[Any]) -> tuple[NDArray[Any], str | None, Any]:
    """Return a pandas vector's values, its dtype if NumPy has none like it, and its name."""
    if isinstance(values.dtype, np.dtype):
        return values.to_numpy(), None, values.name
    dtype = str(values.dtype)
    return values.to_numpy(object), dtype if PANDAS_DTYPES.fullmatch(dtype) else None, values.name


def _make_column(kind: Any, values: Any, dtype: Any, name: Any, **index: Any) -> Any:
    need(dtype is None or PANDAS_DTYPES.fullmatch(dtype), "a column has an unknown dtype")
    shape = (len(index["index"]),) if index else (typed(values, np.ndarray).size,)
    need(typed(values, np.ndarray).shape == shape, "a column has the wrong length")
    return kind(values, dtype=dtype or values.dtype, name=name, **index)


def _make_frame(index: Any, names: Any, *columns: Any) -> pd.DataFrame:
    series = [_make_column(pd.Series, *column, index=typed(index, pd.Index)) for column in columns]
    frame = pd.DataFrame(dict(enumerate(series)), index=typed(index, pd.Index))
    return frame.set_axis(typed(names, pd.Index), axis=1)


def _make_bits(state: Any) -> Any:
    """Return a bit generator. NumPy trusts the positions in a state, so check them."""
    need(state["bit_generator"] in BIT_GENERATORS, "a random generator is of an unknown kind")
    need(0 <= state["state"].get("pos", 0) <= 624, "a random generator's position is wrong")
    need(0 <= state.get("buffer_pos", 0) <= 4, "a random generator's position is wrong")
    bits = getattr(np.random, state["bit_generator"])(0)
    bits.state = state
    return bits


def _make_random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState(_make_bits(state))
    generator.set_state(state)
    return generator


def _pairs(mapping: Mapping[Any, Any]) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


# The first that fits a value takes it, so subclasses come before their bases.
CODECS: frozendict[str, Codec] = frozendict(
    tuple=Codec(tuple, iter, lambda *items: items),
    list=Codec(list, iter, lambda *items: list(items)),
    dict=Codec(Mapping, _pairs, lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True))),
    set=Codec(set, iter, lambda *items: set(items)),
    frozenset=Codec(frozenset, iter, lambda *items: frozenset(items)),
    range=Codec(range, lambda r: (r.start, r.stop, r.step), range),
    scalar=Codec(np.generic, lambda x: [np.array(x)], lambda x: typed(x, np.ndarray)[()]),
    objects=Codec(np.ndarray, lambda x: (x.shape, *x.flat), _make_objects),
    float=Codec(float, lambda x: [repr(x)], float),
    complex=Codec(complex, lambda z: (z.real, z.imag), complex),
    bytes=Codec(bytes, lambda x: [x.hex()], bytes.fromhex),
    decimal=Codec(decimal.Decimal, lambda x: [str(x)], lambda x: decimal.Decimal(typed(x, str))),
    fraction=Codec(
        fractions.Fraction,
        lambda x: x.as_integer_ratio(),
        lambda top, bottom: fractions.Fraction(typed(top, int), typed(bottom, int)),
    ),
    uuid=Codec(uuid.UUID, lambda x: [x.hex], lambda text: uuid.UUID(text)),
    na=Codec(type(pd.NA), lambda _: (), lambda: pd.NA),
    nat=Codec(type(pd.NaT), lambda _: (), lambda: pd.NaT),
    timestamp=Codec(pd.Timestamp, lambda time: (time.asm8, _zone(time)), _make_timestamp),
    datetime=_clock_codec(datetime.datetime),
    time=_clock_codec(datetime.time),
    date=Codec(datetime.date, lambda day: [day.isoformat()], datetime.date.fromisoformat),
    duration=Codec(
        pd.Timedelta, lambda x: [x.asm8], lambda x: pd.Timedelta(typed(x, np.timedelta64))
    ),
    timedelta=Codec(
        datetime.timedelta, lambda x: (x.days, x.seconds, x.microseconds), datetime.timedelta
    ),
    period=Codec(
        pd.Period,
        lambda x: (x.ordinal, x.freqstr),
        lambda ordinal, freq: pd.Period(ordinal=typed(ordinal, int), freq=typed(freq, str)),
    ),
    interval=Codec(pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    index=Codec(pd.Index, _column, lambda *parts: _make_column(pd.Index, *parts)),
    series=Codec(
        pd.Series,
        lambda x: (x.index, *_column(x)),
        lambda index, *parts: _make_column(pd.Series, *parts, index=typed(index, pd.Index)),
    ),
    frame=Codec(
        pd.DataFrame,
        lambda x: (x.index, x.columns, *(_column(column) for _, column in x.items())),
        _make_frame,
    ),
    random_state=Codec(
        np.random.RandomState, lambda x: [x.get_state(legacy=False)], _make_random_state
    ),
    generator=Codec(
        np.random.Generator,
        lambda x: [x.bit_generator.state],
        lambda state: np.random.Generator(_make_bits(state)),
    ),
)


@functools.cache
def parameter_names(kind: type) -> tuple[str, ...]:
    """Return the names of a constructor's parameters."""
    return tuple(inspect.signature(kind).parameters)


class Encoder:
    """Turns values into JSON, and collects their arrays in the order in which it names them."""

    def __init__(self, codecs: Mapping[str, Codec]) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._codecs, self._names = codecs, dict[type, str]()

    def _name(self, kind: type) -> str:
        if kind not in self._names:
            fits = (name for name, codec in self._codecs.items() if issubclass(kind, codec.types))
            if (name := next(fits, None)) is None:
                raise TypeError(f"a model file cannot hold a value of type {kind.__name__}")
            self._names[kind] = name
        return self._names[kind]

    def encode(self, value: Any) -> Any:
        """Return a value's JSON, or raise TypeError."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
            dtype = value.dtype.newbyteorder("<")
            if not DTYPES.fullmatch(dtype.str):
                raise TypeError(f"a model file cannot hold an array of dtype {value.dtype}")
            self.arrays.append(value.astype(dtype, copy=False))
            return ["array", dtype.str, list(value.shape)]
        if isinstance(value, str | int) and not isinstance(value, np.generic):
            return str.__str__(value) if isinstance(value, str) else int(value)  # as an enum equals
        name = self._name(kind)
        return [name, *map(self.encode, self._codecs[name].parts(value))]


def decode(item: Any, arrays: Arrays, codecs: Mapping[str, Codec]) -> Any:
    """Return the value that `Encoder.encode` made some JSON of."""
    if type(item) is not list:
        need(type(item) is not dict, "a value has no type")
        return item
    name, *parts = item
    if name == "array":
        return arrays.take(*parts)
    need(name in codecs, "a value is of an unknown type")
    return codecs[name].make(*[decode(part, arrays, codecs) for part in parts])
