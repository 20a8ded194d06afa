"""A tree as text and pictures."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fasttree.data.checks import check_flag, require
from fasttree.estimators.base import Classifier, Model
from fasttree.tree import Tree
lazy from fasttree.export import plots
lazy from fasttree.export.dot import tree_dot
lazy from fasttree.export.explanation import Explanation, explain_row
lazy from fasttree.export.outline import Subject
lazy from fasttree.export.page import Page, tree_page
lazy from fasttree.export.rules import Rules, tree_rules
lazy from fasttree.export.text import tree_text


class Importances(Model):
    """The picture of any model's `feature_importances_`."""

    def plot_importances(self, *, max_features: int | None = 20, ax: Any = None) -> Any:
        """Draw a bar for each of the columns that matter most, and return the axes."""
        check_is_fitted(self)
        return plots.plot_importances(
            self.feature_importances_, self.schema_.name, max_features, ax
        )


class Reading(Importances):
    """The methods that show a single tree to people."""

    tree_: Tree

    def _subject(self) -> Subject:
        """Describe the fitted tree for the exporters."""
        check_is_fitted(self)
        tree = self.tree_
        predictions = self._decide(tree.value)
        if isinstance(self, Classifier):
            return Subject(tree, predictions, self._class_lists, self._choose(tree.value))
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

    def plot(self, *, max_depth: int | Literal["auto"] | None = "auto", ax: Any = None) -> Any:
        """Draw the tree on `ax`, or on a new figure that fits it, and return the axes.

        By default a large tree is cut to what one picture holds. None draws every node.
        """
        return plots.plot_nodes(self._subject(), max_depth, ax)

    def plot_pruning(self, path: Any = None, *, ax: Any = None) -> Any:
        """Draw `cv_table_`, or a result of `cost_complexity_pruning_path`. Return the axes."""
        if path is not None:
            return plots.plot_pruning(path, ax=ax)
        check_is_fitted(self)
        if not hasattr(self, "cv_table_"):
            raise ValueError(
                "path is needed, as this model has no cv_table_: pass what "
                "cost_complexity_pruning_path returns, or fit with ccp_alpha='cv'"
            )
        return plots.plot_pruning(self.cv_table_, self.tree_.n_leaves, ax)

    def to_dot(self, *, max_depth: int | None = None) -> str:
        """Return the tree in Graphviz's DOT language."""
        return tree_dot(self._subject(), max_depth)

    def to_html(self, path: str | os.PathLike[str] | None = None, *, title: str = "") -> Page:
        """Return a self-contained page with folding nodes, and write it to `path` if given."""
        require("path", path, path is None or isinstance(path, str | os.PathLike), "a path or None")
        require("title", title, isinstance(title, str), "a string")
        page = tree_page(self._subject(), title or type(self).__name__)
        if path is not None:
            Path(path).write_text(page, "utf-8")
        return page
