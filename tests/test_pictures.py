"""The matplotlib pictures, and DOT as Graphviz reads it."""

import itertools
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.utils import Bunch

import fasttree as ft
from fasttree.export.colours import PALETTE, Colours
from fasttree.export.layout import centres
from fasttree.export.plots import plot_importances
from tests import reader

SHOWN = [text.replace("\n", "\\n") for text in reader.HOSTILE]


@pytest.fixture(autouse=True)
def offscreen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def program(name):
    """Return a program's path. Without it a test skips, except in CI."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")
    return path


def graphviz_texts(dot):
    """Return the lines of text that Graphviz draws for each node and edge."""
    svg = subprocess.run([program("dot"), "-Tsvg"], input=dot.encode(), capture_output=True)
    assert (svg.returncode, svg.stderr) == (0, b"")
    return {
        group.findtext("{*}title"): [text.text for text in group.findall("{*}text")]
        for group in ElementTree.fromstring(svg.stdout).findall(".//{*}g/{*}g[@class]")
    }


def drawn_texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.texts]


def assert_no_overlaps(ax):
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)


@pytest.mark.parametrize("multiway", [False, True])
def test_nothing_overlaps_at_any_size(multiway):
    ax = reader.fitted("mixed", multiway)[0].plot()
    assert_no_overlaps(ax)
    ax.figure.set_size_inches(8, 8)
    assert_no_overlaps(ax)


def test_the_layout_keeps_boxes_apart_and_in_order():
    rng = np.random.default_rng(0)
    parents, depths, widths = [-1], [0], rng.uniform(1, 50, 300)
    for box in range(1, 300):
        parents.append(int(rng.integers(max(box - 20, 0), box)))
        depths.append(depths[parents[-1]] + 1)
    x = centres(parents, widths, 2)
    for a, b in itertools.combinations(range(300), 2):
        if depths[a] == depths[b]:
            assert abs(x[a] - x[b]) >= (widths[a] + widths[b]) / 2 + 2 - 1e-9
            assert parents[a] != parents[b] or x[a] < x[b]


def test_branches_are_as_wide_as_their_rows():
    model = ft.DecisionTreeClassifier().fit(np.arange(10)[:, None], [0] * 9 + [1])
    wide, narrow = model.plot().collections[0].get_linewidths()
    assert (wide - 1) / (narrow - 1) == pytest.approx(9, rel=0.01)


def test_bars_show_shares_and_spread():
    model = ft.DecisionTreeClassifier().fit([[0]] * 4, [0, 1, 1, 1])
    assert Colours(model._subject(), [0]).bar(0) == [(0, 0.25, PALETTE[0]), (0.25, 1, PALETTE[1])]
    model = ft.DecisionTreeRegressor().fit([[0], [0], [1], [1]], [0, 2, 6, 10])
    assert Colours(model._subject(), [1, 2]).bar(2)[0][:2] == pytest.approx((0.6, 1))
    assert {"8", "±2, 2 rows", "± standard deviation"} <= set(drawn_texts(model.plot()))


def test_large_trees_are_cut_with_a_mark():
    assert "… 1,492 leaves not shown" in drawn_texts(reader.deep_model().plot())
    X = pd.DataFrame({"x": [f"level {i}" for i in range(300)] * 2})
    wide = ft.DecisionTreeClassifier(multiway=True).fit(X, np.arange(600) % 20)
    assert {"… 268 leaves not shown", "12 more"} <= set(drawn_texts(wide.plot()))


def test_odd_trees_draw():
    stump = ft.DecisionTreeRegressor().fit([[0], [1]], [1, 1])
    twofold = ft.DecisionTreeRegressor().fit([[0], [1]], [[1, 2], [3, 4]])
    banded = reader.banded_model()[0]
    for model, text in ((stump, "1"), (twofold, "[3, 4]"), (banded, "> 1, ≤ 2.5")):
        assert text in drawn_texts(model.plot())
        assert text in itertools.chain(*graphviz_texts(model.to_dot()).values())
        model.plot_importances().figure.canvas.draw()


def test_users_text_is_not_mathtext():
    model = reader.hostile_model()
    ax = model.plot()
    assert set(SHOWN) <= set(drawn_texts(ax))
    labels = model.plot_importances().get_yticklabels()
    assert [label.get_text() for label in labels] == [reader.CODE]
    assert not any(text.get_parse_math() for text in [*ax.texts, *labels])


def test_importances_are_sorted_and_the_rest_summed():
    ax = plot_importances(np.array([0.1, 0, 0.6, 0.05, 0.25]), "abcde".__getitem__, 2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "e", "2 more"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.6, 0.25, 0.15])


def test_pruning_curves():
    model = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="cv_table_"):
        model.plot_pruning()
    path = Bunch(ccp_alphas=np.linspace(0, 1, 20), impurities=np.linspace(0, 2, 20))
    np.testing.assert_array_equal(model.plot_pruning(path).lines[0].get_ydata(), path.impurities)
    model.cv_table_ = pd.DataFrame(
        {"alpha": [0, 0.1, 1], "n_leaves": [9, 2, 1], "error": [0.3, 0.2, 0.5], "std_error": 0.05}
    )
    curve, limit, chosen = model.plot_pruning().lines
    assert curve.get_xydata().tolist() == [[1, 0.5], [2, 0.2], [9, 0.3]]
    assert (limit.get_ydata()[0], chosen.get_xdata()[0]) == (0.25, 2)


def test_the_pruning_curves_of_a_real_fit():
    X, y = reader.mixed_table(300)
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", cv=3).fit(X, y)
    assert model.plot_pruning().lines[0].get_ydata().min() == model.cv_table_["error"].min()
    model.plot_pruning(model.cost_complexity_pruning_path(X, y)).figure.canvas.draw()


def test_bad_arguments():
    model = reader.hostile_model()
    with pytest.raises(ValueError, match="max_depth"):
        model.plot(max_depth="all")
    with pytest.raises(TypeError, match="ax must"):
        model.plot(ax=pyplot.figure())
    with pytest.raises(ValueError, match="max_features"):
        model.plot_importances(max_features=0)
    with pytest.raises(TypeError, match="path must"):
        model.plot_pruning([1, 2])


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    model = reader.hostile_model()
    for draw in (model.plot, model.plot_importances, lambda: ft.plot_tree(model)):
        with pytest.raises(ImportError, match=r"pip install '\.\[plot\]'"):
            draw()


def test_dot_has_every_node_but_the_joints():
    model, X, _ = reader.fitted("mixed", multiway=True)
    texts = graphviz_texts(model.to_dot())
    assert {int(key) for key in texts if key.isdigit()} == set(
        np.flatnonzero(model.tree_.joint == 0)
    )
    assert [texts[str(leaf)][0] for leaf in model.apply(X)] == list(map(str, model.predict(X)))


def test_users_text_is_not_dot():
    texts = graphviz_texts(reader.hostile_model().to_dot())
    assert texts["0"][0] == reader.CODE
    assert {" ".join(lines[:-1]) for key, lines in texts.items() if key.isdigit()} >= set(SHOWN)


def test_dot_holds_long_lists_and_deep_trees():
    levels = [f"level{i}" for i in range(5000)]
    X = pd.DataFrame({"x": levels * 20})
    model = ft.DecisionTreeClassifier(max_depth=1).fit(X, np.arange(len(X)) % 2)
    texts = graphviz_texts(model.to_dot())
    assert " ".join(texts["0->1"] + texts["0->2"]).count("level") == 5000
    assert reader.deep_model().to_dot().count("->") == 2998
