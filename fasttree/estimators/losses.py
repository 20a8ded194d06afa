"""The boosters' losses. Raw scores are shaped `[score, row]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.additive import Link, apply_link
from fasttree.engine import Gradients, Labels, Tree, TreeParams, clip_values, cross_entropy

type Floats = NDArray[np.float64]
LEAST_SHARE = 1e-16  # of a class in the baseline
LARGEST_EXPONENT = 500.0


class Loss:
    """Squared error, and what the other losses share with it."""

    link: Link = "identity"

    def __init__(self, target: Any) -> None:
        self.target = target
        self.y = target.slots[:, 0] if isinstance(target, Labels) else target.values[:, 0]
        self.weight: Floats = target.true_weight()
        self.weighted = bool((self.weight != 1).any())
        self.curvature_unit = float(self.weight.mean())  # a typical row's weight

    def _weigh(self, g: Floats, h: Floats | None = None) -> list[Gradients]:
        if self.weighted:
            g, h = g * self.weight, self.weight if h is None else h * self.weight
        return [Gradients(g, h)]

    def _average(self, values: Any, rows: Any) -> float:
        return float(np.average(values, weights=self.weight[rows] / self.curvature_unit))

    def baseline(self, rows: Any) -> Floats:
        """Return the best constant raw scores for some rows."""
        return np.array([self._average(self.y[rows], rows)])

    def gradients(self, raw: Floats, n_jobs: int | None) -> list[Gradients]:
        """Return each score's weighted gradients and Hessians."""
        return self._weigh(raw[0] - self.y)

    def steps(self, tree: Tree, leaves: NDArray[np.int32], scores: Floats, rows: Any) -> Floats:
        """Return each node's full step."""
        return tree.value[:, 0, 0]

    def mean(self, raw: Floats, rows: Any) -> float:
        """Return the mean loss of some rows, given their raw scores."""
        return self._average((raw[0] - self.y[rows]) ** 2 / 2, rows)


class Poisson(Loss):
    """Half the Poisson deviance, on the log of the mean."""

    link: Link = "exp"
    LONGEST_STEP = 2.0  # Newton's step overshoots exponentially where the mean is far too low

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        TreeParams(criterion="poisson").criterion_for(target)
        self.curvature_unit *= self._average(self.y, slice(None))

    def baseline(self, rows: Any) -> Floats:
        return np.log(np.maximum(super().baseline(rows), np.finfo(float).tiny))

    def gradients(self, raw: Floats, n_jobs: int | None) -> list[Gradients]:
        mean = np.exp(np.clip(raw[0], -LARGEST_EXPONENT, LARGEST_EXPONENT))
        return self._weigh(mean - self.y, mean)

    def steps(self, tree: Tree, leaves: NDArray[np.int32], scores: Floats, rows: Any) -> Floats:
        return np.minimum(tree.value[:, 0, 0], self.LONGEST_STEP)

    def mean(self, raw: Floats, rows: Any) -> float:
        return self._average(np.exp(raw[0]) - self.y[rows] * raw[0], rows)


class Quantile(Loss):
    """The pinball loss. It has no curvature, so each leaf steps to its residuals' quantile."""

    def __init__(self, target: Any, level: float, params: TreeParams) -> None:
        super().__init__(target)
        self.level, self.params = level, params

    def _by_leaf(self, residuals: Floats, leaves: NDArray[Any], weights: Floats, n: int) -> Floats:
        order = np.argsort(residuals)
        order = order[np.argsort(leaves[order].astype(np.min_scalar_type(n)), kind="stable")]
        so_far = np.concatenate([[0], np.cumsum(weights[order] / self.target.unit)])
        stops = np.cumsum(counts := np.bincount(leaves, minlength=n))
        before = so_far[stops - counts]
        places = np.searchsorted(so_far, before + self.level * (so_far[stops] - before)) - 1
        return np.where(counts, residuals[order[np.clip(places, stops - counts, stops - 1)]], 0.0)

    def baseline(self, rows: Any) -> Floats:
        return self._by_leaf(y := self.y[rows], np.zeros(len(y), int), self.weight[rows], 1)

    def gradients(self, raw: Floats, n_jobs: int | None) -> list[Gradients]:
        return self._weigh((raw[0] > self.y) * (1 - self.level) - (raw[0] < self.y) * self.level)

    def steps(self, tree: Tree, leaves: NDArray[np.int32], scores: Floats, rows: Any) -> Floats:
        rows = slice(None) if rows is None else rows
        steps = self._by_leaf(
            (self.y - scores)[rows], leaves[rows], self.weight[rows], tree.node_count
        )
        weights = tree.weighted_n_node_samples
        means = tree.sum_upward(steps * weights) / weights
        return clip_values(tree, np.where(tree.children_left < 0, steps, means), self.params)

    def mean(self, raw: Floats, rows: Any) -> float:
        residuals = self.y[rows] - raw[0]
        return self._average(residuals * (self.level - (residuals < 0)), rows)


class Softmax(Loss):
    """Cross-entropy, with a raw score for each class."""

    link: Link = "softmax"
    LONGEST_STEP = 10.0  # Newton's step is 1 / share for a leaf of a class that seemed unlikely

    def baseline(self, rows: Any) -> Floats:
        totals = np.bincount(self.y[rows], self.weight[rows], len(self.target.classes[0]))
        return np.log(np.maximum(totals / totals.sum(), LEAST_SHARE))

    def gradients(self, raw: Floats, n_jobs: int | None) -> list[Gradients]:
        return cross_entropy(raw, self.target, n_jobs)

    def steps(self, tree: Tree, leaves: NDArray[np.int32], scores: Floats, rows: Any) -> Floats:
        return tree.value[:, 0, 0].clip(-self.LONGEST_STEP, self.LONGEST_STEP)

    def mean(self, raw: Floats, rows: Any) -> float:
        shares = apply_link(self.link, raw.T)[np.arange(raw.shape[1]), self.y[rows]]
        return self._average(-np.log(np.maximum(shares, 1e-300)), rows)


class Logistic(Softmax):
    """Cross-entropy of two classes, on the second's log-odds."""

    link: Link = "logistic"

    def baseline(self, rows: Any) -> Floats:
        return np.diff(super().baseline(rows))
