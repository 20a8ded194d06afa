"""A shard: the rows of some partitions on one worker, encoded and binned once."""

import copy
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.tables import arrays_of, stack, take
from fasttree.dask.targets import Fitted, Outcomes, joined
from fasttree.data.bins import Binner, sample_rows
from fasttree.data.limits import MAX_ROWS, check_limit
from fasttree.data.schema import Schema
from fasttree.data.table import Table
from fasttree.engine.growing import MANY_LEVELS
from fasttree.kernels.binning import Bins
from fasttree.kernels.runtime import Span
from fasttree.kernels.runtime.memory import layout
from fasttree.kernels.runtime.threads import Team

DIGESTED_ROWS = 256


@dataclass(frozen=True)
class Recipe:
    """What all shards are made by. `factors` are those of `class_weight`."""

    schema: Schema
    binner: Binner
    model: Fitted
    factors: NDArray[np.float64] | None


@dataclass(frozen=True)
class Rows:
    """Rows of the table, with their outcomes."""

    table: Table
    outcomes: Outcomes

    def __sizeof__(self) -> int:
        arrays = [*arrays_of(self.table), self.outcomes.cells, self.outcomes.weight]
        return sum(array.nbytes for array in arrays if array is not None)

    def take(self, rows: NDArray[Any]) -> Rows:
        """Copy some rows, which are in rising order."""
        return Rows(take(self.table, rows), self.outcomes.take(rows))


@dataclass(frozen=True)
class Shard(Rows):
    """Rows that have weight, with the fields of their `Bins`, and a checksum of a few of them."""

    bins: dict[str, Any]
    digest: int

    def __sizeof__(self) -> int:
        return super().__sizeof__() + sum(np.asarray(own).nbytes for own in self.bins.values())


def fields_of(bins: Bins) -> dict[str, Any]:
    """Return bins as arrays and numbers, which can be pickled as addresses cannot."""
    values = {name: getattr(bins, name) for name in layout(Bins)[0]}
    return {k: v.array if isinstance(v, Span) else v for k, v in values.items() if v is not None}


def _digest(rows: Rows) -> int:
    few = rows.take(sample_rows(rows.table.n_rows, DIGESTED_ROWS))
    digest = rows.table.n_rows
    for array in (*arrays_of(few.table), few.outcomes.cells):
        digest = zlib.crc32(array.tobytes(), digest)
    return digest


def make_shard(recipe: Recipe, *inputs: Any) -> Shard | None:
    """Encode and bin partitions, each followed by its `Checked` target, unless none has weight."""
    tables = [recipe.schema.encode(part) for part in inputs[::2]]
    outcomes = [checked.outcomes(recipe.model) for checked in inputs[1::2]]
    if [table.n_rows for table in tables] != [len(own.cells) for own in outcomes]:
        raise changed()
    check_limit("rows in one shard", sum(table.n_rows for table in tables), MAX_ROWS)
    rows = Rows(stack(tables), joined(outcomes).scaled(recipe.factors))
    if (weight := rows.outcomes.weight) is not None and not weight.all():
        if not weight.any():
            return None
        rows = rows.take(np.flatnonzero(weight))
    binner = copy.copy(recipe.binner)
    binner.table = rows.table
    bins = binner.new_bins(rows.table.n_rows)
    binner.encode(Team(size=1), bins, np.arange(rows.table.n_features))
    return Shard(rows.table, rows.outcomes, fields_of(bins), _digest(rows))


def changed() -> ValueError:
    """Return the error for a partition that Dask computed again, with another result."""
    return ValueError(
        "a partition held other rows when it was computed again: "
        "write the data to files, or seed whatever shuffles or samples it"
    )


class Report(NamedTuple):
    """What the client learns of a shard.

    `weights` has a `weight_range` without the classes' costs and one with them. `levels` has, for
    each column of many levels, enough of those that the shard holds to tell whether they are many.
    """

    n_rows: int
    n_bytes: int
    digest: int
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    weights: list[tuple[float, float, float]]
    levels: dict[int, set[int]]


def report(shard: Shard | None, recipe: Recipe, costs: NDArray[np.float64] | None) -> Report | None:
    """Describe a shard."""
    if shard is None:
        return None
    levels = {}
    for feature in np.flatnonzero(recipe.schema.n_levels > MANY_LEVELS).tolist():
        column = shard.table.column(feature)
        counts = np.bincount(column[~np.isnan(column)].astype(np.int64))
        levels[feature] = set(np.flatnonzero(counts)[: MANY_LEVELS + 1].tolist())
    weights = [shard.outcomes.scaled(factors).weight_range() for factors in (None, costs)]
    ranges = shard.bins["low"], shard.bins["high"]
    return Report(
        shard.table.n_rows, Rows.__sizeof__(shard), shard.digest, *ranges, weights, levels
    )
