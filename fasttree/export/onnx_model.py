"""A sum of trees as an ONNX model: its inputs, its scores and its outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.additive import Additive
from fasttree.data.schema import Schema
from fasttree.export.columns import kind_of_values, refuse_alike_names, time_levels
from fasttree.export.onnx_graph import Graph
from fasttree.export.onnx_trees import Nodes, find_leaves

ROWS = "rows"
NO_TIME = np.iinfo(np.int64).min  # NaT's bits
TIMES, NUMBERS = ("date", "datetime", "duration"), ("number", "integer", "boolean", "empty")


def _kind(schema: Schema, feature: int) -> str:
    field = schema[feature]
    return kind_of_values(field.levels) if field.levels else field.kind


def _level_keys(graph: Graph, schema: Schema, feature: int, dtype: Any) -> dict[str, Any]:
    """Return a column's levels as they come in an input of some dtype."""
    levels = schema[feature].levels
    if dtype == np.int64:
        return {"keys_int64s": time_levels(schema, feature)[1]}
    if dtype == np.float64:
        numbers = np.array(levels, np.float64)
        if all(a == b for a, b in zip(numbers.tolist(), levels, strict=True)):
            return {"keys_tensor": graph.tensor(numbers)}
    elif _kind(schema, feature) != "other" or all(isinstance(x, pd.Interval) for x in levels):
        texts = [str.__str__(x) if isinstance(x, str) else str(x) for x in levels]
        if not any("\0" in text for text in texts):
            return {"keys_strings": texts}
    raise ValueError(
        f"ONNX cannot hold column {schema.name(feature)!r}: its levels must be all text without "
        "NUL, all numbers, all times or all intervals"
    )


def _encode(graph: Graph, schema: Schema, feature: int, value: str, dtype: Any) -> str:
    """Return a column as the trees read it: a double, which is NaN where it is missing."""
    field, gap = schema[feature], NO_TIME
    if field.kind == "empty":
        return graph.add("Mul", value, np.nan)
    if field.levels:
        keys = _level_keys(graph, schema, feature, dtype)
        value = graph.look_up(value, list(range(len(field.levels))), gap := -1, **keys)
    elif dtype == np.float64:
        return value
    return graph.add("Where", graph.add("Equal", value, gap), np.nan, graph.cast(value, np.float64))


def _inputs(graph: Graph, schema: Schema, used: list[int]) -> tuple[str, NDArray[np.int64]]:
    """Add the inputs. Return a matrix with the used features, and where each feature is in it."""
    places, columns = np.arange(schema.n_features), dict[int, tuple[str, Any]]()
    if schema.names is None and all(_kind(schema, j) in NUMBERS for j in schema.fields):
        matrix = graph.input("X", np.float64, [ROWS, schema.n_features])
        if schema.all_numbers:
            return matrix, places
        columns = {j: (graph.add("Gather", matrix, j, axis=1), np.float64) for j in used or [0]}
    else:
        refuse_alike_names(schema, range(schema.n_features), str, "ONNX")
        for j in range(schema.n_features):
            if not schema.name(j):
                raise ValueError("ONNX cannot hold column '': an input needs a name")
            dtype: Any = object if schema[j].levels else np.float64
            dtype = np.int64 if _kind(schema, j) in TIMES else dtype
            columns[j] = graph.input(schema.name(j), dtype, [ROWS]), dtype
    if not used:
        rows = graph.add("Concat", graph.add("Shape", columns[0][0]), [1], axis=0)
        return graph.add("Expand", 0.0, rows), places
    places[used] = np.arange(len(used))
    encoded = [_encode(graph, schema, j, *columns[j]) for j in used]
    return graph.add("Concat", *(graph.add("Unsqueeze", x, [1]) for x in encoded), axis=1), places


