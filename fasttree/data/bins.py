"""Bin a table: sample it, choose edges, and encode every cell, in parallel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.table import Table
from fasttree.kernels import binning
from fasttree.kernels.binning import BAND, BLOCK, BLOCK_PITCH, CODES, GROUP, Binning, Bins
from fasttree.kernels.edges import MAX_BINS
from fasttree.kernels.lookup import FINEST_SHIFT, TABLE, Scale
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.arena import LINE
from fasttree.kernels.runtime.memory import record_dtype
from fasttree.kernels.runtime.threads import Team, run_tasks, team_for

FEWEST_SAMPLED, MOST_SAMPLED = 2048, 32768
SAMPLED_SHARE = 32
LOOSE_ROWS = 1 << 14  # enough to repay snapping the edges
TASKS_PER_THREAD = 8
FEWEST_TASK_ROWS = 8 * BLOCK  # so that filling a task's tables is a small part of it


def sample_rows(n_rows: int, size: int) -> NDArray[np.int32]:
    """Return one row from each of `size` equal stretches, always the same, but not periodic."""
    if size >= n_rows:
        return np.arange(n_rows, dtype=np.int32)
    steps = np.arange(size)
    return ((steps + steps * steps * 0.6180339887498949 % 1) * (n_rows / size)).astype(np.int32)


class Binner:
    """Edges for each feature, and the codes of one table under them."""

    def __init__(
        self,
        table: Table,
        n_levels: NDArray[np.int64],
        n_rows: int | None = None,
        even: bool = False,
    ) -> None:
        self.table, self.n_levels, self.even = table, n_levels, even
        width = table.n_features
        # A value and the gap below it can take a bin each.
        self.pitch = min(CODES, max(2 * (n_rows or table.n_rows), int(n_levels.max())) + 2)
        self.edges = np.full((width, self.pitch), np.inf)
        self.n_bins = np.ones(width, np.int64)
        self.scales, self.direct = (
            np.zeros(width, record_dtype(Scale)),
            np.zeros((width, 2), np.int64),
        )
        self.scales["shift"] = FINEST_SHIFT
        for feature in np.flatnonzero((n_levels > 0) & (n_levels <= MAX_BINS)):
            count = self.n_bins[feature] = n_levels[feature]
            self.edges[feature, : count - 1] = np.arange(count - 1)
            self.scales["centre"][feature] = count // 2

    def _state(self, features: NDArray[np.int64], **fields: Any) -> Binning:
        return Binning(
            columns=self.table.columns,
            features=span(features),
            edges=span(self.edges),
            scales=span(self.scales),
            direct=span(self.direct),
            even=self.even,
            **fields,
        )

    def sample(
        self, team: Team, features: NDArray[np.int64], rows: NDArray[np.int32]
    ) -> NDArray[Any]:
        """Return some rows of some features, as `[feature, row]`."""
        sample = np.empty((len(features), len(rows)))
        state = self._state(features, sample_rows=span(rows), sample=span(sample))
        run_tasks(team, binning.sample_group, state, -(-len(features) // GROUP), sample.size)
        return sample

    def plan(
        self,
        team: Team,
        features: NDArray[np.int64],
        sample: NDArray[Any],
        complete: bool,
        loose: bool = False,
    ) -> None:
        """Choose some features' edges from a sample, which is `complete` if it has every value.

        `loose` bins are quicker to encode, but know only limits on their values: exact splits only.
        """
        sample.sort(axis=1)
        self.edges[features] = np.inf
        bins = Bins(pitch=self.pitch, n_bins=span(self.n_bins))
        state = self._state(features, bins=bins, sample=span(sample), complete=complete)
        if loose:
            state.values = span(np.empty((team.size, 2 * CODES)))
        run_tasks(team, binning.plan_feature, state, len(features), sample.size)

    def new_bins(self, n_rows: int) -> Bins:
        """Return bins for these edges, with nothing encoded yet."""
        width = len(self.edges)
        row_bytes = GROUP if width <= GROUP else 2 * GROUP if width <= 2 * GROUP else BAND
        codes = np.empty(LINE + (width + -(-width // BAND) * row_bytes) * n_rows, np.uint8)
        return Bins(
            n_rows=n_rows,
            bands=width * n_rows + -(codes.ctypes.data + width * n_rows) % LINE,
            row_bytes=row_bytes,
            pitch=self.pitch,
            codes=span(codes),
            n_bins=span(self.n_bins),
            low=span(np.empty_like(self.edges)),
            high=span(np.empty_like(self.edges)),
            coarse=span(np.zeros(width, np.uint8)),
        )

    def encode(self, team: Team, bins: Bins, features: NDArray[np.int64]) -> None:
        """Write some features' codes, and the range of values in each of their bins."""
        bins.low.array[features], bins.high.array[features] = np.inf, -np.inf
        n_bands, n_rows = -(-len(features) // BAND), bins.n_rows
        parts = -(-TASKS_PER_THREAD * team.size // n_bands)
        task_rows = min(max(-(-n_rows // parts), FEWEST_TASK_ROWS), 1 << 20)
        state = self._state(
            features,
            bins=bins,
            task_rows=task_rows,
            values=span(np.empty((team.size, BAND, BLOCK_PITCH))),
            cells=span(np.empty((team.size, BLOCK), np.int32)),
            tables=span(np.empty((team.size, BAND, TABLE), np.uint8)),
            ranges=span(np.empty((team.size, BAND, 2 * CODES))),
        )
        count = n_bands * -(-n_rows // task_rows)
        run_tasks(team, binning.encode_band, state, count, n_rows * len(features))

    def finish(self, bins: Bins) -> None:
        """Mark the coarse features, and give empty bins and the missing code their ranges."""
        low, high = bins.low.array, bins.high.array
        bins.coarse.array[:] = (low < high).any(axis=1)
        empty = low > high
        np.maximum.accumulate(high, axis=1, out=high)
        np.copyto(low, high, where=empty)
        missing = np.arange(len(low)), self.n_bins
        low[missing] = high[missing] = np.nan

    def every_value(self, bins: Bins, feature: int) -> NDArray[np.float64]:
        """Return a feature's distinct values, reading only the rows in bins that hold several."""
        low, high = bins.low.array[feature], bins.high.array[feature]
        codes = bins.codes.array[feature * bins.n_rows :][: bins.n_rows]
        mixed = self.table.column(feature, np.flatnonzero((low < high).take(codes)))
        return np.unique(np.concatenate([low[low == high], mixed]))


def make_bins(
    table: Table, n_levels: NDArray[np.int64], thorough: bool, n_jobs: int | None
) -> Bins:
    """Bin a table. If `thorough`, a column of few values gets a bin for each, however rare."""
    binner, n_rows = Binner(table, n_levels, even=thorough), table.n_rows
    numbers = np.flatnonzero(n_levels == 0)
    fewest, most = FEWEST_SAMPLED * (4 if thorough else 1), MOST_SAMPLED // (1 if thorough else 2)
    rows = sample_rows(n_rows, min(max(n_rows // SAMPLED_SHARE, fewest), most))
    with team_for(n_rows * table.n_features, n_jobs) as team:
        sample = binner.sample(team, numbers, rows)
        binner.plan(
            team, numbers, sample, len(rows) == n_rows, not thorough and n_rows >= LOOSE_ROWS
        )
        bins = binner.new_bins(n_rows)
        binner.encode(team, bins, np.arange(table.n_features))
        if thorough and len(rows) < n_rows:
            few = (sample[:, 1:] > sample[:, :-1]).sum(axis=1) < MAX_BINS
            coarse = (bins.low.array < bins.high.array).any(axis=1)
            for feature in numbers[few & coarse[numbers]]:
                values = binner.every_value(bins, feature)
                if len(values) <= MAX_BINS:
                    binner.plan(team, np.array([feature]), values[None], True)
                    binner.encode(team, bins, np.array([feature]))
    binner.finish(bins)
    return bins
