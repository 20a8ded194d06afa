"""Read raw values where the user keeps them, in any dtype and layout, as float64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasttree.kernels.runtime import I32, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import (
    byte_swap,
    item_size,
    peek,
    prefetch,
    shift_right,
    span_at,
)

# A column's kind is its dtype's letter and size, plus SWAPPED for a foreign byte order.
FLOAT, SIGNED, UNSIGNED, SWAPPED = 0x10, 0x20, 0x30, 0x100
SIZE, LETTER = 0xF, 0xF0
COMMON_KINDS = FLOAT + 4, FLOAT + 8, SIGNED + 4, SIGNED + 8
TILE = 128  # rows of a row-major table whose cache lines stay in the first cache


class Column(Struct):
    """Where a column's values lie, and its mask of missing cells if it has one."""

    address: int
    stride: int
    kind: int
    mask: int
    mask_stride: int


class Columns(Struct):
    """A table of numbers: strided columns, or a sparse matrix by rows with sorted indices.

    `read(columns, feature, first, rows, n, out)` reads the cells at `first + rows[:n]`, or if
    `rows` is empty the n cells from `first` on.
    """

    n_rows: int
    n_features: int
    read: Callable[[Columns, int, int, Span[I32], int, Span[float]], None]
    dense: Span[Column]
    row_starts: Span[int]
    indices: Span[I32]
    data: Span[float]


@inline
def _row(rows: Span[I32], i: int) -> int:
    return rows[i] if rows.size else i


@inline
def _gather(
    kind: Any, column: Column, first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    stride = column.stride
    start = column.address + first * stride
    size = item_size(span_at(kind, 0, 0))
    if rows.size:
        for i in range(n):
            out[i] = float(peek(start + rows[i] * stride, kind))
    elif stride == size:  # as a constant, it lets the loop vectorise
        for i in range(n):
            out[i] = float(peek(start + i * size, kind))
    else:
        for i in range(n):
            out[i] = float(peek(start + i * stride, kind))


@kernel
def read_common(
    columns: Columns, feature: int, first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    """Read a column of one of `COMMON_KINDS`."""
    column = columns.dense[feature]
    if column.kind == FLOAT + 4:
        _gather(np.float32, column, first, rows, n, out)
    elif column.kind == FLOAT + 8:
        _gather(np.float64, column, first, rows, n, out)
    elif column.kind == SIGNED + 4:
        _gather(np.int32, column, first, rows, n, out)
    else:
        _gather(np.int64, column, first, rows, n, out)


@inline
def _decode_float(bits: int, size: int) -> float:
    """Decode an IEEE 754 number of 2, 4 or 8 bytes."""
    digits = 10 if size == 2 else 23 if size == 4 else 52
    top = (1 << (8 * size - 1 - digits)) - 1
    exponent, fraction = (bits >> digits) & top, bits & ((1 << digits) - 1)
    if exponent == top:
        value = math.nan if fraction else math.inf
    else:
        significand = fraction + ((exponent > 0) << digits)
        value = math.ldexp(float(significand), max(exponent, 1) - (top >> 1) - digits)
    return -value if (bits >> (8 * size - 1)) & 1 else value


@inline
def _decode(address: int, kind: int) -> float:
    """Read one value of any kind, the slow way."""
    size = kind & SIZE
    spare = 64 - 8 * size
    if size == 2:
        bits = peek(address, np.uint16)
    else:
        bits = peek(address, np.uint32) if size == 4 else peek(address, np.int64)
    if kind & SWAPPED:
        bits = shift_right(byte_swap(bits), spare)
    if kind & LETTER == FLOAT:
        return _decode_float(bits, size)
    return float((bits << spare) >> spare) if kind & LETTER == SIGNED else float(np.uint64(bits))


@kernel
def read_any(
    columns: Columns, feature: int, first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    """Read a dense column of any kind, masked or not."""
    column = columns.dense[feature]
    if column.kind in COMMON_KINDS:
        read_common(columns, feature, first, rows, n, out)
    elif column.kind == UNSIGNED + 1:
        _gather(np.uint8, column, first, rows, n, out)
    elif column.kind == SIGNED + 1:
        _gather(np.int8, column, first, rows, n, out)
    elif column.kind == SIGNED + 2:
        _gather(np.int16, column, first, rows, n, out)
    else:
        for i in range(n):
            out[i] = _decode(column.address + (first + _row(rows, i)) * column.stride, column.kind)
    if column.mask:
        for i in range(n):
            if peek(column.mask + (first + _row(rows, i)) * column.mask_stride, np.uint8):
                out[i] = math.nan


@inline
def sparse_cell(columns: Columns, row: int, feature: int) -> float:
    """Look one cell of a sparse matrix up."""
    indices, at, stop = columns.indices, columns.row_starts[row], columns.row_starts[row + 1]
    if at == stop:
        return 0.0
    left = stop - at
    while left > 1:
        half = left >> 1
        at += half * (indices[at + half] <= feature)
        left -= half
    return columns.data[at] if indices[at] == feature else 0.0


@kernel
def read_sparse(
    columns: Columns, feature: int, first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    """Read a column of a sparse matrix."""
    for i in range(n):
        out[i] = sparse_cell(columns, first + _row(rows, i), feature)


@kernel
def read_block(
    columns: Columns, features: Span[int], first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    """Read n rows of some dense features into equal stretches of `out`, fetching each line once."""
    pitch = out.size // features.size
    step = TILE if abs(columns.dense[features[0]].stride) > 8 else max(n, 1)
    low, middle, high = features[0], features[features.size >> 1], features[features.size - 1]
    for at in range(0, n, step):
        size = min(step, n - at)
        start, tile = (first, rows + at) if rows.size else (first + at, rows)
        for j in range(features.size):
            for i in range(at + size + j, min(at + 2 * size, n), features.size):  # the next tile
                for feature in (low, middle, high):
                    column = columns.dense[feature]
                    prefetch(column.address + (first + _row(rows, i)) * column.stride)
            columns.read(columns, features[j], start, tile, size, out + (j * pitch + at))


@inline
def in_order() -> Span[I32]:
    """Return the `rows` that stand for consecutive ones."""
    return span_at(np.int32, 0, 0)
