"""Apply a model to each partition, lazily."""

import copy
from typing import Any

import dask.array as da
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from fasttree.dask.partitions import whole_rows
from fasttree.dask.tasks import constant


def for_workers(model: Any) -> Delayed:
    """Put a model in the graph once. Each task has one thread, as Dask runs several at a time."""
    model = copy.copy(model)
    model.n_jobs = 1
    return constant(model)


def _of_block(
    block: Any, model: Any, method: str, empty: NDArray[Any], item: int | None
) -> NDArray[Any]:
    if not len(block):
        return empty
    result = getattr(model, method)(block)
    return result if item is None else result[item]


def _as_pandas(values: NDArray[Any], index: pd.Index[Any], columns: Any) -> Any:
    if values.ndim == 1:
        return pd.Series(values, index, values.dtype if values.dtype.kind != "U" else object)
    return pd.DataFrame(
        values, index, columns, values.dtype if values.dtype.kind != "U" else object
    )


def _of_frame(frame: pd.DataFrame, model: Any, names: Any, **how: Any) -> Any:
    return _as_pandas(_of_block(frame, model, **how), frame.index, names)


def lazily(
    X: Any,
    model: Delayed,
    method: str,
    empty: NDArray[Any],
    names: Any = None,
    item: int | None = None,
) -> Any:
    """Return a method's results, which are like `empty`, as a collection cut like X.

    For a data frame that is a series, or a frame whose columns have the `names`. `item` picks
    from a result that is a list.
    """
    X, how = whole_rows(X), {"method": method, "empty": empty, "item": item}
    if isinstance(X, da.Array):
        axes = dict(zip("k", empty.shape[1:], strict=False))
        return da.blockwise(
            _of_block,
            ("i", *axes),
            *(X, "ij", model, None),
            new_axes=axes,
            concatenate=True,
            meta=empty,
            dtype=empty.dtype,
            **how,
        )
    meta = _as_pandas(empty, X._meta.index, names)
    return X.map_partitions(_of_frame, model, names=names, meta=meta, **how)
