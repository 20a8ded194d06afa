"""Trees written by hand, filled from data, and round trips through nested dicts."""

import datetime
import json
import re

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree.export.conditions import branches

WINDY = {"column": "wind", "threshold": 20, "left": "play", "right": "stay"}
GOLF = {"column": "sky", "branches": {"sun": "play", "rain": WINDY, "snow": "stay"}}
DAYS = pd.DataFrame({"wind": [50, 20, 21, None, 0], "sky": ["sun", "rain", "rain", "rain", "fog"]})


def mixed_frame(seed, n=300):
    rng = np.random.default_rng(seed)
    micros = rng.integers(0, 10**14, n)
    times = pd.to_datetime(micros, unit="us")
    X = pd.DataFrame(
        {
            "number": rng.choice([-np.inf, 0.1, 0.2, 3e9, np.inf], n),
            "single": rng.normal(size=n).astype(np.float32),
            "flag": rng.random(n) < 0.5,
            "text": rng.choice(["nan", "", "a", "b", "c"], n),
            "size": pd.Categorical(rng.choice(list("smlx"), n), list("stmlx"), ordered=True),
            "time": times.tz_localize("UTC").tz_convert("Asia/Kolkata"),
            "day": times.date,
            "wait": pd.to_timedelta(micros - 10**13, unit="us")[::-1],
            "band": pd.cut(rng.random(n), [0, 0.3, 0.6, 1]).as_unordered(),
            "odd": rng.choice(np.array([1, "1", 2.5, (1, 2)], object), n),
        }
    )
    gaps = rng.random(X.shape) < 0.1
    gaps[:, 2] = False
    return X.mask(gaps), rng.integers(0, 3, n)


def test_a_short_description_predicts_scores_and_prints():
    model = ft.from_dict(GOLF)
    assert list(model.predict(DAYS)) == ["play", "play", "stay", "stay", "stay"]
    assert model.evaluate(DAYS, ["play"] * 5).accuracy == 0.4
    assert (model.get_depth(), model.get_n_leaves()) == (2, 4)
    assert "wind <= 20" in str(model.to_text())
    assert ft.from_dict(model.to_dict()).to_dict() == model.to_dict()


def test_a_category_list_sends_all_else_right():
    model = ft.from_dict({"column": "sky", "categories": ["sun", "fog"], "left": 1, "right": 0})
    assert list(model.predict(DAYS)) == [1, 0, 0, 0, 1]
    assert branches(model.tree_, 0)[1][0].catch_all
    assert model.to_dict()["tree"]["categories"] == ["fog", "sun"]


def test_intervals_with_missing_apart_make_a_regressor():
    parts = [{"at_most": 0, "then": 0.5}, {"at_most": 20, "then": 1}, {"then": 2}]
    model = ft.from_dict({"column": "wind", "branches": [*parts, {"missing": True, "then": 9}]})
    assert isinstance(model, ft.DecisionTreeRegressor)
    assert (list(model.predict(DAYS)), model.get_depth()) == ([2, 1, 2, 9, 0.5], 1)


def test_thresholds_may_be_dates_and_ordered_levels():
    by_size = {"column": "size", "threshold": "m", "left": 1, "right": 2}
    tree = {"column": "day", "threshold": datetime.date(2020, 1, 1), "left": 0, "right": by_size}
    fields = [{"column": "size", "kind": "ordinal", "levels": ["s", "m", "l"]}]
    X = pd.DataFrame({"size": list("lml"), "day": pd.date_range("2020-01-01", periods=3)})
    assert list(ft.from_dict({"tree": tree, "fields": fields}).predict(X)) == [0, 1, 2]


def test_columns_of_an_array_go_by_index():
    model = ft.from_dict({"columns": 3, "tree": WINDY | {"column": 1}})
    assert list(model.predict([[99, 0, 99], [0, 99, 0]])) == ["play", "stay"]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ft.DecisionTreeClassifier(), lambda y: np.array(["a", "b", "c"])[y]),
        (ft.DecisionTreeClassifier(multiway=True), lambda y: y + 2**60),
        (ft.DecisionTreeClassifier(), lambda y: np.c_[y, y > 0].astype(np.int8)),
        (ft.DecisionTreeClassifier(max_depth=4, cost_matrix=np.triu(np.ones((3, 3))) * 3), np.copy),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), lambda y: y / 3),
        (ft.DecisionTreeRegressor(max_depth=5), lambda y: np.c_[y, -y]),
        (ft.CHAIDClassifier(alpha_merge=0.6, alpha_split=1), lambda y: y.astype("M8[D]")),
    ],
)
def test_a_fitted_tree_comes_back_exactly(model, target):
    (X, y), (unseen, _) = mixed_frame(0), mixed_frame(1)
    spec = model.fit(X, target(y), np.linspace(1, 2, len(y))).to_dict()
    copy, short = ft.from_dict(spec), ft.from_dict(model.to_dict(statistics=False))
    assert (type(copy), copy.schema_, copy.to_dict()) == (type(model), model.schema_, spec)
    assert str(copy.to_text()) == str(model.to_text())
    np.testing.assert_array_equal(copy.predict(unseen), model.predict(unseen), strict=True)
    np.testing.assert_array_equal(short.apply(unseen), model.apply(unseen))
    np.testing.assert_allclose(copy.feature_importances_, model.feature_importances_)
    real = model.tree_.joint == 0
    for name in ("threshold", "value", "impurity", "n_node_samples", "weighted_n_node_samples"):
        np.testing.assert_array_equal(
            getattr(copy.tree_, name)[real], getattr(model.tree_, name)[real]
        )


