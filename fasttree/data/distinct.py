"""Reduce a long column to codes and the few values behind them, so that Python sees only those."""

import itertools
from collections import defaultdict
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
BLOCK = 1 << 15  # items that stay in the second-level cache
ARROW_TEXT = "string", "large_string"


def _number(numbering: Numbering, strings: Strings, codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number strings, and return the rows of the new ones."""
    firsts = np.empty(len(codes), np.int64)
    return firsts[: number_strings(numbering, strings, span(codes), span(firsts))]


def _new_numbering() -> Numbering:
    numbering = Numbering()
    numbering.arena = arena_for(numbering)
    return numbering


def arrow_of(values: Any) -> Any:
    """Return the chunked array behind a pandas array, or None if it has none."""
    return values.__arrow_array__() if isinstance(values, pd.arrays.ArrowExtensionArray) else None


def is_ordered(values: Any) -> bool | None:
    """Tell whether a column of categories is ordered. Any other column gives None."""
    return getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "ordered", None)


def _of_arrow_text(arrow: Any) -> tuple[Codes, NDArray[Any]]:
    numbering, codes, found = _new_numbering(), np.zeros(len(arrow), np.int64), []
    rest, chunks = codes, arrow.cast("large_string").chunks  # the numbering points into them
    for chunk in filter(len, chunks):
        own, rest = rest[: len(chunk)], rest[len(chunk) :]
        if chunk.null_count:
            own[chunk.is_null().to_numpy(zero_copy_only=False)] = -1
        _, offsets, data = chunk.buffers()
        strings = Strings(origin=data.address, end=data.address + data.size)
        strings.offsets = span(np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset))
        found.append(chunk.take(_number(numbering, strings, own)).to_numpy(zero_copy_only=False))
    return codes, np.concatenate(found)


def _of_items(items: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """Tell the items of a vector apart by their bytes."""
    strings = Strings(origin=items.ctypes.data, end=byte_bounds(items)[1])
    strings.stride, strings.width = items.strides[0], items.itemsize
    codes = np.zeros(len(items), np.int64)
    return codes, items[_number(_new_numbering(), strings, codes)]


def _of_objects(objects: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """Equal cells are often one object, and then their addresses spare Python most of them."""
    by_address = None
    if len(set(map(id, objects[: 4 * SHORT]))) < 3 * SHORT:
        by_address, objects = _of_items(objects)
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(places.__getitem__, objects.flat), np.int64, len(objects))
    found = np.fromiter(places, object, len(places))
    return codes if by_address is None else codes[by_address], found


def spread(of_found: NDArray[Any], codes: Codes) -> NDArray[Any]:
    """Return `of_found[codes]`. NumPy widens narrow codes first, which is quick in the cache."""
    out = np.empty(len(codes), of_found.dtype)
    for start in range(0, len(codes), BLOCK):
        out[start : start + BLOCK] = of_found[
            codes[start : start + BLOCK].astype(np.intp, copy=False)
        ]
    return out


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
    for start in range(0, len(codes), BLOCK):
        seen[codes[start : start + BLOCK].astype(np.intp)] = True
        if seen[:-1].all():
            return codes, seen[:-1]
    numbers = np.cumsum(seen, dtype=np.int32) - 1
    numbers[-1] = -1
    return spread(numbers, codes), seen[:-1]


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
