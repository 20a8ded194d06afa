"""Small inputs on which tree libraries are known to go wrong. The exports have their own tests."""

import datetime
import fractions
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fasttree as ft
from fasttree.kernels.criteria import CRITERIA
from tests.models import CLASSIFIERS, REGRESSORS, assert_same_splits

Y = [0, 0, 1, 1]
NAN, INF, MAX = np.nan, np.inf, np.finfo(float).max
X4 = np.arange(4.0)[:, None]
LIBRARIES = pd.DataFrame, pl.DataFrame, pa.table

any_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
any_regressor = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
# Small nodes, and those that have histograms, are searched by different code.
small_and_large = pytest.mark.parametrize("copies", [1, 700])


def column(values, copies=1):
    return np.repeat(values, copies)[:, None]


def frame(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


@small_and_large
@pytest.mark.parametrize(
    "x",
    [
        1.8e9 + np.arange(4),
        1_800_000_000 + np.arange(4),
        2**53 - 4 + np.arange(4),
        np.arange(4, dtype=np.uint64) * 2048 + np.uint64(2**63),
        *(np.arange(1, 5) * scale for scale in (1e-9, 1e-40, 5e-324, -1e-320)),
        [0.1, 0.1, *[np.nextafter(0.1, 1)] * 2],
        [np.nextafter(1, 0), np.nextafter(1, 0), 1, 1],
        np.array([1, 1, 1 + 2**-23, 1 + 2**-23], np.float32),
        [1.2e308, 1.2e308, 1.6e308, 1.6e308],
        [-MAX, -MAX, MAX, MAX],
        [-0.0, 0.0, 5e-324, 1],
        [3, 4, INF, INF],
        [-INF, -INF, INF, INF],
        [-INF, -INF, -MAX, 0],
        [MAX, MAX, INF, INF],
        [INF, INF, NAN, NAN],
        [7, 7, NAN, NAN],
        [0, 0, NAN, NAN],
    ],
    ids=str,
)
def test_values_that_differ_are_told_apart(x, copies):
    X, y = column(x, copies), np.repeat(Y, copies)
    models = [ft.DecisionTreeClassifier(), ft.DecisionTreeRegressor(criterion="absolute_error")]
    for model in [*models, ft.ExtraTreeClassifier(random_state=0), CLASSIFIERS["booster"]()]:
        np.testing.assert_array_equal(model.fit(X, y).predict(X), y)
        assert [model.predict(row[None])[0] for row in X[::copies]] == Y
    low, high = sorted([float(x[1]), float(x[2])])
    assert low <= models[0].tree_.threshold[0] < high or np.isnan(high)
    sparse = scipy.sparse.csr_array(X)
    np.testing.assert_array_equal(models[0].fit(sparse, y).predict(sparse), y)


@small_and_large
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(
    ("scale", "offset"),
    [(1e-9, 0), (1e-200, 0), (1e200, 0), (1, 1e9), (1, 1e15), (1e-6, 1e9), (1e300, 0)],
)
def test_targets_of_any_scale_and_offset(scale, offset, criterion, copies):
    X, y = column(range(4), copies), np.repeat([1, 1, 2, 2], copies) * scale + offset
    model = ft.DecisionTreeRegressor(criterion=criterion).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == 2 or (criterion == "poisson" and offset > 1e12 * scale)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("outlier", [1e15, -1e15, 1e100])
@pytest.mark.parametrize("at", [0, 2500, 9999])
def test_a_target_outlier_hides_no_step(outlier, at):
    X, y = column(range(10_000)), (np.arange(10_000) >= 5000) * 1.0
    y[at] = outlier
    model = ft.DecisionTreeRegressor().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() in (3, 4)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(("n", "value"), [(50, 123.4), (5000, 0.1), (5000, 1e-300)])
def test_a_constant_target_is_one_node(n, value, criterion):
    for weights in (None, np.random.default_rng(0).random(n)):
        model = ft.DecisionTreeRegressor(criterion=criterion)
        model.fit(column(range(n)), np.full(n, value), weights)
        assert model.tree_.value.ravel().tolist() == [value]
        assert model.feature_importances_.tolist() == [0]


@any_classifier
@small_and_large
def test_being_missing_is_no_number(make, copies):
    model = make().fit(column([1, 2, NAN, NAN], copies), np.repeat(Y, copies))
    assert model.predict(column([1e9, -1e9, INF, -INF, NAN])).tolist() == [0, 0, 0, 0, 1]


@any_classifier
@pytest.mark.parametrize(("y", "wanted"), [([0, 1, 1, 1], 1), ([0, 0, 0, 1], 0), (Y, 1)])
def test_a_new_gap_follows_the_child_with_more_rows(make, y, wanted):
    model = make().fit(X4, y, [9, 1, 1, 9])
    for gap in ([[NAN]], [[None]], np.ma.masked_all((1, 1)), frame([None]), frame([pd.NaT])):
        assert model.predict(gap).tolist() == [wanted]


@pytest.mark.parametrize("sign", [1, -1])
def test_rare_values_survive_binning(sign):
    y = np.zeros(400_008)
    y[np.random.default_rng(0).choice(len(y), 8, replace=False)] = sign * np.arange(1, 9)
    for model in (ft.DecisionTreeRegressor(), REGRESSORS["forest"]()):
        np.testing.assert_array_equal(model.fit(y[:, None], y).predict(y[:, None]), y)


def test_a_thin_tail_is_found():
    X = np.random.default_rng(0).random((1_000_000, 1))
    for y in (X[:, 0] >= np.sort(X[:, 0])[-50], X[:, 0] == X.min()):
        assert ft.DecisionTreeClassifier(max_depth=1).fit(X, y).score(X, y) == 1


@small_and_large
@pytest.mark.parametrize("dtype", [float, str])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_without_gain_are_made(criterion, dtype, copies):
    X = np.repeat(np.indices((2, 2, 2)).reshape(3, -1).T, copies, axis=0)
    y, regression = X.sum(axis=1) % 2 + 1, criterion.endswith(("error", "poisson"))
    model = (REGRESSORS if regression else CLASSIFIERS)["tree"](criterion=criterion)
    np.testing.assert_array_equal(model.fit(X.astype(dtype), y).predict(X.astype(dtype)), y)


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


DAY = datetime.date(2020, 1, 1)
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


@any_classifier
@pytest.mark.parametrize(("gap", "cause"), [(-1, "negative"), (NAN, "NaN"), (INF, "infinity")])
def test_bad_weights(make, gap, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        make().fit(X4, Y, [1, 1, gap, 1])
    for weights in ([0] * 4, [1] * 3, [[1, 1]] * 4, list("abcd"), [1, None, 1, 1], []):
        with pytest.raises(ValueError, match="sample_weight"):
            make().fit(X4, Y, weights)


@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), *REGRESSORS.values(), ft.CHAIDClassifier])
@pytest.mark.parametrize("copies", [1, 100])
def test_bad_targets(make, copies):
    X, gappy = column(range(4), copies), [0, 1, None, 1] * copies
    for y in (
        gappy,
        np.array(gappy, float),
        np.ma.masked_equal([0, 1, 2, 1] * copies, 2),
        *(pd.Series(gappy, dtype=dtype) for dtype in ("Int64", "int64[pyarrow]", "category")),
        pl.Series(gappy),
        pa.array(gappy),
        pd.DataFrame({"y": gappy}),
    ):
        with pytest.raises(ValueError, match=r"y contains NaN|y contains .*missing"):
            make().fit(X, y)
    for X, y, cause in [
        (X4, [0, 1, INF, 1], "infinity"),
        (X4, None, "None"),
        (X4, Y[:3], "lengths differ"),
        (X4, [[0], [1, 1], [0], [1]], "differ in length"),
        (X4, np.zeros((4, 1, 1)), "shape"),
        (X4[:0], [], "no rows"),
        (frame([], str), pd.Series([], dtype=int), "no rows"),
        (X4[:, :0], Y, "0 feature"),
        (X4[:, 0], Y, "two dimensions"),
        (pl.Series(Y), Y, "two dimensions"),
        (None, Y, "two dimensions"),
        ([[0], [1, 1], [0], [1]], Y, "differ in length"),
        (frame([10**400, 1, 2, 3], object), Y, "'x'"),
        (frame([1j, 1, 2, 3]), Y, "'x'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            make().fit(X, y)


@any_classifier
@pytest.mark.parametrize("copies", [1, 100])
def test_text_labels_with_a_gap_or_a_number(make, copies):
    X, gappy = column(range(4), copies), ["a", "b", None, "b"] * copies
    for y in (gappy, ["a", "b", NAN, "b"] * copies, pd.Series(gappy), pl.Series(gappy)):
        with pytest.raises(ValueError, match="missing"):
            make().fit(X, y)
    with pytest.raises(TypeError, match="labels in y"):
        make().fit(X, ["a", "b", 1, "b"] * copies)


@any_classifier
@pytest.mark.parametrize("cell", [{"a": 1}, [1, 2], {1}, np.arange(2)], ids=repr)
@pytest.mark.parametrize("others", [1.5, "text"])
@pytest.mark.parametrize("n", [4, 400])
def test_a_cell_that_is_no_value(make, cell, others, n):
    X, y = frame([others] * (n - 1) + [cell], object), Y * (n // 4)
    with pytest.raises(TypeError, match="'x'"):
        make().fit(X, y)
    with pytest.raises(TypeError, match="'x'"):
        make().fit(frame([others] * n), y).predict(X)
    with pytest.raises(TypeError, match="column 1"):
        make().fit([[0, value] for value in X["x"]], y)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("cell", [{"a": 1}, [1, 2]], ids=repr)
def test_a_nested_column(library, cell):
    with pytest.raises(TypeError, match="'x'"):
        ft.DecisionTreeClassifier().fit(library({"x": [cell] * 4}), Y)


@any_classifier
@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("pair", "dtype", "kind"),
    [
        ((3, 8), "i1", "i"),
        ((-2.0, 8.0), "f4", "f"),
        ((2**60, 2**60 + 1), "i8", "i"),
        ((2**60, 2**60 + 1), "Int64", "i"),
        ((2**60, 2**60 + 1), "int64[pyarrow]", "i"),
        ((2**70, 2**70 + 1), object, "O"),
        ((8, 3), "category", "i"),
        ((True, False), "boolean", "b"),
        ((True, False), "bool[pyarrow]", "b"),
        (("10", "9"), "str", "O"),
        (("nan", ""), pd.CategoricalDtype(["unused", "nan", ""], True), "O"),
        ((DAY, DAY.replace(day=2)), object, "O"),
    ],
)
def test_labels_come_back_as_they_were(make, pair, dtype, kind, copies):
    X, y = column(range(4), copies), pd.Series(pair, dtype=dtype).repeat(2 * copies)
    model = make().fit(X, y)
    assert model.classes_.tolist() == sorted(pair)
    assert model.predict(X).tolist() == y.tolist()
    assert model.predict(X).dtype.kind == kind
    assert model.score(X, y) == 1


@any_classifier
def test_class_weights_match_by_label(make):
    X, y = np.zeros((4, 1)), ["10", "10", "2", "1"]
    model = make(class_weight={"2": 5, "1": 3}).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), [[0.3, 0.2, 0.5]])
    with pytest.raises(ValueError, match="class_weight"):
        make(class_weight={2: 5, 1: 3}).fit(X, y)


