"""Categories, names and kinds of column on which tree libraries are known to go wrong."""

import datetime
import fractions
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fasttree as ft
from tests.fault_cases import (
    DAY,
    INF,
    LIBRARIES,
    NAN,
    X4,
    Y,
    any_classifier,
    frame,
)
from tests.models import CLASSIFIERS, assert_same_splits


@any_classifier
def test_categories_match_by_value(make):
    model = make().fit(frame(["ash", "ash", "elm", "elm"], "category"), Y)
    for dtype in ("category", pd.CategoricalDtype(["oak", "elm"], True), str, object):
        assert model.predict(frame(["elm"], dtype)).tolist() == [1]
    model = make().fit(frame([10, 10, 20, 20], "category"), Y)
    for dtype in (int, np.float32, object):
        assert model.predict(np.array([[10], [20]], dtype)).tolist() == [0, 1]
        assert model.predict(np.array([[10]], dtype)).tolist() == [0]
    model = make().fit(frame([1, 1, 5, 5]), Y)
    assert model.predict(frame([5, 1], pd.CategoricalDtype([5, 1]))).tolist() == [1, 0]


@any_classifier
@pytest.mark.parametrize("dtype", ["category", "str", object])
@pytest.mark.parametrize("larger", [0, 1])
def test_an_unseen_category_is_missing(make, dtype, larger):
    y = [1 - larger] * 30 + [larger] * 60
    model, new = make().fit(frame(["ash"] * 30 + ["elm"] * 60, dtype), y), frame(["oak"], dtype)
    assert model.predict(new).tolist() == [larger]
    pd.testing.assert_frame_equal(new, frame(["oak"], dtype))


def test_the_order_of_categories_decides_nothing():
    rng = np.random.default_rng(0)
    cells, y = rng.choice(list("abcdefgh"), 40), rng.integers(3, size=40)
    first, second = (
        ft.DecisionTreeClassifier().fit(frame(cells, pd.CategoricalDtype(list(order))), y).tree_
        for order in ("abcdefgh", "zhcgabfed")
    )
    assert_same_splits(first, second)


ODD_LEVELS = [
    pd.cut([1, 4, 6, 9], 4),
    pd.cut([1, 3, 6, 9], [-INF, 2, 4, 7, INF], ordered=True).as_unordered(),
    pd.cut(pd.date_range("2020", periods=4), 4),
    pd.Categorical(pd.date_range("2020", periods=4, tz="Asia/Tokyo")),
    pd.Categorical([DAY + datetime.timedelta(i) for i in range(4)]),
    pd.Categorical(pd.to_timedelta([1, 2, 3, 4], "h")),
    pd.period_range("2020", periods=4, freq="M"),
    pd.interval_range(0, 4),
    [datetime.time(hour) for hour in range(4)],
    ["1", 1, 2.5, DAY],
    [True, "True", b"x", (1, 2)],
    ["nan", "", "None", None],
    ["a", "a ", "A", "a\0"],
    ["\ud800", "b", "c", NAN],
]


@any_classifier
@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("levels", ODD_LEVELS, ids=range(len(ODD_LEVELS)))
def test_odd_levels_fit_print_and_load(make, levels, copies, tmp_path):
    X = frame(levels, object if isinstance(levels, list) else None).loc[[0, 1, 2, 3] * copies]
    y = [0, 1, 0, 2] * copies
    model = make().fit(X, y)
    model.save(tmp_path / "model")
    for own in (model, ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert own.predict(X).tolist() == own.predict(X.astype(object)).tolist() == y
    if hasattr(model, "to_text"):
        assert model.to_text().count("→") == len(model.to_rules()) == model.get_n_leaves()


@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), ft.DecisionTreeRegressor])
@pytest.mark.parametrize("count", [33, 255, 256, 257, 300, 5000, 70_000])
def test_many_levels_split_at_once(make, count):
    levels = np.repeat(np.arange(count), 20 if count <= 5000 else 3)
    X = frame(levels).astype("category")
    np.testing.assert_array_equal(make(max_depth=1).fit(X, levels % 2).predict(X), levels % 2)


