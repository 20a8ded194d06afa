"""Take any table apart: into a numeric matrix, a sparse matrix, or named columns."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fasttree.data.distinct import SHORT, without_unused
from fasttree.data.limits import MAX_COLUMNS, MAX_ROWS, check_limit

# A table this small is copied into a matrix sooner than its columns are taken one by one.
FEW_ROWS, FEW_CELLS = 1 << 12, 1 << 22
# The types that each library puts in one matrix without rounding more than float64 does.
POLARS_NUMBERS = (
    "Float64",
    "Float32",
    "Int64",
    "Int32",
    "Int16",
    "Int8",
    "UInt32",
    "UInt16",
    "UInt8",
)
ARROW_NUMBERS = frozenset({2, 3, 4, 5, 6, 7, 9, 11, 12})  # the same, by the ids of Arrow's format


class Frame(NamedTuple):
    """Either `matrix` or `columns` is set. A column is a vector of any library."""

    names: Sequence[Hashable] | None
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


def _polars_text(column: Any) -> pd.Categorical[Any]:
    """Encode strings or categories without Arrow, which Polars does not require."""
    pl = sys.modules["polars"]
    if column.dtype == pl.String:
        column = column.cast(pl.Categorical(pl.Categories.random()))
    physical = column.cat.physical()
    codes = physical.cast(pl.Int32).fill_null(-1).to_numpy()
    codes, used = without_unused(codes, codes.max() + 1)  # other columns may share the categories
    levels = pl.Series(np.flatnonzero(used), dtype=physical.dtype).cat.to(column.dtype).to_list()
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object), validate=False)


def _from_polars(column: Any) -> Any:
    pl, dtype = sys.modules["polars"], column.dtype
    if dtype.is_nested():
        return np.fromiter(column.to_list(), object, len(column))
    if isinstance(dtype, pl.Enum):
        codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        levels = pd.Index(dtype.categories.to_list(), dtype=object)
        return pd.Categorical.from_codes(codes, levels, ordered=True)
    if isinstance(dtype, pl.String | pl.Categorical) and len(column) > SHORT:
        return _polars_text(column)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128):
        column = column.cast(pl.Float64)
    return column.to_numpy()


def _unmasked(array: Any) -> Any:
    """Return a masked array's data, with missing values in the masked cells."""
    mask, kind = np.ma.getmaskarray(array), array.dtype.kind
    if not mask.any():
        return array.data
    if kind in "fmM":
        return array.filled(np.nan if kind == "f" else array.dtype.type("NaT", "s"))
    return np.where(mask, None, array.data.astype(object))


def as_array(column: Any) -> Any:
    """Return a vector of any library as a NumPy array or a pandas extension array."""
    if isinstance(column, pd.Series | pd.Index):
        dtype = column.dtype
        if isinstance(dtype, pd.SparseDtype):
            return np.asarray(column)
        return (
            column.values
            if isinstance(dtype, np.dtype) and dtype.kind not in "mM"
            else column.array
        )
    if isinstance(column, np.ma.MaskedArray):
        return _unmasked(column)
    library = _library(column)
    if library == "polars":
        return _from_polars(column)
    if library != "pyarrow":
        return column
    unknown_to_pandas = column.type == "string_view"
    return pd.arrays.ArrowExtensionArray(
        column.cast("large_string") if unknown_to_pandas else column
    )


def _from_sparse(matrix: Any, names: Sequence[Hashable] | None) -> Frame:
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
        columns = [matrix[name] for name in matrix.dtype.names]
        if all(column.ndim == 1 for column in columns):
            return Frame(list(matrix.dtype.names), (len(matrix), len(columns)), columns=columns)
        raise ValueError("X must be a vector of records whose fields hold one value each")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table with two dimensions, not {matrix.ndim}. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row"
        )
    if matrix.dtype.kind in "fiub":
        return Frame(None, matrix.shape, matrix)
    return Frame(None, matrix.shape, columns=list(matrix.T))


def _is_one_block(X: pd.DataFrame) -> bool:
    """Tell whether pandas holds a frame as one matrix, and so hands that out without a copy."""
    return bool(np.may_share_memory(X.iloc[:1].to_numpy(), X.iloc[:1, 0].to_numpy()))


def is_small(shape: tuple[int, int]) -> bool:
    """Tell whether a table is worth copying to save work on each column."""
    return 0 < shape[0] <= FEW_ROWS and 0 < shape[0] * shape[1] <= FEW_CELLS


def _from_pandas(X: pd.DataFrame, as_numbers: bool) -> Frame:
    names, dtypes, shape = X.columns.tolist(), set(X.dtypes.values), X.shape
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        alike = len(dtypes) == 1 and np.dtype(bool) not in dtypes
        if alike and (is_small(shape) or _is_one_block(X)):
            return Frame(names, shape, X.to_numpy())
        if as_numbers and is_small(shape):
            return Frame(names, shape, X.to_numpy(np.float64))
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value in (0,) for d in dtypes):
        return _from_sparse(X.sparse.to_coo(), names)  # type: ignore[attr-defined]
    return Frame(names, shape, columns=[column for _, column in X.items()])


def _polars_numbers(X: Any) -> bool:
    return all(kind.__name__ in POLARS_NUMBERS for kind in set(map(type, X.dtypes)))


def _from_polars_frame(X: Any, as_numbers: bool) -> Frame:
    if as_numbers and is_small(X.shape) and _polars_numbers(X):
        return Frame(X.columns, X.shape, X.to_numpy())
    return Frame(X.columns, X.shape, columns=X.get_columns())


def _from_arrow_table(X: Any, as_numbers: bool) -> Frame:
    schema, shape = X.schema, (X.num_rows, X.num_columns)
    if as_numbers and is_small(shape) and {kind.id for kind in schema.types} <= ARROW_NUMBERS:
        return Frame(schema.names, shape, X.to_tensor(null_to_nan=True).to_numpy())
    return Frame(schema.names, shape, columns=X.columns)


def _take_apart(X: Any, as_numbers: bool) -> Frame:
    library = _library(X)
    if isinstance(X, pd.DataFrame):
        return _from_pandas(X, as_numbers)
    if library == "polars" and hasattr(X, "get_columns"):
        return _from_polars_frame(X, as_numbers)
    if library == "pyarrow" and hasattr(X, "column_names"):
        return _from_arrow_table(X, as_numbers)
    if is_sparse(X):
        return _from_sparse(X, None)
    if isinstance(X, Mapping):
        return _from_pandas(pd.DataFrame(X), as_numbers)
    if library == "dask":
        raise TypeError("X is a Dask collection: use fasttree.dask, or compute it first")
    if library == "polars" and hasattr(X, "collect"):
        raise TypeError("X is a lazy frame: collect it first")
    return _from_array(X)


def _check_shape(shape: tuple[int, int]) -> None:
    check_limit("rows", shape[0], MAX_ROWS)
    check_limit("columns", shape[1], MAX_COLUMNS)
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def take_apart(X: Any, as_numbers: bool = False) -> Frame:
    """Return the parts of an array, a list of rows, a sparse matrix or a data frame.

    With `as_numbers`, numbers and booleans need not keep their dtypes.
    """
    frame = _take_apart(X, as_numbers)
    _check_shape(frame.shape)
    return frame
