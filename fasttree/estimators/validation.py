"""Choose `ccp_alpha` by cross-validation: one tree for each fold scores every alpha."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.model_selection import check_cv

from fasttree import pruning
from fasttree.data.checks import is_whole, require
from fasttree.data.table import Table
from fasttree.data.targets import Labels, Target, Values
from fasttree.tree import Tree


def folds_of(cv: Any, target: Target) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield the training and test rows of each fold. A count means what it does in scikit-learn."""
    splits = not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable))
    valid = splits or (is_whole(cv) and 2 <= cv <= target.n_rows)
    wanted = f"from 2 to n_samples={target.n_rows} folds, a splitter, or (train, test) pairs"
    require("cv", cv, valid, wanted)
    assert isinstance(target, Labels | Values)
    y: NDArray[Any] = (target.slots if isinstance(target, Labels) else target.values)[:, 0]
    strata = isinstance(target, Labels) and target.n_outputs == 1
    if strata and is_whole(cv):
        strata = bool(np.bincount(y).max() >= cv)  # or else scikit-learn refuses to stratify
    numbers = np.arange(target.n_rows)
    for train, test in check_cv(cv, y, classifier=strata).split(numbers[:, None], y):
        try:
            yield numbers[train], numbers[test]
        except IndexError as error:
            raise ValueError(f"cv gives rows that X does not have: {error}") from error


def rows_of(table: Table, rows: NDArray[Any]) -> Table:
    """Copy some rows of a table."""
    source = table.source
    return Table([own[rows] for own in source] if isinstance(source, list) else source[rows])


class AlphaSearch:
    """The held-out error of each subtree on a tree's pruning path, summed fold by fold.

    A subtree is best over a range of alphas, and is scored at its geometric middle (Breiman).
    """

    def __init__(self, tree: Tree) -> None:
        path = pruning.cost_complexity_path(tree)
        last = np.flatnonzero(np.diff(path.alphas, append=np.inf) > 0)
        last[0] = 0  # an alpha of 0 prunes nothing
        roots = np.sqrt(path.alphas[last])
        self.alphas = np.append(roots[:-1] * roots[1:], np.inf if len(last) > 1 else 0.0)
        self.n_leaves, self.top = path.n_leaves[last], float(path.alphas[-1])
        self.sums, self.weight, self.squared_weight = np.zeros((2, len(last))), 0.0, 0.0

    def add(self, tree: Tree, losses: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
        """Add a fold: its tree, each node's sums of held-out losses, and those rows' weights."""
        alphas, size = pruning.removal_alphas(tree), len(self.alphas)
        order, leaves = np.argsort(alphas), np.flatnonzero(tree.children_left < 0)
        splits = tree.splits[order]  # sorted keys are found several times as fast
        steps = np.maximum(np.searchsorted(self.alphas, alphas[order]), 1)
        for sums, of_nodes in zip(self.sums, losses, strict=True):
            rises = np.bincount(steps, pruning.gains_of(tree, of_nodes)[splits], size + 1)
            sums += of_nodes[leaves].sum() + np.cumsum(rises[:size])
        self.top = float(alphas.max(initial=self.top))
        self.weight += float(weights.sum())
        self.squared_weight += float(np.square(weights).sum())

    def table(self, n_outputs: int) -> pd.DataFrame:
        """Return a row for each subtree, and mark the smallest within one standard error."""
        if not self.weight:
            raise ValueError("cv holds out no rows that have weight")
        errors, squares = np.maximum(self.sums, 0) / self.weight
        variances = np.maximum(squares - errors * errors, 0)
        std_errors = np.sqrt(variances * self.squared_weight) / self.weight
        best = errors.argmin()
        near = errors <= (errors[best] + std_errors[best]) * (1 + pruning.TIE)
        return pd.DataFrame(
            {
                "alpha": np.minimum(self.alphas, self.top),  # which leaves every fold its root
                "n_leaves": self.n_leaves,
                "error": errors / n_outputs,
                "std_error": std_errors / n_outputs,
                "chosen": np.arange(len(near)) == np.flatnonzero(near)[-1],
            }
        )
