"""fasttree: the exact CART tree, at histogram speed.

The imports are lazy, so that `fasttree.engine` loads without scikit-learn.
"""

lazy from fasttree.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
lazy from fasttree.estimators.chaid import CHAIDClassifier
lazy from fasttree.estimators.forest import RandomForestClassifier, RandomForestRegressor
lazy from fasttree.estimators.handwritten import from_dict
lazy from fasttree.estimators.loading import load
lazy from fasttree.estimators.sklearn_export import export_graphviz, export_text, plot_tree
lazy from fasttree.estimators.trees import (
    BaseDecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
lazy from fasttree.scores import impurity, split_score
lazy from fasttree.tree import Tree

__version__ = "0.1.0"
__all__ = [
    "BaseDecisionTree",
    "CHAIDClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Tree",
    "export_graphviz",
    "export_text",
    "from_dict",
    "impurity",
    "load",
    "plot_tree",
    "split_score",
]
