"""A tree as text and pictures."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fasttree.data.checks import check_flag
from fasttree.estimators.base import Classifier, Model
lazy from fasttree.export.explanation import Explanation, explain_row
lazy from fasttree.export.outline import Subject
lazy from fasttree.export.rules import Rules, tree_rules
lazy from fasttree.export.text import tree_text
from fasttree.tree import Tree


class Reading(Model):
    """The methods that show a single tree to people."""

    tree_: Tree

    def _subject(self) -> Subject:
        """Describe the fitted tree for the exporters."""
        check_is_fitted(self)
        tree = self.tree_
        predictions = self._decide(tree.value)
        if isinstance(self, Classifier):
            classes = self.classes_ if tree.n_outputs > 1 else [self.classes_]
            return Subject(tree, predictions, classes, self._choose(tree.value))
        criterion = getattr(self, "criterion", None) if tree.n_outputs == 1 else None
        if criterion in ("squared_error", "friedman_mse"):
            spread = np.sqrt(np.maximum(tree.impurity, 0))
            return Subject(tree, predictions, spread=spread, spread_name="standard deviation")
        if criterion == "absolute_error":
            return Subject(tree, predictions, spread=tree.impurity, spread_name="mean deviation")
        return Subject(tree, predictions)

    def to_text(self, *, max_depth: int | None = None, exact: bool = False) -> str:
        """Return the tree as indented text.

        A threshold has the fewest digits that keep every training row on its side. With `exact`,
        thresholds and values have all their digits, so the text holds for any row.
        """
        check_flag("exact", exact)
        return tree_text(self._subject(), max_depth, exact)

    def to_rules(self, *, exact: bool = False) -> Rules:
        """Return a rule for each leaf. `exact` is for their text: their data is always exact."""
        check_flag("exact", exact)
        return tree_rules(self._subject(), exact)

    def explain(self, row: Any) -> Explanation:
        """Return the path of one row: an array, a list, a dict, a Series or a frame of one row."""
        return explain_row(self._subject(), row, type(self).__name__)
