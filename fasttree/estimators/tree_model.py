"""A model that is one fitted tree, however that tree was made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import metadata_routing
from sklearn.utils.validation import check_is_fitted

from fasttree.additive import Additive
from fasttree.data.table import Table
from fasttree.estimators.analysis import Editing
from fasttree.estimators.base import Classifier
from fasttree.estimators.reading import Reading
from fasttree.estimators.shipping import TreeShipping
from fasttree.serving import look_up
from fasttree.tree import Tree


class TreeModel(Reading, TreeShipping, Editing):
    """Prediction from `tree_`. Input is always checked, whatever `check_input` says."""

    tree_: Tree
    __metadata_request__fit = {"check_input": metadata_routing.UNUSED}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit

    def _additive(self) -> Additive:
        check_is_fitted(self)
        return Additive([[self.tree_]])

    def _leaf_or_table(self, X: Any) -> int | Table:
        """Return the leaf of a single row, which needs none of a batch's set-up, or else X."""
        schema: Any = self.__dict__.get("schema_")
        ready = type(X) is np.ndarray and schema and X.shape == (1, schema.n_features)
        if not (ready and X.dtype.kind in "fiub" and schema.all_numbers):
            X = self._numbers(X)
            if isinstance(X, list) and len(X[0]) == 1:
                X = np.concatenate(X, dtype=np.float64)
            elif type(X) is not np.ndarray or len(X) != 1:
                return Table(X)
        return self.tree_.served.leaf_of(X)

    def _per_row(self, X: Any, of_values: Any) -> Any:
        """Apply a function to each row's leaf value, or to each node's if those are fewer."""
        found, tree = self._leaf_or_table(X), self.tree_
        if not isinstance(found, Table):
            return of_values(tree.value[found : found + 1].copy())
        if found.n_rows < tree.node_count:
            return of_values(tree.value.take(tree.apply(found, self.n_jobs), axis=0))
        return look_up(tree.served, found, of_values(tree.value), self.n_jobs)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Return each row's class or value."""
        return self._per_row(X, self._decide)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """Return the number of each row's leaf."""
        found = self._leaf_or_table(X)
        return (
            self.tree_.apply(found, self.n_jobs) if isinstance(found, Table) else np.array([found])
        )

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a sparse matrix that marks the nodes on each row's path."""
        table = self._read(X)
        return self.tree_.decision_path(table, self.n_jobs)

    def get_depth(self) -> int:
        """Return the depth of the deepest leaf. A multiway split counts once."""
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity."""
        check_is_fitted(self)
        return self.tree_.compute_feature_importances()


class TreeClassifier(Classifier, TreeModel):
    """A tree whose leaves hold class shares."""

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return each row's class shares, in the order of `classes_`."""
        return self._shares(self._per_row(X, np.asarray))
