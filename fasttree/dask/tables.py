"""Join the tables of several partitions: by copying them, or by reading them where they lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.table import Table
from fasttree.estimators.validation import rows_of
from fasttree.kernels.cluster.stack import Stack, read_stacked
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.memory import span_of

FEWEST_STACKED_ROWS = 1 << 16  # smaller tables cost less to copy once than to visit one by one


def arrays_of(table: Table) -> list[NDArray[Any]]:
    """Return the arrays behind a dense table."""
    if isinstance(table, Stacked):
        return [array for part in table.parts for array in arrays_of(part)]
    return table.source if isinstance(table.source, list) else [table.source]


def concatenate(tables: Sequence[Table]) -> Table:
    """Copy the rows of some tables into one, unless there is only one."""
    if len(tables) == 1:
        return tables[0]
    sources = [table.source for table in tables]
    if all(isinstance(source, np.ndarray) for source in sources):
        return Table((np.ma if any(map(np.ma.isMaskedArray, sources)) else np).concatenate(sources))
    columns = (
        [t.source[j] if isinstance(t.source, list) else t.column(j) for t in tables]
        for j in range(tables[0].n_features)
    )
    return Table([np.concatenate(pieces) for pieces in columns])


class Stacked(Table):
    """Several tables, which the kernels read as one."""

    def __init__(self, parts: Sequence[Table]) -> None:
        self.parts, self.stops = parts, np.cumsum([part.n_rows for part in parts])
        self.n_rows, self.n_features = int(self.stops[-1]), parts[0].n_features
        self.matrix, self.is_sparse = None, False
        own = span_of([part.columns for part in parts])
        self._stack = Stack(parts=own, last_rows=span(self.stops - 1.0))
        self.columns = self._stack.columns
        self.columns.n_rows, self.columns.n_features = self.n_rows, self.n_features
        self.columns.dense = parts[0].columns.dense  # only its strides matter, to plan reads
        self.columns.read = read_stacked  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return Stacked, (self.parts,)


def stack(tables: Sequence[Table]) -> Table:
    """Return the rows of some tables as one, in the way that costs less."""
    small = sum(table.n_rows for table in tables) < FEWEST_STACKED_ROWS * len(tables)
    return concatenate(tables) if small or len(tables) == 1 else Stacked(tables)


def parts_of(table: Table) -> Sequence[Table]:
    """Return the plain tables behind one, which prediction walks faster."""
    return table.parts if isinstance(table, Stacked) else [table]


def take(table: Table, rows: NDArray[Any]) -> Table:
    """Copy some rows, which are in rising order, into a plain table."""
    if not isinstance(table, Stacked):
        return rows_of(table, rows)
    by_part = np.split(rows, np.searchsorted(rows, table.stops[:-1]))
    pieces = zip(table.parts, by_part, table.stops, strict=True)
    return concatenate([rows_of(part, own - (stop - part.n_rows)) for part, own, stop in pieces])
