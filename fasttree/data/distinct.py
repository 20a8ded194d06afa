"""Reduce a long column to codes and the few values behind them, so that Python sees only those."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from fasttree.kernels.distinct import Numbering, Strings, number_strings
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.arena import arena_for

type Codes = NDArray[np.signedinteger]

SHORT = 256  # rows that Python goes through sooner than a kernel is set up
GLANCE = 4096  # rows that usually show every value
ARROW_TEXT = "string", "large_string"


class Numberer:
    """Numbers the strings of one column, piece by piece. A missing one gets -1."""

    def __init__(self, n_rows: int) -> None:
        self.codes, self._done = np.zeros(n_rows, np.int64), 0
        self._state = Numbering(arena=arena_for(self))
        self._pieces: list[Any] = []  # the state points into them

    def _add(self, strings: Strings, n_rows: int, missing: Any = None) -> NDArray[np.int64]:
        codes, firsts = self.codes[self._done : self._done + n_rows], np.empty(n_rows, np.int64)
        self._done += n_rows
        if missing is not None:
            codes -= missing
        return firsts[: number_strings(self._state, strings, span(codes), span(firsts))]

    def add_text(self, data: Any, offsets: NDArray[Any], missing: Any) -> NDArray[np.int64]:
        """Take the strings between offsets in a buffer, and return the rows of the new ones."""
        self._pieces.append(data := np.frombuffer(data, np.uint8))
        origin, end = data.ctypes.data, data.ctypes.data + data.size
        strings = Strings(origin=origin, end=end, offsets=span(offsets))
        return self._add(strings, len(offsets) - 1, missing)

    def add_items(self, items: NDArray[Any], missing: Any = None) -> NDArray[np.int64]:
        """Take each item of a vector as its bytes, and return the rows of the new ones."""
        self._pieces.append(items)
        strings = Strings(origin=items.ctypes.data, end=byte_bounds(items)[1])
        strings.stride, strings.width = items.strides[0], items.itemsize
        return self._add(strings, len(items), missing)


def arrow_of(values: Any) -> Any:
    """Return the chunked array behind a pandas array, or None if it has none."""
    return values.__arrow_array__() if isinstance(values, pd.arrays.ArrowExtensionArray) else None


def is_ordered(values: Any) -> bool | None:
    """Tell whether a column of categories is ordered. Any other column gives None."""
    return getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "ordered", None)


def _of_arrow_text(arrow: Any) -> tuple[Codes, NDArray[Any]]:
    numberer, found = Numberer(len(arrow)), []
    for chunk in filter(len, arrow.cast("large_string").chunks):
        _, offsets, data = chunk.buffers()
        missing = chunk.is_null().to_numpy(zero_copy_only=False) if chunk.null_count else None
        offsets = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
        firsts = numberer.add_text(data or b"", offsets, missing)
        found.append(chunk.take(firsts).to_numpy(zero_copy_only=False))
    return numberer.codes, np.concatenate(found)


def _of_items(items: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    numberer = Numberer(len(items))
    return numberer.codes, items[numberer.add_items(items)]


def _of_objects(objects: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """Equal cells are often one object, and then their addresses spare Python most of them."""
    by_address = None
    if len(set(map(id, objects[: 4 * SHORT]))) < 3 * SHORT:
        by_address, objects = _of_items(objects)
    cells = objects.tolist()
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))
    found = np.fromiter(places, object, len(places))
    return codes if by_address is None else codes.take(by_address), found


def categories_of(values: Any) -> tuple[Codes, Any]:
    """Return the codes of a column of categories, and all of those, in their order."""
    arrow = arrow_of(values)
    if arrow is None:
        return values.codes, values.categories.array
    if any(chunk.dictionary.null_count for chunk in arrow.chunks):  # which Arrow cannot unify
        return distinct(pd.arrays.ArrowExtensionArray(arrow.cast(arrow.type.value_type)))
    whole = arrow.combine_chunks()
    codes = whole.indices.cast("int64").fill_null(-1).to_numpy()
    return codes, pd.arrays.ArrowExtensionArray(whole.dictionary)


def without_unused(codes: Codes, size: int) -> tuple[Codes, NDArray[np.bool_]]:
    """Renumber codes below `size` to skip those that do not occur, and mark those that do."""
    seen = np.zeros(size + 1, bool)  # the last is for -1
    for some in (codes[:GLANCE], codes[GLANCE:]):
        seen[some] = True
        if seen[:-1].all():
            return codes, seen[:-1]
    numbers = np.cumsum(seen, dtype=np.int32) - 1
    numbers[-1] = -1
    return numbers.take(codes), seen[:-1]


def distinct(values: Any) -> tuple[Codes, Any]:
    """Return codes, and an array of the values that they stand for. The code -1 is missing.

    That array may hold repeats and missing values.
    """
    if is_ordered(values) is not None:
        codes, found = categories_of(values)
        codes, used = without_unused(codes, len(found))
        return codes, found[used]
    arrow = arrow_of(values)
    if arrow is not None and arrow.type in ARROW_TEXT:
        if len(arrow) > SHORT:
            return _of_arrow_text(arrow)
        values = arrow.to_numpy()
    if len(values) <= SHORT:
        return np.arange(len(values)), values
    if isinstance(values, pd.arrays.StringArray) or values.dtype.kind == "T":
        values = np.asarray(values, object)
    if not isinstance(values, np.ndarray):
        return pd.factorize(values)
    return _of_objects(values) if values.dtype.kind == "O" else _of_items(values)
