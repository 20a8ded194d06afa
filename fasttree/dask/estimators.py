"""The single trees, for Dask collections. Anything else they treat as the ordinary trees do."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from dask.base import is_dask_collection
from sklearn.utils.validation import check_is_fitted

from fasttree.dask import scoring
from fasttree.dask.finishing import finish
from fasttree.dask.growing import Grower
from fasttree.dask.predicting import for_workers, lazily
from fasttree.dask.preparing import spread_out
from fasttree.data.targets import Target
from fasttree.engine import Progress, TreeParams
from fasttree.estimators import trees
from fasttree.metrics import RegressionReport


class Distributed(trees.BaseDecisionTree):
    """What the two trees share."""

    _local: ClassVar[type[trees.BaseDecisionTree]]

    def _refuse_local_only(self, params: TreeParams) -> None:
        if params.splitter != "best":
            cause = f"splitter={params.splitter!r}", "its splits would depend on the partitions"
        elif params.criterion == "absolute_error":
            cause = "criterion='absolute_error'", "medians have no sums to add up"
        elif params.multiway and params.max_leaf_nodes:
            cause = "multiway with max_leaf_nodes", "each split depends on all earlier ones"
        else:
            return
        raise ValueError("{} cannot be distributed: {}".format(*cause))

    def _grown(self, X: Any, y: Any, sample_weight: Any) -> tuple[Self, Any, Target]:
        """Grow on the cluster. No data set comes back: only cross-validation would need it."""
        if not _on_dask(X, y, sample_weight):
            return super()._grown(X, y, sample_weight)
        params, model = self._growth(), copy.copy(self)
        self._refuse_local_only(params)
        data = spread_out(self, params, X, y, sample_weight)
        with Progress("growing", data.plan.n_rows, params.verbose) as bar:
            tree = finish(data, Grower(data, bar).grow())
        fitted = {} if data.cost_matrix is None else {"cost_matrix_": data.cost_matrix}
        per_node = params.features_per_node(tree.n_features)
        model._commit(tree.schema, data.plan.model, tree_=tree, max_features_=per_node, **fitted)
        return model, None, data.plan.model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on the current `Client`, or on Dask's local scheduler if there is none.

        Rows of `y` and `sample_weight` match those of `X` by position, however they are cut.
        """
        if is_dask_collection(X) and isinstance(self.ccp_alpha, str) and self.ccp_alpha == "cv":
            raise ValueError(
                "ccp_alpha='cv' cannot be distributed: "
                "score prune_cost_complexity(alpha) on held-out rows instead"
            )
        return super().fit(X, y, sample_weight)

    def to_local(self) -> Any:
        """Return the ordinary fasttree model with the same parameters and the same tree."""
        check_is_fitted(self)
        model = self._local()
        model.__dict__ = self._with_tree(self.tree_).__dict__
        return model

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """Return each row's class or value: lazily, for a Dask collection."""
        if not is_dask_collection(X):
            return super().predict(X)
        return lazily(
            X, for_workers(self.to_local()), "predict", self._decide(self.tree_.value[:0])
        )

    def apply(self, X: Any, check_input: bool = True) -> Any:
        """Return the number of each row's leaf: lazily, for a Dask collection."""
        if not is_dask_collection(X):
            return super().apply(X)
        return lazily(X, for_workers(self.to_local()), "apply", np.empty(0, np.int64))


def _on_dask(X: Any, y: Any, sample_weight: Any) -> bool:
    if is_dask_collection(X):
        return True
    if is_dask_collection(y) or is_dask_collection(sample_weight):
        raise TypeError("y or sample_weight is a Dask collection and X is not: compute it first")
    return False


class DecisionTreeClassifier(Distributed, trees.DecisionTreeClassifier):
    """The exact CART classification tree, grown on a Dask cluster."""

    _local = trees.DecisionTreeClassifier

    def _by_class(self, X: Any, method: str) -> Any:
        sent, several = for_workers(self.to_local()), self.n_outputs_ > 1
        results = [
            lazily(X, sent, method, np.empty((0, len(classes))), classes, k if several else None)
            for k, classes in enumerate(self._class_lists)
        ]
        return results if several else results[0]

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return each row's class shares: lazily, for a Dask collection."""
        lazy = is_dask_collection(X)
        return self._by_class(X, "predict_proba") if lazy else super().predict_proba(X)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`."""
        lazy = is_dask_collection(X)
        return self._by_class(X, "predict_log_proba") if lazy else super().predict_log_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are right in every output, over all partitions."""
        if not _on_dask(X, y, sample_weight):
            return super().score(X, y, sample_weight)
        return scoring.accuracy(self.to_local(), X, y, sample_weight)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the ordinary model's report or reports, over all partitions."""
        if not _on_dask(X, y, sample_weight):
            return super().evaluate(X, y, sample_weight)
        reports = scoring.classification_reports(self.to_local(), X, y, sample_weight)
        return reports if self.n_outputs_ > 1 else reports[0]


class DecisionTreeRegressor(Distributed, trees.DecisionTreeRegressor):
    """The exact CART regression tree, grown on a Dask cluster."""

    _local = trees.DecisionTreeRegressor

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> RegressionReport:
        """Return the ordinary model's report, over all partitions."""
        if not _on_dask(X, y, sample_weight):
            return super().evaluate(X, y, sample_weight)
        return scoring.regression_report(self.to_local(), X, y, sample_weight)
