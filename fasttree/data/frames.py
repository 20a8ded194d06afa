"""Take any table apart: into a numeric matrix, a sparse matrix, or named columns."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy import narwhals as nw

from fasttree.data.limits import MAX_COLUMNS, MAX_ROWS, check_limit


class Frame(NamedTuple):
    """Either `matrix` or `columns` is set. A column is a NumPy, pandas or Polars vector."""

    names: list[Hashable] | None
    shape: tuple[int, int]
    matrix: Any = None
    columns: list[Any] | None = None

    def column(self, index: int) -> Any:
        """Return one column as a NumPy or pandas array."""
        if self.columns is not None:
            return as_array(self.columns[index])
        if not isinstance(self.matrix, np.ndarray):
            raise TypeError("a sparse X cannot have category, date or duration columns")
        return as_array(self.matrix[:, index])


def is_sparse(value: Any) -> bool:
    """Tell whether a value is a SciPy sparse matrix or array, without importing SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _from_polars(native: Any) -> Any:
    """Convert a Polars column without Arrow, which Polars does not require."""
    column = nw.from_native(native, series_only=True)
    dtype = column.dtype
    if dtype.is_nested():
        return pd.array(column.to_list(), dtype=object).to_numpy()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        if dtype != nw.Enum:
            column = column.cast(nw.String)
            column = column.cast(nw.Enum(column.unique().drop_nulls().to_list()))
        codes = column.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
        levels = list(column.dtype.categories)
        return pd.Categorical.from_codes(codes, levels, ordered=dtype == nw.Enum)
    if dtype == nw.Datetime and dtype.time_zone:  # type: ignore[attr-defined]
        return pd.array(native.to_numpy()).tz_localize("UTC").tz_convert(dtype.time_zone)  # type: ignore[attr-defined]
    return native.to_numpy()


def as_array(column: Any) -> Any:
    """Return a vector of any library as a NumPy array or a pandas extension array."""
    if isinstance(column, pd.Series | pd.Index):
        return (
            column.to_numpy()
            if isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
            else column.array
        )
    if isinstance(column, np.ma.MaskedArray):
        return pd.Series(column).to_numpy() if column.mask.any() else column.data
    if _library(column) == "polars":
        return _from_polars(column)
    if _library(column) == "pyarrow":
        return pd.arrays.ArrowExtensionArray(column)
    return column


def _from_sparse(matrix: Any, names: list[Hashable] | None) -> Frame:
    if matrix.ndim != 2:
        raise ValueError("X must have two dimensions. Reshape your data to (rows, columns)")
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported in X")
    _check_shape(matrix.shape)
    matrix = matrix.tocsr()
    type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape).check_format()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Frame(names, matrix.shape, matrix)


def _from_array(X: Any) -> Frame:
    try:
        matrix = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
        if matrix.dtype.kind in "US" and not isinstance(X, np.ndarray):
            matrix = np.array(X, dtype=object)  # or else the numbers beside text would become text
    except ValueError as error:
        matrix = np.array(X, dtype=object)
        if matrix.ndim != 2:
            raise ValueError("the rows of X differ in length") from error
    if matrix.dtype.names:
        return _take_apart(pd.DataFrame(matrix))
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table with two dimensions, not {matrix.ndim}. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row"
        )
    if matrix.dtype.kind in "fiub":
        return Frame(None, matrix.shape, matrix)
    return Frame(None, matrix.shape, columns=list(matrix.T))


def _take_apart(X: Any) -> Frame:
    if isinstance(X, pd.DataFrame):
        columns = [column for _, column in X.items()]
        if columns and all(
            isinstance(c.dtype, pd.SparseDtype) and c.dtype.fill_value == 0 for c in columns
        ):
            return _from_sparse(X.sparse.to_coo(), list(X.columns))
        return Frame(list(X.columns), X.shape, columns=columns)
    if is_sparse(X):
        return _from_sparse(X, None)
    if isinstance(X, Mapping):
        return _take_apart(pd.DataFrame(X))
    if _library(X) == "dask":
        raise TypeError("X is a Dask collection: use fasttree.dask, or compute it first")
    if _library(X) in ("polars", "pyarrow"):
        batch = type(X).__name__ == "RecordBatch"
        table = nw.from_native(sys.modules["pyarrow"].table(X) if batch else X, eager_only=True)
        return Frame(
            list(table.columns), table.shape, columns=[c.to_native() for c in table.iter_columns()]
        )
    return _from_array(X)


def _check_shape(shape: tuple[int, int]) -> None:
    check_limit("rows", shape[0], MAX_ROWS)
    check_limit("columns", shape[1], MAX_COLUMNS)
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def take_apart(X: Any) -> Frame:
    """Return the parts of an array, a list of rows, a sparse matrix or a data frame."""
    frame = _take_apart(X)
    _check_shape(frame.shape)
    return frame
