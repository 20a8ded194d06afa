"""Spans and structs, as Python sees them: the memory that Python and the kernels share."""

import ctypes
import functools
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type U8 = int
type I32 = int
type Ref[T] = T
"""A field that points at a struct. A field annotated with the struct itself embeds it."""

WORD = 8
# NumPy's ABI puts an array's data pointer first. `array.ctypes.data` takes ten times as long.
DATA_OFFSET, _word_at = object.__basicsize__, ctypes.c_int64.from_address
DTYPES: frozendict[Any, np.dtype[Any]] = frozendict(
    (kind, np.dtype(code)) for kind, code in ((U8, "u1"), (I32, "i4"), (int, "i8"), (float, "f8"))
)


def _per_class[R](function: Callable[[type[Struct]], R]) -> Callable[[type[Struct]], R]:
    return typing.cast("Any", functools.cache(function))  # mypy takes a class for unhashable


class Span[T]:
    """An address and a size. In a kernel it can be indexed, and `span + k` drops k items.

    Integers are read as int64 and floats as float64. A negative index does not wrap around.
    """

    __slots__ = ("address", "array", "size")

    def __init__(self, array: NDArray[Any], size: int) -> None:
        self.array, self.size = array, size
        self.address: int = _word_at(id(array) + DATA_OFFSET).value

    if typing.TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...
        def __add__(self, count: int) -> Self: ...


def span(array: NDArray[Any]) -> Span[Any]:
    """Lend a C-contiguous array to the kernels, flattened and without a copy."""
    if not array.flags.c_contiguous:
        raise TypeError("a span needs a C-contiguous array")
    return Span(array, array.size if array.dtype.names is None else len(array))


def item_dtype(annotation: Any) -> np.dtype[Any] | None:
    """Return the dtype of a span's items, or None for another annotation."""
    if typing.get_origin(annotation) is not Span:
        return None
    (item,) = annotation.__args__
    return DTYPES[item] if item in DTYPES else record_dtype(item)


def checked(value: Span[Any], dtype: Any) -> Span[Any]:
    """Return the span if its items are of a dtype."""
    if value.array.dtype is not dtype and value.array.dtype != dtype:
        raise TypeError(f"expected a span of {dtype}, not of {value.array.dtype}")
    return value


class Field(NamedTuple):
    """Where a field starts in its struct, in words, and what it holds."""

    word: int
    annotation: Any
    origin: Any


def is_struct(annotation: Any) -> bool:
    """Tell whether an annotation names a struct class."""
    return isinstance(annotation, type) and issubclass(annotation, Struct)


@_per_class
def layout(cls: type[Struct]) -> tuple[dict[str, Field], int]:
    """Return the fields of a struct and its size in words."""
    fields, words = {}, 0
    for name, annotation in typing.get_type_hints(cls).items():
        origin = typing.get_origin(annotation)
        fields[name] = Field(words, annotation, origin)
        words += layout(annotation)[1] if is_struct(annotation) else 2 if origin is Span else 1
    return fields, words


@_per_class
def record_dtype(cls: type[Struct]) -> np.dtype[Any]:
    """Return the NumPy dtype of an array of structs. It names their scalar fields."""
    fields, words = layout(cls)
    plain = {name: f for name, f in fields.items() if f.annotation in (int, float, bool)}
    formats = ["f8" if f.annotation is float else "i8" for f in plain.values()]
    offsets = [f.word * WORD for f in plain.values()]
    return np.dtype(
        {"names": list(plain), "formats": formats, "offsets": offsets, "itemsize": words * WORD}
    )


class Struct:
    """A record with annotated fields, zero at first, that kernels take by pointer.

    It keeps alive whatever Python stores in it. In a kernel, assigning a struct to an embedded
    field or to an item of a span copies it.
    """

    if typing.TYPE_CHECKING:
        _words: Any
        _address: int

    def __init__(self, **values: Any) -> None:
        self._bind((ctypes.c_int64 * layout(type(self))[1])())
        self.set(**values)

    def set(self, **values: Any) -> None:
        """Set fields. None leaves a pointer or a kernel unset, and so uncompiled."""
        for name, value in values.items():
            self.__setattr__(name, value)

    def _bind(self, words: Any) -> Self:
        fields, address = layout(type(self))[0], ctypes.addressof(words)
        self.__dict__.update(_fields=fields, _words=words, _address=address)
        return self

    if not typing.TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in vars(self).get("_fields", ()):
                raise AttributeError(name)
            word, annotation, origin = self._fields[name]
            if annotation is float:
                return ctypes.c_double.from_buffer(self._words, word * WORD).value
            if origin is not None:
                return None  # Python sees only the spans and pointers that it has set
            if annotation is int or annotation is bool:
                return self._words[word]
            words = (ctypes.c_int64 * layout(annotation)[1]).from_buffer(self._words, word * WORD)
            vars(self)[name] = object.__new__(annotation)._bind(words)
            return vars(self)[name]

        def __setattr__(self, name, value):
            word, annotation, origin = self._fields[name]
            if annotation is float:
                ctypes.c_double.from_buffer(self._words, word * WORD).value = value
            elif origin is None:
                self._words[word] = value
            else:
                if origin is Span:
                    self._words[word] = checked(value, _field_dtype(type(self), name)).address
                    self._words[word + 1] = value.size
                elif value is None:
                    self._words[word] = 0
                else:
                    self._words[word] = value.address if origin is Callable else value._address
                self.__dict__[name] = value


@functools.cache
def _field_dtype(cls: type[Struct], name: str) -> Any:
    return item_dtype(layout(cls)[0][name].annotation)


def span_of[S: Struct](structs: Sequence[S]) -> Span[S]:
    """Copy structs side by side. The caller keeps them alive, and with them what they point at."""
    memory = bytearray().join(struct._words for struct in structs)
    return span(np.frombuffer(memory, record_dtype(type(structs[0]))))
