"""Give a tree's nodes their counts, values and impurities, from the rows in its leaves.

This runs in floating point after growth, so values never inherit the search's fixed point.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.data.targets import Gradients, Labels, Target, Values
from fasttree.engine.params import TreeParams
from fasttree.engine.sums import Sums, sum_by_leaf
from fasttree.kernels import nodes
from fasttree.kernels.criteria import CRITERIA
from fasttree.kernels.medians import node_medians
from fasttree.kernels.runtime import span
from fasttree.tree import Tree

IMPURITY_CELLS = 1 << 20  # shares at a time, to keep NumPy's temporaries small


class Filler:
    """Turns the sums of leaves into the statistics of all nodes."""

    def __init__(self, left: NDArray[np.int64], right: NDArray[np.int64], target: Target) -> None:
        self.links, self.target, self.size = (span(left), span(right)), target, len(left)

    def _upward(self, values: NDArray[Any]) -> NDArray[np.float64]:
        values = np.ascontiguousarray(values, np.float64)
        nodes.add_upward(*self.links, span(values), values[0].size)
        return values

    def _classes(self, sums: Sums, weights: NDArray[np.float64], criterion: str) -> tuple[Any, ...]:
        assert isinstance(self.target, Labels)
        shares, n_classes = self._upward(sums.values), np.array([*map(len, self.target.classes)])
        shares /= np.where(weights > 0, weights, 1)[:, None]
        value = shares[:, None, :]
        if len(n_classes) > 1:
            value = np.zeros((self.size, len(n_classes), n_classes.max()))
            for output, own in enumerate(np.split(shares, self.target.offsets[1:-1], axis=1)):
                value[:, output, : own.shape[1]] = own
        impurity, step = CRITERIA[criterion].impurity, max(IMPURITY_CELLS // value[0].size, 1)
        assert impurity is not None
        parts = [impurity(value[at : at + step]).sum(axis=1) for at in range(0, self.size, step)]
        return value, np.concatenate(parts) / len(n_classes), n_classes

    def _means(self, sums: Sums, weights: NDArray[np.float64], ridge: float) -> tuple[Any, ...]:
        means, squares = sums.values, sums.squares
        divisors = np.where(weights > 0, weights, np.inf)[:, None]
        if gradients := isinstance(self.target, Gradients):
            totals = self._upward(means)
            means, squares = totals / divisors, np.zeros(self.size)
        nodes.pool_upward(*self.links, span(weights), span(means), span(squares))
        if gradients:
            means = totals / (weights[:, None] + ridge if ridge else divisors)
        elif ridge:
            means = means * (weights / (weights + ridge))[:, None]
        n_outputs = means.shape[1]
        return means[:, :, None], squares / divisors[:, 0] / n_outputs, np.ones(n_outputs, np.int64)

    def statistics(self, sums: Sums, criterion: str, l2: float = 0.0) -> dict[str, Any]:
        """Return the arrays of a `Tree` that depend on the target. It consumes the sums."""
        weights = self._upward(sums.weights)
        if isinstance(self.target, Labels):
            value, impurity, n_classes = self._classes(sums, weights, criterion)
        else:
            value, impurity, n_classes = self._means(sums, weights, l2 / self.target.unit)
        return {
            "value": value,
            "impurity": impurity,
            "n_classes": n_classes,
            "n_node_samples": self._upward(sums.counts).astype(np.int64),
            "weighted_n_node_samples": weights * self.target.unit,
        }

    def deviance(self, statistics: dict[str, Any], logs: Sums) -> None:
        """Make the impurity half the Poisson deviance, given the leaves' sums of `y log y`."""
        mean_logs = self.statistics(logs, "squared_error")["value"]
        statistics["impurity"] = np.maximum(mean_logs - x_log_x(statistics["value"]), 0).mean(
            axis=(1, 2)
        )

    def from_rows(
        self,
        leaves: NDArray[np.int32],
        rows: NDArray[np.int32] | None,
        params: TreeParams,
    ) -> dict[str, Any]:
        """Return the statistics of the given rows, or of all."""
        target, criterion = self.target, params.criterion_for(self.target)
        sums = sum_by_leaf(self.size, leaves, target, rows, params.n_jobs)
        statistics = self.statistics(sums, criterion, params.l2_regularization)
        if criterion == "poisson" and isinstance(target, Values):
            self.deviance(statistics, sum_by_leaf(self.size, leaves, log_values(target), rows))
        elif criterion == "absolute_error" and isinstance(target, Values):
            rows = np.arange(target.n_rows, dtype=np.int32) if rows is None else rows
            weights = np.ones(target.n_rows) if target.weight is None else target.weight
            counts, losses = statistics["n_node_samples"], np.zeros(self.size)
            for output, values in enumerate(target.values.T):
                order = rows[np.argsort(values[rows])]
                statistics["value"][:, output, 0] = node_medians(
                    self.links, counts, leaves[order], values[order], weights[order], losses
                )
            totals = statistics["weighted_n_node_samples"] / target.unit * target.n_outputs
            statistics["impurity"] = losses / np.where(totals > 0, totals, 1)
        return statistics


def clip_monotonic(
    structure: dict[str, Any], value: NDArray[np.float64], directions: NDArray[np.int64]
) -> None:
    """Clip a tree's values, in place, so that they keep each feature's direction."""
    last, limits = value[:, 0, -1].copy(), np.tile([-np.inf, np.inf], len(value))
    links = span(structure["children_left"]), span(structure["children_right"])
    of_nodes = directions[np.maximum(structure["feature"], 0)]
    nodes.clip_downward(*links, span(of_nodes), span(last), span(limits))
    if value.shape[2] == 2:
        value[:, 0, 0] = np.where(last == value[:, 0, 1], value[:, 0, 0], 1 - last)
    value[:, 0, -1] = last


def finished_tree(
    schema: Schema,
    structure: dict[str, Any],
    statistics: dict[str, Any],
    target: Target,
    params: TreeParams,
) -> Tree:
    """Put a tree together, with monotonic values, and its parent's value in a node without rows."""
    if not (counts := statistics["n_node_samples"]).all():
        source = Tree(schema, **structure, **statistics).nearest(counts > 0)
        statistics |= {name: statistics[name][source] for name in ("value", "impurity")}
    if (directions := params.directions(schema, target)) is not None:
        clip_monotonic(structure, statistics["value"], directions)
    return Tree.unchecked(schema, structure | statistics)


def filled_tree(
    schema: Schema,
    structure: dict[str, Any],
    leaves: NDArray[np.int32],
    target: Target,
    params: TreeParams,
    rows: NDArray[np.int32] | None,
) -> Tree:
    """Return the tree of some splits, filled from the leaves of some rows, or of all."""
    filler = Filler(structure["children_left"], structure["children_right"], target)
    return finished_tree(schema, structure, filler.from_rows(leaves, rows, params), target, params)


def x_log_x(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return `x log x`, which is 0 at 0."""
    return values * np.log(np.where(values > 0, values, 1))


def log_values(target: Values) -> Values:
    """Return `y log y` with the same weights."""
    logs = copy.copy(target)
    logs.values = x_log_x(target.values)
    return logs
