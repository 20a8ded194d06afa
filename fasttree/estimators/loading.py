"""Estimators in a model file: which classes there are, and what each must hold to predict."""

import importlib
import warnings
from typing import Any

import numpy as np
lazy import sklearn.model_selection

from fasttree.data.checks import check_n_jobs, is_whole
from fasttree.data.limits import MAX_CLASSES
from fasttree.data.schema import Schema
from fasttree.estimators.base import Classifier, Model
from fasttree.estimators.boosting import Booster
from fasttree.estimators.forest import Forest
from fasttree.export.modelfile import trees
from fasttree.export.modelfile.container import Location, need
from fasttree.export.modelfile.values import Codec, parameter_names, typed
from fasttree.tree import Tree

MODULES = frozendict(
    CHAIDClassifier="chaid",
    DecisionTreeClassifier="trees",
    DecisionTreeRegressor="trees",
    ExtraTreeClassifier="trees",
    ExtraTreeRegressor="trees",
    GradientBoostingClassifier="boosting",
    GradientBoostingRegressor="boosting",
    RandomForestClassifier="forest",
    RandomForestRegressor="forest",
)
SPLITTERS = frozenset(
    {"KFold", "GroupKFold", "StratifiedKFold", "StratifiedGroupKFold", "TimeSeriesSplit"}
    | {"ShuffleSplit", "GroupShuffleSplit", "StratifiedShuffleSplit", "PredefinedSplit"}
    | {"RepeatedKFold", "RepeatedStratifiedKFold"}
    | {"LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"}
)


def _model_class(name: str) -> Any:
    need(name in MODULES, f"{name!r} is no model that this fasttree knows")
    return getattr(importlib.import_module(f"fasttree.estimators.{MODULES[name]}"), name)


def _splitter_parts(splitter: Any) -> tuple[str, dict[str, Any]]:
    """Take one of scikit-learn's splitters apart. Every value of no other type ends up here."""
    kind: Any = type(splitter)
    if kind.__name__ not in SPLITTERS or not kind.__module__.startswith("sklearn."):
        raise TypeError(f"a model file cannot hold a value of type {kind.__name__}")
    given = vars(splitter) | vars(splitter).get("cvargs", {})
    return kind.__name__, {name: given[name] for name in parameter_names(kind)}


def _make_splitter(name: Any, params: Any) -> Any:
    need(name in SPLITTERS, "a splitter is of an unknown kind")
    need(not any(isinstance(v, range | list | tuple) for v in params.values()), "folds are wrong")
    return getattr(sklearn.model_selection, name)(**params)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _model_parts(model: Model) -> tuple[str, dict[str, Any], dict[str, Any]]:
    ours = (base for base in type(model).__mro__ if base.__module__.startswith(__package__))
    kind: Any = next((base for base in ours if base.__name__ in MODULES), None)
    if kind is None:
        raise TypeError(f"a model file cannot hold a {type(model).__name__}")
    if not type(model).__module__.startswith("fasttree."):
        _warn(f"{type(model).__name__} is saved as its base class, {kind.__name__}")
    params = {}
    for name in parameter_names(kind):
        if name not in vars(model):  # a subclass need not keep them all
            continue
        value = vars(model)[name]
        try:
            if not isinstance(value, str | int | float | None):
                trees.check_storable(f"the parameter {name}", value, CODECS)
        except TypeError as error:
            _warn(f"{error}. It will load as its default, which changes no prediction")
        else:
            params[name] = value
    fitted = {name: value for name, value in vars(model).items() if _is_fitted_name(name)}
    return kind.__name__, params, fitted


def _warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(__file__.rpartition("estimators")[0],))


def _sizes(model: Any) -> list[int]:
    """Check a model's outputs, and return how many values each has."""
    n_outputs = model.n_outputs_
    need(is_whole(n_outputs) and n_outputs > 0, "n_outputs_ is wrong")
    if not isinstance(model, Classifier):
        first = typed(model._additive().groups[0][0], Tree)
        need(n_outputs == first.n_outputs, "n_outputs_ does not fit the trees")
        return [1] * n_outputs
    classes = [model.classes_] if n_outputs == 1 else typed(model.classes_, list)
    need(len(classes) == n_outputs, "classes_ does not fit n_outputs_")
    for own in classes:
        need(typed(own, np.ndarray).ndim == 1 and 0 < len(own) <= MAX_CLASSES, "classes_ is wrong")
    costs = vars(model).get("cost_matrix_")
    if costs is not None:
        square = typed(costs, np.ndarray).shape == (len(classes[0]),) * 2 and n_outputs == 1
        need(square and _finite(costs) and costs.min() >= 0, "cost_matrix_ is wrong")
    return [len(own) for own in classes]


def _finite(array: Any) -> bool:
    return typed(array, np.ndarray).dtype == np.float64 and bool(np.isfinite(array).all())


def _check_booster(model: Booster, sizes: list[int]) -> None:
    links = ("logistic", "softmax") if isinstance(model, Classifier) else ("identity", "exp")
    need(typed(model.link_, str) in links and len(sizes) == 1, "link_ is wrong")
    need(model.link_ != "logistic" or sizes == [2], "classes_ does not fit link_")
    scores = 1 if model.link_ == "logistic" else sizes[0]
    need(_finite(model.baseline_) and model.baseline_.shape == (scores,), "baseline_ is wrong")
    need(all(len(step) == scores for step in model.trees_), "a round lacks a tree")


def _check_model(model: Any) -> None:
    """Check that the parts, each of which is valid, belong together."""
    check_n_jobs(model.n_jobs)
    schema = typed(model.schema_, Schema)
    if isinstance(model, Booster):
        need(all(type(step) is list for step in typed(model.trees_, list)), "trees_ is wrong")
    if isinstance(model, Forest):
        members = typed(model.estimators_, list)
        need(all(type(member) is model._member for member in members), "estimators_ is wrong")
    sizes = _sizes(model)
    if isinstance(model, Booster):
        _check_booster(model, sizes)
        sizes = [1]
    groups = model._additive().groups
    need(groups and all(groups), "it has no trees")
    for group in groups:
        for tree in group:
            need(typed(tree, Tree).n_classes.tolist() == sizes, "a tree does not fit the classes")
            need(tree.schema is schema or tree.schema == schema, "a tree does not fit the columns")


def _make_model(name: Any, params: Any, fitted: Any) -> Model:
    model = _model_class(name)(**typed(params, dict))
    need(all(map(_is_fitted_name, typed(fitted, dict))), "an attribute has a name of another kind")
    vars(model).update(fitted)
    _check_model(model)
    return model


CODECS = frozendict(
    model=Codec(Model, _model_parts, _make_model),
    splitter=Codec(object, _splitter_parts, _make_splitter),
)


def save(model: Model, path: Location) -> None:
    """Write a fitted model to a file, unless `load` would refuse that."""
    _check_model(model)
    trees.check_storable("classes_", vars(model).get("classes_"))
    trees.save(path, model, CODECS)


def load(path: Location) -> Any:
    """Read the model or the `Tree` that `save` wrote. No code in the file is ever run.

    A file that is damaged, cut short or of a newer format raises ValueError.
    """
    return trees.load(path, CODECS, (Model, Tree))
