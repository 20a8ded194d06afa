"""The CHAID classifier. docs/criteria-and-pruning.md gives its rules."""

import dataclasses
from typing import Any, Self

import pandas as pd

from fasttree.chaid.grouping import ChaidParams
from fasttree.chaid.growing import grow_chaid
from fasttree.data.targets import check_length
from fasttree.engine import TreeParams
from fasttree.estimators.tree_model import TreeClassifier
from fasttree.pruning import Pruned

MOST_WEIGHT = 1e250  # a chi-square statistic grows with the weights, and must stay finite


class CHAIDClassifier(TreeClassifier):
    """A multiway tree whose branches are groups of categories that differ significantly.

    Parameters
    ----------
    alpha_merge : float
        Two groups merge while the p-value of their difference is above it.
    alpha_split : float
        A node splits if its best column's adjusted p-value is at most this.
    max_depth : int or None
    min_samples_split, min_samples_leaf : int
        The fewest rows of a parent, and of a child.
    max_bins : int
        Numbers and times are cut into at most so many ordered groups of near equal size.
    statistic : "pearson" or "likelihood_ratio"
    bonferroni : bool
        Whether to adjust each p-value for the groupings that its column could have had.
    categorical_features : "from_dtype", None, names, indices or a mask
    n_jobs : int, optional
        Threads for prediction.

    Attributes
    ----------
    split_table_ : DataFrame
        Each split's column and test, by its node's number. Logarithms are natural.
    """

    split_table_: pd.DataFrame

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        max_bins: int = 10,
        statistic: str = "pearson",
        bonferroni: bool = True,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. In the tests of significance, a weight counts as so many rows."""
        params = ChaidParams(
            **{f.name: vars(self)[f.name] for f in dataclasses.fields(ChaidParams)}
        )
        target = self._target(y, sample_weight)
        self._refuse_outputs(y, target)
        if target.unit > MOST_WEIGHT:
            raise ValueError(f"sample_weight counts as rows here, and must be below {MOST_WEIGHT}")
        data = self._dataset(X, TreeParams(splitter="random"))  # which makes no bins
        check_length("the target y", target.n_rows, data.n_rows)
        tree, tests = grow_chaid(data, target, params)
        self._commit(data.schema, target, tree_=tree, split_table_=tests)
        return self

    def _pruned(self, pruned: Pruned) -> Self:
        model = super()._pruned(pruned)
        if (tests := vars(model).get("split_table_")) is not None:
            nodes = pd.Index(pruned.nodes[tests.index], name="node")
            model.split_table_ = tests.set_axis(nodes)[pruned.tree.children_left[nodes] >= 0]
        return model
