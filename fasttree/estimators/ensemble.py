"""What forests and boosters share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.estimators.base import Classifier
from fasttree.estimators.reading import Importances
from fasttree.estimators.shipping import Shipping


class Ensemble(Importances, Shipping):
    """A model of many trees on one data set."""

    def _values(self, X: Any) -> NDArray[np.float64]:
        """Return each row's value, shaped `[row, output, class]`."""
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value."""
        values = self._values(X)
        return self._decide(values)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaves as `[row, tree]`, or as `[row, round, class]` for softmax."""
        table, groups = self._read(X), self._additive().groups
        leaves = np.array(
            [[tree.apply(table, self.n_jobs) for tree in trees] for trees in groups]
        ).T
        return leaves[:, :, 0] if len(groups) == 1 else leaves


class EnsembleClassifier(Classifier, Ensemble):
    """An ensemble whose values are class probabilities."""

    def predict_proba(self, X: Any) -> Any:
        """Return each row's class probabilities, in the order of `classes_`."""
        return self._shares(self._values(X))
