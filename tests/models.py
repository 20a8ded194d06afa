"""A small model of each family, set up so that it can learn a few rows by heart."""

import numpy as np

import fasttree as ft

WHOLE_FOREST = {"n_estimators": 2, "bootstrap": False, "max_features": None}
EAGER_BOOSTER = {"n_estimators": 3, "learning_rate": 1.0, "min_samples_leaf": 1}
CLASSIFIERS = {
    "tree": ft.DecisionTreeClassifier,
    "forest": lambda **params: ft.RandomForestClassifier(**WHOLE_FOREST | params),
    "booster": lambda **params: ft.GradientBoostingClassifier(**EAGER_BOOSTER | params),
}
REGRESSORS = {
    "tree": ft.DecisionTreeRegressor,
    "forest": lambda **params: ft.RandomForestRegressor(**WHOLE_FOREST | params),
    "booster": lambda **params: ft.GradientBoostingRegressor(**EAGER_BOOSTER | params),
}
SPLITS = "children_left", "children_right", "feature", "threshold", "missing_go_to_left", "levels"


def assert_same_splits(first, second):
    for name in (*SPLITS, "level_goes_right"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)


def assert_same_bits(first, second):
    assert_same_splits(first, second)
    for name in ("value", "impurity", "n_node_samples", "weighted_n_node_samples"):
        assert getattr(first, name).tobytes() == getattr(second, name).tobytes(), name


def trees_of(model):
    return [tree for group in model._additive().groups for tree in group]
