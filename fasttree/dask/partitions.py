"""Take Dask collections apart, and give each partition of X its rows of y and of the weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import Delayed

from fasttree.dask.tasks import constant, fetch, keep, task
from fasttree.data.targets import check_length, outputs_of

COLLECTIONS = da.Array, dd.DataFrame, dd.Series
NAMES = "the target y", "sample_weight"


def whole_rows(X: Any) -> Any:
    """Return a table whose partitions hold whole rows."""
    if not isinstance(X, COLLECTIONS):
        raise TypeError(f"X must be a Dask array or data frame, not a {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError("X must be a table with two dimensions: a Dask array or data frame")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def partitions_of(collection: Any) -> list[Delayed]:
    """Return a task for each partition of rows."""
    return list(np.ravel(collection.to_delayed()))


def rows_of(values: Any, rows: Any) -> Any:
    """Return some rows of a pandas or NumPy object, by position."""
    return values.iloc[rows] if isinstance(values, pd.Series | pd.DataFrame) else values[rows]


def _parts(values: Any, name: str) -> list[Delayed]:
    """Return the partitions of a vector or a table, or none if it is no Dask collection."""
    if not is_dask_collection(values):
        return []
    if not isinstance(values, COLLECTIONS) or values.ndim not in (1, 2):
        raise ValueError(f"{name} must be a vector or a table: a Dask array, series or data frame")
    return partitions_of(whole_rows(values) if values.ndim == 2 else values)


def _join(*parts: Any, cuts: Sequence[slice]) -> Any:
    pieces = [rows_of(part, cut) for part, cut in zip(parts, cuts, strict=True)]
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], pd.Series | pd.DataFrame):
        return pd.concat(pieces)
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)


def _recut(parts: list[Delayed], sizes: list[int], stretches: list[range]) -> list[Delayed]:
    """Return a task for each stretch of rows. It reads only the partitions that overlap it."""
    stops, joined = np.cumsum(sizes), []
    for rows in stretches:
        first, last = np.searchsorted(stops, [rows[0], rows[-1]], side="right")
        starts = {j: stops[j] - sizes[j] for j in range(first, last + 1) if sizes[j]}
        cuts = [slice(max(rows.start - at, 0), rows.stop - at) for at in starts.values()]
        joined.append(task(_join, *(parts[j] for j in starts), cuts=cuts))
    return joined


def _deal(values: Any, name: str, stretches: list[range]) -> list[Any]:
    """Return each stretch of something that the client holds."""
    if name != NAMES[0] and (values is None or np.isscalar(values)):
        return [values] * len(stretches)
    columns = outputs_of(values, "y" if name == NAMES[0] else name)
    whole = columns[0] if len(columns) == 1 else pd.DataFrame(dict(enumerate(columns)))
    check_length(name, len(whole), stretches[-1].stop)
    return [constant(rows_of(whole, slice(rows.start, rows.stop))) for rows in stretches]


def _reordered(part: Any, values: Any) -> bool:
    """Tell whether two pandas objects have the same index in different orders."""
    first, second = (getattr(own, "index", None) for own in (part, values))
    if not (isinstance(first, pd.Index) and isinstance(second, pd.Index)) or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


def _pair(part: Any, y: Any, weight: Any, function: Callable[..., Any]) -> Any:
    for name, values in zip(NAMES, (y, weight), strict=True):
        if _reordered(part, values):
            raise ValueError(
                f"a partition of {name} has the index of X's, but in another order. Rows are "
                "matched by position, so take X and y from one persisted data frame"
            )
    return function(part, y, weight)


class Aligned(NamedTuple):
    """The partitions that have rows, and the same rows of y and of the weights."""

    parts: list[Delayed]
    y: list[Any]
    weight: list[Any]
    n_rows: int

    def each(self, function: Callable[[Any, Any, Any], Any]) -> list[Delayed]:
        """Return the task `function(partition, y, weight)` for each partition."""
        inputs = zip(self.parts, self.y, self.weight, strict=True)
        return [task(_pair, *own, function=function) for own in inputs]


def align(parts: list[Delayed], y: Any, weight: Any) -> Aligned:
    """Keep some partitions, and cut y and the weights as they are cut. Rows match by position."""
    groups = [parts, *map(_parts, (y, weight), NAMES, strict=True)]
    kept = iter(keep([part for group in groups for part in group]))
    groups = [[next(kept) for _ in group] for group in groups]
    lengths = iter(fetch([task(len, part) for group in groups for part in group]))
    sizes, *others = ([next(lengths) for _ in group] for group in groups)
    stops = np.cumsum(sizes).tolist()
    if not stops[-1]:
        raise ValueError("X has no rows")
    stretches = [range(stop - n, stop) for n, stop in zip(sizes, stops, strict=True) if n]
    cut = []
    for name, given, group, own in zip(NAMES, (y, weight), groups[1:], others, strict=True):
        if group:
            check_length(name, sum(own), stops[-1])
        cut.append(_recut(group, own, stretches) if group else _deal(given, name, stretches))
    filled = [part for part, n in zip(groups[0], sizes, strict=True) if n]
    return Aligned(filled, cut[0], cut[1], stops[-1])
