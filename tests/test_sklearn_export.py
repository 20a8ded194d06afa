"""The stand-ins for scikit-learn's exporters, against the real ones."""

import inspect
import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

import fasttree as ft
from tests import reader
from tests.test_pictures import assert_no_overlaps, graphviz_texts, offscreen  # noqa: F401

NAMES = {"feature_names": ["a", "b", "c"], "class_names": ["x", "y", "z"]}


def whole_counts(text):
    """Drop the ".0" that scikit-learn gives a node's counts when a share is inexact."""
    return re.sub(r"\[(\d+)\.0, (\d+)\.0, (\d+)\.0\]", r"[\1, \2, \3]", text)


@cache
def twins(task):
    """Return the same tree from fasttree and from scikit-learn, on data with one decimal."""
    rng = np.random.default_rng(0)
    X = rng.normal(0, 5, (600, 3)).round(1)
    y = X @ [1, -1, 0.5] + rng.normal(size=600)
    labels = np.digitize(y, [-3, 3])
    targets = {"classes": labels + 5, "values": y, "outputs": np.c_[y, labels]}
    name = "DecisionTreeClassifier" if task == "classes" else "DecisionTreeRegressor"
    return [
        getattr(library, name)(max_depth=3, min_samples_leaf=20).fit(X, targets[task])
        for library in (ft, sklearn.tree)
    ]


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_the_arguments_are_scikit_learns(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (getattr(ft, name), getattr(sklearn.tree, name))
    )
    assert ours == theirs


@pytest.mark.parametrize("task", ["classes", "values", "outputs"])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 1, "spacing": 1},
        {"decimals": 4, "show_weights": True},
        NAMES,
    ],
)
def test_export_text_prints_what_scikit_learn_prints(task, arguments):
    ours, theirs = twins(task)
    assert ft.export_text(ours, **arguments) == sklearn.tree.export_text(theirs, **arguments)


@pytest.mark.parametrize("name", reader.AWKWARD)
def test_export_text_never_misroutes(name):
    model, X = reader.awkward(name)
    lines = ft.export_text(model, feature_names=["x"]).splitlines()
    for condition, leaf in zip(lines[::2], lines[1::2], strict=True):
        _, passes, missing = reader.read_condition(condition.removeprefix("|--- "), X)
        taken = np.where(X["x"].isna(), missing, passes)
        np.testing.assert_array_equal(taken, model.predict(X) == int(leaf[-1]))


def test_only_a_threshold_that_needs_them_gets_more_decimals():
    assert ft.export_text(reader.awkward("thousandths")[0]).startswith("|--- feature_0 <= 0.002\n")
    assert "x[0] <= 0.002" in ft.export_graphviz(reader.awkward("thousandths")[0], precision=1)
    assert "1.00 < feature_0 <= 2.50" in ft.export_text(reader.banded_model()[0])


def test_export_text_of_a_deep_tree():
    assert "truncated branch of depth 1489\n" in ft.export_text(reader.deep_model())
    assert ft.export_text(reader.deep_model(), max_depth=None).count("class") == 1500


@pytest.mark.parametrize("task", ["classes", "values", "outputs"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"filled": True, "rotate": True, "rounded": True, "leaves_parallel": True},
        {"max_depth": 1, "class_names": True, "node_ids": True},
        {"proportion": True, "precision": 2, "label": "root", **NAMES},
        {"impurity": False, "label": "none"},
    ],
)
def test_export_graphviz_has_scikit_learns_labels(task, arguments):
    ours, theirs = twins(task)
    arguments = {k: v for k, v in arguments.items() if task == "classes" or k != "class_names"}
    expected = sklearn.tree.export_graphviz(theirs, **arguments)
    expected = graphviz_texts(expected if "proportion" in arguments else whole_counts(expected))
    assert graphviz_texts(ft.export_graphviz(ours, **arguments)) == expected


def test_export_graphviz_writes_to_files(tmp_path):
    model, stream = reader.hostile_model(), io.StringIO()
    assert ft.export_graphviz(model, tmp_path / "tree.dot") is None
    assert ft.export_graphviz(model, stream) is None
    assert (tmp_path / "tree.dot").read_text() == stream.getvalue() == ft.export_graphviz(model)
    dot = ft.export_graphviz(model, feature_names=[reader.CODE], special_characters=True)
    assert graphviz_texts(dot)["0"][0] == reader.CODE


def test_fill_colors():
    model = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    dot = ft.export_graphviz(model, filled=True, fill_colors=["red", (0, 0, 1)])
    assert re.findall(r'fillcolor="(.*?)"', dot) == ["#ffffff", "#ff0000", "#0000ff"]


def test_plot_tree_draws_scikit_learns_labels_on_the_current_axes():
    ours, theirs = twins("classes")
    expected = [whole_counts(a.get_text().strip()) for a in sklearn.tree.plot_tree(theirs, **NAMES)]
    annotations = ft.plot_tree(ours, filled=True, **NAMES)
    assert sorted(text.get_text() for text in annotations) == sorted(expected)
    assert list(pyplot.gca().texts) == annotations
    assert_no_overlaps(pyplot.gca())
    assert {text.get_fontsize() for text in ft.plot_tree(ours, max_depth=1, fontsize=7)} == {7}


def test_several_outputs_of_classes():
    model = ft.DecisionTreeClassifier().fit([[0], [1]], pd.DataFrame({"u": [3, 4], "v": [5, 5]}))
    assert "weights: [0.00, 1.00], [1.00] class: [4, 5]" in ft.export_text(model, show_weights=True)
    assert graphviz_texts(ft.export_graphviz(model, filled=True))["2"][-2:] == [
        "value = [[0, 1]",
        "[1]]",
    ]


@pytest.mark.parametrize(
    ("export", "arguments"),
    [
        (ft.export_text, {"feature_names": ["a"]}),
        (ft.export_text, {"class_names": "xyz"}),
        (ft.export_text, {"spacing": 0}),
        (ft.export_text, {"decimals": -1}),
        (ft.export_graphviz, {"label": "some"}),
        (ft.export_graphviz, {"out_file": 3}),
        (ft.export_graphviz, {"fill_colors": ["red", "no such", "blue"], "filled": True}),
        (ft.plot_tree, {"max_depth": -1}),
        (ft.plot_tree, {"fontsize": "large"}),
    ],
)
def test_bad_arguments(export, arguments):
    with pytest.raises((ValueError, TypeError), match=next(iter(arguments))):
        export(twins("classes")[0], **arguments)
    with pytest.raises(NotFittedError):
        export(ft.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="decision_tree"):
        export(ft.RandomForestClassifier())