@pytest.mark.parametrize("n", [20, 3000])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (ft.DecisionTreeClassifier, {}),
        (ft.DecisionTreeClassifier, {"min_samples_leaf": 0.1, "class_weight": "balanced"}),
        (ft.DecisionTreeClassifier, {"multiway": True, "min_samples_leaf": 2}),
        (ft.DecisionTreeRegressor, {"min_impurity_decrease": 1e-3}),
        (ft.DecisionTreeRegressor, {"criterion": "absolute_error", "max_depth": 4}),
    ],
)
def test_rows_without_weight_and_the_scale_of_weights_change_nothing(kind, params, n):
    rng = np.random.default_rng(n)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.integers(50, size=n).astype(str)})
    X, y, kept = X.mask(rng.random(X.shape) < 0.1), rng.integers(3, size=n), rng.random(n) < 0.7
    for weights in (np.ones(n), rng.uniform(1, 4, n)):
        expected = kind(**params).fit(X[kept], y[kept], weights[kept])
        for scale in (1, 0.1, 1e-12, 1e200, 1e-300):
            model = kind(**params).fit(X, y, weights * kept * scale)
            np.testing.assert_array_equal(model.apply(X), expected.apply(X))
            np.testing.assert_allclose(model.tree_.value, expected.tree_.value)
            np.testing.assert_allclose(model.feature_importances_, expected.feature_importances_)


