"""Pruning, filling and scoring."""

import copy
import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fasttree import metrics, pruning
from fasttree.data.targets import Labels, Target, Values, locate_labels
from fasttree.engine import Tree, TreeParams, fill
from fasttree.estimators.base import Classifier, Model
from fasttree.export import nested

ESTIMATORS = "fasttree.estimators."  # a subclass from elsewhere is described as its base


class Editing(Model):
    """The methods that make a new model from a single tree, without refitting."""

    tree_: Tree

    @property
    def _costs(self) -> NDArray[np.float64] | None:
        return vars(self).get("cost_matrix_")

    def _with_tree(self, tree: Tree) -> Self:
        """Return a copy with another tree. They share only the schema, which never changes."""
        other = copy.copy(self)
        spared = {id(self.tree_): tree, id(self.schema_): self.schema_}
        other.__dict__ = copy.deepcopy(self.__dict__, spared)
        return other

    def _pruned(self, pruned: pruning.Pruned) -> Self:
        return self._with_tree(pruned.tree)

    def _classifier_tree(self, method: str) -> Tree:
        if not isinstance(self, Classifier):
            raise TypeError(f"{method} needs a classifier: prune_cost_complexity takes any tree")
        check_is_fitted(self)
        return self.tree_

    def _losses(
        self, tree: Tree, leaves: NDArray[Any], target: Target, rows: Any = slice(None)
    ) -> NDArray[np.float64]:
        """Return what some rows would lose at each node, summed, and their squares, summed.

        `leaves` are those rows'. A loss is added up over the outputs, and weights are in the
        target's `unit`.
        """
        weights = target.true_weight()[rows] / target.unit
        if isinstance(target, Values):
            absolute = getattr(self, "criterion", None) == "absolute_error"
            return pruning.value_losses(tree, leaves, target.values[rows], weights, absolute)
        assert isinstance(target, Labels)
        chosen, losses = self._choose(tree.value), np.zeros((2, tree.node_count))
        for output, classes in enumerate(self._class_lists):
            labels = metrics.match_labels(target, output, classes)[0][rows]
            known = labels < len(classes)  # an unseen label is as wrong in every subtree
            losses += pruning.class_losses(
                tree, chosen[:, output], leaves, labels * known, weights * known, self._costs
            )
        return losses

    def prune_reduced_error(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return the smallest subtree of least error on validation data.

        The error is the misclassified weight, the cost under `cost_matrix`, or the squared error
        (the absolute error under that criterion). Leaves keep their training values.
        """
        table = self._read(X)
        target = (Labels if isinstance(self, Classifier) else Values)(y, sample_weight)
        metrics.check_outputs(target, table.n_rows, self.n_outputs_)
        errors, _ = self._losses(self.tree_, self.tree_.apply(table, self.n_jobs), target)
        return self._pruned(pruning.reduced_error(self.tree_, errors))

    def prune_entropy(self, threshold: float) -> Self:
        """Merge sibling leaves, from below, while their split gains less than so many bits."""
        tree = self._classifier_tree("prune_entropy")
        return self._pruned(pruning.entropy_merge(tree, threshold))

    def prune_cost_complexity(self, alpha: float, risk: str = "impurity") -> Self:
        """Return the smallest subtree of least `risk + alpha * leaves`, per unit of weight.

        `risk` is "impurity" or "error": the misclassified share, or the mean cost under
        `cost_matrix`. For a regressor they are the same.
        """
        check_is_fitted(self)
        return self._pruned(pruning.cost_complexity(self.tree_, alpha, risk, self._costs))

    def prune_redundant(self) -> Self:
        """Merge the subtrees that predict one class. `predict` gives what it gave before."""
        tree = self._classifier_tree("prune_redundant")
        return self._pruned(pruning.redundant(tree, self._choose(tree.value)))

    def fill(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return a model with the same splits, and with counts and leaves from this data.

        A node that no row reaches predicts as its parent does. If `y` holds a label that the
        model lacks, the classes become those of `y`.
        """
        table, target = self._read(X), self._target(y, sample_weight)
        metrics.check_outputs(target, table.n_rows, self.n_outputs_)
        if isinstance(target, Labels):
            classes = copy.deepcopy(self._class_lists)
            places = np.concatenate(list(map(locate_labels, target.classes, classes, strict=True)))
            if (places >= 0).all() or self._costs is not None:
                target = target.as_classes(classes)
        params = TreeParams(
            criterion=vars(self).get("criterion"), monotonic_cst=vars(self).get("monotonic_cst")
        )
        leaves = self.tree_.apply(table, self.n_jobs)
        filled = self._with_tree(_past_joints(fill(self.tree_, leaves, target, params)))
        costs = {} if self._costs is None else {"cost_matrix_": filled.cost_matrix_}
        filled._commit(self.schema_, target, **costs)
        return filled

    def to_dict(self, statistics: bool = True) -> dict[str, Any]:
        """Return the model as nested dicts by column name, which `fasttree.from_dict` reads.

        Without `statistics` it holds only the splits and each leaf's prediction.
        """
        check_is_fitted(self)
        kind = next(c for c in type(self).__mro__ if c.__module__.startswith(ESTIMATORS))
        spec: dict[str, Any] = {"model": kind.__name__}
        given: dict[str, Any] = vars(self) | {"cost_matrix": self._costs}
        params = {
            name: given[name].tolist() if isinstance(given[name], np.ndarray) else given[name]
            for name, default in kind().get_params().items()
            if type(given[name]) is not type(default) or given[name] != default
        }
        if params:
            spec["params"] = copy.deepcopy(params)
        if not isinstance(self, Classifier):
            return spec | nested.describe(self.tree_, statistics)
        chosen = self._choose(self.tree_.value)
        return spec | nested.describe(self.tree_, statistics, self._class_lists, chosen)


def _past_joints(tree: Tree) -> Tree:
    """Give an empty branch of a multiway split the value of the whole split, not of a joint."""
    reached = tree.n_node_samples > 0
    if reached.all() or not tree.joint.any():
        return tree
    source = tree.nearest(reached & (tree.joint == 0))
    source[reached] = np.flatnonzero(reached)
    return dataclasses.replace(tree, value=tree.value[source], impurity=tree.impurity[source])