@pytest.mark.parametrize("as_array", [False, True])
def test_ordinary_columns_pass_through_json(as_array):
    X, y = mixed_frame(0)
    X = X[["single"]].to_numpy() if as_array else X.drop(columns=["number", "band", "odd"])
    model = ft.ExtraTreeClassifier(random_state=0, max_leaf_nodes=60).fit(X, y)
    copy = ft.from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
    assert (copy.get_params(), copy.schema_) == (model.get_params(), model.schema_)
    np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_deep_tree_comes_back():
    x, y = np.arange(3000)[:, None], np.arange(3000) % 2
    copy = ft.from_dict(ft.DecisionTreeClassifier().fit(x, y).to_dict())
    assert (copy.get_depth(), copy.score(x, y)) == (2999, 1)


def test_edits_win_over_the_statistics_beside_them():
    spec = ft.DecisionTreeClassifier().fit([[0], [10]], ["a", "b"]).to_dict()
    spec["tree"]["threshold"] = 70
    assert list(ft.from_dict(spec).predict([[69], [71]])) == ["a", "b"]
    spec["tree"]["right"]["predict"] = "a"
    assert list(ft.from_dict(spec).predict([[71]])) == ["a"]


def test_fill_sets_counts_and_leaves_and_allows_pruning():
    written, y = ft.from_dict(GOLF), ["stay", "nap", "nap", "nap", "play"]
    with pytest.raises(ValueError, match="fill"):
        written.prune_cost_complexity(0.1)
    filled = written.fill(DAYS, y)
    assert (list(filled.predict(DAYS)), filled.tree_.n_node_samples[0]) == (y, 5)
    assert filled.prune_cost_complexity(0).get_n_leaves() == 3
    assert (list(written.classes_), written.tree_.n_node_samples[0]) == (["play", "stay"], 0)


def test_an_empty_branch_predicts_as_its_whole_split_does():
    X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain"], "wind": 0})
    filled = ft.from_dict(GOLF).fill(X, ["play", "play", "play", "stay"])
    assert filled.predict_proba(X.assign(sky="snow"))[0].tolist() == [0.75, 0.25]


def test_filling_with_the_training_data_changes_nothing():
    X, y = mixed_frame(0)
    model = ft.DecisionTreeClassifier(criterion="entropy", class_weight="balanced").fit(X, y)
    assert model.fill(X, y).to_dict() == model.to_dict()
    assert list(model.fill(X[y > 0], y[y > 0]).classes_) == [0, 1, 2]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (WINDY | {"treshold": 1}, ": unknown key 'treshold'"),
        ({"column": "wind", "threshold": 1, "left": "play"}, ": the key 'right' is missing"),
        (WINDY | {"threshold": "high"}, ": a threshold must be"),
        (WINDY | {"threshold": np.nan}, ": a threshold must be"),
        (WINDY | {"column": "sky"}, ": 'sky' is a category column"),
        (WINDY | {"column": "rain"}, ": the column 'rain' is not among"),
        (WINDY | {"missing": "up"}, ": missing must be"),
        (WINDY | {"left": "nap"}, ".left: a prediction must be one of"),
        (WINDY | {"right": None}, ".right: a prediction must be"),
        (WINDY | {"right": {"shares": [1]}}, ".right: shares must be"),
        (WINDY | {"rows": -1}, ": rows must be"),
        ({"column": "sky", "branches": {"sun": "play"}}, ": branches must be"),
        ({"column": "sky", "branches": [{"then": "play"}, {}]}, ": branches[1]: the key 'then'"),
        (
            {"column": "sky", "branches": [{"categories": ["a"], "then": "play"}] * 2},
            ": a category",
        ),
        ({"column": "wind", "branches": [{"at_most": 1, "then": "play"}] * 2}, ": every branch"),
        ({"column": "sky", "categories": "sun", "left": "play", "right": "stay"}, ": categories"),
    ],
)
def test_a_mistake_gives_its_path(node, message):
    tree = GOLF | {"branches": GOLF["branches"] | {"rain": node}}
    with pytest.raises(ValueError, match=re.escape("tree.branches['rain']" + message)):
        ft.from_dict({"columns": ["sky", "wind"], "classes": ["play", "stay"], "tree": tree})


def test_a_node_may_be_used_twice_but_not_inside_itself():
    assert ft.from_dict(WINDY | {"left": WINDY, "right": WINDY}).get_n_leaves() == 4
    loop = dict(WINDY)
    loop["left"] = loop
    with pytest.raises(ValueError, match=r"tree\.left: this node contains itself"):
        ft.from_dict(loop)
