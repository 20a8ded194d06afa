"""Bad input, odd labels, weights and sizes on which tree libraries are known to go wrong."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fasttree as ft
from tests.fault_cases import (
    DAY,
    INF,
    LIBRARIES,
    NAN,
    X4,
    Y,
    any_classifier,
    column,
    frame,
    small_and_large,
)
from tests.models import CLASSIFIERS, REGRESSORS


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