def test_a_class_without_weight_stays_a_class():
    model = ft.DecisionTreeClassifier().fit(
        column([0, 1, 3, 10, 11]), [0, 0, 5, 1, 1], [1, 1, 0, 1, 1]
    )
    assert model.classes_.tolist() == [0, 1, 5]
    assert model.tree_.threshold.tolist() == [5.5, -2, -2]


@small_and_large
@pytest.mark.parametrize("kind", [ft.DecisionTreeClassifier, ft.DecisionTreeRegressor])
@pytest.mark.parametrize("heavy", [1e6, 1e15, 1e100])
def test_uneven_weights(kind, heavy, copies):
    X, y = column(range(4), copies), np.repeat([0, 0, 1, 0], copies)
    model = kind().fit(X, y, np.repeat([heavy, 1, 1, 1], copies))
    np.testing.assert_array_equal(model.predict(X), y)
    model.set_params(min_samples_leaf=2 * copies).fit(X, y, np.repeat([heavy, 1, 1, 1], copies))
    assert model.tree_.n_node_samples.tolist() == [4 * copies, 2 * copies, 2 * copies]


def test_a_deep_tree():
    X, y = column(range(1500)), np.arange(1500) % 2
    model = pickle.loads(pickle.dumps(ft.DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() == 1499
    assert model.decision_path(X).sum(axis=1).max() == 1500
    for own in (model, model.prune_redundant(), model.prune_reduced_error(X, y)):
        np.testing.assert_array_equal(own.predict(X), y)


def test_offsets_past_32_bits(tmp_path):
    whole = np.memmap(tmp_path / "X", np.uint8, "w+", shape=(40, 2**27))  # a file with holes
    for X in (whole[:, :2], whole.T[:40, ::39]):
        X[-5:, -1] = range(1, 6)
        model = ft.DecisionTreeClassifier().fit(X, X[:, -1])
        assert model.predict(X)[-6:].tolist() == list(range(6))
    cells = np.arange(1, 6), (np.arange(-5, 0) + 2**13, [2**20] * 5)
    X = scipy.sparse.csr_array(cells, (2**13, 2**20 + 1))
    model = ft.DecisionTreeClassifier().fit(X, X.sum(axis=1))
    assert model.predict(X)[-6:].tolist() == list(range(6))


@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), *REGRESSORS.values(), ft.CHAIDClassifier])
def test_a_failed_refit_leaves_the_model_whole(make):
    X, y = frame(range(40)), np.repeat(Y, 10)
    model, other = make().fit(X, y), pd.DataFrame({"a": range(4), "b": list("abcd")})
    before = pickle.dumps(model)
    for bad in ((other, [5, 6, 7]), (other, Y, [1, 1, -1, 1]), (other.assign(b=[{}] * 4), Y)):
        with pytest.raises((ValueError, TypeError)):
            model.fit(*bad)
    assert pickle.dumps(model) == before
    np.testing.assert_allclose(model.predict(X), y)
