"""Make a model from a nested description. docs/criteria-and-pruning.md gives its form."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_option, check_whole, require
from fasttree.data.fields import sort_levels
from fasttree.data.targets import Labels, Target
from fasttree.estimators import trees
from fasttree.estimators.base import Classifier
from fasttree.estimators.chaid import CHAIDClassifier
from fasttree.estimators.tree_model import TreeModel
from fasttree.export.nested_outline import Node, outline_of
from fasttree.export.nested_reader import per_output, read_tree
from fasttree.export.nested_values import check_keys, distinct_values, label_array, located

MODELS: frozendict[str, type[TreeModel]] = frozendict(
    (model.__name__, model)
    for model in (
        trees.DecisionTreeClassifier,
        trees.DecisionTreeRegressor,
        trees.ExtraTreeClassifier,
        trees.ExtraTreeRegressor,
        CHAIDClassifier,
    )
)
HEADER = "model", "params", "columns", "fields", "single", "outputs", "classes", "class_dtype"


def _predictions(nodes: list[Node], n_outputs: int) -> list[list[Any]]:
    """Return the different values that the nodes predict, for each output."""
    found: list[dict[Any, None]] = [{} for _ in range(n_outputs)]
    for node in (node for node in nodes if "predict" in node.spec):
        with located(node):
            for own, value in zip(
                found, per_output("predict", node.spec["predict"], n_outputs), strict=True
            ):
                valid = isinstance(value, Hashable) and value is not None and value == value
                require("a prediction", value, valid, "a label or a number")
                own[type(value), value] = None  # so that 1.0 shows beside 1
    return [[value for _, value in own] for own in found]


def _classes(spec: Mapping[str, Any], predicted: list[list[Any]]) -> list[NDArray[Any]]:
    n_outputs = len(predicted)
    with located("classes"):
        listed: list[Any] = [sort_levels(set(own)) for own in predicted]
        dtypes = [None] * n_outputs
        if "classes" in spec:
            listed = per_output("they", spec["classes"], n_outputs)
        elif any(len({isinstance(label, str) for label in own}) > 1 for own in listed):
            raise ValueError(f"the leaves mix text with other labels: {listed}")
        if "class_dtype" in spec:
            dtypes = per_output("class_dtype", spec["class_dtype"], n_outputs)
        labels = [distinct_values("they", own) for own in listed]
        return list(map(label_array, labels, dtypes, strict=True))


def from_dict(spec: Mapping[str, Any]) -> Any:
    """Return the fitted model that nested dicts describe, as `to_dict` or a person wrote them.

    Parameters
    ----------
    spec : dict
        The root node, or a dict with the root under "tree" beside "columns", "classes" and such.
        A node is a leaf's prediction, or a split in one of these forms::

            {"column": "age", "threshold": 30, "left": ..., "right": ...}
            {"column": "city", "categories": ["Oslo", "Bern"], "left": ..., "right": ...}
            {"column": "sky", "branches": {"sun": ..., "rain": ..., "snow": ...}}
            {"column": "age", "branches": [{"at_most": 17, "then": ...}, {"then": ...}]}

        Without "classes" or "model", leaves that hold floats make a regressor.
    """
    if not isinstance(spec, Mapping):
        raise TypeError(f"spec must be a dict, not a {type(spec).__name__}")
    if not spec.keys() & {"tree", *HEADER}:
        spec = {"tree": spec}
    with located("spec"):
        check_keys(spec, ["tree"], HEADER)
    check_whole("outputs", n_outputs := spec.get("outputs", 1), 1)
    nodes = outline_of(spec["tree"])
    predicted = _predictions(nodes, n_outputs)
    floats = any(isinstance(value, float | np.floating) for own in predicted for value in own)
    implied = "Regressor" if floats and "classes" not in spec else "Classifier"
    check_option("model", name := spec.get("model", f"DecisionTree{implied}"), MODELS)
    with located("params"):
        model = MODELS[name](**copy.deepcopy(spec.get("params", {})))
    target, classes = Target(), None
    if isinstance(model, Classifier):
        classes = _classes(spec, predicted)
        target = Labels([0])  # stands in for the labels of a fit
        target.classes = classes
    target.n_outputs = n_outputs
    costs = trees.check_costs(getattr(model, "cost_matrix", None), target)
    fitted: dict[str, Any] = {} if costs is None else {"cost_matrix_": costs}
    model.__dict__ |= fitted  # which `_choose` reads
    choose: Any = getattr(model, "_choose", None)
    tree = read_tree(spec, nodes, n_outputs, classes, choose)
    if isinstance(model, trees.BaseDecisionTree):
        with located("params"):
            fitted["max_features_"] = model._growth().features_per_node(tree.n_features)
    model._commit(tree.schema, target, tree_=tree, **fitted)
    return model
