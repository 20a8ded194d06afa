"""The single trees. docs/api.md describes their parameters."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin

from fasttree.data.targets import Labels, Target, finite_floats
from fasttree.engine import Dataset, Tree, TreeParams, fill, grow
from fasttree.estimators.base import Regressor, scale_classes
from fasttree.estimators.tree_model import TreeClassifier, TreeModel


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
) -> tuple[Tree, NDArray[np.int32]]:
    """Grow a tree whose splits weigh each class by its costs, and whose nodes hold plain shares."""
    if costs is None or not isinstance(target, Labels):
        return grow(data, target, params, rows)
    tree, leaves = grow(data, scale_classes(target, costs.sum(axis=1)), params, rows)
    return fill(tree, leaves, target, params, rows), leaves


class BaseDecisionTree(MultiOutputMixin, TreeModel):
    """A tree that the engine grows."""

    max_features_: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If that fails or is interrupted, the model stays as it was."""
        params, target = self._tree_params(), self._target(y, sample_weight)
        params.criterion_for(target)
        costs = check_costs(getattr(self, "cost_matrix", None), target)
        data = self._dataset(X, params)
        tree, _ = grow_with_costs(data, target, params, costs)
        fitted = {} if costs is None else {"cost_matrix_": costs}
        per_node = params.features_per_node(data.n_features)
        self._commit(data.schema, target, tree_=tree, max_features_=per_node, **fitted)
        return self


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
