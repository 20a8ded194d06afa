"""What the client and all shards have agreed on, and the kernels' job that follows from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.shards import Rows, Shard, changed
from fasttree.dask.targets import Fitted
from fasttree.data.schema import Schema
from fasttree.data.targets import Labels
from fasttree.engine import TreeParams
from fasttree.engine.job import Workspace
from fasttree.kernels import quantise
from fasttree.kernels.binning import Bins
from fasttree.kernels.cluster.shard import start
from fasttree.kernels.columns import Columns
from fasttree.kernels.edges import MAX_BINS
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.threads import Team
from fasttree.kernels.state import Rules

OF_ALL_ROWS = "low", "high", "coarse"  # the fields of `Bins` that no shard knows alone


@dataclass(frozen=True)
class Plan:
    """`model` is the model target of the leaves, and `costed` that of the splits.

    `n_rows` and `weight` are of the rows that have weight, and `bins` are those of no rows.
    """

    params: TreeParams
    schema: Schema
    model: Fitted
    costed: Fitted
    costs: NDArray[np.float64] | None
    row_bits: int
    n_rows: int
    weight: float
    many_levels: NDArray[np.uint8]
    bins: dict[str, Any]
    digests: frozenset[int]

    @property
    def criterion(self) -> str:
        """The criterion's name."""
        return self.params.criterion_for(self.model)

    @property
    def write(self) -> Any:
        """The kernel that writes entries."""
        return quantise.write_classes if isinstance(self.model, Labels) else quantise.write_values

    @property
    def uncoded(self) -> NDArray[np.bool_]:
        """Which columns have too many levels for codes."""
        return self.schema.n_levels > MAX_BINS

    def check(self, shard: Shard) -> None:
        """Refuse a shard that was made again from other rows: no sum would fit it."""
        if shard.digest not in self.digests:
            raise changed()

    def target_of(self, rows: Rows) -> Fitted:
        """Return what the splits of some rows are fitted to."""
        return rows.outcomes.scaled(self.costs).like(self.costed)

    def rules(self) -> Rules:
        """Resolve the parameters for all rows."""
        width = self.schema.n_features
        return self.params.rules(self.schema, self.costed, self.n_rows, self.weight, width)

    def workspace(self, target: Fitted, rules: Rules, bins: Bins, row_bits: int) -> Workspace:
        """Return a job for all features."""
        space, n_levels = Workspace(), self.schema.n_levels
        branching = bool(self.params.multiway)
        space.describe(
            target, self.criterion, rules, n_levels, self.many_levels, row_bits, branching, bins
        )
        space.choose_features(np.arange(self.schema.n_features))
        return space

    def summing(self, shard: Shard | None, target: Fitted | None = None) -> Workspace:
        """Return a one-thread job for a shard or the client, whose histograms are laid out alike.

        Such a histogram is one page, and has a cell for every level of every column.
        """
        fields = self.bins
        if shard:
            self.check(shard)
            fields = shard.bins | {name: self.bins[name] for name in OF_ALL_ROWS}
        bins = Bins(**{k: span(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()})
        space = self.workspace(target or self.costed, self.rules(), bins, self.row_bits)
        job, width = space.job, cell_width(space)
        page = job.histogram_size // width
        places, size = job.places.array, page * (int(job.pages.array.max()) + 1)
        places += page * job.pages.array
        for feature in np.flatnonzero(self.uncoded):
            places[feature], size = size, size + int(self.schema.n_levels[feature]) + 1
        job.histogram_size = size * width
        job.columns = shard.table.columns if shard else Columns(n_features=self.schema.n_features)
        job.team, job.node_arena = Team(size=1), job.arena
        space.choose_rows(None, 0)
        job.n_entries = self.n_rows
        start(job)
        return space


def cell_width(space: Workspace) -> int:
    """Return the lanes of one cell."""
    return space.job.layout.lanes * space.job.root.units.n_slots
