"""Any fitted model as a sum of trees: the one form that prediction, SHAP and ONNX read."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.tree import Tree, predict_many

type Link = Literal["identity", "exp", "logistic", "softmax"]


class Additive(NamedTuple):
    """The raw score is `baseline + scale * sums`, and the output is the link of that.

    Each group of trees is summed, and the groups' flattened values stand side by side. A single
    tree or a forest is one group; a softmax booster has one for each class.
    """

    groups: Sequence[Sequence[Tree]]
    scale: float = 1.0
    baseline: NDArray[np.float64] | float = 0.0
    link: Link = "identity"

    def raw(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return the raw scores, as `[row, score]`."""
        table = self.groups[0][0].read(X)
        sums = [predict_many(trees, table, n_jobs) for trees in self.groups]
        scores = np.column_stack(sums) if len(sums) > 1 else sums[0]
        scores = scores.reshape(table.n_rows, len(sums) * self.groups[0][0].value[0].size)
        scores *= self.scale
        scores += self.baseline
        return scores


def apply_link(link: Link, raw: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn raw scores into predictions. The logistic link gives both classes' probabilities."""
    if link == "identity":
        return raw
    with np.errstate(over="ignore"):
        if link == "exp":
            return np.exp(raw)
        if link == "logistic":
            shares = np.empty((2, len(raw)))
            shares[0], shares[1] = raw[:, 0], -raw[:, 0]
            np.add(np.exp(shares, out=shares), 1, out=shares)
            return np.divide(1, shares, out=shares).T
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
