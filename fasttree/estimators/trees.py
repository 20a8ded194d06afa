"""The single trees. docs/api.md describes their parameters."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Bunch

from fasttree import pruning
from fasttree.data.checks import check_real, require
from fasttree.data.targets import Labels, Target, finite_floats
from fasttree.engine import Dataset, Tree, TreeParams, fill, grow
from fasttree.estimators.base import Regressor, scale_classes
from fasttree.estimators.tree_model import TreeClassifier, TreeModel
from fasttree.estimators.validation import AlphaSearch, folds_of, rows_of


def check_costs(cost_matrix: Any, target: Target) -> NDArray[np.float64] | None:
    """Return `cost_matrix` as an array, if it is given and fits the classes."""
    if cost_matrix is None or not isinstance(target, Labels):
        return None
    costs, least, _ = finite_floats(cost_matrix, "cost_matrix")
    size = len(target.classes[0])
    if target.n_outputs > 1 or costs.shape != (size, size):
        raise ValueError(f"cost_matrix must be {size} by {size}, for one output, not {costs.shape}")
    if least < 0 or not costs.any(axis=1).all():
        raise ValueError("cost_matrix must have no negative cost, and a positive one in each row")
    return costs.copy()


def grow_with_costs(
    data: Dataset,
    target: Target,
    params: TreeParams,
    costs: NDArray[np.float64] | None,
    rows: Any = None,
) -> Tree:
    """Grow a tree whose splits weigh each class by its costs, and whose nodes hold plain shares."""
    if costs is None or not isinstance(target, Labels):
        return grow(data, target, params, rows, leaves=False)[0]
    tree, leaves = grow(data, scale_classes(target, costs.sum(axis=1)), params, rows, leaves=False)
    leaves[leaves < 0] = tree.node_count - 1  # any leaf will do for a row that does not count
    return fill(tree, leaves, target, params, rows)


class BaseDecisionTree(MultiOutputMixin, TreeModel):
    """A tree that the engine grows."""

    ccp_alpha: float | str
    ccp_alpha_: float
    cv_table_: pd.DataFrame
    max_features_: int

    def _growth(self) -> TreeParams:
        """Check the parameters, and return those of the tree before it is pruned."""
        if isinstance(self.ccp_alpha, str):
            require("ccp_alpha", self.ccp_alpha, self.ccp_alpha == "cv", "a number or 'cv'")
        else:
            check_real("ccp_alpha", self.ccp_alpha)
        return self._tree_params(ccp_alpha=0.0)

    def _grown(self, X: Any, y: Any, sample_weight: Any) -> tuple[Self, Dataset, Target]:
        """Return a copy that holds the unpruned tree, and what it was grown on."""
        params, target = self._growth(), self._target(y, sample_weight)
        params.criterion_for(target)
        costs = check_costs(getattr(self, "cost_matrix", None), target)
        data, model = self._dataset(X, params), copy.copy(self)
        tree = grow_with_costs(data, target, params, costs)
        fitted = {} if costs is None else {"cost_matrix_": costs}
        per_node = params.features_per_node(data.n_features)
        model._commit(data.schema, target, tree_=tree, max_features_=per_node, **fitted)
        return model, data, target

    def _cross_validate(self, data: Dataset, target: Target) -> pd.DataFrame:
        """Score the subtrees of `tree_` by one tree for each fold, all on the same bins."""
        search, params = AlphaSearch(self.tree_), self._growth()
        weights = target.true_weight() / target.unit
        for train, test in folds_of(self.cv, target):
            if weights[train].any() and test.size:
                tree = grow_with_costs(data, target, params, self._costs, train)
                leaves = tree.apply(rows_of(data.table, test), self.n_jobs)
                search.add(tree, self._losses(tree, leaves, target, test), weights[test])
        return search.table(target.n_outputs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If that fails or is interrupted, the model stays as it was."""
        model, data, target = self._grown(X, y, sample_weight)
        alpha = self.ccp_alpha
        if isinstance(alpha, str):
            table = model.cv_table_ = model._cross_validate(data, target)
            alpha = model.ccp_alpha_ = float(table["alpha"][table["chosen"]].item())
        if alpha:  # here and not in `grow`, so that under costs too it prunes by `tree_.impurity`
            model.tree_ = pruning.prune_cost_complexity(model.tree_, alpha)
        self.__dict__ = model.__dict__
        return self

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None, risk: str = "impurity"
    ) -> Bunch:
        """Grow a tree, leaving this model as it is, and return each step of pruning it.

        The result has `ccp_alphas`, the total `impurities` of the leaves (their errors under
        `risk="error"`) and `n_leaves`.
        """
        model, _, _ = self._grown(X, y, sample_weight)
        path = pruning.cost_complexity_path(model.tree_, risk, model._costs)
        return Bunch(ccp_alphas=path.alphas, impurities=path.risks, n_leaves=path.n_leaves)


class DecisionTreeClassifier(TreeClassifier, BaseDecisionTree):
    """The exact CART classification tree, with scikit-learn's parameters and some more."""

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        multiway: bool = False,
        cost_matrix: Any = None,
        cv: Any = 10,
        interaction_cst: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class DecisionTreeRegressor(Regressor, BaseDecisionTree):
    """The exact CART regression tree, with scikit-learn's parameters and some more."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        multiway: bool = False,
        cv: Any = 10,
        interaction_cst: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that takes the best of one random threshold a feature."""

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        multiway: bool = False,
        cost_matrix: Any = None,
        cv: Any = 10,
        interaction_cst: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that takes the best of one random threshold a feature."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        multiway: bool = False,
        cv: Any = 10,
        interaction_cst: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