def _scores(graph: Graph, model: Additive, nodes: Nodes, leaves: str) -> str:
    """Return the linked scores. CumSum adds in `predict`'s order, so ties break the same way."""
    values = nodes.joined("value")[nodes.is_leaf]
    values = values.reshape(len(values), -1)
    groups, rounds, width = len(model.groups), len(model.groups[0]), values.shape[1]
    scores = graph.add("Gather", values, graph.add("Reshape", leaves, [-1, groups, rounds]))
    if rounds > 1:
        scores = graph.add("Gather", graph.add("CumSum", scores, 2), rounds - 1, axis=2)
    scores = graph.add("Reshape", scores, [-1, groups * width])
    if model.scale != 1:
        scores = graph.add("Mul", scores, model.scale)
    if np.any(model.baseline):
        scores = graph.add("Add", scores, model.baseline)
    match model.link:
        case "exp":
            return graph.add("Exp", scores)
        case "logistic":
            odds = graph.add("Exp", graph.add("Mul", scores, [1.0, -1.0]))
            return graph.add("Reciprocal", graph.add("Add", odds, 1.0))
        case "softmax":
            return graph.add("Softmax", scores, axis=1)
    return scores


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    """Return labels in a dtype that ONNX has. Times become microseconds."""
    kind = kind_of_values(classes)
    if kind == "text":
        return np.array(classes.tolist(), object)
    if kind in TIMES:
        times: Any = (pd.TimedeltaIndex if kind == "duration" else pd.DatetimeIndex)(classes)
        return times.as_unit("us").asi8
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    if labels.dtype.kind not in "biuf" or labels.ndim != 1 or (labels != classes).any():
        raise ValueError(f"ONNX cannot hold the labels of y: {classes[0]!r} is one")
    return labels.astype(labels.dtype.newbyteorder("="))


def to_onnx(
    model: Additive,
    title: str,
    classes: Sequence[NDArray[Any]] | None = None,
    choose: Callable[[NDArray[np.float64]], NDArray[np.int64]] | None = None,
) -> Any:
    """Return a ModelProto. `classes` has each output's labels, if the model is a classifier.

    `choose` picks the classes of a single tree's nodes. Otherwise the most probable wins.
    """
    nodes = Nodes([tree for group in model.groups for tree in group])
    schema = nodes.trees[0].schema
    taken = {schema.name(j) for j in range(len(schema.names or ()))}
    prefix = "_" * (1 + max((len(name) - len(name.lstrip("_")) for name in taken), default=0))
    graph = Graph(prefix)

    def output(name: str, value: str, dtype: Any, *shape: int) -> None:
        graph.output(prefix + name if name in taken else name, value, dtype, [ROWS, *shape])

    matrix, places = _inputs(graph, schema, np.unique(nodes.feature[~nodes.is_leaf]).tolist())
    leaves = find_leaves(graph, matrix, nodes, places)
    scores = _scores(graph, model, nodes, leaves)
    n_outputs = nodes.trees[0].n_outputs
    shape = [n_outputs] if n_outputs > 1 else []
    if classes is None:
        output("prediction", graph.add("Reshape", scores, [-1, *shape]), np.float64, *shape)
        return graph.model(title)

    labels, most = [_labels(own) for own in classes], max(map(len, classes))
    if len({own.dtype.kind for own in labels}) > 1:
        raise ValueError("ONNX cannot hold the labels of y: its outputs differ in type")
    shares = graph.add("Reshape", scores, [-1, n_outputs, most])
    if choose is None:
        chosen = graph.add("ArgMax", shares, axis=2, keepdims=0)
    else:
        chosen = graph.add("Gather", choose(nodes.joined("value")[nodes.is_leaf]), leaves)
    chosen = graph.add("Add", chosen, np.cumsum([0, *map(len, labels[:-1])]))
    every = np.concatenate(labels)
    predicted = graph.add("Gather", every, graph.add("Reshape", chosen, [-1, *shape]))
    output("prediction", predicted, every.dtype, *shape)
    for k, own in enumerate(labels):
        part = graph.add("Slice", scores, [k * most], [k * most + len(own)], [1])
        output("probabilities" + f"_{k}" * (n_outputs > 1), part, np.float64, len(own))
    return graph.model(title)