@pytest.mark.parametrize("n", [100, 1000, 20_000])
@pytest.mark.parametrize("rows_a_level", [1, 2])
@pytest.mark.parametrize("kind", ["gini", "entropy", "three classes", "regression"])
def test_an_identifier_does_not_win(n, rows_a_level, kind):
    rng, classes = np.random.default_rng(n), 3 if kind == "three classes" else 2
    feature = rng.integers(classes, size=n)
    y = np.where(rng.random(n) < 0.8, feature, (feature + 1) % classes)
    X = pd.DataFrame({"id": [f"row {i // rows_a_level}" for i in range(n)], "feature": feature})
    model = ft.DecisionTreeClassifier(criterion="entropy" if kind == "entropy" else "gini")
    model = ft.DecisionTreeRegressor() if kind == "regression" else model
    assert model.set_params(max_depth=1).fit(X, y).tree_.feature[0] == 1


@any_classifier
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("other", [[9.0] * 4, [9] * 4, ["text"] * 4])
def test_columns_match_by_name(make, library, other):
    a, b = [0.0, 1.0, 2.0, 3.0], other
    model = make().fit(library({"a": a, "b": b}), Y)
    assert model.predict(library({"b": b, "a": a})).tolist() == Y
    assert model.predict(library({"c": a[::-1], "b": b, "a": a})).tolist() == Y
    assert model.predict(library({"c": [[1.0]] * 4, "b": b, "a": a})).tolist() == Y
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="'a'"):
        model.predict(library({"b": b, "c": a}))


@any_classifier
@pytest.mark.parametrize("names", [[1, 0], [("a", 1), ("a", 2)], ["a", 3], [DAY, None]])
def test_names_need_not_be_strings(make, names):
    X = pd.DataFrame(np.hstack([X4, -X4]), columns=pd.Index(names, object))
    assert make().fit(X, Y).predict(X.iloc[:, ::-1]).tolist() == Y


COLUMNS = {
    "number": [0.0, 1, 2, 3],
    "text": ["0", "1", "2", "3"],
    "time": [datetime.datetime(2020, 1, day) for day in (1, 2, 3, 4)],
    "zoned": [datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in (1, 2, 3, 4)],
    "duration": [datetime.timedelta(day) for day in range(4)],
}


@any_classifier
@pytest.mark.parametrize("library", [*LIBRARIES, lambda X: pd.DataFrame(X).astype("category")])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_of_another_kind_is_named(make, library, kind):
    model = make().fit(library({"price": COLUMNS[kind]}), Y)
    for other in COLUMNS.keys() - {kind}:
        with pytest.raises(ValueError, match="'price'"):
            model.predict(library({"price": COLUMNS[other]}))
    for gaps in ([None], [NAN], pd.array([None], "str"), pd.array([None], "M8[s]")):
        assert model.predict(pd.DataFrame({"price": gaps})).tolist() == [1]


@any_classifier
def test_one_cell_of_text_among_numbers_is_named(make):
    with pytest.raises(ValueError, match="'x'"):
        make().fit(frame(range(4)), Y).predict(frame([1.5, "n/a"]))


@any_classifier
def test_two_columns_with_one_name(make):
    twins = pd.DataFrame(np.tile(X4, 3), columns=["a", "a", "b"])
    for X in (twins, twins.astype(str), pa.table([range(4)] * 3, names=["a", "a", "b"])):
        with pytest.raises(ValueError, match="'a'"):
            make().fit(X, Y)
        with pytest.raises(ValueError, match="'a'"):
            make().fit(twins.iloc[:, 1:], Y).predict(X)


@any_classifier
@pytest.mark.parametrize("gap", [None, NAN, pd.NA, pd.NaT])
def test_numbers_in_an_object_column_are_numbers(make, gap):
    model = make().fit(frame([fractions.Fraction(3, 2), gap, np.int8(2), 3.0], object), Y)
    assert model.is_categorical_ is None
    assert model.predict(frame([0, 2.5, gap], object)).tolist() == [0, 1, 0]


@any_classifier
def test_a_column_that_was_all_missing_takes_anything(make):
    model = make().fit(frame(range(4)).assign(note=None), Y)
    for note in ("text", 1.5, DAY):
        assert model.predict(frame(range(4)).assign(note=note)).tolist() == Y
