"""A table of numbers as the kernels read it: in place, whatever its dtypes and layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels import columns as raw
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.memory import record_dtype

LETTERS = frozendict(f=raw.FLOAT, i=raw.SIGNED, u=raw.UNSIGNED, b=raw.UNSIGNED)


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    """Round extended precision, the one real dtype that kernels cannot read."""
    return array.astype(np.float64) if array.itemsize > 8 else array


def _kind(dtype: np.dtype[Any]) -> int:
    return LETTERS[dtype.kind] + dtype.itemsize + (0 if dtype.isnative else raw.SWAPPED)


class Table:
    """Columns of numbers, with NaN for missing. It keeps their memory alive and copies none.

    `matrix` is the plain 2-D array behind them, if there is one.
    """

    def __init__(self, source: NDArray[Any] | Sequence[NDArray[Any]] | Any) -> None:
        self.matrix: NDArray[Any] | None = None
        self.is_sparse = hasattr(source, "indptr")
        if self.is_sparse:
            self._from_sparse(source)
        elif isinstance(source, np.ndarray):
            self._from_matrix(source)
        else:
            self._from_columns(source)
        self.n_rows, self.n_features = self.columns.n_rows, self.columns.n_features

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.source,)

    def _from_sparse(self, matrix: Any) -> None:
        self.source = matrix
        self.columns = raw.Columns(
            n_rows=matrix.shape[0],
            n_features=matrix.shape[1],
            read=raw.read_sparse,
            row_starts=span(np.ascontiguousarray(matrix.indptr, np.int64)),
            indices=span(np.ascontiguousarray(matrix.indices, np.int32)),
            data=span(np.ascontiguousarray(matrix.data, np.float64)),
        )

    def _from_matrix(self, matrix: NDArray[Any]) -> None:
        self.source = matrix = _readable(matrix)
        dense = np.zeros(matrix.shape[1], record_dtype(raw.Column))
        steps = np.arange(matrix.shape[1])
        dense["address"] = matrix.ctypes.data + steps * matrix.strides[1]
        dense["stride"], dense["kind"] = matrix.strides[0], _kind(matrix.dtype)
        mask = getattr(matrix, "mask", None)
        if masked := isinstance(mask, np.ndarray):
            dense["mask"] = mask.ctypes.data + steps * mask.strides[1]
            dense["mask_stride"] = mask.strides[0]
        else:
            self.matrix = matrix
        self._describe(len(matrix), dense, not masked and _kind(matrix.dtype) in raw.COMMON_KINDS)

    def _from_columns(self, arrays: Sequence[NDArray[Any]]) -> None:
        self.source = arrays = [_readable(array) for array in arrays]
        fields = [(a.ctypes.data, a.strides[0], _kind(a.dtype), 0, 0) for a in arrays]
        common = all(field[2] in raw.COMMON_KINDS for field in fields)
        self._describe(len(arrays[0]), np.array(fields, record_dtype(raw.Column)), common)

    def _describe(self, n_rows: int, dense: NDArray[Any], common: bool) -> None:
        read = raw.read_common if common else raw.read_any
        self.columns = raw.Columns(
            n_rows=n_rows, n_features=len(dense), read=read, dense=span(dense)
        )

    def column(self, feature: int, rows: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Copy a column, or some of its rows, as float64."""
        rows = np.arange(self.n_rows, dtype=np.int32) if rows is None else rows.astype(np.int32)
        out = np.empty(len(rows))
        self.columns.read(self.columns, feature, 0, span(rows), len(rows), span(out))
        return out

    def row(self, row: int) -> NDArray[np.float64]:
        """Copy one row as float64."""
        return np.concatenate([self.column(j, np.array([row])) for j in range(self.n_features)])
