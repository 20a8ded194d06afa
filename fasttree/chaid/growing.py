"""Grow a CHAID tree from tables of class weights by category."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.assembly import BEFORE_MISSING, Cut, Fork, assemble, largest_branch
from fasttree.chaid.grouping import ChaidParams, Grouping, group_categories
from fasttree.data.fields import Field
from fasttree.engine import Dataset, Labels, Tree, fill
from fasttree.kernels.growth.flatten import between

ROWS_PER_KIND = 4  # from which pooling equal rows repays its pass
TIE = 1e-12  # log p-values this close are equal, and the first column wins


class Predictor(NamedTuple):
    """A column as `size` categories, of which the last is missing.

    `cells` is `category * classes + class` for each row. Each other category of an ordered column
    holds the values from its `least` to its `most`.
    """

    cells: NDArray[Any]
    size: int
    ordered: bool
    least: NDArray[np.float64]
    most: NDArray[np.float64]


class Candidate(NamedTuple):
    """A column's grouping of the categories `present` in a node, which have so many `rows`."""

    feature: int
    present: NDArray[np.int64]
    rows: NDArray[np.int64]
    grouping: Grouping


def _intervals(values: NDArray[np.float64], limit: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Cut numbers into at most `limit` intervals of near equal size. Return their two ends."""
    values = np.sort(values[~np.isnan(values)])
    if not values.size:
        return values, values
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(starts) >= limit:
        ideal = np.arange(1, limit) * (len(values) / limit)
        starts = np.unique(starts[np.searchsorted((starts[1:] + starts[:-1]) / 2, ideal)])
    return values[np.append(0, starts)], values[np.append(starts, 0) - 1]


def _predictor(
    values: NDArray[np.float64], field: Field, labels: NDArray[Any], n_classes: int, max_bins: int
) -> Predictor:
    if field.levels:
        least = most = np.arange(len(field.levels), dtype=np.float64)
        codes = np.fmin(values, len(most))
    else:
        least, most = _intervals(values, max_bins)
        codes = np.searchsorted(most, values)  # NaN sorts last
    narrow = np.min_scalar_type((len(most) + 1) * n_classes)
    cells = codes.astype(narrow) * narrow.type(n_classes) + labels.astype(narrow)
    return Predictor(cells, len(most) + 1, field.kind != "category", least, most)


class Cases(NamedTuple):
    """Rows, or sets of equal rows with their `counts`. `weights` None is 1 for each row."""

    predictors: list[Predictor]
    labels: NDArray[Any]
    weights: NDArray[np.float64] | None
    counts: NDArray[np.int64] | None = None


def _pool_rows(cases: Cases, n_classes: int) -> tuple[Cases, Any]:
    """Pool equal rows if there can be few kinds, as in a survey. Also return each row's case."""
    n_kinds = n_classes * math.prod(column.size for column in cases.predictors)
    if n_kinds * ROWS_PER_KIND > len(cases.labels):
        return cases, slice(None)
    kinds = cases.labels.astype(np.int32)
    for column in cases.predictors:
        kinds *= column.size
        kinds += column.cells // n_classes
    counts, examples = np.bincount(kinds), np.zeros(n_kinds, np.int64)
    examples[kinds], found = np.arange(len(kinds)), np.flatnonzero(counts)
    examples = examples[found]
    pooled = Cases(
        [column._replace(cells=column.cells[examples]) for column in cases.predictors],
        cases.labels[examples],
        None if cases.weights is None else np.bincount(kinds, cases.weights)[found],
        counts[found],
    )
    return pooled, (np.cumsum(counts > 0, dtype=np.int32) - 1).take(kinds)


class Grower:
    """Finds the forks among some cases. In its methods, `rows` are numbers of cases."""

    def __init__(self, cases: Cases, target: Labels, params: ChaidParams) -> None:
        self.predictors, self.labels, self.weights, self.counts = cases
        self.params, self.unit, self.n_classes = params, target.unit, len(target.classes[0])
        self.keys = np.empty(len(self.labels), np.int32)  # of each case's leaf
        self.forks: dict[int, Fork] = {}
        self.tests: dict[int, Grouping] = {}

    def _candidate(self, feature: int, rows: NDArray[np.int64]) -> Candidate | None:
        column = self.predictors[feature]
        cells, shape = column.cells.take(rows), (column.size, self.n_classes)

        def tabulate(amounts: NDArray[Any] | None) -> NDArray[Any]:
            own = None if amounts is None else amounts.take(rows)
            return np.bincount(cells, own, math.prod(shape)).reshape(shape)

        table = tabulate(self.counts)
        counts = table.sum(axis=1).astype(np.int64)
        present = np.flatnonzero(counts)
        if self.weights is not None:
            table = tabulate(self.weights)
        floating = column.ordered and bool(counts[-1])
        grouping = group_categories(
            table[present] * self.unit, counts[present], column.ordered, floating, self.params
        )
        return grouping and Candidate(feature, present, counts[present], grouping)

    def _best(self, rows: NDArray[np.int64]) -> Candidate | None:
        """Return the most significant split of some rows, if it is significant."""
        size = len(rows) if self.counts is None else self.counts[rows].sum()
        if size < self.params.min_samples_split or not np.ptp(self.labels.take(rows)):
            return None
        best, limit = None, math.log(self.params.alpha_split) or math.inf  # a level of 1 takes any
        for feature in range(len(self.predictors)):
            found = self._candidate(feature, rows)
            if found and (log_p := found.grouping.log_p_adjusted) <= limit:
                best, limit = found, log_p - TIE * max(-log_p, 1)
        return best

    def _fork(self, split: Candidate, children: range) -> Fork:
        column, groups = self.predictors[split.feature], split.grouping.groups
        saw_missing = split.present[-1] == column.size - 1
        missing = (
            int(groups[-1]) if saw_missing else largest_branch(np.bincount(groups, split.rows))
        )
        members = [split.present[groups == group] for group in range(len(children))]
        if not column.ordered:
            return Fork(split.feature, children, missing, levels=[own.tolist() for own in members])
        cuts = []
        for below, above in itertools.pairwise(own[own < column.size - 1] for own in members):
            if above.size:
                low, high = float(column.most[below[-1]]), float(column.least[above[0]])
            cuts.append(Cut(between(low, high), low, high) if above.size else BEFORE_MISSING)
        return Fork(split.feature, children, missing, cuts)

    def _route(self, split: Candidate, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Return each row's branch, in integers narrow enough for a radix sort."""
        column, groups = self.predictors[split.feature], split.grouping.groups
        of_cells = np.zeros((column.size, self.n_classes), np.min_scalar_type(groups.max()))
        of_cells[split.present] = groups[:, None]
        return of_cells.take(column.cells.take(rows))

    def grow(self) -> None:
        """Split every node that has a significant split."""
        waiting, n_nodes = [(0, 0, np.arange(len(self.labels)))], 1
        while waiting:
            key, depth, rows = waiting.pop()
            if depth == self.params.max_depth or (split := self._best(rows)) is None:
                self.keys[rows] = key
                continue
            children = range(n_nodes, n_nodes := n_nodes + int(split.grouping.groups.max()) + 1)
            self.forks[key], self.tests[key] = self._fork(split, children), split.grouping
            branches = self._route(split, rows)
            ends = np.cumsum(np.bincount(branches))
            parts = np.split(rows.take(np.argsort(branches, kind="stable")), ends[:-1])
            waiting += zip(children, itertools.repeat(depth + 1), parts)


def grow_chaid(data: Dataset, target: Labels, params: ChaidParams) -> tuple[Tree, pd.DataFrame]:
    """Return a CHAID tree, and the test of each split by its node's number."""
    rows, n_classes = np.flatnonzero(target.true_weight()).astype(np.int32), len(target.classes[0])
    labels = target.slots.take(rows)
    predictors = [
        _predictor(data.table.column(j, rows), data.schema[j], labels, n_classes, params.max_bins)
        for j in range(data.n_features)
    ]
    weights = None if target.weight is None else target.weight.take(rows)
    cases, of_rows = _pool_rows(Cases(predictors, labels, weights), n_classes)
    grower = Grower(cases, target, params)
    grower.grow()
    bare, keys = assemble(data.schema, grower.forks)
    nodes = bare.splits[keys[bare.splits] >= 0]
    figures = Grouping._fields[1:]
    tests = pd.DataFrame(
        [grower.tests[key][1:] for key in keys[nodes]], pd.Index(nodes, name="node"), figures, float
    )
    tests.insert(0, "column", [data.schema.name(j) for j in bare.feature[nodes]])
    tests = tests.astype({"dof": int})
    tests["p_adjusted"] = np.exp(tests["log_p_adjusted"].clip(upper=0))
    numbers = np.argsort(keys)[np.count_nonzero(bare.joint) :]
    leaves = np.full(data.n_rows, bare.node_count - 1)  # any leaf will do for a row of no weight
    leaves[rows] = numbers.take(grower.keys)[of_rows]
    return fill(bare, leaves, target), tests
